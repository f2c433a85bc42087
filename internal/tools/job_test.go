package tools

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tau/internal/secret"
	"tau/internal/sys/proc"
	"tau/internal/text/rawjson"
)

// waitForFile waits until a file holds want.
func (p *project) waitForFile(path, want string) {
	p.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if got, _ := os.ReadFile(path); string(got) == want {
			return
		}
	}
	p.wantFile(path, want)
}

func TestAJobGetsItsIdAndALog(t *testing.T) {
	p := newProject(t)
	defer proc.KillAll()
	r := p.call("bash", command("mkfifo go; (read <go; echo out; printf err >&2; read <go) & echo $!"))
	pid, _, _ := strings.Cut(r.text, "\n")
	want := fmt.Sprintf("%s\n\n\n[A background job is running, with process id %[1]s. Later output goes to %s]", pid, r.JobLogPath)
	if r.text != want {
		t.Errorf("got %q, want %q", r.text, want)
	}
	p.want("bash", command("echo >go"), "(no output)")
	p.waitForFile(r.JobLogPath, "out\nerr")

	r = p.call("bash", command("sleep 600 >/dev/null 2>&1 & echo $!"))
	pid, _, _ = strings.Cut(r.text, "\n")
	if !strings.HasSuffix(r.text, "with process id "+pid+".]") {
		t.Errorf("a job with its own output: %q", r.text)
	}
	p.want("bash", command("true & wait"), "(no output)")
}

func TestAJobOutlivesALogThatCannotBeMade(t *testing.T) {
	p := newProject(t)
	defer proc.KillAll()
	t.Setenv("TMPDIR", p.path("missing"))
	r := p.call("bash", command("mkfifo go back; (read <go; seq 100000 && echo alive >back) &"))
	if !strings.Contains(r.text, "Later output is dropped: ") {
		t.Errorf("got %q", r.text)
	}
	p.want("bash", `{"command":"echo >go; cat back","timeout":30}`, "alive\n")
}

func TestAJobLogKeepsTheLatestOutputWithinItsBound(t *testing.T) {
	p := newProject(t)
	file, err := createLog()
	p.must(err)
	defer file.Close()
	log := &boundedLog{file: file, limit: 1000, kept: 200}
	for line := range strings.Lines(numbers(1, 2000)) {
		log.write(line)
		if info, _ := file.Stat(); info.Size() > log.limit {
			t.Fatalf("the log has %d bytes", info.Size())
		}
	}
	got, _ := os.ReadFile(file.Name())
	latest, marked := strings.CutPrefix(string(got), droppedMark)
	if !marked || len(latest) < 200 || !strings.HasSuffix(numbers(1, 2000), latest) {
		t.Errorf("got %q", got)
	}
}

func TestEveryLogGoesThroughTheMask(t *testing.T) {
	p := newProject(t)
	defer proc.KillAll()
	p.inProcess = true
	const key = "Kp9xQ2mZ7vLw4RtY"
	const start = "Kp9xQ2" // a stream holds this back until it is flushed
	t.Setenv("OUT", key+" "+start)
	p.Secrets = new(secret.Set)
	p.Secrets.Add(key)
	const masked = secret.Mask + " " + start
	p.wantFile(p.call("bash", command("seq 3000; printf %s \"$OUT\"")).FullOutputPath, numbers(1, 3000)+masked)
	limited := p.Limited(numbers(1, 3000) + os.Getenv("OUT"))
	p.wantFile(rawjson.String(rawjson.Get(limited.Details, "fullOutputPath")), numbers(1, 3000)+masked)
	shell, err := RunShell(p.ctx, p.Config, "seq 3000; printf %s \"$OUT\"; mkfifo go; (read <go; printf %s \"$OUT\") &", nil)
	p.must(err)
	p.wantFile(shell.FullOutputPath, numbers(1, 3000)+masked)
	p.call("bash", command("echo >go"))
	p.waitForFile(shell.JobLogPath, masked)
}

func TestOnlyOldLogsThatAreNotInUseAreCleared(t *testing.T) {
	p := newProject(t, "tau-output-old.log", "", "tau-output-new.log", "", "other.log", "")
	t.Setenv("TMPDIR", p.Cwd)
	inUse, err := createLog()
	p.must(err)
	defer inUse.Close()
	old := time.Now().Add(-maxLogAge - time.Hour)
	for _, path := range []string{p.path("tau-output-old.log"), p.path("other.log"), inUse.Name()} {
		p.must(os.Chtimes(path, old, old))
	}
	clearOldLogs()
	p.want("ls", `{}`, "other.log\n"+filepath.Base(inUse.Name())+"\ntau-output-new.log")
}

func TestRedrawsLeaveWhatATerminalWouldShow(t *testing.T) {
	p := newProject(t)
	const progress = `echo warning; for i in $(seq 3000); do printf '\rdownloading file %d of 3000' $i; done; echo; echo finished`
	const shown = "warning\ndownloading file 3000 of 3000\nfinished\n"
	p.want("bash", command(progress), shown)
	if r, _ := ShellUnderTest(p, p.ctx, p.Config, progress, nil); r.Output != shown {
		t.Errorf("the user's command gave %.80q", r.Output)
	}
	for printed, want := range map[string]string{
		"long line\rshort\n":           "shortline\n",
		"long line\r\x1b[Kshort\n":     "short\n",
		"long line\x1b[2K\x1b[1Gshort": "short",
		"work |\b/\b-\bdone\n":         "work done\n",
		"w\na0\nb0\n" + strings.Repeat("\x1b[2Aa1\nb1\n", 3000) + "end\n": "w\na1\nb1\nend\n",
		"a: wait\nb\n\x1b[2A\x1b[2Ka: ok\r\x1b[2Bend":                     "a: ok\nb\nend",
		"a\nb\nc\n\x1b[2F\x1b[Jd\n":                                       "a\nd\n",
		"10%\x1b[1000D20%\x1b[2D5%":                                       "25%",
		"a\r\nb\r\n":                                                      "a\r\nb\r\n",
		"é1%\r\x1b[32mé9%\x1b[0m\r\n":                                     "\x1b[32mé9%\x1b[0m\r\n",
		strings.Repeat("10%\r", 100000):                                   "10%",
	} {
		for _, size := range []int{1, len(printed)} {
			var out output
			for i := 0; i < len(printed); i += size {
				out.write(printed[i : i+size])
			}
			out.close()
			if got, _ := out.tail(); got != want {
				t.Errorf("%.40q in pieces of %d shows %.40q, want %q", printed, size, got, want)
			}
		}
	}
}

func FuzzScreen(f *testing.F) {
	f.Add("ab\x1b[1m\rc\x1b[", "2Kd\b\r\ne")
	f.Fuzz(func(t *testing.T, first, second string) {
		out := output{full: fullOutput{problem: "not saved in this test"}}
		out.write(first)
		out.write(second)
		out.close()
		want := strings.Count(first+second, "\n")
		mayGoUp := strings.ContainsAny(first+second, "AF")
		if !mayGoUp && out.newlines != want {
			t.Errorf("%d lines became %d", want, out.newlines)
		}
	})
}

func TestEditorsAndPagersDoNotWait(t *testing.T) {
	p := newProject(t, "waits", "#!/bin/sh\nexec sleep 600\n")
	p.must(os.Chmod(p.path("waits"), 0o700))
	for _, name := range []string{"EDITOR", "VISUAL", "KUBE_EDITOR", "PAGER", "MANPAGER"} {
		t.Setenv(name, p.path("waits"))
	}
	p.want("bash", `{"command":"$EDITOR f; $VISUAL f; $KUBE_EDITOR f; echo text | $PAGER | $MANPAGER","timeout":30}`, "text\n")
	t.Setenv("ENABLE_EDITOR", "false")
	t.Setenv("USE_PAGER", "0")
	p.want("bash", command("echo $ENABLE_EDITOR $USE_PAGER"), "false 0\n")
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("the rest needs git")
	}
	p.want("bash", `{"timeout":30,"command":"exec 2>/dev/null; git init -q; git config user.name a; git config user.email a@b; `+
		`git config core.editor $PWD/waits; git commit -qm one --allow-empty; git commit -q --amend --allow-empty && git log --format=%s"}`, "one\n")
}
