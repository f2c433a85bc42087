package track

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"tau/internal/changes"
)

// A RestoreRequest asks for the files that the agent touched to be as they were at an entry.
type RestoreRequest struct {
	From string // the session's leaf
	To   string // "" for the start

	// All takes in every file that the agent touched on any branch. Without it, the restore
	// is about those that it touched between the two entries.
	All bool

	Force bool // overwrite the conflicts, and keep a copy of each

	// Unsaved says that the session is only in memory. It then cannot stand in for the
	// files that the restore replaces, so a copy is kept of each that is not as committed.
	Unsaved bool
}

// ErrNotTracked refuses an entry at which the files are not known.
var ErrNotTracked = errors.New("the session did not track the files at that entry; tau does so with --track")

// A planner works out a plan for the files at one entry.
type planner struct {
	Plan
	files    histories
	state    *changes.State
	versions map[changes.Path]changes.Version // at the entry, unless a file is as in the base
	store    *changes.Store
	skipped  map[string][]changes.Path // the files that cannot be restored, by reason
}

func newPlanner(d Disk, log *changes.Log, request RestoreRequest) (*planner, error) {
	all, past := log.Records(), log.At(request.To)
	if log.Damage() != nil || past == nil {
		return nil, cmp.Or(log.Damage(), ErrNotTracked)
	}
	p := &planner{files: historiesOf(all), state: changes.NewState(past...), skipped: map[string][]changes.Path{}}
	p.Plan = Plan{disk: d, base: p.state.Base, request: request}
	p.versions = log.VersionsAt(request.To, p.state, request.From)
	p.store = changes.NewStore()
	for _, r := range all {
		for _, f := range r.Files { // the ignored ones too
			p.store.Add(f)
		}
		p.folderPerms = append(p.folderPerms, r.FolderPerms...)
	}
	for _, r := range past {
		for _, f := range r.Files {
			p.files[f.Path].past = append(p.files[f.Path].past, f.Old, f.New)
		}
	}
	if !log.IsExactAt(request.To) {
		p.notePartial("What the calls just before that entry did is not known, and is left out.")
	}
	return p, nil
}

// PlanRestore works out a restore. It changes nothing.
func PlanRestore(ctx context.Context, d Disk, log *changes.Log, request RestoreRequest) (*Plan, error) {
	p, err := newPlanner(d, log, request)
	if err != nil {
		return nil, err
	}
	fork := log.Fork(request.From, request.To)
	shared := len(log.Branch(fork))
	undone, redone := log.Branch(request.From)[shared:], log.Branch(request.To)[shared:]
	between := historiesOf(slices.Concat(undone, redone))
	p.files.followMoves(undone, p.versions)

	touched := slices.DeleteFunc(slices.Sorted(maps.Keys(p.files)), func(path changes.Path) bool { return !p.files[path].byAgent })
	now := map[changes.Path]changes.Version{}
	inTheWay := map[changes.Path][]changes.Path{}
	err = p.eachFile(ctx, touched, func(f Found, put Put, hasContent bool) {
		now[f.Path] = f.Version
		h := p.files[f.Path]
		// Nobody records what else happens to an ignored file, so that is no reason for a conflict.
		isWanted := request.All && (!h.ignored || h.isAgents(f.Version, put.Version))
		isWanted = isWanted || between.of(f.Path).byAgent || h.isFromAnotherBranch(f.Version)
		switch {
		case f.Version == put.Version || !isWanted:
		case !hasContent:
			p.skip(f.Path, "left as it is, since its content at that entry was not kept and cannot be restored")
		default:
			p.add(f, put)
			inTheWay[f.Path] = f.InTheWay
		}
	})
	if err != nil {
		return nil, err
	}
	p.findWayBack(log, now)
	p.noteObstacles(inTheWay)
	p.Uncertain = slices.DeleteFunc(slices.Clone(p.Conflicts), func(path changes.Path) bool { return !p.files.of(path).uncertain })
	p.noteLeftAlone(undone)
	return &p.Plan, errors.Join(
		p.noteGaps(ctx, log.Gaps(fork, request.From), false),
		p.noteGaps(ctx, log.Gaps(fork, request.To), true),
		p.noteRepository(ctx, undone),
		p.finish(),
	)
}

func (p *planner) notePartial(sentence string) {
	p.Partial = true
	if !slices.Contains(p.Notes, sentence) {
		p.Notes = append(p.Notes, sentence)
	}
}

// noteGaps makes the plan partial for the gaps on one side of the restore. An untracked
// folder of the agent's is no gap if it is already there, or already gone, as wanted.
func (p *planner) noteGaps(ctx context.Context, gaps changes.Gaps, wantsFolders bool) error {
	for _, note := range gaps.Notes {
		p.notePartial(note)
	}
	var wrong []changes.Path
	err := p.disk.read(ctx, p.base, gaps.Folders, false, func(folder Found) {
		if hasFiles := len(folder.InTheWay) > 0; hasFiles != wantsFolders {
			wrong = append(wrong, folder.Path)
		}
	})
	if len(wrong) > 0 {
		p.notePartial("Not kept, and so left as they are: " + changes.Names(wrong, 20) + ".")
	}
	return err
}

// noteLeftAlone names the files that the undone calls changed, and that are not the project's to restore.
func (p *planner) noteLeftAlone(undone []*changes.Record) {
	changedIgnoredFiles := func(r *changes.Record) bool { return r.Call != "" && len(r.Fingerprints) > 0 }
	if slices.ContainsFunc(undone, changedIgnoredFiles) {
		p.Notes = append(p.Notes, "Commands also added or removed files that git ignores. That is not taken back.")
	}
	var paths []changes.Path
	for _, r := range undone {
		paths = append(paths, r.Uncovered...)
		// An earlier release, which recorded no HEAD, kept nothing of an ignored file.
		if r.Ignored != "" && (r.Ignored[0] == '/' || p.state.Head == nil) && len(r.Files) == 0 {
			paths = append(paths, r.Ignored)
		}
	}
	if len(paths) > 0 {
		slices.Sort(paths)
		names := changes.Names(slices.Compact(paths), 20)
		p.Notes = append(p.Notes, "Outside the project or once ignored by git, and so left as they are: "+names+".")
	}
}

// findWayBack finds the entry to restore in order to take the restore back.
// It keeps a copy of any file which that would not bring back.
func (p *planner) findWayBack(log *changes.Log, now map[changes.Path]changes.Version) {
	if len(p.Puts) == 0 {
		return
	}
	var then map[changes.Path]changes.Version
	p.WayBack, then = log.ClosestTo(now, p.request.From)
	for i, put := range p.Puts {
		if version := now[put.Path]; version.ID != then[put.Path].ID && version.ID != put.Version.ID && version.Exists() {
			p.Puts[i].Keep = true
		}
	}
}

// eachFile visits some files as they are, each with the put that would restore it.
// hasContent says whether the content of that put is available.
func (p *planner) eachFile(ctx context.Context, paths []changes.Path, visit func(now Found, put Put, hasContent bool)) error {
	// Without the base commit, the session and the files as they are may still be enough.
	_, baseErr := p.disk(ctx, &Request{Op: Read, Base: p.base, WithBase: true})
	isAsInBase := func(path changes.Path) bool {
		_, recorded := p.versions[path]
		return !recorded
	}
	if p.base.NoGit != "" {
		paths = slices.DeleteFunc(paths, isAsInBase) // nothing says what they were
	}
	if baseErr != nil && slices.ContainsFunc(paths, isAsInBase) {
		return baseErr
	}
	return p.disk.read(ctx, p.base, paths, baseErr == nil, func(now Found) {
		put := Put{Path: now.Path, Version: p.versions[now.Path]}
		if isAsInBase(now.Path) {
			put.Version = now.InBase
		}
		put.Perm = p.files[now.Path].perm(put.Version)
		data, ok := p.store.Content(put.Version, now.Data, now.BaseData)
		put.Data = data
		put.FromBase = !ok && put.Version.ID == now.InBase.ID // it is too large to pass through here
		visit(now, put, ok || put.FromBase)
	})
}

// add puts a file in the plan. Its present content is replaced only if the session or
// git can give it again, or if a copy is kept.
func (p *planner) add(now Found, put Put) {
	isInSession := func() bool {
		_, ok := p.store.Content(now.Version, put.Data, now.BaseData)
		return ok
	}
	switch id := now.Version.ID; {
	case !p.files[now.Path].isAgents(now.Version, put.Version):
		p.Conflicts = append(p.Conflicts, now.Path)
		put.Keep = true
	case id == "" || id == put.Version.ID || id == now.InBase.ID:
	case isInSession():
		put.Keep = p.request.Unsaved
	case p.request.Force:
		put.Keep = true
	default:
		p.skip(now.Path, "left as it is, since its present content was not kept and would be lost")
		return
	}
	p.Puts = append(p.Puts, put)
}

func (p *planner) skip(path changes.Path, remark string) {
	p.skipped[remark] = append(p.skipped[remark], path)
}

// noteObstacles adds to the conflicts each file that is in the way of a restored one, unless the plan removes it.
func (p *planner) noteObstacles(inTheWay map[changes.Path][]changes.Path) {
	removed, movedAside := map[changes.Path]bool{}, map[changes.Path]bool{}
	for _, put := range p.Puts {
		removed[put.Path] = !put.Version.Exists() && !put.Keep
	}
	for i, put := range p.Puts {
		for _, obstacle := range inTheWay[put.Path] {
			if put.Version.Exists() && !removed[obstacle] {
				p.Conflicts = append(p.Conflicts, obstacle)
				p.Puts[i].Keep = true
				movedAside[obstacle] = true
			}
		}
	}
	// An obstacle moves aside together with its folder, so it needs no copy of its own.
	p.Puts = slices.DeleteFunc(p.Puts, func(put Put) bool { return movedAside[put.Path] && !put.Version.Exists() })
	slices.Sort(p.Conflicts)
	p.Conflicts = slices.Compact(p.Conflicts)
}

// finish puts the plan in order, and refuses one that would write through a link that it creates itself.
func (p *planner) finish() error {
	p.Notes = append(p.Notes, changes.Sentences(p.skipped)...)
	written := map[changes.Path]bool{}
	for _, put := range p.Puts {
		written[put.Path] = put.Version.Exists()
	}
	for _, put := range p.Puts {
		for folder := put.Path.Parent(); folder != "" && put.Version.Exists(); folder = folder.Parent() {
			if written[folder] {
				return fmt.Errorf("the session has %s as a file, and %s inside it", folder.Shown(), put.Path.Shown())
			}
		}
	}
	deletions := slices.DeleteFunc(slices.Clone(p.Puts), func(put Put) bool { return written[put.Path] })
	writes := slices.DeleteFunc(p.Puts, func(put Put) bool { return !written[put.Path] })
	p.Puts = append(deletions, writes...)
	p.Partial = p.Partial || len(p.skipped) > 0
	return nil
}
