package agent

import (
	"cmp"
	"fmt"
	"slices"

	"tau/internal/models"
	"tau/internal/protocol"
	"tau/internal/settings"
	"tau/jsonl/session"
	"tau/loop"
)

// A selection is a model, or none, and a thinking level that the model supports.
type selection struct {
	model    *loop.Model
	thinking string
}

func (s selection) is(provider, id string) bool {
	return s.model != nil && s.model.Provider == provider && s.model.ID == id
}

func (s selection) modelOrBlank() *loop.Model { return cmp.Or(s.model, &loop.Model{}) }

// at returns the same model at a level, or at the nearest that it supports.
func (s selection) at(level string) selection {
	return selection{model: s.model, thinking: s.modelOrBlank().ClampThinking(level)}
}

// switchedTo takes next's own level, else the settings' level for it, else the current one.
func (s selection) switchedTo(next models.Scoped, set *settings.Settings) selection {
	configured := set.ThinkingLevel(next.Model.Provider, next.Model.ID)
	return selection{model: next.Model}.at(cmp.Or(next.Thinking, configured, s.thinking))
}

// indexIn returns the place of the selected model in a list, or -1.
func (s selection) indexIn(list []models.Scoped) int {
	return slices.IndexFunc(list, func(other models.Scoped) bool { return s.is(other.Model.Provider, other.Model.ID) })
}

// firstSelection takes the flags' model, else the session's, else the default if it is in scope, else
// the first that is. There may be none, which the first prompt reports.
func (c *Config) firstSelection(history *session.Context, set *settings.Settings) selection {
	chosen := models.Scoped{Model: c.Model}
	if chosen.Model == nil {
		chosen.Model = c.restored(selection{}, history).model
	}
	if chosen.Model == nil {
		chosen.Model, _ = c.Models.Default() // checkModelLocked says why there is none
		if scope := c.scope(set); len(scope) > 0 {
			chosen = scope[max(0, selection{model: chosen.Model}.indexIn(scope))]
		}
	}
	first := selection{model: chosen.Model}
	configured := set.ThinkingLevel(first.modelOrBlank().Provider, first.modelOrBlank().ID)
	return first.at(cmp.Or(c.ThinkingLevel, history.ThinkingLevel, chosen.Thinking, configured, "medium"))
}

// restored returns the model and level that a session last used, as far as they are still available.
func (c *Config) restored(current selection, history *session.Context) selection {
	if history.Model != "" && c.Replay == nil && !current.is(history.Provider, history.Model) {
		model, err := c.Models.Restore(history.Provider, history.Model, history.ThinkingLevel)
		if err == nil {
			current.model = model
		} else {
			c.Warn(fmt.Sprintf("the session's model %s/%s is not restored, so another is used: %v", history.Provider, history.Model, err))
		}
	}
	return current.at(cmp.Or(history.ThinkingLevel, current.thinking))
}

// scope returns the models that the user chose to cycle through, if any.
func (c *Config) scope(set *settings.Settings) []models.Scoped {
	patterns := c.Scope
	if patterns == nil {
		patterns = set.EnabledModels
	}
	if len(patterns) == 0 {
		return nil
	}
	return c.Models.Scope(patterns)
}

// checkKey returns the reason why a model cannot be asked, or nil.
func (c *Config) checkKey(model *loop.Model) error {
	if c.Replay != nil {
		return nil
	}
	return c.Models.CheckKey(model)
}

// checkModelLocked returns the reason why the selected model cannot be asked, or nil.
func (a *Agent) checkModelLocked() error {
	if err := a.checkGatewayLocked(a.selected.model); err != nil {
		return err
	}
	return a.config.checkKey(a.selected.model)
}

// currentSelection returns the model and thinking level, for use outside the lock:
// the registry can be slow to list models.
func (a *Agent) currentSelection() selection {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.selected
}

// AvailableModels returns the models that can be used now, the current one included.
func (a *Agent) AvailableModels() []*loop.Model {
	current := a.currentSelection()
	all := a.config.Models.Available()
	listed := slices.ContainsFunc(all, func(m *loop.Model) bool { return current.is(m.Provider, m.ID) })
	if !listed && current.model != nil && a.config.checkKey(current.model) == nil {
		all = append(all, current.model)
	}
	return all
}

// SetModel switches the model. A run uses it from its next request.
func (a *Agent) SetModel(provider, id string) (model *loop.Model, err error) {
	if current := a.currentSelection(); current.is(provider, id) {
		model = current.model // which need not be listed
	} else if model, err = a.config.Models.Find(provider, id); err == nil {
		err = a.config.Models.CheckKey(model)
	}
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return model, a.switchModelLocked(models.Scoped{Model: model})
}

// CycleModel switches to the next model, or returns nil if there is no other.
func (a *Agent) CycleModel() (*protocol.CycledModel, error) {
	ring := a.config.scope(a.Workspace().Settings)
	isScoped := len(ring) > 0
	if !isScoped {
		for _, model := range a.AvailableModels() {
			ring = append(ring, models.Scoped{Model: model})
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	index := a.selected.indexIn(ring)
	if len(ring) == 0 || len(ring) == 1 && index == 0 {
		return nil, nil
	}
	err := a.switchModelLocked(ring[(index+1)%len(ring)])
	return &protocol.CycledModel{Model: a.selected.model, ThinkingLevel: a.selected.thinking, IsScoped: isScoped}, err
}

// ThinkingLevels returns the levels of the current model.
func (a *Agent) ThinkingLevels() []string {
	return a.currentSelection().modelOrBlank().ThinkingLevels()
}

// SetThinkingLevel sets the level, or the nearest that the model has.
func (a *Agent) SetThinkingLevel(level string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.selectLocked(a.selected.at(level))
}

// CycleThinkingLevel steps to the next level, or returns "" if the model does not think.
func (a *Agent) CycleThinkingLevel() (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.selected.modelOrBlank().Reasoning {
		return "", nil
	}
	levels := a.selected.model.ThinkingLevels()
	next := levels[(slices.Index(levels, a.selected.thinking)+1)%len(levels)]
	return next, a.selectLocked(a.selected.at(next))
}

// switchModelLocked records the new model in the session, and then selects it.
func (a *Agent) switchModelLocked(next models.Scoped) error {
	if err := a.recordModelLocked(next.Model); err != nil {
		return err
	}
	return a.selectLocked(a.selected.switchedTo(next, a.workspace.Settings))
}

// selectLocked makes the change even if the new level cannot be saved, because
// the old level may be one that the new model lacks.
func (a *Agent) selectLocked(next selection) error {
	levelChanged := next.thinking != a.selected.thinking
	a.selected = next
	if !levelChanged {
		return nil
	}
	err := a.recordThinkingLocked()
	a.sink.Emit(protocol.ThinkingLevelChanged{Level: next.thinking})
	return err
}

// recordSelectionIfNewLocked leaves a resumed session untouched until something happens in it.
func (a *Agent) recordSelectionIfNewLocked() error {
	if a.session.Leaf() != "" {
		return nil
	}
	return a.recordSelectionLocked()
}

// recordSelectionLocked saves the model and level, if they differ from those of the active branch.
func (a *Agent) recordSelectionLocked() (err error) {
	if a.selected.model == nil {
		return nil
	}
	if !a.selected.is(a.history.Provider, a.history.Model) {
		err = a.recordModelLocked(a.selected.model)
	}
	if err == nil && a.selected.thinking != a.history.ThinkingLevel {
		err = a.recordThinkingLocked()
	}
	return err
}

func (a *Agent) recordModelLocked(model *loop.Model) error {
	err := a.appendLocked(&session.Entry{Type: session.TypeModelChange, Provider: model.Provider, Model: model.ID})
	if err == nil {
		a.history.Provider = model.Provider
		a.history.Model = model.ID
	}
	return err
}

func (a *Agent) recordThinkingLocked() error {
	err := a.appendLocked(&session.Entry{Type: session.TypeThinkingLevel, ThinkingLevel: a.selected.thinking})
	if err == nil {
		a.history.ThinkingLevel = a.selected.thinking
	}
	return err
}
