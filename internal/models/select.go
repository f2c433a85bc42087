package models

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tau/loop"
)

// A Choice is what the flags of the same names say.
type Choice struct {
	Provider string
	Model    string // [provider/]id[:level], or part of an id or name
	BaseURL  string
	APIKey   string
	Thinking string // tells whether a model that is not listed can think
}

// Select returns the model that c names, or the default if it names none, and
// the thinking level after its colon, if any. The key and URL hold for that
// model's provider from now on. A missing key is left for [Registry.CheckKey].
func (r *Registry) Select(c Choice) (model *loop.Model, thinking string, err error) {
	c.Model = strings.TrimSpace(c.Model)
	if c.Provider == "" && c.Model == "" && c.BaseURL == "" {
		if c.APIKey != "" {
			return nil, "", errors.New("--api-key needs --model, --provider or --base-url, to say what it is for")
		}
		model, err = r.Default()
		return model, "", err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	found, err := r.chooseLocked(c)
	if err != nil {
		return nil, "", err
	}
	p := found.provider
	r.markChosenLocked(p, found.id)
	model, err = p.pick(found.id, cmp.Or(c.Thinking, found.thinking))
	if err != nil {
		return nil, "", err
	}
	r.warnIfUnlistedLocked(p, model)
	r.warnOnceLocked(p.ignoredURLWarning(model))
	return model, found.thinking, nil
}

// NamesProvider reports whether a model's name starts with a provider that has a key or needs none.
func (r *Registry) NamesProvider(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	named, _ := splitProvider(r.providers, name)
	return named != nil && named.hasKey()
}

// Choose takes the provider, key and address of c, for when no one model is wanted.
func (r *Registry) Choose(c Choice) error {
	if c.Provider == "" && c.BaseURL == "" {
		return nil
	}
	c.Model = ""
	r.mu.Lock()
	defer r.mu.Unlock()
	_, err := r.chooseLocked(c)
	return err
}

// chooseLocked finds what c names, and records what c says about its provider.
func (r *Registry) chooseLocked(c Choice) (modelRef, error) {
	key := strings.TrimSpace(c.APIKey)
	r.config.Secrets.Add(key)
	r.config.Secrets.AddFoundIn(c.BaseURL)
	if err := checkURL("--base-url", c.BaseURL); err != nil {
		return modelRef{}, err
	}
	found, err := r.locateLocked(c)
	if err != nil {
		return modelRef{}, err
	}
	p := found.provider
	p.chosen.named = true
	if key != "" || c.BaseURL != "" {
		p.chosen.apiKey = cmp.Or(key, p.chosen.apiKey)
		p.chosen.baseURL = cmp.Or(c.BaseURL, p.chosen.baseURL)
		p.credentialsChanged()
	}
	return found, nil
}

func (r *Registry) warnIfUnlistedLocked(p *providerInfo, m *loop.Model) {
	if !p.local && !p.served.lists(m.ID) && !p.isListed(m.ID) {
		r.warnOnceLocked(fmt.Sprintf("%s/%s is not a listed model, so its prices are unknown and its window is taken as "+
			"%d tokens; models.json can describe it", m.Provider, m.ID, m.ContextWindow))
	}
}

// locateLocked finds the provider and id that c names. The id is "" for the provider's
// default, and need not be listed if the provider is certain.
func (r *Registry) locateLocked(c Choice) (modelRef, error) {
	if c.Provider == "" && c.BaseURL != "" {
		return literalMatch(r.addCustomLocked(), c.Model), nil
	}
	if c.Provider == "" {
		return onlyMatch(r.candidatesAnywhereLocked(c), c.Model)
	}
	p, err := r.requireLocked(c.Provider)
	if err != nil || c.Model == "" {
		return modelRef{provider: p}, err
	}
	// The name may lack its provider's, and an id may start with that, as openrouter/auto does.
	pool := []*providerInfo{p}
	if named, _ := splitProvider(pool, c.Model); named == nil || p.has(literalMatch(p, c.Model).id) {
		c.Model = p.id + "/" + c.Model
	}
	return onlyMatch(candidates(pool, c), c.Model)
}

func onlyMatch(found []modelRef, pattern string) (modelRef, error) {
	switch len(found) {
	case 1:
		return found[0], nil
	case 0:
		prefix, _, _ := strings.Cut(pattern, "/")
		return modelRef{}, cmp.Or(unsupportedProvider(prefix),
			fmt.Errorf("no model matches %q: see --list-models, or write PROVIDER/ID for one that is not listed", pattern))
	}
	var names []string
	for _, ref := range found {
		names = append(names, ref.String())
	}
	return modelRef{}, fmt.Errorf("model %q could be %s: name one of them", pattern, strings.Join(names, " or "))
}

// candidatesAnywhereLocked turns to the providers that rank last, and to the lists
// of local servers, only if the others have no model that can be used.
func (r *Registry) candidatesAnywhereLocked(c Choice) []modelRef {
	hasKey := func(r modelRef) bool { return r.provider.hasKey() }
	found := candidates(withoutFallbacks(r.providers), c)
	if slices.ContainsFunc(found, hasKey) {
		return found
	}
	named, _ := splitProvider(r.providers, c.Model)
	if named == nil && c.APIKey == "" {
		r.discoverChosenLocked()
	}
	others := candidates(r.providers, c)
	if len(found) == 0 || named != nil && named.isFallback || c.APIKey == "" && slices.ContainsFunc(others, hasKey) {
		return others
	}
	return found
}

// candidates returns the models in pool that c could mean. If it names a provider, one need not be listed.
func candidates(pool []*providerInfo, c Choice) []modelRef {
	// The key from the flag goes to whichever provider wins, so the user's other keys must not decide that.
	found := resolve(pool, c.Model, c.APIKey == "")
	named, rest := splitProvider(pool, c.Model)
	id, _ := cutLevel(c.Model)
	switch {
	case named != nil && len(found) == 0:
		return []modelRef{literalMatch(named, rest)}
	case named != nil || c.APIKey == "" || len(found) == 1 && strings.EqualFold(found[0].id, id):
		return found
	}
	// Nor may a guess: every provider's best match counts, so that more than one is an error.
	found = nil
	for i := range pool {
		found = append(found, resolve(pool[i:i+1], c.Model, false)...)
	}
	return found
}

// addCustomLocked makes the provider for --base-url alone. Its name is one that no
// file uses, so that no stored key or header can follow it to that server.
func (r *Registry) addCustomLocked() *providerInfo {
	id := CustomProvider
	for r.lookUpLocked(id) != nil {
		id += "-url"
	}
	return r.ensureLocked(&builtin{id: id, local: true})
}

// Default returns the model of the settings, else the default model of the first
// provider that has a key. A local server counts only if models.json lists a
// model for it. The setting enabledModels is for [Registry.Scope].
func (r *Registry) Default() (*loop.Model, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m, settingErr := r.defaultFromSettingsLocked()
	if m != nil {
		return m, nil
	}
	m = r.firstUsableLocked()
	switch {
	case m == nil && settingErr != nil:
		return nil, fmt.Errorf("the default model in settings.json cannot be used: %w", settingErr)
	case m == nil:
		return nil, r.noModelLocked()
	case settingErr != nil:
		r.config.Warn(fmt.Sprintf("using %s/%s, not the default model in settings.json: %v", m.Provider, m.ID, settingErr))
	}
	return m, nil
}

// firstUsableLocked returns the default model of the first provider that is set
// up, or nil. One that has only a token variable comes after all others, since
// that is often set for another program.
func (r *Registry) firstUsableLocked() *loop.Model {
	var byToken *loop.Model
	for _, p := range r.providers {
		if !p.hosted() && len(p.entry.Models) == 0 || !p.hasKey() {
			continue
		}
		if p.local {
			r.markChosenLocked(p, "")
		}
		m, err := p.pick("", "")
		switch {
		case err != nil || p.checkCloud(m) != nil:
		case p.usesToken() && p.variable(p.keyVariable()) == "":
			byToken = cmp.Or(byToken, m)
		default:
			return m
		}
	}
	return byToken
}

// defaultFromSettingsLocked returns nil and no error if the settings name no model.
func (r *Registry) defaultFromSettingsLocked() (*loop.Model, error) {
	providerID, id := r.config.Settings.DefaultProvider, r.config.Settings.DefaultModel
	if providerID == "" && id == "" {
		return nil, nil
	}
	if providerID == "" {
		found, err := r.locateLocked(Choice{Model: id})
		if err != nil {
			return nil, err
		}
		if found.thinking != "" {
			r.config.Warn("settings.json: the level in defaultModel has no effect; set defaultThinkingLevel")
		}
		providerID, id = found.provider.id, found.id
	}
	m, err := r.usableLocked(providerID, id, r.config.Settings.ModelThinkingLevels[providerID+"/"+id])
	if err == nil {
		r.warnIfUnlistedLocked(r.lookUpLocked(providerID), m)
	}
	return m, err
}
