package changes

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"tau/internal/text/diff"
)

// NewHash starts the git blob id of size bytes.
func NewHash(size int64, useSHA256 bool) hash.Hash {
	h := sha1.New()
	if useSHA256 {
		h = sha256.New()
	}
	fmt.Fprintf(h, "blob %d\x00", size)
	return h
}

// BlobID returns the id that git gives to data.
func BlobID(data []byte, useSHA256 bool) string {
	h := NewHash(int64(len(data)), useSHA256)
	h.Write(data)
	return hex.EncodeToString(h.Sum(nil))
}

func isID(id string) bool {
	rightSize := len(id) == 2*sha1.Size || len(id) == 2*sha256.Size
	return rightSize && strings.Trim(id, "0123456789abcdef") == ""
}

// Holds reports whether data is the content of v. Where there is no file, no data is needed.
func (v Version) Holds(data []byte) bool { return !v.Exists() || v.idOf(data) == v.ID }

// idOf returns the id of data by the same hash as v's.
func (v Version) idOf(data []byte) string { return BlobID(data, len(v.ID) == 2*sha256.Size) }

// maxPatchLines bounds the memory of a comparison, in which each line takes over 100 bytes.
const maxPatchLines = 500_000

// CanCompare reports whether a change can be given as a patch of lines. Any other is treated as binary.
func CanCompare(old, new []byte) bool {
	if !isText(old) || !isText(new) {
		return false
	}
	lines := bytes.Count(old, []byte("\n")) + bytes.Count(new, []byte("\n"))
	return lines <= maxPatchLines || diff.Distance(string(old), string(new)) <= maxPatchLines
}

// isText reports whether a patch in a session can hold data exactly.
func isText(data []byte) bool { return bytes.IndexByte(data, 0) < 0 && utf8.Valid(data) }

// A Store gives the content of a version by its id. Each patch, delta or whole content in
// the records is a link that leads from one id to another. A whole content comes from "", which is no file.
type Store struct {
	into  map[string][]link // by the id that they lead to
	has   map[string]bool
	files []*File
}

type link struct {
	from, to string
	follow   func(data []byte) ([]byte, bool)
}

// NewStore returns a store of what the records hold, except for the files that git ignores.
// So their contents cannot reach a patch by way of a copy that has the same id.
func NewStore(records ...*Record) *Store {
	noContent := map[string]bool{"": true, BlobID(nil, false): true, BlobID(nil, true): true}
	s := &Store{into: map[string][]link{}, has: noContent}
	for _, r := range records {
		s.AddRecord(r)
	}
	return s
}

// AddRecord adds a record's files, except for those that git ignores.
func (s *Store) AddRecord(r *Record) {
	for _, f := range r.Files {
		if !f.Ignored {
			s.Add(f)
		}
	}
}

// Add takes in what one change holds.
func (s *Store) Add(f *File) {
	add := func(from, to string, follow func([]byte) ([]byte, bool)) {
		s.into[to] = append(s.into[to], link{from, to, follow})
		s.has[to] = s.has[to] || s.has[from]
	}
	s.files = append(s.files, f)
	old, new := f.Old.ID, f.New.ID
	stored := f.summary()
	if stored.hasOldData {
		add("", old, func([]byte) ([]byte, bool) { return f.load().OldData, true })
	}
	if stored.hasNewData {
		add("", new, func([]byte) ([]byte, bool) { return f.load().NewData, true })
	}
	if stored.hasDelta {
		add(old, new, func(data []byte) ([]byte, bool) { return diff.ApplyDelta(data, f.load().Delta, MaxFileBytes) })
	}
	if stored.hasPatch {
		add(old, new, func(data []byte) ([]byte, bool) { return f.applyPatch(data, false) })
		add(new, old, func(data []byte) ([]byte, bool) { return f.applyPatch(data, true) })
	}
}

func (f *File) applyPatch(data []byte, reverse bool) ([]byte, bool) {
	text, ok := diff.Patch(string(data), f.load().Patch, reverse)
	return []byte(text), ok && len(text) <= MaxFileBytes
}

// Has reports whether the records are known to be enough to give the content of a version.
// It loads nothing, and overlooks a content that only a later record has made reachable.
func (s *Store) Has(v Version) bool { return s.has[v.ID] }

// Texts yields the patches and data of each change in turn.
func (s *Store) Texts() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, f := range s.files {
			f = f.load()
			if !yield(f.Patch + string(slices.Concat(f.Delta, f.OldData, f.NewData))) {
				return
			}
		}
	}
}

// Content returns the bytes of a version, checked against its id. Where there is no file,
// they are empty. It may start from any of the known contents, such as a file on disk.
func (s *Store) Content(v Version, known ...[]byte) (data []byte, ok bool) {
	starts := map[string][]byte{"": nil}
	for _, data := range append(known, nil) {
		starts[v.idOf(data)] = data
	}
	// Search backwards for the nearest start, and note the way from there.
	onward := map[string]link{v.ID: {}}
	queue := []string{v.ID}
	for ; len(queue) > 0; queue = queue[1:] {
		if data, ok = starts[queue[0]]; ok {
			break
		}
		for _, l := range s.into[queue[0]] {
			if _, seen := onward[l.from]; !seen {
				onward[l.from] = l
				queue = append(queue, l.from)
			}
		}
	}
	for ok && queue[0] != v.ID {
		l := onward[queue[0]]
		data, ok = l.follow(data)
		queue[0] = l.to
	}
	if !ok || !v.Holds(data) {
		return nil, false
	}
	return data, true
}
