package provider

import (
	"bytes"
	"fmt"
	"slices"

	"tau/internal/text/format"
	"tau/internal/text/rawjson"
	"tau/loop"
)

// bytesPerToken is for estimating a request's tokens.
const bytesPerToken = 4

// body returns the request's JSON in pieces, most of which were encoded for an earlier
// request and are sent without being copied.
func (q *preparedRequest) body() [][]byte {
	head := &writer{buf: append(make([]byte, 0, q.headSize()), '{')}
	q.api.writeHead(head)
	q.headTokens = len(head.buf) / bytesPerToken
	q.sentTurns = q.encode(q.turns())
	q.inputTokens = q.estimateInput()

	pieces := append(make([][]byte, 0, len(q.sentTurns)+8), head.buf)
	previousEnd := distantPreviousEnd(q.sentTurns)
	for i, t := range q.sentTurns {
		if i == len(q.sentTurns)-1 || i == previousEnd {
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
	if bytes.HasSuffix(head.buf, []byte("[")) { // the first item of an array has no comma before it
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

// headSize guesses high, so that the head is allocated once.
func (q *preparedRequest) headSize() int {
	const wrapping = 192
	size := len(q.System) + wrapping
	for _, tool := range q.Tools {
		size += len(tool.Description) + len(tool.Parameters) + wrapping
	}
	return size + size/16
}

// estimateInput starts from the server's latest count, unless a compaction has
// made that stale, and guesses the rest from its size.
func (q *preparedRequest) estimateInput() int {
	tokens := q.headTokens
	compactedAt := int64(-1)
	for _, t := range q.sentTurns {
		m := t.source
		if m.Role == loop.RoleCompactionSummary {
			compactedAt = m.Timestamp
		}
		if u := m.Usage; t.ownModel && u != nil && u.TotalTokens > 0 && m.Timestamp > compactedAt {
			tokens = u.Input + u.CacheRead + u.CacheWrite
		}
		tokens += t.tokens
	}
	return tokens
}

// isMostlyHistory reports whether the turns up to the last reply are over half of the input.
func (q *preparedRequest) isMostlyHistory() bool {
	tokens := 0
	history := 0
	for _, t := range q.sentTurns {
		tokens += t.tokens
		if t.isReply() {
			history = tokens
		}
	}
	return history > (q.headTokens+tokens)/2
}

// An encoding is the turns of one request, with their JSON.
type encoding struct {
	settings string // all about the model and the server that the JSON depends on
	turns    []turn
}

// encode gives each turn its JSON. A request usually starts with the turns of the latest one, and takes theirs.
func (q *preparedRequest) encode(turns []turn) []turn {
	m := q.Model
	settings := fmt.Sprintln(m.API, m.Provider, m.ID, m.BaseURL, m.Reasoning, m.Input, string(m.Compat),
		q.OneOff, q.omitted, q.alternateRoles, q.signAllCalls, q.sendsEffortLater())
	var known []turn
	if latest := q.memory.latest.Load(); latest != nil && latest.settings == settings {
		known = latest.turns
	}
	w := new(writer)
	for i := range turns {
		t := &turns[i]
		if i < len(known) && t.equal(&known[i]) {
			t.json = known[i].json
			t.tokens = known[i].tokens
			continue
		}
		w.buf = w.buf[:0]
		if t.ownModel {
			q.writeLevel(w, t.source.ThinkingLevel)
		}
		if t.isReply() {
			q.api.writeReply(w, t)
		} else {
			q.api.writeUser(w, q.userContent(t.source), t.afterResults)
		}
		t.json = bytes.Clone(w.buf)
		t.tokens = estimateTurn(t)
	}
	if !q.OneOff {
		q.memory.latest.Store(&encoding{settings, turns})
	}
	return turns
}

// estimateTurn goes by encoded size, except that an image costs a flat amount.
func estimateTurn(t *turn) int {
	size := len(t.json)
	discountImages := func(m *loop.Message) {
		for i := range m.Content {
			if block := &m.Content[i]; block.Type == loop.BlockImage && len(block.Data) < size {
				size += format.ImageTokens*bytesPerToken - len(block.Data)
			}
		}
	}
	discountImages(t.source)
	for _, c := range t.calls {
		if c.result != nil {
			discountImages(c.result)
		}
	}
	return size / bytesPerToken
}

// schemaOf returns a tool's schema. Every API wants one, even for a tool without parameters.
func schemaOf(tool loop.Tool) []byte {
	if rawjson.IsNull(tool.Parameters) {
		return []byte(`{"type":"object","properties":{}}`)
	}
	return tool.Parameters
}
