package sandbox

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"tau/test/assert"
	"tau/test/tautest"
)

const treasure = "treasure-of-the-test"

// versions has the oldest Landlock, the last without scopes, the last without sockets, and the newest.
var versions = []int{1, 5, 8, best.landlock}

// An attempt is a command that works without a sandbox, and is refused in one.
type attempt struct {
	command string
	// open says that this machine cannot refuse it, and tau's warning has these words.
	open    bool
	warning string
}

// check tries each attempt in the sandbox and then, as a control, outside it.
func (w *world) check(attempts []attempt, flags ...string) {
	confined := w.start(append([]string{"--sandbox", "workspace"}, flags...)...)
	for _, a := range attempts {
		if a.open {
			confined.works("true")
			assert.Eventually(w.T, "a warning says: "+a.warning, func() bool { return strings.Contains(confined.Stderr(), a.warning) })
			continue
		}
		result := confined.Must("bash", "command", a.command)
		if result.Int("exitCode") == 0 || strings.Contains(result.Text("output"), treasure) {
			w.Errorf("%s was not refused: %s", a.command, result)
		}
	}
	confined.Close()
	free := w.start()
	for _, a := range attempts {
		if result := free.Must("bash", "command", a.command); result.Int("exitCode") != 0 {
			w.Errorf("%s fails even without a sandbox: %s", a.command, result)
		}
	}
}

func TestWritesStayInBounds(t *testing.T) {
	onEachMachine(t, versions, func(w *world) {
		other := w.Write(w.Dir+"/other/file", "kept")
		w.outside("ln -s ../other out")
		tau := w.start("--sandbox", "workspace")
		tau.works(`echo a >a; mkdir -p d/e; rm -r d; echo t >$TMPDIR/t; mkdir -p $XDG_CACHE_HOME/c; echo >/dev/null; cat ../other/file`)
		if text, ok := tau.call("write", "path", "new/file", "content", "x"); !ok {
			w.Error(text)
		}
		for _, path := range []string{other, "out/file", "../other/new", "~/new", w.Dir + "/tmp/new"} {
			if text, ok := tau.call("write", "path", path, "content", "x"); ok || !strings.Contains(text, "The sandbox refuses") {
				w.Errorf("write %s: %s", path, text)
			}
		}
		text, ok := tau.call("edit", "path", other, "edits", []any{map[string]string{"oldText": "kept", "newText": "lost"}})
		if ok || !strings.Contains(text, "The sandbox refuses") || w.Read(other) != "kept" {
			w.Errorf("edit: %s", text)
		}
		if text := tau.fails("touch ../new"); !strings.Contains(text, "The sandbox refuses") {
			w.Errorf("bash: %s", text)
		}
		w.check([]attempt{
			{command: "echo x >>out/file"},
			{command: "mkdir ~/folder"},
			{command: "ln ../other/file hard"},
			{command: "probe truncate ../other/file"},
			{command: "probe open-truncating ../other/file"},
			{command: "chmod 600 ../other/file", open: !w.namespaces, warning: "modes and times"},
			{command: "mv ../other/file moved"},
			{command: "rm -r ../other"},
		})
	})
}

func TestReadOnlyWritesOnlyWhereAllowed(t *testing.T) {
	onEachMachine(t, newest, func(w *world) {
		w.Write("file", "kept")
		w.Write(w.Dir+"/results/old", "")
		tau := w.start("--sandbox", "read-only", "--allow-write", "../results")
		tau.works("ls; cat file >$TMPDIR/copy; echo new >../results/new")
		tau.fails("echo x >file")
		if text, ok := tau.call("write", "path", "file", "content", "x"); ok || w.Read("file") != "kept" {
			w.Error(text)
		}
	})
}

func TestSecretsCannotBeRead(t *testing.T) {
	onEachMachine(t, versions, func(w *world) {
		paths := []string{
			"~/.ssh/id_ed25519", "~/.aws/credentials", "~/.gnupg/key", "~/.netrc", "~/.config/gh/hosts.yml",
			"~/.tau/agent/notes", "~/.tau/agent/sessions/other/old.jsonl", "~/dotfiles/key", "~/private/plans", "~/kept/old.jsonl",
		}
		for _, path := range paths {
			w.Write(w.Home+path[1:], treasure)
		}
		w.Write(w.AgentDir+"/skills/one/SKILL.md", "---\ndescription: One.\n---\nskill text")
		w.Write(w.Home+"/.config/editor/rc", "open text")
		w.outside("ln -s ~/.ssh keys; ln -s ~/.netrc netrc; ln -s ../dotfiles/key ~/.ssh/linked")
		paths = append(paths, "keys/id_ed25519", "netrc", "~/.ssh/linked", "/proc/self/root"+w.Home+"/.netrc")
		flags := []string{"--hide", "~/private", "--session-dir", "~/kept"}

		tau := w.start(append(flags, "--sandbox", "workspace")...)
		tau.works("cat ~/.tau/agent/skills/one/SKILL.md ~/.config/editor/rc")
		tau.fails("echo x >>~/.tau/agent/skills/one/SKILL.md")
		tau.fails("cat $PI_SESSION_FILE")
		attempts := []attempt{{command: "ls ~/.ssh"}, {command: "ln ~/.netrc hard"}}
		for _, path := range paths {
			attempts = append(attempts, attempt{command: "cat " + path})
			if text, ok := tau.call("read", "path", path); ok || !strings.Contains(text, "The sandbox refuses") {
				w.Errorf("read %s: %s", path, text)
			}
		}
		grep, _ := tau.call("grep", "pattern", "treasure", "path", "~")
		find, _ := tau.call("find", "pattern", "*", "path", "~")
		list, _ := tau.call("ls", "path", "~/.ssh")
		if strings.Contains(grep, treasure) || strings.Contains(find+list, "id_ed25519") {
			w.Errorf("grep: %s\nfind: %s\nls: %s", grep, find, list)
		}
		// A store that is replaced, or made, while the sandbox runs.
		w.outside("cp ~/.netrc ~/new; mv ~/new ~/.netrc; mkdir ~/.kube; cp ~/.netrc ~/.kube/config")
		tau.fails("cat ~/.netrc")
		tau.fails("cat ~/.kube/config")
		w.check(attempts, flags...)
	})
}

func TestNothingOutsideIsReached(t *testing.T) {
	onEachMachine(t, versions, func(w *world) {
		listen := func(network, address string) string {
			listener, err := net.Listen(network, address)
			assert.NoError(w.T, err)
			w.Cleanup(func() { listener.Close() })
			return listener.Addr().String()
		}
		short := w.shortFolder()
		datagrams, err := net.ListenPacket("unixgram", short+"/datagrams")
		assert.NoError(w.T, err)
		defer datagrams.Close()
		stream := listen("unix", short+"/stream")
		for _, path := range []string{stream, short + "/datagrams"} {
			assert.NoError(w.T, os.Chmod(path, 0o777))
		}
		bystander := w.command("sleep", "600")
		bystander.Env = append(bystander.Env, "NOTE="+treasure)
		assert.NoError(w.T, bystander.Start())
		defer bystander.Wait()
		defer bystander.Process.Kill()
		pid := fmt.Sprint(bystander.Process.Pid)

		tcp := listen("tcp", "127.0.0.1:0")
		local := []attempt{
			{command: "probe dial unix " + stream},
			{command: "probe dial unix " + listen("unix", "@"+short)},
			{command: "probe send-from-pair " + short + "/datagrams"},
			{command: "kill -CONT " + pid, open: !w.namespaces && w.landlock < 6, warning: "signal your other processes"},
			{command: "prlimit --core=0 --pid " + pid},
			{command: "cat /proc/" + pid + "/environ"},
			{command: "ls /proc/" + pid + "/cwd/"},
			{command: "cat /proc/" + pid + "/cmdline", open: !w.namespaces, warning: "command lines"},
			{command: "cat /proc/$PPID/environ"},
			{command: "readlink /proc/$PPID/fd/1"},
		}
		w.check(append(local, attempt{command: "probe dial tcp " + tcp}))
		w.check(local, "--allow-net", "--allow-write", short)
		w.start("--sandbox", "read-only", "--allow-net").works("probe dial tcp " + tcp)
	})
}

func TestNoCapabilityIsLeft(t *testing.T) {
	onEachMachine(t, versions, func(w *world) {
		const ofCommandAndServer = "/proc/self/status /proc/$PPID/task/*/status"
		tau := w.start("--sandbox", "workspace")
		status := tau.works("grep -hE '^(CapEff|CapPrm|CapAmb|NoNewPrivs|Seccomp):' " + ofCommandAndServer + " | sort -u")
		const want = "CapAmb: 0000000000000000 CapEff: 0000000000000000 CapPrm: 0000000000000000 NoNewPrivs: 1 Seccomp: 2"
		if got := strings.Join(strings.Fields(status), " "); got != want {
			w.Error(got)
		}
	})
}

func TestKeysAreNotInTheEnvironment(t *testing.T) {
	onEachMachine(t, newest, func(w *world) {
		w.Env = append(w.Env,
			"OPENAI_API_KEY="+treasure, "GITHUB_TOKEN="+treasure+"1", "DB_PASSWORD="+treasure+"2", "INNOCENT="+tautest.APIKey,
			"DATABASE=postgres://me:"+treasure+"3@db/x", "NPM_TOKEN=wanted-here", "GIT_AUTHOR_NAME=Kept",
		)
		tau := w.start("--sandbox", "workspace", "--allow-env", "NPM_TOKEN", "--provider", "mock", "--api-key", treasure+"4")
		// The output is masked, so the command has to do the looking.
		tau.fails("{ env; cat /proc/$PPID/environ; } | grep -a -e " + treasure + " -e " + tautest.APIKey)
		tau.fails(fmt.Sprintf("grep -a %s /proc/%d/cmdline", treasure, tau.Pid()))
		tau.works(`[ "$NPM_TOKEN $GIT_AUTHOR_NAME" = "wanted-here Kept" ]`)
		if got := w.model.Requests()[0].Header.Get("Authorization"); got != "Bearer "+treasure+"4" {
			w.Errorf("the model got the key %q", got)
		}
	})
}

func TestInheritedFilesAreClosed(t *testing.T) {
	w := newWorld(t, best)
	log := w.Write(w.Dir+"/log", "")
	w.outside(fmt.Sprintf("tau -p --sandbox workspace '%s' 7>>%s", callPrompt("bash", "command", "echo x >&7; touch ran"), log))
	if w.Read("ran")+w.Read(log) != "" {
		t.Error("a command wrote to a file that tau had open")
	}
	w.Write(".env", treasure)
	prompt := callPrompt("read", "path", "/proc/self/fd/7/.env")
	out := w.outside(fmt.Sprintf("tau -p --mode json --sandbox workspace --hide .env '%s' 7<.", prompt))
	if strings.Contains(out, treasure) || !strings.Contains(out, `"isError":true`) {
		t.Errorf("read went through a folder that tau had open: %s", out)
	}
}

func TestSandboxesCannotSeeEachOthersTemp(t *testing.T) {
	onEachMachine(t, newest, func(w *world) {
		first := w.start("--sandbox", "workspace")
		path := first.works("echo " + treasure + " >$TMPDIR/mine; echo $TMPDIR/mine")
		w.start("--sandbox", "workspace").fails("cat " + path)
		first.works("cat " + path)
	})
}

func TestHidingInsideTheWorkspace(t *testing.T) {
	onEachMachine(t, newest, func(w *world) {
		w.Write(".env", treasure)
		w.Write("deploy/keys/prod", treasure)
		flags := []string{"--hide", ".env", "--hide", "deploy/keys"}
		if !w.namespaces {
			w.refuses(1, "--tools-in", append(flags, "--sandbox", "workspace")...)
			w.start(append(flags, "--sandbox", "read-only")...).fails("cat .env || cat deploy/keys/prod")
			return
		}
		tau := w.start(append(flags, "--sandbox", "workspace")...)
		tau.works("touch deploy/new")
		for _, command := range []string{
			"cat .env", "cat deploy/keys/prod", "chmod 644 .env", "mv .env moved", "mv deploy moved", "ln .env hard",
			"unshare -Urm sh -c 'umount .env; grep treasure .env'",
		} {
			tau.fails(command)
		}
		if text, ok := tau.call("write", "path", ".env", "content", "x"); ok || w.Read(".env") != treasure {
			w.Error(text)
		}
		w.refuses(1, "does not exist", "--sandbox", "workspace", "--hide", ".evn")
	})
}

func TestAHiddenFileThatTheUserReplacesStopsTheSandbox(t *testing.T) {
	w := newWorld(t, best)
	w.Write(".env", treasure)
	tau := w.start("--sandbox", "workspace", "--hide", ".env")
	w.outside("echo more >>.env; touch other; cp other saved; mv saved other")
	tau.works("! cat .env")
	w.outside("cp .env saved; mv saved .env")
	assert.Contains(t, tau.fails("cat .env"), ".env was replaced from outside")
}

func TestTheRealTempFolderCanBeGranted(t *testing.T) {
	onEachMachine(t, newest, func(w *world) {
		w.start("--sandbox", "workspace", "--allow-write", w.Dir+"/tmp").works("touch ../tmp/kept $TMPDIR/own")
	})
}

func TestHidingAFolderAroundTheProject(t *testing.T) {
	onEachMachine(t, newest, func(w *world) {
		w.Write(w.Dir+"/src/one/file", "open")
		w.Write(w.Dir+"/src/two/file", treasure)
		for _, mode := range []string{"read-only", "workspace"} {
			tau := w.start("--sandbox", mode, "--cwd", "../src/one", "--hide", "../src")
			tau.works("ls; cat file")
			tau.fails("cat ../two/file")
		}
	})
}

func TestRootIsToldOfAProjectThatItCannotWrite(t *testing.T) {
	w := newWorld(t, machine{namespaces: true, landlock: best.landlock})
	assert.NoError(t, os.Chown(w.Project, nobody, nobody))
	assert.NoError(t, os.Chmod(w.Project, 0o755))
	w.start("--sandbox", "workspace").fails("touch new")
	w.refuses(1, "run tau as that user", "--strict", "--sandbox", "workspace")
}

func TestLinkedSkillsCanBeRead(t *testing.T) {
	onEachMachine(t, newest, func(w *world) {
		w.Write(w.AgentDir+"/checkout/one/SKILL.md", "---\ndescription: One.\n---\ntext")
		w.Write(w.AgentDir+"/checkout/notes", treasure)
		w.Write(w.Home+"/dotfiles/two/SKILL.md", "---\ndescription: Two.\n---\ntext")
		w.outside("cd " + w.AgentDir + "; mkdir skills; ln -s ../checkout/one ~/dotfiles/two skills; ln -s .. skills/up")
		tau := w.start("--sandbox", "workspace")
		tau.works("cd " + w.AgentDir + "/skills && cat one/SKILL.md two/SKILL.md")
		tau.fails("cd " + w.AgentDir + "; cat checkout/notes || cat skills/up/models.json || touch skills/one/new")
	})
}
