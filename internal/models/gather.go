package models

import (
	"maps"
	"slices"
	"strings"
)

// gather returns the providers in the order in which they rank.
func gather(entries []providerEntry, stored map[string]*credential, getenv func(string) string) []*provider {
	var providers []*provider
	ensure := func(b *builtin, ranksLast bool) *provider {
		p := find(providers, b.id)
		if p == nil {
			p = newProvider(b, getenv)
			p.ranksLast = ranksLast
			providers = append(providers, p)
		}
		return p
	}
	for i := range mainProviders {
		ensure(&mainProviders[i], false)
	}
	// A provider that models.json defines in full is the user's, whatever its name.
	later := slices.Concat(moreProviders[:], clouds[:])
	for i := range entries {
		hasItsName := func(b builtin) bool { return strings.EqualFold(b.id, entries[i].id) }
		if entries[i].isComplete() || !slices.ContainsFunc(later, hasItsName) {
			ensure(&builtin{id: entries[i].id}, false)
		}
	}
	for i := range later {
		ensure(&later[i], true)
	}
	for i := range entries {
		find(providers, entries[i].id).entry = &entries[i]
	}
	for _, id := range slices.Sorted(maps.Keys(stored)) {
		if stored[id] != nil {
			ensure(&builtin{id: id}, false).stored = stored[id]
		}
	}
	return providers
}

func newProvider(b *builtin, getenv func(string) string) *provider {
	return &provider{builtin: b, entry: new(providerEntry), stored: new(credential), environ: getenv}
}
