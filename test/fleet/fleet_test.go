//go:build external && linux

// Package fleet runs many confined, tracked and typed jobs at once, against a model
// that fails in every way, while they are killed and steered. Then it checks that
// nothing was lost, doubled or left behind, and that every job's status is true.
//
// The provider is busy for longer than the usual retries last, and later out of credit.
// The model starts commands that never return, meets its output limit, and says that
// it is done before the job's check passes. All the jobs share one ledger.
//
//	make fleet                          # 200 jobs
//	make fleet FLEET='-jobs 12 -seed 7'
//
// A seed fixes each job's dice, but not the moments at which its kills land.
package fleet

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tau/test/tautest"
)

var (
	jobCount = flag.Int("jobs", 200, "how many jobs run at once")
	seed     = flag.Uint64("seed", 1, "of every job's dice")
)

const (
	mostKills    = 3 // of one job
	mostAttempts = 30
	schema       = `{"type":"object","required":["job","steps"],"additionalProperties":false,
		"properties":{"job":{"type":"string","pattern":"^job-[0-9]+$"},"steps":{"type":"integer","minimum":1}}}`
)

// A fleet is one repository, its jobs, and what happened to them.
type fleet struct {
	t     *testing.T
	box   *tautest.Sandbox // its project is the repository
	model *tautest.Model
	base  string // the commit that every worktree starts from
	jobs  map[string]*job

	requests  atomic.Int64
	busyUntil func() time.Time // the outage starts at the first call

	mu     sync.Mutex
	faults map[string]int // how often each kind has happened
}

// A job is one worktree and one session.
type job struct {
	id        string
	worktree  string
	asked     chan struct{} // hears of its requests
	sending   sync.WaitGroup
	last      tautest.Result // of its last attempt
	fate      fate
	wasKilled bool

	mu        sync.Mutex
	dice      *rand.Rand
	steps     int                      // that the model has handed out
	bills     map[string]tautest.Usage // by the mark in each reply
	summaries []tautest.Usage          // the bills for summaries, in order
	sent      []string                 // the marks of the messages
}

// A fate is how a job must end.
type fate int

const (
	succeeds   fate = iota
	hopeless        // the model never makes the check pass
	overBudget      // the ledger is past its --max-total-cost long before it is done
)

func fateOf(i int) fate {
	switch i % 8 {
	case 3:
		return hopeless
	case 6:
		return overBudget
	}
	return succeeds
}

var kindsOfFault = []string{
	"kills", "messages", "rate limits", "overflows", "dropped connections",
	"commands that never return", "capped replies", "busy replies", "out-of-credit replies", "early claims",
}

func (f *fleet) count(kind string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.faults[kind]++
}

func TestFleet(t *testing.T) {
	f := newFleet(t)
	outside := f.outside()
	started := time.Now()
	var working sync.WaitGroup
	for _, j := range f.jobs {
		working.Go(func() { f.runToItsEnd(j) })
	}
	working.Wait()
	t.Logf("%d jobs in %.0f s: %v", len(f.jobs), time.Since(started).Seconds(), f.faults)
	for _, kind := range kindsOfFault {
		if f.faults[kind] == 0 {
			t.Errorf("there were no %s; use more jobs", kind)
		}
	}

	f.checkNoProcessIsLeft()
	f.checkNoScratchIsLeft()
	compareTrees(t, "outside the worktrees", f.outside(), outside)
	for _, j := range f.jobs {
		f.checkStatus(j)
		if j.fate == succeeds {
			f.checkAnswer(j)
			f.checkDiff(j)
			f.checkMessages(j)
		}
	}
	f.checkStats()
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{t: t, jobs: map[string]*job{}, faults: map[string]int{}}
	f.busyUntil = sync.OnceValue(func() time.Time { return time.Now().Add(outage) })
	f.model = tautest.Serve(t, f.respond)
	f.box = tautest.NewSandbox(t, f.model)
	price := `"name": "Plain", "cost": {"input": 1, "output": 2},` // as the first model's
	f.box.Write(f.box.AgentDir+"/models.json", strings.Replace(f.model.ModelsJSON(), `"name": "Plain",`, price, 1))
	f.box.Settings(`"commandWaitSeconds":3,"compaction":{"keepRecentTokens":100}`)
	f.box.Env = append(f.box.Env, "FLEET="+f.box.Dir)
	f.box.Write(f.box.Home+"/.gitconfig", "[user]\nname = Fleet\nemail = fleet@example.invalid\n")
	f.box.Write(f.box.Home+"/.ssh/id", privateKey)
	f.box.Write(f.box.Dir+"/schema.json", schema)
	for _, name := range []string{"notes.txt", "old.txt", "src/a.txt", "src/b.txt"} {
		f.box.Write(name, "first line of "+name+"\nlast line\n")
	}
	f.must("git", "init", "--quiet")
	f.must("git", "add", ".")
	f.must("git", "commit", "--quiet", "--message", "Base")
	f.base = strings.TrimSpace(f.must("git", "rev-parse", "HEAD"))
	for i := range *jobCount {
		id := fmt.Sprint("job-", i)
		f.jobs[id] = &job{
			id:       id,
			fate:     fateOf(i),
			worktree: filepath.Join(f.box.Dir, "worktrees", id),
			asked:    make(chan struct{}, 100),
			dice:     rand.New(rand.NewPCG(*seed, uint64(i))),
			bills:    map[string]tautest.Usage{},
		}
		f.must("git", "worktree", "add", "--quiet", "-b", id, f.jobs[id].worktree)
	}
	tautest.Binary(t, "tau")
	tautest.Binary(t, "tau-session")
	return f
}

func (f *fleet) must(program string, args ...string) string {
	f.t.Helper()
	result := f.box.Run(program, args...)
	if result.Code != 0 {
		f.t.Fatalf("%s %q: %+v", program, args, result)
	}
	return result.Stdout
}

func (f *fleet) sessionDir() string { return filepath.Join(f.box.Dir, "sessions") }

func (f *fleet) ledger() string { return filepath.Join(f.box.Dir, "ledger.jsonl") }

func (f *fleet) sessionOf(j *job) string {
	paths, _ := filepath.Glob(filepath.Join(f.sessionDir(), "*_"+j.id+".jsonl"))
	return strings.Join(paths, " ")
}

func (f *fleet) command(j *job) *exec.Cmd {
	total := "1000"
	if j.fate == overBudget {
		total = "0.005"
	}
	cmd := exec.Command(tautest.Binary(f.t, "tau"), "-p", "--strict", "--sandbox", "workspace", "--track", "--once",
		"--until", "test -f finished", "--fallback", "plain", "--ledger", f.ledger(), "--max-total-cost", total,
		"--schema", f.box.Dir+"/schema.json", "--session-dir", f.sessionDir(), "--session-id", j.id, "Do "+j.id)
	cmd.Dir = j.worktree
	cmd.Env = f.box.Env
	return cmd
}

// runToItsEnd reruns a job until it is done and no message waits for it, or it has failed for good.
func (f *fleet) runToItsEnd(j *job) {
	for attempt := range mostAttempts {
		j.last = f.attempt(j, attempt < mostKills && j.roll(10) < 6)
		j.wasKilled = j.wasKilled || j.last.Code < 0
		j.sending.Wait()
		if strings.Contains(j.last.Stderr, "failed: HTTP 503") || strings.Contains(j.last.Stderr, "tau: HTTP 503") {
			f.t.Errorf("%s did not wait out the outage: %s", j.id, j.last.Stderr)
		}
		failedForGood := j.last.Code == 1 && j.fate != succeeds && strings.Contains(j.last.Stderr, reasons[j.fate])
		if failedForGood || j.last.Code == 0 && !f.hasPending(j) {
			return
		}
	}
	f.t.Errorf("%s has not ended after %d attempts: %+v", j.id, mostAttempts, j.last)
}

func (f *fleet) attempt(j *job, kill bool) tautest.Result {
	for len(j.asked) > 0 {
		<-j.asked
	}
	var stdout, stderr strings.Builder
	cmd := f.command(j)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		return tautest.Result{Stderr: err.Error(), Code: 1}
	}
	ended := make(chan struct{})
	if kill {
		go f.killSomewhere(j, cmd, ended)
	}
	stuck := time.AfterFunc(10*tautest.Timeout, func() {
		f.t.Errorf("%s is stuck", j.id)
		cmd.Process.Kill()
	})
	defer stuck.Stop()
	cmd.Wait() // the outcome is in cmd.ProcessState
	close(ended)
	return tautest.Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// killSomewhere sends SIGKILL a moment after the start or after some request, so
// that kills land all over a run however slow the machine is.
func (f *fleet) killSomewhere(j *job, cmd *exec.Cmd, ended <-chan struct{}) {
	for range j.roll(7) {
		select {
		case <-j.asked:
		case <-ended:
			return
		}
	}
	time.Sleep(time.Duration(j.roll(1+len(f.jobs)*3)) * time.Millisecond)
	if cmd.Process.Kill() == nil {
		f.count("kills")
	}
}

func (f *fleet) hasPending(j *job) bool {
	row := f.box.Run("tau-session", "list", "--json", f.sessionOf(j)).Stdout
	return tautest.Record(row).Int("pending") > 0
}

// sendLocked steers a job from outside, in the background.
func (f *fleet) sendLocked(j *job) {
	mark := fmt.Sprintf("message-%d.", len(j.sent))
	j.sent = append(j.sent, mark)
	args := []string{"send", f.sessionOf(j), mark, fmt.Sprint("--follow-up=", j.dice.IntN(3) == 0)}
	f.count("messages")
	j.sending.Go(func() {
		if result := f.box.Run("tau-session", args...); result.Code != 0 {
			f.t.Errorf("sending to %s: %+v", j.id, result)
		}
	})
}

func (j *job) roll(n int) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.dice.IntN(n)
}
