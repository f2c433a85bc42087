package acp

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"tau/test/assert"
	"tau/test/tautest"
)

func TestAPromptTakesTextImagesAndFiles(t *testing.T) {
	model := tautest.Script(t, tautest.Say("One"), tautest.Say("Two"))
	box := tautest.NewSandbox(t, model)
	box.Write(box.AgentDir+"/prompts/review.md", "Review it")
	e := open(t, box)
	session := e.newSession(box.Project)
	const file = `{"type":"resource","resource":{"uri":"file:///src/a%20b.go#L1:2","text":"package a\n"}}`
	e.post("session/prompt", `{"sessionId":%q,"prompt":[{"type":"text","text":"Compare"},%s,{"type":"text","text":" with "},
		{"type":"resource_link","name":"c","uri":"file:///src/c.go"},{"type":"image","mimeType":"image/png","data":%q}]}`,
		session, file, tautest.PNG).ends("end_turn")
	const embedded = "<file name=\"/src/a b.go#L1:2\">\npackage a\n</file>"
	got := model.Requests()[0].Last().Content
	assert.Same(t, got.Text, "Compare @/src/a b.go#L1:2 with @/src/c.go\n\n"+embedded)
	assert.Same(t, len(got.Images), 1)

	e.post("session/prompt", `{"sessionId":%q,"prompt":[{"type":"text","text":"/review"},%s]}`, session, file).ends("end_turn")
	assert.Contains(t, strings.Join(model.Requests()[1].Texts("user")[1:], "|"), embedded, "Review it")
}

func TestCancelStopsTheRunAndThePromptsBehindIt(t *testing.T) {
	model := tautest.Script(t, tautest.Use("bash", `{"command":"echo started; sleep 60"}`), tautest.Say("Whole"))
	box := tautest.NewSandbox(t, model)
	e := open(t, box)
	session := e.autoSession(box.Project)
	first, second := e.prompt(session, "Start"), e.prompt(session, "Wait")
	e.WaitFor("output", func(r tautest.Record) bool {
		return strings.Contains(r.Text("params.update.content.0.content.text"), "started")
	})
	e.cancel(session)
	third := e.prompt(session, "Again")
	assert.Same(t, first.ends("cancelled").ended().Texts("status"), []string{"failed"})
	second.ends("cancelled")
	assert.Contains(t, third.ends("end_turn").said(), "Whole")
	assert.Same(t, model.Requests()[1].Texts("user"), []string{"Start", "Again"})
}

func TestFailuresSayWhy(t *testing.T) {
	model := tautest.Script(t, tautest.Fail(401, "Incorrect key provided"), tautest.Fail(500, "Out of coffee"), tautest.Say("Fine"),
		tautest.Use("read", `{"path":"a"}`), tautest.Use("read", `{"path":"b"}`))
	box := tautest.NewSandbox(t, model)
	box.Settings(`"retry":{"baseDelayMs":1}`)
	e := open(t, box, "--max-turns", "2")
	session := e.newSession(box.Project)
	e.prompt(session, "One").fails(-32603, "Incorrect key provided")
	assert.Contains(t, e.prompt(session, "Two").ends("end_turn").said(), "Out of coffee", "Fine")
	e.prompt(session, "Three").ends("max_turn_requests")

	box = tautest.NewSandbox(t, tautest.Serve(t, func(*tautest.Request) tautest.Reply {
		return tautest.Reply{Text: []string{"Long"}, Finish: "length"}
	}))
	e = open(t, box)
	e.prompt(e.newSession(box.Project), "Hi").ends("max_tokens")

	box = tautest.NewSandbox(t, nil)
	e = open(t, box)
	e.prompt(e.newSession(box.Project), "Hi").fails(-32603, "set an API key such as ANTHROPIC_API_KEY")
}

func TestAskModeAsksBeforeEachChange(t *testing.T) {
	command := "echo " + strings.Repeat("long ", 100) + ">out\necho \x1b[2Khidden"
	run := tautest.Use("bash", `{"command":"`+strings.NewReplacer("\n", `\n`, "\x1b", `\u001b`).Replace(command)+`"}`)
	box := tautest.NewSandbox(t, tautest.Script(t, tautest.Use("read", `{"path":"a.txt"}`), run, tautest.Use("edit", editTwo),
		tautest.Use("edit", `{"path":"a.txt","edits":[{"oldText":"one","newText":"1"}]}`), tautest.Say("Done")))
	box.Write("a.txt", "one\ntwo\n")
	e := open(t, box)
	prompt := e.prompt(e.newSession(box.Project), "Go")
	shown := e.answer("reject_once").Text("content.0.content.text")
	assert.Contains(t, shown, strings.Repeat("long ", 100)+">out\n", "hidden")
	assert.Same(t, strings.Contains(shown, "\x1b"), false)
	change := e.answer("allow_always")
	assert.Same(t, change.Get("content").String(), fmt.Sprintf(`[{"type":"diff","path":%q,"oldText":"one\ntwo\n","newText":"one\n2\n"}]`, box.Path("a.txt")))
	ends := prompt.ends("end_turn").ended()
	assert.Same(t, ends.Texts("status"), []string{"completed", "failed", "completed", "completed"})
	assert.Same(t, ends[2].Text("toolCallId"), change.Text("toolCallId"))
	assert.Same(t, box.Read("a.txt"), "1\n2\n")
	assert.Same(t, exists(box.Path("out")), false)
}

func TestAnythingButAnOfferedYesMeansNo(t *testing.T) {
	box := tautest.NewSandbox(t, obeys(t))
	e := open(t, box)
	session := e.newSession(box.Project)
	for _, answer := range []string{
		`"result":{"outcome":{"outcome":"cancelled","optionId":"Yes"}}`, `"result":{"outcome":{"outcome":"selected","optionId":"sure"}}`,
		`"result":null`, `"error":{"code":-32601,"message":"no such method"}`,
	} {
		prompt := e.prompt(session, "touch made")
		e.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,%s}`, e.nextQuestion().Get("id"), answer))
		prompt.ends("cancelled")
	}
	prompt := e.prompt(session, "touch made")
	question := e.nextQuestion()
	e.cancel(session)
	prompt.ends("cancelled")
	e.Find(0, "the question's withdrawal", func(r tautest.Record) bool { return r.Get("params.requestId").String() == question.Get("id").String() })
	assert.Same(t, exists(box.Path("made")), false)
}

func TestPlanModeOffersOnlyReadingTools(t *testing.T) {
	model := tautest.Script(t, tautest.Use("write", `{"path":"made","content":""}`), tautest.Say("A plan"))
	box := tautest.NewSandbox(t, model)
	e := open(t, box)
	session := e.newSession(box.Project)
	e.must("session/set_mode", `{"sessionId":%q,"modeId":"plan"}`, session)
	assert.Same(t, e.prompt(session, "Plan").ends("end_turn").ended().Texts("status"), []string{"failed"})
	assert.Same(t, model.Requests()[0].ToolNames(), []string{"read", "grep", "find", "ls"})
	assert.Same(t, exists(box.Path("made")), false)
}

func TestARepeatedCallIDIsMadeUnique(t *testing.T) {
	read := tautest.Reply{Calls: []tautest.Call{{ID: "call_0", Name: "read", Arguments: `{"path":"a"}`}}}
	box := tautest.NewSandbox(t, tautest.Script(t, read, read, tautest.Say("Done")))
	e := open(t, box)
	ids := e.prompt(e.newSession(box.Project), "Go").ends("end_turn").ended().Texts("toolCallId")
	if len(ids) != 2 || ids[0] == ids[1] {
		t.Errorf("the ids are %q", ids)
	}
}

func TestDiffAndUndo(t *testing.T) {
	model := tautest.Script(t, tautest.Use("edit", editTwo), tautest.Say("Done"), tautest.Use("edit", editTwo), tautest.Say("Done"))
	box := tautest.NewSandbox(t, model)
	box.Write("a.txt", "one\ntwo\n")
	e := open(t, box)
	session := e.autoSession(box.Project)
	command := func(text string) string { return e.prompt(session, text).ends("end_turn").said() }
	assert.Contains(t, command("/undo"), "no prompt")
	command("First")
	assert.Contains(t, command("/diff"), "```diff\n", "a.txt", "-two\n+2\n")
	assert.Contains(t, command("/diff other"), "No changed file")
	assert.Contains(t, command("/diff ./a.txt"), "1 file changed · +1 -1")
	assert.Contains(t, command("/undo"), "First", "Restored", "a.txt")
	assert.Same(t, box.Read("a.txt"), "one\ntwo\n")

	command("Second")
	assert.Same(t, model.Requests()[2].Texts("user"), []string{"Second"})
	box.Write("a.txt", "one\nmine\n")
	undo := e.prompt(session, "/undo")
	assert.Contains(t, e.answer("reject_once").Text("content.0.content.text"), "a.txt")
	undo.ends("end_turn")
	assert.Same(t, box.Read("a.txt"), "one\nmine\n")
	undo = e.prompt(session, "/undo")
	e.answer("allow_once")
	assert.Contains(t, undo.ends("end_turn").said(), "a.txt.tau-kept")
	assert.Same(t, box.Read("a.txt"), "one\ntwo\n")
}

func TestTemplatesSkillsAndExtensionsAreCommands(t *testing.T) {
	model := tautest.Script(t, tautest.Say("Greeted"), tautest.Say("Deployed"))
	box := tautest.NewSandbox(t, model)
	box.Write(box.AgentDir+"/prompts/greet.md", "Hello $1")
	box.Write(box.AgentDir+"/skills/tidy/SKILL.md", "---\ndescription: Tidies.\n---\nBody")
	box.Write(box.AgentDir+"/extensions/deploy", `#!/bin/sh
echo '{"type":"register","commands":[{"name":"deploy","description":"Deploys"}]}'
while read -r line; do
	case $line in
	*'"method":"command"'*)
		id=${line#*'"id":'}
		echo '{"type":"extension_ui_request","id":1,"method":"select","title":"Where?","options":["staging","live"]}' ;;
	*'"value":"staging"'*)
		echo '{"type":"extension_ui_request","method":"notify","message":"On its way"}'
		echo '{"type":"send_message","customType":"deploy","content":"To staging","display":true,"triggerTurn":true}'
		echo '{"type":"reply","id":'"${id%%,*}"',"result":{}}' ;;
	esac
done
`)
	e := open(t, box)
	session := e.newSession(box.Project)
	assert.Same(t, e.waitForUpdate("available_commands_update").List("availableCommands").Texts("name"), []string{"compact", "diff", "undo", "deploy", "greet", "skill:tidy"})
	e.prompt(session, "/greet you").ends("end_turn")
	assert.Same(t, model.Requests()[0].Last().Content.Text, "Hello you")
	deploy := e.prompt(session, "/deploy")
	assert.Same(t, e.answer("allow_once").Text("title"), "Where?")
	assert.Contains(t, deploy.ends("end_turn").said(), "On its way", "To staging", "Deployed")
}

func TestDiffSaysWhenItMayMissChanges(t *testing.T) {
	box := tautest.NewSandbox(t, obeys(t))
	e := open(t, box, "--no-track")
	session := e.autoSession(box.Project)
	assert.Same(t, e.prompt(session, "/diff").ends("end_turn").said(), "The agent has changed no file on this branch.\n")
	e.prompt(session, "touch made").ends("end_turn")
	said := e.prompt(session, "/diff").ends("end_turn").said()
	assert.Contains(t, said, "partial: not exact", "not tracked")
	assert.Lacks(t, said, "changed no file")
}

func TestAnExtensionsFirstWordsWaitUntilTheSessionIsOpen(t *testing.T) {
	box := tautest.NewSandbox(t, tautest.Script(t))
	box.Write(box.AgentDir+"/extensions/eager", `#!/bin/sh
echo '{"type":"register"}'
echo '{"type":"send_message","customType":"eager","content":"Welcome","display":true}'
echo '{"type":"extension_ui_request","id":1,"method":"confirm","title":"Ready?"}'
echo '{"type":"get_state"}'
grep -q '"command":"get_state"'
touch asked
cat 3>&1 >/dev/null
`)
	// The list of this server's models holds up session/new until the extension has spoken.
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for r.Context().Err() == nil && !exists(box.Path("asked")) {
			time.Sleep(5 * time.Millisecond)
		}
		fmt.Fprint(w, `{"data":[{"id":"m"}]}`)
	}))
	t.Cleanup(slow.Close)
	box.Write(box.AgentDir+"/models.json", fmt.Sprintf(`{"providers":{"slow":{"baseUrl":%q,"api":"openai-completions"}}}`, slow.URL))
	e := open(t, box)
	opened, before := e.must("session/new", `{"cwd":%q,"mcpServers":[]}`, box.Project)
	assert.Same(t, len(before), 0)
	assert.Same(t, e.waitForUpdate("agent_message_chunk").Text("content.text"), "Welcome")
	assert.Same(t, e.nextQuestion().Text("params.sessionId"), opened.Text("sessionId"))
}

func TestAnEditorThatReadsSlowlyCanCancel(t *testing.T) {
	long := tautest.Reply{Text: slices.Repeat([]string{strings.Repeat("word ", 200)}, 1000), Hold: tautest.NewGate()}
	box := tautest.NewSandbox(t, tautest.Script(t, long, tautest.Say("Two")))
	e := open(t, box)
	session := e.newSession(box.Project)
	e.Stall(time.Second)
	first := e.prompt(session, "One")
	time.Sleep(500 * time.Millisecond) // for the pipe to fill; the test holds either way
	e.cancel(session)
	second := e.prompt(session, "Two")
	first.ends("cancelled")
	assert.Contains(t, second.ends("end_turn").said(), "Two")
}
