package session

import (
	"cmp"
	"fmt"

	"tau/internal/rawjson"
)

const windowSize = 64 << 10

// A window is a stretch of the file read ahead, since entries are mostly wanted in order.
type window struct {
	offset int64
	data   []byte
}

// stored returns a node's line as it is in the file, valid until the next
// call, or nil if it cannot be read.
func (s *Session) stored(n int32) []byte {
	at := s.index.at(n)
	if s.file == nil {
		return s.memory[at.line-1][:at.size]
	}
	w, start, end := &s.window, at.offset, at.offset+int64(at.size)
	if start < w.offset || end > w.offset+int64(len(w.data)) {
		size := max(int(at.size), int(min(windowSize, s.size-start)))
		if size > cap(w.data) || cap(w.data) > 16*size+windowSize { // a huge line's buffer is not kept
			w.data = make([]byte, size)
		}
		read, err := s.file.ReadAt(w.data[:size], start)
		if w.offset, w.data = start, w.data[:read]; read < int(at.size) {
			s.err = cmp.Or(s.err, s.fail(fmt.Sprintf("read line %d of", at.line), err))
			return nil
		}
	}
	return w.data[start-w.offset : end-w.offset]
}

// check validates a node's line the first time that it is used.
func (s *Session) check(n int32, line []byte) bool {
	switch at := s.index.at(n); {
	case at.state == leftOut:
	case line == nil:
		s.leaveOut(n, "the line could not be read")
	case at.state == checked || rawjson.Valid(line):
		at.state = checked
		return true
	default:
		s.leaveOut(n, problemNotJSON)
	}
	return false
}

func (s *Session) leaveOut(n int32, problem string) {
	at := s.index.at(n)
	at.state = leftOut
	s.report(int(at.line), "%s", problem)
}

// sound reports whether a node is an entry that can be used.
func (s *Session) sound(n int32) bool {
	state := s.index.at(n).state
	return state == checked || state == unchecked && s.check(n, s.stored(n))
}

// soundFrom returns n or its nearest sound ancestor.
func (s *Session) soundFrom(n int32) int32 {
	found := n
	for found != none && !s.sound(found) {
		found = s.index.at(found).parent
	}
	for n != found { // so that no run of damage is walked twice
		at := s.index.at(n)
		n, at.parent = at.parent, found
	}
	return found
}

// parent returns a node's parent, moving the link past any damage.
func (s *Session) parent(n int32) int32 {
	at := s.index.at(n)
	if parent := s.soundFrom(at.parent); parent != at.parent {
		at.parent, at.mended = parent, true
	}
	return at.parent
}

// line returns an entry as valid version 3 JSON, good until the next read, or
// nil if there is no such entry.
func (s *Session) line(n int32) []byte {
	if n == none || s.index.at(n).state == leftOut {
		return nil
	}
	s.parent(n)
	if line := s.stored(n); s.check(n, line) {
		return s.upgraded(n, line)
	}
	return nil
}

// upgraded turns a node's valid line into version 3, with the links of the index.
func (s *Session) upgraded(n int32, line []byte) []byte {
	at := s.index.at(n)
	switch {
	case s.format == formatPython:
		return s.fromPython(n, line)
	case s.format == formatV1 || s.format == formatV2:
		return s.relinked(n, at.parent, line, s.fromOldPi)
	case at.mended:
		return s.relinked(n, at.parent, line, keepMember)
	}
	return line
}

// An editFunc gives the new form of a member of an entry. The key "" drops it.
type editFunc func(key string, value []byte) (string, []byte)

func keepMember(key string, value []byte) (string, []byte) { return key, value }

// relinked writes a line anew under parent, passing its other members through edit.
func (s *Session) relinked(n, parent int32, line []byte, edit editFunc) []byte {
	out := openEntry(make([]byte, 0, len(line)+64),
		rawjson.String(rawjson.Get(line, "type")), string(s.index.id(n)), string(s.index.id(parent)))
	return appendMembers(out, line, func(key string, value []byte) (string, []byte) {
		if key == "type" || key == "id" || key == "parentId" {
			return "", nil
		}
		return edit(key, value)
	}).Close()
}

// appendMembers adds the members of a valid object to out, which has some already.
func appendMembers(out rawjson.Builder, object []byte, edit editFunc) rawjson.Builder {
	_ = rawjson.Object(object, func(key, value []byte) { // the object is valid
		if key, value := edit(string(key), value); key != "" {
			out = append(append(rawjson.AppendString(append(out, ','), key), ':'), value...)
		}
	})
	return out
}

// decode returns a node's entry, or nil if there is none.
func (s *Session) decode(n int32) *Entry {
	line := s.line(n)
	if line == nil {
		return nil
	}
	e, err := decodeEntry(line)
	if err != nil {
		s.leaveOut(n, err.Error())
		return nil
	}
	e.ID, e.ParentID = string(s.index.id(n)), string(s.index.id(s.index.at(n).parent))
	return e
}

func quoted(text string) []byte { return rawjson.AppendString(nil, text) }
