package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"tau/internal/agent"
	"tau/internal/protocol"
	"tau/internal/sys/cli"
	"tau/internal/sys/inflight"
	"tau/jsonl"
)

// A Link is the connection to a peer.
type Link struct {
	In  io.Reader
	Out io.Writer

	Serial   bool // each command waits until the one before has settled
	Headless bool // nobody is there to answer a dialog

	// WantsDialogCancels sends the client extension_ui_cancel even before it has registered for that.
	WantsDialogCancels bool
}

// A peer is the client or an extension. It has three goroutines: one reads
// commands into its intake, one handles them, and one writes out its outbox.
type peer struct {
	server     *Server
	link       Link
	extension  *extension // nil for the client
	in         *intake
	out        *outbox
	background sync.WaitGroup // commands that respond from a goroutine of their own
	queuedLast bool           // the latest message was a steer or follow_up

	flushed  chan struct{} // closed once nothing more will be written
	writeErr error
	alive    context.Context // ends once nothing more will be read
	hangUp   context.CancelCauseFunc
	requests inflight.Table[[]byte] // that tau has sent it

	dialogs     inflight.Table[[]byte] // that it has put to the user; the client's include tau's approvals
	openDialogs atomic.Int32

	registered protocol.Register // guarded by server.mu
}

func (s *Server) newPeer(link Link) *peer {
	p := &peer{
		server:  s,
		link:    link,
		in:      newIntake(),
		out:     newOutbox(),
		flushed: make(chan struct{}),
	}
	p.alive, p.hangUp = context.WithCancelCause(context.Background())
	return p
}

// write sends the peer its records until its outbox is closed.
func (p *peer) write(to io.Writer) {
	p.writeErr = p.out.drainTo(to)
	close(p.flushed)
}

func (p *peer) name() string {
	if p.extension == nil {
		return "<client>"
	}
	return p.extension.Path
}

// wantsLocked reports whether the peer has registered for events of this type.
func (p *peer) wantsLocked(event protocol.Record) bool {
	return slices.Contains(p.registered.Events, event.Type())
}

func (p *peer) wants(event protocol.Record) bool {
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	return p.wantsLocked(event)
}

// send queues a record with its secrets masked. Unlike an event of the agent's, a response can quote
// what never entered the conversation, such as a configuration file or an older session.
func (p *peer) send(record []byte) { p.sendUnmasked(p.server.Secrets.MaskJSON(record)) }

func (p *peer) sendUnmasked(record []byte) { p.checkUnread(p.out.add(record, nil)) }

var errStopped = errors.New("it has stopped")

// serve handles the peer's commands, in order, until they end.
func (p *peer) serve(ctx context.Context, from io.Reader) error {
	cli.GrowStack()
	readErr := make(chan error, 1)
	go func() {
		cli.GrowStack()
		readErr <- p.read(ctx, from)
		p.hangUp(errStopped)
		p.in.close()
	}()
	for c := p.in.take(); c != nil; c = p.in.take() {
		untilAbort := c.ctx // without the deadline that a prompt adds
		c.handle()
		if p.link.Serial {
			p.background.Wait()
			p.server.agent.WaitIdle(ctx)
		}
		p.waitForClient(ctx, untilAbort, c.backpressureCtx)
	}
	p.background.Wait()
	if p.link.Serial && p.queuedLast {
		p.runQueued()
	}
	return <-readErr
}

// maxClientBacklog is how far the client may fall behind before every peer waits for it.
const maxClientBacklog = 16 << 20

// waitForClient applies backpressure after each command, so that memory stays bounded
// when the client does not read. The client's own commands wait as soon as it falls
// behind, unless an abort command or a reply has been read after them. Other peers go on until
// it is far behind.
func (p *peer) waitForClient(ctx, untilAbort, untilUrgent context.Context) {
	client := p.server.client
	if p == client {
		client.out.wait(untilUrgent, outboxRoom)
	}
	client.out.wait(untilAbort, maxClientBacklog)
	abortIsWaiting := untilAbort.Err() != nil && ctx.Err() == nil
	if abortIsWaiting && client.out.unwritten() > maxClientBacklog {
		// The abort command is stuck in the queue until the client reads, which it may never do.
		// Stop the run now; the command still gets its response later.
		p.server.agent.Abort()
		client.out.wait(ctx, maxClientBacklog)
	}
}

// isHeldUp reports whether the client's slow reading may be what keeps p from replying.
func (p *peer) isHeldUp() bool {
	behind := p.server.client.out.unwritten()
	return behind > maxClientBacklog || p == p.server.client && behind > 0
}

// runQueued starts a run for the steering and follow-up messages at the end of a
// serial batch, which found the agent idle. If no run can start, they are saved as unsent.
func (p *peer) runQueued() {
	a := p.server.agent
	if a.State().PendingMessageCount > 0 {
		_ = a.Submit(agent.Input{Start: true}, func(string) {})
	}
}

// await runs wait, which depends on another peer, and meanwhile answers this peer's queries.
func (p *peer) await(wait func()) {
	if p.link.Serial {
		wait()
		return
	}
	p.in.serveDuring(wait)
}

// notACommand is the "command" of the response to a line that could not be parsed.
const notACommand = "parse"

// read puts the peer's commands in its intake. Its replies to tau's requests skip the intake,
// because a command there may be waiting for one.
func (p *peer) read(ctx context.Context, from io.Reader) error {
	lines := jsonl.NewReader(from, protocol.MaxCommandSize)
	// Each context is shared by the commands that were read since it was last renewed.
	untilAbort, abortWasRead := renew(ctx, func() {})
	untilUrgent, urgentWasRead := renew(ctx, func() {})
	for {
		c, err := p.next(lines)
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
		if !p.link.Serial && c.name == "abort" {
			untilAbort, abortWasRead = renew(ctx, abortWasRead)
		}
		if !p.link.Serial && (c.schedule == urgent || c.schedule == onRead) {
			untilUrgent, urgentWasRead = renew(ctx, urgentWasRead)
		}
		if c.schedule != onRead {
			c.ctx = untilAbort
			c.backpressureCtx = untilUrgent
			p.in.put(c)
			continue
		}
		if !p.link.Serial {
			p.in.catchUp() // so that a steer sent before a reply is in time for the next turn
		}
		c.takeAnswer()
	}
}

// renew ends the context of the commands so far, and returns one for those that follow.
func renew(parent context.Context, end context.CancelFunc) (context.Context, context.CancelFunc) {
	end()
	return context.WithCancel(parent)
}

// next reads a line. If that is not a command, the call is marked invalid.
func (p *peer) next(lines *jsonl.Reader) (*call, error) {
	c := &call{peer: p, server: p.server, agent: p.server.agent, name: notACommand}
	line, err := lines.Next()
	switch err {
	case nil:
		err = c.parse(line)
	case jsonl.ErrTooLong:
		err = fmt.Errorf("is too long: the limit is %d MiB", protocol.MaxCommandSize>>20)
	case io.EOF:
		return nil, err
	default:
		return nil, fmt.Errorf("reading commands: %w", err)
	}
	if err == nil {
		return c, nil
	}
	c.invalid = fmt.Errorf("line %d %w", lines.Line(), err)
	if p.extension == nil {
		return c, nil
	}
	return c, p.extension.reportGarbage(c.invalid)
}
