package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// protect makes the files read-only through which git, run later by the user,
// would start a program. Only mounts can enforce these rules. A file that
// --allow-write names itself is spared.
func (r repository) protect(p *plan, allowed []string) {
	if r.common == "" || p.accessAt(r.common) != writable {
		return
	}
	worktrees := filepath.Join(r.common, "worktrees")
	p.sharesRepository = exists(worktrees)
	paths := []string{r.pointer, worktrees}
	for _, dir := range slices.Compact(append(submoduleFolders(r.common), r.common, r.own)) {
		if !exists(filepath.Join(dir, "commondir")) {
			os.Mkdir(filepath.Join(dir, "hooks"), 0o777) // or the model could
			p.redirections = append(p.redirections, filepath.Join(dir, "commondir"))
		}
		r.reserveWorktreeConfig(dir)
		for _, name := range []string{"hooks", "config", "config.worktree", "commondir", "gitdir"} {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	var protected []string
	for _, path := range append(paths, r.keptElsewhere()...) {
		holdsTheWork := contains(path, p.Cwd) || contains(path, r.own) && path != worktrees
		switch {
		case !exists(path) || p.accessAt(path) != writable || holdsTheWork:
		case slices.ContainsFunc(allowed, func(other string) bool { return realPath(other) == realPath(path) }):
			p.OpensGit = p.OpensGit || path != worktrees
		default:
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

// keptElsewhere returns the hooks and config that lie outside the git folder: by
// core.hooksPath, as husky has them, by include.path, or through a link.
func (r repository) keptElsewhere() []string {
	folders := []string{realPathFrom(r.common, "hooks")}
	for _, value := range configValues(r.common, "hooksPath") {
		folders = append(folders, realPathFrom(r.top, value))
	}
	paths := slices.Clone(folders)
	for _, folder := range folders {
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			if entry.Type() == fs.ModeSymlink {
				paths = append(paths, realPathFrom(folder, entry.Name()))
			}
		}
	}
	for _, value := range configValues(r.common, "path") {
		if path := realPathFrom(r.common, value); !isDir(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// reserveWorktreeConfig gives a mount something to cover, where git would read
// that file. An empty one changes nothing.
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

// removeRedirections runs once the sandbox has ended. A commondir file makes git
// take its hooks and config from another folder. Git itself writes one only for
// a linked worktree, and no stand-in is harmless, so no mount can keep it out.
func (p *plan) removeRedirections(warn func(string)) {
	for _, path := range p.redirections {
		// A link that the model made on the way is not followed.
		if realPath(filepath.Dir(path)) != filepath.Dir(path) {
			continue
		}
		err := os.Remove(path)
		if err == nil {
			warn("removed " + path + ", which the tools made: git would have taken its hooks and config from elsewhere")
		}
	}
}

// gitSettings keeps "git gc", also the automatic one, from failing on the other
// worktrees' logs, which are read-only.
func (p *plan) gitSettings(inherited string) []string {
	if !p.sharesRepository {
		return nil
	}
	const settings = " 'gc.reflogExpire=never' 'gc.reflogExpireUnreachable=never' 'gc.worktreePruneExpire=never'"
	return []string{"GIT_CONFIG_PARAMETERS=" + strings.TrimSpace(inherited+settings)}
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
