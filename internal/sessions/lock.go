package sessions

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"tau/internal/sys/fsutil"
)

// A tau that has a session open holds an exclusive flock on it. To find out whether one
// does, we take a shared lock for an instant. session.Open waits for such a lock to go.

// IsHeld reports whether a tau has the session at path open.
func IsHeld(path string) bool {
	release, held := fsutil.ProbeLock(path)
	release()
	return held
}

// Wait sleeps in the kernel until no tau holds the session at path.
func Wait(path string) error {
	// Look again after each wait: a writer whose file is deleted makes another, and locks that.
	for IsHeld(path) {
		if err := fsutil.WaitForUnlock(path); err != nil {
			return fmt.Errorf("cannot wait for %s: %w", path, err)
		}
	}
	return nil
}

// IsStarting reports whether a tau that was given --session-id id has yet to open its session, as when
// it is still reading its prompt from a pipe. It is false on a system without /proc.
func IsStarting(id string) bool {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	return slices.ContainsFunc(paths, func(path string) bool {
		data, _ := os.ReadFile(path) // the process may have ended
		program, args, _ := strings.Cut(string(data), "\x00")
		args = "\x00" + strings.ReplaceAll(args, "--session-id=", "--session-id\x00")
		if filepath.Base(program) != "tau" || !strings.Contains(args, "\x00--session-id\x00"+id+"\x00") {
			return false
		}
		descriptors, _ := filepath.Glob(filepath.Dir(path) + "/fd/*") // another user's cannot be listed
		return len(descriptors) > 0 && !slices.ContainsFunc(descriptors, func(descriptor string) bool {
			file, _ := os.Readlink(descriptor)
			return strings.HasSuffix(file, "_"+id+".jsonl")
		})
	})
}

// ErrNotHeld reports a session that no tau has open.
var ErrNotHeld = errors.New("no tau holds the session")

// Stop sends SIGTERM to the process that holds the session at path, and waits until it has released the lock.
func Stop(path string) error {
	pid := newHolders().of(path)
	if pid == 0 && !IsHeld(path) {
		return ErrNotHeld
	}
	if pid == 0 {
		return errors.New("the tau that holds the session cannot be seen from here; " +
			"it may be in another container or on another machine")
	}
	// On Linux the handle stays with one process, even if its number is used again.
	process, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	defer process.Release()
	stillHolds := func() bool { return IsHeld(path) && newHolders().of(path) == pid }
	if !stillHolds() {
		return nil
	}
	err = process.Signal(syscall.SIGTERM)
	if err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("cannot signal process %d: %w", pid, err)
	}
	_ = process.Signal(syscall.SIGCONT) // a suspended process must wake to end; one that has ended need not

	// Wait could block for ever here, because a script may start the next tau at once.
	const patience = 30 * time.Second
	deadline := time.Now().Add(patience)
	for stillHolds() {
		if time.Now().After(deadline) {
			return fmt.Errorf("process %d still holds the session %v after SIGTERM", pid, patience)
		}
		time.Sleep(20 * time.Millisecond)
	}
	return nil
}
