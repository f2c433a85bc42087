package provider

import (
	"bytes"
	"slices"
	"strings"

	"tau/internal/text/rawjson"
)

// A tagReader looks at the start of a reasoning model's content. A server without a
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

// splitThinking gives a piece of content to the thinking or to the answer.
func (d *chatDecoder) splitThinking(value []byte) {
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

// findOpeningTag decides whether the held text starts with a thinking tag. It keeps waiting while the text could
// still grow into one.
func (d *chatDecoder) findOpeningTag() {
	const maxLeadingSpace = 64
	t := &d.tags
	start := string(bytes.TrimSpace(t.held[:min(len(t.held), maxLeadingSpace)]))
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
	if !mayGrowIntoTag || len(t.held) >= maxLeadingSpace {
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

// reasoningRank orders the fields that thinking arrives in, best first. It is -1
// for any other field.
func reasoningRank(field string) int {
	return slices.Index([]string{"reasoning_content", "reasoning", "reasoning_text"}, field)
}

// A reasoningDetail is an item of OpenRouter's reasoning_details. They go back to it with the
// pieces of each text or summary joined.
type reasoningDetail struct {
	object    []byte // the members so far; the one with the text is stale
	textField string // the member that streams, or "" if the detail comes whole
	text      []byte
}

// addDetail adds a piece to the latest detail, or starts a new one with it.
func (d *chatDecoder) addDetail(piece []byte) {
	d.thinkingPart(nil)
	var field string
	switch string(rawjson.Get(piece, "type")) {
	case "":
		return
	case `"reasoning.text"`:
		field = "text"
	case `"reasoning.summary"`:
		field = "summary"
	}
	if n := len(d.details); n == 0 || !d.details[n-1].continuesWith(field, rawjson.Get(piece, "index")) {
		object, _ := compactObject(piece)
		d.details = append(d.details, &reasoningDetail{object: object, textField: field})
		d.size += len(piece)
	}
	last := d.details[len(d.details)-1]
	eachMember(piece, func(key, value []byte) {
		switch string(key) {
		case field:
			last.text = rawjson.AppendText(last.text, value)
			d.size += len(value)
		case "id", "format", "signature": // any piece may be the first to have one
			if hasText(value) && !hasText(rawjson.Get(last.object, string(key))) {
				last.object = withMember(last.object, string(key), rawjson.String(value))
				d.size += len(value)
			}
		}
	})
}

func (d *reasoningDetail) continuesWith(textField string, index []byte) bool {
	own := rawjson.Get(d.object, "index")
	return textField != "" && textField == d.textField && (rawjson.IsNull(own) || rawjson.IsNull(index) || bytes.Equal(own, index))
}

func (d *reasoningDetail) appendJSON(dst []byte) []byte {
	if d.textField == "" {
		return rawjson.AppendRaw(dst, d.object)
	}
	return append(dst, withMember(d.object, d.textField, string(d.text))...)
}

// withMember returns object with a string member added or replaced.
func withMember(object []byte, key, text string) []byte {
	return overlay(object, rawjson.Builder(nil).Open().String(key, text).Close())
}
