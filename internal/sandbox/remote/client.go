package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"sync/atomic"
	"time"

	"tau/internal/sandbox"
	"tau/internal/sys/inflight"
	"tau/internal/sys/proc"
	"tau/jsonl"
)

const (
	helloTimeout  = 60 * time.Second
	cancelTimeout = 2 * time.Second // how long a cancelled request may take to reply

	// The peer keeps a command's time limit, but it may have stalled, as a connection to another host can.
	deadlineGrace = 10 * time.Second // how late its reply may be
	probeAfter    = 5 * time.Second  // this often during any call, the peer is asked whether it is there
	probeTimeout  = 30 * time.Second
)

var (
	errAborted = errors.New("the call was aborted")
	errOverdue = errors.New("the command timed out")
	errStalled = errors.New("the call timed out, because the tools' process has stopped answering")
	errClosed  = errors.New("the tools' process was stopped")
)

// A client runs tools in a peer, which is a process that serves them. Once the peer has failed,
// so does every call.
type client struct {
	hello atomic.Pointer[greeting] // nil unless the peer has started

	alive   context.Context // its cause is why calls fail
	fail    context.CancelCauseFunc
	stopped chan struct{}

	lines    chan []byte // to send
	requests inflight.Table[incoming]
	isHeld   atomic.Bool // reading waits for a caller to take an update
}

// newClient returns at once, and starts the peer in the background.
func newClient(start func() (*sandbox.Process, error)) *client {
	c := &client{stopped: make(chan struct{}), lines: make(chan []byte, 32)}
	c.alive, c.fail = context.WithCancelCause(context.Background())
	go c.run(start)
	return c
}

// run starts the peer and writes to it, until the client fails.
func (c *client) run(start func() (*sandbox.Process, error)) {
	defer close(c.stopped)
	peer, err := start()
	if err != nil {
		c.fail(err)
		return
	}
	defer peer.Stop()
	context.AfterFunc(c.alive, func() { peer.Stdin.Close() }) // which ends a write that has stalled
	go c.read(peer)
	for {
		select {
		case line := <-c.lines:
			if _, err := peer.Stdin.Write(line); err != nil {
				c.fail(fmt.Errorf("the tools' process is gone: %s", peer.Stop()))
			}
		case <-c.alive.Done():
			return
		}
	}
}

// greet returns the peer's description of itself, or why it did not start.
func (c *client) greet() (*greeting, error) {
	timer := time.AfterFunc(helloTimeout, func() {
		c.fail(fmt.Errorf("the tools' process did not answer in %.0f s", helloTimeout.Seconds()))
	})
	defer timer.Stop()
	hello := new(greeting)
	if err := c.request(context.Background(), methodHello, struct{}{}, hello, nil); err != nil {
		c.fail(err)
		return nil, context.Cause(c.alive)
	}
	c.hello.Store(hello)
	return hello, nil
}

func (c *client) read(peer *sandbox.Process) {
	lines := jsonl.NewReader(peer.Stdout, maxRecord)
	for {
		line, err := lines.Next()
		if err == jsonl.ErrTooLong {
			c.fail(fmt.Errorf("the tools' process was stopped for a line that it wrote: %w", errTooLarge))
			return
		}
		if err != nil {
			c.fail(fmt.Errorf("the tools' process is gone: %s", peer.Stop()))
			return
		}
		// A login shell may print something, such as a window title, and leave its line open.
		start := max(0, bytes.Index(line, []byte(`{"`)))
		r := parseRecord(line[start:])
		switch r.Type { // anything else, such as the greeting of a login shell, is ignored
		case "reply":
			c.requests.Reply(r.ID, r)
		case "progress":
			c.isHeld.Store(true)
			c.requests.Progress(r.ID, r)
			c.isHeld.Store(false)
		}
	}
}

// request calls onProgress, which may be nil, on the caller's goroutine, and the peer waits for it.
func (c *client) request(ctx context.Context, method string, params, result any, onProgress func(incoming)) error {
	id := c.requests.NewID()
	line, err := outgoing{Type: "request", ID: id, Method: method, Params: params}.line()
	if err != nil {
		return fmt.Errorf("cannot send the call: %w", err)
	}
	if ctx.Err() != nil {
		return errAborted
	}
	request := c.requests.Open(c.alive, id, 0)
	defer request.Close()

	if method != methodHello {
		var giveUp context.CancelCauseFunc
		ctx, giveUp = context.WithCancelCause(ctx)
		defer giveUp(nil)
		watch := time.AfterFunc(probeAfter, func() { giveUp(c.waitForStall(ctx)) })
		defer watch.Stop()
	}
	if err := c.send(ctx, line); err != nil {
		return err
	}
	reply, err := request.Wait(ctx, 0, onProgress)
	if err != nil && ctx.Err() != nil { // wait a moment longer: the reply to a cancelled command has its output so far
		cancel, _ := outgoing{Type: "cancel", ID: id}.line()
		go c.send(context.Background(), cancel)
		unconfirmed := fmt.Errorf("%w, but the tools' process has not confirmed that it stopped", whyEnded(ctx))
		grace, stop := context.WithTimeoutCause(context.Background(), cancelTimeout, unconfirmed)
		defer stop()
		reply, err = request.Wait(grace, 0, onProgress)
	}
	switch {
	case err != nil:
		return err
	case reply.Error != "":
		return errors.New(reply.Error)
	}
	if err := json.Unmarshal(reply.Result, result); err != nil {
		return fmt.Errorf("the tools' process gave a malformed reply: %w", err)
	}
	return nil
}

func (c *client) send(ctx context.Context, line []byte) error {
	select {
	case c.lines <- line:
		return nil
	case <-c.alive.Done():
		return context.Cause(c.alive)
	case <-ctx.Done():
		return whyEnded(ctx)
	}
}

// withTimeout is like [context.WithTimeoutCause], but leaves out the time in which tau is suspended or
// waits for its own client. The peer cannot be heard then, through no fault of its own.
func (c *client) withTimeout(ctx context.Context, left time.Duration, cause error) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for left > 0 {
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
				return
			}
			if !c.isHeld.Load() {
				left -= time.Second
			}
		}
		cancel(cause)
	}()
	return ctx, func() { cancel(nil) }
}

// waitForStall keeps asking the peer whether it is there. It returns [errStalled] once no answer
// comes in time, or nil when ctx ends.
func (c *client) waitForStall(ctx context.Context) error {
	for {
		probe, stop := c.withTimeout(ctx, probeTimeout, errStalled)
		err := c.request(probe, methodHello, struct{}{}, new(greeting), nil)
		stop()
		if errors.Is(err, errStalled) {
			return errStalled
		}
		select {
		case <-time.After(probeAfter):
		case <-ctx.Done():
			return nil
		}
	}
}

// whyEnded returns the error of a request whose context has ended.
func whyEnded(ctx context.Context) error {
	if cause := context.Cause(ctx); cause == errStalled || cause == errOverdue {
		return cause
	}
	return errAborted
}

// startCommand starts a shell command line that leads to "tau --mode tools".
func startCommand(line, dir string, env []string) (*sandbox.Process, error) {
	cmd := exec.Command("/bin/sh", "-c", line)
	cmd.Dir = dir
	cmd.Env = env
	child, err := proc.StartPiped(cmd)
	if err != nil {
		return nil, fmt.Errorf("cannot start the tools' process: %w", err)
	}
	stop := func() string { return child.StopAndExplain(nil).Error() }
	return &sandbox.Process{Stdin: child.Stdin, Stdout: child.Stdout, Stop: stop}, nil
}
