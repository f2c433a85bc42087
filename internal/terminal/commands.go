package terminal

import (
	"cmp"
	"slices"
	"strings"

	"tau/internal/protocol"
	"tau/internal/terminal/editor"
	"tau/internal/terminal/render"
)

// A command is what "/name argument" runs.
type command struct {
	name, argument, description string
	precedence                  precedence
	run                         func(argument string) // nil if the agent runs it
}

// A precedence decides which command is meant when several have the same name or start. The lowest wins.
type precedence int

const (
	reserved    precedence = iota + 1
	fromAgent              // a template, a skill or an extension's command
	overridable            // any builtin added from now on, so that it cannot take over someone's template
)

// builtins returns the commands that the frontend runs itself, in the order of the menu.
func (a *app) builtins() []command {
	plain := func(run func()) func(string) { return func(string) { run() } } // for a command that has no argument
	resume := func(words string) { a.sessions.pickSession(false, "", words) }
	return []command{
		{"help", "", "List the commands and keys", reserved, plain(a.help)},
		{"model", "[name]", "Choose the model", reserved, a.models.pickModel},
		{"thinking", "[level]", "Choose how hard it thinks", reserved, a.models.pickThinking},
		{"new", "", "Start a new session", reserved, plain(a.sessions.newSession)},
		{"resume", "[words]", "Go back to an earlier session", reserved, resume},
		{"tree", "", "Move to any point of this session", reserved, func(string) { a.sessions.showTree("") }},
		{"fork", "", "Start a new session from an earlier prompt", reserved, plain(a.sessions.pickFork)},
		{"clone", "", "Go on in a copy of this session", reserved, plain(a.sessions.clone)},
		{"name", "[name]", "Name this session", reserved, a.sessions.name},
		{"compact", "[focus]", "Summarize older messages to free context", reserved, a.sessions.compact},
		{"stats", "", "Show tokens, cost and the session's file", reserved, plain(a.showStats)},
		{"export", "[file]", "Save this session as a web page", reserved, a.sessions.export},
		{"copy", "", "Copy the last reply", reserved, plain(a.copyReply)},
		{"reload", "", "Read settings, skills and extensions again", reserved, func(string) { a.reload("Reloaded.") }},
		{"login", "[provider]", "Save an API key, or use a local server", reserved, a.models.login},
		{"quit", "", "Leave", reserved, plain(a.quit)},
		{"plan", "[task]", "Plan with read-only tools, or stop planning", overridable, a.commands.togglePlan},
		{"ask", "[on|off]", "Ask before each command and change, or stop asking", overridable, a.commands.toggleAsk},
		{"diff", "[path]", "Show what the agent changed in the files", overridable, a.sessions.showDiff},
		{"undo", "", "Take back the last prompt and its changes", overridable, plain(a.sessions.undo)},
		{"last", "", "Print the last reply again, at this width", overridable, plain(a.reprintReply)},
		{"output", "", "Show an earlier tool call in full", overridable, plain(a.pickCall)},
		{"logout", "[provider]", "Remove a saved API key", overridable, a.models.logout},
		{"hotkeys", "", "List the keys", overridable, plain(a.listKeys)},
		{"clear", "", "The same as /new", overridable, plain(a.sessions.newSession)},
		{"session", "", "The same as /stats", overridable, plain(a.showStats)},
		{"exit", "", "The same as /quit", overridable, plain(a.quit)},
	}
}

// findCommand returns the command of that name, or else the zero command.
func findCommand(list []command, name string) command {
	if i := slices.IndexFunc(list, func(c command) bool { return c.name == name }); i >= 0 {
		return list[i]
	}
	return command{}
}

// splitCommand returns the parts of "/name argument". The name is "" for any other text.
func splitCommand(text string) (name, argument string) {
	parsed := protocol.ParseCommand(text)
	if strings.Contains(parsed.Name, "/") { // a path
		return "", ""
	}
	return parsed.Name, parsed.Args
}

// commands decides what a line of input means, and runs it. send.go has the lines that go to the agent.
type commands struct {
	*ui
	models   *modelCommands
	builtins []command
	all      []command // with the agent's, in order of precedence, and each name only once
	unknown  string    // a /command that was not found; submitting it again sends it as a prompt
}

// run runs text as a !command, a /command or a prompt.
func (c *commands) run(text, behavior string) {
	name, argument := splitCommand(text)
	builtin := findCommand(c.builtins, name)
	switch {
	case strings.HasPrefix(text, "!"):
		c.runShell(text)
	case builtin.precedence == reserved:
		builtin.run(argument)
	case name == "" && text != "/":
		c.sendText(text, behavior)
	case text == c.unknown:
		c.unknown = ""
		c.sendText(text, behavior)
	default:
		// Keys typed after a builtin are held so that they do not overtake it. They are not held while an extension
		// is handling a prompt: the list of commands waits for that extension, which may itself need the keys.
		release := func() {}
		if builtin.run != nil && c.status.awaited == 0 {
			release = c.console.hold.begin()
		}
		c.load(func() {
			c.runBestMatch(text, behavior)
			release()
		})
	}
}

// runBestMatch runs the command that text names or abbreviates. An unknown name is more likely
// a typing mistake than a message, so it goes back into the editor the first time.
func (c *commands) runBestMatch(text, behavior string) {
	name, argument := splitCommand(text)
	found := c.resolve(name, argument != "")
	switch {
	case found.run != nil:
		found.run(argument)
	case found.precedence == fromAgent:
		c.sendText("/"+found.name+text[len("/"+name):], behavior)
	default:
		c.input.prepend(text)
		c.input.cancelArguments()
		c.unknown = text
		c.status.hint = "No such command. Enter again sends it as a message"
	}
}

// resolve returns the command named typed, or else the first whose name starts with it, or else the zero command.
// If an argument follows, no menu has shown the user which one that is, so the match must be unique. An overridable
// builtin does not make another kind of command ambiguous.
func (c *commands) resolve(typed string, hasArgument bool) command {
	matches := slices.DeleteFunc(slices.Clone(c.all), func(c command) bool { return !strings.HasPrefix(c.name, typed) })
	if exact := findCommand(matches, typed); exact.name != "" || len(matches) == 0 {
		return exact
	}
	ambiguous := len(matches) > 1 && (matches[0].precedence == overridable || matches[1].precedence != overridable)
	if hasArgument && ambiguous {
		return command{}
	}
	return matches[0]
}

// load asks the agent for its commands, and merges them with the builtins.
func (c *commands) load(then func()) {
	c.call(protocol.GetCommands{}, func(response *protocol.Response) {
		receive(c.ui, response, c.merge)
		then()
	})
}

func (c *commands) merge(list protocol.SlashCommands) {
	all := slices.Clone(c.builtins)
	for _, other := range list.Commands {
		all = append(all, command{name: other.Name, description: render.Summary(other.Description), precedence: fromAgent})
	}
	slices.SortStableFunc(all, func(a, b command) int { return cmp.Compare(a.precedence, b.precedence) })
	taken := map[string]bool{}
	c.all = slices.DeleteFunc(all, func(c command) bool {
		duplicate := taken[c.name]
		taken[c.name] = true
		return duplicate
	})
}

// items returns the commands for the menu.
func (c *commands) items() (items []editor.Item) {
	for _, command := range c.all {
		label := "/" + command.name
		items = append(items, editor.Item{Label: label, Detail: command.description, Value: label + " "})
	}
	return items
}
