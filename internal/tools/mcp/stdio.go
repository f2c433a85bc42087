package mcp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"tau/internal/sys/fsutil"
	"tau/internal/sys/proc"
	"tau/jsonl"
)

// A stdioTransport exchanges messages with a child process, one per line.
type stdioTransport struct {
	client *client
	child  *proc.Piped
	lines  chan []byte
}

// startStdio starts the child and makes it the transport of c.
func startStdio(c *client) error {
	e := c.entry
	user := fsutil.UserHome()
	cmd := exec.Command(user.Expand(e.Command))
	for _, arg := range e.Args {
		cmd.Args = append(cmd.Args, user.Expand(arg))
	}
	cmd.Dir = user.Abs(c.options.Cwd, e.Cwd)
	cmd.Env = cmd.Environ()
	for name, value := range e.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	child, err := proc.StartPiped(cmd)
	if err != nil {
		if _, dirErr := os.Stat(cmd.Dir); dirErr != nil {
			err = fmt.Errorf("cwd: %w", dirErr) // exec would blame the command
		}
		return fmt.Errorf("cannot start: %w", err)
	}
	s := &stdioTransport{client: c, child: child, lines: make(chan []byte, 64)}
	c.transport = s
	go s.read()
	go s.write()
	return nil
}

func (s *stdioTransport) send(ctx context.Context, m *message) error {
	select {
	case s.lines <- append(m.encode(), '\n'):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// write runs on its own goroutine, so that cancelling a request never leaves half a line in the pipe.
func (s *stdioTransport) write() {
	for {
		select {
		case line := <-s.lines:
			s.child.Stdin.Write(line) // if the child is gone, read says why
		case <-s.child.Done():
			return
		}
	}
}

func (s *stdioTransport) read() {
	lines := jsonl.NewReader(s.client.unanswered.Watch(s.child.Stdout), maxMessageBytes)
	for {
		line, err := lines.Next()
		switch {
		case s.client.ctx.Err() != nil:
			return
		case err == nil:
			s.client.receive(line)
		case errors.Is(err, jsonl.ErrTooLong):
			s.client.warn(errTooLong)
			s.client.requests.FailAll(errTooLong) // the lost line may have answered any of them
		default:
			s.client.fail(s.child.StopAndExplain(nil))
		}
	}
}

func (s *stdioTransport) close() { s.child.Stop() }
