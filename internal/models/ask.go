package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"tau/internal/discover"
	"tau/loop"
	wire "tau/loop/provider"
)

const (
	// askTimeout bounds one round of questions to a server.
	askTimeout = 2 * time.Second
	// loadTimeout is how long Ollama itself waits for a model to load.
	loadTimeout = 5 * time.Minute
	// maxDescribed bounds the models whose details are asked for in one round.
	maxDescribed = 64
	// maxAttempts is how often a server is asked for a window that it does not tell.
	maxAttempts = 3
	// Below smallWindow, the tools and one file leave no room for the work.
	smallWindow = 8192
	// A conversation under harmlessTokens fits any window, so it needs no question.
	harmlessTokens = 2000
)

// leavesToServer reports whether p's server is the one to say what there is to
// know of a model, or for "" which models there are.
func (p *provider) leavesToServer(id string) bool {
	if p.hosted() || p.entry.API == wire.APIGemini {
		return false
	}
	definition, defined := findEntry(p.entry.Models, id)
	if id == "" {
		return len(p.entry.Models) == 0 || p.local
	}
	return !defined || definition.ContextWindow == nil
}

// isChosen reports whether the user has pointed tau at p's server in any way.
func (p *provider) isChosen() bool {
	return p.chosen.named || p.entry.id != "" || p.getenv(p.urlVariable) != ""
}

// nameLocked notes that the user chose a model of p, or its default for "", and
// asks a server that no file describes.
func (r *Registry) nameLocked(p *provider, id string) {
	p.chosen.named = true
	if id == "" && len(p.entry.Models) > 0 {
		id = p.defaultID()
	}
	if p.local || len(p.entry.Models) == 0 {
		r.askLocked(p, id)
	}
}

// askChosenLocked asks each server that the user has set up for its models.
func (r *Registry) askChosenLocked() {
	for _, p := range r.providers {
		if !p.hosted() && p.isChosen() {
			r.askLocked(p, "")
		}
	}
}

// askLocked has p's server list its models, once, and describe the one with
// that id, or all for "". A failure leaves things as they were.
func (r *Registry) askLocked(p *provider, id string) {
	if !p.leavesToServer(id) {
		return
	}
	if p.served == nil {
		server, err := r.serverLocked(p, id)
		if err != nil {
			return // a request would fail for the same reason, and say so
		}
		p.served = r.listLocked(p.serverNameAt(server.BaseURL), server, id != "")
	}
	p.served.describe(id)
}

func (r *Registry) serverLocked(p *provider, id string) (discover.Server, error) {
	m := cmp.Or(p.model(id), p.addressed(p.unlistedModel(modelEntry{ID: id})))
	if err := p.unreachable(m); err != nil {
		return discover.Server{}, err
	}
	rt := r.routeToLocked(p, m)
	client := rt.client
	if client == nil {
		var err error
		client, err = r.newClient(context.Background(), rt)
		if err != nil {
			return discover.Server{}, err
		}
	}
	// Keeping it saves running a command again. Otherwise the first request makes
	// its own, when more is known of which words are no secret.
	if rt.runsCommand() {
		r.clients[rt.key] = client
	}
	header := http.Header{}
	if client.APIKey != "" {
		header.Set("Authorization", "Bearer "+client.APIKey)
	}
	for name, value := range client.Headers {
		header.Del(name)
		if value != "" {
			header.Set(name, value)
		}
	}
	return discover.Server{BaseURL: m.BaseURL, Header: header, Kind: p.kind()}, nil
}

func (r *Registry) listLocked(name string, server discover.Server, optional bool) *served {
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	models, err := server.List(ctx)
	s := &served{
		server: server, models: models,
		position: map[string]int{}, described: map[string]bool{}, attempts: map[string]int{},
	}
	for i, m := range models {
		s.position[m.ID] = i
	}
	if err == nil {
		return s
	}
	timedOut := ctx.Err() != nil
	if timedOut {
		err = fmt.Errorf("it did not answer within %v", askTimeout)
	}
	s.problem = fmt.Errorf("cannot list the models of %s: %w", name, err)
	// Many servers have no list, and the request will tell of one that is down.
	if optional && (timedOut || errors.Is(err, discover.ErrTooLarge)) {
		r.warnOnceLocked(s.problem.Error())
	}
	return s
}

// describe asks for the details of the model with that id, or of all for "".
func (s *served) describe(id string) {
	wanted := []*discover.Model{s.find(id)}
	if id == "" {
		for i := range min(len(s.models), maxDescribed) {
			wanted = append(wanted, &s.models[i])
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	var asking sync.WaitGroup
	turns := make(chan struct{}, 4)
	for _, m := range wanted {
		if m == nil || s.described[m.ID] {
			continue
		}
		turns <- struct{}{}
		if ctx.Err() != nil {
			break
		}
		s.described[m.ID] = true
		asking.Go(func() {
			*m, _ = s.server.Describe(ctx, *m) // after a failure, m is as the list had it
			<-turns
		})
	}
	asking.Wait()
}

func (p *provider) serverName() string { return p.serverNameAt(p.served.server.BaseURL) }

// serverNameAt leaves out the parts of an address that may hold a key.
func (p *provider) serverNameAt(baseURL string) string {
	address, err := url.Parse(baseURL)
	switch {
	case err != nil:
		return p.id
	case strings.HasPrefix(p.id, CustomProvider):
		return "the server at " + address.Host
	}
	return p.id + " at " + address.Host
}

// Prepare returns model with the window that its server really gives it, for a
// conversation of about that many tokens. A local server may have to load the
// model first, so call it with no lock held. It returns model itself if there is
// nothing new.
func (r *Registry) Prepare(ctx context.Context, model *loop.Model, tokens int) *loop.Model {
	r.mu.Lock()
	p := r.lookUpLocked(model.Provider)
	if p == nil || !p.leavesToServer(model.ID) || p.entry.ModelOverrides[model.ID].ContextWindow != nil {
		r.mu.Unlock()
		return model
	}
	before := p.served.window(model.ID)
	// The server may have been down, or the model not yet installed, when it was asked.
	if p.served != nil && !p.served.lists(model.ID) && tokens > harmlessTokens && p.relists < maxAttempts {
		p.relists++
		p.served = nil
	}
	if p.local || tokens > harmlessTokens {
		r.askLocked(p, model.ID)
	}
	s := p.served
	guess, unsettled := s.startToSettle(model.ID)
	r.mu.Unlock()

	settled := guess
	if unsettled {
		loading, cancel := context.WithTimeout(ctx, loadTimeout)
		defer cancel()
		settled, _ = s.server.Settle(loading, guess) // after a failure, the guess stays
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	told := s.find(model.ID)
	if told == nil {
		return model
	}
	if unsettled {
		*told = settled
	}
	if !told.Unsettled && told.Window > 0 && told.Window < smallWindow {
		r.warnOnceLocked(fmt.Sprintf("%s has a window of only %d tokens, too few for most work: %s",
			model.ID, told.Window, s.server.Remedy()))
	}
	if told.Window == before {
		return model
	}
	return cmp.Or(p.model(model.ID), model)
}

// startToSettle returns the server's entry for id, and whether its window is a
// guess that is worth another attempt.
func (s *served) startToSettle(id string) (discover.Model, bool) {
	told := s.find(id)
	if told == nil || !told.Unsettled || s.attempts[told.ID] >= maxAttempts {
		return discover.Model{}, false
	}
	s.attempts[told.ID]++
	return *told, true
}
