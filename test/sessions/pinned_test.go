package sessions

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tau/test/assert"
	"tau/test/tautest"
)

// The sessions in testdata are as released versions of tau wrote them, but for the
// directory in the header. Users have such files, so never edit one: add another.

// copyPinned copies a pinned session into a sandbox as s.jsonl, with its inbox if it has one.
func copyPinned(t *testing.T, s *tautest.Sandbox, name string) (stored string) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	assert.NoError(t, err)
	s.Write("s.jsonl", string(content))
	if inbox, err := os.ReadFile(filepath.Join("testdata", name+".inbox")); err == nil {
		s.Write("s.jsonl.inbox", string(inbox))
	}
	return string(content)
}

func TestEveryPinnedSessionOpensWhole(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.jsonl")
	if err != nil || len(paths) == 0 {
		t.Fatal("there are no pinned sessions: ", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			s := tautest.NewSandbox(t, tautest.Script(t))
			_, entries, _ := strings.Cut(copyPinned(t, s, filepath.Base(path)), "\n")

			tree := s.Run("tau-session", "tree", "--json", "s.jsonl")
			assert.Equal(t, "tree's stderr", tree.Stderr, "")
			assert.Equal(t, "entries in the tree", strings.Count(tree.Stdout, "\n"), strings.Count(entries, "\n"))
			assert.Equal(t, "export's exit status", s.Run("tau-export", "s.jsonl", "-o", "page.html").Code, 0)

			var got strings.Builder
			// Without the flag, a sandboxed session opens only where the kernel can confine it.
			tau := s.RPC("--session", "s.jsonl", "--sandbox", "off")
			for _, entry := range tau.Must("get_entries").List("entries") {
				got.WriteString(entry.String() + "\n")
			}
			if !strings.HasPrefix(got.String(), entries) {
				t.Errorf("the entries became\n%s", &got)
			}
		})
	}
}

func TestAPinnedConversationGoesOn(t *testing.T) {
	model := tautest.Script(t, tautest.Say("Noted."))
	s := tautest.NewSandbox(t, model)
	stored := copyPinned(t, s, "version3.jsonl")
	tau := s.RPC("--session", "s.jsonl", "--model", "smart")
	assert.Equal(t, "entries", len(tau.Must("get_entries").List("entries")), strings.Count(stored, "\n")-1)
	assert.Equal(t, "name", tau.Must("get_state").Text("sessionName"), "Median")
	tau.Prompt("Go on")
	assert.Equal(t, "prompts", sent(model), "Fix the test Mind the empty list Go on")
}

func TestAPinnedTrackedSessionGivesItsPatch(t *testing.T) {
	s := tautest.NewSandbox(t, nil)
	copyPinned(t, s, "tracked.jsonl")
	assert.Equal(t, "exit status, as two things were not kept", s.Run("tau-session", "diff", "s.jsonl").Code, 1)
	got := s.Run("tau-session", "diff", "s.jsonl", "--partial")
	assert.Contains(t, got.Stdout,
		"b/link\nnew file mode 120000\n",
		"e3a860 100644\nGIT binary patch\nliteral 4\n",
		"b/numbers\n@@ -7,9 +7,9 @@\n 7\n 8\n 9\n-10\n+ten\n 11\n-12\n+twelve\n 13\n 14\n 15\ndiff",
		"--- a/old\n+++ /dev/null\n@@ -1 +0,0 @@\n-gone\n",
		"b/run.bat\nold mode 100644\nnew mode 100755\n",
	)
	assert.Equal(t, "files", strings.Count(got.Stdout, "diff --git"), 5)
	assert.Equal(t, "notes", got.Stderr,
		"tau-session: Not kept, as repositories of their own or for their many new files: inner.\n"+
			"tau-session: huge: not kept, as it is over 4 MiB.\n")
}

// job.jsonl is a sandboxed and tracked job with three tools. It met --max-turns, was run
// again with --once and gave a typed answer. Then a message was sent to its inbox.
func TestAPinnedJobKeepsItsState(t *testing.T) {
	const answer = `{"fixed":true,"files":["greet.sh","greeting.txt"]}`
	model := tautest.Script(t, tautest.Say("Added."))
	s := tautest.NewSandbox(t, model)
	copyPinned(t, s, "job.jsonl")

	row := tautest.Record(s.Run("tau-session", "list", "--json", "s.jsonl").Stdout)
	assert.Equal(t, "status", row.Text("status"), "done")
	assert.Equal(t, "waiting messages", row.Int("pending"), 1)
	assert.Contains(t, s.Run("tau-session", "diff", "s.jsonl").Stdout,
		"-echo helo\n+echo hello\n", "+++ b/greeting.txt\n@@ -0,0 +1 @@\n+hello\n")

	s.Run("tau-session", "fork", "s.jsonl", "--at", "0d845820", "-o", "stopped.jsonl")
	assert.Equal(t, "wait's exit status at the limit", s.Run("tau-session", "wait", "stopped.jsonl").Code, 3)
	s.Run("tau-session", "fork", "s.jsonl", "--at", "37d78b99", "-o", "early.jsonl")
	assert.Contains(t, s.Read("early.jsonl"), `"customType":"tau.sandbox","data":{"mode":"workspace"}`)

	s.Run("tau-session", "fork", "s.jsonl", "-o", "done.jsonl") // a fork has no inbox
	s.Write("schema.json", `{"required":["fixed"]}`)
	again := s.Run("tau", "-p", "--sandbox", "off", "--session", "done.jsonl", "--schema", "schema.json", "--once", "Fix the greeting")
	assert.Equal(t, "the saved answer", again.Stdout, answer+"\n")
	assert.Equal(t, "requests for a job that is done", len(model.Requests()), 0)

	next := s.Run("tau", "-p", "--sandbox", "off", "--session", "s.jsonl")
	assert.Equal(t, "the next answer", next.Stdout, "Added.\n")
	assert.Equal(t, "prompts", sent(model), "Fix the greeting Now add a farewell")
	assert.Same(t, model.Requests()[0].ToolNames(), []string{"read", "bash", "edit"})
}

// checked.jsonl is a tracked job in a sandbox with grants. It wrote an ignored file, and started a
// background job that made "built". The user saved notes.md meanwhile. Its check passed in the second round.
func TestAPinnedCheckedJobKeepsItsState(t *testing.T) {
	model := tautest.Script(t)
	s := tautest.NewSandbox(t, model)
	copyPinned(t, s, "checked.jsonl")
	assert.Equal(t, "status", tautest.Record(s.Run("tau-session", "list", "--json", "s.jsonl").Stdout).Text("status"), "done")

	diff := s.Run("tau-session", "diff", "s.jsonl")
	assert.Equal(t, "diff's exit status", diff.Code, 0)
	assert.Contains(t, diff.Stdout, "+built\n", "-echo helo\n+echo hello\n", "+++ b/greeting.txt\n")
	assert.Equal(t, "files", strings.Count(diff.Stdout, "diff --git"), 3)
	assert.Contains(t, diff.Stderr, "built: it changed outside the agent's calls")
	assert.Contains(t, s.Run("tau-export", "s.jsonl", "--format", "md").Stdout, "GREETING", "127.0.0.1:8080", "/usr/share")

	again := s.Run("tau", "-p", "--sandbox", "off", "--session", "s.jsonl", "--until", "test -f greeting.txt", "--once", "Fix the greeting")
	assert.Equal(t, "the saved answer, though the check would fail here", again.Stdout, "The check passes now.\n")
	assert.Equal(t, "exit status", again.Code, 0)
	assert.Equal(t, "requests for a job that is done", len(model.Requests()), 0)
}

// typed.jsonl has two runs whose typed answers came as text. The first has its answer in
// a tau.outcome entry, and the second, which passed a check, in a tau.answer entry.
func TestPinnedTypedAnswersAreFoundInBothForms(t *testing.T) {
	s := tautest.NewSandbox(t, tautest.Script(t))
	copyPinned(t, s, "typed.jsonl")
	s.Write("schema.json", `{"required":["tag"]}`)
	s.Run("tau-session", "fork", "s.jsonl", "--at", "d3031f6e", "-o", "first.jsonl")
	for _, c := range []struct{ file, prompt, tag string }{
		{"first.jsonl", "Name the tag for bold text", "<b>"},
		{"s.jsonl", "Name the tag for italics", "<i>"},
	} {
		row := tautest.Record(s.Run("tau-session", "list", "--json", c.file).Stdout)
		assert.Equal(t, "the listed answer", row.Text("result.tag"), c.tag)
		again := s.Run("tau", "-p", "--session", c.file, "--schema", "schema.json", "--once", c.prompt)
		assert.Equal(t, "the saved answer", again.Stdout, `{"tag":"`+c.tag+`"}`+"\n")
	}
}
