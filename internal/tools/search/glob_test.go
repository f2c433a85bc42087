package search

import (
	"strings"
	"testing"
)

// matchesSlowly is what pattern.matches means, without its shortcuts.
func matchesSlowly(pattern, names []string) bool {
	switch {
	case len(pattern) == 0 || len(names) == 0:
		return len(pattern) == len(names)
	case pattern[0] == "**":
		return matchesSlowly(pattern[1:], names) || matchesSlowly(pattern, names[1:])
	}
	return matchName(pattern[0], names[0]) && matchesSlowly(pattern[1:], names[1:])
}

func FuzzPatterns(f *testing.F) {
	f.Add("**/{a,b{c,d}}/**/[!x]*", "x/bd/y/z")
	f.Add("!/a/**\n\\# \r\n", "a/b")
	f.Add("**/.\n/", "a")
	f.Fuzz(func(t *testing.T, text, path string) {
		names := strings.Split(path, "/")
		if len(names) > 8 || len(text) > 100 {
			return
		}
		patterns, _ := ParseGlob(text, "/root")
		for _, rule := range parseIgnore(text, 0) {
			patterns = append(patterns, rule.pathPattern)
		}
		for _, p := range patterns {
			if got := p.matches(names, true); got != matchesSlowly(p.names, names) {
				t.Errorf("%q against %q: %v", p.names, names, got)
			}
		}
	})
}
