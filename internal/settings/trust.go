package settings

import (
	"path/filepath"
	"slices"

	"tau/internal/sys/fsutil"
)

// needsTrust reports whether cwd has anything that loads only if it is trusted.
func needsTrust(cwd string) bool {
	names := []string{"settings.json", "mcp.json", "extensions", "skills", "prompts", "SYSTEM.md", "APPEND_SYSTEM.md"}
	dir := ProjectDir(cwd)
	exists := func(name string) bool { return fsutil.Exists(filepath.Join(dir, name)) }
	return dir != "" && slices.ContainsFunc(names, exists) || len(ProjectSkillDirs(cwd)) > 0
}

// Trusted reports whether the user trusts cwd. It uses the decision saved for cwd or its nearest
// parent, and otherwise defaultProjectTrust. If that is "ask", decided is false, and a frontend that
// cannot ask must treat the project as untrusted.
func (s *Settings) Trusted(cwd string) (trusted, decided bool, err error) {
	var saved map[string]*bool // null is no decision
	if err := Optional(ReadJSON(filepath.Join(s.AgentDir, "trust.json"), &saved)); err != nil {
		return false, false, err
	}
	for _, dir := range fsutil.Ancestors(fsutil.RealPath(cwd)) {
		trusted = true
		for written, decision := range saved { // people edit the file, and may spell one folder in several ways
			if decision != nil && filepath.Clean(fsutil.UserHome().Expand(written)) == dir {
				trusted = trusted && *decision
				decided = true
			}
		}
		if decided {
			return trusted, true, nil
		}
	}
	return s.DefaultProjectTrust == "always", s.DefaultProjectTrust != "ask", nil
}

// SaveTrust records a decision for cwd, an absolute path, and the folders below it.
func SaveTrust(agentDir, cwd string, trusted bool) error {
	return SetMember(filepath.Join(agentDir, "trust.json"), fsutil.RealPath(cwd), trusted)
}
