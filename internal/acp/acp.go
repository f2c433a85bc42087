// Package acp is the frontend for editors: it speaks version 1 of the Agent Client
// Protocol (https://agentclientprotocol.com), which is JSON-RPC with one message a line.
//
// It only translates. cmd/tau starts an agent for each of the editor's sessions, and
// this package drives that agent with the commands of package protocol, as the
// terminal does.
//
// Every request gets one response, and bad input never ends the connection. Requests
// take effect in the order in which they were sent, but a prompt holds up only the
// later prompts of its own session.
//
//	acp.go        the JSON-RPC connection
//	methods.go    the requests that open, list and close sessions
//	session.go    one session's agent, and its events as updates
//	prompt.go     a prompt, from its content to its stop reason
//	commands.go   /compact, /diff and /undo
//	toolcalls.go  tool calls and their results
//	questions.go  approvals, and the dialogs of extensions
//	options.go    the mode, the model and the thinking level
//	history.go    the replay of a loaded session
//	wire.go       the protocol's types
package acp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"

	"tau/internal/protocol"
	"tau/internal/sessions"
	"tau/internal/sys/inflight"
	"tau/internal/text/rawjson"
	"tau/internal/tools/mcp"
	"tau/jsonl"
)

const (
	// maxMessageSize is well above the limit for a prompt, so that the refusal of
	// an oversized prompt can still carry the request's id.
	maxMessageSize = 64 << 20

	maxOpenRequests = 1024
	maxOpenBytes    = 64 << 20 // of their params

	// maxParamValues bounds the memory of decoded params, since a value takes far more than its text.
	maxParamValues = 200_000
)

// Config connects the frontend to the editor and to the rest of tau.
type Config struct {
	In  io.Reader
	Out io.Writer

	// Start starts an agent that runs until its commands end or ctx does. For a session
	// that does not exist, the error is [session.ErrNotFound].
	Start func(ctx context.Context, wanted Wanted) (Agent, error)
	// List returns the sessions of a directory, or of all directories for "".
	List func(cwd string) ([]sessions.Row, error)
}

// Wanted is the session that an editor asks for.
type Wanted struct {
	SessionID  string // "" for a new session
	Cwd        string // an existing directory
	MCPServers []mcp.Entry
}

// An Agent is the connection to one session's RPC server.
type Agent struct {
	Client *protocol.Client
	Result <-chan error // gets one value, when the agent has closed its session
}

// A conn is the connection to the editor.
type conn struct {
	Config
	ctx      context.Context // of the agents
	fail     context.CancelCauseFunc
	readable context.Context // ends when the editor can no longer answer
	handlers sync.WaitGroup
	agents   sync.WaitGroup

	questions inflight.Table[*message] // our requests to the editor

	writing sync.Mutex
	out     *bufio.Writer
	encoder *json.Encoder

	mu   sync.Mutex
	open map[*request]bool

	lastTurn chan struct{} // closed when the latest request lets the next one start

	// Used only by the request whose turn it is.
	sessions map[string]*session
}

// A request is one from the editor that has no response yet.
type request struct {
	*message
	params     params // decoded when its turn comes
	sessionID  string
	ctx        context.Context // ends if the editor cancels the request
	cancel     context.CancelFunc
	endTurn    func() // lets the next request start before this one has its response
	afterReply func() // or nil
}

// Serve answers the editor until its input ends and every request has its response,
// or until ctx ends. Then it closes all sessions.
func Serve(ctx context.Context, config Config) error {
	c := &conn{
		Config:   config,
		out:      bufio.NewWriterSize(config.Out, 32<<10),
		open:     map[*request]bool{},
		lastTurn: closedChannel(),
		sessions: map[string]*session{},
	}
	c.encoder = json.NewEncoder(c.out)
	c.encoder.SetEscapeHTML(false)
	c.ctx, c.fail = context.WithCancelCause(ctx)
	defer c.fail(nil)
	readable, endOfInput := context.WithCancel(c.ctx)
	c.readable = readable
	finished := make(chan error, 1)
	go func() {
		err := c.read()
		endOfInput()
		c.handlers.Wait()
		for _, s := range c.sessions {
			s.do(s.client.EndCommands)
		}
		for _, s := range c.sessions {
			err = errors.Join(err, s.waitForEnd())
		}
		finished <- err
	}()
	select {
	case err := <-finished:
		return cmp.Or(context.Cause(c.ctx), err)
	case <-c.ctx.Done():
		c.mu.Lock() // no agent starts from here on
		defer c.mu.Unlock()
		c.agents.Wait()
		return context.Cause(c.ctx)
	}
}

func closedChannel() chan struct{} {
	closed := make(chan struct{})
	close(closed)
	return closed
}

func (c *conn) read() error {
	lines := jsonl.NewReader(c.In, maxMessageSize)
	for {
		line, err := lines.Next()
		switch err {
		case nil:
			c.receive(bytes.Clone(line), lines.Line())
		case jsonl.ErrTooLong:
			c.reply(nil, nil, errorf(invalidRequest, "line %d is over the limit of %d MiB", lines.Line(), maxMessageSize>>20))
		case io.EOF:
			return nil
		default:
			return fmt.Errorf("reading from the editor: %w", err)
		}
	}
}

func (c *conn) receive(line []byte, number int) {
	m, err := parse(line)
	if err != nil {
		c.reply(m.ID, nil, errorf(err.Code, "line %d %s", number, err.Message))
		return
	}
	switch {
	case m.Method == "":
		c.questions.Reply(string(m.ID), m)
	case m.ID != nil:
		c.dispatch(m)
	case m.Method == "session/cancel":
		id := rawjson.StringAt(m.Params, "sessionId")
		c.cancelIf(func(r *request) bool { return r.Method == "session/prompt" && r.sessionID == id })
	case m.Method == "$/cancel_request":
		id := rawjson.Get(m.Params, "requestId")
		c.cancelIf(func(r *request) bool { return bytes.Equal(r.ID, id) })
	} // other notifications are ignored, as JSON-RPC requires
}

// parse splits a line into its members, which point into it. With an error, the
// message still has its id if that is valid.
func parse(line []byte) (*message, *rpcError) {
	m := &message{}
	if !rawjson.Valid(line) {
		return m, errorf(parseError, "is not JSON: %v", json.Unmarshal(line, new(struct{})))
	}
	err := protocol.Unmarshal(line, m)
	_, notInteger := strconv.ParseInt(string(m.ID), 10, 64)
	switch {
	case err == rawjson.ErrSyntax:
		return m, errorf(invalidRequest, "is not a JSON object")
	case notInteger != nil && !rawjson.IsNull(m.ID) && !rawjson.IsString(m.ID):
		return &message{}, errorf(invalidRequest, `has an "id" that is neither a string nor a whole number`)
	case err != nil:
		return m, errorf(invalidRequest, "is not JSON-RPC: %v", err)
	case m.Method == "" && (m.Result != nil || m.Error != nil):
	case m.JSONRPC != "2.0":
		return m, errorf(invalidRequest, `needs "jsonrpc":"2.0"`)
	case m.Method == "":
		return m, errorf(invalidRequest, `needs a "method" that is a string`)
	}
	return m, nil
}

// dispatch handles a request in the background, once the one before has ended its turn.
func (c *conn) dispatch(m *message) {
	r := &request{message: m, sessionID: rawjson.StringAt(m.Params, "sessionId")}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	if err := c.admit(r); err != nil {
		c.reply(m.ID, nil, err)
		return
	}
	previous := c.lastTurn
	turn := make(chan struct{})
	c.lastTurn = turn
	r.endTurn = sync.OnceFunc(func() { close(turn) })
	c.handlers.Go(func() {
		defer r.endTurn()
		<-previous
		result, err := c.handle(r)
		c.mu.Lock()
		delete(c.open, r)
		c.mu.Unlock()
		c.reply(r.ID, result, err)
		if r.afterReply != nil {
			r.afterReply()
		}
	})
}

// admit adds a request to the open ones, unless that would pass a limit.
func (c *conn) admit(r *request) error {
	size := len(r.Params)
	if size > protocol.MaxCommandSize {
		return protocol.ErrCommandTooLong
	}
	if countCommas(r.Params) >= maxParamValues {
		return errorf(invalidParams, `field "params" has more than %d values`, maxParamValues)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for other := range c.open {
		size += len(other.Params)
	}
	switch {
	case len(c.open) >= maxOpenRequests:
		return errorf(invalidRequest, "%d requests are waiting for their responses, which is the limit", maxOpenRequests)
	case size > maxOpenBytes:
		return errorf(invalidRequest, "the requests that are waiting for their responses would pass the limit of %d MiB", maxOpenBytes>>20)
	}
	c.open[r] = true
	return nil
}

// countCommas counts the commas that separate the values in JSON, at any depth.
func countCommas(data []byte) (count int) {
	for len(data) > 0 {
		before, _, after := rawjson.CutString(data)
		count += bytes.Count(before, []byte(","))
		data = after
	}
	return count
}

func (c *conn) cancelIf(matches func(*request) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for r := range c.open {
		if matches(r) {
			r.cancel()
		}
	}
}

func (c *conn) reply(id json.RawMessage, result any, err error) {
	if id == nil {
		id = json.RawMessage("null")
	}
	response := outgoing{ID: id, Result: result}
	if err != nil {
		failure, ok := errors.AsType[*rpcError](err)
		if !ok {
			failure = errorf(internalError, "%v", err)
		}
		response = outgoing{ID: id, Error: failure}
	}
	c.send(response)
}

// ask sends the editor a request, and waits for the result. That is nil if the editor fails
// to give one, or if ctx ends first.
func (c *conn) ask(ctx context.Context, method string, params any) json.RawMessage {
	if ctx.Err() != nil {
		return nil
	}
	id := json.RawMessage(c.questions.NewID())
	question := c.questions.Open(c.readable, string(id), 0)
	defer question.Close()
	c.send(outgoing{ID: id, Method: method, Params: params})
	response, err := question.Wait(ctx, 0, nil)
	if err != nil {
		c.send(outgoing{Method: "$/cancel_request", Params: map[string]any{"requestId": id}})
		return nil
	}
	return response.Result
}

func (c *conn) send(m outgoing) {
	c.write(m)
	c.flush()
}

// write adds a message to the output buffer. It blocks while the editor does not read,
// which slows the agents down.
func (c *conn) write(m outgoing) {
	m.JSONRPC = "2.0"
	c.writing.Lock()
	defer c.writing.Unlock()
	if err := c.encoder.Encode(m); err != nil {
		c.fail(err)
	}
}

func (c *conn) flush() {
	c.writing.Lock()
	defer c.writing.Unlock()
	if err := c.out.Flush(); err != nil {
		c.fail(err)
	}
}
