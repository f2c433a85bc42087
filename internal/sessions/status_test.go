package sessions

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"tau/jsonl/session"
)

// entries are the bodies of entries, by the word that stands for each in a test.
var entries = map[string]string{
	"user":     `"message","message":{"role":"user","content":"Hi"}`,
	"reply":    `"message","message":{"role":"assistant","content":[{"type":"text","text":"Hi"}],"stopReason":"stop"}`,
	"call":     `"message","message":{"role":"assistant","content":[{"type":"toolCall","id":"c"}],"stopReason":"toolUse"}`,
	"error":    `"message","message":{"role":"assistant","stopReason":"error","errorMessage":"401"}`,
	"aborted":  `"message","message":{"role":"assistant","stopReason":"aborted","errorMessage":"Request was aborted"}`,
	"length":   `"message","message":{"role":"assistant","stopReason":"length"}`,
	"result":   `"message","message":{"role":"toolResult","toolName":"bash","details":{"result":1}}`,
	"answer":   `"message","message":{"role":"toolResult","toolName":"answer","details":{"result":null}}`,
	"refused":  `"message","message":{"role":"toolResult","toolName":"answer","isError":true,"details":{"result":1}}`,
	"shell":    `"message","message":{"role":"bashExecution","command":"ls"}`,
	"remark":   `"custom_message","customType":"tau.remark","content":"Go on"`,
	"name":     `"session_info","name":"N"`,
	"compact":  `"compaction","summary":"S"`,
	"drop":     `"context_edit","targetId":"1","replacement":null`,
	"limit":    `"custom","customType":"tau.outcome","data":{"outcome":"limit","limit":"max-turns"}`,
	"done":     `"custom","customType":"tau.outcome","data":{"outcome":"done"}`,
	"typed":    `"custom","customType":"tau.answer","data":{"result":7}`,
	"pending":  `"custom","customType":"tau.check","data":{"round":1}`,
	"passed":   `"custom","customType":"tau.check","data":{"round":1,"passed":true}`,
	"nonsense": `"custom","customType":"tau.outcome","data":{"outcome":"running"}`,
}

func write(t *testing.T, words string) (path string) {
	text := `{"type":"session","version":3,"id":"s"}` + "\n"
	parent := "null"
	for i, word := range strings.Fields(words) {
		text += fmt.Sprintf(`{"id":"%d","parentId":%s,"type":%s}`+"\n", i, parent, entries[word])
		parent = fmt.Sprintf(`"%d"`, i)
	}
	path = filepath.Join(t.TempDir(), "s.jsonl")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func onlyRow(t *testing.T, path string) Row {
	rows, err := List(filepath.Dir(path))
	if len(rows) != 1 || err != nil {
		t.Fatalf("got %v and %v", rows, err)
	}
	return rows[0]
}

func TestEntriesTellTheStatus(t *testing.T) {
	for words, want := range map[string]string{
		"":                                "interrupted",
		"user":                            "interrupted",
		"user call":                       "interrupted",
		"user call result":                "interrupted",
		"user reply user":                 "interrupted",
		"user reply compact shell name":   "done",
		"user error":                      "failed: 401",
		"user error drop":                 "interrupted",
		"user error drop reply":           "done",
		"user reply remark":               "interrupted",
		"user reply remark limit":         "limit: max-turns",
		"user aborted":                    "aborted",
		"user length":                     "failed: " + CutOff,
		"user call answer result":         "done null",
		"user call answer done":           "done null",
		"user call refused":               "interrupted",
		"user call answer user":           "interrupted",
		"user call result limit name":     "limit: max-turns",
		"user call limit result":          "interrupted",
		"user call result limit reply":    "done",
		"user reply limit user":           "interrupted",
		"user call result limit done":     "done",
		"user typed reply":                "done 7",
		"user pending typed reply":        "interrupted",
		"user pending typed reply passed": "done 7",
		"user reply nonsense":             "done",
	} {
		row := onlyRow(t, write(t, words))
		if got := strings.TrimSpace(row.Status.String() + " " + string(row.Result)); got != want {
			t.Errorf("%s: got %s, want %s", words, got, want)
		}
	}
}

func TestAHeldSessionIsRunning(t *testing.T) {
	path := write(t, "user error")
	s, err := session.Open(path, session.Header{}, "")
	if err != nil {
		t.Fatal(err)
	}
	row := onlyRow(t, path)
	if row.Status.String() != "running" || runtime.GOOS == "linux" && row.PID != os.Getpid() {
		t.Errorf("got %s and the pid %d", row.Status, row.PID)
	}
	s.Close()
	if row := onlyRow(t, path); row.State != Failed || row.PID != 0 {
		t.Errorf("after Close got %s and the pid %d", row.Status, row.PID)
	}
}

func TestProbingNeverKeepsAWriterOut(t *testing.T) {
	path := write(t, "user reply")
	var finished atomic.Bool
	var probes sync.WaitGroup
	for range 2 {
		probes.Go(func() {
			for !finished.Load() {
				IsHeld(path)
			}
		})
	}
	defer probes.Wait()
	defer finished.Store(true)
	for range 10 {
		s, err := session.Open(path, session.Header{}, "")
		if err != nil {
			t.Fatal(err)
		}
		s.Close()
	}
}
