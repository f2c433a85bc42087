// Package oneshot is the print and JSON frontends: a client that sends a fixed
// list of prompts, and stops at the first that does not end well.
package oneshot

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"tau/internal/client"
	"tau/internal/protocol"
	"tau/internal/text/ansi"
	"tau/loop"
)

// ErrLimit reports a run that one of its budgets stopped.
var ErrLimit = errors.New("the run was stopped")

// Options say what to ask, and what to show.
type Options struct {
	Prompts []*loop.Message // none continues the session with no new message
	JSON    bool            // write the events, not the answer

	Stdout   io.Writer
	Terminal bool         // Stdout is one, so the answer may hold no escapes
	Progress func(string) // hears what the agent is doing; may be nil
	Warn     func(string)
}

// A Job is the work of one print or JSON run.
type Job struct {
	Options
	server *client.Client
	unsent []protocol.Record

	reply *loop.Message // the latest
	err   error         // why the prompts did not all end well
}

// New returns a job that talks to server.
func New(server *client.Client, options Options) *Job {
	j := &Job{Options: options, server: server}
	for _, prompt := range options.Prompts {
		j.unsent = append(j.unsent, protocol.Prompt{Message: prompt.Text(), Images: client.Images(prompt.Content)})
	}
	if len(j.unsent) == 0 {
		j.unsent = []protocol.Record{protocol.Continue{}}
	}
	return j
}

// Run sends the prompts and follows the server until its records end. Its error
// is about reading those or writing the events; [Job.Finish] says how the work went.
func (j *Job) Run() error {
	defer j.server.Discard()
	j.sendNext()
	var events []byte
	for records := range j.server.Records() {
		events = events[:0]
		for _, record := range records {
			if j.JSON && !record.Is(protocol.Response{}) {
				events = append(events, record...)
			}
			if err := j.take(record); err != nil {
				return err
			}
		}
		if len(events) == 0 {
			continue
		}
		if _, err := j.Stdout.Write(events); err != nil {
			return err
		}
	}
	return nil
}

// sendNext sends the next command, or lets the server end if there is none.
func (j *Job) sendNext() {
	if len(j.unsent) == 0 {
		j.server.EndCommands()
		return
	}
	command := j.unsent[0]
	j.unsent = j.unsent[1:]
	if err := j.server.Send(command); err != nil {
		j.endPrompt(err)
	}
}

// endPrompt goes on to the next prompt, unless err says that this one went wrong.
func (j *Job) endPrompt(err error) {
	if err != nil && len(j.unsent) > 0 {
		err = fmt.Errorf("%w\nprompts that were not sent: the last %d", err, len(j.unsent))
		j.unsent = nil
	}
	j.err = cmp.Or(j.err, err)
	j.sendNext()
}

// isNews reports whether a record is worth decoding. Most are deltas, or repeat
// what a message_end has said.
func isNews(record client.Record) bool {
	return !record.Is(protocol.MessageUpdate{}) && !record.Is(protocol.MessageStart{}) &&
		!record.Is(protocol.ToolExecutionUpdate{}) && !record.Is(protocol.ToolExecutionEnd{}) &&
		!record.Is(protocol.TurnEnd{}) && !record.Is(protocol.AgentEnd{})
}

func (j *Job) take(record client.Record) error {
	if !isNews(record) {
		return nil
	}
	decoded, err := record.Decode()
	if err != nil {
		return err
	}
	switch event := decoded.(type) {
	case *protocol.Response:
		accepted, err := client.Data[protocol.Accepted](event)
		if accepted.Disposition != protocol.Started {
			j.endPrompt(err)
		}
	case *protocol.MessageEnd:
		if event.Message.Role == loop.RoleAssistant {
			j.reply = event.Message
		}
	case *protocol.AgentSettled:
		j.endPrompt(j.verdict(event))
	default:
		j.report(decoded)
	}
	return nil
}

func (j *Job) verdict(settled *protocol.AgentSettled) error {
	switch {
	case settled.Error != "":
		return errors.New(settled.Error)
	case settled.Limit != "":
		return fmt.Errorf("%w by --%s", ErrLimit, settled.Limit)
	case j.reply == nil:
		return nil
	case j.reply.Failed():
		return errors.New(cmp.Or(j.reply.ErrorMessage, "the run was aborted"))
	case j.reply.StopReason == loop.StopLength:
		return errors.New("the answer was cut off at the model's output limit")
	}
	return nil
}

// Finish prints the last answer, or as much of it as there is, and returns why
// the prompts did not all end well. Call it once Run has returned.
func (j *Job) Finish() error {
	if j.JSON || j.reply == nil || j.reply.Text() == "" {
		return j.err
	}
	answer := strings.TrimSuffix(j.reply.Text(), "\n")
	if j.Terminal {
		answer = ansi.Strip(answer)
	}
	_, err := fmt.Fprintln(j.Stdout, answer)
	return cmp.Or(err, j.err)
}
