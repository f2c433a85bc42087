package rpc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"tau/internal/prompt"
)

// What an extension may do before it is stopped.
const (
	mostBacklog          = 64 << 20 // bytes that it has not read
	mostGarbage          = 10       // lines that are no command
	mostRecordsPerSecond = 5000     // apart from replies
)

// An Extension is a peer that tau started, and watches for misbehaviour.
type Extension struct {
	Path   string
	Source prompt.SourceInfo

	peer    *Peer
	started func()

	failing sync.Once
	failed  chan error

	// Used by the reading goroutine alone.
	garbage int
	second  time.Time
	records int
}

// Attach adds an extension after those before it. The client stays last, so
// that its hooks see what the extensions' have made of a call.
func (s *Server) Attach(e *Extension, link Link) {
	e.started, e.failed = s.expect(true), make(chan error, 1)
	e.peer = s.newPeer(link)
	e.peer.extension = e
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peers = slices.Insert(slices.Clone(s.peers), len(s.peers)-1, e.peer)
}

// Serve handles the extension's commands until its output ends, when it returns
// nil, or until it misbehaves. It must register within the time given.
func (e *Extension) Serve(ctx context.Context, toRegister time.Duration) error {
	late := time.AfterFunc(toRegister, func() {
		if !e.Registered() {
			e.fail(fmt.Errorf("it did not register within %v", toRegister))
		}
	})
	defer late.Stop()
	go func() { e.fail(e.peer.serve(ctx)) }()
	return <-e.failed
}

// Registered reports whether the extension has sent a valid register command.
func (e *Extension) Registered() bool {
	s := e.peer.server
	s.mu.Lock()
	defer s.mu.Unlock()
	return e.peer.registered.done
}

// Flushed stops sending to the extension. The channel is closed once all that
// was waiting has been written.
func (e *Extension) Flushed() <-chan struct{} {
	e.peer.out.close()
	return e.peer.flushed
}

// Lost withdraws the tools and commands of an extension that died, and all its
// hooks but tool_call: a guard that is gone must not let everything through.
func (e *Extension) Lost() {
	s := e.peer.server
	s.mu.Lock()
	guarded := slices.Contains(e.peer.registered.Hooks, hookToolCall)
	if e.peer.registered = (registration{done: true}); guarded {
		e.peer.registered.Hooks = []string{hookToolCall}
	}
	s.mu.Unlock()
	e.peer.out.close()
	e.started()
}

// Detach removes the extension, guard and all.
func (e *Extension) Detach() {
	s := e.peer.server
	s.mu.Lock()
	s.peers = slices.DeleteFunc(slices.Clone(s.peers), func(p *Peer) bool { return p == e.peer })
	s.mu.Unlock()
	e.started()
}

func (e *Extension) fail(err error) { e.failing.Do(func() { e.failed <- err }) }

func (e *Extension) checkBacklog(unread int) {
	if unread > mostBacklog {
		e.fail(fmt.Errorf("it left over %d MiB of input unread", mostBacklog>>20))
	}
}

// admit reports whether the extension may go on after sending c.
func (e *Extension) admit(c *call) bool {
	if c.command.name == "parse" {
		e.peer.server.ReportError(e.Path, "parse", fmt.Errorf("its output %w", c.refusal))
		if e.garbage++; e.garbage >= mostGarbage {
			e.fail(errors.New("its output is not commands; use stderr for logs"))
			return false
		}
	}
	if now := time.Now(); now.Sub(e.second) >= time.Second {
		e.second, e.records = now, 0
	}
	if c.command.name != "reply" {
		e.records++
	}
	if e.records > mostRecordsPerSecond {
		e.fail(fmt.Errorf("it sent over %d records in a second", mostRecordsPerSecond))
		return false
	}
	return true
}
