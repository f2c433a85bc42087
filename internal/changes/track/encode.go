package track

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"slices"

	"tau/internal/changes"
	"tau/internal/secret"
	"tau/internal/text/diff"
)

// How much one record keeps. The files past that are only named.
const (
	maxAgentBytes = 16 << 20
	maxUserBytes  = 2 << 20
	maxNewFiles   = 1000 // whose content is new to the session, so a move does not count
)

// A patch over this size may repeat a few very long lines, so a delta is tried in its place.
const largePatchBytes = 32 << 10

// Why a file is not kept. Each follows "not kept, as".
const (
	tooLarge   = "it is over 4 MiB"
	holdsKey   = "it holds a key"
	tooMuch    = "too much changed at once"
	unreadable = "it could not be read"
	oldLost    = "its earlier content is not known"
	hasFilter  = "it has a git filter"
	wasIgnored = "it came from a file that git ignored"

	holdsIgnoredSecret = "it holds a secret from a file that git ignores"
)

// A change is one file's two versions, with their contents as far as they have been read.
type change struct {
	old, new      Found
	by            changes.Author
	canRebuildOld bool // the old content can be rebuilt from the base and the records
}

// canRebuild reports whether a path's last recorded content can be rebuilt from the base and the records.
func (t *Tracker) canRebuild(path changes.Path) bool {
	last := t.state.Files[path]
	return last == nil || last.Omitted == ""
}

// describe fills in record with how the result of a scan differs from the state.
func (t *Tracker) describe(ctx context.Context, record *changes.Record, found *Reply) error {
	record.Folders = found.Seen.Folders
	record.Removed = found.Seen.Removed
	if record.By == changes.Agent {
		record.Touched = found.Seen.Touched
		record.Uncovered = found.Seen.Uncovered
	}
	if t.state.Head == nil || found.Head != *t.state.Head {
		record.Head = &found.Head
	}
	toggled := maps.Clone(t.state.Fingerprints)
	for fingerprint := range setOf(found.Seen.Fingerprints) {
		toggled[fingerprint] = !toggled[fingerprint]
	}
	maps.DeleteFunc(toggled, func(_ uint64, differs bool) bool { return !differs })
	record.Fingerprints = slices.Sorted(maps.Keys(toggled))

	err := t.describeFiles(ctx, record, found.Files)
	if record.By != changes.Agent {
		return err
	}
	above := folderSet{"": true}
	for _, f := range record.Files {
		above.add(f.Path.Parent())
	}
	record.FolderPerms = slices.DeleteFunc(found.Seen.FolderPerms, func(p changes.FolderPerm) bool { return !above[p.Path] })
	return err
}

// describeFiles adds to record the files that differ from the state.
func (t *Tracker) describeFiles(ctx context.Context, record *changes.Record, files []Found) error {
	room := maxAgentBytes
	if record.By == changes.User {
		room = maxUserBytes
	}
	newFiles := 0
	inRecord := changes.NewStore()
	has := func(v changes.Version) bool { return t.store.Has(v) || inRecord.Has(v) }
	add := func(c change) {
		f := t.encode(ctx, &c, has)
		if !f.Old.Exists() && !has(f.New) {
			newFiles++
		}
		if sizeOf(f) > room || sizeOf(f) > 0 && newFiles > maxNewFiles {
			f = &changes.File{Path: f.Path, Old: f.Old, New: f.New, OldPerm: f.OldPerm, NewPerm: f.NewPerm, Omitted: tooMuch}
		}
		room -= sizeOf(f)
		if f.Old != f.New {
			inRecord.Add(f)
			record.Files = append(record.Files, f)
		}
	}
	var toRead []changes.Path
	waiting := map[changes.Path]change{}
	withBase := false
	for _, c := range t.changesIn(files, record.By) {
		if !c.needsContents() || c.isUsersFiltered() || c.new.FromIgnored || c.new.Size > changes.MaxFileBytes {
			add(c)
			continue
		}
		// Take the old content now, since the new ones may push it out of the cache.
		var isCached bool
		c.old.Data, isCached = t.cachedContent(c.old.Path, c.old.Version)
		withBase = withBase || !isCached && !t.store.Has(c.old.Version)
		toRead = append(toRead, c.new.Path)
		waiting[c.new.Path] = c
	}
	err := t.Disk.read(ctx, t.state.Base, toRead, withBase, func(now Found) {
		c := waiting[now.Path]
		c.new = now // it may have changed again since the scan
		if c.old.Data == nil {
			t.rebuild(&c.old, now)
		}
		add(c)
	})
	slices.SortFunc(record.Files, func(a, b *changes.File) int { return cmp.Compare(a.Path, b.Path) })
	return err
}

// rebuild gives an old version its content, from the records and the base.
func (t *Tracker) rebuild(old *Found, now Found) {
	data, ok := t.store.Content(old.Version, now.BaseData)
	old.Data = data
	if !ok {
		old.Size = now.BaseSize // which tells a file that is too large from one that is lost
	}
}

// changesIn returns the changes in the order in which they get space in the record: edits,
// then deletions, then creations, and the smallest of each first. A moved file's
// content is then stored once, with its deletion.
func (t *Tracker) changesIn(files []Found, by changes.Author) (all []change) {
	for _, f := range files {
		c := change{old: Found{Path: f.Path, Version: f.InBase, Perm: f.OldPerm}, new: f, by: by, canRebuildOld: t.canRebuild(f.Path)}
		last := t.state.Files[f.Path]
		switch {
		case last != nil && last.Ignored:
			continue
		case last != nil:
			c.old.Version = last.New
		case f.OldPerm == 0 && by == changes.Agent && !f.Version.Exists():
			c.old.Perm = f.InBase.Mode.UsualPerm() & 0o700 // it was deleted before this process saw it, so assume the strictest
		}
		if c.old.Version != f.Version {
			all = append(all, c)
		}
	}
	rank := func(c change) int {
		switch {
		case c.new.Filtered:
			return 3
		case !c.old.Version.Exists():
			return 2
		case !c.new.Version.Exists():
			return 1
		}
		return 0
	}
	slices.SortFunc(all, func(a, b change) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.new.Size, b.new.Size), cmp.Compare(a.new.Path, b.new.Path))
	})
	return all
}

// needsContents reports whether a change takes more than its two versions to record.
func (c *change) needsContents() bool {
	deletedByUser := c.by == changes.User && !c.new.Version.Exists()
	return c.old.Version.ID != c.new.Version.ID && !deletedByUser
}

// isUsersFiltered reports a file that may differ from its blob only because a filter
// has decrypted or fetched it. That is not the user's work, and must not be stored.
func (c *change) isUsersFiltered() bool { return c.by == changes.User && c.new.Filtered }

// encode stores as little of a change as lets a reader make a patch of it, and lets a
// restore undo and redo it. has reports whether the session can already give a content.
func (t *Tracker) encode(ctx context.Context, c *change, has func(changes.Version) bool) *changes.File {
	f := &changes.File{Path: c.old.Path, Old: c.old.Version, New: c.new.Version, Ignored: c.old.Ignored}
	f.OldPerm = unusualPerm(c.old)
	f.NewPerm = unusualPerm(c.new)
	f.Filtered = c.new.Filtered && c.by == changes.Agent
	if !c.needsContents() {
		if !c.canRebuildOld && f.New.Exists() { // only its mode changed, and its content is still not kept
			f.Omitted = oldLost
		}
		return f
	}
	f.Omitted = t.whyOmit(ctx, c)
	mayCache := f.Omitted == "" || f.Omitted != wasIgnored && c.new.hasContent()
	if mayCache && !f.Ignored {
		t.cacheContent(c.new, f.Omitted != "")
	}
	if f.Omitted != "" {
		return f
	}
	isEdit := f.Old.Exists() && f.New.Exists()
	hasOld, hasNew := has(f.Old), has(f.New)
	if hasOld && hasNew && !isEdit { // as after a move
		return f
	}
	if changes.CanCompare(c.old.Data, c.new.Data) && !changes.ChangesKind(f.Old, f.New) {
		f.Patch = changes.Compare(c.old.Data, c.new.Data)
	}
	needsDelta := f.Patch == "" && !hasNew || len(f.Patch) > largePatchBytes
	if needsDelta && isEdit && (hasOld || c.by == changes.Agent) {
		delta := diff.Delta(c.old.Data, c.new.Data)
		beatsPatch := f.Patch == "" || len(delta) < len(f.Patch)/8
		if beatsPatch && len(delta) < len(c.new.Data)/2 {
			f.Patch = ""
			f.Delta = delta
		}
	}
	// A patch can be applied to the base, or taken back from the file on disk. Anything else needs the old content.
	if !hasOld && (f.Patch == "" && c.by == changes.Agent || f.Patch != "" && !c.canRebuildOld && f.New.Exists()) {
		f.OldData = c.old.Data
	}
	if !hasNew && f.Patch == "" && f.Delta == nil {
		f.NewData = c.new.Data
	}
	return f
}

func unusualPerm(f Found) fs.FileMode {
	if !f.Version.Exists() || f.Version.Mode == changes.Link || f.Perm == f.Version.Mode.UsualPerm() {
		return 0
	}
	return f.Perm
}

// whyOmit returns why a change's contents are not kept, or "".
func (t *Tracker) whyOmit(ctx context.Context, c *change) string {
	holdsSecret := func(data []byte) bool {
		// A file that git ignores, as .env often is, need only look as if it held a secret.
		return t.HoldsKey(string(data)) || c.old.Ignored && len(secret.Find(string(data))) > 0
	}
	switch {
	case c.old.FromIgnored || c.new.FromIgnored:
		return wasIgnored
	case max(c.old.Size, c.new.Size, int64(len(c.old.Data)), int64(len(c.new.Data))) > changes.MaxFileBytes:
		return tooLarge
	case c.isUsersFiltered():
		return hasFilter
	case !c.new.hasContent():
		return unreadable
	case holdsSecret(c.old.Data) || holdsSecret(c.new.Data):
		return holdsKey
	case t.holdsIgnoredSecret(ctx, c):
		return holdsIgnoredSecret
	case !c.old.hasContent():
		return oldLost
	}
	return ""
}

// sizeOf returns how many bytes of content the files keep.
func sizeOf(files ...*changes.File) (size int) {
	for _, f := range files {
		size += len(f.Patch) + len(f.Delta) + len(f.OldData) + len(f.NewData)
	}
	return size
}
