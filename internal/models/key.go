package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"tau/internal/secret"
	"tau/internal/settings"
)

// A credential is one provider's entry in auth.json.
type credential struct {
	Type string            `json:"type"` // "api_key" or "oauth"
	Key  string            `json:"key,omitempty"`
	Env  map[string]string `json:"env,omitempty"` // outranks the environment

	// A subscription's tokens are read only to be masked.
	Access  string `json:"access,omitempty"`
	Refresh string `json:"refresh,omitempty"`
}

func (r *Registry) authPath() string { return filepath.Join(r.config.AgentDir, "auth.json") }

func readAuthFile(path string) (map[string]credential, error) {
	var stored map[string]credential
	if err := settings.Optional(settings.ReadJSON(path, &stored)); err != nil {
		return nil, err
	}
	if len(stored) > maxProviders {
		return nil, fmt.Errorf("%s: more than the limit of %d providers", path, maxProviders)
	}
	return stored, nil
}

// literal escapes text so that [settings.ResolveValue] returns it as it is.
func literal(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "$", "$$"), "!", "$!")
}

// keySource returns the key to use, still to be resolved, and where it is from.
func (s *service) keySource() (value, origin string) {
	switch {
	case s.chosen.apiKey != "":
		return literal(s.chosen.apiKey), "--api-key"
	case s.stored.Key != "":
		return s.stored.Key, "auth.json"
	case s.entry.APIKey != "":
		return s.entry.APIKey, "models.json"
	}
	return literal(s.environmentKey()), s.keyVariable
}

func (s *service) environmentKey() string {
	if s.keyVariable == "" {
		return ""
	}
	return strings.TrimSpace(s.getenv(s.keyVariable))
}

// key returns the API key, which is "" for a server that needs none.
func (s *service) key(ctx context.Context) (string, error) {
	value, origin := s.keySource()
	switch {
	case value == "" && s.stored.Type == "oauth":
		return "", fmt.Errorf("no API key for %s: auth.json has a subscription login (OAuth), which tau does not support; %s", s.id, s.keyAdvice())
	case value == "" && s.hosted():
		return "", fmt.Errorf("no API key for %s: %s", s.id, s.keyAdvice())
	}
	key, err := s.resolve(ctx, value)
	if err == nil && strings.ContainsFunc(key, func(r rune) bool { return r > unicode.MaxASCII }) {
		err = errors.New("it has a character that is not ASCII, perhaps a pasted quote or an invisible space")
	}
	if err != nil {
		return "", fmt.Errorf("cannot use the API key for %s from %s: %w", s.id, origin, err)
	}
	return key, nil
}

func (s *service) keyAdvice() string {
	if s.keyVariable == "" {
		return "pass --api-key"
	}
	return "set " + s.keyVariable + ", or pass --api-key"
}

// resolve returns what a key or header value stands for, fit for a header.
func (s *service) resolve(ctx context.Context, value string) (string, error) {
	text, err := settings.ResolveValue(ctx, value, s.getenv)
	if text = strings.TrimSpace(text); strings.ContainsFunc(text, unicode.IsControl) {
		return "", errors.New("it has a line break or control character in it")
	}
	return text, err
}

// checkKey is key without running a command, which is assumed to work.
func (s *service) checkKey() error {
	if value, _ := s.keySource(); settings.IsCommand(value) {
		return nil
	}
	_, err := s.key(context.Background())
	return err
}

// learnSecrets adds every secret that is known without running a command, in
// use or not: a tool may print any of them.
func (s *service) learnSecrets(secrets *secret.Set) {
	known := func(value string) string {
		if settings.IsCommand(value) {
			return ""
		}
		text, _ := settings.ResolveValue(context.Background(), value, s.getenv) // reported when it is needed
		return strings.TrimSpace(text)
	}
	for _, key := range []string{s.chosen.apiKey, known(s.stored.Key), known(s.entry.APIKey), s.environmentKey(), s.stored.Access, s.stored.Refresh} {
		secrets.Add(key)
	}
	entries := slices.AppendSeq(slices.Clone(s.entry.Models), maps.Values(s.entry.ModelOverrides))
	for _, entry := range append(entries, modelEntry{Headers: s.entry.Headers, BaseURL: s.entry.BaseURL}, modelEntry{BaseURL: s.chosen.baseURL}) {
		for name, value := range entry.Headers {
			secrets.AddNamed(name, known(value))
		}
		if u, err := url.Parse(entry.BaseURL); err == nil {
			password, _ := u.User.Password()
			secrets.Add(password)
		}
	}
}

// A KeyProvider is a provider that [Registry.SaveKey] takes a key for.
type KeyProvider struct {
	ID       string
	Variable string // that holds its key, if there is one
	Source   string // of the key in use, such as "auth.json"; "" if it has none
}

// KeyProviders lists the providers that take an API key.
func (r *Registry) KeyProviders() []KeyProvider {
	r.mu.Lock()
	defer r.mu.Unlock()
	var providers []KeyProvider
	for _, s := range r.services {
		if s.hosted() || len(s.entry.Models) > 0 {
			p := KeyProvider{ID: s.id, Variable: s.keyVariable}
			if value, origin := s.keySource(); value != "" && s.hasKey() {
				p.Source = origin
			}
			providers = append(providers, p)
		}
	}
	return providers
}

// SaveKey stores a key, or a $VAR or !command that gives it, in auth.json and
// uses it from now on.
func (r *Registry) SaveKey(provider, key string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, err := r.service(provider)
	if err != nil {
		return err
	}
	if key = strings.TrimSpace(key); key == "" || strings.ContainsFunc(key, unicode.IsControl) {
		return errors.New("an API key is one line of text")
	}
	saved := credential{Type: "api_key", Key: key, Env: s.stored.Env}
	if err := settings.SetMember(r.authPath(), s.id, saved); err != nil {
		return err
	}
	s.stored, s.chosen.apiKey = saved, ""
	r.changed(s)
	return nil
}

// choose records what the flags say about s.
func (r *Registry) choose(s *service, c Choice) {
	if c.APIKey != "" || c.BaseURL != "" {
		s.chosen.apiKey = cmp.Or(strings.TrimSpace(c.APIKey), s.chosen.apiKey)
		s.chosen.baseURL = cmp.Or(c.BaseURL, s.chosen.baseURL)
		r.changed(s)
	}
}

func (r *Registry) changed(s *service) {
	s.learnSecrets(r.config.Secrets)
	r.clients = clientCache{}
}
