package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"tau/internal/sys/proc"
	"tau/internal/text/format"
	"tau/internal/text/sse"
)

const (
	versionHeader = "Mcp-Protocol-Version"
	sessionHeader = "Mcp-Session-Id"

	maxRedirects = 5
	closeTimeout = 300 * time.Millisecond

	// A stream that ends is opened again after a pause between these two.
	shortestPause = 100 * time.Millisecond
	longestPause  = 30 * time.Second
)

var (
	errSessionGone = errors.New("it has forgotten the session")
	errNoAnswer    = errors.New("its response ended without an answer")
)

// An httpTransport implements MCP's streamable HTTP transport, with one POST for each message.
type httpTransport struct {
	client    *client
	http      *http.Client
	sessionID atomic.Value // string
}

func newHTTPTransport(c *client) *httpTransport {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute}
	return &httpTransport{client: c, http: &http.Client{Transport: transport, CheckRedirect: stayOnOrigin}}
}

// stayOnOrigin keeps the user's headers from going to a host they did not name.
func stayOnOrigin(next *http.Request, via []*http.Request) error {
	first := via[0].URL
	if next.URL.Scheme != first.Scheme || next.URL.Host != first.Host || len(via) > maxRedirects {
		return fmt.Errorf("a redirect to %s://%s%s is not followed", next.URL.Scheme, next.URL.Host, next.URL.Path)
	}
	return nil
}

func (s *httpTransport) send(ctx context.Context, m *message) error {
	if s.client.isStateless() && !m.isRequest() {
		return nil // in that revision, a request is cancelled by closing its stream
	}
	response, err := s.do(ctx, http.MethodPost, m)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if m.Method == "initialize" {
		s.sessionID.Store(response.Header.Get(sessionHeader))
	}
	switch {
	case !m.isRequest():
		return nil
	case isEventStream(response):
		return s.follow(ctx, response)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxMessageBytes+1))
	switch {
	case err != nil:
		return err
	case len(body) > maxMessageBytes:
		return errTooLong
	case !json.Valid(body):
		return fmt.Errorf("its response (%s) is not JSON: %.2048s", response.Status, body)
	}
	s.client.receive(bytes.TrimSpace(body))
	return errNoAnswer // ignored if the body held the answer, since that has ended ctx
}

// follow reads a request's event stream until the response arrives, which ends ctx. A server that
// numbers its events may close the connection, and expects the client to resume it.
func (s *httpTransport) follow(ctx context.Context, response *http.Response) error {
	var stream eventStream
	for {
		err := s.read(&stream, response)
		if errors.Is(err, errTooLong) || errors.Is(err, proc.ErrRate) {
			return err
		}
		if stream.lastID == "" {
			return errNoAnswer
		}
		sleep(ctx, max(stream.retry, shortestPause))
		if ctx.Err() != nil {
			return errNoAnswer
		}
		response, err = s.open(ctx, &stream)
		if err != nil {
			// err is not wrapped, or call would see errSessionGone and repeat a request that may have run.
			return fmt.Errorf("%w, and could not be resumed: %v", errNoAnswer, err)
		}
	}
}

// listen reads the messages that answer no request, for as long as a session lasts.
func (s *httpTransport) listen(own *session) {
	ctx := s.client.ctx
	var stream eventStream
	for range attempts(ctx) {
		if s.client.session.Load() != own {
			return
		}
		response, err := s.open(ctx, &stream)
		if errors.Is(err, errSessionGone) {
			trySend(s.client.changed, struct{}{}) // asking for the tools starts a new one
		}
		if status, ok := errors.AsType[*statusError](err); ok && status.code < 500 {
			return // a server need not offer this stream
		}
		if err == nil {
			err = s.read(&stream, response)
		}
		if errors.Is(err, errTooLong) {
			s.client.warn(errTooLong)
		}
		sleep(ctx, stream.retry)
	}
}

func (s *httpTransport) open(ctx context.Context, stream *eventStream) (*http.Response, error) {
	header := http.Header{}
	if stream.lastID != "" {
		header.Set("Last-Event-Id", stream.lastID)
	}
	response, err := s.do(ctx, http.MethodGet, &message{header: header})
	if err == nil && !isEventStream(response) {
		response.Body.Close()
		return nil, &statusError{response.StatusCode, errors.New("not an event stream")}
	}
	return response, err
}

// An eventStream remembers, across connections, from which event and after what delay to resume.
type eventStream struct {
	lastID string
	retry  time.Duration
}

// read passes the messages in a response to the client, until it ends. An event that is cut short does not count.
func (s *httpTransport) read(stream *eventStream, response *http.Response) error {
	defer response.Body.Close()
	events := sse.NewReader(s.client.unanswered.Watch(response.Body))
	events.LastID = stream.lastID
	events.Retry = stream.retry
	for {
		event, err := events.Next()
		*stream = eventStream{events.LastID, events.Retry}
		if err == sse.ErrTooLong {
			return errTooLong
		}
		if err != nil {
			return err
		}
		isMessage := len(event.Name) == 0 || string(event.Name) == "message"
		if isMessage && len(event.Data) > 0 && !event.Unterminated {
			s.client.receive(event.Data)
		}
	}
}

func isEventStream(response *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream")
}

// close tells the server that the session is over, if it answers at once.
func (s *httpTransport) close() {
	defer s.http.CloseIdleConnections()
	if id, _ := s.sessionID.Load().(string); id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	response, err := s.do(ctx, http.MethodDelete, &message{})
	if err == nil {
		response.Body.Close()
	}
}

// do sends an HTTP request with the headers of m and, for a POST, with m as its body.
// A status other than 2xx is returned as a *statusError.
func (s *httpTransport) do(ctx context.Context, method string, m *message) (*http.Response, error) {
	header := http.Header{}
	for name, value := range s.client.entry.Headers {
		header.Set(name, value)
	}
	maps.Copy(header, m.header)
	header.Set("Accept", "application/json, text/event-stream")
	if m.Method != "initialize" { // which starts a new session
		header.Set(versionHeader, s.client.session.Load().ProtocolVersion)
		if id, _ := s.sessionID.Load().(string); id != "" {
			header.Set(sessionHeader, id)
		}
	}
	var body io.Reader
	if method == http.MethodPost {
		header.Set("Content-Type", "application/json")
		body = bytes.NewReader(m.encode())
	}
	request, err := http.NewRequestWithContext(ctx, method, s.client.entry.URL, body)
	if err != nil {
		return nil, err
	}
	request.Header = header
	response, err := s.http.Do(request)
	if urlError, ok := errors.AsType[*url.Error](err); ok {
		return nil, urlError.Err // the address may hold a key
	}
	if err == nil && response.StatusCode/100 != 2 {
		defer response.Body.Close()
		return nil, &statusError{response.StatusCode, explainStatus(response)}
	}
	return response, err
}

type statusError struct {
	code  int
	cause error
}

func (e *statusError) Error() string { return fmt.Sprintf("HTTP %d: %v", e.code, e.cause) }
func (e *statusError) Unwrap() error { return e.cause }

// isTemporary reports whether an HTTP request that failed with err could succeed later.
func isTemporary(err error) bool {
	if status, ok := errors.AsType[*statusError](err); ok {
		return status.code >= 500 || status.code == http.StatusTooManyRequests || status.code == http.StatusRequestTimeout
	}
	_, isNetwork := errors.AsType[*net.OpError](err)
	return isNetwork || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, errNoAnswer) || errors.Is(err, errTimedOut)
}

// explainStatus turns an HTTP failure into an error that tells the user what to do.
func explainStatus(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 2<<10))
	// For an unknown session the specification asks for 404, but its example server answers 400.
	gone := response.StatusCode == http.StatusNotFound ||
		response.StatusCode == http.StatusBadRequest && bytes.Contains(bytes.ToLower(body), []byte("session"))
	challenge := format.Clip(strings.Join(response.Header.Values("Www-Authenticate"), ", "), 1<<10)
	var m message
	decodeErr := json.Unmarshal(body, &m)
	switch {
	case gone && response.Request.Header.Get(sessionHeader) != "":
		return errSessionGone
	case response.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf(`it wants credentials (%s); give them in "headers" or, to sign in with OAuth, `+
			`reach it through the command "npx -y mcp-remote URL"`, cmp.Or(challenge, "it does not say which"))
	case response.StatusCode == http.StatusForbidden && challenge != "":
		return fmt.Errorf("it wants other credentials (%s)", challenge)
	case decodeErr == nil && m.Error != nil:
		return m.Error
	}
	return errors.New(strings.TrimSpace(http.StatusText(response.StatusCode) + " " + string(body)))
}

// attempts yields once for each try, until ctx is done. The pause between tries grows while they keep
// ending quickly.
func attempts(ctx context.Context) iter.Seq[struct{}] {
	return func(yield func(struct{}) bool) {
		var pause time.Duration
		for ctx.Err() == nil {
			start := time.Now()
			if !yield(struct{}{}) {
				return
			}
			if time.Since(start) > longestPause {
				pause = 0
			}
			pause = min(2*pause+shortestPause, longestPause)
			sleep(ctx, pause)
		}
	}
}

// sleep waits for the pause, or until ctx ends.
func sleep(ctx context.Context, pause time.Duration) {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
}
