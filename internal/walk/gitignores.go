package walk

import (
	"path/filepath"
	"strings"
)

// GitIgnores reports whether git would ignore a new file at a path from the top
// of a repository. commonDir is the git folder that its worktrees share.
func GitIgnores(top, commonDir, relative string) bool {
	w := walker{top: top}
	rules := repositoryRules(top, 0)
	rules = append(rules, parseIgnore(readOptional(filepath.Join(commonDir, "info/exclude")), 0)...)
	names := strings.Split(relative, "/")
	for depth := range names {
		rules = append(rules, w.rulesIn(names[:depth], ".gitignore")...)
		isDir := depth < len(names)-1
		if ignored(rules, names[:depth+1], isDir) {
			return true
		}
	}
	return false
}
