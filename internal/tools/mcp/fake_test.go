package mcp

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"tau/internal/secret"
	"tau/internal/text/rawjson"
	"tau/loop"
	"tau/test/assert"
)

// The test binary doubles as a stdio server.
func TestMain(m *testing.M) {
	if os.Getenv("FAKE_MCP_SERVER") == "" {
		os.Exit(m.Run())
	}
	f := newFake()
	var writing sync.Mutex
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var m message
		json.Unmarshal(lines.Bytes(), &m)
		go f.handle(&m, func(line string) {
			writing.Lock()
			defer writing.Unlock()
			fmt.Println(line)
		})
	}
	if signal.Ignored(syscall.SIGTERM) {
		time.Sleep(time.Minute)
	}
	syscall.Exit(0) // os.Exit waits a second under the race detector
}

// A fake is a server with one tool, "do", whose argument says how to behave.
type fake struct {
	grown     sync.Map
	cancelled chan string
	answers   chan string
}

func newFake() *fake { return &fake{cancelled: make(chan string, 9), answers: make(chan string, 9)} }

func (f *fake) handle(m *message, write func(string)) {
	reply := func(result string) { write(`{"jsonrpc":"2.0","id":` + string(m.ID) + `,"result":` + result + `}`) }
	switch m.Method {
	case "":
		f.answers <- string(m.encode())
	case "notifications/cancelled":
		f.cancelled <- string(m.Params)
	case "initialize":
		reply(`{"protocolVersion":"2025-06-18","capabilities":{"tools":{"listChanged":true}}}`)
	case "tools/list":
		if rawjson.Get(m.Params, "cursor") == nil {
			reply(`{"tools":[{"name":"do"}],"nextCursor":"2"}`)
		} else if _, ok := f.grown.Load(true); ok {
			reply(`{"tools":[{"name":"page-two"},{"name":"new"}]}`)
		} else {
			reply(`{"tools":[{"name":"page-two"}]}`)
		}
	case "tools/call":
		if text := f.do(m, write); text != "" {
			reply(`{"content":[{"type":"text","text":` + string(rawjson.AppendString(nil, text)) + `}]}`)
		}
	}
}

func (f *fake) do(m *message, write func(string)) string {
	what := rawjson.String(rawjson.Get(rawjson.Get(m.Params, "arguments"), "what"))
	token := string(rawjson.Get(rawjson.Get(m.Params, "_meta"), "progressToken"))
	progress := func(rest string) {
		write(`{"method":"notifications/progress","params":{"progressToken":` + token + `,` + rest + `}}`)
	}
	switch what {
	case "progress":
		progress(`"progress":1,"total":2`)
		progress(`"progress":2,"message":"nearly"`)
	case "hang":
		progress(`"progress":0`)
		return ""
	case "await cancel":
		return <-f.cancelled
	case "refuse":
		write(`{"id":` + string(m.ID) + `,"error":{"code":-32602,"message":"no \u001b[31mway"}}`)
		return ""
	case "ask":
		write(`{"id":"a","method":"ping"}`)
		first := <-f.answers
		write(`[{"id":"b","method":"sampling/createMessage"}]`)
		return first + <-f.answers
	case "grow":
		f.grown.Store(true, true)
		write(`{"method":"notifications/tools/list_changed"}`)
	case "garbage":
		write("Listening!")
		write("{}")
	case "huge":
		return strings.Repeat("x", maxMessageBytes)
	case "flood":
		for range 2 * floodLines / 1000 {
			write(strings.Repeat("\n", 1000))
		}
		return ""
	case "crash":
		fmt.Fprintln(os.Stderr, "bad token", os.Getenv("API_TOKEN"))
		os.Exit(3)
	case "turn deaf":
		signal.Ignore(syscall.SIGTERM)
		return fmt.Sprint(os.Getpid())
	}
	return what
}

// ServeHTTP answers every request with an event stream that stays open.
func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var m message
	if body, _ := io.ReadAll(r.Body); json.Unmarshal(body, &m) != nil {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	f.handle(&m, func(line string) {
		fmt.Fprintf(w, "event: message\r\ndata: %s\r\n\r\n", line)
		w.(http.Flusher).Flush()
	})
	if m.isRequest() {
		<-r.Context().Done()
	}
}

func stdioEntry(more string) string {
	return fmt.Sprintf(`{"command":%q,"env":{"FAKE_MCP_SERVER":"1","API_TOKEN":"${TOKEN}"}%s}`, os.Args[0], more)
}

func httpEntry(t testing.TB, handler http.HandlerFunc, more string) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return fmt.Sprintf(`{"url":%q%s}`, server.URL+"/mcp", more)
}

// onBothTransports runs a test with a fake server named s.
func onBothTransports(t *testing.T, more string, test func(*testing.T, *host)) {
	t.Run("stdio", func(t *testing.T) { test(t, start(t, `"s":`+stdioEntry(more))) })
	t.Run("http", func(t *testing.T) { test(t, start(t, `"s":`+httpEntry(t, newFake().ServeHTTP, more))) })
}

// A host is a pool and what it has reported.
type host struct {
	testing.TB
	pool   *Pool
	lists  chan []loop.Tool
	errors chan string
	tools  []loop.Tool
}

const token = "sk-a-long-secret"

func writeConfig(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "mcp.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func startUnready(t testing.TB, servers string) *host {
	config, err := LoadConfig(writeConfig(t, `{"mcpServers":{`+servers+`}}`))
	if err != nil {
		t.Fatal(err)
	}
	h := &host{TB: t, lists: make(chan []loop.Tool, 99), errors: make(chan string, 99)}
	h.pool = Start(config, Options{
		Cwd: t.TempDir(), Version: "1", Secrets: &secret.Set{},
		Env:     []string{"TOKEN=" + token},
		OnTools: func(_ string, tools []loop.Tool, _ string) { h.lists <- tools },
		OnError: func(_ string, err error) { h.errors <- err.Error() },
	})
	t.Cleanup(func() {
		if h.pool.Close(); len(h.errors) > 0 {
			t.Errorf("also reported: %s", <-h.errors)
		}
	})
	return h
}

func start(t testing.TB, servers string) *host {
	h := startUnready(t, servers)
	h.pool.Wait()
	if len(h.lists) > 0 {
		h.tools = <-h.lists
	}
	return h
}

func await[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(30 * time.Second):
		t.Fatal("nothing came")
	}
	return value
}

func names(tools []loop.Tool) string {
	var all []string
	for _, tool := range tools {
		all = append(all, tool.Name)
	}
	return strings.Join(all, " ")
}

// do calls the first tool, and returns the text of its result or error.
func (h *host) do(ctx context.Context, what string, progress func(loop.ToolResult)) string {
	h.Helper()
	if len(h.tools) == 0 {
		h.Fatalf("no tools: %s", await(h, h.errors))
	}
	result, err := h.tools[0].Run(ctx, loop.ToolCall{Arguments: fmt.Appendf(nil, "{\n\"what\":%q}", what), Progress: progress})
	if err != nil {
		return err.Error()
	}
	return result.Content[0].Text
}

func (h *host) want(what, part string) {
	h.Helper()
	assert.Contains(h, h.do(h.Context(), what, func(loop.ToolResult) {}), part)
}

func (h *host) wantReport(part string) {
	h.Helper()
	assert.Contains(h, await(h, h.errors), part)
}
