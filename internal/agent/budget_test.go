package agent

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"tau/internal/sys/fsutil"
	"tau/loop"
	"tau/test/assert"
)

func TestBudget(t *testing.T) {
	for _, test := range []struct {
		limits Limits
		turns  int // that it allows, at 25 cents each
		want   Limit
	}{
		{Limits{MaxTurns: 3}, 3, TurnLimit},
		{Limits{MaxCost: 0.5}, 2, CostLimit},
		{Limits{MaxCost: 0.6}, 3, CostLimit},
		{Limits{MaxTurns: 9, MaxCost: 0.01}, 1, CostLimit},
		{Limits{MaxTurns: 2, MaxCost: 0.5, MaxTotalCost: 1.5}, 2, TotalCostLimit},
		{Limits{MaxTotalCost: 1}, 0, TotalCostLimit},
		{Limits{}, 100, ""},
	} {
		b := budget{limits: test.limits, earlierCost: 1}
		for b.reached() == "" && b.turns < 100 {
			b.turns++
			b.cost += 0.25
		}
		if b.turns != test.turns || b.reached() != test.want {
			t.Errorf("%+v: %q after %d turns, want %q after %d", test.limits, b.reached(), b.turns, test.want, test.turns)
		}
	}
}

func TestASpentTotalNamesItsFlag(t *testing.T) {
	b := budget{limits: Limits{MaxTotalCost: 1}, earlierCost: 2}
	assert.Same(t, b.checkTotal().Error(), "the session has cost $2.00 already, and --max-total-cost is $1.00")
}

func testLedger(t testing.TB, content string) (l *Ledger, notes *[]string) {
	path := filepath.Join(t.TempDir(), "ledger.jsonl")
	assert.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	notes = new([]string)
	l, err := OpenLedger(path, func(text string) { *notes = append(*notes, text) })
	assert.NoError(t, err)
	return l, notes
}

func wantTotal(t *testing.T, l *Ledger, want float64) {
	t.Helper()
	total, err := l.Total()
	assert.NoError(t, err)
	assert.Equal(t, "the total", total, want)
}

func TestADamagedLineCostsOnlyThatLine(t *testing.T) {
	long := strings.Repeat(" ", 2*maxLedgerLine) + `{"cost":100}`
	l, notes := testLedger(t, "{\"cost\":1}\n{\"cost\":-5}\n{\"cost\":\"3\"}\n[7]\n{\"cost\":1e999}\n"+long+"\n{\"cost\":2}\n{\"cost\":5")
	wantTotal(t, l, 3)
	assert.NoError(t, l.add(ledgerLine{Cost: 4}))
	wantTotal(t, l, 7)
	assert.Same(t, len(*notes), 1)
	assert.Contains(t, (*notes)[0], "ledger.jsonl:2:")
}

func TestALedgerAsAnEditorSavesIt(t *testing.T) {
	l, notes := testLedger(t, "\uFEFF{\"cost\": 1}\r\n\r\n{ \"cost\" : 2 }")
	wantTotal(t, l, 3)
	assert.NoError(t, l.add(ledgerLine{Cost: 4}))
	wantTotal(t, l, 7)
	assert.Same(t, len(*notes), 0)
}

func TestALedgerIsReadFromWhereTheLastReadEnded(t *testing.T) {
	l, _ := testLedger(t, "{\"cost\":1}\n")
	wantTotal(t, l, 1)
	assert.NoError(t, os.WriteFile(l.path, []byte("{\"cost\":9}\n{\"cost\":2}\n"), 0o600))
	wantTotal(t, l, 3)
	assert.NoError(t, os.Truncate(l.path, 0))
	wantTotal(t, l, 0)
}

// holdLock locks a ledger until the test ends, as another program could.
func holdLock(t *testing.T, l *Ledger) {
	holder, err := os.Open(l.path)
	assert.NoError(t, err)
	t.Cleanup(func() { holder.Close() })
	assert.NoError(t, fsutil.Lock(holder, fsutil.Exclusive))
}

func TestTheWaitForALedgerHoldsUpNoCommand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, _ := testLedger(t, "")
		holdLock(t, l)
		h := start(t, func(c *Config, _ *Workspace) { c.Limits.Ledger = l }, say("Done"))
		h.submit(Input{Start: true, Message: loop.UserMessage("Go")})
		synctest.Wait() // until the run sleeps between its tries at the lock
		if h.mu.TryLock() {
			h.mu.Unlock()
		} else {
			t.Error("the run holds the agent's lock while it waits")
		}
		wantTotal(t, l, 0)
		<-h.settled
		wantTotal(t, l, 0.25)
	})
}

func TestWritersThatCannotGetTheLockLoseNothing(t *testing.T) {
	const writers, lines = 200, 3
	l, notes := testLedger(t, "")
	holdLock(t, l)
	var writing sync.WaitGroup
	for range writers {
		writing.Go(func() {
			for range lines {
				if err := l.add(ledgerLine{Session: strings.Repeat("s", 1000), Cost: 1}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writing.Wait()
	wantTotal(t, l, writers*lines)
	assert.Same(t, len(*notes), 0)
}

// FuzzLedger checks that the total does not depend on how much was there at an earlier read.
func FuzzLedger(f *testing.F) {
	f.Add("{\"cost\":1}\n{\"co", "st\":2}\nx\n{\"cost\":3}")
	f.Fuzz(func(t *testing.T, first, rest string) {
		whole, _ := testLedger(t, first+rest)
		want, err := whole.Total()
		assert.NoError(t, err)
		growing, _ := testLedger(t, first)
		_, err = growing.Total()
		assert.NoError(t, err)
		assert.NoError(t, os.WriteFile(growing.path, []byte(first+rest), 0o600))
		wantTotal(t, growing, want)
	})
}
