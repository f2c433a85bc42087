package main

import (
	"path"
	"slices"
	"strings"

	"tau/internal/settings"
	"tau/internal/tools"
)

// A toolChoice is what the flags say about tools.
type toolChoice struct {
	listed, excluded []string // names or patterns; listed is nil without --tools
	none, noBuiltin  bool
}

func isChange(item string) bool { return item[0] == '+' || item[0] == '-' }

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, name)
		return matches
	})
}

// enabled says whether a tool starts on.
func (c toolChoice) enabled(s *settings.Settings, name string, builtin bool) bool {
	on := !c.none && (!builtin || !c.noBuiltin && slices.Contains(s.DefaultTools(tools.Defaults()), name))
	if only := slices.DeleteFunc(slices.Clone(c.listed), isChange); len(only) > 0 || c.listed != nil && len(c.listed) == 0 {
		on = matchesAny(only, name)
	}
	for _, item := range c.listed {
		if isChange(item) && matchesAny([]string{item[1:]}, name) {
			on = item[0] == '+'
		}
	}
	return on && !matchesAny(c.excluded, name)
}

// unknown returns the flags' names that mean none of these tools.
func (c toolChoice) unknown(names []string) []string {
	return slices.DeleteFunc(slices.Concat(c.listed, c.excluded), func(item string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return matchesAny([]string{strings.TrimLeft(item, "+-")}, name) })
	})
}
