// Package rpc serves one agent over the protocol of package protocol: it reads
// commands, and writes responses and events. cmd/tau makes a [Server] for every
// mode, so tau's own frontends use the same commands as a program on stdin.
//
// The server also runs extensions and MCP servers. The client and each extension
// is a peer, and any peer may send any command or register hooks and tools.
//
// Every command gets exactly one response. Events are sent in the order in which
// things happened, and a client that reads slowly slows the agent down instead of
// filling memory.
//
// Start with commands.go, which lists the commands, and peer.go, which reads them.
package rpc

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"tau/internal/agent"
	"tau/internal/protocol"
	"tau/internal/secret"
	"tau/internal/sys/warnings"
	"tau/loop"
)

// StopTimeout is the longest that [Server.Run] waits for the agent once it is told
// to stop. Pi's clients send SIGKILL after a second.
const StopTimeout = 600 * time.Millisecond

// Config is what a server needs besides its agent.
type Config struct {
	Secrets  *secret.Set
	Warnings *warnings.Log

	// HookTimeout is how long a peer may be silent while it runs a hook.
	HookTimeout time.Duration

	// FindExtensions says what to run after a reload, or a switch to another directory.
	FindExtensions func() (ExtensionConfig, error)

	// CheckSetup is called before each request to a model, and may refuse it.
	CheckSetup func(context.Context, *loop.Model) error
	// Strict also calls CheckSetup before the client's prompt is accepted.
	Strict bool
}

// A Server is the agent's [agent.Sink] and [agent.Hooks]. The agent calls it while
// holding its own lock, so the server never calls the agent while holding mu. A
// method whose name ends in Locked needs the mutex of its type, or else this one.
type Server struct {
	Config
	agent      *agent.Agent
	client     *peer
	supervisor supervisor
	lastID     atomic.Int64 // of requests and dialogs

	finished   atomic.Bool          // a print or JSON client has had its last run
	lastSender atomic.Pointer[peer] // the last extension that started a run or queued a message

	mu       sync.Mutex
	peers    []*peer // in load order, so the client is last
	starting map[chan struct{}]scope
	toolsets map[string]agent.Toolset // of MCP servers, by name
	turn     int                      // index of the current turn in its pass
	scratch  []byte                   // reused for the record of each event
}

// NewServer returns a server for a, whose events go to the client on link.
func NewServer(a *agent.Agent, link Link, config Config) *Server {
	s := &Server{
		Config:   config,
		agent:    a,
		starting: map[chan struct{}]scope{},
	}
	s.client = s.newPeer(link)
	go s.client.write(link.Out)
	s.peers = []*peer{s.client}
	a.Connect(s, s)
	s.Warnings.SendTo(func(message string) bool { return s.sendToRegistered(protocol.Warning{Message: message}) })
	return s
}

// Run handles the client's commands until they end and the work that they started is
// done. Then it closes the extensions and the agent. If ctx ends or the client stops
// reading, it interrupts the work, and returns the cause within about [StopTimeout].
func (s *Server) Run(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	closed := make(chan error, 1)
	go func() {
		if err := s.serveClient(ctx); err != nil {
			stop(err)
			s.agent.Interrupt()
		}
		s.finished.Store(s.client.link.Headless)
		s.closeExtensions(ctx)
		state := s.agent.State()
		hasWorkLeft := state.IsStreaming || state.PendingMessageCount > 0
		if sender := s.lastSender.Load(); hasWorkLeft && sender != nil && ctx.Err() == nil {
			sender.noteTooLate(messageTooLate)
		}
		agentErr := s.agent.Close()
		s.client.out.close()
		<-s.client.flushed
		closed <- cmp.Or(agentErr, s.client.writeErr)
	}()
	select {
	case err := <-closed:
		return cmp.Or(context.Cause(ctx), err)
	case <-ctx.Done():
	}
	select {
	case <-closed:
	case <-time.After(StopTimeout):
		s.giveUp()
	}
	return context.Cause(ctx)
}

const messageTooLate = "sent a message that no run was left to answer"

func (s *Server) serveClient(ctx context.Context) error {
	finished := make(chan error, 1)
	go func() {
		err := s.client.serve(ctx, s.client.link.In)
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

// giveUp saves the messages that are waiting behind work which is slow to stop.
// Those that were finished are in the session already.
func (s *Server) giveUp() {
	saved := make(chan error, 1)
	go func() { saved <- s.agent.GiveUp() }()
	select {
	case err := <-saved:
		if err != nil {
			s.Warnings.Print(err.Error())
		}
	case <-time.After(StopTimeout / 4): // it may be the disk that hangs
	}
}

// Emit sends event to the client, and to the extensions that registered for it.
func (s *Server) Emit(event protocol.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scratch = appendEvent(reuse(s.scratch), event)
	record := s.scratch
	for _, peer := range s.peers {
		if peer.wantsLocked(event) {
			peer.sendUnmasked(addTurnIndex(record, event, s.turn))
		} else if peer == s.client {
			peer.sendUnmasked(record)
		}
	}
	switch event.(type) {
	case *loop.AgentStart:
		s.turn = 0
	case *loop.TurnEnd:
		s.turn++
	}
}

// WaitForRoom slows the agent down to the pace at which the client reads.
func (s *Server) WaitForRoom(ctx context.Context) { s.client.out.wait(ctx, outboxRoom) }

// reportError tells the peers that an extension or MCP server failed, and during what.
func (s *Server) reportError(source, during string, err error) {
	s.Warnings.Record(source + ": " + err.Error())
	s.Emit(protocol.ExtensionError{ExtensionPath: source, Event: during, Error: s.Secrets.MaskText(err.Error())})
}

// sendToRegistered sends an event that Pi does not have, so that even the client must ask for it.
// It reports whether the client got it.
func (s *Server) sendToRegistered(event protocol.Record) (taken bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, peer := range s.peers {
		if peer.wantsLocked(event) {
			peer.send(protocol.AppendRecord(nil, event))
		}
	}
	return s.client.wantsLocked(event) && !s.client.out.isClosed()
}
