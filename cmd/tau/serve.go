package main

import (
	"cmp"
	"context"
	"io"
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

// timeToStop is how long tau takes, at most, once it is told to stop. Pi's
// clients send SIGKILL after a second.
const timeToStop = 600 * time.Millisecond

func (l *launch) serveRPC() error {
	ctx, _ := l.untilStopped(os.Interrupt)
	return l.serve(ctx, rpc.Link{In: l.stdin, Out: l.stdout, Serial: l.serial})
}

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

// serve runs the agent for the client on link until that is done, and then
// closes everything. When ctx ends it stops the work and is quick about it.
func (l *launch) serve(ctx context.Context, link rpc.Link) error {
	defer proc.KillAll()
	server, extensions, err := l.startServer(link)
	if err != nil {
		return l.abandon(err)
	}
	l.sendWarningsTo(server)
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
		agentErr := l.agent.Close()
		serverErr := server.Close()
		closed <- cmp.Or(agentErr, serverErr)
	}()
	select {
	case err := <-closed:
		return cmp.Or(context.Cause(ctx), err)
	case <-ctx.Done():
	}
	// Whatever hangs now, every finished message is in the session already.
	select {
	case <-closed:
	case <-time.After(timeToStop):
	}
	return context.Cause(ctx)
}

func (l *launch) startServer(link rpc.Link) (*rpc.Server, *extension.Set, error) {
	var extensions *extension.Set
	reload := func() error {
		p, err := l.projects.Open(l.agent.Workspace().Cwd)
		if err != nil {
			return err
		}
		config := l.extensionConfig(p)
		if !l.mayRestartExtensions(config) {
			l.warn("extensions and MCP servers go on as they are, since the sandboxed model can write their files")
			return nil
		}
		return extensions.Load(config)
	}
	server := rpc.NewServer(l.agent, link, rpc.Config{
		Secrets:     &l.secrets,
		Version:     cli.Version,
		HookTimeout: l.hookTimeout,
		Reload:      reload,
	})
	extensions = extension.NewSet(server)
	err := extensions.Load(l.extensionConfig(l.project))
	return server, extensions, err
}

func (l *launch) warnOfUnknownTools(ctx context.Context, server *rpc.Server) {
	if !l.tools.NamesTools() {
		return
	}
	server.WaitForStart(ctx)
	var names []string
	for _, tool := range l.agent.Tools() {
		names = append(names, tool.Name)
	}
	if unknown := l.tools.Unknown(names); len(unknown) > 0 {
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
	go func() {
		s := <-caught
		stop(stopSignal(s.(syscall.Signal)))
	}()
	// A quiet run writes nothing that could fail. The watch takes a thread, so it starts late.
	time.AfterFunc(200*time.Millisecond, func() {
		if cli.WaitForHangup(p.stdout) {
			stop(stopSignal(syscall.SIGPIPE))
		}
	})
	return ctx, stop
}
