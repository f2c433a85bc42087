package remote

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"tau/internal/sandbox"
	"tau/internal/sessions"
	"tau/internal/settings"
	"tau/internal/sys/cli"
	"tau/internal/sys/fsutil"
	"tau/jsonl/session"
)

// Flags holds what the flags ask for. Its paths are absolute.
type Flags struct {
	Command string // of --tools-in
	Mode    string // of --sandbox, or ""
	Hide    []string
	sessions.Grants
}

// Adjusts reports whether a flag is given that only a sandbox has a use for.
func (f Flags) Adjusts() bool { return f.allows() || len(f.Hide) > 0 }

// allows leaves out --allow-weaker, which also applies to a sandbox behind --tools-in.
func (f Flags) allows() bool {
	f.AllowWeaker = false
	return f.Grants.String() != ""
}

// SavedRestrictions are what tau reads back from a session about where its tools ran. A session file
// is untrusted, so they never include a grant or a command.
type SavedRestrictions struct {
	Mode    string   `json:"mode"`
	Hide    []string `json:"hide,omitempty"`
	Cwd     string   `json:"cwd,omitempty"` // lets Hide follow a fork to another directory
	ToolsIn bool     `json:"toolsIn,omitempty"`
}

// A sessionRecord is the data of a tau.sandbox entry.
type sessionRecord struct {
	SavedRestrictions
	Grants   sessions.Grants `json:"grants,omitzero"`
	Withheld []string        `json:"withheld,omitempty"`
}

// Sandboxed reports whether the tools are confined on this machine.
func (r SavedRestrictions) Sandboxed() bool { return r.Mode != sandbox.Off }

// savedIn returns the restrictions that a session has recorded. It may be nil.
func savedIn(s *session.Session) (SavedRestrictions, error) {
	none := SavedRestrictions{Mode: sandbox.Off}
	if s == nil {
		return none, nil
	}
	entry, _ := s.LatestCustom(sessions.TypeSandbox)
	if entry == nil {
		return none, nil
	}
	var saved SavedRestrictions
	err := json.Unmarshal(entry.Data, &saved)
	if err != nil || !slices.Contains(settings.SandboxModes(), saved.Mode) {
		return none, fmt.Errorf("%s:%d: the %s entry is damaged; say --sandbox MODE", s.Path(), s.Line(entry.ID), sessions.TypeSandbox)
	}
	return saved, nil
}

// Decide combines the flags, the sandbox setting and the session, which may be
// nil. Without a flag, the tighter of the other two holds.
func (f Flags) Decide(setting, cwd string, s *session.Session, warn func(string)) (SavedRestrictions, error) {
	saved, err := savedIn(s)
	if err != nil && f.Mode == "" {
		return SavedRestrictions{}, err
	}
	defaultMode := settings.TighterSandbox(setting, saved.Mode)
	if f.Command != "" {
		if defaultMode != sandbox.Off {
			warn("--tools-in replaces the " + defaultMode + " sandbox; to keep one, give --sandbox to the tau in its command")
		}
		return SavedRestrictions{Mode: sandbox.Off, ToolsIn: true}, nil
	}
	if saved.ToolsIn {
		return SavedRestrictions{}, errors.New("this session's tools ran elsewhere, and never run here; give --tools-in again")
	}
	chosen := SavedRestrictions{Mode: cmp.Or(f.Mode, defaultMode)}
	switch {
	case chosen.Sandboxed():
		for _, path := range append(f.hiddenFrom(cwd), saved.hiddenFrom(cwd)...) {
			chosen.Hide = append(chosen.Hide, fsutil.RealPath(path)) // so that changing a link does not change what is hidden
		}
		chosen.Hide = slices.Compact(slices.Sorted(slices.Values(chosen.Hide)))
	case len(f.Hide) > 0:
		return SavedRestrictions{}, cli.Usagef("--hide needs --sandbox workspace or read-only")
	case len(f.AllowHost) > 0: // which reads as a restriction, and there would be none
		return SavedRestrictions{}, cli.Usagef("--allow-host needs --sandbox workspace or read-only")
	case f.allows():
		warn("there is no sandbox, so the --allow flags change nothing")
	}
	return chosen, nil
}

// hiddenFrom returns the paths of --hide for a session that works in cwd. A relative one is hidden
// both where tau was started and in cwd, since an editor or --session may choose another directory.
func (f Flags) hiddenFrom(cwd string) (paths []string) {
	started, _ := os.Getwd() // tau does not start without it
	for _, path := range f.Hide {
		atStart, inSession := fsutil.UserHome().Abs(started, path), fsutil.UserHome().Abs(cwd, path)
		paths = append(paths, atStart)
		if fsutil.Exists(inSession) || !fsutil.Exists(atStart) { // the sandbox warns of one that is missing
			paths = append(paths, inSession)
		}
	}
	return paths
}

// hiddenFrom returns the paths to hide when the session resumes in cwd. A path inside the
// old working directory is hidden both there and at the same place in cwd, if it still
// exists.
func (r SavedRestrictions) hiddenFrom(cwd string) (paths []string) {
	for _, path := range r.Hide {
		inside, err := filepath.Rel(r.Cwd, path)
		if err != nil || !filepath.IsLocal(inside) {
			paths = append(paths, filepath.Join("/", path))
			continue
		}
		for _, candidate := range []string{path, filepath.Join(cwd, inside)} {
			if fsutil.Exists(candidate) {
				paths = append(paths, candidate)
			}
		}
	}
	return paths
}
