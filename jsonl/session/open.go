package session

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// New returns an empty session and does no I/O. The file, which must be missing
// or empty, is made when the first entry other than a choice of model or
// thinking level is appended. The path "" keeps the session in memory. A header
// with no id or time is given them.
func New(path string, h Header) *Session {
	s := &Session{path: path, header: h.completed(), format: formatCurrent, writable: true, leaf: none}
	s.memory = [][]byte{s.header.line()}
	s.size = int64(len(s.memory[0]))
	s.scanned = scanState{lines: 1, records: 1}
	return s
}

// Open opens a session to append to it, and holds its lock until
// [Session.Close]. A missing or empty file becomes a new session with the
// header fresh.
//
// A file in an older format is left as it is and continued, under the same id,
// in a new file in dir, or beside it if dir is "". That file is made as by
// [New], and is the one opened from then on for as long as the old one does not change.
func Open(path string, fresh Header, dir string) (*Session, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// Read the header before asking to write, because an old file may well be read-only.
	existing, err := openHeader(path, newPythonIndex(filepath.Dir(path)))
	isNew := errors.Is(err, fs.ErrNotExist) || errors.Is(err, errEmpty)
	if err != nil && !isNew {
		return nil, err
	}
	if !isNew {
		defer existing.Close()
		if existing.format > formatCurrent {
			return nil, fmt.Errorf("session %s has a newer format than version 3", path)
		}
		if existing.format != formatCurrent {
			return existing.continueIn(cmp.Or(dir, filepath.Dir(path)))
		}
	}
	s := &Session{path: path, writable: true, leaf: none}
	if err := s.lockAndScan(fresh); err != nil {
		s.Close()
		return nil, s.fail("open", err)
	}
	return s, nil
}

// lockAndScan opens the file for writing and indexes it. An empty file is given the header fresh.
func (s *Session) lockAndScan(fresh Header) (err error) {
	if err := os.MkdirAll(filepath.Dir(s.path), dirMode); err != nil {
		return err
	}
	s.file, _, err = openRegular(s.path, os.O_RDWR|os.O_APPEND|os.O_CREATE)
	if err != nil {
		return err
	}
	if err := lock(s.file); err != nil {
		return err
	}
	// Until the lock was taken, another writer could still add the header.
	s.header, s.format, err = readHeader(s.file)
	if errors.Is(err, errEmpty) {
		s.header = fresh.completed()
		s.format = formatCurrent
		s.needsDirSync = true
		err = s.write(s.header.line())
	}
	if err != nil {
		return err
	}
	return s.scan()
}

// continueIn returns the version 3 session that continues one in an older format. Its
// file is named after the time when the old file last changed, so the next Open finds it.
func (s *Session) continueIn(dir string) (*Session, error) {
	named := Header{ID: s.header.ID, Timestamp: s.fileInfo.ModTime()}
	if named.FileName() == filepath.Base(s.path) {
		named.Timestamp = named.Timestamp.Add(time.Millisecond)
	}
	path := filepath.Join(dir, named.FileName())
	h := s.header
	h.ParentSession = s.path
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		return Open(path, h, dir)
	}
	if err := s.scan(); err != nil {
		return nil, s.fail("read", err)
	}
	next := New(path, h)
	var copied []int32
	for n := range s.index.count {
		if line := s.line(n); line != nil {
			copied = append(copied, n)
			next.appendInMemory(s.keepBoundary(line, copied))
		}
	}
	next.leaf = next.find(s.Leaf())
	next.damage = s.Damage()
	return next, s.err
}

// Read opens a session to read it, without locking or changing the file, which
// may be in use. The session holds the file open until [Session.Close].
func Read(path string) (*Session, error) { return ReadWhere(path, nil) }

// ReadWhere is [Read] for a search. [Session.Entries] then skips entries whose
// stored line fails keep, and damage inside such a line may go unreported.
// keep only saves time: it may be nil, and it is not used on older formats or pipes.
// It is called on another goroutine, and must not hold on to its argument.
func ReadWhere(path string, keep func(line []byte) bool) (*Session, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return readPipe(path)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	return readFile(path, newPythonIndex(filepath.Dir(path)), keep)
}

func readFile(path string, index pythonIndex, keep func(line []byte) bool) (*Session, error) {
	s, err := openHeader(path, index)
	if err != nil {
		return nil, err
	}
	if keep != nil && s.IsCurrent() {
		err = s.scanAndFilter(keep)
	} else {
		err = s.scan()
	}
	if err != nil {
		s.Close()
		return nil, s.fail("read", err)
	}
	return s, nil
}

// openHeader opens a file and reads no more than its header.
func openHeader(path string, index pythonIndex) (*Session, error) {
	s := &Session{path: path, leaf: none}
	var err error
	s.file, s.fileInfo, err = openRegular(path, os.O_RDONLY)
	if err != nil {
		return nil, s.fail("read", err)
	}
	s.header, s.format, err = readHeader(s.file)
	if err != nil {
		s.Close()
		return nil, s.fail("read", err)
	}
	if s.format == formatPython {
		s.identifyPython(index)
	}
	return s, nil
}

func readPipe(path string) (*Session, error) {
	pipe, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer pipe.Close()
	s, err := ReadStream(pipe)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return s, nil
}

// ReadStream is like [Read] for a stream, which it copies to a temporary file
// that has no name.
func ReadStream(r io.Reader) (*Session, error) {
	spool, err := os.CreateTemp("", "tau-session-")
	if err != nil {
		return nil, err
	}
	s := &Session{file: spool, leaf: none}
	if err := s.spool(r); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// spool copies r to the session's temporary file and indexes it.
func (s *Session) spool(r io.Reader) (err error) {
	if err := os.Remove(s.file.Name()); err != nil {
		return err
	}
	s.header, s.format, err = readHeader(io.TeeReader(r, s.file))
	if err != nil {
		return err
	}
	if _, err := io.Copy(s.file, r); err != nil {
		return err
	}
	return s.scan()
}

// Refresh takes in what has been appended to the file since [Read] or the last
// Refresh. It does nothing for a session from anywhere else.
func (s *Session) Refresh() error {
	if s.writable || s.path == "" {
		return nil
	}
	if info, err := os.Stat(s.path); err == nil && os.SameFile(info, s.fileInfo) && info.Size() == s.size && !s.lacksLF {
		return nil
	}
	// Open it again, because a writer whose file was deleted writes it again.
	file, _, err := openRegular(s.path, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return s.fail("read", err)
	}
	s.file.Close()
	s.file = file
	err = s.scan()
	return s.fail("read", err)
}

// openRegular opens a file, refusing a directory, a device or a FIFO without waiting on it.
func openRegular(path string, flag int) (*os.File, fs.FileInfo, error) {
	file, err := os.OpenFile(path, flag|syscall.O_NONBLOCK, fileMode)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%w: it is a directory or a special file", ErrNotSession)
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

// fail names the session's file in an error, in place of the name that the
// system knows it by, which may be a temporary one.
func (s *Session) fail(action string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Op != "mkdir" {
		err = pathErr.Err
	}
	return &fs.PathError{Op: "cannot " + action, Path: cmp.Or(s.path, "the session"), Err: err}
}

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
	c.needsDirSync = false
	c.window = window{}

	// Reading and appending change these in place.
	c.memory = slices.Clone(s.memory)
	c.labels = maps.Clone(s.labels)
	c.damage = slices.Clone(s.damage)
	c.scanned.repeated = maps.Clone(s.scanned.repeated)
	c.scanned.orphans = maps.Clone(s.scanned.orphans)
	c.index.ids = slices.Clip(s.index.ids)
	c.index.table = slices.Clone(s.index.table)
	c.index.pages = nil
	for _, page := range s.index.pages {
		c.index.pages = append(c.index.pages, slices.Clone(page))
	}
	return &c, nil
}

// reopen returns a second handle on the file, or nil if there is no file yet. A
// duplicated descriptor would keep the lock after s is closed.
func (s *Session) reopen() (*os.File, error) {
	if s.file == nil {
		return nil, nil
	}
	file, info, err := openRegular(s.path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	if !os.SameFile(s.fileInfo, info) {
		file.Close()
		return nil, errReplaced
	}
	return file, nil
}
