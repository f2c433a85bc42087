// Package proxy is the only way out of a sandbox that has --allow-host. It runs in
// tau, outside the sandbox, and accepts connections on listeners that were opened
// inside. It connects only to granted hosts, and never looks into TLS.
package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	connectTimeout = 30 * time.Second
	// Behind a company's proxy there is often no DNS for outside names, so that lookup is brief.
	lookupTimeout = 2 * time.Second
)

// A Proxy serves one sandbox.
type Proxy struct {
	Grants []Grant
	// Upstream chooses the user's own proxy, as [http.ProxyFromEnvironment] does.
	Upstream func(*http.Request) (*url.URL, error)
	// Lookup resolves a name, as [net.Resolver.LookupNetIP] does.
	Lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
	// Report is called before the client gets its answer. The refusal is nil for a host that was reached.
	Report func(target Grant, refusal error)
}

// A refusalError is a request that the grants do not allow. Its text is for the model.
type refusalError struct{ error }

// Serve answers HTTP proxy requests until ctx ends.
func (p *Proxy) Serve(ctx context.Context, listener net.Listener) {
	server := &http.Server{
		Handler:        http.HandlerFunc(p.handle),
		BaseContext:    func(net.Listener) context.Context { return ctx },
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       log.New(io.Discard, "", 0),
	}
	context.AfterFunc(ctx, func() { server.Close() })
	server.Serve(listener)
}

// Forward joins each connection to a granted port of this machine, until ctx ends.
func (p *Proxy) Forward(ctx context.Context, listener net.Listener, target Grant) {
	context.AfterFunc(ctx, func() { listener.Close() })
	for ctx.Err() == nil {
		client, err := listener.Accept()
		if err != nil { // out of descriptors, or closed
			time.Sleep(10 * time.Millisecond)
			continue
		}
		go func() {
			defer client.Close()
			server, err := p.dial(ctx, target)
			if err != nil {
				reset(client)
				return
			}
			p.Report(target, nil)
			splice(ctx, client, client, server)
		}()
	}
}

func (p *Proxy) handle(w http.ResponseWriter, r *http.Request) {
	isTunnel := r.Method == http.MethodConnect
	target, err := parseHost(r.URL.Host)
	if err != nil || !isTunnel && r.URL.Scheme != "http" {
		http.Error(w, "This is the proxy of tau's sandbox. It takes CONNECT, and requests for http:// URLs.", http.StatusBadRequest)
		return
	}
	scheme := "http"
	defaultPort := 80
	if isTunnel {
		scheme = "https"
		defaultPort = 443
	}
	target.Port = cmp.Or(target.Port, defaultPort)
	upstream, err := p.route(r.Context(), scheme, target)
	switch {
	case err != nil:
	case isTunnel:
		err = p.tunnel(w, r, target, upstream)
	default:
		err = p.relay(w, r, target, upstream)
	}
	if refusal, ok := errors.AsType[refusalError](err); ok {
		p.Report(target, refusal)
		http.Error(w, refusal.Error(), http.StatusForbidden)
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
}

// route checks a target, and returns the user's proxy for it or nil.
func (p *Proxy) route(ctx context.Context, scheme string, target Grant) (*url.URL, error) {
	if !p.allows(target) {
		return nil, refusalError{fmt.Errorf("%s is not allowed; the user can allow it with --allow-host %[1]s", target)}
	}
	upstream, err := p.Upstream(&http.Request{URL: &url.URL{Scheme: scheme, Host: target.String()}})
	if err != nil {
		return nil, errors.New("the proxy variable in tau's environment is not a URL") // its text may have a password
	}
	if upstream == nil {
		return nil, nil // dial checks the address that it connects to
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	addresses, _ := p.Lookup(ctx, "ip", target.Host) // the user's proxy may know a name that we do not
	for _, address := range addresses {
		if err := p.checkAddress(target, address); err != nil {
			return nil, err
		}
	}
	return upstream, nil
}

func (p *Proxy) allows(target Grant) bool {
	return slices.ContainsFunc(p.Grants, func(g Grant) bool { return g.covers(target) })
}

// checkAddress decides on an address that a granted name resolves to.
func (p *Proxy) checkAddress(target Grant, address netip.Addr) error {
	address = address.Unmap().WithZone("")
	resolved := Grant{address.String(), target.Port}
	if !needsOwnGrant(address) || p.allows(resolved) {
		return nil
	}
	return refusalError{fmt.Errorf("%s resolves to the local address %s; the user can allow it with --allow-host %s",
		target, address, resolved)}
}

// dial checks each address just before it connects, so a second DNS answer cannot differ from the checked one.
func (p *Proxy) dial(ctx context.Context, target Grant) (net.Conn, error) {
	dialer := net.Dialer{Timeout: connectTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		resolved, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return p.checkAddress(target, resolved.Addr())
	}}
	return dialer.DialContext(ctx, "tcp", target.String())
}

// relay passes on one plain HTTP request. Each request is checked on its own, even on a reused connection.
func (p *Proxy) relay(w http.ResponseWriter, r *http.Request, target Grant, upstream *url.URL) (failure error) {
	transport := &http.Transport{Proxy: http.ProxyURL(upstream), DisableKeepAlives: true, DisableCompression: true}
	transport.DialContext = func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		if upstream == nil {
			conn, err = p.dial(ctx, target)
		} else {
			conn, err = (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
		}
		if err == nil {
			p.Report(target, nil)
		}
		return conn, err
	}
	relay := httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ErrorHandler:  func(_ http.ResponseWriter, _ *http.Request, err error) { failure = err },
	}
	relay.ServeHTTP(w, r)
	return failure
}

// tunnel serves a CONNECT request. It returns an error only while that can still be answered.
func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request, target Grant, upstream *url.URL) (err error) {
	var server net.Conn
	if upstream == nil {
		server, err = p.dial(r.Context(), target)
	} else {
		server, err = dialThrough(r.Context(), upstream, target)
	}
	if err != nil {
		return err
	}
	defer server.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer client.Close()
	p.Report(target, nil)
	io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n")
	early := io.LimitReader(buffered, int64(buffered.Reader.Buffered()))
	splice(r.Context(), client, io.MultiReader(early, client), server)
	return nil
}

// dialThrough opens a tunnel to target through the user's own proxy.
func dialThrough(ctx context.Context, upstream *url.URL, target Grant) (conn net.Conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	switch upstream.Scheme {
	case "http":
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(upstream.Hostname(), cmp.Or(upstream.Port(), "80")))
	case "https":
		conn, err = new(tls.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(upstream.Hostname(), cmp.Or(upstream.Port(), "443")))
	default:
		err = fmt.Errorf("HTTPS_PROXY is a %s proxy, and only http and https ones are supported", upstream.Scheme)
	}
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target.String()}, Host: target.String(), Header: http.Header{}}
	if upstream.User != nil {
		password, _ := upstream.User.Password()
		login := base64.StdEncoding.EncodeToString([]byte(upstream.User.Username() + ":" + password))
		request.Header.Set("Proxy-Authorization", "Basic "+login)
	}
	request.Write(conn) // a failure shows in the read
	response, err := http.ReadResponse(bufio.NewReader(oneByteReader{conn}), request)
	if err == nil && response.StatusCode != http.StatusOK {
		err = errors.New("the user's own proxy answered " + response.Status)
	}
	if err != nil {
		conn.Close()
	}
	return conn, err
}

// A oneByteReader keeps a buffered reader from taking the first bytes of a tunnel along with the header.
type oneByteReader struct{ io.Reader }

func (r oneByteReader) Read(data []byte) (int, error) { return r.Reader.Read(data[:min(1, len(data))]) }

// splice copies both ways until both have ended, and closes server. The end of one
// direction is passed on while the other continues. A broken connection is passed on
// as a reset, so that a transfer that was cut short does not look complete.
func splice(ctx context.Context, client net.Conn, fromClient io.Reader, server net.Conn) {
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	pass := func(to net.Conn, from io.Reader) {
		source := &watchedReader{Reader: from}
		io.Copy(to, source) // if the write fails, the other direction still delivers what it has
		if source.failed {
			reset(to)
			return
		}
		to.(interface{ CloseWrite() error }).CloseWrite() // TCP and TLS connections both have it
	}
	var sending sync.WaitGroup
	sending.Go(func() { pass(server, fromClient) })
	pass(client, server)
	sending.Wait()
}

// A watchedReader remembers whether it ended in an error.
type watchedReader struct {
	io.Reader
	failed bool
}

func (r *watchedReader) Read(data []byte) (int, error) {
	n, err := r.Reader.Read(data)
	r.failed = err != nil && err != io.EOF
	return n, err
}

// reset closes a connection so that its peer gets an error, and not the end of the data.
func reset(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		tcp.SetLinger(0)
	}
	conn.Close()
}
