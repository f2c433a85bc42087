package provider

import (
	"bytes"
	"fmt"
	"slices"

	"tau/internal/text/rawjson"
	"tau/loop"
)

// bytesPerToken is for estimating a request's tokens.
const bytesPerToken = 4

// body returns the request's JSON in pieces, most of which were encoded for an earlier
// request and are sent without being copied.
func (q *preparedRequest) body() [][]byte {
	e := &q.memory.encoder
	e.mu.Lock()
	defer e.mu.Unlock()
	defer e.finish(q)
	head, turns := e.encode(q)
	q.estimateInput(len(head)/bytesPerToken, turns)

	pieces := append(make([][]byte, 0, len(turns)+8), head)
	previousEnd := distantPreviousEnd(turns)
	for i, t := range turns {
		if i == len(turns)-1 || i == previousEnd {
			pieces = append(pieces, q.withCacheMark(t.json)...)
		} else {
			pieces = append(pieces, t.json)
		}
		if len(t.newTools) > 0 {
			var w writer
			q.api.(toolAdder).writeNewTools(&w, t.newTools)
			pieces = append(pieces, w.buf)
		}
	}
	if bytes.HasSuffix(head, []byte("[")) { // the first item of an array has no comma before it
		pieces[1] = pieces[1][len(","):]
	}
	var level writer
	q.writeLevel(&level, q.level())
	q.sentOptions = q.options()
	q.sentBody = append(pieces, slices.Concat(level.buf, []byte("],"), q.sentOptions[len("{"):]))
	return q.sentBody
}

func totalLength(pieces [][]byte) (length int) {
	for _, piece := range pieces {
		length += len(piece)
	}
	return length
}

// distantPreviousEnd returns the turn that the previous request ended in, if that needs a cache mark of its own,
// and otherwise -1. Anthropic looks for an earlier cache entry only within 20 blocks of a mark, and a reply
// with many calls, together with their results, is longer than that.
func distantPreviousEnd(turns []turn) int {
	const reach = 16 // leaves room for the items of updates
	blocks := 0
	for i, t := range slices.Backward(turns) {
		blocks += len(t.source.Content) + len(t.calls)
		if t.isReply() && blocks > reach {
			return i - 1
		}
		if t.isReply() {
			break
		}
	}
	return -1
}

// options returns the members that follow the messages, as an object.
func (q *preparedRequest) options() []byte {
	w := newObject()
	q.api.writeOptions(w)
	options := w.closeObject()
	if len(q.omitted) > 0 {
		options = q.withoutOmitted("", options)
	}
	if rawjson.IsNull(q.SamplingParams) {
		return options
	}
	if q.Model.API == APIGemini {
		config := overlay(rawjson.Get(options, "generationConfig"), q.SamplingParams)
		return overlay(options, fmt.Appendf(nil, `{"generationConfig":%s}`, config))
	}
	return overlay(options, q.SamplingParams)
}

// estimateInput sets q.inputTokens and q.mostlyHistory. It starts from the server's latest
// count, unless a compaction has made that stale, and guesses the rest from its size.
func (q *preparedRequest) estimateInput(headTokens int, turns []turn) {
	q.inputTokens = headTokens
	compactedAt := int64(-1)
	var allTurns, history int
	for _, t := range turns {
		m := t.source
		if m.Role == loop.RoleCompactionSummary {
			compactedAt = m.Timestamp
		}
		if u := m.Usage; t.ownModel && u != nil && u.TotalTokens > 0 && m.Timestamp > compactedAt {
			q.inputTokens = u.Input + u.CacheRead + u.CacheWrite
		}
		q.inputTokens += t.tokens
		allTurns += t.tokens
		if t.isReply() {
			history = allTurns
		}
	}
	q.mostlyHistory = history > (headTokens+allTurns)/2
}

// schemaOf returns a tool's schema. Every API wants one, even for a tool without parameters.
func schemaOf(tool loop.Tool) []byte {
	if rawjson.IsNull(tool.Parameters) {
		return []byte(`{"type":"object","properties":{}}`)
	}
	return tool.Parameters
}
