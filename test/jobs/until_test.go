package jobs

import (
	"strings"
	"testing"

	"tau/test/assert"
	"tau/test/tautest"
)

const isFixed = "echo ran >>rounds; echo still broken; test -f fixed"

var fix = tautest.Use("write", `{"path":"fixed","content":""}`)

func wantRounds(t *testing.T, s *tautest.Sandbox, want int) {
	t.Helper()
	assert.Equal(t, "the runs of the check", strings.Count(s.Read("rounds"), "ran"), want)
}

func TestUntilSendsTheModelBackToWork(t *testing.T) {
	model := tautest.Script(t, tautest.Say("Fixed, I think"), fix, tautest.Say("Fixed"))
	s := tautest.NewSandbox(t, model)
	wantRun(t, s.Run("tau", "-p", "--until", isFixed, "Go"), 0, "Fixed\n", "")
	assert.Contains(t, model.Requests()[1].Last().Content.Text, "exited with status 1", "still broken\n", "If you cannot")
	assert.Contains(t, model.Requests()[0].Messages[0].Content.Text, isFixed)
	assert.Contains(t, s.Run("tau-session", "tree").Stdout, "check due in round 1: echo", "check passed in round 2: echo")
	wantRounds(t, s, 2)
	wantStatus(t, s, "done")
}

func TestUntilGivesUpAfterTenRoundsEvenAcrossLimits(t *testing.T) {
	model := always(t, tautest.Say("Fixed"))
	s := tautest.NewSandbox(t, model)
	for range 2 {
		wantRun(t, runOnce(s, "--until", isFixed, "--max-turns", "4", "Go"), 3, "Fixed\n", "--max-turns")
	}
	wantRun(t, runOnce(s, "--until", isFixed, "--max-turns", "4", "Go"), 1, "Fixed\n",
		"in 10 rounds. The check `"+isFixed+"` exited with status 1. The model's last words: Fixed")
	wantRounds(t, s, 10)
	wantStatus(t, s, "failed")

	s.Write("fixed", "")
	wantRun(t, runOnce(s, "--until", isFixed, "Go"), 0, "Fixed\n", "")
	wantRequests(t, model, 11)
}

func TestUntilSendsTheSameOutputOnlyOnce(t *testing.T) {
	claim := tautest.Say("Fixed")
	change := tautest.Use("write", `{"path":"out","content":"second failure"}`)
	model := tautest.Script(t, claim, work, claim, work, claim, change, claim, fix, claim)
	s := tautest.NewSandbox(t, model)
	s.Write("out", "first failure")
	wantRun(t, runOnce(s, "--until", "cat out; test -f fixed", "Go"), 0, "Fixed\n", "")
	for request, want := range map[int]string{1: "first failure", 3: "same as the last time", 5: "same as the last time", 7: "second failure"} {
		assert.Contains(t, model.Requests()[request].Last().Content.Text, want)
	}
	assert.Equal(t, "copies of the output", strings.Count(string(model.Requests()[8].Body), "first failure"), 1)
}

func TestATypedAnswerIsPrintedOnlyOnceTheCheckHasPassed(t *testing.T) {
	s, _ := withSchema(t, tautest.Use("answer", `{"n":1}`), fix, tautest.Use("answer", `{"n":2}`))
	args := []string{"--schema", "schema.json", "--until", isFixed, "Count"}
	wantRun(t, runOnce(s, append(args, "--max-turns", "1")...), 3, "", "--max-turns")
	wantStatus(t, s, "limit")
	for range 2 {
		wantRun(t, runOnce(s, args...), 0, `{"n":2}`+"\n", "")
	}
	wantRounds(t, s, 2)
}

func TestACheckThatWasCutShortHasNotPassed(t *testing.T) {
	for name, reply := range map[string]tautest.Reply{"text": tautest.Say(`{"n":1}`), "tool": tautest.Use("answer", `{"n":1}`)} {
		t.Run(name, func(t *testing.T) {
			s, model := withSchema(t, reply)
			args := []string{"--schema", "schema.json", "--until", "test -f second || { touch second; kill -9 $PPID; }", "Count"}
			assert.Same(t, runOnce(s, args...).Stdout, "")
			wantStatus(t, s, "interrupted")
			wantRun(t, runOnce(s, args...), 0, `{"n":1}`+"\n", "")
			wantStatus(t, s, "done")
			wantRequests(t, model, 1)
		})
	}
}

func TestOnceRunsACheckThatTheSessionHasNotPassed(t *testing.T) {
	model := tautest.Script(t, tautest.Say("Done"), fix, tautest.Say("Fixed"))
	s := tautest.NewSandbox(t, model)
	wantRun(t, runOnce(s, "Go"), 0, "Done\n", "")
	wantRun(t, runOnce(s, "--until", "sleep 60", "--timeout", "300ms", "Go"), 3, "Done\n", "--timeout")
	wantRun(t, runOnce(s, "--until", "true", "Go"), 0, "Done\n", "")
	wantStatus(t, s, "done")
	wantRequests(t, model, 1)
	for range 2 {
		wantRun(t, runOnce(s, "--until", isFixed, "Go"), 0, "Fixed\n", "")
	}
	wantRounds(t, s, 2)
}

func TestACheckDoesNotMakeASavedAnswerFit(t *testing.T) {
	s, _ := withSchema(t, tautest.Say("Done"))
	wantRun(t, runOnce(s, "Go"), 0, "Done\n", "")
	wantRun(t, s.Run("tau", "-p", "--continue", "--schema", "schema.json", "--until", "true"), 1, "", "saved answer does not fit")
}

func TestACheckThatTakesTooLongIsAFailedRound(t *testing.T) {
	model := tautest.Script(t, tautest.Say("Done"), fix, tautest.Say("Fixed"))
	s := tautest.NewSandbox(t, model)
	wantRun(t, s.Run("tau", "-p", "--until", "test -f fixed || sleep 60", "--until-timeout", "2s", "Go"), 0, "Fixed\n", "")
	assert.Contains(t, model.Requests()[1].Last().Content.Text, "was stopped after 2s")
}

// withExtension installs an extension that registers with these members, and runs body for each
// request or event. There, reply RESULT answers a request.
func withExtension(s *tautest.Sandbox, members, body string) {
	s.Write(s.AgentDir+"/extensions/check", `#!/bin/sh
reply() { printf '{"type":"reply","id":"%s","result":%s}\n' "$(printf %s "$line" | cut -d '"' -f 8)" "$1"; }
echo '{"type":"register",`+members+`}'
while read -r line; do
  case $line in '{"type":"response"'* | '{"type":"cancel"'*) continue ;; esac
  `+body+`
done
`)
}

func TestNoCheckIsSkipped(t *testing.T) {
	s := tautest.NewSandbox(t, tautest.Script(t))
	wantRun(t, s.Run("tau", "-p", "--until", "false", "--until", "true", "Go"), 2, "", "join the commands")
	withExtension(s, `"hooks":["input"]`, `reply '{"handled":true}'`)
	wantRun(t, s.Run("tau", "-p", "--until", "false", "Go"), 1, "", "--until has not passed")
}

func TestAResumedRunDoesNotLoseItsCheck(t *testing.T) {
	for _, stop := range [][]string{
		{"--until", "false", "--max-turns", "1"}, // before the first answer
		{"--until", "false", "--max-turns", "2"},
		{"--until", "kill -9 $PPID"},
	} {
		s := tautest.NewSandbox(t, tautest.Script(t, work, tautest.Say("Done"), tautest.Say("Done")))
		runOnce(s, append(stop, "Go")...)
		wantRun(t, runOnce(s, "Go"), 1, "", "give --until again")
		wantRun(t, s.Run("tau", "-p", "--continue"), 1, "", "give --until again")
		wantRun(t, runOnce(s, "--until", "true", "Go"), 0, "Done\n", "")
	}

	s := tautest.NewSandbox(t, tautest.Script(t, tautest.Say("Done"), work, tautest.Say("Other")))
	wantRun(t, s.Run("tau", "-p", "--until", "false", "--max-turns", "1", "Go"), 3, "Done\n", "--max-turns")
	wantRun(t, s.Run("tau", "-p", "--continue", "--max-turns", "1", "Another task"), 3, "", "--max-turns")
	wantRun(t, s.Run("tau", "-p", "--continue"), 0, "Other\n", "")
}

func TestBeforeSettleContinuesTheRun(t *testing.T) {
	for _, message := range []string{`"Too few"`, `{"content":"Too few"}`, `{"customType":"review","content":"Too few"}`} {
		s, model := withSchema(t, tautest.Use("answer", `{"n":1}`), tautest.Use("answer", `{"n":2}`))
		withExtension(s, `"hooks":["before_settle"]`, `case $line in
		  *'"result":{"n":2},"round":2'*) reply '{}' ;;
		  *) reply '{"message":`+message+`}' ;; esac`)
		args := []string{"--schema", "schema.json", "Count"}
		wantRun(t, runOnce(s, append(args, "--max-turns", "1")...), 3, "", "--max-turns")
		wantRun(t, runOnce(s, args...), 0, `{"n":2}`+"\n", "")
		assert.Same(t, model.Requests()[1].Last().Content.Text, "Too few")
	}
}

func TestBeforeSettleFailsClosed(t *testing.T) {
	for name, c := range map[string]struct{ members, body string }{
		"a crash":          {``, "exit 1"},
		"an earlier crash": {`,"events":["agent_start"]`, "exit 1"},
		"silence":          {``, ":"},
		"a bad result":     {``, `reply '{"message":{}}'`},
	} {
		t.Run(name, func(t *testing.T) {
			s := tautest.NewSandbox(t, tautest.Script(t, work, tautest.Say("Done")))
			withExtension(s, `"hooks":["before_settle"]`+c.members, c.body)
			wantRun(t, s.Run("tau", "-p", "--hook-timeout", "500ms", "Go"), 1, "Done\n", "could not be checked")
			wantStatus(t, s, "failed")
		})
	}
}

func TestAnExtensionThatIsTooLateIsReported(t *testing.T) {
	for name, body := range map[string]string{
		"sent a message":    `sleep 1; echo '{"type":"prompt","message":"More"}'`,
		"was still at work": "sleep 60",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := tautest.NewSandbox(t, tautest.Script(t, tautest.Say("Done")))
			withExtension(s, `"events":["agent_settled"]`, body)
			result := s.Run("tau", "-p", "Go")
			wantRun(t, result, 0, "Done\n", name)
			assert.Contains(t, result.Stderr, "before_settle")
		})
	}
}
