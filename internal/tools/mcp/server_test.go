package mcp

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tau/internal/text/rawjson"
	"tau/test/assert"
)

func TestAServerThatCannotRestartLosesItsToolsUntilItCan(t *testing.T) {
	broken := filepath.Join(t.TempDir(), "broken")
	script := fmt.Sprintf(`[ -e %[1]s ] && { echo >>%[1]s; exit 1; }; exec %[2]s`, broken, os.Args[0])
	h := start(t, fmt.Sprintf(`"s":{"command":"sh","args":["-c",%q],"env":{"FAKE_MCP_SERVER":"1"}}`, script))
	os.WriteFile(broken, nil, 0o600)
	began := time.Now()
	h.want("crash", "ended with status 3")
	h.wantReport("it is started again")
	if tools := await(t, h.lists); tools != nil {
		t.Fatalf("still offers %s", names(tools))
	}
	tries, _ := os.ReadFile(broken)
	if most := int(time.Since(began) / shortestPause); len(tries) > most {
		t.Errorf("%d tries in %v", len(tries), time.Since(began))
	}
	os.Remove(broken)
	h.tools = await(t, h.lists)
	h.want("back", "back")
}

func TestARestartCanBeForbidden(t *testing.T) {
	h := start(t, `"s":`+stdioEntry(""))
	h.pool.options.MayRestart = func() bool { return false }
	h.want("crash", "ended with status 3")
	if report := await(t, h.errors); strings.Contains(report, "again") || await(t, h.lists) != nil {
		t.Errorf("got %s", report)
	}
	h.want("late", "ended with status 3")
}

func TestACallDoesNotWaitForASlowListOfTools(t *testing.T) {
	f := newFake()
	listing := make(chan struct{})
	h := start(t, `"s":`+httpEntry(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if _, hasGrown := f.grown.Load(true); hasGrown && rawjson.StringAt(body, "method") == "tools/list" {
			close(listing)
			<-r.Context().Done()
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		f.ServeHTTP(w, r)
	}, ""))
	h.want("grow", "grow")
	await(t, listing)
	h.want("meanwhile", "meanwhile")
}

func TestTheServersReasonForARefusalIsShown(t *testing.T) {
	const reason = `Bearer error="invalid_token", error_description="It expired"`
	for status, advice := range map[int]string{401: "mcp-remote", 403: "other credentials"} {
		h := start(t, `"s":`+httpEntry(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("WWW-Authenticate", reason)
			w.WriteHeader(status)
		}, ""))
		report := await(t, h.errors)
		assert.Contains(t, report, reason)
		assert.Contains(t, report, advice)
	}
}

// statelessEntry is a server that lists tools, and gives a call the result that respond makes of its params.
func statelessEntry(t *testing.T, tools string, respond func(params []byte) string) string {
	return httpEntry(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		result := `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}},"tools":[` + tools + `]}`
		if r.Header.Get("Mcp-Method") == "tools/call" {
			result = respond(rawjson.Get(body, "params"))
		}
		fmt.Fprintf(w, `{"id":%s,"result":%s}`, rawjson.Get(body, "id"), result)
	}, `,"protocol":"2026-07-28"`)
}

func TestACallGoesOnWhileInputIsRequired(t *testing.T) {
	h := start(t, `"s":`+statelessEntry(t, `{"name":"do"}`, func(params []byte) string {
		what := rawjson.String(rawjson.Get(rawjson.Get(params, "arguments"), "what"))
		switch state := rawjson.String(rawjson.Get(params, "requestState")); {
		case what != "ordinary":
			return `{"resultType":"input_required","inputRequests":{"a":{"method":"` + what + `"}}}`
		case state == "":
			return `{"resultType":"input_required","requestState":"1"}`
		case state == "1":
			return `{"resultType":"input_required","requestState":"2","inputRequests":{"a":{"method":"elicitation/create"}}}`
		}
		return fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, rawjson.Get(params, "inputResponses"))
	}))
	h.want("ordinary", `{"a":{"action":"cancel"}}`)
	h.want("sampling/createMessage", "which we do not offer")
	h.want("roots/list", "after 16 rounds")
}

func TestAToolWithABadHeaderMarkIsLeftOut(t *testing.T) {
	tool := func(name, properties string) string {
		return fmt.Sprintf(`{"name":%q,"inputSchema":{"properties":{%s}}}`, name, properties)
	}
	h := start(t, `"s":`+statelessEntry(t, strings.Join([]string{
		tool("good", `"a":{"properties":{"b":{"type":"integer","x-mcp-header":"B"}}},"x-mcp-header":{}`),
		tool("space", `"a":{"type":"string","x-mcp-header":"A B"}`),
		tool("number", `"a":{"type":"number","x-mcp-header":"A"}`),
		tool("twice", `"a":{"type":"string","x-mcp-header":"A"},"b":{"type":"string","x-mcp-header":"a"}`),
		tool("item", `"a":{"items":{"type":"string","x-mcp-header":"A"}}`),
	}, ","), nil))
	if got := names(h.tools); got != "mcp__s__good" {
		t.Errorf("got %s", got)
	}
	h.wantReport(`tool "twice" is left out`)
}
