package track

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"tau/internal/changes"
	"tau/internal/sys/parallel"
	"tau/internal/tools/search"
)

// A stamp is the part of a file's stat that any change to it alters.
type stamp struct {
	mode          uint32
	device, inode uint64
	size          int64
	mtime, ctime  int64 // in Unix nanoseconds
}

// stampOf returns the zero stamp if there is nothing at path.
func stampOf(path string) stamp {
	var s syscall.Stat_t
	err := syscall.Lstat(path, &s)
	for err == syscall.EINTR {
		err = syscall.Lstat(path, &s)
	}
	if err != nil {
		return stamp{}
	}
	mtime, ctime := times(&s)
	return stamp{uint32(s.Mode), uint64(s.Dev), s.Ino, s.Size, mtime, ctime}
}

func (s stamp) isFolder() bool    { return s.mode&syscall.S_IFMT == syscall.S_IFDIR }
func (s stamp) perm() fs.FileMode { return fs.FileMode(s.mode) & fs.ModePerm }

// gitMode returns "" for anything but a file or a link.
func (s stamp) gitMode() changes.Mode {
	switch kind := s.mode & syscall.S_IFMT; {
	case kind == syscall.S_IFLNK:
		return changes.Link
	case kind != syscall.S_IFREG:
		return ""
	case s.mode&0o100 != 0:
		return changes.Executable
	}
	return changes.Regular
}

// before reports whether the file last changed at least one tick of the file system's clock
// before a moment. If not, it could change again within that tick and keep the same stamp.
func (s stamp) before(moment int64) bool {
	tick := 20 * time.Millisecond
	if s.ctime%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	return s.ctime+int64(tick) < moment
}

// A folderCheck caches the stats, names and ignore rules of folders for the length of one request.
type folderCheck struct {
	project    *project
	stamps     map[changes.Path]stamp
	identities map[changes.Path]uint64
	names      map[changes.Path]map[string]string // of a folder's entries, by themselves and by their lower case
	rules      map[changes.Path]*search.GitIgnore // by the prefix of their repository
}

func (p *project) newFolderCheck() folderCheck {
	return folderCheck{
		project:    p,
		stamps:     map[changes.Path]stamp{},
		identities: map[changes.Path]uint64{},
		names:      map[changes.Path]map[string]string{},
		rules:      map[changes.Path]*search.GitIgnore{},
	}
}

// spelling returns a path in the case that it has on disk. On a file system that ignores
// case, a file counts as present only under that spelling, so that a rename shows.
func (c folderCheck) spelling(path changes.Path) changes.Path {
	if !c.project.ignoresCase || path == "" {
		return path
	}
	folder := c.spelling(path.Parent())
	names := c.names[folder]
	if names == nil {
		names = map[string]string{}
		entries, _ := os.ReadDir(c.project.absolute(folder)) // with none, the path stays as it is
		for _, entry := range entries {
			names[strings.ToLower(entry.Name())] = cmp.Or(names[strings.ToLower(entry.Name())], entry.Name())
			names[entry.Name()] = entry.Name()
		}
		c.names[folder] = names
	}
	return folder.Join(cmp.Or(names[path.Name()], names[strings.ToLower(path.Name())], path.Name()))
}

// isRealFolder reports whether a path and all above it are folders, and none a link to one.
func (c folderCheck) isRealFolder(path changes.Path) bool {
	if path == "" {
		return true
	}
	s, known := c.stamps[path]
	if !known {
		s = c.stamp(path)
		c.stamps[path] = s
	}
	return s.isFolder()
}

// isReachable reports whether a path leads through no link, and is spelled as on disk.
func (c folderCheck) isReachable(path changes.Path) bool {
	return c.isRealFolder(path.Parent()) && c.spelling(path) == path
}

// stamp is stampOf for a path that must be reachable.
func (c folderCheck) stamp(path changes.Path) stamp {
	if !c.isReachable(path) {
		return stamp{}
	}
	return stampOf(c.project.absolute(path))
}

// hasModeOfBlob reports whether a committed file takes its executable bit from the commit,
// as it does when core.fileMode is false. f may be nil.
func (f *file) hasModeOfBlob() bool {
	return f != nil && f.repo != nil && !f.repo.fileMode && f.blob.Mode != changes.Link
}

// examine returns the version of a file with this stamp, and its content unless
// that is too large or cannot be read. For such a file, the id is a hash of its size and time.
func (p *project) examine(f *file, s stamp) (v changes.Version, data []byte) {
	v.Mode = s.gitMode()
	if s == (stamp{}) && p.isInaccessible(f.path) {
		return changes.Version{Mode: cmp.Or(f.blob.Mode, changes.Regular), ID: p.idOf([]byte("unread"))}, nil
	}
	if v.Mode == "" {
		return v, nil
	}
	if f.hasModeOfBlob() && v.Mode != changes.Link {
		v.Mode = f.blob.Mode
	}
	var err error
	switch path := p.absolute(f.path); {
	case v.Mode == changes.Link:
		var target string
		target, err = os.Readlink(path)
		data = []byte(target)
	case s.size <= changes.MaxFileBytes:
		var content bytes.Buffer
		content.Grow(int(s.size) + bytes.MinRead)
		err = copyFile(&content, path, changes.MaxFileBytes)
		data = content.Bytes()
	case s.size == f.size: // it may well be as committed
		hash := changes.NewHash(s.size, p.base.SHA256)
		err = copyFile(hash, path, s.size)
		v.ID = hex.EncodeToString(hash.Sum(nil))
	default:
		err = syscall.EFBIG
	}
	if err != nil {
		v.ID = p.idOf(fmt.Appendf(nil, "unread %d %d", s.size, s.mtime))
		return v, nil
	}
	if v.ID == "" {
		v.ID = p.idOf(data)
	}
	return v, data
}

// isInaccessible reports whether a path is in a folder that may not be entered. Its file is then not gone.
func (p *project) isInaccessible(path changes.Path) bool {
	_, err := os.Lstat(p.absolute(path))
	return os.IsPermission(err)
}

func (p *project) idOf(data []byte) string { return changes.BlobID(data, p.base.SHA256) }

// copyFile neither follows a link nor waits for a pipe that has just taken a file's place.
func copyFile(to io.Writer, path string, limit int64) error {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, io.LimitReader(file, limit))
	return err
}

// stampAll stats files on every core, since that is most of what a scan costs.
func (c folderCheck) stampAll(ctx context.Context, files []*file) []stamp {
	stamps := make([]stamp, len(files))
	var reachable []int // found on this goroutine, because that fills the caches
	for i, f := range files {
		if c.isReachable(f.path) {
			reachable = append(reachable, i)
		}
	}
	cores, done := parallel.OnAllCores()
	defer done()
	var workers sync.WaitGroup
	for share := range slices.Chunk(reachable, 1+len(reachable)/min(cores, 8)) {
		workers.Go(func() {
			for ; len(share) > 0 && ctx.Err() == nil; share = share[1:] {
				stamps[share[0]] = stampOf(c.project.absolute(files[share[0]].path))
			}
		})
	}
	workers.Wait()
	return stamps
}
