package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/sessions"
	"tau/internal/sys/cli"
	"tau/internal/sys/fsutil"
	"tau/internal/sys/parallel"
	"tau/jsonl/session"
)

// A source is a session to read.
type source struct {
	path  string // or "-" for stdin
	given string // the path as the user knows it; "" if the session is in tau's folders, where its id is enough
	found bool   // by listing a folder, so it may turn out not to be a session
}

// name returns what a user can pass as SESSION to get s again.
func (src source) name(s *session.Session) string { return cmp.Or(src.given, s.Header().ID) }

// sources expands the SESSION and DIR operands, and --all. It reports those that name nothing.
func (in *invocation) sources(operands []string) (sources []source) {
	if in.all {
		dirs, err := in.finder.AllDirs()
		in.report(err)
		for _, dir := range dirs {
			sources = append(sources, in.walk(dir, true)...)
		}
	} else if len(operands) == 0 {
		operands = []string{""} // the latest
	}
	for _, arg := range operands {
		if fsutil.IsDir(arg) {
			sources = append(sources, in.walk(arg, false)...)
		} else if src, err := in.locate(arg); err != nil {
			in.report(err)
		} else {
			sources = append(sources, src)
		}
	}
	return sources
}

func (in *invocation) locate(arg string) (source, error) {
	if arg == "-" {
		return source{path: arg, given: arg}, nil
	}
	path, err := in.finder.Path(arg)
	if sessions.IsPath(arg) {
		return source{path: path, given: arg}, err
	}
	return source{path: path}, err
}

// walk returns the *.jsonl files in one of tau's session folders, or at any depth of another folder.
func (in *invocation) walk(dir string, inStore bool) (sources []source) {
	root := dir + string(filepath.Separator) // with the slash, WalkDir follows a link to a folder

	// The callback reports each error and goes on, so WalkDir returns none.
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			in.report(err)
		case entry.IsDir() && inStore && path != root:
			return fs.SkipDir
		case filepath.Ext(path) != ".jsonl" || !entry.Type().IsRegular() && !leadsToFile(path):
		case inStore:
			sources = append(sources, source{path: path, found: true})
		default:
			sources = append(sources, source{path: path, given: path, found: true})
		}
		return nil
	})
	return sources
}

func leadsToFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// each visits in turn the sources that can be read, and reports the others. It opens them
// on every core, with keep as for [session.ReadWhere].
func (in *invocation) each(sources []source, keep func(line []byte) bool, visit func(*session.Session, source)) (visited int) {
	const ahead = 8 // how many may be open before their turn
	type opened struct {
		source
		session *session.Session
		err     error
	}
	open := func(src source) opened {
		if src.path == "-" {
			s, err := in.finder.Read(src.path, in.stdin)
			return opened{src, s, err}
		}
		s, err := session.ReadWhere(src.path, keep)
		return opened{src, s, err}
	}
	for o := range parallel.InOrder(slices.Values(sources), ahead, open) {
		if o.err != nil {
			if !o.found || !errors.Is(o.err, session.ErrNotSession) {
				in.report(o.err)
			}
			continue
		}
		in.warnedTo = 0
		visit(o.session, o.source)
		visited++
		closeErr := o.session.Close()
		in.report(cmp.Or(o.session.Err(), closeErr))
		if in.outErr != nil {
			break
		}
	}
	return visited
}

// noSession ends a command that found no session to work on.
func (in *invocation) noSession() error {
	if !in.failed {
		in.note(session.ErrNotFound)
	}
	return errNothing
}

// onOne makes a command of a function that needs one session. The command reads it, and reports its damage at the end.
func (in *invocation) onOne(use func(*session.Session) error) func(operands []string) error {
	return func(operands []string) error {
		s, err := in.finder.Read(strings.Join(operands, ""), in.stdin)
		if err != nil {
			return err
		}
		defer s.Close()
		err = use(s)
		in.warn(s)
		return cmp.Or(err, s.Err())
	}
}

// report prints an error that does not stop the command.
func (in *invocation) report(err error) {
	if err != nil {
		in.failed = true
		in.note(err)
	}
}

// note prints to stderr, after the results so far.
func (in *invocation) note(err error) {
	in.flush()
	cli.Report(in.stderr, program, err)
}

// warn reports the damage found in s since the last call.
func (in *invocation) warn(s *session.Session) {
	const most = 20
	name := strings.ReplaceAll(cmp.Or(s.Path(), "stdin"), "\n", "?")
	damage := slices.DeleteFunc(s.Damage(), func(d session.Damage) bool { return d.Line <= in.warnedTo })
	for i, d := range damage {
		in.warnedTo = d.Line
		if i < most {
			in.note(fmt.Errorf("%s:%d: %s", name, d.Line, d.Problem))
		}
	}
	if len(damage) > most {
		in.note(fmt.Errorf("%s: %d more; '%s check' lists them all", name, len(damage)-most, program))
	}
}

// leaf returns the entry that --at names by its id or the start of it, or else the active one.
func (in *invocation) leaf(s *session.Session) (id string, err error) {
	return sessions.FindEntry(s, cmp.Or(in.at, s.Leaf()))
}
