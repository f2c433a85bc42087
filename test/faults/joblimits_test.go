package faults

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"tau/test/assert"
	"tau/test/tautest"
)

// This file goes just past the limits of unattended work: schemas, answers,
// waiting messages, tracking and the tools' pipe.

// wantEnd runs tau under the cap, and checks its exit code and what it says.
func wantEnd(t *testing.T, box *tautest.Sandbox, code int, want string, args ...string) {
	t.Helper()
	cmd := cappedCommand(t, box, args...)
	output, _ := cmd.CombinedOutput()
	assert.Contains(t, string(output), want)
	if cmd.ProcessState.ExitCode() != code {
		t.Errorf("%s, want %d: %.300s", cmd.ProcessState, code, output)
	}
}

// always is a model with one reply to everything.
func always(t *testing.T, reply tautest.Reply) *tautest.Model {
	return tautest.Serve(t, func(*tautest.Request) tautest.Reply { return reply })
}

func nested(depth int, open, inside, close string) string {
	return strings.Repeat(open, depth) + inside + strings.Repeat(close, depth)
}

func TestLimitsOfSchemas(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, schema, want string }{
		{"size", object("title", fill(MiB)), "1 MiB"},
		{"depth", nested(201, `{"items":`, "{}", "}"), "more than 200 deep"},
		{"pattern size", object("pattern", fill(4001)), "longer than 4000 bytes"},
		{"pattern count", object("pattern", "x{1001}"), "pattern"},
		{"subschemas", `{"anyOf":[` + list(10_001, `{"const":%d}`) + `]}`, "over 10000 schemas"},
		{"all patterns", `{"anyOf":[` + list(300, `{"pattern":"%dx{1000}"}`) + `]}`, "patterns are too large"},
		{"references written out", doublingSchema(), "over 10000000 schemas"},
		{"address", object("$id", "urn:"+fill(1997)), "not a usable URI"},
		{"digits", `{"const":` + strings.Repeat("1", 1001) + `}`, "too many digits"},
		{"exponent", `{"const":1e1001}`, "too large an exponent"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			box := tautest.NewSandbox(t, tautest.Script(t))
			wantEnd(t, box, 1, c.want, "--schema", box.Write("s.json", c.schema), "Go")
		})
	}
}

func TestLimitsOfAnswers(t *testing.T) {
	t.Parallel()
	skipUnderRace(t)
	const allWrong = `{"items":{"required":["b"],"properties":{"a":{"type":"string"}}}}`
	manyChoices := `{"items":{"anyOf":[` + list(5000, `{"minimum":1%d}`) + `,{}]}}`
	for _, c := range []struct {
		name, schema, answer, want string
		slow                       bool
	}{
		{name: "size", schema: "{}", answer: `"` + fill(4*MiB) + `"`, want: "larger than 4 MiB"},
		{name: "depth", schema: "{}", answer: nested(202, "[", "", "]"), want: "more than 200 deep"},
		{name: "values", schema: "{}", answer: "[" + strings.Repeat("0,", MiB) + "0]", want: "more than 200000 values"},
		{name: "digits", schema: "{}", answer: strings.Repeat("1", 1001), want: "too many digits"},
		{name: "exponent", schema: "{}", answer: "1e-1001", want: "too large an exponent"},
		{name: "all wrong", schema: allWrong, answer: "[" + list(99_000, `{"a":%d}`) + "]", want: "must be a string", slow: true},
		{name: "time", schema: manyChoices, answer: "[" + list(2000, "-1%d") + "]", want: "too long to check", slow: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			if c.slow {
				slow(t)
			}
			box := tautest.NewSandbox(t, always(t, tautest.Use("answer", `{"value":`+c.answer+`}`)))
			tau := capped(t, box, "--max-turns", "1")
			tau.Send(`{"type":"prompt","message":"Go","schema":` + c.schema + `}`)
			assert.Contains(t, tau.WaitFor("the result", is("tool_execution_end")).Text("result.content.0.text"), c.want)
		})
	}
}

func TestLimitOfTriesAtAnAnswer(t *testing.T) {
	t.Parallel()
	box := tautest.NewSandbox(t, agreeable(t))
	wantEnd(t, box, 1, "no valid answer in 4 tries", "--schema", box.Write("s.json", "{}"), "Go")
}

func TestLimitOfRepeatedFailures(t *testing.T) {
	t.Parallel()
	box := tautest.NewSandbox(t, always(t, tautest.Use("read", `{"path":"missing"}`)))
	wantEnd(t, box, 1, "25 times", "Go")
}

func TestLimitsOfWaitingMessages(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, text string
		fit        int
	}{
		{"count", "x", 1000},
		{"large", fill(10*MiB - KiB), 2},
		{"medium", fill(MiB - KiB), 20},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			slow(t)
			box := tautest.NewSandbox(t, agreeable(t))
			tau := capped(t, box)
			wantAnswer(t, tau)
			for range c.fit {
				tau.Must("follow_up", "message", c.text)
			}
			const full = "the limit is 1000 messages and 20 MiB"
			assert.Contains(t, tau.Call("steer", "message", c.text).Text("error"), full)
			assert.Contains(t, box.Pipe(c.text, "tau-session", "send", box.Sessions()[0], "-").Stderr, full)
			tau.Must("clear_queue")
			wantAnswer(t, tau)
			wantPeakUnder(t, tau, 384*MiB)
		})
	}
}

func TestLimitsOfTracking(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("it needs git")
	}
	const noise = "head -c %d /dev/urandom >"
	for _, c := range []struct {
		name, yours, agents, want string
		slow                      bool
	}{
		{name: "file", agents: fmt.Sprintf(noise+"f", 4*MiB+1), want: "over 4 MiB"},
		{name: "files", agents: "for f in $(seq 1001); do echo $f >$f; done", want: "too much changed at once", slow: true},
		{name: "bytes", agents: fmt.Sprintf("for f in 1 2 3 4 5; do "+noise+"$f; done", 4*MiB), want: "too much changed at once", slow: true},
		{name: "new folder", agents: "mkdir crowd; cd crowd; seq 1001 | xargs touch", want: "crowd", slow: true},
		{name: "your files", yours: "for f in $(seq 1001); do echo $f >$f; done", agents: "true", want: "too much changed at once", slow: true},
		{name: "your bytes", yours: fmt.Sprintf(noise+"f", 2*MiB+1), agents: "true", want: "too much changed at once"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			if c.slow {
				slow(t)
			}
			var tau *tautest.Client
			box, _ := callTool(t, func(box *tautest.Sandbox) *tautest.Client {
				if r := box.Run("sh", "-c", "git init -q; "+c.yours); r.Code != 0 {
					t.Fatal(r)
				}
				tau = capped(t, box, "--track")
				return tau
			}, "bash", object("command", c.agents))
			said := box.Run("tau-session", "diff", "--stat").Stderr
			if c.yours != "" {
				said = box.Read(box.Sessions()[0]) // the diff has only the agent's changes
			}
			assert.Contains(t, said, c.want)
			wantPeakUnder(t, tau, 256*MiB)
		})
	}
}

// The file has 2 million short lines, which is the most work that its size allows.
func TestLimitOfLinesInAPatch(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, command, want string }{
		{"few changed", "sed -i '1s/0/1/;$s/0/1/' f", "-0\n+1\n"},
		{"as many as allowed", "sed -i 1,250000s/0/1/ f", "-0\n+1\n"},
		{"one too many", "sed -i 1,250001s/0/1/ f", "GIT binary patch"},
		{"all changed", "sed -i s/0/1/ f", "GIT binary patch"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			slow(t)
			before := strings.Repeat("0\n", 2_000_000)
			box, _ := callTool(t, func(box *tautest.Sandbox) *tautest.Client {
				box.Write("f", before)
				assert.Equal(t, "the set-up", box.Run("sh", "-ec", "git init -q; git add f; git -c user.name=a -c user.email=a commit -qm f"), tautest.Result{})
				return capped(t, box, "--track")
			}, "bash", object("command", c.command))
			patch, err := cappedProgram(t, box, "tau-session", "diff").Output()
			assert.NoError(t, err)
			assert.Equal(t, "the patch has "+c.want, strings.Contains(string(patch), c.want), true)
			assert.NoError(t, cappedProgram(t, box, "tau-export", "-o", box.Dir+"/page.html").Run())
			assert.Equal(t, "taking it back", box.Pipe(string(patch), "git", "apply", "-R"), tautest.Result{})
			assert.Equal(t, "the file is as it was", box.Read("f") == before, true)
		})
	}
}

// Each case prepares a repository with more files than tracking follows, and then has the agent run a command.
func TestLimitsOfWatchedAndIgnoredFiles(t *testing.T) {
	t.Parallel()
	const ignored = "echo 'ignored/' >.gitignore; mkdir ignored; cd ignored; "
	const elevenThousandSecrets = "for f in $(seq 10 20); do seq -f API_KEY=Kp9xW2mQ$f%gv 1000 1999 >$f; done"
	const elevenFolders = "for d in $(seq 10 20); do mkdir $d; for f in $(seq 10 59); do echo file $d $f >$d/$f; done; done"
	// A file that is only moments old is read again by the next scan, which would then have room for it.
	const nineLargeFiles = "for f in $(seq 9); do (echo API_KEY=Kp9xW2mQ7vLw$f; seq -f $f%07g 7000; seq $f) >$f; done; sleep 3"
	const sevenFolders = "for d in $(seq 7); do mkdir $d; seq -f $d/%g 900 | xargs touch; done"
	for _, c := range []struct {
		name, yours, agents, want string
		code                      int
	}{
		{"nested repository", "git init -q inner; cd inner; seq 20001 | xargs touch", "true", "inner", 1},
		{"one ignored folder", ignored + "seq 1001 | xargs touch", "mv ignored moved; echo >new", "1 file", 0},
		{"many ignored folders", ignored + "for d in $(seq 6); do mkdir $d; seq -f $d/%g 900 | xargs touch; done", "mv ignored moved; echo >new", "1 file", 0},
		// Files that are moved out one by one stay private up to each limit, and count as new past it.
		{"moved out of a full folder", ignored + "seq 1000 | xargs touch", "mv ignored/* .; echo >new", " 1 file", 0},
		{"moved out of an overfull folder", ignored + "seq 1003 | xargs touch", "mv ignored/* .", " 3 files", 0},
		{"moved out of many folders", ignored + sevenFolders, "mv ignored/1/1 a; mv ignored/5/900 b; echo >new", " 1 file", 0},
		{"moved out of one folder too many", ignored + sevenFolders, "mv ignored/1/1 a; mv ignored/7/1 b; echo >new", " 2 files", 0},
		// A copy of an ignored file stays private up to each limit, and counts as new past it.
		{"copy of the last file", ignored + elevenFolders, "cp ignored/19/59 copy", "copy: not kept", 1},
		{"copy of one file too many", ignored + elevenFolders, "cp ignored/20/10 copy", " 1 file", 0},
		{"copy from a full folder", ignored + "for f in $(seq 50); do echo the file $f >$f; done", "cp ignored/1 copy", "copy: not kept", 1},
		{"copy from an overfull folder", ignored + "for f in $(seq 51); do echo the file $f >$f; done", "cp ignored/1 copy", " 1 file", 0},
		{"copy of the smallest file", ignored + "printf 12345678 >f", "cp ignored/f copy", "copy: not kept", 1},
		{"copy of too small a file", ignored + "printf 1234567 >f", "cp ignored/f copy", " 1 file", 0},
		{"copy of the largest file", ignored + "printf %65536s x >f", "cp ignored/f copy", "copy: not kept", 1},
		{"copy of too large a file", ignored + "printf %65537s x >f", "cp ignored/f copy", " 1 file", 0},
		{"secret in the last file searched", ignored + nineLargeFiles, "head -1 ignored/8 >part", "part: not kept, as it holds a secret", 1},
		{"secret in a file not searched", ignored + nineLargeFiles, "head -1 ignored/9 >part", " 1 file", 0},
		{"the last secret", ignored + elevenThousandSecrets, "tail -1 ignored/19 >part", "part: not kept, as it holds a secret", 1},
		{"one secret too many", ignored + elevenThousandSecrets, "head -1 ignored/20 >part", " 1 file", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			slow(t)
			var tau *tautest.Client
			box, _ := callTool(t, func(box *tautest.Sandbox) *tautest.Client {
				assert.Equal(t, "the set-up", box.Run("sh", "-ec", "git init -q; "+c.yours), tautest.Result{})
				tau = capped(t, box, "--track")
				return tau
			}, "bash", object("command", c.agents))
			diff := box.Run("tau-session", "diff", "--stat")
			assert.Contains(t, diff.Stdout+diff.Stderr, c.want)
			assert.Equal(t, "the status of diff", diff.Code, c.code)
			wantPeakUnder(t, tau, 64*MiB)
		})
	}
}

// The files are moved out while no tau runs, so the second one knows only what the session has saved.
func TestLimitOfIgnoredFilesAfterAResume(t *testing.T) {
	t.Parallel()
	slow(t)
	box := tautest.NewSandbox(t, agreeable(t))
	const setUp = `git init -q; echo ignored/ >.gitignore
		for d in $(seq 10 29); do mkdir -p ignored/$d; for f in $(seq 10 49); do echo private $d $f >ignored/$d/$f; done; done`
	assert.Equal(t, "the set-up", box.Run("sh", "-ec", setUp), tautest.Result{})
	wantEnd(t, box, 0, "Fine.", "--track", "Go")
	assert.Equal(t, "the move", box.Run("sh", "-ec", "mv ignored/17/49 early; mv ignored/29/49 late"), tautest.Result{})
	wantEnd(t, box, 0, "Fine.", "--track", "--continue", "Go")
	assert.Contains(t, box.Read(box.Sessions()[0]), "private 29 49")
	assert.Lacks(t, box.Read(box.Sessions()[0]), "private 17 49")
}

func TestLimitOfALookAtTheFiles(t *testing.T) {
	t.Parallel()
	slow(t)
	box := tautest.NewSandbox(t, agreeable(t))
	box.Write(".git/HEAD", "ref: refs/heads/main\n")
	hungGit := box.Write(box.Dir+"/bin/git", "#!/bin/sh\nsleep 1000\n")
	box.Env = append(box.Env, "PATH="+filepath.Dir(hungGit)+":"+os.Getenv("PATH"))
	wantEnd(t, box, 0, "took over a minute", "--track", "Go")
}

func TestLimitsOfRefusals(t *testing.T) {
	t.Parallel()
	t.Run("changes", func(t *testing.T) {
		t.Parallel()
		var asked atomic.Int64
		model := tautest.Serve(t, func(*tautest.Request) tautest.Reply {
			return tautest.Fail(402, fmt.Sprint("You can only afford ", 8000>>asked.Add(1)))
		})
		wantEnd(t, tautest.NewSandbox(t, model), 1, "can only afford", "Go")
		if asked.Load() != 1+5 { // one kind of change has five tries
			t.Errorf("%d requests", asked.Load())
		}
	})
	t.Run("overflows", func(t *testing.T) {
		t.Parallel()
		slow(t)
		model := always(t, tautest.Fail(400, "The prompt is too long"))
		box := tautest.NewSandbox(t, model)
		wantEnd(t, box, 1, "The prompt is too long", "@"+box.Write("large.txt", fill(15*MiB)))
		if asked := len(model.Requests()); asked > 1+5 {
			t.Errorf("%d requests", asked)
		}
	})
}

func TestLimitsOfTheToolsPipe(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, command, want string }{
		{"record", fmt.Sprint("head -c ", 64*MiB+1, " /dev/zero; echo; sleep 100"), "64 MiB"},
		{"time to start", "sleep 100", "did not answer in 60 s"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			slow(t)
			box := tautest.NewSandbox(t, tautest.Script(t, tautest.Use("read", `{"path":"f"}`), tautest.Say("Fine.")))
			wantEnd(t, box, 1, c.want, "--tools-in", c.command, "Go")
		})
	}
}

func TestLimitsOfAStalledToolsPipe(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, arguments, want string }{
		{"probe", `{"command":"kill -STOP $(cat peer)"}`, "has stopped answering"},
		{"late reply", `{"command":"kill -STOP $(cat peer)","timeout":1}`, "the command timed out"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			slow(t)
			_, result := callTool(t, func(box *tautest.Sandbox) *tautest.Client {
				return capped(t, box, "--no-context-files", "--tools-in", "echo $$ >peer; exec "+tautest.Binary(t, "tau")+" --mode tools")
			}, "bash", c.arguments)
			assert.Contains(t, result.Text("content.0.text"), c.want)
		})
	}
}

func TestLimitsOfModelLists(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name string
		list step
		want string
	}{
		{"bytes", endless(fill(KiB)), "8 MiB or 5,000 models"},
		{"models", send(`{"data":[` + list(5001, `{"id":"m%d"}`) + `]}`), "8 MiB or 5,000 models"},
		{"time", stall, "did not answer within 2s"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			slow(t)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				io.Copy(io.Discard, r.Body)
				if r.Method == http.MethodGet {
					c.list(w, r)
					return
				}
				io.WriteString(w, goodReply)
			}))
			t.Cleanup(server.Close)
			box := tautest.NewSandbox(t, agreeable(t))
			wantEnd(t, box, 0, c.want, "--base-url", server.URL+"/v1", "--model", "m1", "Go")
		})
	}
}

func TestLimitOfToolsOffered(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(mcpServer(`{"tools":[` + list(125, `{"name":"t%d"}`) + `]}`))
	t.Cleanup(server.Close)
	model := agreeable(t)
	box := tautest.NewSandbox(t, model)
	box.Write(box.AgentDir+"/mcp.json", `{"s":`+object("url", server.URL)+`}`)
	wantEnd(t, box, 0, "at most 128 tools", "Go")
	if offered := len(model.Requests()[0].ToolNames()); offered != 128 {
		t.Errorf("%d tools were offered", offered)
	}
}

func TestLimitOfToolsOfferedToGemini(t *testing.T) {
	t.Parallel()
	tools := httptest.NewServer(mcpServer(`{"tools":[` + list(509, `{"name":"t%d"}`) + `]}`))
	t.Cleanup(tools.Close)
	var offered atomic.Int64
	gemini := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		offered.Store(int64(len(tautest.Record(body).List("tools.0.functionDeclarations"))))
		io.WriteString(w, `data: {"candidates":[{"content":{"parts":[{"text":"Fine."}]},"finishReason":"STOP"}]}`+"\n\n")
	}))
	t.Cleanup(gemini.Close)
	box := tautest.NewSandbox(t, &tautest.Model{URL: gemini.URL})
	box.Write(box.AgentDir+"/mcp.json", `{"s":`+object("url", tools.URL)+`}`)
	wantEnd(t, box, 0, "at most 512 tools", "--provider", "google", "--base-url", gemini.URL, "--api-key", "k", "Go")
	assert.Equal(t, "tools offered", offered.Load(), 512)
}

// doublingSchema has definitions that each use the next one twice, so it stands for 2^40 parts.
func doublingSchema() string {
	definitions := `"d40":{"type":"string"}`
	for i := range 40 {
		next := object("$ref", fmt.Sprint("#/$defs/d", i+1))
		definitions += fmt.Sprintf(`,"d%d":{"type":"object","properties":{"a":%s,"b":%[2]s}}`, i, next)
	}
	return `{"type":"object","properties":{"tree":{"$ref":"#/$defs/d0"}},"$defs":{` + definitions + `}}`
}

func TestLimitOfExpandedReferences(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(mcpServer(`{"tools":[{"name":"t","inputSchema":` + doublingSchema() + `}]}`))
	t.Cleanup(server.Close)
	model := agreeable(t)
	box := tautest.NewSandbox(t, model)
	box.Write(box.AgentDir+"/mcp.json", `{"s":`+object("url", server.URL)+`}`)
	box.Write(box.AgentDir+"/models.json", `{"providers":{"mock":{"api":"openai-completions","apiKey":"none","baseUrl":"`+
		model.URL+`","models":[{"id":"smart","compat":{"plainToolSchemas":true}}]}}}`)
	wantEnd(t, box, 0, "Fine.", "--no-builtin-tools", "Go")
	sent := string(model.Requests()[0].Tools[0].Function.Parameters)
	if expanded := strings.Count(sent, `"a":`); expanded < 40 || expanded > 500 || strings.Contains(sent, "$ref") {
		t.Errorf("%d definitions were expanded in %.300s", expanded, sent)
	}
}
