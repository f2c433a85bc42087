package models

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"

	"tau/internal/settings"
	"tau/loop"
	wire "tau/loop/provider"
)

// A clientCache has one client a provider, and one for each model that has
// headers or a route of its own. It is replaced when a key may have changed.
type clientCache map[clientKey]*wire.Client

type clientKey struct{ provider, model string }

// A route is how one request reaches its model. It is a copy, so that a key
// command can run without the registry's lock.
type route struct {
	provider provider
	model    *loop.Model
	headers  map[string]string // still to be resolved
	cache    clientCache
	key      clientKey
	client   *wire.Client // nil if none is cached
}

// Stream implements [loop.Provider]. The first request to a provider runs its
// key command, if it has one.
func (r *Registry) Stream(ctx context.Context, req *loop.Request, emit func(loop.Delta)) (*loop.Message, error) {
	rt, err := r.route(req.Model)
	if err != nil {
		return nil, err
	}
	req = rt.finish(req)
	if rt.provider.wantsSession() {
		ctx = context.WithValue(ctx, sessionKey{}, req.SessionID)
	}
	if rt.client != nil {
		reply, err := rt.client.Stream(ctx, req, emit)
		if !rt.mayHaveExpired(reply, err) {
			return reply, err
		}
	}
	client, err := r.newClient(ctx, rt)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	rt.cache[rt.key] = client
	r.mu.Unlock()
	return client.Stream(ctx, req, emit)
}

func (r *Registry) route(m *loop.Model) (*route, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p, err := r.requireLocked(m.Provider)
	if err != nil {
		return nil, err
	}
	current, err := p.pick(m.ID, "")
	if err != nil {
		return nil, err
	}
	return r.routeToLocked(p, current), nil
}

func (r *Registry) routeToLocked(p *provider, m *loop.Model) *route {
	r.warnOnceLocked(p.ignoredURL(m))
	rt := &route{provider: *p, model: m, headers: map[string]string{}, cache: r.clients, key: clientKey{provider: p.id}}
	definition, _ := findEntry(p.entry.Models, m.ID)
	override := p.entry.ModelOverrides[m.ID]
	for _, headers := range []map[string]string{p.entry.Headers, definition.Headers, override.Headers} {
		for name, value := range headers {
			rt.headers[http.CanonicalHeaderKey(name)] = value
		}
	}
	if p.ranksLast || len(definition.Headers)+len(override.Headers) > 0 {
		rt.key.model = m.ID
	}
	rt.client = r.clients[rt.key]
	return rt
}

// finish returns req, or a copy with what only the registry knows.
func (rt *route) finish(req *loop.Request) *loop.Request {
	entry := rt.provider.entry
	definition, _ := findEntry(entry.Models, rt.model.ID)
	level := cmp.Or(req.ThinkingLevel, "off")
	compat := withSampling(req.Model.Compat, definition.SamplingParamsByLevel[level])
	compat = withSampling(compat, entry.ModelOverrides[rt.model.ID].SamplingParamsByLevel[level])
	if req.Model.BaseURL == rt.model.BaseURL && bytes.Equal(req.Model.Compat, compat) {
		return req
	}
	req = new(*req)
	req.Model = new(*req.Model)
	req.Model.Compat = compat
	// A key goes only where its provider is now, whatever an older copy of the model says.
	req.Model.BaseURL = rt.model.BaseURL
	return req
}

// mayHaveExpired reports whether the server refused what a command printed, which is then worth running again.
func (rt *route) mayHaveExpired(reply *loop.Message, err error) bool {
	refusal, ok := errors.AsType[*loop.ProviderError](err)
	if !ok || reply != nil && len(reply.Content) > 0 {
		return false
	}
	awsRefusal := refusal.Status == http.StatusForbidden && rt.provider.id == bedrockID
	return (refusal.Status == http.StatusUnauthorized || awsRefusal) && rt.runsCommand()
}

func (rt *route) runsCommand() bool {
	values := slices.AppendSeq([]string{rt.provider.keySource().value}, maps.Values(rt.headers))
	return slices.ContainsFunc(values, settings.IsCommand)
}

func (r *Registry) newClient(ctx context.Context, rt *route) (*wire.Client, error) {
	p := &rt.provider
	key, err := p.key(ctx)
	if err != nil {
		return nil, err
	}
	r.config.Secrets.Add(key)
	client := &wire.Client{
		APIKey:          key,
		Headers:         map[string]string{},
		IdleTimeout:     cmp.Or(r.config.Settings.HTTPIdleTimeout, -1), // the client spells "none" as negative
		ThinkingBudgets: r.config.Settings.ThinkingBudgets,
		LongCache:       p.getenv("PI_CACHE_RETENTION") == "long",
		Warn:            r.config.Note,
		Memory:          &r.lessons,
	}
	if err := p.adapt(client, rt.model, r.config.Secrets); err != nil {
		return nil, err
	}
	for name, value := range rt.headers {
		client.Headers[name], err = p.resolve(ctx, value)
		if err != nil {
			return nil, fmt.Errorf("cannot use the header %s for %s from models.json: %w", name, p.id, err)
		}
		r.config.Secrets.AddNamed(name, client.Headers[name])
	}
	if p.entry.AuthHeader && key != "" {
		client.Headers["Authorization"] = "Bearer " + key
	}
	return client, nil
}

// useProxy applies the setting httpProxy where net/http looks for it, unless
// the environment already names a proxy.
func useProxy(proxy string) error {
	for _, names := range [][2]string{{"HTTP_PROXY", "http_proxy"}, {"HTTPS_PROXY", "https_proxy"}} {
		if proxy == "" || os.Getenv(names[0]) != "" || os.Getenv(names[1]) != "" {
			continue
		}
		if err := os.Setenv(names[0], proxy); err != nil {
			return fmt.Errorf("settings.json: httpProxy: %w", err)
		}
	}
	return nil
}
