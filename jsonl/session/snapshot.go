package session

import (
	"errors"
	"maps"
	"os"
	"slices"
)

// Snapshot returns a read-only copy of s as it is now, for another goroutine to
// read while s goes on. It copies the index but no entry. It fails if the file is
// no longer at its path. The caller closes it.
func (s *Session) Snapshot() (*Session, error) {
	file, err := s.reopen()
	if err != nil {
		return nil, s.fail("read", err)
	}
	c := *s
	c.file = file
	c.writable = false
	c.unsynced = false
	c.newName = false
	c.window = window{}

	// What reading or appending changes in place.
	c.memory = slices.Clone(s.memory)
	c.labels = maps.Clone(s.labels)
	c.damage = slices.Clone(s.damage)
	c.progress.repeated = maps.Clone(s.progress.repeated)
	c.progress.orphans = maps.Clone(s.progress.orphans)
	c.index.ids = slices.Clip(s.index.ids)
	c.index.table = slices.Clone(s.index.table)
	c.index.pages = nil
	for _, page := range s.index.pages {
		c.index.pages = append(c.index.pages, slices.Clone(page))
	}
	return &c, nil
}

// reopen returns a second handle on the file, or nil if there is no file yet. A
// duplicate would not do, since it would keep the lock after s is closed.
func (s *Session) reopen() (*os.File, error) {
	if s.file == nil {
		return nil, nil
	}
	mine, err := s.file.Stat()
	if err != nil {
		return nil, err
	}
	file, info, err := openRegular(s.path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	if !os.SameFile(mine, info) {
		file.Close()
		return nil, errors.New("another file has taken its place")
	}
	return file, nil
}
