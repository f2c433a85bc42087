package provider

import (
	"strings"
	"testing"

	"tau/loop"
	"tau/test/assert"
	"tau/test/tautest"
)

func TestThinkingInTagsIsAThinkingBlock(t *testing.T) {
	for content, want := range map[string]string{
		"<think>a < b</think>\n\nYes </think>": "thinking:a < b text:Yes </think>",
		"\n<thinking>Hm</thinking>Yes":         "thinking:Hm text:Yes",
		"<think></think>Yes":                   "thinking: text:Yes",
		"<think>Never closed</thi":             "thinking:Never closed</thi",
		"Use <think>a</think> tags":            "text:Use <think>a</think> tags",
		" <thin>ice":                           "text: <thin>ice",
		"<th":                                  "text:<th",
	} {
		for size := 1; size <= len(content); size++ {
			var events []string
			for i := 0; i < len(content); i += size {
				events = append(events, chatDelta(`{"content":`+toJSON(content[i:min(i+size, len(content))])+`}`))
			}
			log := deltaLog{t: t}
			reply, err := chat.decode(t.Context(), strings.NewReader(eventsOf(events...)+eventsOf(chat.close)), log.emit)
			var got []string
			for i, block := range reply.Content {
				got = append(got, string(block.Type)+":"+block.Text)
				assert.Equal(t, "the deltas", string(log.texts[i]), block.Text)
			}
			assert.Equal(t, "the error", err, nil)
			assert.Equal(t, content, strings.Join(got, " "), want)
		}
	}

	const tagged = `{"content":"<think>Hm</think>\n\nYes"}`
	req := chat.request("")
	req.Messages = append(req.Messages, decodeChat(t, req, tagged))
	assert.Equal(t, "sent back", encoded(t, newClient(), req).Text("messages.2.content"), "<think>Hm</think>\n\nYes")
	req.Model.Reasoning = false
	assert.Equal(t, "from a model that does not think", decodeChat(t, req, tagged).Text(), "<think>Hm</think>\n\nYes")
}

func TestChatCallKeepsGeminisSignature(t *testing.T) {
	const path = "messages.2.tool_calls.0.extra_content.google.thought_signature"
	req := chat.request("")
	req.Messages = append(req.Messages, decodeChat(t, req,
		`{"tool_calls":[{"id":"x","function":{"name":"now"},"extra_content":{"google":{"thought_signature":"SIGNED"}}}]}`))
	assert.Equal(t, "to the model that signed", encoded(t, newClient(), req).Text(path), "SIGNED")
	req.Model.ID = "another"
	assert.Equal(t, "to another", encoded(t, newClient(), req).Text(path), "")

	unsigned := func(body tautest.Record) bool { return body.Text(path) == "" }
	r := newFussyRig(t, chat, 400, complaint("Function call is missing a thought_signature in functionCall parts."), unsigned)
	r.learns("stand-in", req.Messages[0], &loop.Message{Role: loop.RoleAssistant, Content: req.Messages[1].Content})
}

func TestSamplingParamsAreSent(t *testing.T) {
	eachFormat(t, func(t *testing.T, f wireFormat) {
		req := f.request("")
		req.Model.Compat = []byte("{\"samplingParams\": {\"temperature\": 0.2, \"stop\": [\n\"a\"], \"store\": true}}")
		body := encoded(t, newClient(), req)
		expectCount(t, body, `"store"`, 1)
		if f.api == APIGemini {
			body = body.Get("generationConfig")
		}
		assert.Equal(t, "temperature", body.Get("temperature").String(), "0.2")
		assert.Equal(t, "store", body.Bool("store"), true)

		for params, want := range map[string]string{`[1]`: "must be a JSON object", `{"stream":false}`: `cannot set "stream"`} {
			req.Model.Compat = []byte(`{"samplingParams":` + params + `}`)
			_, err := ask(t, newClient(), req)
			failure(t, err, want)
		}
	})
}

func TestOneOffRequestWritesNoCache(t *testing.T) {
	for _, f := range []wireFormat{anthropic, chat, responses} {
		req := f.request("")
		req.Model.Compat = []byte(`{"cacheControlFormat":"anthropic","supportsExplicitPromptCacheMode":true}`)
		req.OneOff = true
		body := encoded(t, &Client{LongCache: true}, req)
		expectCount(t, body, "cache_control", 0)
		expectCount(t, body, "ttl", 0)
		assert.Equal(t, "explicit mode", body.Text("prompt_cache_options.mode") == "explicit", f.api == APIResponses)
	}
}

func TestGeminiProGetsTheLeastBudgetThatItAllows(t *testing.T) {
	req := gemini.request("")
	req.Model.ID = "gemini-2.5-pro"
	for _, level := range []string{"off", "low"} {
		req.ThinkingLevel = level
		body := encoded(t, &Client{ThinkingBudgets: map[string]int{"low": 0}}, req)
		assert.Equal(t, level, body.Int("generationConfig.thinkingConfig.thinkingBudget"), 128)
	}
}

func TestServiceTierSetsThePrice(t *testing.T) {
	for tier, want := range map[string]float64{"default": 4, "priority": 8, "flex": 2} {
		for f, end := range map[*wireFormat]string{
			&chat:      `{"choices":[{"finish_reason":"stop"}],"usage":{"prompt_tokens":1000000},"service_tier":"` + tier + `"}`,
			&responses: `{"type":"response.completed","response":{"usage":{"input_tokens":1000000},"service_tier":"` + tier + `"}}`,
		} {
			req := f.request(serve(t, stream(f.begin("Hi")+eventsOf(end))).URL)
			req.Model.Cost.Input = 4
			assert.Equal(t, f.name+" "+tier, mustAsk(t, newClient(), req).Usage.Cost.Total, want)
		}
	}
}

func TestAToolNameMayComeInPieces(t *testing.T) {
	for _, test := range []struct{ place, pieces, want string }{
		{`"index":0,`, "re ad", "read"},
		{`"index":0,`, "r e a d", "read"},
		{`"index":0,`, "re rea read", "read"},
		{`"index":0,`, "read read", "read"},
		{`"index":0,`, "unknown read", "read"},
		{`"index":0,"id":"a",`, "n ow", "now"},
		{`"id":"a",`, "n ow", "now"},
		{``, "re ad", "read"},
		{``, "now read", "now read"},
	} {
		var deltas, got []string
		for piece := range strings.FieldsSeq(test.pieces) {
			deltas = append(deltas, chatDelta(`{"tool_calls":[{`+test.place+`"function":{"name":"`+piece+`"}}]}`))
		}
		reply, err := chat.decode(t.Context(), strings.NewReader(eventsOf(deltas...)+eventsOf(chat.close)), nil)
		assert.NoError(t, err)
		for _, call := range reply.ToolCalls() {
			got = append(got, call.Name)
		}
		assert.Equal(t, test.place+test.pieces, strings.Join(got, " "), test.want)
	}
}

func geminiHop(text, token string) string {
	return gemini.begin(text) + eventsOf(`{"candidates":[{"finishReason":"CONTINUATION","continuationToken":"`+token+`"}],`+
		`"usageMetadata":{"promptTokenCount":100,"candidatesTokenCount":10}}`)
}

func TestGeminiGoesOnFromItsContinuationToken(t *testing.T) {
	end := eventsOf(`{"candidates":[{"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":120,"candidatesTokenCount":5}}`)
	s := serve(t, stream(geminiHop("One, ", "t1")), stream(geminiHop("two, ", "t2")), stream(gemini.begin("three")+end))
	req := gemini.request(s.URL)
	req.Model.Cost = loop.Prices{Input: 1e6, Output: 1e6}
	reply := mustAsk(t, newClient(), req)
	assert.Same(t, reply.Text(), "One, two, three")
	assert.Same(t, reply.StopReason, loop.StopDone)
	assert.Equal(t, "the context", [3]int{reply.Usage.Input, reply.Usage.Output, reply.Usage.TotalTokens}, [3]int{100, 25, 125})
	assert.Equal(t, "the bill", reply.Usage.Cost.Total, 345.0)
	for i, token := range []string{"", "t1", "t2"} {
		body := s.all()[i].body
		assert.Same(t, body.Text("continuationToken"), token)
		assert.Same(t, body.Get("contents"), s.all()[0].body.Get("contents"))
	}

	s = serve(t, stream(geminiHop("Stuck", "t1")))
	assert.Equal(t, "with the same token again", mustAsk(t, newClient(), gemini.request(s.URL)).StopReason, loop.StopLength)
	assert.Same(t, len(s.all()), 2)
}

func TestGeminisBrokenCallsAreRetried(t *testing.T) {
	for _, reason := range []string{"UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "MALFORMED_FUNCTION_CALL"} {
		_, err := gemini.decode(t.Context(), strings.NewReader(eventsOf(`{"candidates":[{"finishReason":"`+reason+`"}]}`)), nil)
		assert.Equal(t, reason, verdict(failure(t, err, reason)), "retry")
	}
}
