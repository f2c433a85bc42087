package track

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tau/internal/changes"
	"tau/internal/secret"
)

// A command can take a secret out of an ignored file, as "grep DB_ .env >part" does. The file
// that gains it is then named and not kept. But a build's output is full of values from the sources,
// and a .env of values from .env.example. So a value that the project already had is public.

const (
	// Of a longer secret only the middle is remembered, since many keys start and end alike.
	maxSecretBytes    = 40
	maxIgnoredSecrets = 10_000
)

// secretsIn returns a piece of each secret in a file. Each is on one line, so it looks the same in a patch.
func secretsIn(data []byte) (values []string) {
	text, _, _ := strings.Cut(string(data), "\x00") // searching a binary file would only cost time
	for _, span := range secret.Find(text) {
		margin := max(0, span.End-span.Start-maxSecretBytes) / 2
		lines := strings.Split(text[span.Start+margin:span.End-margin], "\n")
		longest := slices.MaxFunc(lines, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
		values = append(values, strings.Clone(strings.TrimSpace(longest)))
	}
	return values
}

// A secretSet finds whole secrets, where a [secret.Set] also finds pieces.
type secretSet struct{ secret.Set }

// addAll returns the values that are new to the set.
func (s *secretSet) addAll(values []string) (added []string) {
	for _, value := range values {
		if before := s.Len(); before < maxIgnoredSecrets {
			s.Add(value)
			if s.Len() > before {
				added = append(added, value)
			}
		}
	}
	return added
}

func (s *secretSet) wholeIn(text string) (values []string) {
	for found := range setOf(s.In(text)) {
		if strings.Contains(text, found.Value) {
			values = append(values, found.Value)
		}
	}
	return values
}

// ignoredSecrets are the secrets in the files that git ignores.
type ignoredSecrets struct {
	secretSet
	unchecked []string        // those that have not been looked for in the project yet
	public    map[string]bool // those that were found there
}

func (s *ignoredSecrets) learn(values []string) {
	if s.public == nil {
		s.public = map[string]bool{}
	}
	s.unchecked = append(s.unchecked, s.addAll(values)...)
}

// relearnSecrets reads the files that an earlier process did not keep because they were private.
// The ignored file that their secrets came from may since have been changed, removed or hidden.
func (t *Tracker) relearnSecrets(ctx context.Context) {
	var paths []changes.Path
	for path, f := range t.state.Files {
		if f.Omitted == holdsIgnoredSecret || f.Omitted == wasIgnored {
			paths = append(paths, path)
		}
	}
	// If they cannot be read, they cannot be recorded either.
	t.Disk.read(ctx, t.state.Base, paths, false, func(f Found) { t.secrets.learn(secretsIn(f.Data)) })
}

// holdsIgnoredSecret reports whether keeping a change would bring such a secret into the session.
func (t *Tracker) holdsIgnoredSecret(ctx context.Context, c *change) bool {
	if t.secrets.Len() == 0 {
		return false
	}
	inOld, inNew := t.secrets.wholeIn(string(c.old.Data)), t.secrets.wholeIn(string(c.new.Data))
	if len(inOld)+len(inNew) == 0 {
		return false
	}
	var arguments any
	json.Unmarshal(t.arguments, &arguments) // before the first call there are none
	given := setOf(t.secrets.wholeIn(fmt.Sprint(arguments)))
	if c.canRebuildOld {
		maps.Copy(given, setOf(inOld))
	}
	isPrivate := func(value string) bool { return !given[value] && !t.isPublic(ctx, value) }
	isUsersWork := c.by == changes.User && c.canRebuildOld // that is kept, whatever it holds
	if !isUsersWork && slices.ContainsFunc(slices.Concat(inOld, inNew), isPrivate) {
		return true
	}
	if !c.old.Ignored { // from now on, the project has these values
		maps.Copy(t.secrets.public, setOf(inNew))
	}
	return false
}

// isPublic reports whether the records or the base have a value. That takes reading
// them whole, so it waits until a file needs it, and then looks for all the values at once.
func (t *Tracker) isPublic(ctx context.Context, value string) bool {
	s := &t.secrets
	if s.public[value] || len(s.unchecked) == 0 {
		return s.public[value]
	}
	for text := range t.store.Texts() {
		maps.Copy(s.public, setOf(s.wholeIn(text)))
	}
	// If the base cannot be read, the values stay private.
	if found, err := t.Disk(ctx, &Request{Op: Search, Base: t.state.Base, Secrets: s.unchecked}); err == nil {
		maps.Copy(s.public, setOf(found.Secrets))
	}
	s.unchecked = nil
	return s.public[value]
}

// search answers a [Search] request.
func (p *project) search(ctx context.Context, values []string) (*Reply, error) {
	if err := p.load(ctx); err != nil {
		return nil, err
	}
	var wanted secretSet
	wanted.addAll(values)
	found := map[string]bool{}
	small := slices.DeleteFunc(slices.Clone(p.inOrder), func(f *file) bool { return f.size > changes.MaxFileBytes })
	err := p.contents(ctx, small, func(_ *file, data []byte) error {
		maps.Copy(found, setOf(wanted.wholeIn(string(data))))
		return nil
	})
	return &Reply{Secrets: slices.Collect(maps.Keys(found))}, err
}
