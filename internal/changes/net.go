package changes

import (
	"cmp"
	"slices"

	"tau/internal/text/diff"
)

const (
	noteMixed    = "the agent built on your changes to it, so some of them show"
	noteRestart  = "it was replaced between the agent's changes, and only the later ones show"
	noteFiltered = "it has a git filter, so git apply may refuse its patch"
	noteDoubt    = "it changed outside the agent's calls, so this may be someone else's work"
	reasonNoData = "its content is not in the session"
)

func (s step) isUsers() bool { return s.by == User }

// netChange combines the recorded changes to one file. It returns nil if no difference is left.
func netChange(all []step, store *Store) *FileDiff {
	agents := agentsSteps(all)
	steps := agents.steps
	if len(steps) == 0 {
		return nil
	}
	old, new := steps[0].Old, steps[len(steps)-1].New
	interleaved := slices.ContainsFunc(steps, step.isUsers)
	if interleaved && old.Exists() && new.Exists() {
		new.Mode = agentsMode(steps)
	}
	if old == new {
		return nil
	}
	f := &FileDiff{Path: steps[0].Path, Status: statusOf(old, new), OldMode: old.Mode, NewMode: new.Mode}
	for _, s := range all {
		if s.by == Agent {
			f.Entries = append(f.Entries, s.entry)
			f.Uncertain = f.Uncertain || s.doubt != ""
		}
	}
	pieces, mixed := netPieces(old, new, steps, store)
	f.setPieces(pieces...)
	f.incomplete = pieces == nil || agents.restarted
	switch {
	case pieces == nil:
		f.Note = "not kept, as " + whyNotKept(steps)
	case f.Hunks == "" && !f.Binary && old.Mode == new.Mode:
		return nil
	case agents.restarted:
		f.Note = noteRestart
	case f.Uncertain:
		f.Note = noteDoubt
	case mixed:
		f.Note = noteMixed
	case steps[0].Filtered:
		f.Note = noteFiltered
	}
	return f
}

// netPieces returns the patch from one version to another, or nil if the session lacks what that takes.
// mixed reports whether some of the user's changes show in it.
func netPieces(old, new Version, steps []step, store *Store) (pieces []piece, mixed bool) {
	if old.ID == new.ID {
		return []piece{{old: old, new: new}}, false
	}
	interleaved := slices.ContainsFunc(steps, step.isUsers)
	oldData, hasOld := store.Content(old)
	newData, hasNew := store.Content(new)
	if (interleaved || !hasOld || !hasNew) && !ChangesKind(old, new) {
		if hunks, mixed, ok := weaveSteps(steps, store); ok {
			if interleaved { // without the user's edits, the result has no id
				old.ID, new.ID = "", ""
			}
			return []piece{{old: old, new: new, hunks: hunks}}, mixed
		}
	}
	switch {
	case !hasOld || !hasNew:
		return nil, false
	case ChangesKind(old, new): // git removes the one and adds the other
		return []piece{newPiece(old, Version{}, oldData, nil), newPiece(Version{}, new, nil, newData)}, interleaved
	}
	return []piece{newPiece(old, new, oldData, newData)}, interleaved
}

// A stepRange is the steps of one file that make up the agent's net change.
type stepRange struct {
	steps     []step
	restarted bool // earlier steps of the agent's do not lead up to these
}

// agentsSteps returns the steps from the agent's first to its last. It leaves out steps that
// the user reverted, and all steps before a point where the user deleted or replaced the file.
func agentsSteps(all []step) (now stepRange) {
	for len(all) > 0 && all[len(all)-1].by == User {
		all = all[:len(all)-1]
	}
	leadsTo := map[Version]stepRange{}
	for _, s := range all {
		if len(now.steps) > 0 && now.steps[len(now.steps)-1].New != s.Old {
			now = stepRange{restarted: true}
		}
		if s.by == Agent || len(now.steps) > 0 {
			leadsTo[s.Old] = stepRange{slices.Clip(now.steps), now.restarted}
		}
		earlier, returns := leadsTo[s.New]
		switch {
		case s.by == Agent:
			now.steps = append(now.steps, s)
		case returns: // the user took steps back, or brought them back, as git stash and its pop do
			now = earlier
		case len(now.steps) == 0:
		case !s.Old.Exists() || !s.New.Exists() || s.Omitted != "":
			now = stepRange{restarted: true}
		default:
			now.steps = append(now.steps, s)
		}
	}
	return now
}

// agentsMode returns the mode that a file would have without the user's changes.
func agentsMode(steps []step) Mode {
	mode := steps[0].Old.Mode
	for _, s := range steps {
		if s.Old.Mode != s.New.Mode && (s.by == Agent || ChangesKind(s.Old, s.New)) {
			mode = s.New.Mode
		}
	}
	return mode
}

func statusOf(old, new Version) Status {
	switch {
	case !old.Exists():
		return Added
	case !new.Exists():
		return Deleted
	}
	return Modified
}

func whyNotKept(steps []step) (reason string) {
	for _, s := range steps {
		reason = cmp.Or(reason, s.Omitted)
	}
	return cmp.Or(reason, reasonNoData)
}

// ChangesKind reports whether a file became a link, or a link a file.
func ChangesKind(old, new Version) bool {
	return old.Exists() && new.Exists() && (old.Mode == Link) != (new.Mode == Link)
}

// weaveSteps combines the patches of the steps. It fails if a step has no patch, or if they contradict each other.
func weaveSteps(steps []step, store *Store) (hunks string, mixed, ok bool) {
	w := newWeave()
	for _, s := range steps {
		lines, ok := linesOf(s.File, store)
		if ok {
			ok = w.add(lines, s.by)
		}
		if !ok {
			return "", false, false
		}
	}
	hunks, mixed = w.hunks(slices.ContainsFunc(steps, func(s step) bool { return !s.New.Exists() }))
	return hunks, mixed, true
}

// linesOf returns a change to a text, from its patch or from the two contents.
func linesOf(f *File, store *Store) ([]diff.Line, bool) {
	if f.Old.ID == f.New.ID {
		return nil, true
	}
	if patch := f.load().Patch; patch != "" {
		return diff.Parse(patch)
	}
	old, hasOld := store.Content(f.Old)
	new, hasNew := store.Content(f.New)
	if !hasOld || !hasNew || !CanCompare(old, new) {
		return nil, false
	}
	return diff.Compare(string(old), string(new)), true
}
