package track

import (
	"context"
	"iter"
	"slices"

	"tau/internal/changes"
)

const (
	maxCachedBytes = 24 << 20
	// Past this, cacheOmitted reads no more files, so that there is always room for those being edited.
	maxPreloadedBytes = 12 << 20
)

// A contentCache holds the latest content of some of the changed files, so that the next
// change to one need not replay all its patches. For a file that the session does not keep
// it is the only copy, and makes the next change to that file exact.
type contentCache struct {
	byPath map[changes.Path]Found
	bytes  int
}

func (c *contentCache) has(f Found) bool { return c.byPath[f.Path].Version.ID == f.Version.ID }

func (t *Tracker) cacheContent(f Found) {
	c := &t.cache
	if c.bytes+len(f.Data) > maxCachedBytes {
		t.dropRebuildable()
	}
	if c.bytes+len(f.Data) > maxCachedBytes || !f.hasContent() {
		return
	}
	if c.byPath == nil {
		c.byPath = map[changes.Path]Found{}
	}
	c.bytes += len(f.Data) - len(c.byPath[f.Path].Data)
	c.byPath[f.Path] = Found{Version: f.Version, Data: f.Data}
}

// dropRebuildable leaves in the cache only the contents that the records cannot give.
func (t *Tracker) dropRebuildable() {
	for path, f := range t.cache.byPath {
		if t.canRebuild(path) {
			t.cache.bytes -= len(f.Data)
			delete(t.cache.byPath, path)
		}
	}
}

// cacheOmitted reads into the cache those of the files that the session does not keep.
func (t *Tracker) cacheOmitted(ctx context.Context, files iter.Seq[*changes.File]) {
	var wanted []changes.Path
	for f := range files {
		isWanted := f.Omitted != "" && f.Omitted != tooLarge && f.Omitted != wasIgnored && !f.Ignored
		if isWanted && !t.cache.has(Found{Path: f.Path, Version: f.New}) {
			wanted = append(wanted, f.Path)
		}
	}
	slices.Sort(wanted)
	for batch := range slices.Chunk(wanted, maxFilesPerRead) {
		t.dropRebuildable()
		if t.cache.bytes > maxPreloadedBytes {
			return
		}
		// If they cannot be read, the next change to each is only named.
		t.Disk.read(ctx, t.state.Base, batch, false, func(f Found) {
			if f.Version == t.state.Files[f.Path].New && t.cache.bytes <= maxPreloadedBytes {
				t.cacheContent(f)
			}
		})
	}
}
