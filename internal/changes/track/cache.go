package track

import (
	"context"
	"iter"
	"slices"

	"tau/internal/changes"
)

// maxCachedBytes bounds each of a tracker's two caches.
const maxCachedBytes = 16 << 20

// A contentCache holds the latest content of some of the changed files.
type contentCache struct {
	byPath map[changes.Path]Found
	bytes  int
}

func (c *contentCache) remove(path changes.Path) {
	c.bytes -= len(c.byPath[path].Data)
	delete(c.byPath, path)
}

// add does nothing if the file does not fit.
func (c *contentCache) add(f Found) {
	if c.byPath == nil {
		c.byPath = map[changes.Path]Found{}
	}
	if c.bytes+len(f.Data) <= maxCachedBytes {
		c.byPath[f.Path] = Found{Version: f.Version, Data: f.Data}
		c.bytes += len(f.Data)
	}
}

func (t *Tracker) cachedContent(path changes.Path, v changes.Version) (data []byte, ok bool) {
	if f := t.keptFiles.byPath[path]; f.Version.ID == v.ID {
		return f.Data, true
	}
	if f := t.omittedFiles.byPath[path]; f.Version.ID == v.ID {
		return f.Data, true
	}
	return nil, false
}

func (t *Tracker) cacheContent(f Found, isOmitted bool) {
	t.keptFiles.remove(f.Path)
	t.omittedFiles.remove(f.Path)
	if isOmitted {
		t.omittedFiles.add(f)
		return
	}
	if t.keptFiles.bytes+len(f.Data) > maxCachedBytes {
		t.keptFiles = contentCache{} // the records can give them all again
	}
	t.keptFiles.add(f)
}

// cacheOmitted reads into the cache those of the files that the session does not keep.
func (t *Tracker) cacheOmitted(ctx context.Context, files iter.Seq[*changes.File]) {
	var wanted []changes.Path
	for f := range files {
		isWanted := f.Omitted != "" && f.Omitted != tooLarge && f.Omitted != wasIgnored && !f.Ignored
		if isWanted && t.omittedFiles.byPath[f.Path].Version != f.New {
			wanted = append(wanted, f.Path)
		}
	}
	slices.Sort(wanted)
	for batch := range slices.Chunk(wanted, maxFilesPerRead) {
		if t.omittedFiles.bytes > maxCachedBytes-changes.MaxFileBytes {
			return
		}
		// If they cannot be read, the next change to each is only named.
		t.Disk.read(ctx, t.state.Base, batch, false, func(f Found) {
			if f.Version == t.state.Files[f.Path].New && f.hasContent() {
				t.cacheContent(f, true)
			}
		})
	}
}
