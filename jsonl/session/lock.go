package session

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// ErrLocked reports a session that another writer has open. Use [errors.Is] to test for it.
var ErrLocked = errors.New("another process is writing to this session")

const (
	lockPause = 10 * time.Millisecond

	// A writer that has died can keep the lock for a moment, because a child
	// that it was just starting shares the lock until its exec.
	triesAgainstWriter = 25

	// A program that asks whether the session is in use takes a shared lock for
	// an instant. Only one that was suspended in that instant outlasts these tries.
	triesInAll = 1000
)

// lock takes the writer's lock, which the system drops when its holder dies.
func lock(file *os.File) error {
	fd := int(file.Fd())
	metWriter := 0
	for range triesInAll {
		err := syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB)
		if err != syscall.EWOULDBLOCK {
			return err
		}
		if hasWriter(fd) {
			metWriter++
		}
		if metWriter == triesAgainstWriter {
			break
		}
		time.Sleep(lockPause)
	}
	return ErrLocked
}

// hasWriter reports whether a file's lock is exclusive, and not just shared by readers.
func hasWriter(fd int) bool {
	if err := syscall.Flock(fd, syscall.LOCK_SH|syscall.LOCK_NB); err != nil {
		return true
	}
	_ = syscall.Flock(fd, syscall.LOCK_UN) // it cannot fail on a lock that is held
	return false
}
