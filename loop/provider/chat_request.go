package provider

import (
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strings"

	"tau/internal/text/rawjson"
	"tau/loop"
)

// chatAPI is OpenAI's chat completions API, as its many imitators speak it too.
type chatAPI struct{ *preparedRequest }

func (q *preparedRequest) isChat() bool { return q.Model.API == APIChat || q.Model.API == APIMistral }

func (a chatAPI) route(header http.Header) (path, keyHeader string) {
	a.setAffinity(header)
	if a.Model.API == APIMistral {
		return "/v1/chat/completions", "Authorization"
	}
	return "/chat/completions", "Authorization"
}

func (a chatAPI) writeHead(w *writer) {
	isResult := func(m *loop.Message) bool { return m.Role == loop.RoleToolResult }
	tools := a.headTools()
	if len(tools) > 0 || a.RequiresToolsWithToolHistory && slices.ContainsFunc(a.Messages, isResult) {
		a.writeTools(w, tools, a.cacheMark())
	}
	w.add(`"messages":[`)
	switch {
	case !a.hasSystem():
	case a.cacheMark() == "":
		w.add(`{"role":?,"content":?}`, a.systemRole(), a.System)
	default:
		w.add(`{"role":?,"content":[`, a.systemRole())
		a.writeMarkedSystem(w)
		w.add(`]}`)
	}
}

// writeNewTools writes the system message in which Kimi's models take later tools.
func (a chatAPI) writeNewTools(w *writer, tools []loop.Tool) {
	w.add(`{"role":"system"`)
	a.writeTools(w, tools, "")
	w.add(`}`)
}

func (a chatAPI) writeTools(w *writer, tools []loop.Tool, lastMark string) {
	w.add(`"tools":[`)
	for i, tool := range tools {
		w.add(`{"type":"function","function":{"name":?,"description":?,"parameters":?`, tool.Name, tool.Description, schemaOf(tool))
		if a.SupportsStrictMode && !a.omits(fieldStrict) {
			w.add(`?:false`, fieldStrict)
		}
		if i == len(tools)-1 {
			w.add(`}` + lastMark + `}`)
		} else {
			w.add(`}}`)
		}
	}
	w.add(`]`)
}

func (a chatAPI) writeUser(w *writer, content []loop.Block, afterResults bool) {
	if afterResults && (a.RequiresAssistantAfterToolResult || a.alternateRoles) {
		w.add(`{"role":"assistant","content":?}`, acknowledgement)
	}
	w.add(`{"role":"user"`)
	a.endWithContent(w, content)
}

// endWithContent ends a message. It writes lone text as a string, which every server takes.
// A cache mark needs an array, and a message keeps that shape after the mark moves on.
func (a chatAPI) endWithContent(w *writer, content []loop.Block) {
	if len(content) == 1 && content[0].Type == loop.BlockText && a.cacheMark() == "" {
		w.add(`"content":?}`, content[0].Text)
		return
	}
	w.add(`"content":[`)
	for _, block := range content {
		if block.Type == loop.BlockImage {
			w.add(`{"type":"image_url","image_url":{"url":?}}`, dataURL(block))
		} else {
			w.add(`{"text":?,"type":"text"}`, block.Text) // withCacheMark relies on this order
		}
	}
	w.add(`]}`)
}

func (a chatAPI) writeReply(w *writer, t *turn) {
	w.add(`{"role":"assistant"`)
	a.writeAnswer(w, t)
	if len(t.calls) > 0 {
		a.writeCalls(w, t)
	}
	w.add(`}`)

	var movedImages []loop.Block
	for _, c := range t.calls {
		text, images := a.result(&c)
		if a.vendor != "mistral" { // the others take only text in a result
			movedImages = append(movedImages, images...)
			images = nil
		}
		w.add(`{"role":"tool","tool_call_id":?`, c.id)
		if a.RequiresToolResultName {
			w.add(`"name":?`, c.name())
		}
		a.endWithContent(w, withText(text, images))
	}
	if len(movedImages) > 0 {
		a.writeUser(w, withText(imagesCaption, movedImages), true)
	}
}

// writeCalls writes a reply's calls, and gives Gemini back the signature that it sent with each.
func (a chatAPI) writeCalls(w *writer, t *turn) {
	w.add(`"tool_calls":[`)
	for i, c := range t.calls {
		w.add(`{"id":?,"type":"function","function":{"name":?,"arguments":?}`, c.id, c.name(), string(c.arguments()))
		signature := c.block.Signature
		if !t.ownModel || strings.HasPrefix(signature, "{") { // old sessions of Pi's keep OpenRouter's details here
			signature = ""
		}
		if signature == "" && i == 0 && a.signAllCalls {
			signature = placeholderSignature
		}
		if signature != "" && !a.omits(fieldExtraContent) {
			w.add(`?:{"google":{"thought_signature":?}}`, fieldExtraContent, signature)
		}
		w.add(`}`)
	}
	w.add(`]`)
}

// answerOf returns a reply's text and thinking. The thinking's signature is the field or tag that it
// came in, or OpenRouter's reasoning_details. Thinking that must go back inside the text is part of that.
func (a chatAPI) answerOf(t *turn) (text, thinking, signature string) {
	var texts, thoughts []string
	for block := range t.blocks {
		switch block.Type {
		case loop.BlockText:
			texts = append(texts, block.Text)
		case loop.BlockThinking:
			thoughts = append(thoughts, block.Text)
			signature = block.Signature
		}
	}
	text = strings.Join(texts, "")
	thinking = strings.Join(thoughts, "\n")
	switch {
	case slices.Contains(thinkingTags(), signature):
		return signature + thinking + closingTag(signature) + "\n\n" + text, "", ""
	case a.RequiresThinkingAsText && !isBlank(thinking):
		return strings.TrimSpace(thinking + "\n\n" + text), "", ""
	}
	return text, thinking, signature
}

func (a chatAPI) writeAnswer(w *writer, t *turn) {
	text, thinking, signature := a.answerOf(t)
	switch {
	case a.vendor == "mistral" && !isBlank(thinking):
		w.add(`"content":[{"type":"thinking","thinking":[{"type":"text","text":?}]}`, thinking)
		w.addIfSet(`{"type":"text","text":?}`, text)
		w.add(`]`)
		return
	case text != "" || a.RequiresNonNullAssistantContent || a.RequiresAssistantAfterToolResult:
		w.add(`"content":?`, text)
	default:
		w.add(`"content":null`)
	}
	if a.omits(fieldPastThinking) {
		return
	}
	if strings.HasPrefix(signature, "[") && json.Valid([]byte(signature)) {
		w.add(`"reasoning_details":?`, []byte(signature))
	} else if reasoningRank(signature) >= 0 {
		w.add(`?:?`, signature, thinking)
	}
	if a.RequiresReasoningContentOnAssistantMessages && a.Model.Reasoning && signature != "reasoning_content" {
		w.add(`"reasoning_content":""`)
	}
}

func (a chatAPI) writeOptions(w *writer) {
	w.add(`"model":?,"stream":true`, a.wireModel())
	if a.SupportsUsageInStreaming {
		w.add(`"stream_options":{"include_usage":true}`)
	}
	if a.SupportsStore {
		w.add(`"store":false`)
	}
	if limit := a.outputCap(); limit > 0 {
		a.writeCap(w, a.capKey(), limit)
	}
	if a.PromptCacheKeyMode == "enabled" {
		w.addIfSet(`"prompt_cache_key":?`, a.cacheKey())
	}
	if a.vendor == "openai" {
		a.writeCacheOptions(w)
	}
	if !rawjson.IsNull(a.OpenRouterRouting) {
		w.add(`"provider":?`, []byte(a.OpenRouterRouting))
	}
	if a.Model.Reasoning {
		a.writeThinking(w)
	}
}

// thinkingFormats lists the values of compat.thinkingFormat.
const thinkingFormats = "openai openrouter deepseek together zai qwen qwen-chat-template chat-template string-thinking mistral baseten"

// writeThinking sets the thinking level in the server's own way.
func (a chatAPI) writeThinking(w *writer) {
	on := a.thinks()
	if budget := a.cappedBudget(); budget > 0 && a.ThinkingTokenBudgetField != "" {
		w.add(`?:?`, a.ThinkingTokenBudgetField, budget)
	}
	switch a.ThinkingFormat {
	case "openrouter":
		w.addIfSet(`"reasoning":{"effort":?}`, a.effort("none"))
		return
	case "string-thinking":
		w.addIfSet(`"thinking":?`, a.effort("none"))
		return
	case "qwen-chat-template":
		w.add(`"chat_template_kwargs":{"enable_thinking":?,"preserve_thinking":true}`, on)
		return
	case "chat-template":
		a.writeTemplateArguments(w, "chat_template_kwargs", a.ChatTemplateKwargs)
		return
	case "mistral":
		a.writeMistralThinking(w)
		return
	case "baseten":
		a.writeTemplateArguments(w, "chat_template_args", a.ChatTemplateArgs)
	case "deepseek", "zai":
		a.writeThinkingSwitch(w)
	case "together":
		w.add(`"reasoning":{"enabled":?}`, on)
	case "qwen":
		w.add(`"enable_thinking":?`, on)
	}
	if a.SupportsReasoningEffort && (on || a.ThinkingFormat == "openai" || a.ThinkingFormat == "baseten") {
		w.addIfSet(`"reasoning_effort":?`, a.effort(""))
	}
}

func (a chatAPI) cappedBudget() int {
	if !a.thinks() {
		return 0
	}
	return min(a.thinkingBudget(), cmp.Or(a.outputCap(), math.MaxInt)-minAnswerTokens)
}

func (a chatAPI) writeThinkingSwitch(w *writer) {
	switch {
	case a.thinks() && a.ThinkingFormat == "zai":
		w.add(`"thinking":{"type":"enabled","clear_thinking":false}`)
	case a.thinks():
		w.add(`"thinking":{"type":"enabled"}`)
	case a.turnsThinkingOff():
		w.add(`"thinking":{"type":"disabled"}`)
	}
}

// writeMistralThinking gives an effort to models that list their levels; the
// others only have a mode.
func (a chatAPI) writeMistralThinking(w *writer) {
	switch {
	case !a.thinks():
		w.addIfSet(`"reasoning_effort":?`, a.effort(""))
	case len(a.Model.ThinkingLevelMap) == 0:
		w.add(`"prompt_mode":"reasoning"`)
	default:
		w.add(`"reasoning_effort":?`, a.levelName(a.ThinkingLevel, "high"))
	}
}

// writeTemplateArguments sends chatTemplateKwargs, in which {"$var": NAME}
// stands for thinking.enabled, thinking.budget or thinking.effort.
func (a chatAPI) writeTemplateArguments(w *writer, field string, arguments []byte) {
	w.add(`?:{`, field)
	eachMember(arguments, func(name, value []byte) {
		switch key, variable := string(name), rawjson.StringAt(value, "$var"); {
		case variable == "":
			w.add(`?:?`, key, value)
		case !a.thinks() && rawjson.Bool(rawjson.Get(value, "omitWhenOff")):
		case variable == "thinking.enabled":
			w.add(`?:?`, key, a.thinks())
		case variable == "thinking.budget" && a.cappedBudget() > 0:
			w.add(`?:?`, key, a.cappedBudget())
		case variable != "thinking.budget" && a.effort("") != "":
			w.add(`?:?`, key, a.effort(""))
		}
	})
	w.add(`}`)
}
