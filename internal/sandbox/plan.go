package sandbox

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/sandbox/proxy"
	"tau/internal/sys/fsutil"
)

// An access is what the tools may do at a path and beneath it.
type access int

const (
	readable access = iota // the default, where there is no rule
	writable
	hidden

	// These exist only in the view of a sandbox with namespaces.
	private // /tmp, which is replaced by a folder of the sandbox's own
	layered // a cache under a throwaway layer
	outline // a read-only folder that holds only what is mounted beneath it
)

// rules gives the access for each path's tree. The deepest rule wins.
type rules map[string]access

func (r rules) at(path string) access {
	for {
		rule, ok := r[path]
		if ok || path == filepath.Dir(path) {
			return rule
		}
		path = filepath.Dir(path)
	}
}

// A plan is all that the confined process needs to know. Its paths are real.
type plan struct {
	Mode       string
	Cwd        string
	GitRoot    string // the top of the work tree, or ""
	Scratch    string // holds the temp folders and the layers, and is itself out of reach
	Network    bool
	Landlock   int // the version of the interface to use
	Namespaces bool

	Rules rules
	// SessionFolders hold sessions among other things, so only those are hidden.
	SessionFolders []string
	SessionNames   []string

	Tmp       string            // the folder to make private, or "" if the tools need the real one
	Visible   []string          // paths that stay in place, read-only, if they lie in Tmp
	Links     map[string]string // links to recreate, in case they lie in a covered folder
	Caches    []cache
	NotCached []string // programs and settings beside the caches, a write to which must fail
	Layers    []string // the folders that may get a throwaway layer, and then those that got one

	Hosts         []proxy.Grant
	Shown         []string // by --allow-read
	Sockets       []string // by --allow-socket
	NoUnixSockets string   // why commands get none, or ""

	Roots        []string // the writable paths that the user is told of
	UserHidden   []string // by --hide
	HiddenLogins []string // the hidden settings of package managers, if there is a network
	Weakened     []string
	Notes        []string // what is stricter or slower than the user may expect
	OpensGit     bool     // the user has allowed writing some of its hooks or config

	CommonDirFiles []string // where a commondir file is removed if the tools create one
	SharedGit      string   // from a linked worktree, the git folder that it shares with the main one
	hasWorktrees   bool     // there are linked worktrees
}

func (p *plan) tempDir() string { return filepath.Join(p.Scratch, "tmp") }

func (p *plan) privateTmp() string { return filepath.Join(p.Scratch, "private-tmp") }

func realTmp() string { return fsutil.RealPath("/tmp") }

// blank is an empty file that nobody may read, to mount over a hidden one.
func (p *plan) blank() string { return filepath.Join(p.Scratch, "blank") }

// inAny reports whether path is in one of the folders.
func inAny(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return fsutil.Contains(dir, path) })
}

// holdsAny reports whether one of the paths is in the folder.
func holdsAny(dir string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return fsutil.Contains(dir, path) })
}

// hiddenPaths returns the paths that have a rule of their own which hides them.
func (r rules) hiddenPaths() []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(r)), func(path string) bool { return r[path] != hidden })
}

// inWritable reports whether Landlock alone would let the tools write at path.
// It cannot deny anything beneath a folder that it allows.
func (p *plan) inWritable(path string) bool { return inAny(p.Roots, path) }

// needsMountToHide reports whether Landlock cannot hide a path.
func (p *plan) needsMountToHide(path string) bool {
	return p.inWritable(path) || fsutil.Contains(sharedMemory, path)
}

func isSystemPath(path string) bool { return inAny([]string{"/dev", "/proc"}, path) }

// canWrite reports whether path is in a writable folder and not hidden there.
func (p *plan) canWrite(path string) bool {
	for ; path != "/" && p.Rules[path] != hidden; path = filepath.Dir(path) {
		if slices.Contains(p.Roots, path) {
			return true
		}
	}
	return false
}

func (p *plan) firstWritable(paths []string) string {
	for _, path := range paths {
		if p.canWrite(path) {
			return path
		}
	}
	return ""
}

// isSessionFile matches sessions, and the inbox beside each.
func (p *plan) isSessionFile(dir, name string) bool {
	if !slices.Contains(p.SessionFolders, dir) {
		return false
	}
	isOurs := slices.ContainsFunc(p.SessionNames, func(ours string) bool { return strings.HasPrefix(name, ours) })
	return isOurs || strings.Contains(name, ".jsonl") || strings.HasSuffix(name, ".inbox")
}

// isDir is false for a link.
func isDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// appendNew appends an item unless the list has it already.
func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
