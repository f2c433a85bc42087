package terminal

import (
	"slices"
	"strings"
	"time"

	"tau/internal/terminal/editor"
	"tau/internal/terminal/render"
)

func (a *app) handleKeys(keys []editor.Key) {
	for _, key := range keys {
		if !a.console.quit {
			a.handleKey(key)
		}
	}
}

// handleKey gives a key to the open dialog, or else to the editor and its shortcuts.
func (a *app) handleKey(key editor.Key) {
	if key.Name == "ctrl+j" && a.console.term.Dumb() { // such terminals often send whole lines
		key.Name = "enter"
	}
	a.status.hint = ""
	switch {
	case key.Name == "ctrl+z":
		a.console.suspend()
	case len(a.dialogs.open) > 0:
		a.dialogs.handleKey(key)
	case a.console.hold.active() && key.Name != "ctrl+c": // Ctrl+C must work even if the keys are never released
		a.console.hold.keys = append(a.console.hold.keys, key)
	case key.Name == "ctrl+c" && a.previousKey == "ctrl+c", key.Name == "ctrl+d" && a.input.Empty():
		a.quit()
	default:
		a.inputKey(key)
		a.previousKey = key.Name
		return
	}
	a.previousKey = ""
}

// inputKey offers a key to the menu, then to the shortcuts, then to the editor.
func (a *app) inputKey(key editor.Key) {
	taken := a.menu.handleKey(key)
	if taken {
		return
	}
	for _, s := range a.shortcuts {
		if s.run != nil && strings.EqualFold(s.key, key.Name) {
			s.run()
			a.menu.close()
			return
		}
	}
	key = a.input.mentionDropped(key)
	taken = a.input.Handle(key)
	if taken {
		a.input.typedAt = time.Now()
		a.menu.suggest(key)
	}
}

// A shortcut is a key that /hotkeys lists. Its run is nil if the editor, the menu or handleKey deals with it.
type shortcut struct {
	key, description string
	run              func()
}

func (a *app) shortcutTable() []shortcut {
	return []shortcut{
		{"Enter", "Send; while the agent works, steer it", func() { a.submit(steer) }},
		{"Alt+Enter", "Queue a follow-up for when it is done", func() { a.submit(followUp) }},
		{"Esc", "Stop, and take queued messages back; twice, open the tree", a.escape},
		{"Alt+Up", "Take queued messages back", a.dequeue},
		{"Shift+Enter", `New line; also Ctrl+J, or \ then Enter`, nil},
		{"Tab", "Complete a /command or an @path", nil},
		{"Ctrl+R", "Search earlier prompts; Up recalls them", a.searchHistory},
		{"Ctrl+V", "Paste an image or text", a.paste},
		{"Ctrl+G", "Write in $EDITOR", func() { a.console.editExternally(&a.input.Editor, a.transcript.fail) }},
		{"Ctrl+L", "Choose a model", func() { a.models.pickModel("") }},
		{"Ctrl+P", "Take the next model", a.models.nextModel},
		{"Shift+Tab", "Take the next thinking level", a.models.nextThinkingLevel},
		{"Ctrl+O", "Expand or fold tool output", func() { a.status.hint = a.transcript.toggleExpanded() }},
		{"Alt+O", "Show an earlier call in full", a.pickCall},
		{"Ctrl+T", "Hide or show thinking", a.toggleThinking},
		{"Ctrl+X", "Copy the last reply", a.copyReply},
		{"Alt+R", "Print the last reply again", a.reprintReply},
		{"!cmd, !!cmd", "Run a command, in or out of the model's sight", nil},
		{"Ctrl+C", "Clear the editor; twice, quit", a.clearOrInterrupt},
		{"Ctrl+D, Ctrl+Z", "Quit, suspend", nil},
	}
}

func (a *app) clearOrInterrupt() {
	if a.input.Empty() {
		a.commands.interrupt()
	}
	a.input.SetText("")
	a.status.hint = "Ctrl+C again quits"
}

func (a *app) toggleThinking() {
	a.transcript.hideThinking = !a.transcript.hideThinking
	a.status.hint = "Thinking is shown from now on"
	if a.transcript.hideThinking {
		a.status.hint = "Thinking is hidden from now on"
	}
}

// doublePress is the longest pause between the two presses of Esc Esc.
const doublePress = 500 * time.Millisecond

// escape stops whatever is running. If nothing is, and the editor is empty, a second press opens the tree.
func (a *app) escape() {
	switch {
	case a.status.busy():
		a.commands.interrupt()
	case !a.input.Empty():
	case a.previousKey == "esc" && time.Since(a.escapedAt) < doublePress:
		a.sessions.showTree("")
	default:
		a.escapedAt = time.Now()
	}
}

func (a *app) searchHistory() {
	var items []editor.Item
	for _, text := range slices.Backward(a.input.History.Entries()) {
		items = append(items, editor.Item{Label: render.Summary(text), Value: text})
	}
	a.dialogs.pick("History", items, "", a.input.SetText)
}

// submit saves the editor's text in the history and runs it.
func (a *app) submit(behavior string) {
	continued := a.input.ContinueLine()
	if continued {
		return
	}
	text := a.input.Text()
	if strings.TrimSpace(text) == "" {
		return
	}
	a.input.SetText("")
	if !mayHoldKey(text) {
		if err := a.input.History.Add(text); err != nil {
			a.input.History.Path = ""
			a.transcript.warn("Cannot save the history: " + err.Error())
		}
	}
	a.commands.run(text, behavior)
}
