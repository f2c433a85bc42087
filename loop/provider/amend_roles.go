package provider

import (
	"slices"

	"tau/loop"
)

// renameSystemRole answers a server or chat template that lacks the role of the
// system prompt: "developer" becomes "system", and "system" becomes "user".
func (q *query) renameSystemRole(r *refusal) string {
	w := r.words
	if !r.mayNameCause() || r.Overflow || isBlank(q.System) || q.noSystem {
		return ""
	}
	sendsDeveloper := q.systemRole() == "developer" && q.Model.API != APIAnthropic && q.Model.API != APIGemini
	switch {
	case sendsDeveloper && (w.has("developer") || w.has("role") && w.rejects() && !w.demandsAlternation()):
		q.noDeveloper = true
		return `the role "developer"; the system prompt has the role "system"`
	case w.has("system role", "system message", "system prompt", "system instruction", "developer instruction") ||
		w.has("role") && w.has("support 'system'", `support "system"`, "role 'system'", "only user and assistant"):
		if !w.has("not support", "unsupported", "not enabled", "not allowed", "only user and assistant") {
			return ""
		}
		q.noSystem = true
		return "a system prompt; it goes with the first user message"
	}
	return ""
}

// joinRoles answers a chat template that wants user and assistant to take turns.
// An abort, a compaction or a queued message leaves two of the user's in a row.
func (q *query) joinRoles(r *refusal) string {
	if !r.mayNameCause() || q.alternates || !r.words.demandsAlternation() {
		return ""
	}
	q.alternates = true
	return "two messages in a row from one side; they are joined"
}

func (w wording) demandsAlternation() bool {
	ofRoles := w.has("role", "user", "assistant", "messages", "turn")
	ofNeighbours := w.has("alternat", "consecutive", "successive", "interleave the", "in a row", "same role", "adjacent",
		"take turns", "in sequence", "multiple user", "followed by an assistant")
	return ofRoles && ofNeighbours || w.has("role") && w.has("after role", "follow")
}

// joinUserTurns makes one turn of each run of the user's.
func (q *query) joinUserTurns(turns []turn) (joined []turn) {
	for _, t := range turns {
		last := len(joined) - 1
		switch {
		case t.isReply() || last < 0:
		case !joined[last].isReply():
			joined[last].source = q.joinMessages(joined[last].source, t.source)
			continue
		case t.afterResults && q.Model.API != APIChat && q.Model.API != APIMistral:
			// Here results are the user's too. Chat completions adds this reply itself.
			noted := &loop.Message{Role: loop.RoleAssistant, Content: []loop.Block{loop.Text(resultsSeen)}}
			joined = append(joined, turn{source: noted, position: -len(joined)})
		}
		joined = append(joined, t)
	}
	return joined
}

// joinMessages keeps text in one block, since such templates often take only a string.
func (q *query) joinMessages(first, second *loop.Message) *loop.Message {
	content := slices.Clone(q.userContent(first))
	for _, block := range q.userContent(second) {
		last := &content[len(content)-1]
		if last.Type == loop.BlockText && block.Type == loop.BlockText {
			last.Text += "\n\n" + block.Text
		} else {
			content = append(content, block)
		}
	}
	return &loop.Message{Role: loop.RoleUser, Content: content}
}
