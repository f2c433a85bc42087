package sandbox

import (
	"encoding/base64"
	"os"
	"strings"
	"testing"

	"tau/test/assert"
	"tau/test/tautest"
)

const inFar = "cd ../far && exec tau --mode tools"

func newFarWorld(t *testing.T) *world {
	w := newPlainWorld(t)
	w.Write(w.Dir+"/far/where", "far")
	w.Write("where", "near")
	return w
}

// converse uses each kind of result in a folder "far" that has the file "where".
func (w *world) converse(tau agent, far string) {
	image, _ := base64.StdEncoding.DecodeString(tautest.PNG)
	w.Write(far+"/dot.png", string(image))
	if text, _ := tau.call("read", "path", "where"); text != "far" || tau.Must("bash", "command", "cat where").Text("output") != "far" {
		w.Errorf("read gives %q", text)
	}
	tau.call("write", "path", "new", "content", "one")
	tau.call("edit", "path", "new", "edits", []any{map[string]string{"oldText": "one", "newText": "two"}})
	if got := w.Read(far + "/new"); got != "two" {
		w.Errorf("the file has %q", got)
	}
	end := tau.Prompt(callPrompt("read", "path", "dot.png")).Of("tool_execution_end")[0]
	if end.Text("result.content.1.data") != tautest.PNG {
		w.Error(end)
	}
	if text, ok := tau.call("bash", "command", "sleep 60", "timeout", 0.05); ok || !strings.Contains(text, "timed out") {
		w.Error(text)
	}

	from := len(tau.Records())
	tau.Must("prompt", "message", callPrompt("bash", "command", "echo so far; sleep 60"))
	tau.Find(from, "progress", func(r tautest.Record) bool { return r.Text("partialResult.content.0.text") == "so far\n" })
	tau.Must("abort")
	end, _ = tau.Find(from, "the result", func(r tautest.Record) bool { return r.Type() == "tool_execution_end" })
	if text := end.Text("result.content.0.text"); !strings.HasPrefix(text, "so far\n") || !strings.Contains(text, "aborted") {
		w.Error(end)
	}

	state := tau.Must("get_state")
	system := w.model.Requests()[0].System()
	if state.Text("toolsIn.cwd") != far || state.Text("cwd") != w.Project || !strings.Contains(system, "Working directory: "+far) {
		w.Error(state, system)
	}
}

func TestAConversationElsewhere(t *testing.T) {
	w := newFarWorld(t)
	w.Env = append(w.Env, "OPENAI_API_KEY="+treasure+"-12345")
	tau := w.start("--tools-in", "echo Welcome; "+inFar)
	w.converse(tau, w.Dir+"/far")
	tau.works(`sleep 600 & [ -z "$OPENAI_API_KEY" ]`)
	tau.Close()
	assert.Eventually(t, "no process is left", func() bool { return len(w.processes()) == 0 })

	w.refuses(1, "--tools-in", "--continue")
	w.refuses(1, "--tools-in", "--fork", w.Sessions()[0], "--sandbox", "off")
	if response := w.start().Call("switch_session", "sessionPath", w.Sessions()[0]); response.Bool("success") {
		t.Error(response)
	}
	if strings.Contains(w.Read(w.Sessions()[0]), "--mode tools") {
		t.Error("the session holds the command")
	}
	w.start("--continue", "--tools-in", inFar).works("grep far where")
}

func TestTheFarEndTakesItsOwnSandbox(t *testing.T) {
	w := newWorld(t, best)
	w.Write(w.Dir+"/far/where", "far")
	w.refuses(2, "give them to the tau in its command", "--tools-in", inFar, "--sandbox", "workspace")
	w.refuses(2, "--tools-in is empty", "--tools-in", "")
	tau := w.start("--tools-in", inFar+" --sandbox workspace")
	w.converse(tau, w.Dir+"/far")
	if text := tau.fails("touch ../project/x"); !strings.Contains(text, "The sandbox refuses") || tau.mode() != "workspace" {
		t.Error(text)
	}
	tau.Close()
	assert.Eventually(t, "nothing is left", func() bool { return len(w.processes())+len(w.scratchFolders()) == 0 })
}

func TestCallsNeverFallBackToThisMachine(t *testing.T) {
	w := newFarWorld(t)
	never := w.start("--tools-in", "echo no such host >&2; exit 255")
	dies := w.start("--tools-in", inFar)
	dies.fails("kill -KILL $PPID; sleep 60")
	for reason, tau := range map[string]agent{"status 255; its stderr ends: no such host": never, "status 137": dies} {
		written, ok := tau.call("write", "path", "ran", "content", "")
		for _, text := range []string{written, tau.fails("touch ran"), tau.Call("bash", "command", "touch ran").Text("error")} {
			if ok || !strings.Contains(text, reason) {
				t.Errorf("got %q, want %q", text, reason)
			}
		}
		if state := tau.Must("get_state").Get("toolsIn"); state.Text("status") != "failed" {
			t.Error(state)
		}
	}
	if _, err := os.Stat(w.Path("ran")); err == nil {
		t.Error("a call ran here")
	}
}

func TestAJobFailsIfItsFarEndIsGone(t *testing.T) {
	w := newFarWorld(t)
	for command, reason := range map[string]string{"exit 255": "status 255", inFar: "status 137"} {
		out, code := w.print("--tools-in", command, callPrompt("bash", "command", "kill -KILL $PPID; sleep 60"))
		assert.Equal(t, "the exit status after "+out, code, 1)
		assert.Contains(t, w.lastRequest(), reason)
	}
}

func TestTheFarEndIsNoPeer(t *testing.T) {
	w := newFarWorld(t)
	records := w.Write("records", `{"type":"bash","command":"touch `+w.Path("ran")+`"}
{"type":"set_session_name","name":"taken"}
{"type":"register","tools":[{"name":"extra"}]}
{"type":"extension_ui_request","id":"1","method":"notify","message":"hello"}
`)
	tau := w.start("--tools-in", "cat "+records+"; "+inFar)
	tau.works("true")
	_, err := os.Stat(w.Path("ran"))
	all := tau.Must("get_state").String() + tau.Must("get_tools").String() + tau.Records().String()
	if err == nil || strings.Contains(all, `"taken"`) || strings.Contains(all, `"extra"`) || strings.Contains(all, "notify") {
		t.Error(err, all)
	}
}

func TestTheFarEndRefusesBoundsThatItWouldNotKeep(t *testing.T) {
	w := newFarWorld(t)
	for _, flags := range []string{"-t read", "-xt bash", "-nt", "-nbt", "-e guard", "--strict", "--timeout 1s"} {
		cmd := w.command("tau", strings.Fields("--mode tools "+flags)...)
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), "give it to the tau that has --tools-in") {
			t.Errorf("%s: %v, %q", flags, cmd.ProcessState, out)
		}
	}
}

func TestALoginShellMayLeaveItsLineOpen(t *testing.T) {
	w := newFarWorld(t)
	out, code := w.print("--timeout", "5s", "--tools-in", `printf '\033]0;{title}\007'; `+inFar, "Hello")
	if code != 0 {
		t.Errorf("exit code %d, %q", code, out)
	}
}
