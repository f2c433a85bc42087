package agent

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"time"

	"tau/internal/models"
	"tau/internal/sessions"
	"tau/internal/sys/fsutil"
	"tau/internal/text/format"
	"tau/internal/text/rawjson"
	"tau/loop"
)

// Limits bound an operation: a run, or a summary that a client asked for. Zero
// means no limit.
type Limits struct {
	MaxTurns     int
	MaxCost      float64 // US dollars
	MaxTotalCost float64 // of the whole session, or of the ledger if there is one
	Timeout      time.Duration

	Ledger *Ledger // records the cost of every request; may be nil
}

// CapsCost reports whether any limit is in dollars.
func (l Limits) CapsCost() bool { return l.MaxCost > 0 || l.MaxTotalCost > 0 }

// A Limit names one of the [Limits] by the flag that sets it. As an error, it is the cause with which
// the limit cancels an operation.
type Limit string

// The limits that can stop a run.
const (
	TurnLimit      Limit = "max-turns"
	CostLimit      Limit = "max-cost"
	TotalCostLimit Limit = sessions.TotalCostLimit
	TimeLimit      Limit = "timeout"
)

// Deadline returns when the time is up for a prompt that arrives now, or the zero time.
func (a *Agent) Deadline() time.Time {
	if a.config.Limits.Timeout == 0 {
		return time.Time{}
	}
	return time.Now().Add(a.config.Limits.Timeout)
}

func (l Limit) Error() string { return "stopped by --" + string(l) }

// Unwrap makes the loop report an abort and not a failure.
func (l Limit) Unwrap() error { return context.Canceled }

// limitThatEnded returns the limit that ended ctx, or "".
func limitThatEnded(ctx context.Context) Limit {
	limit, _ := context.Cause(ctx).(Limit)
	return limit
}

// A budget is what an operation has used of its limits.
type budget struct {
	limits      Limits
	earlierCost float64 // the part of the total that is not this operation's
	turns       int
	cost        float64

	unpricedReplies int // whose cost is not known
}

func (a *Agent) newBudgetLocked() budget {
	b := budget{limits: a.config.Limits}
	if b.limits.MaxTotalCost > 0 && b.limits.Ledger == nil { // the total takes a pass over the file
		b.earlierCost = a.session.Stats().Cost
	}
	return b
}

// reached returns the limit that forbids another turn, or "".
func (b *budget) reached() Limit {
	if b.limits.MaxTurns > 0 && b.turns >= b.limits.MaxTurns {
		return cmp.Or(b.spent(), TurnLimit)
	}
	return b.spent()
}

// spent returns the limit that forbids any further request, or "".
func (b *budget) spent() Limit {
	const rounding = 1e-12 // sums of prices are not exact
	switch {
	case b.limits.MaxTotalCost > 0 && b.earlierCost+b.cost+rounding >= b.limits.MaxTotalCost:
		return TotalCostLimit
	case b.limits.MaxCost > 0 && b.cost+rounding >= b.limits.MaxCost:
		return CostLimit
	}
	return ""
}

// checkTotal returns an error if --max-total-cost is spent before the operation starts.
func (b *budget) checkTotal() error {
	if err := b.readLedger(); err != nil || b.spent() != TotalCostLimit {
		return err
	}
	subject := "the session has"
	if b.limits.Ledger != nil {
		subject = "the runs in " + b.limits.Ledger.path + " have"
	}
	return fmt.Errorf("%s cost %s already, and --%s is %s", subject,
		format.Cost(b.earlierCost), sessions.TotalCostLimit, format.Cost(b.limits.MaxTotalCost))
}

// readLedger brings the total up to date with what the ledger's other runs have spent.
func (b *budget) readLedger() error {
	if b.limits.Ledger == nil {
		return nil
	}
	total, err := b.limits.Ledger.Total()
	if err == nil {
		b.earlierCost = max(0, total-b.cost) // what a tool has spent may not be in the ledger
	}
	return err
}

// readLedgerLocked brings the budget up to date, and cancels the operation if the ledger cannot be used.
func (op *operation) readLedgerLocked() {
	if err := op.budget.readLedger(); err != nil {
		op.cancel(err)
	}
}

// stopIfSpentLocked ends the operation if its budget allows no further request.
func (op *operation) stopIfSpentLocked() {
	op.readLedgerLocked()
	if limit := op.budget.spent(); limit != "" {
		op.cancel(limit)
	}
}

// chargeUnlocking counts the cost of a reply toward the operation's budget, and writes it to the ledger.
// If that fails it cancels the operation, which still saves the reply.
func (a *Agent) chargeUnlocking(model *loop.Model, reply *loop.Message, failed bool) {
	b := &a.operation.budget
	if !failed && reply.Unpriced() {
		b.unpricedReplies++
		if b.unpricedReplies == 1 && b.limits.CapsCost() && models.Priced(model) { // a missing price was reported before the request
			a.config.Warn(fmt.Sprintf("%s/%s reported no token counts, so its cost is unknown and a cost limit "+
				"cannot stop it; use --max-turns or --timeout", model.Provider, model.ID))
		}
	}
	if reply.Usage == nil {
		return
	}
	b.cost += reply.Usage.Cost.Total
	line := ledgerLine{time.Now().UTC().Truncate(time.Second), a.session.Header().ID, model.Provider, model.ID, reply.Usage.Cost.Total}
	a.mu.Unlock()
	err := b.limits.Ledger.add(line)
	a.mu.Lock()
	if err != nil {
		a.operation.cancel(err)
	}
}

// costLeftLocked returns how much the current run, or else the next, may still spend. It is nil if there is no limit.
func (a *Agent) costLeftLocked() *float64 {
	if !a.config.Limits.CapsCost() {
		return nil
	}
	var b budget
	if a.operation != nil {
		b = a.operation.budget
	} else {
		b = a.newBudgetLocked()
	}
	left := math.Inf(1)
	if limit := a.config.Limits.MaxCost; limit > 0 {
		left = limit - b.cost
	}
	if limit := a.config.Limits.MaxTotalCost; limit > 0 {
		_ = b.readLedger() // the next request will report it
		left = min(left, limit-b.earlierCost-b.cost)
	}
	return new(max(0, left))
}

// A Ledger is a JSONL file that has a line for each request of every run that shares it.
// Any number of processes may use it at once. Within one, only [Ledger.Total] needs the agent's lock.
//
// Each line is appended in one write, under a lock. Only a network file system needs that lock, and a
// sandboxed command could hold it, so a run waits for it only briefly. Reading starts where the last read ended.
type Ledger struct {
	path string
	note func(string)
	ledgerProgress
}

// A ledgerProgress is how far a ledger has been read.
type ledgerProgress struct {
	file    os.FileInfo // the file that was last read, or nil
	offset  int64       // just after the last whole line that was read
	lines   int         // before offset
	total   float64     // of those lines
	damaged bool        // the user has been told of a damaged line
}

// A ledgerLine is one request.
type ledgerLine struct {
	Time     time.Time `json:"time"`
	Session  string    `json:"session"`
	Provider string    `json:"provider"`
	Model    string    `json:"model"`
	Cost     float64   `json:"cost"` // US dollars
}

const (
	maxLedgerLine = 16 << 10 // a longer one is damaged
	maxLedgerWait = 100 * time.Millisecond
)

// OpenLedger returns the ledger at path, and creates the file if it is missing.
// note is told of the first damaged line.
func OpenLedger(path string, note func(string)) (*Ledger, error) {
	l := &Ledger{path: path, note: note}
	file, _, err := l.open(os.O_CREATE)
	if err != nil {
		return nil, err
	}
	return l, file.Close()
}

// open opens the file for writing too, so that a run stops before a request that it could not record.
func (l *Ledger) open(flags int) (*os.File, os.FileInfo, error) {
	file, err := os.OpenFile(l.path, flags|os.O_RDWR|os.O_APPEND, 0o666)
	if err != nil {
		return nil, nil, fmt.Errorf("--ledger: %w", err)
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, nil, fmt.Errorf("--ledger: %s is not a regular file", l.path)
	}
	return file, info, nil
}

// Total returns the sum of the ledger's costs.
func (l *Ledger) Total() (float64, error) {
	file, info, err := l.open(0)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if !os.SameFile(l.file, info) || info.Size() < l.offset { // the user has replaced or emptied it
		l.ledgerProgress = ledgerProgress{}
	}
	l.file = info
	unread := info.Size() - l.offset
	reader := bufio.NewReaderSize(io.NewSectionReader(file, l.offset, unread), int(min(unread+1, maxLedgerLine)))
	skipped := 0 // bytes of a line that is too long
	for {
		line, err := reader.ReadSlice('\n')
		if err == bufio.ErrBufferFull {
			skipped += len(line)
			continue
		}
		cost, ok := costIn(line)
		if skipped > 0 {
			cost = 0
			ok = false
		}
		if err == io.EOF { // a last line with no newline may still be growing, so it is read again next time
			return l.total + cost, nil
		}
		if err != nil {
			return 0, fmt.Errorf("--ledger: %w", err)
		}
		l.offset += int64(skipped + len(line))
		l.lines++
		l.total += cost
		skipped = 0
		if !ok && !l.damaged {
			l.damaged = true
			l.note(fmt.Sprintf(`%s:%d: this is not an object with a "cost" of 0 or more; such lines are not counted`, l.path, l.lines))
		}
	}
}

// costIn returns the cost of a line. A blank line costs nothing, and a damaged one is not ok.
func costIn(line []byte) (cost float64, ok bool) {
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
	if len(line) == 0 {
		return 0, true
	}
	cost, err := strconv.ParseFloat(string(rawjson.Get(line, "cost")), 64)
	if err != nil || cost < 0 || !json.Valid(line) {
		return 0, false
	}
	return cost, true
}

// add appends a line. It does nothing if l is nil.
func (l *Ledger) add(line ledgerLine) error {
	if l == nil {
		return nil
	}
	file, _, err := l.open(0)
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(maxLedgerWait); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if fsutil.TryLock(file, fsutil.Exclusive) != fsutil.ErrLocked {
			break
		}
	}
	data, _ := json.Marshal(line) // plain fields cannot fail
	err = fsutil.AppendLine(file, data)
	if err := errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("--ledger: %w", err)
	}
	return nil
}
