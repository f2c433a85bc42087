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

	"tau/internal/protocol"
	"tau/internal/sys/proc"
	"tau/internal/text/ansi"
)

// Once the shell has exited, a background job may still hold its output open.
const (
	jobQuietTime = 100 * time.Millisecond // tau stops waiting for it after this much silence,
	jobMaxWait   = 500 * time.Millisecond // or after this much waiting in all
)

// RunShell runs a command that the user typed. Unlike the bash tool, it removes colours and control
// characters, and waits for as long as the command takes.
// onOutput, which may be nil, receives each new piece of output on the calling goroutine.
// An error means that the command did not start.
func RunShell(ctx context.Context, c Config, command string, onOutput func(chunk string)) (protocol.BashResult, error) {
	out := output{plain: true, full: c.newFullOutput()}
	var stripper ansi.Stripper
	report := func(text string) {
		if text != "" && onOutput != nil {
			onOutput(text)
		}
	}
	ended, err := c.runShell(ctx, command, nil, func(chunk string) {
		out.write(chunk)
		report(stripper.Next(chunk))
	})
	if err != nil {
		return protocol.BashResult{}, err
	}
	report(stripper.Flush())
	out.close()
	text, cut := out.tail()
	return protocol.BashResult{
		Output:          text,
		ExitCode:        ended.exitCode,
		Cancelled:       ended.exitCode == nil,
		Truncated:       cut != nil,
		FullOutputPath:  out.full.path,
		FullOutputError: out.full.problem,
		JobPIDs:         ended.pids,
		JobLogPath:      ended.logPath,
	}, nil
}

// runShell runs a command and passes its stdout and stderr, merged, to write. If ctx is done first, it
// kills the command and every process that the command started. If timeUp fires first, it leaves
// the command running as a job. timeUp may be nil.
func (c Config) runShell(ctx context.Context, command string, timeUp <-chan time.Time, write func(chunk string)) (*job, error) {
	j := new(job)
	if ctx.Err() != nil {
		return j, nil
	}
	go clearOldLogsOnce()
	pipe, childOut, err := os.Pipe()
	if err != nil {
		return j, err
	}
	cmd := c.shellCommand(command)
	cmd.Stdout = childOut
	cmd.Stderr = childOut
	shell, err := proc.StartShell(cmd)
	childOut.Close()
	if err != nil {
		pipe.Close()
		return j, c.explainStart(err)
	}
	j.shell = shell
	cancelKill := context.AfterFunc(ctx, shell.Kill)
	copyUntil(pipe, write, func() {
		select {
		case <-shell.Done():
		case <-timeUp:
		}
	})
	j.slow = !shell.HasExited() && cancelKill()
	if j.slow {
		j.startLog(pipe, c.Secrets)
		return j, nil
	}

	code := shell.ExitCode()
	heldOpen := copyRest(pipe, write)
	killed := !cancelKill()
	if !killed {
		j.exitCode = &code
		j.pids = shell.Survivors()
	}
	if heldOpen {
		j.startLog(pipe, c.Secrets)
	} else {
		pipe.Close()
	}
	return j, nil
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
	cmd.Env = withoutEditors(cmd.Environ())
	if c.Env != nil {
		cmd.Env = append(cmd.Env, c.Env()...)
	}
	return cmd
}

// withoutEditors returns an environment in which no editor or pager waits for input: an editor accepts
// the text as it is, and a pager prints it. Each program's own variable is set too, because it
// overrides both EDITOR and the program's configuration.
func withoutEditors(env []string) []string {
	const editors = "EDITOR VISUAL GIT_EDITOR GIT_SEQUENCE_EDITOR GH_EDITOR HGEDITOR JJ_EDITOR SVN_EDITOR CVSEDITOR " +
		"KUBE_EDITOR SUDO_EDITOR SYSTEMD_EDITOR PSQL_EDITOR SOPS_EDITOR"
	for name := range strings.FieldsSeq(editors) {
		env = append(env, name+"=true")
	}
	return append(env, "PAGER=cat", "GIT_PAGER=cat", "MANPAGER=cat")
}

// explainStart finds the real reason why a command did not start. The error from exec always names the
// shell.
func (c Config) explainStart(err error) error {
	if _, dirErr := os.Stat(c.Cwd); dirErr != nil {
		return fileError("run a command in", c.Cwd, dirErr)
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

// copyUntil passes what comes from pipe to write, until wait returns.
func copyUntil(pipe *os.File, write func(chunk string), wait func()) {
	pipe.SetReadDeadline(time.Time{})
	interrupted := make(chan struct{})
	go func() {
		wait()
		pipe.SetReadDeadline(time.Now())
		close(interrupted)
	}()
	copyAll(pipe, write)
	<-interrupted
}

// copyAll passes what comes from pipe to write, until its end or its deadline.
func copyAll(pipe *os.File, write func(chunk string)) {
	buffer := readBuffers.Get().(*[32 << 10]byte)
	defer readBuffers.Put(buffer)
	for {
		n, err := pipe.Read(buffer[:])
		write(string(buffer[:n]))
		if err != nil {
			return
		}
	}
}

// copyRest is for a shell that has exited. It reads pipe to its end or, if a background job holds
// it open, for a short while.
func copyRest(pipe *os.File, write func(chunk string)) (heldOpen bool) {
	buffer := readBuffers.Get().(*[32 << 10]byte)
	defer readBuffers.Put(buffer)
	// Count only the time spent in Read, so that no output is lost when write is slow.
	for left := jobMaxWait; left > 0; {
		start := time.Now()
		pipe.SetReadDeadline(start.Add(jobQuietTime))
		n, err := pipe.Read(buffer[:])
		left -= max(time.Since(start), time.Millisecond)
		write(string(buffer[:n]))
		if err != nil {
			return err != io.EOF
		}
	}
	return true
}
