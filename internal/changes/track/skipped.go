package track

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"tau/internal/changes"
)

// The files of a nested repository, or of a new folder with very many, are not tracked.
// A scan skips such a folder, and only says whether anything in it has changed.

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
