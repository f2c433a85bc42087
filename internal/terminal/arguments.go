package terminal

import (
	"strings"

	"tau/loop"
)

// An Argument is a prompt or a command from the command line.
type Argument struct {
	Message *loop.Message
	Typed   bool // the user wrote all of it. Only then can it be a /command or a !command
}

func (arg Argument) isCommand() bool {
	text := arg.Message.Text()
	name, _ := splitCommand(text)
	return arg.Typed && (name != "" || strings.HasPrefix(text, "!"))
}

// IsOwnCommand reports whether the frontend would run text itself rather than send it as a prompt.
func IsOwnCommand(text string) bool {
	name, _ := splitCommand(text)
	return findCommand(new(app).builtins(), name).run != nil || strings.HasPrefix(text, "!")
}

// runArguments runs each command-line argument once those before it have taken effect.
func (a *app) runArguments() {
	for a.nextArgumentIsDue() {
		if a.input.arguments[0].isCommand() || !a.status.noModel() {
			a.runNextArgument()
			continue
		}
		if !a.models.askedForModel {
			a.models.askForModel()
			a.transcript.note("Your prompt is sent as soon as there is a model.")
		}
		return
	}
}

// nextArgumentIsDue reports whether the next argument can run now.
// A prompt can be queued as a follow-up during a run, but a command waits for the run to end.
func (a *app) nextArgumentIsDue() bool {
	waiting := a.status.pending > 0 || len(a.dialogs.open) > 0 || a.console.hold.active()
	if len(a.input.arguments) == 0 || a.console.quit || waiting {
		return false
	}
	return !a.input.arguments[0].isCommand() || !a.status.busy()
}

func (a *app) runNextArgument() {
	next := a.input.arguments[0]
	a.input.arguments = a.input.arguments[1:]
	if next.Typed {
		a.commands.run(next.Message.Text(), followUp)
	} else {
		a.commands.sendMessage(next.Message, a.input.editableText(next.Message), followUp)
	}
}
