// Package models knows which models there are and how to reach each one. It combines the built-in catalog,
// models.json, auth.json, the environment and what local servers report.
//
// cmd/tau loads a [Registry]. The RPC server uses it to list and choose models, and the agent uses it as its
// [loop.Provider]. A key is sent only to its own provider's address, a key command runs only when a request needs
// it, and no server is contacted unless the user has named it.
package models

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"tau/internal/secret"
	"tau/internal/settings"
	"tau/loop"
	"tau/loop/provider"
)

// Config is what a [Registry] is made from. Only AgentDir is required.
type Config struct {
	AgentDir string
	Getenv   func(string) string
	Settings *settings.Settings
	Secrets  *secret.Set  // is told of every key that the registry finds
	Warn     func(string) // must not call the registry
	Note     func(string) // like Warn, for a request that was changed, which is not a mistake in the configuration
}

// A Registry holds the providers and their models. It is safe for concurrent
// use, and each model that it returns is the caller's own copy.
type Registry struct {
	config Config
	memory provider.Memory // shared by the clients, each of which makes one request

	// mu is released while a server is asked (see discoverLocked), so that a slow one
	// delays only the call that needs it.
	mu        sync.Mutex
	providers []*providerInfo // in the order in which they rank
	warned    []string
}

// Load reads models.json and auth.json. It runs no command and decodes nothing
// of the catalog.
func Load(config Config) (*Registry, error) {
	if config.Getenv == nil {
		config.Getenv = os.Getenv
	}
	if config.Warn == nil {
		config.Warn = func(string) {}
	}
	config.Settings = cmp.Or(config.Settings, settings.Defaults(config.AgentDir))
	config.Secrets = cmp.Or(config.Secrets, new(secret.Set))
	config.Secrets.AddFoundIn(config.Settings.HTTPProxy)
	r := &Registry{config: config}
	if err := r.Reload(); err != nil {
		return nil, err
	}
	if err := useProxy(config.Settings.HTTPProxy); err != nil {
		return nil, err
	}
	return r, nil
}

// Reload reads the files again and forgets what key commands printed. What was
// given to [Registry.Select] stays. After an error nothing has changed.
func (r *Registry) Reload() error {
	entries, err := readModelsFile(filepath.Join(r.config.AgentDir, "models.json"))
	if err != nil {
		return err
	}
	stored, err := readAuthFile(r.authPath())
	if err != nil {
		return err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.providers
	r.rankProvidersLocked(entries, stored)
	for _, old := range before {
		if old.chosen.baseURL != "" || r.lookUpLocked(old.id) != nil {
			r.ensureLocked(old.builtin).chosen = old.chosen
		}
	}
	for _, p := range r.providers {
		p.registerSecrets()
	}
	return nil
}

func (r *Registry) lookUpLocked(id string) *providerInfo {
	for _, p := range r.providers {
		if strings.EqualFold(p.id, id) {
			return p
		}
	}
	return nil
}

// snapshot returns a copy of a provider, for reading its settings without the lock. An unknown one has none.
func (r *Registry) snapshot(id string) *providerInfo {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p := r.lookUpLocked(id); p != nil {
		return new(*p)
	}
	return r.newProvider(new(builtin))
}

func (r *Registry) newProvider(b *builtin) *providerInfo {
	return &providerInfo{
		builtin: b, config: &r.config,
		entry: new(providerEntry), stored: new(credential), commands: new(commandOutputs),
	}
}

// ensureLocked returns the provider with b's id. If there is none yet, it adds b, which then ranks last.
func (r *Registry) ensureLocked(b *builtin) *providerInfo {
	p := r.lookUpLocked(b.id)
	if p == nil {
		p = r.newProvider(b)
		r.providers = append(r.providers, p)
	}
	return p
}

// rankProvidersLocked makes the providers anew, in the order in which they rank.
func (r *Registry) rankProvidersLocked(entries []providerEntry, stored map[string]*credential) {
	r.providers = nil
	for i := range mainProviders {
		r.ensureLocked(&mainProviders[i])
	}
	// A provider that models.json defines in full is the user's, whatever its name.
	later := slices.Concat(moreProviders[:], clouds[:])
	for _, entry := range entries {
		hasItsName := func(b builtin) bool { return strings.EqualFold(b.id, entry.id) }
		if entry.isComplete() || !slices.ContainsFunc(later, hasItsName) {
			r.ensureLocked(&builtin{id: entry.id, local: entry.Local})
		}
	}
	for i := range later {
		p := r.ensureLocked(&later[i])
		p.isFallback = p.hosted()
	}
	for i := range entries {
		r.lookUpLocked(entries[i].id).entry = &entries[i]
	}
	for _, id := range slices.Sorted(maps.Keys(stored)) {
		if stored[id] != nil {
			r.ensureLocked(&builtin{id: id}).stored = stored[id]
		}
	}
}

// warnOnceLocked keeps a warning about the set-up from coming with every request.
func (r *Registry) warnOnceLocked(text string) {
	if text != "" && !slices.Contains(r.warned, text) {
		r.warned = append(r.warned, text)
		r.config.Warn(text)
	}
}

// requireLocked is lookUpLocked with an error that says what there is instead.
func (r *Registry) requireLocked(id string) (*providerInfo, error) {
	if p := r.lookUpLocked(id); p != nil {
		return p, nil
	}
	if id == CustomProvider {
		return nil, errors.New("the model is on a server that --base-url named: give that flag again, or choose another --model")
	}
	var ids []string
	for _, p := range r.providers {
		ids = append(ids, p.id)
	}
	unknown := fmt.Errorf("unknown provider %q: add it to models.json, or use one of %s", id, strings.Join(ids, ", "))
	return nil, cmp.Or(unsupportedProvider(id), unknown)
}

// Find returns the model with exactly that id, whether or not it has a key. A
// local server with no listed models is taken to have any model asked for.
func (r *Registry) Find(providerID, id string) (*loop.Model, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p := r.lookUpLocked(providerID); p != nil && id != "" {
		r.markChosenLocked(p, id)
		if p.takesAnyModel() || p.has(id) {
			return p.use(id, ""), nil
		}
	}
	return nil, cmp.Or(unsupportedProvider(providerID), fmt.Errorf("model not found: %s/%s", providerID, id))
}

// Restore returns the model that a session used at that thinking level, even if
// it is not listed, or says why it cannot be used now.
func (r *Registry) Restore(providerID, id, thinking string) (*loop.Model, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if providerID == CustomProvider && r.lookUpLocked(providerID) == nil {
		// Every request is refused, which is better than sending a private history to the default provider.
		return &loop.Model{ID: id, Name: id, Provider: providerID, Input: []string{"text"}}, nil
	}
	return r.usableLocked(providerID, id, thinking)
}

// usableLocked returns a provider's model, or its default one, if it can be used now.
func (r *Registry) usableLocked(providerID, id, thinking string) (*loop.Model, error) {
	p, err := r.requireLocked(providerID)
	if err != nil {
		return nil, err
	}
	r.markChosenLocked(p, id)
	m, err := p.pick(id, thinking)
	if err == nil {
		err = p.check(m)
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

// Available returns the models that can be used now, provider by provider.
// It may wait for a local server's list.
func (r *Registry) Available() []*loop.Model {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.discoverChosenLocked()
	available := []*loop.Model{}
	for _, p := range filter(r.providers, (*providerInfo).hasKey) {
		for _, ref := range p.refs() {
			if m := p.model(ref.id); p.checkReachable(m) == nil && p.checkCloud(m) == nil {
				available = append(available, m)
			}
		}
	}
	return available
}

// CheckKey says why a request for model cannot be made, or returns nil. It runs
// no command. A nil model gets the advice on how to set one up.
func (r *Registry) CheckKey(model *loop.Model) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if model == nil {
		return r.noModelLocked()
	}
	p, err := r.requireLocked(model.Provider)
	if err != nil {
		return err
	}
	r.warnOnceLocked(p.ignoredURLWarning(model))
	return p.check(model)
}

// problemsLocked says why each provider that the user has set up cannot be used.
func (r *Registry) problemsLocked() []error {
	var problems []error
	for _, p := range r.providers {
		if p.served != nil && p.served.problem != nil && len(p.entry.Models) == 0 {
			problems = append(problems, p.served.problem)
		}
		if p.entry.id == "" && p.stored.Type == "" && p.keySource().value == "" {
			continue
		}
		if err := p.check(p.model("")); err != nil {
			problems = append(problems, err)
		}
	}
	return problems
}

func (r *Registry) noModelLocked() error {
	advice := errors.New("no model is set up: set an API key such as ANTHROPIC_API_KEY, " +
		"OPENAI_API_KEY or GEMINI_API_KEY, or name a server with --base-url URL, or add one to " +
		filepath.Join(r.config.AgentDir, "models.json"))
	problems := r.problemsLocked()
	if p := r.lookUpLocked(bedrockID); p.hasAWSAccessKey() && p.entry.id == "" && p.stored.Type == "" {
		problems = append(problems, p.check(p.model(p.defaultModel)))
	}
	return errors.Join(append([]error{advice}, problems...)...)
}
