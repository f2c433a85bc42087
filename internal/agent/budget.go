package agent

import (
	"context"
	"fmt"
	"time"
)

// Limits bound each run. Zero means no limit.
type Limits struct {
	MaxTurns int
	MaxCost  float64 // US dollars
	Timeout  time.Duration
}

// A Limit names one of the [Limits] by the flag that sets it.
type Limit string

// The limits that can stop a run.
const (
	TurnLimit Limit = "max-turns"
	CostLimit Limit = "max-cost"
	TimeLimit Limit = "timeout"
)

// errTimeout counts as an abort, so the loop does not take it for a failure.
var errTimeout = fmt.Errorf("the run's time is up: %w", context.Canceled)

// A budget is what a run has used of its limits.
type budget struct {
	limits Limits
	turns  int
	cost   float64
}

func (b *budget) addTurn() { b.turns++ }

func (b *budget) addCost(dollars float64) { b.cost += dollars }

// reached returns the limit that forbids another turn, or "".
func (b *budget) reached() Limit {
	switch {
	case b.limits.MaxTurns > 0 && b.turns >= b.limits.MaxTurns:
		return TurnLimit
	case b.limits.MaxCost > 0 && b.cost >= b.limits.MaxCost:
		return CostLimit
	}
	return ""
}

// CapsCost reports whether any limit is in dollars.
func (l Limits) CapsCost() bool { return l.MaxCost > 0 }
