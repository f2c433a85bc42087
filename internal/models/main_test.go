package models

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

// listening holds the addresses of the tests' own servers.
var listening sync.Map

// TestMain lets the tests name a real Ollama's port or a vendor's host, and reach neither.
func TestMain(m *testing.M) {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		if _, ours := listening.Load(address); !ours {
			return nil, errors.New("not dialled: " + address)
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	http.DefaultTransport = &http.Transport{DialContext: dial}
	m.Run()
}

func listen(t *testing.T, handle http.HandlerFunc) (url string) {
	server := httptest.NewServer(handle)
	address := server.Listener.Addr().String()
	listening.Store(address, true)
	t.Cleanup(func() {
		listening.Delete(address)
		server.Close()
	})
	return server.URL
}
