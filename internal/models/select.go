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
	r.config.Secrets.Add(strings.TrimSpace(c.APIKey))
	if err := checkURL("--base-url", c.BaseURL); err != nil {
		return nil, "", err
	}
	if c.Model = strings.TrimSpace(c.Model); c.Provider == "" && c.Model == "" {
		if c.BaseURL != "" || c.APIKey != "" {
			return nil, "", errors.New("--base-url and --api-key need --model or --provider, to say what they are for")
		}
		model, err = r.Default()
		return model, "", err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	found, err := r.locate(c)
	if err != nil {
		return nil, "", err
	}
	s := found.service
	r.choose(s, c)
	unlisted := found.id != "" && s.model(found.id) == nil
	if model, err = s.pick(found.id, cmp.Or(c.Thinking, found.thinking)); err != nil {
		return nil, "", err
	}
	if unlisted {
		r.warnOfUnlisted(s, model)
	}
	return model, found.thinking, nil
}

func (r *Registry) warnOfUnlisted(s *service, m *loop.Model) {
	if !s.local {
		r.config.Warn(fmt.Sprintf("%s/%s is not a listed model, so its prices are unknown and its window is taken as %d tokens; models.json can describe it",
			m.Provider, m.ID, m.ContextWindow))
	}
}

// locate finds the provider and id that c names. The id is "" for the provider's
// default, and need not be listed if the provider is certain.
func (r *Registry) locate(c Choice) (match, error) {
	if c.Provider == "" && c.BaseURL != "" {
		return literalMatch(r.customService(), c.Model), nil
	}
	pool := r.services
	named, id := splitProvider(pool, c.Model)
	if c.Provider != "" {
		s, err := r.service(c.Provider)
		if err != nil || c.Model == "" {
			return match{ref: ref{service: s}}, err
		}
		// An id can start with its provider's name, as openrouter/auto does.
		if pool = []*service{s}; named != s || s.model(literalMatch(s, c.Model).id) != nil {
			named, id = s, c.Model
		}
	}
	if named != nil && (len(pool) == 1 || named.hasKey()) {
		// The usual case, which reads one line of the catalog.
		if exact := literalMatch(named, id); named.takesAnyModel() || named.model(exact.id) != nil {
			return exact, nil
		}
	}
	switch matches := candidates(pool, named, c); {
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
func candidates(pool []*service, named *service, c Choice) []match {
	// The key from the flag goes to whichever provider wins, so neither the
	// user's other keys nor a guess may decide that.
	preferred := func(s *service) bool { return c.APIKey == "" && s.hasKey() }
	if named != nil {
		// "openai/x" is a gateway's id only for someone who can use the gateway.
		pool = slices.DeleteFunc(slices.Clone(pool), func(s *service) bool { return s != named && !preferred(s) })
	}
	matches := resolve(pool, c.Model, preferred)
	if id, _ := cutLevel(c.Model); c.APIKey == "" || len(matches) == 1 && strings.EqualFold(matches[0].id, id) {
		return matches
	}
	matches = nil
	for _, s := range pool {
		matches = append(matches, resolve([]*service{s}, c.Model, preferred)...)
	}
	return matches
}

// customService makes the provider for --base-url alone. Its name is one that no
// file uses, so that no stored key or header can follow it to that server.
func (r *Registry) customService() *service {
	id := customProvider
	for r.lookUp(id) != nil {
		id += "-url"
	}
	s := r.ensure(id)
	s.api, s.local = chatAPI, true
	return s
}

// pick returns the model of that id, listed or not, or the default one for "".
func (s *service) pick(id, thinking string) (*loop.Model, error) {
	id = cmp.Or(id, s.defaultID())
	m := s.model(id)
	if m == nil {
		m = s.unlistedModel(modelEntry{})
		m.BaseURL = cmp.Or(s.chosen.baseURL, m.BaseURL)
	}
	if err := s.unreachable(m); err != nil {
		return nil, err
	}
	if id == "" {
		return nil, fmt.Errorf("provider %s has no default model: name one with --model", s.id)
	}
	return s.adopt(id, thinking), nil
}

// Default returns the model of the settings, else the default model of the first
// provider that has a key. A local server counts only if models.json lists a
// model for it. The setting enabledModels is for [Registry.Scope].
func (r *Registry) Default() (*loop.Model, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m, settingErr := r.defaultFromSettings()
	if m != nil {
		return m, nil
	}
	for _, s := range r.services {
		if !s.hosted() && len(s.entry.Models) == 0 || !s.hasKey() {
			continue
		}
		if m, err := s.pick("", ""); err == nil {
			if settingErr != nil {
				r.config.Warn(fmt.Sprintf("using %s/%s, not the default model in settings.json: %v", m.Provider, m.ID, settingErr))
			}
			return m, nil
		}
	}
	if settingErr != nil {
		return nil, fmt.Errorf("the default model in settings.json cannot be used: %w", settingErr)
	}
	return nil, r.noModel()
}

// defaultFromSettings returns nil and no error if the settings name no model.
func (r *Registry) defaultFromSettings() (*loop.Model, error) {
	provider, id := r.config.Settings.DefaultProvider, r.config.Settings.DefaultModel
	if provider == "" && id == "" {
		return nil, nil
	}
	if provider == "" {
		found, err := r.locate(Choice{Model: id})
		if err != nil {
			return nil, err
		}
		if found.thinking != "" {
			r.config.Warn("settings.json: the level in defaultModel has no effect; set defaultThinkingLevel")
		}
		provider, id = found.service.id, found.id
	}
	s := r.lookUp(provider)
	unlisted := s != nil && id != "" && s.model(id) == nil
	m, err := r.usable(provider, id, r.config.Settings.ModelThinkingLevels[provider+"/"+id])
	if err == nil && unlisted {
		r.warnOfUnlisted(s, m)
	}
	return m, err
}
