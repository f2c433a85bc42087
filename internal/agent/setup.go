package agent

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"tau/internal/models"
	"tau/internal/sessions"
	"tau/loop"
)

// A setup is the restrictions that flags put on the latest run. The session records it,
// so that a later process which resumes the session without those flags does not silently lift them.
type setup struct {
	Tools    []string           `json:"tools,omitzero"`     // nil unless a flag or a client chose them
	Gateways map[string]gateway `json:"gateways,omitempty"` // by provider, over all runs
}

// A gateway is a server that was used in place of a provider's own.
type gateway struct {
	Host  string `json:"host"`  // not the whole address, which may hold a key
	SetBy string `json:"setBy"` // the flag or the variable
}

// A savedSetup is the latest setup in a session.
type savedSetup struct {
	setup
	isStale bool // its entry is damaged or on another branch, so the active branch needs a new one
}

func (a *Agent) savedSetupLocked() *savedSetup {
	if a.history.setup != nil {
		return a.history.setup
	}
	saved := new(savedSetup)
	a.history.setup = saved
	if entry, onBranch := a.session.LatestCustom(sessions.TypeSetup); entry != nil {
		err := json.Unmarshal(entry.Data, &saved.setup)
		if err != nil {
			a.config.Warn(fmt.Sprintf("the session's entry %s does not say which tools and server it had: %v", entry.ID, err))
		}
		saved.isStale = err != nil || !onBranch
	}
	return saved
}

// checkGatewayLocked refuses to send a conversation that has gone through a gateway
// to any other address, unless the user has named that address.
func (a *Agent) checkGatewayLocked(model *loop.Model) error {
	provider := a.history.Provider // the selected model may only be a substitute for the session's
	if model != nil && (a.config.Model != nil || provider == "") {
		provider = model.Provider
	}
	used, found := a.savedSetupLocked().Gateways[provider]
	if !found || a.config.Replay != nil {
		return nil
	}
	if model != nil && model.Provider == provider {
		setBy := a.config.Models.RedirectedBy(provider)
		if setBy == "--base-url" || setBy == used.SetBy || hostOf(model) == used.Host {
			return nil
		}
	}
	return fmt.Errorf("this session reached %.80s through %.200s, set by %.80s, which is not given now; "+
		"give it again, or name the address to use with --provider and --base-url", provider, used.Host, used.SetBy)
}

func hostOf(model *loop.Model) string {
	address, err := url.Parse(model.BaseURL)
	if err != nil {
		return ""
	}
	return address.Host
}

// inheritToolsLocked compares the tools with those of the session's previous run. A run that
// resumes with no new prompt keeps that run's tools, unless the flags choose others.
// For a new prompt, the user is told of any tools that are new.
func (r *run) inheritToolsLocked() {
	switch before := r.savedSetupLocked().Tools; {
	case before == nil || r.chosenTools != nil:
	case r.input.Message != nil:
		more := slices.DeleteFunc(namesOf(r.activeToolsLocked()), func(name string) bool { return slices.Contains(before, name) })
		if len(more) > 0 {
			r.config.Note("this run has tools that the session's last did not: " + strings.Join(more, ", ") + "; --tools chooses them")
		}
	case !r.config.Tools.IsGiven():
		r.inheritedTools = before
	}
}

// recordSetupLocked saves the setup of the next request, if it differs from the one that is saved.
func (r *run) recordSetupLocked() error {
	saved := r.savedSetupLocked()
	now := setup{Tools: r.inheritedTools, Gateways: saved.Gateways}
	if r.config.Tools.IsGiven() || r.chosenTools != nil {
		now.Tools = namesOf(r.activeToolsLocked())
	}
	// A server that --base-url names alone has no other address, so it needs no record.
	if model := r.selected.model; model != nil && r.config.Replay == nil && model.Provider != models.CustomProvider {
		if setBy := r.config.Models.RedirectedBy(model.Provider); setBy != "" && r.checkGatewayLocked(model) == nil {
			now.Gateways = map[string]gateway{}
			maps.Copy(now.Gateways, saved.Gateways)
			now.Gateways[model.Provider] = gateway{Host: hostOf(model), SetBy: setBy}
		}
	}
	if !saved.isStale && reflect.DeepEqual(now, saved.setup) {
		return nil
	}
	err := r.recordLocked(sessions.TypeSetup, now)
	if err == nil {
		*saved = savedSetup{setup: now}
	}
	return err
}
