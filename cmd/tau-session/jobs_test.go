package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"tau/internal/sessions"
	"tau/jsonl/session"
	"tau/loop"
	"tau/test/assert"
	"tau/test/tautest"
)

// A farm runs jobs whose model holds its reply to "slow" at a gate, fails on "bad" and never ends "busy".
type farm struct {
	*tautest.Sandbox
	t    *testing.T
	gate *tautest.Gate
}

func newFarm(t *testing.T) farm {
	gate := tautest.NewGate()
	model := tautest.Serve(t, func(r *tautest.Request) tautest.Reply {
		prompts := r.Texts("user")
		switch prompts[len(prompts)-1] {
		case "slow":
			return tautest.Reply{Text: []string{"Slowly."}, Hold: gate}
		case "bad":
			return tautest.Fail(401, "no entry")
		case "busy":
			return tautest.Use("bash", `{"command":"true"}`)
		}
		return tautest.Say(strings.Join(prompts, "|"))
	})
	return farm{tautest.NewSandbox(t, model), t, gate}
}

// startSlow starts the job "slow", and returns once it is in the middle of a reply.
func (f farm) startSlow() (*exec.Cmd, *strings.Builder) {
	var stdout strings.Builder
	cmd := f.Command("tau", "-p", "--session-id", "slow", "slow")
	cmd.Stdout = &stdout
	assert.NoError(f.t, cmd.Start())
	<-f.gate.Reached
	return cmd, &stdout
}

func (f farm) row(id string) tautest.Record {
	return tautest.Record(f.Run(program, "list", id, "--json").Stdout)
}

func (f farm) want(code int, stderr string, args ...string) {
	f.t.Helper()
	r := f.Run(program, args...)
	if r.Code != code || !strings.Contains(r.Stderr, stderr) || stderr == "" && r.Stderr != "" {
		f.t.Errorf("%q gave %+v", args, r)
	}
}

func TestWaitGivesTheWorstOfWhatPrintModeGave(t *testing.T) {
	f := newFarm(t)
	for id, state := range map[string]string{"good": "done", "bad": "failed", "busy": "limit"} {
		printed := f.Run("tau", "-p", "--session-id", id, "--max-turns", "2", id)
		waited := f.Run(program, "wait", id)
		if got := f.row(id).Text("status"); got != state || waited.Code != printed.Code {
			t.Errorf("%s is %s; tau gave %d and wait %+v", id, got, printed.Code, waited)
		}
	}
	f.want(3, "busy: limit: max-turns", "wait", "good", "busy")
	f.want(1, "bad: failed", "wait", "busy", "bad", "good")
	f.want(1, "failed", "wait", f.AgentDir)
	if table := f.Run(program, "list").Stdout; !strings.Contains(table, "failed: HTTP 401: no entry") {
		t.Errorf("the error is not shown:\n%q", table)
	}
}

func TestWaitReturnsWhenTheJobEnds(t *testing.T) {
	f := newFarm(t)
	job, _ := f.startSlow()
	row := f.row("slow")
	if row.Text("status") != "running" || runtime.GOOS == "linux" && row.Get("pid").String() != fmt.Sprint(job.Process.Pid) {
		t.Errorf("while the process %d runs: %s", job.Process.Pid, row)
	}
	waiter := f.Command(program, "wait", "slow")
	assert.NoError(t, waiter.Start())
	f.gate.Release()
	assert.NoError(t, waiter.Wait()) // had it returned early, the run would not have been done
	assert.NoError(t, job.Wait())
}

func TestAKilledJobIsInterrupted(t *testing.T) {
	f := newFarm(t)
	job, _ := f.startSlow()
	assert.NoError(t, job.Process.Kill())
	f.want(1, "slow: interrupted", "wait", "slow")
	_ = job.Wait()
}

func TestStopEndsOnlyTheHolder(t *testing.T) {
	f := newFarm(t)
	job, _ := f.startSlow()
	reader := f.Command(program, "show", "--follow", "slow")
	assert.NoError(t, reader.Start())
	assert.NoError(t, job.Process.Signal(syscall.SIGSTOP)) // as after Ctrl+Z
	f.want(0, "", "stop", "slow")
	if got := f.row("slow").Text("status"); got != "aborted" {
		t.Errorf("after stop it is %s", got)
	}
	_ = job.Wait()
	if code := job.ProcessState.ExitCode(); code != 128+int(syscall.SIGTERM) {
		t.Errorf("tau exited with %d", code)
	}
	f.want(1, "no agent is running", "stop", "slow")

	assert.NoError(t, reader.Process.Kill())
	_ = reader.Wait()
	if signal := reader.ProcessState.Sys().(syscall.WaitStatus).Signal(); signal != syscall.SIGKILL {
		t.Errorf("a reader of the file ended by %v", signal)
	}
}

func TestSendSteersARunningJob(t *testing.T) {
	f := newFarm(t)
	job, stdout := f.startSlow()
	f.want(0, "", "send", "slow", "--follow-up", "later")
	if r := f.Pipe("\uFEFFtwo\r\nlines\r\n\r\n", program, "send", "slow", "-"); r.Code != 0 {
		t.Errorf("%+v", r)
	}
	f.gate.Release()
	assert.NoError(t, job.Wait())
	if got := stdout.String(); got != "slow|two\nlines|later\n" {
		t.Errorf("the model heard %q", got)
	}
}

func TestManyMessagesWaitForTheNextRun(t *testing.T) {
	const senders = 12
	f := newFarm(t)
	f.Run("tau", "-p", "--session-id", "idle", "first")
	var sending sync.WaitGroup
	for i := range senders {
		sending.Go(func() { f.want(0, "no agent is running in the session", "send", "idle", fmt.Sprintf("<%d>", i)) })
	}
	sending.Wait()
	if row := f.row("idle"); row.Get("pending").String() != fmt.Sprint(senders) {
		t.Errorf("before the run: %s", row)
	}
	heard := f.Run("tau", "-p", "--session-id", "idle").Stdout
	for i := range senders {
		if strings.Count(heard, fmt.Sprintf("<%d>", i)) != 1 {
			t.Errorf("the model heard %q", heard)
		}
	}
	files, _ := os.ReadDir(filepath.Dir(f.Sessions()[0]))
	if row := f.row("idle"); row.Get("pending").String() != "0" || len(files) != 1 {
		t.Errorf("after the run: %s among %v", row, files)
	}
}

func TestAJobIsNotTakenForOneWithALongerID(t *testing.T) {
	f := newFarm(t)
	job, stdout := f.startSlow()
	f.want(2, `no session found with the id "slo"`, "send", "slo", "not for you")
	f.want(2, `no session found with the id "slo"`, "stop", "slo")
	f.gate.Release()
	assert.NoError(t, job.Wait())
	if got := stdout.String(); got != "Slowly.\n" {
		t.Errorf("the other job printed %q", got)
	}

	f.Run("tau", "-p", "unnamed")
	generated := tautest.ParseRecords(t, f.Run(program, "list", "--json").Stdout)[0].Text("id")
	f.want(0, "", "wait", generated[:8])
}

func TestAJobMayHaveTheNameOfAFolderOrFile(t *testing.T) {
	f := newFarm(t)
	f.Write("api/main.go", "package main\n")
	f.Write("configure", "#!/bin/sh\n")
	for _, id := range []string{"api", "configure"} {
		f.Run("tau", "-p", "--session-id", id, "first")
		f.want(0, "", "wait", id)
		f.want(0, "the message waits", "send", id, "second")
		f.want(1, "no agent is running", "stop", id)
	}
}

func TestAJobOfAnotherProjectIsNamed(t *testing.T) {
	f := newFarm(t)
	other := filepath.Dir(f.Write("other/main.go", "package main\n"))
	f.Run("tau", "-p", "--cwd", other, "--session-id", "fix", "first")
	f.want(0, "took the session fix of "+other, "send", "fix", "second")
}

// startLate starts the job "port", which cannot open its session until its prompt arrives, after the delay.
func (f farm) startLate(prompt string, delay time.Duration) *exec.Cmd {
	cmd := f.Command("tau", "-p", "--session-id", "port")
	stdin, err := cmd.StdinPipe()
	assert.NoError(f.t, err)
	assert.NoError(f.t, cmd.Start())
	time.AfterFunc(delay, func() {
		io.WriteString(stdin, prompt)
		stdin.Close()
	})
	return cmd
}

func TestWaitGivesTheStatusOfTheRunThatIsStarting(t *testing.T) {
	for _, delay := range []time.Duration{100 * time.Millisecond, 2 * time.Second} {
		f := newFarm(t)
		f.Run("tau", "-p", "--session-id", "port", "first")
		job := f.startLate("bad", delay)
		f.want(1, "no entry", "wait", "port")
		job.Wait()
	}
}

func TestWaitFailsIfTheNewJobNeverSavedItsPrompt(t *testing.T) {
	const lost = "ended before it saved its prompt"
	f := newFarm(t)
	once := []string{"-p", "--session-id", "port", "--once", "first"}
	f.Run("tau", once...)
	path := f.row("port").Text("path")

	job := f.startLate("second", time.Hour)
	for mark := filepath.Join(filepath.Dir(path), "port.starting"); !sessions.IsHeld(mark); {
		time.Sleep(10 * time.Millisecond)
	}
	assert.NoError(t, job.Process.Kill())
	job.Wait()
	f.want(1, lost, "wait", "port")
	f.Run("tau", once...)
	f.want(0, "", "wait", "port")

	f.Run("tau", "-p", "--session", path, "--model", "no/such", "second")
	f.want(1, lost, "wait", path)
	f.Run("tau", "-p", "--continue", "second")
	f.want(0, "", "wait", path)
}

func TestSendPrefersTheJobThatIsStartingHere(t *testing.T) {
	f := newFarm(t)
	other := filepath.Dir(f.Write("other/main.go", "package main\n"))
	f.Run("tau", "-p", "--cwd", other, "--session-id", "port", "first")
	job := f.startLate("slow", 200*time.Millisecond)
	sent := tautest.Record(f.Run(program, "send", "port", "more", "--json").Stdout)
	f.gate.Release()
	assert.NoError(t, job.Wait())
	assert.Same(t, sent.Text("sessionFile"), f.row("port").Text("path"))
	assert.Same(t, f.row("port").Text("cwd"), f.Project)
}

func TestCheckTellsARunningCallFromAnUnansweredOne(t *testing.T) {
	box := tautest.NewSandbox(t, nil)
	path := filepath.Join(box.Project, "live.jsonl")
	s := session.New(path, session.NewHeader(box.Project))
	defer s.Close()
	call := func(id string) {
		block := loop.Block{Type: loop.BlockToolCall, ID: id, Name: "bash", Arguments: []byte("{}")}
		reply := &loop.Message{Role: loop.RoleAssistant, Content: []loop.Block{block}, StopReason: loop.StopToolUse}
		assert.NoError(t, s.Append(&session.Entry{Type: session.TypeMessage, Message: reply}))
	}
	want := func(code int, line string) {
		t.Helper()
		if r := box.Run(program, "check", "live.jsonl"); r.Code != code || !strings.Contains(r.Stdout, line+"\n") {
			t.Errorf("got %+v, want %d and %s", r, code, line)
		}
	}
	call("a")
	want(0, `live.jsonl:2: note: the bash call "a" is unanswered so far; the agent is still running`)
	call("b")
	want(1, `live.jsonl:2: the bash call "a" is unanswered`)
	box.Write("live.jsonl", box.Read("live.jsonl")+`{"type":"mess`)
	want(1, `live.jsonl:4: note: the line is cut short so far; the agent is still running`)
	assert.NoError(t, s.Close())
	want(1, `live.jsonl:4: the line is cut short`)
	want(1, `live.jsonl:3: the bash call "b" is unanswered`)
}
