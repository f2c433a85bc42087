package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"tau/internal/sys/inflight"
	"tau/internal/sys/proc"
)

const (
	maxTools        = 1000
	maxPages        = 1000
	maxInstructions = 8 << 10 // bytes

	capabilities = `{"roots":{}}` // what tau offers as a client
)

// handshakeVersions are the revisions that start with initialize, newest first.
var handshakeVersions = []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

// A client speaks MCP to one server, for as long as one connection lasts.
type client struct {
	entry     *Entry
	options   *Options
	transport transport
	ctx       context.Context // ends with the connection; its cause says why
	fail      context.CancelCauseFunc

	session  atomic.Pointer[session]
	renewing chan struct{} // a mutex that can be waited for with a context

	changed  chan struct{} // the list of tools has changed
	warnings chan error    // the server misbehaved, but may still be of use

	requests   inflight.Table[*message]
	unanswered proc.OutputMeter // counts the output since the last answer
}

type implementation struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// A session is what was agreed in a handshake: the result of initialize or server/discover.
type session struct {
	ProtocolVersion   string          `json:"protocolVersion"`
	SupportedVersions []string        `json:"supportedVersions"`
	Instructions      json.RawMessage `json:"instructions"` // raw, so that a value of the wrong type does not fail the handshake
	Capabilities      struct {
		Tools *struct{ ListChanged bool } `json:"tools"` // nil if the server has no tools
	} `json:"capabilities"`
}

// params has the parameters of every request that we send.
type params struct {
	ProtocolVersion string                     `json:"protocolVersion,omitempty"`
	Capabilities    json.RawMessage            `json:"capabilities,omitempty"`
	ClientInfo      implementation             `json:"clientInfo,omitzero"`
	Cursor          string                     `json:"cursor,omitempty"`
	Name            string                     `json:"name,omitempty"`
	Arguments       json.RawMessage            `json:"arguments,omitempty"`
	Notifications   json.RawMessage            `json:"notifications,omitempty"`
	InputResponses  map[string]json.RawMessage `json:"inputResponses,omitempty"`
	RequestState    json.RawMessage            `json:"requestState,omitempty"`
	Meta            meta                       `json:"_meta,omitzero"`
}

type meta struct {
	ProgressToken      json.RawMessage `json:"progressToken,omitempty"`
	ProtocolVersion    string          `json:"io.modelcontextprotocol/protocolVersion,omitempty"`
	ClientInfo         implementation  `json:"io.modelcontextprotocol/clientInfo,omitzero"`
	ClientCapabilities json.RawMessage `json:"io.modelcontextprotocol/clientCapabilities,omitempty"`
}

type request struct {
	method     string
	params     params
	schema     json.RawMessage // of the tool being called
	onProgress func(notification *message)
}

// dial starts the server's program or prepares to reach its address. It sends nothing yet.
func dial(ctx context.Context, e *Entry, options *Options) (c *client, err error) {
	c = &client{
		entry:      e,
		options:    options,
		renewing:   make(chan struct{}, 1),
		changed:    make(chan struct{}, 1),
		warnings:   make(chan error, 1),
		unanswered: proc.OutputMeter{Window: floodWindow, MaxBytes: floodBytes, MaxLines: floodLines},
	}
	c.ctx, c.fail = context.WithCancelCause(ctx)
	c.unanswered.OnRate = func() { c.fail(errFlood) }
	c.session.Store(new(session))
	if e.Command == "" {
		c.transport = newHTTPTransport(c)
		return c, nil
	}
	return c, startStdio(c)
}

func (c *client) close() {
	c.fail(errClosed)
	c.transport.close()
}

func (c *client) info() implementation { return implementation{"tau", c.options.Version} }

// handshake starts the first session. It tries initialize first, because old servers
// fail on any other first request.
func (c *client) handshake(ctx context.Context) error {
	if c.entry.Protocol == statelessVersion {
		return c.discover(ctx)
	}
	err := c.initialize(ctx)
	if _, refused := errors.AsType[*rpcError](err); refused {
		// The server may support only the stateless revision. If that fails too, the first error is the more useful.
		if discoverErr := c.discover(ctx); discoverErr == nil {
			return nil
		}
	}
	return err
}

func (c *client) initialize(ctx context.Context) error {
	offer := params{ProtocolVersion: handshakeVersions[0], Capabilities: json.RawMessage(capabilities), ClientInfo: c.info()}
	var agreed session
	err := c.exchange(ctx, request{method: "initialize", params: offer}, &agreed)
	switch {
	case err != nil:
		return err
	case agreed.ProtocolVersion == statelessVersion:
		return c.discover(ctx)
	case !slices.Contains(handshakeVersions, agreed.ProtocolVersion):
		return fmt.Errorf("it speaks protocol version %q, which we do not", agreed.ProtocolVersion)
	}
	c.session.Store(&agreed)
	ctx, cancel := context.WithTimeout(ctx, c.entry.timeout())
	defer cancel()
	if err := c.transport.send(ctx, &message{Method: "notifications/initialized"}); err != nil {
		return err
	}
	if remote, ok := c.transport.(*httpTransport); ok {
		go remote.listen(&agreed)
	}
	return nil
}

// call sends a request in the current session. If the server has forgotten the session, it has not run
// the request, so it is safe to start a new session and send the request once more.
func (c *client) call(ctx context.Context, r request, result any) error {
	used := c.session.Load()
	err := c.exchange(ctx, r, result)
	if !errors.Is(err, errSessionGone) {
		return err
	}
	if err := c.renew(ctx, used); err != nil {
		return err
	}
	return c.exchange(ctx, r, result)
}

// renew starts a new session in place of one that the server has forgotten. If several calls notice at
// once, only the first does the handshake.
func (c *client) renew(ctx context.Context, gone *session) error {
	select {
	case c.renewing <- struct{}{}:
		defer func() { <-c.renewing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if c.session.Load() != gone {
		return nil // another call has done it
	}
	defer trySend(c.changed, struct{}{})
	return c.initialize(ctx)
}

// A toolInfo is a tool as its server describes it.
type toolInfo struct {
	Name        string          `json:"name"`
	Title       string          `json:"title"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"inputSchema"`
	Execution   struct {
		TaskSupport string `json:"taskSupport"`
	} `json:"execution"`
}

func (c *client) listTools(ctx context.Context) ([]toolInfo, error) {
	if c.session.Load().Capabilities.Tools == nil {
		return nil, nil
	}
	var tools []toolInfo
	var cursor string
	var size int
	for range maxPages {
		var page struct {
			Tools      []toolInfo `json:"tools"`
			NextCursor string     `json:"nextCursor"`
		}
		if err := c.call(ctx, request{method: "tools/list", params: params{Cursor: cursor}}, &page); err != nil {
			return nil, err
		}
		for _, t := range page.Tools {
			size += len(t.Name) + len(t.Title) + len(t.Description) + len(t.InputSchema)
		}
		tools = append(tools, page.Tools...)
		if len(tools) > maxTools || size > maxMessageBytes {
			return nil, fmt.Errorf("its list of tools is over the limit of %d tools or 16 MiB", maxTools)
		}
		if page.NextCursor == "" {
			return tools, nil
		}
		cursor = page.NextCursor
	}
	return nil, fmt.Errorf("its list of tools is over the limit of %d pages", maxPages)
}
