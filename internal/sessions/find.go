package sessions

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/settings"
	"tau/internal/sys/fsutil"
	"tau/jsonl/session"
)

// A Finder looks for sessions from one directory. Only Getenv is required.
// Settings are read when first needed, so a path works even if they are broken.
type Finder struct {
	Getenv     func(string) string
	AgentDir   string             // the value of --agent-dir
	SessionDir string             // the value of --session-dir
	Cwd        string             // absolute; by default the current directory
	Settings   *settings.Settings // by default those that tau would use there
}

// Read opens the session that arg names, to read it: "-" is stdin, and anything
// else is as for [Finder.Path].
func (f *Finder) Read(arg string, stdin io.Reader) (*session.Session, error) {
	if arg == "-" {
		s, err := session.ReadStream(stdin)
		if err != nil {
			return nil, fmt.Errorf("cannot read stdin: %w", err)
		}
		return s, nil
	}
	path, err := f.Path(arg)
	if err != nil {
		return nil, err
	}
	return session.Read(path)
}

// Path returns the file that arg names: a path, which need not exist, an id or
// the start of one, or "" for the latest session of this directory. If nothing
// matches, the error is [session.ErrNotFound].
func (f *Finder) Path(arg string) (string, error) {
	if fsutil.IsDir(arg) && !strings.Contains(arg, "/") { // a job is often named after its folder, so try the id first
		if path, found, err := f.Find(arg); err == nil && found.ID == arg {
			return path, nil
		}
	}
	switch {
	case arg == "":
		return f.latest()
	case IsPath(arg):
		return filepath.Abs(fsutil.UserHome().Expand(arg))
	}
	path, _, err := f.Find(arg)
	return path, err
}

// IsPath reports whether arg is a path and not an id: it has a slash, ends in
// .jsonl, or names something that exists.
func IsPath(arg string) bool {
	return strings.Contains(arg, "/") || strings.HasSuffix(arg, ".jsonl") || fsutil.Exists(arg)
}

// Find looks for an id, or the start of one, among the sessions of all
// projects. A whole id in this directory's folder is taken first.
func (f *Finder) Find(id string) (string, session.Header, error) {
	dir, err := f.Dir("")
	if err != nil {
		return "", session.Header{}, err
	}
	path, h, err := session.Find(id, dir)
	if err == nil && h.ID == id {
		return path, h, nil
	}
	dirs, err := f.AllDirs()
	if err != nil {
		return "", session.Header{}, err
	}
	return session.Find(id, dirs...)
}

func (f *Finder) latest() (string, error) {
	dir, err := f.Dir("")
	if err != nil {
		return "", err
	}
	path, err := session.Latest(dir, f.Cwd)
	if errors.Is(err, session.ErrNotFound) {
		err = fmt.Errorf("%w for %s (looked in %s)", session.ErrNotFound, f.Cwd, dir)
	}
	return path, err
}

// List describes the sessions of this directory, or of all projects, newest first.
// If some folders cannot be read, it returns their errors and the rest.
func (f *Finder) List(all bool) ([]Row, error) {
	if all {
		dirs, err := f.AllDirs()
		if err != nil {
			return nil, err
		}
		return List(dirs...)
	}
	dir, err := f.Dir("")
	if err != nil {
		return nil, err
	}
	rows, err := List(dir)
	// Projects can share a folder: by a setting, or by names such as a-b and a/b.
	return slices.DeleteFunc(rows, func(row Row) bool { return !session.Header{Cwd: row.Cwd}.IsIn(f.Cwd) }), err
}

// Dir returns the folder for the sessions of a directory; "" is this one.
func (f *Finder) Dir(cwd string) (string, error) {
	if err := f.load(); err != nil {
		return "", err
	}
	return settings.SessionDir(f.SessionDir, f.Getenv, f.Settings, cmp.Or(cwd, f.Cwd)), nil
}

// AllDirs returns the folders that hold the sessions of all projects.
func (f *Finder) AllDirs() ([]string, error) {
	if err := f.load(); err != nil {
		return nil, err
	}
	root := f.root()
	entries, err := os.ReadDir(root)
	dirs := []string{root}
	for _, entry := range entries {
		if dir := filepath.Join(root, entry.Name()); !entry.Type().IsRegular() && fsutil.IsDir(dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs, settings.Optional(err)
}

func (f *Finder) root() string {
	return settings.SessionRoot(f.SessionDir, f.Getenv, f.Settings, f.Cwd)
}

// load fills in Cwd and Settings if they were not given.
func (f *Finder) load() error {
	if f.Cwd == "" {
		cwd, err := os.Getwd()
		if err != nil {
			return err
		}
		f.Cwd = fsutil.RealPath(cwd)
	}
	if f.Settings != nil {
		return nil
	}
	agentDir, err := settings.AgentDir(f.AgentDir, f.Getenv, false)
	if err != nil {
		return err
	}
	project, err := (&settings.ProjectOpener{AgentDir: agentDir}).Open(f.Cwd)
	if err == nil {
		f.Settings = project.Settings
	}
	return err
}

// FindEntry returns the id of the entry that a user means by an id or its prefix. "" gives "".
func FindEntry(s *session.Session, start string) (id string, err error) {
	if start == "" || s.Has(start) {
		return start, nil
	}
	for n := range s.Tree() {
		if !strings.HasPrefix(n.ID, start) {
			continue
		}
		if id != "" {
			return "", fmt.Errorf("%q begins both the entries %q and %q", start, id, n.ID)
		}
		id = n.ID
	}
	if id == "" {
		return "", fmt.Errorf("the session has no entry %q; 'tau-session tree' lists them", start)
	}
	return id, nil
}
