package session

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"tau/internal/text/rawjson"
)

const (
	fileMode = 0o600
	dirMode  = 0o700
)

var (
	errReadOnly = errors.New("it is not open for writing")
	errShrunk   = errors.New("another program cut the file short")
	errReplaced = errors.New("another file has taken its place")
)

// Append stores e after the leaf, in one write, and makes it the leaf. It sets
// e's ID, ParentID and, if that is zero, Timestamp. After an error the session
// and its file are as they were. A file that was deleted is written again whole.
func (s *Session) Append(e *Entry) error {
	if !s.writable {
		return s.fail("write", errReadOnly)
	}
	stamped := *e
	stamped.ID = s.newID()
	stamped.ParentID = s.Leaf()
	if stamped.Timestamp.IsZero() {
		stamped.Timestamp = time.Now().UTC().Truncate(time.Millisecond)
	}
	line, err := s.encode(&stamped)
	if err != nil {
		return fmt.Errorf("cannot store a %q entry: %w", e.Type, err)
	}
	// A session that holds only these is not worth a file yet.
	isSetting := e.Type == TypeModelChange || e.Type == TypeThinkingLevel
	switch {
	case s.file != nil:
		err = s.appendToFile(line)
	case s.path == "" || isSetting:
		s.appendInMemory(line)
	default:
		err = s.createWith(line)
	}
	if err != nil {
		return s.fail("write", err)
	}
	*e = stamped
	return nil
}

func (s *Session) newID() string {
	for {
		id := fmt.Sprintf("%08x", rand.Uint32())
		if s.index.lookup([]byte(id)) == none {
			return id
		}
	}
}

func (s *Session) encode(e *Entry) ([]byte, error) {
	line, err := e.appendJSON(make([]byte, 0, 1024))
	if err != nil {
		return nil, err
	}
	switch {
	case len(line) > maxEntry:
		return nil, fmt.Errorf("it is larger than %d MiB", maxEntry>>20)
	case !rawjson.Valid(line) || bytes.IndexByte(line, '\n') >= 0:
		return nil, errors.New("it is not one line of valid JSON")
	}
	return line, nil
}

// appendInMemory adds a valid line to a session that has no file.
func (s *Session) appendInMemory(line []byte) {
	s.memory = append(s.memory, slices.Concat(line, []byte{'\n'}))
	s.size += int64(len(line)) + 1
	s.indexLastLine(line)
}

// indexLastLine indexes the valid line that now ends the session.
func (s *Session) indexLastLine(line []byte) {
	next := s.index.count
	s.scanned.lines++
	s.add(line, s.size-int64(len(line))-1, s.scanned.lines)
	s.scanned.records++
	if s.index.count > next {
		s.index.at(next).state = checked
	}
}

// createWith writes the lines held in memory, and one more, to a new file.
func (s *Session) createWith(line []byte) error {
	err := s.create(func(file *os.File) error {
		w := bufio.NewWriter(file) // Flush reports the errors of the writes
		for _, held := range s.memory {
			w.Write(held)
		}
		w.Write(append(line, '\n'))
		return w.Flush()
	})
	if err != nil {
		return err
	}
	s.memory = nil
	s.indexLastLine(line)
	return nil
}

func (s *Session) appendToFile(line []byte) error {
	if err := s.ensureAtPath(); err != nil {
		return err
	}
	record := append(line, '\n')
	lackedLF := s.lacksLF
	if lackedLF {
		record = append([]byte{'\n'}, record...)
	}
	if err := s.write(record); err != nil {
		return err
	}
	if lackedLF {
		s.scanned.lines++
	}
	s.indexLastLine(line)
	return nil
}

// write appends whole lines, or nothing.
func (s *Session) write(record []byte) error {
	if _, err := s.file.Write(record); err != nil {
		// If this fails too, the next append notices the half line and ends it with an LF.
		_ = s.file.Truncate(s.size)
		return err
	}
	s.size += int64(len(record))
	s.lacksLF = false
	s.unsynced = true
	return nil
}

// ensureAtPath makes sure that the open file is the one at the session's path.
func (s *Session) ensureAtPath() error {
	info, err := os.Stat(s.path)
	switch {
	case err == nil && os.SameFile(info, s.fileInfo):
		if info.Size() != s.size { // changed by a writer that takes no lock, such as Pi
			return s.updateSize(info.Size())
		}
		return nil
	case err == nil && info.Size() > 0:
		return errReplaced
	}
	return s.create(func(file *os.File) error {
		_, err := io.Copy(file, io.NewSectionReader(s.file, 0, s.size))
		return err
	})
}

// create makes the session's file, which appears at its path whole and locked.
func (s *Session) create(fill func(*os.File) error) error {
	dir := filepath.Dir(s.path)
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return err
	}
	temp := filepath.Join(dir, fmt.Sprintf(".tau-%016x.tmp", rand.Uint64()))
	file, err := os.OpenFile(temp, os.O_RDWR|os.O_APPEND|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	defer os.Remove(temp)
	info, err := s.publish(file, fill)
	if err != nil {
		file.Close()
		return err
	}
	if s.file != nil {
		s.file.Close()
	}
	s.file = file
	s.fileInfo = info
	s.size = info.Size()
	s.unsynced = true
	s.needsDirSync = true
	return nil
}

// publish locks and fills a temporary file, and then gives it the session's path.
func (s *Session) publish(file *os.File, fill func(*os.File) error) (fs.FileInfo, error) {
	if err := lock(file); err != nil {
		return nil, err
	}
	if err := fill(file); err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	// Unlike a rename, a link never replaces a file. The rename is for an empty
	// file that a client made in advance, and for file systems with no links.
	if err := os.Link(file.Name(), s.path); err == nil {
		return info, nil
	}
	if isOccupied(s.path) {
		return nil, fs.ErrExist
	}
	err = os.Rename(file.Name(), s.path)
	return info, err
}

// isOccupied reports whether anything but an empty file is at path.
func isOccupied(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && (info.Size() > 0 || !info.Mode().IsRegular())
}

// Sync makes what has been written durable. It is free when nothing is new.
func (s *Session) Sync() error {
	if !s.unsynced {
		return nil
	}
	if err := s.ensureAtPath(); err != nil {
		return s.fail("write", err)
	}
	if err := s.file.Sync(); err != nil {
		return s.fail("sync", err)
	}
	if s.needsDirSync {
		if dir, err := os.Open(filepath.Dir(s.path)); err == nil {
			_ = dir.Sync() // not every file system can sync a folder
			dir.Close()
		}
	}
	s.unsynced = false
	s.needsDirSync = false
	return nil
}

// Close syncs the session and releases its file and lock. A session cannot be
// appended to after that, nor read if it had a file.
func (s *Session) Close() error {
	err := s.Sync()
	s.writable = false
	s.unsynced = false
	if s.file == nil {
		return err
	}
	if closeErr := s.file.Close(); !errors.Is(closeErr, fs.ErrClosed) {
		err = cmp.Or(err, s.fail("close", closeErr))
	}
	return err
}
