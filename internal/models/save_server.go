package models

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"tau/internal/settings"
	"tau/loop/provider"
)

// IsCustom reports whether id is the kind of name that a server gets when --base-url alone names it.
func IsCustom(id string) bool { return strings.ReplaceAll(id, "-url", "") == CustomProvider }

// Given returns the address and the key that this process alone has for a provider.
func (r *Registry) Given(providerID string) Choice {
	p := r.snapshot(providerID)
	return Choice{BaseURL: p.chosen.baseURL, APIKey: p.chosen.apiKey}
}

// LocalProviders returns the local servers that tau knows by name.
func LocalProviders() []string { return []string{ollamaID, llamaCppID} }

// ListServer asks the local server that c names for its models, even if it has been asked before.
// It returns the server's provider, which is available from now on, and the ids of its models.
func (r *Registry) ListServer(c Choice) (providerID string, ids []string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found, err := r.chooseLocked(c)
	if err != nil {
		return "", nil, err
	}
	p := found.provider
	p.served = nil
	r.markChosenLocked(p, "")
	for _, ref := range p.refs() {
		ids = append(ids, ref.id)
	}
	switch {
	case ids != nil:
		return p.id, ids, nil
	case p.served != nil && p.served.problem != nil:
		return "", nil, p.served.problem
	}
	return "", nil, fmt.Errorf("%s has no model that can chat: install one", cmp.Or(c.Provider, "the server"))
}

// SaveAddress writes the address that this process was given for a provider into models.json, so that a later
// process finds it. A server that has no name is saved under its host and port. SaveAddress returns the provider's
// name from now on, or "" if there was no address to save. It never saves a key.
func (r *Registry) SaveAddress(providerID string) (savedAs string, err error) {
	given := r.Given(providerID)
	if given.BaseURL == "" {
		return "", nil
	}
	path := filepath.Join(r.config.AgentDir, "models.json")
	if IsCustom(providerID) {
		var isNew bool
		savedAs, isNew = r.nameForServer(given.BaseURL)
		entry := map[string]any{"api": provider.APIChat, "baseUrl": given.BaseURL, "local": true}
		if isNew {
			err = settings.SetNested(path, []string{"providers", savedAs}, entry)
		}
	} else {
		savedAs = providerID
		err = settings.SetNested(path, []string{"providers", savedAs, "baseUrl"}, given.BaseURL)
	}
	if err != nil {
		return "", err
	}
	if err := r.Reload(); err != nil {
		return "", err
	}
	return savedAs, r.Choose(Choice{Provider: savedAs, APIKey: given.APIKey})
}

// nameForServer returns a name such as localhost-8000 that is free, or that this address already has.
func (r *Registry) nameForServer(baseURL string) (name string, isNew bool) {
	address, _ := url.Parse(baseURL) // it was checked when it was given
	host := strings.Trim(strings.NewReplacer(":", "-", "[", "", "]", "").Replace(address.Host), "-")
	name = host
	for n := 2; ; n++ {
		if p := r.snapshot(name); p.id == "" || p.entry.BaseURL == baseURL {
			return name, p.id == ""
		}
		name = fmt.Sprint(host, "-", n)
	}
}
