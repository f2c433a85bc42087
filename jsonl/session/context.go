package session

import (
	"cmp"
	"encoding/json"
	"slices"

	"tau/internal/text/rawjson"
	"tau/loop"
)

// A Context is the part of the active branch that is sent to the model.
type Context struct {
	Messages []*loop.Message
	EntryIDs []string // of each message

	// Messages[Fresh:] came after the latest compaction. The usage in earlier
	// replies describes a context that no longer exists.
	Fresh int

	// Prompts holds the [Entry.Prompt] of each message that has one.
	Prompts map[*loop.Message]json.RawMessage

	// The latest choices on the branch, or "".
	Provider, Model, ThinkingLevel string
}

// Context builds the context of the active branch, with compactions and edits
// applied. It decodes only the entries that the latest compaction kept.
func (s *Session) Context() (*Context, error) {
	shown, edits := s.shownEntries()
	c := &Context{Prompts: map[*loop.Message]json.RawMessage{}}
	for _, e := range shown {
		m := e.AsMessage()
		edit := edits[e.ID]
		if m == nil || edit != nil && edit.Content == nil {
			continue
		}
		switch m.Role {
		case loop.RoleUser, loop.RoleAssistant, loop.RoleToolResult, loop.RoleCustom:
			if edit != nil {
				m.Content = edit.Content
			}
		}
		c.Messages = append(c.Messages, m)
		c.EntryIDs = append(c.EntryIDs, e.ID)
		if e.Prompt != nil {
			c.Prompts[m] = e.Prompt
		}
		if !e.isFresh {
			c.Fresh = len(c.Messages)
		}
	}
	s.readModelSettings(c)
	return c, s.err
}

type shownEntry struct {
	*Entry
	isFresh bool // it came after the latest compaction
}

// shownEntries returns what compactions have left of the active branch, and its context edits by their targets.
func (s *Session) shownEntries() (shown []shownEntry, edits map[string]*Entry) {
	summary, kept, recent := s.contextNodes()
	if summary != nil {
		shown = append(shown, shownEntry{Entry: summary})
	}
	edits = map[string]*Entry{}
	for i, n := range slices.Concat(kept, recent) {
		e := s.decode(n)
		isFresh := i >= len(kept)
		switch {
		case e == nil:
		case e.Type == TypeCompaction, e.isOldCompaction() && !isFresh: // the latest compaction covers any earlier one
		case e.Type == TypeContextEdit:
			edits[e.TargetID] = e
		case e.isOldCompaction():
			shown = applyOldCompaction(shown, e)
		case e.AsMessage() != nil:
			shown = append(shown, shownEntry{e, isFresh})
		}
	}
	return shown, edits
}

// contextNodes splits the active branch at its latest compaction, leaving out what that summarised.
func (s *Session) contextNodes() (summary *Entry, kept, recent []int32) {
	n := s.leaf
	for ; n != none && summary == nil; n = s.index.at(n).parent {
		if s.index.at(n).is(TypeCompaction) {
			if e := s.decode(n); e != nil && e.Type == TypeCompaction { // not an old one, which becomes custom
				summary = e
				continue
			}
		}
		recent = append(recent, n)
	}
	if summary != nil {
		first := s.boundary(summary.FirstKeptEntryID)
		for first != none && n >= first {
			kept = append(kept, n)
			n = s.index.at(n).parent
		}
	}
	slices.Reverse(kept)
	slices.Reverse(recent)
	return summary, kept, recent
}

// boundary returns the first node that a compaction keeps, even if that entry's line is lost.
func (s *Session) boundary(firstKept string) int32 {
	if child, ok := s.scanned.orphans[firstKept]; ok {
		return child
	}
	return s.index.lookup([]byte(firstKept))
}

// applyOldCompaction applies a compaction with no boundary: its summary stands where
// the first entry that it lists stood. With no list it replaces everything.
func applyOldCompaction(shown []shownEntry, compaction *Entry) []shownEntry {
	listed := map[string]bool{}
	_ = rawjson.Array(rawjson.Get(compaction.Data, "replacesEntryIds"), func(id []byte) { // anything else lists nothing
		listed[rawjson.String(id)] = true
	})
	isReplaced := func(e shownEntry) bool { return len(listed) == 0 || listed[e.ID] }
	at := max(0, slices.IndexFunc(shown, isReplaced))
	shown = slices.Insert(slices.DeleteFunc(shown, isReplaced), at, shownEntry{Entry: compaction})
	for i := range shown {
		shown[i].isFresh = false
	}
	return shown
}

// readModelSettings finds the model and thinking level. It uses the last reply's model only
// if no entry chose one, since some providers reply with a different name than was asked for.
func (s *Session) readModelSettings(c *Context) {
	if e := s.latest(TypeThinkingLevel); e != nil {
		c.ThinkingLevel = e.ThinkingLevel
	}
	if e := s.latest(TypeModelChange); e != nil {
		c.Provider, c.Model = e.Provider, e.Model
	}
	for _, m := range slices.Backward(c.Messages) {
		if m.Role == loop.RoleAssistant {
			c.Provider = cmp.Or(c.Provider, m.Provider)
			c.Model = cmp.Or(c.Model, m.Model)
			return
		}
	}
}

// latest decodes the last entry of a type on the active branch that is not temporary, or returns nil.
func (s *Session) latest(t Type) *Entry {
	for n := s.leaf; n != none; n = s.index.at(n).parent {
		if s.index.at(n).is(t) {
			if e := s.decode(n); e != nil && !e.Temporary {
				return e
			}
		}
	}
	return nil
}
