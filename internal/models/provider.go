package models

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"tau/loop"
	wire "tau/loop/provider"
)

// The limits of a model that nobody has described.
const (
	assumedContextWindow = 128000
	assumedMaxTokens     = 16384
)

// A provider is a source of models, as the catalog, the files and the flags describe it.
type provider struct {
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

func (p *provider) getenv(name string) string { return cmp.Or(p.stored.Env[name], p.environ(name)) }

// hosted reports whether p is a provider in the catalog.
func (p *provider) hosted() bool { return p.api != "" && !p.local }

// takesAnyModel reports whether only the server knows which models p has.
func (p *provider) takesAnyModel() bool { return p.local && len(p.entry.Models) == 0 }

// A ref names a model, and is much cheaper to make than the model.
type ref struct {
	provider *provider
	id, name string
}

func (r ref) String() string     { return r.provider.id + "/" + r.id }
func (r ref) model() *loop.Model { return r.provider.model(r.id) }

// refs lists the models of p: the catalog's, then the user's.
func (p *provider) refs() []ref {
	var refs []ref
	position := map[string]int{}
	add := func(id, name string) {
		r := ref{p, id, cmp.Or(p.entry.ModelOverrides[id].Name, name, id)}
		if i, listed := position[id]; listed {
			refs[i] = r
			return
		}
		position[id] = len(refs)
		refs = append(refs, r)
	}
	for id, name := range catalogNames(p.id) {
		add(id, name)
	}
	for _, entry := range slices.Concat(p.entry.Models, p.chosen.unlisted) {
		add(entry.ID, entry.Name)
	}
	return refs
}

// defaultID returns the model that --provider alone picks, or "".
func (p *provider) defaultID() string {
	if len(p.entry.Models) > 0 && !p.hosted() {
		return p.entry.Models[0].ID
	}
	return p.defaultModel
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
func (p *provider) model(id string) *loop.Model {
	m := p.listedModel(id)
	if m == nil {
		entry, inUse := findEntry(p.chosen.unlisted, id)
		if !inUse {
			return nil
		}
		m = p.unlistedModel(entry)
	}
	p.entry.ModelOverrides[id].applyTo(m)
	if p.chosen.baseURL != "" {
		p.redirect(m, p.chosen.baseURL)
	}
	return m
}

func (p *provider) listedModel(id string) *loop.Model {
	if entry, defined := findEntry(p.entry.Models, id); defined {
		return p.definedModel(entry)
	}
	m := catalogModel(p.id, id)
	if m != nil {
		p.redirect(m, cmp.Or(p.entry.BaseURL, m.BaseURL))
		m.Compat = mergeJSON(m.Compat, p.entry.Compat)
	}
	return m
}

// redirect points m at another server. A gateway serves Anthropic's API beside
// its own, and the paths of that API already start with /v1.
func (p *provider) redirect(m *loop.Model, baseURL string) {
	if m.API == wire.APIAnthropic && p.hosted() && p.api != wire.APIAnthropic {
		baseURL = strings.TrimSuffix(strings.TrimSuffix(baseURL, "/"), "/v1")
	}
	m.BaseURL = baseURL
}

func (p *provider) definedModel(entry modelEntry) *loop.Model {
	m := &loop.Model{
		ID:            entry.ID,
		Name:          entry.ID,
		Provider:      p.id,
		API:           cmp.Or(entry.API, p.entry.API, p.api),
		BaseURL:       cmp.Or(entry.BaseURL, p.entry.BaseURL, p.builtinURL()),
		Input:         []string{"text"},
		ContextWindow: assumedContextWindow,
		MaxTokens:     assumedMaxTokens,
		Compat:        mergeJSON(json.RawMessage(p.compat), p.entry.Compat),
	}
	entry.applyTo(m)
	return m
}

func (p *provider) builtinURL() string {
	if p.urlVariable == "" || p.getenv(p.urlVariable) == "" {
		return p.baseURL
	}
	return strings.TrimSuffix(strings.TrimRight(p.getenv(p.urlVariable), "/ \r\n"), "/v1") + "/v1"
}

// unlistedModel is reached as the provider's default model is, but borrows none
// of its prices or limits.
func (p *provider) unlistedModel(entry modelEntry) *loop.Model {
	m := p.definedModel(entry)
	if like := p.listedModel(p.defaultID()); like != nil {
		m.API, m.BaseURL, m.Input, m.Compat = like.API, like.BaseURL, like.Input, like.Compat
	}
	return m
}

// adopt returns the model of that id, first adding it if it is not listed. Such
// a model is taken to think only if a thinking level is asked of it, because a
// server may refuse thinking options.
func (p *provider) adopt(id, thinking string) *loop.Model {
	thinks := thinking != "" && thinking != "off"
	if _, inUse := findEntry(p.chosen.unlisted, id); p.listedModel(id) == nil && (!inUse || thinks) {
		p.chosen.unlisted = append(p.chosen.unlisted, modelEntry{ID: id, Reasoning: &thinks})
	}
	return p.model(id)
}

// unreachable says why no request can be made for m, whatever the key.
func (p *provider) unreachable(m *loop.Model) error {
	switch {
	case p.entry.OAuth != "":
		return fmt.Errorf("provider %s: tau does not support subscription logins (OAuth)", p.id)
	case wire.Supports(m.API) && m.BaseURL != "":
		// Only an address from the environment has not been checked yet.
		return checkURL(p.urlVariable, m.BaseURL)
	case outOfScope(p.id) != nil:
		return outOfScope(p.id)
	case m.API == "" || m.BaseURL == "":
		return fmt.Errorf(`provider %s is not built in, so models.json must give its "baseUrl" and "api"`, p.id)
	}
	return fmt.Errorf("provider %s: tau does not speak the api %q; it speaks %s, %s, %s and %s",
		p.id, m.API, wire.APIChat, wire.APIResponses, wire.APIAnthropic, wire.APIGemini)
}

// check says why a request for m cannot be made, or returns nil.
func (p *provider) check(m *loop.Model) error {
	if err := p.unreachable(m); err != nil {
		return err
	}
	return p.checkKey()
}

func (p *provider) hasKey() bool { return p.checkKey() == nil }
