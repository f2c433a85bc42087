package rpc

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"tau/test/assert"
	. "tau/test/tautest"
)

func startAsking(t *testing.T, replies ...Reply) *rig {
	return prepare(t, "", InOrder(append(replies, Say("Done"))...)).launch("--ask")
}

func writes(path string) Reply { return Use("write", `{"path":"`+path+`","content":"new\n"}`) }

// question waits for the next question, and fails if the run ends first.
func (r *rig) question() Record {
	r.t.Helper()
	next := r.WaitFor("a question", func(record Record) bool {
		return record.Type() == "extension_ui_request" || record.Type() == "agent_settled"
	})
	if next.Type() == "agent_settled" {
		r.t.Fatalf("the run ended without a question: %s", next)
	}
	return next
}

func (r *rig) answer(question Record, members string) {
	r.Send(`{"type":"extension_ui_response","id":` + question.Get("id").String() + `,` + members + `}`)
}

// finish waits for the run to end without another question, and returns the results of its calls.
func (r *rig) finish() []string {
	r.t.Helper()
	next := r.WaitFor("the end", func(record Record) bool {
		return record.Type() == "extension_ui_request" || record.Type() == "agent_settled"
	})
	if next.Type() != "agent_settled" {
		r.t.Fatalf("one question too many: %s", next)
	}
	return r.lastRequest().Texts("tool")
}

func (r *rig) lastRequest() *Request {
	requests := r.model.Requests()
	return requests[len(requests)-1]
}

func (r *rig) exists(path string) bool {
	_, err := os.Lstat(r.box.Path(path))
	return err == nil
}

func TestOnlyYesRunsACall(t *testing.T) {
	for answer, want := range map[string]string{
		`"value":"Yes"`:                     "(no output)",
		`"value":"No"`:                      "the user refused",
		`"value":"No","reason":"use mkdir"`: "and said: use mkdir",
		`"value":"yes please"`:              "the user refused",
		`"value":true`:                      "no answer came",
		`"confirmed":true`:                  "no answer came",
	} {
		t.Run(answer, func(t *testing.T) {
			r := startAsking(t, Use("read", `{"path":"missing"}`), calls(shell("touch made")))
			r.Must("prompt", "message", "Go")
			question := r.question()
			assert.Equal(t, "method", question.Text("method"), "select")
			assert.Same(t, question.List("options").Texts(""), []string{"Yes", "Always", "No"})
			assert.Contains(t, question.Text("title"), "Run this command?", "\n\ntouch made")
			assert.Equal(t, "made before the answer", r.exists("made"), false)
			r.answer(question, answer)
			assert.Contains(t, r.finish()[1], want)
			assert.Equal(t, "made", r.exists("made"), answer == `"value":"Yes"`)
		})
	}
}

func TestAnUnansweredCallDoesNotRun(t *testing.T) {
	for name, leave := range map[string]func(*rig, Record){
		"cancel": func(r *rig, question Record) { r.answer(question, `"cancelled":true`) },
		"abort":  func(r *rig, _ Record) { r.Must("abort") },
		"close":  func(r *rig, _ Record) { r.CloseStdin() },
	} {
		t.Run(name, func(t *testing.T) {
			r := startAsking(t, calls(shell("touch a"), shell("touch b")))
			r.Must("prompt", "message", "Go")
			leave(r, r.question())
			assert.Equal(t, "aborted", r.Wait("agent_settled").Bool("aborted"), name != "close")
			assert.Equal(t, "files", r.exists("a") || r.exists("b"), false)
		})
	}
}

func TestAlwaysCoversOneCommandForOneSession(t *testing.T) {
	once := calls(shell("echo x >>log"))
	r := startAsking(t, once, once, calls(shell("echo x >>log ")), Say("Done"), once)
	r.Must("prompt", "message", "Go")
	r.answer(r.question(), `"value":"Always"`)
	r.answer(r.question(), `"value":"No"`)
	r.finish()
	r.Must("new_session")
	r.Must("prompt", "message", "Go")
	r.answer(r.question(), `"value":"No"`)
	r.finish()
	assert.Same(t, r.box.Read("log"), "x\nx\n")
}

func TestAlwaysCoversOnlyTheProjectsOwnFiles(t *testing.T) {
	others := []string{"../out", "link/out", "dangling", ".git/hooks/x", "sub/.GIT/x", "nested/store/hooks/x", "~/out"}
	replies := []Reply{writes("a"), writes("deep/er/b")}
	for _, path := range others {
		replies = append(replies, writes(path))
	}
	r := startAsking(t, append(replies, Use("edit", `{"path":"a","edits":[{"oldText":"new","newText":"x"}]}`))...)
	r.box.Write("nested/.git", "gitdir: store\n")
	r.box.Write("nested/store/HEAD", "ref: refs/heads/main\n")
	assert.NoError(t, os.Symlink(r.box.Home, r.box.Path("link")))
	assert.NoError(t, os.Symlink("../out", r.box.Path("dangling")))
	r.Must("prompt", "message", "Go")
	r.answer(r.question(), `"value":"Always"`)
	for _, path := range others {
		question := r.question()
		assert.Equal(t, "path", question.Text("approval.args.path"), path)
		assert.Equal(t, "options", question.List("options").Texts(""), []string{"Yes", "No"})
		r.answer(question, `"value":"No"`)
	}
	r.answer(r.question(), `"value":"No"`) // edit is another tool
	r.finish()
	assert.Same(t, r.box.Read("a")+r.box.Read("deep/er/b"), "new\nnew\n")
	assert.Equal(t, "a folder made by a question", r.exists("sub"), false)
}

func TestTheQuestionHasTheDiffWhereverTheToolsRun(t *testing.T) {
	sites := map[string][]string{"here": nil, "pipe": {"--tools-in", Binary(t, "tau") + " --mode tools"}}
	if runtime.GOOS == "linux" {
		sites["sandbox"] = []string{"--sandbox", "workspace"}
	}
	for name, flags := range sites {
		t.Run(name, func(t *testing.T) {
			edit := Use("edit", `{"path":"a","edits":[{"oldText":"two","newText":"2"}]}`)
			r := prepare(t, "", InOrder(edit, edit, Say("Done"))).launch(append(flags, "--ask")...)
			r.box.Write("a", "one\ntwo\n")
			r.Must("prompt", "message", "Go")
			question := r.question()
			assert.Contains(t, question.Text("title"), "Edit a?", " one\n-two\n+2")
			assert.Equal(t, "path", filepath.IsAbs(question.Text("approval.path")), true)
			assert.Same(t, question.Text("approval.oldText")+question.Text("approval.newText"), "one\ntwo\none\n2\n")
			assert.Equal(t, "before the answer", r.box.Read("a"), "one\ntwo\n")
			r.answer(question, `"value":"Yes"`)
			assert.Contains(t, r.finish()[1], "cannot edit a") // an edit that cannot be made needs no question
			assert.Same(t, r.box.Read("a"), "one\n2\n")
		})
	}
}

func TestAFileThatChangesDuringTheQuestionIsAskedAboutAgain(t *testing.T) {
	r := startAsking(t, writes("a"))
	r.Must("prompt", "message", "Go")
	first := r.question()
	assert.Contains(t, first.Text("title"), "Create a?")
	r.box.Write("a", "mine\n")
	r.answer(first, `"value":"Yes"`)
	second := r.question()
	assert.Contains(t, second.Text("title"), "Overwrite a?", "-mine\n+new")
	r.box.Write("a", "\x00binary")
	r.answer(second, `"value":"Yes"`)
	third := r.question()
	assert.Contains(t, third.Text("title"), "replaces 7 bytes")
	r.Must("set_mode", "mode", "plan")
	r.answer(third, `"value":"Yes"`)
	assert.Contains(t, r.finish()[0], "plan mode is on")
	assert.Same(t, r.box.Read("a"), "\x00binary")
}

func TestTheQuestionComesAfterTheHooks(t *testing.T) {
	r := startAsking(t, calls(shell("touch asked")))
	r.Must("register", "hooks", []string{"tool_call"})
	r.Must("prompt", "message", "Go")
	hook := r.Wait("request")
	r.Send(`{"type":"reply","id":` + hook.Get("id").String() + `,"result":{"args":{"command":"touch changed #\r\u001b[2K"}}}`)
	question := r.question()
	assert.Contains(t, question.Text("title"), "touch changed #␍␛[2K")
	assert.Equal(t, "id", question.Text("approval.toolCallId"), hook.Text("params.toolCallId"))
	r.answer(question, `"value":"Yes"`)
	r.finish()
	assert.Same(t, []bool{r.exists("asked"), r.exists("changed")}, []bool{false, true})
}

func TestAskNeedsSomeoneToAsk(t *testing.T) {
	r := prepare(t, `"ask":true`, InOrder(calls(shell("touch made")), Say("Done")))
	for _, flags := range [][]string{{"-p"}, {"--mode", "json"}, {}} {
		result := r.box.Run("tau", append(flags, "--ask", "Go")...)
		assert.Equal(t, "status", result.Code, 2)
		assert.Contains(t, result.Stderr, "--ask needs someone")
	}
	assert.Equal(t, "with the setting", r.box.Run("tau", "-p", "Go").Code, 0)
	assert.Equal(t, "made", r.exists("made"), true)
	assert.Equal(t, "mode", r.launch().Must("get_state").Text("mode"), "auto")
}

func TestPlanning(t *testing.T) {
	r := startAsking(t, calls(shell("touch made")), Say("A plan"), Say("More"))
	r.Must("set_mode", "mode", "plan")
	assert.Equal(t, "event", r.Wait("mode_changed").Text("mode"), "plan")
	assert.Equal(t, "way back", r.Must("get_state").Text("modeAfterPlan"), "ask")
	r.Prompt("Think")
	r.Prompt("Again")
	assert.Same(t, r.lastRequest().ToolNames(), []string{"read", "grep", "find", "ls"})
	assert.Equal(t, "notices", strings.Count(string(r.lastRequest().Body), "Plan mode is on"), 1)
	assert.Equal(t, "made", r.exists("made"), false)

	r.launch("--continue").Prompt("Do it") // a new process is not planning, and must say so
	assert.Contains(t, r.lastRequest().Last().Content.Text, "Plan mode is off")
	assert.Equal(t, "has bash", slices.Contains(r.lastRequest().ToolNames(), "bash"), true)
}

func TestPlanningTurnsOnNoToolThatWasRuledOut(t *testing.T) {
	for flags, want := range map[string]string{
		"--exclude-tools grep,read": "find ls",
		"--tools read,bash":         "read",
		"--no-tools":                "",
	} {
		t.Run(flags, func(t *testing.T) {
			r := prepare(t, "", InOrder(Say("A plan"))).launch(strings.Fields(flags)...)
			r.Must("set_mode", "mode", "plan")
			r.Prompt("Think")
			assert.Same(t, strings.Join(r.lastRequest().ToolNames(), " "), want)
		})
	}
}

func TestAPlanIsNotChecked(t *testing.T) {
	r := prepare(t, "", InOrder(Say("A plan"))).launch("--until", "touch checked; false")
	r.Must("set_mode", "mode", "plan")
	r.Prompt("Think")
	assert.Equal(t, "checked", r.exists("checked"), false)
}

func TestACallThatMustFailNeedsNoQuestion(t *testing.T) {
	r := startAsking(t, Use("bash", "{}"), writes("."))
	r.Must("prompt", "message", "Go")
	assert.Contains(t, strings.Join(r.finish(), "\n"), `"command" is required`, "is a directory")
}

func TestAnExtensionsToolIsAskedAboutUnlessItIsReadOnly(t *testing.T) {
	r := startAsking(t, Use("look", "{}"), Use("deploy", `{"to":"test"}`), Use("deploy", `{"to":"live"}`))
	r.Must("register", "tools", []fields{{"name": "look", "readOnly": true}, {"name": "deploy"}})
	serve := func() {
		r.Send(`{"type":"reply","id":` + r.Wait("request").Get("id").String() + `,"result":{"content":"ran"}}`)
	}
	r.Must("prompt", "message", "Go")
	serve()
	question := r.question()
	assert.Contains(t, question.Text("title"), "Call deploy?", "every call of deploy", `{"to":"test"}`)
	r.answer(question, `"value":"Always"`)
	serve()
	serve()
	assert.Same(t, r.finish(), []string{"ran", "ran", "ran"})
}

func TestACallsDurationLeavesOutTheWaitForApproval(t *testing.T) {
	r := startAsking(t, writes("file"))
	started := time.Now()
	r.Must("prompt", "message", "Go")
	question := r.question()
	const thought = time.Second
	time.Sleep(thought)
	r.answer(question, `"value":"Yes"`)
	end := r.WaitFor("the call's end", func(record Record) bool { return record.Type() == "tool_execution_end" })
	if most := (time.Since(started) - thought).Milliseconds(); int64(end.Int("durationMs")) > most {
		t.Errorf("the call cannot have taken more than %d ms: %s", most, end)
	}
}
