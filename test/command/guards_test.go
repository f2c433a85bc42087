package command

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tau/test/assert"
	"tau/test/tautest"
)

// This file tests that a control which the user asked for holds, or that tau says it does not.

func TestStrictRefusesEachFaultOfTheSetUp(t *testing.T) {
	for name, c := range map[string]struct {
		file, content, args, warning string
	}{
		"no interpreter":  {"guard", "#!/no/such/shell\n", "-e ./guard", "tools run without it"},
		"exits at once":   {"guard", "#!/bin/sh\nexit 3\n", "-e ./guard", "tools run without it"},
		"TypeScript":      {"guard.ts", "export default 1\n", "-e guard.ts", "tools run without them"},
		"empty folder":    {"guards/notes.txt", "x", "-e guards", "tools run without"},
		"empty extension": {"stray", "#!/bin/sh\ntouch ran\n", "--extension=", "tools run without it"},
		"empty address":   {"", "", "--base-url=", "--base-url is empty"},
		"server":          {"mcp.json", `{"mcpServers":{"a":{"command":"false"}}}`, "--mcp-config mcp.json", "MCP server a"},
		"untrusted":       {".tau/settings.json", "{}", "", "is not trusted"},
		"no price":        {"", "", "--model mock/plain --max-cost 1", "has no price"},
		"unknown tool":    {"", "", "-xt shell", "no tool is called shell"},
		"skill":           {"SKILL.md", "No front matter", "--skill SKILL.md", "left out"},
		"context file":    {"AGENTS.md", "\x00", "", "left out"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			model := echo(t)
			s := tautest.NewSandbox(t, model)
			if c.file != "" {
				s.Write(c.file, c.content)
			}
			args := strings.Fields(c.args)
			got := s.Run("tau", append(args, "--strict", "a")...)
			want(t, got, 1, "", "--strict refuses")
			want(t, got, 1, "", c.warning)

			tau := s.RPC(append(args, "--strict")...)
			if response := tau.Call("prompt", "message", "a"); !strings.Contains(response.Text("error"), "--strict") {
				t.Errorf("in RPC mode: %s", response)
			}
			tau.Close()
			if len(model.Requests()) > 0 || len(s.Sessions()) > 0 {
				t.Errorf("%d requests were made, and the sessions are %q", len(model.Requests()), s.Sessions())
			}

			want(t, s.Run("tau", append(args, "a")...), 0, "a\n", c.warning)
			if _, err := os.Stat(s.Path("ran")); err == nil {
				t.Error("a program in the directory was taken for an extension")
			}
		})
	}
}

func TestStrictLetsASoundSetUpRun(t *testing.T) {
	t.Parallel()
	s := tautest.NewSandbox(t, echo(t))
	s.Write("guard", `#!/bin/sh
echo '{"type":"extension_ui_request","method":"notify","message":"Hello"}'
echo '{"type":"register"}'
cat >/dev/null
`)
	want(t, s.Run("tau", "--strict", "-e", "guard", "-xt", "Bash", "--max-cost", "1", "a", "b"), 0, "a|b\n", "Hello")
}

func TestStrictRefusesAFaultThatComesLater(t *testing.T) {
	for _, command := range []string{`"type":"reload"`, `"type":"set_model","provider":"mock","modelId":"plain"`} {
		s := tautest.NewSandbox(t, echo(t))
		tau := s.RPC("--strict", "--max-cost", "1")
		tau.Prompt("a")
		s.Write("AGENTS.md", "\x00")
		tau.Send("{" + command + "}")
		if response := tau.Call("prompt", "message", "b"); !strings.Contains(response.Text("error"), "--strict") {
			t.Errorf("after %s: %s", command, response)
		}
	}
}

func TestAGatewaysSessionIsNotSentToTheProvider(t *testing.T) {
	t.Parallel()
	own, gateway := echo(t), echo(t)
	s := tautest.NewSandbox(t, own)
	through := []string{"--provider", "mock", "--model", "smart", "--base-url", gateway.URL}
	want(t, s.Run("tau", append(through, "a")...), 0, "a\n", "")
	for _, flags := range []string{"-c", "-c --provider mock --model plain", "-c --model mock/smart --base-url=", "--fork " + s.Sessions()[0]} {
		want(t, s.Run("tau", append(strings.Fields(flags), "b")...), 1, "", "set by --base-url")
	}
	tau := s.RPC()
	tau.Must("switch_session", "sessionPath", s.Sessions()[0])
	if response := tau.Call("compact"); !strings.Contains(response.Text("error"), "--base-url") {
		t.Errorf("a compaction gave %s", response)
	}
	tau.Close()
	if n := len(own.Requests()); n > 0 {
		t.Fatalf("the provider got %d requests", n)
	}
	want(t, s.Run("tau", append(through, "-c", "b")...), 0, "a|b\n", "")

	// The user names the provider's own address once, and needs no flag after that.
	want(t, s.Run("tau", "-c", "--provider", "mock", "--model", "smart", "--base-url", own.URL, "c"), 0, "a|b|c\n", "")
	want(t, s.Run("tau", "-c", "d"), 0, "a|b|c|d\n", "")
}

func TestAGatewaysSessionDoesNotFallBackToTheDefaultModel(t *testing.T) {
	t.Parallel()
	s := tautest.NewSandbox(t, echo(t))
	got := s.Run("tau", "--provider", "groq", "--api-key", "gateway-key-0123", "--base-url", echo(t).URL, "a")
	want(t, got, 0, "a\n", "")
	want(t, s.Run("tau", "-c", "b"), 1, "", "set by --base-url")
	want(t, s.Run("tau", "-c", "--model", "mock/smart", "b"), 0, "a|b\n", "")
}

func TestARunThatIsTakenUpKeepsItsTools(t *testing.T) {
	t.Parallel()
	model := tautest.Serve(t, func(*tautest.Request) tautest.Reply { return tautest.Use("read", `{"path":"."}`) })
	s := tautest.NewSandbox(t, model)
	for _, step := range []struct{ args, tools, note string }{
		{"-t read,grep Go", "grep read", ""},
		{"-c", "grep read", ""},
		{"-c", "grep read", ""},
		{"-c -t read,bash", "bash read", ""},
		{"-c -nt", "", ""},
		{"-c", "", ""},
		{"-c -xt Bash,Write,EDIT", "read", ""},
		{"-c More", "bash edit read write", "did not: "},
		{"-c", "bash edit read write", ""},
		{"-c More", "bash edit read write", ""},
	} {
		got := s.Run("tau", append(strings.Fields(step.args), "--max-turns", "1")...)
		requests := model.Requests()
		tools := strings.Join(slices.Sorted(slices.Values(requests[len(requests)-1].ToolNames())), " ")
		if got.Code != 3 || tools != step.tools || strings.Contains(got.Stderr, "did not: ") != (step.note != "") {
			t.Fatalf("%s: the tools are %q, want %q; %+v", step.args, tools, step.tools, got)
		}
	}
}

func TestASessionFileCannotTurnOnBash(t *testing.T) {
	t.Parallel()
	model := tautest.Script(t, tautest.Use("read", `{"path":"."}`), tautest.Say("Done"))
	s := tautest.NewSandbox(t, model)
	s.Settings(`"defaultTools":["read"]`)
	s.Run("tau", "-t", "read,bash", "--max-turns", "1", "Go")
	want(t, s.Run("tau", "-c"), 0, "Done\n", "")
	if got := model.Requests()[1].ToolNames(); !slices.Equal(got, []string{"read"}) {
		t.Errorf("the tools are %q", got)
	}
}

func TestAContextFileThatLinksOutOfTheProject(t *testing.T) {
	for name, c := range map[string]struct {
		target, flags string
		loads         bool
	}{
		"outside":              {"../home/key", "", false},
		"through a folder":     {"out/key", "", false},
		"outside, approved":    {"../home/key", "--approve", true},
		"inside":               {"docs/key", "", true},
		"inside, from a child": {"../docs/key", "--cwd sub", true},
		"outside, from below":  {"../home/key", "--cwd docs", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			model := echo(t)
			s := tautest.NewSandbox(t, model)
			s.Write(filepath.Join(s.Home, "key"), "MARKER")
			s.Write("docs/key", "MARKER")
			s.Write("sub/.keep", "")
			s.Write(".git/HEAD", "")
			link := s.Path("AGENTS.md")
			if c.flags == "--cwd sub" {
				link = s.Path("sub/AGENTS.md")
			}
			if os.Symlink(s.Home, s.Path("out")) != nil || os.Symlink(c.target, link) != nil {
				t.Fatal("cannot make the links")
			}
			got := s.Run("tau", append(strings.Fields(c.flags), "a")...)
			loaded := strings.Contains(model.Requests()[0].System(), "MARKER")
			if loaded != c.loads || strings.Contains(got.Stderr, "leads to") == c.loads {
				t.Errorf("loaded is %t, and stderr is %q", loaded, got.Stderr)
			}
		})
	}
}

func TestASessionFoundByPartOfItsIDIsNamed(t *testing.T) {
	t.Parallel()
	s := tautest.NewSandbox(t, echo(t))
	want(t, s.Run("tau", "--cwd", s.Home, "--session-id", "pr-123", "a"), 0, "a\n", "")
	want(t, s.Run("tau", "--cwd", s.Home, "--session", "pr-123", "b"), 0, "a|b\n", "")
	note := fmt.Sprint("took the session pr-123 of ", s.Home)
	forked := s.Run("tau", "--fork", "pr-12", "c")
	assert.Contains(t, forked.Stdout, "a|b|", "Working directory: "+s.Project+"|c\n") // the model is told of the move
	assert.Contains(t, forked.Stderr, note)
	want(t, s.Run("tau", "--strict", "--session", "pr-12", "c"), 0, "a|b|c\n", note)
}
