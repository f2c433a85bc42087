package models

import (
	_ "embed"
	"encoding/json"
	"iter"
	"sort"
	"strings"

	"tau/loop"
)

//go:generate go run ./gencatalog ../../.tools/node_modules/@earendil-works

// catalog has one line a model: provider, id, name and the model as JSON, parted
// by tabs. The lines are sorted, so a look-up is a binary search of the text
// where it lies in the executable. The data is pi-ai's: see catalog.LICENSE.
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

// catalogModel returns a new copy of a model, or nil.
func catalogModel(providerID, id string) *loop.Model {
	for line := range catalogLines(providerID + "\t" + id + "\t") {
		_, details, _ := strings.Cut(line, "\t")
		var model loop.Model
		if json.Unmarshal([]byte(details), &model) == nil {
			return &model
		}
	}
	return nil
}

// Priced reports whether anything is known of what m costs.
func Priced(m *loop.Model) bool {
	prices := m.Cost
	return prices.Input > 0 || prices.Output > 0 || prices.CacheRead > 0 || prices.CacheWrite > 0 || len(prices.Tiers) > 0
}
