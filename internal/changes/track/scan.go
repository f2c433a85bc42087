package track

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"tau/internal/changes"
)

// A scan is one look at all the files. git only lists them. What has changed is found by
// comparing each file's stat with the last scan's, so there is no index or object to
// write, and no scratch file for a killed run to leave behind.
type scan struct {
	*project
	request *Request
	started int64 // in Unix nanoseconds
	check   folderCheck
	next    scanCache
	reply   Reply

	skipped map[changes.Path]bool // the folders whose files are not tracked
}

func (p *project) scan(ctx context.Context, request *Request, jobs bool) (*Reply, error) {
	s := &scan{project: p, request: request, started: time.Now().UnixNano(), check: p.newFolderCheck()}
	s.reply.Seen.Jobs = jobs
	s.skipped = setOf(request.Folders)
	if p.cache.listings == nil { // this is the process's first scan here
		*p.cache = scanCache{
			fingerprints: setOf(request.Fingerprints),
			perms:        map[changes.Path]fs.FileMode{},
			formerIDs:    map[string]bool{},
			privateIDs:   map[string]bool{},
		}
	}
	s.next = *p.cache
	s.next.fingerprints = map[uint64]bool{}
	s.next.uncovered = map[changes.Path]bool{}
	s.next.listings = map[changes.Path]*listing{}

	if !p.scanned {
		p.loaded = false // ask git again which files are unchanged, since the first scan relies on that
	}
	if err := p.load(ctx); err != nil {
		return nil, err
	}
	asked := setOf(request.Paths)
	mustList := s.forgetOthers(asked) || s.hasNewNames()
	awaitGit := inBackground(func() ([]changes.Path, error) { return s.askGit(ctx, mustList) })
	vanished := s.refreshKnown(ctx, asked)
	listed, err := awaitGit()
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	for _, path := range s.skipCrowdedFolders(s.newFiles(listed), vanished) {
		f := p.file(path)
		s.refresh(f, s.check.stamp(path))
		f.fromIgnored = s.isPrivateCopy(f)
	}
	if err := p.resolveLineEnds(ctx); err != nil {
		return nil, err
	}
	s.report(asked)
	if len(p.repos) > 0 {
		s.fingerprintIgnored()
		s.reportFolderPerms()
	}
	s.watchSkippedFolders()
	if request.Base == nil {
		s.reply.Seen.Base = p.base
	}
	*p.cache = s.next
	p.scanned = true
	return &s.reply, nil
}

// forgetOthers drops the files that neither the base nor the records have, as after a move to
// another branch of the session. It reports whether there were any, which git must list again.
func (s *scan) forgetOthers(asked map[changes.Path]bool) bool {
	known := len(s.inOrder)
	s.inOrder = slices.DeleteFunc(s.inOrder, func(f *file) bool {
		if f.repo != nil || asked[f.path] {
			return false
		}
		delete(s.files, f.path)
		return true
	})
	return len(s.inOrder) < known
}

// hasNewNames reports whether git could list a file that the last scan has not dealt with.
// It may miss a change to rules outside .gitignore, which is safe: what was ignored stays private.
func (s *scan) hasNewNames() bool {
	if !s.scanned || s.request.RemoveScratch || !isRepository(s.root) || len(s.skipped) != len(s.cache.digests) {
		return true
	}
	for folder, l := range s.cache.listings {
		if rules := s.files[folder.Join(".gitignore")]; rules != nil && stampOf(s.absolute(rules.path)) != rules.stamp {
			return true
		}
		if stampOf(s.absolute(folder)) == l.stamp {
			continue
		}
		for _, entry := range s.readEntries(folder, l.isIgnored) {
			wasFolder, known := l.names[entry.Name()]
			isTracked := !entry.IsDir() && s.files[folder.Join(entry.Name())] != nil
			if !isTracked && (!known || wasFolder != entry.IsDir()) {
				return true
			}
		}
	}
	return false
}

// refreshKnown looks at the base's files and those that the records have. It returns how many have just vanished.
func (s *scan) refreshKnown(ctx context.Context, asked map[changes.Path]bool) (vanished int) {
	for path := range asked {
		f := s.file(path)
		f.asInBase = false // the records say that it has changed, whatever git says
		f.sparse = false
	}
	var changed []*file
	for i, now := range s.check.stampAll(ctx, s.inOrder) {
		f := s.inOrder[i]
		before := cmp.Or(f.version, f.inBase)
		existed := f.version.Exists() || !s.scanned
		if ctx.Err() != nil {
			break
		}
		s.refresh(f, now)
		if f.version == before && s.scanned {
			continue
		}
		if f.version != before && !f.fromIgnored {
			s.cache.formerIDs[before.ID] = true
		}
		if existed && !f.version.Exists() {
			vanished++
		}
		f.fromIgnored = false
		if f.version != f.inBase && f.version.Exists() {
			changed = append(changed, f)
		}
	}
	for _, f := range changed { // this needs formerIDs to be complete, so it comes after the loop above
		f.fromIgnored = s.isPrivateCopy(f) || s.check.wasIgnored(f, s.check.stamp(f.path))
	}
	return vanished
}

// refresh brings what is known of a file up to date. It reads only one whose stamp has changed.
func (s *scan) refresh(f *file, now stamp) {
	if now == f.stamp && now != (stamp{}) {
		return
	}
	gitSaysUnchanged := f.asInBase
	f.asInBase = false
	before := f.version
	switch {
	case f.sparse && now == stamp{}:
		f.inBase = f.blob
		f.version = f.blob
		return
	case gitSaysUnchanged && now.size == f.size && !f.crlf && now.gitMode() != "":
		f.version = f.blob
	case s.isOwn(now):
		return
	default:
		var data []byte
		f.version, data = s.examine(f, now)
		s.noteLineEnds(f, data)
	}
	f.sparse = false
	if f.version != before {
		f.oldPerm = f.perm
	}
	f.perm = now.perm()
	f.stamp = stamp{}
	if now.before(s.started) {
		f.stamp = now
	}
}

// report lists the files that differ from the base, and those that were asked for.
func (s *scan) report(asked map[changes.Path]bool) {
	for _, f := range s.inOrder {
		if f.version != f.inBase || asked[f.path] {
			found := f.found(s.check.stamp(f.path))
			found.FromIgnored = f.fromIgnored
			s.reply.Files = append(s.reply.Files, found)
		}
	}
}

func (f *file) found(now stamp) Found {
	return Found{
		Path: f.path, Version: f.version, Size: now.size, Perm: now.perm(), FileID: FileID{now.device, now.inode},
		InBase: f.inBase, OldPerm: f.oldPerm, Filtered: f.filtered,
	}
}

// reportFolderPerms gives the unusual permissions of the folders above the reported files, as they were last seen.
func (s *scan) reportFolderPerms() {
	above := folderSet{"": true}
	for _, f := range s.reply.Files {
		above.add(f.Path.Parent())
	}
	for _, folder := range slices.Sorted(maps.Keys(above))[1:] {
		// A folder that was deleted before this process saw it gets the strictest permissions.
		if perm := cmp.Or(s.cache.perms[folder], 0o700); perm != usualFolderPerm {
			s.reply.Seen.FolderPerms = append(s.reply.Seen.FolderPerms, changes.FolderPerm{Path: folder, Perm: perm})
		}
	}
}

// askGit finds HEAD, and returns the paths that git does not ignore, where a nested repository ends
// in a slash. Without mustList it returns only those that the last scan listed and did not track.
func (s *scan) askGit(ctx context.Context, mustList bool) (paths []changes.Path, err error) {
	if len(s.repos) > 0 {
		s.reply.Head = s.repos[0].head(ctx)
	}
	if !mustList {
		return slices.Sorted(maps.Keys(s.cache.uncovered)), nil
	}
	escape := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)
	for _, r := range s.repos {
		if r.prefix != "" && !isRepository(r.dir) {
			continue // the submodule has been removed
		}
		args := []string{"ls-files", "-z", "--cached", "--others", "--exclude-standard"}
		for _, folder := range s.request.Folders[:min(len(s.request.Folders), 100)] { // only to save git the walk
			if rest, ok := strings.CutPrefix(string(folder), string(r.prefix)); ok {
				args = append(args, "--exclude=/"+escape.Replace(rest)+"/")
			}
		}
		names, err := r.records(ctx, args...)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			paths = append(paths, r.prefix+changes.Path(name))
		}
	}
	return paths, nil
}

// newFiles returns the listed files that are not yet known and are to be tracked.
func (s *scan) newFiles(listed []changes.Path) (paths []changes.Path) {
	for _, listedPath := range listed {
		name, isFolder := strings.CutSuffix(string(listedPath), "/")
		p := s.check.spelling(changes.Path(name))
		if s.files[p] != nil && !isFolder || s.next.uncovered[p] || isUnder(p, s.skipped) || changes.CheckPaths(p) != nil {
			continue
		}
		found := s.check.stamp(p)
		isSubmodule := func(r *repository) bool { return r.prefix == p+"/" }
		switch {
		case found.isFolder() && isRepository(s.absolute(p)) && !slices.ContainsFunc(s.repos, isSubmodule):
			s.skip(p)
		case found.gitMode() == "":
		case isScratch(p) && s.request.RemoveScratch:
			os.Remove(s.absolute(p)) // if it stays, it is still not tracked
		case isScratch(p):
		case s.check.wasIgnored(&file{path: p}, found):
			s.uncover(p)
		default:
			paths = append(paths, p)
		}
	}
	return paths
}

// isScratch reports whether a file is one that tau is about to rename, or would have but for a kill.
func isScratch(p changes.Path) bool {
	return strings.HasPrefix(p.Name(), ".tau-") && strings.HasSuffix(p.Name(), ".tmp")
}

// uncover keeps a file private that git no longer ignores.
func (s *scan) uncover(p changes.Path) {
	s.next.uncovered[p] = true
	isNew := s.cache.listings != nil && !s.cache.uncovered[p]
	if isNew && len(s.reply.Seen.Uncovered) < maxUncoveredNames {
		s.reply.Seen.Uncovered = append(s.reply.Seen.Uncovered, p)
	}
}
