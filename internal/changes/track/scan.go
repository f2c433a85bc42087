package track

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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

	// git lists the files while we stat those that we know of.
	var listed []changes.Path
	var listErr error
	var running sync.WaitGroup
	defer running.Wait()
	asked := setOf(request.Paths)
	mustList := s.forgetOthers(asked) || s.hasNewNames()
	if len(p.repos) > 0 {
		own := &repository{dir: p.root}
		running.Go(func() { s.reply.Head = own.head(ctx) })
		if mustList {
			running.Go(func() { listed, listErr = own.list(ctx, request.Folders) })
		}
	}
	if !p.scanned {
		p.loaded = false // ask git again which files are unchanged, since the first scan relies on that
	}
	if err := p.load(ctx); err != nil {
		return nil, err
	}
	vanished := s.refreshKnown(ctx, asked)
	running.Wait()
	if err := cmp.Or(ctx.Err(), listErr); err != nil {
		return nil, err
	}
	if mustList {
		inSubmodules, err := p.listSubmodules(ctx, request.Folders)
		if err != nil {
			return nil, err
		}
		listed = append(listed, inSubmodules...)
	} else {
		listed = slices.Sorted(maps.Keys(s.cache.uncovered))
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
	}
	s.watchSkippedFolders()
	s.reportFolderPerms()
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
	slices.SortFunc(s.reply.Files, func(a, b Found) int { return cmp.Compare(a.Path, b.Path) })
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
		if perm := cmp.Or(s.cache.perms[folder], 0o700); perm != usualFolderPerm && len(s.repos) > 0 {
			s.reply.Seen.FolderPerms = append(s.reply.Seen.FolderPerms, changes.FolderPerm{Path: folder, Perm: perm})
		}
	}
}

// list returns the paths that git does not ignore. A repository inside it ends in a slash.
func (r *repository) list(ctx context.Context, skipped []changes.Path) ([]changes.Path, error) {
	args := []string{"ls-files", "-z", "--cached", "--others", "--exclude-standard"}
	escape := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)
	for _, folder := range skipped[:min(len(skipped), 100)] { // only to save git the walk
		if rest, ok := strings.CutPrefix(string(folder), string(r.prefix)); ok {
			args = append(args, "--exclude=/"+escape.Replace(rest)+"/")
		}
	}
	names, err := r.records(ctx, args...)
	paths := make([]changes.Path, len(names))
	for i, name := range names {
		paths[i] = r.prefix + changes.Path(name)
	}
	return paths, err
}

func (p *project) listSubmodules(ctx context.Context, skipped []changes.Path) (all []changes.Path, err error) {
	for _, r := range p.repos {
		if r.prefix == "" || !isRepository(r.dir) {
			continue
		}
		paths, err := r.list(ctx, skipped)
		if err != nil {
			return nil, err
		}
		all = append(all, paths...)
	}
	return all, nil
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
		switch {
		case found.isFolder() && isRepository(s.absolute(p)) && !s.isSubmodule(p):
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

func (p *project) isSubmodule(path changes.Path) bool {
	return slices.ContainsFunc(p.repos, func(r *repository) bool { return r.prefix == path+"/" })
}

func (s *scan) skip(folder changes.Path) {
	s.skipped[folder] = true
	s.reply.Seen.Folders = append(s.reply.Seen.Folders, folder)
}

func isUnder(p changes.Path, folders map[changes.Path]bool) bool {
	for ; p != "" && len(folders) > 0; p = p.Parent() {
		if folders[p] {
			return true
		}
	}
	return false
}

// A folderSet holds folders together with all those above them. It must start with the root, "".
type folderSet map[changes.Path]bool

func (set folderSet) add(folder changes.Path) {
	for ; !set[folder]; folder = folder.Parent() {
		set[folder] = true
	}
}

// topOutside returns the highest folder above path that is not in the set, or else path itself.
func (set folderSet) topOutside(path changes.Path) changes.Path {
	for !set[path.Parent()] {
		path = path.Parent()
	}
	return path
}

// minCrowdedFiles is how many files a new folder must hold to be skipped as a whole.
const minCrowdedFiles = 100

// skipCrowdedFolders skips the fullest new folders, such as an install's, while there are too
// many new files. As many as have vanished do not count, because they may have been moved.
func (s *scan) skipCrowdedFolders(paths []changes.Path, vanished int) []changes.Path {
	left := len(paths) - vanished
	if left <= maxNewFiles {
		return paths
	}
	old := folderSet{"": true}
	old.add(s.base.Dir)
	for path := range s.files {
		old.add(path.Parent())
	}
	counts := map[changes.Path]int{}
	var folders []changes.Path
	for _, path := range paths {
		top := old.topOutside(path)
		counts[top]++
		if counts[top] == minCrowdedFiles {
			folders = append(folders, top)
		}
	}
	slices.SortStableFunc(folders, func(a, b changes.Path) int { return counts[b] - counts[a] })
	for _, folder := range folders {
		if left > maxNewFiles {
			s.skip(folder)
			left -= counts[folder]
		}
	}
	return slices.DeleteFunc(paths, func(p changes.Path) bool { return isUnder(p, s.skipped) })
}

// maxWatchedFiles bounds the files in skipped folders that a scan stats. Past it, they count as changed.
const maxWatchedFiles = 20_000

// watchSkippedFolders finds the skipped folders in which any file has changed since the last scan.
func (s *scan) watchSkippedFolders() {
	s.next.digests = map[changes.Path]uint64{}
	room := maxWatchedFiles
	for _, folder := range slices.Sorted(maps.Keys(s.skipped)) {
		digest := uint64(1)
		filepath.WalkDir(s.absolute(folder), func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case room == 0:
				digest = 0
				return fs.SkipAll
			case entry.IsDir() && entry.Name() == ".git":
				return fs.SkipDir
			case !entry.IsDir():
				room--
				now := stampOf(path)
				digest += fingerprint(now.inode^uint64(now.size)<<32, now.ctime, path)
			}
			return nil
		})
		s.next.digests[folder] = digest
		if (digest == 0 || digest != s.cache.digests[folder]) && !slices.Contains(s.reply.Seen.Folders, folder) {
			s.reply.Seen.Touched = append(s.reply.Seen.Touched, folder)
		}
		if !s.check.stamp(folder).isFolder() {
			s.reply.Seen.Removed = append(s.reply.Seen.Removed, folder)
		}
	}
}
