package models

import (
	"cmp"
	"fmt"

	"tau/loop"
)

// Default returns the model of the settings, else the default model of the first
// provider that has a key. A local server counts only if models.json lists a
// model for it. The setting enabledModels is for [Registry.Scope].
func (r *Registry) Default() (*loop.Model, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m, settingErr := r.defaultFromSettingsLocked()
	if m != nil {
		return m, nil
	}
	m = r.firstUsableLocked()
	if m != nil && settingErr != nil {
		r.config.Warn(fmt.Sprintf("using %s/%s, not the default model in settings.json: %v", m.Provider, m.ID, settingErr))
	}
	if m != nil {
		return m, nil
	}
	if settingErr != nil {
		return nil, fmt.Errorf("the default model in settings.json cannot be used: %w", settingErr)
	}
	return nil, r.noModelLocked()
}

// firstUsableLocked returns the default model of the first provider that is set
// up, or nil. One that has only a token variable comes after all others, since
// that is often set for another program.
func (r *Registry) firstUsableLocked() *loop.Model {
	var byToken *loop.Model
	for _, p := range r.providers {
		if !p.hosted() && len(p.entry.Models) == 0 || !p.hasKey() {
			continue
		}
		if p.local {
			r.nameLocked(p, "")
		}
		m, err := p.pick("", "")
		switch {
		case err != nil || p.checkRoute(m) != nil:
		case p.hasOnlyToken():
			byToken = cmp.Or(byToken, m)
		default:
			return m
		}
	}
	return byToken
}

func (p *provider) hasOnlyToken() bool {
	return p.tokenVariable != "" && p.keySource().origin == p.tokenVariable && p.getenv(p.keyVariable()) == ""
}

// defaultFromSettingsLocked returns nil and no error if the settings name no model.
func (r *Registry) defaultFromSettingsLocked() (*loop.Model, error) {
	providerID, id := r.config.Settings.DefaultProvider, r.config.Settings.DefaultModel
	if providerID == "" && id == "" {
		return nil, nil
	}
	if providerID == "" {
		found, err := r.locateLocked(Choice{Model: id})
		if err != nil {
			return nil, err
		}
		if found.thinking != "" {
			r.config.Warn("settings.json: the level in defaultModel has no effect; set defaultThinkingLevel")
		}
		providerID, id = found.provider.id, found.id
	}
	p := r.lookUpLocked(providerID)
	unlisted := p != nil && id != "" && p.model(id) == nil
	m, err := r.usableLocked(providerID, id, r.config.Settings.ModelThinkingLevels[providerID+"/"+id])
	if err == nil && unlisted {
		r.warnOfUnlisted(p, m)
	}
	return m, err
}
