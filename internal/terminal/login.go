package terminal

import (
	"slices"
	"strings"

	"tau/internal/models"
	"tau/internal/terminal/editor"
	"tau/internal/text/format"
	"tau/loop"
)

func (m *modelCommands) askForModel() {
	m.askedForModel = true
	m.transcript.warn("No model is set up yet. Add an API key, or use a local server.")
	m.login("")
}

const otherServer = "another local server"

// login asks for a provider's key, or connects to a local server. Without a known name it offers a list.
func (m *modelCommands) login(provider string) {
	switch {
	case slices.Contains(models.LocalProviders(), provider):
		m.useServer(models.Choice{Provider: provider})
	case provider == otherServer:
		d := m.dialogs.askText("The server's address", "http://localhost:1234/v1", func(address string) {
			m.useServer(models.Choice{BaseURL: strings.TrimSpace(address)})
		})
		d.body = "It must speak OpenAI's chat completions. LM Studio uses port 1234, and vLLM 8000."
	case slices.Contains(m.opts.Providers.KeyProviders(), provider):
		d := m.dialogs.askText("API key for "+provider, "", func(key string) { m.saveKey(provider, strings.TrimSpace(key)) })
		d.body = "It is kept in " + m.workspace.shortPath(m.workspace.agentFile("auth.json")) + ", for you alone to read."
		d.field.Secret = true
	default:
		m.dialogs.pick("Add an API key for a provider, or use a local server", m.loginItems(), "", m.login)
	}
}

// loginItems lists the local servers right after the best-known providers, so that they are on the first page.
func (m *modelCommands) loginItems() []editor.Item {
	const bestKnown = 3
	var local []editor.Item
	for _, id := range models.LocalProviders() {
		local = append(local, editor.Item{Label: id, Detail: "local server, no key", Value: id})
	}
	local = append(local, editor.Item{Label: "other", Detail: "local server: LM Studio, vLLM", Value: otherServer})
	items := choices(m.opts.Providers.KeyProviders()...)
	return slices.Insert(items, min(bestKnown, len(items)), local...)
}

// useServer asks a local server for its models, and saves the one that the user chooses as the default.
// Keys are held meanwhile, since they are meant for the list.
func (m *modelCommands) useServer(server models.Choice) {
	m.console.holdKeysDuring(func() func() {
		provider, ids, err := m.opts.Providers.ListServer(server)
		return func() {
			if err != nil {
				m.transcript.fail("Cannot use that server: " + err.Error())
				m.login("")
				return
			}
			m.dialogs.pick("Default model", choices(ids...), "", func(id string) { m.saveModel(format.Model(provider, id)) })
		}
	})
}

func (m *modelCommands) saveKey(provider, key string) {
	if key == "" {
		return
	}
	if err := m.opts.Providers.SaveKey(provider, key); err != nil {
		m.fail("Cannot save the key: " + err.Error())
		return
	}
	m.reload("Saved the key for " + provider + ". /model chooses among its models.")
}

func (m *modelCommands) logout(provider string) {
	saved := m.opts.Providers.SavedKeys()
	switch {
	case len(saved) == 0:
		m.transcript.note("No key is saved. One from the environment or models.json is removed there.")
	case slices.Contains(saved, provider):
		m.removeKey(provider)
	default:
		m.dialogs.pick("Remove the API key for", choices(saved...), "", m.removeKey)
	}
}

func (m *modelCommands) removeKey(provider string) {
	if err := m.opts.Providers.RemoveKey(provider); err != nil {
		m.fail("Cannot remove the key: " + err.Error())
		return
	}
	m.reload("Removed the saved key for " + provider + ". One in the environment or models.json still counts.")
}

// suggestLogin points to /login if the provider rejected the key.
func (m *modelCommands) suggestLogin(reply *loop.Message) {
	if reply.StopReason != loop.StopError || !strings.Contains(reply.ErrorMessage, "HTTP 401") {
		return
	}
	command := "/login"
	if slices.Contains(m.opts.Providers.KeyProviders(), reply.Provider) {
		command += " " + reply.Provider
	}
	m.transcript.note("The key was not accepted. " + command + " saves another.")
}

// mayHoldKey reports whether text is /login, or an abbreviation of it, with an argument.
// People do type their key there, and it must stay out of the history.
func mayHoldKey(text string) bool {
	name, argument := splitCommand(strings.TrimSpace(text))
	return name != "" && argument != "" && strings.HasPrefix("login", strings.ToLower(name))
}
