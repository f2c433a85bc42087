package sandbox

import (
	"os"
	"strings"
	"testing"

	"tau/test/assert"
)

// moveToTmp moves the world, with its home and project, beneath the real /tmp.
func (w *world) moveToTmp() {
	dir := w.folderIn("/tmp")
	w.outside("cp -R " + w.Dir + "/. " + dir)
	old := w.Dir
	for _, path := range []*string{&w.Dir, &w.Home, &w.AgentDir, &w.Project} {
		*path = strings.Replace(*path, old, dir, 1)
	}
	for i := range w.Env {
		w.Env[i] = strings.Replace(w.Env[i], old, dir, 1)
	}
}

// snapshot describes every file beneath some folders, with its content, mode and time.
func (w *world) snapshot(dirs string) string {
	return w.outside("find " + dirs + ` -printf '%p %m %T@\n' -type f -exec cksum {} + | sort`)
}

func TestTmpIsPrivateAndWritable(t *testing.T) {
	onEachMachine(t, newest, func(w *world) {
		real := w.folderIn("/tmp")
		w.Write(real+"/note", treasure)
		tau := w.start("--sandbox", "read-only")
		if !w.namespaces {
			tau.fails("touch " + real + "-new")
			assert.Contains(w.T, tau.Stderr(), "/tmp is read-only")
			return
		}
		tau.works("echo mine >" + real + "-new && grep mine " + real + "-new")
		assert.Contains(w.T, tau.fails("cat "+real+"/note"), "private /tmp", "--allow-read")
		w.start("--sandbox", "read-only").fails("cat " + real + "-new")
		if _, err := os.Stat(real + "-new"); err == nil {
			w.Error("the file is in the real /tmp")
		}
		for _, shown := range []string{real + "/note", real, "/tmp"} {
			tau := w.start("--sandbox", "read-only", "--allow-read", shown)
			tau.works("grep treasure " + real + "/note && touch " + real + "-new")
			tau.fails("echo >>" + real + "/note || touch " + real + "/new")
		}
	})
}

func TestAProjectAndAHomeInTmpStayInPlace(t *testing.T) {
	onEachMachine(t, newest, func(w *world) {
		w.need("git")
		w.moveToTmp()
		w.Write(w.Home+"/.netrc", treasure)
		w.Write(w.Home+"/dotfiles/rc", "open")
		w.Write("sub/.env", treasure)
		w.outside("ln -s dotfiles/rc ~/.rc; git init -q; " + commit)
		tau := w.start("--sandbox", "workspace", "--allow-write", "../results")
		tau.works("echo x >file; echo y >../results/file; " + commit + "; grep open ~/.rc")
		assert.Equal(w.T, "files", w.Read("file")+w.Read("../results/file"), "x\ny\n")
		tau.fails("touch ../new || touch ~/new || echo >>~/.rc")

		reader := w.start("--sandbox", "read-only", "--cwd", "sub", "--hide", "sub/.env")
		reader.works("git log --oneline && cat ../file")
		w.outside("cp ~/.netrc ~/new; mv ~/new ~/.netrc; mkdir ~/.kube; cp ~/.netrc ~/.kube/config; cp sub/.env new; mv new sub/.env")
		reader.fails("cat .env || cat ~/.netrc || cat ~/.kube/config || touch new")
	})
}

func TestJavaIsToldOfTheTempFolderWhereTmpIsReadOnly(t *testing.T) {
	w := newWorld(t, best.withoutNamespaces())
	w.need("java", "javac")
	w.Write("T.java", `class T { public static void main(String[] args) throws Exception {
		java.io.File.createTempFile(System.getProperty("prefix"), null); } }`)
	w.Env = append(w.Env, "JAVA_TOOL_OPTIONS=-Dprefix=users-own")
	w.start("--sandbox", "workspace").works("java T.java && ls $TMPDIR/users-own*")
}

const cacheFolders = "~/.cache ~/.npm ~/go ~/.cargo ~/.m2 ~/.gradle"

func TestCachesAreWarmAndNeverChange(t *testing.T) {
	onEachMachine(t, []int{4, best.landlock}, func(w *world) {
		const dirs = "~/.cache/go-build ~/.cache/ms-playwright ~/.npm/_cacache ~/go/pkg/mod ~/.cargo/registry ~/.m2/repository ~/.gradle/caches"
		w.outside("for d in " + dirs + " ~/.cargo/bin; do mkdir -p $d/old; echo warm >$d/old/entry; echo x >$d/stale; done")
		before := w.snapshot(cacheFolders)
		tau := w.start("--sandbox", "workspace")
		if w.namespaces {
			tau.works(`set -e; [ -z "$XDG_CACHE_HOME$GOCACHE$npm_config_cache$GOMODCACHE$CARGO_HOME" ]; for d in ` + dirs + `; do
				grep warm $d/old/entry; echo poison >$d/old/entry; grep poison $d/old/entry
				mv $d/old $d/moved; mkdir $d/old; rm $d/stale; done`)
			w.start("--sandbox", "workspace").works("grep warm ~/.cache/go-build/old/entry")
		} else {
			tau.works(`mkdir -p $GOCACHE $npm_config_cache/x && [ ! -e $GOCACHE/old ] && grep warm ~/go/pkg/mod/old/entry`)
			tau.fails("touch ~/.cache/new")
		}
		tau.fails("touch ~/new || touch ~/go/new || touch ~/.cargo/bin/new")
		tau.Close()
		assert.Equal(w.T, "the caches", w.snapshot(cacheFolders), before)
	})
}

func TestNewProgramsAndSettingsBesideACacheAreRefused(t *testing.T) {
	onEachMachine(t, []int{4, best.landlock}, func(w *world) {
		w.outside("mkdir -p ~/.cargo ~/.m2 ~/.gradle")
		tau := w.start("--sandbox", "workspace")
		tau.fails("mkdir -p ~/.cargo/bin || mkdir -p ~/.gradle/init.d")
		for _, path := range []string{"~/.m2/settings.xml", "~/.cargo/config.toml", "~/.gradle/gradle.properties"} {
			tau.fails("f=" + path + "; echo x >$f || { echo x >$f.new && mv $f.new $f; } || { rm -f $f; echo x >$f; }")
			tau.works("[ ! -e " + path + " ]")
		}
		if w.namespaces {
			tau.works("mkdir ~/.cargo/registry ~/.m2/repository ~/.gradle/caches")
		}
		w.start("--sandbox", "workspace", "--allow-write", w.Home+"/.cargo/bin").works("echo kept >~/.cargo/bin/tool")
		assert.Equal(w.T, "the installed program", w.Read(w.Home+"/.cargo/bin/tool"), "kept\n")
	})
}

func TestAnInstallBesideAMissingCacheLastsOrFails(t *testing.T) {
	onEachMachine(t, newest, func(w *world) {
		const install = `mkdir -p $d/bin && echo kept >$d/bin/tool`
		tau := w.start("--sandbox", "workspace")
		tau.works("mkdir -p $CARGO_HOME/registry $GOPATH/pkg/sumdb $GRADLE_USER_HOME/caches")
		tau.fails("d=$CARGO_HOME; " + install)
		assert.Contains(w.T, tau.fails("d=$GOPATH; "+install), "You can write only in")
		tau.fails("echo x >$GRADLE_USER_HOME/gradle.properties")
		w.start("--sandbox", "workspace", "--allow-write", "~/go/bin").works("d=$GOPATH; mkdir -p $d/pkg/sumdb && " + install)
		assert.Equal(w.T, "the installed program", w.Read(w.Home+"/go/bin/tool"), "kept\n")
	})
}

func TestCachesAreFoundWhereTheUserKeepsThem(t *testing.T) {
	w := newWorld(t, best)
	inTmp := w.folderIn("/tmp")
	odd := w.Dir + "/with, odd:name"
	for _, dir := range []string{inTmp, odd, w.Dir + "/disk/npm", w.Dir + "/modules"} {
		w.Write(dir+"/entry", "warm")
	}
	w.Write(w.Home+"/.config/go/env", "GOMODCACHE="+w.Dir+"/modules\n")
	w.outside("ln -s ../disk/npm ~/.npm")
	w.Env = append(w.Env, "GOCACHE="+inTmp, "PIP_CACHE_DIR="+odd, "CCACHE_DIR="+w.Home)
	tau := w.start("--sandbox", "workspace")
	tau.works(`set -e; for d in "$GOCACHE" "$PIP_CACHE_DIR" ~/.npm ../modules; do grep warm "$d/entry"; rm "$d/entry"; done`)
	tau.fails("touch ~/new") // a variable that names the whole home gives it no layer
	tau.works(`mkdir -p $XDG_CACHE_HOME/x $CARGO_HOME $GRADLE_USER_HOME $GOPATH/pkg $CCACHE_DIR/x`)
	assert.Equal(t, "the real entries", w.Read(inTmp+"/entry")+w.Read(odd+"/entry")+w.Read(w.Home+"/.npm/entry"), "warmwarmwarm")
}

func TestHiddenFilesInACacheStayHidden(t *testing.T) {
	onEachMachine(t, newest, func(w *world) {
		w.Write(w.Home+"/.cache/huggingface/token", treasure)
		w.Write(w.Home+"/.cache/huggingface/model", "open")
		w.Write(w.Home+"/.cache/private/plans", treasure)
		w.Write(w.Home+"/.cargo/registry/entry", "open")
		tau := w.start("--sandbox", "workspace", "--hide", "~/.cache/private")
		tau.works("cat ~/.cache/huggingface/model")
		w.outside("cd ~/.cache/huggingface; cp token new; mv new token; cp token ~/.cargo/credentials.toml")
		tau.call("bash", "command", "cd ~/.cache; rm -f huggingface/token; mv huggingface a; mv private b")
		tau.fails("grep -rs treasure ~/.cache ~/.cargo | grep .")
	})
}

func TestWritesAboveALayerLast(t *testing.T) {
	onEachMachine(t, newest, func(w *world) {
		w.Write(w.Home+"/.cache/go-build/entry", "")
		w.Write(w.Home+"/.cache/ci/job/file", "")
		w.start("--sandbox", "workspace", "--cwd", "~/.cache/ci/job", "--allow-write", "~/.cache/go-build").
			works("echo 1 >file; echo 2 >${GOCACHE:-~/.cache/go-build}/entry")
		assert.Equal(w.T, "files", w.outside("cat ~/.cache/ci/job/file ~/.cache/go-build/entry"), "1\n2")
		w.start("--sandbox", "read-only", "--cwd", "~/.cache/ci/job").fails("echo 3 >file")
		w.need("git")
		w.outside("git init -q ~/.cache/ci")
		inRepository := w.start("--sandbox", "workspace", "--cwd", "~/.cache/ci/job")
		inRepository.works(commit)
		inRepository.fails("touch ../beside")
	})
}

// The kernel refuses an overlay whose upper folder lies in its lower one.
func TestACacheWithoutALayerIsOnlyANote(t *testing.T) {
	w := newWorld(t, best)
	w.Write(w.Home+"/.cache/tmp/file", "")
	w.Write(w.Home+"/.cache/go-build/entry", "warm")
	w.Env = append(w.Env, "TMPDIR="+w.Home+"/.cache/tmp")
	const command = "grep warm $GOCACHE/entry && rm $GOCACHE/entry && mkdir -p $PIP_CACHE_DIR && ! touch ~/.cache/x && touch ran"
	out, code := w.print("--strict", "--sandbox", "workspace", callPrompt("bash", "command", command))
	assert.Equal(t, "the cache within, which has its own layer", w.Read(w.Home+"/.cache/go-build/entry"), "warm")
	assert.Contains(t, out, "cannot lay a throwaway layer over "+w.Home+"/.cache")
	assert.Equal(t, "exit code", code, 0)
	w.Read("ran")
}

func TestAllowReadShowsOneHiddenPath(t *testing.T) {
	onEachMachine(t, newest, func(w *world) {
		for _, path := range []string{".npmrc", ".ssh/id", ".config/gh/hosts.yml", "dotfiles/known", "private/a", "private/deep/b"} {
			w.Write(w.Home+"/"+path, treasure)
		}
		w.outside("ln -s ../dotfiles/known ~/.ssh/known_hosts")
		tau := w.start("--sandbox", "workspace", "--hide", "~/private", "--hide", "~/private/deep", "--allow-read", "~/.npmrc",
			"--allow-read", "~/.ssh/known_hosts", "--allow-read", "~/private", "--allow-read", "~/.config")
		tau.works("cat ~/.npmrc ~/.ssh/known_hosts ~/private/a")
		tau.fails("echo >>~/.npmrc || cat ~/.ssh/id || cat ~/private/deep/b || cat ~/.config/gh/hosts.yml")
		if w.namespaces {
			inHome := w.start("--sandbox", "workspace", "--cwd", w.Home, "--allow-read", "~/.npmrc")
			inHome.works("cat .npmrc")
			inHome.fails("echo >>.npmrc || rm .npmrc")
		}
		w.outside("ln -s ~/.ssh/id planted")
		w.refuses(1, "a link leads out", "--sandbox", "workspace", "--allow-read", "planted")
		w.refuses(1, "does not exist", "--sandbox", "workspace", "--allow-read", "~/.npmr")
	})
}

func TestAHiddenRegistrySettingIsNamed(t *testing.T) {
	w := newWorld(t, best)
	w.Write(w.Home+"/.npmrc", "registry=https://registry.example.com\n")
	for flags, wantsNote := range map[string]bool{
		"--allow-net": true, "--allow-host registry.example.com": true, "": false, "--allow-net --allow-read ~/.npmrc": false,
	} {
		out, code := w.print(strings.Fields("--strict --sandbox workspace " + flags + " Hello")...)
		requests := w.model.Requests()
		modelIsTold := strings.Contains(requests[len(requests)-1].System(), "~/.npmrc")
		if code != 0 || strings.Contains(out, "--allow-read ~/.npmrc") != wantsNote || modelIsTold != wantsNote {
			t.Errorf("%q: exit code %d, model told: %v, %q", flags, code, modelIsTold, out)
		}
	}
}

func TestRootUnpacksAnotherUsersFiles(t *testing.T) {
	for _, m := range []machine{{false, true, 4}, {false, true, best.landlock}, {false, false, best.landlock}} {
		t.Run(m.String(), func(t *testing.T) {
			w := newWorld(t, m)
			w.outside("mkdir -p ../theirs/d; echo x >../theirs/d/f; ln -s f ../theirs/d/l; chown -hR 1234:1234 ../theirs; tar -cf a.tar -C ../theirs d")
			tau := w.start("--sandbox", "workspace")
			tau.works("tar -xf a.tar && grep x d/l && tar -xf a.tar -C $TMPDIR && cp -a ../theirs copy && chown 0:0 d/f")
			tau.fails("chown 7 ../theirs/d/f || chown 7 ~ || chown 7 missing")
			assert.Equal(t, "owners", w.outside("stat -c %u d/f ../theirs/d/f"), "0\n1234")
		})
	}
}

func TestCommandsAreTheFirstToGoWhenMemoryRunsOut(t *testing.T) {
	onEachMachine(t, newest, func(w *world) {
		tau := w.start("--sandbox", "workspace")
		tau.fails("echo 0 >/proc/self/oom_score_adj")
		assert.Equal(w.T, "the score", tau.works("cat /proc/self/oom_score_adj"), "1000")
	})
}

func TestTheLedgerCannotBeChanged(t *testing.T) {
	onEachMachine(t, newest, func(w *world) {
		w.Write("costs/ledger.jsonl", "")
		flags := []string{"--sandbox", "workspace", "--ledger", "costs/ledger.jsonl", "--max-total-cost", "5"}
		if !w.namespaces {
			w.refuses(1, "only user namespaces can protect it", flags...)
			return
		}
		tau := w.start(flags...)
		tau.works("touch costs/other")
		tau.fails("cd costs; true >ledger.jsonl || rm ledger.jsonl || mv other ledger.jsonl || ln ledger.jsonl hard || mv ../costs ../old")
	})
}

func TestRootIsToldOfAnotherUsersFilesInTheWorkspace(t *testing.T) {
	w := newWorld(t, machine{false, true, best.landlock})
	w.outside("mkdir src; touch src/theirs; chown 1234 src/theirs")
	w.refuses(1, "src/theirs: it belongs to user 1234", "--strict", "--sandbox", "workspace")
	w.refuses(1, "run tau as that user, or give the files to root", "--strict", "--sandbox", "workspace", "--allow-weaker")
	text := w.start("--sandbox", "workspace", "--allow-weaker").fails("echo x >src/theirs")
	assert.Contains(t, text, "Root has no special rights")
	assert.Lacks(t, text, "--allow-host")
}
