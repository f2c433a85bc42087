package fsutil

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// A LockMode says who else may hold a lock at the same time.
//
// Locks are advisory (flock): they exclude only programs that also lock. A lock
// belongs to an open file, so it ends when the file is closed or its process dies.
type LockMode int

const (
	Shared    LockMode = syscall.LOCK_SH // other shared locks are allowed
	Exclusive LockMode = syscall.LOCK_EX // no other lock is allowed
)

// ErrLocked means that another open file holds a conflicting lock.
var ErrLocked = errors.New("the file is locked")

// Lock waits until it has locked file.
func Lock(file *os.File, mode LockMode) error { return flock(int(file.Fd()), int(mode)) }

// TryLock is like [Lock], but returns [ErrLocked] instead of waiting.
func TryLock(file *os.File, mode LockMode) error { return Lock(file, mode|syscall.LOCK_NB) }

// LockFolder opens a folder and locks it exclusively with [Lock] or [TryLock], until it is closed.
func LockFolder(path string, lock func(*os.File, LockMode) error) (*os.File, error) {
	folder, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	if err := lock(folder, Exclusive); err != nil {
		folder.Close()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return folder, nil
}

// Unlock releases the lock on file and leaves the file open.
func Unlock(file *os.File) {
	flock(int(file.Fd()), syscall.LOCK_UN) // it cannot fail on an open file
}

// ProbeLock reports whether the file at path is locked exclusively. If it is not,
// nobody can lock it exclusively until release is called.
func ProbeLock(path string) (release func(), locked bool) {
	fd, err := OpenDescriptor(path)
	if err != nil {
		return func() {}, false
	}
	err = flock(fd, syscall.LOCK_SH|syscall.LOCK_NB)
	return func() { syscall.Close(fd) }, err == ErrLocked
}

// WaitForUnlock waits until the file at path has no exclusive lock.
func WaitForUnlock(path string) error {
	fd, err := OpenDescriptor(path)
	if err != nil {
		return err
	}
	defer syscall.Close(fd)
	return flock(fd, syscall.LOCK_SH)
}

// OpenDescriptor opens a file for reading, and does not block on a FIFO. It returns a bare
// descriptor for those who open thousands of files, since an os.File costs more system calls.
func OpenDescriptor(path string) (fd int, err error) {
	for {
		fd, err = syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
		if err != syscall.EINTR {
			return fd, err
		}
	}
}

func flock(fd, how int) error {
	for {
		err := syscall.Flock(fd, how)
		if err == syscall.EWOULDBLOCK {
			return ErrLocked
		}
		if err != syscall.EINTR {
			return err
		}
	}
}
