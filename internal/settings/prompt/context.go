package prompt

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/sys/fsutil"
)

// contextNames are the possible names of a context file, in order of preference.
var contextNames = [...]string{"AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD"}

// A contextFile is a file of standing instructions, such as AGENTS.md.
type contextFile struct{ path, text string }

// loadContextFiles reads the context files of the agent directory, and then of every folder from the
// root down to the working directory.
func (c Config) loadContextFiles() []contextFile {
	if c.NoContextFiles {
		return nil
	}
	loader := includeLoader{Config: c}
	for _, dir := range slices.Backward(append(fsutil.Ancestors(c.Cwd), c.AgentDir)) {
		for _, candidates := range contextPaths(dir) {
			loader.add(context.Background(), c.firstReadable(dir, candidates), dir, 0)
		}
	}
	return loader.loaded
}

// contextPaths returns the places of a folder's context files, in groups. One file of each group is read.
func contextPaths(dir string) [][]string {
	var own []string
	for _, name := range contextNames {
		own = append(own, filepath.Join(dir, name))
	}
	if dir == string(fsutil.UserHome()) {
		return [][]string{own} // its .claude holds the user's set-up of another program, not a project's
	}
	return [][]string{own, {filepath.Join(dir, ".claude", "CLAUDE.md")}}
}

// firstReadable returns the first of a folder's candidates for a context file that can be read.
func (c Config) firstReadable(dir string, candidates []string) contextFile {
	for _, path := range candidates {
		if !isFile(path) {
			continue
		}
		var text string
		err := c.checkTarget(dir, fsutil.RealPath(path))
		if err == nil {
			text, err = c.readText(path)
		}
		if err != nil {
			c.Warn("context file left out: " + err.Error())
			continue
		}
		return contextFile{path, strings.TrimSpace(text)}
	}
	return contextFile{}
}

// contextSections returns the files' text for the shared part of the system prompt, and their paths for the other part.
func contextSections(files []contextFile) (text, paths string) {
	if len(files) == 0 {
		return "", ""
	}
	var texts, list strings.Builder
	texts.WriteString("Follow these instructions from the user and the project. Where they disagree, the later one wins.")
	list.WriteString("The instructions come from these files:")
	for i, file := range files {
		fmt.Fprintf(&texts, "\n\n<instructions file=\"%d\">\n%s\n</instructions>", i+1, file.text)
		fmt.Fprintf(&list, "\n%d. %s", i+1, file.path)
	}
	return texts.String(), list.String()
}

// checkTarget rejects a link or an include that leads from the context file of dir to a target outside
// an untrusted project. Context files are loaded from any project and sent to the provider, so one
// could otherwise leak any of the user's files.
func (c Config) checkTarget(dir, target string) error {
	if dir == c.AgentDir {
		return nil
	}
	project := c.repositoryOf(dir)
	if project == "" && c.repositoryOf(c.Cwd) != "" {
		return nil // the context file is outside the repository, so the user wrote it
	}
	if fsutil.Contains(fsutil.RealPath(cmp.Or(project, dir)), target) || c.isContextFileAbove(dir, target) || c.UserTrusts() {
		return nil
	}
	return fmt.Errorf("a link or an include in %s leads to %s, outside a project that is not trusted; --approve follows it", dir, target)
}

// repositoryOf returns the nearest folder with a .git at or above dir, or "". The
// home directory does not count, though some people keep it in git.
func (c Config) repositoryOf(dir string) string {
	root := fsutil.GitRoot(dir)
	if root != "/" && fsutil.SameFile(root, c.Home) {
		return fsutil.GitRoot(filepath.Dir(root))
	}
	return root
}

// isContextFileAbove reports whether target is itself a context file of dir, of a parent, or of the
// agent directory, and so would be read anyway.
func (c Config) isContextFileAbove(dir, target string) bool {
	isFolder := func(above string) bool { return fsutil.RealPath(above) == filepath.Dir(target) }
	return slices.Contains(contextNames[:], filepath.Base(target)) &&
		slices.ContainsFunc(append(fsutil.Ancestors(dir), c.AgentDir), isFolder)
}
