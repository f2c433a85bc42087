package mcp

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"tau/internal/text/rawjson"
	"tau/test/assert"
)

// plain makes a server that answers in JSON. special sees each request first,
// and returns false to leave it to the fake.
func plain(special func(w http.ResponseWriter, r *http.Request, m *message) bool) http.HandlerFunc {
	f := newFake()
	return func(w http.ResponseWriter, r *http.Request) {
		m := &message{}
		body, _ := io.ReadAll(r.Body)
		json.Unmarshal(body, m)
		switch {
		case special(w, r, m):
		case r.Method != http.MethodPost:
			w.WriteHeader(http.StatusMethodNotAllowed)
		default:
			f.handle(m, func(line string) { io.WriteString(w, line) })
		}
	}
}

func answer(w http.ResponseWriter, m *message, result string) bool {
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, result)
	return true
}

func TestSessionHeadersRenewalAndGoodbye(t *testing.T) {
	var session atomic.Int32
	ended := make(chan string, 1)
	h := start(t, `"s":`+httpEntry(t, plain(func(w http.ResponseWriter, r *http.Request, m *message) bool {
		got := r.Header.Get("Authorization") + "," + r.Header.Get(versionHeader) + "," + r.Header.Get(sessionHeader)
		switch {
		case m.Method == "initialize" && got == "Bearer "+token+",,":
			w.Header().Set(sessionHeader, fmt.Sprint(session.Add(1)))
		case got != fmt.Sprint("Bearer ", token, ",2025-06-18,", session.Load()):
			w.WriteHeader(http.StatusNotFound)
			return true
		case r.Method == http.MethodDelete:
			ended <- r.Header.Get(sessionHeader)
		}
		return false
	}), `,"headers":{"Authorization":"Bearer ${TOKEN}"}`))
	h.want("first", "first")
	session.Add(1) // as after a restart
	h.want("second", "second")
	h.pool.Close()
	assert.Contains(t, await(t, ended), "3")
}

func TestSessionLostWhileListeningIsRenewed(t *testing.T) {
	var session atomic.Int32
	h := startUnready(t, `"s":`+httpEntry(t, plain(func(w http.ResponseWriter, r *http.Request, m *message) bool {
		switch id := r.Header.Get(sessionHeader); {
		case m.Method == "initialize":
			w.Header().Set(sessionHeader, fmt.Sprint(session.Add(1)))
		case id == "1" && (r.Method == http.MethodGet || session.Load() > 1):
			session.CompareAndSwap(1, 2)
			w.WriteHeader(http.StatusNotFound)
			return true
		case m.Method == "tools/list":
			return answer(w, m, fmt.Sprintf(`{"tools":[{"name":"of%s"}]}`, id))
		}
		return false
	}), ""))
	for names(await(t, h.lists)) != "mcp__s__of3" { // await fails if it never comes
	}
}

func TestVersionNegotiation(t *testing.T) {
	for version, known := range map[string]bool{"2025-11-25": true, "2025-03-26": true, "2024-11-05": true, "2023-01-01": false, "": false} {
		h := start(t, `"s":`+httpEntry(t, plain(func(w http.ResponseWriter, r *http.Request, m *message) bool {
			if m.Method == "initialize" {
				return answer(w, m, fmt.Sprintf(`{"protocolVersion":%q,"capabilities":{"tools":{}}}`, version))
			}
			if got := r.Header.Get(versionHeader); got != version || !known {
				t.Errorf("after agreeing on %q, a request has %q", version, got)
			}
			return false
		}), ""))
		if known {
			h.want("fine", "fine")
		} else {
			h.wantReport(fmt.Sprintf("protocol version %q, which we do not", version))
		}
	}
}

func TestCutStreamIsResumedAndNeverRepeated(t *testing.T) {
	var callID atomic.Value
	h := start(t, `"s":`+httpEntry(t, plain(func(w http.ResponseWriter, r *http.Request, m *message) bool {
		switch last := r.Header.Get("Last-Event-Id"); {
		case m.Method == "tools/call":
			callID.Store(string(m.ID))
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprintf(w, "id: %s\nretry: 1\ndata:\n\ndata: {\"cut", rawjson.String(rawjson.Get(rawjson.Get(m.Params, "arguments"), "what")))
		case last == "known":
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprintf(w, "data: {\"id\":%s,\ndata: \"result\":{\"structuredContent\":{\"a\":1}}}\n\n", callID.Load())
		default:
			return false
		}
		return true
	}), ""))
	h.want("known", `{"a":1}`)
	h.want("unknown", "could not be resumed: HTTP 405")
	h.want("", "ended without an answer")
}

func TestChangesArriveOnTheListeningStream(t *testing.T) {
	var lists atomic.Int32
	h := startUnready(t, `"s":`+httpEntry(t, plain(func(w http.ResponseWriter, r *http.Request, m *message) bool {
		if r.Method == http.MethodGet {
			w.Header().Set("Content-Type", "text/event-stream")
			io.WriteString(w, "data: {\"method\":\"notifications/tools/list_changed\"}\n\n")
			return true
		}
		return m.Method == "tools/list" && answer(w, m, fmt.Sprintf(`{"tools":[{"name":"v%d"}]}`, lists.Add(1)))
	}), ""))
	for _, want := range []string{"v1", "v2", "v3"} { // the last needs the stream opened again
		assert.Contains(t, names(await(t, h.lists)), want)
	}
}

func TestHTTPFailuresAreExplained(t *testing.T) {
	type special = func(http.ResponseWriter, *http.Request, *message) bool
	status := func(code int, body string) special {
		return func(w http.ResponseWriter, _ *http.Request, _ *message) bool {
			w.WriteHeader(code)
			io.WriteString(w, body)
			return true
		}
	}
	results := func(method, result string) special {
		return func(w http.ResponseWriter, _ *http.Request, m *message) bool {
			return m.Method == method && answer(w, m, result)
		}
	}
	other := rawjson.String(rawjson.Get([]byte(httpEntry(t, func(http.ResponseWriter, *http.Request) { t.Error("followed") }, "")), "url"))
	for want, handler := range map[string]special{
		"HTTP 401: it wants credentials": status(401, ""),
		"Bad Gateway not [redacted]":     status(502, "not "+token),
		"is not JSON: <html>":            status(200, "<html>"),
		`version "1999-01-01"`:           results("initialize", `{"protocolVersion":"1999-01-01"}`),
		"tools/list is malformed":        results("tools/list", `{"tools":7}`),
		"1000 pages":                     results("tools/list", `{"nextCursor":"again"}`),
		"1000 tools":                     results("tools/list", `{"tools":[{}`+strings.Repeat(",{}", maxTools)+`]}`),
		"is not followed": func(w http.ResponseWriter, r *http.Request, _ *message) bool {
			http.Redirect(w, r, other, http.StatusTemporaryRedirect)
			return true
		},
	} {
		t.Run(want, func(t *testing.T) {
			start(t, `"s":`+httpEntry(t, plain(handler), `,"headers":{"X-Api-Key":"$TOKEN"}`)).wantReport(want)
		})
	}
}

func TestServerThatRefusesInitializeIsSpokenToStatelessly(t *testing.T) {
	h := start(t, `"s":`+httpEntry(t, plain(func(w http.ResponseWriter, r *http.Request, m *message) bool {
		version := rawjson.String(rawjson.Get(rawjson.Get(m.Params, "_meta"), "io.modelcontextprotocol/protocolVersion"))
		switch {
		case version != statelessVersion || r.Header.Get(versionHeader) != version || r.Header.Get("Mcp-Method") != m.Method:
			http.Error(w, `{"error":{"code":-32022,"message":"unsupported version"}}`, http.StatusBadRequest)
			return true
		case m.Method == "server/discover":
			return answer(w, m, `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`)
		case m.Method == "tools/list":
			return answer(w, m, `{"tools":[{"name":"é","inputSchema":{"properties":{"what":{"x-mcp-header":"What"}}}}]}`)
		case r.Header.Get("Mcp-Param-What") == "ask":
			return answer(w, m, `{"resultType":"input_required"}`)
		}
		return answer(w, m, fmt.Sprintf(`{"content":[{"type":"text","text":"%s %s"}]}`, r.Header.Get("Mcp-Name"), r.Header.Get("Mcp-Param-What")))
	}), ""))
	h.want("this", "=?base64?w6k=?= this")
	h.want("ask", "still wanted input")
}

func FuzzEventStream(f *testing.F) {
	f.Add("\uFEFF: hi\r\nid: 1\r\ndata: [{\"id\":1,\r\ndata: \"method\":\"ping\"}]\r\n\r\nevent: x\ndata: y\n\nretry: 5\ndata: cut")
	f.Add("data: {\"id\":\"1\",\"result\":{\"content\":[{\"type\":\"resource\"}]}}\n\n")
	f.Fuzz(func(t *testing.T, text string) {
		answers := func(r io.Reader) (all []string) {
			c, sent := unconnected(t, len(text))
			var stream eventStream
			newHTTPTransport(c).read(&stream, &http.Response{Body: io.NopCloser(r)})
			for len(sent) > 0 {
				all = append(all, string(<-sent))
			}
			return append(all, stream.lastID)
		}
		if whole, trickled := answers(strings.NewReader(text)), answers(iotest.OneByteReader(strings.NewReader(text))); !slices.Equal(whole, trickled) {
			t.Errorf("%q whole, but %q a byte at a time", whole, trickled)
		}
	})
}

// unconnected returns a client whose messages only go into a channel of that size.
func unconnected(t *testing.T, size int) (*client, chan []byte) {
	c, _ := dial(t.Context(), &Entry{}, &Options{})
	sent := make(chan []byte, size)
	c.transport = &stdioTransport{lines: sent}
	return c, sent
}

func TestAServerThatIsNotUpYetIsAskedAgain(t *testing.T) {
	for _, method := range []string{"initialize", "notifications/initialized", "tools/list"} {
		for _, status := range []int{503, 502, 429, 0} {
			var failed atomic.Bool
			h := startUnready(t, `"s":`+httpEntry(t, plain(func(w http.ResponseWriter, _ *http.Request, m *message) bool {
				if m.Method != method || failed.Swap(true) {
					return false
				}
				if status == 0 {
					panic(http.ErrAbortHandler)
				}
				w.WriteHeader(status)
				return true
			}), ""))
			h.pool.Wait()
			if status != 0 && (len(h.lists) == 0 || len(h.errors) > 0) {
				t.Errorf("after %d to %s, the first prompt lacks the tools, or there was a report", status, method)
			}
			if status == 0 {
				h.wantReport("it is asked again")
			}
			assert.Equal(t, "there are tools", len(await(t, h.lists)) > 0, true)
		}
	}
}
