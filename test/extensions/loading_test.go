package extensions_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"tau/test/assert"
	"tau/test/tautest"
)

// named writes an extension whose one command has the file's name.
func named(s *tautest.Sandbox, path string) string {
	return script(s, path, fmt.Sprintf(`"commands":[{"name":%q}]`, filepath.Base(path)), idle)
}

func loaded(tau *tautest.Client) []string {
	return tau.Must("get_commands").List("commands").Texts("name")
}

func TestWhereExtensionsComeFrom(t *testing.T) {
	s, _ := newSandbox(t)
	for _, path := range []string{"flag", "folder/inside", ".tau/extensions/project", s.AgentDir + "/listed"} {
		named(s, path)
	}
	for _, name := range []string{"user", "unwanted", ".hidden", "user~"} {
		named(s, s.AgentDir+"/extensions/"+name)
	}
	s.Write(s.AgentDir+"/extensions/README.md", "Notes")
	s.Settings(`"extensions":["listed","!unwanted"]`)
	for flags, names := range map[string]string{
		"--no-approve":                      "listed user",
		"--approve -e flag -e folder":       "flag inside project listed user",
		"--approve --no-extensions -e flag": "flag",
		"-a -e .tau/extensions/project":     "project listed user",
	} {
		tau := s.RPC(strings.Fields(flags)...)
		assert.Same(t, loaded(tau), strings.Fields(names))
		assert.Same(t, tau.Close(), 0)
		assert.Same(t, tau.Stderr(), "")
	}
}

func TestEnvironment(t *testing.T) {
	s, _ := newSandbox(t, done)
	script(s, "env", `"events":[]`, `echo "$PWD $TAU_AGENT_DIR $("$TAU_BIN" --version)" >seen; `+idle)
	assert.Same(t, s.Run("tau", "-e", "env", "-p", "Hi").Code, 0)
	assert.Same(t, s.Read("seen"), s.Project+" "+s.AgentDir+" "+s.Run("tau", "--version").Stdout)
}

func TestUntrustedProjectStartsNothing(t *testing.T) {
	s, _ := newSandbox(t, done, done)
	const marks = "#!/bin/sh\ntouch \"started-${0##*/}\"\n"
	s.Write(".tau/extensions/found", marks)
	s.Write(".tau/listed", marks)
	s.Write(".tau/settings.json", `{"extensions":["listed"]}`)
	s.Write(".tau/mcp.json", serverAt("server", s.Write("server", marks)))
	started := func() int {
		paths, _ := filepath.Glob(s.Path("started-*"))
		return len(paths)
	}
	tau := s.RPC()
	tau.Must("reload")
	tau.Prompt("Hi")
	tau.Close()
	assert.Contains(t, tau.Stderr(), "is not trusted")
	assert.Same(t, started(), 0)
	s.Run("tau", "--approve", "-p", "Hi")
	assert.Same(t, started(), 3)
}

func TestPiExtensionsAreSkippedWithOneNote(t *testing.T) {
	s, _ := newSandbox(t)
	dir := s.AgentDir + "/extensions/"
	for _, name := range []string{"a.ts", "b.js", "c/index.ts"} {
		s.Write(dir+name, "export default function (pi) {}\n")
	}
	named(s, dir+"ours.js")
	tau := s.RPC()
	assert.Same(t, loaded(tau), []string{"ours.js"})
	tau.Close()
	assert.Same(t, tau.Stderr(), fmt.Sprintf("tau: skipped Pi's TypeScript extensions, since tau runs only executables: %sa.ts, %[1]sb.js, %[1]sc\n", dir))
}

func TestWhatCannotRunIsNamed(t *testing.T) {
	s, _ := newSandbox(t, done)
	path := named(s, s.AgentDir+"/extensions/forgotten")
	assert.Same(t, os.Chmod(path, 0o644), nil)
	for _, c := range []struct {
		flags, part string
		code        int
	}{
		{"", path + " is not an executable file (see chmod +x)", 0},
		{"-e " + path, "--extension: " + path + " is not an executable file", 1},
		{"-e missing", s.Path("missing"), 1},
		{"-ne --mcp-config missing", "--mcp-config: ", 1},
	} {
		result := s.Run("tau", append(strings.Fields(c.flags), "-p", "Hi")...)
		assert.Contains(t, result.Stderr, c.part)
		assert.Same(t, result.Code, c.code)
	}
}

func TestAJobGoesOnWithoutAnExtensionThatCannotRun(t *testing.T) {
	s, _ := newSandbox(t, done)
	dir := s.AgentDir + "/extensions/"
	s.Write(dir+"README.md", "Notes\n")
	s.Write(dir+"old~", "#!/bin/sh\nexit 1\n")
	assert.Same(t, syscall.Mkfifo(dir+"pipe.js", 0o700), nil)
	assert.Same(t, os.Symlink(s.Path("moved"), dir+"guard"), nil)

	result := s.Run("tau", "-p", "Hi")
	assert.Contains(t, result.Stderr, "extension left out: stat "+dir+"guard: no such file")
	assert.Same(t, strings.Count(result.Stderr, "left out"), 1)
	assert.Same(t, result.Code, 0)
	assert.Same(t, s.Run("tau", "-p", "--strict", "Hi").Code, 1)
}

func TestReloadReplacesExtensionsAndLiftsADeadGuard(t *testing.T) {
	s, _ := newSandbox(t, runEcho, done, runEcho, done)
	dir := s.AgentDir + "/extensions/"
	dead, old := script(s, dir+"dead", guard, "exit 1"), named(s, dir+"old")
	tau := s.RPC()
	wantError(t, tau, dead, "run", "status 1")
	tau.Prompt("One")
	assert.Same(t, ran(s), false)
	assert.Same(t, loaded(tau), []string{"old"})

	os.Remove(dead)
	os.Remove(old)
	named(s, dir+"new")
	tau.Must("reload")
	assert.Same(t, loaded(tau), []string{"new"})
	assert.Same(t, len(tau.Prompt("Two").Of("extension_error")), 0)
	assert.Same(t, ran(s), true)
}

func TestReloadInMidRunLeavesNoCallUnguarded(t *testing.T) {
	held := runEcho
	held.Hold = tautest.NewGate()
	s, model := newSandbox(t, held, done)
	path := named(s, "guard")
	tau := s.RPC("-e", path)
	prompt(tau, "Hi")
	<-held.Hold.Reached
	next := puppet(t, s, "guard")
	tau.Must("reload")
	held.Hold.Release()
	tau.Wait("tool_execution_start")
	next.register(guard)
	next.answer("tool_call", `{"block":true}`)
	assert.Same(t, lastRequest(tau, model).Last().Content.Text, "blocked by "+path)
}

func TestExtensionCanReloadItself(t *testing.T) {
	s, _ := newSandbox(t)
	s.Write("twice", `#!/bin/sh
[ -e once ] || { touch once; echo '{"type":"reload"}'; `+idle+`; }
echo '`+uiRequest(`1`, `"method":"notify","message":"again"`)+`'
`+idle)
	assert.Same(t, s.RPC("-e", "twice").Wait("extension_ui_request").Text("message"), "again")
}

func TestFirstExtensionOfTheManual(t *testing.T) {
	s, model := newSandbox(t, tautest.Use("today", `{}`), done)
	_, program, _ := strings.Cut(s.Read(tautest.Root()+"/docs/extensions.md"), "```sh\n")
	program, _, _ = strings.Cut(program, "```")
	assert.Same(t, strings.Count(program, "\n") <= 10, true)
	s.Write("today", program)
	assert.Same(t, s.Run("tau", "-e", "./today", "-p", "What day is it?"), tautest.Result{Stdout: "Done.\n"})
	if got := model.Requests()[1].Last().Content.Text; !regexp.MustCompile(`^\d{4}-\d\d-\d\d$`).MatchString(got) {
		t.Errorf("the tool gave %q", got)
	}
}
