package tui

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"tau/internal/tui/editor"
	"tau/internal/tui/render"
	"tau/loop"
)

// What a prompt does if the agent is at work.
const (
	steer    = "steer"
	followUp = "followUp"
)

func (a *app) handleKeys(keys []editor.Key) {
	for _, key := range keys {
		if a.quit {
			return
		}
		if key.Name == "ctrl+j" && a.term.Dumb() { // such terminals often send whole lines
			key.Name = "enter"
		}
		armed := a.quitArmed
		a.hint, a.quitArmed = "", false
		switch {
		case key.Name == "ctrl+z":
			a.suspend()
		case len(a.dialogs) > 0:
			a.dialogKey(key)
		case a.fetching > 0 && key.Name != "ctrl+c": // which must work if the list never comes
			a.held = append(a.held, key)
		case key.Name == "ctrl+c" && armed, key.Name == "ctrl+d" && a.input.Empty():
			a.quit = true
		case a.menuKey(key):
		case a.shortcut(key.Name):
			a.menu.close()
		case a.input.Handle(key):
			a.typedAt = time.Now()
			a.suggest(key)
		}
	}
}

// shortcut does what a key means outside the editor, and reports whether it means anything.
func (a *app) shortcut(key string) bool {
	switch key {
	case "enter":
		a.submit(steer)
	case "alt+enter":
		a.submit(followUp)
	case "esc":
		a.interrupt()
	case "ctrl+c":
		if a.input.Empty() {
			a.interrupt()
		}
		a.input.SetText("")
		a.hint, a.quitArmed = "Ctrl+C again quits", true
	case "alt+up":
		a.dequeue()
	case "ctrl+g":
		a.editElsewhere(&a.input)
	case "ctrl+r":
		a.searchHistory()
	case "ctrl+l":
		a.pickModel("")
	case "ctrl+p":
		a.cycle("cycle_model", "There is no other model")
	case "shift+tab":
		a.cycle("cycle_thinking_level", "This model does not think")
	case "ctrl+o":
		a.expand()
	case "ctrl+t":
		a.hint = "Thinking is shown from now on"
		if a.transcript.hideThinking = !a.transcript.hideThinking; a.transcript.hideThinking {
			a.hint = "Thinking is hidden from now on"
		}
	default:
		return false
	}
	return true
}

func (a *app) submit(behavior string) {
	if a.input.ContinueLine() {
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
	switch text[0] {
	case '!':
		a.runShell(text)
	case '/':
		a.runCommand(text, behavior)
	default:
		a.prompt(loop.UserMessage(text), behavior)
	}
}

// mayHoldKey reports whether text is /login, or short for it, with an argument.
// People do type keys after it.
func mayHoldKey(text string) bool {
	name, argument := splitCommand(strings.TrimSpace(text))
	return name != "" && argument != "" && strings.HasPrefix("login", strings.ToLower(name))
}

func images(message *loop.Message) []loop.Block {
	return slices.DeleteFunc(slices.Clone(message.Content), func(block loop.Block) bool { return block.Type != loop.BlockImage })
}

// prompt sends a message. One that is refused goes back into the editor.
func (a *app) prompt(message *loop.Message, behavior string) {
	cmd := command{Type: "prompt", Message: message.Text(), Images: images(message), StreamingBehavior: behavior}
	a.await(cmd, func(r response) {
		if !r.Success {
			if a.restore(cmd.Message); a.status.noModel() {
				a.askForModel()
				return
			}
		}
		receive(a, r, func(data struct{ Disposition string }) {
			if data.Disposition == "handled" { // an extension may have changed anything
				a.refresh(nil)
			}
		})
	})
}

// restore puts texts into the editor, before whatever is there.
func (a *app) restore(texts ...string) {
	if len(texts) == 0 {
		return
	}
	if !a.input.Empty() {
		texts = append(texts, a.input.Text())
	}
	a.input.SetText(strings.Join(texts, "\n\n"))
}

func (a *app) dequeue() {
	ask(a, command{Type: "clear_queue"}, func(q queues) { a.restore(slices.Concat(q.Steering, q.FollowUp)...) })
}

func (a *app) interrupt() {
	if a.transcript.shell != nil {
		ask(a, command{Type: "abort_bash"}, func(none) {})
	} else if a.status.busy() {
		a.dequeue()
		ask(a, command{Type: "abort"}, func(none) {})
	}
}

func (a *app) runShell(text string) {
	line, excluded := strings.CutPrefix(text[1:], "!")
	if line = strings.TrimSpace(line); line == "" {
		return
	}
	if a.transcript.shell != nil {
		a.restore(text)
		a.hint = "A command is still running; Esc stops it"
		return
	}
	a.transcript.shell = render.Shell(&loop.Message{Command: line, ExcludeFromContext: excluded})
	a.transcript.shell.Start()
	a.await(command{Type: "bash", Command: line, ExcludeFromContext: excluded}, func(r response) {
		a.transcript.shell = nil
		receive(a, r, func(result shellResult) {
			a.transcript.message(&loop.Message{
				Role: loop.RoleBashExecution, Command: line, ExcludeFromContext: excluded,
				Output: result.Output, ExitCode: result.ExitCode, Cancelled: result.Cancelled, FullOutputPath: result.FullOutputPath,
			})
		})
		a.menu.forgetFiles()
		a.refreshStats()
	})
}

type shellResult struct {
	Output, FullOutputPath string
	ExitCode               *int
	Cancelled              bool
}

// expand prints a shortened call in full, and asks which if there are several.
func (a *app) expand() {
	calls := slices.Clone(a.transcript.shortened)
	show := func(call *render.Call) { a.transcript.print(call.Full(a.transcript.width)...) }
	switch len(calls) {
	case 0:
		a.hint = "Nothing has been shortened"
	case 1:
		show(calls[0])
	default:
		var items []editor.Item
		for i, call := range slices.Backward(calls) {
			items = append(items, editor.Item{Label: call.Title(), Value: strconv.Itoa(i)})
		}
		a.pick("Show in full", items, "", func(value string) {
			i, _ := strconv.Atoi(value)
			show(calls[i])
		})
	}
}

func (a *app) searchHistory() {
	var items []editor.Item
	for _, text := range slices.Backward(a.input.History.Entries()) {
		items = append(items, editor.Item{Label: render.Summary(text), Value: text})
	}
	a.pick("History", items, "", a.input.SetText)
}
