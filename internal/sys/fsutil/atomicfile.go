package fsutil

import (
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

const accessWrite = 0x2 // W_OK

var (
	errReadOnly   = errors.New("the file is read-only")
	errNotRegular = errors.New("not a regular file")
)

// Replace gives the file at path the content data, atomically: a reader, or a crash,
// sees all of the old content or all of the new. An existing file keeps its
// mode, on Linux its ACL and extended attributes, and, where we may set it, its
// owner. A new one gets perm less the umask.
// A symbolic link stays, and its target is written. A read-only file and
// anything but a regular file are refused. After an error nothing has changed.
func Replace(path string, data []byte, perm fs.FileMode) error {
	return ReplaceWith(path, perm, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// ReplaceWith is like [Replace], with the content that produce writes.
func ReplaceWith(path string, perm fs.FileMode, produce func(io.Writer) error) error {
	err := replace(path, perm, produce)
	if err == nil {
		return nil
	}
	// The temporary file's name would only confuse.
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return &fs.PathError{Op: "write", Path: path, Err: err}
}

func replace(path string, perm fs.FileMode, produce func(io.Writer) error) error {
	old, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		dir, _ := filepath.Split(path)
		_, err = os.Stat(dir + ".") // a new file needs its folder
	}
	if err != nil {
		return err
	}
	path = RealPath(path)
	if old != nil {
		if err := checkWritable(path, old); err != nil {
			return err
		}
		perm = 0o600 // until it has the old file's owner and mode
	}
	dir, _ := filepath.Split(path)
	name := dir + ".tau-" + strconv.FormatUint(rand.Uint64(), 36) + ".tmp"
	temp, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	err = fill(temp, produce, path, old)
	err = errors.Join(err, temp.Close())
	if err == nil {
		err = os.Rename(name, path)
	}
	if err != nil {
		os.Remove(name)
	}
	return err
}

// checkWritable is needed because a rename asks only the folder's permission.
func checkWritable(path string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return syscall.EISDIR
	case !info.Mode().IsRegular():
		return errNotRegular
	case info.Mode()&0o222 == 0:
		return errReadOnly
	}
	return syscall.Access(path, accessWrite)
}

// fill gives temp its content, and the owner, attributes and mode of the old file at path if there is one.
func fill(temp *os.File, produce func(io.Writer) error, path string, old fs.FileInfo) error {
	if err := produce(temp); err != nil {
		return err
	}
	if old == nil {
		return temp.Sync()
	}
	// Only root can give a file away, but any member of the file's group can keep that.
	owner := old.Sys().(*syscall.Stat_t)
	if err := temp.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
		temp.Chown(-1, int(owner.Gid))
	}
	if err := keepAttributes(temp, path); err != nil {
		return err
	}
	if err := temp.Chmod(old.Mode()); err != nil {
		return err
	}
	return temp.Sync()
}
