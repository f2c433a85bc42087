package provider

import (
	"bytes"
	"strings"
)

// A tagReader takes the start of a reasoning model's content. A server without a
// parser for that model leaves the thinking there, as <think>…</think>.
type tagReader struct {
	state     tagState
	held      []byte // what could be part of a tag
	closing   string // the tag that ends the thinking
	surrogate []byte
}

type tagState int

const (
	beforeTag tagState = iota
	insideTag
	afterTag // until the answer's first word
	inAnswer
)

func thinkingTags() []string { return []string{"<think>", "<thinking>", "<thought>"} }

func closingTag(opening string) string { return "</" + opening[1:] }

// sortContent gives a piece of content to the thinking or to the answer.
func (d *chatDecoder) sortContent(value []byte) {
	t := &d.tags
	t.held = append(t.held, d.decodeText(&t.surrogate, value)...)
	if t.state == beforeTag {
		d.findOpeningTag()
	}
	if t.state == insideTag {
		d.findClosingTag()
	}
	if t.state == afterTag {
		t.held = bytes.TrimLeft(t.held, "\r\n ")
		if len(t.held) > 0 {
			t.state = inAnswer
		}
	}
	if t.state == inAnswer {
		d.releaseHeld()
		d.textPart().surrogate = t.surrogate
	}
}

func (d *chatDecoder) findOpeningTag() {
	const mostSpace = 64
	t := &d.tags
	start := string(bytes.TrimSpace(t.held[:min(len(t.held), mostSpace)]))
	mayGrowIntoTag := false
	for _, tag := range thinkingTags() {
		if strings.HasPrefix(start, tag) {
			_, t.held, _ = bytes.Cut(t.held, []byte(tag))
			t.closing = closingTag(tag)
			t.state = insideTag
			d.thinkingPart([]byte(tag))
			return
		}
		mayGrowIntoTag = mayGrowIntoTag || strings.HasPrefix(tag, start)
	}
	if !mayGrowIntoTag || len(t.held) >= mostSpace {
		t.state = inAnswer
	}
}

func (d *chatDecoder) findClosingTag() {
	t := &d.tags
	thought, rest, closed := bytes.Cut(t.held, []byte(t.closing))
	if closed {
		t.state = afterTag
	} else if i := bytes.LastIndexByte(t.held, '<'); i >= 0 && strings.HasPrefix(t.closing, string(t.held[i:])) {
		thought = t.held[:i]
		rest = t.held[i:]
	}
	if len(thought) > 0 {
		d.grow(d.thinking, thought)
	}
	t.held = rest
}

// releaseHeld adds what was held back to the block that it belongs to.
func (d *chatDecoder) releaseHeld() {
	t := &d.tags
	switch {
	case len(t.held) == 0:
	case t.state == insideTag:
		d.grow(d.thinking, t.held)
	default:
		d.grow(d.textPart(), t.held)
	}
	t.held = nil
}
