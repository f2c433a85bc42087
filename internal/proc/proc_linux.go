package proc

import (
	"os"
	"strconv"
	"syscall"
)

// tie has the kernel kill a process group when we die, even of SIGKILL, until
// untie is called. Pdeathsig would reach only the group's leader.
//
// We hold both ends of a pipe, each set to signal the group when the other is
// closed, and dying closes them one after the other.
func tie(group int) (untie func()) {
	var ends [2]int
	if syscall.Pipe2(ends[:], syscall.O_CLOEXEC) != nil {
		return func() {}
	}
	for _, fd := range ends {
		fcntl(fd, syscall.F_SETOWN, -group)
		fcntl(fd, syscall.F_SETSIG, int(syscall.SIGKILL))
		fcntl(fd, syscall.F_SETFL, syscall.O_ASYNC)
	}
	// By now the group is empty or killed, so the signal harms nobody.
	return func() {
		syscall.Close(ends[0])
		syscall.Close(ends[1])
	}
}

func fcntl(fd, command, arg int) {
	syscall.RawSyscall(syscall.SYS_FCNTL, uintptr(fd), uintptr(command), uintptr(arg))
}

// killSession ends the descendants that moved to a group of their own, as
// timeout(1) and a shell with job control do.
func killSession(session int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if id, _, errno := syscall.RawSyscall(syscall.SYS_GETSID, uintptr(pid), 0, 0); errno == 0 && int(id) == session {
			syscall.Kill(-pid, syscall.SIGKILL) // its group, if it leads one
			syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}
