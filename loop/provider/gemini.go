package provider

import (
	"cmp"
	"net/http"
	"strings"

	"tau/internal/text/rawjson"
	"tau/loop"
)

// placeholderSignature is what Gemini 3 accepts as the signature of a call it did not make.
const placeholderSignature = "skip_thought_signature_validator"

const minProBudget = 128

// geminiAPI is Google's Gemini API.
type geminiAPI struct{ *preparedRequest }

func (a geminiAPI) route(http.Header) (path, keyHeader string) {
	return "/models/" + strings.TrimPrefix(a.Model.ID, "models/") + ":streamGenerateContent?alt=sse", "x-goog-api-key"
}

// isGemini3 reports whether the model is Gemini 3 or later, which has call ids,
// images inside results and thinking levels, and checks the signatures of calls.
func (a geminiAPI) isGemini3() bool {
	_, version, _ := strings.Cut(strings.ToLower(a.Model.ID), "gemini-")
	version = strings.TrimPrefix(version, "live-")
	if version != "" && '0' <= version[0] && version[0] <= '9' {
		return version[0] >= '3'
	}
	return strings.HasSuffix(version, "-latest")
}

func (a geminiAPI) writeHead(w *writer) {
	if len(a.Tools) > 0 {
		w.add(`"tools":[{"functionDeclarations":[`)
		for _, tool := range a.Tools {
			w.add(`{"name":?,"description":?,"parametersJsonSchema":?}`, tool.Name, tool.Description, schemaOf(tool))
		}
		w.add(`]}]`)
	}
	if a.hasSystem() {
		w.add(`"systemInstruction":{"parts":[{"text":?}]}`, a.System)
	}
	w.add(`"contents":[`)
}

func (a geminiAPI) writeUser(w *writer, content []loop.Block, _ bool) {
	w.add(`{"role":"user"`)
	a.writeParts(w, content)
	w.add(`}`)
}

func (geminiAPI) writeParts(w *writer, content []loop.Block) {
	w.add(`"parts":[`)
	for _, block := range content {
		if block.Type == loop.BlockImage {
			w.add(`{"inlineData":{"mimeType":?,"data":?}}`, block.MimeType, block.Data)
		} else {
			w.add(`{"text":?}`, block.Text)
		}
	}
	w.add(`]`)
}

func (a geminiAPI) writeReply(w *writer, t *turn) {
	w.add(`{"role":"model","parts":[`)
	for block, c := range t.blocks {
		switch {
		case c != nil:
			w.add(`{"functionCall":{"name":?`, c.name())
			a.writeCallID(w, c)
			w.add(`"args":?}`, c.arguments())
			if block.Signature == "" && c == &t.calls[0] && a.isGemini3() {
				block.Signature = placeholderSignature
			}
		case block.Type == loop.BlockThinking:
			w.add(`{"thought":true,"text":?`, block.Text)
		default:
			w.add(`{"text":?`, block.Text)
		}
		w.addIfSet(`"thoughtSignature":?`, block.Signature)
		w.add(`}`)
	}
	w.add(`]}`)
	if len(t.calls) > 0 {
		a.writeResults(w, t.calls)
	}
}

func (a geminiAPI) writeCallID(w *writer, c *call) {
	if a.isGemini3() {
		w.add(`"id":?`, c.id)
	}
}

func (a geminiAPI) writeResults(w *writer, calls []call) {
	w.add(`{"role":"user","parts":[`)
	var movedImages []loop.Block
	for _, c := range calls {
		text, images := a.result(&c)
		w.add(`{"functionResponse":{"name":?`, c.name())
		a.writeCallID(w, &c)
		if c.failed() {
			w.add(`"response":{"error":?}`, text)
		} else {
			w.add(`"response":{"output":?}`, text)
		}
		if len(images) > 0 && a.isGemini3() {
			a.writeParts(w, images)
		} else {
			movedImages = append(movedImages, images...)
		}
		w.add(`}}`)
	}
	w.add(`]}`)
	if len(movedImages) > 0 {
		a.writeUser(w, withText(imagesCaption, movedImages), true)
	}
}

func (a geminiAPI) writeOptions(w *writer) {
	w.add(`"generationConfig":{`)
	if limit := a.outputCap(); limit > 0 {
		a.writeCap(w, "maxOutputTokens", limit)
	}
	if a.Model.Reasoning {
		a.writeThinking(w)
	}
	w.add(`}`)
	w.addIfSet(`"continuationToken":?`, a.continuation)
}

// writeThinking sets a thinking level on Gemini 3 and later, and a token budget on older models.
func (a geminiAPI) writeThinking(w *writer) {
	w.add(`"thinkingConfig":{`)
	takesLevel := a.isGemini3() || containsAny(strings.ToLower(a.Model.ID), "gemma-4", "gemma4")
	switch {
	case a.thinks() && takesLevel:
		w.add(`"includeThoughts":true,"thinkingLevel":?`, strings.ToUpper(a.effort("")))
	case a.thinks():
		w.add(`"includeThoughts":true,"thinkingBudget":?`, a.budget())
	case a.alwaysThinks():
		w.add(`"thinkingBudget":?`, minProBudget)
	case a.turnsThinkingOff():
		w.add(`"thinkingBudget":0`)
	case takesLevel:
		lowest := a.Model.ThinkingLevels()[0]
		w.add(`"thinkingLevel":?`, strings.ToUpper(a.levelName(lowest, lowest)))
	}
	w.add(`}`)
}

// alwaysThinks reports whether the model is Gemini 2.5 Pro, which refuses a budget of 0.
func (a geminiAPI) alwaysThinks() bool { return strings.Contains(a.Model.ID, "2.5-pro") }

// budget keeps to the range that each Gemini 2.5 model allows.
func (a geminiAPI) budget() int {
	const modelDecides = -1
	level := a.budgetLevel()
	id := a.Model.ID
	if budget, ok := a.client.ThinkingBudgets[level]; ok {
		if a.alwaysThinks() && budget != modelDecides {
			return max(budget, minProBudget)
		}
		return budget
	}
	switch {
	case !strings.Contains(id, "2.5-"):
		return modelDecides
	case level == "minimal" && strings.Contains(id, "flash-lite"):
		return 512
	case level == "minimal":
		return 128
	case level == "high" && strings.Contains(id, "pro"):
		return 32768
	case level == "high":
		return 24576
	}
	return a.thinkingBudget()
}

// A geminiDecoder reads Gemini's chunks. Neighbouring parts of one kind make a
// block, and a call arrives whole.
type geminiDecoder struct {
	*reply
	current *part

	token         string     // the latest with which the reply can be continued
	continuations int        // how many responses came before this one
	earlier       loop.Usage // theirs
}

func (geminiAPI) newDecoder(r *reply) decoder { return &geminiDecoder{reply: r} }

func (d *geminiDecoder) decode(e *event) error {
	d.setResponseID(e.id, e.model)
	if !rawjson.IsNull(e.usage) {
		d.usage(e.usage)
	}
	eachMember(e.choice, d.candidateMember)
	if reason := rawjson.StringAt(e.feedback, "blockReason"); reason != "" {
		d.message.RawStopReason = reason
		return &loop.ProviderError{Message: "the provider blocked the prompt: " + reason, Kind: loop.FailureFilter}
	}
	return nil
}

func (d *geminiDecoder) candidateMember(key, value []byte) {
	switch string(key) {
	case "content":
		eachItem(rawjson.Get(value, "parts"), d.addPart)
	case "finishReason":
		d.message.RawStopReason = cmp.Or(rawjson.String(value), d.message.RawStopReason)
	case "continuationToken":
		d.token = rawjson.String(value)
	case "finishMessage":
		d.explanation = rawjson.String(value)
	}
}

func (d *geminiDecoder) addPart(part []byte) {
	var text, function []byte
	var signature string
	kind := loop.BlockText
	eachMember(part, func(key, value []byte) {
		switch string(key) {
		case "text":
			text = value
		case "functionCall":
			function = value
		case "thoughtSignature":
			signature = rawjson.String(value)
		case "thought":
			if rawjson.Bool(value) {
				kind = loop.BlockThinking
			}
		}
	})
	if !rawjson.IsNull(function) {
		d.addText(kind, text, "")
		d.addCall(function, signature)
	} else {
		d.addText(kind, text, signature)
	}
}

func (d *geminiDecoder) addText(kind loop.BlockType, text []byte, signature string) {
	if !hasText(text) && signature == "" {
		return
	}
	if d.current == nil || d.current.Type != kind {
		d.end(d.current)
		d.current = d.start(loop.Block{Type: kind})
	}
	d.sign(d.current, signature)
	d.growJSON(d.current, text)
}

func (d *geminiDecoder) addCall(function []byte, signature string) {
	d.end(d.current)
	d.current = d.start(loop.Block{
		Type: loop.BlockToolCall, ID: rawjson.StringAt(function, "id"), Name: rawjson.StringAt(function, "name"), Signature: signature,
	})
	arguments := rawjson.Get(function, "args")
	if compact, ok := compactObject(arguments); ok {
		arguments = compact
	}
	d.grow(d.current, arguments)
	d.end(d.current)
}

func (d *geminiDecoder) usage(usage []byte) {
	var prompt, answer int
	u := d.message.Usage
	*u = loop.Usage{}
	eachMember(usage, func(key, value []byte) {
		switch string(key) {
		case "promptTokenCount":
			prompt = tokens(value)
		case "cachedContentTokenCount":
			u.CacheRead = tokens(value)
		case "candidatesTokenCount":
			answer = tokens(value)
		case "thoughtsTokenCount":
			u.Reasoning = tokens(value)
		}
	})
	u.Input = max(0, prompt-u.CacheRead)
	u.Output = answer + u.Reasoning
	d.price(usage)
	if d.continuations > 0 {
		// Each response bills the input again, but the context holds it once.
		u.Input = 0
		u.CacheRead = 0
		u.TotalTokens = u.Output
		u.Add(&d.earlier)
	}
}

// maxContinuations bounds the responses that one reply takes. After that it counts as cut off.
const maxContinuations = 100

func (d *geminiDecoder) finish() error {
	if d.message.RawStopReason == "CONTINUATION" && d.token != d.continuation && d.token != "" && d.continuations < maxContinuations {
		d.continuation = d.token
		d.continuations++
		d.earlier = *d.message.Usage
		return errUnfinished
	}
	return d.setStopReason(d.message.RawStopReason)
}
