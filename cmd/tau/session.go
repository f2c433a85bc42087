package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"tau/internal/cli"
	"tau/internal/transcript"
	"tau/jsonl/session"
	"tau/loop"
	"tau/loop/provider"
)

// openSession returns the session that the flags ask for.
func (l *launch) openSession() (*session.Session, error) {
	header, dir := session.NewHeader(l.here.cwd), l.dirForSessions(l.here)
	header.ID = cmp.Or(l.sessionID, header.ID)
	var newPath string
	if dir != "" {
		newPath = filepath.Join(dir, header.FileName())
	}
	path, err := l.existingSession(dir)
	switch l.isNew = path == ""; {
	case err != nil:
		return nil, err
	case l.fork != "" && path != "":
		return nil, fmt.Errorf("--fork: the id %s is taken by %s", l.sessionID, path)
	case l.fork != "":
		return l.copyOf(l.fork, newPath, header)
	case path == "":
		return session.New(newPath, header), nil
	case l.noSession:
		header.Cwd = ""
		return l.copyOf(path, "", header)
	}
	return session.Open(path, header, dir)
}

// abandon gives up before any work, and leaves no new session for --continue to find.
func (l *launch) abandon(why error) error {
	l.first.Close()
	if l.isNew {
		os.Remove(l.first.Path())
	}
	return why
}

// existingSession returns "" if a new session is wanted.
func (l *launch) existingSession(dir string) (path string, err error) {
	switch {
	case l.session != "":
		return l.finder(l.here).Path(l.session)
	case l.continueLatest:
		path, err = l.finder(l.here).Path("")
	case l.sessionID != "" && dir != "":
		var header session.Header
		if path, header, err = session.Find(l.sessionID, dir); header.ID != l.sessionID {
			path = ""
		}
	}
	if errors.Is(err, session.ErrNotFound) || errors.Is(err, session.ErrAmbiguous) {
		return "", nil
	}
	return path, err
}

// copyOf copies a session's active branch to path, or to memory.
func (l *launch) copyOf(arg, path string, header session.Header) (*session.Session, error) {
	source, err := l.finder(l.here).Read(arg, l.stdin)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	return source.Fork(source.Leaf(), path, header)
}

func (l *launch) nameSession(s *session.Session) error {
	if name := strings.TrimSpace(l.name); name != "" && name != s.Name() {
		s.Filter = l.secrets.MaskJSON
		return s.Append(&session.Entry{Type: session.TypeSessionInfo, Name: name})
	}
	return nil
}

func (l *launch) warnOfDamage(s *session.Session) {
	if damage := s.Damage(); len(damage) > 0 {
		l.warn(fmt.Sprintf("%s:%d: %s; 'tau-session check' lists all damage", s.Path(), damage[0].Line, damage[0].Problem))
	}
}

func (l *launch) openReplay() (loop.Provider, *loop.Model, error) {
	s, err := l.finder(l.here).Read(l.replay, l.stdin)
	if err != nil {
		return nil, nil, fmt.Errorf("--replay: %w", err)
	}
	defer s.Close()
	var messages []*loop.Message
	for entry := range s.Branch(s.Leaf()) {
		if entry.Message != nil {
			messages = append(messages, entry.Message)
		}
	}
	l.warnOfDamage(s)
	model := &loop.Model{
		ID: "replay", Name: "Replay", API: "replay", Provider: "replay",
		Input: []string{"text", "image"}, ContextWindow: 200_000, MaxTokens: 32_000,
	}
	return provider.NewReplay(messages), model, s.Err()
}

// exportPage is Pi's --export.
func (l *launch) exportPage() error {
	if len(l.operands) > 1 {
		return cli.Usagef("--export takes a session and one file to write")
	}
	s, err := l.finder(l.here).Read(l.export, l.stdin)
	if err != nil {
		return err
	}
	defer s.Close()
	path := cmp.Or(strings.Join(l.operands, ""), transcript.FileName(s, transcript.HTML))
	if err := transcript.WriteFile(path, s, transcript.Options{}); err != nil {
		return err
	}
	l.warnOfDamage(s)
	_, err = fmt.Fprintln(l.stdout, path)
	return err
}
