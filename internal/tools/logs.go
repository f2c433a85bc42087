package tools

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"tau/internal/secret"
	"tau/internal/sys/fsutil"
	"tau/internal/text/format"
)

const (
	logPattern = "tau-output-*.log"
	maxLogAge  = 7 * 24 * time.Hour

	// maxSavedBytes keeps endless output from filling the disk.
	maxSavedBytes = 256 << 20
)

// createLog creates a temporary file that only the user can read. The file stays locked while it is
// open, so [clearOldLogs] will not remove it, however long ago it was written.
func createLog() (*os.File, error) {
	clearOldLogsOnce()
	file, err := os.CreateTemp("", logPattern)
	if err == nil {
		fsutil.TryLock(file, fsutil.Exclusive)
	}
	return file, err
}

var clearOldLogsOnce = sync.OnceFunc(clearOldLogs)

// clearOldLogs removes the user's own logs that nothing has written for [maxLogAge].
func clearOldLogs() {
	names, _ := fs.Glob(os.DirFS(os.TempDir()), logPattern)
	for _, name := range names {
		path := filepath.Join(os.TempDir(), name)
		info, err := os.Lstat(path)
		if err != nil || !info.Mode().IsRegular() || time.Since(info.ModTime()) < maxLogAge {
			continue
		}
		release, inUse := fsutil.ProbeLock(path)
		if !inUse && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() {
			os.Remove(path)
		}
		release()
	}
}

// A fullOutput saves output that is too long for a result in a log file, up to [maxSavedBytes]. A
// failure to save does not fail the call: it is recorded in problem and reported in a note.
type fullOutput struct {
	mask secret.Stream

	file    *os.File
	path    string
	size    int
	problem string
}

func (c Config) newFullOutput() fullOutput { return fullOutput{mask: secret.Stream{Set: c.Secrets}} }

func (s *fullOutput) write(text string) {
	if s.problem != "" {
		return
	}
	if s.file == nil {
		file, err := createLog()
		if err != nil {
			s.problem = err.Error()
			return
		}
		s.file = file
		s.path = file.Name()
	}
	kept := text[:min(len(text), maxSavedBytes-s.size)]
	s.size += len(kept)
	_, err := s.file.WriteString(s.mask.Next(kept))
	if err != nil {
		s.discard(err)
	} else if len(kept) < len(text) {
		s.problem = "only the first " + format.Size(maxSavedBytes) + " are kept"
	}
}

func (s *fullOutput) close() {
	if s.file == nil {
		return
	}
	_, err := s.file.WriteString(s.mask.Flush())
	if err := cmp.Or(err, s.file.Close()); err != nil {
		s.discard(err)
	}
}

// discard removes the file after a failed write, because the disk is probably full.
func (s *fullOutput) discard(err error) {
	s.file.Close()
	os.Remove(s.path)
	*s = fullOutput{problem: err.Error()}
}

func (s *fullOutput) details(cut *truncation) details {
	return details{Truncation: cut, FullOutputPath: s.path, FullOutputError: s.problem}
}

func (s *fullOutput) note() string {
	switch {
	case s.path == "":
		return "The rest was not saved: " + s.problem
	case s.problem != "":
		return "Of the whole output " + s.problem + ", in " + s.path
	}
	return "The whole output is in " + s.path
}

// A job's log that grows to maxJobLogBytes is cut down to its last keptJobLogBytes.
const (
	maxJobLogBytes  = 64 << 20
	keptJobLogBytes = 8 << 20

	droppedMark = "[tau dropped older output to bound this file]\n"
)

// A boundedLog keeps the latest output in one file, which `tail -f` can follow.
type boundedLog struct {
	file        *os.File
	limit, kept int64
	size        int64
	inLine      bool // the last line has not ended
}

// write appends text, which is lost if the disk is full or there is no file.
func (l *boundedLog) write(text string) {
	if l.size+int64(len(text)) > l.limit {
		l.dropOlder()
	}
	n, _ := l.file.WriteAt([]byte(text), l.size)
	l.size += int64(n)
	if n > 0 {
		l.inLine = text[n-1] != '\n'
	}
}

func (l *boundedLog) dropOlder() {
	front := io.NewOffsetWriter(l.file, 0)
	io.WriteString(front, droppedMark)
	io.Copy(front, io.NewSectionReader(l.file, l.size-l.kept, l.kept))
	l.size, _ = front.Seek(0, io.SeekCurrent)
	l.file.Truncate(l.size)
}
