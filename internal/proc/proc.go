// Package proc starts child programs so that they, and whatever they start,
// can be ended together and do not outlive us.
package proc

import (
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// A Process is a running or finished child, and the process group it leads.
type Process struct {
	cmd   *exec.Cmd
	done  chan struct{}
	err   error // from Wait; set before done is closed
	untie func()
}

// live holds the processes whose groups may still have members. Only those are
// ever signalled: the id of an empty group can be given to a stranger.
var live sync.Map // *Process to nil

// Start runs cmd in a session of its own, which gives it its own process group
// and no controlling terminal. As ever, a nil Stdin is empty.
//
// The child is waited for at once, so use [StartPiped] or [os.Pipe] rather than
// cmd.StdoutPipe, and set cmd.WaitDelay if an output is not a file.
func Start(cmd *exec.Cmd) (*Process, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, done: make(chan struct{}), untie: tie(cmd.Process.Pid)}
	live.Store(p, nil)
	go p.watch()
	return p, nil
}

// watch waits for the child, and then for what it left in the background.
func (p *Process) watch() {
	p.err = p.cmd.Wait()
	close(p.done)
	for p.signal(0) {
		time.Sleep(time.Second)
	}
	live.Delete(p)
	p.untie()
}

// signal reports whether the group had a member to send sig to.
func (p *Process) signal(sig syscall.Signal) bool {
	_, ok := live.Load(p)
	return ok && syscall.Kill(-p.cmd.Process.Pid, sig) == nil
}

// Done is closed when the child has exited. Its own children may still run.
func (p *Process) Done() <-chan struct{} { return p.done }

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
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

// Kill ends the child's whole group with SIGKILL, even if the child itself has
// exited. It does not wait.
func (p *Process) Kill() {
	if p.signal(syscall.SIGKILL) {
		killSession(p.cmd.Process.Pid)
	}
	live.Delete(p)
}

// KillAll kills every child, and what finished ones left in the background.
func KillAll() {
	for p := range live.Range {
		p.(*Process).Kill()
	}
}
