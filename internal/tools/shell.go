package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"tau/internal/proc"
	"tau/internal/text/ansi"
)

// Once the shell has exited, a background job may still hold its output open.
const (
	lingerQuiet  = 100 * time.Millisecond // the result is final after this much silence,
	lingerTotal  = 500 * time.Millisecond // or after this much waiting in all
	maxDiscarded = 64 << 20               // later output is dropped; past this, its pipe is closed
)

// A ShellResult is the outcome of a command that the user ran.
type ShellResult struct {
	Output          string `json:"output"`
	ExitCode        *int   `json:"exitCode,omitempty"` // nil if cancelled
	Cancelled       bool   `json:"cancelled"`
	Truncated       bool   `json:"truncated"`
	FullOutputPath  string `json:"fullOutputPath,omitempty"`
	FullOutputError string `json:"fullOutputError,omitempty"`
}

// RunShell runs a command for the user. Unlike the bash tool it removes colours
// and control characters. onOutput, which may be nil, gets each new piece of
// output on the calling goroutine. An error means that nothing was run.
func RunShell(ctx context.Context, c Config, command string, onOutput func(chunk string)) (ShellResult, error) {
	var out output
	var stripper ansi.Stripper
	add := func(text string) {
		out.write(text)
		if text != "" && onOutput != nil {
			onOutput(text)
		}
	}
	exitCode, err := c.runShell(ctx, command, func(chunk string) { add(stripper.Next(chunk)) })
	if err != nil {
		return ShellResult{}, err
	}
	add(stripper.Flush())
	out.full.close()
	text, cut := out.tail()
	return ShellResult{
		Output: text, ExitCode: exitCode, Cancelled: exitCode == nil,
		Truncated: cut != nil, FullOutputPath: out.full.path, FullOutputError: out.full.problem,
	}, nil
}

// runShell passes a command's output, both streams in one, to write. If ctx
// ends first the command's group is killed and the exit code is nil.
func (c Config) runShell(ctx context.Context, command string, write func(chunk string)) (exitCode *int, err error) {
	if ctx.Err() != nil {
		return nil, nil
	}
	pipe, childOut, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd := c.shellCommand(command)
	cmd.Stdout, cmd.Stderr = childOut, childOut
	shell, err := proc.Start(cmd)
	childOut.Close()
	if err != nil {
		pipe.Close()
		return nil, c.explainStart(err)
	}
	spare := context.AfterFunc(ctx, shell.Kill)
	copyOutput(pipe, shell.Done(), write)
	code := shell.ExitCode()
	if !spare() {
		return nil, nil
	}
	return &code, nil
}

var defaultShell = sync.OnceValue(func() string {
	for _, name := range []string{"/bin/bash", "bash"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return "/bin/sh"
})

func (c Config) shellCommand(command string) *exec.Cmd {
	shell := c.ShellPath
	if shell == "" {
		shell = defaultShell()
	}
	if c.ShellPrefix != "" {
		command = c.ShellPrefix + "\n" + command
	}
	cmd := exec.Command(shell, "-c", command)
	cmd.Dir = c.Cwd
	if c.Env != nil {
		cmd.Env = append(cmd.Environ(), c.Env()...)
	}
	return cmd
}

// explainStart is needed because exec blames the shell for every failure.
func (c Config) explainStart(err error) error {
	if _, dirErr := os.Stat(c.Cwd); dirErr != nil {
		return cannot("run a command in", c.Cwd, dirErr)
	}
	switch {
	case errors.Is(err, syscall.E2BIG):
		return errors.New("the command is too long for the system; put it in a file and run that")
	case errors.Is(err, syscall.EINVAL):
		return errors.New("a command cannot contain a NUL character")
	}
	return fmt.Errorf("cannot start the shell: %w", err)
}

var readBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// copyOutput reads pipe to its end or, if a background job holds it open, until
// shortly after exited is closed. It sees to closing the pipe.
func copyOutput(pipe *os.File, exited <-chan struct{}, write func(chunk string)) {
	woken := make(chan struct{})
	go func() {
		<-exited
		pipe.SetReadDeadline(time.Now())
		close(woken)
	}()
	buffer := readBuffers.Get().(*[32 << 10]byte)
	defer readBuffers.Put(buffer)

	var err error
	var n int
	for err == nil {
		n, err = pipe.Read(buffer[:])
		write(string(buffer[:n]))
	}
	if err == io.EOF {
		pipe.Close()
		return
	}
	<-woken
	// Only time spent in Read counts, so a slow writer of events loses nothing.
	for left, err := lingerTotal, error(nil); err == nil && left > 0; {
		start := time.Now()
		pipe.SetReadDeadline(start.Add(lingerQuiet))
		n, err = pipe.Read(buffer[:])
		left -= max(time.Since(start), time.Millisecond)
		write(string(buffer[:n]))
	}
	// A server started with & would die of SIGPIPE at its next line of log.
	go func() {
		pipe.SetReadDeadline(time.Time{})
		io.CopyN(io.Discard, pipe, maxDiscarded)
		pipe.Close()
	}()
}

// A textStream turns chunks of bytes into valid text. It holds back a character
// or colour code that a chunk cuts short until the rest arrives.
type textStream struct{ held string }

func (s *textStream) next(chunk string) string {
	text := s.held + chunk
	end := len(text) - max(openRune(text), openEscape(text))
	s.held = strings.Clone(text[end:])
	return validText(text[:end])
}

func (s *textStream) flush() string { return validText(s.held) }
