package models

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"iter"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"

	"tau/loop"
	"tau/loop/provider"
)

//go:generate ../../scripts/update-catalog 1.11.0

// catalog has one line for each model: provider, id, name and the model as JSON, separated
// by tabs. The lines are sorted, so a look-up is a binary search of the
// embedded text, with nothing to parse at start-up. The data is pi-ai's: see catalog.LICENSE.
//
//go:embed catalog.tsv
var catalog string

// catalogLines yields the rest of each line that starts with prefix.
func catalogLines(prefix string) iter.Seq[string] {
	lineStart := func(offset int) int { return strings.LastIndexByte(catalog[:offset], '\n') + 1 }
	first := sort.Search(len(catalog), func(offset int) bool { return catalog[lineStart(offset):] >= prefix })
	return func(yield func(string) bool) {
		for line := range strings.Lines(catalog[first:]) {
			if rest, ok := strings.CutPrefix(line, prefix); !ok || !yield(rest) {
				return
			}
		}
	}
}

// catalogNames yields the id and name of a provider's models, decoding none.
func catalogNames(providerID string) iter.Seq2[string, string] {
	return func(yield func(id, name string) bool) {
		for line := range catalogLines(providerID + "\t") {
			id, rest, _ := strings.Cut(line, "\t")
			name, _, _ := strings.Cut(rest, "\t")
			if !yield(id, name) {
				return
			}
		}
	}
}

// catalogDetails returns a model's JSON, or "".
func catalogDetails(providerID, id string) string {
	for line := range catalogLines(providerID + "\t" + id + "\t") {
		_, details, _ := strings.Cut(line, "\t")
		return details
	}
	return ""
}

// catalogModel returns a new copy of a model, or nil.
func catalogModel(providerID, id string) *loop.Model {
	m := new(loop.Model)
	if json.Unmarshal([]byte(catalogDetails(providerID, id)), m) != nil {
		return nil
	}
	fillCachePrices(&m.Cost)
	return m
}

// fillCachePrices gives cached tokens the price of other input where they have none of their own.
// The catalog writes 0 for a price that its source lacks, and those tokens are not free.
func fillCachePrices(prices *loop.Prices) {
	prices.CacheRead = cmp.Or(prices.CacheRead, prices.Input)
	prices.CacheWrite = cmp.Or(prices.CacheWrite, prices.Input)
	for i := range prices.Tiers {
		fillCachePrices(&prices.Tiers[i])
	}
}

// Priced reports whether m has any price above zero.
func Priced(m *loop.Model) bool { return hasPrice(m.Cost) }

func hasPrice(p loop.Prices) bool {
	return max(p.Input, p.Output, p.CacheRead, p.CacheWrite) > 0 || slices.ContainsFunc(p.Tiers, hasPrice)
}

// nearestModel returns a copy of the catalog's model that an unlisted one is
// most likely another version of, or nil.
func (p *providerInfo) nearestModel(m *loop.Model) *loop.Model {
	if p.hosted() {
		return p.listedModel(nearestID(p.id, m.ID))
	}
	// The user's own gateway to Claude.
	if m.API != provider.APIAnthropic || p.served.lists(m.ID) {
		return nil
	}
	near := catalogModel("anthropic", nearestID("anthropic", m.ID))
	if near != nil {
		near.Provider = p.id
		near.BaseURL = m.BaseURL
		p.entry.applyTo(near)
	}
	return near
}

// nearestID returns the id in a provider's catalog that has the same words as id
// and the closest version, or "".
func nearestID(providerID, id string) string {
	want := parseModelVersion(id)
	if want.version == 0 && !want.isClaude {
		return ""
	}
	var family, claudes []modelVersion
	for listed := range catalogNames(providerID) {
		other := parseModelVersion(listed)
		if other.version > 0 && other.words == want.words {
			family = append(family, other)
		}
		if other.version > 0 && other.isClaude && want.isClaude {
			claudes = append(claudes, other)
		}
	}
	// A Claude that is older than all listed versions of its family is more like other Claudes of its age.
	hasOlder := slices.ContainsFunc(family, func(l modelVersion) bool { return l.version <= want.version })
	if want.isClaude && !hasOlder {
		family = claudes
	}
	if len(family) == 0 {
		return ""
	}
	target := cmp.Or(want.version, math.MaxInt32) // with no version, the newest
	distance := func(l modelVersion) int { return max(l.version-target, target-l.version) }
	return slices.MinFunc(family, func(a, b modelVersion) int { return distance(a) - distance(b) }).id
}

// A modelVersion is what an id such as "claude-opus-4-5-20251101" says of a model.
type modelVersion struct {
	id       string
	words    string // "claude opus"
	version  int    // 405
	isClaude bool
}

// parseModelVersion splits an id into its words and a version number, ignoring dates and vendor prefixes.
func parseModelVersion(id string) modelVersion {
	name := strings.ToLower(id)
	start := strings.Index(name, "claude")
	l := modelVersion{id: id, isClaude: start >= 0}
	name = name[max(start, 0):] // clouds and gateways add prefixes

	var words []string
	weight := 100
	for _, part := range strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune("-.@:/", r) }) {
		number, err := strconv.Atoi(part)
		switch {
		case err != nil && part != "latest" && part != "v1":
			words = append(words, part)
		case err == nil && len(part) > 2:
			weight = 0 // a date follows the version
		case err == nil:
			l.version += number * weight
			weight /= 100
		}
	}
	l.words = strings.Join(words, " ")
	return l
}
