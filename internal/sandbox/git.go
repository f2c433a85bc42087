package sandbox

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"tau/internal/sys/fsutil"
)

// A repository is where git writes for a working directory. The zero value is none.
type repository struct {
	top     string // of the work tree
	pointer string // the .git file of a linked worktree or a submodule, or ""
	own     string // has HEAD and the index
	common  string // has objects, refs, hooks and config; it is own or lies above it
}

// findRepository does not ask git, which would believe whatever the model wrote
// in a .git file. A git folder elsewhere counts only if it points back to the work tree.
func findRepository(cwd string) repository {
	top := fsutil.GitRoot(cwd)
	dotGit := filepath.Join(top, ".git")
	info, err := os.Lstat(dotGit)
	switch {
	case top == "" || err != nil || info.Mode()&fs.ModeSymlink != 0:
		return repository{}
	case info.IsDir():
		return repository{top: top, own: dotGit, common: dotGit}
	}
	own := fsutil.GitDir(top)
	parent := filepath.Dir(own)
	pointsBack := fsutil.RealPathFrom(own, fsutil.ReadGitFile(own, "gitdir")) == dotGit
	if filepath.Base(parent) == "worktrees" && pointsBack && !fsutil.Contains(top, own) {
		return repository{top: top, pointer: dotGit, own: own, common: filepath.Dir(parent)}
	}
	for _, value := range configValues(own, "worktree") { // a submodule
		if fsutil.RealPathFrom(own, value) == top {
			return repository{top: top, pointer: dotGit, own: own, common: own}
		}
	}
	return repository{}
}

// configValues returns what a git folder's config sets a name to, in any section.
func configValues(gitDir, wanted string) (values []string) {
	for line := range strings.Lines(fsutil.ReadGitFile(gitDir, "config")) {
		name, value, _ := strings.Cut(line, "=")
		if strings.EqualFold(strings.TrimSpace(name), wanted) {
			values = append(values, strings.Trim(strings.TrimSpace(value), `"`))
		}
	}
	return values
}

// protect makes git's hooks and configuration read-only, because git would run a program
// named there when the user next calls it. Only mounts can enforce this. A file that
// --allow-write names exactly stays writable.
func (r repository) protect(p *plan, allowed []string) {
	if r.common == "" || p.Rules.at(r.common) != writable {
		return
	}
	worktrees := filepath.Join(r.common, "worktrees")
	p.hasWorktrees = fsutil.Exists(worktrees)
	paths := []string{r.pointer, worktrees}
	for _, dir := range slices.Compact(append(submoduleFolders(r.common), r.common, r.own)) {
		if !fsutil.Exists(filepath.Join(dir, "commondir")) {
			os.Mkdir(filepath.Join(dir, "hooks"), 0o777) // so that a read-only mount can cover it
			p.CommonDirFiles = append(p.CommonDirFiles, filepath.Join(dir, "commondir"))
		}
		r.reserveWorktreeConfig(dir)
		for _, name := range []string{"hooks", "config", "config.worktree", "commondir", "gitdir"} {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	if r.own != r.common {
		p.SharedGit = r.common
		for name := range strings.FieldsSeq(mainWorktreeState) {
			paths = append(paths, filepath.Join(r.common, name))
		}
	}
	var protected []string
	for _, path := range append(paths, r.hooksAndConfigOutside()...) {
		containsWorkspace := fsutil.Contains(path, p.Cwd) || fsutil.Contains(path, r.own) && path != worktrees
		switch {
		case !fsutil.Exists(path) || p.Rules.at(path) != writable || containsWorkspace:
		case slices.ContainsFunc(allowed, func(other string) bool { return fsutil.RealPath(other) == fsutil.RealPath(path) }):
			p.OpensGit = p.OpensGit || path != worktrees
		default:
			protected = append(protected, path)
		}
	}
	if p.Rules.at(r.own) == writable {
		p.Rules[r.own] = writable // though the other worktrees' folders are not
	}
	for _, path := range protected {
		p.Rules[path] = readable
	}
}

// mainWorktreeState names the files of the main worktree, which lie among the shared ones.
const mainWorktreeState = `index HEAD ORIG_HEAD MERGE_HEAD MERGE_MSG CHERRY_PICK_HEAD REVERT_HEAD BISECT_LOG BISECT_START
	logs/HEAD info/sparse-checkout rebase-merge rebase-apply sequencer modules`

// hooksAndConfigOutside returns the hooks and config that lie outside the git folder: by
// core.hooksPath, as husky has them, by include.path, or through a link.
func (r repository) hooksAndConfigOutside() []string {
	folders := []string{fsutil.RealPathFrom(r.common, "hooks")}
	for _, value := range configValues(r.common, "hooksPath") {
		folders = append(folders, fsutil.RealPathFrom(r.top, value))
	}
	paths := slices.Clone(folders)
	for _, folder := range folders {
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			if entry.Type() == fs.ModeSymlink {
				paths = append(paths, fsutil.RealPathFrom(folder, entry.Name()))
			}
		}
	}
	for _, value := range configValues(r.common, "path") {
		if path := fsutil.RealPathFrom(r.common, value); !isDir(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// reserveWorktreeConfig creates an empty config.worktree where git would read one, so that
// a read-only mount can cover it.
func (r repository) reserveWorktreeConfig(dir string) {
	common := dir
	if dir == r.own {
		common = r.common
	}
	if len(configValues(common, "worktreeConfig")) == 0 {
		return
	}
	file, err := os.OpenFile(filepath.Join(dir, "config.worktree"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		file.Close()
	}
}

// removeCommonDirFiles runs after each call and when the sandbox ends, even if tau was
// killed. A commondir file makes git take its hooks and config from another folder. A
// mount cannot prevent one, because it needs a file to cover, and even an empty commondir
// file breaks git.
func (p *plan) removeCommonDirFiles(warn func(string)) {
	for _, path := range p.CommonDirFiles {
		// A command may still be running, and may put a link in the folder's place at any moment.
		folder, err := openWithoutLinks(filepath.Dir(path), syscall.O_DIRECTORY, 0)
		if err != nil {
			continue
		}
		err = os.Remove(procPath(folder) + "/commondir")
		folder.Close()
		if err == nil {
			warn("removed " + path + ", which the tools made: git would have taken its hooks and config from elsewhere")
		}
	}
}

// keepOtherWorktrees keeps "git gc", also the automatic one, from failing on the other
// worktrees' logs, which are read-only.
const keepOtherWorktrees = " 'gc.reflogExpire=never' 'gc.reflogExpireUnreachable=never' 'gc.worktreePruneExpire=never'"

// submoduleFolders returns the git folders that lie in a git folder.
func submoduleFolders(gitDir string) (dirs []string) {
	filepath.WalkDir(filepath.Join(gitDir, "modules"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || !fsutil.Exists(filepath.Join(path, "HEAD")) {
			return nil
		}
		dirs = append(dirs, path)
		dirs = append(dirs, submoduleFolders(path)...)
		return fs.SkipDir
	})
	return dirs
}

// noteCommitted runs inside the sandbox, where git cannot be misled into doing harm. It
// notes each hidden path of which git can still print a copy.
func (p *plan) noteCommitted() {
	for _, path := range p.UserHidden {
		top := fsutil.GitRoot(filepath.Dir(path))
		if top == "" {
			continue
		}
		// Searching a long history for a path that it never had would hold up the start.
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		mentions := func(args ...string) bool {
			args = slices.Concat([]string{"-C", top, "--literal-pathspecs"}, args, []string{"--", strings.TrimPrefix(path[len(top):], "/")})
			out, _ := exec.CommandContext(ctx, "git", args...).Output() // without git there is nothing to say
			return len(out) > 0
		}
		if mentions("ls-files") || mentions("rev-list", "-1", "--all") {
			p.Notes = append(p.Notes, "--hide "+path+" is in git, so commands can still print it with git show; "+
				"hide the git folder too if that matters")
		}
		cancel()
	}
}
