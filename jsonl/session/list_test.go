package session

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// folder holds three sessions, oldest first, and newer files that are none.
func folder(t *testing.T) string {
	dir := t.TempDir()
	header := func(id, cwd string) string { return strings.NewReplacer("s1", id, "/work", cwd).Replace(testHeader) }
	for i, file := range [][2]string{
		{"a.jsonl", lines(header("abc", "/one"), entryLine("model_change", "m", "", `"provider":"p","modelId":"m"`), said("hello", "m"),
			entryLine("message", "r", "hello", `"message":{"role":"assistant","usage":{"cost":{"total":2}}}`),
			entryLine("session_info", "n", "r", `"name":"Named"`))},
		{"b.jsonl", header("abcd", "/one")},
		{"c.jsonl", header("xyz", "/two")},
		{"notes.jsonl", "notes"}, {"empty.jsonl", ""}, {"backup.txt", header("txt", "/one")},
	} {
		path := filepath.Join(dir, file[0])
		ok(t, os.WriteFile(path, []byte(file[1]), 0o600))
		ok(t, os.Chtimes(path, time.Time{}, time.Unix(int64(1000+i), 0)))
	}
	ok(t, syscall.Mkfifo(filepath.Join(dir, "fifo.jsonl"), 0o600))
	return dir
}

func TestList(t *testing.T) {
	dir := folder(t)
	infos := must(List(dir, filepath.Join(dir, "missing")))
	if len(infos) != 3 || infos[0].ID != "xyz" || infos[1].ID != "abcd" {
		t.Fatalf("%+v", infos)
	}
	equal(t, "oldest", infos[2], Info{Path: filepath.Join(dir, "a.jsonl"), ID: "abc", Cwd: "/one", Name: "Named", FirstPrompt: "hello",
		Provider: "p", Model: "m", Created: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Modified: time.Unix(1000, 0).UTC(), MessageCount: 2, Cost: 2})
}

func TestFind(t *testing.T) {
	dir := folder(t)
	for id, want := range map[string]string{"abc": "a.jsonl", "abcd": "b.jsonl", "x": "c.jsonl"} {
		path, _, err := Find(id, dir)
		ok(t, err)
		equal(t, id, path, filepath.Join(dir, want))
	}
	for id, want := range map[string]error{"ab": ErrAmbiguous, "txt": ErrNotFound, "": ErrNotFound} {
		if _, _, err := Find(id, dir); !errors.Is(err, want) {
			t.Errorf("%q: %v", id, err)
		}
	}
}

func TestLatestSkipsOtherFiles(t *testing.T) {
	dir := folder(t)
	equal(t, "any directory", must(Latest(dir, "")), filepath.Join(dir, "c.jsonl"))
	equal(t, "one directory", must(Latest(dir, "/one/")), filepath.Join(dir, "b.jsonl"))
	if _, err := Latest(dir, "/three"); !errors.Is(err, ErrNotFound) {
		t.Error(err)
	}
}
