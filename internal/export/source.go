package export

import (
	"cmp"
	"encoding/json"
	"iter"
	"slices"
	"strings"
	"time"

	"tau/internal/changes"
	"tau/internal/sessions"
	"tau/internal/text/format"
	"tau/internal/text/rawjson"
	"tau/jsonl/session"
	"tau/loop"
)

// Entries that are not messages get roles too, so that one switch can handle every entry.
const (
	roleSystem loop.Role = "system"
	roleNote   loop.Role = "tau.note"          // Summary is one line about a change, or "" if there is nothing to show
	roleUnsent loop.Role = sessions.TypeUnsent // a prompt that was queued when the session was left
)

// A source loads entries for display. All of a session's text passes through it,
// so none can escape redaction.
type source struct {
	session *session.Session
	redact  *Redactor
	cwd     string
}

func newSource(s *session.Session, r *Redactor) *source {
	src := &source{session: s, redact: r}
	if r != nil {
		// A secret may appear without its name before the line that names it, so the redactor reads everything first.
		for n := range s.Tree() {
			src.load(n.ID)
		}
		clear(r.secrets) // other branches may be left out, and then do not count
		clear(r.found)
	}
	src.cwd = r.text(s.Header().Cwd)
	return src
}

// An item is an entry, ready to be shown.
type item struct {
	loop.Message
	id, label        string
	time             time.Time
	results          []*item // of a reply's calls, by block; nil where there is none
	resultsAfterFork bool    // the tree forks before the last of those results
	sameSpeaker      bool    // the previous message has the same speaker and model
	changed          string  // a line on what a result's call did to the files
	wroteIgnored     bool    // that call wrote a file that git ignores
}

func (s *source) load(id string) *item {
	it := &item{id: id, label: s.redact.text(s.session.Label(id))}
	it.Role = roleNote
	e := s.session.Entry(id)
	if e == nil {
		return it
	}
	it.time = e.Timestamp
	if m := e.AsMessage(); m != nil {
		it.Message = *m
	} else if e.Type == session.TypeMessage {
		it.Role = roleSystem
		it.Content = systemPrompt(rawjson.Get(s.session.AppendEntryJSON(nil, id), "message"))
	} else if e.Type == session.TypeCustom {
		it.readCustom(e)
	} else {
		it.Summary = describeChange(e)
	}
	s.redact.message(&it.Message)
	return it
}

func describeChange(e *session.Entry) string {
	switch e.Type {
	case session.TypeModelChange:
		return "Model: " + format.Model(e.Provider, e.Model)
	case session.TypeThinkingLevel:
		return "Thinking: " + e.ThinkingLevel
	case session.TypeContextEdit:
		return "Changed what the model sees of entry " + e.TargetID
	case session.TypeLabel, session.TypeSessionInfo, session.TypeUsage, session.TypeBranchSummary:
		return ""
	}
	return "An entry of the unknown type " + string(e.Type)
}

// damageNotice tells the reader, who never saw the warnings on stderr, that something may be
// missing. Damage is found as entries are read, so this belongs at the end.
func (s *source) damageNotice() string {
	n := len(s.session.Damage())
	if n == 0 {
		return ""
	}
	return "This may be incomplete: the session file has " + format.Plural(n, "damaged line") + "."
}

// systemPrompt returns a block for each part of a stored system message.
func systemPrompt(message []byte) (parts []loop.Block) {
	add := func(text string) {
		if text != "" {
			parts = append(parts, loop.Text(strings.TrimSuffix(text, "\n")+"\n"))
		}
	}
	var m loop.Message
	_ = m.UnmarshalJSON(message) // the session has checked it, and absent members add nothing
	add(m.Text())
	_ = rawjson.Object(rawjson.Get(message, "sections"), func(_, text []byte) { add(rawjson.String(text)) })
	_ = rawjson.Array(rawjson.Get(message, "toolsAdded"), func(tool []byte) {
		add("Tool " + rawjson.StringAt(tool, "name") + ": " + rawjson.StringAt(tool, "description"))
	})
	_ = rawjson.Array(rawjson.Get(message, "toolsRemoved"), func(tool []byte) {
		add("Tool " + rawjson.StringAt(tool, "name") + " was removed.")
	})
	return parts
}

// items yields the entries of a segment. A tool's result comes inside the
// reply that called for it, and by itself only if that reply is not before it.
func (l *layout) items(s *segment) iter.Seq[*item] {
	return func(yield func(*item) bool) {
		speaker := ""
		for ids := s.ids; len(ids) > 0; {
			it := l.load(ids[0])
			between, rest := l.loadResults(it, ids[1:])
			ids = rest
			it.resultsAfterFork = len(ids) == 0 && len(s.children) > 0
			if name := it.speaker(); name != "" {
				it.sameSpeaker = name+it.Model == speaker && l.pauses[it.id] == 0
				speaker = name + it.Model
			}
			for _, it := range slices.Insert(between, 0, it) {
				if !yield(it) {
					return
				}
			}
		}
	}
}

// loadResults gives a reply the results of its calls from the start of ids.
// It returns the notes that stand between those, and the ids that it has not used.
func (s *source) loadResults(reply *item, ids []string) (between []*item, rest []string) {
	reply.results = make([]*item, len(reply.Content))
	waiting := map[string]int{} // the blocks, by the id of their call
	for i, block := range slices.Backward(reply.Content) {
		if block.Type == loop.BlockToolCall && reply.Role == loop.RoleAssistant {
			waiting[block.ID] = i
		}
	}
	records := map[string]*item{} // by the id of their call
	for ; len(ids) > 0 && len(waiting) > 0; ids = ids[1:] {
		it := s.load(ids[0])
		block, isAwaited := waiting[it.ToolCallID]
		switch {
		case it.Role == roleNote:
			between = append(between, it)
			records[it.ToolCallID] = it
		case it.Role == loop.RoleToolResult && isAwaited:
			reply.results[block] = it
			delete(waiting, it.ToolCallID)
			if record := records[it.ToolCallID]; record != nil && it.ToolCallID != "" { // its note moves into the card
				it.changed, record.Summary = record.Summary, ""
				it.wroteIgnored = record.wroteIgnored
			}
		default:
			return between, ids
		}
	}
	return between, ids
}

// preview returns the first few words of the item, for the outline and the branch tabs.
func (it *item) preview() string {
	attached, text := cutAttachments(it.Text())
	text = cmp.Or(strings.TrimSpace(text), it.Summary, it.Command)
	if text == "" && len(attached) > 0 {
		text = attached[0].card.subject
	}
	if text == "" && len(it.Content) > 0 {
		last := it.Content[len(it.Content)-1]
		text = cmp.Or(last.Name, string(last.Type))
	}
	return cmp.Or(format.Preview(text, previewWidth), "(empty)")
}

// readCustom describes those of tau's own custom entries that are useful to a reader.
// Any other custom entry is left out, and its data never reaches the output.
func (it *item) readCustom(e *session.Entry) {
	switch e.CustomType {
	case sessions.TypeChanges:
		it.readChanges(e)
	case sessions.TypeSandbox:
		it.Summary = describeSandbox(e.Data)
	case sessions.TypeNetwork:
		var hosts sessions.Network
		json.Unmarshal(e.Data, &hosts) // a damaged field is left out
		it.Summary = labelled("Network: ", hosts.String())
	case sessions.TypeOutcome:
		if o := sessions.DecodeOutcome(e); o != nil && o.State != sessions.Done {
			word, cause := describeStatus(sessions.Status(*o))
			it.Summary = word + labelled(": ", cause)
		}
	case sessions.TypeUnsent:
		var unsent loop.Message
		if err := unsent.UnmarshalJSON(e.Data); err == nil {
			it.Message = loop.Message{Role: roleUnsent, Content: unsent.Content}
		}
	}
}

// readChanges describes a change record. For the user's own changes it does not even name the files.
func (it *item) readChanges(e *session.Entry) {
	record, err := changes.Decode(e.Data)
	if err != nil || record.Base != nil {
		return
	}
	it.ToolCallID = record.Call
	it.wroteIgnored = record.Ignored != "" && record.Ignored[0] != '/' // an absolute path is outside the project
	switch {
	case len(record.Files)+len(record.Folders)+len(record.Touched) == 0 && record.Ignored == "" && record.Failure == "":
	case record.By == changes.User:
		it.Summary = "The user changed some files."
	case len(record.Files) > 0 && record.Ignored == "":
		it.Summary = "Changed " + record.Describe()
	default:
		it.Summary = "Changes " + record.Describe()
	}
}

func describeSandbox(data []byte) string {
	var saved struct {
		Mode     string
		ToolsIn  bool
		Grants   sessions.Grants
		Withheld []string
	}
	json.Unmarshal(data, &saved) // a damaged field is left out
	if saved.ToolsIn {
		return "Tools run elsewhere (--tools-in)"
	}
	return labelled("Sandbox: ", saved.Mode) + labelled(", with ", saved.Grants.String()) +
		labelled("; variables withheld: ", strings.Join(saved.Withheld, ", "))
}
