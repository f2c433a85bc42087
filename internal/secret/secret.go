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

// issuedLength is the shortest key that is taken for one that a provider issued,
// and not a word that somebody made up.
const issuedLength = 16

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
func (s *Set) MaskText(text string) string { return s.mask(text, MinLength) }

func (s *Set) mask(text string, minLength int) string {
	for _, k := range s.load() {
		if len(k.plain) >= minLength {
			text = strings.ReplaceAll(text, k.plain, Mask)
		}
	}
	return text
}

// MaskJSON returns compact JSON with every key masked in its strings. If there
// is nothing to mask it returns record itself.
func (s *Set) MaskJSON(record []byte) []byte {
	if !slices.ContainsFunc(s.load(), func(k key) bool { return bytes.Contains(record, k.escaped) }) {
		return record
	}
	masked := make([]byte, 0, len(record))
	var member string
	for {
		before, literal, after := rawjson.CutString(record)
		if masked = append(masked, before...); literal == nil {
			return masked
		}
		text, minLength := rawjson.String(literal), MinLength
		if bytes.HasPrefix(after, []byte(":")) {
			member, minLength = text, issuedLength
		} else if string(before) == ":" && isStructural(member) {
			minLength = issuedLength
		}
		masked, record = rawjson.AppendString(masked, s.mask(text, minLength)), after
	}
}

// isStructural names the members that programs act on. People use keys like
// "llama.cpp" for local servers, and that must not rename a provider or folder.
func isStructural(member string) bool {
	switch member {
	case "type", "role", "api", "provider", "model", "modelId", "id", "parentId", "cwd", "sessionFile", "parentSession":
		return true
	}
	return false
}

// AddHeader masks a header's value if its name suggests a secret. A scheme
// such as "Bearer" is left off, since a server may echo the token alone.
func (s *Set) AddHeader(name, value string) {
	mentions := func(word string) bool { return strings.Contains(strings.ToLower(name), word) }
	if slices.ContainsFunc([]string{"auth", "key", "token", "secret", "password", "cookie", "credential", "signature"}, mentions) {
		_, token, _ := strings.Cut(value, " ")
		s.Add(value)
		s.Add(strings.TrimSpace(token))
	}
}
