package agent

import (
	"cmp"
	"fmt"
	"slices"

	"tau/internal/models"
	"tau/jsonl/session"
	"tau/loop"
)

// This file keeps the model and thinking level, which a session remembers.

// AvailableModels returns the models that can be used now, the current one included.
func (a *Agent) AvailableModels() []*loop.Model {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.available()
}

// SetModel switches the model. A run uses it from its next request.
func (a *Agent) SetModel(provider, id string) (*loop.Model, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	model := a.model
	if !a.isCurrent(&loop.Model{Provider: provider, ID: id}) {
		var err error
		if model, err = a.config.Models.Find(provider, id); err != nil {
			return nil, err
		}
		if err := a.config.Models.CheckKey(model); err != nil {
			return nil, err
		}
	}
	return model, a.switchTo(models.Scoped{Model: model})
}

// Cycled is the data of cycle_model.
type Cycled struct {
	Model         *loop.Model `json:"model"`
	ThinkingLevel string      `json:"thinkingLevel"`
	IsScoped      bool        `json:"isScoped"`
}

// CycleModel switches to the next model, or returns nil if there is no other.
func (a *Agent) CycleModel() (*Cycled, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	ring := a.scope()
	scoped := len(ring) > 0
	if !scoped {
		for _, model := range a.available() {
			ring = append(ring, models.Scoped{Model: model})
		}
	}
	current := slices.IndexFunc(ring, func(s models.Scoped) bool { return a.isCurrent(s.Model) })
	if len(ring) == 0 || len(ring) == 1 && current == 0 {
		return nil, nil
	}
	err := a.switchTo(ring[(current+1)%len(ring)])
	return &Cycled{a.model, a.thinking, scoped}, err
}

// ThinkingLevels returns the levels of the current model.
func (a *Agent) ThinkingLevels() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.modelOrNone().ThinkingLevels()
}

// SetThinkingLevel sets the level, or the nearest that the model has.
func (a *Agent) SetThinkingLevel(level string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.think(level)
}

// CycleThinkingLevel steps to the next level, or returns "" if the model does not think.
func (a *Agent) CycleThinkingLevel() (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.modelOrNone().Reasoning {
		return "", nil
	}
	levels := a.model.ThinkingLevels()
	err := a.think(levels[(slices.Index(levels, a.thinking)+1)%len(levels)])
	return a.thinking, err
}

func (a *Agent) provider() loop.Provider {
	if a.config.Replay != nil {
		return a.config.Replay
	}
	return a.config.Models
}

// The rest of this file needs the lock.

func (a *Agent) modelOrNone() *loop.Model { return cmp.Or(a.model, &loop.Model{}) }

func (a *Agent) isCurrent(model *loop.Model) bool {
	return a.model != nil && a.model.Provider == model.Provider && a.model.ID == model.ID
}

// checkModel says why the model cannot be asked, or returns nil.
func (a *Agent) checkModel() error {
	if a.config.Replay != nil {
		return nil
	}
	return a.config.Models.CheckKey(a.model)
}

func (a *Agent) available() []*loop.Model {
	available := a.config.Models.Available()
	if a.model != nil && a.checkModel() == nil && !slices.ContainsFunc(available, a.isCurrent) {
		available = append(available, a.model)
	}
	return available
}

func (a *Agent) scope() []models.Scoped {
	patterns := a.config.Scope
	if patterns == nil {
		patterns = a.workspace.Settings.EnabledModels
	}
	if len(patterns) == 0 {
		return nil
	}
	return a.config.Models.Scope(patterns)
}

// chooseFirstModel takes the flags' model, else the session's, else the default.
// There may be none, which the first prompt reports.
func (a *Agent) chooseFirstModel() {
	if a.model = a.config.Model; a.model == nil {
		a.restoreChoices()
	}
	var scopeLevel string
	if a.model == nil {
		a.model, _ = a.config.Models.Default()
		if scope := a.scope(); len(scope) > 0 {
			first := scope[max(0, slices.IndexFunc(scope, func(s models.Scoped) bool { return a.isCurrent(s.Model) }))]
			a.model, scopeLevel = first.Model, first.Thinking
		}
	}
	model := a.modelOrNone()
	usual := a.workspace.Settings.ThinkingLevel(model.Provider, model.ID)
	a.thinking = model.ClampThinking(cmp.Or(a.config.ThinkingLevel, a.history.ThinkingLevel, scopeLevel, usual, "medium"))
}

// restoreChoices goes back to what the session last used, if that still can be.
func (a *Agent) restoreChoices() {
	last := a.history
	if last.Model != "" && a.config.Replay == nil && !a.isCurrent(&loop.Model{Provider: last.Provider, ID: last.Model}) {
		if model, err := a.config.Models.Restore(last.Provider, last.Model, last.ThinkingLevel); err == nil {
			a.model = model
		} else {
			a.config.Warn(fmt.Sprintf("the session's model %s/%s is not restored, so another is used: %v", last.Provider, last.Model, err))
		}
	}
	a.thinking = a.modelOrNone().ClampThinking(cmp.Or(last.ThinkingLevel, a.thinking))
}

func (a *Agent) switchTo(next models.Scoped) error {
	if err := a.recordModel(next.Model); err != nil {
		return err
	}
	a.model = next.Model
	return a.think(cmp.Or(next.Thinking, a.workspace.Settings.ThinkingLevel(a.model.Provider, a.model.ID), a.thinking))
}

func (a *Agent) think(level string) error {
	if level = a.modelOrNone().ClampThinking(level); level == a.thinking {
		return nil
	}
	err := a.recordThinking(level)
	a.thinking = level // even if unsaved: it must be one that the model has
	a.host.Emit(&thinkingChanged{level})
	return err
}

// recordChoicesIfNew leaves a resumed session untouched until something happens in it.
func (a *Agent) recordChoicesIfNew() error {
	if a.session.Leaf() != "" {
		return nil
	}
	return a.recordChoices()
}

// recordChoices notes the model and level, where the branch has others.
func (a *Agent) recordChoices() (err error) {
	if a.model == nil {
		return nil
	}
	if !a.isCurrent(&loop.Model{Provider: a.history.Provider, ID: a.history.Model}) {
		err = a.recordModel(a.model)
	}
	if err == nil && a.thinking != a.history.ThinkingLevel {
		err = a.recordThinking(a.thinking)
	}
	return err
}

func (a *Agent) recordModel(model *loop.Model) error {
	err := a.append(&session.Entry{Type: session.TypeModelChange, Provider: model.Provider, Model: model.ID})
	if err == nil {
		a.history.Provider, a.history.Model = model.Provider, model.ID
	}
	return err
}

func (a *Agent) recordThinking(level string) error {
	err := a.append(&session.Entry{Type: session.TypeThinkingLevel, ThinkingLevel: level})
	if err == nil {
		a.history.ThinkingLevel = level
	}
	return err
}
