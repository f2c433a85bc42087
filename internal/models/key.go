package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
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
func (p *provider) keySource() (value, origin string) {
	switch {
	case p.chosen.apiKey != "":
		return literal(p.chosen.apiKey), "--api-key"
	case p.stored.Key != "":
		return p.stored.Key, "auth.json"
	case p.entry.APIKey != "":
		return p.entry.APIKey, "models.json"
	}
	return literal(p.environmentKey()), p.keyVariable
}

func (p *provider) environmentKey() string {
	if p.keyVariable == "" {
		return ""
	}
	return strings.TrimSpace(p.getenv(p.keyVariable))
}

// key returns the API key, which is "" for a server that needs none.
func (p *provider) key(ctx context.Context) (string, error) {
	value, origin := p.keySource()
	switch {
	case value == "" && p.stored.Type == "oauth":
		return "", fmt.Errorf("no API key for %s: auth.json has a subscription login (OAuth), "+
			"which tau does not support; %s", p.id, p.keyAdvice())
	case value == "" && p.hosted():
		return "", fmt.Errorf("no API key for %s: %s", p.id, p.keyAdvice())
	}
	key, err := p.resolve(ctx, value)
	if err == nil && strings.ContainsFunc(key, func(r rune) bool { return r > unicode.MaxASCII }) {
		err = errors.New("it has a character that is not ASCII, perhaps a pasted quote or an invisible space")
	}
	if err != nil {
		return "", fmt.Errorf("cannot use the API key for %s from %s: %w", p.id, origin, err)
	}
	return key, nil
}

func (p *provider) keyAdvice() string {
	if p.keyVariable == "" {
		return "pass --api-key"
	}
	return "set " + p.keyVariable + ", or pass --api-key"
}

// resolve returns what a key or header value stands for, fit for a header.
func (p *provider) resolve(ctx context.Context, value string) (string, error) {
	text, err := settings.ResolveValue(ctx, value, p.getenv)
	text = strings.TrimSpace(text)
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", errors.New("it has a line break or control character in it")
	}
	return text, err
}

// checkKey is key without running a command, which is assumed to work.
func (p *provider) checkKey() error {
	if value, _ := p.keySource(); settings.IsCommand(value) {
		return nil
	}
	_, err := p.key(context.Background())
	return err
}

// learnSecrets adds every secret that is known without running a command, in
// use or not: a tool may print any of them.
func (p *provider) learnSecrets(secrets *secret.Set) {
	known := func(value string) string {
		if settings.IsCommand(value) {
			return ""
		}
		text, _ := settings.ResolveValue(context.Background(), value, p.getenv) // reported when it is needed
		return strings.TrimSpace(text)
	}
	keys := []string{
		p.chosen.apiKey, known(p.stored.Key), known(p.entry.APIKey), p.environmentKey(), p.stored.Access, p.stored.Refresh,
	}
	for _, key := range keys {
		secrets.Add(key)
	}
	entries := slices.AppendSeq(slices.Clone(p.entry.Models), maps.Values(p.entry.ModelOverrides))
	entries = append(entries, modelEntry{Headers: p.entry.Headers, BaseURL: p.entry.BaseURL})
	public := []string{p.id, p.chosen.baseURL}
	for _, entry := range entries {
		for name, value := range entry.Headers {
			secrets.AddNamed(name, known(value))
		}
		public = append(public, entry.ID, entry.BaseURL)
	}
	secrets.AddPublic(public...)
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
	for _, p := range r.providers {
		if p.hosted() || len(p.entry.Models) > 0 {
			listed := KeyProvider{ID: p.id, Variable: p.keyVariable}
			if value, origin := p.keySource(); value != "" && p.hasKey() {
				listed.Source = origin
			}
			providers = append(providers, listed)
		}
	}
	return providers
}

// SaveKey stores a key, or a $VAR or !command that gives it, in auth.json and
// uses it from now on.
func (r *Registry) SaveKey(providerID, key string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	p, err := r.requireLocked(providerID)
	if err != nil {
		return err
	}
	key = strings.TrimSpace(key)
	if key == "" || strings.ContainsFunc(key, unicode.IsControl) {
		return errors.New("an API key is one line of text")
	}
	saved := credential{Type: "api_key", Key: key, Env: p.stored.Env}
	if err := settings.SetMember(r.authPath(), p.id, saved); err != nil {
		return err
	}
	p.stored = saved
	p.chosen.apiKey = ""
	r.changedLocked(p)
	return nil
}

// SavedKeys lists the providers that have an API key in auth.json.
func (r *Registry) SavedKeys() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var ids []string
	for _, p := range r.providers {
		if p.stored.Key != "" {
			ids = append(ids, p.id)
		}
	}
	return ids
}

// RemoveKey takes a provider's API key out of auth.json. The entry's variables stay.
func (r *Registry) RemoveKey(providerID string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.lookUpLocked(providerID)
	if p == nil || p.stored.Key == "" {
		return fmt.Errorf("%s has no API key for %s", r.authPath(), providerID)
	}
	var left credential
	var member any // nil removes it
	if len(p.stored.Env) > 0 {
		left = credential{Type: p.stored.Type, Env: p.stored.Env}
		member = left
	}
	if err := settings.SetMember(r.authPath(), p.id, member); err != nil {
		return err
	}
	p.stored = left
	r.changedLocked(p)
	return nil
}

// chooseLocked records what the flags say about p.
func (r *Registry) chooseLocked(p *provider, c Choice) {
	if c.APIKey != "" || c.BaseURL != "" {
		p.chosen.apiKey = cmp.Or(strings.TrimSpace(c.APIKey), p.chosen.apiKey)
		p.chosen.baseURL = cmp.Or(c.BaseURL, p.chosen.baseURL)
		r.changedLocked(p)
	}
}

func (r *Registry) changedLocked(p *provider) {
	p.learnSecrets(r.config.Secrets)
	r.clients = clientCache{}
}
