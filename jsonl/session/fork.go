package session

import (
	"bufio"
	"cmp"
	"io/fs"
	"maps"
	"os"
	"slices"

	"tau/internal/text/rawjson"
)

// Fork returns a new session, open for writing, that holds the branch down to
// and including the entry leaf, or nothing if leaf is "". Entries keep their
// ids, times, labels and unknown fields.
//
// The file at path, which must be missing or empty, appears whole and synced;
// the path "" keeps the fork in memory. The header is completed as by [New],
// with the directory and the file of s as its default Cwd and ParentSession.
func (s *Session) Fork(leaf, path string, h Header) (*Session, error) {
	end, err := s.position(leaf)
	if err != nil {
		return nil, err
	}
	h.Cwd = cmp.Or(h.Cwd, s.header.Cwd)
	h.ParentSession = cmp.Or(h.ParentSession, s.path)
	fork := New(path, h)
	switch {
	case path == "":
		s.copyBranch(end, fork, fork.appendInMemory)
		err = s.err
	case isOccupied(path):
		err = fs.ErrExist
	default:
		err = fork.create(func(file *os.File) error { return s.writeBranch(end, fork, file) })
		fork.memory = nil
	}
	if err != nil {
		return nil, fork.fail("write", err)
	}
	if err := fork.Sync(); err != nil {
		fork.Close()
		return nil, err
	}
	return fork, nil
}

func (s *Session) writeBranch(end int32, fork *Session, file *os.File) error {
	w := bufio.NewWriterSize(file, 256<<10) // Flush reports the errors of the writes
	w.Write(fork.memory[0])
	s.copyBranch(end, fork, func(line []byte) {
		w.Write(line)
		w.WriteByte('\n')
		fork.size += int64(len(line)) + 1
		fork.indexLastLine(line)
	})
	if err := w.Flush(); err != nil {
		return err
	}
	if s.err != nil {
		return s.err
	}
	return file.Sync() // before it has a name, so that a crash cannot leave half of it
}

// copyBranch passes the lines of a fork to store, which must index them. A
// label may have been set from any branch, so as in Pi the label entries are
// left out and the labels that apply are set again at the end.
func (s *Session) copyBranch(end int32, fork *Session, store func(line []byte)) {
	var copied []int32
	last := none
	for _, n := range s.index.path(end) {
		line := s.line(n)
		at := s.index.at(n)
		if line == nil || at.is(TypeLabel) {
			continue
		}
		copied = append(copied, n)
		if at.parent != last {
			line = s.relinked(n, last, line)
		}
		store(s.keepBoundary(line, copied))
		last = n
	}
	targets := slices.SortedFunc(maps.Keys(s.labels), func(a, b string) int {
		return cmp.Compare(s.labels[a].node, s.labels[b].node)
	})
	for _, target := range targets {
		if !fork.Has(target) {
			continue
		}
		l := s.labels[target]
		out := openEntry(nil, string(TypeLabel), string(s.index.id(l.node)), fork.Leaf())
		out = out.String("timestamp", l.timestamp).String("targetId", target).String("label", l.text)
		store(out.Close())
	}
}

// keepBoundary returns the line of the last of the nodes that have been copied. If that is a compaction
// whose boundary was left out, the boundary moves to the next entry that was copied.
func (s *Session) keepBoundary(line []byte, copied []int32) []byte {
	if !s.index.at(copied[len(copied)-1]).is(TypeCompaction) {
		return line
	}
	const key = "firstKeptEntryId"
	first := s.boundary(rawjson.StringAt(line, key))
	i, _ := slices.BinarySearch(copied, first)
	if first == none || i == len(copied) {
		return line
	}
	return replaceMember(line, key, key, quoted(string(s.index.id(copied[i]))))
}
