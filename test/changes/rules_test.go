package changes

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"tau/test/assert"
	"tau/test/tautest"
)

// undo takes back the last prompt as the terminal does, and returns the response.
func (w *world) undo(tau *tautest.Client) tautest.Record {
	prompts := w.ids("user")
	return tau.Call("navigate_tree", "entryId", prompts[len(prompts)-1], "restoreFiles", true)
}

func TestWhatTheUserSavesWhileTheModelThinksSurvivesAnUndo(t *testing.T) {
	w := newRepository(t, numbers)
	want := w.files()
	w.willAfter("echo mine >notes.md", bash("ls"))
	w.willAfter("echo mine >>a.txt; echo mine >draft", bash("git checkout -q a.txt; rm draft; echo made >made"))
	w.willAfter("echo mine >>numbers", edit("numbers", "\n20\n", "\ntwenty\n"))
	w.willAfter("echo mine >late", tautest.Say("Done."))
	tau := w.rpc()
	tau.Prompt("Go on.")
	w.lacks(w.diff().Stdout, "notes.md", "late", "+mine")
	dir, _ := w.forkTo(w.leaf())
	w.same("the worktree of the run's end", readTree(dir), w.files())

	w.has(w.undo(tau).String(), `"deleted":["made"]`)
	for _, path := range []string{"notes.md", "a.txt", "draft", "numbers", "late"} {
		want[path] = cmp.Or(want[path], "-") + "mine\n"
	}
	w.same("undo", w.files(), want)
}

func TestTheUsersWorkIsStillAConflictUnderAnotherName(t *testing.T) {
	w := newRepository(t, numbers)
	w.will(write("draft", "the agent's\n"))
	w.willAfter("echo mine >>draft", bash("mv draft final; echo more >>final"))
	w.run()
	w.has(w.wantRestore(1, w.firstPrompt()).Stderr, "your own changes to final")
}

func TestWhatIsFoundAfterAKillIsUncertain(t *testing.T) {
	w := newRepository(t, numbers)
	before := w.files()
	w.killDuring("rm a.txt")
	w.has(w.partialDiff().Stderr, "killed")
	w.has(w.wantRestore(1, w.firstPrompt()).Stderr, "killed")

	w.sh("echo mine >work; git add work; git commit -qm mine")
	tau := w.rpc()
	tau.Prompt("Go on.")
	diff := w.partialDiff()
	w.has(diff.Stderr, "after a kill", "a.txt, work: it changed outside the agent's calls")
	w.same("the patch", w.applyIn(w.lay(before), diff.Stdout), w.files())
	w.has(tau.Must("get_changes", "restoreTo", w.firstPrompt()).String(), `"partial":true,"notes"`, `"uncertain":true`, `"uncertain":["a.txt","work"],"partial":true`)
	w.has(w.page(), "partial: not exact", "added, uncertain")

	w.has(w.wantRestore(1, w.firstPrompt()).Stderr, "may lose your own changes to a.txt, work")
	w.has(w.Read("work"), "mine")
	w.wantRestore(1, w.firstPrompt(), "--force")
	before["work.tau-kept"] = "-mine\n"
	w.same("by force", w.files(), before)
}

func TestAKillThatChangedNothingLeavesTheDiffExact(t *testing.T) {
	w := newRepository(t, numbers)
	before := w.files()
	w.killDuring("true")
	w.run(bash("echo two >a.txt"))
	w.roundTrip(before)
}

func TestAKilledRunThatIsResumedUntrackedIsNotExact(t *testing.T) {
	w := newRepository(t, numbers)
	w.killDuring("rm a.txt")
	w.must("tau", "-p", "--session", w.session, "Go on.")
	w.run()
	w.has(w.partialDiff().Stderr, "not tracked")
}

// job returns a call that starts a background job, and a script that lets the job run its command and waits for its end.
func (w *world) job(command string) (start tautest.Reply, finish string) {
	dir := w.tempDir()
	w.check(syscall.Mkfifo(dir+"/go", 0o600))
	start = bash(fmt.Sprintf("(read x <%s/go; %s) >/dev/null 2>&1 & echo $! >%[1]s/pid", dir, command))
	return start, fmt.Sprintf(`echo >%s/go; read pid <%[1]s/pid; while kill -0 $pid 2>/dev/null; do sleep 0.05; done`, dir)
}

func TestAChangeWhileABackgroundJobRunsIsUncertain(t *testing.T) {
	w := newRepository(t, numbers)
	start, finish := w.job("echo built >built")
	w.will(start, bash("echo two >a.txt"))
	w.willAfter(finish, bash("true"))
	w.willAfter("echo mine >notes", tautest.Say("Done."))
	w.run()
	diff := w.diff()
	w.has(diff.Stdout, "+built", "+two")
	w.lacks(diff.Stdout, "mine")
	w.has(diff.Stderr, ": built: it changed outside the agent's calls")
	w.has(w.wantRestore(1, w.firstPrompt()).Stderr, "your own changes to built;")
	w.has(w.wantRestore(0, w.firstPrompt(), "--force").Stdout, "built.tau-kept")
}

func TestBetweenRunsAChangeIsTheUsersEvenWithAJob(t *testing.T) {
	w := newRepository(t, numbers)
	w.will(bash("sleep 600 >/dev/null 2>&1 &"))
	tau := w.rpc()
	tau.Prompt("Go on.")
	w.sh("echo mine >notes")
	w.willAfter("echo whose >unclear", tautest.Say("Done."))
	tau.Prompt("Go on.")
	patch := w.diff().Stdout
	w.has(patch, "+whose")
	w.lacks(patch, "mine")
}

func TestARestoreDoesNotOverwriteTheCopyThatItKeeps(t *testing.T) {
	w := newRepository(t, numbers+"; echo earlier >a.txt.tau-kept")
	want := w.files()
	w.run(bash("echo two >a.txt; rm a.txt.tau-kept"))
	w.sh("echo mine >a.txt")
	w.wantRestore(0, w.firstPrompt(), "--force")
	want["a.txt.tau-kept-2"] = "-mine\n"
	w.same("by force", w.files(), want)
}

func TestARestoreSaysHowToTakeItBack(t *testing.T) {
	w := newRepository(t, numbers)
	w.Env = append(w.Env, "PATH="+filepath.Dir(tautest.Binary(t, "tau-session"))+":"+os.Getenv("PATH"))
	w.session = w.Dir + "/it's a session.jsonl"
	w.run(bash("echo two >a.txt; echo saved meanwhile >notes"))
	w.run(bash("echo three >a.txt; rm numbers"))
	for _, at := range []string{w.ids("user")[1], w.firstPrompt()} {
		before := w.files()
		said := w.wantRestore(0, at).Stdout
		_, command, _ := strings.Cut(said, "to take this back: ")
		w.sh(command)
		w.same(command, w.files(), before)
		w.wantRestore(0, at)
		if at == w.firstPrompt() {
			w.has(said, "removed notes\n")
		}
	}
}

const secrets = `printf '%s\n' /config/secrets.yml .env /keys/ '*.bak' >.gitignore; mkdir config keys; echo app >config/app.yml
	echo PRIVATE1 >config/secrets.yml; echo PRIVATE2 >.env; echo PRIVATE3 >keys/id; seq 9 >a`

func TestAFileThatWasIgnoredStaysPrivate(t *testing.T) {
	for _, command := range []string{
		"git mv config settings",
		"git mv config settings; sed -i.bak s/PRIVATE/PRIVATE-new/ settings/secrets.yml",
		"mv .env env.txt; echo more >>env.txt",
		"mv keys/id id; mv keys public",
		"mv keys public",
		"rm .gitignore; sed -i.old s/PRIVATE/PRIVATE-new/ .env",
		"git add -f .env keys; git commit -qm oops",
	} {
		for _, how := range []string{"by the agent", "in a kill", "by the user between processes"} {
			t.Run(command+" "+how, func(t *testing.T) {
				w := newRepository(t, secrets)
				script := "sh " + w.Write(w.Dir+"/script", command)
				switch how {
				case "by the agent":
					w.run(bash(script))
				case "in a kill":
					w.killDuring(script)
				default:
					w.run()
					w.sh(script)
				}
				const find = "grep -rl PRIVATE . --exclude-dir=.git | sort"
				private := w.sh(find)
				w.run(bash("echo 10 >>a; for f in $(" + strings.Replace(find, "PRIVATE", "PRIV", 1) + "); do echo more >>$f; done"))
				patch := w.diff("--partial").Stdout
				w.has(patch, "+10")
				w.lacks(w.Read(w.session)+patch+w.page(), "PRIVATE")
				w.restore(w.firstPrompt(), "--force")
				assert.Equal(t, "the private files", w.sh(find), private)
			})
		}
	}
}

func TestALargeFolderThatIsNoLongerIgnoredStaysPrivateAndCostsLittle(t *testing.T) {
	w := newRepository(t, secrets+"; yes PRIVATE | head -3000 | (cd keys; split -l 1 -a 3)")
	w.run(bash("mv keys public"))
	w.run(bash("mv public/id id; mv public elsewhere; echo 10 >>a"))
	assert.Equal(t, "files", strings.Count(w.diff().Stdout, "diff --git"), 1)
	if session := w.Read(w.session); len(session) > 80_000 || strings.Contains(session, "PRIVATE") {
		t.Errorf("the session has %d bytes, or a private file", len(session))
	}
}

func TestAFileThatIsIgnoredAgainIsStillRecognized(t *testing.T) {
	w := newRepository(t, secrets)
	w.run(bash(": >.gitignore; touch config; sleep 0.1"), bash("git checkout -q .gitignore"), bash("mv config settings"))
	w.lacks(w.Read(w.session), "PRIVATE")
}

func TestAnIgnoredFileThatReplacesATrackedOneIsNotRecorded(t *testing.T) {
	w := newRepository(t, secrets)
	w.run(bash("mv .env a"), bash("echo more >>a"), write("a", "replaced\n"))
	w.has(w.partialDiff().Stderr, "a: not kept, as it came from a file that git ignored")
	w.lacks(strings.Join(w.entries().Of("custom").Texts("data.files.0.patch"), "")+w.page(), "PRIVATE")
}

// wantKeptOut has the agent change each file that holds a secret. It checks that diff gives the
// reason, that nothing shows the secret, and that a restore leaves those files in place.
func (w *world) wantKeptOut(secret, reason string) {
	w.t.Helper()
	find := "grep -rl " + secret[:4] + " . --exclude-dir=.git | sort" // the whole secret would be saved with the command
	private := w.sh(find)
	w.run(bash("for f in $(" + find + "); do echo more >>$f; done"))
	diff := w.partialDiff()
	w.has(diff.Stderr, reason)
	w.lacks(w.Read(w.session)+diff.Stdout+w.page(), secret)
	w.wantRestore(1, w.firstPrompt())
	assert.Equal(w.t, "the files that hold it", w.sh(find), private)
}

func TestACopyOfAnIgnoredFileIsNamedAndNotKept(t *testing.T) {
	for _, commands := range [][]string{
		{"cp .env copy"},
		{"cp .env copy; echo new >.env", "echo more >>copy"},
		{"cp -r keys copy", "cp copy/id copy/second"},
		{"cat .env >a"},
		{"echo more >>.env", "cp .env copy"},
		{"git stash -aq", "git stash pop -q; mv .env copy"},
	} {
		t.Run(strings.Join(commands, "; "), func(t *testing.T) {
			w := newRepository(t, secrets)
			for i, command := range commands {
				w.will(bash("sh " + w.Write(fmt.Sprint(w.Dir, "/script", i), command)))
			}
			w.run()
			w.wantKeptOut("PRIVATE", "not kept, as it came from a file that git ignored")
		})
	}
}

func TestASecretThatACommandTakesFromAnIgnoredFileIsNotKept(t *testing.T) {
	const setUp = "echo .env >.gitignore; seq 9 >a; printf 'PORT=80\\nDB_PASSWORD=Kp9xW2mQ7v\\n' >.env"
	for _, command := range []string{
		"grep DB_ .env >part", "sed s/80/81/ .env >prod", "cp .env copy; echo more >>copy", "cat .env >>a",
		". ./.env; echo \"connect('$DB_PASSWORD')\" >db.py",
	} {
		t.Run(command, func(t *testing.T) {
			w := newRepository(t, setUp)
			w.run(bash(command))
			w.wantKeptOut("Kp9xW2mQ7v", "not kept, as it holds a secret from a file that git ignores")
		})
	}
	for _, c := range []struct{ name, command, between string }{
		{"after the ignored file is removed", "grep DB_ .env >part", "rm .env"},
		{"after the user changes both files", "grep DB_ .env >part", "echo DB_PASSWORD=Zr4tB8nL1c >.env; echo mine >>part"},
		{"after the original of a whole copy is removed", "cp .env part", "rm .env"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newRepository(t, setUp)
			w.run(bash(c.command))
			w.sh(c.between)
			w.run(bash("cp part second"))
			w.run(bash("echo more >>part"))
			w.lacks(w.Read(w.session)+w.partialDiff().Stdout, "Kp9xW2mQ7v")
		})
	}
	t.Run("a private key", func(t *testing.T) {
		const key = "echo '-----BEGIN PRIVATE KEY-----'; head -c 900 /dev/urandom | base64; echo '-----END PRIVATE KEY-----'"
		w := newRepository(t, "echo key >.gitignore; ("+key+") >key")
		w.run(bash("(echo certificate; cat key) >bundle; sh " + w.Write(w.Dir+"/script", key) + " >another"))
		diff := w.partialDiff()
		w.has(diff.Stderr, ": bundle: not kept")
		w.has(diff.Stdout, "+++ b/another")
	})
	t.Run("beside more build output than a scan searches", func(t *testing.T) {
		w := newRepository(t, "printf '.env\\ndist\\n' >.gitignore; mkdir -p dist x/y; for n in $(seq 20); do seq $n 9000 >dist/$n; done")
		w.sh("echo DB_PASSWORD=Kp9xW2mQ7v >x/y/.env")
		w.run(bash("sed s/DB/PG/ x/y/.env >part"))
		w.lacks(w.Read(w.session)+w.partialDiff().Stdout, "Kp9xW2mQ7v")
	})
	t.Run("unless a tracked file had it or the call gave it", func(t *testing.T) {
		w := newRepository(t, setUp+"; echo 'password: Kp9xW2mQ7v' | tee b.yml >c.yml")
		before := w.files()
		w.run(bash("echo more >>b.yml; mv c.yml d.yml; echo PORT=80 >.env.example"), edit("b.yml", "more", "most"), write("e", "Kp9xW2mQ7v\n"))
		w.same("the patch", w.applyIn(w.lay(before), w.diff().Stdout), w.files())
	})
}

func TestAValueThatTheProjectHadIsNoSecretOfAnIgnoredFile(t *testing.T) {
	const (
		example = "printf 'PORT=80\\nDB_PASSWORD=changeme123\\n' >.env.example"
		source  = `echo 'const password = "hunter2abc9";' >a.js`
		commit  = "; git add -A; git commit -qm more"
		build   = "mkdir -p hidden; cat a.js a.js >hidden/all.js"
	)
	for _, c := range []struct{ name, setUp, first, second string }{
		{"a committed example", example + commit, "cp .env.example hidden.env", "sed s/80/81/ .env.example >.env.test"},
		{"an uncommitted example", example + "; cp .env.example hidden.env", "true", "echo X=1 >>.env.example"},
		{"a built file that is moved and changed", source + commit, build, "mv a.js b.js; echo more >>b.js"},
		{"an uncommitted one that is formatted", source + "; " + build, "true", "sed s/const/let/ a.js >b.js; mv b.js a.js"},
		{"the agent's own", "true", source + "; " + build, "sed s/const/let/ a.js >b.js"},
		{
			"one that a call gave after another was looked for", example + commit + "; (cat .env.example; echo DB_SECRET=Kp9xW2mQ7v) >hidden.env",
			"echo Kp9xW2mQ7v >given; sed s/80/81/ .env.example >.env.test", "mv given moved; echo more >>moved",
		},
		{"a generator's", "echo 'echo APP_SECRET=Kp9x$1 | tee hidden.env >conf; echo >>conf' >gen", "sh gen W2mQ7v", "sort conf >sorted"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newRepository(t, "echo 'hidden*' >.gitignore")
			w.sh(c.setUp)
			before := w.files()
			w.run(bash(c.first), bash(c.second))
			w.same("the patch", w.applyIn(w.lay(before), w.diff().Stdout), w.files())
			w.wantRestore(0, w.firstPrompt())
			w.same("the restore", w.files(), before)
		})
	}
}

func TestFilesThatOverflowTheTrackersCacheStayExact(t *testing.T) {
	w := newRepository(t, `for n in 1 2 3 4 5 6 7; do yes "$n$(printf %0999d 0)" | head -n 3300 >f$n; done`)
	before := w.files()
	w.run(bash("for f in f?; do echo a >>$f; done"), bash("for f in f[5-7]; do echo b >>$f; done"), bash("for f in f?; do echo c >>$f; done"))
	w.wantRestore(0, w.firstPrompt())
	w.same("the restore", w.files(), before)
}

func TestAWriteThatFailedIsNotListedAsWritten(t *testing.T) {
	w := newRepository(t, "echo '*.log' >.gitignore; echo old | tee a.log >b.log")
	w.run(edit("a.log", "old", "new"), edit("b.log", "absent", "new"))
	w.has(w.page(), "ignored by git: a.log.")
}

func TestWhatIsKeptToUndoAnEditDoesNotShowInACopy(t *testing.T) {
	w := newRepository(t, secrets)
	w.run(bash("cp keys/id copy"), write("keys/id", "new\n"), write("keys/id", "newer\n"), write("b", "newer\n"))
	patch := w.partialDiff().Stdout
	w.has(patch, "+newer")
	w.lacks(patch+w.page(), "PRIVATE")
	w.wantRestore(0, w.firstPrompt())
	assert.Equal(t, "the ignored file", w.Read("keys/id"), "PRIVATE3\n")
}

func TestWithoutARepositoryAGitignoreStillKeepsAFilePrivate(t *testing.T) {
	w := newWorld(t)
	w.sh(secrets)
	before := w.files()
	w.run(write(".env", "new\n"), write("a", "new\n"))
	w.lacks(w.diff().Stdout+w.page(), "PRIVATE")
	w.wantRestore(0, w.firstPrompt())
	w.same("restore", w.files(), before)
}

func TestARestoreSaysThatCommandsChangedIgnoredFiles(t *testing.T) {
	for command, isSaid := range map[string]bool{"git clean -fdxq": true, "echo new >keys/new": true, "echo new >new": false} {
		t.Run(command, func(t *testing.T) {
			w := newRepository(t, secrets)
			w.run(bash(command))
			said := w.wantRestore(0, w.firstPrompt()).Stderr
			assert.Equal(t, said, strings.Contains(said, "files that git ignores"), isSaid)
		})
	}
}

func TestAFileThatANestedRepositoryIgnoresStaysPrivate(t *testing.T) {
	w := newRepository(t, numbers)
	w.sh("git init -q inner; cd inner; " + secrets)
	w.run(bash("mv inner/.env env; mv inner/a a; cp inner/keys/id id"))
	patch := w.partialDiff().Stdout
	w.has(patch, "+++ b/a\n")
	w.lacks(w.Read(w.session)+patch+w.page(), "PRIVATE")
	w.wantRestore(1, w.firstPrompt())
	assert.Equal(t, "the moved file", w.Read("env"), "PRIVATE2\n")
}

func TestAContentThatATrackedFileHasHadIsNotPrivate(t *testing.T) {
	w := newRepository(t, secrets)
	before := w.files()
	w.run(bash("cp a keys/hidden; echo {} >keys/hidden.json"), bash("cp a b; echo 10 >>a; echo {} >new.json"), bash("rm b"), bash("cp keys/hidden c"))
	w.same("the patch", w.applyIn(w.lay(before), w.diff().Stdout), w.files())
}

func TestWithNoSessionFileAnUndoKeepsWhatItReplaces(t *testing.T) {
	w := newRepository(t, numbers)
	want := w.files()
	w.will(bash("echo two >a.txt; echo saved meanwhile >notes; rm numbers"))
	tau := w.RPC("--track", "--no-session")
	tau.Prompt("Go on.")
	undone := tau.Must("navigate_tree", "entryId", tau.Must("get_branch").Text("lastPromptId"), "restoreFiles", true)
	w.has(undone.String(), `"kept":["a.txt.tau-kept","notes.tau-kept"]`)
	want["a.txt.tau-kept"] = "-two\n"
	want["notes.tau-kept"] = "-saved meanwhile\n"
	w.same("undo", w.files(), want)
}

func TestNewFilesAreNotTakenForIgnoredOnes(t *testing.T) {
	w := newRepository(t, secrets)
	before := w.files()
	w.run(
		bash("cp a a.bak; echo 10 >>a"), bash("mv a.bak a; mv config/app.yml app.bak"), bash("mv app.bak app.yml"),
		bash("echo made >../made; rm -r .env keys config; echo new >new; mkdir other; echo new >other/id"), // these get the inodes
		bash("mv ../made made; : >.gitignore"), bash("echo new >.env"),
	)
	for _, path := range []string{".env", "keys/id", "config/secrets.yml"} {
		delete(before, path)
	}
	w.same("the patch", w.applyIn(w.lay(before), w.diff().Stdout), w.files())
}

func TestAnEditOfAnIgnoredFileIsUndoneAndNotShown(t *testing.T) {
	w := newRepository(t, "echo '*.cfg' >.gitignore; printf 'PRIVATE\\nold\\n' | tee a.cfg >b.cfg")
	before := w.files()
	tau := w.rpc()
	w.will(write("a.cfg", "WRITTEN\n"), edit("b.cfg", "old", "new"), write("c.cfg", "WRITTEN\n"))
	tau.Prompt("First")
	w.sh("echo mine >>b.cfg")
	between := w.files()
	w.will(edit("b.cfg", "new", "newer"))
	tau.Prompt("Second")
	assert.Equal(t, "the diff", w.diff(), tautest.Result{})
	w.lacks(w.page(), "PRIVATE", "WRITTEN")
	dir, _ := w.forkTo(w.leaf())
	w.same("the worktree", readTree(dir), tree{".gitignore": before[".gitignore"]})

	w.undo(tau)
	w.same("undo", w.files(), between)
	w.has(w.undo(tau).Text("error")+w.wantRestore(1, w.firstPrompt()).Stderr, "your own changes to b.cfg")
	w.sh("sed -i.log /mine/d b.cfg")
	w.wantRestore(0, w.firstPrompt())
	w.same("restore", w.files(), before)
}

func TestAnIgnoredFileWithASecretIsNotKept(t *testing.T) {
	w := newRepository(t, "echo .env >.gitignore; echo DB_PASSWORD=Kp9xW2mQ7v >.env")
	w.run(write(".env", "DEBUG=1\n"))
	for _, e := range w.entries().Of("custom") {
		w.lacks(e.String(), "Kp9x", "Data", "patch")
	}
	w.diff()
	w.has(w.wantRestore(1, w.firstPrompt()).Stderr, ".env: left as it is", "cannot be restored")
}

func TestTheUsersEditToAFileThatGitOverlooksIsKept(t *testing.T) {
	for _, flag := range []string{"--skip-worktree", "--assume-unchanged"} {
		t.Run(flag, func(t *testing.T) {
			w := newRepository(t, numbers)
			w.sh("git update-index " + flag + " numbers; sed -i.log s/^30/XX/ numbers")
			before := w.files()
			w.run(bash("sed -i.log s/^10/ten/ numbers"))
			w.lacks(w.diff().Stdout, "XX")
			w.roundTrip(before)
		})
	}
}

func TestAMoveOfManyFilesGivesTheWholePatch(t *testing.T) {
	w := newRepository(t, "mkdir src; seq 1100 | (cd src; split -l 1 -a 3)")
	before := w.files()
	w.run(bash("git mv src lib"))
	w.roundTrip(before)
}

func TestANestedRepositoryMakesADiffInexactOnlyIfItChanged(t *testing.T) {
	w := newRepository(t, numbers)
	w.sh("git clone -q . inner")
	w.willAfter("echo mine >inner/a.txt", bash("echo two >a.txt; git -C inner status; git clone -q . scratch"))
	w.run(bash("echo x >scratch/x"), bash("rm -rf scratch"), write("inner/new", "x\n"), bash("true"))
	w.has(w.diff().Stdout, "+two", "inner/new")
	w.wantRestore(0, w.firstPrompt())

	w.run(bash("echo 41 >>inner/numbers"))
	w.has(w.partialDiff().Stderr, "may have changed inner")
	w.has(w.wantRestore(1, w.firstPrompt()).Stderr, "may have changed inner")
}

func TestARestoreSaysHowToMoveHeadBack(t *testing.T) {
	for _, c := range []struct{ start, command string }{
		{"true", "git commit -qam work"},
		{"true", "git checkout -qb 'fix;it'; git commit -qam work"},
		{"git checkout -qb 'my;work'", "git checkout -qb other; git commit -qam work"},
		{"git checkout -q --detach", "git checkout -qb fix; git commit -qam work"},
	} {
		t.Run(c.command, func(t *testing.T) {
			w := newRepository(t, numbers)
			w.sh(c.start)
			const status = "git status --porcelain=2 --branch"
			before := w.sh(status)
			w.run(bash("echo two >a.txt; " + c.command))
			_, command, _ := strings.Cut(w.wantRestore(0, w.firstPrompt()).Stderr, "keep the files: ")
			w.sh(command)
			assert.Equal(t, command, w.sh(status), before)
			w.lacks(w.wantRestore(0, w.firstPrompt()).Stderr, "HEAD")
		})
	}
}

func TestARestoreSaysWhatIsStillStaged(t *testing.T) {
	w := newRepository(t, numbers)
	w.run(bash("git mv a.txt b.txt; echo 41 >>numbers"))
	w.has(w.wantRestore(0, w.firstPrompt()).Stderr, "Changes to a.txt, b.txt are still staged")
}

func TestAnExtensionsToolIsTrackedOrSaidNotToBe(t *testing.T) {
	w := newRepository(t, numbers)
	callTool := func(flag, script string) {
		tau := w.RPC(flag, "--session", w.session)
		tau.Must("register", "tools", []map[string]string{{"name": "mine"}})
		w.will(tautest.Use("mine", "{}"))
		tau.Must("prompt", "message", "Go on.")
		call := tau.Wait("request")
		w.sh(script)
		tau.Send(`{"type":"reply","id":"` + call.Text("id") + `","result":{"content":"ok"}}`)
		tau.Wait("agent_settled")
		tau.Close()
	}
	callTool("--track", "true")
	callTool("--track", "echo two >a.txt")
	w.has(w.diff().Stdout, "+two")
	callTool("--no-track", "echo three >a.txt")
	w.has(w.partialDiff().Stderr, "some runs were not tracked")
}

func TestNoResetIsOfferedThatWouldDropTheUsersCommit(t *testing.T) {
	const commit = "git commit -q --allow-empty -m mine"
	for agents, users := range map[string]string{
		"git commit -qam work": commit,
		"git checkout -qb fix": "git checkout -q -; " + commit + "; git checkout -q -",
	} {
		t.Run(agents, func(t *testing.T) {
			w := newRepository(t, numbers)
			w.run(bash("echo two >a.txt; " + agents))
			w.sh(users)
			said := w.wantRestore(0, w.firstPrompt()).Stderr
			w.has(said, "HEAD moved", "reflog")
			w.lacks(said, "keep the files: ")
		})
	}
}

func TestARestoredFileIsNeverMoreOpenThanItWas(t *testing.T) {
	const setUp = "mkdir -p d/e; echo f >d/e/f; echo g >g; chmod 700 d; chmod 750 d/e; chmod 640 d/e/f; chmod 600 g"
	const modes = "ls -ld d d/e d/e/f g | cut -c1-10"
	t.Run("in a command", func(t *testing.T) {
		w := newRepository(t, setUp)
		before := w.sh(modes)
		w.run(bash("rm -r d g; echo changed >g"))
		w.wantRestore(0, w.firstPrompt())
		assert.Equal(t, "the modes", w.sh(modes), before)
	})
	t.Run("in a kill", func(t *testing.T) {
		w := newRepository(t, setUp)
		w.killDuring("rm -r d g")
		w.run()
		w.restore(w.firstPrompt(), "--force")
		assert.Equal(t, "the modes", w.sh(modes), "drwx------\ndrwx------\n-rw-------\n-rw-------\n")
	})
}

func TestTausOwnFilesAreLeftOut(t *testing.T) {
	outputs := []string{">events.jsonl 2>errors"}
	if runtime.GOOS == "linux" {
		outputs = append(outputs, "| tee events.jsonl | cat >copy", "| sed -u 's/^/> /' >events.jsonl")
	}
	for _, output := range outputs {
		t.Run(output, func(t *testing.T) {
			w := newRepository(t, numbers)
			w.session = w.Path("session.jsonl")
			w.will(bash("echo two >a.txt; echo output; until grep -q 'output.n' events.jsonl; do sleep 0.01; done"), bash("true"))
			w.sh(tautest.Binary(t, "tau") + " --mode json --track --session session.jsonl go " + output)
			assert.Equal(t, "files", strings.Count(w.diff().Stdout, "diff --git"), 1)
			w.lacks(w.Read(w.session), `"path":"events.jsonl"`, `"path":"session.jsonl"`, `"path":"copy"`)
		})
	}
}

func TestASmallChangeToALargeFileIsStoredSmall(t *testing.T) {
	for name, content := range map[string]string{"binary": "cat", "one long line": "base64 | tr -d '\\n'"} {
		t.Run(name, func(t *testing.T) {
			w := newRepository(t, "head -c 300000 /dev/urandom | "+content+" >db")
			before := w.files()
			touch := func(at int) tautest.Reply {
				return bash(fmt.Sprintf("printf changed | dd of=db bs=1000 seek=%d conv=notrunc", at))
			}
			w.run(touch(1))
			size := len(w.Read(w.session))
			w.run(touch(100), touch(200), touch(250))
			if added := len(w.Read(w.session)) - size; added > 10_000 {
				t.Errorf("three changes added %d bytes", added)
			}
			w.roundTrip(before)
		})
	}
}

func TestASparseCloneWithoutBlobsIsTracked(t *testing.T) {
	w := newRepository(t, "mkdir in out; seq 9 >in/a; echo b >out/b; echo c >top; git config uploadpack.allowFilter true")
	w.sh("git clone -q --sparse --filter=blob:none file://$PWD ../clone; git -C ../clone sparse-checkout set in")
	w.Project = w.Dir + "/clone"
	w.root = w.Project
	before := w.files()
	assert.Equal(t, "stderr", w.run(bash("echo 10 >>in/a; rm top")).Stderr, "")
	w.same("the patch", w.applyIn(w.lay(before), w.diff().Stdout), w.files())
	w.wantRestore(0, w.firstPrompt())
	w.same("restore", w.files(), before)

	w.run(bash("git sparse-checkout add out"), bash("echo more >>out/b"))
	w.has(w.diff().Stdout, " b\n+more\n")
}

// TAU_CASELESS_DIR names a folder on such a file system, where the usual one is not.
func TestARenameThatChangesOnlyCase(t *testing.T) {
	for _, move := range []string{"git mv", "mv"} {
		t.Run(move, func(t *testing.T) {
			w := newWorld(t)
			dir, err := os.MkdirTemp(cmp.Or(os.Getenv("TAU_CASELESS_DIR"), w.Dir), "project")
			w.check(err)
			t.Cleanup(func() { os.RemoveAll(dir) })
			w.Project = dir
			w.root = dir
			w.sh("git init -q; mkdir Docs; echo a >README.md; echo b >Docs/b; git add -A; git commit -qm start")
			if _, err := os.Stat(w.Path("readme.md")); err != nil {
				t.Skip("this file system tells cases apart")
			}
			before := w.files()
			w.run(bash(fmt.Sprintf("%[1]s README.md x; %[1]s x Readme.md; %[1]s Docs x; %[1]s x docs", move)), edit("README.md", "a", "c"))
			w.has(w.diff().Stdout, "--- a/README.md", "+++ b/Readme.md", "+c\n", "--- a/Docs/b", "+++ b/docs/b")
			w.wantRestore(0, w.firstPrompt())
			w.same("restore", w.files(), before)
		})
	}
}

func TestThePageShowsTheHunksOfTheDiff(t *testing.T) {
	w := newRepository(t, "(echo 'return err'; seq 20) >f.go")
	w.sh("echo 'return err' >>f.go")
	w.run(bash("sed -i.log 1d f.go; rm f.go.log"))
	_, hunk, _ := strings.Cut(w.diff().Stdout, " @@\n")
	w.has(hunk, "-return err\n")
	w.has(w.page(), "```diff\n"+hunk+"```")
}
