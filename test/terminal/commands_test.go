//go:build external

package terminal

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"tau/test/tautest"
)

func TestModelAndThinkingPickers(t *testing.T) {
	w, model := start(t, tautest.Say("Heard."))
	w.enter("/thinking")
	w.see("Thinking level")
	w.enter("high")
	w.see("smart · thinking high")
	w.enter("/model")
	w.see("→ smart")
	w.write("pla")
	w.see("→ plain")
	w.press("Enter")
	w.see("Model: mock/plain")
	w.enter("go")
	w.idle("Heard.")
	if got := model.Requests()[0].Model; got != "plain" {
		t.Errorf("asked %s", got)
	}
}

func TestLeavingAndResuming(t *testing.T) {
	w, _ := start(t, tautest.Use("bash", `{"command":"echo from$((1+1))"}`), tautest.Say("Remembered."))
	w.enter("first question")
	w.idle("Remembered.")
	w.enter("/name my work")
	w.see("· my work")
	w.enter("/new")
	w.idle("New session")
	w.enter("/resume")
	w.see("→ my work")
	w.press("Enter")
	w.count("│ from2", 2)
	w.see("· my work")
	w.enter("/quit")
	w.atShell()
	w.enter(regexp.MustCompile(`To resume: (.*)`).FindStringSubmatch(w.text())[1])
	w.count("❯ first question", 3)
	w.count("Remembered.", 3)
}

func TestTreeAndFork(t *testing.T) {
	w, model := start(t, tautest.Say("One."), tautest.Say("Two."), tautest.Say("Three."), tautest.Say("Four."))
	w.enter("alpha")
	w.idle("One.")
	w.enter("beta")
	w.idle("Two.")
	w.enter("/tree")
	w.see("→ tau: Two.")
	w.press("Up", "Tab")
	w.enter("mark")
	w.see("→ [mark] you: beta")
	w.press("Enter", "Enter")
	w.see("┃ beta")
	w.enter(" again")
	w.idle("Three.")
	wantPrompts(t, model, "alpha", "beta again")

	w.enter("/fork")
	w.see("→ beta again")
	w.enter("alpha")
	w.see("┃ alpha\n\n  smart")
	w.enter(" forked")
	w.idle("Four.")
	wantPrompts(t, model, "alpha forked")
	if len(w.Sessions()) != 2 {
		t.Errorf("the sessions are %q", w.Sessions())
	}
}

func TestOtherCommands(t *testing.T) {
	w := newWindow(t, tautest.Serve(t, func(*tautest.Request) tautest.Reply { return tautest.Say("A reply of some length.") }))
	w.Settings(`"compaction":{"keepRecentTokens":1}`)
	w.launch("tau one two")
	w.count("A reply", 2)
	w.idle("A reply")
	for _, step := range [][2]string{
		{"/hel", "Queue a follow-up"}, {"/stats", "yours 2 · replies 2"}, {"/export page.html", "Saved "},
		{"/reload", "Reloaded."}, {"/compact", "Compacted the context"}, {"/clone", "A copy of the session"},
	} {
		w.enter(step[0])
		w.idle(step[1])
	}
	if !strings.Contains(w.Read("page.html"), "A reply of some length.") {
		t.Error("the page lacks the reply")
	}
}

func TestFirstRunLeadsToLogin(t *testing.T) {
	const key = "sk-test-not-a-real-key"
	w := newWindow(t, nil)
	written := w.record()
	w.enter("tau")
	w.see("Add an API key for")
	w.press("Escape")
	w.see("no model")
	w.enter("my task")
	w.see("Add an API key for")
	w.enter("anthropic")
	w.see("API key for anthropic")
	w.enter(key)
	w.see("Saved the key", "┃ my task", "claude")
	path := w.AgentDir + "/auth.json"
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || !strings.Contains(w.Read(path), key) {
		t.Errorf("auth.json: %v, %v", info, err)
	}
	if strings.Contains(written("Saved the key"), key) {
		t.Error("the key was echoed")
	}
}

func TestAnUnansweredTrustQuestionIsAskedAgain(t *testing.T) {
	w := newWindow(t, tautest.Script(t))
	w.Write(".tau/settings.json", `{"defaultThinkingLevel":"low"}`)
	before := w.modes()
	w.enter("tau")
	w.see("→ No")
	w.press("C-c")
	w.atShell()
	if w.modes() != before {
		t.Error("the shell got a raw terminal")
	}
	w.enter("tau")
	w.see("→ No")
	w.press("Enter")
	w.see("thinking medium")
}

func TestStrayWordsDoNotAnswerTheTrustQuestion(t *testing.T) {
	w := newWindow(t, tautest.Script(t))
	w.Write(".tau/settings.json", `{"defaultThinkingLevel":"low"}`)
	w.enter("tau")
	w.see("→ No")
	for _, words := range []string{"tr", "st it", "fix the bug"} { // the first two are parts of "Yes, trust it"
		w.write(words)
		w.see("┃ " + words + "\n→ No")
		w.press("Enter")
		w.see("  Yes, trust it\n→ No")
	}
	w.write("y\n") // the line feed is what an Enter becomes if it is typed before tau has started
	w.see("thinking low")
}

func TestEscStopsACompaction(t *testing.T) {
	gate := tautest.NewGate()
	w := newWindow(t, tautest.Script(t, tautest.Say("One."), tautest.Say("Two."), tautest.Reply{Hold: gate}))
	w.Settings(`"compaction":{"keepRecentTokens":1}`)
	w.launch("tau one two")
	w.idle("Two.")
	w.enter("/compact")
	w.see("Compacting")
	w.press("Escape")
	w.idle("Two.")
	w.count("Compacted", 0)
}

func TestANewSessionInMidRunKeepsQueuedText(t *testing.T) {
	w, _ := start(t, tautest.Reply{Text: []string{"Busy"}, Hold: tautest.NewGate()})
	w.enter("go")
	w.see("Busy")
	w.enter("queued")
	w.see("1 queued")
	w.enter("/new")
	w.idle("New session")
	w.see("┃ queued")
}

func TestAProjectIsAskedAboutOnce(t *testing.T) {
	w := newWindow(t, tautest.Script(t))
	w.Write(".tau/settings.json", `{"defaultThinkingLevel":"low"}`)
	w.enter("tau")
	w.see("Trust ", "→ No")
	w.enter("yes")
	w.see("thinking low")
	w.press("C-d")
	w.atShell()
	w.enter("tau")
	w.see("thinking low")
}

const gate = `#!/bin/sh
echo '{"type":"register","hooks":["tool_call"]}'
while read -r line; do
	case $(printf %s "$line" | jq -r .type) in
	request)
		id=$(printf %s "$line" | jq .id)
		echo '{"type":"extension_ui_request","id":"q","method":"confirm","title":"Run it?","message":"It touches a file."}' ;;
	extension_ui_response)
		printf %s "$line" | jq -c --argjson id "$id" '{type:"reply",id:$id,result:{block:(.confirmed != true),reason:"you said no"}}' ;;
	esac
done
`

func TestAnExtensionsDialog(t *testing.T) {
	w := newWindow(t, tautest.Script(t, tautest.Use("bash", `{"command":"touch a"}`), tautest.Use("bash", `{"command":"touch b"}`), tautest.Say("Done.")))
	w.Write("gate", gate)
	w.launch("tau --extension ./gate go")
	w.see("Run it?\nIt touches a file.", "→ Yes")
	w.press("Down", "Enter")
	w.see("✗ $ touch a", "you said no", "→ Yes")
	w.press("Enter")
	w.see("✓ $ touch b", "Done.")
}

func TestAFirstPromptWaitsForAModel(t *testing.T) {
	model := tautest.Script(t, tautest.Say("Heard."))
	w := newWindow(t, model)
	path := w.AgentDir + "/models.json"
	models := w.Read(path)
	w.Write(path, `{"providers":{}}`)
	w.enter("tau 'my task'")
	w.see("as soon as there is a model", "Add an API key for")
	w.press("Escape")
	w.see("no model")
	w.enter("/reload")
	w.idle("Reloaded.")
	w.Write(path, models)
	w.enter("/reload")
	w.idle("Heard.")
	wantPrompts(t, model, "my task")
}

func TestAChoiceTypedAheadOfItsListIsNoPrompt(t *testing.T) {
	w, model := start(t)
	w.write("/model\rplain\r")
	w.see("Model: mock/plain")
	if len(model.Requests()) > 0 {
		t.Error("the model was asked")
	}
}

func TestTheResumeCommandKeepsTheAgentDir(t *testing.T) {
	w := newWindow(t, tautest.Script(t, tautest.Say("Remembered.")))
	w.Write("other dir/models.json", w.Read(w.AgentDir+"/models.json"))
	w.launch("tau --agent-dir 'other dir' go")
	w.idle("Remembered.")
	w.press("C-d")
	w.atShell()
	unfolded := w.tmux("capture-pane", "-p", "-J")
	w.enter(regexp.MustCompile(`To resume: (.*)`).FindStringSubmatch(unfolded)[1])
	w.count("Remembered.", 2)
}
