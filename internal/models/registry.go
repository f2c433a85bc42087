// Package models knows which models there are and how to reach each one: the
// built-in catalog, models.json, and keys from wherever the user keeps them.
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
)

// Config is what a [Registry] is made from. Only AgentDir is required.
type Config struct {
	AgentDir string
	Getenv   func(string) string
	Settings *settings.Settings
	Secrets  *secret.Set  // learns every key that the registry does
	Warn     func(string) // must not call the registry
}

// A Registry holds the providers and their models. It is safe for concurrent
// use, and each model that it returns is the caller's own copy.
type Registry struct {
	config Config

	mu       sync.Mutex
	services []*service // built in, then from models.json, then from auth.json
	clients  clientCache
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
	r := &Registry{config: config}
	if err := cmp.Or(r.Reload(), useProxy(config.Settings.HTTPProxy)); err != nil {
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
	before := r.services
	r.services, r.clients = nil, clientCache{}
	for _, b := range builtins {
		r.ensure(b.id).builtin = b
	}
	for _, entry := range entries {
		r.ensure(entry.id).entry = entry
	}
	for _, id := range slices.Sorted(maps.Keys(stored)) {
		r.ensure(id).stored = stored[id]
	}
	for _, old := range before {
		if old.chosen.baseURL != "" || r.lookUp(old.id) != nil {
			s := r.ensure(old.id)
			s.builtin, s.chosen = old.builtin, old.chosen
		}
	}
	for _, s := range r.services {
		s.learnSecrets(r.config.Secrets)
	}
	return nil
}

func (r *Registry) lookUp(id string) *service {
	if i := slices.IndexFunc(r.services, func(s *service) bool { return strings.EqualFold(s.id, id) }); i >= 0 {
		return r.services[i]
	}
	return nil
}

func (r *Registry) ensure(id string) *service {
	s := r.lookUp(id)
	if s == nil {
		s = &service{builtin: builtin{id: id}, environ: r.config.Getenv}
		r.services = append(r.services, s)
	}
	return s
}

// service is lookUp with an error that says what there is instead.
func (r *Registry) service(id string) (*service, error) {
	if s := r.lookUp(id); s != nil {
		return s, nil
	}
	if id == customProvider {
		return nil, errors.New("the model was named with --base-url URL --model ID: give both again, or another --model")
	}
	var ids []string
	for _, s := range r.services {
		ids = append(ids, s.id)
	}
	unknown := fmt.Errorf("unknown provider %q: add it to models.json, or use one of %s", id, strings.Join(ids, ", "))
	return nil, cmp.Or(outOfScope(id), unknown)
}

// Find returns the model with exactly that id, whether or not it has a key. A
// local server with no listed models is taken to have any model asked for.
func (r *Registry) Find(provider, id string) (*loop.Model, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.lookUp(provider)
	if s != nil && s.takesAnyModel() && id != "" {
		return s.adopt(id, ""), nil
	}
	if s != nil {
		if m := s.model(id); m != nil {
			return m, nil
		}
	}
	return nil, cmp.Or(outOfScope(provider), fmt.Errorf("model not found: %s/%s", provider, id))
}

// Restore returns the model that a session used at that thinking level, even if
// it is not listed, or says why it cannot be used now.
func (r *Registry) Restore(provider, id, thinking string) (*loop.Model, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if provider == customProvider && r.lookUp(provider) == nil {
		// Every request is refused, which beats sending a private history to the default provider.
		return &loop.Model{ID: id, Name: id, Provider: provider, Input: []string{"text"}}, nil
	}
	return r.usable(provider, id, thinking)
}

// usable returns a provider's model, or its default one, if it can be used now.
func (r *Registry) usable(provider, id, thinking string) (*loop.Model, error) {
	s, err := r.service(provider)
	if err != nil {
		return nil, err
	}
	m, err := s.pick(id, thinking)
	if err == nil {
		err = s.checkKey()
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

// Available returns the models that can be used now, provider by provider.
func (r *Registry) Available() []*loop.Model {
	r.mu.Lock()
	defer r.mu.Unlock()
	available := []*loop.Model{}
	for _, ref := range r.keyedRefs() {
		if m := ref.model(); ref.service.unreachable(m) == nil {
			available = append(available, m)
		}
	}
	return available
}

// keyedRefs lists the models of the providers that have a key or need none.
func (r *Registry) keyedRefs() []ref {
	var refs []ref
	for _, s := range r.services {
		if s.hasKey() {
			refs = append(refs, s.refs()...)
		}
	}
	return refs
}

// CheckKey says why a request for model cannot be made, or returns nil. It runs
// no command. A nil model gets the advice on how to set one up.
func (r *Registry) CheckKey(model *loop.Model) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if model == nil {
		return r.noModel()
	}
	s, err := r.service(model.Provider)
	if err != nil {
		return err
	}
	return s.check(model)
}

// problems says why each provider that the user has set up cannot be used.
func (r *Registry) problems() []error {
	var problems []error
	for _, s := range r.services {
		if s.entry.id == "" && s.stored.Type == "" && s.environmentKey() == "" {
			continue
		}
		if err := s.check(s.unlistedModel(modelEntry{})); err != nil {
			problems = append(problems, err)
		}
	}
	return problems
}

func (r *Registry) noModel() error {
	advice := errors.New("no model is set up: set an API key such as ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, " +
		"or name a server with --base-url URL --model ID, or add one to " + filepath.Join(r.config.AgentDir, "models.json"))
	return errors.Join(append([]error{advice}, r.problems()...)...)
}
