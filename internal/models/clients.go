package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"tau/internal/settings"
	"tau/loop"
	"tau/loop/provider"
)

// Stream implements [loop.Provider]. The first request to a provider runs its key command, if it has one.
// If the server later rejects what that printed, the command is run again, in case it prints a fresh key.
func (r *Registry) Stream(ctx context.Context, req *loop.Request, emit func(loop.Delta)) (*loop.Message, error) {
	p, current, err := r.current(req.Model)
	if err != nil {
		return nil, err
	}
	req = new(*req)
	req.Model = new(*req.Model)
	// A key goes only where its provider is now, whatever an older copy of the model says.
	req.Model.BaseURL = current.BaseURL
	for _, entry := range []modelEntry{p.entry.definition(current.ID), p.entry.ModelOverrides[current.ID]} {
		req.Model.Compat = withSampling(req.Model.Compat, entry.SamplingParamsByLevel[cmp.Or(req.ThinkingLevel, "off")])
	}
	send := func() (*loop.Message, error) {
		client, err := r.newClient(ctx, p, current, req.SessionID)
		if err != nil {
			return nil, err
		}
		return client.Stream(ctx, req, emit)
	}
	mayHaveExpired := p.commands.wereSent.Swap(true)
	reply, err := send()
	if mayHaveExpired && p.rejectsKey(reply, err) && p.runsCommand(current) {
		p.commands.byCommand.Clear()
		return send()
	}
	return reply, err
}

// RunKeyCommands runs the commands that print m's key and headers, unless they have run. Calling it
// before a request is built lets the caller mask what they print in that request too.
func (r *Registry) RunKeyCommands(ctx context.Context, m *loop.Model) error {
	if !r.snapshot(m.Provider).runsCommand(m) {
		return nil
	}
	p, current, err := r.current(m)
	if err != nil {
		return nil // the request will report the error
	}
	_, err = r.newClient(ctx, p, current, "")
	return err
}

// current returns m as it is defined now, and its provider. The provider is a copy, so that a key
// command can run without the registry's lock.
func (r *Registry) current(m *loop.Model) (*providerInfo, *loop.Model, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p, err := r.requireLocked(m.Provider)
	if err != nil {
		return nil, nil, err
	}
	r.warnOnceLocked(p.ignoredURLWarning(m))
	m, err = p.pick(m.ID, "")
	return new(*p), m, err
}

// rejectsKey reports whether a request failed for its credentials, before any of the reply had arrived.
func (p *providerInfo) rejectsKey(reply *loop.Message, err error) bool {
	refusal, ok := errors.AsType[*loop.ProviderError](err)
	if !ok || reply != nil && len(reply.Content) > 0 {
		return false
	}
	return refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusForbidden && p.id == bedrockID
}

func (p *providerInfo) runsCommand(m *loop.Model) bool {
	values := slices.AppendSeq([]string{p.keySource().value}, maps.Values(p.headersFor(m)))
	return slices.ContainsFunc(values, settings.IsCommand)
}

// headersFor returns the headers that models.json gives for m, still to be resolved.
func (p *providerInfo) headersFor(m *loop.Model) map[string]string {
	all := map[string]string{}
	for _, entry := range []modelEntry{{Headers: p.entry.Headers}, p.entry.definition(m.ID), p.entry.ModelOverrides[m.ID]} {
		for name, value := range entry.Headers {
			all[http.CanonicalHeaderKey(name)] = value
		}
	}
	return all
}

// newClient makes the client for one request. All clients share their connections and what they learn of a server.
// It resolves the key and the headers, which may run commands, and registers them as secrets.
func (r *Registry) newClient(ctx context.Context, p *providerInfo, m *loop.Model, sessionID string) (*provider.Client, error) {
	key, err := p.key(ctx)
	if err != nil {
		p.commands.byCommand.Clear() // a command may print a better key next time
		return nil, err
	}
	r.config.Secrets.Add(key)
	client := &provider.Client{
		APIKey:          key,
		Headers:         map[string]string{},
		IdleTimeout:     cmp.Or(r.config.Settings.HTTPIdleTimeout, -1), // the client spells "none" as negative
		ThinkingBudgets: r.config.Settings.ThinkingBudgets,
		LongCache:       p.getenv("PI_CACHE_RETENTION") == "long",
		HTTPClient:      httpClient(),
		Warn:            r.config.Note,
		Memory:          &r.memory,
	}
	if err := p.adaptClient(client, m, sessionID); err != nil {
		p.commands.byCommand.Clear()
		return nil, err
	}
	for name, value := range p.headersFor(m) {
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

// adaptClient makes client send its key and its requests as p wants them, where that differs from the API's vendor.
func (p *providerInfo) adaptClient(client *provider.Client, m *loop.Model, sessionID string) error {
	switch {
	case p.cloud != nil:
		if err := p.cloud.adapt(p, client, m); err != nil {
			return fmt.Errorf("provider %s: %w", p.id, err)
		}
	case !p.hosted():
	case p.usesToken():
		client.KeyHeader = "Authorization"
	case p.id == "cloudflare-ai-gateway":
		client.KeyHeader = "Cf-Aig-Authorization"
	case p.id == "nvidia":
		client.Headers["Nvcf-Poll-Seconds"] = "3600" // or a slow reply turns into a ticket to poll
	case strings.HasPrefix(p.id, "opencode"):
		client.Headers["X-Opencode-Session"] = sessionID // it routes by conversation
	}
	return nil
}
