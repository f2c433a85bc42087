package changes

import (
	"os"
	"testing"
)

func TestASparseCheckoutIsNoDeletion(t *testing.T) {
	w := newRepository(t, "mkdir in out; echo a >in/a; echo b >out/b")
	w.sh("git sparse-checkout set in")
	w.run(bash("echo c >>in/a"), bash("true"))
	w.lacks(w.Read(w.session), "out/b")
	w.has(w.diff().Stdout, "+c")
}

func TestWhatGitIsToldToOverlookIsStillSeen(t *testing.T) {
	w := newRepository(t, numbers)
	before := w.files()
	w.run(bash("git update-index --assume-unchanged a.txt; echo two >a.txt; git rm -q --cached numbers"))
	w.roundTrip(before)
}

func TestARepositoryThatBreaksFailsNoRun(t *testing.T) {
	w := newRepository(t, numbers)
	before := w.files()
	result := w.run(bash("mv .git ../away; echo two >a.txt"), write("new", "x\n"))
	w.has(result.Stderr, "may be missing from the session")
	w.has(w.diff().Stderr, "may be partial")

	w.sh("mv ../away .git")
	w.run()
	w.lacks(w.diff().Stderr, "partial")
	w.roundTrip(before)
}

func TestGitsVariablesDoNotMisleadTracking(t *testing.T) {
	w := newRepository(t, numbers)
	env := w.Env
	w.Env = append(env[:len(env):len(env)], "GIT_DIR=/nowhere", "GIT_INDEX_FILE="+w.Dir+"/index")
	w.run(bash("echo two >a.txt"))
	w.has(w.diff().Stdout, "-one\n+two\n")
}

func TestAnUnreadableFileIsNamed(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root reads everything")
	}
	w := newRepository(t, numbers)
	w.run(bash("echo x >locked; chmod 0 locked"))
	w.has(w.diff().Stderr, "locked: not kept, as it could not be read.")
}

func TestAWorktreeNeedsAnEmptyPlaceAndItsBase(t *testing.T) {
	w := newRepository(t, numbers)
	w.run(bash("echo two >a.txt"))
	w.Write(w.Dir+"/full/mine", "mine")
	w.has(w.Run("tau-session", "fork", w.session, "--worktree", w.Dir+"/full").Stderr, "already exists")
	w.same("the folder", readTree(w.Dir+"/full"), tree{"mine": "-mine"})

	w.has(w.Run("tau-session", "fork", w.session, "--worktree", w.Dir+"/new", "-o", w.session).Stderr, "exists")
	w.lacks(w.sh("git worktree list; ls .."), "new")

	w.sh("rm -rf .git; git init -q")
	w.has(w.Run("tau-session", "fork", w.session, "--worktree", w.Dir+"/new").Stderr, "needs the base commit")
}

func TestADamagedRecordIsNamedAndStopsARestore(t *testing.T) {
	w := newRepository(t, numbers)
	w.run(bash("echo two >a.txt"), bash("echo 41 >>numbers"))
	w.sh(`sed -i.log 's/"path":"a.txt"/"path":7/' ` + w.session)
	diff := w.diff()
	w.has(diff.Stdout, "+41")
	w.has(diff.Stderr, "cannot be read")
	w.has(w.restore(w.firstPrompt()).Stderr, "cannot be read")
	w.has(w.Read("numbers"), "41")
}
