package main

import (
	"bytes"
	"errors"
	"path/filepath"

	"tau/internal/sessions"
	"tau/internal/sys/cli"
	"tau/internal/sys/fsutil"
	"tau/jsonl/session"
)

func (in *invocation) fork(s *session.Session) error {
	if in.worktree != "" {
		return in.forkWithWorktree(s)
	}
	leaf, err := in.leaf(s)
	if err != nil {
		return err
	}
	return in.forkAt(s, leaf)
}

func (in *invocation) forkAt(s *session.Session, leaf string) error {
	header, path, err := in.destination(s)
	if err != nil {
		return err
	}
	fork, err := s.Fork(leaf, path, header)
	if err != nil {
		return err
	}
	err = keepSandbox(s, fork)
	err = errors.Join(err, fork.Close())
	if err != nil {
		return err
	}
	if in.json {
		in.record(map[string]string{"sessionFile": path, "sessionId": header.ID})
	} else {
		in.line(safePath(path))
	}
	return nil
}

// keepSandbox gives a fork the session's latest sandbox, which may have come after its last entry.
func keepSandbox(s, fork *session.Session) error {
	latest, _ := s.LatestCustom(sessions.TypeSandbox)
	own, _ := fork.LatestCustom(sessions.TypeSandbox)
	if latest == nil || own != nil && bytes.Equal(own.Data, latest.Data) {
		return nil
	}
	return fork.Append(&session.Entry{Type: session.TypeCustom, CustomType: sessions.TypeSandbox, Data: latest.Data})
}

// destination returns the header and the file of a fork of s.
func (in *invocation) destination(s *session.Session) (h session.Header, path string, err error) {
	cwd := s.Header().Cwd
	if in.cwd != "" || cwd == "" {
		cwd, err = in.givenDirectory()
		if err != nil {
			return h, "", err
		}
		cwd = fsutil.RealPath(cwd)
	}
	h = session.NewHeader(cwd)
	switch in.output {
	case "-":
		return h, "", cli.UsageError("fork writes a file, not stdout; 'show --json' prints a branch")
	case "":
		dir, err := in.finder.Dir(cwd)
		return h, filepath.Join(dir, h.FileName()), err
	}
	path, err = filepath.Abs(fsutil.UserHome().Expand(in.output))
	return h, path, err
}
