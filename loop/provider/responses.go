package provider

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"

	"tau/internal/text/rawjson"
	"tau/loop"
)

const responsesMinCap = 16

// responsesAPI is OpenAI's Responses API, used without server-side storage.
type responsesAPI struct{ *preparedRequest }

func (a responsesAPI) route(header http.Header) (path, keyHeader string) {
	a.setAffinity(header)
	return "/responses", "Authorization"
}

func (a responsesAPI) writeHead(w *writer) {
	if tools := a.headTools(); len(tools) > 0 {
		a.writeTools(w, tools)
	}
	w.add(`"input":[`)
	switch shared, rest := a.splitSystem(); {
	case !a.hasSystem():
	case rest == "" || !a.SupportsExplicitPromptCacheMode || a.omits(fieldBreakpoint):
		w.add(`{"role":?,"content":?}`, a.systemRole(), a.System)
	default:
		// These models reuse a cache entry only at a breakpoint, and the one that they add themselves is at the very end.
		w.add(`{"role":?,"content":[{"type":"input_text","text":?,?:{"mode":"explicit"}}`, a.systemRole(), shared, fieldBreakpoint)
		w.add(`{"type":"input_text","text":?}]}`, rest)
	}
}

func (a responsesAPI) writeTools(w *writer, tools []loop.Tool) {
	w.add(`"tools":[`)
	for _, tool := range tools {
		w.add(`{"type":"function","name":?,"description":?,"parameters":?`, tool.Name, tool.Description, schemaOf(tool))
		if !a.omits(fieldStrict) {
			w.add(`?:false`, fieldStrict)
		}
		w.add(`}`)
	}
	w.add(`]`)
}

func (a responsesAPI) writeNewTools(w *writer, tools []loop.Tool) {
	w.add(`{"type":"additional_tools","role":"developer"`)
	a.writeTools(w, tools)
	w.add(`}`)
}

func (a responsesAPI) writeUser(w *writer, content []loop.Block, _ bool) {
	w.add(`{"role":"user","content":[`)
	a.writeBlocks(w, content)
	w.add(`]}`)
}

func (responsesAPI) writeBlocks(w *writer, content []loop.Block) {
	for _, block := range content {
		if block.Type == loop.BlockImage {
			w.add(`{"type":"input_image","detail":"auto","image_url":?}`, dataURL(block))
		} else {
			w.add(`{"type":"input_text","text":?}`, block.Text)
		}
	}
}

func (a responsesAPI) writeReply(w *writer, t *turn) {
	writeOutputItems(w, t)
	for _, c := range t.calls {
		text, images := a.result(&c)
		if len(images) == 0 {
			w.add(`{"type":"function_call_output","call_id":?,"output":?}`, c.id, text)
		} else {
			w.add(`{"type":"function_call_output","call_id":?,"output":[`, c.id)
			a.writeBlocks(w, withText(text, images))
			w.add(`]}`)
		}
	}
}

// writeOutputItems writes a past reply as the items that the API produced for it.
func writeOutputItems(w *writer, t *turn) {
	end := len(w.buf) // the API refuses a reasoning item that nothing follows
	for block, c := range t.blocks {
		switch {
		case c != nil:
			w.add(`{"type":"function_call"`)
			callID, itemID, _ := strings.Cut(block.ID, "|")
			if t.ownModel && callID == c.id && strings.HasPrefix(itemID, "fc_") {
				w.add(`"id":?`, itemID)
			}
			w.add(`"call_id":?,"name":?,"arguments":?,"status":"completed"}`, c.id, c.name(), string(c.arguments()))
			end = len(w.buf)
		case block.Type == loop.BlockText:
			writeOutputMessage(w, t, block)
			end = len(w.buf)
		case strings.HasPrefix(block.Signature, "{") && json.Valid([]byte(block.Signature)):
			w.add(`?`, []byte(block.Signature))
		}
	}
	w.buf = w.buf[:end]
}

func writeOutputMessage(w *writer, t *turn, block loop.Block) {
	signature := []byte(block.Signature)
	id := cmp.Or(rawjson.StringAt(signature, "id"), block.Signature) // old sessions store the bare id
	// The API's schema requires an id.
	if id == "" || id != toName(id) {
		id = "msg_" + derivedID(strconv.Itoa(t.position)+":"+strconv.Itoa(len(w.buf)))
	}
	w.add(`{"type":"message","role":"assistant","id":?,"status":"completed"`, id)
	w.addIfSet(`"phase":?`, rawjson.StringAt(signature, "phase"))
	w.add(`"content":[{"type":"output_text","text":?,"annotations":[]}]}`, block.Text)
}

func (a responsesAPI) writeOptions(w *writer) {
	w.add(`"model":?,"stream":true,"store":false`, a.wireModel())
	if limit := a.outputCap(); limit > 0 && a.SupportsMaxOutputTokens {
		a.writeCap(w, "max_output_tokens", max(limit, responsesMinCap))
	}
	if a.PromptCacheKeyMode != "disabled" {
		w.addIfSet(`"prompt_cache_key":?`, a.cacheKey())
	}
	a.writeCacheOptions(w)
	effort := a.effort("none")
	switch {
	case a.sendsEffortLater():
		w.add(`"reasoning":{"effort":"medium","summary":"auto"}`)
	case a.thinks():
		w.addIfSet(`"reasoning":{"effort":?,"summary":"auto"}`, effort)
	default:
		w.addIfSet(`"reasoning":{"effort":?}`, effort)
	}
	// With nothing stored, reasoning can only be sent back in its encrypted form.
	if a.Model.Reasoning && effort != "none" {
		w.add(`"include":["reasoning.encrypted_content"]`)
	}
}

// A responsesDecoder reads the events of the Responses API. They name their item
// by output_index or, from llama.cpp, only by id.
type responsesDecoder struct {
	*reply
	items map[string]*part // by raw index and by raw id
}

func (responsesAPI) newDecoder(r *reply) decoder {
	return &responsesDecoder{reply: r, items: make(map[string]*part)}
}

func (d *responsesDecoder) decode(e *event) error {
	switch string(e.kind) {
	case `"response.output_text.delta"`, `"response.refusal.delta"`, `"response.function_call_arguments.delta"`,
		`"response.reasoning_summary_text.delta"`, `"response.reasoning_text.delta"`:
		if p := d.find(e.index, e.itemID); p != nil {
			d.growJSON(p, e.payload)
		}
	case `"response.reasoning_summary_part.added"`:
		if p := d.find(e.index, e.itemID); p != nil && p.received.Len() > 0 {
			d.grow(p, []byte("\n\n"))
		}
	case `"response.output_item.added"`:
		d.startItem(e.index, e.payload)
	case `"response.output_item.done"`:
		d.endItem(e.index, e.payload)
	case `"response.created"`:
		d.setResponseID(rawjson.Get(e.payload, "id"), rawjson.Get(e.payload, "model"))
	case `"response.completed"`, `"response.incomplete"`, `"response.failed"`:
		return d.finishResponse(strings.TrimPrefix(rawjson.String(e.kind), "response."), e.payload)
	}
	return nil
}

func (d *responsesDecoder) find(names ...[]byte) *part {
	for _, name := range names {
		if p := d.items[string(name)]; p != nil {
			return p
		}
	}
	return nil
}

// startItem returns nil for a kind of item that is no part of a message.
func (d *responsesDecoder) startItem(index, item []byte) *part {
	id := rawjson.Get(item, "id")
	callID := rawjson.Get(item, "call_id")
	var block loop.Block
	switch rawjson.StringAt(item, "type") {
	case "message":
		block.Type = loop.BlockText
	case "reasoning":
		block.Type = loop.BlockThinking
	case "function_call":
		block = loop.Block{Type: loop.BlockToolCall, ID: rawjson.String(callID), Name: rawjson.StringAt(item, "name")}
		if hasText(id) && hasText(callID) {
			block.ID += "|" + rawjson.String(id)
		}
	default:
		return nil
	}
	p := d.start(block)
	for _, name := range [][]byte{index, id, callID} {
		if !rawjson.IsNull(name) {
			d.items[string(name)] = p
		}
	}
	return p
}

// endItem lets the finished item replace what its deltas built.
func (d *responsesDecoder) endItem(index, item []byte) {
	p := d.find(index, rawjson.Get(item, "id"), rawjson.Get(item, "call_id"))
	if p == nil {
		p = d.startItem(index, item)
	}
	if p == nil || p.ended {
		return
	}
	var final string
	switch p.Type {
	case loop.BlockText:
		final = joinTexts(rawjson.Get(item, "content"), "")
		signature := rawjson.Builder(nil).Open().Int("v", 1).String("id", rawjson.StringAt(item, "id"))
		signature = signature.OptString("phase", rawjson.StringAt(item, "phase")).Close()
		d.sign(p, string(signature))
	case loop.BlockThinking:
		summary := joinTexts(rawjson.Get(item, "summary"), "\n\n")
		final = cmp.Or(summary, joinTexts(rawjson.Get(item, "content"), "\n\n"))
		if compact, ok := compactObject(item); ok {
			d.sign(p, string(compact))
		}
	default:
		final = rawjson.StringAt(item, "arguments")
		p.Name = cmp.Or(p.Name, rawjson.StringAt(item, "name"))
	}
	if final != "" {
		d.replace(p, final)
	}
	d.end(p)
}

func joinTexts(parts []byte, separator string) string {
	var texts []string
	eachItem(parts, func(part []byte) {
		texts = append(texts, cmp.Or(rawjson.StringAt(part, "text"), rawjson.StringAt(part, "refusal")))
	})
	return strings.Join(texts, separator)
}

// finishResponse reads the stream's last event, which has the usage and the final status.
func (d *responsesDecoder) finishResponse(outcome string, response []byte) error {
	d.setResponseID(rawjson.Get(response, "id"), rawjson.Get(response, "model"))
	d.serviceTier = rawjson.StringAt(response, "service_tier")
	d.usage(rawjson.Get(response, "usage"))
	if len(d.parts) == 0 { // a server that streamed no items
		eachItem(rawjson.Get(response, "output"), func(item []byte) { d.endItem(nil, item) })
	}
	d.message.RawStopReason = cmp.Or(rawjson.StringAt(response, "status"), outcome)
	if why := rawjson.String(valueAt(response, "incomplete_details", "reason")); why != "" {
		d.message.RawStopReason += "." + why
	}
	if failure := rawjson.Get(response, "error"); !rawjson.IsNull(failure) {
		return serverError(0, failure)
	}
	return io.EOF
}

func (d *responsesDecoder) usage(usage []byte) {
	details := rawjson.Get(usage, "input_tokens_details")
	u := d.message.Usage
	u.CacheRead = tokens(details, "cached_tokens")
	u.CacheWrite = tokens(details, "cache_write_tokens")
	u.CacheWrite1h = min(u.CacheWrite, tokens(details, "cache_write_tokens_details", "ttl_12h_tokens"))
	u.Input = max(0, tokens(usage, "input_tokens")-u.CacheRead-u.CacheWrite)
	u.Output = tokens(usage, "output_tokens")
	u.Reasoning = tokens(usage, "output_tokens_details", "reasoning_tokens")
	d.price(usage)
}

func (d *responsesDecoder) finish() error { return d.setStopReason(d.message.RawStopReason) }
