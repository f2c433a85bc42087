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
	roleNote   loop.Role = "tau.note"          // Summary is one line about a change
	roleSilent loop.Role = "tau.silent"        // there is nothing to show, but a link can point here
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
	cwd              string
	time             time.Time
	results          []*item // of a reply's calls, by block; nil where there is none
	resultsAfterFork bool    // the tree forks before the last of those results
	sameSpeaker      bool    // the same model wrote the previous reply, so no byline is needed
	changed          string  // a line on what a result's call did to the files
	wroteIgnored     bool    // that call wrote a file that git ignores
}

func (s *source) load(id string) *item {
	it := &item{id: id, cwd: s.cwd, label: s.redact.text(s.session.Label(id))}
	it.Role = roleSilent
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
		it.setNote(describeChange(e))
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

// items yields the entries with these ids. A tool's result comes inside the
// reply that called for it, and by itself only if that reply is not before it.
// forks says whether the tree goes on after the ids.
func (s *source) items(ids []string, forks bool) iter.Seq[*item] {
	return func(yield func(*item) bool) {
		var held []*item // a reply, and what has come between it and its results
		waiting := map[string]int{}
		release := func() bool {
			for _, it := range held {
				if !yield(it) {
					return false
				}
			}
			held = nil
			clear(waiting)
			return true
		}
		for _, id := range ids {
			it := s.load(id)
			if block, ok := waiting[it.ToolCallID]; ok && it.Role == loop.RoleToolResult {
				held[0].results[block] = it
				it.absorbChangeNote(held)
				delete(waiting, it.ToolCallID)
				continue
			}
			endsWait := it.Role != roleSilent && it.Role != roleNote
			if len(waiting) == 0 || endsWait {
				more := release()
				if !more {
					return
				}
			}
			held = append(held, it)
			it.expectResults(waiting)
		}
		if len(waiting) > 0 {
			held[0].resultsAfterFork = forks
		}
		release()
	}
}

// absorbChangeNote moves the note about a call's changes into the call's result, which follows it.
func (it *item) absorbChangeNote(earlier []*item) {
	for _, record := range earlier {
		if record.Role == roleNote && record.ToolCallID != "" && record.ToolCallID == it.ToolCallID {
			it.changed = record.Summary
			it.wroteIgnored = record.wroteIgnored
			record.Role = roleSilent
			record.Summary = ""
		}
	}
}

func (it *item) expectResults(waiting map[string]int) {
	it.results = make([]*item, len(it.Content))
	for i, block := range slices.Backward(it.Content) {
		if block.Type == loop.BlockToolCall && it.Role == loop.RoleAssistant {
			waiting[block.ID] = i
		}
	}
}

// preview returns the first few words of the item, for the outline and the branch tabs.
func (it *item) preview() string {
	attached, text := cutAttachments(it.Text())
	text = cmp.Or(strings.TrimSpace(text), it.Summary, it.Command)
	if text == "" && len(attached) > 0 {
		text = attached[0].subject
	}
	if text == "" && len(it.Content) > 0 {
		last := it.Content[len(it.Content)-1]
		text = cmp.Or(last.Name, string(last.Type))
	}
	return cmp.Or(format.Preview(text, previewWidth), "(empty)")
}

// stopReasonText says why a reply ended early, or returns "" if it is complete.
func (it *item) stopReasonText() string {
	switch it.StopReason {
	case loop.StopError:
		return "Error: " + cmp.Or(it.ErrorMessage, "the request failed")
	case loop.StopAborted:
		return "Stopped before the reply was complete."
	case loop.StopLength:
		return "Cut off at the output limit."
	}
	return ""
}

// heading names a summary or a message from an extension.
func (it *item) heading() string {
	switch {
	case it.Role == loop.RoleBranchSummary:
		return "Back from another branch"
	case it.Role == loop.RoleCompactionSummary && it.TokensBefore > 0:
		return "Compacted from " + format.Rounded(it.TokensBefore) + " tokens"
	case it.Role == loop.RoleCompactionSummary:
		return "Compacted"
	case it.Role == roleSystem:
		return "System prompt"
	case it.Role == roleUnsent:
		return "Queued, but never sent"
	case it.CustomType == sessions.TypeRemark:
		return "tau told the model"
	}
	return cmp.Or(it.CustomType, string(it.Role))
}

// readCustom describes those of tau's own custom entries that are useful to a reader.
// Any other custom entry is left out, and its data never reaches the output.
func (it *item) readCustom(e *session.Entry) {
	switch e.CustomType {
	case sessions.TypeChanges:
		it.readChanges(e)
	case sessions.TypeSandbox:
		it.setNote(describeSandbox(e.Data))
	case sessions.TypeNetwork:
		it.setNote(describeNetwork(e.Data))
	case sessions.TypeOutcome:
		it.setNote(describeOutcome(e.Data))
	case sessions.TypeUnsent:
		var unsent loop.Message
		if err := unsent.UnmarshalJSON(e.Data); err == nil {
			it.Message = loop.Message{Role: roleUnsent, Content: unsent.Content}
		}
	}
}

func (it *item) setNote(note string) {
	if note != "" {
		it.Role = roleNote
		it.Summary = note
	}
}

// readChanges describes a change record. For the user's own changes it does not even name the files.
func (it *item) readChanges(e *session.Entry) {
	record, err := changes.Decode(e.Data)
	switch {
	case err != nil || record.Base != nil:
	case record.By == changes.User:
		if len(record.Files)+len(record.Folders) > 0 {
			it.setNote("The user changed some files.")
		}
	case len(record.Files) > 0 && record.Ignored == "":
		it.setNote("Changed " + record.Describe())
		it.ToolCallID = record.Call
	case len(record.Folders)+len(record.Touched) > 0 || record.Ignored != "" || record.Failure != "":
		it.setNote("Changes " + record.Describe())
		it.ToolCallID = record.Call
		it.wroteIgnored = record.Ignored != "" && record.Ignored[0] != '/' // an absolute path is outside the project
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
	switch {
	case saved.ToolsIn:
		return "Tools run elsewhere (--tools-in)"
	case saved.Mode == "":
		return ""
	}
	note := "Sandbox: " + saved.Mode
	if flags := saved.Grants.String(); flags != "" {
		note += ", with " + flags
	}
	if len(saved.Withheld) > 0 {
		note += "; variables withheld: " + strings.Join(saved.Withheld, ", ")
	}
	return note
}

func describeNetwork(data []byte) string {
	var hosts sessions.Network
	if err := json.Unmarshal(data, &hosts); err != nil || hosts.String() == "" {
		return ""
	}
	return "Network: " + hosts.String()
}

func describeOutcome(data []byte) string {
	var o sessions.Outcome
	err := json.Unmarshal(data, &o)
	if err != nil || o.Outcome != sessions.Failed && o.Outcome != sessions.Aborted && o.Outcome != sessions.Limit {
		return ""
	}
	word, cause := describeStatus(sessions.Status{State: o.Outcome, Limit: o.Limit, ErrorMessage: o.ErrorMessage})
	return strings.TrimSuffix(word+": "+cause, ": ")
}
