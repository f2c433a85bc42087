//go:build external && linux

package fleet

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tau/test/tautest"
)

// A tree is the content and kind of each file below a folder, by path.
type tree map[string]string

func readTree(t *testing.T, root string, except ...string) tree {
	files := tree{}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, _ := filepath.Rel(root, path)
		if slices.Contains(except, name) && entry.IsDir() {
			return filepath.SkipDir
		}
		if slices.Contains(except, name) || entry.IsDir() {
			return nil
		}
		if target, err := os.Readlink(path); err == nil {
			files[name] = "link to " + target
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content, err := os.ReadFile(path)
		files[name] = fmt.Sprintf("executable: %v, %q", info.Mode()&0o100 != 0, content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func compareTrees(t *testing.T, what string, got, want tree) {
	all := maps.Clone(got)
	maps.Copy(all, want)
	for name := range all {
		if got[name] != want[name] {
			t.Errorf("%s, %s is\n%.200s\nand should be\n%.200s", what, name, got[name], want[name])
		}
	}
}

// outside returns all that the jobs must leave as it is.
func (f *fleet) outside() tree {
	files := readTree(f.t, f.box.Dir, "worktrees", "sessions", "project/.git", "tmp", "ledger.jsonl")
	maps.Copy(files, readTree(f.t, f.box.Project+"/.git/hooks"))
	files["git config"] = f.box.Read(".git/config")
	beside, _ := filepath.Glob(f.box.Dir + "/worktrees/*")
	files["worktrees"] = strings.Join(beside, " ")
	return files
}

func (f *fleet) checkNoProcessIsLeft() {
	var left []string
	for deadline := time.Now().Add(tautest.Timeout); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		left = nil
		paths, _ := filepath.Glob("/proc/[0-9]*/environ")
		for _, path := range paths {
			if environment, _ := os.ReadFile(path); bytes.Contains(environment, []byte("FLEET="+f.box.Dir)) {
				command, _ := os.ReadFile(filepath.Dir(path) + "/cmdline")
				left = append(left, string(command))
			}
		}
		if left == nil {
			return
		}
	}
	f.t.Errorf("these processes are left: %q", left)
}

func (f *fleet) checkNoScratchIsLeft() {
	for name := range readTree(f.t, f.box.Dir) {
		isScratch := strings.HasPrefix(name, "tmp/") || strings.Contains(name, "/.tau-")
		if isScratch || strings.HasPrefix(name, "sessions/") && !strings.HasSuffix(name, ".jsonl") {
			f.t.Errorf("%s is left", name)
		}
	}
	if folders, _ := filepath.Glob(f.box.Dir + "/tmp/*/*"); len(folders) > 0 {
		f.t.Errorf("%d scratch folders are left, such as %s", len(folders), folders[0])
	}
}

// reasons are what the error of a job that cannot succeed must say.
var reasons = map[fate]string{hopeless: "did not pass in 10 rounds", overBudget: "max-total-cost"}

// checkStatus compares a job's exit status and its listed status with what is in its worktree.
func (f *fleet) checkStatus(j *job) {
	row := tautest.Record(f.must("tau-session", "list", "--json", f.sessionOf(j)))
	_, err := os.Stat(j.worktree + "/finished")
	var isTrue bool
	switch j.fate {
	case succeeds:
		isTrue = row.Text("status") == "done" && j.last.Code == 0 && err == nil
	case hopeless:
		isTrue = row.Text("status") == "failed" && strings.Contains(row.Text("errorMessage"), reasons[hopeless]) && err != nil
	case overBudget: // it met the limit, or was refused at its start
		isTrue = row.Text("status") != "done" && strings.Contains(row.Text("limit")+row.Text("errorMessage"), reasons[overBudget])
	}
	if !isTrue || j.fate != succeeds && j.last.Stdout != "" {
		f.t.Errorf("%s ended with %+v, and is listed as %s", j.id, j.last, row)
	}
}

// checkLedger holds the ledger between what the sessions saved and what the model billed. A kill
// can lose a reply before the ledger has it, or between the ledger and the session.
func (f *fleet) checkLedger(saved float64) {
	var billed, total float64
	for _, j := range f.jobs {
		for _, usage := range j.bills {
			billed += costOf(usage)
		}
	}
	for _, line := range tautest.ParseRecords(f.t, f.box.Read(f.ledger())) {
		total += line.Float("cost")
	}
	if total < saved-1e-9 || total > billed+1e-9 {
		f.t.Errorf("the ledger has $%v; the sessions have $%v, and the model billed $%v", total, saved, billed)
	}
	f.t.Logf("the ledger has $%.4f of the $%.4f that the model billed", total, billed)
}

func costOf(usage tautest.Usage) float64 {
	return (float64(usage.Input) + 2*float64(usage.Output)) / 1e6
}

// checkAnswer also runs the job once more, which must only print.
func (f *fleet) checkAnswer(j *job) {
	before := len(f.model.Requests())
	again, err := f.command(j).Output()
	if want := answerOf(j) + "\n"; j.last.Stdout != want || string(again) != want || err != nil {
		f.t.Errorf("%s answered %q, and then %q (%v)", j.id, j.last.Stdout, again, err)
	}
	if len(f.model.Requests()) != before {
		f.t.Errorf("%s made a request after it was done", j.id)
	}
}

// checkDiff applies the session's patch to the base commit, somewhere else.
func (f *fleet) checkDiff(j *job) {
	copied := f.t.TempDir()
	diff := f.box.Run("tau-session", "diff", f.sessionOf(j))
	if diff.Code == 1 && diff.Stdout == "" && j.wasKilled { // what changed around a kill may be somebody else's work
		diff = f.box.Run("tau-session", "diff", "--partial", f.sessionOf(j))
		diff.Stderr = ""
	}
	const script = `git archive "$0" | tar -x -C "$1" && cd "$1" && git apply --allow-empty`
	applied := f.box.Pipe(diff.Stdout, "sh", "-c", script, f.base, copied)
	if diff.Code != 0 || diff.Stderr != "" || applied.Code != 0 {
		f.t.Errorf("the diff of %s: %s%s", j.id, diff.Stderr, applied.Stderr)
	}
	compareTrees(f.t, "after the diff of "+j.id, readTree(f.t, copied), readTree(f.t, j.worktree, ".git"))
}

func (f *fleet) entriesOf(j *job) tautest.Records {
	return tautest.ParseRecords(f.t, f.box.Read(f.sessionOf(j)))
}

func (f *fleet) checkMessages(j *job) {
	var got []string
	for _, entry := range f.entriesOf(j).Of("message") {
		if entry.Text("message.role") == "user" {
			got = append(got, entry.Text("message.content.0.text"))
		}
	}
	want := append([]string{"Do " + j.id}, j.sent...)
	slices.Sort(got)
	if !slices.Equal(got, want) {
		f.t.Errorf("%s has the messages %q, and was sent %q", j.id, got, want)
	}
}

// isSumOfNeighbours reports whether some bills in a row add up to total.
func isSumOfNeighbours(total tautest.Usage, bills []tautest.Usage) bool {
	for first := range bills {
		var sum tautest.Usage
		for _, bill := range bills[first:] {
			sum.Input += bill.Input
			sum.Output += bill.Output
			if sum == total {
				return true
			}
		}
	}
	return false
}

// checkStats compares the totals with the model's bills for the replies that were saved.
func (f *fleet) checkStats() {
	var billed tautest.Usage
	compactions := 0
	for _, j := range f.jobs {
		saved := map[string]bool{}
		for _, entry := range f.entriesOf(j) {
			for _, mark := range billMarks.FindAllString(entry.Text("summary")+entry.Get("message").String(), -1) {
				saved[mark] = true
			}
		}
		for mark := range saved {
			billed.Input += j.bills[mark].Input
			billed.Output += j.bills[mark].Output
		}
		for _, entry := range f.entriesOf(j).Of("usage") { // of a summary that failed part of the way, so no mark is saved
			paid := tautest.Usage{Input: entry.Int("usage.input"), Output: entry.Int("usage.output")}
			if !isSumOfNeighbours(paid, j.summaries) {
				f.t.Errorf("the model billed %s nothing like %s", j.id, entry)
			}
			billed.Input += paid.Input
			billed.Output += paid.Output
		}
		compactions += len(f.entriesOf(j).Of("compaction"))
	}
	cost := costOf(billed)
	stats := tautest.Record(f.must("tau-session", "stats", "--json", f.sessionDir()))
	if stats.Int("tokens.input") != billed.Input || stats.Int("tokens.output") != billed.Output || math.Abs(stats.Float("cost")-cost) > 1e-9 {
		f.t.Errorf("the model billed %+v, $%v; the stats are %s", billed, cost, stats)
	}
	f.checkLedger(cost)
	if compactions == 0 {
		f.t.Error("no overflow led to a compaction")
	}
	f.t.Logf("%d compactions; $%.4f billed for the replies that were saved", compactions, cost)
}
