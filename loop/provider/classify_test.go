package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"tau/loop"
	"tau/test/assert"
	"tau/test/tautest"
)

func complaint(message string) string { return `{"error":{"message":` + toJSON(message) + `}}` }

func TestOverflowMessages(t *testing.T) {
	for message, window := range map[string]int{
		"The input (9000 tokens) is longer than the model's context length (8192 tokens).":                                                                            8192,
		"litellm.ContextWindowExceededError: context window exceeded":                                                                                                 0,
		"Your request exceeded model token limit: 262144 (requested: 291351)":                                                                                         262144,
		"Input is too long for requested model.":                                                                                                                      0,
		"prompt is too long: 213462 tokens > 200000 maximum":                                                                                                          200000,
		"The input token count (1196265) exceeds the maximum number of tokens allowed (1048576).":                                                                     1048576,
		"This model's maximum prompt length is 131072 but the request contains 537812 tokens.":                                                                        131072,
		"This model's maximum context length is 4,097 tokens. However, your messages resulted in 5000 tokens.":                                                        4097,
		"request (5000 tokens) exceeds the available context size (4096 tokens), try increasing it":                                                                   4096,
		"Prompt contains 40000 tokens, too large for model with 32768 maximum context length":                                                                         32768,
		"prompt token count of 130000 exceeds the limit of 128000":                                                                                                    128000,
		"Prompt has 9000 tokens, but the configured context size is 8192 tokens":                                                                                      8192,
		"Input length 70000 exceeds the maximum allowed input length of 65,536 tokens.":                                                                               65536,
		"Input validation error: `inputs` must have less than 4096 tokens. Given: 5000":                                                                               4095,
		"The number of tokens to keep from the initial prompt is greater than the context length":                                                                     0,
		"Trying to keep the first 5000 tokens when context the overflows. However, the model is loaded with context length of only 4096 tokens, which is not enough.": 4096,
		"prompt too long; exceeded max context length by 1200 tokens":                                                                                                 0,
		"invalid params, context window exceeds limit (2013)":                                                                                                         0,
		"Range of input length should be [1, 30720]":                                                                                                                  0,
		"Prompt exceeds max length":                             0,
		"decoded body exceeds 4194304 bytes":                    0,
		"Requested tokens (9000) exceed context window of 8192": 8192,
		"Input tokens exceed the configured limit of 272000 tokens. Your messages resulted in 300000 tokens.":                 272000,
		"The estimated number of input and maximum output tokens (300000) exceeded this model context window limit (262144).": 262144,
		"The decoder prompt (length 9000) is longer than the maximum model length of 8192.":                                   8192,
		"Please reduce the length of the messages or completion. Current length is 9000 while limit is 8192":                  8192,
		"Unable to submit request because the input token count is 40000 but model only supports up to 32768":                 32768,
		"The prompt is too long: 9000, model maximum context length: 8192":                                                    8192,
		"Invalid 'messages[3].content': string too long. Expected a string with maximum length 1048576":                       0,
	} {
		got := serverError(400, []byte(complaint(message)))
		assert.Equal(t, message, verdict(got.ProviderError), "overflow")
		assert.Equal(t, "the window in: "+message, got.Window, window)
	}
}

func TestOtherLimitsAreNoOverflow(t *testing.T) {
	for _, test := range []struct {
		status           int
		message, verdict string
	}{
		{400, "Invalid 'tools[3].function.name': string too long. Expected a string with maximum length 64", "fatal"},
		{400, "Invalid 'messages[2].tool_calls[0].id': string too long. Expected a string with maximum length 40", "fatal"},
		{400, "Invalid 'input[5].call_id': string too long", "fatal"},
		{400, "Invalid 'tools': array too long. Expected an array with maximum length 128", "fatal"},
		{400, "Too many tools in the request: the maximum is 128", "fatal"},
		{400, "max_tokens is too large: 32000. This model supports at most 16384 completion tokens", "fatal"},
		{400, "temperature: Input should be less than or equal to 1", "fatal"},
		{400, "messages.1.content.0.image.source.base64: image exceeds 5 MB maximum", "fatal"},
		{400, "A maximum of 4 blocks with cache_control may be provided. Found 5.", "fatal"},
		{400, "messages: at least one message is required", "fatal"},
		{400, "messages.2: a tool_use id is answered more than once", "fatal"},
		{400, "Your prompt was flagged by our moderation system", "fatal"},
		{400, "max_tokens must be less than the context window", "fatal"},
		{400, "Invalid request: the model gpt-x has been retired", "fatal"},
		{400, "input: field required", "fatal"},
		{400, "The system message is only allowed first; this model has a context window like any other", "fatal"},
		{400, "stop: too many stop sequences in the request", "fatal"},
		{400, "n must be less than 2", "fatal"},
		{422, "body -> seed: value is not an integer", "fatal"},
		{403, "Your organization has exceeded its spending limit on tokens", "fatal"},
		{400, "Daily token limit exceeded", "fatal"},
		{400, "Your credit balance is too low: the request exceeds it", "fatal"},
		{400, "The model `long-context-1` does not exist", "fatal"},
		{400, "Token limit reached", "fatal"},
		{401, "The token is too long to be a key", "fatal"},
		{403, "Your access token has exceeded its lifetime", "fatal"},
		{403, "Key limit exceeded. Manage it in your settings", "fatal"},
		{431, "Request header fields too large", "fatal"},
		{400, "Too many tokens, please wait before trying again.", "retry"},
		{400, "ThrottlingException: Too many tokens", "retry"},
		{429, "This model's maximum context length is 8192 tokens", "retry"},
		{413, "Rate limit reached on tokens per minute (TPM): Limit 6000, Used 5034, Requested 1443", "retry"},
		{500, "Post: context deadline exceeded", "retry"},
		{503, "The request exceeded the time allowed", "retry"},
		{503, "Too many messages in the queue", "retry"},
		{504, "The input took too long to process", "retry"},
	} {
		assert.Equal(t, test.message, verdict(serverError(test.status, []byte(complaint(test.message))).ProviderError), test.verdict)
	}
}

func TestUnexplainedRefusalIsAnOverflowOnlyNearTheWindow(t *testing.T) {
	for _, test := range []struct {
		tokens        int
		body, verdict string
	}{
		{9000, "", "overflow"},
		{9000, complaint("Bad Request"), "overflow"},
		{9000, complaint("The model is retired"), "fatal"},
		{1000, "", "fatal"},
	} {
		req := chat.request(serve(t, respond(400, test.body)).URL, loop.UserMessage(strings.Repeat("word", test.tokens)))
		req.Model.ContextWindow = 10_000
		_, err := ask(t, newClient(), req)
		assert.Equal(t, test.body, verdict(failure(t, err, "HTTP 400")), test.verdict)
	}
}

func TestALimitOfZeroIsFinal(t *testing.T) {
	for message, want := range map[string]string{
		"Quota exceeded for metric: generate_content_free_tier_requests, limit: 0, model: gemini-2.5-pro": "fatal",
		"Quota exceeded for metric: input_token_count, limit: 0\nPlease retry in 36.2s.":                  "fatal",
		"Rate limit reached on requests per min: Limit 0, Requested 1":                                    "fatal",
		"Quota exceeded for metric: free_tier_requests, limit: 10, model: gemini-2.0":                     "retry",
		"Rate limit: 0.5 requests a second":                                                               "retry",
		"Limit 60, Remaining 0":                                                                           "retry",
		"Rate limit: 0 requests remaining, try again in 2s":                                               "retry",
	} {
		got := serverError(429, []byte(complaint(message)))
		assert.Equal(t, message, verdict(got.ProviderError), want)
		assert.Equal(t, "advice with: "+message, strings.Contains(got.Message, "choose another model"), want == "fatal")
	}
}

func TestErrorWithoutAStatusIsRetriedUnlessFinal(t *testing.T) {
	for body, want := range map[string]string{
		complaint("Provider returned error"):      "retry",
		complaint("The model is at capacity"):     "retry",
		complaint("upstream connect error"):       "retry",
		complaint("Something odd"):                "retry",
		complaint("Load balancer dropped stream"): "retry",
		`{"error":{"message":"Failed to call a function","type":"invalid_request_error","code":"tool_use_failed","status_code":400}}`: "retry",

		complaint("Incorrect API key provided"):                         "fatal",
		complaint("Output blocked by content filtering policy"):         "fatal",
		complaint("Insufficient balance"):                               "fatal",
		complaint("The model does not exist"):                           "fatal",
		`{"error":{"message":"No","type":"invalid_request_error"}}`:     "fatal",
		`{"error":{"message":"No","type":"permission_error"}}`:          "fatal",
		`{"error":{"message":"Try again","code":"insufficient_quota"}}`: "fatal",
	} {
		_, err := ask(t, newClient(), chat.request(serve(t, stream(eventsOf(body))).URL))
		assert.Equal(t, body, verdict(failure(t, err, "")), want)
	}
}

func TestStopWords(t *testing.T) {
	for want, reasons := range map[loop.StopReason]string{
		loop.StopDone:   "end_turn END_TURN endTurn STOP stop_sequence eos_token eosFound COMPLETE completed tool_use FINISH_REASON_STOP",
		loop.StopLength: "length max_tokens MAX_TOKENS maxTokens max_output_tokens model_length",
		loop.StopError:  "content_filter SAFETY refusal error abort FINISH_REASON_UNSPECIFIED UNEXPECTED_TOOL_CALL incomplete 7",
	} {
		for reason := range strings.FieldsSeq(reasons) {
			for f, end := range map[*wireFormat]string{
				&chat:      chatEnd(reason),
				&anthropic: anthropicEnd(`{"stop_reason":"` + reason + `"}`),
				&gemini:    `{"candidates":[{"finishReason":"` + reason + `"}]}`,
			} {
				got, err := f.decode(t.Context(), strings.NewReader(f.begin("Hi")+eventsOf(end)), nil)
				if err != nil {
					got.StopReason = loop.StopError
				}
				assert.Equal(t, f.name+" "+reason, got.StopReason, want)
			}
		}
	}
}

// FuzzRefusal checks that no words make the client ask without end, or break its request.
func FuzzRefusal(f *testing.F) {
	f.Add(uint8(0), 400, "Unknown field store; at most 1 image; roles must alternate; max_tokens > 4096")
	f.Add(uint8(1), 413, "Limit 8000, Requested 65600 rate_limit_exceeded")
	f.Add(uint8(3), 400, "Unknown name thinking_config; system role not supported")
	f.Fuzz(func(t *testing.T, api uint8, status int, message string) {
		format := formats[int(api)%len(formats)]
		look := loop.UserMessage("Look", image(), image())
		q, _ := newClient().prepare(format.request("", append(toolTurn(t, format), look, look)...))
		var tried fixLog
		for requests := 1; ; requests++ {
			body := bytes.Join(q.body(), nil)
			if !json.Valid(body) || requests > 25 {
				t.Fatalf("request %d: %s", requests, body)
			}
			if !tried.tryFix(q, serverError(status, []byte(complaint(message)))) {
				return
			}
		}
	})
}

func TestEachKindOfFailure(t *testing.T) {
	for _, test := range []struct {
		status int
		body   string
		want   loop.FailureKind
	}{
		{429, complaint("This model's maximum context length is 8192 tokens"), loop.FailureBusy},
		{503, "", loop.FailureBusy},
		{529, "", loop.FailureBusy},
		{0, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, loop.FailureBusy},
		{500, complaint("image service timed out, please retry"), ""},
		{0, complaint("image service timed out, please retry"), ""},
		{402, "", loop.FailureQuota},
		{429, `{"error":{"message":"Pay","code":"insufficient_quota"}}`, loop.FailureQuota},
		{400, complaint("Your credit balance is too low to access the Anthropic API."), loop.FailureQuota},
		{400, `{"error":{"message":"The response was filtered","code":"content_filter","param":"prompt"}}`, loop.FailureFilter},
		{403, complaint(`m requires moderation on OpenRouter. Your input was flagged for "violence".`), loop.FailureFilter},
		{413, "", ""},
		{401, "", ""},
		{400, complaint("API key not valid. Please pass a valid API key."), ""},
		{400, complaint("out of cheese"), ""},
	} {
		assert.Equal(t, fmt.Sprint(test.status, test.body), serverError(test.status, []byte(test.body)).Kind, test.want)
	}
}

func TestServerFailureIsNotBlamedOnTheRequest(t *testing.T) {
	for message, want := range map[string]string{
		"image service timed out, please retry":              "retry",
		"Unknown parameter: 'store'":                         "retry",
		"This model's maximum context length is 8192 tokens": "both",
	} {
		for _, status := range []int{500, 502} {
			s := serve(t, respond(status, complaint(message)))
			_, err := ask(t, newClient(), chat.request(s.URL, picture("QQ==")))
			assert.Equal(t, message, verdict(failure(t, err, message)), want)
			assert.Equal(t, "requests after "+message, len(s.all()), 1)
		}
	}
}

// A row that an earlier one hides, or that cannot match, would be a silent mistake in the table.
func TestEveryKnownMessageIsReached(t *testing.T) {
	fill := strings.NewReplacer("*", " x ", "{limit}", "8,192", "{over}", "8193", "{input}", "100", "{total}", "9000", "{field}", "store")
	for _, known := range knownMessages {
		got := serverError(cmp.Or(known.overrides, 400), []byte(complaint(fill.Replace(known.text))))
		assert.Equal(t, known.text+" has its cause", strings.HasPrefix(string(known.cause), string(got.cause)) && got.cause != "", true)
		assert.Equal(t, known.text+" gives its limit", got.limit == 8192, containsAny(known.text, "{limit}", "{over}"))
		assert.Equal(t, known.text+" names a server", known.servers != "", true)
	}
}

func TestRefusalsThatAreEasyToMisread(t *testing.T) {
	for _, test := range []struct {
		status           int
		message, verdict string
	}{
		{400, "max_tokens must be at least 1, got -1234. (parameter=max_tokens, value=-1234)", "overflow"},
		{401, "k3-256k supports only 256K context.", "overflow"},
		{400, "Total tokens of image and text exceed max message tokens.", "overflow"},
		{400, "too many total text bytes: 9500000 > 9000000", "overflow"},
		{400, "prompt is too long. LiteLLM Retried: 1 times, LiteLLM Max Retries: 2", "overflow"},

		{429, "Insufficient balance or no resource package. Please recharge.", "fatal"},
		{429, "Your team has used all available credits or reached its monthly spending limit.", "fatal"},
		{429, "Your prepayment credits are depleted.", "fatal"},
		{422, `[{"loc":["body","seed"],"msg":"Input should be less than 2","input":3}]`, "fatal"},
		{400, "[{'loc': ('body', 'seed'), 'msg': 'Input should be greater than 0', 'input': -1}]", "fatal"},
		{400, "At most 512 function declarations can be specified in the input.", "fatal"},
		{403, "Bearer Token has expired: lifetime exceeded", "fatal"},

		{408, "Reading the request body took too long", "retry"},
		{503, "The queue is full: too many tokens in flight", "retry"},
		{503, "Overloaded: prompt processing capacity exceeded", "retry"},
		{504, "Time to first token exceeded 60 seconds", "retry"},
	} {
		got := serverError(test.status, []byte(complaint(test.message)))
		assert.Equal(t, test.message, verdict(got.ProviderError), test.verdict)
		assert.Equal(t, "the window in: "+test.message, got.Window, 0)
	}
}

func TestBrokenCallIsRetriedWhateverItHolds(t *testing.T) {
	for _, message := range []string{
		"Failed to parse input at pos 120: <tool_call>\n<parameter=command>\necho hi > a.txt",
		`error parsing tool call: raw='{"command":"cat input.txt > out.txt"', err=unexpected end of JSON input`,
		`Failed to parse tool call arguments as JSON: last read: '"show(image)`,
		"Failed to parse input at pos 9: raise Error('insufficient_quota')",
	} {
		s := serve(t, respond(500, complaint(message)))
		_, err := ask(t, newClient(), chat.request(s.URL, picture("QQ==")))
		assert.Equal(t, message, verdict(failure(t, err, "HTTP 500")), "retry")
		assert.Equal(t, "requests after "+message, len(s.all()), 1)
	}
}

func TestQuotedThinkingIsNotTheServersWords(t *testing.T) {
	for _, body := range []string{
		complaint("Extra inputs are not permitted, field: 'messages[2].reasoning_content', value: 'A rate limit is missing'"),
		complaint("Extra inputs are not permitted, field: 'messages[2].reasoning_content', value: 'Choose between them'"),
		`{"detail":[{"loc":["body","messages",2,"reasoning_content"],"msg":"Extra inputs are not permitted","input":"Reduce it"}]}`,
	} {
		r := newFussyRig(t, chat, 400, body, holds("messages.2.reasoning_content"))
		r.learns("the field", toolTurn(t, chat)...)
	}
}

func TestRefusedCapInOtherWords(t *testing.T) {
	for _, message := range []string{
		"The maximum tokens you requested exceeds the model limit of 8192. Try again with a maximum tokens value that is lower than 8192.",
		"max_tokens (32000) exceeds model's maximum output tokens (8192) for model m",
		"max_tokens=32000 cannot be greater than max_model_len=max_total_tokens=8192. Please request fewer output tokens.",
		"max_tokens参数非法：限制数值范围[1,8192]",
	} {
		r := newFussyRig(t, chat, 400, complaint(message), func(body tautest.Record) bool { return capOf(body) > 8192 })
		r.learns("limited to 8192", loop.UserMessage(strings.Repeat("word ", 20_000)))
	}
}

func TestRefusedFieldInProse(t *testing.T) {
	for _, test := range []struct {
		format        wireFormat
		message, path string
	}{
		{gemini, "Unable to submit request because thinking is not supported by this model.", "generationConfig.thinkingConfig"},
		{gemini, "Thinking is not enabled for models/gemma-3-27b-it", "generationConfig.thinkingConfig"},
		{chat, "Thinking is not enabled for models/gemma-3-27b-it", "reasoning_effort"},
		{anthropic, "You invoked an unsupported model or your request did not allow prompt caching.", "system.0.cache_control"},
	} {
		r := newFussyRig(t, test.format, 400, complaint(test.message), holds(test.path))
		r.learns("the field", loop.UserMessage("Hi"))
	}
}

func TestBedrockRefusesACacheMarkAsIfTheKeyWereWrong(t *testing.T) {
	r := newFussyRig(t, anthropic, 403, complaint("You invoked an unsupported model or your request did not allow prompt caching."),
		holds("system.0.cache_control"))
	r.learns("the field", loop.UserMessage("Hi"))
}

func TestModelsNameDoesNotBlameImages(t *testing.T) {
	s := serve(t, respond(500, complaint("the runner of Llama-3.2-Vision has crashed")))
	req := chat.request(s.URL, picture("QQ=="))
	req.Model.ID = "Llama-3.2-Vision"
	_, err := ask(t, newClient(), req)
	assert.Equal(t, "the verdict", verdict(failure(t, err, "crashed")), "retry")
	assert.Equal(t, "requests", len(s.all()), 1)
}

func TestEmptyErrorInAChunkIsNoFailure(t *testing.T) {
	for _, empty := range []string{`""`, `{}`} {
		chunk := `{"error":` + empty + `,"choices":[{"delta":{"content":"Hi"},"finish_reason":"stop"}]}`
		got := mustAsk(t, newClient(), chat.request(serve(t, stream(eventsOf(chunk))).URL))
		assert.Equal(t, empty, got.Text(), "Hi")
	}
}
