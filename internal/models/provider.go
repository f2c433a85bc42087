package models

import (
	"cmp"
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
	*builtin                // only its id, if tau does not know the provider
	entry    *providerEntry // from models.json; empty if that has none
	stored   *credential    // from auth.json; likewise
	chosen   chosen
	served   *served // what its server has said; nil until it is asked
	relists  int     // how often it was asked again for a model that it did not list
	environ  func(string) string

	// ranksLast marks moreProviders and clouds. Their keys are often in the
	// environment for other programs, so they serve only where no other provider does.
	ranksLast bool
}

// chosen is what this process was told about a provider. It outlives a reload.
type chosen struct {
	apiKey, baseURL string
	named           bool         // by a flag, a setting or a session
	unlisted        []modelEntry // models in use that no file describes
}

func (p *provider) getenv(name string) string {
	if name == "" {
		return ""
	}
	return cmp.Or(p.stored.Env[name], p.environ(name))
}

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

// refs lists the models of p: the catalog's, the user's, then the server's.
func (p *provider) refs() []ref {
	var refs []ref
	if p.hosted() {
		for id, name := range catalogNames(p.id) {
			refs = append(refs, ref{p, id, cmp.Or(p.entry.ModelOverrides[id].Name, name)})
		}
	}
	var served []modelEntry
	if p.local || len(p.entry.Models) == 0 {
		served = p.served.entries()
	}
	others := slices.Concat(p.entry.Models, served, p.chosen.unlisted)
	if len(others) == 0 {
		return refs
	}
	position := map[string]int{}
	for i, r := range refs {
		position[r.id] = i
	}
	for i, entry := range others {
		r := ref{p, entry.ID, cmp.Or(p.entry.ModelOverrides[entry.ID].Name, entry.Name, entry.ID)}
		at, listed := position[entry.ID]
		if !listed {
			position[entry.ID] = len(refs)
			refs = append(refs, r)
		} else if i < len(p.entry.Models) {
			refs[at] = r
		}
	}
	return refs
}

// defaultID returns the model that --provider alone picks, or "".
func (p *provider) defaultID() string {
	if len(p.entry.Models) > 0 && !p.hosted() {
		return p.entry.Models[0].ID
	}
	if choices := p.served.entries(); len(choices) > 0 {
		return p.served.clearChoice()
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
	entry, inUse := findEntry(p.chosen.unlisted, id)
	if m == nil && (inUse || p.served.lists(id)) {
		entry.ID = id
		m = p.unlistedModel(entry)
	}
	if m == nil {
		return nil
	}
	p.entry.ModelOverrides[id].applyTo(m)
	return p.addressed(m)
}

// listedModel returns a model of models.json or the catalog, or nil.
func (p *provider) listedModel(id string) *loop.Model {
	if entry, defined := findEntry(p.entry.Models, id); defined {
		return p.definedModel(entry)
	}
	if !p.hosted() {
		return nil
	}
	m := catalogModel(p.id, id)
	if m != nil {
		p.redirect(m, cmp.Or(p.entry.BaseURL, p.environmentURL(), m.BaseURL))
		p.entry.applyTo(m)
	}
	return m
}

// definedModel lays what models.json says over what the server says.
func (p *provider) definedModel(entry modelEntry) *loop.Model {
	m := &loop.Model{
		ID:            entry.ID,
		Name:          entry.ID,
		Provider:      p.id,
		API:           cmp.Or(entry.API, p.entry.API, p.api),
		BaseURL:       cmp.Or(entry.BaseURL, p.entry.BaseURL, p.environmentURL(), p.baseURL),
		Input:         []string{"text"},
		ContextWindow: assumedContextWindow,
		MaxTokens:     assumedMaxTokens,
	}
	if p.cloud != nil {
		m.API = p.cloudAPI(m)
	}
	p.applyServed(m)
	p.entry.applyTo(m)
	entry.applyTo(m)
	return m
}

// cloudAPI returns the wire API behind one of Pi's names for a cloud's API.
func (p *provider) cloudAPI(m *loop.Model) string {
	switch {
	case m.API == "azure-openai-responses":
		return wire.APIResponses
	case (m.API == "google-vertex" || m.API == wire.APIGemini) && strings.HasPrefix(m.ID, "claude"):
		return wire.APIAnthropic
	case m.API == "google-vertex":
		return wire.APIGemini
	}
	return m.API
}

// unlistedModel borrows the limits and switches of the nearest model in the
// catalog, but no prices. If none is near, it is reached as the default model is.
func (p *provider) unlistedModel(entry modelEntry) *loop.Model {
	m := p.definedModel(entry)
	if near := p.nearestModel(m); near != nil {
		near.ID = m.ID
		near.Name = m.Name
		near.Cost = loop.Prices{}
		near.Reasoning = near.Reasoning || m.Reasoning
		return near
	}
	like := p.listedModel(p.defaultID())
	if like == nil {
		return m
	}
	m.API = like.API
	m.BaseURL = like.BaseURL
	m.Compat = like.Compat
	if !p.served.lists(m.ID) {
		m.Input = like.Input
	}
	return m
}

// adopt returns the model of that id, first adding it if it is not listed. Such
// a model is taken to think only if a thinking level is asked of it, because a
// server may refuse thinking options.
func (p *provider) adopt(id, thinking string) *loop.Model {
	entry := modelEntry{ID: id}
	if thinking != "" && thinking != "off" && !p.served.describes(id) {
		entry.Reasoning = new(true)
	}
	known, inUse := findEntry(p.chosen.unlisted, id)
	if (!inUse || entry.Reasoning != nil && known.Reasoning == nil) && p.listedModel(id) == nil {
		p.chosen.unlisted = append(p.chosen.unlisted, entry)
	}
	return p.model(id)
}

// pick returns the model of that id, listed or not, or the default one for "".
func (p *provider) pick(id, thinking string) (*loop.Model, error) {
	id = cmp.Or(id, p.defaultID())
	listed := p.model(id)
	m := listed
	if m == nil {
		m = p.addressed(p.unlistedModel(modelEntry{ID: id}))
	}
	if err := p.unreachable(m); err != nil {
		return nil, err
	}
	if id == "" {
		return nil, p.noDefault()
	}
	if listed != nil && p.hosted() && len(p.chosen.unlisted) == 0 {
		return listed, nil
	}
	return p.adopt(id, thinking), nil
}

// unreachable says why no request can be made for m, whatever the key.
func (p *provider) unreachable(m *loop.Model) error {
	switch {
	case p.entry.OAuth != "":
		return fmt.Errorf("provider %s: tau does not support subscription logins (OAuth)", p.id)
	case wire.Supports(m.API) && (m.BaseURL != "" || p.cloud != nil):
		return p.checkAddress(m)
	case outOfScope(p.id) != nil:
		return outOfScope(p.id)
	case m.API == "" || m.BaseURL == "" && p.cloud == nil:
		return fmt.Errorf(`provider %s is not built in, so models.json must give its "baseUrl" and "api"`, p.id)
	}
	return fmt.Errorf("provider %s: tau does not speak the api %q; it speaks %s, %s, %s and %s",
		p.id, m.API, wire.APIChat, wire.APIResponses, wire.APIAnthropic, wire.APIGemini)
}

// check says why a request for m cannot be made, or returns nil. It runs no command.
func (p *provider) check(m *loop.Model) error {
	if err := p.unreachable(m); err != nil {
		return err
	}
	if err := p.checkKey(); err != nil {
		return err
	}
	return p.checkRoute(m)
}
