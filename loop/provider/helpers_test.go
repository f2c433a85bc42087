package provider

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"tau/loop"
	"tau/test/assert"
	"tau/test/tautest"
)

const testKey = "sk-test-0123456789abcdef"

// A format is a wire API as the tests see it.
type wireFormat struct {
	name, api, modelID string

	// A reply of text is open, a delta for each piece, and close. Each holds
	// one event a line, and %s stands for the piece.
	open, delta, close string

	// check returns why a real server would refuse a request's body.
	check func(body tautest.Record) error
}

var (
	chat = wireFormat{"chat", APIChat, "m",
		`{"choices":[{"delta":{"role":"assistant"}}]}`,
		`{"id":"chatcmpl-1","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[{"index":0,"delta":{"content":"%s"},"finish_reason":null}]}`,
		`{"choices":[{"delta":{},"finish_reason":"stop"}]}` + "\n[DONE]",
		checkChat}
	anthropic = wireFormat{"anthropic", APIAnthropic, "m",
		`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"%s"}}`,
		`{"type":"message_delta","delta":{"stop_reason":"end_turn"}}` + "\n" + `{"type":"message_stop"}`,
		checkAnthropic}
	responses = wireFormat{"responses", APIResponses, "m",
		`{"type":"response.output_item.added","output_index":0,"item":{"id":"msg_1","type":"message"}}`,
		`{"type":"response.output_text.delta","sequence_number":4,"item_id":"msg_1","output_index":0,"content_index":0,"delta":"%s","logprobs":[]}`,
		`{"type":"response.completed","response":{"status":"completed"}}`,
		checkResponses}
	gemini = wireFormat{"gemini", APIGemini, "gemini-3-test",
		`{"candidates":[]}`,
		`{"candidates":[{"content":{"parts":[{"text":"%s"}],"role":"model"},"index":0}],"usageMetadata":{"promptTokenCount":9,"totalTokenCount":9},"modelVersion":"m","responseId":"g1"}`,
		`{"candidates":[{"finishReason":"STOP"}]}`,
		checkGemini}

	formats = []wireFormat{chat, anthropic, responses, gemini}
)

func eachFormat(t *testing.T, test func(t *testing.T, f wireFormat)) {
	for _, f := range formats {
		t.Run(f.name, func(t *testing.T) { test(t, f) })
	}
}

// eventsOf makes an event of each line.
func eventsOf(lines ...string) string {
	return "data: " + strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n\ndata: ") + "\n\n"
}

// begin returns the start of a reply of text.
func (f wireFormat) begin(pieces ...string) string {
	events := []string{f.open}
	for _, piece := range pieces {
		events = append(events, strings.Replace(f.delta, "%s", piece, 1))
	}
	return eventsOf(events...)
}

func (f wireFormat) say(pieces ...string) string { return f.begin(pieces...) + eventsOf(f.close) }

// callTools returns a signed reply that thinks, speaks and calls two tools.
func (f wireFormat) callTools(t testing.TB) string {
	return readFile(t, "testdata/"+f.name+"-tools.sse")
}

// request returns a request of messages, or else of a greeting.
func (f wireFormat) request(baseURL string, messages ...*loop.Message) *loop.Request {
	if len(messages) == 0 {
		messages = append(messages, loop.UserMessage("Hi"))
	}
	return &loop.Request{
		Model: &loop.Model{
			ID: f.modelID, API: f.api, Provider: "test", BaseURL: baseURL,
			Reasoning: true, Input: []string{"text", "image"}, ContextWindow: 200_000, MaxTokens: 32_000,
		},
		ThinkingLevel: "medium", System: "Be brief.", Messages: messages, SessionID: "session-1",
		Tools: []loop.Tool{
			{Name: "read", Description: "Reads.", Parameters: []byte(`{"type":"object","properties":{"path":{"type":"string"}}}`)},
			{Name: "now", Description: "Tells the time."},
		},
	}
}

// decode reads a stream without a server.
func (f wireFormat) decode(ctx context.Context, stream io.Reader, emit func(loop.Delta)) (*loop.Message, error) {
	return decodeFor(ctx, f.request(""), stream, emit)
}

func decodeFor(ctx context.Context, req *loop.Request, stream io.Reader, emit func(loop.Delta)) (*loop.Message, error) {
	q, err := newClient().prepare(req)
	if err != nil {
		return nil, err
	}
	r := newReply(q, emit)
	err = r.read(ctx, stream, q.api.newDecoder(r))
	return r.complete(err), err
}

func newClient() *Client { return &Client{APIKey: testKey} }

// A server answers on loopback and records what it is asked.
type server struct {
	URL string

	mu       sync.Mutex
	requests []received
}

type received struct {
	*http.Request
	body tautest.Record
}

// serve starts a server that gives the answers in order, and the last for ever.
func serve(t testing.TB, answers ...http.HandlerFunc) *server {
	s := new(server)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.requests = append(s.requests, received{r, body})
		answer := answers[min(len(s.requests), len(answers))-1]
		s.mu.Unlock()
		answer(w, r)
	}))
	t.Cleanup(listener.Close)
	s.URL = listener.URL
	return s
}

func (s *server) all() []received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *server) last() received { return s.all()[len(s.all())-1] }

// respond answers with a status, a body, and header names and values in turn.
func respond(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		io.WriteString(w, body)
	}
}

func stream(body string) http.HandlerFunc {
	return respond(200, body, "Content-Type", "text/event-stream")
}

func flush(w http.ResponseWriter, text string) {
	io.WriteString(w, text)
	w.(http.Flusher).Flush()
}

// A deltaLog checks that each block starts, grows and ends in that order.
type deltaLog struct {
	t     testing.TB
	texts [][]byte
	ends  []*loop.Block
}

func (l *deltaLog) emit(d loop.Delta) {
	switch {
	case strings.HasSuffix(string(d.Type), "_start") && d.Index == len(l.texts):
		l.texts, l.ends = append(l.texts, nil), append(l.ends, nil)
	case strings.HasSuffix(string(d.Type), "_start") || d.Index >= len(l.texts) || l.ends[d.Index] != nil:
		l.t.Errorf("%s of block %d is out of order", d.Type, d.Index)
	case strings.HasSuffix(string(d.Type), "_end"):
		l.ends[d.Index] = new(*d.Block)
	default:
		l.texts[d.Index] = append(l.texts[d.Index], d.Text...)
	}
}

// ask makes a request, and checks that the deltas add up to the reply.
func ask(t testing.TB, c loop.Provider, req *loop.Request) (*loop.Message, error) {
	t.Helper()
	log := deltaLog{t: t}
	m, err := c.Stream(t.Context(), req, log.emit)
	if err != nil {
		return m, err
	}
	assert.Equal(t, "blocks", len(log.ends), len(m.Content))
	for i, block := range m.Content {
		assert.Equal(t, "the block in an end delta", toJSON(log.ends[i]), toJSON(block))
		if text := string(log.texts[i]); block.Type == loop.BlockToolCall {
			arguments, _ := parseArguments(text)
			assert.Equal(t, "the deltas of a call", string(arguments), string(block.Arguments))
		} else if !block.Redacted {
			assert.Equal(t, "the deltas of a text", text, block.Text)
		}
	}
	return m, nil
}

func mustAsk(t testing.TB, c loop.Provider, req *loop.Request) *loop.Message {
	t.Helper()
	m, err := ask(t, c, req)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// failure returns err as a provider's error whose message has a phrase in it.
func failure(t testing.TB, err error, phrase string) *loop.ProviderError {
	t.Helper()
	failure, ok := errors.AsType[*loop.ProviderError](err)
	if !ok || !strings.Contains(failure.Message, phrase) {
		t.Fatalf("got the error %#v, want a ProviderError with %q", err, phrase)
	}
	return failure
}

func toJSON(v any) string {
	encoded, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func image() loop.Block {
	return loop.Block{Type: loop.BlockImage, MimeType: "image/png", Data: "UElYRUxT"}
}

func callsOf(m *loop.Message) []loop.Block {
	return slices.DeleteFunc(slices.Clone(m.Content), func(b loop.Block) bool { return b.Type != loop.BlockToolCall })
}

func resultOf(call loop.Block, content ...loop.Block) *loop.Message {
	return &loop.Message{Role: loop.RoleToolResult, ToolCallID: call.ID, ToolName: call.Name, Content: content}
}
