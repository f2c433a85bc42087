package track

import (
	"cmp"
	"io/fs"
	"slices"

	"tau/internal/changes"
)

// A history is what the records say of one file. It tells from a version alone whether that is the
// agent's work. It does not depend on what the last restore did, so a restore can follow another or a killed one.
type history struct {
	all       []*changes.File   // its changes on every branch
	agents    []*changes.File   // those that are certainly the agent's
	past      []changes.Version // what it has been on the way to the entry that is restored
	byAgent   bool              // the agent has, or may have, changed it
	uncertain bool              // some such change may be someone else's
	ignored   bool
}

type histories map[changes.Path]*history

func historiesOf(records []*changes.Record) histories {
	all := histories{}
	for _, r := range records {
		for _, f := range r.Files {
			h := all.of(f.Path)
			h.all = append(h.all, f)
			h.byAgent = h.byAgent || r.By == changes.Agent
			h.uncertain = h.uncertain || r.Doubt != ""
			h.ignored = h.ignored || f.Ignored
			if r.By == changes.Agent && r.Doubt == "" {
				h.agents = append(h.agents, f)
			}
		}
	}
	return all
}

func (all histories) of(path changes.Path) *history {
	if all[path] == nil {
		all[path] = new(history)
	}
	return all[path]
}

// followMoves finds the calls that moved someone else's work to another name. What those
// calls wrote is then not the agent's alone. targets has the versions to restore.
func (all histories) followMoves(undone []*changes.Record, targets map[changes.Path]changes.Version) {
	for _, r := range undone {
		written := map[string]bool{}
		for _, f := range r.Files {
			written[f.New.ID] = true
		}
		mayHaveMoved := func(f *changes.File) bool {
			target, known := targets[f.Path]
			isGone := !f.New.Exists() || f.Old.ID != f.New.ID && written[f.Old.ID]
			return known && f.Old.Exists() && isGone && !all[f.Path].isAgents(f.Old, target)
		}
		if r.By != changes.Agent || len(r.Files) < 2 || !slices.ContainsFunc(r.Files, mayHaveMoved) {
			continue
		}
		for _, f := range r.Files {
			all[f.Path].agents = slices.DeleteFunc(all[f.Path].agents, func(step *changes.File) bool { return step == f })
		}
	}
}

// isFromAnotherBranch reports whether a file is still as the agent left it on some third branch.
func (h *history) isFromAnotherBranch(now changes.Version) bool {
	return slices.ContainsFunc(h.agents, func(f *changes.File) bool { return f.New == now }) && !slices.Contains(h.past, now)
}

// isAgents reports whether replacing a version with the target loses nobody else's work: it is part
// of the entry's past, or the agent alone made it from such a version.
func (h *history) isAgents(version, target changes.Version) bool {
	next := map[changes.Version][]changes.Version{}
	for _, f := range h.agents {
		next[f.Old] = append(next[f.Old], f.New)
	}
	for queue := append([]changes.Version{target}, h.past...); len(queue) > 0; queue = queue[1:] {
		if queue[0] == version {
			return true
		}
		queue = append(queue, next[queue[0]]...)
		delete(next, queue[0])
	}
	return false
}

// perm returns the strictest permissions that the records have for a version.
func (h *history) perm(v changes.Version) (perm fs.FileMode) {
	restrict := func(applies bool, recorded fs.FileMode) {
		if applies && recorded != 0 {
			perm = cmp.Or(perm, recorded) & recorded
		}
	}
	for _, f := range h.all {
		restrict(f.Old == v, f.OldPerm)
		restrict(f.New == v, f.NewPerm)
		restrict(f.Old == v && f.Private, 0o700)
	}
	return cmp.Or(perm, v.Mode.UsualPerm())
}
