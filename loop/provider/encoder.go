package provider

import (
	"bytes"
	"fmt"
	"sync"

	"tau/internal/text/format"
	"tau/loop"
)

// An encoder keeps the JSON of the latest request, since the next one usually starts with the same head and turns.
// It also keeps its working memory: made anew for each request, that is most of a long session's garbage.
type encoder struct {
	mu           sync.Mutex
	latest, next encoding
	headBuffer   []byte
	usedIDs      map[string]*loop.Message // see appendCalls
}

// An encoding is the head and the turns of one request. Their JSON never changes, since it may still be on its way.
type encoding struct {
	settings string // all about the model and the server that a turn's JSON depends on
	head     []byte
	turns    []turn
	calls    []call // of all the turns, so that a reply needs no allocation of its own
}

// encode returns q's head, and its turns with their JSON. The turns are valid until finish is called.
func (e *encoder) encode(q *preparedRequest) ([]byte, []turn) {
	w := &writer{buf: append(e.headBuffer[:0], '{')}
	q.api.writeHead(w)
	e.headBuffer = w.buf
	e.next.head = e.latest.head
	if !bytes.Equal(w.buf, e.latest.head) {
		e.next.head = bytes.Clone(w.buf)
	}

	m := q.Model
	e.next.settings = fmt.Sprintln(m.API, m.Provider, m.ID, m.BaseURL, m.Reasoning, m.Input, string(m.Compat),
		q.OneOff, q.omitted, q.alternateRoles, q.signAllCalls, q.sendsEffortLater())
	var known []turn
	if e.latest.settings == e.next.settings {
		known = e.latest.turns
	}
	e.next.turns = q.turns(e)
	w.buf = nil // a turn can be far larger than a head, and too large to keep room for
	for i := range e.next.turns {
		t := &e.next.turns[i]
		if i < len(known) && t.equal(&known[i]) {
			t.json = known[i].json
			t.tokens = known[i].tokens
		} else {
			q.encodeTurn(w, t)
		}
	}
	return e.next.head, e.next.turns
}

// finish makes q the latest request, unless no later one will start like it, and empties the working memory.
func (e *encoder) finish(q *preparedRequest) {
	if !q.OneOff {
		e.latest, e.next = e.next, e.latest
	}
	clear(e.next.turns)
	clear(e.next.calls)
	clear(e.usedIDs)
	e.next = encoding{turns: e.next.turns[:0], calls: e.next.calls[:0]}
}

// encodeTurn sets t's JSON and tokens. It uses w as scratch space.
func (q *preparedRequest) encodeTurn(w *writer, t *turn) {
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
