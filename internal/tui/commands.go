package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"tau/internal/format"
	"tau/internal/protocol"
	"tau/internal/tui/editor"
	"tau/internal/tui/render"
	"tau/internal/tui/screen"
	"tau/loop"
)

// A builtin is a /command that the frontend runs itself.
type builtin struct {
	name, argument, description string
	run                         func(a *app, argument string)
}

func builtins() []builtin {
	return []builtin{
		{"help", "", "List the commands and keys", (*app).help},
		{"model", "[name]", "Choose the model", (*app).pickModel},
		{"thinking", "[level]", "Choose how hard it thinks", (*app).pickThinking},
		{"new", "", "Start a new session", (*app).newSession},
		{"resume", "", "Go back to an earlier session", func(a *app, _ string) { a.pickSession(false) }},
		{"tree", "", "Move to any point of this session", func(a *app, _ string) { a.showTree("") }},
		{"fork", "", "Start a new session from an earlier prompt", (*app).pickFork},
		{"clone", "", "Go on in a copy of this session", (*app).clone},
		{"name", "[name]", "Name this session", (*app).name},
		{"compact", "[focus]", "Summarize older messages to free context", (*app).compact},
		{"stats", "", "Show tokens, cost and the session's file", (*app).showStats},
		{"export", "[file]", "Save this session as a web page", (*app).export},
		{"copy", "", "Copy the last reply", (*app).copyReply},
		{"reload", "", "Read settings, skills and extensions again", func(a *app, _ string) { a.reload("Reloaded.") }},
		{"login", "[provider]", "Save an API key", (*app).login},
		{"quit", "", "Leave", func(a *app, _ string) { a.quit = true }},
	}
}

// splitCommand returns the parts of "/name argument", or no name for other text.
func splitCommand(text string) (name, argument string) {
	if !strings.HasPrefix(text, "/") {
		return "", ""
	}
	end := strings.IndexFunc(text+" ", unicode.IsSpace)
	name = text[1:end]
	if strings.Contains(name, "/") { // a path
		return "", ""
	}
	return name, strings.TrimSpace(text[end:])
}

func findBuiltin(name string) (builtin, bool) {
	for _, command := range builtins() {
		if command.name == name {
			return command, true
		}
	}
	return builtin{}, false
}

// runCommand runs the command that text names, or the first that it abbreviates.
// With an argument no menu shows which that is, so it must be the only one.
// A name that fits none is more likely a slip than a message, so it is queried once.
func (a *app) runCommand(text, behavior string) {
	name, argument := splitCommand(text)
	if command, ok := findBuiltin(name); ok {
		command.run(a, argument)
		return
	}
	if name == "" && text != "/" || text == a.doubted {
		a.doubted = ""
		a.prompt(loop.UserMessage(text), behavior)
		return
	}
	a.loadCommands(func() {
		matches := editor.Filter(a.commandItems(), "/"+name)
		matches = slices.DeleteFunc(matches, func(item editor.Item) bool {
			return !strings.HasPrefix(item.Label, "/"+name)
		})
		switch {
		case len(matches) > 0 && matches[0].Label == "/"+name:
			a.prompt(loop.UserMessage(text), behavior)
		case len(matches) == 1, len(matches) > 1 && argument == "":
			a.runCommand(matches[0].Label+text[len("/"+name):], behavior)
		default:
			a.putInEditor(text)
			a.doubted = text
			a.hint = "No such command. Enter again sends it as a message"
		}
	})
}

// loadCommands asks for the templates, skills and extension commands.
func (a *app) loadCommands(then func()) {
	a.call(protocol.GetCommands{}, func(response *protocol.Response) {
		receive(a, response, func(list protocol.SlashCommands) {
			a.menu.commands = nil
			for _, c := range list.Commands {
				a.menu.commands = append(a.menu.commands, commandItem(c.Name, c.Description))
			}
		})
		then()
	})
}

func (a *app) commandItems() (items []editor.Item) {
	for _, c := range builtins() {
		items = append(items, commandItem(c.name, c.description))
	}
	return append(items, a.menu.commands...)
}

func commandItem(name, description string) editor.Item {
	return editor.Item{Label: "/" + name, Detail: render.Summary(description), Value: "/" + name + " "}
}

func (a *app) help(string) {
	a.loadCommands(func() {
		var commands [][2]string
		for _, c := range builtins() {
			commands = append(commands, [2]string{"/" + c.name + " " + c.argument, c.description})
		}
		for _, item := range a.menu.commands {
			commands = append(commands, [2]string{item.Label, item.Detail})
		}
		a.transcript.print(render.Pairs(commands, a.transcript.width)...)
		a.transcript.print(render.Pairs([][2]string{
			{"Enter", "Send; while the agent works, steer it"},
			{"Alt+Enter", "Queue a follow-up for when it is done"},
			{"Esc", "Stop, and take queued messages back"},
			{"Alt+Up", "Take queued messages back"},
			{`Ctrl+J, \ Enter`, "New line"},
			{"Tab", "Complete a /command or an @path"},
			{"Up, Ctrl+R", "Recall, search earlier prompts"},
			{"Ctrl+G", "Write in $EDITOR"},
			{"Ctrl+L, Ctrl+P", "Choose a model, take the next"},
			{"Shift+Tab", "Take the next thinking level"},
			{"Ctrl+O", "Show shortened output in full"},
			{"Ctrl+T", "Hide or show thinking"},
			{"!cmd, !!cmd", "Run a command, in or out of the model's sight"},
			{"Ctrl+C", "Clear the editor; twice, quit"},
			{"Ctrl+D, Ctrl+Z", "Quit, suspend"},
		}, a.transcript.width)...)
	})
}

func (a *app) compact(focus string) {
	a.await(protocol.Compact{CustomInstructions: focus}, a.onSuccess(func() {}))
}

func (a *app) showStats(string) {
	a.refreshThen(func() {
		stats := a.status.stats
		messages := fmt.Sprintf("yours %d · replies %d · tool calls %d",
			stats.UserMessages, stats.AssistantMessages, stats.ToolCalls)
		tokens := fmt.Sprintf("in %s · out %s · cache read %s · cache written %s",
			format.Count(stats.Tokens.Input), format.Count(stats.Tokens.Output),
			format.Count(stats.Tokens.CacheRead), format.Count(stats.Tokens.CacheWrite))
		a.transcript.print(render.Pairs([][2]string{
			{"Session", a.status.SessionID + " " + a.status.SessionName},
			{"Messages", messages},
			{"Tokens", tokens},
			{"Cost", format.Cost(stats.Cost)},
		}, a.transcript.width)...)
		// The path is not wrapped, so that it can be copied.
		file := cmp.Or(a.shortPath(a.status.SessionFile), "none: this session is not saved")
		a.transcript.screen.Print(screen.Text(screen.Cyan, "File      ").Add(screen.Plain, file))
	})
}

func (a *app) export(path string) {
	path = strings.Trim(path, `"'`)
	if path != "" {
		path = a.fullPath(path)
	}
	ask(a, protocol.ExportHTML{OutputPath: path}, func(saved protocol.Exported) {
		a.transcript.print(screen.Text(screen.Dim, "· Saved "+a.shortPath(saved.Path))) // unwrapped, to be copied
	})
}

func (a *app) copyReply(string) {
	ask(a, protocol.GetLastAssistantText{}, func(reply protocol.LastText) {
		if reply.Text == "" {
			a.hint = "There is no reply to copy"
			return
		}
		a.term.Copy(reply.Text)
		a.hint = "Sent to the terminal's clipboard"
	})
}

// reload may bring the model that the command line's prompts are waiting for.
func (a *app) reload(announcement string) {
	a.await(protocol.Reload{}, a.onSuccess(func() {
		a.refreshThen(func() {
			a.transcript.note(announcement)
			a.sendFirstPrompts()
		})
	}))
}
