// Package inflight matches the requests that tau sends to another process with
// the replies that come back. The RPC server uses it for extensions, and so do the
// clients for MCP servers, remote tools and ACP editors. It knows nothing about
// the wire format: the caller writes the request, and its reader hands in whatever
// arrives.
//
// Only the first reply to a request counts. A reply that comes after the caller
// has given up is dropped.
package inflight

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// ErrSilent is returned by [Request.Wait] when the other side has sent nothing for too long.
var ErrSilent = errors.New("no reply in time")

// A Table holds the open requests of one connection, whose messages have the type M.
// The zero value is ready, and is safe for concurrent use.
type Table[M any] struct {
	lastID atomic.Int64
	open   sync.Map // from an id to its *Request[M]
}

// A Request is one that is waiting for its reply.
type Request[M any] struct {
	ctx     context.Context
	end     context.CancelCauseFunc
	reply   atomic.Pointer[M]
	updates chan M
	forget  func()
}

// NewID returns a decimal number that the table has not returned before.
func (t *Table[M]) NewID() string { return strconv.FormatInt(t.lastID.Add(1), 10) }

// Open starts to listen for the reply to id, for as long as the connection's ctx lasts.
// Call it before sending the request, and call [Request.Close] afterwards.
//
// Up to backlog progress updates are kept while the caller is busy, and a further
// one pushes out the oldest. With a backlog of 0 none is lost: [Table.Progress] waits.
func (t *Table[M]) Open(ctx context.Context, id string, backlog int) *Request[M] {
	r := &Request[M]{updates: make(chan M, backlog), forget: func() { t.open.Delete(id) }}
	r.ctx, r.end = context.WithCancelCause(ctx)
	t.open.Store(id, r)
	return r
}

// find returns nil unless the request is still waiting.
func (t *Table[M]) find(id string) *Request[M] {
	found, _ := t.open.Load(id)
	r, _ := found.(*Request[M])
	if r == nil || r.ctx.Err() != nil {
		return nil
	}
	return r
}

// Reply ends the request with this id, and reports whether there was one.
func (t *Table[M]) Reply(id string, reply M) bool {
	r := t.find(id)
	if r == nil {
		return false
	}
	isFirst := r.reply.CompareAndSwap(nil, &reply)
	r.end(nil)
	return isFirst
}

// Progress passes an update to the request with this id, and reports whether there was one.
func (t *Table[M]) Progress(id string, update M) bool {
	r := t.find(id)
	if r == nil {
		return false
	}
	if cap(r.updates) == 0 {
		select {
		case r.updates <- update:
		case <-r.ctx.Done():
		}
		return true
	}
	for {
		select {
		case r.updates <- update:
			return true
		default:
		}
		select {
		case <-r.updates:
		default:
		}
	}
}

// ProgressAll passes an update to every open request.
func (t *Table[M]) ProgressAll(update M) {
	for id := range t.open.Range {
		t.Progress(id.(string), update)
	}
}

// FailAll ends every open request with err.
func (t *Table[M]) FailAll(err error) {
	// List them first, or a request that follows a failed one could be failed too.
	var open []*Request[M]
	for _, r := range t.open.Range {
		open = append(open, r.(*Request[M]))
	}
	for _, r := range open {
		r.end(err)
	}
}

// Context ends when the request has its reply, has failed or is closed.
func (r *Request[M]) Context() context.Context { return r.ctx }

// Fail ends the request with err, unless it has ended already.
func (r *Request[M]) Fail(err error) { r.end(err) }

// Close stops listening for the reply.
func (r *Request[M]) Close() {
	r.end(nil)
	r.forget()
}

// Wait returns the reply, and meanwhile passes each update to onProgress, which may be nil.
// It returns the cause if the request fails or ctx ends, and [ErrSilent] if nothing
// arrives for the time given, where 0 means no limit. If ctx or the time ran out,
// the request is still open and Wait may be called again.
func (r *Request[M]) Wait(ctx context.Context, silence time.Duration, onProgress func(M)) (reply M, err error) {
	if onProgress == nil {
		onProgress = func(M) {}
	}
	for err == nil {
		var silent <-chan time.Time
		if silence > 0 {
			silent = time.After(silence)
		}
		select {
		case update := <-r.updates:
			onProgress(update)
		case <-silent:
			err = ErrSilent
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-r.ctx.Done():
			err = context.Cause(r.ctx)
		}
	}
	got := r.reply.Load()
	if got == nil {
		return reply, err
	}
	for len(r.updates) > 0 { // those that came just before the reply
		onProgress(<-r.updates)
	}
	return *got, nil
}
