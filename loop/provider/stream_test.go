package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"tau/loop"
	"tau/test/assert"
)

func chatDelta(delta string) string { return `{"choices":[{"delta":` + delta + `}]}` }

func chatCalls(calls string) string { return chatDelta(`{"tool_calls":[` + calls + `]}`) }

func chatEnd(reason string) string { return `{"choices":[{"finish_reason":"` + reason + `"}]}` }

func anthropicEnd(delta string) string {
	return `{"type":"message_delta","delta":` + delta + "}\n" + `{"type":"message_stop"}`
}

// outline describes a reply in a line. An id that the client made is "*".
func outline(m *loop.Message) string {
	parts := []string{string(m.StopReason)}
	for _, b := range m.Content {
		if strings.HasPrefix(b.ID, "call_") {
			b.ID = "*"
		}
		problem, _, _ := strings.Cut(b.ArgumentsError, ":")
		parts = append(parts, strings.Join(strings.Fields(fmt.Sprintln(b.Type, b.Text, b.ID, b.Name, string(b.Arguments), problem)), " "))
	}
	return strings.Join(parts, "; ")
}

func TestStreamQuirks(t *testing.T) {
	for _, test := range []struct {
		name         string
		format       wireFormat
		stream, want string
	}{
		{"every call has index 0", chat, eventsOf(
			chatCalls(`{"index":0,"id":"a","function":{"name":"f","arguments":"{\"n\":1}"}}`),
			chatCalls(`{"index":0,"id":"b","function":{"name":"g","arguments":"{"}}`),
			chatCalls(`{"index":0,"function":{"arguments":"}"}}`), chatEnd("stop")),
			`toolUse; toolCall a f {"n":1}; toolCall b g {}`},
		{"calls go by id", chat, eventsOf(
			chatCalls(`{"id":"a","function":{"name":"f","arguments":"{\"n\""}},{"id":"b","function":{"name":"g"}}`),
			chatCalls(`{"id":"a","function":{"arguments":":1}"}}`), chatEnd("tool_calls")),
			`toolUse; toolCall a f {"n":1}; toolCall b g {}`},
		{"ids missing or repeated", chat, eventsOf(
			chatCalls(`{"index":0,"id":"a","function":{"name":"f"}},{"index":1,"id":"a","function":{"name":"g"}},{"index":2,"function":{}}`), chatEnd("stop")),
			`toolUse; toolCall a f {}; toolCall * g {}; toolCall * {}`},
		{"the name comes late", chat, eventsOf(chatCalls(`{"index":0,"id":"a"}`), chatCalls(`{"index":0,"function":{"name":"f"}}`), chatEnd("stop")),
			`toolUse; toolCall a f {}`},
		{"unquoted arguments", chat, eventsOf(chatCalls(`{"id":"a","function":{"name":"f","arguments":{"n": 1}}}`), chatEnd("stop")),
			`toolUse; toolCall a f {"n":1}`},
		{"arguments in an array", chat, eventsOf(chatCalls(`{"id":"a","function":{"name":"f","arguments":"[1]"}}`), chatEnd("stop")),
			`toolUse; toolCall a f {} the arguments are not a JSON object`},
		{"unquoted arguments in an array", chat, eventsOf(chatCalls(`{"id":"a","function":{"name":"f","arguments":[1]}}`), chatEnd("stop")),
			`toolUse; toolCall a f {} the arguments are not a JSON object`},
		{"the limit cuts a call", chat, eventsOf(chatCalls(`{"id":"a","function":{"name":"f","arguments":"{\"path\":\"a"}}`), chatEnd("length")),
			`length; toolCall a f {} the arguments are not valid JSON`},
		{"tool_calls after none", chat, chat.begin("Hi") + eventsOf(chatEnd("tool_calls")), "stop; text Hi"},
		{"thinking in two fields", chat, eventsOf(chatDelta(`{"reasoning":"Hm","reasoning_content":"Hm"}`), chatEnd("stop")), "stop; thinking Hm"},
		{"a character in two halves", chat, chat.say(`a\ud83d`, `\uDE00b`), "stop; text a😀b"},
		{"line separators", chat, chat.say("a\u2028b"), "stop; text a b"},
		{"nulls", chat, eventsOf(`{"choices":null,"error":null}`, chatDelta(`null`), chatDelta(`{"content":null,"tool_calls":null}`)) + chat.say("Hi"), "stop; text Hi"},
		{"a cut after the finish", chat, chat.begin("Hi") + eventsOf(chatEnd("stop")) + `data: {"usage":{"pro`, "stop; text Hi"},

		{"length", anthropic, anthropic.begin("Hi") + eventsOf(anthropicEnd(`{"stop_reason":"max_tokens"}`)), "length; text Hi"},
		{"an unknown block", anthropic, eventsOf(`{"type":"content_block_start","index":7,"content_block":{"type":"server_tool_use"}}`,
			`{"type":"content_block_delta","index":7,"delta":{"partial_json":"{}"}}`) + anthropic.say("Hi"), "stop; text Hi"},
		{"whole arguments in a block that never stops", anthropic, eventsOf(
			`{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"a","name":"f","input":{"n":1}}}`, anthropic.close),
			`toolUse; toolCall a f {"n":1}`},
		{"whole arguments as a string", anthropic, eventsOf(
			`{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"a","name":"f","input":"{\"n\":1}"}}`, anthropic.close),
			`toolUse; toolCall a f {"n":1}`},

		{"length", responses, responses.begin("Hi") +
			eventsOf(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"}}}`), "length; text Hi"},
		{"overlapping items without an index", responses, eventsOf(
			`{"type":"response.output_item.added","item":{"id":"rs_1","type":"reasoning"}}`,
			`{"type":"response.reasoning_text.delta","item_id":"rs_1","delta":"Hm"}`,
			`{"type":"response.output_item.added","item":{"call_id":"fc_1","type":"function_call","name":"f"}}`,
			`{"type":"response.function_call_arguments.delta","item_id":"fc_1","delta":"{\"n\":1}"}`,
			`{"type":"response.output_item.done","item":{"id":"rs_1","type":"reasoning","content":[{"text":"Hm"}]}}`, responses.close),
			`toolUse; thinking Hm; toolCall fc_1 f {"n":1}`},
		{"items only at the end", responses, eventsOf(
			`{"type":"response.completed","response":{"output":[{"type":"message","content":[{"refusal":"No"}]}]}}`), "stop; text No"},

		{"length", gemini, gemini.begin("Hi") + eventsOf(`{"candidates":[{"finishReason":"MAX_TOKENS"}]}`), "length; text Hi"},
		{"a call without arguments, then text", gemini, eventsOf(
			`{"candidates":[{"content":{"parts":[{"functionCall":{"name":"f","id":"a"}},{"text":"Hi"}]}}]}`, gemini.close),
			"toolUse; toolCall a f {}; text Hi"},
	} {
		t.Run(test.format.name+"/"+test.name, func(t *testing.T) {
			got := mustAsk(t, newClient(), test.format.request(serve(t, stream(test.stream)).URL))
			assert.Equal(t, "reply", outline(got), test.want)
		})
	}
}

func TestFinishedItemReplacesItsDeltas(t *testing.T) {
	got, err := responses.decode(t.Context(), strings.NewReader(responses.begin("A long draft")+eventsOf(
		`{"type":"response.output_item.done","output_index":0,"item":{"type":"message","content":[{"text":"Final"}]}}`, responses.close)),
		func(loop.Delta) {})
	assert.Equal(t, "error", err, nil)
	assert.Equal(t, "reply", outline(got), "stop; text Final")
}

func TestCost(t *testing.T) {
	prices := loop.Prices{Input: 1e6, Output: 2e6, CacheRead: 3e6, CacheWrite: 4e6}
	tiered := prices
	tiered.Tiers = []loop.Prices{{InputTokensAbove: 129, Output: 1e6}, {InputTokensAbove: 50, Output: 5e6}, {InputTokensAbove: 130, Output: 9e6}}
	bill := func(usage string) string { return eventsOf(`{"usage":{"prompt_tokens":1,`+usage+`}}`) + chat.say("Hi") }
	for _, test := range []struct {
		name, provider string
		format         wireFormat
		stream         string
		prices         loop.Prices
		want           float64
	}{
		{"four rates", "", chat, chat.callTools(t), prices, 10 + 2*40 + 3*100 + 4*20},
		{"an hour's cache costs twice the input", "", anthropic, anthropic.callTools(t), prices, 10 + 2*40 + 3*100 + 4*12 + 2*8},
		{"the highest tier exceeded", "", responses, responses.callTools(t), tiered, 40},
		{"OpenRouter's bill", "openrouter", chat, bill(`"cost":0.25`), prices, 0.25},
		{"with one's own key", "openrouter", chat, bill(`"cost":0.25,"is_byok":true,"cost_details":{"upstream_inference_cost":2}`), prices, 2.25},
		{"another server's cost, in who knows what unit", "", chat, bill(`"cost":0.25`), prices, 1},
	} {
		req := test.format.request(serve(t, stream(test.stream)).URL)
		req.Model.Provider, req.Model.Cost = cmp.Or(test.provider, "test"), test.prices
		assert.Equal(t, test.name, mustAsk(t, newClient(), req).Usage.Cost.Total, test.want)
	}
}

func TestAbortStopsBetweenDeltas(t *testing.T) {
	eachFormat(t, func(t *testing.T, f wireFormat) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var last loop.DeltaType
		l := loop.Loop{Provider: newClient(), Request: *f.request(serve(t, stream(f.say("one", "two"))).URL)}
		l.Emit = func(event loop.Event) {
			if update, ok := event.(*loop.MessageUpdate); ok {
				last = update.Delta.Type
				if update.Text == "one" {
					cancel()
				}
			}
		}
		got, err := l.Ask(ctx)
		assert.Equal(t, "cancelled", errors.Is(err, context.Canceled), true)
		assert.Equal(t, "text", got.Text(), "one")
		assert.Equal(t, "the last delta", last, loop.TextEnd)
	})
}

// endless repeats its text for ever.
type endless struct {
	text   string
	offset int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.offset:])
	e.offset = (e.offset + n) % len(e.text)
	return n, nil
}

func TestEndlessReplyIsRefused(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	for _, test := range []struct {
		name                  string
		format                wireFormat
		start, repeated, want string
	}{
		{"data lines", chat, "", "data: " + long + "\n", "an event of over 16 MiB"},
		{"lines that are no events", chat, "", "nonsense\n", "did not answer with an event stream"},
		{"text", chat, "", chat.begin(long), "over 24 MiB"},
		{"reasoning details", chat, "", eventsOf(chatDelta(`{"reasoning_details":[{"type":"new","blob":"` + long + `"}]}`)), "over 24 MiB"},
		{"signature", anthropic, anthropic.begin(), eventsOf(`{"type":"content_block_delta","index":0,"delta":{"signature":"` + long + `"}}`), "over 24 MiB"},
		{"blocks", responses, "", responses.begin(), "4096 blocks"},
	} {
		t.Run(test.name, func(t *testing.T) {
			body := io.MultiReader(strings.NewReader(test.start), io.LimitReader(&endless{text: test.repeated}, 2*maxReplyBytes))
			_, err := test.format.decode(t.Context(), body, func(loop.Delta) {})
			assert.Equal(t, "retryable", failure(t, err, test.want).Retryable, false)
		})
	}
}

func TestReplay(t *testing.T) {
	req := anthropic.request(serve(t, stream(anthropic.callTools(t))).URL)
	recorded := mustAsk(t, newClient(), req)
	failed := &loop.Message{Role: loop.RoleAssistant, StopReason: loop.StopError, Content: []loop.Block{loop.Text("Lost")}}
	replay := NewReplay([]*loop.Message{loop.UserMessage("Hi"), failed, recorded})

	got := mustAsk(t, replay, req)
	assert.Equal(t, "reply", outline(got), outline(recorded))
	assert.Equal(t, "usage", *got.Usage, loop.Usage{Cost: loop.Cost{Free: true}})
	_, err := ask(t, replay, req)
	assert.Equal(t, "retryable", failure(t, err, "no more replies").Retryable, false)
}
