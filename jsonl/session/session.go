// Package session keeps a conversation as a tree of entries in a JSON Lines
// file, in Pi's version 3 format.
//
// Opening a file is one scan that notes where each entry lies; entries are
// checked and decoded when they are asked for. A damaged line costs that line
// only: it is left out, and its children are attached to the entry before it. Whatever
// the file holds, the entries that a Session returns have distinct ids and
// each comes after its parent.
//
// Files in Pi's versions 1 and 2, and those of Python Tau, are converted to
// version 3 as they are read. The files themselves are never changed.
//
// All three programs use this package, and it is a stable API for others.
package session

import (
	"cmp"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"slices"

	"tau/internal/text/rawjson"
)

// A Session is a tree of entries and a leaf, the entry that the next one will
// follow. It is not safe for concurrent use, even to read.
type Session struct {
	header        Header
	path          string
	format        format
	python        pythonRecord
	writable      bool
	validateOnUse bool // a search reads few lines, so the scan validates none

	// The lines are in file once there is one, and in memory until then.
	file         *os.File
	fileInfo     fs.FileInfo // of file, to tell whether the path still names it
	memory       [][]byte    // one slice for each line, so that growing copies no text
	size         int64
	lacksLF      bool // the last line has no LF
	unsynced     bool
	needsDirSync bool // the file is new in its folder, so the folder needs a sync too
	window       window
	err          error

	scanned scanState
	index   index
	leaf    int32
	name    string
	labels  map[string]label
	damage  []Damage
	stats   Stats
	counted int32 // how many nodes stats covers
}

type label struct {
	text, timestamp string
	node            int32 // the entry that set it
}

// A Damage is a line that was left out or had to be reinterpreted.
type Damage struct {
	Line    int // from 1
	Problem string

	Unfinished bool // it is the file's last line and has no end, so a writer may still be in the middle of it
}

// Header returns the session's identity.
func (s *Session) Header() Header { return s.header }

// Path returns the session's file, which may not exist yet. It is "" for a
// session that is in memory only or was read from a stream.
func (s *Session) Path() string { return s.path }

// IsCurrent reports whether the file is in version 3, the only one that is ever appended to.
func (s *Session) IsCurrent() bool { return s.format == formatCurrent }

// Name returns the name that the latest session_info entry gave, or "".
func (s *Session) Name() string { return s.name }

// Label returns the label of an entry, or "".
func (s *Session) Label(id string) string { return s.labels[id].text }

// Err returns the first error from reading the file after it was opened. The
// entries concerned are left out as if they were damaged.
func (s *Session) Err() error { return s.err }

// Leaf returns the id of the active branch's last entry, or "" at the root.
func (s *Session) Leaf() string { return string(s.index.id(s.nearestValid(s.leaf))) }

// SetLeaf makes the next entry follow the entry id, or be a root if id is "".
// The file remembers the move only once that entry is appended.
func (s *Session) SetLeaf(id string) error {
	n, err := s.position(id)
	if err != nil {
		return err
	}
	s.leaf = n
	return nil
}

// Has reports whether there is an entry with this id.
func (s *Session) Has(id string) bool { return s.find(id) != none }

// Entry decodes the entry with this id, or returns nil.
func (s *Session) Entry(id string) *Entry { return s.decode(s.find(id)) }

// Entries yields, in file order, the entries after the one with the id after.
// "" yields them all, and an unknown id none.
func (s *Session) Entries(after string) iter.Seq[*Entry] {
	return s.decodeEach(s.following(after))
}

// Branch yields the entries from a root down to and including the entry leaf.
func (s *Session) Branch(leaf string) iter.Seq[*Entry] {
	return s.decodeEach(slices.Values(s.index.path(s.find(leaf))))
}

// BranchIDs returns the ids along [Session.Branch] without reading any entry, so it may
// include some that prove to be damaged.
func (s *Session) BranchIDs(leaf string) []string {
	var ids []string
	for _, n := range s.index.path(s.find(leaf)) {
		ids = append(ids, string(s.index.id(n)))
	}
	return ids
}

// AppendEntryJSON appends the entry with this id as one line of valid version 3
// JSON, unknown fields included. It appends nothing if there is no such entry.
func (s *Session) AppendEntryJSON(dst []byte, id string) []byte {
	if line := s.line(s.find(id)); line != nil {
		return rawjson.AppendRaw(dst, line)
	}
	return dst
}

// RawEntries is like [Session.Entries], but yields JSON as from
// [Session.AppendEntryJSON]. Each slice is valid until the next.
func (s *Session) RawEntries(after string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var buf []byte
		for n := range s.following(after) {
			line := s.line(n)
			if line == nil {
				continue
			}
			buf = rawjson.AppendRaw(buf[:0], line)
			if !yield(buf) {
				return
			}
		}
	}
}

// Line returns the line number of an entry in its file, or 0.
func (s *Session) Line(id string) int {
	if n := s.find(id); n != none {
		return int(s.index.at(n).line)
	}
	return 0
}

// Damage returns the damage found so far, by line. Lines are checked when first
// used, so it is complete only after a pass over [Session.Entries].
func (s *Session) Damage() []Damage {
	all := slices.Clone(s.damage)
	if s.scanned.partialLine > 0 {
		all = append(all, Damage{Line: s.scanned.partialLine, Problem: problemPartial, Unfinished: true})
	}
	slices.SortStableFunc(all, func(a, b Damage) int { return cmp.Compare(a.Line, b.Line) })
	return all
}

// find returns the node of a valid entry, or none.
func (s *Session) find(id string) int32 {
	if n := s.index.lookup([]byte(id)); n != none && s.isValid(n) {
		return n
	}
	return none
}

// position is like find, but takes "" for the place before the roots.
func (s *Session) position(id string) (int32, error) {
	n := s.find(id)
	if n == none && id != "" {
		return none, fmt.Errorf("the session has no entry %q", id)
	}
	return n, nil
}

// following yields the nodes that come after an entry in the file.
func (s *Session) following(after string) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		start, err := s.position(after)
		if err != nil {
			return
		}
		for n := start + 1; n < s.index.count; n++ {
			if !s.index.at(n).ruledOut && !yield(n) {
				return
			}
		}
	}
}

func (s *Session) decodeEach(nodes iter.Seq[int32]) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		for n := range nodes {
			e := s.decode(n)
			if e != nil && !yield(e) {
				return
			}
		}
	}
}

// LatestCustom returns the file's last custom entry of that type, or nil, and
// whether it is on the active branch. It reads only custom entries.
func (s *Session) LatestCustom(customType string) (entry *Entry, onBranch bool) {
	for n := s.index.count - 1; n != none; n-- {
		if !s.index.at(n).is(TypeCustom) || rawjson.StringAt(s.line(n), "customType") != customType {
			continue
		}
		ancestor := s.leaf
		for ancestor > n {
			ancestor = s.index.at(ancestor).parent
		}
		return s.decode(n), ancestor == n
	}
	return nil, false
}
