package rpc

import (
	"context"
	"io"
	"sync"
)

// room is how far a producer may run ahead of a peer that reads slowly.
const room = 256 << 10

// An outbox holds the records on their way to one peer. Adding never blocks, so
// it can be done under a lock; one goroutine writes them out in batches.
type outbox struct {
	mu      sync.Mutex
	changed sync.Cond
	waiting []byte // whole lines
	writing int    // bytes that the writer has taken but not finished
	closed  bool
}

func newOutbox() *outbox {
	o := new(outbox)
	o.changed.L = &o.mu
	return o
}

// add queues one record, and returns how many bytes were already waiting.
func (o *outbox) add(record []byte) (backlog int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return 0
	}
	if backlog = len(o.waiting); backlog == 0 {
		o.changed.Broadcast()
	}
	o.waiting = append(append(o.waiting, record...), '\n')
	return backlog
}

// wait blocks until at most limit bytes are unwritten, or ctx ends.
func (o *outbox) wait(ctx context.Context, limit int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.waiting)+o.writing <= limit {
		return
	}
	defer context.AfterFunc(ctx, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.changed.Broadcast()
	})()
	for len(o.waiting)+o.writing > limit && ctx.Err() == nil {
		o.changed.Wait()
	}
}

// close refuses further records. Those that are waiting are still written.
func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.changed.Broadcast()
}

// drainTo writes records to w until the outbox is closed and empty, or w fails.
func (o *outbox) drainTo(w io.Writer) (err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	var batch []byte
	for err == nil && (len(o.waiting) > 0 || !o.closed) {
		if len(o.waiting) == 0 {
			o.changed.Wait()
			continue
		}
		batch, o.waiting = o.waiting, reuse(batch)
		o.writing = len(batch)
		o.mu.Unlock()
		_, err = w.Write(batch)
		o.mu.Lock()
		o.writing = 0
		o.changed.Broadcast()
	}
	o.closed, o.waiting = true, nil
	return err
}

// reuse empties a buffer, and lets go of one that a huge record has grown.
func reuse(buffer []byte) []byte {
	if cap(buffer) > 4*room {
		return nil
	}
	return buffer[:0]
}
