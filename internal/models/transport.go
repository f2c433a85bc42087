package models

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
)

// httpClient sends every request. It follows no redirect, which could take a key to another host.
var httpClient = sync.OnceValue(func() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	dial := transport.DialContext
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &bufferKeepingConn{Conn: conn}, nil
	}
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
})

// A bufferKeepingConn copies every request's body through one buffer. Over plain HTTP, net/http
// would make a new buffer for each, which is a quarter of all that a run of short turns allocates.
type bufferKeepingConn struct {
	net.Conn
	buffer []byte
}

func (c *bufferKeepingConn) ReadFrom(body io.Reader) (int64, error) {
	if c.buffer == nil {
		c.buffer = make([]byte, 32<<10)
	}
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, body, c.buffer) // the struct hides the ReadFrom that ignores a buffer
}

// useProxy applies the setting httpProxy where net/http looks for it, unless
// the environment already names a proxy.
func useProxy(proxy string) error {
	for _, names := range [][2]string{{"HTTP_PROXY", "http_proxy"}, {"HTTPS_PROXY", "https_proxy"}} {
		if proxy == "" || os.Getenv(names[0]) != "" || os.Getenv(names[1]) != "" {
			continue
		}
		if err := os.Setenv(names[0], proxy); err != nil {
			return fmt.Errorf("settings.json: httpProxy: %w", err)
		}
	}
	return nil
}
