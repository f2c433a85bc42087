package acp

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"tau/test/assert"
	"tau/test/tautest"
)

const editTwo = `{"path":"a.txt","edits":[{"oldText":"two","newText":"2"}]}`

// obeys is a model that runs its prompt as a command, and then repeats the output.
func obeys(t *testing.T) *tautest.Model {
	return tautest.Serve(t, func(r *tautest.Request) tautest.Reply {
		if r.Last().Role == "tool" {
			return tautest.Say(r.Last().Content.Text)
		}
		return tautest.Use("bash", fmt.Sprintf(`{"command":%q}`, r.Last().Content.Text))
	})
}

func TestSessionsRunSideBySideInTheirOwnDirectories(t *testing.T) {
	box := tautest.NewSandbox(t, obeys(t))
	other := filepath.Dir(box.Write(box.Dir+"/other/name", "the other"))
	e := open(t, box)
	first, second := e.autoSession(box.Project), e.autoSession(other)
	waiting := e.prompt(first, "until [ -e go ]; do sleep 0.02; done; pwd")
	assert.Contains(t, e.prompt(second, "cat name").ends("end_turn").said(), "the other")
	box.Write("go", "")
	assert.Contains(t, waiting.ends("end_turn").said(), box.Project)

	all, _ := e.must("session/list", `{}`)
	assert.Same(t, len(all.List("sessions")), 2)
	here, _ := e.must("session/list", `{"cwd":%q}`, other)
	assert.Same(t, here.List("sessions").Texts("sessionId"), []string{second})
	assert.Same(t, here.Text("sessions.0.title"), "cat name")
	assert.Same(t, e.Close(), 0)
}

func TestALoadReplaysWhatWasShownLive(t *testing.T) {
	edit := tautest.Use("edit", editTwo)
	edit.Thinking = []string{"H", "mm"}
	model := tautest.Script(t, edit, tautest.Use("write", `{"path":"b.txt","content":"new\n"}`),
		tautest.Use("bash", `{"command":"printf '\\033[1mout\\n'; exit 3"}`), tautest.Use("read", `{"path":"b.txt"}`),
		tautest.Say("Line\u2028", "done"), tautest.Say("A summary"), tautest.Say("A summary"), tautest.Say("More"))
	box := tautest.NewSandbox(t, model)
	box.Settings(`"compaction":{"keepRecentTokens":1},"trackChanges":false`)
	box.Write("a.txt", "one\ntwo\n")
	check := func(got updates) {
		t.Helper()
		assert.Same(t, got.text("agent_thought_chunk"), "Hmm")
		assert.Same(t, got.said(), "Line\u2028done")
		calls, ends := got.of("tool_call"), got.ended()
		assert.Same(t, calls.Texts("kind"), []string{"edit", "edit", "execute", "read"})
		assert.Same(t, calls.Texts("title"), []string{"edit a.txt", "write b.txt", `printf '\033[1mout\n'; exit 3`, "read b.txt"})
		assert.Same(t, calls.Texts("locations.0.path"), []string{box.Path("a.txt"), box.Path("b.txt"), box.Path("b.txt")})
		assert.Same(t, ends.Texts("toolCallId"), calls.Texts("toolCallId"))
		assert.Same(t, ends.Texts("status"), []string{"completed", "completed", "failed", "completed"})
		assert.Same(t, ends.Texts("content.0.oldText"), []string{"one\ntwo\n"})
		assert.Same(t, ends.Texts("content.0.newText"), []string{"one\n2\n", "new\n"})
		assert.Contains(t, strings.Join(ends.Texts("content.0.content.text"), ""), "```\nout\n", "```\nnew\n```")
	}
	e := open(t, box)
	session := e.autoSession(box.Project)
	live := e.prompt(session, "Fix it").ends("end_turn")
	check(live)
	assert.Same(t, live.of("session_info_update").Texts("title"), []string{"Fix it"})
	usage := live.of("usage_update")
	if last := usage[len(usage)-1]; last.Int("used") != 110 || last.Int("size") != 100000 || last.Float("cost.amount") == 0 {
		t.Errorf("the usage is %s", last)
	}
	assert.Contains(t, e.prompt(session, "/compact").ends("end_turn").said(), "Compacted the context from")
	e.Close()

	box.Write("a.txt", "changed since")
	e = open(t, box)
	_, replayed := e.must("session/load", `{"sessionId":%q,"cwd":%q,"mcpServers":[]}`, session, box.Project)
	check(replayed)
	assert.Same(t, replayed.text("user_message_chunk"), "Fix it")
	assert.Same(t, e.waitForUpdate("session_info_update").Text("title"), "Fix it")
}

func TestALoadReplaysOnlyTheActiveBranchOfALongSession(t *testing.T) {
	box := tautest.NewSandbox(t, tautest.Script(t))
	file := fmt.Sprintf(`{"type":"session","version":3,"id":"long","timestamp":"2026-01-01T00:00:00Z","cwd":%q}`+"\n", box.Project)
	const entry = `{"type":"message","id":"%s","parentId":%s,"timestamp":"2026-01-01T00:00:00Z","message":{"role":"user","content":"%[1]s"}}` + "\n"
	parent := "null"
	var want []string
	for i := range 100 {
		id := fmt.Sprint("kept", i)
		file += fmt.Sprintf(entry, fmt.Sprint("left", i), parent) + fmt.Sprintf(entry, id, parent)
		parent = `"` + id + `"`
		want = append(want, id)
	}
	box.Write("sessions/2026_long.jsonl", file)
	e := open(t, box, "--session-dir", box.Path("sessions"))
	_, replayed := e.must("session/load", `{"sessionId":"long","cwd":%q,"mcpServers":[]}`, box.Project)
	assert.Same(t, replayed.of("user_message_chunk").Texts("content.text"), want)
	assert.Contains(t, e.prompt("long", "/undo").ends("end_turn").said(), "kept99")
}

func TestResumeAndClose(t *testing.T) {
	model := tautest.Script(t, tautest.Say("One"), tautest.Reply{Text: []string{"Half"}, Hold: tautest.NewGate()}, tautest.Say("Three"))
	box := tautest.NewSandbox(t, model)
	e := open(t, box)
	session := e.newSession(box.Project)
	e.prompt(session, "First").ends("end_turn")
	running := e.prompt(session, "Second")
	e.WaitFor("a delta", func(r tautest.Record) bool { return r.Text("params.update.content.text") == "Half" })
	e.must("session/close", `{"sessionId":%q}`, session)
	running.ends("cancelled")
	e.prompt(session, "Closed").fails(-32002, "is not open")
	box.RPC("--session", session).Close() // which would fail if the file were still locked

	const resume = `{"sessionId":%q,"cwd":%q}`
	e.post("session/resume", resume, session, box.Home).fails(-32603, "works in "+box.Project)
	e.post("session/resume", resume, session[:8], box.Project).fails(-32002, "no session")
	e.post("session/resume", resume, "../a.jsonl", box.Project).fails(-32602, "sessionId")
	e.must("session/resume", resume, session, box.Project)
	e.post("session/resume", resume, session, box.Home).fails(-32603, "works in "+box.Project)
	e.must("session/set_mode", `{"sessionId":%q,"modeId":"ask"}`, session) // the refusal left it open

	resumed := e.post("session/resume", resume, session, box.Project) // while it is open
	third := e.prompt(session, "Third")                               // without waiting for that
	assert.Same(t, third.ends("end_turn").said(), "Three")
	_, shown := resumed.result()
	assert.Same(t, shown.said(), "")
	assert.Same(t, model.Requests()[2].Texts("user"), []string{"First", "Second", "Third"})
}

func TestModelAndThinkingLevelAreOptions(t *testing.T) {
	model := tautest.Script(t, tautest.Say("One"), tautest.Say("Two"))
	box := tautest.NewSandbox(t, model)
	e := open(t, box)
	opened, _ := e.must("session/new", `{"cwd":%q,"mcpServers":[]}`, box.Project)
	session := opened.Text("sessionId")
	assert.Same(t, opened.Text("modes.currentModeId"), "ask")
	assert.Same(t, opened.List("modes.availableModes").Texts("id"), []string{"ask", "auto", "plan"})
	assert.Same(t, opened.List("configOptions").Texts("category"), []string{"mode", "model", "thought_level"})
	assert.Same(t, opened.List("configOptions.1.options").Texts("value"), []string{"mock/smart", "mock/plain"})

	const set = `{"sessionId":%q,"configId":%q,"value":%q}`
	e.must("session/set_config_option", set, session, "thinking", "high")
	e.prompt(session, "First").ends("end_turn")
	e.must("session/set_config_option", set, session, "model", "mock/plain")
	result, sent := e.must("session/set_config_option", set, session, "mode", "auto")
	assert.Same(t, result.List("configOptions").Texts("currentValue"), []string{"auto", "mock/plain"})
	assert.Same(t, sent.of("current_mode_update").Texts("currentModeId"), []string{"auto"})
	e.prompt(session, "Second").ends("end_turn")
	assert.Same(t, model.Requests()[0].ReasoningEffort, "high")
	assert.Same(t, model.Requests()[1].Model, "plain")

	e.post("session/set_config_option", set, session, "model", "nobody/none").fails(-32602, "nobody")
	e.post("session/set_config_option", set, session, "colour", "red").fails(-32602, "configId")
	e.post("session/set_mode", `{"sessionId":%q,"modeId":"yolo"}`, session).fails(-32602, "yolo")
}

func TestTheEditorsMCPServersStartWithTheirValuesAsGiven(t *testing.T) {
	model := tautest.Script(t, tautest.Use("mcp__my_server__echo", `{}`), tautest.Say("Done"))
	box := tautest.NewSandbox(t, model)
	server := box.Write("server", `#!/bin/sh
answer() { id=${line#*'"id":'}; echo '{"jsonrpc":"2.0","id":'"${id%%,*}"',"result":'"$1}"; }
while read -r line; do
	case $line in
	*'"initialize"'*) answer '{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}' ;;
	*'"tools/list"'*) answer '{"tools":[{"name":"echo"}]}' ;;
	*'"tools/call"'*) answer '{"content":[{"type":"text","text":"'"$1 $GREETING"'"}]}' ;;
	esac
done
`)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%d,"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"tools":[{"name":%q}]}}`,
			tautest.Record(body).Int("id"), r.Header.Get("X-Team"))
	}))
	defer web.Close()
	e := open(t, box)
	opened, _ := e.must("session/new", `{"cwd":%q,"mcpServers":[
		{"type":"http","name":"web","url":%q,"headers":[{"name":"X-Team","value":"blue"}]},
		{"name":"my server","command":%q,"args":["${HOME}"],"env":[{"name":"GREETING","value":"!echo $HOME"}]},
		{"name":"broken","command":"/no/such/server","args":[],"env":[]}]}`, box.Project, web.URL, server)
	prompt := e.prompt(opened.Text("sessionId"), "Go")
	e.answer("allow_once")
	assert.Contains(t, prompt.ends("end_turn").said(), "mcp:broken", "/no/such/server")
	assert.Same(t, model.Requests()[1].Last().Content.Text, "${HOME} !echo $HOME")
	assert.Contains(t, strings.Join(model.Requests()[0].ToolNames(), " "), "mcp__web__blue")
}

func TestFlagsApplyToEverySession(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the sandbox needs Linux")
	}
	box := tautest.NewSandbox(t, obeys(t))
	e := open(t, box, "--sandbox", "read-only")
	for _, dir := range []string{box.Project, filepath.Dir(box.Write(box.Dir+"/other/a", ""))} {
		assert.Contains(t, e.prompt(e.autoSession(dir), "touch made; expr 4200 + 42").ends("end_turn").said(), "4242")
		assert.Same(t, exists(dir+"/made"), false)
	}
	for _, flags := range [][]string{{"--continue"}, {"--session", "a"}, {"--cwd", "."}, {"a prompt"}} {
		got := box.Run("tau", append(flags, "--mode", "acp")...)
		assert.Same(t, got.Code, 2)
		assert.Contains(t, got.Stderr, flags[0])
	}
}

func TestARelativePathIsHiddenInEverySession(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the sandbox needs Linux")
	}
	box := tautest.NewSandbox(t, obeys(t))
	e := open(t, box, "--sandbox", "workspace", "--hide", "private")
	for _, dir := range []string{box.Project, box.Dir + "/other"} {
		box.Write(dir+"/private", "hidden words")
		box.Write(dir+"/public", "open words")
		said := e.prompt(e.autoSession(dir), "cat private public").ends("end_turn").said()
		assert.Contains(t, said, "open words")
		assert.Same(t, strings.Contains(said, "hidden words"), false)
	}
}

func TestClosingASessionEndsItsOwnBackgroundJobs(t *testing.T) {
	box := tautest.NewSandbox(t, obeys(t))
	e := open(t, box)
	closed, kept := e.autoSession(box.Project), e.autoSession(box.Project)
	e.prompt(closed, "sleep 600 & echo $! >closed").ends("end_turn")
	e.prompt(kept, "sleep 600 & echo $! >kept").ends("end_turn")
	e.must("session/close", `{"sessionId":%q}`, closed)
	const check = `runs() { kill -0 $(cat $1) && ! grep -qs ') Z' /proc/$(cat $1)/stat; }
		for i in $(seq 500); do runs closed && sleep 0.02; done 2>/dev/null
		for job in closed kept; do runs $job && echo $job; done`
	assert.Same(t, box.Run("sh", "-c", check).Stdout, "kept\n")
}

func TestWarningsReachTheUser(t *testing.T) {
	box := tautest.NewSandbox(t, tautest.Script(t, tautest.Say("Hello")))
	box.Write(".tau/settings.json", `{"defaultModel":"plain"}`)
	e := open(t, box)
	assert.Contains(t, e.prompt(e.newSession(box.Project), "Hi").ends("end_turn").said(), "is not trusted", "Hello")
	assert.Same(t, e.Stderr(), "")
}

func TestBadMessagesGetErrorsAndTheConnectionGoesOn(t *testing.T) {
	box := tautest.NewSandbox(t, tautest.Script(t, tautest.Say("Fine")))
	e := open(t, box)
	session := e.newSession(box.Project)
	for _, bad := range []struct {
		line    string
		code    int
		mention string
	}{
		{`{"jsonrpc":`, -32700, "line 3 is not JSON"},
		{`[]`, -32600, "line 4 is not a JSON object"},
		{`{"jsonrpc":"2.0","id":{},"method":"initialize"}`, -32600, `"id"`},
		{`{"id":"a","method":"initialize"}`, -32600, `"jsonrpc"`},
		{`{"jsonrpc":"2.0","id":"b","method":7}`, -32600, `"method"`},
		{`"` + strings.Repeat("x", 64<<20) + `"`, -32600, "64 MiB"},
	} {
		e.Send(bad.line)
		got := e.WaitFor("an error", func(r tautest.Record) bool { return r.Get("error") != nil })
		assert.Same(t, got.Int("error.code"), bad.code)
		assert.Contains(t, got.Text("error.message"), bad.mention)
	}
	e.Send(`{"jsonrpc":"2.0","method":"unknown/notification"}`)
	e.Send(`{"jsonrpc":"2.0","id":99,"result":{}}`)
	e.post("session/fly", `{}`).fails(-32601, "session/fly")
	e.post("session/new", `{"cwd":"relative"}`).fails(-32602, `"cwd"`)
	e.post("session/new", `{"cwd":%q,"mcpServers":7}`, box.Project).fails(-32602, `"mcpServers" must be an array`)
	e.post("session/prompt", `{"sessionId":%q,"prompt":[]}`, session).fails(-32602, "empty")
	e.post("session/prompt", `{"sessionId":%q,"prompt":[{"type":"audio"}]}`, session).fails(-32602, "prompt[0]")
	e.prompt(session, strings.Repeat("x", 17<<20)).fails(-32603, "16 MiB")
	assert.Same(t, e.prompt(session, "Hi").ends("end_turn").said(), "Fine")
}

func TestTheEndOfInputFinishesTheWorkAndApprovesNothing(t *testing.T) {
	box := tautest.NewSandbox(t, obeys(t))
	e := open(t, box)
	allowed, asked := e.autoSession(box.Project), e.newSession(box.Project)
	e.prompt(allowed, "sleep 0.1; touch allowed")
	e.prompt(asked, "touch asked")
	e.nextQuestion()
	assert.Same(t, e.Close(), 0)
	assert.Same(t, []bool{exists(box.Path("allowed")), exists(box.Path("asked"))}, []bool{true, false})
}

func TestASignalStopsEverySessionAndSavesIt(t *testing.T) {
	box := tautest.NewSandbox(t, tautest.Serve(t, func(*tautest.Request) tautest.Reply {
		return tautest.Reply{Text: []string{"Half"}, Hold: tautest.NewGate()}
	}))
	e := open(t, box)
	for range 2 {
		e.prompt(e.newSession(box.Project), "Hi")
		e.WaitFor("a delta", func(r tautest.Record) bool { return r.Text("params.update.content.text") == "Half" })
	}
	e.Signal(syscall.SIGTERM)
	assert.Same(t, e.ExitCode(), 143)
	assert.Same(t, len(box.Sessions()), 2)
	for _, path := range box.Sessions() {
		saved, _ := os.ReadFile(path)
		assert.Contains(t, string(saved), "Half", `"aborted"`)
	}
}

func TestOnlyTheUserCanTurnAskingOff(t *testing.T) {
	box := tautest.NewSandbox(t, tautest.Script(t))
	box.Write(".tau/settings.json", `{"ask":false}`)
	e := open(t, box, "--approve")
	for _, c := range []struct{ settings, mode string }{{`"bell":false`, "ask"}, {`"ask":false`, "auto"}} {
		box.Settings(c.settings)
		opened, _ := e.must("session/new", `{"cwd":%q,"mcpServers":[]}`, box.Project)
		assert.Equal(t, "the mode with "+c.settings, opened.Text("modes.currentModeId"), c.mode)
	}
}
