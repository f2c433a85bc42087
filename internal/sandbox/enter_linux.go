//go:build amd64 || arm64

package sandbox

import (
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"

	"tau/internal/sys/cli"
)

const (
	ownProgram   = "/proc/self/exe"
	programName  = "tau-sandbox"
	planVariable = "TAU_SANDBOX_PLAN"
)

const (
	capChown          = 0
	capDacOverride    = 1
	capFowner         = 3
	capNetBindService = 10
	capNetAdmin       = 12
	capSysAdmin       = 21

	prSetChildSubreaper = 36
	prSetNoNewPrivs     = 38
)

// Enter is the first thing that tau does. It returns nil unless [Sandbox.Start]
// started this process, and otherwise returns only once it is confined.
func Enter(args []string) (*Inside, error) {
	if args[0] != programName {
		return nil, nil
	}
	var p plan
	if err := json.Unmarshal([]byte(os.Getenv(planVariable)), &p); err != nil {
		return nil, fmt.Errorf("%s: %w", planVariable, err)
	}
	isConfined := len(args) > 1
	if !isConfined {
		c := &child{plan: &p}
		if err := c.confine(); err != nil {
			return nil, err
		}
	}
	os.Unsetenv(planVariable)
	syscall.CloseOnExec(controlFd)
	// Commands run in the same sandbox as this process, so Landlock does not keep them from its
	// memory and its pipes. This does.
	if err := prctl(syscall.PR_SET_DUMPABLE, 0); err != nil {
		return nil, err
	}
	_, err := os.Stdout.WriteString("\n") // launch waits for this
	p.noteCommitted()
	// Neither a command's stray "pkill" nor a write to a dead tau must end this process. The signals are
	// caught rather than ignored, because commands would inherit an ignored signal and could not be stopped.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)
	inside := &Inside{p}
	go func() {
		if cli.WaitForHangup(os.Stdout) { // tau was killed
			inside.Leave()
			os.Exit(1)
		}
	}()
	return inside, err
}

// A child is the new process while it confines itself. It updates its plan to say what it achieved.
type child struct {
	*plan
	noSupervision string // from the go-ahead: why tau cannot make connections for it, or ""
	handover      handover
	allThreads    bool // it can restrict all its threads at once
}

// confine restricts the whole process. Where the kernel or cgo allows restricting only one
// thread, that thread executes tau again, which ends the other threads.
func (c *child) confine() error {
	runtime.LockOSThread() // for good: the thread must live as long as the process
	// When memory runs out, the kernel is to end a command rather than tau or the user's other programs.
	os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	steps := []func() error{
		closeInheritedFiles, c.arrangeMounts, c.arrangeNetwork, c.enterCwd, c.dropPrivileges, c.applyLandlock, c.applySeccomp,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	if err := sendMessage(controlFd, c.handover, c.handover.files); err != nil {
		return err
	}
	c.moveCaches()
	prctl(prSetChildSubreaper, 1) // so that [Inside.Leave] finds every process
	if c.allThreads {
		return nil
	}
	os.Setenv(planVariable, c.encode())
	err := syscall.Exec(ownProgram, []string{programName, "confined"}, os.Environ())
	return os.NewSyscallError("exec", err)
}

// enterCwd comes after the mounts, or the directory would be the one beneath them.
func (p *plan) enterCwd() error { return os.Chdir(p.Cwd) }

// closeInheritedFiles closes the descriptors that tau inherited, because no rule applies
// to a file that is already open. Those that tau opened itself are marked close-on-exec.
func closeInheritedFiles() error {
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		flags, _, errno := syscall.RawSyscall(syscall.SYS_FCNTL, uintptr(fd), syscall.F_GETFD, 0)
		if fd > controlFd && errno == 0 && flags&syscall.FD_CLOEXEC == 0 {
			syscall.Close(fd)
		}
	}
	return err
}

// dropPrivileges needs no bounding set: without new privileges, not even root
// regains a capability when it executes a program. It also learns whether all
// threads can be bound at once.
func (c *child) dropPrivileges() error {
	header := struct{ version, pid uint32 }{version: 0x20080522}
	var none [2]struct{ effective, permitted, inheritable uint32 }
	errno := syscall.ENOTSUP // as with cgo
	if c.Landlock >= landlockThreads {
		_, _, errno = syscall.AllThreadsSyscall(syscall.SYS_CAPSET,
			uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&none)), 0)
	}
	c.allThreads = errno == 0
	if errno == syscall.ENOTSUP {
		_, _, errno = syscall.RawSyscall(syscall.SYS_CAPSET,
			uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&none)), 0)
	}
	if errno != 0 {
		return failure("capset", errno)
	}
	return prctl(prSetNoNewPrivs, 1) // Landlock and seccomp carry it to the other threads
}

// threadFlag returns flag, which applies a call to all threads, if the child can use it.
func (c *child) threadFlag(flag uintptr) uintptr {
	if c.allThreads {
		return flag
	}
	return 0
}

func prctl(option, value uintptr) error {
	_, _, errno := syscall.RawSyscall6(syscall.SYS_PRCTL, option, value, 0, 0, 0, 0)
	return failure("prctl", errno)
}

// failure returns the error of a raw system call, or nil if errno is 0.
func failure(call string, errno syscall.Errno) error {
	if errno == 0 {
		return nil
	}
	return os.NewSyscallError(call, errno)
}

// The ways in which [openat2] can restrict a lookup.
const (
	resolveNoLinks = 0x04
	resolveInRoot  = 0x10 // as if dir were the root folder
)

// openWithoutLinks fails if any part of path is a link.
func openWithoutLinks(path string, flags int, perm os.FileMode) (*os.File, error) {
	return openat2(atCwd, path, flags, perm, resolveNoLinks)
}

func openat2(dir uintptr, path string, flags int, perm os.FileMode, resolve uint64) (*os.File, error) {
	name, err := syscall.BytePtrFromString(path)
	if err != nil {
		return nil, err
	}
	how := struct{ flags, mode, resolve uint64 }{uint64(flags | syscall.O_CLOEXEC), uint64(perm), resolve}
	for {
		fd, _, errno := syscall.Syscall6(sysOpenat2, dir, uintptr(unsafe.Pointer(name)),
			uintptr(unsafe.Pointer(&how)), unsafe.Sizeof(how), 0, 0)
		switch {
		case errno == 0:
			return os.NewFile(fd, path), nil
		case errno != syscall.EAGAIN || resolve != resolveInRoot: // which a rename during the lookup causes
			return nil, errno
		}
	}
}
