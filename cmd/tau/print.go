package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"tau/internal/job"
	"tau/internal/protocol"
	"tau/internal/rpc"
	"tau/internal/schema"
	"tau/internal/sessions"
	"tau/internal/settings"
	"tau/internal/sys/cli"
	"tau/internal/sys/fsutil"
	"tau/internal/text/ansi"
	"tau/internal/text/format"
	"tau/jsonl/session"
)

// servePrint runs the print or the JSON frontend.
func (l *launch) servePrint(input job.Input) error {
	left, err := l.workLeft(input)
	if err != nil {
		return l.abandon(err)
	}
	options := l.printOptions(left)
	if options.JSON { // it opens with the session's header, as in Pi
		if _, err := fmt.Printf("%s\n", l.first.Header().AppendJSON(nil)); err != nil {
			return err
		}
	}
	var end job.Result
	if left.Answer != nil {
		printErr := job.PrintSaved(*left.Answer, options)
		end.Err = cmp.Or(printErr, l.agent.Close())
	} else {
		end = l.runJob(options)
	}
	if l.verbose {
		l.closingLine = describeEnd(end, l.first.Path())
	}
	return end.Err
}

func (l *launch) runJob(options job.Options) job.Result {
	ctx, stop := untilStopped(os.Interrupt)
	commands, records, served := l.serveFrontend(ctx, rpc.Link{Serial: true, Headless: true})
	finished := make(chan job.Result, 1)
	go func() {
		end := job.Run(protocol.NewClient(commands, records), options)
		if end.Err == nil && end.Outcome == "" && l.until.Command != "" {
			end.Err = errors.New("the prompt started no run, so the check of --until has not passed")
		}
		finished <- end
		if end.Err != nil {
			stop(end.Err) // the server is still running if the job could not write its output
		}
	}()

	serveErr := <-served
	if serveErr == nil {
		select {
		case end := <-finished:
			return end
		case <-ctx.Done(): // while a slow reader held up the output
			serveErr = context.Cause(ctx)
		}
	}
	// What there is of the answer is still printed, if stdout takes it.
	var end job.Result
	select {
	case end = <-finished:
	case <-time.After(rpc.StopTimeout / 4):
	}
	end.Err = serveErr
	return end
}

// describeEnd returns the closing line of --verbose.
func describeEnd(end job.Result, sessionFile string) string {
	_, signalled := errors.AsType[stopSignal](end.Err)
	outcome := sessions.Failed
	switch {
	case end.Err == nil:
		outcome = sessions.Done
	case signalled:
		outcome = sessions.Aborted
	case end.Outcome == sessions.Limit:
		outcome = sessions.Limit
	}
	cost := format.TotalCost(end.Cost, end.UnpricedReplies)
	if end.Cost == 0 && end.UnpricedReplies > 0 {
		cost = "cost " + cost
	}
	if !fsutil.Exists(sessionFile) {
		sessionFile = "not saved"
	}
	return fmt.Sprintf("%s, %s, session %s", outcome, cost, sessionFile)
}

func (l *launch) printOptions(left job.Remaining) job.Options {
	options := job.Options{
		GoOn:     left.GoOn,
		Prompts:  left.Unsent,
		Schema:   l.schema.text,
		JSON:     l.mode == jsonMode,
		Refused:  l.agent.RecordRefusal,
		Stdout:   os.Stdout,
		Terminal: cli.IsTerminal(os.Stdout),
		Warn:     l.warnings.Note, // extensions' failures have been counted at their source
	}
	if l.verbose || !options.JSON && cli.IsTerminal(os.Stderr) {
		options.Progress = l.printProgress
	}
	return options
}

func (l *launch) printProgress(step string) {
	layout := "· %s\n"
	if cli.UseColor(os.Stderr, os.Getenv) {
		layout = "\x1b[2m· %s\x1b[0m\n"
	}
	fmt.Fprintf(os.Stderr, layout, ansi.Strip(step))
}

// A typedAnswer is the schema of --schema. The zero value stands for none.
type typedAnswer struct {
	text     []byte
	compiled *schema.Schema
}

func readSchema(path string) (typedAnswer, error) {
	if path == "" {
		return typedAnswer{}, nil
	}
	file, err := os.Open(path) // it may be a pipe, as from <(...)
	if err != nil {
		return typedAnswer{}, fmt.Errorf("--schema: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, schema.MaxSize+1))
	if err != nil {
		return typedAnswer{}, fmt.Errorf("--schema: %w", err)
	}
	if !json.Valid(text) && len(text) <= schema.MaxSize { // valid JSON keeps its numbers as they are spelled
		text = settings.Standard(text)
	}
	compiled, err := schema.Compile(text)
	if err != nil {
		return typedAnswer{}, fmt.Errorf("--schema: %s: %w", path, err)
	}
	return typedAnswer{text: bytes.TrimPrefix(text, []byte("\uFEFF")), compiled: compiled}, nil
}

// workLeft returns the prompts to send. With --once, those are what the session lacks.
func (l *launch) workLeft(input job.Input) (job.Remaining, error) {
	expand := l.agent.Workspace().Resources.Expand
	messages, err := input.Prompts(expand)
	if err != nil {
		return job.Remaining{}, err
	}
	prompts := make([]job.Prompt, len(messages))
	for i, message := range messages {
		prompts[i].Message = message
	}
	if !l.once {
		return job.Remaining{GoOn: len(prompts) == 0, Unsent: prompts}, nil
	}
	for i := range prompts {
		prompts[i].Origin = input.Fingerprint(i)
		prompts[i].Expanded, _ = expand(messages[i].Text()) // if this fails, so does sending it
	}
	pending, _ := sessions.Pending(l.first.Path()) // the agent has warned of an inbox that it cannot read
	var left job.Remaining
	err = l.agent.Read(func(s *session.Session) error {
		left = job.PlanOnce(s, prompts, l.schema.compiled, l.until.Command, pending > 0)
		return s.Err()
	})
	return left, err
}
