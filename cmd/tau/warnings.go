package main

import (
	"sync"

	"tau/internal/rpc"
)

// warnings go to a client that registered for them, and else to stderr.
type warnings struct {
	mu      sync.Mutex
	server  *rpc.Server // nil until there is one
	holding bool        // the terminal frontend is starting, and will show them
	held    []string
}

// warn tells of a fault. Under --strict, one in the set-up keeps runs from starting.
func (p *program) warn(text string) {
	p.gate.Hear(text)
	p.note(text)
}

// warnOfSetup is warn for a fault that is known to be in the set-up, however late it shows.
func (p *program) warnOfSetup(text string) {
	p.gate.Count(text)
	p.note(text)
}

// note tells of something that is no fault in the set-up. Like warn it never
// blocks on a client, and may be called from anywhere.
func (p *program) note(text string) {
	w := &p.warnings
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.holding:
		w.held = append(w.held, text)
	case w.server == nil || !w.server.Warn(p.secrets.MaskText(text)):
		p.report(text)
	}
}

func (p *program) holdWarnings() {
	p.warnings.mu.Lock()
	defer p.warnings.mu.Unlock()
	p.warnings.holding = true
}

// sendWarningsTo passes on the warnings that were held, and those to come. A nil
// server stands for stderr.
func (p *program) sendWarningsTo(server *rpc.Server) {
	w := &p.warnings
	w.mu.Lock()
	held := w.held
	w.held = nil
	w.holding = false
	w.server = server
	w.mu.Unlock()
	for _, text := range held {
		p.note(text)
	}
}

// reportUnsupported says what a Pi set-up asks for in vain. A package may be a
// guard, so that is a warning and not a mere note.
func (l *launch) reportUnsupported() {
	text, harmless := l.project.Settings.Unsupported()
	switch {
	case text == "":
	case harmless:
		l.note(text)
	default:
		l.warn(text)
	}
}
