package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"tau/loop"
)

const (
	defaultIdleTimeout = 5 * time.Minute
	// drainTimeout bounds the wait for the end of a finished reply's body, without
	// which the connection cannot be used again.
	drainTimeout = 100 * time.Millisecond
)

// errUnfinished is what a decoder finishes with if another request must fetch the rest of the reply.
var errUnfinished = errors.New("the reply goes on in another response")

// send asks for one reply. It always returns a message.
func (q *preparedRequest) send(ctx context.Context, emit func(loop.Delta)) (*loop.Message, error) {
	r := newReply(q, emit)
	d := q.api.newDecoder(r)
	q.continuation = ""
	err := r.exchange(ctx, d)
	for err == errUnfinished {
		r.message.RawStopReason = ""
		err = r.exchange(ctx, d)
	}
	return r.complete(err), err
}

// exchange makes one HTTP request, and adds what comes back to r.
func (r *reply) exchange(ctx context.Context, d decoder) error {
	requestCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	request, err := r.newRequest()
	if err != nil {
		return fatal(err.Error())
	}
	limit := cmp.Or(r.client.IdleTimeout, defaultIdleTimeout)
	if limit < 0 {
		limit = math.MaxInt64
	}
	idle := time.AfterFunc(limit, cancel)
	defer idle.Stop()
	response, connection, err := r.client.post(requestCtx, request)
	if err == nil {
		defer response.Body.Close()
		body := &idleReader{Reader: response.Body, timer: idle, limit: limit, progress: r.progress}
		err = r.receive(ctx, response, body, d)
	}
	_, classified := errors.AsType[*loop.ProviderError](err)
	switch {
	case err == nil || err == errUnfinished:
		return err
	case ctx.Err() != nil || classified:
		return cmp.Or(ctx.Err(), err)
	case requestCtx.Err() == nil:
		return networkError(request.URL.Host, err)
	}
	// The idle timer ended the request.
	if connection != nil {
		connection.Close() // or HTTP/2 would send the retry down the same dead connection
	}
	return retryable(fmt.Sprintf("timed out: %s sent nothing for %v, not counting keep-alives", request.URL.Host, limit))
}

// post sends request, and also returns the connection that it used, if any. It follows no redirect. It sends once more
// if a kept connection fails before any answer: llama-server hangs up after a stream without saying that it will.
func (c *Client) post(ctx context.Context, request *http.Request) (*http.Response, net.Conn, error) {
	client := *cmp.Or(c.HTTPClient, new(http.Client))
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	var got httptrace.GotConnInfo
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { got = info }}
	request = request.WithContext(httptrace.WithClientTrace(ctx, trace))
	response, err := client.Do(request)
	if err != nil && got.Reused && ctx.Err() == nil {
		client.CloseIdleConnections()
		request.Body, _ = request.GetBody()
		response, err = client.Do(request)
	}
	return response, got.Conn, err
}

func (r *reply) receive(ctx context.Context, response *http.Response, body *idleReader, d decoder) error {
	r.message.ResponseProvider = response.Header.Get("x-inference-provider")
	if response.StatusCode/100 != 2 {
		return httpError(response, body)
	}
	if err := r.read(ctx, body, d); err != nil {
		return err
	}
	if !body.ended {
		body.timer.Reset(drainTimeout)
		_, _ = io.Copy(io.Discard, response.Body) // failing costs only the connection
	}
	return nil
}

func (q *preparedRequest) newRequest() (*http.Request, error) {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"text/event-stream"}, "User-Agent": {"tau"}}
	route, keyHeader := q.api.route(header)
	address, err := endpoint(q.Model, route)
	if err != nil {
		return nil, err
	}
	keyHeader = cmp.Or(q.client.KeyHeader, keyHeader)
	key := strings.TrimSpace(q.client.APIKey)
	if key != "" && strings.HasSuffix(keyHeader, "Authorization") {
		key = "Bearer " + key
	}
	setHeader(header, keyHeader, key)
	for name, value := range q.client.Headers {
		setHeader(header, name, strings.TrimSpace(value))
	}
	if err := checkHeader(header); err != nil {
		return nil, err
	}
	request := &http.Request{Method: http.MethodPost, URL: address, Header: header, Host: header.Get("Host")}
	pieces := q.body()
	if q.client.Edit != nil {
		pieces = [][]byte{q.client.Edit(request, slices.Concat(pieces...))}
	}
	request.ContentLength = int64(totalLength(pieces))
	// GetBody lets the transport send again when a kept connection turns out closed.
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(&bodyReader{rest: pieces}), nil }
	request.Body, _ = request.GetBody()
	return request, nil
}

// A bodyReader reads the pieces of a body in order. Unlike [net.Buffers], it leaves the list of them unchanged.
type bodyReader struct {
	current []byte
	rest    [][]byte
}

func (r *bodyReader) Read(p []byte) (n int, err error) {
	for {
		copied := copy(p[n:], r.current)
		r.current = r.current[copied:]
		n += copied
		switch {
		case n == len(p):
			return n, nil
		case len(r.rest) == 0:
			return n, io.EOF
		}
		r.current, r.rest = r.rest[0], r.rest[1:]
	}
}

// checkHeader names a header that cannot be sent. It never quotes the value, which may be a key.
func checkHeader(header http.Header) error {
	for name, values := range header {
		if name == "" || strings.ContainsFunc(name, func(r rune) bool { return isNotNameRune(r) && r != '.' }) {
			return fmt.Errorf("%q is not a valid header name", name)
		}
		if strings.ContainsFunc(values[0], unicode.IsControl) {
			return fmt.Errorf("the %s header has a line break or another control character in it", name)
		}
	}
	return nil
}

// endpoint puts route below the model's base URL, keeping the queries of both.
func endpoint(model *loop.Model, route string) (*url.URL, error) {
	address, err := url.Parse(model.BaseURL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, fmt.Errorf("the base URL of %s/%s must look like https://host/path", model.Provider, model.ID)
	}
	path, query, _ := strings.Cut(route, "?")
	address.Path = strings.TrimRight(address.Path, "/")
	address.Path = strings.TrimSuffix(address.Path, path) // many a provider's manual shows the whole address
	if strings.HasPrefix(path, "/v1/") {
		address.Path = strings.TrimSuffix(address.Path, "/v1")
	}
	address.Path += path
	address.RawQuery = strings.Trim(address.RawQuery+"&"+query, "&")
	return address, nil
}

func setHeader(header http.Header, name, value string) {
	if value == "" {
		header.Del(name)
	} else {
		header.Set(name, value)
	}
}

// An idleReader lets a timer end a request whose reply has stopped growing. Comments, pings and empty deltas do
// not count as growth, because a proxy may send them for ever after the model behind it has died.
// The timer runs only while we wait for the server, so a slow reader of deltas never trips it.
type idleReader struct {
	io.Reader
	timer    *time.Timer
	limit    time.Duration
	progress func() int // changes when the reply grows

	lastProgress int
	waited       time.Duration // since the reply last grew
	ended        bool
}

func (r *idleReader) Read(p []byte) (int, error) {
	if now := r.progress(); now != r.lastProgress {
		r.lastProgress = now
		r.waited = 0
	}
	began := time.Now()
	r.timer.Reset(r.limit - r.waited)
	n, err := r.Reader.Read(p)
	r.timer.Stop()
	r.waited += time.Since(began)
	r.ended = err == io.EOF
	return n, err
}
