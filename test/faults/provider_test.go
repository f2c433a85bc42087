package faults

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"tau/test/assert"
	"tau/test/tautest"
)

func chunk(delta string) string { return `data: {"choices":[{"delta":` + delta + "}]}\n\n" }

var (
	halfReply = chunk(`{"content":"Half"}`)
	goodReply = chunk(`{"content":"Fine."}`) + endOfReply
)

const endOfReply = `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}` + "\n\ndata: [DONE]\n\n"

// A step is one thing that a bad server does.
type step func(w http.ResponseWriter, r *http.Request)

func send(text string) step {
	return func(w http.ResponseWriter, _ *http.Request) {
		io.WriteString(w, text)
		http.NewResponseController(w).Flush()
	}
}

func status(code int, headers ...string) step {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			w.Header().Set(name, value)
		}
		w.WriteHeader(code)
	}
}

// endless sends text until the client leaves, with a new number for each %d.
func endless(text string) step {
	return func(w http.ResponseWriter, _ *http.Request) {
		for n, err := 0, error(nil); err == nil; n++ {
			_, err = io.WriteString(w, strings.ReplaceAll(text, "%d", fmt.Sprint(n)))
		}
	}
}

func stall(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func reset(w http.ResponseWriter, _ *http.Request) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		conn.(*net.TCPConn).SetLinger(0)
		conn.Close()
	}
}

// badServer takes the steps for its first request, and answers the others well.
func badServer(t *testing.T, steps ...step) *tautest.Sandbox {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body)
		if requests.Add(1) > 1 {
			send(goodReply)(w, r)
			return
		}
		for _, step := range steps {
			step(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return tautest.NewSandbox(t, &tautest.Model{URL: server.URL + "/v1"})
}

// A providerCase is a reply that must fail with some text, and leave tau usable.
type providerCase struct {
	name    string
	steps   []step
	want    string
	retried bool
	memory  int // by default 64 MiB
}

func (c providerCase) run(t *testing.T) {
	t.Parallel()
	box := badServer(t, c.steps...)
	settings := `"retry":{"baseDelayMs":1}`
	if c.want == "timed out" {
		settings += `,"httpIdleTimeoutMs":1000`
	}
	box.Settings(settings)
	tau := capped(t, box)
	tau.Must("prompt", "message", "Go")
	tau.WaitFor("agent_settled", is("agent_settled"))
	var stops, errors []string
	for _, entry := range tautest.ParseRecords(t, box.Read(box.Sessions()[0]))[3:] {
		if entry.Text("message.role") == "assistant" {
			stops, errors = append(stops, entry.Text("message.stopReason")), append(errors, entry.Text("message.errorMessage"))
		}
	}
	if assert.Contains(t, errors[0], c.want); len(errors[0]) > 1200 {
		t.Errorf("the error has %d bytes", len(errors[0]))
	}
	if stops[0] != "error" || c.retried != (stops[len(stops)-1] == "stop") {
		t.Errorf("the replies ended as %q, and retried should be %t", stops, c.retried)
	}
	wantAnswer(t, tau)
	wantPeakUnder(t, tau, cmp.Or(c.memory, 64*MiB))
}

func TestBadProvider(t *testing.T) {
	t.Parallel()
	noise := make([]byte, 64*KiB)
	rand.NewChaCha8([32]byte{}).Read(noise)
	for _, c := range []providerCase{
		{name: "stalls before the header", steps: []step{stall}, want: "timed out", retried: true},
		{name: "stalls in the reply", steps: []step{send(halfReply), stall}, want: "timed out", retried: true},
		{name: "resets at once", steps: []step{reset}, want: "the connection to 127.0.0.1", retried: true},
		{name: "resets in the reply", steps: []step{send(halfReply), reset}, want: "the connection to 127.0.0.1", retried: true},
		{name: "ends in the reply", steps: []step{send(halfReply)}, want: "ended", retried: true},
		{name: "ends in an event", steps: []step{send(halfReply[:30])}, want: "not valid JSON", retried: true},
		{name: "sends nothing", want: "ended", retried: true},
		{name: "sends noise", steps: []step{send(string(noise))}, want: "not answer with an event stream"},
		{name: "sends a web page", steps: []step{send("<html><title>Sign in to the Wi-Fi</title></html>")}, want: "Sign in"},
		{name: "sends JSON of other shapes", steps: []step{send(`data: {"choices":7}` + "\n\n" + chunk(`{"content":{},"tool_calls":[7,null]}`))}, want: "ended", retried: true},
		{name: "sends deep JSON", steps: []step{send(chunk(`{"content":` + strings.Repeat("[", MiB)))}, want: "not valid JSON", retried: true},
		{name: "redirects to itself", steps: []step{status(307, "Location: /v1/chat/completions")}, want: "307"},
	} {
		t.Run(c.name, c.run)
	}
}

func TestProviderThatTrickles(t *testing.T) {
	t.Parallel()
	var steps []step
	for _, b := range []byte(chunk(`{"content":"é語😀"}`) + ": keep-alive\r\n\r\n" + endOfReply) {
		steps = append(steps, send(string([]byte{b})))
	}
	if reply := lastMessage(badServer(t, steps...).RPC().Prompt("Go")); reply.Text("content.0.text") != "é語😀" {
		t.Errorf("a byte at a time gave %s", reply)
	}
}

// A server that keeps talking is never idle, so only a budget or an abort ends it.
func TestProviderThatNeverFinishes(t *testing.T) {
	t.Parallel()
	tau := capped(t, badServer(t, send(halfReply), endless(": keep-alive\n\n")), "--timeout", "0.3")
	if limit := tau.Prompt("Go").Of("agent_settled")[0].Text("limit"); limit != "timeout" {
		t.Errorf("the run met the limit %q", limit)
	}
	wantPeakUnder(t, tau, 64*MiB)
}
