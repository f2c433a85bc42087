package terminal

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tau/internal/sys/fsutil"
	"tau/internal/terminal/editor"
	"tau/internal/terminal/render"
	"tau/internal/tools/search"
)

// A workspace knows the folders that tau works with. It resolves and abbreviates paths,
// and caches the git branch and the list of the project's files.
type workspace struct {
	cwd      string // the agent's working folder, which can change with the session
	home     fsutil.HomeDir
	agentDir string

	lastBranch   string
	branchReadAt time.Time
	files        []editor.Item // the project's files, for completing an @path
	indexed      bool          // files is up to date, or is being listed
}

// shortPath returns path for display, with ~ for the home folder and symbols for control characters.
func (w *workspace) shortPath(path string) string { return render.Visible(w.home.Abbreviate(path)) }

// fullPath resolves a path as the user typed it.
func (w *workspace) fullPath(path string) string { return w.home.Abs(w.cwd, path) }

func (w *workspace) agentFile(name string) string { return filepath.Join(w.agentDir, name) }

// filesChanged drops the caches. It is called when files may have been added or removed, or the branch switched.
func (w *workspace) filesChanged() {
	w.indexed = false
	w.branchReadAt = time.Time{}
}

// maxFiles limits how many files are listed for completion.
const maxFiles = 100_000

// mentionItems returns the paths that start with typed, and then the project's files that contain it.
// Like the find tool, it leaves out what git ignores.
func (w *workspace) mentionItems(ctx context.Context, typed string) (items []editor.Item) {
	folder, prefix := filepath.Split(typed)
	listed := map[string]bool{}
	// A folder that cannot be read has no completions.
	search.Walk(ctx, w.fullPath(folder), func(name string, entry fs.DirEntry) error {
		if strings.HasPrefix(name, prefix) {
			item := w.entryItem("@", folder, entry)
			items = append(items, item)
			listed[item.Label] = true
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	if typed == "" || prefix == "" && len(items) > 0 {
		return items
	}
	for _, file := range editor.Filter(w.files, typed) {
		if !listed[file.Label] {
			items = append(items, file)
		}
	}
	return items
}

// pathItems completes a bare path as a shell does, including ignored files.
func (w *workspace) pathItems(typed string) (items []editor.Item) {
	folder, prefix := filepath.Split(typed)
	entries, _ := os.ReadDir(w.fullPath(folder))
	for _, entry := range entries {
		hidden := prefix == "" && entry.Name()[0] == '.'
		if strings.HasPrefix(entry.Name(), prefix) && !hidden {
			items = append(items, w.entryItem("", folder, entry))
		}
	}
	return items
}

func (w *workspace) entryItem(mark, folder string, entry fs.DirEntry) editor.Item {
	path := folder + entry.Name()
	isLink := entry.Type()&fs.ModeSymlink != 0
	if entry.IsDir() || isLink && fsutil.IsDir(w.fullPath(path)) {
		return editor.Item{Label: path + "/", Value: mark + quote(path+"/")} // no space, so that Tab can go on
	}
	return fileItem(mark, path)
}

func fileItem(mark, path string) editor.Item {
	return editor.Item{Label: path, Value: mark + quote(path) + " "}
}

// projectFiles lists the files under root, those nearest to it first.
func projectFiles(ctx context.Context, root string) (files []editor.Item) {
	seen := 0
	search.Walk(ctx, root, func(path string, entry fs.DirEntry) error {
		seen++
		if seen > maxFiles {
			return fs.SkipAll
		}
		if !entry.IsDir() {
			files = append(files, fileItem("@", path))
		}
		return nil
	})
	slices.SortStableFunc(files, func(a, b editor.Item) int {
		return cmp.Compare(strings.Count(a.Label, "/"), strings.Count(b.Label, "/"))
	})
	return files
}

// branchLife is how long the branch's name is cached. The user may switch branches in another window.
const branchLife = 2 * time.Second

// branch returns the git branch. It reads HEAD directly and uses no timer, so it delays neither the first frame nor
// an idle terminal.
func (w *workspace) branch() string {
	if time.Since(w.branchReadAt) > branchLife {
		w.lastBranch = gitBranch(w.cwd)
		w.branchReadAt = time.Now()
	}
	return w.lastBranch
}

// gitBranch returns the branch, or the start of a detached commit's hash, or "" outside a repository.
func gitBranch(folder string) string {
	head := fsutil.ReadGitFile(fsutil.GitDir(cmp.Or(fsutil.GitRoot(folder), folder)), "HEAD")
	name, onBranch := strings.CutPrefix(head, "ref: refs/heads/")
	switch {
	case onBranch && name != ".invalid": // a repository that keeps its references in a reftable has that name
		return name
	case strings.Trim(head, "0123456789abcdef") == "":
		return head[:min(len(head), 7)]
	}
	return ""
}
