package extensions_test

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"tau/test/assert"
	"tau/test/tautest"
)

func TestBrokenExtensionIsNamedAndTheSessionGoesOn(t *testing.T) {
	const start = "#!/bin/sh\necho '{\"type\":\"register\",\"tools\":[{\"name\":\"gone\"}]}'\nread -r response\n"
	for _, c := range []struct{ name, program, event, part string }{
		{"crash at once", "#!/bin/sh\necho oh no >&2\nexit 3\n", "start", "status 3; its stderr ends: oh no"},
		{"no interpreter", "#!/no/such/shell\n", "start", `line 1: the interpreter in "#!/no/such/shell"`},
		{"CRLF", "#!/bin/sh\r\necho\r\n", "start", "CRLF"},
		{"BOM", "\uFEFF#!/bin/sh\n", "start", "line 1: a script must begin with #!"},
		{"wrong name", "#!/bin/sh\necho '{\"type\":\"register\",\"hooks\":[\"x\"]}'\n" + idle, "start", `"hooks" has "x"`},
		{"wrong type", "#!/bin/sh\necho '{\"type\":\"register\",\"hooks\":1}'\n" + idle, "start", `"hooks" must be an array`},
		{"killed", start + "kill -9 $$", "run", "status 137"},
		{"daemon keeps the pipe", start + "setsid -f sh -c 'touch up; " + idle + "' && until [ -e up ]; do :; done\nexit 4", "run", "status 4"},
		{"output closed", start + "exec sleep 600 >&-", "run", "status 143"},
		{"garbage", start + "exec yes", "run", "use stderr for logs"},
		{"flood of commands", start + `exec yes '{"type":"get_last_assistant_text"}'`, "run", "lines in a second"},
		{"flood of replies", start + `exec yes '{"type":"reply"}'`, "run", "lines in a second"},
		{"flood of blank lines", start + "exec yes ''", "run", "lines in a second"},
		{"endless line", start + "exec cat /dev/zero", "run", "a line of over 16 MiB"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, model := newSandbox(t, done)
			path := s.Write("broken", c.program)
			os.Chmod(path, 0o755)
			tau := s.RPC("-e", path)
			wantError(t, tau, path, c.event, c.part)
			prompt(tau, "Hi")
			assert.Same(t, lastRequest(tau, model).ToolNames(), []string{"read", "bash", "edit", "write"})
			assert.Same(t, tau.Close(), 0)
		})
	}
}

func TestStrayLineIsReportedAndForgiven(t *testing.T) {
	r := withExtension(t, guard, useEcho...)
	r.Send("Starting up")
	wantError(t, r.tau, r.path, "parse", "line 2 is not JSON")
	prompt(r.tau, "Hi")
	r.Send("\r")
	r.Send(fmt.Sprintf(`{"type":"reply","id":%s,"result":{}}`+"\r", r.request("tool_call").Get("id")))
	r.tau.Wait("agent_settled")
	assert.Same(t, ran(r.Sandbox), true)
}

func TestProgressIsNoFlood(t *testing.T) {
	r := withExtension(t, lookup, useLookup...)
	prompt(r.tau, "Hi")
	call := r.request("tool")
	r.Send(strings.Repeat(fmt.Sprintf(`{"type":"progress","id":%s,"result":{"content":"busy"}}`+"\n", call.Get("id")), 12000))
	r.reply(call, `"result":{"content":"found"}`)
	assert.Same(t, r.lastRequest().Last().Content.Text, "found")
}

func TestDeadGuardBlocksThisCallAndEveryLaterOne(t *testing.T) {
	r := withExtension(t, guard, runEcho, runEcho, done)
	prompt(r.tau, "Hi")
	r.request("tool_call")
	r.peer.CloseStdin()
	blocked := "blocked, because its guard gave no verdict: extension " + r.path + ": it has stopped"
	assert.Same(t, r.lastRequest().Texts("tool"), []string{blocked, blocked})
	assert.Same(t, ran(r.Sandbox), false)
}

func TestSilenceBlocksAGuardedCallAndFailsATool(t *testing.T) {
	for _, c := range []struct{ registration, event, part string }{
		{guard, "tool_call", "no reply within 5ms"},
		{`"tools":[{"name":"bash"}]`, "tool", "no reply within 50ms"},
		{`"tools":[{"name":"bash","timeoutMs":7}]`, "tool", "no reply within 7ms"},
	} {
		t.Run(c.part, func(t *testing.T) {
			s, model := newSandbox(t, useEcho...)
			path := script(s, "silent", c.registration, idle)
			tau := s.RPC("-e", path, "--hook-timeout", "5ms")
			prompt(tau, "Hi")
			assert.Contains(t, lastRequest(tau, model).Last().Content.Text, c.part)
			wantError(t, tau, path, c.event, c.part)
			assert.Same(t, ran(s), false)
		})
	}
}

func TestExtensionThatDoesNotReadIsStopped(t *testing.T) {
	s, _ := newSandbox(t)
	path := script(s, "deaf", `"events":[]`, `echo '{"type":"append_entry","customType":"big","data":"'"$(printf %01000000d 0)"'"}'
for i in $(seq 200); do echo '{"type":"get_entries"}'; done
exec sleep 600`)
	wantError(t, s.RPC("-e", path, "--no-session"), path, "run", "64 MiB of input unread")
}

func TestSlowStartsDelayOnlyThePrompt(t *testing.T) {
	s, model := newSandbox(t, done)
	extension, server := puppet(t, s, "extension"), puppet(t, s, "server")
	s.Write(s.AgentDir+"/mcp.json", serverAt("slow", server.path))
	tau := s.RPC("-e", extension.path)
	initialize := server.request("initialize") // both run, and neither has said a word
	prompt(tau, "Hi")
	commands := tau.Post("get_commands")
	tau.Must("get_state")
	assert.Same(t, len(tau.Records()), 1)

	extension.register(`"tools":[{"name":"late"}],"commands":[{"name":"late"}]`)
	assert.Same(t, tau.Response(commands).Text("data.commands.0.name"), "late")
	tau.Must("get_state")
	server.greet(initialize, "later")
	assert.Same(t, lastRequest(tau, model).ToolNames()[4:], []string{"mcp__slow__later", "late"})
	assert.Same(t, len(tau.Records().Of("extension_error")), 0)
}

func TestAbortEndsTheWaitForAStart(t *testing.T) {
	s, _ := newSandbox(t)
	tau := s.RPC("-e", s.Write("mute", "#!/bin/sh\n"+idle))
	id := tau.Post("prompt", "message", "Hi")
	tau.Must("abort")
	assert.Contains(t, tau.Response(id).Text("error"), "aborted while extensions were starting")
}

func TestFirstPromptWaitsTenSecondsAtMost(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes that long")
	}
	s, _ := newSandbox(t, done)
	mute, server := s.Write("mute", "#!/bin/sh\n"+idle), puppet(t, s, "server")
	s.Write(s.AgentDir+"/mcp.json", serverAt("slow", server.path))
	tau := s.RPC("-e", mute)
	tau.Prompt("Hi")
	wantError(t, tau, mute, "start", "did not register within 10s")
	wantError(t, tau, "mcp:slow", "mcp", "has not started within 10s")

	server.greet(server.request("initialize"), "later")
	waitForTool(t, tau, "mcp__slow__later")
}

func TestNoChildOutlivesTau(t *testing.T) {
	for name, end := range map[string]func(*tautest.Client){
		"end of input": (*tautest.Client).CloseStdin,
		"SIGTERM":      func(tau *tautest.Client) { tau.Signal(syscall.SIGTERM) },
		"SIGKILL":      func(tau *tautest.Client) { tau.Signal(syscall.SIGKILL) },
	} {
		t.Run(name, func(t *testing.T) {
			if name == "SIGKILL" && runtime.GOOS != "linux" {
				t.Skip("only Linux ends the children of a killed process")
			}
			s, _ := newSandbox(t)
			// Every process holds the pipe open, so its end means that all are gone.
			alive := s.Path("alive")
			assert.Same(t, syscall.Mkfifo(alive, 0o600), nil)
			stubborn := s.Write("stubborn", "#!/bin/sh\necho '{\"type\":\"register\"}'\nread -r started\n"+
				"trap '' TERM HUP PIPE\nexec 3>alive\nsleep 600 &\necho >&3\nwait\n")
			s.Write(s.AgentDir+"/mcp.json", serverAt("stubborn", stubborn))
			tau := s.RPC("-e", stubborn)
			pipe, err := os.Open(alive)
			if err != nil {
				t.Fatal(err)
			}
			defer pipe.Close()
			pipe.SetReadDeadline(time.Now().Add(tautest.Timeout))
			_, err = io.ReadFull(pipe, make([]byte, 2))
			assert.Same(t, err, nil)
			end(tau)
			tau.ExitCode()
			_, err = pipe.Read(make([]byte, 1))
			assert.Same(t, err, io.EOF)
		})
	}
}

func TestExtensionFinishesWithTheLastEvents(t *testing.T) {
	s, _ := newSandbox(t, done)
	script(s, "logger", `"events":["agent_settled"]`, `events=$(cat); echo "$events" >log`)
	assert.Same(t, s.Run("tau", "-e", "logger", "-p", "Hi"), tautest.Result{Stdout: "Done.\n"})
	assert.Contains(t, s.Read("log"), `"agent_settled"`)
}

func TestGuardWhoseRegistrationIsRefusedBlocks(t *testing.T) {
	for _, hook := range []string{"tool_call", "tool_result"} {
		t.Run(hook, func(t *testing.T) {
			s, model := newSandbox(t, useEcho...)
			tau := s.RPC("-e", script(s, "slip", `"hooks":["`+hook+`"],"events":["session_start"]`, idle))
			prompt(tau, "Hi")
			assert.Contains(t, lastRequest(tau, model).Last().Content.Text, "blocked")
			assert.Same(t, ran(s), false)
		})
	}
}

func TestASecondRegistrationDoesNotLiftARefusedGuard(t *testing.T) {
	s, model := newSandbox(t, useEcho...)
	guard := s.Write("slip", `#!/bin/sh
printf '{"type":"register","hooks":["tool_call"],"events":["session_start"]}\n{"type":"register"}\n'
`+idle)
	tau := s.RPC("-e", guard)
	tau.Wait("extension_error")
	prompt(tau, "Hi")
	assert.Contains(t, lastRequest(tau, model).Last().Content.Text, "blocked")
	assert.Same(t, ran(s), false)
}

func TestManySmallTreesAreNoFlood(t *testing.T) {
	s, _ := newSandbox(t)
	const body = `yes '{"type":"get_tree"}' | head -n 100
echo '{"type":"get_state"}'
grep -q '"command":"get_state"'
echo '{"type":"set_session_name","name":"read"}'
` + idle
	tau := s.RPC("-e", script(s, "reader", `"events":[]`, body))
	got := tau.WaitFor("the name or an error", func(tautest.Record) bool { return true })
	assert.Same(t, got.Type(), "session_info_changed")
}
