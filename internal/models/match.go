package models

import (
	"cmp"
	"slices"
	"strings"

	"tau/loop"
)

// A match is a model that a pattern names, and the level after its colon.
type match struct {
	ref
	thinking string
}

func joinMatches(matches []match) string {
	var names []string
	for _, m := range matches {
		names = append(names, m.String())
	}
	return strings.Join(names, " or ")
}

// cutLevel splits off a thinking level. Other colons are part of an id, as in
// "qwen3:8b".
func cutLevel(pattern string) (rest, level string) {
	if i := strings.LastIndexByte(pattern, ':'); i > 0 && slices.Contains(loop.ThinkingLevels(), pattern[i+1:]) {
		return pattern[:i], pattern[i+1:]
	}
	return pattern, ""
}

// literalMatch takes text as an id of p, listed or not.
func literalMatch(p *provider, text string) match {
	id, level := cutLevel(text)
	if level != "" && p.model(text) != nil {
		id, level = text, ""
	}
	return match{ref{provider: p, id: id}, level}
}

// splitProvider takes the longest "provider/" off pattern: an id may hold slashes.
func splitProvider(pool []*provider, pattern string) (named *provider, rest string) {
	for _, p := range pool {
		n := len(p.id) + 1
		if len(pattern) > n && strings.EqualFold(pattern[:n], p.id+"/") && (named == nil || len(p.id) > len(named.id)) {
			named, rest = p, pattern[n:]
		}
	}
	return named, rest
}

func filter(refs []ref, keep func(ref) bool) []ref {
	var kept []ref
	for _, r := range refs {
		if keep(r) {
			kept = append(kept, r)
		}
	}
	return kept
}

func allRefs(pool []*provider) []ref {
	var refs []ref
	for _, p := range pool {
		refs = append(refs, p.refs()...)
	}
	return refs
}

// resolve returns the listed model that pattern names, or several if it could be
// that of several providers. Where it could, preferred providers win.
func resolve(pool []*provider, pattern string, prefers func(*provider) bool) []match {
	refs := allRefs(pool)
	isPreferred := make(map[*provider]bool, len(pool))
	for _, p := range pool {
		isPreferred[p] = prefers(p)
	}
	preferred := func(p *provider) bool { return isPreferred[p] }
	found := search(pool, refs, pattern, preferred)
	level := ""
	if len(found) == 0 {
		pattern, level = cutLevel(pattern)
	}
	if level != "" {
		found = search(pool, refs, pattern, preferred)
	}
	var matches []match
	for _, r := range found {
		matches = append(matches, match{r, level})
	}
	return matches
}

// search tries text as provider/id, then as a whole id, then as part of one.
func search(pool []*provider, refs []ref, text string, preferred func(*provider) bool) []ref {
	isPreferred := func(r ref) bool { return preferred(r.provider) }
	byID := filter(refs, func(r ref) bool { return strings.EqualFold(r.id, text) })
	byPrefix := searchProvider(pool, refs, text)
	for _, found := range [][]ref{filter(byPrefix, isPreferred), filter(byID, isPreferred), byPrefix, byID} {
		if len(found) > 0 {
			return found
		}
	}
	partial := containing(refs, text)
	if usable := filter(partial, isPreferred); len(usable) > 0 {
		partial = usable
	}
	return newest(partial)
}

// searchProvider looks among the models of the provider that text starts with.
func searchProvider(pool []*provider, refs []ref, text string) []ref {
	named, id := splitProvider(pool, text)
	own := filter(refs, func(r ref) bool { return r.provider == named })
	for _, exact := range []string{id, text} { // OpenRouter has ids such as openrouter/auto
		if i := slices.IndexFunc(own, func(r ref) bool { return strings.EqualFold(r.id, exact) }); i >= 0 {
			return own[i : i+1]
		}
	}
	return newest(containing(own, id))
}

func containing(refs []ref, text string) []ref {
	text = strings.ToLower(text)
	return filter(refs, func(r ref) bool {
		return strings.Contains(strings.ToLower(r.id), text) || strings.Contains(strings.ToLower(r.name), text)
	})
}

// newest keeps the id that sorts last, and one with a date only if all have one.
func newest(refs []ref) []ref {
	if undated := filter(refs, func(r ref) bool { return !isDated(r.id) }); len(undated) > 0 {
		refs = undated
	}
	if len(refs) == 0 {
		return nil
	}
	// Gateways mark their moving aliases with ~, which must not sort last.
	sortKey := func(r ref) string { return strings.ToLower(strings.ReplaceAll(r.id, "~", " ")) }
	best := slices.MaxFunc(refs, func(a, b ref) int { return cmp.Compare(sortKey(a), sortKey(b)) })
	return filter(refs, func(r ref) bool { return r.id == best.id })
}

// isDated reports whether id ends like "-20251001".
func isDated(id string) bool {
	rest := strings.TrimRight(id, "0123456789")
	return len(id)-len(rest) == 8 && (strings.HasSuffix(rest, "-") || strings.HasSuffix(rest, "@"))
}
