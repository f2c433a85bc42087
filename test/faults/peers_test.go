package faults

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"tau/test/assert"
	"tau/test/tautest"
)

func TestLimitsOfProviders(t *testing.T) {
	t.Parallel()
	skipUnderRace(t)
	call := chunk(`{"tool_calls":[{"index":%d,"id":"c%d","function":{"name":"read","arguments":"{}"}}]}`)
	for _, c := range []providerCase{
		{name: "event", steps: []step{send("data: " + fill(16*MiB+1) + "\n\n")}, want: "over 16 MiB", memory: 96 * MiB},
		{name: "blocks", steps: []step{endless(call)}, want: "4096 blocks"},
		{name: "Retry-After", steps: []step{status(429, "Retry-After: 61")}, want: "429"},
		{name: "keep-alives", steps: []step{send(halfReply), endless(": keep-alive\n\n")}, want: "timed out", retried: true},
		{name: "error body", steps: []step{status(503), endless("down ")}, want: "503", retried: true},
		{name: "text that is not an event", steps: []step{endless("not an event\n")}, want: "not an event"},
	} {
		t.Run(c.name, c.run)
	}
	t.Run("reply", func(t *testing.T) {
		slow(t)
		providerCase{steps: []step{endless(chunk(`{"content":"` + fill(64*KiB) + `"}`))}, want: "over 24 MiB", memory: 320 * MiB}.run(t)
	})
}

func TestLimitOfGeminisContinuations(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body)
		fmt.Fprintf(w, `data: {"candidates":[{"content":{"parts":[{"text":"x"}]},`+
			`"finishReason":"CONTINUATION","continuationToken":"t%d"}]}`+"\n\n", requests.Add(1))
	}))
	t.Cleanup(server.Close)
	box := tautest.NewSandbox(t, &tautest.Model{URL: server.URL})
	tau := capped(t, box, "--provider", "google", "--base-url", server.URL, "--api-key", "k")
	reply := lastMessage(tau.Prompt("Go"))
	assert.Equal(t, "requests", requests.Load(), 101)
	assert.Equal(t, "the stop reason", reply.Text("stopReason"), "length")
	assert.Equal(t, "the text", reply.Text("content.0.text"), strings.Repeat("x", 101))
	wantPeakUnder(t, tau, 64*MiB)
}

// wantReport checks that tau tells what became of a peer, and goes on without it.
func wantReport(t *testing.T, tau *tautest.Client, want string) {
	t.Helper()
	tau.WaitFor("an error with "+want, func(r tautest.Record) bool {
		return is("extension_error")(r) && strings.Contains(r.Text("error"), want)
	})
	wantAnswer(t, tau)
}

func TestLimitsOfExtensions(t *testing.T) {
	t.Parallel()
	skipUnderRace(t)
	const register = `echo '{"type":"register","events":["session_info_changed"]}'; `
	start := func(t *testing.T, script string, args ...string) *tautest.Client {
		t.Parallel()
		box := tautest.NewSandbox(t, agreeable(t))
		return capped(t, box, append(args, "--extension", box.Write("extension", "#!/bin/sh\n"+script+"; sleep 100"))...)
	}
	t.Run("garbage", func(t *testing.T) { wantReport(t, start(t, register+"seq 10"), "not commands") })
	t.Run("line", func(t *testing.T) {
		wantReport(t, start(t, register+fmt.Sprint("head -c ", 16*MiB+1, " /dev/zero; echo")), "over 16 MiB")
	})
	t.Run("rate", func(t *testing.T) {
		wantReport(t, start(t, register+"yes ''"), "over 5000 lines")
	})
	t.Run("hook", func(t *testing.T) {
		tau := start(t, `echo '{"type":"register","hooks":["input"]}'`, "--hook-timeout", "50ms")
		tau.Must("prompt", "message", "Go")
		assert.Contains(t, tau.Wait("extension_error").Text("error"), "50ms")
		tau.Wait("agent_settled")
	})
	t.Run("time to register", func(t *testing.T) {
		slow(t)
		wantReport(t, start(t, "true"), "within 10s")
	})
	t.Run("unread input", func(t *testing.T) {
		slow(t)
		tau := start(t, register+"true")
		tau.Must("get_commands") // waits for it to register
		for range 67 {
			tau.Post("set_session_name", "name", fill(MiB))
		}
		wantReport(t, tau, "64 MiB of input unread")
	})
}

// writeExtension writes an extension that registers these members, and runs a command for each
// request that it gets. The command can answer with "reply RESULT".
func writeExtension(box *tautest.Sandbox, members, command string) (path string) {
	return box.Write("extension", `#!/bin/sh
reply() { id=${line#*'"id":'}; printf '{"type":"reply","id":%s,"result":%s}\n' "${id%%,*}" "$1"; }
echo '{"type":"register",`+members+`}'
while read -r line; do case $line in *'"type":"request"'*) `+command+`;; esac; done`)
}

func TestLimitsOfAnExtensionsSilence(t *testing.T) {
	t.Parallel()
	for tool, want := range map[string]string{
		`{"name":"t"}`:                "no reply within 100ms",
		`{"name":"t","timeoutMs":30}`: "no reply within 30ms",
	} {
		_, result := callTool(t, func(box *tautest.Sandbox) *tautest.Client {
			return capped(t, box, "--hook-timeout", "10ms", "--extension", writeExtension(box, `"tools":[`+tool+`]`, ":"))
		}, "t", "{}")
		assert.Contains(t, result.Text("content.0.text"), want)
	}
}

func TestLimitsOfAnExtensionsTimeToExit(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name string
		end  func(*tautest.Client)
		slow bool
	}{
		{name: "end of input", end: func(tau *tautest.Client) { tau.Close() }, slow: true},
		{name: "signal", end: func(tau *tautest.Client) { tau.Signal(syscall.SIGTERM) }},
		{name: "reload", end: func(tau *tautest.Client) { tau.Must("reload") }},
	} {
		t.Run(c.name, func(t *testing.T) {
			if t.Parallel(); c.slow {
				slow(t)
			}
			box := tautest.NewSandbox(t, agreeable(t))
			const stubborn = "#!/bin/sh\ntrap '' TERM; echo $$ >pid; echo '{\"type\":\"register\"}'; exec sleep 100"
			tau := capped(t, box, "--extension", box.Write("extension", stubborn))
			wantAnswer(t, tau)
			pid, err := strconv.Atoi(strings.TrimSpace(box.Read("pid")))
			assert.NoError(t, err)
			c.end(tau)
			assert.Eventually(t, "the extension's end", func() bool { return syscall.Kill(pid, 0) != nil })
		})
	}
}

func TestLimitOfAHookAfterAnAbort(t *testing.T) {
	t.Parallel()
	box := tautest.NewSandbox(t, always(t, tautest.Use("bash", `{"command":"echo started; sleep 100"}`)))
	tau := capped(t, box, "--hook-timeout", "1h", "--extension", writeExtension(box, `"hooks":["tool_result"]`, ":"))
	tau.Must("prompt", "message", "Go")
	tau.WaitFor("the command's output", func(r tautest.Record) bool { return r.Text("partialResult.content.0.text") != "" })
	tau.Must("abort")
	result := tau.Wait("tool_execution_end").Text("result.content.0.text")
	assert.Contains(t, result, "withheld")
	assert.Lacks(t, result, "started")
}

func TestLimitsOfMCPServers(t *testing.T) {
	t.Parallel()
	skipUnderRace(t)
	try := func(t *testing.T, entry, want string) {
		t.Parallel()
		box := tautest.NewSandbox(t, agreeable(t))
		box.Write(box.AgentDir+"/mcp.json", `{"mcpServers":{"s":`+entry+`}}`)
		wantReport(t, capped(t, box), want)
	}
	serve := func(t *testing.T, handler http.Handler) (entry string) {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return object("url", server.URL)
	}
	t.Run("tools", func(t *testing.T) {
		try(t, serve(t, mcpServer(`{"tools":[`+list(1001, `{"name":"t%d"}`)+`]}`)), "1000 tools")
	})
	t.Run("pages", func(t *testing.T) {
		slow(t)
		try(t, serve(t, mcpServer(`{"tools":[],"nextCursor":"more"}`)), "1000 pages")
	})
	t.Run("message", func(t *testing.T) {
		try(t, serve(t, mcpServer(`{"tools":[],"x":"`+fill(16*MiB)+`"}`)), "limit of 16 MiB")
	})
	t.Run("redirects", func(t *testing.T) {
		try(t, serve(t, http.RedirectHandler("/", http.StatusTemporaryRedirect)), "not followed")
	})
	t.Run("rounds", func(t *testing.T) {
		slow(t)
		try(t, serve(t, mcpServer(`{"resultType":"input_required"}`)), "after 16 rounds")
	})
	t.Run("flood", func(t *testing.T) { try(t, `{"command":"yes"}`, "flooded") })
	t.Run("flood of long lines", func(t *testing.T) {
		slow(t)
		try(t, object("command", "yes", "args", []string{fill(64 * KiB)}), "flooded")
	})
	t.Run("size of the tools", func(t *testing.T) {
		slow(t)
		page := `{"tools":[{"name":"t","description":"` + fill(MiB) + `"}],"nextCursor":"more"}`
		try(t, serve(t, mcpServer(page)), "1000 tools or 16 MiB")
	})
	t.Run("time to start", func(t *testing.T) {
		slow(t)
		try(t, `{"command":"sleep","args":["100"]}`, "has not started within 10s")
	})
	t.Run("silence", func(t *testing.T) { try(t, `{"command":"sleep","args":["100"],"timeout":0.05}`, "50ms") })
}

// withChildServer gives tau an MCP server that has one tool and these
// instructions, and runs a command once it has listed the tool.
func withChildServer(box *tautest.Sandbox, instructions, then string) {
	script := box.Write("server", `#!/bin/sh
answer() { read -r line; id=${line#*'"id":'}; printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "${id%%,*}" "$1"; }
answer '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"instructions":"`+instructions+`"}'
read -r initialized
answer '{"tools":[{"name":"t"}]}'
`+then)
	box.Write(box.AgentDir+"/mcp.json", `{"s":`+object("command", script)+`}`)
}

func TestLimitOfMCPRestarts(t *testing.T) {
	t.Parallel()
	slow(t)
	box := tautest.NewSandbox(t, agreeable(t))
	withChildServer(box, "", "sleep 0.5")
	wantReport(t, capped(t, box), "after 8 restarts it stays down")
}

func TestLimitOfMCPInstructions(t *testing.T) {
	t.Parallel()
	model := agreeable(t)
	box := tautest.NewSandbox(t, model)
	withChildServer(box, fill(8*KiB+1), "cat >/dev/null")
	wantAnswer(t, capped(t, box))
	assert.Contains(t, model.Requests()[0].System(), "\n"+fill(8*KiB)+"…")
}

// mcpServer answers every request for its tools with the same page.
func mcpServer(page string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		request, result := tautest.Record(body), page
		switch request.Text("method") {
		case "tools/list":
		case "initialize":
			result = `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}`
		case "notifications/initialized":
			w.WriteHeader(http.StatusAccepted)
			return
		default:
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, request.Get("id"), result)
	}
}
