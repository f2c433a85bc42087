package session

import (
	"cmp"
	"fmt"

	"tau/internal/text/rawjson"
)

const windowSize = 64 << 10

// A window is the part of the file that was read last. Entries are mostly wanted
// in order, so one read serves many.
type window struct {
	offset int64
	data   []byte
}

// storedLine returns a node's line as it is in the file, valid until the next
// call, or nil if it cannot be read.
func (s *Session) storedLine(n int32) []byte {
	at := s.index.at(n)
	if s.file == nil {
		return s.memory[at.line-1][:at.size]
	}
	w := &s.window
	start := at.offset
	end := start + int64(at.size)
	if start < w.offset || end > w.offset+int64(len(w.data)) {
		err := s.moveWindow(start, int(at.size))
		if len(w.data) < int(at.size) {
			s.err = cmp.Or(s.err, s.fail(fmt.Sprintf("read line %d of", at.line), err))
			return nil
		}
	}
	return w.data[start-w.offset : end-w.offset]
}

// moveWindow reads the file from offset: a window's worth, or more for a longer line.
func (s *Session) moveWindow(offset int64, lineSize int) error {
	w := &s.window
	size := max(lineSize, int(min(windowSize, s.size-offset)))
	tooLargeToKeep := cap(w.data) > 16*size+windowSize
	if size > cap(w.data) || tooLargeToKeep {
		w.data = make([]byte, size)
	}
	read, err := s.file.ReadAt(w.data[:size], offset)
	w.offset = offset
	w.data = w.data[:read]
	return err
}

// check reports whether a node's line is valid. It validates the line on
// first use, and skips the node from then on if it is damaged.
func (s *Session) check(n int32, line []byte) bool {
	at := s.index.at(n)
	switch {
	case at.state == skipped:
		return false
	case line == nil:
		s.skip(n, "the line could not be read")
		return false
	case at.state == unchecked && !rawjson.Valid(line):
		s.skip(n, problemNotJSON)
		return false
	}
	at.state = checked
	return true
}

func (s *Session) skip(n int32, problem string) {
	at := s.index.at(n)
	at.state = skipped
	s.report(int(at.line), "%s", problem)
}

// isValid reports whether a node is an entry that can be used.
func (s *Session) isValid(n int32) bool {
	state := s.index.at(n).state
	if state == unchecked {
		return s.check(n, s.storedLine(n))
	}
	return state == checked
}

// nearestValid returns n or its nearest valid ancestor.
func (s *Session) nearestValid(n int32) int32 {
	found := n
	for found != none && !s.isValid(found) {
		found = s.index.at(found).parent
	}
	// Point each damaged node at the result, so that no run of damage is walked twice.
	for n != found {
		at := s.index.at(n)
		n = at.parent
		at.parent = found
	}
	return found
}

// parent returns a node's parent, moving the link past any damage.
func (s *Session) parent(n int32) int32 {
	at := s.index.at(n)
	parent := s.nearestValid(at.parent)
	if parent != at.parent {
		at.parent = parent
		at.repaired = true
	}
	return parent
}

// line returns an entry as valid version 3 JSON, usable until the next read, or
// nil if there is no such entry.
func (s *Session) line(n int32) []byte {
	if n == none || s.index.at(n).state == skipped {
		return nil
	}
	s.parent(n) // repairs the link first, since that may read other lines
	line := s.storedLine(n)
	if !s.check(n, line) {
		return nil
	}
	return s.upgraded(n, line)
}

// upgraded turns a node's valid line into version 3, with the links of the index.
func (s *Session) upgraded(n int32, line []byte) []byte {
	at := s.index.at(n)
	switch {
	case s.format == formatPython:
		return s.upgradePython(n, line)
	case s.format == formatV1 || s.format == formatV2:
		return s.relinked(n, at.parent, s.upgradeOldPi(line))
	case at.repaired:
		return s.relinked(n, at.parent, line)
	}
	return line
}

// relinked rewrites a node's valid line with the node's id, and under parent.
func (s *Session) relinked(n, parent int32, line []byte) []byte {
	entryType := rawjson.StringAt(line, "type")
	out := openEntry(make([]byte, 0, len(line)+64), entryType, string(s.index.id(n)), string(s.index.id(parent)))
	return out.Without(line, "type", "id", "parentId").Close()
}

// replaceMember returns a copy of a valid object that has a new member in the place of oldKey.
func replaceMember(object []byte, oldKey, newKey string, newValue []byte) []byte {
	out := rawjson.Builder(nil).Open()
	_ = rawjson.Object(object, func(key, value []byte) {
		if string(key) == oldKey {
			key, value = []byte(newKey), newValue
		}
		out = append(out.AnyKey(string(key)), value...)
	})
	return out.Close()
}

func quoted(text string) []byte { return rawjson.AppendString(nil, text) }

// decode returns a node's entry, or nil if there is none.
func (s *Session) decode(n int32) *Entry {
	line := s.line(n)
	if line == nil {
		return nil
	}
	e, err := decodeEntry(line)
	if err != nil {
		s.skip(n, err.Error())
		return nil
	}
	e.ID = string(s.index.id(n))
	e.ParentID = string(s.index.id(s.index.at(n).parent))
	return e
}
