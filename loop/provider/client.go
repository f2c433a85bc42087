// Package provider streams replies from language models over HTTP.
//
// A [Client] speaks four wire APIs: OpenAI chat completions, OpenAI Responses,
// Anthropic Messages and Google Gemini. It accepts any transcript, whichever
// models wrote it, and repairs what the API at hand would refuse: another model's
// thinking is left out, call ids are made to fit, and a call without a result gets
// an error result. The transcript itself is never changed.
//
// When a server refuses a request that a small change would fix, the client makes the change and asks again.
// It never waits and retries: a failure comes back as a [loop.ProviderError] that says whether a retry may help.
// In tau, internal/models makes a Client for each provider.
//
// The package is tested on recorded streams, on loopback servers and against Pi's
// requests, but not against a live hosted API.
package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"tau/internal/secret"
	"tau/loop"
)

// The values of [loop.Model.API] that a Client speaks.
const (
	APIChat      = "openai-completions"
	APIMistral   = "mistral-conversations" // chat completions with Mistral's quirks
	APIAnthropic = "anthropic-messages"
	APIResponses = "openai-responses"
	APIGemini    = "google-generative-ai"
)

// A Client is a [loop.Provider] that holds one provider's key and picks the wire
// API by the request's model. It remembers how it encoded the transcript and what
// each server refuses, so keep it between turns. It is safe for concurrent use;
// set its fields before that.
type Client struct {
	// APIKey goes to the model's base URL and nowhere else. It is masked in errors.
	APIKey string
	// KeyHeader names the header that carries the key, if it is not the API's usual one.
	// In a header whose name ends in "Authorization", the key is a bearer token.
	KeyHeader string
	// Headers replace the client's own of the same name; "" removes one.
	Headers map[string]string
	// IdleTimeout is how long the server may send no content; keep-alives do not count.
	// Zero means five minutes, and a negative value means no limit.
	IdleTimeout time.Duration
	// ThinkingBudgets overrides the tokens that a thinking level may spend, for
	// models that take a budget.
	ThinkingBudgets map[string]int
	// LongCache asks the server to keep its prompt cache longer, where it can.
	LongCache bool
	// HTTPClient sends the requests; nil means one with the default transport,
	// which obeys the proxy variables. Its redirect policy is not used: following
	// a redirect could take the key to another host.
	HTTPClient *http.Client
	// Edit, if set, may change the address and headers of each finished request, and returns
	// the body to send. It is for a cloud that serves an API at its own paths, or wants a signature.
	Edit func(request *http.Request, body []byte) []byte

	// Warn, if set, is told in one line of each change that the client makes to
	// its requests because the server refused them, such as a lower output cap or
	// an optional field left out.
	Warn func(text string)

	// Memory, if set, replaces the client's own, so that several clients can share one.
	Memory    *Memory
	ownMemory Memory
}

// A Memory keeps the encoded turns of the latest request, and the workarounds that each server and model has
// turned out to need. The zero value is empty, and it is safe for concurrent use.
type Memory struct {
	encoder     encoder
	workarounds sync.Map // by workaroundKey
}

// A wireAPI writes one request in an API's format and reads its reply. The body
// is head, turns, tail. Whatever may differ between the requests of a
// conversation goes in the tail, so that each starts with the bytes of the last.
type wireAPI interface {
	// route sets the API's own headers, and returns the path below the base URL and the usual header for the key.
	route(header http.Header) (path, keyHeader string)
	// writeHead writes the tools and system prompt, and opens the message array.
	writeHead(w *writer)
	// writeUser writes a user's message as an item of that array.
	writeUser(w *writer, content []loop.Block, afterResults bool)
	// writeReply writes a past reply and the results of its calls.
	writeReply(w *writer, t *turn)
	// writeOptions writes the model and options, which make the tail.
	writeOptions(w *writer)
	newDecoder(r *reply) decoder
}

// Supports reports whether a [Client] speaks the wire API of that name.
func Supports(api string) bool { return newWireAPI(api, nil) != nil }

func newWireAPI(api string, q *preparedRequest) wireAPI {
	switch api {
	case APIChat, APIMistral:
		return chatAPI{q}
	case APIAnthropic:
		return anthropicAPI{q}
	case APIResponses:
		return responsesAPI{q}
	case APIGemini:
		return geminiAPI{q}
	}
	return nil
}

// Stream implements [loop.Provider]. Its error is the context's or a
// [*loop.ProviderError]. A caller that wants only the whole reply may pass a nil emit.
func (c *Client) Stream(ctx context.Context, req *loop.Request, emit func(loop.Delta)) (*loop.Message, error) {
	q, err := c.prepare(req)
	if err != nil {
		return nil, fatal(err.Error())
	}
	message, err := q.sendWithFixes(ctx, emit)
	if failure, ok := errors.AsType[*loop.ProviderError](err); ok {
		failure.Message = oneShortLine(c.maskCredentials(failure.Message))
		return message, failure
	}
	return message, err
}

// sendWithFixes sends q, and sends it again for as long as a refusal can be answered by changing it.
// It remembers the changes only if they helped. Waiting and retrying are left to the caller.
func (q *preparedRequest) sendWithFixes(ctx context.Context, emit func(loop.Delta)) (*loop.Message, error) {
	var log fixLog
	var refusedUsage loop.Usage
	var previous *refusal
	for {
		message, err := q.send(ctx, emit)
		r, refused := errors.AsType[*refusal](err)
		if refused && len(message.Content) == 0 {
			q.suspectOverflow(r)
			fixed := log.tryFix(q, r)
			if fixed {
				refusedUsage.Add(&loop.Usage{Cost: message.Usage.Cost}) // not the tokens, which measure the context
				previous = r
				continue
			}
		}
		message.Usage.Add(&refusedUsage)
		// The changes helped if the server answered, or went on to complain of something else.
		movedOn := refused && previous != nil && r.Message != previous.Message &&
			(r.Overflow && !previous.Overflow || r.Retryable && !previous.Retryable)
		if len(log.changes) > 0 && (err == nil || len(message.Content) > 0 || movedOn) {
			q.memory.workarounds.Store(q.workaroundKey(), q.workarounds)
			q.warnOf(log.changes)
		}
		if q.capIsCreditLimit && message.StopReason == loop.StopLength {
			q.maxOutput = 0 // the cap now cuts replies short, and the account may have been topped up
			q.capIsCreditLimit = false
			q.memory.workarounds.Store(q.workaroundKey(), q.workarounds)
		}
		return message, err
	}
}

func (q *preparedRequest) warnOf(changes []string) {
	for _, change := range changes {
		if q.client.Warn != nil {
			q.client.Warn(oneShortLine(q.Model.Provider + "/" + q.Model.ID + " refused " + change))
		}
	}
}

// maskCredentials masks the key and the secret headers, which servers often quote in an error.
func (c *Client) maskCredentials(text string) string {
	var credentials secret.Set
	credentials.Add(strings.TrimSpace(c.APIKey))
	for name, value := range c.Headers {
		credentials.AddNamed(name, strings.TrimSpace(value))
	}
	return credentials.MaskText(text)
}

// A preparedRequest is a request, together with the settings and workarounds that decide how it is encoded.
type preparedRequest struct {
	*loop.Request
	compat
	workarounds
	client    *Client
	memory    *Memory
	api       wireAPI
	longCache bool

	pinnedBackend string // the Hugging Face backend to ask for
	maxOutputOnce int    // a cap for this reply alone, or 0
	continuation  string // Gemini's token for the rest of the reply, or ""

	// Known once the body is written.
	sentBody      [][]byte
	sentOptions   []byte // as an object
	sentCap       int    // 0 if there was none
	inputTokens   int    // an estimate
	mostlyHistory bool   // the turns up to the last reply are over half of the input
}

// prepare checks req, and adds the model's switches and the workarounds that are known for its server.
func (c *Client) prepare(req *loop.Request) (*preparedRequest, error) {
	model := req.Model
	if model == nil {
		return nil, errors.New("the request names no model")
	}
	if !Supports(model.API) {
		return nil, fmt.Errorf("model %s/%s uses the API %q, which is not supported", model.Provider, model.ID, model.API)
	}
	switches, err := compatOf(model)
	if err != nil {
		return nil, fmt.Errorf("model %s/%s: %w", model.Provider, model.ID, err)
	}
	q := &preparedRequest{Request: req, compat: switches, client: c, memory: cmp.Or(c.Memory, &c.ownMemory)}
	q.api = newWireAPI(model.API, q)
	q.longCache = c.LongCache && !req.OneOff && q.SupportsLongCacheRetention
	remembered, _ := q.memory.workarounds.Load(q.workaroundKey())
	q.workarounds, _ = remembered.(workarounds)
	if q.vendor == "huggingface" && !strings.Contains(model.ID, ":") {
		q.pinnedBackend = q.lastBackend()
	}
	return q, q.checkRequiredImages()
}

// lastBackend returns the backend that last answered for this model, whose
// prompt cache is warm.
func (q *preparedRequest) lastBackend() string {
	for _, m := range slices.Backward(q.Messages) {
		if q.isOwnReply(m) && !m.Failed() {
			return m.ResponseProvider
		}
	}
	return ""
}

// wireModel returns the model's name in the request.
func (q *preparedRequest) wireModel() string {
	if q.pinnedBackend != "" {
		return q.Model.ID + ":" + q.pinnedBackend
	}
	return q.Model.ID
}

// isOwnReply reports whether m is a reply of the model being asked.
func (q *preparedRequest) isOwnReply(m *loop.Message) bool {
	sameModel := m.API == q.Model.API && m.Provider == q.Model.Provider && m.Model == q.Model.ID
	return m.Role == loop.RoleAssistant && sameModel
}
