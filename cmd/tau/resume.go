package main

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/models"
	"tau/internal/protocol"
	"tau/internal/settings"
	"tau/internal/text/format"
)

// resumeCommand returns the command line that continues a session as it was left. It repeats the flags
// that tau was given, except those for which the session or the current state has a later value.
func (l *launch) resumeCommand(state protocol.State) string {
	session := state.SessionID
	if filepath.Dir(filepath.Dir(state.SessionFile)) != filepath.Join(l.agentDir, "sessions") {
		session = state.SessionFile
	}
	words := []string{"tau", "--session", format.ShellWord(session)}
	if usual, _ := settings.AgentDir("", os.Getenv, false); usual != l.agentDir {
		words = append(words, "--agent-dir", format.ShellWord(l.agentDir))
	}
	words = append(words, l.serverFlags(state)...)
	if cmp.Or(state.ModeAfterPlan, state.Mode) == protocol.ModeAsk {
		words = append(words, "--ask")
	}
	superseded := strings.Fields("continue resume session session-id fork name cwd session-dir agent-dir " +
		"model provider thinking base-url api-key ask")
	for _, flag := range l.flags.typed {
		switch {
		case slices.Contains(superseded, flag.name):
		case !flag.isToggle:
			words = append(words, "--"+flag.name, l.shellWord(flag.value, "VALUE"))
		case flag.value == "true":
			words = append(words, "--"+flag.name)
		}
	}
	return strings.Join(words, " ")
}

// serverFlags returns the flags that reach the model, if its address or its key was given to this process only.
func (l *launch) serverFlags(state protocol.State) (words []string) {
	if state.Model == nil {
		return nil
	}
	given := l.models.Given(state.Model.Provider)
	if given.BaseURL != "" {
		words = append(words, "--base-url", l.shellWord(given.BaseURL, "URL"))
	}
	if given.APIKey != "" {
		words = append(words, "--api-key", l.hiddenWord(given.APIKey, "KEY"))
	}
	if words == nil {
		return nil
	}
	if !models.IsCustom(state.Model.Provider) || given.BaseURL == "" {
		words = append(words, "--provider", format.ShellWord(state.Model.Provider))
	}
	words = append(words, "--model", format.ShellWord(state.Model.ID))
	if state.Model.Reasoning {
		words = append(words, "--thinking", state.ThinkingLevel)
	}
	return words
}

// shellWord quotes a flag's value, or hides it if it holds a secret.
func (l *launch) shellWord(value, placeholder string) string {
	if l.secrets.Holds(value) {
		return l.hiddenWord(value, placeholder)
	}
	return format.ShellWord(value)
}

// hiddenWord returns the environment variable that has the value, or else a placeholder for the user to fill in.
func (l *launch) hiddenWord(value, placeholder string) string {
	for _, pair := range l.env {
		if name, known, _ := strings.Cut(pair, "="); known == value {
			return `"$` + name + `"`
		}
	}
	return placeholder
}
