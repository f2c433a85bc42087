package sandbox

import (
	"os"
	"strings"
	"testing"
)

func (a agent) mode() string { return a.Must("get_state").Text("sandbox.mode") }

func TestASessionResumesInItsSandbox(t *testing.T) {
	w := newWorld(t, best)
	w.Write(".env", treasure)
	w.Write(w.Dir+"/copy/.env", treasure)
	w.Env = append(w.Env, "NPM_TOKEN=some-token-1234")
	first := w.start("--sandbox", "workspace", "--hide", ".env", "--allow-write", "../copy", "--allow-env", "NPM_TOKEN", "--allow-net")
	first.works("touch ../copy/x")
	path := first.Must("get_state").Text("sessionFile")
	first.Close()

	for _, flags := range [][]string{{"--session", path}, {"--fork", path}, {"--session", path, "--no-session"}} {
		tau := w.start(flags...)
		tau.fails(`cat .env || touch ../copy/y || [ -n "$NPM_TOKEN" ]`)
		if state := tau.Must("get_state").Get("sandbox"); state.Text("mode") != "workspace" || state.Bool("network") {
			t.Errorf("%v: %s", flags, state)
		}
		tau.Close()
	}
	w.start("--fork", path, "--cwd", "../copy").fails("cat .env || cat ../project/.env")

	free := w.start("--session", path, "--sandbox", "off")
	free.works("cat .env")
	free.Close()
	if mode := w.start("--session", path).mode(); mode != "" {
		t.Errorf("after --sandbox off it resumes in %q", mode)
	}
}

func TestASessionFileAllowsNothing(t *testing.T) {
	w := newWorld(t, best)
	w.print("--sandbox", "workspace", "Hello")
	path := w.Sessions()[0]
	saved := w.Read(path)
	const allowances = `"allowWrite":["/tmp"],"allowNet":true,"command":"touch ../ran",`
	w.Write(path, strings.Replace(saved, `"mode":"workspace"`, allowances+`"mode":"workspace"`, 1))
	tau := w.start("--continue")
	tau.fails("touch ../new || [ -e ../ran ]")
	tau.Close()
	w.Write(path, strings.Replace(saved, `"mode":"workspace"`, `"mode":"other"`, 1))
	w.refuses(1, "the tau.sandbox entry is damaged", "--continue")
}

func TestEveryBranchAndForkRemembers(t *testing.T) {
	w := newWorld(t, best)
	w.print("Before any sandbox")
	w.print("-c", "Still none")
	tau := w.start("-c", "--sandbox", "read-only")
	tau.works("true")
	second := tau.Must("get_fork_messages").Text("messages.1.entryId")
	tau.Must("navigate_tree", "entryId", second)
	tau.Must("fork", "entryId", second)
	tau.Must("new_session")
	tau.Must("bash", "command", "true")
	tau.Close()
	if len(w.Sessions()) != 3 {
		t.Fatal(w.Sessions())
	}
	for _, path := range w.Sessions() {
		if mode := w.start("--session", path).mode(); mode != "read-only" {
			t.Errorf("it resumes in %q:\n%s", mode, w.Read(path))
		}
	}
}

func TestSwitchingStartsANewSandbox(t *testing.T) {
	w := newWorld(t, best)
	w.Write(w.Dir+"/second/file", "")
	w.print("--sandbox", "workspace", "--cwd", "../second", "Hello")
	path := w.Sessions()[0]
	for _, flags := range [][]string{{"--sandbox", "workspace"}, nil} {
		tau := w.start(flags...)
		tau.works("touch $TMPDIR/old")
		tau.Must("switch_session", "sessionPath", path)
		tau.works("touch here; [ ! -e $TMPDIR/old ]")
		tau.fails("touch ../project/there")
		if folders := w.scratchFolders(); len(folders) != 1 {
			t.Errorf("the scratch folders are %v", folders)
		}
		tau.Close()
	}
}

func TestNoSwitchToASessionThatTheModelCouldHaveWritten(t *testing.T) {
	w := newWorld(t, best)
	w.print("Without a sandbox")
	w.Write("forged.jsonl", w.Read(w.Sessions()[0]))
	w.print("--sandbox", "workspace", "Within one")
	tau := w.start("--continue")
	if response := tau.Call("switch_session", "sessionPath", "forged.jsonl"); response.Bool("success") || tau.mode() != "workspace" {
		t.Error(response)
	}
}

func TestAProjectCanOnlyTighten(t *testing.T) {
	w := newWorld(t, best)
	for _, c := range []struct{ user, project, want string }{
		{"workspace", "off", "workspace"}, {"read-only", "workspace", "read-only"},
		{"workspace", "read-only", "read-only"}, {"off", "workspace", "workspace"},
	} {
		w.Settings(`"defaultProjectTrust":"always","sandbox":"` + c.user + `"`)
		w.Write(".tau/settings.json", `{"sandbox":"`+c.project+`"}`)
		for _, flags := range [][]string{{"--approve"}, nil} {
			if got := w.start(flags...).mode(); got != c.want {
				t.Errorf("%+v %v: got %q", c, flags, got)
			}
		}
	}
	w.Settings(`"sandbox":"on"`)
	w.refuses(1, "sandbox: expected one of")
}

// extension counts its starts in a file outside the workspace.
const extension = "#!/bin/sh\necho >>../starts; echo '{\"type\":\"register\"}'; cat >/dev/null\n"

func (w *world) starts(tau agent) int {
	tau.Must("get_commands") // it waits for the extensions
	data, _ := os.ReadFile(w.Dir + "/starts")
	return len(data)
}

func TestAProjectsFilesNeedApproveAndLoadOnce(t *testing.T) {
	w := newWorld(t, best)
	w.Settings(`"defaultProjectTrust":"always"`)
	w.Write(".tau/extensions/one", extension)
	w.Write(".tau/settings.json", `{"steeringMode":"all"}`)
	for _, flags := range [][]string{{"--sandbox", "workspace"}, {"--continue"}} {
		tau := w.start(flags...)
		tau.works("true")
		tau.Must("reload")
		if w.starts(tau) != 0 || tau.Must("get_state").Text("steeringMode") == "all" || !strings.Contains(tau.Stderr(), "--approve") {
			t.Errorf("%v: the project's files were loaded: %s", flags, tau.Stderr())
		}
		tau.Close()
	}
	earlier := w.Sessions()[0]

	tau := w.start("--sandbox", "workspace", "--approve")
	tau.works(`cp .tau/extensions/one .tau/extensions/two; echo '{"followUpMode":"all"}' >.tau/settings.json`)
	tau.Must("reload")
	tau.Must("switch_session", "sessionPath", earlier)
	state := tau.Must("get_state")
	if w.starts(tau) != 1 || state.Text("steeringMode") != "all" || state.Text("followUpMode") == "all" {
		t.Errorf("%d starts: %s", w.starts(tau), state)
	}
}

func TestReloadRunsNothingThatTheModelWrote(t *testing.T) {
	w := newWorld(t, best)
	w.Write("guard", extension)
	empty := w.start("--sandbox", "workspace", "--approve")
	empty.works("mkdir -p .tau/extensions; cp guard .tau/extensions/")
	empty.Must("reload")
	if n := w.starts(empty); n != 0 {
		t.Errorf("%d starts of an extension that came after --approve", n)
	}
	flagged := w.start("--sandbox", "workspace", "-e", "./guard")
	flagged.works("true")
	flagged.Must("reload")
	if n := w.starts(flagged); n != 1 {
		t.Errorf("%d starts of an extension in the workspace", n)
	}
	w.Write(w.Dir+"/second/file", "")
	w.print("--cwd", "../second", "--session", "../second.jsonl", "Hello")
	flagged.Must("switch_session", "sessionPath", w.Dir+"/second.jsonl")
	flagged.Must("reload")
	if n := w.starts(flagged); n != 1 {
		t.Errorf("%d starts of an extension in an earlier workspace", n)
	}

	w.Write(w.AgentDir+"/extensions/own", extension)
	own := w.start("--sandbox", "workspace")
	own.Must("get_commands")
	own.Must("reload")
	if n := w.starts(own); n != 3 {
		t.Errorf("the user's own extension has started %d times, not twice", n-1)
	}
}

func TestTauFollowsNoLinkOut(t *testing.T) {
	w := newWorld(t, best)
	outside := w.Write(w.Home+"/.ssh/notes.md", "---\ndescription: "+treasure+"\n---\n"+treasure)
	w.Write(".tau/skills/one/SKILL.md", "---\ndescription: One.\n---\ntext")
	w.Write(".env", treasure)
	tau := w.start("--sandbox", "workspace", "--approve", "--hide", ".env")
	tau.works("mkdir .tau/prompts; ln -s .env CLAUDE.md; for f in AGENTS.md page.html .tau/prompts/p.md .tau/skills/one/SKILL.md; " +
		"do ln -sf " + outside + " $f; done")
	tau.Call("prompt", "message", "/skill:one")
	tau.Must("abort")
	tau.Must("reload")
	tau.Prompt("/p")
	for _, request := range w.model.Requests() {
		if strings.Contains(string(request.Body), treasure) {
			t.Fatalf("a request has the hidden file: %s", request.Body)
		}
	}
	if response := tau.Call("export_html", "outputPath", "page.html"); response.Bool("success") || !strings.Contains(w.Read(outside), treasure) {
		t.Error(response)
	}
	tau.Must("export_html", "outputPath", "plain.html")
}

func TestAForkFromBeforeTheSandboxKeepsIt(t *testing.T) {
	w := newWorld(t, best)
	w.print("Before any sandbox")
	before := w.Sandbox.Run("tau-session", "tree").Stdout
	w.print("-c", "--sandbox", "read-only", "Now in one")
	fork := w.Sandbox.Run("tau-session", "fork", "--at", strings.Fields(before)[0])
	if mode := w.start("--session", strings.TrimSpace(fork.Stdout)).mode(); mode != "read-only" {
		t.Errorf("it resumes in %q: %+v", mode, fork)
	}
}
