package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"syscall"

	"tau/internal/job"
	"tau/internal/rpc"
	"tau/internal/settings"
	"tau/internal/sys/cli"
	"tau/internal/terminal"
	"tau/loop"
)

var errQuit = errors.New("the user quit")

// serveTerminal runs the interactive frontend.
func (l *launch) serveTerminal(input job.Input) error {
	arguments, err := l.terminalArguments(input)
	if err != nil {
		return l.abandon(err)
	}
	ctx, stop := untilStopped() // the frontend takes Ctrl+C as a key
	commands, records, served := l.serveFrontend(ctx, rpc.Link{WantsDialogCancels: true})
	err = terminal.Run(ctx, terminal.Options{
		Commands:       commands,
		Records:        records,
		In:             os.Stdin,
		Out:            os.Stdout,
		Getenv:         os.Getenv,
		AgentDir:       l.agentDir,
		Cwd:            l.project.Cwd,
		Version:        cli.Version,
		Arguments:      arguments,
		Bell:           l.project.Settings.Bell,
		CheckLinks:     func(path string) error { return l.agent.Workspace().Site.CheckLinks(path) },
		IsPrivate:      func(text string) bool { return l.session.InMemory || l.secrets.Holds(text) },
		PickSession:    l.pickSession,
		HideThinking:   l.project.Settings.HideThinkingBlock,
		ExternalEditor: l.project.Settings.ExternalEditor,
		ResumeCommand:  l.resumeCommand,
		Providers:      l.models,
	})
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	stop(errQuit)
	if serveErr := <-served; serveErr != errQuit {
		return cmp.Or(serveErr, err)
	}
	return err
}

// terminalArguments joins the files to the first operand that is a prompt. A message that holds a file is not
// marked as typed, so nothing in a file can be taken for a command.
func (l *launch) terminalArguments(input job.Input) (arguments []terminal.Argument, err error) {
	for len(input.Typed) > 0 && terminal.IsOwnCommand(input.Typed[0]) {
		arguments = append(arguments, terminal.Argument{Message: loop.UserMessage(input.Typed[0]), Typed: true})
		input.Typed = input.Typed[1:]
	}
	prompts, err := input.Prompts(l.agent.Workspace().Resources.Expand)
	hasMaterial := len(input.Material)+len(input.Images) > 0
	for i, message := range prompts {
		arguments = append(arguments, terminal.Argument{Message: message, Typed: i > 0 || !hasMaterial})
	}
	return arguments, err
}

// askTrustInTerminal asks the user, and saves the answer.
func (l *launch) askTrustInTerminal(cwd string) (bool, error) {
	trusted, err := terminal.AskTrust(os.Stdin, os.Stdout, cwd)
	if errors.Is(err, terminal.ErrCancelled) {
		return false, stopSignal(syscall.SIGINT)
	}
	if err != nil {
		return false, err
	}
	if err := settings.SaveTrust(l.agentDir, cwd, trusted); err != nil {
		l.warnings.Warn(err.Error())
	}
	return trusted, nil
}
