package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	"tau/internal/proc"
	"tau/internal/settings"
	"tau/jsonl"
)

// stdio is the transport to a child: one message a line, each way.
type stdio struct {
	conn  *conn
	child *proc.Piped
	lines chan []byte
}

// startStdio starts the child and makes it the transport of c.
func startStdio(c *conn, e *entry, cwd string, env map[string]string) error {
	cmd := exec.Command(settings.ExpandHome(e.Command))
	for _, arg := range e.Args {
		cmd.Args = append(cmd.Args, settings.ExpandHome(arg))
	}
	if cmd.Dir = settings.ExpandHome(e.Cwd); !filepath.IsAbs(cmd.Dir) {
		cmd.Dir = filepath.Join(cwd, cmd.Dir)
	}
	cmd.Env = cmd.Environ()
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	child, err := proc.StartPiped(cmd)
	if err != nil {
		if _, dirErr := os.Stat(cmd.Dir); dirErr != nil {
			err = fmt.Errorf("cwd: %w", dirErr) // exec would blame the command
		}
		return fmt.Errorf("cannot start: %w", err)
	}
	s := &stdio{conn: c, child: child, lines: make(chan []byte, 64)}
	c.transport = s
	go s.read()
	go s.write()
	return nil
}

func (s *stdio) send(ctx context.Context, m *message) error {
	select {
	case s.lines <- append(m.encode(), '\n'):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// write has its own goroutine so that giving up on a request never tears a line.
func (s *stdio) write() {
	for {
		select {
		case line := <-s.lines:
			s.child.Stdin.Write(line) // if the child is gone, read says why
		case <-s.child.Done():
			return
		}
	}
}

func (s *stdio) read() {
	lines := jsonl.NewReader(&meter{in: s.child.Stdout, conn: s.conn}, maxMessageBytes)
	for {
		switch line, err := lines.Next(); {
		case s.conn.ctx.Err() != nil:
			return
		case err == nil:
			s.conn.receive(line, nil)
		case errors.Is(err, jsonl.ErrTooLong):
			s.conn.warn(errTooLong)
			s.conn.abandonAll(errTooLong)
		default:
			s.conn.fail(s.whyItEnded())
		}
	}
}

func (s *stdio) whyItEnded() error {
	s.child.Stop()
	text := fmt.Sprintf("it exited with code %d", s.child.ExitCode())
	if stderr := s.child.Stderr(); stderr != "" {
		text += "; its stderr ends: " + stderr
	}
	return errors.New(text)
}

// listen has nothing to do: all messages come on the one pipe.
func (s *stdio) listen(context.Context, http.Header) {}

func (s *stdio) close() { s.child.Stop() }
