package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"tau/internal/cli"
	"tau/internal/oneshot"
	"tau/internal/rpc"
	"tau/internal/text/ansi"
	"tau/internal/tui"
	"tau/jsonl/session"
	"tau/loop"
)

// Each frontend is a client of the same server.

func (l *launch) serveRPC() error {
	ctx, _ := l.untilStopped(os.Interrupt)
	return l.serve(ctx, rpc.Link{In: l.stdin, Out: l.stdout, Serial: l.serial})
}

func (l *launch) servePrint(prompts []*loop.Message) error {
	options := oneshot.Options{Prompts: prompts, JSON: l.mode == "json", Stdout: l.stdout, Terminal: cli.IsTerminal(l.stdout), Warn: l.warn}
	if options.JSON {
		if err := l.agent.Read(l.printHeader); err != nil {
			return err
		}
	} else if cli.IsTerminal(l.stderr) {
		options.Progress = l.printProgress
	}
	client := oneshot.New(options)
	ctx, _ := l.untilStopped(os.Interrupt)
	err := l.serve(ctx, rpc.Link{In: client, Out: client, Serial: true, Headless: true})
	return cmp.Or(err, client.Finish())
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

var errQuit = errors.New("the user quit")

func (l *launch) serveTerminal(prompts []*loop.Message) error {
	commands, toServer := io.Pipe()
	fromServer, records := io.Pipe()
	options := tui.Options{
		Commands: toServer, Records: fromServer, In: l.stdin, Out: l.stdout, Getenv: l.getenv,
		AgentDir: l.agentDir, Cwd: l.project.cwd, Version: cli.Version, Prompts: prompts, PickSession: l.resume,
		HideThinking: l.project.settings.HideThinkingBlock, ExternalEditor: l.project.settings.ExternalEditor,
		Notices: l.notices, SaveKey: l.models.SaveKey,
	}
	for _, provider := range l.models.KeyProviders() {
		options.LoginProviders = append(options.LoginProviders, provider.ID)
	}
	ctx, stop := l.untilStopped() // the frontend takes Ctrl+C as a key
	served := make(chan error, 1)
	go func() {
		served <- l.serve(ctx, rpc.Link{In: commands, Out: records, Terminal: true})
		commands.Close()
		records.Close()
	}()
	err := tui.Run(ctx, options)
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	stop(errQuit)
	if serveErr := <-served; serveErr != errQuit {
		return cmp.Or(serveErr, err)
	}
	return err
}
