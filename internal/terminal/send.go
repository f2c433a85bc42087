package terminal

import (
	"slices"
	"strings"

	"tau/internal/protocol"
	"tau/internal/terminal/render"
	"tau/loop"
)

// What a prompt does if the agent is already working.
const (
	steer    = "steer"
	followUp = "followUp"
)

// sendText sends text with the images that it names.
func (c *commands) sendText(text, behavior string) {
	message, err := c.input.compose(text)
	if err != nil {
		c.input.prepend(text)
		c.fail("Cannot attach the image: " + err.Error())
		return
	}
	c.sendMessage(message, text, behavior)
}

// sendMessage sends a message. If the agent rejects it, source is put back into the editor.
func (c *commands) sendMessage(message *loop.Message, source, behavior string) {
	command := protocol.Prompt{
		Message:           message.Text(),
		Images:            protocol.Images(message.Content),
		StreamingBehavior: behavior,
	}
	model := c.status.Model
	if len(command.Images) > 0 && model != nil && !slices.Contains(model.Input, "image") {
		c.transcript.warn(model.ID + " does not take images, so it gets only the text.")
	}
	c.await(command, func(response *protocol.Response) {
		if !response.Success {
			c.input.prepend(source)
		}
		if !response.Success && c.status.noModel() {
			c.models.askForModel()
			return
		}
		receive(c.ui, response, func(accepted protocol.Accepted) {
			switch accepted.Disposition {
			case protocol.Started: // busy from now, or the next argument would run before agent_start arrives
				c.status.running = true
			case protocol.Handled: // an extension may have changed anything
				c.refresh()
			}
		})
	})
}

// runShell runs "!command", or "!!command", whose output the model does not see.
func (c *commands) runShell(text string) {
	line, excluded := strings.CutPrefix(text[1:], "!")
	line = strings.TrimSpace(line)
	if line == "" {
		return
	}
	if c.transcript.shell != nil {
		c.input.prepend(text)
		c.status.hint = "A command is still running; Esc stops it"
		return
	}
	message := &loop.Message{Role: loop.RoleBashExecution, Command: line, ExcludeFromContext: excluded}
	c.transcript.shell = render.Shell(message)
	c.transcript.shell.Running = true
	c.await(protocol.Bash{Command: line, ExcludeFromContext: excluded}, func(response *protocol.Response) {
		c.transcript.shell = nil
		receive(c.ui, response, func(result protocol.BashResult) {
			message.Output = result.Output
			message.ExitCode = result.ExitCode
			message.Cancelled = result.Cancelled
			message.FullOutputPath = result.FullOutputPath
			c.transcript.message(message)
			if result.JobLogPath != "" {
				c.transcript.note("What it left running writes to " + result.JobLogPath)
			}
		})
		c.workspace.filesChanged()
		c.refresh()
	})
}

// interrupt stops the running !command or else the agent, and cancels the remaining command-line arguments.
func (c *commands) interrupt() {
	c.input.cancelArguments()
	if c.transcript.shell != nil {
		c.tell(protocol.AbortBash{})
	} else if c.status.busy() {
		c.dequeue()
		c.tell(protocol.Abort{})
	}
}
