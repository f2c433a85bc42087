package provider

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"

	"tau/loop"
)

const maxCacheKey = 64

// splitSystem returns the part of the system prompt that other conversations share, and the rest. If either
// would be blank, the first is the whole prompt.
func (q *preparedRequest) splitSystem() (shared, rest string) {
	at := max(0, min(q.SharedSystem, len(q.System)))
	if isBlank(q.System[:at]) || isBlank(q.System[at:]) {
		return q.System, ""
	}
	return q.System[:at], q.System[at:]
}

// writeMarkedSystem writes the system prompt as text blocks, with a cache mark at the end of the shared part.
func (q *preparedRequest) writeMarkedSystem(w *writer) {
	shared, rest := q.splitSystem()
	w.add(`{"type":"text","text":?`+q.cacheMark()+`}`, shared)
	w.addIfSet(`{"type":"text","text":?}`, rest)
}

// cacheKey returns the prompt_cache_key, by which a provider sends a request to the machine that has its cache.
// OpenAI and Azure advise one key for all requests that share a long prefix. xAI and Mistral advise the conversation's id.
func (q *preparedRequest) cacheKey() string {
	if q.SharedSystem > 0 && (q.vendor == "openai" || q.vendor == "azure") {
		shared, _ := q.splitSystem()
		sum := sha256.Sum256([]byte(shared))
		return "tau-" + hex.EncodeToString(sum[:16])
	}
	return strings.ToValidUTF8(q.SessionID[:min(len(q.SessionID), maxCacheKey)], "")
}

// A toolAdder is a wire API that can take new tools among the messages, at least for some models.
type toolAdder interface {
	// writeNewTools writes the item that offers tools from that point of the conversation on.
	writeNewTools(w *writer, tools []loop.Tool)
}

// takesUpdates reports whether settings may go among the messages. A gateway can refuse what the model itself takes.
func (q *preparedRequest) takesUpdates() bool {
	return !q.OneOff && !q.omits(fieldUpdates) && !q.omits(headerBeta)
}

// addsToolsLater reports whether new tools go among the messages, and not into the list at the start.
func (q *preparedRequest) addsToolsLater() bool {
	switch q.Model.API {
	case APIAnthropic: // it takes later tools only beside an ordinary one
		return q.takesUpdates() && q.SupportsMidConvoToolChanges && slices.ContainsFunc(q.Tools, q.isFirstTool)
	case APIResponses:
		return q.takesUpdates() && q.SupportsAdditionalTools
	}
	return q.takesUpdates() && q.SupportsMidConvoToolAdditions && q.Model.API == APIChat
}

// isFirstTool reports whether the conversation has had a tool from its start.
func (q *preparedRequest) isFirstTool(tool loop.Tool) bool {
	return !slices.ContainsFunc(q.Updates, func(u loop.Update) bool { return slices.Contains(u.Tools, tool.Name) })
}

// headTools returns the tools that are listed at the start of the request.
func (q *preparedRequest) headTools() []loop.Tool {
	if len(q.Updates) == 0 || !q.addsToolsLater() {
		return q.Tools
	}
	return slices.DeleteFunc(slices.Clone(q.Tools), func(tool loop.Tool) bool { return !q.isFirstTool(tool) })
}

// toolsAddedBy returns the tools that are to be sent in the place of an update.
func (q *preparedRequest) toolsAddedBy(update loop.Update) []loop.Tool {
	if !q.addsToolsLater() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(q.Tools), func(tool loop.Tool) bool { return !slices.Contains(update.Tools, tool.Name) })
}

// sendsEffortLater reports whether the thinking level goes before each reply, while the one among the options stays fixed.
func (q *preparedRequest) sendsEffortLater() bool {
	return q.SupportsMidConvoEffort && q.thinks() && q.takesUpdates() && (q.Model.API == APIAnthropic || q.Model.API == APIResponses)
}

// writeLevel writes the item that sets the next reply's thinking level, if the model takes one.
func (q *preparedRequest) writeLevel(w *writer, level string) {
	if !q.sendsEffortLater() || level == "" || level == "off" {
		return
	}
	effort := q.levelName(level, level)
	if q.Model.API == APIAnthropic {
		w.add(`{"role":"system","content":[],"output_config":{"effort":?}}`, anthropicEffort(effort))
	} else {
		w.add(`{"type":"configuration_update","reasoning":{"effort":?}}`, effort)
	}
}

// writeCacheOptions tells OpenAI how long to keep its cache, or not to write one.
func (q *preparedRequest) writeCacheOptions(w *writer) {
	switch {
	case q.SupportsExplicitPromptCacheMode && q.OneOff: // only marked parts are cached, and none is marked
		w.add(`"prompt_cache_options":{"mode":"explicit"}`)
	case q.SupportsExplicitPromptCacheMode && q.longCache:
		w.add(`"prompt_cache_options":{"ttl":"12h"}`)
	case q.longCache:
		w.add(`"prompt_cache_retention":"24h"`)
	}
}

// cacheMark returns the member, with a comma before it, that makes Anthropic cache all up to there.
// It returns "" if the API takes no marks, or if the cache is not worth the extra price of writing it.
func (q *preparedRequest) cacheMark() string {
	takesMarks := q.Model.API == APIAnthropic || q.isChat() && q.CacheControlFormat == "anthropic"
	switch {
	case !takesMarks || q.OneOff || q.omits(fieldCacheControl):
		return ""
	case q.longCache:
		return `,"cache_control":{"type":"ephemeral","ttl":"1h"}`
	}
	return `,"cache_control":{"type":"ephemeral"}`
}

// withCacheMark returns an encoded turn in pieces, with the cache mark, if any, in its last block.
func (q *preparedRequest) withCacheMark(encoded []byte) [][]byte {
	mark := q.cacheMark()
	at := len(encoded) - len("}]}")
	if mark != "" && q.isChat() {
		// Only a text part takes the mark. Quotes in its text are escaped, so only the part itself can match.
		at = bytes.LastIndex(encoded, []byte(`,"type":"text"}`))
	}
	if mark == "" || at < 0 {
		return [][]byte{encoded}
	}
	return [][]byte{encoded[:at], []byte(mark), encoded[at:]}
}

// setAffinity names the session, so that a gateway can send it to a warm cache.
func (q *preparedRequest) setAffinity(header http.Header) {
	if !q.SendSessionAffinityHeaders {
		return
	}
	names := []string{"x-client-request-id", "x-session-affinity"}
	openAIName := "session_id"
	if q.Model.API == APIResponses {
		names = names[:1]
		openAIName = "session-id"
	}
	switch q.SessionAffinityFormat {
	case "openrouter":
		names = []string{"x-session-id"}
	case "mistral":
		names = []string{"x-affinity"}
	case "openai":
		names = append(names, openAIName)
	}
	for _, name := range names {
		setHeader(header, name, q.SessionID)
	}
}
