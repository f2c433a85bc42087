package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"tau/internal/sys/fsutil"
	"tau/internal/text/format"
)

const bom = "\uFEFF"

var errNotRegular = errors.New("it is a device, pipe or socket, not a regular file")

// openRegular opens a regular file for reading. It rejects devices, pipes and sockets, where a read
// may block or never end. It checks before opening, because opening a device can have side effects.
func openRegular(path string) (*os.File, fs.FileInfo, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, nil, err
	case info.IsDir():
		return nil, nil, syscall.EISDIR
	case !info.Mode().IsRegular():
		return nil, nil, errNotRegular
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err = file.Stat() // another file may have taken the name meanwhile
	return file, info, err
}

// A contextReader is a reader that fails once its context is done.
type contextReader struct {
	ctx context.Context
	in  io.Reader
}

func (a contextReader) Read(p []byte) (int, error) {
	if err := a.ctx.Err(); err != nil {
		return 0, err
	}
	return a.in.Read(p)
}

// readAll returns what is left to read of a file of that size, or an error if it is over the limit.
func readAll(ctx context.Context, file io.Reader, size int64, limit int) (_ string, err error) {
	var content strings.Builder
	if size <= int64(limit) {
		content.Grow(int(size))
		_, err = io.Copy(&content, io.LimitReader(contextReader{ctx, file}, int64(limit)+1))
	}
	if max(size, int64(content.Len())) > int64(limit) {
		return "", fmt.Errorf("it is over the limit of %s", format.Size(limit))
	}
	return content.String(), err
}

// fileError describes a failed operation, using the path as the model wrote it. It is nil if err is.
func fileError(verb, path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %s %s: %w", verb, path, withoutPath(err))
}

func withoutPath(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}

const (
	lockTimeout = 10 * time.Second // how long to wait for one holder of the lock
	lockPoll    = 2 * time.Millisecond
)

var errLocked = errors.New("another program holds a lock on it; try again, or use bash")

// openLocked opens and locks a file that is about to be replaced. If two agents edit the same file, the
// second waits until the first closes it, so neither edit is lost. The lock is on the file itself, so
// it leaves nothing behind and needs only read permission.
func openLocked(ctx context.Context, path string) (file *os.File, size int64, err error) {
	for {
		file, opened, err := openRegular(path)
		if err != nil {
			return nil, 0, err
		}
		if err := waitForLock(ctx, file); err != nil {
			file.Close()
			return nil, 0, err
		}
		if now, err := os.Stat(path); err == nil && os.SameFile(opened, now) {
			return file, now.Size(), nil
		}
		file.Close() // the previous holder replaced the file, so lock the new one
	}
}

// waitForLock polls for the lock, because a blocking flock cannot be cancelled. If the file system
// has no locks, it returns without one.
func waitForLock(ctx context.Context, file *os.File) error {
	deadline := time.Now().Add(lockTimeout)
	for ctx.Err() == nil && fsutil.TryLock(file, fsutil.Exclusive) == fsutil.ErrLocked {
		if time.Now().After(deadline) {
			return errLocked
		}
		time.Sleep(lockPoll)
	}
	return ctx.Err()
}

// replaceFile writes a file atomically. The notes tell the model about side effects: a symbolic link
// that was followed, a hard link that was broken, or a change of owner.
func replaceFile(path, content string) (notes []string, err error) {
	before, statErr := os.Stat(path)
	if err := fsutil.Replace(path, []byte(content), 0o666); err != nil {
		return nil, err
	}
	if link, err := os.Lstat(path); err == nil && link.Mode()&fs.ModeSymlink != 0 {
		target, _ := filepath.EvalSymlinks(path)
		notes = append(notes, fmt.Sprintf("It is a symbolic link, so the file that changed is %s.", target))
	}
	after, err := os.Stat(path)
	if statErr != nil || err != nil {
		return notes, nil
	}
	old := before.Sys().(*syscall.Stat_t)
	if old.Nlink > 1 {
		others := format.Plural(int(old.Nlink-1), "other hard link")
		notes = append(notes, fmt.Sprintf("The file is now separate from its %s, where the old content stays.", others))
	}
	if old.Uid != after.Sys().(*syscall.Stat_t).Uid {
		notes = append(notes, fmt.Sprintf("The file belonged to user %d, and is now yours.", old.Uid))
	}
	return notes, nil
}
