package models

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tau/loop"
	wire "tau/loop/provider"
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
	r.config.Secrets.Add(strings.TrimSpace(c.APIKey))
	r.config.Secrets.AddPublic(c.Provider, c.Model, c.BaseURL)
	if err := checkURL("--base-url", c.BaseURL); err != nil {
		return nil, "", err
	}
	c.Model = strings.TrimSpace(c.Model)
	if c.Provider == "" && c.Model == "" {
		if c.BaseURL != "" || c.APIKey != "" {
			return nil, "", errors.New("--base-url and --api-key need --model or --provider, to say what they are for")
		}
		model, err = r.Default()
		return model, "", err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	found, err := r.locateLocked(c)
	if err != nil {
		return nil, "", err
	}
	p := found.provider
	r.chooseLocked(p, c)
	unlisted := found.id != "" && p.model(found.id) == nil
	model, err = p.pick(found.id, cmp.Or(c.Thinking, found.thinking))
	if err != nil {
		return nil, "", err
	}
	if unlisted {
		r.warnOfUnlisted(p, model)
	}
	return model, found.thinking, nil
}

func (r *Registry) warnOfUnlisted(p *provider, m *loop.Model) {
	if !p.local {
		r.config.Warn(fmt.Sprintf("%s/%s is not a listed model, so its prices are unknown and its window is taken as "+
			"%d tokens; models.json can describe it", m.Provider, m.ID, m.ContextWindow))
	}
}

// locateLocked finds the provider and id that c names. The id is "" for the provider's
// default, and need not be listed if the provider is certain.
func (r *Registry) locateLocked(c Choice) (match, error) {
	if c.Provider == "" && c.BaseURL != "" {
		return literalMatch(r.addCustomLocked(), c.Model), nil
	}
	pool := r.providers
	named, id := splitProvider(pool, c.Model)
	if c.Provider != "" {
		p, err := r.requireLocked(c.Provider)
		if err != nil || c.Model == "" {
			return match{ref: ref{provider: p}}, err
		}
		// An id can start with its provider's name, as openrouter/auto does.
		pool = []*provider{p}
		if named != p || p.model(literalMatch(p, c.Model).id) != nil {
			named, id = p, c.Model
		}
	}
	if named != nil && (len(pool) == 1 || named.hasKey()) {
		// The usual case, which reads one line of the catalog.
		if exact := literalMatch(named, id); named.takesAnyModel() || named.model(exact.id) != nil {
			return exact, nil
		}
	}
	matches := candidates(pool, named, c)
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return match{}, fmt.Errorf("model %q could be %s: name one of them", c.Model, joinMatches(matches))
	case named != nil:
		return literalMatch(named, id), nil
	}
	prefix, _, _ := strings.Cut(c.Model, "/")
	return match{}, cmp.Or(outOfScope(prefix),
		fmt.Errorf("no model matches %q: see --list-models, or write PROVIDER/ID for one that is not listed", c.Model))
}

// candidates returns the listed models that c could mean.
func candidates(pool []*provider, named *provider, c Choice) []match {
	// The key from the flag goes to whichever provider wins, so neither the
	// user's other keys nor a guess may decide that.
	preferred := func(p *provider) bool { return c.APIKey == "" && p.hasKey() }
	if named != nil {
		// "openai/x" is a gateway's id only for someone who can use the gateway.
		pool = slices.DeleteFunc(slices.Clone(pool), func(p *provider) bool { return p != named && !preferred(p) })
	}
	matches := resolve(pool, c.Model, preferred)
	id, _ := cutLevel(c.Model)
	if c.APIKey == "" || len(matches) == 1 && strings.EqualFold(matches[0].id, id) {
		return matches
	}
	matches = nil
	for _, p := range pool {
		matches = append(matches, resolve([]*provider{p}, c.Model, preferred)...)
	}
	return matches
}

// addCustomLocked makes the provider for --base-url alone. Its name is one that no
// file uses, so that no stored key or header can follow it to that server.
func (r *Registry) addCustomLocked() *provider {
	id := customProvider
	for r.lookUpLocked(id) != nil {
		id += "-url"
	}
	p := r.ensureLocked(id)
	p.api = wire.APIChat
	p.local = true
	return p
}

// pick returns the model of that id, listed or not, or the default one for "".
func (p *provider) pick(id, thinking string) (*loop.Model, error) {
	id = cmp.Or(id, p.defaultID())
	m := p.model(id)
	if m == nil {
		m = p.unlistedModel(modelEntry{})
		m.BaseURL = cmp.Or(p.chosen.baseURL, m.BaseURL)
	}
	if err := p.unreachable(m); err != nil {
		return nil, err
	}
	if id == "" {
		return nil, fmt.Errorf("provider %s has no default model: name one with --model", p.id)
	}
	return p.adopt(id, thinking), nil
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
	for _, p := range r.providers {
		if !p.hosted() && len(p.entry.Models) == 0 || !p.hasKey() {
			continue
		}
		if m, err := p.pick("", ""); err == nil {
			if settingErr != nil {
				r.config.Warn(fmt.Sprintf("using %s/%s, not the default model in settings.json: %v", m.Provider, m.ID, settingErr))
			}
			return m, nil
		}
	}
	if settingErr != nil {
		return nil, fmt.Errorf("the default model in settings.json cannot be used: %w", settingErr)
	}
	return nil, r.noModelLocked()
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
	p := r.lookUpLocked(providerID)
	unlisted := p != nil && id != "" && p.model(id) == nil
	m, err := r.usableLocked(providerID, id, r.config.Settings.ModelThinkingLevels[providerID+"/"+id])
	if err == nil && unlisted {
		r.warnOfUnlisted(p, m)
	}
	return m, err
}
