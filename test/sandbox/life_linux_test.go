package sandbox

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"tau/test/assert"
	"tau/test/tautest"
)

const leaveJobs = "sleep 600 & timeout 600 sleep 600 & (setsid sleep 600 &) ; mkdir -p $TMPDIR/a/b; chmod 0 $TMPDIR/a $TMPDIR"

func TestEverythingEndsWithTau(t *testing.T) {
	onEachMachine(t, newest, func(w *world) {
		for _, killed := range []bool{true, false} {
			tau := w.start("--sandbox", "workspace")
			tau.works(leaveJobs)
			tau.Post("bash", "command", "echo started; sleep 600")
			tau.Wait("bash_execution_update")
			if len(w.processes()) < 5 {
				w.Fatalf("only these run: %v", w.processes())
			}
			if killed {
				tau.Signal(syscall.SIGKILL)
			} else {
				tau.Signal(syscall.SIGTERM)
			}
			tau.ExitCode()
			assert.Eventually(w.T, "no process is left", func() bool { return len(w.processes()) == 0 })
			if left := w.scratchFolders(); (len(left) > 0) != killed {
				w.Errorf("killed: %v; the scratch folders are %v", killed, left)
			}
		}
	})
}

func TestAServerOutlastsItsCommand(t *testing.T) {
	w := newWorld(t, best)
	tau := w.start("--sandbox", "workspace")
	tau.works("probe serve tcp 127.0.0.1:8080 >/dev/null 2>&1 &")
	tau.works("for i in $(seq 3000); do probe dial tcp 127.0.0.1:8080 && exit; sleep 0.01; done; exit 1")
}

func TestTheServerSurvivesSignalsAndReapsOrphans(t *testing.T) {
	tau := newWorld(t, best).start("--sandbox", "workspace")
	tau.works("kill -TERM $PPID; kill -KILL $PPID; kill -STOP $PPID")
	tau.works("pid=$(sleep 0.01 >/dev/null & echo $!); for i in $(seq 3000); do [ -e /proc/$pid ] || exit 0; sleep 0.01; done; exit 1")
}

func TestADeadSandboxFailsEveryRun(t *testing.T) {
	w := newWorld(t, best.withoutNamespaces())
	tau := w.start("--sandbox", "workspace")
	const kill, reason = "kill -KILL $PPID; sleep 60", "is gone: signal: killed"
	assert.Contains(t, tau.fails(kill), reason)
	run := tau.Prompt(callPrompt("bash", "command", "touch ran"))
	assert.Equal(t, "calls", len(run.Of("tool_execution_start")), 0)
	assert.Contains(t, run.String(), reason)
	if out, code := w.print("--sandbox", "workspace", callPrompt("bash", "command", kill)); code != 1 {
		t.Errorf("exit code %d, %q", code, out)
	}
	if state := tau.Must("get_state").Get("sandbox"); state.Text("status") != "failed" {
		t.Error(state)
	}
	assert.Eventually(t, "the user is told", func() bool { return strings.Contains(tau.Stderr(), "every call will fail") })
}

func TestStrictRefusesAWeakenedSandboxAndAMissingFarEnd(t *testing.T) {
	w := newWorld(t, best.withoutNamespaces())
	for _, words := range []string{"weakened", "sysctl kernel.apparmor_restrict_unprivileged_userns=0", "--security-opt", "--allow-weaker"} {
		w.refuses(1, words, "--strict", "--sandbox", "workspace")
	}
	out, code := w.print("--strict", "--sandbox", "workspace", "--allow-weaker", "Hello")
	if code != 0 || !strings.Contains(out, "weakened") {
		t.Errorf("with --allow-weaker: exit code %d, %q", code, out)
	}
	w.refuses(1, "does not exist", "--strict", "--sandbox", "read-only", "--allow-weaker", "--hide", "typo")
	w.refuses(1, "status 255", "--strict", "--tools-in", "exit 255")
}

func TestStateAndPromptSayWhatIsEnforced(t *testing.T) {
	onEachMachine(t, []int{5, best.landlock}, func(w *world) {
		tau := w.start("--sandbox", "workspace")
		if first := tau.Must("get_state").Get("sandbox"); first.Text("mode") != "workspace" || first.Text("status") == "failed" {
			w.Error(first)
		}
		tau.works("true")
		state := tau.Must("get_state").Get("sandbox")
		isWeakened := len(state.List("weakened")) > 0
		if state.Text("status") != "on" || state.Bool("namespaces") != w.namespaces || isWeakened == w.namespaces ||
			state.Int("landlock") != w.landlock || state.Text("writable.0") != w.Project {
			w.Error(state)
		}
		system := w.model.Requests()[0].System()
		if !strings.Contains(system, "sandbox. You can write only in "+w.Project) || strings.Contains(system, "private loopback") != w.namespaces {
			w.Error(system)
		}
		tau.Close()
		if got := strings.Count(tau.Stderr(), "weakened"); got > 1 || (got == 1) != isWeakened {
			w.Errorf("the warnings are %q", tau.Stderr())
		}
	})
}

func TestNamespacesThatTheKernelRefuses(t *testing.T) {
	w := newWorld(t, best)
	// The limit is that of a namespace which this test makes.
	out := w.outside(`unshare -Ur sh -c 'echo 0 >/proc/sys/user/max_user_namespaces; exec tau -p --sandbox workspace "$0"' '` +
		callPrompt("bash", "command", "touch inside ../outside") + `'`)
	_, err := os.Stat(w.Dir + "/outside")
	if w.Read("inside") != "" || err == nil || !strings.Contains(out, "no user namespaces (clone: ") {
		t.Error(out, err)
	}
}

func TestWhatCannotBeKeptIsRefused(t *testing.T) {
	w := newWorld(t, best)
	w.refuses(2, "--hide needs --sandbox", "--hide", "~/x")
	w.refuses(2, "--hide is empty", "--sandbox", "workspace", "--hide", "")
	w.refuses(1, "cannot be hidden", "--sandbox", "workspace", "--hide", ".")
	w.refuses(1, "cannot be hidden", "--sandbox", "workspace", "--session", "job.jsonl")
	w.refuses(1, "cannot be hidden", "--sandbox", "workspace", "--allow-write", w.AgentDir)
	w.outside("ln -s ~ out; ln -s ~/.tau/agent/models.json notes")
	w.refuses(1, "a link leads out", "--sandbox", "workspace", "@notes")
	w.refuses(1, "a link leads out", "--sandbox", "workspace", "--allow-write", "out")
	w.refuses(1, "through the link", "--sandbox", "workspace", "--agent-dir", "out/.tau/agent")
	w.Env = append(w.Env, "TAU_SANDBOX_LANDLOCK=0")
	w.refuses(1, "--tools-in", "--sandbox", "read-only")
	if left := append(w.Sessions(), w.scratchFolders()...); len(left) > 0 {
		t.Errorf("left behind %v", left)
	}
}

func TestTausOwnFoldersInsideTheWorkspace(t *testing.T) {
	onEachMachine(t, newest, func(w *world) {
		w.Write(w.AgentDir+"/skills/one/SKILL.md", "---\ndescription: One.\n---\ntext")
		if !w.namespaces {
			w.refuses(1, "the agent dir", "--sandbox", "workspace", "--cwd", w.Home)
			w.refuses(1, "the session's folder", "--sandbox", "workspace", "--session-dir", "logs")
			return
		}
		tau := w.start("--sandbox", "workspace", "--cwd", w.Home, "--session", w.Home+"/logs/job.jsonl")
		tau.works("touch new; cat .tau/agent/skills/one/SKILL.md")
		for _, command := range []string{
			"cat .tau/agent/models.json", "mkdir .tau/agent/extensions", "touch .tau/agent/skills/x", "mv .tau old",
			"cat logs/job.jsonl", "touch logs/job.jsonl.inbox", "mv logs old",
		} {
			tau.fails(command)
		}
	})
}

func TestASessionAmongOtherFiles(t *testing.T) {
	onEachMachine(t, newest, func(w *world) {
		w.Write(w.Dir+"/notes", "open")
		w.Write(w.Dir+"/earlier.jsonl", treasure)
		tau := w.start("--sandbox", "workspace", "--session", "../job.jsonl")
		tau.works("cat ../notes")
		w.Write(w.Dir+"/job.jsonl.inbox", "")
		tau.fails("cat ../job.jsonl || cat ../earlier.jsonl || cat ../job.jsonl.inbox")
	})
}

func TestKeysAreMaskedInSavedOutput(t *testing.T) {
	for name, flags := range map[string][]string{
		"in process": nil, "in a sandbox": {"--sandbox", "workspace"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, best)
			w.Write("key", tautest.APIKey)
			tau := w.start(flags...)
			const command = "seq 20000; cat key"
			byModel := tau.Prompt(callPrompt("bash", "command", command)).Of("tool_execution_end")[0].Text("result.details.fullOutputPath")
			for _, path := range []string{byModel, tau.Must("bash", "command", command).Text("fullOutputPath")} {
				if log := w.Read(path); !strings.HasSuffix(log, "\n20000\n[redacted]") {
					t.Errorf("%s ends in %q", path, log[max(0, len(log)-40):])
				}
			}
		})
	}
}

func TestAJobInItsOwnGroupEndsWithoutASandboxToo(t *testing.T) {
	w := newPlainWorld(t)
	tau := w.start()
	tau.works("timeout 600 sh -c 'touch started; sleep 600' >/dev/null 2>&1 & until [ -e started ]; do sleep 0.01; done")
	tau.Close()
	assert.Eventually(t, "no process is left", func() bool { return len(w.processes()) == 0 })
}

// The command's first act is to fork, and its second to kill the tau that started it.
func TestTheEarliestJobEndsWithTau(t *testing.T) {
	w := newPlainWorld(t)
	w.need("bash")
	const request = `{"type":"request","id":"1","method":"bash","params":{"command":"sleep 60 & kill -KILL $PPID"}}`
	w.outside("for i in $(seq 40); do echo '" + request + "' | tau --mode tools & done; wait")
	assert.Eventually(t, "no process is left", func() bool { return len(w.processes()) == 0 })
}

func TestACommandStartsInAnUntouchedShell(t *testing.T) {
	w := newPlainWorld(t)
	w.need("bash")
	w.start().works(`[ ! -e /proc/$$/fd/3 ] && [ "${BASH_ENV-unset} $LINENO" = "unset 1" ]`)
	w.Env = append(w.Env, "BASH_ENV="+w.Write("rc", "greeting=hello"))
	w.start().works(`[ "$greeting" = hello ]`)
}

func TestAMistypedHideIsReportedInAReadOnlyProject(t *testing.T) {
	w := newWorld(t, best)
	w.Write(".env", treasure)
	w.refuses(1, "*.env does not exist", "--strict", "--sandbox", "read-only", "--hide", "*.env")
}
