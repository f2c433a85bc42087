package provider

import (
	"strings"
	"testing"

	"tau/loop"
	"tau/test/assert"
	"tau/test/tautest"
)

// TestOptions asks with a tool turn behind it. A case has members of the model,
// and then what is wanted at paths of the body, or in headers after "@".
func TestOptions(t *testing.T) {
	type at = map[string]string // "" is absent
	for _, test := range []struct {
		format       wireFormat
		level, model string
		want         at
	}{
		{chat, "low", `"name":"defaults"`, at{"reasoning_effort": `"low"`, "store": "false", "stream_options.include_usage": "true",
			"max_completion_tokens": "32000", "messages.0.role": `"system"`, "tools.0.function.strict": "", "prompt_cache_key": "",
			"messages.2.reasoning_content": `"Two files to read."`, "messages.3.name": "", "@x-session-affinity": ""}},
		{chat, "off", `"name":"defaults"`, at{"reasoning_effort": ""}},
		{chat, "off", `"thinkingLevelMap":{"off":"none"}`, at{"reasoning_effort": `"none"`}},
		{chat, "xhigh", `"thinkingLevelMap":{"xhigh":"most"}`, at{"reasoning_effort": `"most"`}},
		{chat, "high", `"reasoning":false`, at{"reasoning_effort": ""}},
		{chat, "low", `"compat":{"supportsStore":false,"supportsReasoningEffort":false,"supportsUsageInStreaming":false,"unknown":1}`,
			at{"store": "", "reasoning_effort": "", "stream_options": ""}},
		{chat, "low", `"compat":{"maxTokensField":"max_tokens","supportsDeveloperRole":true,"supportsStrictMode":true,"requiresToolResultName":true}`,
			at{"max_tokens": "32000", "max_completion_tokens": "", "messages.0.role": `"developer"`, "tools.0.function.strict": "false", "messages.3.name": `"read"`}},
		{chat, "low", `"compat":{"requiresThinkingAsText":true,"requiresAssistantAfterToolResult":true}`,
			at{"messages.2.content": `"Two files to read.\n\nReading café 😀."`, "messages.2.reasoning_content": "", "messages.5.role": `"assistant"`}},
		{chat, "low", `"compat":{"sendSessionAffinityHeaders":true,"promptCacheKeyMode":"enabled","openRouterRouting":{"only":["a"]}}`,
			at{"@x-session-affinity": "session-1", "prompt_cache_key": `"session-1"`, "provider": `{"only":["a"]}`}},
		{chat, "low", `"compat":{"thinkingFormat":"qwen","thinkingTokenBudgetField":"budget"}`, at{"enable_thinking": "true", "budget": "2048"}},
		{chat, "off", `"compat":{"thinkingFormat":"string-thinking"}`, at{"thinking": `"none"`}},
		{chat, "low", `"compat":{"thinkingFormat":"chat-template","chatTemplateKwargs":{"a":1,"b":{"$var":"thinking.enabled"},"c":{"$var":"thinking.effort"},"d":{"$var":"thinking.budget"}}}`,
			at{"chat_template_kwargs": `{"a":1,"b":true,"c":"low","d":2048}`}},
		{chat, "off", `"compat":{"thinkingFormat":"chat-template","chatTemplateKwargs":{"a":{"$var":"thinking.enabled","omitWhenOff":true},"b":{"$var":"thinking.enabled"}}}`,
			at{"chat_template_kwargs": `{"b":false}`}},
		{chat, "low", `"provider":"openai"`, at{"messages.0.role": `"developer"`, "prompt_cache_key": `"session-1"`}},
		{chat, "low", `"provider":"openrouter"`, at{"reasoning": `{"effort":"low"}`, "reasoning_effort": "", "@x-session-id": "session-1"}},
		{chat, "off", `"provider":"openrouter"`, at{"reasoning": `{"effort":"none"}`}},
		{chat, "off", `"provider":"openrouter","thinkingLevelMap":{"off":null}`, at{"reasoning": ""}},
		{chat, "high", `"provider":"deepseek"`, at{"thinking.type": `"enabled"`, "reasoning_effort": `"high"`, "max_tokens": "32000", "store": "", "messages.2.reasoning_content": `""`}},
		{chat, "off", `"provider":"deepseek"`, at{"thinking.type": `"disabled"`, "reasoning_effort": ""}},
		{chat, "low", `"provider":"mistral"`, at{"prompt_mode": `"reasoning"`, "stream_options": "", "store": "", "@x-affinity": "session-1"}},
		{chat, "low", `"provider":"xai"`, at{"store": "", "reasoning_effort": ""}},
		{chat, "low", `"provider":"together"`, at{"reasoning.enabled": "true", "reasoning_effort": ""}},
		{chat, "low", `"provider":"zai"`, at{"thinking": `{"type":"enabled","clear_thinking":false}`}},
		{chat, "off", `"provider":"llama.cpp"`, at{"chat_template_kwargs": `{"enable_thinking":false,"preserve_thinking":true}`}},
		{chat, "off", `"provider":"ollama"`, at{"max_tokens": "32000"}},

		{anthropic, "medium", `"name":"defaults"`, at{"thinking.budget_tokens": "8192", "max_tokens": "32000", "tools.0.eager_input_streaming": "true",
			"tools.1.input_schema.type": `"object"`, "@anthropic-version": "2023-06-01", "@anthropic-beta": "interleaved-thinking-2025-05-14"}},
		{anthropic, "high", `"maxTokens":4096`, at{"thinking.budget_tokens": "3072", "max_tokens": "4096"}},
		{anthropic, "high", `"maxTokens":2000`, at{"thinking": "", "max_tokens": "2000"}},
		{anthropic, "off", `"maxTokens":0`, at{"thinking": `{"type":"disabled"}`, "max_tokens": "8192", "@anthropic-beta": ""}},
		{anthropic, "minimal", `"compat":{"forceAdaptiveThinking":true}`,
			at{"thinking": `{"type":"adaptive","display":"summarized"}`, "output_config.effort": `"low"`, "@anthropic-beta": ""}},
		{anthropic, "high", `"compat":{"supportsMidConvoEffort":true}`,
			at{"thinking.block_binding.prefix_mismatch_behavior": `"drop_block"`, "@anthropic-beta": "mid-conversation-output-config-2026-07-01,thinking-binding-controls-2026-08-01"}},
		{anthropic, "off", `"compat":{"supportsMidConvoEffort":true}`, at{"thinking": `{"type":"disabled"}`, "@anthropic-beta": ""}},
		{anthropic, "off", `"compat":{"supportsEagerToolInputStreaming":false,"supportsCacheControlOnTools":false}`,
			at{"tools.0.eager_input_streaming": "", "tools.1.cache_control": "", "@anthropic-beta": "fine-grained-tool-streaming-2025-05-14"}},

		{responses, "low", `"name":"defaults"`, at{"reasoning": `{"effort":"low","summary":"auto"}`, "include": `["reasoning.encrypted_content"]`,
			"store": "false", "prompt_cache_key": `"session-1"`, "input.0.role": `"developer"`, "tools.0.strict": "false", "@session-id": "session-1",
			"input.3.id": `"msg_1"`, "input.3.phase": `"commentary"`, "input.4.id": `"fc_1"`, "input.4.call_id": `"call_1"`}},
		{responses, "off", `"maxTokens":2`, at{"reasoning": `{"effort":"none"}`, "include": "", "max_output_tokens": "16"}},
		{responses, "off", `"reasoning":false,"compat":{"supportsMaxOutputTokens":false,"promptCacheKeyMode":"disabled"}`,
			at{"reasoning": "", "input.0.role": `"system"`, "max_output_tokens": "", "prompt_cache_key": ""}},

		{gemini, "low", `"name":"defaults"`, at{"generationConfig": `{"maxOutputTokens":32000,"thinkingConfig":{"includeThoughts":true,"thinkingLevel":"LOW"}}`,
			"contents.1.parts.2.thoughtSignature": `"SIGNED+call0"`, "contents.1.parts.3.thoughtSignature": ""}},
		{gemini, "off", `"thinkingLevelMap":{"off":null,"minimal":null}`, at{"generationConfig.thinkingConfig": `{"thinkingLevel":"LOW"}`}},
		{gemini, "high", `"id":"gemini-2.5-pro"`, at{"generationConfig.thinkingConfig.thinkingBudget": "32768"}},
		{gemini, "off", `"id":"gemini-2.5-flash"`, at{"generationConfig.thinkingConfig": `{"thinkingBudget":0}`}},
	} {
		t.Run(test.format.name+" "+test.level+" "+test.model, func(t *testing.T) {
			s := serve(t, stream(test.format.say("OK")))
			req := test.format.request(s.URL, toolTurn(t, test.format)...)
			req.ThinkingLevel = test.level
			tautest.Record("{"+test.model+"}").Decode(t, req.Model)
			mustAsk(t, newClient(), req)
			for path, want := range test.want {
				got := s.last().body.Get(path).String()
				if name, isHeader := strings.CutPrefix(path, "@"); isHeader {
					got = s.last().Header.Get(name)
				}
				assert.Equal(t, path, got, want)
			}
		})
	}
}

func TestSwitchesForOddHistories(t *testing.T) {
	withCompat := func(f wireFormat, compat string, content ...loop.Block) *loop.Request {
		reply := &loop.Message{Role: loop.RoleAssistant, API: f.api, Provider: "test", Model: f.modelID, Content: content}
		req := f.request("", loop.UserMessage("Hi"), reply, resultOf(loop.Block{ID: "a"}))
		req.Model.Compat, req.Tools, req.System = []byte(compat), nil, ""
		return req
	}
	call := loop.Block{Type: loop.BlockToolCall, ID: "a", Name: "now"}
	unsigned := loop.Block{Type: loop.BlockThinking, Text: "Hm"}
	detailed := loop.Block{Type: loop.BlockThinking, Text: "Hm", Signature: `[{"type":"reasoning.encrypted","data":"x"}]`}
	for _, test := range []struct {
		req        *loop.Request
		path, want string
	}{
		{withCompat(chat, "", call), "messages.1.content", "null"},
		{withCompat(chat, `{"requiresNonNullAssistantContent":true}`, call), "messages.1.content", `""`},
		{withCompat(chat, "", call), "tools", ""},
		{withCompat(chat, `{"requiresToolsWithToolHistory":true}`, call), "tools", "[]"},
		{withCompat(chat, "", detailed, call), "messages.1.reasoning_details", detailed.Signature},
		{withCompat(anthropic, "", unsigned, call), "messages.1.content.0", `{"type":"text","text":"Hm"}`},
		{withCompat(anthropic, `{"allowEmptySignature":true}`, unsigned, call), "messages.1.content.0", `{"type":"thinking","thinking":"Hm","signature":""}`},
	} {
		assert.Equal(t, string(test.req.Model.Compat)+test.path, encoded(t, newClient(), test.req).Get(test.path).String(), test.want)
	}

	req := withCompat(chat, `{"supportsFinishReason":false}`)
	req.Model.BaseURL = serve(t, stream(chat.begin("Hi")+eventsOf("[DONE]"))).URL
	assert.Equal(t, "a reply without a finish reason", outline(mustAsk(t, newClient(), req)), "stop; text Hi")
}

func TestAnthropicGetsNoAlternativesAtASchemasRoot(t *testing.T) {
	req := anthropic.request("")
	req.Tools[0].Parameters = []byte("{\n\"anyOf\": [{}],\n\"properties\": {\"a\":{\"anyOf\":[]}}}")
	assert.Equal(t, "schema", sent(t, newClient(), anthropic, req).Get("tools.0.input_schema").String(), `{"type":"object","properties":{"a":{"anyOf":[]}}}`)
}

func TestVendorIsKnownByItsDomain(t *testing.T) {
	for address, want := range map[string]string{
		"https://API.deepseek.com:443":      "deepseek",
		"https://api.x.ai/v1":               "xai",
		"https://deepseek.com.example/v1":   "mine",
		"https://example.com/openrouter.ai": "mine",
	} {
		assert.Equal(t, address, vendorOf(&loop.Model{Provider: "mine", BaseURL: address}), want)
	}
}

func TestOutputCapFitsTheWindow(t *testing.T) {
	for _, test := range []struct{ input, asked, least, limit int }{
		{input: 100, least: 32_000, limit: 32_000},
		{input: 100, asked: 500, least: 500, limit: 500},
		{input: 100, asked: 50_000, least: 32_000, limit: 32_000},
		{input: 180_000, least: 15_000, limit: 20_000 - windowMargin},
		{input: 199_000, least: minAnswerTokens, limit: minAnswerTokens},
	} {
		history := toolTurn(t, chat)
		history[1].Usage.Input, history[2].Content = test.input, nil
		req := chat.request("", history...)
		req.MaxTokens = test.asked
		if got := encoded(t, newClient(), req).Int("max_completion_tokens"); got < test.least || got > test.limit {
			t.Errorf("%+v: the cap is %d", test, got)
		}
	}
}
