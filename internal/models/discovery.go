package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"tau/internal/text/format"
	"tau/loop"
	"tau/loop/provider"
)

const (
	// discoveryTimeout bounds each round of requests for model lists and details.
	discoveryTimeout = 2 * time.Second
	// loadTimeout is how long Ollama itself waits for a model to load.
	loadTimeout = 5 * time.Minute
	// maxDescribed bounds the models whose details are asked for in one round.
	maxDescribed = 64
)

// needsDiscovery reports whether p's server must be asked about the model with that id.
// For "", it reports whether the server must be asked which models it has.
func (p *providerInfo) needsDiscovery(id string) bool {
	if p.hosted() || p.entry.API == provider.APIGemini {
		return false
	}
	if id == "" {
		return p.usesServersList()
	}
	return p.entry.definition(id).ContextWindow == nil
}

// markChosenLocked records that the user chose a model of p, or its default for "".
// If no file describes the provider's models, it asks the server.
func (r *Registry) markChosenLocked(p *providerInfo, id string) {
	p.chosen.named = true
	if id == "" && len(p.entry.Models) > 0 {
		id = p.defaultID()
	}
	if p.usesServersList() {
		r.discoverLocked(context.Background(), p, id)
	}
}

// discoverChosenLocked asks each server that the user has pointed tau at, in any way, for its models.
func (r *Registry) discoverChosenLocked() {
	for _, p := range r.providers {
		if p.chosen.named || p.entry.id != "" || p.variable(p.urlVariable) != "" {
			r.discoverLocked(context.Background(), p, "")
		}
	}
}

// withoutLock releases the caller's lock for as long as wait takes, at most limit.
func (r *Registry) withoutLock(ctx context.Context, limit time.Duration, wait func(context.Context)) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	r.mu.Unlock()
	defer r.mu.Lock()
	wait(ctx)
}

// discoverLocked has p's server list its models, once, and describe the one with that
// id, or all for "". It releases the lock while it waits. A failure leaves things
// as they were.
func (r *Registry) discoverLocked(ctx context.Context, p *providerInfo, id string) {
	if !p.needsDiscovery(id) {
		return
	}
	if p.served == nil {
		r.listLocked(ctx, p, id)
	}
	if p.served != nil {
		r.describeLocked(ctx, p.served, id)
	}
}

// listLocked asks p's server for its models, and stores the list or the reason that there is none in p.served.
func (r *Registry) listLocked(ctx context.Context, p *providerInfo, id string) {
	m := p.model(id)
	if p.checkReachable(m) != nil {
		return // a request would fail for the same reason, and say so
	}
	var client *provider.Client
	var err error
	snapshot := new(*p)
	r.withoutLock(ctx, loadTimeout, func(ctx context.Context) { client, err = r.newClient(ctx, snapshot, m, "") })
	if err != nil {
		return
	}
	snapshot.commands.wereSent.Store(true)

	address, _ := url.Parse(m.BaseURL) // checkReachable has checked it
	server := &localServer{address: address, header: headerOf(client), kind: p.kind()}
	r.withoutLock(ctx, discoveryTimeout, func(ctx context.Context) { err = server.list(ctx) })
	if ctx.Err() != nil || p.served != nil {
		return // the caller has given up, or another was quicker
	}
	p.served = server
	if err == nil {
		return
	}
	timedOut := errors.Is(err, context.DeadlineExceeded)
	if timedOut {
		err = fmt.Errorf("it did not answer within %v", discoveryTimeout)
	}
	p.served.problem = fmt.Errorf("cannot list the models of %s: %w", p.serverName(), err)
	// Many servers have no list, and the request will tell of one that is down.
	if id != "" && (timedOut || errors.Is(err, errListTooLarge)) {
		r.warnOnceLocked(p.served.problem.Error())
	}
}

// headerOf returns the credentials and headers that client sends.
func headerOf(client *provider.Client) http.Header {
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"tau"}}
	if client.APIKey != "" {
		header.Set("Authorization", "Bearer "+client.APIKey)
	}
	for name, value := range client.Headers {
		header.Del(name)
		if value != "" {
			header.Set(name, value)
		}
	}
	return header
}

// describeLocked asks for the details of the model with that id, or of the first few for "".
func (r *Registry) describeLocked(ctx context.Context, s *localServer, id string) {
	var wanted []servedModel
	if id == "" {
		wanted = s.models[:min(len(s.models), maxDescribed)]
	} else if m := s.find(id); m != nil {
		wanted = []servedModel{*m}
	}
	wanted = filter(wanted, func(m servedModel) bool { return !m.described })
	if len(wanted) == 0 {
		return
	}
	r.withoutLock(ctx, discoveryTimeout, func(ctx context.Context) { s.describeAll(ctx, wanted) })
	for _, m := range wanted {
		if known := s.find(m.id); ctx.Err() == nil && !known.described {
			*known = m
		}
	}
}

// describeAll adds the details to as many of the models as there is time to ask about.
func (s *localServer) describeAll(ctx context.Context, models []servedModel) {
	var group sync.WaitGroup
	slots := make(chan struct{}, 4)
	for i := range models {
		slots <- struct{}{}
		models[i].described = ctx.Err() == nil
		group.Go(func() {
			s.describe(ctx, &models[i])
			<-slots
		})
	}
	group.Wait()
}

// serverName names p's server in a message, without the parts of its address that may hold a key.
func (p *providerInfo) serverName() string {
	if IsCustom(p.id) {
		return "the server at " + p.served.address.Host
	}
	return p.id + " at " + p.served.address.Host
}

const (
	// maxAttempts is how often a server is asked for a window that it does not tell.
	maxAttempts = 3
	// Below smallWindow, the tools and one file leave no room for the work.
	smallWindow = 8192
	// A conversation under alwaysFitsTokens fits any window, so the server need not be asked.
	alwaysFitsTokens = 2000
)

// Prepare returns model with the window that its server really gives it, for a
// conversation of about that many tokens. A local server may have to load the
// model first, so call it with no lock held. It returns model itself if there is
// nothing new.
func (r *Registry) Prepare(ctx context.Context, model *loop.Model, tokens int) *loop.Model {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.lookUpLocked(model.Provider)
	if p == nil || !p.needsDiscovery(model.ID) || p.entry.ModelOverrides[model.ID].ContextWindow != nil {
		return model
	}
	// The server may have been down, or the model not yet installed, when it was asked.
	if p.served != nil && !p.served.lists(model.ID) && tokens > alwaysFitsTokens && p.listRetries < maxAttempts {
		p.listRetries++
		p.served = nil
	}
	if p.local || tokens > alwaysFitsTokens {
		r.discoverLocked(ctx, p, model.ID)
	}
	s := p.served
	reported := s.find(model.ID)
	if reported == nil {
		return model
	}
	if reported.windowIsGuess && reported.attempts < maxAttempts {
		reported.attempts++
		confirmed := *reported
		r.withoutLock(ctx, loadTimeout, func(ctx context.Context) { s.confirmWindow(ctx, &confirmed) })
		*reported = confirmed
	}
	if !reported.windowIsGuess && reported.window > 0 && reported.window < smallWindow {
		r.warnOnceLocked(fmt.Sprintf("%s has a window of only %d tokens, too few for most work: %s",
			model.ID, reported.window, s.windowAdvice()))
	}
	current := p.model(model.ID)
	if current.ContextWindow == model.ContextWindow && slices.Equal(current.Input, model.Input) {
		return model
	}
	return current
}

// kind returns the program that p's server runs, if that is known.
func (p *providerInfo) kind() serverKind {
	switch {
	case p.id == ollamaID:
		return kindOllama
	case p.id == llamaCppID:
		return kindLlamaCpp
	case p.served != nil:
		return p.served.kind
	}
	return ""
}

// NeedsPlainSchemas reports whether the model's server is known to be Ollama or llama.cpp, which
// misread parts of a tool's schema without saying so.
func (r *Registry) NeedsPlainSchemas(model *loop.Model) bool {
	kind := r.snapshot(model.Provider).kind()
	return kind == kindOllama || kind == kindLlamaCpp
}

// applyDiscovered describes m as its server does.
func (p *providerInfo) applyDiscovered(m *loop.Model) {
	// The switches of a provider in models.json are the user's, and must not change in mid-conversation.
	if p.local && p.kind() != "" {
		m.Compat = fmt.Appendf(nil, `{"vendor":%q}`, p.kind())
	}
	reported := p.served.find(m.ID)
	// A server of no known kind may be a gateway that bills.
	m.Cost.Free = p.local && p.kind() != "" && (reported == nil || !reported.remote)
	if reported == nil && p.local || reported != nil && reported.images {
		m.Input = []string{"text", "image"}
	}
	if reported == nil {
		return
	}
	m.ContextWindow = cmp.Or(reported.window, m.ContextWindow)
	m.MaxTokens = min(m.MaxTokens, m.ContextWindow)
	if !p.usesServersList() {
		return
	}
	m.Reasoning = reported.thinks
	if reported.thinks && p.kind() == kindOllama && m.API == provider.APIChat {
		m.ThinkingLevelMap = map[string]*string{"off": new("none"), "minimal": nil}
	}
}

// noDefaultError is the error for a provider that was named without a model.
func (p *providerInfo) noDefaultError() error {
	ids := p.served.chatIDs()
	switch {
	case p.served == nil:
		return fmt.Errorf("provider %s has no default model: name one with --model", p.id)
	case p.served.problem != nil:
		return fmt.Errorf("%w; name one with --model", p.served.problem)
	case len(ids) == 0:
		return fmt.Errorf("%s has no model that can chat: install one, or name one with --model", p.serverName())
	}
	const mostShown = 20
	shown := format.List(ids, mostShown, func(id string) string { return id })
	return fmt.Errorf("%s has several models, so name one with --model: %s", p.serverName(), shown)
}
