package rpc

import (
	"slices"
	"sync"

	"tau/internal/protocol"
)

// An intake is the queue of a peer's commands that have been read but not handled.
// Reading runs ahead of handling so that a reply or an abort gets through while an
// earlier command is waiting for it, and so that a client can write before it reads.
type intake struct {
	mu      sync.Mutex
	changed sync.Cond
	calls   []*call
	bytes   int
	closed  bool
	stalled bool // the handler is idle: the queue is empty, or its commands must wait for a peer
}

func newIntake() *intake {
	q := new(intake)
	q.changed.L = &q.mu
	return q
}

// put adds c, waiting while the intake is full.
func (q *intake) put(c *call) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.bytes > protocol.MaxCommandSize && !q.closed {
		q.changed.Wait()
	}
	q.calls = append(q.calls, c)
	q.bytes += c.size()
	q.stalled = false
	q.changed.Broadcast()
}

func (q *intake) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.changed.Broadcast()
}

// take returns the next command, or nil when there will be no more.
func (q *intake) take() *call {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.calls) == 0 {
		if q.closed {
			return nil
		}
		q.stallLocked()
	}
	return q.removeLocked(0)
}

// serveDuring runs wait, and meanwhile handles each mayOvertake command that has
// only mayWait commands ahead of it. So get_state is answered while a prompt waits for an
// extension: a query need not reflect prompts that are still waiting.
func (q *intake) serveDuring(wait func()) {
	done := false
	go func() {
		wait()
		q.mu.Lock()
		defer q.mu.Unlock()
		done = true
		q.changed.Broadcast()
	}()
	q.mu.Lock()
	defer q.mu.Unlock()
	for !done {
		i := slices.IndexFunc(q.calls, func(c *call) bool { return c.schedule != mayWait })
		if i < 0 || q.calls[i].schedule != mayOvertake {
			q.stallLocked()
			continue
		}
		c := q.removeLocked(i)
		q.mu.Unlock()
		c.handle()
		q.mu.Lock()
	}
}

// stallLocked tells catchUp that nothing can be handled now, and waits for a change.
func (q *intake) stallLocked() {
	q.stalled = true
	q.changed.Broadcast()
	q.changed.Wait()
	q.stalled = false
}

// catchUp waits until every command so far is handled or is waiting for a peer.
func (q *intake) catchUp() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !q.stalled {
		q.changed.Wait()
	}
}

func (q *intake) removeLocked(i int) *call {
	c := q.calls[i]
	copy(q.calls[1:], q.calls[:i])
	q.calls[0] = nil
	q.calls = q.calls[1:]
	q.bytes -= c.size()
	q.changed.Broadcast()
	return c
}
