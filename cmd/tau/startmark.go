package main

import (
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"tau/internal/sessions"
	"tau/jsonl/session"
)

// markStartByID marks the start of a job with --session-id before it reads its input, which can take long.
// Until stopWatching is called, a signal withdraws the mark before it ends tau.
func (l *launch) markStartByID() (stopWatching func()) {
	if !l.printsAnswer() || l.session.ID == "" || l.session.InMemory {
		return func() {}
	}
	dir, _ := l.finder(l.here).Dir("") // it has nothing to load
	caught := make(chan os.Signal, 1)
	notify(caught, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	mark := sessions.MarkStart(dir, l.session.ID)
	l.startMark = mark
	go func() {
		s := <-caught
		if mark != nil && !hasSession(dir, l.session.ID) {
			os.Remove(mark.Name())
		}
		signal.Reset(s)
		syscall.Kill(os.Getpid(), s.(syscall.Signal))
	}()
	return func() { signal.Stop(caught) }
}

// markStartOfResumed marks the start of a job that has opened an existing session in any other way.
func (l *launch) markStartOfResumed() {
	if s := l.first; l.printsAnswer() && l.startMark == nil && !s.IsNew {
		l.startMark = sessions.MarkStart(filepath.Dir(s.Path()), s.Header().ID)
	}
}

// withdrawStart removes the mark as tau exits with err, unless the session would then show the status of an
// earlier job in place of this one's failure. A run that has saved its prompt has removed the mark already.
func (l *launch) withdrawStart(err error) {
	if l.startMark == nil {
		return
	}
	hidesFailure := err != nil && !errors.Is(err, session.ErrLocked) && !l.first.IsNew
	if !hidesFailure || l.first.Session == nil && !hasSession(filepath.Dir(l.startMark.Name()), l.session.ID) {
		os.Remove(l.startMark.Name())
	}
}

func hasSession(dir, id string) bool {
	_, found, _ := session.Find(id, dir) // after an error it has found none
	return found.ID == id
}
