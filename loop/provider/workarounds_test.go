package provider

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"tau/loop"
	"tau/test/assert"
	"tau/test/tautest"
)

// A fussyRig is a client, and a server that refuses the requests that break its rule.
type fussyRig struct {
	*server
	t        *testing.T
	client   *Client
	req      *loop.Request
	warnings []string
	refused  int
}

func newFussyRig(t *testing.T, f wireFormat, status int, body string, breaks func(tautest.Record) bool) *fussyRig {
	r := &fussyRig{t: t, client: newClient()}
	r.client.Warn = func(text string) { r.warnings = append(r.warnings, text) }
	r.server = serve(t, func(w http.ResponseWriter, request *http.Request) {
		if breaks(r.last().body) {
			r.refused++
			respond(status, body)(w, request)
		} else {
			stream(f.say("OK"))(w, request)
		}
	})
	r.req = f.request(r.URL)
	r.req.Messages = nil
	return r
}

// say adds messages, and then the reply to them.
func (r *fussyRig) say(messages ...*loop.Message) {
	r.t.Helper()
	for _, m := range messages {
		m.Timestamp = int64(len(r.req.Messages))
		r.req.Messages = append(r.req.Messages, m)
	}
	r.req.Messages = append(r.req.Messages, mustAsk(r.t, r.client, r.req))
}

// learns checks that the messages get an answer, and the next one too without a refusal.
func (r *fussyRig) learns(warning string, messages ...*loop.Message) {
	r.t.Helper()
	r.say(messages...)
	refused := r.refused
	r.say(loop.UserMessage("More"))
	if refused == 0 || r.refused != refused {
		r.t.Errorf("%d refusals, and then %d", refused, r.refused-refused)
	}
	if len(r.warnings) != 1 || !strings.Contains(r.warnings[0], warning) {
		r.t.Errorf("got the warnings %q, want one with %q", r.warnings, warning)
	}
}

func holds(path string) func(tautest.Record) bool {
	return func(body tautest.Record) bool { return body.Get(path).String() != "" }
}

func capOf(body tautest.Record) int {
	return cmp.Or(body.Int("max_tokens"), body.Int("max_completion_tokens"), body.Int("max_output_tokens"),
		body.Int("generationConfig.maxOutputTokens"))
}

func TestRefusedCapIsLowered(t *testing.T) {
	for _, test := range []struct {
		status       int
		body         string
		least, limit int
	}{
		{413, `{"error":{"message":"Request too large for model llama-3-70b-8192 on tokens per minute (TPM): Limit 8000, Requested 32100, please reduce your message size","code":"rate_limit_exceeded"}}`, 6500, 7900},
		{429, complaint("Request too large on tokens per min (TPM): Limit 30000, Requested 32000. The input or output tokens must be reduced"), 25000, 29900},
		{402, complaint("This request requires more credits, or fewer max_tokens. You requested up to 32000 tokens, but can only afford 1200."), 1000, 1200},
		{413, complaint("The estimated number of input and maximum output tokens (32100) exceeded this model context window limit (16384)."), 13000, 16284},
		{402, complaint("can only afford 300"), 250, 300},
		{429, complaint("Too large on output tokens per minute (OTPM): Limit 3000, Requested 32000"), 3000, 3000},
		{400, complaint("max_tokens is too large: 32000. This model supports at most 16384 completion tokens, whereas you provided 32000."), 16384, 16384},
		{400, complaint("max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens for claude-3-5-20241022"), 8192, 8192},
		{400, complaint("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]"), 8192, 8192},
		{400, complaint("Range of max_tokens should be [1,8192]"), 8192, 8192},
		{400, complaint("`max_tokens` must be less than or equal to `8192`, the maximum value for `max_tokens` is less than the `context_window` for this model"), 7000, 8192},
		{400, complaint("it has a maxOutputTokens value of 32000 but the supported range is from 1 (inclusive) to 8193 (exclusive)"), 8192, 8192},
		{422, complaint("max_tokens: Input should be less than or equal to 4096"), 4096, 4096},
		{400, complaint("This model's maximum context length is 16384 tokens. However, you requested 32100 tokens (100 in the messages, 32000 in the completion)."), 13000, 16284},
		{400, complaint("input length and `max_tokens` exceed context limit: 100 + 32000 > 20000"), 17000, 19900},
		{400, complaint("'max_tokens' is too large: 32000. This model's maximum context length is 8192 tokens and your request has 100 input tokens (32000 > 8192 - 100)."), 6500, 8092},
		{400, complaint("This model's maximum context length is 32768 tokens. However, you requested 32000 output tokens and your prompt contains at least 769 input tokens, for a total of at least 32769 tokens."), 8000, 31999},
		{422, complaint("Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8193. Given: 100 `inputs` tokens and 32000 `max_new_tokens`"), 6500, 8093},
	} {
		eachFormat(t, func(t *testing.T, f wireFormat) {
			t.Log(test.body)
			r := newFussyRig(t, f, test.status, test.body, func(body tautest.Record) bool { return capOf(body) > test.limit })
			r.learns("output cap", loop.UserMessage("Hi"))
			if got := capOf(r.last().body); got < test.least {
				t.Errorf("the cap fell to %d", got)
			}
		})
	}
}

func TestCapIsLeftAloneWhenTheInputIsTheCause(t *testing.T) {
	for _, test := range []struct {
		status        int
		body, verdict string
	}{
		{400, complaint("This model's maximum context length is 8192 tokens."), "overflow"},
		{400, complaint("This model's maximum context length is 8192 tokens. However, you requested 41000 tokens (9000 in the messages, 32000 in the completion)."), "overflow"},
		{413, `{"error":{"message":"tokens per minute (TPM): Limit 8000, Requested 9000","code":"rate_limit_exceeded"}}`, "overflow"},
		{429, complaint("Request too large on tokens per min (TPM): Limit 8000, Requested 9000"), "overflow"},
		{429, complaint("Rate limit reached on tokens per min: Limit 60000, Used 50000, Requested 32100"), "retry"},
		{429, complaint("This request would exceed the rate limit of 8,000 output tokens per minute"), "retry"},
		{402, complaint("You can only afford 3"), "fatal"},
		{402, complaint("Insufficient credits"), "fatal"},
	} {
		s := serve(t, respond(test.status, test.body))
		_, err := ask(t, newClient(), chat.request(s.URL))
		assert.Equal(t, test.body, verdict(failure(t, err, "")), test.verdict)
		assert.Equal(t, "requests after "+test.body, len(s.all()), 1)
	}
}

func TestRefusedFieldIsLeftOut(t *testing.T) {
	for _, test := range []struct {
		format           wireFormat
		body, path, kept string
	}{
		{chat, complaint("Unrecognized request argument supplied: store"), "store", "stream_options"},
		{chat, complaint(`Invalid JSON payload received. Unknown name "store": Cannot find field.`), "store", "reasoning_effort"},
		{chat, complaint("property 'store' is unsupported"), "store", "stream_options"},
		{chat, `{"detail":[{"type":"extra_forbidden","loc":["body","stream_options"],"msg":"Extra inputs are not permitted","input":{"include_usage":true}}]}`, "stream_options", "store"},
		{chat, complaint("This model does not support parameter reasoningEffort."), "reasoning_effort", "store"},
		{chat, complaint(`"llama3" does not support thinking`), "reasoning_effort", "store"},
		{chat, complaint("Unsupported parameter: 'max_completion_tokens' (error 1210)"), "max_completion_tokens", "max_tokens"},
		{chat, complaint("'messages.2' : property 'reasoning_content' is unsupported"), "messages.2.reasoning_content", "reasoning_effort"},
		{responses, `{"error":{"message":"Your organization must be verified to generate reasoning summaries.","param":"reasoning.summary","code":"unsupported_value"}}`, "reasoning.summary", "reasoning.effort"},
		{responses, complaint("Your organization must be verified to generate reasoning summaries."), "reasoning.summary", "reasoning.effort"},
		{responses, complaint("Unsupported parameter: 'reasoning.summary' is not supported with this model."), "reasoning.summary", "reasoning.effort"},
		{responses, `{"detail":"Unsupported parameter: max_output_tokens"}`, "max_output_tokens", "store"},
		{responses, complaint("Unknown parameter: 'prompt_cache_key'."), "prompt_cache_key", "include"},
		{responses, `{"error":{"message":"Encrypted content is not supported with this model.","param":"include"}}`, "include", "reasoning"},
		{responses, complaint("Unknown parameter: 'tools[0].strict'."), "tools.0.strict", "store"},
		{anthropic, complaint("tools.0.custom.eager_input_streaming: Extra inputs are not permitted"), "tools.0.eager_input_streaming", "thinking"},
		{anthropic, complaint("thinking.enabled.display: Extra inputs are not permitted"), "thinking.display", "thinking.budget_tokens"},
		{anthropic, complaint("system.0.cache_control: Extra inputs are not permitted"), "system.0.cache_control", "thinking"},
		{gemini, complaint("Thinking level is not supported for this model."), "generationConfig.thinkingConfig.thinkingLevel", "generationConfig.maxOutputTokens"},
		{gemini, complaint(`Unknown name "thinkingConfig" at 'generation_config': Cannot find field.`), "generationConfig.thinkingConfig", "generationConfig.maxOutputTokens"},
	} {
		t.Run(test.path, func(t *testing.T) {
			t.Log(test.body)
			r := newFussyRig(t, test.format, 400, test.body, holds(test.path))
			r.learns("the field", toolTurn(t, test.format)...)
			assert.Equal(t, test.kept+" is kept", holds(test.kept)(r.last().body), true)
			assert.Equal(t, "refusals", r.refused, 1)
		})
	}
}

func TestWorkaroundsAreForOneServerAndModel(t *testing.T) {
	r := newFussyRig(t, chat, 400, complaint("Unsupported value: 'reasoning_effort' does not support 'medium'"),
		func(body tautest.Record) bool {
			return body.Text("model") == "m" && body.Text("reasoning_effort") == "medium"
		})
	r.learns("reasoning_effort", loop.UserMessage("Hi"))

	other := serve(t, stream(chat.say("OK")))
	mustAsk(t, r.client, chat.request(other.URL))
	assert.Equal(t, "at another server", other.last().body.Text("reasoning_effort"), "medium")
	r.req.ThinkingLevel = "high"
	r.say(loop.UserMessage("Harder"))
	assert.Equal(t, "at another level", r.last().body.Text("reasoning_effort"), "high")
	r.req.ThinkingLevel = "medium"
	r.req.Model.ID = "another"
	r.say(loop.UserMessage("And you?"))
	assert.Equal(t, "for another model", r.last().body.Text("reasoning_effort"), "medium")
}

func TestOtherRefusalsChangeNothing(t *testing.T) {
	for _, message := range []string{
		"The model `store-1` does not exist",
		"The vector store could not be found",
		"Messages must include a user turn",
		"Unknown parameter: 'top_k'",
		"Unknown field 'provider'",
		"Invalid value for 'model'",
		"Streaming is not supported: 'stream' must be false",
		"Invalid schema for function 'read': 'type' is missing",
		"Your request was flagged by the moderation system",
		"out of cheese",
	} {
		eachFormat(t, func(t *testing.T, f wireFormat) {
			s := serve(t, respond(400, complaint(message)))
			req := f.request(s.URL, loop.UserMessage("Look", image()))
			req.Model.Compat = []byte(`{"samplingParams":{"top_k":5},"openRouterRouting":{"zdr":true}}`)
			_, err := ask(t, newClient(), req)
			failure(t, err, message)
			assert.Equal(t, "requests after "+message, len(s.all()), 1)
		})
	}
}

func TestChangesThatDoNotHelpAreForgotten(t *testing.T) {
	for _, message := range []string{"Bad Request", "Could not process image", "Unknown field 'store'", "Range of max_tokens should be [1, 8192]", "roles must alternate"} {
		refusing := true
		r := newFussyRig(t, chat, 400, complaint(message), func(tautest.Record) bool { return refusing })
		r.req.Messages = []*loop.Message{loop.UserMessage("Look", image()), loop.UserMessage("Again")}
		_, err := ask(t, r.client, r.req)
		failure(t, err, message)
		if r.refused < 2 || r.refused > 6 {
			t.Errorf("%q: %d requests", message, r.refused)
		}
		refusing = false
		mustAsk(t, r.client, r.req)
		assert.Equal(t, "the next request", string(r.last().body), string(r.all()[0].body))
		assert.Equal(t, "warnings", len(r.warnings), 0)
	}
}

func picture(data string) *loop.Message {
	return loop.UserMessage("Look", loop.Block{Type: loop.BlockImage, MimeType: "image/png", Data: data})
}

func TestRefusedImageGetsANote(t *testing.T) {
	for _, test := range []struct {
		status int
		body   string
	}{
		{400, complaint("Could not process image")},
		{400, complaint("messages.1.content.0.image.source.base64: image exceeds 5 MB maximum: 6000000 bytes > 5242880 bytes")},
		{400, complaint("At least one of the image dimensions exceed max allowed size: 8000 pixels")},
		{400, complaint("You uploaded an unsupported image. Please make sure your image has one of the following formats: ['png']")},
		{400, complaint("Unable to process input image. Please retry")},
		{400, complaint("Request contains an invalid argument.")},
		{400, ""},
		{415, complaint("Unsupported MIME type")},
		{500, complaint("Failed to load image or audio file")},
	} {
		eachFormat(t, func(t *testing.T, f wireFormat) {
			t.Log(test.body)
			r := newFussyRig(t, f, test.status, test.body, func(body tautest.Record) bool { return strings.Contains(string(body), "QkFE") })
			r.say(picture("R09PRDE="))
			r.learns("images", picture("QkFE"))
			r.say(picture("R09PRDI="))
			expectCount(t, r.last().body, "R09PRDI=", 1)
			expectCount(t, r.last().body, imageRefused, 2)
			assert.Equal(t, "the transcript", r.req.Messages[2].Content[1].Data, "QkFE")
		})
	}
}

func TestImagesAreSuspectedAtTheSecondRefusalInAnyWords(t *testing.T) {
	r := newFussyRig(t, chat, 400, complaint("Bild nicht lesbar"), func(body tautest.Record) bool { return strings.Contains(string(body), "QkFE") })
	r.req.Messages = []*loop.Message{picture("QkFE")}
	failed, err := ask(t, r.client, r.req)
	failed.StopReason = loop.StopError
	failed.ErrorMessage = failure(t, err, "Bild").Message
	r.learns("images", failed, loop.UserMessage("Again"))
}

func TestNearTheWindowImagesAreBlamedWhereCompactionWouldNotHelp(t *testing.T) {
	long := loop.UserMessage(strings.Repeat("word", 6000))
	history := []*loop.Message{long, {Role: loop.RoleAssistant, Content: []loop.Block{loop.Text("Yes")}}}
	const vague = "Request contains an invalid argument."
	hasBadImage := func(body tautest.Record) bool { return strings.Contains(string(body), "QkFE") }
	newRig := func(words string, refuses func(tautest.Record) bool, messages ...*loop.Message) *fussyRig {
		r := newFussyRig(t, chat, 400, complaint(words), refuses)
		r.req.Model.ContextWindow = 10_000
		r.req.Messages = slices.Clone(messages)
		return r
	}
	newRig(vague, hasBadImage, long).learns("images", picture("QkFE"))
	newRig("The image is too large", hasBadImage, history...).learns("images", picture("QkFE"))

	// Otherwise a compaction comes first, and an image that was not at fault stays.
	for _, messages := range [][]*loop.Message{history, {long}} {
		r := newRig(vague, func(body tautest.Record) bool { return len(body) > 20_000 }, append(messages, picture("QkFE"))...)
		_, err := ask(t, r.client, r.req)
		assert.Equal(t, "the verdict", verdict(failure(t, err, vague)), "overflow")
		r.req.Messages = r.req.Messages[len(messages):]
		mustAsk(t, r.client, r.req)
		expectCount(t, r.last().body, "QkFE", 1)
	}
}

func TestCapThatCreditSetIsTriedAnewOnceItCutsAReply(t *testing.T) {
	s := serve(t, respond(402, complaint("can only afford 300")), stream(chat.begin("Hi")+eventsOf(chatEnd("length"))), stream(chat.say("OK")))
	client := newClient()
	mustAsk(t, client, chat.request(s.URL))
	mustAsk(t, client, chat.request(s.URL))
	assert.Equal(t, "the cap", capOf(s.last().body), capOf(s.all()[0].body))
}

func TestOldImagesMakeWayForNewOnes(t *testing.T) {
	for _, test := range []struct {
		status         int
		message        string
		limit, refused int
	}{
		{400, "request contains 4 images, exceeding the maximum of 3 allowed per request", 3, 1},
		{400, "Too much media: 0 document pages + 4 images > 3", 3, 1},
		{400, "At most 1 image(s) may be provided in one request.", 1, 1},
		{400, "Too many images provided. This model supports up to 3 images", 3, 1},
		{400, "Too many images", 3, 1},
		{413, "Request exceeds the maximum size", 3, 2},
	} {
		r := newFussyRig(t, chat, test.status, complaint(test.message), func(body tautest.Record) bool {
			return strings.Count(string(body), "base64,") > test.limit
		})
		for i := range 9 {
			data := fmt.Sprint(strings.Repeat("A", 4000), i)
			r.say(picture(data))
			expectCount(t, r.last().body, data, 1)
		}
		assert.Equal(t, "refusals with "+test.message, r.refused, test.refused)
	}
}

func TestServerThatSeesNoImagesGetsNoMore(t *testing.T) {
	for message, status := range map[string]int{
		"image input is not supported - hint: you may need to provide the mmproj": 500,
		"No endpoints found that support image input":                             404,
		"unknown variant `image_url`, expected `text`":                            400,
	} {
		r := newFussyRig(t, chat, status, complaint(message), func(body tautest.Record) bool { return strings.Contains(string(body), "base64,") })
		r.learns("images", picture("QQ=="))
		r.say(picture("Qg=="))
		assert.Equal(t, message, r.refused, 1)
	}
}

func TestNeighboursAreJoinedOnceRefused(t *testing.T) {
	repeatsARole := func(body tautest.Record) bool {
		previous := ""
		for i := 0; ; i++ {
			role := cmp.Or(body.Text(fmt.Sprint("messages.", i, ".role")), body.Text(fmt.Sprint("contents.", i, ".role")))
			if role == "" || role == "user" && (previous == "user" || previous == "tool") {
				return role != ""
			}
			previous = role
		}
	}
	for message, status := range map[string]int{
		"Jinja Exception: Conversation roles must alternate user/assistant/user/assistant/...": 500,
		`messages: roles must alternate between "user" and "assistant"`:                        400,
		"This model does not support successive user or assistant messages":                    400,
		"Unexpected role 'user' after role 'tool'":                                             400,
	} {
		for _, f := range []wireFormat{chat, anthropic, gemini} {
			t.Log(f.name, message)
			r := newFussyRig(t, f, status, complaint(message), repeatsARole)
			r.req.Model.Input = []string{"text"}
			summary := &loop.Message{Role: loop.RoleCompactionSummary, Summary: "SUMMARY"}
			aborted := &loop.Message{Role: loop.RoleAssistant, StopReason: loop.StopAborted}
			history := append([]*loop.Message{summary}, toolTurn(t, f)...)
			r.learns("joined", append(history, loop.UserMessage("FIRST"), aborted, loop.UserMessage("SECOND"))...)
			expectCount(t, r.last().body, `FIRST\n\nSECOND`, 1)
			expectCount(t, r.last().body, "SUMMARY", 1)
			assert.Equal(t, "the rules broken", f.check(r.last().body), nil)
		}
	}
}

func TestRefusedSystemRoleIsRenamed(t *testing.T) {
	first := func(role string) func(tautest.Record) bool {
		return func(body tautest.Record) bool { return body.Text("messages.0.role") == role }
	}
	r := newFussyRig(t, chat, 400, complaint("unknown variant `developer`, expected one of `system`, `user`"), first("developer"))
	r.req.Model.Compat = []byte(`{"supportsDeveloperRole":true}`)
	r.learns("developer", loop.UserMessage("Hi"))
	assert.Equal(t, "the role", r.last().body.Text("messages.0.role"), "system")

	r = newFussyRig(t, chat, 400, complaint("System role not supported"), first("system"))
	r.learns("system prompt", loop.UserMessage("Hi"))
	assert.Equal(t, "the first message", r.last().body.Text("messages.0.content"), "Be brief.\n\nHi")
}

func TestRefusedRequestCountsTowardTheCost(t *testing.T) {
	usage := eventsOf(`{"usage":{"prompt_tokens":1000000}}`)
	s := serve(t, stream(usage+eventsOf(complaint("Unknown field 'store'"))), stream(usage+chat.say("OK")))
	req := chat.request(s.URL)
	req.Model.Cost.Input = 3
	got := mustAsk(t, newClient(), req).Usage
	assert.Equal(t, "the cost", got.Cost.Total, 6)
	assert.Equal(t, "the size of the context", got.TotalTokens, 1000000)
}
