package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"tau/internal/attach"
	"tau/internal/cli"
	"tau/internal/client"
	"tau/internal/oneshot"
	"tau/internal/rpc"
	"tau/internal/text/ansi"
	"tau/jsonl/session"
)

// servePrint runs the print or the JSON frontend.
func (l *launch) servePrint(input attach.Input) error {
	options, err := l.printOptions(input)
	if err != nil {
		return l.abandon(err)
	}
	if options.JSON {
		if err := l.agent.Read(l.printHeader); err != nil {
			return err
		}
	}
	ctx, stop := l.untilStopped(os.Interrupt)
	commands, records, served := l.serveFrontend(ctx, rpc.Link{Serial: true, Headless: true})
	job := oneshot.New(client.New(commands, records), options)
	finished := make(chan error, 1)
	go func() {
		err := job.Run()
		if err != nil {
			stop(err)
		}
		finished <- cmp.Or(err, job.Finish())
	}()

	if err := <-served; err != nil {
		// What there is of the answer is still printed, if stdout takes it.
		select {
		case <-finished:
		case <-time.After(timeToStop / 4):
		}
		return err
	}
	select {
	case err := <-finished:
		return err
	case <-ctx.Done(): // while a slow reader held up the output
		return context.Cause(ctx)
	}
}

func (l *launch) printOptions(input attach.Input) (oneshot.Options, error) {
	prompts, err := input.Prompts(l.agent.Workspace().Resources.Expand)
	options := oneshot.Options{
		Prompts:  prompts,
		JSON:     l.mode == jsonMode,
		Stdout:   l.stdout,
		Terminal: cli.IsTerminal(l.stdout),
		Warn:     l.note, // extensions' failures have been counted at their source
	}
	if !options.JSON && cli.IsTerminal(l.stderr) {
		options.Progress = l.printProgress
	}
	return options, err
}

// printHeader opens JSON mode, as in Pi.
func (l *launch) printHeader(s *session.Session) error {
	_, err := l.stdout.Write(append(s.Header().AppendJSON(nil), '\n'))
	return err
}

func (l *launch) printProgress(step string) {
	format := "· %s\n"
	if cli.UseColor(l.stderr, l.getenv) {
		format = "\x1b[2m· %s\x1b[0m\n"
	}
	fmt.Fprintf(l.stderr, format, ansi.Strip(step))
}
