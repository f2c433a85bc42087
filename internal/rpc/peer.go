package rpc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"tau/internal/agent"
	"tau/internal/rawjson"
	"tau/jsonl"
)

// A Link is the way to a peer.
type Link struct {
	In  io.Reader
	Out io.Writer // every Write is one or more whole lines

	Serial   bool // each command waits until the one before has settled
	Headless bool // nobody is there to answer a dialog
	Terminal bool // tau's own terminal frontend, which takes dialogs down when told
}

// A Peer is the client or an extension.
type Peer struct {
	server     *Server
	link       Link
	extension  *Extension // nil for the client
	in         *inbox
	out        *outbox
	unsettled  sync.WaitGroup // commands that respond from a goroutine of their own
	queuedLast bool           // the latest message was a steer or follow_up

	flushed  chan struct{} // closed once nothing more will be written
	writeErr error
	gone     chan struct{} // closed once nothing more will be read

	// Guarded by server.mu.
	registered registration
	requests   map[string]*request
}

func (s *Server) newPeer(link Link) *Peer {
	p := &Peer{
		server: s, link: link, in: newInbox(), out: newOutbox(),
		flushed: make(chan struct{}), gone: make(chan struct{}),
	}
	go func() {
		p.writeErr = p.out.drainTo(link.Out)
		close(p.flushed)
	}()
	return p
}

func (p *Peer) name() string {
	if p.extension == nil {
		return "<client>"
	}
	return p.extension.Path
}

func (p *Peer) send(record []byte) { p.enqueue(p.server.Secrets.MaskJSON(record)) }

func (p *Peer) enqueue(record []byte) {
	if backlog := p.out.add(record); p.extension != nil {
		p.extension.checkBacklog(backlog)
	}
}

// serve handles the peer's commands, in order, until they end.
func (p *Peer) serve(ctx context.Context) error {
	readErr := make(chan error, 1)
	go func() {
		readErr <- p.read(ctx)
		close(p.gone)
		p.server.cancelDialogs(p)
		p.in.close()
	}()
	for c := p.in.take(); c != nil; c = p.in.take() {
		p.handle(c)
		if p.link.Serial {
			p.unsettled.Wait()
			p.server.agent.WaitIdle(ctx)
		}
		p.server.WaitForRoom(ctx)
	}
	p.unsettled.Wait()
	if p.link.Serial && p.queuedLast {
		p.runQueued()
	}
	return <-readErr
}

// runQueued delivers the messages that end a batch. Each found the agent idle,
// so no run has taken them. If none can start, they are saved as unsent.
func (p *Peer) runQueued() {
	if a := p.server.agent; a.State().PendingMessageCount > 0 {
		_ = a.Submit(agent.Input{Start: true}, func(string) {})
	}
}

func (p *Peer) handle(c *call) {
	if c.refusal != nil {
		c.respond(nil, c.refusal)
	} else if data, err := c.command.handle(c); err != errResponds {
		c.respond(data, err)
	}
}

// await runs wait, which depends on another peer, without holding up queries.
func (p *Peer) await(wait func()) {
	if p.link.Serial {
		wait()
	} else {
		p.in.serveDuring(wait, p.handle)
	}
}

func (p *Peer) read(ctx context.Context) error {
	lines := jsonl.NewReader(p.link.In, MaxCommandSize)
	epoch := newEpoch(ctx)
	for {
		line, err := lines.Next()
		switch {
		case err == io.EOF:
			return nil
		case err != nil && err != jsonl.ErrTooLong:
			return fmt.Errorf("reading commands: %w", err)
		}
		c := p.parse(line, err)
		if c.refusal != nil && c.command.name == "parse" {
			c.refusal = fmt.Errorf("line %d %w", lines.Line(), c.refusal)
		}
		if p.extension != nil && c.command.name == "parse" {
			if err := p.extension.noteGarbage(c.refusal); err != nil {
				return err
			}
		}
		if c.command.kind == answer {
			if !p.link.Serial {
				p.in.catchUp() // so a steer that is sent before a reply makes the next turn
			}
			p.handle(c)
			continue
		}
		if c.command.name == "abort" && !p.link.Serial {
			epoch.abort()
			epoch = newEpoch(ctx)
		}
		c.ctx = epoch
		p.in.put(c)
	}
}

// An epoch is the context of the commands between one abort and the next.
type epoch struct {
	context.Context
	abort context.CancelFunc
}

func newEpoch(parent context.Context) epoch {
	ctx, abort := context.WithCancel(parent)
	return epoch{ctx, abort}
}

// parse finds a line's id and command; its handler decodes the rest.
func (p *Peer) parse(line []byte, readErr error) *call {
	c := &call{peer: p, agent: p.server.agent, command: command{name: "parse"}}
	if readErr != nil {
		c.refusal = fmt.Errorf("is too long: the limit is %d MiB", MaxCommandSize>>20)
		return c
	}
	if !rawjson.Valid(line) {
		c.refusal = fmt.Errorf("is not JSON: %w", json.Unmarshal(line, new(struct{})))
		return c
	}
	c.line = bytes.Clone(line)
	var name []byte
	err := rawjson.Object(c.line, func(key, value []byte) {
		switch string(key) {
		case "id":
			c.id = bytes.Clone(value) // a run keeps its prompts' ids, but not their lines
		case "type":
			name = value
		}
	})
	switch {
	case err != nil:
		c.refusal = errors.New("is not a JSON object")
	case !rawjson.IsString(name):
		c.refusal = errors.New(`needs a field "type" that is a string`)
	default:
		c.command, c.refusal = p.server.lookup(rawjson.String(name))
	}
	return c
}
