package sandbox

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// A repository is where git writes for a working directory. The zero value is none.
type repository struct {
	top     string // of the work tree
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
			return repository{top: dir, own: dotGit, common: dotGit}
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
		return repository{top: worktree, pointer: pointer, own: own, common: filepath.Dir(parent)}
	}
	for _, value := range configValues(own, "worktree") {
		if realPathFrom(own, value) == worktree {
			return repository{top: worktree, pointer: pointer, own: own, common: own}
		}
	}
	return repository{}
}

// configValues returns what a git folder's config sets a name to, in any section.
func configValues(gitDir, wanted string) []string {
	var values []string
	for line := range strings.Lines(readSmall(filepath.Join(gitDir, "config"))) {
		name, value, _ := strings.Cut(line, "=")
		if strings.EqualFold(strings.TrimSpace(name), wanted) {
			values = append(values, strings.Trim(strings.TrimSpace(value), `"`))
		}
	}
	return values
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
