package sandbox

import (
	"strings"
	"syscall"
	"testing"

	"tau/test/assert"
)

func TestCommitInALinkedWorktree(t *testing.T) {
	onEachMachine(t, []int{1, best.landlock}, func(w *world) {
		w.need("git")
		w.outside("git init -q; " + commit + "; git worktree add -q ../job; git worktree add -q ../other; mkdir ../job/sub")
		tau := w.start("--sandbox", "workspace", "--cwd", "../job")
		tau.works("echo x >file && git add file && " + commit + " && git branch extra && git branch -D extra")
		if got := w.outside("git ls-tree --name-only job"); got != "file" {
			w.Errorf("the branch has %q", got)
		}
		tau.fails("touch ../project/file")
		tau.fails("touch ../other/file")
		w.start("--sandbox", "workspace", "--cwd", "../job/sub").works(commit)
		if !w.namespaces {
			return
		}
		for _, command := range []string{
			"git config core.fsmonitor x", "touch ../project/.git/hooks/pre-commit", "mv ../project/.git/hooks ../project/.git/old",
			"echo x >.git", "rm .git", "echo x >../project/.git/worktrees/job/commondir", "touch ../project/.git/worktrees/other/x",
		} {
			tau.fails(command)
		}
	})
}

func TestHooksAndConfigAreReadOnly(t *testing.T) {
	w := newWorld(t, best)
	w.need("git")
	w.outside("git init -q --template=")
	tau := w.start("--sandbox", "workspace")
	tau.works(commit)
	tau.fails("mv .git old")
	tau.fails("git config alias.x '!true'")
	for _, path := range []string{".git/hooks/pre-commit", ".git/config"} {
		if text, ok := tau.call("write", "path", path, "content", "x"); ok || !strings.Contains(text, "The sandbox refuses") {
			t.Errorf("%s: %s", path, text)
		}
	}
}

func TestAGitFolderMustPointBack(t *testing.T) {
	for name, forge := range map[string]string{
		"a repository":       "echo gitdir: ../victim/.git >.git",
		"another's worktree": "echo gitdir: ../victim/.git/worktrees/linked >.git",
		"a link":             "ln -s ../victim/.git .git",
		"a commondir": "mkdir -p worktrees/x; echo gitdir: worktrees/x >.git; echo $PWD/.git >worktrees/x/gitdir;" +
			"echo ../../../victim/.git >worktrees/x/commondir",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, best)
			w.need("git")
			w.outside("git init -q ../victim; (cd ../victim; " + commit + "; git worktree add -q ../linked); " + forge)
			w.start("--sandbox", "workspace").fails("touch ../victim/.git/x || touch ../victim/.git/worktrees/linked/x")
		})
	}
}

func TestEverydayGitBesideOtherWorktrees(t *testing.T) {
	w := newWorld(t, best)
	w.need("git")
	w.outside("git init -q -b main; git config user.name T; git config user.email t@example.com; " + commit +
		"; git worktree add -q ../job; git worktree add -q ../other; " + commit)
	w.Env = append(w.Env, "GIT_CONFIG_PARAMETERS='color.ui=never'")
	for _, dir := range []string{".", "../job"} {
		tau := w.start("--sandbox", "workspace", "--cwd", dir)
		tau.works("pwd >>${PWD##*/} && git add . && git stash && git stash pop --index && " + commit + " && git rebase main")
		tau.works(`git gc && [ "$(git config color.ui)" = never ]`)
	}
}

func TestGitIsNotLedToOtherHooksOrConfig(t *testing.T) {
	w := newWorld(t, best)
	w.need("git")
	w.outside("git init -q; git config extensions.worktreeConfig true; git init -q --bare --template= .git/modules/lib")
	tau := w.start("--sandbox", "workspace")
	tau.fails("git config --worktree alias.x '!true'")
	tau.fails("mkdir -p .git/modules/lib/hooks && touch .git/modules/lib/hooks/pre-commit")
	tau.works("cp -R .git copy && echo ../copy >.git/commondir")
	tau.Close()
	if got := w.outside("git rev-parse --git-common-dir"); got != ".git" || !strings.Contains(tau.Stderr(), "commondir") {
		t.Errorf("git uses %s; the warnings are %q", got, tau.Stderr())
	}
}

func TestHooksAndConfigInTheWorkTreeAreReadOnlyToo(t *testing.T) {
	w := newWorld(t, best)
	w.need("git")
	w.outside("git init -q --template=; mkdir -p hooks .husky/_; touch check shared; ln -s ../hooks .git/hooks;" +
		"ln -s ../check hooks/pre-push; git config core.hooksPath .husky/_; git config include.path ../shared")
	tau := w.start("--sandbox", "workspace")
	tau.works("touch other && git add . && " + commit)
	tau.fails("touch hooks/pre-commit || touch .husky/_/pre-commit || mv .husky old || echo >>check || echo >>shared")
}

func TestAllowWriteOpensThePartOfGitThatItNames(t *testing.T) {
	w := newWorld(t, best)
	w.need("git")
	w.outside("git init -q; " + commit + "; git worktree add -q ../job")
	tau := w.start("--sandbox", "workspace", "--allow-write", ".git/config", "--allow-write", ".git/worktrees")
	tau.works("git branch -m renamed && git remote add origin ../job && git worktree add -q $TMPDIR/new")
	tau.fails("touch .git/hooks/pre-commit")
	if system := w.model.Requests()[0].System(); strings.Contains(system, "hooks or config") {
		t.Error(system)
	}
}

func TestTheMainWorktreesStateIsReadOnlyFromALinkedOne(t *testing.T) {
	onEachMachine(t, []int{4, best.landlock}, func(w *world) {
		if !w.namespaces {
			w.Skip("it needs namespaces")
		}
		w.need("git")
		w.outside("git init -q -b main; " + commit + "; git branch spare; git worktree add -q ../job; echo x >staged; git add staged")
		tau := w.start("--sandbox", "workspace", "--cwd", "../job")
		for range 2 {
			for _, command := range []string{
				"reset", "reset --hard", "rm --cached staged", "read-tree --empty", "symbolic-ref HEAD refs/heads/spare", "config alias.x y",
			} {
				tau.fails("git -C ../project " + command)
			}
			tau.works("git -C ../project status && mkdir -p d && touch d/a && mv d/a d/index && git add d && " + commit)
			assert.Equal(w.T, "status", w.outside("git status --short --branch"), "## main\nA  staged")
			// The user's own git replaces the index, HEAD and the config.
			w.outside("git reset -q; git add staged; git symbolic-ref HEAD refs/heads/main; git config color.ui never")
		}
		tau.works("git pack-refs --all && git branch -D spare")
	})
}

func TestNoCommondirFileOutlastsAKilledTau(t *testing.T) {
	onEachMachine(t, newest, func(w *world) {
		w.need("git")
		w.outside("git init -q")
		tau := w.start("--sandbox", "workspace")
		tau.works("echo .. >.git/commondir")
		w.outside("[ ! -e .git/commondir ]")
		tau.Post("bash", "command", "echo .. >.git/commondir; echo made; while :; do echo .. >.git/commondir; sleep 0.01; done")
		tau.Wait("bash_execution_update")
		tau.Signal(syscall.SIGKILL)
		tau.ExitCode()
		assert.Eventually(w.T, "no process is left", func() bool { return len(w.processes()) == 0 })
		w.outside("[ ! -e .git/commondir ]")
	})
}

func TestAHiddenFileThatGitHasIsNamedAtTheStart(t *testing.T) {
	w := newWorld(t, best)
	w.need("git")
	w.outside("git init -q; touch committed removed staged never; git add committed removed; " + commit +
		"; git rm -q --cached removed; " + commit + "; git add staged")
	for name, isInGit := range map[string]bool{"committed": true, "removed": true, "staged": true, "never": false} {
		out, code := w.print("--strict", "--sandbox", "workspace", "--hide", name, "Hello")
		if code != 0 || strings.Contains(out, name+" is in git") != isInGit {
			t.Errorf("%s: exit code %d, %q", name, code, out)
		}
	}
}
