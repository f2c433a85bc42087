// Package rpc is the JSON Lines protocol: commands in, responses and events out.
//
// One [Server] serves one agent to any number of peers. The client is a peer,
// whether it is a program on stdin or one of tau's own frontends, and so is
// each extension. docs/rpc.md and docs/extensions.md describe the records.
package rpc

import (
	"context"
	"slices"
	"sync"
	"time"

	"tau/internal/agent"
	"tau/internal/secret"
	"tau/loop"
)

// MaxCommandSize is the longest line that a peer may send.
const MaxCommandSize = 16 << 20

// Config is what a server needs besides its agent.
type Config struct {
	Secrets *secret.Set
	Version string

	// HookTimeout is how long a peer may be silent about a hook.
	HookTimeout time.Duration

	// Reload restarts extensions and MCP servers, for the reload command.
	Reload func() error
}

// A Server is the agent's [agent.Host]. The agent calls it while holding its own
// lock, so the server never calls the agent while holding mu.
type Server struct {
	Config
	agent    *agent.Agent
	commands []command

	mu       sync.Mutex
	client   *Peer
	peers    []*Peer // in load order; replaced, never changed in place
	starting map[*startup]bool
	toolsets []toolset
	dialogs  map[string]*dialog
	lastID   int // of requests and dialogs
	turn     int // index of the current turn in its run
	scratch  []byte
}

// NewServer returns a server for a, whose events go to the client on link.
func NewServer(a *agent.Agent, link Link, config Config) *Server {
	s := &Server{Config: config, agent: a, commands: commands()}
	s.client = s.newPeer(link)
	s.peers = []*Peer{s.client}
	a.Connect(s)
	return s
}

// Serve handles the client's commands until they end and the work they started
// is done. It returns early if ctx ends or the client stops reading.
func (s *Server) Serve(ctx context.Context) error {
	finished := make(chan error, 1)
	go func() {
		err := s.client.serve(ctx)
		s.agent.WaitIdle(ctx)
		finished <- err
	}()
	select {
	case err := <-finished:
		return err
	case <-s.client.flushed:
		return s.client.writeErr
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Close sends the client what is still waiting.
func (s *Server) Close() error {
	s.client.out.close()
	<-s.client.flushed
	return s.client.writeErr
}

// Emit sends event to the client and to the extensions that asked for it.
func (s *Server) Emit(event loop.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scratch = appendEvent(reuse(s.scratch), event)
	record := s.Secrets.MaskJSON(s.scratch)
	for _, peer := range s.peers {
		if slices.Contains(peer.registered.Events, event.Type()) {
			peer.enqueue(numberTurn(record, event, s.turn))
		} else if peer == s.client {
			peer.enqueue(record)
		}
	}
	switch event.(type) {
	case *loop.AgentStart:
		s.turn = 0
	case *loop.TurnEnd:
		s.turn++
	}
}

// WaitForRoom slows a producer down to the pace of the client.
func (s *Server) WaitForRoom(ctx context.Context) { s.client.out.wait(ctx, room) }

// Flush waits until the client has been sent everything so far.
func (s *Server) Flush(ctx context.Context) { s.client.out.wait(ctx, 0) }

// ReportError tells the peers that an extension or MCP server failed, and at what.
func (s *Server) ReportError(source, during string, err error) {
	s.Emit(&extensionError{Path: source, Event: during, Error: err.Error()})
}

// A startup is something that the first prompt waits for.
type startup struct {
	done      chan struct{}
	extension bool // it may yet register commands and hooks
}

// Expect makes runs wait until the returned function is called, which the
// caller must do within its own time limit.
func (s *Server) Expect() (started func()) { return s.expect(false) }

func (s *Server) expect(extension bool) func() {
	pending := &startup{make(chan struct{}), extension}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.starting == nil {
		s.starting = map[*startup]bool{}
	}
	s.starting[pending] = true
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.starting, pending)
		close(pending.done)
	})
}

// WaitForStart waits until every extension and MCP server has started or failed.
func (s *Server) WaitForStart(ctx context.Context) { s.waitForStart(ctx, false) }

func (s *Server) waitForStart(ctx context.Context, onlyExtensions bool) {
	for ctx.Err() == nil {
		pending := s.nextStartup(onlyExtensions)
		if pending == nil {
			return
		}
		select {
		case <-pending.done:
		case <-ctx.Done():
		}
	}
}

func (s *Server) nextStartup(onlyExtensions bool) *startup {
	s.mu.Lock()
	defer s.mu.Unlock()
	for pending := range s.starting {
		if pending.extension || !onlyExtensions {
			return pending
		}
	}
	return nil
}
