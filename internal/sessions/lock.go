package sessions

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"tau/internal/sys/fsutil"
	"tau/jsonl/session"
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

// A job leaves an empty file beside its session from its start until its prompt is saved, and holds
// a lock on that. So others can tell that a job is on its way, as when it is still reading its prompt
// from a pipe, and that one has died on the way and left the session with an earlier run's status.

// startPath returns "" for a session that has no folder, or an id that cannot be part of a name.
func startPath(dir, id string) string {
	if !filepath.IsAbs(dir) || id == "" || !IsValidID(id) {
		return ""
	}
	return filepath.Join(dir, id+".starting")
}

// MarkStart records that this process is about to send a prompt to the session id in dir. The mark is
// live until the file is closed. That is nil if no mark could be made, which does not stop a job.
func MarkStart(dir, id string) *os.File {
	_ = os.MkdirAll(dir, 0o700)
	file, err := os.OpenFile(startPath(dir, id), os.O_CREATE|os.O_WRONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0o600)
	// A probe holds a lock only for an instant. Another job that is starting holds it for longer.
	for tries := 0; err == nil && tries < 10 && fsutil.TryLock(file, fsutil.Exclusive) != nil; tries++ {
		time.Sleep(time.Millisecond)
	}
	return file
}

// ClearStart removes the mark of a session whose entries tell how its latest job went.
func ClearStart(s *session.Session) { os.Remove(startPath(filepath.Dir(s.Path()), s.Header().ID)) }

// IsStarting reports whether a job in any project has yet to save its prompt in the session id.
func (f *Finder) IsStarting(id string) bool {
	dirs, _ := f.AllDirs() // the search for the session reports an error
	return slices.ContainsFunc(dirs, func(dir string) bool { return IsHeld(startPath(dir, id)) })
}

// DiedStarting reports whether the session's latest job ended before it saved its prompt.
func DiedStarting(s *session.Session) bool {
	path := startPath(filepath.Dir(s.Path()), s.Header().ID)
	// A job closes its session a moment before it exits, and only then removes its mark or leaves it.
	for deadline := time.Now().Add(time.Second); IsHeld(path); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false // a new job is starting
		}
	}
	return fsutil.Exists(path)
}

// ErrNotHeld reports a session that no tau has open.
var ErrNotHeld = errors.New("no agent is running in the session")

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
