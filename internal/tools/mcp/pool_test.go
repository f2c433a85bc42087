package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"tau/loop"
	"tau/test/assert"
)

func TestListsEveryPageAndFollowsChanges(t *testing.T) {
	onBothTransports(t, "", func(t *testing.T, h *host) {
		if got := names(h.tools); got != "mcp__s__do mcp__s__page_two" {
			t.Errorf("got %s", got)
		}
		h.want("grow", "grow")
		assert.Contains(t, names(await(t, h.lists)), "page_two mcp__s__new")
	})
}

func TestProgressErrorsAndRequestsFromTheServer(t *testing.T) {
	onBothTransports(t, "", func(t *testing.T, h *host) {
		var updates []string
		h.do(t.Context(), "progress", func(r loop.ToolResult) { updates = append(updates, r.Content[0].Text) })
		if !slices.Equal(updates, []string{"Progress: 1 of 2", "nearly"}) {
			t.Errorf("got %q", updates)
		}
		h.want("refuse", "MCP server s: no way (error -32602)")
		h.want("ask", `"id":"a","result":{}}{"jsonrpc":"2.0","id":"b","error":{"code":-32601`)
	})
}

func TestAbortTellsTheServer(t *testing.T) {
	onBothTransports(t, "", func(t *testing.T, h *host) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		assert.Contains(t, h.do(ctx, "hang", func(loop.ToolResult) { cancel() }), "aborted")
		h.want("await cancel", `{"requestId":4}`)
	})
}

func TestSilentCallTimesOut(t *testing.T) {
	h := start(t, `"s":`+httpEntry(t, newFake().ServeHTTP, `,"timeout":1`))
	h.want("hang", "tools/call got no answer in 1s")
	h.wantReport("MCP server s: tools/call got no answer")
	h.want("await cancel", "requestId")
}

func TestProgressPutsOffTheTimeoutForAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := unconnected(t, 2)
		progress := func(*message) {
			time.AfterFunc(50*time.Second, func() { c.requests.Progress("1", &message{}) })
		}
		progress(nil)
		start := time.Now()
		_, err := c.roundTrip(t.Context(), request{method: "tools/call", onProgress: progress})
		assert.Contains(t, fmt.Sprint(err), "got no answer in 1h0m0s")
		if !errors.Is(err, errTimedOut) || time.Since(start) < time.Hour || time.Since(start) > time.Hour+time.Minute {
			t.Errorf("gave up after %v", time.Since(start))
		}
	})
}

func TestGarbageIsReportedOnceAndTheServerGoesOn(t *testing.T) {
	onBothTransports(t, "", func(t *testing.T, h *host) {
		h.want("garbage", "garbage")
		h.wantReport("MCP server s: it sent something that is not JSON-RPC: Listening!")
		h.want("garbage", "garbage")
		h.want("huge", "over the limit of 16 MiB")
		h.want("still here", "still here")
	})
}

func TestFloodEndsTheServer(t *testing.T) {
	onBothTransports(t, "", func(t *testing.T, h *host) {
		h.want("flood", "flooded")
		h.wantReport("flooded")
		if tools := await(t, h.lists); tools != nil {
			t.Errorf("still offers %s", names(tools))
		}
	})
}

func TestCrashIsReportedWithStderrButNoSecret(t *testing.T) {
	h := start(t, `"s":`+stdioEntry(""))
	h.want("crash", "ended with status 3")
	h.wantReport("MCP server s: it ended with status 3; its stderr ends: bad token [redacted]")
	h.want("again", "again") // the call waits for the restart
}

func TestOneBadServerLeavesTheOthers(t *testing.T) {
	for entry, want := range map[string]string{
		`{"command":"/no/such/program"}`:                          "cannot start",
		`{"command":"sh","cwd":"gone"}`:                           "cwd: ",
		`{"command":"sh","env":{"A":"$UNSET"}}`:                   "env.A: ",
		`{"command":"sh","args":["-c","echo hello; exit 1"]}`:     "status 1; before that, it sent something that is not JSON-RPC: hello",
		`{"command":"sleep","args":["60"],"timeout":0.05}`:        "initialize got no answer in 50ms",
		`{"command":"yes"}`:                                       "flooded",
		`{"command":"cat","args":["/dev/zero"]}`:                  "flooded",
		`{"command":"cat"}`:                                       "error -32601",
		`{"url":"ws://example.invalid"}`:                          "mcp.json:1: url: ",
		`{"command":"sh","args":["-c","exec >&-; exec sleep 9"]}`: "ended with status 143",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			h := start(t, `"off":{"command":"false","enabled":false},"bad":`+entry+`,"good":`+stdioEntry(""))
			report := await(t, h.errors)
			assert.Contains(t, report, "MCP server bad: ")
			assert.Contains(t, report, want)
			h.want("fine", "fine")
		})
	}
}

func TestCloseEndsServersThatWillNotEnd(t *testing.T) {
	h := startUnready(t, `"silent":{"command":"sleep","args":["600"]},"s":`+stdioEntry(""))
	h.tools = await(t, h.lists)
	pid, err := strconv.Atoi(h.do(t.Context(), "turn deaf", nil))
	if err != nil {
		t.Fatal(err)
	}
	h.pool.Close()
	h.pool.Wait()
	if syscall.Kill(pid, 0) != syscall.ESRCH {
		t.Error("the child lives on")
	}
	h.want("late", "the connection was closed")
}

func BenchmarkStdioCall(b *testing.B) {
	h := start(b, `"s":`+stdioEntry(""))
	for b.Loop() {
		h.want("hello", "hello")
	}
}
