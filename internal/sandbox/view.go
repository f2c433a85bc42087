package sandbox

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/sys/fsutil"
)

// view returns what to mount at each path, in a sandbox with namespaces.
func (p *plan) view() rules {
	view := maps.Clone(p.Rules)
	if p.Tmp != "" {
		view[p.Tmp] = private
	}
	if slices.Contains(p.Shown, p.Tmp) { // it stays private and writable, and gets the real one's entries
		p.showEntries(view, p.Tmp)
	}
	for _, path := range slices.Sorted(slices.Values(p.Visible)) {
		if view.at(path) == private && path != p.Tmp && p.Rules.at(path) != hidden {
			view[path] = readable
		}
	}
	for _, layer := range p.Layers {
		view[layer] = layered
	}
	for _, path := range append(p.NotCached, p.GitRoot, p.Cwd) { // a write to these must last or fail
		if view.at(path) == layered {
			view[path] = readable
		}
	}
	if p.Tmp != "" {
		p.arrangeTmp(view)
	}
	return view.toMount()
}

// arrangeTmp completes the rules for the real paths that stay visible in the private /tmp.
func (p *plan) arrangeTmp(view rules) {
	for path, rule := range maps.Clone(view) {
		rest, isBelow := strings.CutPrefix(path, p.Tmp+"/")
		if !isBelow || !fsutil.Exists(path) {
			continue
		}
		if rule == readable && !p.inWritable(path) {
			p.showAroundHidden(view, path)
		}
		// A write beside the workspace must fail, and not land in the private /tmp.
		name, _, _ := strings.Cut(rest, "/")
		top := filepath.Join(p.Tmp, name)
		if _, hasRule := view[top]; !hasRule {
			view[top] = outline
		}
	}
}

// showAroundHidden shows a tree in the private /tmp without its hidden files. Landlock
// allows everything beneath /tmp, and a mount over a file is lost when the file is
// replaced from outside. So a folder with hidden files is rebuilt from its other entries.
func (p *plan) showAroundHidden(view rules, path string) {
	if !isDir(path) || !holdsAny(path, append(p.Rules.hiddenPaths(), p.SessionFolders...)) {
		view[path] = readable
		return
	}
	view[path] = outline
	p.showEntries(view, path)
}

func (p *plan) showEntries(view rules, dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		inner := filepath.Join(dir, entry.Name())
		if _, hasRule := view[inner]; hasRule || p.isSessionFile(dir, entry.Name()) {
			continue
		}
		if target, err := os.Readlink(inner); err == nil {
			p.Links[inner] = target
		} else {
			p.showAroundHidden(view, inner)
		}
	}
}

// toMount leaves out the rules that need no mount. It adds one for each writable
// folder above a rule, because a mount point cannot be renamed and replaced.
func (r rules) toMount() rules {
	mounts := rules{}
	for path, rule := range r {
		isCovered := rule == hidden && r.at(filepath.Dir(path)) == hidden
		if isCovered || !fsutil.Exists(path) {
			continue
		}
		mounts[path] = rule
		for dir := filepath.Dir(path); dir != "/" && r.at(dir) == writable; dir = filepath.Dir(dir) {
			mounts[dir] = writable
		}
	}
	return mounts
}
