package changes

import (
	"maps"
	"slices"

	"tau/loop"
)

// A State is the files at some point: a base, and the latest change to each path since.
type State struct {
	Base         *Base // nil if nothing is tracked
	Head         *Head // nil if it was not recorded
	Files        map[Path]*File
	Folders      []Path // whose files are not tracked
	Fingerprints map[uint64]bool
}

// NewState returns the state after the records of a branch.
func NewState(records ...*Record) *State {
	s := &State{Files: map[Path]*File{}, Fingerprints: map[uint64]bool{}}
	for _, r := range records {
		s.Add(r)
	}
	return s
}

// Rebase forgets all that a new base replaces. A base says nothing of ignored files.
func (s *State) Rebase(base *Base) {
	s.Base = base
	s.Folders = nil
	maps.DeleteFunc(s.Files, func(_ Path, f *File) bool { return !f.Ignored })
}

// Add moves the state on by one record.
func (s *State) Add(r *Record) {
	if r.Base != nil {
		s.Rebase(r.Base)
	}
	if r.Head != nil {
		s.Head = r.Head
	}
	for _, f := range r.Files {
		s.Files[f.Path] = f
	}
	s.Folders = append(s.Folders, r.Folders...)
	s.Folders = slices.DeleteFunc(s.Folders, func(folder Path) bool { return slices.Contains(r.Removed, folder) })
	for _, fingerprint := range r.Fingerprints {
		if s.Fingerprints[fingerprint] {
			delete(s.Fingerprints, fingerprint)
		} else {
			s.Fingerprints[fingerprint] = true
		}
	}
}

// At returns the records that say what the files were at an entry, or nil if
// they were not tracked then. Tracking starts just before a prompt, so an entry
// before that, with no reply in between, has the files that were found then.
func (l *Log) At(id string) []*Record {
	entry := l.nodes[id]
	if entry != nil && entry.base != nil {
		return l.Branch(id)
	}
	for _, first := range l.records {
		if first.record.Base == nil {
			continue
		}
		n := first
		for n != nil && n != entry && n.role != loop.RoleAssistant {
			n = n.parent
		}
		if n == entry {
			return []*Record{first.record}
		}
	}
	return nil
}

// VersionsAt returns the version at an entry of each file that the records have one for.
// Any other file was as in the base commit. state is the state at that entry.
//
// If the entry is a prompt on the way to leaf, or the entry just before one, then a
// file that the agent changed for that prompt has the version that the agent found.
// So taking a prompt back keeps what the user saved while the model was thinking.
func (l *Log) VersionsAt(id string, state *State, leaf string) map[Path]Version {
	versions := map[Path]Version{}
	for _, n := range slices.Backward(l.records) { // the first change to a path starts from the base
		for _, f := range n.record.Files {
			if n.base != nil && (f.Ignored || n.base.Commit == state.Base.Commit) {
				versions[f.Path] = f.Old
			}
		}
	}
	for path, f := range state.Files {
		versions[path] = f.New
	}
	for _, r := range slices.Backward(recordsOf(l.promptAt(id, leaf))) {
		for _, f := range r.Files {
			if r.By == Agent {
				versions[f.Path] = f.Old
			}
		}
	}
	return versions
}

// promptAt returns the entries that follow the prompt at or just after an entry, up to the next prompt.
func (l *Log) promptAt(id, leaf string) []*node {
	isPrompt := func(n *node) bool { return n.role == loop.RoleUser }
	branch := l.branch(leaf)
	at := indexOf(branch, id)
	if at < 0 {
		return nil
	}
	offset := slices.IndexFunc(branch[at:min(at+2, len(branch))], isPrompt)
	if offset < 0 {
		return nil
	}
	rest := branch[at+offset+1:]
	if next := slices.IndexFunc(rest, isPrompt); next >= 0 {
		return rest[:next]
	}
	return rest
}

// ClosestTo returns the entry at which the most files had the given versions, and
// the versions that those files had there. Of equally good entries it prefers leaf.
func (l *Log) ClosestTo(now map[Path]Version, leaf string) (id string, then map[Path]Version) {
	then = map[Path]Version{}
	gained := map[*node]int{} // how many more files match after a record than at the start
	var best *node
	for _, n := range l.records {
		if n.parent != nil {
			gained[n] = gained[n.parent.lastRecord]
		}
		for _, f := range n.record.Files {
			version, wanted := now[f.Path]
			if _, seen := then[f.Path]; wanted && !seen {
				then[f.Path] = f.Old
			}
			switch {
			case !wanted || n.record.Base != nil: // a base restates the files
			case f.New == version:
				gained[n]++
			case f.Old == version:
				gained[n]--
			}
		}
		if best == nil || gained[n] >= gained[best] {
			best = n
		}
	}
	if end := l.nodes[leaf]; end != nil && end.lastRecord != nil && gained[end.lastRecord] == gained[best] {
		best = end
	}
	for _, r := range l.Branch(best.id) {
		for _, f := range r.Files {
			then[f.Path] = f.New
		}
	}
	return best.id, then
}
