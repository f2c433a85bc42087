package config

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"tau/test/assert"
)

// This test is for Linux, where SSL_CERT_FILE can make tau trust the server.
func TestRequestsShareAConnectionAndItsWorkarounds(t *testing.T) {
	for protocol, start := range map[string]func(*httptest.Server){
		"HTTP/1.1": (*httptest.Server).Start,
		"HTTP/2.0": (*httptest.Server).StartTLS,
	} {
		var mu sync.Mutex
		var requests []string
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			mu.Lock()
			defer mu.Unlock()
			requests = append(requests, r.Proto+" from "+r.RemoteAddr)
			if strings.Contains(string(body), `"store":`) {
				http.Error(w, "unknown field store", http.StatusBadRequest)
				return
			}
			io.WriteString(w, `data: {"choices":[{"delta":{"content":"Hello."},"finish_reason":"stop"}]}`+"\n\n")
		}))
		server.EnableHTTP2 = true
		start(server)
		t.Cleanup(server.Close)

		u := newUser(t, "GROQ_API_KEY=k")
		u.configure("models.json", fmt.Sprintf(`{"providers": {"groq": {"baseUrl": %q, "compat": {"supportsStore": true}}}}`, server.URL))
		if certificate := server.Certificate(); certificate != nil {
			text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})
			u.Env = append(u.Env, "SSL_CERT_FILE="+u.configure("server.pem", string(text)))
		}
		r := u.Run("tau", "-p", "One", strings.Repeat("Two ", 20_000), "Three")
		assert.Equal(t, r.Stderr, r.Code, 0)

		mu.Lock()
		assert.Equal(t, "requests, of which one is refused", len(requests), 4)
		contains(t, requests[0], protocol)
		for _, request := range requests {
			assert.Same(t, request, requests[0])
		}
		mu.Unlock()
	}
}
