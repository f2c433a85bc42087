package main

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"tau/internal/cli"
	"tau/internal/extension"
	"tau/internal/proc"
	"tau/internal/rpc"
)

// toStop is how long tau takes, at most, once it is told to stop. Pi's clients
// send SIGKILL after a second.
const toStop = 600 * time.Millisecond

// serve runs the agent for the client on link until that is done, and then
// closes everything. When ctx ends it stops the work and is quick about it.
func (l *launch) serve(ctx context.Context, link rpc.Link) error {
	defer proc.KillAll()
	var extensions *extension.Set
	server := rpc.NewServer(l.agent, link, rpc.Config{
		Secrets: &l.secrets, Version: cli.Version, HookTimeout: l.hookTimeout,
		Reload: func() error {
			p, err := l.openProject(l.agent.State().Cwd, false)
			if err != nil {
				return err
			}
			return extensions.Load(l.extensionConfig(p))
		},
	})
	extensions = extension.NewSet(server)
	if err := extensions.Load(l.extensionConfig(l.project)); err != nil {
		return l.abandon(err)
	}
	go l.warnOfUnknownTools(ctx, server)

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	closed := make(chan error, 1)
	go func() {
		if err := server.Serve(ctx); err != nil {
			stop(err)
			l.agent.Interrupt()
		}
		extensions.Close(ctx)
		closed <- cmp.Or(l.agent.Close(), server.Close())
	}()
	select {
	case err := <-closed:
		return cmp.Or(context.Cause(ctx), err)
	case <-ctx.Done():
	}
	// Whatever hangs now, every finished message is in the session already.
	select {
	case <-closed:
	case <-time.After(toStop):
	}
	return context.Cause(ctx)
}

func (l *launch) warnOfUnknownTools(ctx context.Context, server *rpc.Server) {
	if len(l.tools.listed)+len(l.tools.excluded) == 0 {
		return
	}
	server.WaitForStart(ctx)
	var names []string
	for _, tool := range l.agent.Tools() {
		names = append(names, tool.Name)
	}
	if unknown := l.tools.unknown(names); len(unknown) > 0 {
		l.warn("no tool is called " + strings.Join(unknown, " or ") + "; there are " + strings.Join(names, ", "))
	}
}

// untilStopped returns a context that a signal or a closed stdout ends, with a
// [stopSignal] as its cause.
func (p *program) untilStopped(signals ...os.Signal) (context.Context, context.CancelCauseFunc) {
	ctx, stop := context.WithCancelCause(context.Background())
	caught := make(chan os.Signal, 1)
	for _, s := range append(signals, syscall.SIGTERM, syscall.SIGHUP) {
		if !signal.Ignored(s) { // as nohup asks
			signal.Notify(caught, s)
		}
	}
	go func() { stop(stopSignal((<-caught).(syscall.Signal))) }()
	// A quiet run writes nothing that could fail. The watch takes a thread, so it starts late.
	time.AfterFunc(200*time.Millisecond, func() {
		if cli.WaitForHangup(p.stdout) {
			stop(stopSignal(syscall.SIGPIPE))
		}
	})
	return ctx, stop
}
