package session

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"tau/internal/text/rawentry"
	"tau/internal/text/rawjson"
	"tau/jsonl"
)

const (
	maxEntry = 128 << 20
	maxID    = 256

	problemPartial = "the line is cut short"
	problemNotJSON = "the line is not valid JSON"
)

// A scanState says how far a file has been scanned, and holds what the next scan must know.
type scanState struct {
	offset      int64
	lines       int // LFs before offset
	records     int // lines that are not blank, the header included
	partialLine int // a half-written last line, which starts at offset

	// Ids that name no node, or the wrong one, because of damage.
	repeated map[string]int32 // the latest entry that claimed an id in use
	orphans  map[string]int32 // the first child of an entry that is gone
}

// buffers are reused because listing a folder scans thousands of files.
var buffers sync.Pool

func buffer(r io.Reader) (buffered *bufio.Reader, release func()) {
	buffered, ok := buffers.Get().(*bufio.Reader)
	if !ok {
		buffered = bufio.NewReaderSize(nil, 64<<10)
	}
	buffered.Reset(r)
	return buffered, func() { buffers.Put(buffered) }
}

// scan indexes the file from where the last scan ended.
func (s *Session) scan() error {
	info, err := s.file.Stat()
	if err != nil {
		return err
	}
	s.fileInfo = info
	size := info.Size()
	if err := s.updateSize(size); err != nil {
		return err
	}
	p := &s.scanned
	p.partialLine = 0
	buffered, release := buffer(io.NewSectionReader(s.file, p.offset, size-p.offset))
	defer release()
	lines := jsonl.NewReader(buffered, maxEntry)
	for {
		line, err := lines.Next()
		offset := p.offset + lines.Offset()
		number := p.lines + lines.Line()
		switch {
		case err == io.EOF:
			p.offset = size
			p.lines = number
			if s.lacksLF && lines.Line() > 0 {
				p.lines--
			}
			return nil
		case err == jsonl.ErrTooLong:
			s.report(number, "the line is longer than %d MiB", maxEntry>>20)
		case err != nil:
			return err
		case s.lacksLF && offset+int64(len(line)) == size && !rawjson.Valid(line):
			// A writer may be in the middle of this line, so the next scan starts with it.
			p.offset = offset
			p.lines = number - 1
			p.partialLine = number
			return nil
		case p.records > 0 || s.format == formatPython: // Python Tau's files have no header to skip
			s.add(line, offset, number)
		}
		p.records++
	}
}

// updateSize records the file's size, and whether its last line is ended.
func (s *Session) updateSize(size int64) error {
	if size < s.size {
		return errShrunk
	}
	last := []byte{'\n'}
	if size > 0 {
		if _, err := s.file.ReadAt(last, size-1); err != nil {
			return err
		}
	}
	s.size = size
	s.lacksLF = last[0] != '\n'
	return nil
}

func (s *Session) report(line int, format string, args ...any) {
	s.damage = append(s.damage, Damage{Line: line, Problem: fmt.Sprintf(format, args...)})
}

// add indexes one line and makes it the leaf.
func (s *Session) add(line []byte, offset int64, number int) {
	n := node{offset: offset, size: int32(len(line)), line: int32(number)}
	head, _, usual := rawentry.CutHead(line)
	if !usual || s.format == formatV1 || s.format == formatPython {
		if !rawjson.Valid(line) {
			s.addInvalid(n)
			return
		}
		head = s.readHead(line)
		n.state = checked
	}
	if problem := headProblem(&head); problem != "" {
		s.report(number, "%s", problem)
		return
	}
	n.noted = uint8(max(0, slices.Index(notedTypes[:], Type(head.Type))))
	id, isCopy := s.distinctID(head.ID, line, &n)
	if isCopy {
		return
	}
	n.parent = s.parentOf(head.ParentID, &n)
	if n.repaired && !bytes.Equal(id, head.ID) {
		remember(&s.scanned.repeated, head.ID, s.index.count)
	}
	added := s.index.add(id, n)
	if !s.writable && !s.validateOnUse { // a reader will want most lines, so check this one while it is in memory
		s.check(added, line)
	}
	if s.format == formatPython {
		s.movePythonLeaf(added, head, line)
	} else {
		s.leaf = added
	}
	if n.is(TypeLabel) || n.is(TypeSessionInfo) {
		s.applyNameOrLabel(added, line)
	}
}

// addInvalid reports a line that is not JSON. In version 1 its place gives
// its id and parent, so it still gets a node, as the parent of the next entry.
func (s *Session) addInvalid(n node) {
	s.report(int(n.line), problemNotJSON)
	if s.format == formatV1 {
		n.parent = s.index.count - 1
		n.state = skipped
		s.index.add([]byte(s.derivedID(s.scanned.records)), n)
	}
}

// headProblem says why a line cannot be an entry, or returns "".
func headProblem(head *rawentry.Head) string {
	switch {
	case string(head.Type) == "session":
		return "a second header is ignored"
	case len(head.Type) == 0 || len(head.ID) == 0:
		return "the line is no entry: it needs a type and an id"
	case len(head.ID) > maxID:
		return fmt.Sprintf("the id is longer than %d bytes", maxID)
	case !utf8.Valid(head.ID):
		return "the id is not UTF-8"
	}
	return ""
}

// readHead reads the head of a valid line of any format and field order.
func (s *Session) readHead(line []byte) (h rawentry.Head) {
	field := func(key string) []byte { return rawjson.Text(rawjson.Get(line, key)) }
	h.Type = field("type")
	switch s.format {
	case formatV1:
		h.ID = []byte(s.derivedID(s.scanned.records))
		h.ParentID = s.index.id(s.index.count - 1)
	case formatPython:
		h.ID = field("id")
		h.ParentID = field("parent_id")
	default:
		h.ID = field("id")
		h.ParentID = field("parentId")
	}
	return h
}

// distinctID renames an entry whose id is taken, the same way on every read,
// unless the line only repeats an earlier one.
func (s *Session) distinctID(id, line []byte, n *node) (distinct []byte, isCopy bool) {
	first := s.index.lookup(id)
	if first == none {
		return id, false
	}
	earlier := s.index.at(first)
	if earlier.size == n.size && bytes.Equal(s.storedLine(first), line) {
		s.report(int(n.line), "the line repeats line %d", earlier.line)
		return nil, true
	}
	distinct = fmt.Appendf(nil, "%.48s-%d", id, s.scanned.records) // short enough for maxID
	for s.index.lookup(distinct) != none {
		distinct = append(distinct, '-')
	}
	s.report(int(n.line), "the id %q is taken by line %d; this entry is known as %q", id, earlier.line, distinct)
	n.repaired = true
	return distinct, false
}

// parentOf resolves a parent id among the earlier lines. A parent that is not
// there was most likely on a damaged line just above, so the entry before takes its place.
func (s *Session) parentOf(id []byte, n *node) int32 {
	previous := s.index.count - 1
	if len(id) == 0 {
		return none
	}
	if parent, ok := s.scanned.repeated[string(id)]; ok {
		n.repaired = true
		return parent
	}
	if bytes.Equal(s.index.id(previous), id) {
		return previous
	}
	if parent := s.index.lookup(id); parent != none {
		return parent
	}
	s.report(int(n.line), "the parent %.64q is missing; the entry before stands in", id)
	n.repaired = true
	if sibling, ok := s.scanned.orphans[string(id)]; ok {
		return s.index.at(sibling).parent
	}
	remember(&s.scanned.orphans, id, s.index.count)
	return previous
}

func remember(nodes *map[string]int32, id []byte, n int32) {
	if *nodes == nil {
		*nodes = map[string]int32{}
	}
	(*nodes)[string(id)] = n
}

// applyNameOrLabel applies a label or a session_info entry.
func (s *Session) applyNameOrLabel(n int32, line []byte) {
	if !s.check(n, line) {
		return
	}
	e, _ := decodeEntry(s.upgraded(n, line)) // only entries with content can fail
	switch {
	case e.Type == TypeSessionInfo:
		s.name = strings.TrimSpace(e.Name)
	case e.Label == "":
		delete(s.labels, e.TargetID)
	default:
		if s.labels == nil {
			s.labels = map[string]label{}
		}
		s.labels[e.TargetID] = label{e.Label, formatTime(e.Timestamp), n}
	}
}
