package models

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"tau/loop"
)

// A modelRef names a model, and is much cheaper to make than the model.
type modelRef struct {
	provider *providerInfo
	id, name string
	thinking string // the level after the colon of the pattern that named it
}

func (r modelRef) String() string { return r.provider.id + "/" + r.id }

// cutLevel splits off a thinking level. Other colons are part of an id, as in
// "qwen3:8b".
func cutLevel(pattern string) (rest, level string) {
	if i := strings.LastIndexByte(pattern, ':'); i > 0 && slices.Contains(loop.ThinkingLevels(), pattern[i+1:]) {
		return pattern[:i], pattern[i+1:]
	}
	return pattern, ""
}

// literalMatch takes text as an id of p, listed or not.
func literalMatch(p *providerInfo, text string) modelRef {
	id, level := cutLevel(text)
	if level != "" && p.has(text) {
		id, level = text, ""
	}
	return modelRef{provider: p, id: id, thinking: level}
}

// splitProvider takes the longest "provider/" off pattern: an id may hold slashes.
func splitProvider(pool []*providerInfo, pattern string) (named *providerInfo, rest string) {
	for _, p := range pool {
		n := len(p.id) + 1
		if len(pattern) > n && strings.EqualFold(pattern[:n], p.id+"/") && (named == nil || len(p.id) > len(named.id)) {
			named, rest = p, pattern[n:]
		}
	}
	return named, rest
}

func filter[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// prefer returns the refs that pass the test, or all of them if none does.
func prefer(refs []modelRef, test func(modelRef) bool) []modelRef {
	if preferred := filter(refs, test); len(preferred) > 0 {
		return preferred
	}
	return refs
}

func allRefs(pool []*providerInfo) (refs []modelRef) {
	for _, p := range pool {
		refs = append(refs, p.refs()...)
	}
	return refs
}

func withLevel(refs []modelRef, level string) []modelRef {
	for i := range refs {
		refs[i].thinking = level
	}
	return refs
}

func withoutFallbacks(pool []*providerInfo) []*providerInfo {
	return filter(pool, func(p *providerInfo) bool { return !p.isFallback })
}

// resolve returns the model in pool that pattern names, or several if it could be that of several
// providers. With preferKeys, providers that have a key win.
func resolve(pool []*providerInfo, pattern string, preferKeys bool) []modelRef {
	named, id := splitProvider(pool, pattern)
	if named != nil {
		// The usual case, which reads one line of the catalog.
		if exact := literalMatch(named, id); named.takesAnyModel() || named.hasKey() && named.has(exact.id) {
			return []modelRef{exact}
		}
	}
	preferred := filter(pool, func(p *providerInfo) bool { return preferKeys && p.hasKey() })
	if named != nil {
		// "openai/x" is a gateway's id only for someone who can use the gateway.
		pool = filter(pool, func(p *providerInfo) bool { return p == named || slices.Contains(preferred, p) })
	}
	isPreferred := func(r modelRef) bool { return slices.Contains(preferred, r.provider) }
	found := search(pool, pattern, isPreferred)
	if rest, level := cutLevel(pattern); len(found) == 0 && level != "" {
		return withLevel(search(pool, rest, isPreferred), level)
	}
	return found
}

// search tries text as provider/id, then as a whole id, then as part of one.
func search(pool []*providerInfo, text string, isPreferred func(modelRef) bool) []modelRef {
	refs := allRefs(pool)
	byID := filter(refs, func(r modelRef) bool { return strings.EqualFold(r.id, text) })
	byPrefix := searchProvider(pool, refs, text)
	for _, found := range [][]modelRef{filter(byPrefix, isPreferred), filter(byID, isPreferred), byPrefix, byID} {
		if len(found) > 0 {
			return found
		}
	}
	return newest(prefer(containing(refs, text), isPreferred))
}

// searchProvider looks among the models of the provider that text starts with.
func searchProvider(pool []*providerInfo, refs []modelRef, text string) []modelRef {
	named, id := splitProvider(pool, text)
	own := filter(refs, func(r modelRef) bool { return r.provider == named })
	for _, exact := range []string{id, text} { // OpenRouter has ids such as openrouter/auto
		if i := slices.IndexFunc(own, func(r modelRef) bool { return strings.EqualFold(r.id, exact) }); i >= 0 {
			return own[i : i+1]
		}
	}
	return newest(containing(own, id))
}

func containing(refs []modelRef, text string) []modelRef {
	text = strings.ToLower(text)
	return filter(refs, func(r modelRef) bool {
		return strings.Contains(strings.ToLower(r.id), text) || strings.Contains(strings.ToLower(r.name), text)
	})
}

// newest keeps the id that sorts last, and one with a date only if all have one.
func newest(refs []modelRef) []modelRef {
	refs = prefer(refs, func(r modelRef) bool { return !isDated(r.id) })
	if len(refs) == 0 {
		return nil
	}
	// Gateways mark their moving aliases with ~, which must not sort last.
	sortKey := func(r modelRef) string { return strings.ToLower(strings.ReplaceAll(r.id, "~", " ")) }
	best := slices.MaxFunc(refs, func(a, b modelRef) int { return cmp.Compare(sortKey(a), sortKey(b)) })
	return filter(refs, func(r modelRef) bool { return r.id == best.id })
}

// isDated reports whether id ends like "-20251001".
func isDated(id string) bool {
	rest := strings.TrimRight(id, "0123456789")
	return len(id)-len(rest) == 8 && (strings.HasSuffix(rest, "-") || strings.HasSuffix(rest, "@"))
}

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
	pool := filter(r.providers, (*providerInfo).hasKey)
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
			if found.provider.isFallback && found.provider != named {
				last = append(last, Scoped{m, found.thinking})
			} else {
				scope = append(scope, Scoped{m, found.thinking})
			}
		}
	}
	return append(scope, last...)
}

// expandLocked returns the models in pool that one pattern of --models names.
func (r *Registry) expandLocked(pool []*providerInfo, pattern string) []modelRef {
	named, id := splitProvider(pool, pattern)
	if strings.ContainsAny(pattern, "*?[") {
		if named != nil {
			r.markChosenLocked(named, "")
		}
		glob, level := cutLevel(pattern)
		matches := func(r modelRef) bool { return matchGlob(glob, r.id) || matchGlob(glob, r.String()) }
		return withLevel(filter(allRefs(pool), matches), level)
	}
	if named != nil {
		r.markChosenLocked(named, literalMatch(named, id).id)
	}
	if found := resolve(withoutFallbacks(pool), pattern, true); len(found) > 0 {
		return found
	}
	return resolve(pool, pattern, true)
}

// matchGlob ignores case, and lets * cross the slashes in an id. An id such as
// "model[1m]" matches itself.
func matchGlob(glob, text string) bool {
	flatten := func(text string) string { return strings.ReplaceAll(strings.ToLower(text), "/", "\x00") }
	matched, _ := path.Match(flatten(glob), flatten(text))
	return matched || strings.EqualFold(glob, text)
}
