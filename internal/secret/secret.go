// Package secret keeps API keys out of everything tau writes.
package secret

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"tau/internal/rawjson"
)

// Mask stands where a key stood.
const Mask = "[redacted]"

// MinLength is the shortest key that is masked. Shorter ones are placeholders
// for servers that check none, and masking them would mangle ordinary words.
const MinLength = 8

// A Set holds the keys in use. It is safe for concurrent use, and the zero
// value is empty.
type Set struct {
	adding sync.Mutex
	keys   atomic.Pointer[[]key]
}

type key struct {
	plain   string
	escaped []byte // as it appears inside a JSON string
}

func (s *Set) load() []key {
	if keys := s.keys.Load(); keys != nil {
		return *keys
	}
	return nil
}

// Add makes the set mask value from now on.
func (s *Set) Add(value string) {
	s.adding.Lock()
	defer s.adding.Unlock()
	keys := s.load()
	if len(value) < MinLength || slices.ContainsFunc(keys, func(k key) bool { return k.plain == value }) {
		return
	}
	quoted := rawjson.AppendString(nil, value)
	keys = append(slices.Clone(keys), key{value, quoted[1 : len(quoted)-1]})
	// Longest first, so that a key that contains another is masked whole.
	slices.SortFunc(keys, func(a, b key) int { return cmp.Compare(len(b.plain), len(a.plain)) })
	s.keys.Store(&keys)
}

// MaskText returns text with every key masked.
func (s *Set) MaskText(text string) string {
	for _, k := range s.load() {
		text = strings.ReplaceAll(text, k.plain, Mask)
	}
	return text
}

// MaskJSON returns compact JSON with every key masked in its string values. If
// there is nothing to mask it returns record itself.
func (s *Set) MaskJSON(record []byte) []byte {
	if !slices.ContainsFunc(s.load(), func(k key) bool { return bytes.Contains(record, k.escaped) }) {
		return record
	}
	masked := make([]byte, 0, len(record))
	var member []byte
	for {
		before, literal, after := rawjson.CutString(record)
		masked = append(masked, before...)
		switch {
		case literal == nil:
			return masked
		case bytes.HasPrefix(after, []byte(":")):
			member = literal
			masked = append(masked, literal...)
		case string(before) == ":" && isStructural(rawjson.String(member)):
			masked = append(masked, literal...)
		default:
			masked = rawjson.AppendString(masked, s.MaskText(rawjson.String(literal)))
		}
		record = after
	}
}

// isStructural names the members that hold tau's own words. People use keys
// like "llama.cpp" for local servers, and that must not rename the provider.
func isStructural(member string) bool {
	switch member {
	case "type", "role", "api", "provider", "model", "modelId", "id", "parentId":
		return true
	}
	return false
}
