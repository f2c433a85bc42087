package terminal

import (
	"strings"

	"tau/internal/protocol"
	"tau/internal/terminal/editor"
	"tau/internal/text/format"
)

// A menu offers completions for the text before the cursor.
type menu struct {
	*ui
	editor.List
	commands *commands

	word      string // the text that an item's Value replaces
	isCommand bool   // the items are commands or their arguments, so Enter also runs the completed line
	chosen    bool   // the user moved the selection, so Enter accepts it

	arguments   []editor.Item // what can follow the command argumentsOf
	argumentsOf string
}

func (m *menu) close() {
	m.List = editor.List{}
	m.isCommand = false
	m.chosen = false
	m.argumentsOf = ""
}

// handleKey reports whether the menu used the key.
func (m *menu) handleKey(key editor.Key) bool {
	item, open := m.Current()
	switch {
	case key.Name == "tab" && !open:
		m.complete(true)
		if len(m.Items) == 1 {
			m.accept(m.Items[0])
		}
	case !open:
		return false
	case key.Name == "tab":
		m.accept(item)
	case key.Name == "enter" && m.chosen && m.isCommand:
		m.input.ReplaceBefore(m.word, item.Value)
		return false // so Enter goes on to run it
	case key.Name == "enter" && (m.chosen || isPartOfMention(m.word, item)):
		m.accept(item)
	case key.Name == "esc":
		m.close()
	default:
		moved := m.Handle(key)
		if moved {
			m.chosen = true
		}
		return moved
	}
	return true
}

// isPartOfMention reports whether word is an unfinished @path to item.
// A loose match is not, so that Enter sends "thanks @bob" as it is.
func isPartOfMention(word string, item editor.Item) bool {
	typed, ok := strings.CutPrefix(word, "@")
	typed = unquote(typed)
	if !ok || typed == "" || strings.HasSuffix(typed, "/") {
		return false
	}
	return strings.TrimSuffix(item.Label, "/") != typed && strings.Contains(item.Label, typed)
}

func (m *menu) accept(item editor.Item) {
	m.input.ReplaceBefore(m.word, item.Value)
	m.complete(false)
}

// suggest updates the menu as the user types. Any other key closes it,
// or Up could never get past a /command in the history.
func (m *menu) suggest(key editor.Key) {
	if key.Name != "" && key.Name != "backspace" {
		m.close()
		return
	}
	line, first := m.input.Before()
	if first && line == key.Text && isCommandName(line) {
		m.commands.load(m.update)
	}
	m.complete(false)
}

func isCommandName(word string) bool {
	return strings.HasPrefix(word, "/") && !strings.ContainsAny(word[1:], "/ \t")
}

// update refills the menu when candidates have arrived late.
func (m *menu) update() {
	if !m.chosen {
		m.complete(false)
	}
}

// complete fills the menu. A bare word counts as a path only if the user asked for completion with Tab.
func (m *menu) complete(asked bool) {
	loaded := m.argumentsOf
	m.close()
	line, first := m.input.Before()
	name, argument, _ := strings.Cut(line, " ")
	word := m.input.wordAtCursor()
	m.word = word
	switch {
	case first && isCommandName(line):
		m.Items = editor.Filter(m.commands.items(), line)
		m.isCommand = true
	case first && (name == "/model" || name == "/thinking"):
		m.argumentsOf = name
		if loaded != name {
			m.loadArguments(name)
		}
		m.word = argument
		m.Items = editor.Filter(m.arguments, argument)
		m.isCommand = true
	case strings.HasPrefix(word, "@"):
		m.indexFiles()
		m.Items = m.workspace.mentionItems(m.console.ctx, unquote(word[1:]))
	case asked && word != "":
		m.Items = m.workspace.pathItems(unquote(word))
	}
}

// loadArguments asks what can follow /model or /thinking.
func (m *menu) loadArguments(command string) {
	m.arguments = nil
	show := func(names []string) {
		m.arguments = choices(names...)
		m.update()
	}
	if command == "/thinking" {
		fetch(m.ui, protocol.GetAvailableThinkingLevels{}, func(list protocol.ThinkingLevels) { show(list.Levels) })
		return
	}
	fetch(m.ui, protocol.GetAvailableModels{}, func(list protocol.Models) {
		var names []string
		for _, model := range list.Models {
			names = append(names, format.Model(model.Provider, model.ID))
		}
		show(names)
	})
}

// indexFiles lists the project's files in the background, unless the list is up to date.
func (m *menu) indexFiles() {
	if m.workspace.indexed {
		return
	}
	m.workspace.indexed = true
	root := m.workspace.cwd
	m.console.background(func() func() {
		files := projectFiles(m.console.ctx, root)
		return func() {
			m.workspace.files = files
			m.update()
		}
	})
}
