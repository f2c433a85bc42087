package changes

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tau/internal/changes"
	"tau/test/tautest"
)

func TestTheFileAloneWorksInAnotherClone(t *testing.T) {
	w := newRepository(t, numbers)
	w.sh("git clone -q . ../clone; echo draft >draft")
	w.run(edit("numbers", "\n20\n", "\ntwenty\n"), bash("git add -A; git commit -qm unpushed; echo two >a.txt"))
	w.run(bash("echo three >a.txt"))
	want := w.files()
	w.check(os.RemoveAll(w.root))
	w.Project = w.Dir + "/clone"
	w.root = w.Project

	dir, said := w.forkTo(w.leaf())
	w.same("the worktree", readTree(dir), want)
	w.has(w.must("git", "-C", dir, "status", "--short").Stdout, " M a.txt\n M numbers\n?? draft\n")
	w.restore(w.leaf())
	delete(want, "draft")
	w.same("restore", w.files(), want)

	w.session = strings.TrimSpace(said.Stdout)
	w.run(bash("echo four >a.txt"))
	w.has(w.diff().Stdout, "-one\n+four\n", "+twenty")
	w.has(w.Read(dir+"/a.txt"), "four")
}

func TestRestoreRefusesToLoseTheUsersChanges(t *testing.T) {
	w := newRepository(t, numbers+"; chmod 600 .gitignore")
	before := w.files()
	w.run(bash("echo two >a.txt; echo 41 >>numbers; echo new >new; mv .gitignore moved"))
	w.sh("echo mine >>a.txt")
	changed := w.files()

	for _, flags := range [][]string{nil, {"--dry-run"}} {
		result := w.restore(w.firstPrompt(), flags...)
		w.has(result.Stderr, "your own changes to a.txt;")
		w.same("after a refusal", w.files(), changed)
		if result.Code != 1 {
			t.Errorf("exit %d", result.Code)
		}
	}
	w.has(w.restore(w.firstPrompt(), "--dry-run", "--force").Stdout, "would remove new\n", "would restore numbers\n")
	w.has(w.restore(w.firstPrompt(), "--force").Stdout, "restored a.txt\n", "kept your version as a.txt.tau-kept\n")
	before["a.txt.tau-kept"] = changed["a.txt"]
	w.same("by force", w.files(), before)
	w.has(w.sh("ls -l .gitignore"), "-rw-------")
}

func TestAKilledRestoreRunsAgainToItsEnd(t *testing.T) {
	w := newRepository(t, "mkdir d; for i in $(seq 100 210); do echo $i >d/$i; done")
	before := w.files()
	w.run(bash("for f in d/*; do echo more >>$f; done; rm d/2*; mkdir d/200; echo x >d/200/x"))
	restore := w.Command("tau-session", "restore", w.session, "--at", w.firstPrompt())
	w.check(restore.Start())
	ended := make(chan error, 1)
	go func() { ended <- restore.Wait() }()
	for len(ended) == 0 && w.Read("d/100") != "100\n" {
		time.Sleep(100 * time.Microsecond)
	}
	restore.Process.Kill()
	<-ended
	if result := w.restore(w.firstPrompt()); result.Code != 0 {
		t.Fatalf("%+v", result)
	}
	w.same("restore", w.files(), before)
}

// forge appends a record that makes files out of nothing.
func (w *world) forge(files tree) {
	var items []string
	for path, file := range files {
		mode := map[byte]changes.Mode{'-': changes.Regular, '@': changes.Link}[file[0]]
		id := changes.BlobID([]byte(file[1:]), false)
		patch := changes.Compare(nil, []byte(file[1:]))
		items = append(items, fmt.Sprintf(`{"path":%q,"new":{"mode":%q,"id":%q},"patch":%q}`, path, mode, id, patch))
	}
	line := fmt.Sprintf(`{"type":"custom","id":"forged","parentId":%q,"timestamp":"2026-01-01T00:00:00.000Z",`+
		`"customType":"tau.changes","data":{"by":%q,"files":[%s]}}`, w.leaf(), changes.Agent, strings.Join(items, ","))
	w.Write(w.session, w.Read(w.session)+line+"\n")
}

func TestNoPathInASessionLeavesTheProject(t *testing.T) {
	w := newRepository(t, numbers+"; mkdir ../outside; ln -s ../outside out; ln -s .git inner")
	w.run()
	honest := w.Read(w.session)
	for _, files := range []tree{
		{"../outside/x": "-x"}, {w.Dir + "/outside/x": "-x"}, {"a/../../outside/x": "-x"},
		{".git/x": "-x"}, {".GIT/x": "-x"}, {"out/x": "-x"}, {"inner/x": "-x"},
		{"made": "@../outside", "made/x": "-x"},
	} {
		w.Write(w.session, honest)
		w.forge(files)
		if result := w.restore("forged"); result.Code == 0 {
			t.Errorf("%q: %+v", files, result)
		}
		worktree := w.Dir + "/worktree"
		if result := w.Run("tau-session", "fork", w.session, "--worktree", worktree); result.Code == 0 {
			t.Errorf("%q: %+v", files, result)
		}
		w.restore("forged", "--force")
		w.lacks(w.diff("--partial").Stdout, "../outside/x", ".git/")
		for _, path := range []string{w.Dir + "/outside/x", w.root + "/.git/x", worktree} {
			if _, err := os.Lstat(path); err == nil {
				t.Fatalf("%q made %s", files, path)
			}
		}
	}
}

func TestASessionDoesNotChooseTheDirectoryToRestore(t *testing.T) {
	w := newWorld(t)
	w.run(write("planted", "x"))
	w.sh("rm planted")
	w.Project = w.tempDir()
	w.has(w.restore(w.leaf()).Stderr, "the session worked in "+w.root)
	w.same("the session's directory", w.files(), tree{})
	w.restore(w.leaf(), "--cwd", w.root)
	w.same("with --cwd", w.files(), tree{"planted": "-x"})
}

func TestAnUntrackedSessionGivesAPartialDiff(t *testing.T) {
	w := newRepository(t, numbers)
	before := w.files()
	w.will(
		edit("numbers", "\n20\n", "\ntwenty\n"), edit("numbers", "absent", "never"), edit(w.root+"/numbers", "\n21\n", "\n"),
		write("new", "a\nb\n"), edit("new", "b", "c"),
	)
	w.must("tau", "-p", "--session", w.session, "Go on.")
	diff := w.partialDiff()
	w.has(diff.Stderr, "partial")
	w.same("the patch", w.applyIn(w.lay(before), diff.Stdout), w.files())
	w.has(w.restore(w.leaf()).Stderr, "did not track")

	w.run(write("later", "x\n"))
	diff = w.partialDiff()
	w.has(diff.Stderr, "some runs were not tracked")
	w.same("with a tracked run", w.applyIn(w.lay(before), diff.Stdout), w.files())
}

func TestACommandOfAnUntrackedRunIsNoted(t *testing.T) {
	w := newRepository(t, numbers)
	w.run(bash("true"))
	w.lacks(w.diff().Stderr, "partial")
	w.will(bash("echo two >a.txt; false"))
	w.must("tau", "-p", "--session", w.session, "Go on.")
	w.has(w.partialDiff().Stderr, "some runs were not tracked")
	w.has(w.wantRestore(1, w.firstPrompt()).Stderr, "some runs were not tracked")
	_, said := w.forkTo(w.leaf())
	w.has(said.Stderr, "is not known")
}

func TestPisSessionsGiveAPartialDiff(t *testing.T) {
	paths, _ := filepath.Glob(tautest.Corpus(t, "sessions", "pi-v1", "*.jsonl"))
	if len(paths) == 0 {
		t.Fatal("no sessions")
	}
	w := newWorld(t)
	for _, w.session = range paths {
		diff := w.partialDiff()
		w.has(diff.Stderr, "partial")
		if result := w.Pipe(diff.Stdout, "git", "apply", "--stat"); result.Code != 0 {
			t.Errorf("%s: %s", w.session, result.Stderr)
		}
	}
}

func TestAFileThatPiWroteAndEditedIsWhole(t *testing.T) {
	w := newWorld(t)
	w.session = tautest.Corpus(t, "sessions", "pi-v1", "before-compaction.jsonl") // the diff of one such edit is wrong
	const path = "packages/coding-agent/src/cli/args.ts"
	files := w.applyIn(w.tempDir(), w.partialDiff().Stdout, "--include="+path)
	w.has(files[path], "import { APP_NAME, CONFIG_DIR_NAME, ENV_AGENT_DIR }")
}

func TestUndoOverRPC(t *testing.T) {
	w := newRepository(t, numbers)
	tau := w.rpc()
	w.will(edit("numbers", "\n20\n", "\ntwenty\n"))
	tau.Prompt("First")
	w.sh("echo mine >>numbers")
	between := w.files()
	w.will(bash("echo two >a.txt"))
	tau.Prompt("Second")
	end := w.leaf()
	second := w.ids("user")[1]

	data := tau.Must("get_changes", "restoreTo", second)
	if got := fmt.Sprint(data.List("files").Texts("path"), data.Get("restore")); got != `[a.txt numbers] {"restored":["a.txt"],"undoId":"`+end+`"}` {
		t.Error(got)
	}
	w.has(data.List("files")[0].String(), `"entryIds":["`+w.ids("toolResult")[1]+`"]`, `+two\n`)
	w.lacks(tau.Must("get_changes", "fromId", second, "stat", true).String(), "numbers", "patch")
	w.has(tau.Call("get_changes", "entryId", "nope").Text("error"), `field "entryId"`)

	// The user's later change to a file of the first prompt is not the undo's concern.
	w.sh("echo later >>numbers; echo mine >a.txt")
	between["numbers"] += "later\n"
	w.has(tau.Call("navigate_tree", "entryId", second, "restoreFiles", true).Text("error"), "a.txt; force")
	if w.leaf() != end {
		t.Error("the leaf moved")
	}
	w.sh("echo two >a.txt")
	data = tau.Must("navigate_tree", "entryId", second, "restoreFiles", true)
	w.has(data.String(), `"editorText":"Second"`, `"restored":["a.txt"]`)
	w.same("undo", w.files(), between)

	tau.Must("navigate_tree", "entryId", end, "restoreFiles", true)
	w.has(w.Read("a.txt"), "two")
	data = tau.Must("fork", "entryId", w.firstPrompt(), "restoreFiles", true, "force", true)
	w.has(data.String(), `"kept":["numbers.tau-kept"]`)
	w.has(w.sh("git status --short"), "?? numbers.tau-kept\n")
	w.lacks(w.sh("git status --short"), " M ")
}
