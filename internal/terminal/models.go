package terminal

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/protocol"
	"tau/internal/settings"
	"tau/internal/terminal/editor"
	"tau/internal/text/format"
	"tau/internal/text/rawjson"
)

// modelCommands choose the model and the thinking level, and set up providers (login.go).
type modelCommands struct {
	*ui
	askedForModel bool // the user has been told that no model is set up
}

const saveHelp = "Ctrl+S saves as default"

// pickModel switches to the one model that query matches, or else opens a picker.
func (m *modelCommands) pickModel(query string) {
	fetch(m.ui, protocol.GetAvailableModels{}, func(list protocol.Models) {
		var items, exact []editor.Item
		current := ""
		for _, model := range list.Models {
			item := editor.Item{Label: model.ID, Detail: model.Provider, Value: format.Model(model.Provider, model.ID)}
			items = append(items, item)
			if query == item.Label || query == item.Value {
				exact = append(exact, item)
			}
			if now := m.status.Model; now != nil && now.ID == model.ID && now.Provider == model.Provider {
				current = item.Value
			}
		}
		matches := editor.Filter(items, strings.Replace(query, "/", " ", 1)) // it may be the start of provider/id
		switch {
		case len(items) == 0:
			m.fail("No model is set up yet. /login adds a key or a local server.")
		case len(exact) == 1:
			m.setModel(exact[0].Value)
		case len(matches) == 0:
			m.fail("No model matches " + query + ".")
		case len(matches) == 1 && query != "":
			m.setModel(matches[0].Value)
		default:
			d := m.dialogs.pick("Model", matches, current, m.setModel)
			d.help = saveHelp
			d.cancel = m.input.cancelArguments
			d.actions = map[string]func(string){"ctrl+s": m.saveModel}
		}
	})
}

func (m *modelCommands) setModel(name string) {
	provider, id, _ := strings.Cut(name, "/")
	m.call(protocol.SetModel{Provider: provider, ModelID: id}, m.onSuccess(func() {
		m.transcript.note("Model: " + name)
		m.refresh()
	}))
}

// saveModel makes a model the default. If its server was named only for this process, that is saved too.
func (m *modelCommands) saveModel(name string) {
	provider, id, _ := strings.Cut(name, "/")
	savedAs, err := m.opts.Providers.SaveAddress(provider)
	if err != nil {
		m.fail("Cannot save the server's address: " + err.Error())
		return
	}
	if savedAs != "" {
		provider = savedAs
		name = format.Model(provider, id)
		file := m.workspace.shortPath(m.workspace.agentFile("models.json"))
		m.transcript.note("Saved the address of " + provider + " in " + file)
	}
	if m.opts.Providers.Given(provider).APIKey != "" {
		m.transcript.warn("The key from --api-key is not saved; /login " + provider + " saves one.")
	}
	err = settings.SetMember(m.workspace.agentFile("settings.json"), "defaultProvider", provider)
	if err == nil {
		err = settings.SetMember(m.workspace.agentFile("settings.json"), "defaultModel", id)
	}
	m.reportSaved(name, err, func(s *settings.Settings) string { return format.Model(s.DefaultProvider, s.DefaultModel) })
	m.setModel(name)
}

// reportSaved says whether value is now the default, and warns if the project's settings override it.
// chosen reads that default from the settings.
func (m *modelCommands) reportSaved(value string, err error, chosen func(*settings.Settings) string) {
	if err != nil {
		m.fail("Cannot save the default: " + err.Error())
		return
	}
	m.transcript.note("Saved " + value + " as the default in " + m.workspace.shortPath(m.workspace.agentFile("settings.json")))
	projectDir := settings.ProjectDir(m.workspace.cwd)
	merged, err := settings.Load(m.workspace.agentDir, projectDir)
	if err == nil && chosen(merged) != value {
		file := filepath.Join(filepath.Base(projectDir), "settings.json")
		m.transcript.warn("If this project is trusted, its " + file + " outranks that with " + chosen(merged) + ".")
	}
}

func (m *modelCommands) nextModel() { m.cycle(protocol.CycleModel{}, "There is no other model") }

func (m *modelCommands) nextThinkingLevel() {
	m.cycle(protocol.CycleThinkingLevel{}, "This model does not think")
}

// cycle sends a command that switches to the next model or thinking level.
func (m *modelCommands) cycle(command protocol.Record, nothingToCycle string) {
	ask(m.ui, command, func(next json.RawMessage) {
		if rawjson.IsNull(next) {
			m.status.hint = nothingToCycle
		}
		m.refresh()
	})
}

// pickThinking sets the thinking level, or opens a picker if none is given.
func (m *modelCommands) pickThinking(level string) {
	fetch(m.ui, protocol.GetAvailableThinkingLevels{}, func(list protocol.ThinkingLevels) {
		switch {
		case level == "":
			d := m.dialogs.pick("Thinking level", choices(list.Levels...), m.status.ThinkingLevel, m.setThinking)
			d.help = saveHelp
			d.actions = map[string]func(string){"ctrl+s": m.saveThinking}
		case slices.Contains(list.Levels, level):
			m.setThinking(level)
		default:
			m.fail("This model's thinking levels are: " + strings.Join(list.Levels, ", ") + ".")
		}
	})
}

func (m *modelCommands) setThinking(level string) {
	m.call(protocol.SetThinkingLevel{Level: level}, m.onSuccess(m.refresh))
}

func (m *modelCommands) saveThinking(level string) {
	err := settings.SetMember(m.workspace.agentFile("settings.json"), "defaultThinkingLevel", level)
	m.reportSaved(level, err, func(s *settings.Settings) string { return s.DefaultThinkingLevel })
	m.setThinking(level)
}
