package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"tau/internal/text/rawjson"
	"tau/loop"
)

// A chatDecoder reads chat completion chunks. A reply has at most one text and
// one thinking block, and nothing says that a block is over until the reply is.
type chatDecoder struct {
	*reply
	text          *part
	thinking      *part
	calls         []streamedCall
	tags          tagReader
	details       []*reasoningDetail
	reason        string
	backendReason string // OpenRouter's native_finish_reason
}

func (chatAPI) newDecoder(r *reply) decoder { return &chatDecoder{reply: r} }

func (d *chatDecoder) decode(e *event) error {
	d.setResponseID(e.id, e.model)
	if d.message.ResponseProvider == "" {
		d.message.ResponseProvider = rawjson.String(e.backend)
	}
	if d.serviceTier == "" {
		d.serviceTier = rawjson.String(e.serviceTier)
	}
	d.usage(e.usage)
	return d.choice(e.choice)
}

func (d *chatDecoder) choice(choice []byte) (err error) {
	eachMember(choice, func(key, value []byte) {
		if rawjson.IsNull(value) {
			return
		}
		switch string(key) {
		case "delta":
			d.delta(value)
		case "usage":
			d.usage(value)
		case "finish_reason":
			d.reason = cmp.Or(rawjson.String(value), d.reason)
		case "native_finish_reason":
			d.backendReason = rawjson.String(value)
		case "error":
			err = serverError(0, value)
		}
	})
	d.message.RawStopReason = d.reason
	if d.reason != "" && d.backendReason != "" && d.backendReason != d.reason {
		d.message.RawStopReason += "." + d.backendReason
	}
	return err
}

func (d *chatDecoder) delta(delta []byte) {
	var content, calls, details, thought, thoughtField []byte
	eachMember(delta, func(key, value []byte) {
		switch string(key) {
		case "content", "refusal":
			if hasText(value) || value[0] == '[' {
				content = value
			}
		case "tool_calls":
			calls = value
		case "reasoning_details":
			details = value
		default:
			rank := reasoningRank(string(key))
			if rank >= 0 && hasText(value) && (thought == nil || rank < reasoningRank(string(thoughtField))) {
				thought = value
				thoughtField = key
			}
		}
	})
	if thought != nil {
		d.growJSON(d.thinkingPart(thoughtField), thought)
	}
	eachItem(details, d.addDetail)
	d.content(content)
	if len(calls) > len("[]") && !d.tags.isInsideTag() {
		d.releaseHeld() // so that text stays before the calls
	}
	eachItem(calls, d.call)
}

func (d *chatDecoder) thinkingPart(field []byte) *part {
	if d.thinking == nil {
		d.thinking = d.start(loop.Block{Type: loop.BlockThinking, Signature: string(field)})
	}
	return d.thinking
}

// content takes a string or, from Mistral, an array of text and thinking items.
func (d *chatDecoder) content(content []byte) {
	if hasText(content) {
		d.addText(content)
		return
	}
	eachItem(content, func(item []byte) {
		eachItem(rawjson.Get(item, "thinking"), func(piece []byte) {
			if text := rawjson.Get(piece, "text"); hasText(text) {
				d.growJSON(d.thinkingPart(nil), text)
			}
		})
		if text := rawjson.Get(item, "text"); hasText(text) {
			d.addText(text)
		}
	})
}

func (d *chatDecoder) usage(usage []byte) {
	if rawjson.IsNull(usage) {
		return
	}
	prompt := tokens(usage, "prompt_tokens")
	u := d.message.Usage
	u.CacheRead = cmp.Or(
		tokens(usage, "prompt_tokens_details", "cached_tokens"),
		tokens(usage, "prompt_cache_hit_tokens"),
		tokens(usage, "cached_tokens"),
	)
	u.CacheWrite = tokens(usage, "prompt_tokens_details", "cache_write_tokens")
	u.Input = max(0, prompt-u.CacheRead-u.CacheWrite)
	u.Output = tokens(usage, "completion_tokens")
	u.Reasoning = cmp.Or(tokens(usage, "completion_tokens_details", "reasoning_tokens"), tokens(usage, "reasoning_tokens"))
	if tokens(usage, "total_tokens") == prompt+u.Output+u.Reasoning { // xAI counts reasoning apart
		u.Output += u.Reasoning
	}
	d.price(usage)
}

func (d *chatDecoder) finish() error {
	if len(d.details) > 0 {
		d.thinking.signature = rawjson.AppendArray(nil, d.details, (*reasoningDetail).appendJSON)
	}
	d.releaseHeld()
	if d.reason == "" && !d.SupportsFinishReason && len(d.parts) > 0 {
		return nil
	}
	// OpenRouter passes off a garbled Gemini reply as a clean, empty one.
	if d.text == nil && len(d.calls) == 0 && strings.EqualFold(d.backendReason, "malformed_response") {
		return d.stoppedEarly()
	}
	return d.setStopReason(d.reason)
}

// A streamedCall is a call with the index and id that its chunks go by.
type streamedCall struct {
	*part
	position string
	givenID  string
	pieces   int // of its arguments
}

// call adds one chunk of a tool call to the call that it continues, or starts a new call with it.
func (d *chatDecoder) call(chunk []byte) {
	var position, id, name, arguments, extra []byte
	eachMember(chunk, func(key, value []byte) {
		switch string(key) {
		case "index":
			position = value
		case "id":
			id = value
		case fieldExtraContent:
			extra = value
		case "function":
			name = rawjson.Get(value, "name")
			arguments = rawjson.Get(value, "arguments")
		}
	})
	if string(id) == `"null"` { // Mistral's way to give none
		id = nil
	}
	c := d.findCall(position, id, name)
	if c == nil {
		c = d.callAwaitingName(name)
	}
	if c == nil && d.repeatsCall(id, name, arguments) {
		return
	}
	if c == nil || !hasText(id) && c.isFollowedBy(name, arguments) {
		block := loop.Block{Type: loop.BlockToolCall, ID: rawjson.String(id), Name: rawjson.String(name)}
		started := d.start(block)
		d.calls = append(d.calls, streamedCall{part: started, position: string(position), givenID: block.ID})
		c = &d.calls[len(d.calls)-1]
	} else if hasText(name) {
		c.Name = d.joinName(c.Name, rawjson.String(name))
	}
	d.sign(c.part, rawjson.String(valueAt(extra, "google", "thought_signature")))
	if hasText(arguments) {
		c.pieces++
	}
	if rawjson.IsString(arguments) || rawjson.IsNull(arguments) {
		d.growJSON(c.part, arguments)
	} else { // some servers skip the quoting
		d.grow(c.part, arguments)
	}
}

// joinName returns a call's name after another chunk that has one. Servers send the next piece of
// the name, or all of it so far, or all of it again. The names of the request's tools tell which.
// OpenAI's SDK always takes the latest name, and so does this where only that one can be a tool's.
func (d *chatDecoder) joinName(soFar, piece string) string {
	switch {
	case d.beginsToolName(soFar + piece):
		return soFar + piece
	case strings.HasPrefix(piece, soFar), d.beginsToolName(piece) && !d.beginsToolName(soFar):
		return piece
	}
	return soFar
}

func (d *chatDecoder) beginsToolName(text string) bool {
	return slices.ContainsFunc(d.Tools, func(tool loop.Tool) bool { return strings.HasPrefix(tool.Name, text) })
}

// callAwaitingName returns the latest call if it has only part of a name, and name is the next piece.
func (d *chatDecoder) callAwaitingName(name []byte) *streamedCall {
	if len(d.calls) == 0 || !hasText(name) {
		return nil
	}
	last := &d.calls[len(d.calls)-1]
	if last.Name == "" || last.received.Len() > 0 || !d.beginsToolName(last.Name+rawjson.String(name)) {
		return nil
	}
	return last
}

// repeatsCall reports whether a chunk is the whole of a call that came in pieces,
// under another index. Two calls that each come whole are two, whatever their ids.
func (d *chatDecoder) repeatsCall(id, name, arguments []byte) bool {
	return hasText(id) && hasText(arguments) && slices.ContainsFunc(d.calls, func(c streamedCall) bool {
		return c.pieces > 1 && c.givenID == rawjson.String(id) && c.Name == rawjson.String(name) &&
			sameValue([]byte(c.received.String()), rawjson.Text(arguments))
	})
}

// isFollowedBy reports whether a chunk without an id is the next call: c is
// whole, and the chunk has another name, or a name and other whole arguments.
func (c *streamedCall) isFollowedBy(name, arguments []byte) bool {
	if !hasText(name) || c.Name == "" {
		return false
	}
	received := c.received.String()
	next := rawjson.Text(arguments)
	renamed := c.Name != rawjson.String(name)
	if !renamed && !bytes.HasPrefix(next, []byte("{")) || !strings.HasSuffix(received, "}") || !json.Valid([]byte(received)) {
		return false
	}
	_, oneCall := mergeObjects(slices.Concat([]byte(received), next))
	return renamed || json.Valid(next) && !oneCall
}

// findCall returns the call that a chunk continues, or nil if it starts one.
// Chunks go by index, else by id, else belong to the latest call. Some servers
// give every call index 0, so a name with a new id starts a call regardless.
func (d *chatDecoder) findCall(position, id, name []byte) *streamedCall {
	for i := range slices.Backward(d.calls) {
		c := &d.calls[i]
		sameID := hasText(id) && c.givenID == string(id[1:len(id)-1])
		switch {
		case !rawjson.IsNull(position):
			if c.position == string(position) && (sameID || c.givenID == "" || !hasText(id) || !hasText(name)) {
				return c
			}
		case sameID || !hasText(id) && !hasText(name):
			return c
		}
	}
	return nil
}
