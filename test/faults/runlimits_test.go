package faults

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"tau/test/assert"
	"tau/test/tautest"
)

// This file goes just past the limits of a run: its checks, retries, ledger, context and approvals.

func TestLimitsOfChecks(t *testing.T) {
	t.Parallel()
	t.Run("rounds", func(t *testing.T) {
		t.Parallel()
		model := agreeable(t)
		wantEnd(t, tautest.NewSandbox(t, model), 1, "did not pass in 10 rounds", "--until", "false", "Go")
		assert.Equal(t, "requests", len(model.Requests()), 10)
	})
	t.Run("rounds of a hook", func(t *testing.T) {
		t.Parallel()
		model := agreeable(t)
		box := tautest.NewSandbox(t, model)
		hook := writeExtension(box, `"hooks":["before_settle"]`, `reply '{"message":"Try again"}'`)
		wantEnd(t, box, 1, "10 rounds", "--extension", hook, "Go")
		assert.Equal(t, "requests", len(model.Requests()), 10)
	})
	t.Run("time, with endless output", func(t *testing.T) {
		t.Parallel()
		slow(t)
		box := tautest.NewSandbox(t, agreeable(t))
		wantEnd(t, box, 1, "was stopped after 200ms", "--until", "yes", "--until-timeout", "200ms", "Go")
	})
}

func TestLimitsOfContinuations(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name           string
		size, requests int
	}{
		{"count", KiB, 1 + 3},
		{"count of the largest", 4 * MiB, 1 + 3},
		{"bytes", 4*MiB + 1, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			if t.Parallel(); c.size > KiB {
				slow(t)
			}
			model := always(t, tautest.Reply{Text: []string{fill(c.size)}, Finish: "length"})
			box := tautest.NewSandbox(t, model)
			box.Settings(`"compaction":{"enabled":false}`)
			wantEnd(t, box, 1, "output limit", "Go")
			assert.Equal(t, "requests", len(model.Requests()), c.requests)
		})
	}
}

// The provider asks for a wait that would end after the ten minutes, so tau gives up at once.
func TestLimitOfTheWaitForABusyProvider(t *testing.T) {
	t.Parallel()
	model := tautest.Serve(t, func(r *tautest.Request) tautest.Reply {
		if r.Model == "plain" {
			return tautest.Say("Fine.")
		}
		return tautest.Reply{Status: 429, Error: "Slow down", Header: http.Header{"Retry-After": {"601"}}}
	})
	box := tautest.NewSandbox(t, model)
	wantEnd(t, box, 1, "Slow down", "Go")
	wantEnd(t, box, 0, "mock/plain takes over", "--fallback", "mock/plain", "Go")
	assert.Equal(t, "requests", len(model.Requests()), 3)
}

// readEach is a reply that reads the files named 0 to n-1.
func readEach(n int) (reply tautest.Reply) {
	for i := range n {
		reply.Calls = append(reply.Calls, tautest.Call{Name: "read", Arguments: object("path", fmt.Sprint(i))})
	}
	return reply
}

// A run reads 1,100 files, and is compacted before it ends.
func TestLimitsOfALongRunsRecords(t *testing.T) {
	t.Parallel()
	slow(t)
	reads := readEach(1100)
	last := tautest.Use("bash", `{"command":"true"}`)
	last.Usage = tautest.Usage{Input: 99_000, Output: 1}
	turns := tautest.InOrder(reads, last, tautest.Say("Fine."))
	box := tautest.NewSandbox(t, tautest.Serve(t, func(r *tautest.Request) tautest.Reply {
		if strings.Contains(strings.ToLower(r.Last().Content.Text), "summary") {
			return tautest.Say("It read files.")
		}
		return turns(r)
	}))
	box.Settings(`"compaction":{"keepRecentTokens":1}`)
	for i := range reads.Calls {
		box.Write(fmt.Sprint(i), "x")
	}
	tau := capped(t, box)
	records := tau.Prompt("Go")
	end := records.Of("agent_end")[0]
	assert.Equal(t, "messages in agent_end", len(end.List("messages")), 1000)
	assert.Equal(t, "the last of them", end.Text("messages.-1.content.0.text"), "Fine.")
	listed := records.Of("compaction_end")[0].List("result.details.readFiles").Texts("")
	assert.Equal(t, "files in the summary", len(listed), 200)
	assert.Equal(t, "the latest file is among them", slices.Contains(listed, "1099"), true)
	wantPeakUnder(t, tau, 64*MiB)
}

func TestAgentEndListsAllThatIsStillInTheContext(t *testing.T) {
	t.Parallel()
	box := tautest.NewSandbox(t, tautest.Serve(t, tautest.InOrder(readEach(1100), tautest.Say("Fine."))))
	end := capped(t, box).Prompt("Go").Of("agent_end")[0]
	assert.Equal(t, "messages in agent_end", len(end.List("messages")), 1103)
}

func TestLimitsOfALedger(t *testing.T) {
	t.Parallel()
	args := []string{"--ledger", "ledger", "--max-total-cost", "5", "Go"}
	spending := func(size int) string {
		const head, tail = `{"cost":9,"x":"`, "\"}\n"
		return head + fill(size-len(head+tail)) + tail
	}
	t.Run("line", func(t *testing.T) {
		t.Parallel()
		box := tautest.NewSandbox(t, agreeable(t))
		box.Write("ledger", spending(16*KiB))
		wantEnd(t, box, 1, "have cost $9.00 already", args...)
		box.Write("ledger", spending(16*KiB+1))
		wantEnd(t, box, 0, "not counted", args...)
	})
	t.Run("line larger than memory", func(t *testing.T) {
		t.Parallel()
		slow(t)
		box := tautest.NewSandbox(t, agreeable(t))
		sparse(t, box, "ledger", "", 600*MiB)
		wantEnd(t, box, 0, "Fine.", args...)
	})
	t.Run("a lock stalls nobody", func(t *testing.T) {
		t.Parallel()
		box := tautest.NewSandbox(t, agreeable(t))
		file, err := os.Open(box.Write("ledger", ""))
		assert.NoError(t, err)
		defer file.Close()
		assert.NoError(t, syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
		wantEnd(t, box, 0, "Fine.", args...)
		assert.Contains(t, box.Read("ledger"), `"cost":`)
	})
}

func TestLimitOfTheContext(t *testing.T) {
	t.Parallel()
	for tokens, compactions := range map[int]int{150_000: 0, 200_001: 1} {
		model := tautest.Serve(t, func(r *tautest.Request) tautest.Reply {
			reply := tautest.Say("Fine.")
			if r.Last().Content.Text == "Last" {
				reply.Usage = tautest.Usage{Input: tokens, Output: 1}
			}
			return reply
		})
		box := tautest.NewSandbox(t, model)
		box.Write(box.AgentDir+"/models.json", `{"providers":{"mock":{"api":"openai-completions","apiKey":"none","baseUrl":"`+
			model.URL+`","models":[{"id":"smart","contextWindow":1000000}]}}}`)
		tau := capped(t, box)
		for i := range 4 {
			tau.Prompt(fmt.Sprint("Rule ", i, strings.Repeat(" and so on", 10_000)))
		}
		tau.Prompt("Last")
		wantAnswer(t, tau)
		ends := tau.Records().Of("compaction_end")
		assert.Equal(t, fmt.Sprint("compactions at ", tokens), len(ends), compactions)
		for _, summary := range ends.Texts("result.summary") {
			if assert.Contains(t, summary, "Rule 0", "Rule 1"); len(summary) > 33*KiB {
				t.Errorf("the summary has %d bytes", len(summary))
			}
		}
	}
}

func TestLimitsOfIncludes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name          string
		files         map[string]string
		warning       string
		kept, omitted string
	}{
		{
			name:    "depth",
			files:   map[string]string{"AGENTS.md": "@1", "1": "@2", "2": "@3", "3": "@4", "4": "@5", "5": "Fifth @6", "6": "Sixth"},
			warning: "more than 5 includes deep", kept: "Fifth", omitted: "Sixth",
		},
		{
			name:    "bytes",
			files:   map[string]string{"AGENTS.md": "@1 @2", "1": "Smaller" + fill(KiB), "2": "Larger" + fill(MiB-KiB)},
			warning: "past the limit of 1 MiB", kept: "Smaller", omitted: "Larger",
		},
		{
			name:    "words",
			files:   map[string]string{"AGENTS.md": strings.Repeat("@x ", 199) + "@1 @2" + strings.Repeat(" @x", 10_000), "1": "Early", "2": "Overdue"},
			warning: "only the first 200 words", kept: "Early", omitted: "Overdue",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			model := agreeable(t)
			box := tautest.NewSandbox(t, model)
			for path, text := range c.files {
				box.Write(path, text)
			}
			wantEnd(t, box, 0, c.warning, "Go")
			system := model.Requests()[0].System()
			assert.Contains(t, system, c.kept)
			assert.Equal(t, c.omitted+" is sent", strings.Contains(system, c.omitted), false)
		})
	}
}

func TestLimitOfAPreview(t *testing.T) {
	t.Parallel()
	for _, size := range []int64{MiB + 1, 5 << 30} {
		box := tautest.NewSandbox(t, always(t, tautest.Use("write", `{"path":"f","content":"new"}`)))
		sparse(t, box, "f", fill(MiB+1), size)
		tau := capped(t, box, "--ask")
		tau.Must("prompt", "message", "Go")
		assert.Contains(t, tau.Wait("extension_ui_request").Text("title"), "+new", "cannot be shown here")
		wantPeakUnder(t, tau, 64*MiB)
	}
}

func TestLimitOfTheWaitForACommand(t *testing.T) {
	t.Parallel()
	slow(t)
	box := tautest.NewSandbox(t, always(t, tautest.Use("bash", `{"command":"yes"}`)))
	box.Settings(`"commandWaitSeconds":1`)
	tau := capped(t, box, "--max-turns", "1")
	tau.Must("prompt", "message", "Go")
	assert.Contains(t, tau.WaitFor("the result", is("tool_execution_end")).Text("result.content.0.text"), "still running")
	wantPeakUnder(t, tau, 64*MiB)
}

// redacted returns what a capped "tau-export --redact" makes of a session with one prompt.
func redacted(t *testing.T, prompt string) string {
	t.Helper()
	box := tautest.NewSandbox(t, nil)
	box.Write("s.jsonl", sessionHeader+`{"type":"message","id":"a","message":`+object("role", "user", "content", prompt)+"}\n")
	output, err := cappedProgram(t, box, "tau-export", "s.jsonl", "--redact", "-o", "page.html").CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %.300s", err, output)
	}
	return box.Read("page.html")
}

func TestLimitOfSecretsThatAnExportRemembers(t *testing.T) {
	t.Parallel()
	slow(t)
	// A common start is the worst case for the index of secrets.
	password := func(i int) string { return fmt.Sprintf("Zq7production%08xKw", uint32(i)*2654435761) }
	var text strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&text, "DB_PASSWORD=%s\n", password(i))
	}
	page := redacted(t, text.String()+"It was "+password(9_999)+" before.")
	assert.Contains(t, page, "It was [redacted] before.")
	assert.Equal(t, "passwords in the page", strings.Count(page, "Zq7production"), 0)
}

func TestLimitOfTheLengthOfARememberedSecret(t *testing.T) {
	t.Parallel()
	for length, shown := range map[int]int{256: 0, 257: 1} {
		password := strings.Repeat("Zq7Kp9xW2m", 26)[:length]
		page := redacted(t, "DB_PASSWORD="+password+"\nIt was "+password+" before.")
		assert.Lacks(t, page, "DB_PASSWORD=Zq7")
		assert.Equal(t, fmt.Sprint("unnamed copies shown at ", length), strings.Count(page, "It was "+password), shown)
	}
}

func TestLimitOfWhatAListShowsOfACommand(t *testing.T) {
	t.Parallel()
	command := "echo started; sleep 100 # " + fill(KiB)
	box := tautest.NewSandbox(t, always(t, tautest.Use("bash", object("command", command))))
	tau := capped(t, box)
	tau.Must("prompt", "message", "Go")
	tau.WaitFor("the command's output", func(r tautest.Record) bool { return r.Text("partialResult.content.0.text") != "" })
	row, err := cappedProgram(t, box, "tau-session", "list", "--json").Output()
	assert.NoError(t, err)
	assert.Equal(t, "the command", tautest.Record(row).Text("waiting.detail"), command[:500]+"…")
}
