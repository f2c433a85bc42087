package extension

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"tau/internal/proc"
	"tau/internal/prompt"
	"tau/internal/rpc"
)

const (
	toRegister = 10 * time.Second
	toFinish   = 5 * time.Second
)

// A child is an extension's process. It is its own [rpc.Link], which waits for
// the process, so that extensions attach in order but start side by side.
type child struct {
	rpc.Extension
	spawned  chan struct{}
	process  *proc.Piped // nil if it could not start
	stopping atomic.Bool
	served   chan struct{}
}

func startChild(server *rpc.Server, source prompt.SourceInfo, config Config) *child {
	c := &child{spawned: make(chan struct{}), served: make(chan struct{})}
	c.Path, c.Source = source.Path, source
	server.Attach(&c.Extension, rpc.Link{In: c, Out: c})
	go func() {
		defer close(c.served)
		during, err := c.run(config)
		if !c.stopping.Load() {
			server.ReportError(c.Path, during, err)
		}
		c.Lost()
	}()
	return c
}

// run serves the extension to its end, and says why that came.
func (c *child) run(config Config) (during string, err error) {
	cmd := exec.Command(c.Path)
	cmd.Dir, cmd.Env = config.Cwd, config.Env
	c.process, err = proc.StartPiped(cmd)
	close(c.spawned)
	if err == nil {
		err = c.Serve(context.Background(), toRegister)
		c.process.Stop()
		if err == nil {
			err = fmt.Errorf("it ended with status %d", c.process.ExitCode())
		}
		if stderr := strings.TrimSpace(c.process.Stderr()); stderr != "" {
			err = fmt.Errorf("%w; its stderr ends: %s", err, stderr)
		}
	}
	if c.Registered() {
		return "run", err
	}
	// The system's own error for these two names a file that is plainly there.
	if line := firstLine(c.Path); isScript(c.Path) && (strings.HasPrefix(line, bom) || strings.HasSuffix(line, "\r")) {
		err = errors.New("line 1: the system cannot run a #! line that has a byte order mark or ends in CRLF")
	}
	return "start", err
}

func (c *child) Read(p []byte) (int, error) {
	if <-c.spawned; c.process == nil {
		return 0, io.EOF
	}
	return c.process.Stdout.Read(p)
}

func (c *child) Write(p []byte) (int, error) {
	if <-c.spawned; c.process == nil {
		return 0, io.ErrClosedPipe
	}
	return c.process.Stdin.Write(p)
}

// stop ends the extension's input, lets it finish while ctx lasts, and then insists.
func (c *child) stop(ctx context.Context) {
	c.stopping.Store(true)
	if <-c.spawned; c.process == nil {
		return
	}
	wait := func(done <-chan struct{}) {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	if c.Registered() {
		wait(c.Flushed())
		c.process.Stdin.Close()
		wait(c.served)
	}
	c.process.Stop()
}
