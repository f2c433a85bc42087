package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/sys/fsutil"
)

// sharedMemory is writable in every sandbox, but private only with namespaces.
const sharedMemory = "/dev/shm"

// addRules turns the policy into rules, or says why it cannot be kept.
func (s *Sandbox) addRules() error {
	p := &s.plan
	p.Rules = rules{}
	p.Links = map[string]string{}
	repo := findRepository(p.Cwd)
	p.GitRoot = repo.top
	if p.Mode == Workspace {
		s.allowWrite(p.Cwd)
	}
	if p.Mode == Workspace && repo.common != "" && !s.userHides(repo.common) {
		s.allowWrite(repo.common)
	}
	steps := []func() error{
		// Outer folders come first, so that a link in one is known to be the model's.
		s.grantStep("--allow-write", slices.Sorted(slices.Values(s.policy.AllowWrite)), s.grantWriting),
		s.hideAgentDir, s.hideSessions, s.hideCredentials, s.addHiddenPaths,
		s.grantStep("--allow-read", s.policy.AllowRead, s.grantReading),
		s.grantStep("--allow-socket", s.policy.AllowSocket, s.grantSocket),
		s.addHosts, s.protectLedger,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	if p.inWritable("/") {
		return errors.New("all of / would be writable, its devices and /proc included")
	}
	if p.Mode == Workspace {
		repo.protect(p, s.policy.AllowWrite)
	}
	s.showSkills()
	if p.Rules.at(p.Cwd) == hidden {
		p.Rules[p.Cwd] = readable
	}
	s.addCaches()
	s.makeTmpPrivate(repo)
	s.noteHiddenLogins()
	return nil
}

// makeTmpPrivate also lists what commands need from the real /tmp, should it lie there.
func (s *Sandbox) makeTmpPrivate(repo repository) {
	p := &s.plan
	tmp := realTmp()
	if !isDir(tmp) || p.inWritable(tmp) || p.Cwd == tmp {
		return
	}
	p.Tmp = tmp
	needed := append(filepath.SplitList(s.policy.getenv("PATH")), s.policy.getenv("HOME"), p.Cwd, repo.top, repo.common)
	for _, c := range p.Caches {
		needed = append(needed, c.Path)
	}
	for _, path := range needed {
		if !fsutil.Contains(tmp, path) {
			continue
		}
		if real, err := s.reveal(path); err == nil {
			p.Visible = append(p.Visible, real)
		}
	}
}

// reveal returns the real path of something that the tools are to reach, and keeps the
// links on the way usable. It fails if the model may have made one to lead elsewhere.
func (s *Sandbox) reveal(path string) (string, error) {
	real, links, err := s.resolve(path)
	for _, link := range links {
		s.plan.Links[link], _ = os.Readlink(link) // it was just read
	}
	return real, err
}

func (s *Sandbox) allowWrite(path string) {
	if !s.plan.inWritable(path) {
		s.plan.Roots = append(s.plan.Roots, path)
		s.plan.Rules[path] = writable
	}
}

// userHides reports whether --hide names path, and not just a folder around the project.
func (s *Sandbox) userHides(path string) bool {
	return slices.ContainsFunc(s.policy.Hide, func(hide string) bool {
		hide = fsutil.RealPath(hide)
		return fsutil.Contains(hide, path) && !fsutil.Contains(hide, s.plan.Cwd)
	})
}

// hide adds a rule that hides a real path. The argument what describes the path in errors.
func (s *Sandbox) hide(what, path string) error {
	p := &s.plan
	if path == "/" || path == p.Cwd || slices.Contains(p.Roots, path) {
		return fmt.Errorf("%s %s cannot be hidden, since the tools are to work there", what, path)
	}
	if fsutil.Contains("/proc", path) {
		return fmt.Errorf("%s %s cannot be hidden, since programs need /proc", what, path)
	}
	// A path in a hidden folder still gets its own rule, since --allow-read may show the folder.
	if p.Rules.at(path) != hidden && p.needsMountToHide(path) {
		if !fsutil.Exists(path) {
			return fmt.Errorf("%s %s does not exist, so it cannot be hidden in a writable folder", what, path)
		}
		s.needNamespaces(what + " " + path + " is in a writable folder, where only user namespaces can hide it")
	}
	p.Rules[path] = hidden
	return nil
}

// resolveOwn returns the real path of a file or folder that tau reads and writes outside the sandbox.
// The model must not be able to put another in its place, so a missing one is made as a folder.
func (s *Sandbox) resolveOwn(what, path string) (string, error) {
	real, links := fsutil.TraceLinks("/", path)
	if link := s.plan.firstWritable(links); link != "" {
		return "", fmt.Errorf("%s %s is reached through the link %s, which is in a writable folder", what, path, link)
	}
	if s.plan.inWritable(real) && !fsutil.Exists(real) {
		return real, os.MkdirAll(real, 0o700)
	}
	return real, nil
}

func (s *Sandbox) hideAgentDir() error {
	const what = "the agent dir"
	dir, err := s.resolveOwn(what, s.policy.AgentDir)
	if err != nil {
		return err
	}
	for _, root := range s.plan.Roots {
		rest, inside := strings.CutPrefix(root, dir+"/")
		if inside && isAgentFile(rest) {
			return fmt.Errorf("%s would be writable, and is part of %s", root, what)
		}
	}
	if err := s.hide(what, dir); err != nil {
		return err
	}
	return s.hideLinkTargets(dir)
}

// isAgentFile reports whether tau reads a path below the agent dir.
func isAgentFile(path string) bool {
	name, _, _ := strings.Cut(path, "/")
	folders := []string{"sessions", "extensions", "prompts", "skills"}
	return slices.Contains(folders, name) || strings.HasSuffix(name, ".json") || strings.HasSuffix(name, ".md")
}

// hideLinkTargets hides what the links in a hidden folder lead to, since people
// keep the real files with their other dotfiles.
func (s *Sandbox) hideLinkTargets(dir string) error {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type() != fs.ModeSymlink || entry.Name() == "skills" {
			continue
		}
		link := filepath.Join(dir, entry.Name())
		target := fsutil.RealPath(link)
		if !fsutil.Exists(target) || isSystemPath(target) {
			continue
		}
		if err := s.hide("what "+link+" leads to,", target); err != nil {
			return err
		}
	}
	return nil
}

// showSkills makes the skills in the hidden agent dir readable, since the model is told to
// read them.
func (s *Sandbox) showSkills() {
	agentDir := fsutil.RealPath(s.policy.AgentDir)
	skills := filepath.Join(agentDir, "skills")
	if !fsutil.Exists(skills) || s.userHides(skills) {
		return
	}
	s.plan.Rules[skills] = readable
	// A skill may be a link to another part of the agent dir, such as a checkout.
	entries, _ := os.ReadDir(skills)
	for _, entry := range entries {
		target := fsutil.RealPathFrom(agentDir, "skills/"+entry.Name())
		rest, inside := strings.CutPrefix(target, agentDir+"/")
		_, hasRule := s.plan.Rules[target]
		if inside && !hasRule && !isAgentFile(rest) && fsutil.Exists(target+"/SKILL.md") && !s.userHides(target) {
			s.plan.Rules[target] = readable
		}
	}
}

func (s *Sandbox) hideSessions() error {
	if root := s.policy.SessionRoot; root != "" {
		if err := s.hideSessionFolder(root, true); err != nil {
			return err
		}
	}
	file := s.policy.SessionFile
	if file == "" {
		return nil
	}
	for _, path := range []string{file, fsutil.RealPath(file)} { // it may be a link
		s.plan.SessionNames = appendNew(s.plan.SessionNames, filepath.Base(path))
		if err := s.hideSessionFolder(filepath.Dir(path), false); err != nil {
			return err
		}
	}
	return nil
}

// hideSessionFolder hides a whole folder if it is meant for sessions, or if it is
// writable, since the model could add an inbox there. In any other folder it hides only
// the session files.
func (s *Sandbox) hideSessionFolder(path string, onlySessions bool) error {
	const what = "the session's folder"
	p := &s.plan
	dir, err := s.resolveOwn(what, path)
	if err != nil || p.Rules.at(dir) == hidden {
		return err
	}
	if slices.Contains(p.Roots, dir) || p.inWritable(dir) && fsutil.Contains(dir, p.Cwd) {
		return fmt.Errorf("%s %s is writable and cannot be hidden; keep the session elsewhere", what, dir)
	}
	if p.needsMountToHide(dir) || onlySessions && !fsutil.Contains(dir, p.Cwd) {
		return s.hide(what, dir)
	}
	p.SessionFolders = appendNew(p.SessionFolders, dir)
	return nil
}

// protectLedger makes the file of --ledger read-only, if it lies in a writable folder.
func (s *Sandbox) protectLedger() error {
	if s.policy.Ledger == "" {
		return nil
	}
	path, err := s.resolveOwn("the ledger", s.policy.Ledger)
	if err == nil && (s.plan.Rules.at(path) == writable || fsutil.Contains(sharedMemory, path)) {
		s.plan.Rules[path] = readable
		s.needNamespaces("the ledger " + path + " is in a writable folder, where only user namespaces can protect it")
	}
	return err
}

func (s *Sandbox) hideCredentials() error {
	const what = "the credential store"
	for _, path := range s.policy.credentialStores() {
		if fsutil.Contains("/proc", path) { // such as a pipe of tau's, which no command can reach
			continue
		}
		if !fsutil.Exists(path) {
			if !s.plan.needsMountToHide(path) { // a mount needs something to cover
				s.plan.Rules[path] = hidden
			}
			continue
		}
		if fsutil.Contains(path, s.plan.Cwd) && s.plan.Rules.at(path) != hidden {
			return fmt.Errorf("the working directory is inside %s %s", what, path)
		}
		if err := s.hide(what, path); err != nil {
			return err
		}
		if slices.ContainsFunc(s.policy.AllowRead, func(shown string) bool { return fsutil.RealPath(shown) == path }) {
			continue
		}
		if err := s.hideLinkTargets(path); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sandbox) addHiddenPaths() error {
	for _, path := range s.policy.Hide {
		real := fsutil.RealPath(path)
		if err := s.hide("--hide", real); err != nil {
			return err
		}
		s.plan.UserHidden = append(s.plan.UserHidden, real)
		if fsutil.Contains(s.plan.Cwd, real) && !fsutil.Exists(real) {
			s.policy.Warn("--hide " + path + " does not exist; it takes one path, and no pattern")
		}
	}
	return nil
}
