// Package secret recognizes secrets and masks them.
//
// A [Set] holds the secrets whose values tau knows: its keys, and the credentials in its
// environment. The agent masks them in every text as it enters the conversation, so the model,
// hooks, events and the session all have the same bytes. [Find] recognizes an unknown secret by its
// form or by the name in front of it, for the sandbox's environment and for tau-export --redact.
//
// Masking prevents accidents. It does not stop a model that encodes a secret before printing it.
package secret

import (
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"tau/internal/text/rawjson"
)

// Mask is the marker that replaces a secret.
const Mask = "[redacted]"

// A Set holds the secrets to mask. It is safe for concurrent use. The zero value is empty, and a
// nil Set masks nothing.
type Set struct {
	mu      sync.RWMutex
	secrets map[string]*Secret // by value
	index   index
	public  string // see Exempt

	hasMasked atomic.Bool
}

// A Secret is one value in a [Set].
type Secret struct {
	Value     string
	Variables []string // the environment variables that have exactly this value

	isKey  bool // tau was given it as a credential, and did not just find it in the environment
	exempt bool
}

// Add adds a credential that tau was given, such as an API key. It leaves out a dummy such as
// "placeholder", because masking a plain word would damage ordinary text.
func (s *Set) Add(key string) {
	if isCredential(key) {
		s.add(key, func(added *Secret) { added.isKey = true })
	}
}

// AddNamed adds the credentials in a header or a variable from a configuration file.
func (s *Set) AddNamed(name, value string) {
	if IsName(name) {
		_, afterScheme, _ := strings.Cut(value, " ") // a server may echo a token without its "Bearer"
		s.Add(value)
		s.Add(strings.TrimSpace(afterScheme))
	}
	s.AddFoundIn(value)
}

// AddFoundIn adds the credentials that [Find] sees in an address or a command line.
func (s *Set) AddFoundIn(text string) {
	for _, span := range Find(text) {
		written := text[span.Start:span.End]
		decoded, _ := url.PathUnescape(written)
		s.Add(written)
		s.Add(decoded)
	}
}

// AddEnviron adds the secrets among NAME=value pairs: the value of a variable with a secret's name,
// and a secret inside any value, such as the password in a database address. Since this is a guess,
// it adds only values that look issued, and long passphrases.
func (s *Set) AddEnviron(environ []string) {
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		value = strings.TrimSpace(value)
		var found []string
		if IsName(name) {
			found = append(found, value)
		}
		if len(found) == 0 || prefixLength(value, isWordByte) < len(value) { // a single word has nothing inside it
			for _, span := range Find(value) {
				found = append(found, value[span.Start:span.End])
			}
		}
		for _, text := range slices.Compact(found) {
			if !looksIssued(text) && !hasTokenPrefix(text) && !isPassphrase(name, text) {
				continue
			}
			s.add(text, func(added *Secret) {
				if text == value {
					added.Variables = append(added.Variables, name)
				}
			})
		}
	}
}

// add adds value unless the set has it, and then lets update change its entry.
func (s *Set) add(value string, update func(*Secret)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry := s.secrets[value]
	if entry == nil {
		entry = &Secret{Value: value, exempt: strings.Contains(s.public, value)}
		if s.secrets == nil {
			s.secrets = map[string]*Secret{}
		}
		s.secrets[value] = entry
		for _, text := range spellingsOf(value) {
			s.index.add(text, entry)
		}
	}
	update(entry)
}

// spellingsOf returns value as it is, and as ordinary programs escape it.
func spellingsOf(value string) []string {
	all := []string{value}
	if prefixLength(value, isTokenByte) == len(value) {
		return all
	}
	inJSON := rawjson.AppendString(nil, value)
	all = append(all, string(inJSON[1:len(inJSON)-1]), url.QueryEscape(value), strings.ReplaceAll(value, "'", `'\''`))
	// These get a backslash from bash's export -p, from its printf %q, and from Python's repr.
	for _, special := range []string{"\\\"$`", "\\\"$`' !&()*,;<>?[]^{|}", `\`, `\'`} {
		var pairs []string
		for _, c := range special {
			pairs = append(pairs, string(c), `\`+string(c))
		}
		all = append(all, strings.NewReplacer(pairs...).Replace(value))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Exempt stops the masking of any value that occurs in path, whether it is added before or after.
// A value that names the working directory or the session is no secret, and masking it would
// break every path that the model or a client is given.
func (s *Set) Exempt(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !strings.Contains(s.public, path) {
		s.public += path + "\x00"
	}
	for value, entry := range s.secrets {
		entry.exempt = entry.exempt || strings.Contains(path, value)
	}
}

// Len returns the number of secrets, which never falls.
func (s *Set) Len() int {
	if s == nil {
		return 0
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.secrets)
}

// HoldsKey reports whether text has the whole of a credential that tau was given.
func (s *Set) HoldsKey(text string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for value, entry := range s.secrets {
		if entry.isKey && !entry.exempt && strings.Contains(text, value) {
			return true
		}
	}
	return false
}

// InVariable reports whether an environment variable may hold a secret, known or not. It errs
// toward yes: the sandbox withholds such a variable from commands.
func (s *Set) InVariable(name, value string) bool {
	isPrivateKey := strings.Contains(value, "PRIVATE KEY-----")
	isHeader := strings.HasPrefix(strings.ToLower(value), "authorization:")
	return IsName(name) || isPrivateKey || isHeader || len(Find(value)) > 0 || s.Holds(value)
}
