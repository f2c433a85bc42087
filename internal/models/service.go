package models

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"tau/loop"
	"tau/loop/provider"
)

// The limits of a model that nobody has described.
const (
	assumedContextWindow = 128000
	assumedMaxTokens     = 16384
)

// A service is one provider, as all the sources describe it.
type service struct {
	builtin               // only its id, if tau does not know the provider
	entry   providerEntry // from models.json
	stored  credential    // from auth.json
	chosen  chosen
	environ func(string) string
}

// chosen is what this process was told about a provider. It outlives a reload.
type chosen struct {
	apiKey, baseURL string
	unlisted        []modelEntry // models in use that no file describes
}

func (s *service) getenv(name string) string { return cmp.Or(s.stored.Env[name], s.environ(name)) }

// hosted reports whether s is a provider in the catalog.
func (s *service) hosted() bool { return s.api != "" && !s.local }

// takesAnyModel reports whether only the server knows which models s has.
func (s *service) takesAnyModel() bool { return s.local && len(s.entry.Models) == 0 }

// A ref names a model, and is much cheaper to make than the model.
type ref struct {
	service  *service
	id, name string
}

func (r ref) String() string     { return r.service.id + "/" + r.id }
func (r ref) model() *loop.Model { return r.service.model(r.id) }

// refs lists the models of s: the catalog's, then the user's.
func (s *service) refs() []ref {
	var refs []ref
	position := map[string]int{}
	add := func(id, name string) {
		r := ref{s, id, cmp.Or(s.entry.ModelOverrides[id].Name, name, id)}
		if i, listed := position[id]; listed {
			refs[i] = r
			return
		}
		position[id] = len(refs)
		refs = append(refs, r)
	}
	for id, name := range catalogNames(s.id) {
		add(id, name)
	}
	for _, entry := range slices.Concat(s.entry.Models, s.chosen.unlisted) {
		add(entry.ID, entry.Name)
	}
	return refs
}

// defaultID returns the model that --provider alone picks, or "".
func (s *service) defaultID() string {
	if len(s.entry.Models) > 0 && !s.hosted() {
		return s.entry.Models[0].ID
	}
	return s.defaultModel
}

func findEntry(entries []modelEntry, id string) (modelEntry, bool) {
	for _, entry := range slices.Backward(entries) {
		if entry.ID == id {
			return entry, true
		}
	}
	return modelEntry{}, false
}

// model returns a new copy of one of the models in refs, or nil.
func (s *service) model(id string) *loop.Model {
	m := s.listedModel(id)
	if m == nil {
		entry, inUse := findEntry(s.chosen.unlisted, id)
		if !inUse {
			return nil
		}
		m = s.unlistedModel(entry)
	}
	s.entry.ModelOverrides[id].applyTo(m)
	if s.chosen.baseURL != "" {
		s.redirect(m, s.chosen.baseURL)
	}
	return m
}

func (s *service) listedModel(id string) *loop.Model {
	if entry, defined := findEntry(s.entry.Models, id); defined {
		return s.definedModel(entry)
	}
	m := catalogModel(s.id, id)
	if m != nil {
		s.redirect(m, cmp.Or(s.entry.BaseURL, m.BaseURL))
		m.Compat = mergeJSON(m.Compat, s.entry.Compat)
	}
	return m
}

// redirect points m at another server. A gateway serves Anthropic's API beside
// its own, and the paths of that API already start with /v1.
func (s *service) redirect(m *loop.Model, baseURL string) {
	if m.API == anthropicAPI && s.hosted() && s.api != anthropicAPI {
		baseURL = strings.TrimSuffix(strings.TrimSuffix(baseURL, "/"), "/v1")
	}
	m.BaseURL = baseURL
}

func (s *service) definedModel(entry modelEntry) *loop.Model {
	m := &loop.Model{
		ID:            entry.ID,
		Name:          entry.ID,
		Provider:      s.id,
		API:           cmp.Or(entry.API, s.entry.API, s.api),
		BaseURL:       cmp.Or(entry.BaseURL, s.entry.BaseURL, s.builtinURL()),
		Input:         []string{"text"},
		ContextWindow: assumedContextWindow,
		MaxTokens:     assumedMaxTokens,
		Compat:        mergeJSON(json.RawMessage(s.compat), s.entry.Compat),
	}
	entry.applyTo(m)
	return m
}

func (s *service) builtinURL() string {
	if s.urlVariable == "" || s.getenv(s.urlVariable) == "" {
		return s.baseURL
	}
	return strings.TrimSuffix(strings.TrimRight(s.getenv(s.urlVariable), "/ \r\n"), "/v1") + "/v1"
}

// unlistedModel is reached as the provider's default model is, but borrows none
// of its prices or limits.
func (s *service) unlistedModel(entry modelEntry) *loop.Model {
	m := s.definedModel(entry)
	if like := s.listedModel(s.defaultID()); like != nil {
		m.API, m.BaseURL, m.Input, m.Compat = like.API, like.BaseURL, like.Input, like.Compat
	}
	return m
}

// adopt returns the model of that id, first adding it if it is not listed. Such
// a model is taken to think only if a thinking level is asked of it, because a
// server may refuse thinking options.
func (s *service) adopt(id, thinking string) *loop.Model {
	thinks := thinking != "" && thinking != "off"
	if _, inUse := findEntry(s.chosen.unlisted, id); s.listedModel(id) == nil && (!inUse || thinks) {
		s.chosen.unlisted = append(s.chosen.unlisted, modelEntry{ID: id, Reasoning: &thinks})
	}
	return s.model(id)
}

// unreachable says why no request can be made for m, whatever the key.
func (s *service) unreachable(m *loop.Model) error {
	switch {
	case s.entry.OAuth != "":
		return fmt.Errorf("provider %s: tau does not support subscription logins (OAuth)", s.id)
	case provider.Supports(m.API) && m.BaseURL != "":
		// Only an address from the environment has not been checked yet.
		return checkURL(s.urlVariable, m.BaseURL)
	case outOfScope(s.id) != nil:
		return outOfScope(s.id)
	case m.API == "" || m.BaseURL == "":
		return fmt.Errorf(`provider %s is not built in, so models.json must give its "baseUrl" and "api"`, s.id)
	}
	return fmt.Errorf("provider %s: tau does not speak the api %q; it speaks %s, %s, %s and %s",
		s.id, m.API, chatAPI, responsesAPI, anthropicAPI, geminiAPI)
}

// check says why a request for m cannot be made, or returns nil.
func (s *service) check(m *loop.Model) error {
	if err := s.unreachable(m); err != nil {
		return err
	}
	return s.checkKey()
}

func (s *service) hasKey() bool { return s.checkKey() == nil }
