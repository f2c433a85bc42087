package session

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"tau/internal/text/rawentry"
	"tau/internal/text/rawjson"
	"tau/jsonl"
)

// Files from Pi's versions 1 and 2 and from Python Tau are converted a line at a time, as they are read.

// derivedID names a record of a version 1 file, which has no ids, by its place.
// Multiplying by an odd number spreads the ids out and never makes two alike.
func (s *Session) derivedID(record int) string {
	var seed uint32
	for _, c := range []byte(s.header.ID) {
		seed = seed*31 + uint32(c)
	}
	return fmt.Sprintf("%08x", (seed+uint32(record))*0x9e3779b1)
}

// upgradeOldPi upgrades what a version 1 or 2 entry has besides its links.
func (s *Session) upgradeOldPi(line []byte) []byte {
	if message := rawjson.Get(line, "message"); rawjson.StringAt(message, "role") == "hookMessage" {
		return replaceMember(line, "message", "message", replaceMember(message, "role", "role", quoted("custom")))
	}
	if record := rawjson.Get(line, "firstKeptEntryIndex"); record != nil && s.format == formatV1 {
		return replaceMember(line, "firstKeptEntryIndex", "firstKeptEntryId", quoted(s.derivedID(rawjson.Int(record))))
	}
	return line
}

// A pythonRecord is what Python Tau keeps of a session in its folder's
// index.jsonl and not in the session's own file.
type pythonRecord struct{ id, cwd, title, provider string }

// A pythonIndex gives a folder's records by file name, reading them on first use.
type pythonIndex func() map[string]pythonRecord

func newPythonIndex(dir string) pythonIndex {
	return sync.OnceValue(func() map[string]pythonRecord {
		file, _, err := openRegular(filepath.Join(dir, "index.jsonl"), os.O_RDONLY)
		if err != nil {
			return nil // a session that was copied away from its index is still readable
		}
		defer file.Close()
		return readPythonIndex(file)
	})
}

func readPythonIndex(r io.Reader) map[string]pythonRecord {
	records := map[string]pythonRecord{}
	lines := jsonl.NewReader(r, maxHeader)
	for {
		line, err := lines.Next()
		if err != nil && err != jsonl.ErrTooLong {
			return records
		}
		field := func(key string) string { return rawjson.StringAt(line, key) }
		records[filepath.Base(field("path"))] = pythonRecord{
			id: field("id"), cwd: field("cwd"), title: field("title"), provider: field("provider_name"),
		}
	}
}

// identifyPython completes the header of a Python Tau session from the index.
func (s *Session) identifyPython(index pythonIndex) {
	if s.path == "" {
		return
	}
	name := filepath.Base(s.path)
	s.python = index()[name]
	s.name = s.python.title
	s.header.Cwd = cmp.Or(s.header.Cwd, s.python.cwd)
	s.header.ID = cmp.Or(s.python.id, s.header.ID)
	stem := strings.TrimSuffix(name, ".jsonl")
	looksLikeID := len(stem) == 32 && strings.Trim(stem, "0123456789abcdef") == ""
	if s.python.id == "" && looksLikeID {
		s.header.ID = stem // Python Tau names a file after its id
	}
}

// startsPythonSession reports whether Python Tau could have begun a file with this line.
func startsPythonSession(entryType string, line []byte) bool {
	switch Type(entryType) {
	case TypeSessionInfo, TypeModelChange, TypeThinkingLevel:
		return true
	case TypeMessage:
		return rawjson.Get(rawjson.Get(line, "message"), "role") != nil
	}
	return false
}

// movePythonLeaf follows Python Tau's leaf lines, which name the active tip and are no entries.
func (s *Session) movePythonLeaf(n int32, head rawentry.Head, line []byte) {
	if string(head.Type) != "leaf" {
		s.leaf = n
		return
	}
	s.index.at(n).state = skipped
	tip := rawjson.Get(line, "entry_id")
	if rawjson.IsNull(tip) {
		s.leaf = none
		return
	}
	if named := s.index.lookup(rawjson.Text(tip)); named != none {
		s.leaf = named
	}
}

// upgradePython turns a Python Tau entry into version 3. Fields with no counterpart are kept.
func (s *Session) upgradePython(n int32, line []byte) []byte {
	field := func(key string) string { return rawjson.StringAt(line, key) }
	entryType := Type(field("type"))
	id := string(s.index.id(n))
	parent := string(s.index.id(s.index.at(n).parent))
	start := func(t Type) rawjson.Builder {
		return openEntry(make([]byte, 0, len(line)+64), string(t), id, parent).
			String("timestamp", formatTime(parseTime(rawjson.Get(line, "timestamp"))))
	}
	if entryType == TypeCompaction && field("first_kept_entry_id") == "" {
		return start(TypeCustom).String("customType", oldCompaction).Key("data").Open().
			String("summary", field("summary")).
			OptRaw("replacesEntryIds", rawjson.Get(line, "replaces_entry_ids")).Close().Close()
	}
	out := start(entryType)
	switch entryType {
	case TypeSessionInfo:
		out = out.OptString("name", cmp.Or(s.python.title, field("title")))
	case TypeModelChange:
		out = out.String("provider", cmp.Or(field("provider"), s.python.provider)).String("modelId", field("model"))
	case TypeThinkingLevel:
		out = out.String("thinkingLevel", cmp.Or(field("thinking_level"), "off"))
	case TypeCompaction:
		out = out.String("firstKeptEntryId", field("first_kept_entry_id")).
			Int("tokensBefore", rawjson.Int(rawjson.Get(line, "tokens_before")))
	case TypeBranchSummary:
		out = out.String("fromId", cmp.Or(field("branch_root_id"), parent, "root"))
	case TypeLabel:
		out = out.String("targetId", cmp.Or(field("target_id"), parent, id))
	case TypeCustom, TypeCustomMessage:
		out = out.String("customType", cmp.Or(field("custom_type"), field("namespace")))
	}
	return out.Without(line, "type", "id", "parent_id", "parentId", "timestamp", "title", "provider", "model", "thinking_level",
		"first_kept_entry_id", "tokens_before", "branch_root_id", "target_id", "custom_type", "namespace").Close()
}
