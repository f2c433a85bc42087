package provider

import (
	"bytes"
	"slices"
	"strings"

	"tau/internal/text/rawjson"
)

// An omission is an optional field that a server refused.
type omission struct {
	path string // with dots, as in reasoning.summary
	// level is the thinking level at which a field that sets the level was refused, and "" for other fields.
	// The server may well take such a field with another value.
	level string
}

// The optional fields of the tools, messages and headers. The code that writes each one asks [preparedRequest.omits].
const (
	fieldStrict       = "strict"
	fieldEagerInput   = "eager_input_streaming"
	fieldCacheControl = "cache_control"
	fieldBreakpoint   = "prompt_cache_breakpoint"
	fieldExtraContent = "extra_content"
	fieldPastThinking = "messages[].reasoning"
	fieldUpdates      = "messages[].settings" // new tools and thinking levels among the messages
	headerBeta        = "anthropic-beta"
)

// omits reports whether the field at path is to be left out.
func (q *preparedRequest) omits(path string) bool {
	return slices.ContainsFunc(q.omitted, func(o omission) bool {
		return o.path == path && (o.level == "" || o.level == q.level())
	})
}

// omitField answers a refusal that names a field which the client added by
// itself. What the user asked for, such as samplingParams, is never left out.
func (q *preparedRequest) omitField(r *refusal) string {
	if r.cause != badField {
		return ""
	}
	for field := range strings.FieldsSeq(r.field) {
		path := q.optionalField(field[strings.LastIndexByte(field, '.')+1:], r)
		if path == "" || q.omits(path) {
			continue
		}
		if path == q.capKey() && !q.swapCapKey && q.isChat() {
			q.swapCapKey = true
			return "the field " + path + "; it is sent as " + q.capKey()
		}
		o := omission{path: path}
		if setsThinkingLevel(path) {
			o.level = q.level()
		}
		q.omitted = append(slices.Clip(q.omitted), o) // other requests may share the old list
		return "the field " + path + "; it is left out"
	}
	return ""
}

func setsThinkingLevel(path string) bool {
	path = strings.ToLower(path)
	return containsAny(path, "effort", "thinking", "reasoning") && !containsAny(path, "summary", "display", "messages")
}

// optionalField returns the path of the field called name, if the request had it and can do without it.
func (q *preparedRequest) optionalField(name string, r *refusal) string {
	sent := slices.ContainsFunc(q.sentBody, func(piece []byte) bool { return bytes.Contains(piece, []byte(`"`+name+`":`)) })
	inConversation := containsAny(r.text+r.field, "messages.", "messages[", "messages,", "contents[", "input[", "tools.", "tools[")
	switch {
	case name == "defer_loading" || name == "output_config" && inConversation || name == "settings":
		return fieldUpdates
	case name == headerBeta && q.Model.API == APIAnthropic:
		return name
	case sent && slices.Contains([]string{fieldStrict, fieldEagerInput, fieldCacheControl, fieldBreakpoint, fieldExtraContent}, name):
		return name
	case sent && (name == "reasoning" && inConversation || reasoningRank(name) >= 0 && name != "reasoning" ||
		name == "reasoning_details"):
		return fieldPastThinking
	case inConversation: // an option has that name only by chance
		return ""
	}
	return q.findOption(foldName(name), "", q.sentOptions)
}

// findOption returns the path of the member of object, at any depth, that has that folded name and is optional.
func (q *preparedRequest) findOption(name, prefix string, object []byte) (found string) {
	eachMember(object, func(key, value []byte) {
		path := prefix + string(key)
		switch {
		case found != "" || q.isUsersOption(path):
		case foldName(string(key)) == name && q.isOptional(string(key)):
			found = path
		default:
			found = q.findOption(name, path+".", value)
		}
	})
	return found
}

func (q *preparedRequest) isUsersOption(path string) bool {
	name := strings.TrimPrefix(path, "generationConfig.")
	return path == "provider" || path == "chat_template_kwargs" && q.ThinkingFormat == "chat-template" ||
		rawjson.Get(q.SamplingParams, name) != nil
}

func (q *preparedRequest) isOptional(name string) bool {
	switch name {
	case "model", "stream", "generationConfig", "continuationToken", "type", "enabled", "budget_tokens", "mode":
		return false
	case "max_tokens":
		return q.Model.API != APIAnthropic
	}
	return true
}

// withoutOmitted returns an object of options without those that were refused.
func (q *preparedRequest) withoutOmitted(prefix string, object []byte) []byte {
	w := newObject()
	eachMember(object, func(key, value []byte) {
		path := prefix + string(key)
		if q.omits(path) {
			return
		}
		if value[0] == '{' && string(value) != "{}" {
			value = q.withoutOmitted(path+".", value)
			if string(value) == "{}" && path != "generationConfig" {
				return
			}
		}
		w.add(`?:?`, string(key), value)
	})
	return w.closeObject()
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
