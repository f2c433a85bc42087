package models

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"tau/internal/settings"
	"tau/internal/text/rawjson"
	"tau/loop"
	"tau/loop/provider"
)

// Providers and their models are searched one by one, so their number is bounded.
const (
	maxProviders = 1000
	maxModels    = 5000 // of one provider
)

// A providerEntry is one provider in models.json.
type providerEntry struct {
	id string

	BaseURL        string                `json:"baseUrl"`
	API            string                `json:"api"`
	APIKey         string                `json:"apiKey"`
	AuthHeader     bool                  `json:"authHeader"` // also send the key as a bearer token
	Local          bool                  `json:"local"`      // treat it as --base-url treats a server: ask it what its models can do
	OAuth          string                `json:"oauth"`
	Headers        map[string]string     `json:"headers"`
	Compat         json.RawMessage       `json:"compat"`
	SamplingParams object                `json:"samplingParams"`
	Models         []modelEntry          `json:"models"`
	ModelOverrides map[string]modelEntry `json:"modelOverrides"`
}

// A modelEntry defines or overrides a model. What it leaves out stays as it is.
type modelEntry struct {
	ID      string `json:"id"` // these three only in a definition
	API     string `json:"api"`
	BaseURL string `json:"baseUrl"`

	Name             string             `json:"name"`
	Reasoning        *bool              `json:"reasoning"`
	ThinkingLevelMap map[string]*string `json:"thinkingLevelMap"`
	Input            []string           `json:"input"`
	Cost             costEntry          `json:"cost"`
	ContextWindow    *int               `json:"contextWindow"`
	MaxTokens        *int               `json:"maxTokens"`
	Headers          map[string]string  `json:"headers"`
	Compat           json.RawMessage    `json:"compat"`

	SamplingParams        object            `json:"samplingParams"`
	SamplingParamsByLevel map[string]object `json:"samplingParamsByThinkingLevel"`
}

// An object holds members that tau passes on without reading them.
type object = map[string]json.RawMessage

// A costEntry gives some of a model's prices, or of one of its tiers.
type costEntry struct {
	Input      *float64 `json:"input"`
	Output     *float64 `json:"output"`
	CacheRead  *float64 `json:"cacheRead"`
	CacheWrite *float64 `json:"cacheWrite"`

	Tiers            []costEntry `json:"tiers"`
	InputTokensAbove int         `json:"inputTokensAbove"`
}

// over returns prices with those that the entry sets. No token becomes free just because its price is left out.
func (e costEntry) over(prices loop.Prices) loop.Prices {
	if e.Input != nil && e.Output != nil && *e.Input == 0 && *e.Output == 0 {
		prices = loop.Prices{Free: true}
	}
	if e.Input != nil && prices.Input == 0 {
		prices.Input = *e.Input
		fillCachePrices(&prices)
	}
	prices.Input = *cmp.Or(e.Input, &prices.Input)
	prices.Output = *cmp.Or(e.Output, &prices.Output)
	prices.CacheRead = *cmp.Or(e.CacheRead, &prices.CacheRead)
	prices.CacheWrite = *cmp.Or(e.CacheWrite, &prices.CacheWrite)
	if e.Tiers != nil {
		prices.Tiers = nil
	}
	for _, tier := range e.Tiers {
		prices.Tiers = append(prices.Tiers, tier.asTierOf(prices))
	}
	prices.Free = prices.Free && !hasPrice(prices)
	return prices
}

// asTierOf returns a tier's prices. Those that it leaves out are the base's, and the cache prices rise with that of input.
func (e costEntry) asTierOf(base loop.Prices) loop.Prices {
	base.Tiers = nil
	if e.Input != nil && base.Input > 0 {
		base.CacheRead *= *e.Input / base.Input
		base.CacheWrite *= *e.Input / base.Input
	}
	tier := e.over(base)
	tier.InputTokensAbove = e.InputTokensAbove
	return tier
}

func (e costEntry) isNegative() bool {
	negative := func(price *float64) bool { return price != nil && *price < 0 }
	return slices.ContainsFunc([]*float64{e.Input, e.Output, e.CacheRead, e.CacheWrite}, negative) ||
		slices.ContainsFunc(e.Tiers, costEntry.isNegative)
}

// applyTo overwrites the fields of m that the entry sets.
func (e modelEntry) applyTo(m *loop.Model) {
	m.Name = cmp.Or(e.Name, m.Name)
	m.Reasoning = *cmp.Or(e.Reasoning, &m.Reasoning)
	m.ContextWindow = *cmp.Or(e.ContextWindow, &m.ContextWindow)
	m.MaxTokens = *cmp.Or(e.MaxTokens, &m.MaxTokens)
	m.Cost = e.Cost.over(m.Cost)
	m.Compat = withSampling(mergeJSON(m.Compat, e.Compat), e.SamplingParams)
	if e.Input != nil {
		m.Input = e.Input
	}
	if m.ThinkingLevelMap == nil {
		m.ThinkingLevelMap = maps.Clone(e.ThinkingLevelMap)
	}
	maps.Copy(m.ThinkingLevelMap, e.ThinkingLevelMap)
}

func (p *providerEntry) applyTo(m *loop.Model) {
	m.Compat = withSampling(mergeJSON(m.Compat, p.Compat), p.SamplingParams)
}

// definition returns the last entry of that id among the provider's models. Its ID is "" if there is none.
func (p *providerEntry) definition(id string) modelEntry {
	for i := range slices.Backward(p.Models) {
		if p.Models[i].ID == id {
			return p.Models[i]
		}
	}
	return modelEntry{}
}

// withModels returns all that can hold a header or an address: the models, their overrides and p itself.
func (p *providerEntry) withModels() []modelEntry {
	entries := slices.AppendSeq(slices.Clone(p.Models), maps.Values(p.ModelOverrides))
	return append(entries, modelEntry{ID: p.id, Headers: p.Headers, BaseURL: p.BaseURL})
}

// isComplete reports whether the entry gives all that it takes to reach a model.
func (p *providerEntry) isComplete() bool {
	complete := func(m modelEntry) bool {
		return provider.Supports(cmp.Or(m.API, p.API)) && cmp.Or(m.BaseURL, p.BaseURL) != ""
	}
	return complete(modelEntry{}) || slices.ContainsFunc(p.Models, complete)
}

// withSampling adds parameters to the switch that carries them to the request's body.
func withSampling(compat json.RawMessage, params object) json.RawMessage {
	if len(params) == 0 {
		return compat
	}
	over, _ := json.Marshal(map[string]object{"samplingParams": params}) // every value was just decoded
	return mergeJSON(compat, over)
}

// mergeJSON returns base overridden by over: objects merge at every depth, other values replace.
func mergeJSON(base, over json.RawMessage) json.RawMessage {
	if rawjson.IsNull(over) {
		return base
	}
	var merged, members map[string]json.RawMessage
	if json.Unmarshal(base, &merged) != nil || json.Unmarshal(over, &members) != nil || merged == nil {
		return rawjson.AppendRaw(nil, over)
	}
	for name, value := range members {
		if !rawjson.IsNull(value) {
			merged[name] = mergeJSON(merged[name], value)
		}
	}
	out, _ := json.Marshal(merged) // every value was just decoded
	return out
}

// readModelsFile returns the providers of models.json in the file's order.
func readModelsFile(path string) ([]providerEntry, error) {
	data, err := settings.ReadFile(path, settings.MaxJSONSize)
	if err != nil {
		return nil, settings.Optional(err)
	}
	return parseModels(path, data)
}

// parseModels decodes and checks models.json. The order of the providers matters, because it is their rank.
func parseModels(path string, data []byte) ([]providerEntry, error) {
	data = settings.Standard(data)
	var file struct {
		Providers map[string]providerEntry `json:"providers"`
	}
	if err := settings.DecodeJSON(path, data, &file); err != nil {
		return nil, err
	}
	if len(file.Providers) > maxProviders {
		return nil, fmt.Errorf("%s: more than the limit of %d providers", path, maxProviders)
	}
	var order []string
	_ = rawjson.Object(rawjson.Get(data, "providers"), func(id, _ []byte) { order = append(order, string(id)) })
	ids := slices.Sorted(maps.Keys(file.Providers))
	slices.SortStableFunc(ids, func(a, b string) int { return slices.Index(order, a) - slices.Index(order, b) })
	var entries []providerEntry
	for _, id := range ids {
		entry := file.Providers[id]
		entry.id = id
		entries = append(entries, entry)
		if err := entry.check(); err != nil {
			return nil, fmt.Errorf("%s: providers.%s.%w", path, entry.id, err)
		}
	}
	return entries, nil
}

// check returns an error that starts with the path of the wrong field.
func (p *providerEntry) check() error {
	if err := checkConnection(p.BaseURL, p.Headers, p.Compat); err != nil {
		return err
	}
	if len(p.Models) > maxModels {
		return fmt.Errorf("models: more than the limit of %d", maxModels)
	}
	for i, model := range p.Models {
		if model.ID == "" {
			return fmt.Errorf("models[%d].id: is required", i)
		}
		if err := model.check(); err != nil {
			return fmt.Errorf("models[%d].%w", i, err)
		}
	}
	for id, model := range p.ModelOverrides {
		if err := model.check(); err != nil {
			return fmt.Errorf("modelOverrides.%s.%w", id, err)
		}
	}
	return nil
}

func (e modelEntry) check() error {
	switch {
	case e.ContextWindow != nil && *e.ContextWindow <= 0:
		return errors.New("contextWindow: expected a number above 0")
	case e.MaxTokens != nil && *e.MaxTokens <= 0:
		return errors.New("maxTokens: expected a number above 0")
	case e.Cost.isNegative():
		return errors.New("cost: expected prices of 0 or more")
	case slices.ContainsFunc(e.Input, func(kind string) bool { return kind != "text" && kind != "image" }):
		return errors.New(`input: expected only "text" and "image"`)
	}
	return checkConnection(e.BaseURL, e.Headers, e.Compat)
}

// checkConnection checks the fields that both a provider and a model may have.
func checkConnection(baseURL string, headers map[string]string, compat json.RawMessage) error {
	const tokenChars = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~"
	for name := range headers {
		if name == "" || strings.Trim(name, tokenChars) != "" {
			return fmt.Errorf("headers: %q is not a header name", name)
		}
	}
	if !rawjson.IsNull(compat) && compat[0] != '{' {
		return errors.New("compat: expected an object")
	}
	return checkURL("baseUrl", baseURL)
}

// checkURL does not quote the address, which may hold a password.
func checkURL(field, address string) error {
	u, err := url.Parse(address)
	if address != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return fmt.Errorf("%s: expected an http or https URL, such as http://localhost:8000/v1", field)
	}
	return nil
}
