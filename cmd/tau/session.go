package main

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"

	"tau/internal/settings"
	"tau/jsonl/session"
)

// openSession returns the session that the flags ask for.
func (l *launch) openSession() (*session.Session, error) {
	header, dir := session.NewHeader(l.here.cwd), l.dirForSessions(l.here)
	header.ID = cmp.Or(l.sessionID, header.ID)
	path, err := l.existingSession(dir, header)
	if err != nil {
		return nil, err
	}
	_, err = os.Lstat(path)
	l.isNew = err != nil
	switch {
	case l.fork != "" && path != "":
		return nil, fmt.Errorf("--fork: the id %s is taken by %s", l.sessionID, path)
	case l.fork != "":
		return l.copyOf(l.fork, l.newPath(dir, header), header)
	case l.noSession && path != "":
		header.Cwd = ""
		return l.copyOf(path, "", header)
	case l.noSession, path == "" && l.sessionID == "":
		return session.New(l.newPath(dir, header), header), nil
	}
	s, err := session.Open(cmp.Or(path, l.newPath(dir, header)), header, dir)
	l.isNew = l.isNew && err == nil && s.Leaf() == "" // another process may have got there first
	return s, err
}

// newPath names a session with a chosen id by its directory and not by the time,
// so that two processes that start it at once meet at one file, and its lock.
func (l *launch) newPath(dir string, header session.Header) string {
	switch {
	case dir == "":
		return ""
	case l.sessionID != "":
		return filepath.Join(dir, fmt.Sprintf("%08x_%s.jsonl", crc32.ChecksumIEEE([]byte(header.Cwd+"/"+header.ID)), header.ID))
	}
	return filepath.Join(dir, header.FileName())
}

// abandon gives up before any work, and leaves no new session for --continue to find.
func (l *launch) abandon(why error) error {
	if l.isNew {
		l.first.Sync() // or Close would write the file again
		os.Remove(l.first.Path())
	}
	l.first.Close()
	return why
}

// existingSession returns "" if a new session is wanted.
func (l *launch) existingSession(dir string, wanted session.Header) (path string, err error) {
	switch {
	case l.session != "":
		return l.finder(l.here).Path(l.session)
	case l.continueLatest:
		path, err = l.finder(l.here).Path("")
	case l.sessionID != "" && dir != "":
		path = l.newPath(dir, wanted)
		if _, err = os.Stat(path); err == nil {
			return path, nil
		}
		// In a folder that the user chose, an id is one session wherever it worked.
		chosen := dir == settings.SessionRoot(l.sessionDir, l.getenv, l.here.settings, wanted.Cwd)
		var found session.Header
		if path, found, err = session.Find(wanted.ID, dir); found.ID != wanted.ID || found.Cwd != wanted.Cwd && !chosen {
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
