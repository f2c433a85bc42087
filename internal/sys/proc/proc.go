// Package proc starts the child programs of the bash tool, extensions, MCP servers and
// --tools-in. Each child leads a session of its own, so that it can be killed together
// with everything it started. On Linux the kernel also kills them all when tau dies, even
// of SIGKILL.
package proc

import (
	"os/exec"
	"syscall"
)

// A Process is a running or finished child, and the session that it leads.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error // from Wait; set before done is closed

	// These are guarded by live.mu.
	switches  map[int]*killSwitch // by process group
	seenEmpty bool                // the last sweep found no member
}

// Start runs cmd in a session of its own, which gives it its own process group
// and no controlling terminal. A nil Stdin is empty.
//
// The child is waited for at once, so use [StartPiped] or [os.Pipe] rather than
// cmd.StdoutPipe, and set cmd.WaitDelay if an output is not a file.
func Start(cmd *exec.Cmd) (*Process, error) {
	startReaper()
	cmd.SysProcAttr = childAttributes()
	groupSwitch := newKillSwitch()

	// The lock keeps the reaper from taking the child for an orphan.
	live.mu.Lock()
	defer live.mu.Unlock()
	if err := cmd.Start(); err != nil {
		groupSwitch.release()
		return nil, err
	}
	groupSwitch.arm(cmd.Process.Pid)
	p := &Process{cmd: cmd, done: make(chan struct{})}
	p.switches = map[int]*killSwitch{p.Pid(): groupSwitch}
	live.addLocked(p)
	go func() {
		p.err = cmd.Wait()
		live.noteExit(p)
	}()
	return p, nil
}

// Pid returns the id of the child, which is also that of its process group and its session.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Done is closed when the child has exited. Its own children may still run.
func (p *Process) Done() <-chan struct{} { return p.done }

// HasExited reports whether [Process.Done] is closed.
func (p *Process) HasExited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait waits for the child and returns what [exec.Cmd.Wait] did. Any number of
// goroutines may call it.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// ExitCode waits for the child and returns its status as a shell would, so 128
// plus the number of the signal that ended it.
func (p *Process) ExitCode() int {
	<-p.done
	state := p.cmd.ProcessState
	if state == nil {
		return -1
	}
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

// signal sends sig to the child's own process group, and reports whether the group had a
// member.
func (p *Process) signal(sig syscall.Signal) bool {
	live.mu.Lock()
	defer live.mu.Unlock()
	if live.sessions[p.Pid()] != p {
		return false
	}
	err := syscall.Kill(-p.Pid(), sig)
	return err == nil
}

// Kill ends the child's whole session with SIGKILL, even if the child itself
// has exited. It does not wait.
func (p *Process) Kill() {
	live.kill(func(other *Process) bool { return other == p })
}

// KillAll kills every child, and what finished ones left in the background.
func KillAll() {
	live.kill(func(*Process) bool { return true })
}
