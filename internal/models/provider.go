package models

import (
	"cmp"
	"fmt"
	"maps"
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

// A providerInfo is a source of models, as the catalog, the files and the flags describe it.
type providerInfo struct {
	*builtin                   // only its id, if tau does not know the provider
	entry       *providerEntry // from models.json; empty if that has none
	stored      *credential    // from auth.json; likewise
	chosen      chosen
	served      *localServer // what its server has reported; nil until it has been asked
	listRetries int          // how often it was asked again for a model that it did not list
	commands    *commandOutputs
	config      *Config

	// isFallback marks moreProviders and clouds. Their keys are often in the
	// environment for other programs, so they are used only if no other provider has the model.
	isFallback bool
}

// chosen holds what the flags, the settings and the session said about a provider. It survives a reload.
type chosen struct {
	apiKey, baseURL string
	named           bool            // by a flag, a setting or a session
	unlisted        map[string]bool // the models in use that no file describes, and whether each thinks
}

// getenv looks for a variable in the provider's entry in auth.json, and then in the environment.
func (p *providerInfo) getenv(name string) string {
	return cmp.Or(p.stored.Env[name], p.config.Getenv(name))
}

// variable returns the value of the first of the variables that is set, without space around it.
func (p *providerInfo) variable(names ...string) string {
	value, _ := p.firstVariable(names...)
	return value
}

// firstVariable is like variable, and also returns the name of the one that is set.
func (p *providerInfo) firstVariable(names ...string) (value, name string) {
	for _, name := range names {
		if value := strings.TrimSpace(p.getenv(name)); value != "" {
			return value, name
		}
	}
	return "", ""
}

// takesAnyModel reports whether only the server knows which models p has.
func (p *providerInfo) takesAnyModel() bool { return p.local && len(p.entry.Models) == 0 }

// refs lists the models of p: the catalog's, the user's, then the server's.
func (p *providerInfo) refs() (refs []modelRef) {
	add := func(id, catalogName string) {
		name := cmp.Or(p.entry.ModelOverrides[id].Name, p.entry.definition(id).Name, catalogName, id)
		refs = append(refs, modelRef{provider: p, id: id, name: name})
	}
	if p.hosted() {
		for id, name := range catalogNames(p.id) {
			add(id, name)
		}
	}
	var others []string
	for _, entry := range p.entry.Models {
		others = append(others, entry.ID)
	}
	if p.usesServersList() {
		others = append(others, p.served.chatIDs()...)
	}
	seen := map[string]bool{}
	for _, id := range append(others, slices.Sorted(maps.Keys(p.chosen.unlisted))...) {
		if !seen[id] && !p.isInCatalog(id) {
			seen[id] = true
			add(id, "")
		}
	}
	return refs
}

// usesServersList reports whether the models that p's server lists count as p's own.
func (p *providerInfo) usesServersList() bool { return p.local || len(p.entry.Models) == 0 }

// defaultID returns the model that --provider alone picks, or "".
func (p *providerInfo) defaultID() string {
	if len(p.entry.Models) > 0 && !p.hosted() {
		return p.entry.Models[0].ID
	}
	if len(p.served.chatIDs()) > 0 {
		return p.served.obviousChoice()
	}
	return p.defaultModel
}

// isListed reports whether models.json or the catalog describes a model.
func (p *providerInfo) isListed(id string) bool {
	return p.entry.definition(id).ID != "" || p.isInCatalog(id)
}

func (p *providerInfo) isInCatalog(id string) bool {
	return p.hosted() && catalogDetails(p.id, id) != ""
}

// has reports whether a model is listed, served or already in use.
func (p *providerInfo) has(id string) bool {
	_, inUse := p.chosen.unlisted[id]
	return inUse || p.served.lists(id) || p.isListed(id)
}

// model returns a new copy of the model with that id, which need not be one that p has.
// If a part of its address is missing, that is left unfinished for checkReachable to explain.
func (p *providerInfo) model(id string) *loop.Model {
	m := p.listedModel(id)
	if m == nil {
		m = p.unlistedModel(id)
	}
	p.entry.ModelOverrides[id].applyTo(m)
	m.BaseURL = cmp.Or(p.chosen.baseURL, m.BaseURL)
	if address, err := p.completeAddress(m.BaseURL); err == nil {
		m.BaseURL = address
	}
	return m
}

// listedModel returns a model of models.json or the catalog, or nil.
func (p *providerInfo) listedModel(id string) *loop.Model {
	if entry := p.entry.definition(id); entry.ID != "" {
		return p.definedModel(entry)
	}
	if !p.isInCatalog(id) {
		return nil
	}
	m := catalogModel(p.id, id)
	m.BaseURL = cmp.Or(p.entry.BaseURL, p.environmentURL(), m.BaseURL)
	p.entry.applyTo(m)
	return m
}

// definedModel builds a model from its entry in models.json, with what the server reported as defaults.
func (p *providerInfo) definedModel(entry modelEntry) *loop.Model {
	usualAPI, usualURL := p.usualEndpoint()
	m := &loop.Model{
		ID:            entry.ID,
		Name:          entry.ID,
		Provider:      p.id,
		API:           cmp.Or(entry.API, p.entry.API, usualAPI),
		BaseURL:       cmp.Or(entry.BaseURL, p.entry.BaseURL, p.environmentURL(), usualURL),
		Input:         []string{"text"},
		ContextWindow: assumedContextWindow,
		MaxTokens:     assumedMaxTokens,
	}
	if p.cloud != nil {
		m.API = apiBehindAlias(m)
	}
	p.applyDiscovered(m)
	p.entry.applyTo(m)
	entry.applyTo(m)
	return m
}

// apiBehindAlias returns the wire API behind one of Pi's names for a cloud's API.
func apiBehindAlias(m *loop.Model) string {
	switch {
	case m.API == "azure-openai-responses":
		return provider.APIResponses
	case (m.API == "google-vertex" || m.API == provider.APIGemini) && strings.HasPrefix(m.ID, "claude"):
		return provider.APIAnthropic
	case m.API == "google-vertex":
		return provider.APIGemini
	}
	return m.API
}

// unlistedModel borrows the limits and switches of the nearest model in the
// catalog, but no prices. If none is near, it is reached as the default model is.
func (p *providerInfo) unlistedModel(id string) *loop.Model {
	m := p.definedModel(modelEntry{ID: id})
	m.Reasoning = m.Reasoning || p.chosen.unlisted[id]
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

// use returns the model of that id, and from now on p has it. A model that is not listed is taken
// to think only if a thinking level is asked of it, because a server may refuse thinking options.
func (p *providerInfo) use(id, thinking string) *loop.Model {
	if !p.isListed(id) {
		thinks := thinking != "" && thinking != "off" && !p.served.describes(id)
		if p.chosen.unlisted == nil {
			p.chosen.unlisted = map[string]bool{}
		}
		p.chosen.unlisted[id] = p.chosen.unlisted[id] || thinks
	}
	return p.model(id)
}

// pick returns the model of that id, listed or not, or the default one for "".
func (p *providerInfo) pick(id, thinking string) (*loop.Model, error) {
	id = cmp.Or(id, p.defaultID())
	if id == "" {
		return nil, cmp.Or(p.checkReachable(p.model("")), p.noDefaultError())
	}
	m := p.use(id, thinking)
	if err := p.checkReachable(m); err != nil {
		return nil, err
	}
	return m, nil
}

// checkReachable says why no request can be made for m, whatever the key.
func (p *providerInfo) checkReachable(m *loop.Model) error {
	lacksRoute := m.API == "" || m.BaseURL == "" && p.cloud == nil
	_, addressErr := p.completeAddress(m.BaseURL)
	switch {
	case p.entry.OAuth != "":
		return fmt.Errorf("provider %s: tau does not support subscription logins (OAuth)", p.id)
	case unsupportedProvider(p.id) != nil && (lacksRoute || !provider.Supports(m.API)):
		return unsupportedProvider(p.id)
	case lacksRoute:
		return fmt.Errorf(`provider %s is not built in, so models.json must give its "baseUrl" and "api"`, p.id)
	case !provider.Supports(m.API):
		return fmt.Errorf("provider %s: tau does not speak the api %q; it speaks %s, %s, %s and %s",
			p.id, m.API, provider.APIChat, provider.APIResponses, provider.APIAnthropic, provider.APIGemini)
	case addressErr != nil:
		return fmt.Errorf("provider %s: %w", p.id, addressErr)
	}
	return checkURL(p.urlVariable, m.BaseURL) // only an address from the environment has not been checked yet
}

// check says why a request for m cannot be made, or returns nil. It runs no command.
func (p *providerInfo) check(m *loop.Model) error {
	return cmp.Or(p.checkReachable(m), p.checkKey(), p.checkCloud(m))
}
