package track

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"tau/internal/changes"
	"tau/internal/tools/search"
)

// A file that git ignored stays private when it is moved or the ignore rules change. So
// each scan takes fingerprints of the ignored files, and the next one leaves out any new
// file that matches. A file has two kinds of fingerprint: one of its inode and creation
// time, which survives a move, and one of its folder's inode and its name, which survives
// being replaced.
//
// A copy has neither, so it is recognized by its content. Small ignored files are hashed
// for that, and the hashes stay in memory. A copy may be work that the agent meant to add,
// so it is recorded without its content, which makes the diff partial. A partial or changed
// copy is recognized only if it has one of their secrets; see secrets.go.

const (
	// A scan fingerprints at most this many entries of ignored folders, nearest to the top first.
	// A folder past the limit gets a single fingerprint, which stands for everything in it.
	maxIgnoredEntries = 5000
	maxFolderEntries  = 1000

	// The session keeps some of them for the next process, but none from inside a large folder.
	maxSavedFingerprints = 1000
	largeFolderEntries   = 50

	maxUncoveredNames = 20

	// At most this many ignored files are hashed, and none inside a large folder.
	// Very small files, such as "{}", are left out because they often match by chance.
	maxHashedFiles = 500
	minHashedBytes = 8
	maxHashedBytes = 64 << 10

	// A scan looks for secrets in this much of them, the smallest files first.
	// Credentials are in small files, and searching a build's output would be slow.
	maxSearchedBytes = 512 << 10
)

// A scanCache is what one scan passes on to the next.
type scanCache struct {
	fingerprints map[uint64]bool
	uncovered    map[changes.Path]bool     // private files that git no longer ignores
	listings     map[changes.Path]*listing // of the folders that were walked
	perms        map[changes.Path]fs.FileMode
	digests      map[changes.Path]uint64 // of the folders whose files are not tracked
	formerIDs    map[string]bool         // the ids of contents that tracked files have had
	hashed       map[changes.Path]stamp  // the ignored files, as they were when they were hashed
	privateIDs   map[string]bool         // the ids of contents that only ignored files have had
}

// A listing caches what a scan found in a folder. It is valid until the folder's stamp changes.
type listing struct {
	stamp        stamp
	folders      []changes.Path
	privateFiles []changes.Path
	fingerprints []uint64
	entries      int
	isIgnored    bool
	names        map[string]bool // of the subfolders, which are true, and the private files
}

func fingerprint(inode uint64, born int64, name string) uint64 {
	h := fnv.New64a()
	h.Write(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, inode), uint64(born)))
	h.Write([]byte(name))
	return (h.Sum64() ^ h.Sum64()>>48) & (1<<48 - 1) // small enough for any JSON reader
}

// allInside stands for the name of every file below a folder.
const allInside = "/"

// placeFingerprint is that of a name in a folder. The creation time tells the folder from
// a later one that has been given the same inode.
func (c folderCheck) placeFingerprint(folder changes.Path, name string) uint64 {
	identity, known := c.identities[folder]
	if !known {
		path := c.project.absolute(folder)
		identity = fingerprint(stampOf(path).inode, birthTime(path), "")
		c.identities[folder] = identity
	}
	return fingerprint(identity, 0, name)
}

func (c folderCheck) fingerprintsOf(path changes.Path, s stamp) []uint64 {
	// The time of modification stands in where a file system keeps no creation time,
	// and where a move renews it, as overlayfs does.
	born := birthTime(c.project.absolute(path))
	if born == 0 {
		born = s.mtime
	}
	return slices.Compact([]uint64{
		c.placeFingerprint(path.Parent(), path.Name()),
		fingerprint(s.inode, born, ""),
		fingerprint(s.inode, min(born, s.mtime), ""),
	})
}

// wasIgnored reports whether the file at path is one that git ignored at the last scan.
func (c folderCheck) wasIgnored(f *file, s stamp) bool {
	m := c.project.cache
	if len(m.fingerprints) == 0 || s.gitMode() == "" {
		return false
	}
	if m.uncovered[f.path] {
		return true
	}
	candidates := c.fingerprintsOf(f.path, s)
	for folder := f.path.Parent(); folder != "" && f.repo == nil; folder = folder.Parent() {
		candidates = append(candidates, c.placeFingerprint(folder, allInside))
	}
	if !slices.ContainsFunc(candidates, func(fingerprint uint64) bool { return m.fingerprints[fingerprint] }) {
		return false
	}
	// A tracked file that comes back from an ignored name, such as a backup, was never private.
	version, _ := c.project.examine(f, s)
	return s.size == 0 && f.repo == nil || !m.formerIDs[version.ID] && version.ID != f.inBase.ID
}

// ignores applies the ignore rules of the innermost repository. It does not run git, so
// a .gitignore counts even where git is not installed or there is no repository.
func (c folderCheck) ignores(path changes.Path, isFolder bool) bool {
	var inner changes.Path
	for _, r := range c.project.repos {
		if strings.HasPrefix(string(path), string(r.prefix)) && len(r.prefix) > len(inner) {
			inner = r.prefix
		}
	}
	if c.rules[inner] == nil {
		c.rules[inner] = search.NewGitIgnore(filepath.Join(c.project.root, string(inner)))
	}
	return c.rules[inner].Ignores(string(path[len(inner):]), isFolder)
}

// A walkedFolder is a folder that is waiting to be listed.
type walkedFolder struct {
	path    changes.Path
	ignored bool
	skipped bool // it is, or is inside, a folder whose files are not tracked, such as a nested repository
	large   bool // it is, or is inside, an ignored folder with many entries
	recent  bool // it, or a folder above it, may have arrived after git made its list
}

// fingerprintIgnored walks the project breadth first, and fills in the next cache.
// It reads only the folders that have changed since the last scan.
func (s *scan) fingerprintIgnored() {
	remember := func(fingerprints []uint64, save bool) {
		for _, fingerprint := range fingerprints {
			s.next.fingerprints[fingerprint] = true
		}
		if save {
			s.reply.Seen.Fingerprints = append(s.reply.Seen.Fingerprints, fingerprints...)
		}
	}
	for _, f := range s.inOrder {
		if f.fromIgnored {
			remember(s.check.fingerprintsOf(f.path, s.check.stamp(f.path)), true)
		}
	}
	s.saveUncovered()
	maxSaved := len(s.reply.Seen.Fingerprints) + maxSavedFingerprints
	room := maxIgnoredEntries
	var toHash []changes.Path
	for queue := []walkedFolder{{}}; len(queue) > 0; queue = queue[1:] {
		f := queue[0]
		l := &listing{entries: maxFolderEntries}
		isLimited := f.ignored || f.skipped
		if !isLimited || room > 0 {
			l = s.list(f)
		}
		if isLimited {
			room -= l.entries
		}
		f.large = f.large || f.ignored && l.entries > largeFolderEntries
		if f.ignored && l.entries >= maxFolderEntries {
			remember([]uint64{s.check.placeFingerprint(f.path, allInside)}, false)
		}
		remember(l.fingerprints, !f.large)
		if !f.large {
			toHash = append(toHash, l.privateFiles[:min(len(l.privateFiles), maxHashedFiles-len(toHash))]...)
		}
		for _, path := range l.folders {
			_, hasTrackedFile := s.check.stamps[path]
			ignored := f.ignored || !hasTrackedFile && s.check.ignores(path, true)
			if ignored && !f.ignored { // the next process will not know what was in it
				s.reply.Seen.Fingerprints = append(s.reply.Seen.Fingerprints, s.check.placeFingerprint(path, allInside))
			}
			earlier := s.cache.listings[f.path]
			isNew := earlier != nil && !earlier.names[path.Name()]
			recent := f.recent || isNew && !stampOf(s.absolute(path)).before(s.started)
			queue = append(queue, walkedFolder{path, ignored, f.skipped || s.skipped[path], f.large, recent})
		}
	}
	s.reply.Seen.Fingerprints = s.reply.Seen.Fingerprints[:min(len(s.reply.Seen.Fingerprints), maxSaved)]
	s.hashIgnored(toHash)
}

// hashIgnored notes the contents and the secrets of the ignored files that have changed since they were last hashed.
func (s *scan) hashIgnored(paths []changes.Path) {
	stamps := map[changes.Path]stamp{}
	for _, path := range paths {
		stamps[path] = stampOf(s.absolute(path))
	}
	slices.SortStableFunc(paths, func(a, b changes.Path) int { return cmp.Compare(stamps[a].size, stamps[b].size) })
	room := maxSearchedBytes
	for _, path := range paths {
		now := stamps[path]
		hasRightSize := minHashedBytes <= now.size && now.size <= maxHashedBytes
		if now != s.cache.hashed[path] && hasRightSize && now.gitMode() != changes.Link && !s.isOwn(now) {
			version, data := s.examine(&file{path: path}, now)
			s.cache.privateIDs[version.ID] = version.Exists()
			room -= len(data)
			if room >= 0 {
				s.reply.Secrets = append(s.reply.Secrets, secretsIn(data)...)
			}
		}
	}
	maps.DeleteFunc(stamps, func(_ changes.Path, now stamp) bool { return !now.before(s.started) })
	s.next.hashed = stamps
	for _, f := range s.inOrder { // a build may have copied a tracked file into an ignored folder
		if !f.fromIgnored {
			delete(s.cache.privateIDs, f.version.ID)
		}
	}
}

// isPrivateCopy reports whether a file has a content that only ignored files have had.
func (s *scan) isPrivateCopy(f *file) bool {
	return s.cache.privateIDs[f.version.ID] && !s.cache.formerIDs[f.version.ID]
}

// saveUncovered adds to the reply the fingerprints of the private files that git no longer ignores.
// If there are very many, as with node_modules, it adds one for each of their folders instead.
func (s *scan) saveUncovered() {
	tracked := folderSet{"": true} // the folders that cannot stand for their files
	areMany := len(s.next.uncovered) > maxSavedFingerprints
	for i := 0; areMany && i < len(s.inOrder); i++ {
		tracked.add(s.inOrder[i].path.Parent())
	}
	saved := map[uint64]bool{}
	for path := range s.next.uncovered {
		top := path
		if areMany {
			top = tracked.topOutside(path)
		}
		if top != path {
			saved[s.check.placeFingerprint(top, allInside)] = true
		} else {
			maps.Copy(saved, setOf(s.check.fingerprintsOf(path, s.check.stamp(path))))
		}
	}
	s.reply.Seen.Fingerprints = slices.AppendSeq(s.reply.Seen.Fingerprints, maps.Keys(saved))
}

// list returns a folder's subfolders, and the fingerprints of its ignored files.
func (s *scan) list(f walkedFolder) *listing {
	now, known := s.check.stamps[f.path]
	if !known {
		now = stampOf(s.absolute(f.path))
	}
	if !f.ignored && now.isFolder() {
		s.cache.perms[f.path] = now.perm()
	}
	l := s.cache.listings[f.path]
	if l == nil || l.stamp != now || l.isIgnored != f.ignored || now == (stamp{}) {
		l = s.readFolder(f, now)
	}
	s.next.listings[f.path] = l
	return l
}

// readEntries returns a folder's entries in order of name: all of them, unless it is ignored.
func (s *scan) readEntries(folder changes.Path, isIgnored bool) []fs.DirEntry {
	dir, err := os.OpenFile(s.absolute(folder), os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil // git cannot list it either
	}
	defer dir.Close()
	limit := -1
	if isIgnored {
		limit = maxFolderEntries
	}
	entries, _ := dir.ReadDir(limit)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries
}

func (s *scan) readFolder(f walkedFolder, now stamp) *listing {
	entries := s.readEntries(f.path, f.ignored)
	l := &listing{entries: len(entries), isIgnored: f.ignored, names: map[string]bool{}}
	canCache := now.before(s.started)
	for _, entry := range entries {
		path := f.path.Join(entry.Name())
		switch {
		case entry.Name() == ".git":
		case entry.IsDir():
			l.folders = append(l.folders, path)
		case s.files[path] != nil || isScratch(path):
			continue
		default: // Outside skipped folders, it is either private or newer than git's list.
			found := stampOf(s.absolute(path))
			isOld := !f.recent && !f.skipped && found.before(s.started)
			isPrivate := f.ignored || isOld || s.next.uncovered[path] || s.check.ignores(path, false)
			if !isPrivate {
				canCache = canCache && f.skipped
				continue
			}
			l.privateFiles = append(l.privateFiles, path)
			l.fingerprints = append(l.fingerprints, s.check.fingerprintsOf(path, found)...)
		}
		l.names[entry.Name()] = entry.IsDir()
	}
	if canCache {
		l.stamp = now
	}
	return l
}
