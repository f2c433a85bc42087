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
	nameEntering = "tau-sandbox-setup" // the program's name while it confines itself,
	nameInside   = "tau-sandbox"       // and afterwards
	planVariable = "TAU_SANDBOX_PLAN"
)

const (
	capSetPCap  = 8
	capNetAdmin = 12
	capSysAdmin = 21

	prSetChildSubreaper = 36
	prSetNoNewPrivs     = 38
)

// Enter is the first thing that tau does. It returns nil unless [Sandbox.Start]
// started this process, and otherwise returns only once it is confined.
func Enter(programName string) (*Inside, error) {
	if programName != nameEntering && programName != nameInside {
		return nil, nil
	}
	var p plan
	if err := json.Unmarshal([]byte(os.Getenv(planVariable)), &p); err != nil {
		return nil, fmt.Errorf("%s: %w", planVariable, err)
	}
	if programName == nameEntering {
		return nil, p.confineAndExec()
	}
	os.Unsetenv(planVariable)
	// Commands share our bounds, and must not reach our memory or our pipes.
	return &Inside{p}, prctl(syscall.PR_SET_DUMPABLE, 0)
}

func (p *plan) confineAndExec() error {
	runtime.LockOSThread()
	steps := []func() error{p.arrangeNamespaces, p.enterCwd, closeInheritedFiles, dropPrivileges, p.applyLandlock, p.applySeccomp}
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
	os.Stdout.WriteString("\n")
	err := syscall.Exec(ownProgram, []string{nameInside}, os.Environ())
	return os.NewSyscallError("exec", err)
}

// enterCwd comes after the mounts, or the directory would be the one beneath them.
func (p *plan) enterCwd() error { return os.Chdir(p.Cwd) }

// closeInheritedFiles sees to those that tau was started with: they are open
// already, so no rule would apply to them.
func closeInheritedFiles() error {
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}

func dropPrivileges() error {
	// This fails past the last capability, or at once if we have none to drop.
	for capability := uintptr(0); ; capability++ {
		if err := prctl(syscall.PR_CAPBSET_DROP, capability); err != nil {
			break
		}
	}
	header := struct{ version, pid uint32 }{version: 0x20080522}
	var none [2]struct{ effective, permitted, inheritable uint32 }
	_, _, errno := syscall.RawSyscall(syscall.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&none)), 0)
	if errno != 0 {
		return failure("capset", errno)
	}
	return prctl(prSetNoNewPrivs, 1)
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
