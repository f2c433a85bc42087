package models

import (
	"maps"
	"slices"
	"strings"
)

// gather returns the providers in the order in which they rank.
func gather(entries []providerEntry, stored map[string]*credential, getenv func(string) string) []*provider {
	size := len(mainProviders) + len(entries) + len(moreProviders) + len(clouds) + len(stored)
	providers := make([]*provider, 0, size)
	backing := make([]provider, size) // one allocation serves all
	blank := provider{entry: new(providerEntry), stored: new(credential), environ: getenv}
	add := func(b *builtin) *provider {
		p := &backing[len(providers)]
		*p = blank
		p.builtin = b
		providers = append(providers, p)
		return p
	}
	ensure := func(id string) *provider {
		if p := find(providers, id); p != nil {
			return p
		}
		return add(&builtin{id: id})
	}

	for i := range mainProviders {
		add(&mainProviders[i])
	}
	// A provider that models.json defines in full is the user's, whatever its name.
	for i := range entries {
		if entries[i].isComplete() || !isLateName(entries[i].id) {
			ensure(entries[i].id)
		}
	}
	own := providers[len(mainProviders):]
	for _, table := range [][]builtin{moreProviders[:], clouds[:]} {
		for i := range table {
			if find(own, table[i].id) == nil {
				add(&table[i]).ranksLast = true
			}
		}
	}
	for i := range entries {
		ensure(entries[i].id).entry = &entries[i]
	}
	for _, id := range slices.Sorted(maps.Keys(stored)) {
		if stored[id] != nil {
			ensure(id).stored = stored[id]
		}
	}
	return providers
}

// isLateName reports whether id is that of a built-in provider that ranks last.
func isLateName(id string) bool {
	named := func(b builtin) bool { return strings.EqualFold(b.id, id) }
	return slices.ContainsFunc(moreProviders[:], named) || slices.ContainsFunc(clouds[:], named)
}
