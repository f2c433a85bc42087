package prompt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"tau/internal/settings"
	"tau/internal/sys/fsutil"
)

// maxEntries bounds the search below one path, in case it is a huge tree.
const maxEntries = 10000

// visited is a set of paths with their links resolved, so that a file with two links is used once.
type visited map[string]bool

// add marks path as visited, and reports whether it is new.
func (v visited) add(path string) (isNew bool) {
	real := fsutil.RealPath(path)
	isNew = !v[real]
	v[real] = true
	return isNew
}

// A documentKind says how to find and load skills, or templates.
type documentKind struct {
	noun   string // in warnings
	folder string // below the agent and project directories
	// pick chooses which files of a folder to load, and which of its subfolders to search.
	pick func(root Origin, dir string, files, folders []string) (load, search []string)
	// load returns a document with no name if the file is not of this kind after all.
	load func(origin Origin, frontMatter map[string]string, body string) (document, error)

	fromFlags    []string
	disabled     bool // load only fromFlags
	fromSettings settings.Paths

	projectShared, userShared []string // the .agents/skills folders, which other coding agents read too
}

// searchRoots returns the files and folders to load from. If two resources have the same name, the one
// from the earlier root wins.
func (c Config) searchRoots(k documentKind) (roots []Origin) {
	for _, path := range k.fromFlags {
		roots = append(roots, Origin{Path: fsutil.UserHome().Abs(c.Cwd, path), Source: "cli", Scope: "temporary"})
	}
	if k.disabled {
		return roots
	}
	add := func(scope, dir string, fromSettings, shared []string) {
		for _, path := range fromSettings {
			roots = append(roots, Origin{Path: path, Source: "local", Scope: scope})
		}
		if dir != "" {
			shared = append([]string{filepath.Join(dir, k.folder)}, shared...)
		}
		for _, path := range shared {
			roots = append(roots, Origin{Path: path, Source: "auto", Scope: scope, BaseDir: filepath.Dir(path)})
		}
	}
	add("project", c.ProjectDir, k.fromSettings.Project, k.projectShared)
	add("user", c.AgentDir, k.fromSettings.User, k.userShared)
	return roots
}

// discover loads every file of one kind.
func (c Config) discover(k documentKind) (found []document) {
	seen := visited{}
	owners := map[string]string{} // the path that has each name
	warn := func(err error) { c.Warn(k.noun + " left out: " + err.Error()) }
	for _, origin := range c.searchRoots(k) {
		for _, path := range k.walk(origin, warn) {
			if origin.Source != "cli" && k.fromSettings.Excludes(path) {
				continue
			}
			isNew := seen.add(path)
			if !isNew {
				continue
			}
			origin.Path = path
			var d document
			fields, body, err := c.readDocument(path)
			if err == nil {
				d, err = k.load(origin, fields, body)
			}
			switch {
			case err != nil:
				warn(err)
			case owners[d.Name] != "":
				warn(fmt.Errorf("%s: the name %q is taken by %s", path, d.bareName(), owners[d.Name]))
			case d.Name != "":
				owners[d.Name] = path
				found = append(found, d)
			}
		}
	}
	return found
}

// walk returns the files to load at or below root.Path. It follows symbolic links.
func (k documentKind) walk(root Origin, warn func(error)) (found []string) {
	if isFile(root.Path) {
		return []string{root.Path}
	}
	seen := visited{}
	entries := 0
	for queue := []string{root.Path}; len(queue) > 0; {
		dir := queue[0]
		queue = queue[1:]
		files, folders, err := readDir(dir)
		if err != nil {
			if root.Source != "auto" || !errors.Is(err, fs.ErrNotExist) {
				warn(err)
			}
			continue
		}
		isNew := seen.add(dir)
		if !isNew {
			continue
		}
		entries += len(files) + len(folders)
		if entries > maxEntries {
			warn(fmt.Errorf("%s: the search stopped at the limit of %d files and folders", root.Path, maxEntries))
			break
		}
		load, search := k.pick(root, dir, files, folders)
		found = append(found, load...)
		queue = append(search, queue...) // depth first
	}
	return found
}

// readDir returns the paths of a folder's Markdown files and of its folders.
func readDir(dir string) (files, folders []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		path := filepath.Join(dir, name)
		switch {
		case strings.HasPrefix(name, ".") || name == "node_modules":
		case entry.IsDir() || entry.Type() == fs.ModeSymlink && fsutil.IsDir(path):
			folders = append(folders, path)
		case strings.HasSuffix(name, ".md"):
			files = append(files, path)
		}
	}
	return files, folders, err
}
