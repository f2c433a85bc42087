package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"tau/internal/sys/fsutil"
)

// A scratch is the private folder of one sandbox. All the scratch folders of a user lie in
// one parent. Each is locked while in use, so an unlocked one was left by a killed run.
type scratch struct {
	parent *os.Root // a root, so that no link leads a removal elsewhere
	name   string
	lock   *os.File
}

func (s *scratch) path() string { return filepath.Join(s.parent.Name(), s.name) }

func (s *scratch) tempDir() string { return filepath.Join(s.path(), "tmp") }

func newScratch(tempDir string) (*scratch, error) {
	tempDir, err := filepath.Abs(cmp.Or(tempDir, "/tmp"))
	if err != nil {
		return nil, err
	}
	parent := filepath.Join(fsutil.RealPath(tempDir), "tau-sandbox-"+strconv.Itoa(os.Geteuid()))
	// Another run may remove the parent, or sweep our folder before it is locked.
	for range 100 {
		var s *scratch
		s, err = tryScratch(parent)
		if !errors.Is(err, fs.ErrNotExist) {
			return s, err
		}
	}
	return nil, err
}

func tryScratch(parent string) (*scratch, error) {
	root, err := openOwnFolder(parent)
	if err != nil {
		return nil, err
	}
	s := &scratch{parent: root, name: strconv.FormatUint(rand.Uint64N(1<<40), 36)}
	err = root.Mkdir(s.name, 0o700)
	if err == nil {
		s.lock, err = fsutil.LockFolder(s.path(), fsutil.Lock)
	}
	if err == nil {
		err = errors.Join(
			root.Mkdir(s.name+"/tmp", 0o700),
			root.Mkdir(s.name+"/private-tmp", 0o700),
			root.Chmod(s.name+"/private-tmp", 0o777|fs.ModeSticky),
			root.WriteFile(s.name+"/blank", nil, 0),
		)
	}
	if err != nil {
		s.lock.Close()
		root.Close()
	}
	return s, err
}

func openOwnFolder(path string) (*os.Root, error) {
	err := os.Mkdir(path, 0o700)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return nil, fmt.Errorf("%s is not a folder of yours; set TMPDIR to another place", path)
	}
	return os.OpenRoot(path)
}

// sweep removes the folders of killed runs.
func (s *scratch) sweep() {
	entries, _ := fs.ReadDir(s.parent.FS(), ".")
	for _, entry := range entries {
		lock, err := fsutil.LockFolder(filepath.Join(s.parent.Name(), entry.Name()), fsutil.TryLock)
		if err == nil {
			s.removeTree(entry.Name())
			lock.Close()
		}
	}
}

func (s *scratch) remove() {
	s.removeTree(s.name)
	s.lock.Close()
	s.parent.Close()
	syscall.Rmdir(s.parent.Name()) // fails unless ours was the last
}

// removeTree also removes read-only folders, such as Go's module cache has.
func (s *scratch) removeTree(name string) {
	if err := s.parent.RemoveAll(name); err == nil {
		return
	}
	fs.WalkDir(s.parent.FS(), name, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			s.parent.Chmod(path, 0o700)
		}
		return nil
	})
	s.parent.RemoveAll(name)
}
