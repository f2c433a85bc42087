package sandbox

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// A repository is where git writes for a working directory. The zero value is none.
type repository struct {
	pointer string // the .git file of a linked worktree or a submodule, or ""
	own     string // has HEAD and the index
	common  string // has objects, refs, hooks and config; it is own or lies above it
}

// findRepository does not ask git, which would believe whatever the model wrote
// in a .git file. A folder elsewhere counts only if it points back.
func findRepository(cwd string) repository {
	for dir := cwd; ; dir = filepath.Dir(dir) {
		dotGit := filepath.Join(dir, ".git")
		info, err := os.Lstat(dotGit)
		switch {
		case err != nil && dir != "/":
			continue
		case err == nil && info.IsDir():
			return repository{own: dotGit, common: dotGit}
		case err == nil && info.Mode().IsRegular():
			return followPointer(dotGit)
		}
		return repository{}
	}
}

func followPointer(pointer string) repository {
	worktree := filepath.Dir(pointer)
	target, ok := strings.CutPrefix(readSmall(pointer), "gitdir:")
	if !ok {
		return repository{}
	}
	own := realPathFrom(worktree, target)
	back := readSmall(filepath.Join(own, "gitdir"))
	parent := filepath.Dir(own)
	if filepath.Base(parent) == "worktrees" && realPathFrom(own, back) == pointer && !contains(worktree, own) {
		return repository{pointer: pointer, own: own, common: filepath.Dir(parent)}
	}
	for line := range strings.Lines(readSmall(filepath.Join(own, "config"))) {
		name, value, _ := strings.Cut(line, "=")
		if strings.TrimSpace(name) == "worktree" && realPathFrom(own, value) == worktree {
			return repository{pointer: pointer, own: own, common: own}
		}
	}
	return repository{}
}

func realPathFrom(base, path string) string {
	path = strings.TrimSpace(path)
	if filepath.IsAbs(path) {
		return realPath(path)
	}
	return realPath(base + "/" + path)
}

// readSmall returns the start of a file, or "". A pipe does not hold it up.
func readSmall(path string) string {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, 64<<10))
	return string(data)
}

// protect makes the files read-only through which git, run later by the user,
// would start a program. Only mounts can enforce these rules.
func (r repository) protect(p *plan) {
	if r.common == "" || p.accessAt(r.common) != writable {
		return
	}
	os.Mkdir(filepath.Join(r.common, "hooks"), 0o777) // or the model could
	paths := []string{r.pointer, filepath.Join(r.common, "worktrees")}
	for _, dir := range append(submoduleFolders(r.common), r.common, r.own) {
		for _, name := range []string{"hooks", "config", "config.worktree", "commondir", "gitdir"} {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	var protected []string
	for _, path := range paths {
		if exists(path) && p.accessAt(path) == writable {
			protected = append(protected, path)
		}
	}
	if p.accessAt(r.own) == writable {
		p.Rules[r.own] = writable // though the other worktrees' folders are not
	}
	for _, path := range protected {
		p.Rules[path] = readable
	}
}

// submoduleFolders returns the git folders that lie in a git folder.
func submoduleFolders(gitDir string) []string {
	var dirs []string
	filepath.WalkDir(filepath.Join(gitDir, "modules"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || !exists(filepath.Join(path, "HEAD")) {
			return nil
		}
		dirs = append(dirs, path)
		dirs = append(dirs, submoduleFolders(path)...)
		return fs.SkipDir
	})
	return dirs
}
