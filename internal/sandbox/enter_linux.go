//go:build amd64 || arm64

package sandbox

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"
)

const (
	ownProgram   = "/proc/self/exe"
	programName  = "tau-sandbox"
	planVariable = "TAU_SANDBOX_PLAN"
)

const (
	capNetAdmin = 12
	capSysAdmin = 21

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
		if err := p.confine(); err != nil {
			return nil, err
		}
	}
	os.Unsetenv(planVariable)
	// Commands share our bounds, and must not reach our memory or our pipes.
	if err := prctl(syscall.PR_SET_DUMPABLE, 0); err != nil {
		return nil, err
	}
	_, err := os.Stdout.WriteString("\n") // launch waits for this
	return &Inside{p}, err
}

// confine binds the whole process. Where the kernel or cgo lets it bind only one
// thread, that thread executes tau again, which ends the others.
func (p *plan) confine() error {
	runtime.LockOSThread() // for good: the thread must live as long as the process
	steps := []func() error{
		p.arrangeNamespaces, p.enterCwd, closeInheritedFiles, p.dropPrivileges, p.applyLandlock, p.applySeccomp,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	if p.Namespaces {
		// The end of PID 1 is the end of every process in the namespace.
		prctl(syscall.PR_SET_PDEATHSIG, uintptr(syscall.SIGKILL))
	} else {
		prctl(prSetChildSubreaper, 1)
	}
	if p.allThreads {
		return nil
	}
	err := syscall.Exec(ownProgram, []string{programName, "confined"}, os.Environ())
	return os.NewSyscallError("exec", err)
}

// enterCwd comes after the mounts, or the directory would be the one beneath them.
func (p *plan) enterCwd() error { return os.Chdir(p.Cwd) }

// closeInheritedFiles sees to those that tau was started with: they are open
// already, so no rule would apply to them. Our own are marked close-on-exec.
func closeInheritedFiles() error {
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		flags, _, errno := syscall.RawSyscall(syscall.SYS_FCNTL, uintptr(fd), syscall.F_GETFD, 0)
		if fd > rulesetFd && errno == 0 && flags&syscall.FD_CLOEXEC == 0 {
			syscall.Close(fd)
		}
	}
	return err
}

// dropPrivileges needs no bounding set: without new privileges, not even root
// regains a capability when it executes a program. It also learns whether all
// threads can be bound at once.
func (p *plan) dropPrivileges() error {
	header := struct{ version, pid uint32 }{version: 0x20080522}
	var none [2]struct{ effective, permitted, inheritable uint32 }
	errno := syscall.ENOTSUP // as with cgo
	if p.Landlock >= landlockThreads {
		_, _, errno = syscall.AllThreadsSyscall(syscall.SYS_CAPSET,
			uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&none)), 0)
	}
	p.allThreads = errno == 0
	if errno == syscall.ENOTSUP {
		_, _, errno = syscall.RawSyscall(syscall.SYS_CAPSET,
			uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&none)), 0)
	}
	if errno != 0 {
		return failure("capset", errno)
	}
	return prctl(prSetNoNewPrivs, 1) // Landlock and seccomp carry it to the other threads
}

// threadFlag returns the flag with which a call binds all threads, if it is to.
func (p *plan) threadFlag(flag uintptr) uintptr {
	if p.allThreads {
		return flag
	}
	return 0
}

func prctl(option, value uintptr) error {
	_, _, errno := syscall.RawSyscall6(syscall.SYS_PRCTL, option, value, 0, 0, 0, 0)
	return failure("prctl", errno)
}

// failure returns nil for no error.
func failure(call string, errno syscall.Errno) error {
	if errno == 0 {
		return nil
	}
	return os.NewSyscallError(call, errno)
}
