package models

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"tau/loop"
	wire "tau/loop/provider"
)

// nearestModel returns a copy of the catalog's model that an unlisted one is
// most likely another version of, or nil.
func (p *provider) nearestModel(m *loop.Model) *loop.Model {
	if p.hosted() {
		return p.listedModel(nearestID(p.id, m.ID))
	}
	// The user's own gateway to Claude.
	if m.API != wire.APIAnthropic || p.served.lists(m.ID) {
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
	want := parseLineage(id)
	if want.version == 0 && !want.isClaude {
		return ""
	}
	var family, claudes []lineage
	for listed := range catalogNames(providerID) {
		other := parseLineage(listed)
		if other.version > 0 && other.words == want.words {
			family = append(family, other)
		}
		if other.version > 0 && other.isClaude && want.isClaude {
			claudes = append(claudes, other)
		}
	}
	// A Claude that is older than its listed kin is more like the others of its time.
	hasElder := slices.ContainsFunc(family, func(l lineage) bool { return l.version <= want.version })
	if want.isClaude && !hasElder {
		family = claudes
	}
	if len(family) == 0 {
		return ""
	}
	target := cmp.Or(want.version, math.MaxInt32) // with no version, the newest
	distance := func(l lineage) int { return max(l.version-target, target-l.version) }
	return slices.MinFunc(family, func(a, b lineage) int { return distance(a) - distance(b) }).id
}

// A lineage is what an id such as "claude-opus-4-5-20251101" says of a model.
type lineage struct {
	id       string
	words    string // "claude opus"
	version  int    // 405
	isClaude bool
}

func parseLineage(id string) lineage {
	name := strings.ToLower(id)
	start := strings.Index(name, "claude")
	l := lineage{id: id, isClaude: start >= 0}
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
