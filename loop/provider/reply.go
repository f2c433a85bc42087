package provider

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"slices"
	"strings"
	"unicode/utf8"

	"tau/internal/text/rawjson"
	"tau/loop"
)

// A reply is an assistant message under construction. It emits the deltas.
type reply struct {
	*preparedRequest
	message *loop.Message
	emit    func(loop.Delta)
	parts   []*part
	callIDs map[string]bool
	size    int

	// These are reused, so that a delta allocates nothing.
	event   event
	scratch []byte

	serviceTier string
	explanation string // the server's, of its stop reason
}

// A part is a block of the reply and its text, thinking or arguments so far.
type part struct {
	loop.Block
	index     int
	grows     loop.DeltaType
	ended     bool
	received  strings.Builder
	signature []byte // one that comes in pieces, and replaces the block's at the end
	surrogate []byte // the escaped first half of a character whose second is yet to come
}

func newReply(q *preparedRequest, emit func(loop.Delta)) *reply {
	if emit == nil {
		emit = discardDelta
	}
	message := &loop.Message{
		Role:       loop.RoleAssistant,
		API:        q.Model.API,
		Provider:   q.Model.Provider,
		Model:      q.Model.ID,
		StopReason: loop.StopPending,
		Usage:      new(loop.Usage),
	}
	return &reply{preparedRequest: q, message: message, emit: emit, callIDs: make(map[string]bool)}
}

// progress returns a number that changes whenever content arrives.
func (r *reply) progress() int { return r.size + len(r.parts) }

// setResponseID records the first id and model name that the server gives.
func (r *reply) setResponseID(id, model []byte) {
	if r.message.ResponseID != "" {
		return
	}
	r.message.ResponseID = rawjson.String(id)
	if name := rawjson.String(model); name != "" && name != r.Model.ID && name != r.wireModel() {
		r.message.ResponseModel = name
	}
}

// start opens a block. A call whose id is missing or taken gets a new one.
func (r *reply) start(block loop.Block) *part {
	if block.Type == loop.BlockToolCall {
		if block.ID == "" || r.callIDs[block.ID] {
			block.ID = "call_" + rand.Text()
		}
		r.callIDs[block.ID] = true
	}
	r.size += len(block.ID) + len(block.Name) + len(block.Signature)
	starts, grows, _ := deltaTypes(block.Type)
	p := &part{Block: block, index: len(r.parts), grows: grows}
	r.parts = append(r.parts, p)
	r.emit(loop.Delta{Type: starts, Index: p.index, Block: &p.Block, Usage: r.message.Usage})
	return p
}

// growJSON adds the text of a JSON string to p.
func (r *reply) growJSON(p *part, value []byte) { r.grow(p, r.decodeText(&p.surrogate, value)) }

// decodeText returns the text of a JSON string, valid until the next call. A server
// that cuts UTF-16 text can split a character over two deltas; its first half
// waits in surrogate.
func (r *reply) decodeText(surrogate *[]byte, value []byte) []byte {
	if len(*surrogate) > 0 && rawjson.IsString(value) {
		value = slices.Concat([]byte(`"`), *surrogate, value[1:])
		*surrogate = nil
	}
	r.scratch = rawjson.AppendText(r.scratch[:0], value)
	whole, endsBadly := bytes.CutSuffix(r.scratch, []byte(string(utf8.RuneError)))
	if !endsBadly {
		return r.scratch
	}
	escape := value[max(0, len(value)-len(`\ud83d"`)) : len(value)-1]
	if !isHighSurrogate(escape) {
		return r.scratch
	}
	*surrogate = bytes.Clone(escape)
	return whole
}

func isHighSurrogate(escape []byte) bool {
	lower := strings.ToLower(string(escape))
	return `\ud800` <= lower && lower <= `\udbff`
}

// grow adds text to p.
func (r *reply) grow(p *part, text []byte) {
	if p.ended {
		return
	}
	r.size += len(text)
	p.received.Grow(len(text)) // doubles, where Write alone would grow by a quarter
	p.received.Write(text)
	added := p.received.String()[p.received.Len()-len(text):] // a slice costs no allocation
	r.emit(loop.Delta{Type: p.grows, Index: p.index, Text: added, Usage: r.message.Usage})
}

// sign sets p's signature, unless the new one is empty.
func (r *reply) sign(p *part, signature string) {
	if signature != "" {
		r.size += len(signature) - len(p.Signature)
		p.Signature = signature
	}
}

// replace makes final the whole of p, and emits what the deltas lacked.
func (r *reply) replace(p *part, final string) {
	rest, continues := strings.CutPrefix(final, p.received.String())
	if !continues {
		r.size += len(final)
		p.received.Reset()
		p.received.WriteString(final)
	} else if rest != "" {
		r.grow(p, []byte(rest))
	}
}

// end gives p its final text or arguments, and emits its end, unless it has ended.
func (r *reply) end(p *part) {
	if p == nil || p.ended {
		return
	}
	p.ended = true
	p.Signature = cmp.Or(string(p.signature), p.Signature)
	if p.Type == loop.BlockToolCall {
		p.Arguments, p.ArgumentsError = parseArguments(p.received.String())
	} else if !p.Redacted {
		p.Text = p.received.String()
	}
	_, _, ends := deltaTypes(p.Type)
	r.emit(loop.Delta{Type: ends, Index: p.index, Block: &p.Block, Usage: r.message.Usage})
}

// complete fills in the message with what has arrived. As in Pi, the blocks that a failure left open get no end.
func (r *reply) complete(failure error) *loop.Message {
	if failure != nil {
		r.emit = discardDelta
	}
	for _, p := range r.parts {
		r.end(p)
		r.message.Content = append(r.message.Content, p.Block)
	}
	if failure != nil {
		return r.message
	}
	// Servers say "stop" after calls, and "tool_calls" after none.
	if r.message.StopReason != loop.StopLength {
		r.message.StopReason = loop.StopDone
		if len(r.callIDs) > 0 {
			r.message.StopReason = loop.StopToolUse
		}
	}
	r.message.RawStopReason = cmp.Or(r.message.RawStopReason, string(r.message.StopReason))
	return r.message
}

func discardDelta(loop.Delta) {}

func deltaTypes(kind loop.BlockType) (starts, grows, ends loop.DeltaType) {
	switch kind {
	case loop.BlockThinking:
		return loop.ThinkingStart, loop.ThinkingDelta, loop.ThinkingEnd
	case loop.BlockToolCall:
		return loop.ToolCallStart, loop.ToolCallDelta, loop.ToolCallEnd
	}
	return loop.TextStart, loop.TextDelta, loop.TextEnd
}
