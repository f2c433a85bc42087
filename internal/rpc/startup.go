package rpc

import (
	"context"
	"sync"
)

// A startup is an extension or a set of MCP servers that is not ready yet.
type startup struct {
	done        chan struct{}
	isExtension bool
}

// A scope says which startups to wait for.
type scope bool

const (
	extensions scope = true  // they may yet register slash commands and hooks
	everything scope = false // MCP servers too, which only add tools
)

// ExpectTools makes runs wait until the returned function is called, which the
// caller must do within its own time limit.
func (s *Server) ExpectTools() (started func()) { return s.expect(&startup{}) }

// ExpectExtensions makes prompts and hooks wait too, so that none slips through
// while extensions are being replaced.
func (s *Server) ExpectExtensions() (started func()) { return s.expect(&startup{isExtension: true}) }

func (s *Server) expect(pending *startup) (started func()) {
	pending.done = make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.starting[pending] = true
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.starting, pending)
		close(pending.done)
	})
}

// WaitForStart waits until every extension and MCP server has started or failed.
func (s *Server) WaitForStart(ctx context.Context) { s.waitFor(ctx, everything) }

func (s *Server) waitFor(ctx context.Context, which scope) {
	for ctx.Err() == nil {
		pending := s.nextStartup(which)
		if pending == nil {
			return
		}
		select {
		case <-pending.done:
		case <-ctx.Done():
		}
	}
}

func (s *Server) nextStartup(which scope) *startup {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.nextStartupLocked(which)
}

func (s *Server) nextStartupLocked(which scope) *startup {
	for pending := range s.starting {
		if pending.isExtension || which == everything {
			return pending
		}
	}
	return nil
}

// waitFor lets the client see what extensions and MCP servers will add. An
// extension does not wait, since it could be waiting for itself. It reports
// false if an abort cut the wait short.
func (c *call) waitFor(which scope) bool {
	s := c.peer.server
	if c.peer.extension != nil || s.nextStartup(which) == nil {
		return true
	}
	c.peer.await(func() { s.waitFor(c.ctx, which) })
	return c.ctx.Err() == nil || s.nextStartup(which) == nil
}
