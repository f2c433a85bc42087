package changes

import (
	"fmt"
	"maps"
	"slices"

	"tau/internal/protocol"
	"tau/loop"
)

// A Diff is the agent's net change on part of a branch.
type Diff struct {
	Files   []FileDiff // by path
	Tracked bool       // the branch has records
	// Partial is set if something that the agent may have changed is missing, or if a change
	// was found after a kill. Files that git ignores are left out on purpose, and do not count.
	Partial bool
	Notes   []string // sentences on what is partial or left out, beyond each file's own
	LeftOut []Path   // the files that edit and write changed outside the project, or that git ignores
}

// A Status says how a file changed.
type Status string

const (
	Added    Status = "added"
	Deleted  Status = "deleted"
	Modified Status = "modified"
)

// A FileDiff is the net change to one file.
type FileDiff struct {
	Path             Path
	Status           Status
	Added, Removed   int // lines
	OldMode, NewMode Mode
	Binary           bool
	Hunks            string   // unified; "" for a binary file, a change of mode, or a file that is not kept
	Unnumbered       bool     // the hunks' line numbers are not the file's
	Entries          []string // the tool results that changed it
	Note             string   // why it is inexact or not kept
	Uncertain        bool     // some of it may be someone else's work

	incomplete bool    // some of the agent's work on it is missing
	pieces     []piece // what Patch writes
}

// A step is one recorded change to a file.
type step struct {
	*File
	by    Author
	doubt Doubt
	entry string
}

// Diff returns what the agent changed after the entry from, up to and including
// the entry at. With from "" it starts at the root.
func (l *Log) Diff(from, at string) (*Diff, error) {
	branch := l.branch(at)
	start := indexOf(branch, from) + 1
	if start == 0 && from != "" {
		return nil, fmt.Errorf("entry %.40q is not on the way to entry %.40q", from, at)
	}
	d := &Diff{Tracked: len(branch) > 0 && l.nodes[at].base != nil}
	if d.Tracked {
		d.noteGaps(l.Gaps(from, at), recordsOf(branch[start:]))
		d.LeftOut = writtenButLeftOut(branch[start:])
	} else {
		d.notePartial("This is partial: the session was not tracked, so it shows only the edits and writes that worked.")
	}
	files := l.untrackedFiles(d, branch[start:])
	store := NewStore(recordsOf(branch)...)
	steps := stepsByPath(branch[start:])
	for _, path := range slices.Sorted(maps.Keys(steps)) {
		f := netChange(steps[path], store)
		if f == nil {
			continue
		}
		if files[path] != nil {
			f.Note = "what an untracked run did to it is left out"
		}
		files[path] = f
		d.Partial = d.Partial || f.incomplete
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		d.Files = append(d.Files, *files[path])
	}
	return d, nil
}

func (d *Diff) noteGaps(gaps Gaps, records []*Record) {
	d.notePartial(gaps.Notes...)
	if len(gaps.Folders) > 0 {
		d.notePartial("Not kept, as repositories of their own or for their many new files: " + Names(gaps.Folders, 20) + ".")
	}
	if slices.ContainsFunc(records, func(r *Record) bool { return len(r.Uncovered) > 0 }) {
		d.Notes = append(d.Notes, "Some files that git used to ignore were moved, or are no longer ignored. They are left out.")
	}
}

// writtenButLeftOut returns the ignored and outside files of the edits and writes that worked.
func writtenButLeftOut(nodes []*node) []Path {
	paths := map[Path]bool{}
	for _, n := range nodes {
		if n.wrote && !n.untracked && n.lastRecord != nil && n.lastRecord.record.Ignored != "" {
			paths[n.lastRecord.record.Ignored] = true
		}
	}
	return slices.Sorted(maps.Keys(paths))
}

func stepsByPath(nodes []*node) map[Path][]step {
	steps := map[Path][]step{}
	for i, n := range nodes {
		// A new base restates the files; it does not change them.
		if n.record == nil || n.record.Base != nil {
			continue
		}
		entry := n.id
		if n.record.Call != "" {
			entry = resultAfter(nodes[i:])
		}
		for _, f := range n.record.Files {
			if !f.Ignored {
				steps[f.Path] = append(steps[f.Path], step{f, n.record.By, n.record.Doubt, entry})
			}
		}
	}
	return steps
}

// resultAfter returns the id of the result that follows a call's record, or else the record's own.
func resultAfter(nodes []*node) string {
	i := slices.IndexFunc(nodes, func(n *node) bool { return n.role != "" })
	if i >= 0 && nodes[i].role == loop.RoleToolResult {
		return nodes[i].id
	}
	return nodes[0].id
}

func (d *Diff) notePartial(sentences ...string) {
	d.Partial = d.Partial || len(sentences) > 0
	d.Notes = append(d.Notes, sentences...)
}

// Remarks returns every note, those on single files too, as sentences.
func (d *Diff) Remarks() []string {
	paths := map[string][]Path{}
	for _, f := range d.Files {
		if f.Note != "" {
			paths[f.Note] = append(paths[f.Note], f.Path)
		}
	}
	return append(slices.Clone(d.Notes), Sentences(paths)...)
}

// Sentences gives each remark one sentence, which names the paths that it is about.
func Sentences(paths map[string][]Path) (sentences []string) {
	for _, remark := range slices.Sorted(maps.Keys(paths)) {
		sentences = append(sentences, Names(paths[remark], 20)+": "+remark+".")
	}
	return sentences
}

// Wire returns the change as get_changes and tau-session diff --json give it.
func (f *FileDiff) Wire(withPatch bool) protocol.ChangedFile {
	wire := protocol.ChangedFile{
		Path:      f.Path.Wire(),
		Status:    string(f.Status),
		Added:     f.Added,
		Removed:   f.Removed,
		Binary:    f.Binary,
		Note:      f.Note,
		EntryIDs:  f.Entries,
		Uncertain: f.Uncertain,
	}
	if withPatch {
		wire.Patch = f.Patch()
	}
	return wire
}
