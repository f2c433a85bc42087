package jobs

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"tau/test/assert"
	"tau/test/tautest"
)

// slowBuild runs until the file "go" exists.
const slowBuild = `{"command":"echo begun; until test -f go; do sleep 0.02; done; printf built; exit 7"}`

// A step makes the model's next reply from the text of the conversation so far.
type step func(conversation string) tautest.Reply

func say(text string) step { return func(string) tautest.Reply { return tautest.Say(text) } }

func use(calls ...tautest.Call) step {
	return func(string) tautest.Reply { return tautest.Reply{Calls: calls} }
}

var startBuild = use(tautest.Call{Name: "bash", Arguments: slowBuild})

// follow runs the command that tau gave after the words, with a prefix of its own.
func follow(words, prefix string) step {
	return func(conversation string) tautest.Reply {
		_, rest, _ := strings.Cut(conversation, words)
		command, _, _ := strings.Cut(rest, "\n")
		return tautest.Use("bash", fmt.Sprintf(`{"command":%q,"timeout":60}`, prefix+command))
	}
}

var (
	waitForBuild = follow("run this with a timeout: ", "touch go; ")
	stopBuild    = follow("To stop it, run: ", "")
)

func withSteps(t *testing.T, steps ...step) (*tautest.Sandbox, *tautest.Model) {
	model := tautest.Serve(t, func(r *tautest.Request) tautest.Reply {
		n := len(r.Texts("assistant"))
		if n >= len(steps) {
			return tautest.Fail(400, "there are no more steps")
		}
		return steps[n](strings.Join(r.Texts("tool", "user"), "\n"))
	})
	s := tautest.NewSandbox(t, model)
	s.Settings(`"commandWaitSeconds":0.3`)
	return s, model
}

func lastText(model *tautest.Model, request int) string {
	return model.Requests()[request].Last().Content.Text
}

func logIn(text string) string { return regexp.MustCompile(`/\S+\.log`).FindString(text) }

// atEachSite runs a test with the flags for each place where tools can run.
func atEachSite(t *testing.T, test func(t *testing.T, flags ...string)) {
	t.Run("in process", func(t *testing.T) { test(t) })
	t.Run("tools-in", func(t *testing.T) { test(t, "--tools-in", "exec '"+tautest.Binary(t, "tau")+"' --mode tools") })
	t.Run("sandbox", func(t *testing.T) {
		flags := []string{"--sandbox", "workspace"}
		if got := tautest.NewSandbox(t, always(t, tautest.Say("Hi"))).Run("tau", append(flags, "-p", "Go")...); got.Code != 0 || got.Stderr != "" {
			t.Skip("there is no full sandbox here: " + got.Stderr)
		}
		test(t, flags...)
	})
}

func TestASlowCommandHandsBackAndCanBeWaitedFor(t *testing.T) {
	atEachSite(t, func(t *testing.T, flags ...string) {
		both := use(tautest.Call{Name: "bash", Arguments: slowBuild}, tautest.Call{Name: "write", Arguments: `{"path":"later","content":""}`})
		s, model := withSteps(t, both, say("Too early"), waitForBuild, say("Built"))
		wantRun(t, s.Run("tau", append(flags, "-p", "Go")...), 0, "Built\n", "")
		results := model.Requests()[1].Texts("tool")
		assert.Contains(t, results[0], "still running after 0.3 s")
		assert.Contains(t, results[0]+lastText(model, 3), "begun\n")
		assert.Contains(t, results[1], "not run", "still running")
		assert.Contains(t, lastText(model, 2), "Wait for it or stop it")
		assert.Same(t, strings.TrimPrefix(lastText(model, 3), "begun\n"), "built\ntau: exit status 7\n")
		if _, err := os.Stat(s.Path("later")); err == nil {
			t.Error("the later call ran")
		}
		wantStatus(t, s, "done")
	})
}

func TestASlowCommandCanBeStopped(t *testing.T) {
	atEachSite(t, func(t *testing.T, flags ...string) {
		s, model := withSteps(t, startBuild, stopBuild, follow("run this with a timeout: ", ""), say("Stopped"))
		wantRun(t, s.Run("tau", append(flags, "-p", "Go")...), 0, "Stopped\n", "")
		assert.Contains(t, lastText(model, 3), "tau: exit status 143\n")
	})
}

func TestAJobFailsIfItLeavesASlowCommandRunning(t *testing.T) {
	atEachSite(t, func(t *testing.T, flags ...string) {
		s, model := withSteps(t, startBuild, say("Done"), say("Done, really"), say("It was not needed"))
		wantRun(t, runOnce(s, append(flags, "Go")...), 1, "Done, really\n", "while its command was still running")
		wantStatus(t, s, "failed")
		if len(flags) == 0 {
			assert.Contains(t, s.Read(logIn(lastText(model, 1))), "tau: exit status 137\n")
		}

		wantRun(t, runOnce(s, append(flags, "Go")...), 0, "It was not needed\n", "")
		assert.Contains(t, lastText(model, 3), "stopped and resumed")
	})
}

func TestAResumedRunIsRemindedOfAnEarlierSlowCommand(t *testing.T) {
	start := tautest.Use("bash", slowBuild)
	resume := func(t *testing.T, s *tautest.Sandbox, model *tautest.Model) {
		wantRun(t, runOnce(s, "Go"), 0, "It was not needed\n", "")
		assert.Contains(t, lastText(model, len(model.Requests())-1), "stopped and resumed")
	}
	t.Run("before a compaction", func(t *testing.T) {
		full := work
		full.Usage = tautest.Usage{Input: 99000, Output: 10}
		model := tautest.Script(t, start, full, tautest.Say("Summary"), work, tautest.Say("Done"), tautest.Say("It was not needed"))
		s := tautest.NewSandbox(t, model)
		s.Settings(`"commandWaitSeconds":0.3,"compaction":{"keepRecentTokens":1}`)
		wantRun(t, runOnce(s, "--max-turns", "3", "Go"), 3, "", "--max-turns")
		resume(t, s, model)
	})
	t.Run("before a sent message", func(t *testing.T) {
		model := tautest.Script(t, start, work, tautest.Say("Done"), tautest.Say("It was not needed"))
		s := tautest.NewSandbox(t, model)
		s.Settings(`"commandWaitSeconds":0.3`)
		wantRun(t, runOnce(s, "--max-turns", "1", "Go"), 3, "", "--max-turns")
		assert.Same(t, s.Run("tau-session", "send", "job", "Hurry").Code, 0)
		wantRun(t, runOnce(s, "--max-turns", "1", "Go"), 3, "", "--max-turns")
		resume(t, s, model)
	})
}

func TestWithAUserThereASlowCommandOutlivesItsRun(t *testing.T) {
	s, model := withSteps(t, startBuild, say("Done"), say("It is still building"), say("Hello"))
	tau := s.RPC()
	assert.Same(t, tau.Prompt("Go").Of("agent_settled")[0].Text("outcome"), "done")
	tau.Prompt("Hi")
	wantRequests(t, model, 4)
	s.Write("go", "")
	log := logIn(lastText(model, 1))
	assert.Eventually(t, "the exit status", func() bool { return strings.HasSuffix(s.Read(log), "built\ntau: exit status 7\n") })
}

func TestAnAnswerBesideASlowCommandDoesNotCount(t *testing.T) {
	answer := func(n int) tautest.Call { return tautest.Call{Name: "answer", Arguments: fmt.Sprintf(`{"n":%d}`, n)} }
	s, _ := withSteps(t, use(answer(1), tautest.Call{Name: "bash", Arguments: slowBuild}), waitForBuild, use(answer(2)))
	s.Write("schema.json", `{"type":"object","properties":{"n":{"type":"integer"}}}`)
	wantRun(t, s.Run("tau", "-p", "--schema", "schema.json", "Go"), 0, `{"n":2}`+"\n", "")
}

func TestWhatNeverHandsBack(t *testing.T) {
	const command = "sleep 0.6; echo whole"
	s, model := withSteps(t, use(tautest.Call{Name: "bash", Arguments: `{"command":"` + command + `","timeout":60}`}), say("Done"))
	wantRun(t, s.Run("tau", "-p", "--until", command, "Go"), 0, "Done\n", "")
	assert.Equal(t, "a call with a timeout", lastText(model, 1), "whole\n")
	assert.Equal(t, "the user's command", s.RPC().Must("bash", "command", command).Text("output"), "whole\n")

	s, model = withSteps(t, use(tautest.Call{Name: "bash", Arguments: `{"command":"` + command + `"}`}), say("Done"))
	s.Settings(`"commandWaitSeconds":0`)
	wantRun(t, s.Run("tau", "-p", "Go"), 0, "Done\n", "")
	assert.Equal(t, "with the setting at 0", lastText(model, 1), "whole\n")

	s.Settings(`"commandWaitSeconds":-1`)
	wantRun(t, s.Run("tau", "-p", "Go"), 1, "", "commandWaitSeconds: expected a number from 0")
}
