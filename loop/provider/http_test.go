package provider

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tau/loop"
	"tau/test/assert"
)

func TestRoutesAndKeys(t *testing.T) {
	mistral := chat
	mistral.api = APIMistral
	for _, test := range []struct {
		format                      wireFormat
		base, want, header, content string
	}{
		{chat, "/v1", "/v1/chat/completions", "Authorization", "Bearer " + testKey},
		{chat, "/v1/chat/completions", "/v1/chat/completions", "Authorization", "Bearer " + testKey},
		{chat, "/v1/?api-version=2", "/v1/chat/completions?api-version=2", "Authorization", "Bearer " + testKey},
		{mistral, "", "/v1/chat/completions", "Authorization", "Bearer " + testKey},
		{responses, "/v1", "/v1/responses", "Authorization", "Bearer " + testKey},
		{anthropic, "", "/v1/messages", "X-Api-Key", testKey},
		{anthropic, "/api/v1/", "/api/v1/messages", "X-Api-Key", testKey},
		{gemini, "/v1beta", "/v1beta/models/gemini-3-test:streamGenerateContent?alt=sse", "X-Goog-Api-Key", testKey},
	} {
		s := serve(t, stream(test.format.say("Hi")))
		mustAsk(t, &Client{APIKey: " " + testKey + "\r\n"}, test.format.request(s.URL+test.base))
		assert.Equal(t, "route", s.last().Method+" "+s.last().RequestURI, "POST "+test.want)
		assert.Equal(t, test.header, s.last().Header.Get(test.header), test.content)
		assert.Equal(t, "copies of the key", strings.Count(toJSON(s.last().Header)+s.last().body.String(), testKey), 1)

		mustAsk(t, new(Client), test.format.request(s.URL))
		assert.Equal(t, "headers for no key", len(s.last().Header.Values(test.header)), 0)
	}
}

func TestCustomHeaders(t *testing.T) {
	s := serve(t, stream(chat.say("Hi")))
	mustAsk(t, &Client{APIKey: testKey, Headers: map[string]string{"authorization": "", "user-agent": "mine", "X-Team": "a b"}}, chat.request(s.URL))
	for name, want := range map[string]string{"Authorization": "", "User-Agent": "mine", "X-Team": "a b"} {
		assert.Equal(t, name, s.last().Header.Get(name), want)
	}
}

func TestRequestThatCannotBeMade(t *testing.T) {
	s := serve(t, stream(chat.say("Hi")))
	for want, spoil := range map[string]func(*Client, *loop.Request){
		"names no model":                        func(_ *Client, r *loop.Request) { r.Model = nil },
		`API "bedrock", which is not supported`: func(_ *Client, r *loop.Request) { r.Model.API = "bedrock" },
		"base URL of test/m must look like":     func(_ *Client, r *loop.Request) { r.Model.BaseURL = strings.TrimPrefix(s.URL, "http://") },
		"Authorization header has a line break": func(c *Client, _ *loop.Request) { c.APIKey += "\r\nX-More: 1" },
		`"a b" is not a valid header name`:      func(c *Client, _ *loop.Request) { c.Headers = map[string]string{"a b": "c"} },
		"compat must be a JSON object":          func(_ *Client, r *loop.Request) { r.Model.Compat = []byte(`[]`) },
		"compat.supportsStore must be a bool":   func(_ *Client, r *loop.Request) { r.Model.Compat = []byte(`{"supportsStore":"no"}`) },
		"compat.maxTokensField must be":         func(_ *Client, r *loop.Request) { r.Model.Compat = []byte(`{"maxTokensField":"a\""}`) },
		`compat.thinkingFormat "x" is not`:      func(_ *Client, r *loop.Request) { r.Model.Compat = []byte(`{"thinkingFormat":"x"}`) },
	} {
		client, req := newClient(), chat.request(s.URL)
		spoil(client, req)
		_, err := ask(t, client, req)
		assert.Equal(t, want, verdict(failure(t, err, want)), "fatal")
	}
	assert.Equal(t, "requests", len(s.all()), 0)
}

func TestRedirectIsNotFollowed(t *testing.T) {
	elsewhere := serve(t, stream(chat.say("Hi")))
	eachFormat(t, func(t *testing.T, f wireFormat) {
		for _, status := range []int{301, 302, 303, 307, 308} {
			_, err := ask(t, newClient(), f.request(serve(t, respond(status, "", "Location", elsewhere.URL+"/new?token=x")).URL))
			got := failure(t, err, "redirects are not followed")
			assert.Equal(t, "verdict", verdict(got), "fatal")
			assert.Equal(t, "names the target without its query", strings.HasSuffix(got.Message, elsewhere.URL+"/new"), true)
		}
	})
	assert.Equal(t, "requests elsewhere", len(elsewhere.all()), 0)
}

// stall sends text and then nothing until the client leaves.
func stall(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if text != "" {
			flush(w, text)
		}
		<-r.Context().Done()
	}
}

func TestSilenceTimesOut(t *testing.T) {
	for name, text := range map[string]string{"no headers": "", "between events": chat.begin("Hi"), "inside an event": `data: {"cho`} {
		_, err := ask(t, &Client{IdleTimeout: 50 * time.Millisecond}, chat.request(serve(t, stall(text)).URL))
		assert.Equal(t, name, verdict(failure(t, err, "sent nothing for 50ms")), "retry")
	}
}

func TestKeepAlivesAreNotProgress(t *testing.T) {
	eachFormat(t, func(t *testing.T, f wireFormat) {
		for _, filler := range []string{": ping\n\n", "\n", "event: ping\n" + eventsOf(`{"type":"ping"}`), eventsOf(strings.Replace(f.delta, "%s", "", 1))} {
			s := serve(t, func(w http.ResponseWriter, r *http.Request) {
				flush(w, f.begin("Hi"))
				for r.Context().Err() == nil {
					flush(w, filler)
					time.Sleep(time.Millisecond)
				}
			})
			_, err := ask(t, &Client{IdleTimeout: 50 * time.Millisecond}, f.request(s.URL))
			assert.Equal(t, filler, verdict(failure(t, err, "sent nothing for 50ms")), "retry")
		}
	})
}

func TestIdleWatchCountsOnlyWaitsForTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from, server := io.Pipe()
		reads := 0
		body := &idleReader{
			Reader:   from,
			timer:    time.AfterFunc(time.Minute, func() { server.CloseWithError(context.Canceled) }),
			limit:    time.Minute,
			progress: func() int { reads++; return reads },
		}
		go func() {
			for range 100 {
				time.Sleep(59 * time.Second)
				server.Write([]byte("x"))
			}
		}()
		io.ReadFull(body, make([]byte, 1))
		time.Sleep(time.Hour) // a slow reader
		rest, err := io.ReadAll(body)
		assert.Equal(t, "bytes trickled", len(rest), 99)
		assert.Equal(t, "the silence after them", err, context.Canceled)
	})
}

func TestReplyEndsThoughTheConnectionStaysOpen(t *testing.T) {
	for _, f := range []wireFormat{chat, anthropic, responses} { // Gemini has no last event
		assert.Equal(t, f.name, mustAsk(t, &Client{IdleTimeout: -1}, f.request(serve(t, stall(f.say("Hi"))).URL)).Text(), "Hi")
	}
}

func TestAbortWhileWaitingForHeaders(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		cancel()
		stall("")(w, r)
	})
	_, err := newClient().Stream(ctx, chat.request(s.URL), func(loop.Delta) {})
	assert.Equal(t, "cancelled", errors.Is(err, context.Canceled), true)
}

func TestResetKeepsWhatArrived(t *testing.T) {
	eachFormat(t, func(t *testing.T, f wireFormat) {
		arrived := make(chan struct{})
		s := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			flush(w, f.begin("So far"))
			<-arrived
			conn, _, _ := http.NewResponseController(w).Hijack()
			conn.(*net.TCPConn).SetLinger(0)
			conn.Close()
		})
		got, err := newClient().Stream(t.Context(), f.request(s.URL), func(d loop.Delta) {
			if d.Text == "So far" {
				close(arrived)
			}
		})
		assert.Equal(t, "verdict", verdict(failure(t, err, "the connection to "+strings.TrimPrefix(s.URL, "http://")+" failed")), "retry")
		assert.Equal(t, "text", got.Text(), "So far")
	})
}

func TestServerThatIsNotHTTP(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		io.WriteString(conn, "SSH-2.0 hello\r\n")
		conn.Close()
	})
	_, err := ask(t, newClient(), chat.request(s.URL))
	failure(t, err, "malformed HTTP")
}

func TestTLSFailuresAreNotRetried(t *testing.T) {
	untrusted := httptest.NewUnstartedServer(stream(chat.say("Hi")))
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	plain := strings.Replace(serve(t, stream("")).URL, "http:", "https:", 1)
	for address, want := range map[string]string{untrusted.URL: "certificate", plain: "HTTP response to HTTPS client"} {
		_, err := ask(t, newClient(), chat.request(address))
		assert.Equal(t, want, verdict(failure(t, err, want)), "fatal")
	}
}

func TestEndlessLine(t *testing.T) {
	for status, want := range map[int]string{200: "an event of over 16 MiB", 400: "HTTP 400"} {
		s := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			io.Copy(w, &endless{text: strings.Repeat("x", 1<<16)})
		})
		_, err := ask(t, newClient(), chat.request(s.URL))
		assert.Equal(t, want, verdict(failure(t, err, want)), "fatal")
	}
}

func TestConnectionIsUsedAgain(t *testing.T) {
	eachFormat(t, func(t *testing.T, f wireFormat) {
		// The padding lies beyond the last event, where the decoder does not read.
		s := serve(t, stream(f.say("Hi")+strings.Repeat(": padding\n", 5000)))
		connections := map[string]bool{}
		for range 8 {
			mustAsk(t, newClient(), f.request(s.URL))
			connections[s.last().RemoteAddr] = true
		}
		if len(connections) > 3 { // a busy machine may miss drainTimeout now and then
			t.Errorf("8 requests took %d connections", len(connections))
		}
	})
}

func TestGatewayReportsItsBackend(t *testing.T) {
	got := mustAsk(t, newClient(), chat.request(serve(t, stream(eventsOf(`{"provider":"Groq"}`)+chat.say("Hi"))).URL))
	assert.Equal(t, "provider", got.Provider+" "+got.ResponseProvider, "test Groq")

	via := func(backend string, status int) http.HandlerFunc {
		return respond(status, chat.say("Hi"), "x-inference-provider", backend)
	}
	s := serve(t, via("one", 200), via("one", 200), via("one", 503), via("two", 200), via("two", 200))
	req := chat.request(s.URL)
	req.Model.Provider = "huggingface"
	var asked, answered []string
	for range 4 {
		reply := mustAsk(t, newClient(), req)
		req.Messages = append(req.Messages, reply, loop.UserMessage("More"))
		answered = append(answered, reply.Provider+"/"+cmp.Or(reply.ResponseModel, reply.Model)+" "+reply.ResponseProvider)
	}
	for _, request := range s.all() {
		asked = append(asked, request.body.Text("model"))
	}
	assert.Equal(t, "asked", strings.Join(asked, " "), "m m:one m:one m m:two")
	assert.Equal(t, "answered", strings.Join(answered, ", "), "huggingface/m one, huggingface/m one, huggingface/m two, huggingface/m two")
}
