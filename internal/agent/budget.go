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

// The values of Settled.Limit: the names of the flags.
const (
	limitTurns   = "max-turns"
	limitCost    = "max-cost"
	limitTimeout = "timeout"
)

// errTimeout counts as an abort, so the loop does not take it for a failure.
var errTimeout = fmt.Errorf("the run's time is up: %w", context.Canceled)

// A budget is what a run has used of its limits.
type budget struct {
	Limits
	turns int
	cost  float64
	limit string // the one that stopped the run
}

// spent reports whether a run that wants another turn must stop. A run that is
// done anyway never asks, and so meets no limit.
func (b *budget) spent() bool {
	switch {
	case b.MaxTurns > 0 && b.turns >= b.MaxTurns:
		b.limit = limitTurns
	case b.MaxCost > 0 && b.cost >= b.MaxCost:
		b.limit = limitCost
	}
	return b.limit != ""
}
