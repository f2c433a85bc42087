package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"tau/internal/sys/fsutil"
)

// This file is for tau itself, which is not confined, when it opens a file that
// the model may have touched.

// Writable reports whether the model can write at path, or could replace a link
// on the way there.
func (s *Sandbox) Writable(path string) bool {
	real, links := fsutil.TraceLinks("/", path)
	return s.plan.canWrite(real) || s.plan.firstWritable(links) != ""
}

// CheckLinks fails if path goes through a link that the model may have made, to
// a place where the model cannot write.
func (s *Sandbox) CheckLinks(path string) error {
	_, _, err := s.resolve(path)
	return err
}

func (s *Sandbox) resolve(path string) (real string, links []string, err error) {
	real, links = fsutil.TraceLinks("/", path)
	link := s.plan.firstWritable(links)
	if link != "" && !s.plan.canWrite(real) {
		return "", nil, fmt.Errorf("%s: a link leads out of the sandbox's writable folders", link)
	}
	return real, links, nil
}

// OpenFile opens a regular file after [Sandbox.CheckLinks]. A link that a
// background job makes between the check and the opening is not followed.
func (s *Sandbox) OpenFile(path string, flags int, perm os.FileMode) (*os.File, error) {
	real, _, err := s.resolve(path)
	if err != nil {
		return nil, err
	}
	file, err := openWithoutLinks(real, flags|syscall.O_NONBLOCK|syscall.O_NOCTTY, perm)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, fmt.Errorf("%s: not a regular file", path)
	}
	return file, nil
}

// procPath returns a path that leads to an open file, whatever has happened to its name.
func procPath(file *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(file.Fd())) }

// AfterCall tidies up after a call of a tool, which may have saved its output in a log. The process
// that wrote the log knows no key, so they are masked now. It does nothing if s is nil.
func (s *Sandbox) AfterCall(log string) {
	if s == nil {
		return
	}
	s.plan.removeCommonDirFiles(s.policy.Warn)
	if folder := s.scratch.Load(); folder != nil && filepath.Dir(log) == folder.tempDir() {
		if err := s.maskLog(folder, log); err != nil {
			s.policy.Warn("keys are not masked in " + log + ": " + err.Error())
		}
	}
}

func (s *Sandbox) maskLog(folder *scratch, path string) error {
	log, err := openWithoutLinks(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer log.Close()
	info, err := log.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxLog {
		return errors.New("it is not a log")
	}
	// The copy is made beside the temp folder, out of the model's reach.
	masked, err := os.CreateTemp(folder.path(), "masked")
	if err != nil {
		return err
	}
	defer os.Remove(masked.Name())
	defer masked.Close()
	filter := s.policy.Secrets.Writer(masked)
	if _, err := io.Copy(filter, io.LimitReader(log, info.Size())); err != nil {
		return err
	}
	if err := filter.Close(); err != nil {
		return err
	}
	return os.Rename(masked.Name(), path)
}

const maxLog = 512 << 20 // twice what the tools save
