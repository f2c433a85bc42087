package walk

import "strings"

// GitIgnores reports whether git would ignore a new file at a path from the top
// of a repository.
func GitIgnores(top, relative string) bool {
	w := walker{top: top}
	rules := repositoryRules(top, 0)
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
