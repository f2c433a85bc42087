// Package job runs tau without a person at the keyboard: the print and JSON modes.
//
// cmd/tau calls it to turn a command line into prompts (input.go), to skip those that
// the session has answered already (once.go), and to send the rest. A job is an
// ordinary client of the RPC server. It sends its prompts in order, stops at the
// first that does not end well, and prints a typed answer only if it is valid.
package job

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"tau/internal/protocol"
	"tau/internal/sessions"
	"tau/internal/text/ansi"
	"tau/internal/text/format"
	"tau/internal/text/rawjson"
	"tau/loop"
)

// Options say what to ask, and what to show.
type Options struct {
	GoOn    bool // first continue the session's last run, with no new message
	Prompts []Prompt
	Schema  json.RawMessage // that the last answer must fit, or nil
	JSON    bool            // write the events, not the answer

	Stdout   io.Writer
	Terminal bool         // Stdout is a terminal, so escape codes are removed from the answer
	Progress func(string) // is told what the agent is doing; may be nil
	Warn     func(string)
	Refused  func(error) // is told why a prompt started no run
}

// A Result says how a job went.
type Result struct {
	Outcome         sessions.State // of the last prompt's run; "" if it started none, or that did not settle
	Cost            float64
	UnpricedReplies int
	Err             error // the first failure
}

// A job sends a list of prompts and reports on them.
type job struct {
	Options
	Result
	server *protocol.Client
	unsent []Prompt // one with no message continues the last run
	answer Answer   // the latest
}

// Run sends the prompts and follows the server until its records end, or they cannot be read or
// written. Then it prints the last answer, or as much of it as there is.
func Run(server *protocol.Client, options Options) Result {
	j := &job{Options: options, server: server, unsent: options.Prompts}
	if options.GoOn {
		j.unsent = slices.Concat([]Prompt{{}}, j.unsent)
	}
	followErr := j.follow()
	j.Err = cmp.Or(followErr, j.finish())
	return j.Result
}

func (j *job) follow() error {
	defer j.server.Discard()
	j.sendNext()
	var events []byte
	for records := range j.server.Records() {
		events = events[:0]
		for _, record := range records {
			if j.JSON && !record.Is(protocol.Response{}) {
				events = append(events, record...)
			}
			if err := j.handle(record); err != nil {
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
func (j *job) sendNext() {
	if len(j.unsent) == 0 {
		j.server.EndCommands()
		return
	}
	prompt := j.unsent[0]
	j.unsent = j.unsent[1:]
	var schema json.RawMessage
	if len(j.unsent) == 0 {
		schema = j.Schema
	}
	var command protocol.Record = protocol.Continue{Schema: schema}
	if m := prompt.Message; m != nil {
		command = protocol.Prompt{Message: m.Text(), Images: protocol.Images(m.Content), Origin: prompt.Origin, Schema: schema}
	}
	j.Outcome = ""
	if err := j.server.Send(command); err != nil {
		j.endPrompt(err)
	}
}

// endPrompt goes on to the next prompt, unless err says that this one went wrong.
func (j *job) endPrompt(err error) {
	if err != nil && len(j.unsent) > 0 {
		err = fmt.Errorf("%w\nprompts that were not sent: the last %d", err, len(j.unsent))
		j.unsent = nil
	}
	j.Err = cmp.Or(j.Err, err)
	j.sendNext()
}

// isRelevant reports whether a record is worth decoding. Most are deltas, or repeat
// what a message_end has said.
func isRelevant(record protocol.Incoming) bool {
	return !record.Is(protocol.MessageUpdate{}) && !record.Is(protocol.MessageStart{}) &&
		!record.Is(protocol.ToolExecutionUpdate{}) && !record.Is(protocol.ToolExecutionEnd{}) &&
		!record.Is(protocol.TurnEnd{}) && !record.Is(protocol.AgentEnd{})
}

func (j *job) handle(record protocol.Incoming) error {
	if !isRelevant(record) {
		return nil
	}
	decoded, err := record.Decode()
	if err != nil {
		return err
	}
	switch event := decoded.(type) {
	case *protocol.Response:
		accepted, err := protocol.Data[protocol.Accepted](event)
		if err != nil {
			j.Refused(err)
		}
		if accepted.Disposition != protocol.Started {
			j.endPrompt(err)
		}
	case *protocol.MessageEnd:
		if event.Message.Role == loop.RoleAssistant {
			j.answer = Answer{Reply: event.Message}
		}
	case *protocol.AgentSettled:
		j.answer.Result = event.Result
		if event.Text != "" {
			j.answer.Reply = &loop.Message{Content: []loop.Block{loop.Text(event.Text)}}
		}
		j.Outcome = sessions.State(event.Outcome)
		j.Cost += event.Cost
		j.UnpricedReplies += event.UnpricedReplies
		j.endPrompt(event.Err())
	}
	j.report(decoded)
	return nil
}

// finish prints the last answer, and returns the first failure, if any.
func (j *job) finish() error {
	if j.Schema != nil && j.Err == nil && j.answer.Result == nil {
		j.Err = errors.New("the session's saved answer does not fit the schema")
		if j.Outcome == "" {
			j.Err = errors.New("there is no answer: the prompt started no run")
		}
	}
	if j.JSON || j.Schema != nil && j.Err != nil {
		return j.Err
	}
	var text string
	if j.answer.Reply != nil {
		text = strings.TrimSuffix(j.answer.Reply.Text(), "\n")
	}
	switch {
	case j.answer.Result != nil:
		text = rawjson.EscapeControls(string(j.answer.Result))
	case strings.TrimSpace(text) == "":
		if j.Outcome == sessions.Done {
			j.Warn("there is no answer: the model's last reply has no text")
		}
		return j.Err
	case j.Terminal:
		text = ansi.Strip(text)
	}
	_, err := fmt.Fprintln(j.Stdout, text)
	return cmp.Or(err, j.Err)
}

// report tells the user of an event that is not part of the answer. In JSON mode
// the event itself is the warning.
func (j *job) report(event protocol.Record) {
	var warning, step string
	switch event := event.(type) {
	case *protocol.ExtensionError:
		warning = event.ExtensionPath + ": " + event.Error
	case *protocol.UIRequest:
		if event.Method == "notify" {
			warning = event.Message
		}
	case *protocol.CompactionStart:
		step = "compacting the session"
	case *protocol.CompactionEnd:
		warning = event.ErrorMessage
	case *protocol.ToolExecutionStart:
		subject, _, _ := strings.Cut(format.Subject(event.Args, ""), "\n")
		step = fmt.Sprintf("%s %.100s", event.ToolName, subject)
	case *protocol.AutoRetryStart:
		step = fmt.Sprintf("retry %d of %d: %.100s", event.Attempt, event.MaxAttempts, event.ErrorMessage)
	case *protocol.MessageEnd:
		if event.Message.CustomType == sessions.TypeRemark {
			firstLine, _, _ := strings.Cut(event.Message.Text(), "\n")
			step = fmt.Sprintf("told the model: %.100s", firstLine)
		}
	}
	if warning != "" && !j.JSON {
		j.Warn(warning)
	}
	if step != "" && j.Progress != nil {
		j.Progress(step)
	}
}

// PrintSaved prints the answer of a run that finished earlier, exactly as that run did.
// [PlanOnce] has already checked it against the schema.
func PrintSaved(answer Answer, options Options) error {
	if !options.JSON {
		finished := job{Options: options, Result: Result{Outcome: sessions.Done}, answer: answer}
		return finished.finish()
	}
	reply := protocol.MessageEnd{Message: answer.Reply}
	settled := protocol.AgentSettled{Outcome: string(sessions.Done), Result: answer.Result, PromptIDs: []json.RawMessage{}}
	_, err := fmt.Fprintf(options.Stdout, "%s\n%s\n", protocol.AppendRecord(nil, reply), protocol.AppendRecord(nil, settled))
	return err
}
