// Package changes tests tracking through the binaries, in real repositories.
package changes

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"tau/test/tautest"
)

// A world is a user with a project, and a model that does what the test plans.
type world struct {
	*tautest.Sandbox
	t       *testing.T
	root    string // of the project; Project may lie below it
	session string
	sha256  bool // the repository's hash

	model  *tautest.Model
	answer func(*tautest.Request) tautest.Reply // if set, it replaces the plan

	mu   sync.Mutex
	plan []func() tautest.Reply
}

// newWorld makes a project that is not yet a repository.
func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	w := &world{t: t}
	w.model = tautest.Serve(t, w.respond)
	w.Sandbox = tautest.NewSandbox(t, w.model)
	w.root = w.Project
	w.session = w.Dir + "/session.jsonl"
	w.Env = append(w.Env, "GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES="+w.Dir)
	w.Write(w.Home+"/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n[gc]\nauto = 0\n[maintenance]\nauto = false\n")
	return w
}

// newRepository commits the files that a script makes.
func newRepository(t *testing.T, script string) *world {
	t.Helper()
	w := newWorld(t)
	w.sh("git init -q\n" + script + "\ngit add -A\ngit commit -q --allow-empty -m start")
	return w
}

func (w *world) respond(r *tautest.Request) tautest.Reply {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.answer != nil {
		return w.answer(r)
	}
	if len(w.plan) == 0 {
		return tautest.Say("Done.")
	}
	next := w.plan[0]
	w.plan = w.plan[1:]
	return next()
}

// will plans the model's next replies. After them it says that it is done.
func (w *world) will(replies ...tautest.Reply) {
	for _, reply := range replies {
		w.willDecide(func() tautest.Reply { return reply })
	}
}

func (w *world) willDecide(next func() tautest.Reply) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.plan = append(w.plan, next)
}

func use(tool string, arguments map[string]string) tautest.Reply {
	encoded, _ := json.Marshal(arguments) // strings always encode
	return tautest.Use(tool, string(encoded))
}

func bash(command string) tautest.Reply { return use("bash", map[string]string{"command": command}) }

func write(path, content string) tautest.Reply {
	return use("write", map[string]string{"path": path, "content": content})
}

func edit(path, old, new string) tautest.Reply {
	return use("edit", map[string]string{"path": path, "oldText": old, "newText": new})
}

// together makes one reply of several calls.
func together(replies ...tautest.Reply) (all tautest.Reply) {
	for _, reply := range replies {
		all.Calls = append(all.Calls, reply.Calls...)
	}
	return all
}

// run is one tracked run in print mode.
func (w *world) run(replies ...tautest.Reply) tautest.Result {
	w.t.Helper()
	w.will(replies...)
	return w.must("tau", "-p", "--track", "--session", w.session, "Go on.")
}

func (w *world) rpc(args ...string) *tautest.Client {
	return w.RPC(append([]string{"--track", "--session", w.session}, args...)...)
}

func (w *world) must(program string, args ...string) tautest.Result {
	w.t.Helper()
	result := w.Run(program, args...)
	if result.Code != 0 {
		w.t.Fatalf("%s %q: exit %d\n%s%s", program, args, result.Code, result.Stdout, result.Stderr)
	}
	return result
}

// sh runs a script for the user.
func (w *world) sh(script string) string {
	w.t.Helper()
	return w.must("sh", "-ec", script).Stdout
}

func (w *world) diff(args ...string) tautest.Result {
	w.t.Helper()
	return w.must("tau-session", append([]string{"diff", w.session}, args...)...)
}

// partialDiff checks that diff fails and prints no patch, and returns what it prints with --partial.
func (w *world) partialDiff(args ...string) tautest.Result {
	w.t.Helper()
	refused := w.Run("tau-session", append([]string{"diff", w.session}, args...)...)
	if refused.Code != 1 || refused.Stdout != "" || !strings.Contains(refused.Stderr, "--partial") {
		w.t.Fatalf("a diff that is not exact gave %+v", refused)
	}
	return w.diff(append(args, "--partial")...)
}

// wantRestore checks the exit status of a restore.
func (w *world) wantRestore(code int, at string, args ...string) tautest.Result {
	w.t.Helper()
	result := w.restore(at, args...)
	if result.Code != code {
		w.t.Fatalf("restore gave %+v, want exit %d", result, code)
	}
	return result
}

// page returns the session as a page and as Markdown, joined.
func (w *world) page() string {
	return w.must("tau-export", w.session).Stdout + w.must("tau-export", w.session, "--format", "md").Stdout
}

// willAfter plans a reply, before which the user runs a script.
func (w *world) willAfter(script string, reply tautest.Reply) {
	w.willDecide(func() tautest.Reply {
		if result := w.Run("sh", "-ec", script); result.Code != 0 {
			w.t.Errorf("%s: %s", script, result.Stderr)
		}
		return reply
	})
}

// killDuring kills tau in a command, once that has run a script.
func (w *world) killDuring(script string) {
	w.will(bash(script + "; echo changed it; sleep 600"))
	tau := w.rpc()
	tau.Must("prompt", "message", "Go on.")
	tau.WaitFor("output", func(r tautest.Record) bool { return strings.Contains(r.Get("partialResult").String(), "changed it") })
	tau.Signal(syscall.SIGKILL)
	tau.ExitCode()
}

func (w *world) restore(at string, args ...string) tautest.Result {
	w.t.Helper()
	return w.Run("tau-session", append([]string{"restore", w.session, "--at", at}, args...)...)
}

func (w *world) entries() tautest.Records {
	w.t.Helper()
	return tautest.ParseRecords(w.t, w.Read(w.session))[1:]
}

// ids returns the entries of the messages with a role, in file order.
func (w *world) ids(role string) (ids []string) {
	w.t.Helper()
	for _, e := range w.entries() {
		if e.Text("message.role") == role {
			ids = append(ids, e.Text("id"))
		}
	}
	return ids
}

func (w *world) firstPrompt() string { return w.ids("user")[0] }

func (w *world) leaf() string {
	entries := w.entries()
	return entries[len(entries)-1].Text("id")
}

func (w *world) tempDir() string {
	dir, err := os.MkdirTemp(w.Dir, "copy")
	w.check(err)
	return dir
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// A tree is a copy of some files: each path's kind ("-", "x" or "@") and then its bytes.
type tree map[string]string

// readTree leaves out git's own files, and those that the tests have git ignore: those with .log or hidden in their name.
func readTree(dir string) tree {
	files := tree{}
	filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err != nil || entry.IsDir() || entry.Name() == ".git" || strings.Contains(entry.Name(), ".log") {
			return nil
		}
		name := path[len(dir)+1:]
		if strings.Contains(name, "hidden") {
			return nil
		}
		if target, err := os.Readlink(path); err == nil {
			files[name] = "@" + target
			return nil
		}
		content, _ := os.ReadFile(path)
		files[name] = "-" + string(content)
		if info.Mode()&0o100 != 0 {
			files[name] = "x" + string(content)
		}
		return nil
	})
	return files
}

func (w *world) files() tree { return readTree(w.root) }

// lay writes a tree into a new folder.
func (w *world) lay(files tree) string {
	dir := w.tempDir()
	if w.sha256 { // git reads a patch's blob ids by its repository's hash
		w.must("git", "init", "-q", "--object-format=sha256", dir)
	}
	for name, file := range files {
		path := filepath.Join(dir, name)
		w.check(os.MkdirAll(filepath.Dir(path), 0o755))
		switch file[0] {
		case '@':
			w.check(os.Symlink(file[1:], path))
		case 'x':
			w.check(os.WriteFile(path, []byte(file[1:]), 0o755))
		default:
			w.check(os.WriteFile(path, []byte(file[1:]), 0o644))
		}
	}
	return dir
}

// applyIn applies a patch with git, and returns the files then.
func (w *world) applyIn(dir, patch string, flags ...string) tree {
	w.t.Helper()
	if patch != "" {
		result := w.Pipe(patch, "git", append([]string{"-C", dir, "apply", "--whitespace=nowarn"}, flags...)...)
		if result.Code != 0 {
			w.t.Fatalf("git apply: %s\n%.3000s", result.Stderr, patch)
		}
	}
	return readTree(dir)
}

// differing returns the paths at which two trees differ, in order.
func differing(a, b tree) []string {
	all := maps.Clone(a)
	maps.Copy(all, b)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(path string) bool { return a[path] == b[path] })
}

func (w *world) same(what string, got, want tree) {
	w.t.Helper()
	var problems strings.Builder
	for _, path := range differing(got, want) {
		fmt.Fprintf(&problems, "\n%q:\n got %.400q\nwant %.400q", path, got[path], want[path])
	}
	if problems.Len() > 0 {
		w.t.Fatalf("%s:%s", what, &problems)
	}
}

// forkTo forks with a worktree, and returns that and what the command said.
// The command must exit 1 if it names a file that is not as it was, and otherwise 0.
func (w *world) forkTo(at string) (dir string, result tautest.Result) {
	w.t.Helper()
	dir = w.tempDir()
	result = w.Run("tau-session", "fork", w.session, "--at", at, "--worktree", dir)
	if result.Code != min(len(result.Stderr), 1) || !strings.HasSuffix(result.Stdout, ".jsonl\n") {
		w.t.Fatalf("fork --worktree gave %+v", result)
	}
	return dir, result
}

// roundTrip checks the three commands on a session of one run that began with the files before.
func (w *world) roundTrip(before tree) {
	w.t.Helper()
	after := w.files()
	if len(differing(before, after)) == 0 {
		w.t.Fatal("the run changed nothing")
	}
	diff := w.diff()
	w.same("the patch", w.applyIn(w.lay(before), diff.Stdout), after)
	w.same("the patch in reverse", w.applyIn(w.lay(after), diff.Stdout, "-R"), before)
	for _, point := range []struct {
		at   string
		want tree
	}{{w.firstPrompt(), before}, {w.leaf(), after}} {
		result := w.restore(point.at)
		if result.Code != 0 {
			w.t.Fatalf("restore: %+v", result)
		}
		w.same("restore", w.files(), point.want)
		if w.Run("git", "rev-parse", "--verify", "HEAD").Code == 0 {
			dir, _ := w.forkTo(point.at)
			w.same("the worktree", readTree(dir), point.want)
		}
	}
}

func (w *world) has(text string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.t.Errorf("%q is missing from:\n%.2000s", part, text)
		}
	}
}

func (w *world) lacks(text string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			w.t.Errorf("%q is in:\n%.2000s", part, text)
		}
	}
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
