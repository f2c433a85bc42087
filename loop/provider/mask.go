package provider

import (
	"strings"

	"tau/internal/secret"
)

// harmlessPrefix is how much of a key's start is let through rather than held
// back, so that a delta ending in "s" is not delayed for a key that starts "sk-".
const harmlessPrefix = 3

func maskKey(text, key string) string {
	if secret.IsWord(key) {
		return text
	}
	return strings.ReplaceAll(text, key, secret.Mask)
}

// maskCredentials masks the key, and the values of headers that look like keys.
func (c *Client) maskCredentials(text string) string {
	var credentials secret.Set
	credentials.Add(strings.TrimSpace(c.APIKey))
	for name, value := range c.Headers {
		credentials.AddNamed(name, strings.TrimSpace(value))
	}
	return credentials.MaskText(text)
}

// A streamMask masks a key in a growing text, even if it arrives in pieces.
type streamMask struct {
	sent     int // the text before this offset has been returned
	searched int // no key starts before this offset
}

// next returns what can be shown of all since the last call. Unless it holds the
// key, that is a slice of all.
func (m *streamMask) next(all, key string) (safe string) {
	if secret.IsWord(key) {
		safe = all[m.sent:]
		m.sent = len(all)
		return safe
	}
	var masked strings.Builder
	for {
		i := strings.Index(all[m.searched:], key)
		if i < 0 {
			break
		}
		masked.WriteString(all[m.sent:max(m.sent, m.searched+i)])
		masked.WriteString(secret.Mask)
		m.searched += i + len(key)
		m.sent = m.searched
	}
	// Hold back an ending that could be the start of the key.
	m.searched = max(m.searched, len(all)-len(key))
	for m.searched < len(all) && (all[m.searched] != key[0] || !strings.HasPrefix(key, all[m.searched:])) {
		m.searched++
	}
	end := len(all)
	if end-m.searched > harmlessPrefix {
		end = max(m.sent, m.searched)
	}
	safe = all[m.sent:end]
	m.sent = end
	return masked.String() + safe
}
