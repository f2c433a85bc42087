package changes

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"tau/test/tautest"
)

var (
	games     = flag.Int("games", 2, "how many seeds TestRandomHistories plays")
	firstSeed = flag.Uint64("seed", 1, "the first of them")
)

// A game is one random history, with a copy of the files at each step.
type game struct {
	*world
	random   *rand.Rand
	serial   int
	rawNames bool // the file system takes names that are not UTF-8
	tau      *tautest.Client

	points    []*point
	now       *point          // the latest on the active branch
	touched   map[string]bool // by the agent, on any branch
	userHas   map[string]bool // changed by the user after the start, or uncertain
	wasKilled bool            // some change was found after a kill
}

// A point is an entry, and the files then.
type point struct {
	id      string
	files   tree
	parent  *point
	byAgent bool // who made the difference from the parent
	killed  bool // that difference was found after a kill
}

// TestRandomHistories plays each seed twice: with the agent alone during its runs, and in a shared project.
func TestRandomHistories(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+uint64(*games); seed++ {
		for name, play := range map[string]func(*game){"alone": (*game).playAlone, "shared": (*game).playShared} {
			t.Run(fmt.Sprint("seed ", seed, " ", name), func(t *testing.T) {
				g := &game{world: newWorld(t), random: rand.New(rand.NewPCG(seed, 14)), rawNames: runtime.GOOS == "linux"}
				g.touched = map[string]bool{}
				g.userHas = map[string]bool{}
				g.setUp(seed)
				play(g)
			})
		}
	}
}

// playAlone plays edits, commands, commits, the user's changes between runs, branches
// of the session, kills and resumes, and holds each command to the copies.
func (g *game) playAlone() {
	g.prompt()
	for range 14 {
		moves := []func(){g.prompt, g.prompt, g.prompt, g.prompt, g.userChanges, g.resume, g.kill, g.navigate, g.restoreAny}
		moves[g.random.IntN(len(moves))]()
	}
	g.tau.Close()
	for range 3 {
		p := g.anyPoint()
		g.checkFork(p)
		g.checkStretch(p)
		g.checkBranch(p)
	}
	g.checkBranch(g.now)
}

func (g *game) setUp(seed uint64) {
	format := "sha1"
	if seed%8 == 7 {
		format = "sha256"
		g.sha256 = true
	}
	g.sh("git init -q --object-format=" + format + "; echo '*.log' >.gitignore")
	for _, name := range []string{"a.txt", "b.txt", "sub/c.txt", "sub/deep/d.txt", "lib/e.txt", "with space.txt"} {
		g.Write(name, g.content())
	}
	if seed%4 == 1 {
		g.sh("git config core.autocrlf true; git add -A; rm -r a.txt sub lib; git checkout -q -- .")
	}
	if seed%4 == 2 { // a name that no step uses, so that the directory stays
		g.Write("work/here/.gitkeep", "")
	}
	g.sh("git add -A; git commit -qm start")
	if seed%4 == 2 {
		g.Project += "/work/here"
	}
	g.must("sh", g.script())
	g.tau = g.rpc()
}

func (g *game) anyPoint() *point { return g.points[g.random.IntN(len(g.points))] }

func (g *game) reach(id string, files tree, byAgent bool) {
	p := &point{id: id, files: files, parent: g.now, byAgent: byAgent}
	if g.now != nil {
		paths := differing(g.now.files, files)
		mayMoveUsersWork := slices.ContainsFunc(paths, func(path string) bool { return g.userHas[path] })
		for _, path := range paths {
			g.touched[path] = g.touched[path] || byAgent
			g.userHas[path] = g.userHas[path] || !byAgent || mayMoveUsersWork
		}
	}
	g.points = append(g.points, p)
	g.now = p
}

// prompt plays a run of a few turns. The files are copied whenever the model is asked.
func (g *game) prompt() {
	var copies []tree
	turns := 1 + g.random.IntN(3)
	for turn := range turns + 1 {
		g.willDecide(func() tautest.Reply {
			copies = append(copies, g.files())
			switch {
			case turn == turns:
				return tautest.Say("Done.")
			case g.random.IntN(5) == 0:
				return together(write(g.root+"/b.txt", g.text()), bash("true"), use("ls", nil))
			}
			return g.call()
		})
	}
	g.tau.Prompt("Go on.")
	g.mu.Lock()
	defer g.mu.Unlock()
	// The files at each request are those at the entry before its reply.
	replies := slices.DeleteFunc(g.entries(), func(e tautest.Record) bool { return e.Text("message.role") != "assistant" })
	for i, reply := range replies[len(replies)-len(copies):] {
		g.reach(reply.Text("parentId"), copies[i], i > 0)
	}
}

func (g *game) userChanges() {
	before := g.files()
	g.must("sh", g.script())
	for _, path := range differing(before, g.files()) {
		g.userHas[path] = true
	}
}

func (g *game) resume() {
	g.tau.Close()
	g.tau = g.rpc()
}

// kill ends tau in the middle of a command, whose changes are then uncertain.
func (g *game) kill() {
	before := g.files()
	g.will(bash("sh " + g.script() + "; echo changed it; sleep 600"))
	from := len(g.tau.Records())
	g.tau.Must("prompt", "message", "Go on.")
	g.tau.Find(from, "the command's output", func(r tautest.Record) bool {
		return r.Type() == "tool_execution_update" && strings.Contains(r.Get("partialResult").String(), "changed it")
	})
	g.tau.Signal(syscall.SIGKILL)
	g.tau.ExitCode()
	g.reach(g.leaf(), before, false)
	g.tau = g.rpc()
	g.tau.Prompt("Go on.")
	g.reachAfterKill()
}

func (g *game) reachAfterKill() {
	uncertain := differing(g.now.files, g.files())
	g.reach(g.leaf(), g.files(), true)
	g.userMayOwn(uncertain)
	g.now.killed = len(uncertain) > 0
	g.wasKilled = g.wasKilled || g.now.killed
}

// diffOf runs diff on the points after from, which may be nil, and checks that it fails exactly when it should.
func (g *game) diffOf(from, end *point, args ...string) string {
	killed := false
	for p := end; p != from; p = p.parent {
		killed = killed || p.killed
	}
	args = append([]string{"diff", g.session, "--at", end.id}, args...)
	result := g.Run("tau-session", args...)
	isInexact := killed || strings.Contains(result.Stderr, "it was replaced between")
	if isInexact != (result.Code == 1) || isInexact && strings.Contains(result.Stdout, "diff --git") {
		g.t.Fatalf("diff after a kill: %t; got %+v", killed, result)
	}
	return g.must("tau-session", append(args, "--partial")...).Stdout
}

// navigate goes to another point, most often with the files.
func (g *game) navigate() {
	to := g.anyPoint()
	if g.entry(to.id).Text("message.stopReason") == "toolUse" { // where a kill left off
		return
	}
	before := g.files()
	withFiles := g.random.IntN(4) > 0
	response := g.tau.Call("navigate_tree", "entryId", to.id, "restoreFiles", withFiles)
	if !response.Bool("success") {
		g.checkRefusal(response.Text("error"), before)
		return
	}
	after := g.files()
	for _, path := range differing(before, after) {
		if after[path] != to.files[path] {
			g.t.Fatalf("navigate_tree made %q %q, not %q", path, after[path], to.files[path])
		}
	}
	for _, path := range differing(after, to.files) {
		if withFiles && !g.userHas[path] {
			g.t.Fatalf("navigate_tree left %q as %q, not %q", path, after[path], to.files[path])
		}
	}
	if !withFiles {
		g.userMayOwn(differing(after, to.files))
	}
	g.now = to
	if response.Text("data.editorText") != "" { // the move went to just before that prompt
		g.now = &point{id: g.entry(to.id).Text("parentId"), files: to.files, parent: to.parent}
	}
}

func (g *game) entry(id string) tautest.Record {
	entries := g.entries()
	return entries[slices.IndexFunc(entries, func(e tautest.Record) bool { return e.Text("id") == id })]
}

func (g *game) userMayOwn(paths []string) {
	for _, path := range paths {
		g.userHas[path] = true
	}
}

func (g *game) checkRefusal(message string, before tree) {
	g.t.Helper()
	if !strings.Contains(message, "your own changes") || !strings.Contains(message, "out.log") && !slices.Contains(slices.Collect(maps.Values(g.userHas)), true) {
		g.t.Fatalf("refused for no reason: %s", message)
	}
	g.same("after a refusal", g.files(), before)
}

// restoreAny restores with tau-session, by force if need be.
func (g *game) restoreAny() {
	to := g.anyPoint()
	before := g.files()
	g.restore(to.id, "--dry-run", "--force")
	g.same("after a dry run", g.files(), before)
	result := g.restore(to.id, "--json")
	if strings.Contains(result.Stderr, "nothing was restored") {
		g.checkRefusal(result.Stderr, before)
		var refusal struct{ Conflicts []string }
		tautest.ParseRecords(g.t, result.Stdout)[0].Decode(g.t, &refusal)
		for _, path := range refusal.Conflicts {
			// A file of the user's that the agent never touched can be in the way.
			if g.touched[unquoted(path)] && !g.userHas[unquoted(path)] && !g.isInTheWay(unquoted(path), to) {
				g.t.Fatalf("%q is no conflict", path)
			}
		}
		result = g.restore(to.id, "--force")
	}
	if result.Code != 0 && !(g.wasKilled && strings.Contains(result.Stderr, "after a kill")) {
		g.t.Fatalf("restore: %+v", result)
	}
	got := g.files()
	want := maps.Clone(before)
	for path, file := range got {
		if original, rest, isCopy := strings.Cut(path, ".tau-kept"); isCopy {
			if before[original+rest] != file {
				g.t.Fatalf("%q is no copy", path)
			}
			delete(want, original+rest)
			delete(got, path)
			g.check(os.RemoveAll(filepath.Join(g.root, original+".tau-kept")))
		}
	}
	for path, touched := range g.touched {
		if touched && to.files[path] == "" {
			delete(want, path)
		} else if touched {
			want[path] = to.files[path]
		}
	}
	g.same("restore", got, want)
	g.userMayOwn(differing(got, g.now.files)) // to the active branch, a restore is the user's change
}

func (g *game) isInTheWay(path string, to *point) bool {
	for other := range to.files {
		if strings.HasPrefix(other, path+"/") || strings.HasPrefix(path, other+"/") {
			return true
		}
	}
	return false
}

// unquoted reads a path as JSON gives it.
func unquoted(path string) string {
	if path[0] == '"' {
		path, _ = strconv.Unquote(path)
	}
	return path
}

func (g *game) checkFork(p *point) {
	dir, _ := g.forkTo(p.id)
	g.same("fork --worktree", readTree(dir), p.files)
}

// checkStretch applies the diff of the longest stretch up to p in which only the agent changed files.
func (g *game) checkStretch(p *point) {
	from := p
	for from.parent != nil && (from.byAgent || len(differing(from.parent.files, from.files)) == 0) {
		from = from.parent
	}
	g.same("diff", g.applyIn(g.lay(from.files), g.diffOf(from, p, "--from", from.id)), p.files)
}

// checkBranch checks the diff of a whole branch, a file at a time. Where the
// user came between the agent's changes, it must at least apply to the start.
func (g *game) checkBranch(end *point) {
	type history struct {
		started       bool // the agent has changed the file
		before, after string
		userSince     bool // its latest change is the user's
		mixed         bool

		// If the user goes back to an earlier version and then changes the file again, tau sees two changes
		// or one, depending on whether it looked in between. As one, they keep the agent's earlier beginning.
		abandoned       []string // the beginnings that the user has just gone back from
		otherBeginnings []string // those that are as right as before is
	}
	var branch []*point
	for p := end; p.parent != nil; p = p.parent {
		branch = append(branch, p)
	}
	histories := map[string]history{} // as of the agent's last change to each file
	current := map[string]history{}
	leadsTo := map[[2]string]history{} // by path and version, for a user who goes back to one, as git stash does
	for _, p := range slices.Backward(branch) {
		for _, path := range differing(p.parent.files, p.files) {
			h := current[path]
			if p.byAgent || h.started {
				leadsTo[[2]string{path, p.parent.files[path]}] = h
			}
			earlier, returns := leadsTo[[2]string{path, p.files[path]}]
			switch {
			case p.byAgent && !h.started:
				h = history{started: true, before: p.parent.files[path], after: p.files[path], otherBeginnings: h.otherBeginnings}
			case p.byAgent:
				h = history{started: true, before: h.before, after: p.files[path], mixed: h.mixed || h.userSince, otherBeginnings: h.otherBeginnings}
			case returns:
				earlier.abandoned = slices.Concat(h.abandoned, h.otherBeginnings, []string{h.before})
				h = earlier
			default:
				h.userSince = true
				h.otherBeginnings = slices.Concat(h.otherBeginnings, h.abandoned)
			}
			current[path] = h
			if p.byAgent {
				histories[path] = h
			}
		}
	}
	shown := map[string]tautest.Record{}
	for _, f := range tautest.ParseRecords(g.t, g.diffOf(nil, end, "--json")) {
		path := unquoted(f.Text("path"))
		if !histories[path].started {
			g.t.Fatalf("the diff has %q, which the agent did not touch", path)
		}
		shown[path] = f
	}
	only := func(path, file string) tree {
		if file == "" {
			return tree{}
		}
		return tree{path: file}
	}
	for path, h := range histories {
		isMixed := h.mixed || len(h.otherBeginnings) > 0
		if isMixed && strings.Contains(shown[path].Text("note"), "replaced") {
			continue
		}
		patch := shown[path].Text("patch")
		fits := func(before string) bool {
			return g.Pipe(patch, "git", "-C", g.lay(only(path, before)), "apply", "--check").Code == 0
		}
		if slices.ContainsFunc(h.otherBeginnings, fits) {
			continue
		}
		got := g.applyIn(g.lay(only(path, h.before)), patch)
		if !isMixed {
			g.same("the branch's diff", got, only(path, h.after))
		}
	}
}
