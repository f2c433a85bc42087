package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"tau/internal/rawjson"
)

const (
	maxMessageBytes = 16 << 20
	// maxProgressTime is how long progress can go on putting off a timeout.
	maxProgressTime = time.Hour
	// asideTimeout bounds sending a message that nobody waits for.
	asideTimeout = 5 * time.Second

	methodNotFound = -32601
)

var (
	errTooLong = errors.New("it sent a message over the limit of 16 MiB")
	errFlood   = errors.New("it flooded us with output and was stopped")
	errClosed  = errors.New("the connection was closed")
)

// A message is a JSON-RPC request, notification or response.
type message struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *rpcError       `json:"error,omitempty"`

	header http.Header // what HTTP is to send with it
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
// [conn.receive].
type transport interface {
	// send returns when m is on its way or, if answers come on a stream of
	// their own, when it has been answered. It stops when ctx ends.
	send(ctx context.Context, m *message) error
	// listen asks for the messages that answer no request, until ctx ends.
	listen(ctx context.Context, header http.Header)
	close()
}

// A conn matches requests with their responses.
type conn struct {
	transport transport
	ctx       context.Context // ends with the connection; its cause says why
	fail      context.CancelCauseFunc
	roots     json.RawMessage // the answer to roots/list

	changed  chan struct{} // the list of tools has changed
	warnings chan error    // the server misbehaved, but may still be of use

	lastID  atomic.Int64
	pending sync.Map     // id to *pending
	noise   atomic.Int64 // see meter
}

type pending struct {
	done     context.CancelCauseFunc
	response atomic.Pointer[message]
	progress chan json.RawMessage
}

func newConn(ctx context.Context) *conn {
	c := &conn{changed: make(chan struct{}, 1), warnings: make(chan error, 1)}
	c.ctx, c.fail = context.WithCancelCause(ctx)
	return c
}

func (c *conn) close() {
	c.fail(errClosed)
	c.transport.close()
}

func (c *conn) warn(err error) { offer(c.warnings, err) }

// offer sends value unless that would mean waiting.
func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

func (c *conn) newID() json.RawMessage { return strconv.AppendInt(nil, c.lastID.Add(1), 10) }

// roundTrip sends a request and waits for its result. Progress puts off the
// timeout, and a timeout of 0 is none. If we give up, the server is told.
func (c *conn) roundTrip(ctx context.Context, m *message, timeout time.Duration, onProgress func(json.RawMessage)) (json.RawMessage, error) {
	ctx, done := context.WithCancelCause(ctx)
	defer done(nil)
	defer context.AfterFunc(c.ctx, func() { done(context.Cause(c.ctx)) })()
	p := &pending{done: done, progress: make(chan json.RawMessage, 16)}
	c.pending.Store(string(m.ID), p)
	defer c.pending.Delete(string(m.ID))

	sent, failed := make(chan struct{}), false
	go func() {
		if err := c.transport.send(ctx, m); err != nil && ctx.Err() == nil {
			failed = true
			done(err)
		}
		close(sent)
	}()
	if p.wait(ctx, timeout, onProgress) {
		err := fmt.Errorf("%s got no answer in %v", m.Method, timeout)
		if done(err); m.Method == "tools/call" {
			c.warn(err)
		}
	}
	<-sent
	switch response := p.response.Load(); {
	case response == nil:
		if !failed && m.Method != "initialize" { // which may not be cancelled
			params := json.RawMessage(`{"requestId":` + string(m.ID) + `}`)
			go c.sendAside(&message{Method: "notifications/cancelled", Params: params, header: m.header})
		}
		return nil, context.Cause(ctx)
	case response.Error != nil:
		return nil, response.Error
	default:
		return response.Result, nil
	}
}

// wait passes on progress until ctx ends or the time is up.
func (p *pending) wait(ctx context.Context, timeout time.Duration, onProgress func(json.RawMessage)) (timedOut bool) {
	start := time.Now()
	for {
		var expired <-chan time.Time
		if timeout > 0 {
			expired = time.After(min(timeout, max(timeout, maxProgressTime)-time.Since(start)))
		}
		select {
		case params := <-p.progress:
			onProgress(params)
		case <-expired:
			return true
		case <-ctx.Done():
			for range len(p.progress) {
				onProgress(<-p.progress)
			}
			return false
		}
	}
}

// sendAside sends a message whose loss matters only to the server.
func (c *conn) sendAside(m *message) {
	ctx, cancel := context.WithTimeout(c.ctx, asideTimeout)
	defer cancel()
	c.transport.send(ctx, m)
}

// receive takes one message, or a batch of them as 2025-03-26 allows. header is
// what HTTP is to send with any answer.
func (c *conn) receive(data []byte, header http.Header) {
	if bytes.HasPrefix(data, []byte("[")) && json.Valid(data) {
		rawjson.Array(data, func(item []byte) { c.receiveOne(item, header) })
	} else {
		c.receiveOne(data, header)
	}
}

func (c *conn) receiveOne(data []byte, header http.Header) {
	m := &message{}
	switch err := json.Unmarshal(data, m); {
	case err != nil || m.Method == "" && m.Result == nil && m.Error == nil:
		c.warn(fmt.Errorf("it sent something that is not JSON-RPC: %.4096s", data))
	case m.isRequest():
		c.answer(m, header)
	case m.Method == "notifications/tools/list_changed":
		offer(c.changed, struct{}{})
	case m.Method == "notifications/progress":
		if p := c.waiting(rawjson.Get(m.Params, "progressToken")); p != nil {
			offer(p.progress, m.Params)
		}
	case m.Method != "": // logs, and news of things we do not use
	case m.Error != nil && rawjson.IsNull(m.ID):
		c.abandonAll(m.Error)
	default:
		if p := c.waiting(m.ID); p != nil && p.response.CompareAndSwap(nil, m) {
			c.noise.Store(0)
			p.done(nil)
		}
	}
}

// waiting returns the request with that id, which some servers put in quotes.
func (c *conn) waiting(id []byte) *pending {
	found, _ := c.pending.Load(string(bytes.Trim(id, `"`)))
	p, _ := found.(*pending)
	return p
}

// abandonAll fails every open request, when one of them has lost its answer and
// there is no telling which.
func (c *conn) abandonAll(err error) {
	for _, p := range c.pending.Range {
		p.(*pending).done(err)
	}
}

func (c *conn) answer(request *message, header http.Header) {
	response := &message{ID: request.ID, header: header}
	switch request.Method {
	case "ping":
		response.Result = json.RawMessage("{}")
	case "roots/list":
		response.Result = c.roots
	default:
		response.Error = &rpcError{methodNotFound, "this client does not offer that"}
	}
	c.sendAside(response)
}

// A server floods if it sends 256 MiB, or 131,072 lines, within floodWindow
// and answers no request meanwhile.
const (
	floodLimit    = 256 << 20
	floodLineCost = 2 << 10
	floodWindow   = 10 * time.Second
)

// A meter ends the connection if the stream that it reads is a flood. It sits
// below the parsers, which would skip blank or endless lines for ever.
type meter struct {
	in    io.Reader
	conn  *conn
	since time.Time
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.in.Read(p)
	if time.Since(m.since) > floodWindow {
		m.since = time.Now()
		m.conn.noise.Store(0)
	}
	if m.conn.noise.Add(int64(n+floodLineCost*bytes.Count(p[:n], []byte("\n")))) > floodLimit {
		m.conn.fail(errFlood)
		return 0, errFlood
	}
	return n, err
}
