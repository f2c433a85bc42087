package provider

import (
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode"

	"tau/internal/secret"
	"tau/loop"
	"tau/test/assert"
)

func verdict(err *loop.ProviderError) string {
	switch {
	case err.Overflow && err.Retryable:
		return "both"
	case err.Overflow:
		return "overflow"
	case err.Retryable:
		return "retry"
	}
	return "fatal"
}

const gatewayPage = "<!DOCTYPE html>\n<html><head><style>\nh1 { color: red }\n</style><script>var x</script></head>\n" +
	"<body><h1>Bad gateway</h1>\n\n<p>Ask your admin</p></body></html>"

func TestHTTPErrors(t *testing.T) {
	for _, test := range []struct {
		status              int
		body, verdict, want string
	}{
		{401, `{"error":{"message":"Bad key","type":"auth","code":null}}`, "fatal", "HTTP 401: Bad key"},
		{404, `{"error":"no such model"}`, "fatal", "HTTP 404: no such model"},
		{422, `{"detail":[{"msg":"caf\u00e9"}]}`, "fatal", `HTTP 422: {"detail":[{"msg":"café"}]}`},
		{400, `[{"error":{"code":400,"message":"Wrapped"}}]`, "fatal", "HTTP 400: Wrapped"},
		{400, `{"error":{"message":"Backend failed","metadata":{"raw":"no seats"}}}`, "fatal", "HTTP 400: Backend failed: no seats"},
		{400, complaint("a\x1b[2J\r\nb"), "fatal", "HTTP 400: a b"},
		{408, "", "retry", "HTTP 408: Request Timeout"},
		{409, "busy\n", "retry", "HTTP 409: busy"},
		{502, gatewayPage, "retry", "HTTP 502: Bad gateway Ask your admin"},
		{502, "\uFEFF" + gatewayPage, "retry", "HTTP 502: Bad gateway Ask your admin"},
		{498, `{"error":{"message":"Flex tier capacity exceeded"}}`, "retry", "HTTP 498: Flex tier capacity exceeded"},
		{529, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, "retry", "HTTP 529: Overloaded"},
		{429, complaint("too many tokens"), "retry", "HTTP 429: too many tokens"},
		{400, complaint("Rate limit: too many tokens"), "retry", "HTTP 400: Rate limit: too many tokens"},
		{429, `{"error":{"message":"Pay","code":"insufficient_quota"}}`, "fatal", "HTTP 429: Pay"},
		{429, `{"error":{"message":"Pay","type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}`, "fatal", "HTTP 429: Pay"},
		{429, `{"error":{"message":"check your billing","status":"RESOURCE_EXHAUSTED"}}`, "retry", "HTTP 429: check your billing"},
		{413, "", "overflow", "HTTP 413: Request Entity Too Large"},
	} {
		eachFormat(t, func(t *testing.T, f wireFormat) {
			url := serve(t, respond(test.status, test.body)).URL
			_, err := ask(t, newClient(), f.request(url))
			got := failure(t, err, "")
			message, _, namesURL := strings.Cut(got.Message, " (from "+strings.TrimPrefix(url, "http://")+"/")
			assert.Equal(t, "message", message, test.want)
			assert.Equal(t, "names the URL", namesURL, test.status == 404)
			assert.Equal(t, test.want, verdict(got), test.verdict)
			assert.Equal(t, "status", got.Status, test.status)
		})
	}
}

func TestOverflowInEachServersWords(t *testing.T) {
	for _, message := range []string{
		"prompt is too long: 213462 tokens > 200000 maximum",
		"Your input exceeds the context window of this model",
		"This endpoint's maximum context length is 8192 tokens",
		"The input token count (1196265) exceeds the maximum number of tokens allowed",
		"This model's maximum prompt length is 131072",
		"Please reduce the length of the messages or completion",
		"too large for model with 32768 maximum context length",
		"the request exceeds the available context size, try increasing it",
	} {
		for _, answer := range []http.HandlerFunc{respond(400, complaint(message)), stream(eventsOf(complaint(message)))} {
			_, err := ask(t, newClient(), chat.request(serve(t, answer).URL))
			assert.Equal(t, message, verdict(failure(t, err, message)), "overflow")
		}
	}
}

func TestServersAdviceOnRetrying(t *testing.T) {
	for _, test := range []struct {
		answer  http.HandlerFunc
		verdict string
		wait    time.Duration
	}{
		{respond(429, "", "Retry-After", "7"), "retry", 7 * time.Second},
		{respond(429, "", "Retry-After", "7", "retry-after-ms", "250"), "retry", 250 * time.Millisecond},
		{respond(429, "", "Retry-After", "Fri, 01 Jan 2100 00:00:00 GMT"), "retry", maxRetryAfter},
		{respond(429, "", "Retry-After", "Sat, 01 Jan 2000 00:00:00 GMT"), "retry", 0},
		{respond(429, "", "Retry-After", "1e300"), "retry", maxRetryAfter},
		{respond(429, "", "Retry-After", "-1"), "retry", 0},
		{respond(429, "", "Retry-After", "soon"), "retry", 0},
		{respond(429, `{"error":{"details":[{"@type":"x"},{"retryDelay":"36s"}]}}`), "retry", 36 * time.Second},
		{respond(500, "", "x-should-retry", "false"), "fatal", 0},
		{respond(400, "", "x-should-retry", "true"), "retry", 0},
	} {
		_, err := ask(t, newClient(), chat.request(serve(t, test.answer).URL))
		got := failure(t, err, "HTTP")
		assert.Equal(t, "verdict", verdict(got), test.verdict)
		assert.Equal(t, "wait", got.RetryAfter, test.wait)
	}
}

func TestErrorInsideAStreamKeepsWhatArrived(t *testing.T) {
	for _, test := range []struct {
		format             wireFormat
		end, verdict, want string
	}{
		{chat, eventsOf(`{"error":{"message":"Down","code":502}}`), "retry", "Down"},
		{chat, eventsOf(chatEnd("stop"), complaint("Late")), "retry", "Late"},
		{chat, eventsOf(`{"choices":[{"error":{"message":"Down","code":503}}]}`), "retry", "Down"},
		{chat, "event: error\ndata: plain words\n\n", "retry", "plain words"},
		{chat, "event: error\n" + eventsOf(`{"message":"Down","type":"server_error"}`), "retry", "Down"},
		{chat, eventsOf(chatEnd("error")), "retry", "stopped the reply: error"},
		{chat, eventsOf(chatEnd("content_filter")), "fatal", "content_filter"},
		{chat, eventsOf("[DONE]"), "retry", "ended before the reply was complete"},
		{chat, eventsOf(`{"choices":[{]`, chat.close), "retry", "not valid JSON"},
		{anthropic, "event: error\n" + eventsOf(`{"type":"error","error":{"type":"overloaded_error","message":"Busy"}}`), "retry", "Busy"},
		{anthropic, eventsOf(anthropicEnd(`{"stop_reason":"refusal","stop_details":{"explanation":"Policy"}}`)), "fatal", "refusal: Policy"},
		{anthropic, eventsOf(anthropicEnd(`{"stop_reason":"model_context_window_exceeded"}`)), "overflow", "model_context_window_exceeded"},
		{responses, eventsOf(`{"type":"error","code":"server_error","message":"Down"}`), "retry", "Down"},
		{responses, eventsOf(`{"type":"response.failed","response":{"error":{"code":"context_length_exceeded","message":"Big"}}}`), "overflow", "Big"},
		{responses, eventsOf(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"content_filter"}}}`), "fatal", "content_filter"},
		{gemini, eventsOf(`{"error":{"code":503,"message":"Down","status":"UNAVAILABLE"}}`), "retry", "Down"},
		{gemini, "{\n  \"error\": {\n    \"code\": 429,\n    \"message\": \"Slow\"\n  }\n}\n", "retry", "Slow"},
		{gemini, eventsOf(`{"candidates":[{"finishReason":"SAFETY","finishMessage":"Policy"}]}`), "fatal", "SAFETY: Policy"},
		{gemini, eventsOf(`{"candidates":[{"finishReason":"MALFORMED_FUNCTION_CALL"}]}`), "retry", "MALFORMED_FUNCTION_CALL"},
		{gemini, eventsOf(`{"promptFeedback":{"blockReason":"OTHER"}}`), "fatal", "blocked the prompt: OTHER"},
	} {
		got, err := ask(t, newClient(), test.format.request(serve(t, stream(test.format.begin("So far")+test.end)).URL))
		assert.Equal(t, test.end, verdict(failure(t, err, test.want)), test.verdict)
		assert.Equal(t, test.end, got.Text(), "So far")
	}
}

func TestAnswerThatIsNoStream(t *testing.T) {
	for _, test := range []struct{ body, verdict, want string }{
		{"", "retry", "the stream ended before the reply was complete"},
		{gatewayPage, "fatal", "the server did not answer with an event stream: Bad gateway Ask your admin"},
		{`{"error":"Unexpected endpoint or method. (POST /chat/completions)"}`, "fatal", "Unexpected endpoint"},
		{`{"status":"ok"}`, "fatal", `did not answer with an event stream: {"status":"ok"}`},
		{eventsOf("hello there", "[1]", "42"), "fatal", "did not answer with an event stream: hello there"},
		{eventsOf(`{"some":"other API"}`), "retry", "the stream ended before the reply was complete"},
		{strings.Repeat("\x00\xff\x1b\x9bé\n", 5000), "fatal", "did not answer with an event stream"},
		{"\xff\x9b and no more", "fatal", "and no more"},
	} {
		eachFormat(t, func(t *testing.T, f wireFormat) {
			_, err := ask(t, newClient(), f.request(serve(t, stream(test.body)).URL))
			got := failure(t, err, test.want)
			assert.Equal(t, test.want, verdict(got), test.verdict)
			if len(got.Message) > maxErrorText+len("…") || strings.ContainsFunc(got.Message, unicode.IsControl) ||
				strings.ToValidUTF8(got.Message, "") != got.Message {
				t.Errorf("%q is not one short line of text", got.Message)
			}
		})
	}
}

func TestEchoedKeyIsMaskedInErrors(t *testing.T) {
	const token = "gateway-token-42"
	for name, answer := range map[string]http.HandlerFunc{
		"status":         respond(401, complaint("Bad key "+testKey)),
		"escaped":        respond(401, `{"echo":"`+strings.ReplaceAll(testKey, "-", `\u002d`)+`"}`),
		"page":           respond(403, "<p>"+testKey+"</p>"),
		"header":         respond(403, "Bad token "+token),
		"where it's cut": respond(400, strings.Repeat("x", maxErrorText-25)+testKey),
		"stream":         stream(eventsOf(complaint(testKey))),
		"stop reason":    stream(eventsOf(chatEnd(testKey))),
		"redirect":       respond(302, "", "Location", "/login/"+testKey),
	} {
		client := &Client{APIKey: testKey + "\n", Headers: map[string]string{"X-Auth": "Bearer " + token}}
		got, err := ask(t, client, chat.request(serve(t, answer).URL))
		if text := failure(t, err, secret.Mask).Message + toJSON(got.Content); strings.Contains(text, "sk-test") || strings.Contains(text, token) {
			t.Errorf("%s: %s", name, text)
		}
	}
}
