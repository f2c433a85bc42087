// Package export writes a session for people to read, as one self-contained
// HTML page or as Markdown. tau-export and the export_html command call it.
//
// An export takes two passes. The first (layout.go, survey.go and overview.go)
// works out the branches, the totals and the net change to the files. The second
// loads a few entries at a time (source.go), turns each into parts that both formats
// know (parts.go and card.go), and writes those out (page*.go or markdown*.go). So
// memory does not grow with the text of the session.
//
// Everything in a session is untrusted. It is always escaped, so that it can
// never become markup, a script or a request to the network.
package export

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"tau/internal/sessions"
	"tau/internal/sys/fsutil"
	"tau/jsonl/session"
)

// A Format is a kind of transcript, and the extension of its files.
type Format string

const (
	HTML     Format = "html"
	Markdown Format = "md"
)

// Options say what to write. The zero value is a page of the whole session.
type Options struct {
	Format   Format
	Leaf     string    // if set, only the branch that ends at this entry is written and counted
	Redactor *Redactor // if set, masks secrets
}

// Write writes a transcript of s, which nothing else may use meanwhile.
func Write(w io.Writer, s *session.Session, o Options) error {
	leaf, err := sessions.FindEntry(s, o.Leaf)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, 64<<10)
	l := newLayout(newSource(s, o.Redactor), leaf)
	if o.Format == Markdown {
		writeMarkdown(out, l)
	} else {
		writePage(out, l)
	}
	err = out.Flush()
	return cmp.Or(err, s.Err())
}

// FileName returns the default name of a transcript of s, without a folder.
func FileName(s *session.Session, format Format) string {
	name := s.Header().ID
	if s.Path() != "" {
		name = strings.TrimSuffix(filepath.Base(s.Path()), ".jsonl")
	}
	name = strings.Map(func(r rune) rune {
		if r < 0x80 && (isAlphanumeric(byte(r)) || strings.ContainsRune("-_.", r)) {
			return r
		}
		return '_'
	}, name)
	return "tau-session-" + name[:min(len(name), 200)] + "." + string(cmp.Or(format, HTML))
}

// ErrSameFile refuses to put a transcript in the place of its session.
var ErrSameFile = errors.New("that is the session file itself")

// WriteFile is like [Write], to a file that appears whole or not at all. A new
// file is as private as a session; an old one keeps its mode and its links.
func WriteFile(path string, s *session.Session, o Options) error {
	if isSessionFile(path, s) {
		return &fs.PathError{Op: "write", Path: path, Err: ErrSameFile}
	}
	return fsutil.ReplaceWith(path, 0o600, func(w io.Writer) error { return Write(w, s, o) })
}

func isSessionFile(path string, s *session.Session) bool {
	if s.Path() == "" {
		return false
	}
	// A new session has a path before it has a file.
	sameName := filepath.Base(path) == filepath.Base(s.Path())
	sameFolder := fsutil.SameFile(filepath.Dir(path), filepath.Dir(s.Path()))
	return sameName && sameFolder || fsutil.SameFile(path, s.Path())
}
