package proc

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"tau/internal/sys/fsutil"
)

// childAttributes makes the kernel kill the child if tau dies before the kill switch of
// its group is armed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

// A killSwitch makes the kernel kill a process group when tau dies, even of SIGKILL.
// Pdeathsig alone would reach only the leader of the group.
//
// It is a pipe of which tau holds both ends. Each end is set to signal the group when the
// other is closed, and a dying process closes them one after the other.
type killSwitch struct{ ends []int }

// newKillSwitch prepares the pipe before the child starts, so that arming it is quick.
func newKillSwitch() *killSwitch {
	ends := make([]int, 2)
	if err := syscall.Pipe2(ends, syscall.O_CLOEXEC); err != nil {
		return &killSwitch{}
	}
	for _, fd := range ends {
		fcntl(fd, syscall.F_SETSIG, int(syscall.SIGKILL))
		fcntl(fd, syscall.F_SETFL, syscall.O_ASYNC)
	}
	return &killSwitch{ends}
}

func (k *killSwitch) arm(group int) {
	for _, fd := range k.ends {
		fcntl(fd, syscall.F_SETOWN, -group)
	}
}

// release closes the pipe. That sends the signal too, so the group must be empty or meant
// to die.
func (k *killSwitch) release() {
	for _, fd := range k.ends {
		syscall.Close(fd)
	}
}

func fcntl(fd, command, arg int) syscall.Errno {
	_, _, errno := syscall.RawSyscall(syscall.SYS_FCNTL, uintptr(fd), uintptr(command), uintptr(arg))
	return errno
}

// mayHaveMembers returns false only if a session is certainly empty. It takes one system call,
// where a look at /proc takes several for each process on the machine.
//
// Linux keeps an id for as long as any process has it as its own, its group's or its session's,
// and refuses to make an id that it does not have the owner of a file.
func mayHaveMembers(session int) bool {
	fd, usable := idProbe()
	return !usable || fcntl(fd, syscall.F_SETOWN, -session) != syscall.ESRCH
}

// idProbe returns a file whose owner means nothing. It is not usable on a kernel that accepts only
// the id of a process group, as an emulated one may. The id of a thread shows that.
var idProbe = sync.OnceValues(func() (fd int, usable bool) {
	threads, _ := os.ReadDir("/proc/self/task")
	fd, err := syscall.Open(os.DevNull, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		if err == nil && id != os.Getpid() {
			return fd, fcntl(fd, syscall.F_SETOWN, -id) == 0
		}
	}
	return fd, false
})

// allPids lists the processes of the machine.
func allPids() (pids []int) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// sessionOf returns -1 if there is no such process.
func sessionOf(pid int) int {
	id, _, _ := syscall.RawSyscall(syscall.SYS_GETSID, uintptr(pid), 0, 0)
	return int(id)
}

// groupsBySession returns the process group of each member of these sessions.
func groupsBySession(sessions map[int]*Process) map[int][]int {
	groups := map[int][]int{}
	for _, pid := range allPids() {
		session := sessionOf(pid)
		if sessions[session] == nil {
			continue
		}
		group, err := syscall.Getpgid(pid)
		// If the process has just left the session, the group is not in it.
		if err == nil && group > 1 && sessionOf(pid) == session {
			groups[session] = append(groups[session], group)
		}
	}
	return groups
}

// Survivors returns the ids of the processes that a finished child left running.
func (p *Process) Survivors() (pids []int) {
	if !mayHaveMembers(p.Pid()) {
		return nil
	}
	for _, pid := range allPids() {
		if sessionOf(pid) == p.Pid() && isRunning(pid) {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids
}

// isRunning returns false for a zombie, which has ended but has not been waited for.
func isRunning(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	afterName := stat[bytes.LastIndexByte(stat, ')')+1:]
	return err == nil && !bytes.HasPrefix(afterName, []byte(" Z"))
}

// StartShell is like [Start] for a shell, which could fork before its kill switch is
// armed. To close that gap, BASH_ENV names a pipe that bash must read to its end before it
// runs the command, and the pipe is closed only after Start returns.
func StartShell(cmd *exec.Cmd) (*Process, error) {
	env := cmd.Environ()
	if filepath.Base(cmd.Path) != "bash" || slices.ContainsFunc(env, changesBashStart) || !canNameOpenFiles() {
		return Start(cmd)
	}
	script, gate, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer script.Close()
	defer gate.Close() // this lets bash go on
	_, err = gate.WriteString("unset BASH_ENV; exec 3<&-\n")
	if err != nil {
		return nil, err
	}
	cmd.Env = append(env, "BASH_ENV=/proc/self/fd/3")
	cmd.ExtraFiles = []*os.File{script}
	return Start(cmd)
}

// changesBashStart reports whether a variable would make bash read another start-up file,
// read none, or print a trace of ours.
func changesBashStart(pair string) bool {
	name, _, _ := strings.Cut(pair, "=")
	return name == "BASH_ENV" || name == "POSIXLY_CORRECT" || name == "SHELLOPTS"
}

var canNameOpenFiles = sync.OnceValue(func() bool { return fsutil.IsDir("/proc/self/fd") })
