package tui

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"tau/internal/client"
	"tau/internal/protocol"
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
		a.handleKey(key)
	}
}

func (a *app) handleKey(key editor.Key) {
	if key.Name == "ctrl+j" && a.term.Dumb() { // such terminals often send whole lines
		key.Name = "enter"
	}
	armed := a.quitArmed
	a.quitArmed = false
	a.hint = ""
	switch {
	case key.Name == "ctrl+z":
		a.suspend()
	case len(a.dialogs) > 0:
		a.dialogKey(key)
	case a.hold.active() && key.Name != "ctrl+c": // which must work if the list never comes
		a.hold.keys = append(a.hold.keys, key)
	case key.Name == "ctrl+c" && armed, key.Name == "ctrl+d" && a.input.Empty():
		a.quit = true
	default:
		a.inputKey(key)
	}
}

// inputKey offers a key to the menu, then to the shortcuts, then to the editor.
func (a *app) inputKey(key editor.Key) {
	taken := a.menuKey(key)
	if taken {
		return
	}
	taken = a.shortcut(key.Name)
	if taken {
		a.menu.close()
		return
	}
	taken = a.input.Handle(key)
	if taken {
		a.typedAt = time.Now()
		a.suggest(key)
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
		a.hint = "Ctrl+C again quits"
		a.quitArmed = true
	case "alt+up":
		a.dequeue()
	case "ctrl+g":
		a.editElsewhere(&a.input)
	case "ctrl+r":
		a.searchHistory()
	case "ctrl+l":
		a.pickModel("")
	case "ctrl+p":
		a.cycle(protocol.CycleModel{}, "There is no other model")
	case "shift+tab":
		a.cycle(protocol.CycleThinkingLevel{}, "This model does not think")
	case "ctrl+o":
		a.expand()
	case "ctrl+t":
		a.transcript.hideThinking = !a.transcript.hideThinking
		a.hint = "Thinking is shown from now on"
		if a.transcript.hideThinking {
			a.hint = "Thinking is hidden from now on"
		}
	default:
		return false
	}
	return true
}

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

// prompt sends a message. One that is refused goes back into the editor.
func (a *app) prompt(message *loop.Message, behavior string) {
	command := protocol.Prompt{
		Message:           message.Text(),
		Images:            client.Images(message.Content),
		StreamingBehavior: behavior,
	}
	a.await(command, func(response *protocol.Response) {
		if !response.Success {
			a.putInEditor(command.Message)
		}
		if !response.Success && a.status.noModel() {
			a.askForModel()
			return
		}
		receive(a, response, func(accepted protocol.Accepted) {
			if accepted.Disposition == protocol.Handled { // an extension may have changed anything
				a.refresh()
			}
		})
	})
}

// putInEditor puts texts before whatever the editor has.
func (a *app) putInEditor(texts ...string) {
	text := strings.Join(texts, "\n\n")
	if text == "" {
		return
	}
	if !a.input.Empty() {
		text += "\n\n" + a.input.Text()
	}
	a.input.SetText(text)
}

func (a *app) dequeue() {
	ask(a, protocol.ClearQueue{}, func(queues protocol.Queues) {
		a.putInEditor(slices.Concat(queues.Steering, queues.FollowUp)...)
	})
}

func (a *app) interrupt() {
	if a.transcript.shell != nil {
		a.tell(protocol.AbortBash{})
	} else if a.status.busy() {
		a.dequeue()
		a.tell(protocol.Abort{})
	}
}

func (a *app) runShell(text string) {
	line, excluded := strings.CutPrefix(text[1:], "!")
	line = strings.TrimSpace(line)
	if line == "" {
		return
	}
	if a.transcript.shell != nil {
		a.putInEditor(text)
		a.hint = "A command is still running; Esc stops it"
		return
	}
	message := &loop.Message{Role: loop.RoleBashExecution, Command: line, ExcludeFromContext: excluded}
	a.transcript.shell = render.Shell(message)
	a.transcript.shell.Start()
	a.await(protocol.Bash{Command: line, ExcludeFromContext: excluded}, func(response *protocol.Response) {
		a.transcript.shell = nil
		receive(a, response, func(result protocol.BashResult) {
			message.Output = result.Output
			message.ExitCode = result.ExitCode
			message.Cancelled = result.Cancelled
			message.FullOutputPath = result.FullOutputPath
			a.transcript.message(message)
		})
		a.menu.forgetFiles()
		a.refreshStats()
	})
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
