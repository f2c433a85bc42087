package models

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"tau/loop"
)

// A Scoped is a model to cycle through, and its thinking level if one was given.
type Scoped struct {
	Model    *loop.Model
	Thinking string
}

// Scope returns the available models that the patterns of --models name, in
// their order. A pattern is one that [Choice] takes, or a glob. One that names
// nothing is warned about. A provider that ranks last does so here too, unless it is named.
func (r *Registry) Scope(patterns []string) []Scoped {
	r.mu.Lock()
	defer r.mu.Unlock()
	pool := slices.DeleteFunc(slices.Clone(r.providers), func(p *provider) bool { return !p.hasKey() })
	var scope, last []Scoped
	seen := map[string]bool{}
	for _, pattern := range patterns {
		pattern = strings.TrimSpace(pattern)
		if pattern == "" {
			continue
		}
		matches := r.expandLocked(pool, pattern)
		if len(matches) == 0 {
			r.config.Warn(fmt.Sprintf("no available model matches %q", pattern))
		}
		named, _ := splitProvider(pool, pattern)
		for _, found := range matches {
			m, err := found.provider.pick(found.id, found.thinking)
			if err != nil || seen[found.String()] {
				continue
			}
			seen[found.String()] = true
			if found.provider.ranksLast && found.provider != named {
				last = append(last, Scoped{m, found.thinking})
			} else {
				scope = append(scope, Scoped{m, found.thinking})
			}
		}
	}
	return append(scope, last...)
}

// expandLocked lets a pattern that names one model prefer providers as [Registry.Select] does.
func (r *Registry) expandLocked(pool []*provider, pattern string) []match {
	if named, id := splitProvider(pool, pattern); named != nil && isGlob(pattern) {
		r.nameLocked(named, "")
	} else if named != nil {
		r.nameLocked(named, literalMatch(named, id).id)
	}
	if !isGlob(pattern) {
		first := slices.DeleteFunc(slices.Clone(pool), func(p *provider) bool { return p.ranksLast })
		if matches := expand(first, pattern); len(matches) > 0 {
			return matches
		}
	}
	return expand(pool, pattern)
}

func isGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

func expand(pool []*provider, pattern string) []match {
	if named, id := splitProvider(pool, pattern); named != nil && named.takesAnyModel() && !isGlob(pattern) {
		return []match{literalMatch(named, id)}
	}
	if !isGlob(pattern) {
		return resolve(pool, pattern, func(*provider) bool { return true })
	}
	glob, level := cutLevel(pattern)
	var matches []match
	for _, r := range allRefs(pool) {
		if matchGlob(glob, r.id) || matchGlob(glob, r.String()) {
			matches = append(matches, match{r, level})
		}
	}
	return matches
}

// matchGlob ignores case, and lets * cross the slashes in an id. An id such as
// "model[1m]" matches itself.
func matchGlob(glob, text string) bool {
	flatten := func(text string) string { return strings.ReplaceAll(strings.ToLower(text), "/", "\x00") }
	matched, _ := path.Match(flatten(glob), flatten(text))
	return matched || strings.EqualFold(glob, text)
}
