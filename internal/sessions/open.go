package sessions

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"

	"tau/internal/sys/fsutil"
	"tau/jsonl/session"
)

// A Choice is what the flags say about the session that tau starts with. The zero value asks for a new one.
type Choice struct {
	Latest   bool   // --continue
	Session  string // a path, or an id of any project
	ID       string // an id of this project, which is created if need be
	Fork     string // a path or an id to copy; "-" is stdin
	InMemory bool   // --no-session
}

// MayHaveHistory reports whether the session can have messages from the start.
func (c Choice) MayHaveHistory() bool {
	return c.Latest || c.Session != "" || c.ID != "" || c.Fork != ""
}

// IsValidID reports whether id is safe as part of a file's name.
func IsValidID(id string) bool {
	const marks = "._-"
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789" + marks
	return len(id) <= 128 && strings.Trim(id, allowed) == "" && strings.Trim(id, marks) == id
}

// Opened is a session that is open for writing.
type Opened struct {
	*session.Session
	IsNew bool   // it did not exist before
	Note  string // says which session it is, if that may be a surprise
}

// Abandon closes a session before any work, and leaves no new file for
// --continue to find.
func (o Opened) Abandon() {
	if o.IsNew {
		o.Sync() // or Close would write the file again
		os.Remove(o.Path())
	}
	o.Close()
}

// Open opens the session that c asks for, as seen from the finder's directory.
// The finder needs its Cwd and Settings.
func Open(c Choice, finder *Finder, stdin io.Reader) (Opened, error) {
	o := opener{Choice: c, finder: finder, stdin: stdin, header: session.NewHeader(finder.Cwd)}
	o.header.ID = cmp.Or(c.ID, o.header.ID)
	if !c.InMemory {
		o.dir, _ = finder.Dir("") // it has nothing to load
	}
	path, err := o.namedPath()
	if err != nil {
		return Opened{}, err
	}
	switch {
	case c.Fork != "" && path != "":
		return Opened{}, fmt.Errorf("--fork: the id %s is taken by %s", c.ID, path)
	case c.Fork != "":
		return o.copyOf(c.Fork)
	case c.InMemory && path != "":
		o.header.Cwd = "" // the copy works where the original did
		return o.copyOf(path)
	case c.InMemory, path == "" && c.ID == "":
		return o.startNew(), nil
	}
	return o.openFile(cmp.Or(path, o.newPath()))
}

type opener struct {
	Choice
	finder *Finder
	stdin  io.Reader
	header session.Header // for a new session
	dir    string         // for a new session; "" keeps it in memory
}

// namedPath returns the file that the flags mean, or "" if a new session is wanted.
func (o *opener) namedPath() (path string, err error) {
	switch {
	case o.Session != "":
		return o.finder.Path(o.Session)
	case o.Latest:
		path, err = o.finder.Path("")
	case o.ID != "" && o.dir != "":
		path, err = o.pathOfID()
	}
	if errors.Is(err, session.ErrNotFound) || errors.Is(err, session.ErrAmbiguous) {
		return "", nil
	}
	return path, err
}

// pathOfID returns "" unless a session here has exactly the chosen id.
func (o *opener) pathOfID() (string, error) {
	if fsutil.Exists(o.newPath()) {
		return o.newPath(), nil
	}
	path, found, err := session.Find(o.ID, o.dir)
	if err != nil || found.ID != o.ID {
		return "", err
	}
	// In a folder that the user chose, an id names one session, whichever directory it ran in.
	if found.Cwd != o.finder.Cwd && o.dir != o.finder.root() {
		return "", nil
	}
	return path, nil
}

// newPath names a session with a chosen id by its directory and not by the time,
// so that two processes that start it at once compete for the lock on one file.
func (o *opener) newPath() string {
	switch {
	case o.dir == "":
		return ""
	case o.ID != "":
		place := crc32.ChecksumIEEE([]byte(o.header.Cwd + "/" + o.ID))
		return filepath.Join(o.dir, fmt.Sprintf("%08x_%s.jsonl", place, o.ID))
	}
	return filepath.Join(o.dir, o.header.FileName())
}

func (o *opener) startNew() Opened {
	opened := Opened{Session: session.New(o.newPath(), o.header), IsNew: true}
	if o.Latest {
		opened.Note = "there is no session to continue in " + o.finder.Cwd + ", so a new one starts"
	}
	return opened
}

func (o *opener) openFile(path string) (Opened, error) {
	_, err := os.Lstat(path)
	wasMissing := err != nil
	s, err := session.Open(path, o.header, o.dir)
	if err != nil {
		return Opened{}, err
	}
	// Another process may have got there first.
	return Opened{Session: s, IsNew: wasMissing && s.Leaf() == "", Note: o.noteOn(s.Header())}, nil
}

// copyOf copies a session's active branch to a new one.
func (o *opener) copyOf(pathOrID string) (Opened, error) {
	source, err := o.finder.Read(pathOrID, o.stdin)
	if err != nil {
		return Opened{}, err
	}
	defer source.Close()
	s, err := source.Fork(source.Leaf(), o.newPath(), o.header)
	return Opened{Session: s, IsNew: true, Note: o.noteOn(source.Header())}, err
}

// noteOn tells the user which session an id matched, unless it is that exact id in this
// directory. A match may be a surprise, because a prefix is enough and all projects are searched.
func (o *opener) noteOn(found session.Header) string {
	given := cmp.Or(o.Session, o.Fork)
	worksHere := o.Fork != "" || found.IsIn(o.finder.Cwd)
	if given == "" || given == "-" || IsPath(given) || given == found.ID && worksHere {
		return ""
	}
	return fmt.Sprintf("took the session %s of %s", found.ID, found.Cwd)
}
