package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"tau/internal/prompt"
)

// What an extension may do before it is stopped.
const (
	mostBacklog        = 64 << 20 // bytes that it has not read
	mostGarbage        = 10       // lines that are no command
	mostLinesPerSecond = 5000     // apart from replies and progress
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
	meter   meter
}

// Attach adds an extension after those before it. The client stays last, so
// that its hooks see what the extensions' have made of a call.
func (s *Server) Attach(e *Extension, link Link) {
	e.started, e.failed = s.expect(true), make(chan error, 1)
	e.meter.in, link.In = link.In, &e.meter
	e.peer = s.newPeer(link)
	e.peer.extension = e
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peers = slices.Insert(slices.Clone(s.peers), len(s.peers)-1, e.peer)
}

// ExpectExtensions makes prompts and tool calls wait until the returned function
// is called, so that none slips through while extensions are being replaced.
func (s *Server) ExpectExtensions() (attached func()) { return s.expect(true) }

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

// Registered reports whether the extension has registered and is not lost.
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
// Then it reports why, unless that is nil.
func (e *Extension) Lost(why error) {
	s := e.peer.server
	s.mu.Lock()
	was := e.peer.registered
	e.peer.registered = registration{}
	if slices.Contains(was.Hooks, hookToolCall) {
		e.peer.registered.Hooks = []string{hookToolCall}
	}
	s.mu.Unlock()
	e.peer.out.close()
	switch {
	case why == nil:
	case was.done:
		s.ReportError(e.Path, "run", why)
	default:
		s.ReportError(e.Path, "start", why)
	}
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

func (e *Extension) noteGarbage(refusal error) error {
	e.peer.server.ReportError(e.Path, "parse", fmt.Errorf("its output: %w", refusal))
	if e.garbage++; e.garbage >= mostGarbage {
		return errors.New("its output is not commands; use stderr for logs")
	}
	return nil
}

// A meter fails if what it reads is a flood. It sits below the parser, which
// would skip blank or endless lines for ever.
type meter struct {
	in     io.Reader
	second time.Time
	lines  int // in that second, apart from those that tau was waiting for
	length int // of the current line
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.in.Read(p)
	if now := time.Now(); now.Sub(m.second) >= time.Second {
		m.second, m.lines = now, 0
	}
	for piece := range bytes.Lines(p[:n]) {
		if m.length += len(piece); m.length > MaxCommandSize+len("\n") {
			return 0, fmt.Errorf("it sent a line of over %d MiB", MaxCommandSize>>20)
		}
		if piece[len(piece)-1] == '\n' {
			m.lines, m.length = m.lines+1, 0
		}
	}
	if m.lines > mostLinesPerSecond {
		err = fmt.Errorf("it sent over %d lines in a second", mostLinesPerSecond)
	}
	return n, err
}
