package models

import (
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
// headers of its own. It is replaced when a key may have changed.
type clientCache map[clientKey]*wire.Client

type clientKey struct{ providerID, model string }

// A route is how one request reaches its model. It is a copy, so that a key
// command can run without the registry's lock.
type route struct {
	provider provider
	baseURL  string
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
	// A key goes only where its provider is now, whatever an older copy of the
	// model says.
	if req.Model.BaseURL != rt.baseURL {
		req = new(*req)
		req.Model = new(*req.Model)
		req.Model.BaseURL = rt.baseURL
	}
	if rt.client != nil {
		reply, err := rt.client.Stream(ctx, req, emit)
		// What a command printed may have expired: run it again, once.
		refused, ok := errors.AsType[*loop.ProviderError](err)
		if !ok || refused.Status != http.StatusUnauthorized || reply != nil && len(reply.Content) > 0 || !rt.runsCommand() {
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
	rt := &route{provider: *p, baseURL: current.BaseURL, headers: map[string]string{}, cache: r.clients, key: clientKey{providerID: p.id}}
	definition, _ := findEntry(p.entry.Models, m.ID)
	for i, headers := range []map[string]string{p.entry.Headers, definition.Headers, p.entry.ModelOverrides[m.ID].Headers} {
		for name, value := range headers {
			rt.headers[http.CanonicalHeaderKey(name)] = value
			if i > 0 {
				rt.key.model = m.ID
			}
		}
	}
	rt.client = r.clients[rt.key]
	return rt, nil
}

func (rt *route) runsCommand() bool {
	key, _ := rt.provider.keySource()
	return settings.IsCommand(key) || slices.ContainsFunc(slices.Collect(maps.Values(rt.headers)), settings.IsCommand)
}

func (r *Registry) newClient(ctx context.Context, rt *route) (*wire.Client, error) {
	p := &rt.provider
	key, err := p.key(ctx)
	if err != nil {
		return nil, err
	}
	r.config.Secrets.Add(key)
	headers := map[string]string{}
	for name, value := range rt.headers {
		headers[name], err = p.resolve(ctx, value)
		if err != nil {
			return nil, fmt.Errorf("cannot use the header %s for %s from models.json: %w", name, p.id, err)
		}
		r.config.Secrets.AddNamed(name, headers[name])
	}
	if p.entry.AuthHeader && key != "" {
		headers["Authorization"] = "Bearer " + key
	}
	return &wire.Client{
		APIKey:          key,
		Headers:         headers,
		IdleTimeout:     cmp.Or(r.config.Settings.HTTPIdleTimeout, -1), // the client spells "none" as negative
		ThinkingBudgets: r.config.Settings.ThinkingBudgets,
		LongCache:       p.getenv("PI_CACHE_RETENTION") == "long",
		Warn:            r.config.Warn,
	}, nil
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
