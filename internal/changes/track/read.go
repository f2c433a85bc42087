package track

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"tau/internal/changes"
	"tau/internal/sys/fsutil"
)

// read answers a [Read] request. A file has InBase only if git can still give that content.
func (p *project) read(ctx context.Context, paths []changes.Path, withBase bool) (*Reply, error) {
	if withBase {
		if err := p.load(ctx); err != nil {
			return nil, err
		}
	}
	reply := &Reply{}
	check := p.newFolderCheck()
	committed := map[*file]int{} // by their place in the reply
	bytes := 0
	for i := 0; i < len(paths) && bytes < maxMessageBytes; i++ {
		found := p.readFile(paths[i], check)
		if !found.Version.Exists() {
			found.InTheWay = p.inTheWay(found.Path, check)
		}
		if f := p.files[found.Path]; withBase && f != nil && f.size > changes.MaxFileBytes {
			found.BaseSize = f.size
		} else if withBase && f != nil {
			found.InBase = changes.Version{}
			committed[f] = i
			bytes += int(f.size)
		}
		bytes += len(found.Data)
		reply.Files = append(reply.Files, found)
	}
	err := p.contents(ctx, slices.Collect(maps.Keys(committed)), func(f *file, data []byte) error {
		reply.Files[committed[f]].InBase = f.inBase
		reply.Files[committed[f]].BaseData = data
		return nil
	})
	return reply, err
}

func (p *project) readFile(path changes.Path, check folderCheck) Found {
	f := cmp.Or(p.files[path], &file{path: path})
	now := check.stamp(path)
	found := f.found(now)
	found.Version, found.Data = p.examine(f, now)
	if found.Version != f.version {
		found.OldPerm = f.perm
	}
	return found
}

// inTheWay returns the file or link where a folder above path should be, or
// what is at path itself. Empty folders are in nobody's way.
func (p *project) inTheWay(path changes.Path, check folderCheck) (paths []changes.Path) {
	path = check.spelling(path)
	for !check.isRealFolder(path.Parent()) {
		path = path.Parent()
	}
	filepath.WalkDir(p.absolute(path), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, changes.Path(name[len(p.root)+1:]))
		}
		if len(paths) > 100*maxNewFiles {
			return fs.SkipAll
		}
		return nil
	})
	return paths
}

// look reads the file that a tool is about to write, given its absolute path.
func (p *project) look(ctx context.Context, target string, skipped []changes.Path) (*Reply, error) {
	if target == "" {
		return &Reply{}, nil
	}
	if err := p.load(ctx); err != nil {
		return nil, err
	}
	target = fsutil.RealPath(target)
	path, inside := p.relative(target)
	if !inside || changes.CheckPaths(path) != nil {
		return &Reply{Outside: changes.Path(target)}, nil
	}
	check := p.newFolderCheck()
	path = check.spelling(path)
	found := p.readFile(path, check)
	if f := p.files[path]; f != nil {
		isNew := found.Version != f.version && check.wasIgnored(f, check.stamp(path))
		found.FromIgnored = f.fromIgnored && found.Version != f.inBase || isNew
	} else {
		found.Ignored = check.ignores(path, false) || check.wasIgnored(&file{path: path}, check.stamp(path))
		found.Unlisted = len(p.repos) == 0 || isUnder(path, setOf(skipped))
	}
	return &Reply{Files: []Found{found}}, nil
}
