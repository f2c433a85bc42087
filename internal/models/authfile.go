package models

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"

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

func readAuthFile(path string) (map[string]*credential, error) {
	var stored map[string]*credential
	if err := settings.Optional(settings.ReadJSON(path, &stored)); err != nil {
		return nil, err
	}
	if len(stored) > maxProviders {
		return nil, fmt.Errorf("%s: more than the limit of %d providers", path, maxProviders)
	}
	return stored, nil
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
			listed := KeyProvider{ID: p.id, Variable: p.keyVariable()}
			if source := p.keySource(); source.value != "" && p.hasKey() {
				listed.Source = source.origin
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
	saved := &credential{Type: "api_key", Key: key, Env: p.stored.Env}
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
	left := new(credential)
	var member any // nil removes it
	if len(p.stored.Env) > 0 {
		left = &credential{Type: p.stored.Type, Env: p.stored.Env}
		member = left
	}
	if err := settings.SetMember(r.authPath(), p.id, member); err != nil {
		return err
	}
	p.stored = left
	r.changedLocked(p)
	return nil
}
