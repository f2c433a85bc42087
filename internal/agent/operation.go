package agent

import (
	"cmp"
	"context"
	"errors"
)

// work is something in the background that can be stopped and waited for.
type work struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	done   chan struct{}
}

func newWork() *work {
	ctx, cancel := context.WithCancelCause(context.Background())
	return &work{ctx, cancel, make(chan struct{})}
}

func (w *work) end() {
	w.cancel(nil)
	close(w.done)
}

// An operation is a run, or a summary that a client asked for. There is at most
// one, and only it adds messages while it lasts.
type operation struct {
	*work
	run         *run // nil for a summary
	summarizing bool
	owesRun     bool // a message was queued during a summary
}

var errSummarizing = errors.New("a compaction or branch summary is in progress; wait for it, or abort it")

// running needs the lock.
func (a *Agent) running() bool { return a.operation != nil && a.operation.run != nil }

// release frees the slot, and saves what waited for that. It needs the lock.
func (a *Agent) release() (err error) {
	a.operation.end()
	a.operation = nil
	for _, message := range a.deferred {
		err = cmp.Or(err, a.addAside(message))
	}
	a.deferred = nil
	return cmp.Or(err, a.session.Sync())
}

// takeSlot aborts any run, so that a summary can start. It needs the lock.
func (a *Agent) takeSlot() error {
	if a.operation != nil && !a.running() {
		return errSummarizing
	}
	if a.stop(false); a.closed {
		return errClosed
	}
	return nil
}

// startSummary calls write in the background. What write returns is called under
// the lock, just before the slot is freed. It needs the lock, and the slot free.
func (a *Agent) startSummary(write func(context.Context) (finish func())) {
	op := &operation{work: newWork(), summarizing: true}
	a.operation = op
	go func() {
		finish := write(op.ctx)
		a.mu.Lock()
		defer a.mu.Unlock()
		finish()
		aborted := op.ctx.Err() != nil
		if err := a.release(); err != nil {
			a.config.Warn(err.Error())
		}
		if op.owesRun && !aborted && a.hasQueued() {
			a.startRun(Input{})
		}
	}()
}

// Abort stops the operation and returns once the agent has none. The queues stay
// as they are.
func (a *Agent) Abort() { a.locked(func() { a.stop(false) }) }

// WaitIdle returns once there is no operation and no shell command, or ctx ends.
func (a *Agent) WaitIdle(ctx context.Context) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for busy := a.busy(true); len(busy) > 0 && a.waitFor(ctx, busy[0]); busy = a.busy(true) {
	}
}

// stop aborts the operation, and shell commands too if asked. It needs the lock,
// and lets go of it while it waits for them.
func (a *Agent) stop(shells bool) {
	for busy := a.busy(shells); len(busy) > 0; busy = a.busy(shells) {
		for _, w := range busy {
			w.cancel(nil)
		}
		a.waitFor(context.Background(), busy[0])
	}
}

func (a *Agent) busy(shells bool) (busy []*work) {
	if a.operation != nil {
		busy = append(busy, a.operation.work)
	}
	if shells {
		busy = append(busy, a.shells...)
	}
	return busy
}

func (a *Agent) waitFor(ctx context.Context, w *work) bool {
	a.mu.Unlock()
	defer a.mu.Lock()
	select {
	case <-w.done:
		return true
	case <-ctx.Done():
		return false
	}
}
