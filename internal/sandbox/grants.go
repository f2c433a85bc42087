package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"tau/internal/sys/fsutil"
)

// grantStep returns the step of [Sandbox.addRules] that calls grant with the real path of each of a flag's values.
func (s *Sandbox) grantStep(flag string, paths []string, grant func(real string) error) func() error {
	return func() error {
		for _, path := range paths {
			real, err := s.reveal(path)
			if err == nil {
				err = grant(real)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", flag, err)
			}
		}
		return nil
	}
}

// grantWriting makes a path that does not exist as a folder.
func (s *Sandbox) grantWriting(path string) error {
	s.allowWrite(path)
	if fsutil.Exists(path) {
		return nil
	}
	return os.MkdirAll(path, 0o777)
}

// grantReading leaves hidden what is hidden further down.
func (s *Sandbox) grantReading(path string) error {
	if !fsutil.Exists(path) {
		return fmt.Errorf("%s does not exist", path)
	}
	if isSystemPath(path) {
		return fmt.Errorf("cannot show %s, or anything else in /dev or /proc", path)
	}
	s.plan.Shown = append(s.plan.Shown, path)
	s.show(path)
	return nil
}

func (s *Sandbox) grantSocket(path string) error {
	info, err := os.Lstat(path)
	if err != nil || info.Mode().Type() != fs.ModeSocket {
		return fmt.Errorf("there is no socket at %s", path)
	}
	s.plan.Sockets = append(s.plan.Sockets, path)
	s.show(path)
	return nil
}

// show makes a path readable, unless it is writable already.
func (s *Sandbox) show(path string) {
	if s.plan.Rules.at(path) != writable && path != "/" {
		s.plan.Rules[path] = readable
	}
}

// noteHiddenLogins names the hidden files in which clients look for a registry or a
// login. Without them a client silently turns to the public registry, or is refused.
func (s *Sandbox) noteHiddenLogins() {
	p := &s.plan
	if !p.Network && len(p.Hosts) == 0 {
		return
	}
	const logins = ".npmrc .netrc .pypirc .git-credentials .cargo/credentials .cargo/credentials.toml .gem/credentials"
	for name := range strings.FieldsSeq(logins) {
		path := fsutil.RealPath(s.policy.getenv("HOME") + "/" + name)
		if fsutil.Exists(path) && p.Rules.at(path) == hidden {
			p.HiddenLogins = append(p.HiddenLogins, "~/"+name)
			p.Notes = append(p.Notes, fmt.Sprintf("the sandbox hides ~/%s, so commands will not use the registries "+
				"or logins in it; --allow-read ~/%[1]s shows it", name))
		}
	}
}

// warnOfForeignFiles is for root with another user's files in a writable folder, as in a
// container with a project mounted. Without its capabilities, root obeys a file's mode like
// anybody else. Keeping them would let commands read every user's private files.
func (s *Sandbox) warnOfForeignFiles() {
	if os.Geteuid() != 0 {
		return
	}
	for _, root := range s.plan.Roots {
		if path, owner := s.plan.findForeignFile(root); path != "" {
			s.policy.Warn(fmt.Sprintf("the tools cannot write in %s: it belongs to user %d, and root has no special "+
				"rights in the sandbox; run tau as that user, or give the files to root with chown -R", path, owner))
		}
	}
}

// findForeignFile returns a file that root cannot write because another user owns it, or "".
// So that the start stays quick, it looks only at the files nearest to the top.
func (p *plan) findForeignFile(top string) (path string, owner uint32) {
	const mostFiles = 1000
	queue := []string{top}
	for i := 0; i < len(queue); i++ {
		path := queue[i]
		info, err := os.Lstat(path)
		if err != nil || p.Rules.at(path) != writable {
			continue
		}
		stat := info.Sys().(*syscall.Stat_t)
		isOpen := info.Mode()&0o002 != 0 || info.Mode()&0o020 != 0 && int(stat.Gid) == os.Getegid()
		if stat.Uid != 0 && !isOpen {
			return path, stat.Uid
		}
		// In a sticky folder such as /tmp, other users' files are to be expected.
		if !info.IsDir() || info.Mode()&fs.ModeSticky != 0 || len(queue) >= mostFiles {
			continue
		}
		if dir, err := os.Open(path); err == nil {
			names, _ := dir.Readdirnames(mostFiles - len(queue))
			dir.Close()
			for _, name := range names {
				queue = append(queue, filepath.Join(path, name))
			}
		}
	}
	return "", 0
}
