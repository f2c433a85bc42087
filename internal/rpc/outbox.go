package rpc

import (
	"bufio"
	"context"
	"io"
	"iter"
	"sync"
)

const (
	// outboxRoom is how many bytes the agent may run ahead of a peer that reads slowly.
	outboxRoom = 256 << 10

	// streamWeight is the size that a stream is taken to have, whatever its length.
	streamWeight = 4 * outboxRoom
)

// An outbox holds the records on their way to one peer. Adding never blocks, so
// it can be done under a lock; one goroutine writes them out in batches.
type outbox struct {
	mu      sync.Mutex
	changed sync.Cond
	waiting batch
	writing int // the size of the batch that the writer has taken but not finished
	closed  bool
}

// A batch is whole lines, and the streams that stand between them.
type batch struct {
	lines   []byte
	streams []stream
}

// A stream is one record that is too large to hold. It is made as it is written.
type stream struct {
	pieces  iter.Seq[[]byte]
	release func() // called once, whether or not the record was written
	offset  int    // of its line feed, in the lines of its batch
}

func (b *batch) size() int { return len(b.lines) + len(b.streams)*streamWeight }

func newOutbox() *outbox {
	o := new(outbox)
	o.changed.L = &o.mu
	return o
}

// add queues one record, which is either a line or a stream. It returns how much was already waiting.
func (o *outbox) add(line []byte, s *stream) (backlog int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		if s != nil {
			s.release()
		}
		return 0
	}
	backlog = o.waiting.size()
	if backlog == 0 {
		o.changed.Broadcast()
	}
	if s != nil {
		s.offset = len(o.waiting.lines)
		o.waiting.streams = append(o.waiting.streams, *s)
	}
	o.waiting.lines = append(append(o.waiting.lines, line...), '\n')
	return backlog
}

// unwritten returns how far behind the peer is.
func (o *outbox) unwritten() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.unwrittenLocked()
}

func (o *outbox) unwrittenLocked() int { return o.waiting.size() + o.writing }

// wait blocks until at most limit bytes are unwritten, or ctx ends.
func (o *outbox) wait(ctx context.Context, limit int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.unwrittenLocked() <= limit {
		return
	}
	stopWatching := context.AfterFunc(ctx, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.changed.Broadcast()
	})
	defer stopWatching()
	for o.unwrittenLocked() > limit && ctx.Err() == nil {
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

func (o *outbox) isClosed() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.closed
}

// drainTo writes records to w until the outbox is closed and empty. Once w has
// failed, it drops them.
func (o *outbox) drainTo(w io.Writer) error {
	var err error
	var b batch
	for {
		b = o.next(b)
		if b.size() == 0 {
			return err
		}
		if err == nil {
			err = b.writeTo(w)
		}
		if err != nil {
			o.close()
		}
		for _, s := range b.streams {
			s.release()
		}
	}
}

// next waits for the next batch, and reuses the buffer of the one that has just been written.
// An empty batch means that the outbox is closed.
func (o *outbox) next(done batch) batch {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.writing = 0
	o.changed.Broadcast()
	for o.waiting.size() == 0 && !o.closed {
		o.changed.Wait()
	}
	next := o.waiting
	o.waiting = batch{lines: reuse(done.lines)}
	o.writing = next.size()
	return next
}

func (b *batch) writeTo(w io.Writer) error {
	if len(b.streams) == 0 {
		_, err := w.Write(b.lines)
		return err
	}
	out := bufio.NewWriterSize(w, 64<<10) // it keeps its first error for the next Write or Flush
	start := 0
	for _, s := range b.streams {
		out.Write(b.lines[start:s.offset])
		start = s.offset
		for piece := range s.pieces {
			_, err := out.Write(piece)
			if err != nil {
				return err
			}
		}
	}
	out.Write(b.lines[start:])
	return out.Flush()
}

// reuse empties a buffer, and lets go of one that a huge record has grown.
func reuse(buffer []byte) []byte {
	if cap(buffer) > 4*outboxRoom {
		return nil
	}
	return buffer[:0]
}
