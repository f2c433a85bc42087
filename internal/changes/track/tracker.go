// Package track writes a session's change records, and puts the files back as the
// records say they were. The agent calls the [Tracker]; tau-session and the RPC server
// call [PlanRestore] and [AddWorktree].
//
// The agent's change is what differs between a look at the files just before a call
// and one just after. What changes at any other time is someone else's, or is recorded
// as uncertain if a kill, a failed look or a background job leaves room for doubt.
//
// The tracker and the planner never touch a file themselves. They send requests to a
// [Disk], which runs where the tools run: in this process, in a sandbox or on another host.
package track

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"tau/internal/changes"
	"tau/internal/sessions"
	"tau/jsonl/session"
	"tau/loop"
)

const (
	// lookTimeout keeps a hung file system or a vast tree from holding up a run for good.
	lookTimeout = time.Minute
	// maxSharedLookAge stops two calls from sharing a look across a delay that the agent
	// does not know of, such as a client that is slow to read events.
	maxSharedLookAge = 50 * time.Millisecond
)

// If more than this has changed between runs and there is a newer commit, that commit
// becomes the base. So a pull adds little to the session.
const (
	rebaseFiles = 100
	rebaseBytes = 256 << 10
)

// A Journal is the session that a tracker records in.
type Journal = interface {
	Read(func(*session.Session) error) error
	AppendQuietly(customType string, data json.RawMessage) (id string, err error)
}

// A Tracker records the changes of one run after another. It never fails a run:
// what goes wrong becomes a note. One goroutine at a time may use it.
type Tracker struct {
	Disk Disk
	Note func(text string)

	// HoldsKey reports whether the session would mask part of a text. Such a file is named and not kept.
	HoldsKey func(text string) bool

	log     *changes.Log
	own     ownFiles
	secrets ignoredSecrets
	noted   []string

	keptFiles    contentCache // so that the next change to a file need not replay all its patches
	omittedFiles contentCache // the only copies of files that the session does not keep, which make their next changes exact

	// These are about the current run.
	journal   Journal
	state     *changes.State
	store     *changes.Store
	arguments []byte        // of the latest call
	startErr  error         // why the run is not tracked
	doubt     changes.Doubt // about whatever changes between calls
	recorded  changes.Doubt // the doubt as the session has it
	lookedAt  time.Time     // when the last call's second look ended, if it was at all the files
}

// StartRun records what has changed since the branch's last record.
func (t *Tracker) StartRun(ctx context.Context, journal Journal) {
	var leaf string
	var isFirstRun bool // of this tracker in this session
	journal.Read(func(s *session.Session) error {
		isFirstRun = t.log == nil || t.log.Session() != s
		if isFirstRun {
			t.log = changes.ReadLive(s, journal.Read)
		} else {
			t.log.Update()
		}
		leaf = s.Leaf()
		return nil
	})
	records := t.log.Branch(leaf)
	t.journal = journal
	t.state = changes.NewState(records...)
	t.store = changes.NewStore(records...)
	t.doubt = t.log.DoubtAt(leaf)
	t.recorded = t.doubt

	t.startErr = withTimeout(ctx, func(ctx context.Context) error {
		if isFirstRun {
			t.relearnSecrets(ctx)
		}
		return t.firstLook(ctx, records)
	})
	switch {
	case t.startErr == nil:
		t.cacheOmitted(ctx, maps.Values(t.state.Files))
	case t.doubt != "": // otherwise this run's prompt would hide that a look is still due
		t.fail("", t.startErr)
	case ctx.Err() == nil:
		t.note("this run's changes to files are not tracked: " + t.startErr.Error())
	}
}

// BeforeCall looks at the files just before a call that may change them. The function that
// it returns must be called just after the call, before any hook. backToBack says that
// nothing has been waited for since the previous call, so that its last look can serve again.
func (t *Tracker) BeforeCall(ctx context.Context, call loop.ToolCall, builtin, backToBack bool) (after func()) {
	if t.startErr != nil {
		t.fail("", t.startErr)
		return func() {}
	}
	attempt := func(step func(context.Context) error) {
		// What an aborted call has done must be recorded too.
		if err := withTimeout(context.WithoutCancel(ctx), step); err != nil {
			t.fail(call.ID, err)
		}
	}
	sharesLook := backToBack && time.Since(t.lookedAt) < maxSharedLookAge
	t.lookedAt = time.Time{}
	t.arguments = call.Arguments
	lookAgain := func(ctx context.Context) error { return t.afterCommand(ctx, call) }
	switch {
	case builtin && changes.WritesOneFile(call.Name):
		attempt(func(ctx context.Context) error {
			before, err := t.beforeWrite(ctx, call)
			if err == nil {
				lookAgain = func(ctx context.Context) error { return t.afterWrite(ctx, call, before) }
			}
			return err
		})
	case !sharesLook:
		attempt(func(ctx context.Context) error { return t.look(ctx, t.betweenCalls(), false) })
	}
	return func() { attempt(lookAgain) }
}

// MarkResult notes in a result, just before it is saved, that its call was tracked.
// Unlike the other methods, it may be called for read-only tools and in parallel.
func (t *Tracker) MarkResult(call loop.ToolCall, result *loop.ToolResult) {
	result.Details = changes.MarkTracked(call.Name, result.Details)
}

// EndRun records what has changed since the last call. From here until the next run,
// a change is someone else's even if a background job is still running.
func (t *Tracker) EndRun(ctx context.Context) {
	defer t.own.stopSearching()
	if t.startErr != nil || t.doubt == changes.AfterFailure {
		return // the next run tries again, and a second timeout would only delay the end of this one
	}
	// If this look fails, the next run's first look finds the same changes.
	withTimeout(context.WithoutCancel(ctx), func(ctx context.Context) error { return t.look(ctx, t.betweenCalls(), true) })
}

func withTimeout(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	err := step(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("looking at them took over a minute")
	}
	return err
}

// betweenCalls returns an empty record for changes that were made outside any call.
func (t *Tracker) betweenCalls() *changes.Record {
	if t.doubt == "" {
		return &changes.Record{By: changes.User}
	}
	return &changes.Record{By: changes.Agent, Doubt: t.doubt}
}

// look compares all the files with the records, and saves the differences in record.
func (t *Tracker) look(ctx context.Context, record *changes.Record, endsRun bool) error {
	jobs, err := t.compare(ctx, record)
	if err != nil {
		return err
	}
	return t.saveLook(ctx, record, jobs, endsRun)
}

// compare scans the files, and fills in record with how they differ from the state. If that has
// no base, the record gets the commit that is checked out. jobs says whether a background job is running.
func (t *Tracker) compare(ctx context.Context, record *changes.Record) (jobs bool, err error) {
	request := &Request{Op: Scan, Base: t.state.Base, Folders: t.state.Folders, RemoveScratch: t.doubt == changes.AfterKill}
	request.Fingerprints = slices.Collect(maps.Keys(t.state.Fingerprints))
	request.Own = t.own.find(t.log.Session().Path())
	request.Paths = slices.Clone(t.own.paths) // or else each scan would ask git about them again
	for path, f := range t.state.Files {
		if !f.Ignored {
			request.Paths = append(request.Paths, path)
		}
	}
	found, err := t.Disk(ctx, request)
	if err != nil {
		return false, err
	}
	if t.state.Base == nil {
		record.Base = found.Seen.Base
		t.state.Base = found.Seen.Base
	}
	if t.state.Base == nil {
		return false, errors.New("the tools named no base")
	}
	found.Files = t.own.removeFrom(found.Files, t.log.Session().Path())
	if record.Call == "" {
		t.secrets.learn(found.Secrets)
	}
	err = t.describe(ctx, record, found)
	// A value that one call put both in an ignored file and in another, as a generator does, was never private.
	t.secrets.learn(found.Secrets)
	return found.Seen.Jobs, err
}

// saveLook saves the record of a look that worked. Only a background job now leaves room for doubt.
func (t *Tracker) saveLook(ctx context.Context, record *changes.Record, jobs, endsRun bool) error {
	if err := t.save(ctx, record); err != nil {
		return err
	}
	if record.Base != nil {
		t.recorded = ""
	}
	t.doubt = ""
	if jobs {
		t.doubt = changes.DuringJob
	}
	toRecord := t.doubt
	if endsRun {
		toRecord = ""
	}
	if toRecord == t.recorded {
		return nil
	}
	err := t.append(&changes.Record{By: changes.Agent, Jobs: toRecord != ""})
	if err == nil {
		t.recorded = toRecord
	}
	return err
}

// firstLook is the look at the start of a run, which may also choose a new base.
func (t *Tracker) firstLook(ctx context.Context, earlier []*changes.Record) error {
	if t.state.Base == nil {
		return t.rebase(ctx)
	}
	record := t.betweenCalls()
	jobs, err := t.compare(ctx, record)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil: // most likely this is another clone, without the base commit
		if t.doubt != "" {
			t.fail("", err)
		}
		return t.rebase(ctx)
	case t.doubt != "" || !t.hasBetterBase(ctx, record):
		return t.saveLook(ctx, record, jobs, false)
	}
	// Only the files that the agent touched need an unbroken history.
	histories := historiesOf(earlier)
	files := slices.DeleteFunc(record.Files, func(f *changes.File) bool { return !histories.of(f.Path).byAgent })
	err = t.save(ctx, &changes.Record{By: changes.User, Files: files})
	return errors.Join(err, t.rebase(ctx))
}

// hasBetterBase reports whether there is now a repository, or a newer commit that would save storing a large record.
func (t *Tracker) hasBetterBase(ctx context.Context, record *changes.Record) bool {
	if t.state.Base.NoGit != "" {
		fresh, err := t.Disk(ctx, &Request{Op: Status})
		return err == nil && fresh.Seen.Base != nil && fresh.Seen.Base.NoGit == ""
	}
	isLarge := len(record.Files) > rebaseFiles || sizeOf(record.Files...) > rebaseBytes
	return isLarge && cmp.Or(record.Head, t.state.Head).Commit != t.state.Base.Commit
}

// rebase records the commit that is checked out, and the uncommitted work.
func (t *Tracker) rebase(ctx context.Context) error {
	t.state.Rebase(nil)
	return t.look(ctx, &changes.Record{By: changes.User}, false)
}

// afterCommand looks at all the files, since the call may have done anything.
func (t *Tracker) afterCommand(ctx context.Context, call loop.ToolCall) error {
	if reason := t.state.Base.NoGit; reason != "" {
		t.note("changes that commands make to files are not tracked: " + reason)
	}
	record := &changes.Record{By: changes.Agent, Call: call.ID}
	if t.doubt == changes.AfterFailure {
		record.Doubt = t.doubt
	}
	err := t.look(ctx, record, false)
	t.own.stopSearching()
	if err == nil && record.IsEmpty() && changes.WritesOneFile(call.Name) {
		err = t.append(record) // an extension's edit; with no record it would count as untracked
	}
	if err == nil {
		t.lookedAt = time.Now()
	}
	return err
}

// beforeWrite reads the one file that an edit or a write will change. That needs no git.
func (t *Tracker) beforeWrite(ctx context.Context, call loop.ToolCall) (*Reply, error) {
	request := &Request{Op: Look, Base: t.state.Base, Folders: t.state.Folders}
	request.Tool = call.Name
	request.Arguments = call.Arguments
	before, err := t.Disk(ctx, request)
	if err != nil || len(before.Files) == 0 {
		return before, err
	}
	f := &before.Files[0]
	if last := t.state.Files[f.Path]; last != nil { // a file stays as tracked, or as private, as it was
		f.Ignored = last.Ignored
		f.Unlisted = false
	}
	if f.Ignored || f.Unlisted {
		return before, nil // its past is not known, so nothing can have changed since
	}
	record := t.betweenCalls()
	if err := t.describeFiles(ctx, record, before.Files[:1]); err != nil {
		return nil, err
	}
	return before, t.save(ctx, record)
}

// afterWrite saves a record even if nothing changed, because an edit with none counts as untracked.
func (t *Tracker) afterWrite(ctx context.Context, call loop.ToolCall, before *Reply) error {
	record := &changes.Record{By: changes.Agent, Call: call.ID, Ignored: before.Outside}
	if len(before.Files) == 0 {
		return t.append(record)
	}
	old := before.Files[0]
	var now Found
	if err := t.Disk.read(ctx, t.state.Base, []changes.Path{old.Path}, false, func(f Found) { now = f }); err != nil {
		return err
	}
	if old.Ignored {
		record.Ignored = old.Path
	}
	if now.Version != old.Version {
		last := t.state.Files[old.Path]
		has := func(v changes.Version) bool { // the store does not have the ignored files
			return t.store.Has(v) || old.Ignored && last != nil && last.Omitted == "" && last.New == v
		}
		c := &change{old: old, new: now, by: changes.Agent}
		c.canRebuildOld = !old.Ignored && !old.Unlisted && t.canRebuild(old.Path)
		record.Files = []*changes.File{t.encode(ctx, c, has)}
	}
	return t.append(record)
}

// fail records that the files could not be looked at. Whatever the next look finds is then uncertain.
func (t *Tracker) fail(callID string, err error) {
	t.doubt = changes.AfterFailure
	if t.recorded == changes.AfterFailure {
		return
	}
	t.recorded = changes.AfterFailure
	t.note("changes to files may be missing from the session: " + err.Error())
	// If this cannot be saved, nor can the run's next entry, which reports it.
	t.append(&changes.Record{By: changes.Agent, Call: callID, Failure: err.Error()})
}

// save appends a record unless it is empty.
func (t *Tracker) save(ctx context.Context, r *changes.Record) error {
	if r.IsEmpty() {
		return nil
	}
	err := t.append(r)
	if err == nil {
		t.cacheOmitted(ctx, slices.Values(r.Files))
	}
	return err
}

// append refuses a record that a reader would refuse, which only a false reply can lead to.
func (t *Tracker) append(r *changes.Record) error {
	data, err := r.Encode()
	if err != nil {
		return err
	}
	id, err := t.journal.AppendQuietly(sessions.TypeChanges, data)
	if err != nil {
		return err
	}
	t.log.Unload(r, id)
	t.state.Add(r)
	t.store.AddRecord(r)
	return nil
}

// note tells the user each thing once.
func (t *Tracker) note(text string) {
	if !slices.Contains(t.noted, text) {
		t.noted = append(t.noted, text)
		t.Note(text)
	}
}
