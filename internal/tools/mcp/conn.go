package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"sync"
	"time"

	"tau/internal/sys/inflight"
	"tau/internal/text/rawjson"
)

const (
	maxMessageBytes = 16 << 20
	// notifyTimeout bounds sending a message that nobody waits for.
	notifyTimeout = 5 * time.Second

	methodNotFound     = -32601
	unsupportedVersion = -32022
)

// A server is stopped if it sends this much within the window without answering any request.
const (
	floodWindow = 10 * time.Second
	floodBytes  = 256 << 20
	floodLines  = 128 << 10
)

var (
	errTooLong  = errors.New("it sent a message over the limit of 16 MiB")
	errFlood    = errors.New("it flooded us with output and was stopped")
	errTimedOut = errors.New("got no answer")
	errClosed   = errors.New("the connection was closed")
)

// A message is a JSON-RPC request, notification or response.
type message struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *rpcError       `json:"error,omitempty"`

	header http.Header // more headers to send with it, if the transport is HTTP
}

func (m *message) isRequest() bool { return m.Method != "" && m.ID != nil }

func (m *message) encode() []byte {
	m.JSONRPC = "2.0"
	data, _ := json.Marshal(m) // its raw parts were made or checked by encoding/json
	return data
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *rpcError) Error() string { return fmt.Sprintf("%s (error %d)", e.Message, e.Code) }

// A transport carries messages to a server, and hands what comes back to
// [client.receive].
type transport interface {
	// send returns when m is on its way or, if answers come on a stream of
	// their own, when it has been answered. It stops when ctx ends.
	send(ctx context.Context, m *message) error
	close()
}

func (c *client) warn(err error) { trySend(c.warnings, err) }

// trySend sends value on a channel, or drops it if the send would block.
func trySend[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

// sendBestEffort sends a message that needs no reply, and ignores a failure.
func (c *client) sendBestEffort(m *message) {
	ctx, cancel := context.WithTimeout(c.ctx, notifyTimeout)
	defer cancel()
	c.transport.send(ctx, m)
}

// receive takes one message, or a batch of them as 2025-03-26 allows.
func (c *client) receive(data []byte) {
	if bytes.HasPrefix(data, []byte("[")) && json.Valid(data) {
		rawjson.Array(data, func(item []byte) { c.receiveOne(item) })
	} else {
		c.receiveOne(data)
	}
}

func (c *client) receiveOne(data []byte) {
	m := &message{}
	err := json.Unmarshal(data, m)
	switch {
	case err != nil || m.Method == "" && m.Result == nil && m.Error == nil:
		c.warn(fmt.Errorf("it sent something that is not JSON-RPC: %.4096s", data))
	case m.isRequest():
		response := &message{ID: m.ID}
		response.Result, response.Error = c.answer(m.Method)
		c.sendBestEffort(response)
	case m.Method == "notifications/tools/list_changed":
		trySend(c.changed, struct{}{})
	case m.Method == "notifications/progress":
		c.requests.Progress(unquote(rawjson.Get(m.Params, "progressToken")), m)
	case m.Method != "": // logs and other notifications that tau does not use
	case m.Error != nil && rawjson.IsNull(m.ID):
		c.requests.FailAll(m.Error) // there is no way to tell which request failed
	default:
		wasAwaited := c.requests.Reply(unquote(m.ID), m)
		if wasAwaited {
			c.unanswered.Reset()
		}
	}
}

// unquote returns one of our ids, which some servers send back as a string.
func unquote(id []byte) string { return string(bytes.Trim(id, `"`)) }

// answer returns the result of a request from the server, or the reason why there is none.
func (c *client) answer(method string) (json.RawMessage, *rpcError) {
	switch method {
	case "ping":
		return json.RawMessage("{}"), nil
	case "roots/list":
		address := url.URL{Scheme: "file", Path: c.options.Cwd}
		root := rawjson.Builder(nil).Open().String("uri", address.String()).String("name", filepath.Base(address.Path)).Close()
		return fmt.Appendf(nil, `{"roots":[%s]}`, root), nil
	case "elicitation/create": // tau does not ask the user, so it answers as if the dialog had been closed
		return json.RawMessage(`{"action":"cancel"}`), nil
	}
	return nil, &rpcError{Code: methodNotFound, Message: "this client does not offer that"}
}

// maxProgressTime is how long progress notifications can keep a request from timing out.
const maxProgressTime = time.Hour

func timedOut(method string, after time.Duration) error {
	return fmt.Errorf("%s %w in %v", method, errTimedOut, after)
}

// roundTrip sends a request and waits for its result. Each progress notification restarts the timeout.
// If tau stops waiting, it tells the server to cancel the request.
func (c *client) roundTrip(ctx context.Context, r request) (result json.RawMessage, err error) {
	m := &message{ID: json.RawMessage(c.requests.NewID()), Method: r.method}
	if r.onProgress != nil {
		r.params.Meta.ProgressToken = m.ID
	}
	if c.isStateless() {
		m.header = c.addStatelessFields(&r)
	}
	m.Params, err = json.Marshal(r.params)
	if err != nil {
		return nil, err
	}
	timeout := c.entry.timeout()
	if r.method == methodListen {
		timeout = 0
	} else {
		longest := max(timeout, maxProgressTime)
		var stop context.CancelFunc
		ctx, stop = context.WithTimeoutCause(ctx, longest, timedOut(r.method, longest))
		defer stop()
	}

	pending := c.requests.Open(c.ctx, string(m.ID), 16)
	var sending sync.WaitGroup
	sending.Go(func() {
		if err := c.transport.send(pending.Context(), m); err != nil {
			pending.Fail(err)
		}
	})
	response, err := pending.Wait(ctx, timeout, r.onProgress)
	gaveUp := err != nil && pending.Context().Err() == nil
	pending.Close() // stops a send that is still in progress
	sending.Wait()
	if gaveUp && r.method != "initialize" { // the specification forbids cancelling initialize
		go c.sendBestEffort(&message{Method: "notifications/cancelled", Params: fmt.Appendf(nil, `{"requestId":%s}`, m.ID)})
	}
	switch {
	case err == inflight.ErrSilent:
		return nil, timedOut(r.method, timeout)
	case err != nil:
		return nil, err
	case response.Error != nil:
		return nil, response.Error
	}
	return response.Result, nil
}
