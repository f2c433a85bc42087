package rpc

import (
	"context"
	"errors"
	"slices"

	"tau/internal/protocol"
)

// This file keeps hooks in force while extensions are replaced.

var (
	errReplaced = errors.New("it was stopped by a reload")
	errNotBack  = errors.New("it did not come back after a reload")
)

func reload(c *call, _ protocol.Reload) {
	s := c.peer.server
	done := s.ExpectExtensions()
	err := c.agent.Reload()
	if err == nil {
		err = s.Reload()
	}
	done()
	c.respond(nil, err)
}

// switchSession also brings in the extensions of the session's project.
func switchSession(c *call, args protocol.SwitchSession) {
	if args.SessionPath == "" {
		c.respond(nil, errors.New(`field "sessionPath" is empty`))
		return
	}
	s := c.peer.server
	done := s.ExpectExtensions()
	before := c.agent.Workspace().Cwd
	err := c.agent.SwitchSession(args.SessionPath)
	if c.agent.Workspace().Cwd != before {
		err = errors.Join(err, s.MoveProject())
	}
	done()
	c.respond(protocol.Moved{}, err)
}

// peersWith returns the peers that have a hook, once no extension is starting.
// If ctx ends first, it returns those that it knows of.
func (s *Server) peersWith(ctx context.Context, hook string) []*Peer {
	for {
		peers, complete := s.peersWithNow(hook)
		if complete || ctx.Err() != nil {
			return peers
		}
		s.waitFor(ctx, extensions)
	}
}

func (s *Server) peersWithNow(hook string) (peers []*Peer, complete bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, peer := range s.peers {
		if slices.Contains(peer.hooksLocked(), hook) {
			peers = append(peers, peer)
		}
	}
	return peers, s.nextStartupLocked(extensions) == nil
}

// hooksLocked counts the guards that the peer owes until it has registered.
func (p *Peer) hooksLocked() []string {
	if p.extension != nil && p.extension.Owes != nil {
		return p.extension.Owes
	}
	return p.registered.Hooks
}

// hook asks the peer or, if a reload stops it first, the one that takes its place.
// If none does, it leaves result alone.
func (p *Peer) hook(ctx context.Context, name string, params, result any) error {
	err := p.askHook(ctx, name, params, result)
	if err != errReplaced {
		return err
	}
	for _, successor := range p.server.peersWith(ctx, name) {
		if successor.name() == p.name() {
			return successor.askHook(ctx, name, params, result)
		}
	}
	if ctx.Err() != nil {
		return errAborted
	}
	return nil
}

func (p *Peer) askHook(ctx context.Context, name string, params, result any) error {
	r := &request{method: name, params: params, result: result, patience: p.server.HookTimeout}
	if ctx.Err() == nil && p.owesGuards() {
		return p.blame(r, errNotBack)
	}
	return p.ask(ctx, r)
}

func (p *Peer) owesGuards() bool {
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	return p.extension != nil && p.extension.Owes != nil
}

func (p *Peer) isRetired() bool { return p.extension != nil && p.extension.retired.Load() }

// Retire says that the extension is about to be stopped, and perhaps replaced. It
// returns the guards that one in its place must owe.
func (e *Extension) Retire() (guards []string) {
	e.retired.Store(true)
	s := e.peer.server
	s.mu.Lock()
	defer s.mu.Unlock()
	hooks := e.peer.hooksLocked()
	switch {
	case slices.Contains(hooks, protocol.HookToolResult):
		return []string{protocol.HookToolCall, protocol.HookToolResult}
	case slices.Contains(hooks, protocol.HookToolCall):
		return []string{protocol.HookToolCall}
	}
	return nil
}

// Arrange puts the attached extensions in this order. The client stays last.
func (s *Server) Arrange(order []*Extension) {
	s.mu.Lock()
	defer s.mu.Unlock()
	slices.SortStableFunc(s.peers[:len(s.peers)-1], func(a, b *Peer) int {
		return slices.Index(order, a.extension) - slices.Index(order, b.extension)
	})
}
