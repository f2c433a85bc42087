package session

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"tau/internal/sys/parallel"
	"tau/internal/text/rawentry"
	"tau/loop"
)

// The errors of [Find] and [Latest].
var (
	ErrNotFound  = errors.New("no session found")
	ErrAmbiguous = errors.New("more than one session matches")
)

// An Info describes a session for a listing.
type Info struct {
	Path          string    `json:"path"`
	ID            string    `json:"id"`
	Cwd           string    `json:"cwd"`
	Name          string    `json:"name,omitempty"`
	ParentSession string    `json:"parentSession,omitempty"`
	FirstPrompt   string    `json:"firstPrompt"` // its first 500 characters
	Provider      string    `json:"provider,omitempty"`
	Model         string    `json:"model,omitempty"`
	Created       time.Time `json:"created"`
	Modified      time.Time `json:"modified"` // of the file
	MessageCount  int       `json:"messageCount"`
	Cost          float64   `json:"cost"`

	UnpricedReplies int `json:"unpricedReplies,omitempty"` // as in [Stats]
}

// ListFunc returns what describe says of each session in some folders, newest first.
// describe runs while its session is open to be read, and several calls run at
// once. [Session.Info] is a ready-made one.
//
// Like [Find] and [Latest], ListFunc looks at the files named *.jsonl, skips those
// that are not sessions or cannot be read, and treats a missing folder as empty.
// If some folders cannot be read, it returns their errors along with the other sessions.
func ListFunc[T any](describe func(*Session) T, dirs ...string) ([]T, error) {
	files, dirErr := candidates(dirs)
	windows := sync.Pool{New: func() any { return new([windowSize]byte) }} // to make less garbage
	describeFile := func(file candidate) *T {
		s, err := readFile(file.path, file.index, nil)
		if err != nil {
			return nil
		}
		defer s.Close()
		buffer := windows.Get().(*[windowSize]byte)
		defer windows.Put(buffer)
		s.window = window{data: buffer[:0]}
		return new(describe(s))
	}
	const ahead = 256
	items := make([]T, 0, len(files))
	for item := range parallel.InOrder(slices.Values(files), ahead, describeFile) {
		if item != nil {
			items = append(items, *item)
		}
	}
	return items, dirErr
}

// Info describes the session for a listing.
func (s *Session) Info() Info {
	stats := s.Stats()
	info := Info{
		Path: s.path, ID: s.header.ID, Cwd: s.header.Cwd, Name: s.name, ParentSession: s.header.ParentSession,
		Created: s.header.Timestamp.UTC(), MessageCount: stats.TotalMessages, Cost: stats.Cost,
		UnpricedReplies: stats.UnpricedReplies,
	}
	if s.fileInfo != nil {
		info.Modified = s.fileInfo.ModTime().UTC().Truncate(time.Millisecond)
	}
	if e := s.firstMessage(loop.RoleUser); e != nil {
		info.FirstPrompt = fmt.Sprintf("%.500s", e.Message.Text())
	}
	if e := s.latest(TypeModelChange); e != nil {
		info.Provider, info.Model = e.Provider, e.Model
	} else if e := s.firstMessage(loop.RoleAssistant); e != nil {
		info.Provider, info.Model = e.Message.Provider, e.Message.Model
	}
	return info
}

func (s *Session) firstMessage(role loop.Role) *Entry {
	for n := range s.index.count {
		if loop.Role(rawentry.Read(s.line(n)).Role) != role {
			continue
		}
		if e := s.decode(n); e != nil && e.Message != nil {
			return e
		}
	}
	return nil
}

// Find returns the path and header of the session in some folders that has
// this id or, failing that, the only id that begins with it. Of several files
// with one id it takes the newest. It reads headers only. A folder that cannot
// be read is an error only if no other has a match.
func Find(id string, dirs ...string) (string, Header, error) {
	files, dirErr := candidates(dirs)
	var path, otherID string
	var match Header
	for _, file := range files {
		h, ok := file.header()
		if !ok || id == "" || !strings.HasPrefix(h.ID, id) {
			continue
		}
		switch {
		case h.ID == id:
			return file.path, h, nil
		case path == "":
			path = file.path
			match = h
		case h.ID != match.ID:
			otherID = h.ID
		}
	}
	switch {
	case path == "" && dirErr != nil:
		return "", Header{}, fmt.Errorf("no readable session has the id %q: %w", id, dirErr)
	case path == "":
		return "", Header{}, fmt.Errorf("%w with the id %q", ErrNotFound, id)
	case otherID != "":
		return "", Header{}, fmt.Errorf("%w: %q begins both %q and %q", ErrAmbiguous, id, match.ID, otherID)
	}
	return path, match, nil
}

// Latest returns the path of the session in dir that changed last, among those
// made in the directory cwd unless that is "". It reads headers only.
func Latest(dir, cwd string) (string, error) {
	files, err := candidates([]string{dir})
	if err != nil {
		return "", err
	}
	for _, file := range files {
		h, ok := file.header()
		if ok && (cwd == "" || h.IsIn(cwd)) {
			return file.path, nil
		}
	}
	return "", fmt.Errorf("%w in %s", ErrNotFound, dir)
}

// A candidate is a file that may be a session.
type candidate struct {
	path     string
	modified time.Time
	index    pythonIndex
}

func (c candidate) header() (Header, bool) {
	s, err := openHeader(c.path, c.index)
	if err != nil {
		return Header{}, false
	}
	s.Close()
	return s.header, true
}

// candidates returns the files of some folders, newest first, and the errors of those that cannot be read.
func candidates(dirs []string) ([]candidate, error) {
	var files []candidate
	var dirErrs []error
	for _, dir := range dirs {
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			dirErrs = append(dirErrs, err)
		}
		index := newPythonIndex(dir)
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) != ".jsonl" {
				continue
			}
			path := filepath.Join(dir, entry.Name())
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				files = append(files, candidate{path, info.ModTime(), index})
			}
		}
	}
	slices.SortFunc(files, func(a, b candidate) int {
		return cmp.Or(b.modified.Compare(a.modified), strings.Compare(b.path, a.path))
	})
	return files, errors.Join(dirErrs...)
}
