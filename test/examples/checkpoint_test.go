//go:build external

package examples_test

import (
	"strings"
	"testing"

	"tau/internal/tautest"
)

func shell(t *testing.T, s *tautest.Sandbox, script string) string {
	t.Helper()
	result := s.Run("sh", "-ec", script)
	if result.Code != 0 {
		t.Fatalf("%s: %s", script, result.Stderr)
	}
	return result.Stdout
}

func TestCheckpointsEachTurnAndLeavesTheUsersWork(t *testing.T) {
	s := tautest.NewSandbox(t, tautest.Script(t, bash("echo one >file"), bash("true"), bash("echo two >file; touch new ignored"), done))
	shell(t, s, `git init -q; echo ignored >.gitignore; git add .; git -c user.name=u -c user.email=u@localhost commit -qm first
		echo staged >file; git add file; echo unstaged >file`)
	const theirs = "cksum .git/index .git/HEAD; git for-each-ref refs/heads refs/stash; git reflog"
	before := shell(t, s, theirs)

	tau := s.RPC("-e", example("checkpoint.py"))
	want(t, tau.Prompt("Edit\nit").Of("extension_error"), tautest.Records(nil))
	want(t, shell(t, s, theirs), before)
	var files []string
	for _, commit := range tau.Must("get_entries").List("entries").Of("custom").Texts("data.commit") {
		files = append(files, shell(t, s, "git show "+commit+":file"))
	}
	want(t, files, []string{"unstaged\n", "one\n", "two\n"})
	want(t, shell(t, s, "git ls-tree --name-only refs/tau/checkpoints"), ".gitignore\nfile\nnew\n")

	tau.Must("prompt", "message", "/checkpoints")
	list := strings.Split(tau.Wait("extension_ui_request").Text("message"), "\n")
	want(t, len(list), 3)
	want(t, strings.HasSuffix(list[0], ": Before turn 4 of 'Edit it'"), true)
}

func TestCheckpointOutsideARepositoryAndBeforeItsFirstCommit(t *testing.T) {
	s := tautest.NewSandbox(t, tautest.Script(t, done, done))
	s.Write("sub/file", "text")
	s.Env = append(s.Env, "GIT_CEILING_DIRECTORIES="+s.Dir)
	for _, setUp := range []string{"true", "git init -q"} {
		shell(t, s, setUp)
		want(t, s.Run("tau", "-e", example("checkpoint.py"), "--cwd", "sub", "-p", "Hi"), tautest.Result{Stdout: "Done.\n"})
	}
	want(t, shell(t, s, "git show refs/tau/checkpoints:sub/file; git ls-files"), "text")
}
