package provider

import (
	"cmp"
	"io"
	"net/http"
	"slices"
	"strings"

	"tau/internal/text/rawjson"
	"tau/loop"
)

const (
	anthropicDefaultCap = 8192 // the API insists on a cap
	anthropicMinBudget  = 1024
)

// anthropicAPI is Anthropic's Messages API.
type anthropicAPI struct{ *preparedRequest }

func (a anthropicAPI) route(header http.Header) (path, keyHeader string) {
	header.Set("anthropic-version", "2023-06-01")
	a.setAffinity(header)
	var betas []string
	if len(a.Tools) > 0 && !a.SupportsEagerToolInputStreaming {
		betas = append(betas, "fine-grained-tool-streaming-2025-05-14")
	}
	if a.thinks() && !a.adaptive() {
		betas = append(betas, "interleaved-thinking-2025-05-14")
	}
	if a.sendsEffortLater() {
		betas = append(betas, "mid-conversation-output-config-2026-07-01")
	}
	if a.dropsStaleThinking() {
		betas = append(betas, "thinking-binding-controls-2026-08-01")
	}
	if a.addsToolsLater() {
		betas = append(betas, "inline-tools-2026-09-15")
	}
	if !a.omits(headerBeta) {
		setHeader(header, headerBeta, strings.Join(betas, ","))
	}
	return "/v1/messages", "x-api-key"
}

func (a anthropicAPI) adaptive() bool { return a.ForceAdaptiveThinking || a.SupportsMidConvoEffort }

// dropsStaleThinking reports whether the server can be asked to ignore, rather
// than refuse, thinking from before a compaction or a changed prompt.
func (a anthropicAPI) dropsStaleThinking() bool {
	return a.SupportsMidConvoEffort && a.Model.Reasoning && !a.turnsThinkingOff()
}

// placeholderTool is never shown to the model. The server adds hidden text to the start of a request that may
// change its tools; with this tool that text is there from the first request, so the first new tool keeps the cache.
const placeholderTool = `{"name":"unused_placeholder","description":"Do not call this.",` +
	`"input_schema":{"type":"object","properties":{}},"defer_loading":true}`

func (a anthropicAPI) writeHead(w *writer) {
	if tools := a.headTools(); len(tools) > 0 {
		w.add(`"tools":[`)
		for i, tool := range tools {
			w.add(`{`)
			a.writeToolMembers(w, tool)
			if i == len(tools)-1 && a.SupportsCacheControlOnTools {
				w.buf = append(w.buf, a.cacheMark()...)
			}
			w.add(`}`)
		}
		if a.addsToolsLater() {
			w.add(placeholderTool)
		}
		w.add(`]`)
	}
	if a.hasSystem() {
		w.add(`"system":[`)
		a.writeMarkedSystem(w)
		w.add(`]`)
	}
	w.add(`"messages":[`)
}

// writeToolMembers describes a tool, without the alternatives that the API refuses at the root of a schema.
func (a anthropicAPI) writeToolMembers(w *writer, tool loop.Tool) {
	w.add(`"name":?,"description":?,"input_schema":{"type":"object"`, tool.Name, tool.Description)
	eachMember(tool.Parameters, func(key, value []byte) {
		if !slices.Contains([]string{"type", "anyOf", "oneOf", "allOf"}, string(key)) {
			w.add(`?:?`, string(key), value)
		}
	})
	w.add(`}`)
	if a.SupportsEagerToolInputStreaming && !a.omits(fieldEagerInput) {
		w.add(`?:true`, fieldEagerInput)
	}
}

func (a anthropicAPI) writeNewTools(w *writer, tools []loop.Tool) {
	w.add(`{"role":"system","content":[`)
	for _, tool := range tools {
		w.add(`{"type":"tool_addition","tool":{"type":"tool_definition","definition":{`)
		a.writeToolMembers(w, tool)
		w.add(`}}}`)
	}
	w.add(`]}`)
}

func (a anthropicAPI) writeUser(w *writer, content []loop.Block, _ bool) {
	w.add(`{"role":"user","content":[`)
	a.writeBlocks(w, content)
	w.add(`]}`)
}

func (anthropicAPI) writeBlocks(w *writer, content []loop.Block) {
	for _, block := range content {
		if block.Type == loop.BlockImage {
			w.add(`{"type":"image","source":{"type":"base64","media_type":?,"data":?}}`, block.MimeType, block.Data)
		} else {
			w.add(`{"type":"text","text":?}`, block.Text)
		}
	}
}

func (a anthropicAPI) writeReply(w *writer, t *turn) {
	w.add(`{"role":"assistant","content":[`)
	for block, c := range t.blocks {
		switch {
		case c != nil:
			w.add(`{"type":"tool_use","id":?,"name":?,"input":?}`, c.id, c.name(), c.arguments())
		case block.Redacted:
			w.add(`{"type":"redacted_thinking","data":?}`, block.Signature)
		case block.Type == loop.BlockThinking && (block.Signature != "" || a.AllowEmptySignature):
			w.add(`{"type":"thinking","thinking":?,"signature":?}`, block.Text, block.Signature)
		case !isBlank(block.Text):
			w.add(`{"type":"text","text":?}`, block.Text)
		}
	}
	w.add(`]}`)
	if len(t.calls) > 0 {
		a.writeResults(w, t.calls)
	}
}

// writeResults writes the results of a reply's calls, which the API wants together in one user message.
func (a anthropicAPI) writeResults(w *writer, calls []call) {
	w.add(`{"role":"user","content":[`)
	var movedImages []loop.Block // an error result may hold only text
	for _, c := range calls {
		text, images := a.result(&c)
		w.add(`{"type":"tool_result","tool_use_id":?`, c.id)
		if len(images) == 0 || c.failed() {
			w.add(`"content":?`, text)
			movedImages = append(movedImages, images...)
		} else {
			w.add(`"content":[`)
			a.writeBlocks(w, withText(text, images))
			w.add(`]`)
		}
		w.add(`"is_error":?}`, c.failed())
	}
	if len(movedImages) > 0 {
		a.writeBlocks(w, withText(imagesCaption, movedImages))
	}
	w.add(`]}`)
}

func (a anthropicAPI) writeOptions(w *writer) {
	w.add(`"model":?,"stream":true`, a.wireModel())
	limit := a.fitOutput(cmp.Or(a.outputCap(), anthropicDefaultCap))
	switch {
	case a.turnsThinkingOff():
		w.add(`"thinking":{"type":"disabled"}`)
	case a.thinks() && a.adaptive(), a.dropsStaleThinking():
		a.writeAdaptiveThinking(w)
	case a.thinks():
		// Thinking counts towards the cap, and must not eat the answer's share.
		budget := max(a.thinkingBudget(), anthropicMinBudget)
		limit = a.fitOutput(limit + budget)
		budget = min(budget, limit-minAnswerTokens)
		if budget >= anthropicMinBudget {
			w.add(`"thinking":{"type":"enabled","budget_tokens":?,"display":"summarized"}`, budget)
		}
	}
	a.writeCap(w, "max_tokens", limit)
}

func (a anthropicAPI) writeAdaptiveThinking(w *writer) {
	w.add(`"thinking":{"type":"adaptive","display":"summarized"`)
	if a.dropsStaleThinking() {
		w.add(`"block_binding":{"prefix_mismatch_behavior":"drop_block"}`)
	}
	effort := a.effort("")
	if a.sendsEffortLater() {
		effort = "low" // an organization can cap the effort, and then refuses a request that names a higher one anywhere
	}
	w.add(`},"output_config":{"effort":?}`, anthropicEffort(effort))
}

// anthropicEffort raises an effort to the lowest that the API has.
func anthropicEffort(effort string) string {
	if effort == "minimal" || effort == "" {
		return "low"
	}
	return effort
}

// An anthropicDecoder reads the events of the Messages API.
type anthropicDecoder struct {
	*reply
	blocks  map[string]*part // by index
	stopped bool
}

func (anthropicAPI) newDecoder(r *reply) decoder {
	return &anthropicDecoder{reply: r, blocks: make(map[string]*part)}
}

func (d *anthropicDecoder) decode(e *event) error {
	switch string(e.kind) {
	case `"content_block_delta"`:
		if p := d.blocks[string(e.index)]; p != nil {
			eachMember(e.payload, func(key, value []byte) { d.addMember(p, key, value) })
		}
	case `"content_block_start"`:
		d.startBlock(string(e.index), e.payload)
	case `"content_block_stop"`:
		d.end(d.blocks[string(e.index)])
	case `"message_start"`:
		d.setResponseID(rawjson.Get(e.payload, "id"), rawjson.Get(e.payload, "model"))
		d.message.ResponseProvider = cmp.Or(rawjson.StringAt(e.payload, "provider"), d.message.ResponseProvider)
		d.usage(rawjson.Get(e.payload, "usage"))
	case `"message_delta"`:
		if reason := rawjson.StringAt(e.payload, "stop_reason"); reason != "" {
			d.message.RawStopReason = reason
			d.explanation = rawjson.String(valueAt(e.payload, "stop_details", "explanation"))
		}
		d.usage(e.usage)
	case `"message_stop"`:
		d.stopped = true
		return io.EOF
	}
	return nil
}

func (d *anthropicDecoder) startBlock(index string, content []byte) {
	var block loop.Block
	switch rawjson.StringAt(content, "type") {
	case "text":
		block.Type = loop.BlockText
	case "thinking":
		block.Type = loop.BlockThinking
	case "redacted_thinking":
		block = loop.Block{Type: loop.BlockThinking, Redacted: true, Text: "[Reasoning redacted]"}
		block.Signature = rawjson.StringAt(content, "data")
	case "tool_use":
		block = loop.Block{Type: loop.BlockToolCall, ID: rawjson.StringAt(content, "id"), Name: rawjson.StringAt(content, "name")}
	default:
		return
	}
	d.end(d.blocks[index])
	p := d.start(block)
	d.blocks[index] = p
	eachMember(content, func(key, value []byte) {
		if string(key) == "input" && len(value) > len("{}") && !rawjson.IsNull(value) {
			d.grow(p, value) // some imitators give a call's arguments whole, at its start
		} else if hasText(value) {
			d.addMember(p, key, value)
		}
	})
}

func (d *anthropicDecoder) addMember(p *part, key, value []byte) {
	switch string(key) {
	case "text", "thinking", "partial_json":
		d.growJSON(p, value)
	case "signature":
		d.size += len(value)
		p.signature = rawjson.AppendText(p.signature, value)
	}
}

// usage overwrites only the counts that are present.
func (d *anthropicDecoder) usage(usage []byte) {
	update := func(count *int, path ...string) {
		if value := valueAt(usage, path...); !rawjson.IsNull(value) {
			*count = tokens(value)
		}
	}
	u := d.message.Usage
	update(&u.Input, "input_tokens")
	update(&u.Output, "output_tokens")
	update(&u.Reasoning, "output_tokens_details", "thinking_tokens")
	update(&u.CacheRead, "cache_read_input_tokens")
	update(&u.CacheWrite, "cache_creation_input_tokens")
	update(&u.CacheWrite1h, "cache_creation", "ephemeral_1h_input_tokens")
	u.CacheWrite1h = min(u.CacheWrite1h, u.CacheWrite)
	d.price(usage)
}

func (d *anthropicDecoder) finish() error {
	if !d.stopped {
		return io.ErrUnexpectedEOF
	}
	return d.setStopReason(cmp.Or(d.message.RawStopReason, "end_turn"))
}
