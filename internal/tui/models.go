package tui

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/format"
	"tau/internal/protocol"
	"tau/internal/rawjson"
	"tau/internal/tui/editor"
)

func (a *app) pickModel(query string) {
	fetchList(a, protocol.GetAvailableModels{}, func(list protocol.Models) {
		var items []editor.Item
		for _, model := range list.Models {
			name := format.Model(model.Provider, model.ID)
			items = append(items, editor.Item{Label: model.ID, Detail: model.Provider, Value: name})
		}
		matches := editor.Filter(items, query)
		exact := slices.DeleteFunc(slices.Clone(items), func(item editor.Item) bool {
			return item.Label != query && item.Value != query
		})
		switch {
		case len(items) == 0:
			a.transcript.warn("No model has a key yet. /login adds one.")
		case len(exact) == 1:
			a.setModel(exact[0].Value)
		case len(matches) == 0:
			a.transcript.fail("No model matches " + query + ".")
		case len(matches) == 1 && query != "":
			a.setModel(matches[0].Value)
		case a.status.Model == nil:
			a.pick("Model", matches, "", a.setModel)
		default:
			a.pick("Model", matches, a.status.Model.Provider+"/"+a.status.Model.ID, a.setModel)
		}
	})
}

func (a *app) setModel(name string) {
	provider, id, _ := strings.Cut(name, "/")
	a.call(protocol.SetModel{Provider: provider, ModelID: id}, a.onSuccess(func() {
		a.transcript.note("Model: " + name)
		a.refresh()
	}))
}

// cycle sends a command that takes the next model or thinking level.
func (a *app) cycle(command protocol.Record, nothingToCycle string) {
	ask(a, command, func(next json.RawMessage) {
		if rawjson.IsNull(next) {
			a.hint = nothingToCycle
		}
		a.refresh()
	})
}

func (a *app) pickThinking(level string) {
	set := func(level string) { a.call(protocol.SetThinkingLevel{Level: level}, a.onSuccess(a.refresh)) }
	fetchList(a, protocol.GetAvailableThinkingLevels{}, func(list protocol.ThinkingLevels) {
		switch {
		case level == "":
			a.pick("Thinking level", choices(list.Levels...), a.status.ThinkingLevel, set)
		case slices.Contains(list.Levels, level):
			set(level)
		default:
			a.transcript.fail("This model's thinking levels are: " + strings.Join(list.Levels, ", ") + ".")
		}
	})
}

func (a *app) askForModel() {
	a.transcript.warn("No model is set up yet. Add an API key, or describe a local server in " +
		a.shortPath(filepath.Join(a.AgentDir, "models.json")) + ".")
	a.login("")
}

func (a *app) login(provider string) {
	if !slices.Contains(a.LoginProviders, provider) {
		a.pick("Add an API key for", choices(a.LoginProviders...), "", a.login)
		return
	}
	file := a.shortPath(filepath.Join(a.AgentDir, "auth.json"))
	a.openDialog(&dialog{
		title:  "API key for " + provider,
		body:   "It is kept in " + file + ", for you alone to read.",
		field:  &editor.Editor{Secret: true},
		answer: func(key string) { a.saveKey(provider, strings.TrimSpace(key)) },
	})
}

func (a *app) saveKey(provider, key string) {
	if key == "" {
		return
	}
	if err := a.SaveKey(provider, key); err != nil {
		a.transcript.fail("Cannot save the key: " + err.Error())
		return
	}
	a.reload("Saved the key for " + provider + ". /model chooses among its models.")
}
