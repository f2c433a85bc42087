package provider

import (
	"bytes"
	"slices"
	"strings"

	"tau/internal/text/rawjson"
	"tau/loop"
)

// A tagReader looks at the start of a reasoning model's content. A server without a
// parser for that model leaves the thinking there, as <think>…</think>.
type tagReader struct {
	opening   string // the tag that the content began with, if any
	closed    bool
	held      []byte // what could be part of a tag
	surrogate []byte
}

func (t *tagReader) isInsideTag() bool { return t.opening != "" && !t.closed }

func thinkingTags() []string { return []string{"<think>", "<thinking>", "<thought>"} }

func closingTag(opening string) string { return "</" + opening[1:] }

// addText gives a piece of content to the thinking or to the answer.
func (d *chatDecoder) addText(value []byte) {
	if d.text != nil {
		d.growJSON(d.text, value)
		return
	}
	t := &d.tags
	t.held = append(t.held, d.decodeText(&t.surrogate, value)...)
	if d.Model.Reasoning && d.thinking == nil {
		undecided := d.findOpeningTag()
		if undecided {
			return
		}
	}
	if t.isInsideTag() {
		d.findClosingTag()
	}
	if t.closed {
		t.held = bytes.TrimLeft(t.held, "\r\n ")
	}
	if !t.isInsideTag() {
		d.releaseHeld()
	}
}

// findOpeningTag starts the thinking if the held text begins with a tag. It reports whether that text could still grow into one.
func (d *chatDecoder) findOpeningTag() (undecided bool) {
	const maxLeadingSpace = 64
	t := &d.tags
	start := string(bytes.TrimSpace(t.held[:min(len(t.held), maxLeadingSpace)]))
	for _, tag := range thinkingTags() {
		if strings.HasPrefix(start, tag) {
			_, t.held, _ = bytes.Cut(t.held, []byte(tag))
			t.opening = tag
			d.thinkingPart([]byte(tag))
			return false
		}
		undecided = undecided || strings.HasPrefix(tag, start)
	}
	return undecided && len(t.held) < maxLeadingSpace
}

// findClosingTag adds the held text to the thinking, up to the closing tag or to what could be its start.
func (d *chatDecoder) findClosingTag() {
	t := &d.tags
	closing := closingTag(t.opening)
	thought, rest, closed := bytes.Cut(t.held, []byte(closing))
	if i := bytes.LastIndexByte(t.held, '<'); !closed && i >= 0 && strings.HasPrefix(closing, string(t.held[i:])) {
		thought = t.held[:i]
		rest = t.held[i:]
	}
	if len(thought) > 0 {
		d.grow(d.thinking, thought)
	}
	t.held = rest
	t.closed = closed
}

// releaseHeld adds what was held back to the block that it belongs to.
func (d *chatDecoder) releaseHeld() {
	t := &d.tags
	switch {
	case len(t.held) == 0:
	case t.isInsideTag():
		d.grow(d.thinking, t.held)
	default:
		d.text = d.start(loop.Block{Type: loop.BlockText})
		d.text.surrogate = t.surrogate
		d.grow(d.text, t.held)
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
