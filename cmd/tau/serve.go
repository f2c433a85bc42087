package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"tau/internal/rpc"
	"tau/internal/sys/cli"
)

// serveFrontend serves one of tau's own frontends in the background. That is a
// client like any other, on a pair of pipes. The result of serve comes on served.
func (l *launch) serveFrontend(ctx context.Context, link rpc.Link) (commands io.WriteCloser, records io.Reader, served <-chan error) {
	fromClient, commands := io.Pipe()
	records, toClient := io.Pipe()
	link.In = fromClient
	link.Out = toClient
	result := make(chan error, 1)
	go func() {
		result <- l.serve(ctx, link)
		fromClient.Close()
		toClient.Close()
	}()
	return commands, records, result
}

// serve runs the agent for the client on link until that is done or ctx ends, and then
// closes everything.
func (l *launch) serve(ctx context.Context, link rpc.Link) error {
	l.server = rpc.NewServer(l.agent, link, rpc.Config{
		Secrets:        &l.secrets,
		Warnings:       &l.warnings,
		HookTimeout:    l.hookTimeout,
		FindExtensions: l.findExtensions,
		CheckSetup:     l.checkSetup,
		Strict:         l.strict,
	})
	if err := l.server.StartExtensions(l.extensionConfig(l.project)); err != nil {
		return l.abandon(err)
	}
	go l.warnOfUnknownTools(ctx)
	defer l.jobs.Kill()
	return l.server.Run(ctx)
}

// untilStopped returns a context that a signal or a closed stdout ends, with a
// [stopSignal] as its cause.
func untilStopped(signals ...os.Signal) (context.Context, context.CancelCauseFunc) {
	ctx, stop := context.WithCancelCause(context.Background())
	caught := make(chan os.Signal, 1)
	notify(caught, append(signals, syscall.SIGTERM, syscall.SIGHUP)...)
	go func() {
		s := <-caught
		stop(stopSignal(s.(syscall.Signal)))
	}()
	// A quiet run writes nothing, so it must watch stdout to learn that the reader has gone.
	// The watch takes a thread, so a short run does without it.
	time.AfterFunc(200*time.Millisecond, func() {
		if cli.WaitForHangup(os.Stdout) {
			stop(stopSignal(syscall.SIGPIPE))
		}
	})
	return ctx, stop
}

// notify is [signal.Notify] for those of the signals that are not ignored, as nohup asks.
func notify(caught chan<- os.Signal, signals ...os.Signal) {
	for _, s := range signals {
		if !signal.Ignored(s) {
			signal.Notify(caught, s)
		}
	}
}
