package main

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"

	"tau/internal/changes"
	"tau/internal/sessions"
	"tau/internal/text/format"
	"tau/internal/text/rawentry"
	"tau/internal/text/rawjson"
	"tau/jsonl/session"
	"tau/loop"
)

// previewBytes is how much of a text a preview reads.
const previewBytes = 160

// kindName returns the short word for an entry: its role if it is a message, else its type.
func kindName(entryType session.Type, role loop.Role) (string, style) {
	switch entryType {
	case session.TypeMessage:
	case session.TypeCompaction:
		return "compaction", magenta
	case session.TypeBranchSummary:
		return "summary", magenta
	case session.TypeModelChange:
		return "model", dim
	case session.TypeThinkingLevel:
		return "thinking", dim
	case session.TypeSessionInfo:
		return "name", dim
	default:
		return format.OneLine(string(entryType)), dim
	}
	switch role {
	case loop.RoleUser:
		return "user", green
	case loop.RoleAssistant:
		return "assistant", blue
	case loop.RoleToolResult:
		return "result", cyan
	case loop.RoleBashExecution:
		return "bash", cyan
	}
	return format.OneLine(string(role)), dim
}

// entryKind is kindName for a decoded entry.
func entryKind(e *session.Entry) (string, style) {
	if e.Message != nil {
		return kindName(e.Type, e.Message.Role)
	}
	if isRecord(e) {
		return "changes", cyan
	}
	if m := e.AsMessage(); m != nil && m.Role == loop.RoleCompactionSummary {
		return kindName(session.TypeCompaction, "")
	}
	return kindName(e.Type, "")
}

// previewContent describes a message by the start of its blocks, without decoding the rest.
func previewContent(e *rawentry.Entry) string {
	parts := make([]string, 0, 4)
	if loop.Role(e.Role) == loop.RoleToolResult {
		ending := ":"
		if e.IsError {
			ending = " failed:"
		}
		parts = append(parts, string(e.ToolName)+ending)
	}
	if rawjson.IsString(e.Content) {
		parts = append(parts, textStart(e.Content))
	}
	e.Blocks(func(kind, block []byte) {
		switch loop.BlockType(kind) {
		case loop.BlockText:
			parts = append(parts, textStart(rawjson.Get(block, "text")))
		case loop.BlockImage:
			parts = append(parts, "[image]")
		case loop.BlockToolCall:
			_, argument := format.MainArgument(rawjson.Get(block, "arguments"))
			parts = append(parts, textStart(rawjson.Get(block, "name"))+"("+textStart(argument)+")")
		}
	})
	return strings.Join(parts, " ")
}

// textStart decodes the start of a JSON string.
func textStart(value []byte) string {
	if !rawjson.IsString(value) || len(value) <= previewBytes {
		return rawjson.String(value)
	}
	end := previewBytes
	for !utf8.RuneStart(value[end]) && end > 1 {
		end--
	}
	// rawjson.String takes the last byte for the closing quote, so pass one more. If the
	// cut splits an escape, the text ends in a replacement character, which is dropped.
	text := rawjson.String(value[:end+1])
	tail := max(0, len(text)-len("\uFFFD\uFFFDd83"))
	if i := strings.Index(text[tail:], "\uFFFD"); i >= 0 {
		text = text[:tail+i]
	}
	return text + "…"
}

// describe says what a decoded entry holds, where previewContent has nothing to say.
func describe(e *session.Entry) string {
	switch e.Type {
	case session.TypeModelChange:
		return format.Model(e.Provider, e.Model)
	case session.TypeThinkingLevel:
		return e.ThinkingLevel
	case session.TypeSessionInfo:
		return e.Name
	case session.TypeLabel:
		return e.TargetID + " " + cmp.Or(e.Label, "(cleared)")
	case session.TypeContextEdit:
		return e.TargetID
	case session.TypeUsage:
		return e.Kind
	case session.TypeCompaction:
		return fmt.Sprintf("%s tokens, kept from %s: %s", format.Count(e.TokensBefore), e.FirstKeptEntryID, e.Summary)
	}
	if check := sessions.DecodeCheck(e); check != nil {
		return describeCheck(check)
	}
	m := e.AsMessage()
	switch {
	case m == nil:
		return e.CustomType
	case m.Role == loop.RoleBashExecution:
		return "$ " + m.Command
	case m.Failed():
		return failure(m)
	}
	return cmp.Or(m.Summary, m.Text())
}

// describeCheck never says "failed", because a check is recorded before it runs and again only if it
// passes. A failure is the message that follows the reply.
func describeCheck(check *sessions.Check) string {
	state := fmt.Sprintf("due in round %d", check.Round)
	switch {
	case check.Passed:
		state = fmt.Sprintf("passed in round %d", check.Round)
	case check.Round == 0:
		state = "required"
	}
	return strings.TrimSuffix("check "+state+": "+check.Command, ": ")
}

func failure(m *loop.Message) string {
	return strings.TrimSuffix(string(m.StopReason)+": "+m.ErrorMessage, ": ")
}

// isRecord reports whether e records changes to files.
func isRecord(e *session.Entry) bool {
	return e.Type == session.TypeCustom && e.CustomType == sessions.TypeChanges
}

// lazyLog reads the session's changes on first use, since most sessions have none.
func lazyLog(s *session.Session) func() *changes.Log {
	return sync.OnceValue(func() *changes.Log { return changes.Read(s) })
}
