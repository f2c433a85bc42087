package changes

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tau/test/tautest"
)

// A sharedGame is a history in which the agent is not alone. A user and a second agent
// save files between its calls, and it moves ignored files and starts background jobs.
type sharedGame struct {
	*game
	second  *tautest.Sandbox // of the second agent
	prompts []*point         // on the active branch: each prompt's id, and as its parent the point before it
	inDoubt bool             // a job has run since the last look at all the files
}

const ignoreRules = "printf '%s\\n' '*.log' /conf/hidden.yml hidden.env /hidden.d/ >.gitignore\n"

// outsideWork matches the lines that only the user and the second agent write.
var outsideWork = regexp.MustCompile(`(mine|PRIVATE) \d+;`)

func (g *game) playShared() {
	s := &sharedGame{game: g}
	s.second = tautest.NewSandbox(g.t, tautest.Serve(g.t, func(r *tautest.Request) tautest.Reply {
		if r.Last().Role == "user" {
			return bash(r.Texts("user")[0])
		}
		return tautest.Say("Done.")
	}))
	g.sh("cd " + g.root + "; mkdir conf hidden.d; echo app >conf/app\n" + ignoreRules + commitAll +
		"echo 'PRIVATE 1;' >conf/hidden.yml; echo 'PRIVATE 2;' >hidden.env; echo 'PRIVATE 3;' >hidden.d/key")
	g.reach("", g.files(), false)
	g.tau.Prompt("Go on.") // until tau has seen a file, it cannot know that it was ignored
	for range 10 {
		moves := []func(){s.prompt, s.prompt, s.prompt, s.othersChange, s.resume, s.kill, s.undo, s.undo, s.restoreAndReturn}
		moves[g.random.IntN(len(moves))]()
	}
	s.prompt()
	g.tau.Close()
	g.now.id = g.leaf()
	g.checkBranch(g.now)
	g.lacks(g.Read(g.session)+g.diff("--partial").Stdout+g.page(), "PRIVATE")
}

// oddScript moves ignored files, changes the ignore rules or switches branches.
func (s *sharedGame) oddScript() string {
	s.serial++
	step := s.pick(
		"for d in conf*; do mv $d conf$n; break; done", "mv hidden.env* hidden.env$n; echo more >>hidden.env$n",
		"mv hidden.d*/key hidden.key$n", "mv hidden.d* hidden.d$n",
		"echo '*.log' >.gitignore", ignoreRules,
		commitAll+"git checkout -qb side$n", commitAll+"git checkout -q -", commitAll+"git checkout -q --detach HEAD~1",
	)
	return s.stash(fmt.Sprintf("cd %s; n=%d\n%s\nmkdir -p %s\n", s.root, s.serial, step, s.Project))
}

func (s *sharedGame) anyScript() string {
	if s.random.IntN(3) == 0 {
		return s.oddScript()
	}
	return s.script()
}

// othersChange has the user or the second agent change some files, and sign one.
func (s *sharedGame) othersChange() {
	s.Run("sh", s.anyScript())
	s.serial++
	name := "./" + quote(s.pick("notes", s.existing(s.files())))
	sign := s.stash(fmt.Sprintf("cd %s; [ -L %s ] || echo 'mine %d;' >>%[2]s", s.root, name, s.serial))
	if s.random.IntN(4) == 0 {
		s.second.Run("tau", "-p", "--track", "--no-session", "--cwd", s.root, "sh "+sign)
	} else {
		s.Run("sh", sign)
	}
	if !s.inDoubt {
		s.reach("", s.files(), false)
	}
}

func (s *sharedGame) prompt() {
	s.reach("", s.files(), false)
	before := s.now
	finishJob := ""
	turns := 1 + s.random.IntN(4)
	for turn := range turns + 1 {
		s.willDecide(func() tautest.Reply {
			s.reach("", s.files(), true)
			s.inDoubt = s.inDoubt || finishJob != ""
			if s.random.IntN(2) == 0 {
				s.othersChange()
			}
			if finishJob != "" {
				s.Run("sh", "-c", finishJob)
			}
			finishJob = ""
			s.reach("", s.files(), true) // what is uncertain is in the diff
			reply := s.call()
			switch choice := s.random.IntN(6); {
			case turn == turns:
				reply = tautest.Say("Done.")
			case choice == 0:
				reply = bash("sh " + s.oddScript())
			case choice == 1:
				reply, finishJob = s.job("sh " + s.script())
			}
			s.inDoubt = s.inDoubt && len(reply.Calls) > 0 && reply.Calls[0].Name != "bash"
			return reply
		})
	}
	s.tau.Prompt("Go on.")
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notePrompt(before)
}

func (s *sharedGame) notePrompt(before *point) {
	ids := s.ids("user")
	s.prompts = append(s.prompts, &point{id: ids[len(ids)-1], parent: before})
}

// kill ends tau in a command. The others work on before it is resumed.
func (s *sharedGame) kill() {
	s.reach("", s.files(), false)
	s.tau.Close()
	s.killDuring("sh " + s.anyScript())
	s.notePrompt(s.now)
	s.inDoubt = true
	s.othersChange()
	s.inDoubt = false
	s.tau = s.rpc()
	s.tau.Prompt("Go on.")
	s.reachAfterKill()
	s.notePrompt(s.now)
}

// onDisk returns the others' lines that are in some file, the ignored files and the kept copies included.
func (s *sharedGame) onDisk() []string {
	return outsideWork.FindAllString(s.Run("grep", "-rah", "--exclude-dir=.git", ";", s.root).Stdout, -1)
}

// undo takes back the last prompt, which must leave all of the others' work on disk or in a commit.
func (s *sharedGame) undo() {
	if len(s.prompts) == 0 {
		return
	}
	last := s.prompts[len(s.prompts)-1]
	s.prompts = s.prompts[:len(s.prompts)-1]
	before, files := s.onDisk(), s.files()
	response := s.tau.Call("navigate_tree", "entryId", last.id, "restoreFiles", true)
	if !response.Bool("success") {
		s.has(response.Text("error"), "your own changes")
		s.same("after a refusal", s.files(), files)
		s.tau.Must("navigate_tree", "entryId", last.id, "restoreFiles", true, "force", true)
	}
	after := s.onDisk()
	committed := s.sh("git log --reflog -p --text; git diff --cached --text")
	for _, line := range before {
		if !slices.Contains(after, line) && !strings.Contains(committed, line) {
			s.t.Fatalf("the undo lost %q: %s", line, response)
		}
	}
	s.now = last.parent
}

// restoreAndReturn restores any prompt, and then runs the command that takes that back.
func (s *sharedGame) restoreAndReturn() {
	before := s.onDisk()
	said := s.restore(s.pick(s.ids("user")...), "--force", "--json")
	s.restore(cmp.Or(tautest.Record(said.Stdout).Text("undoId"), s.leaf()), "--force")
	after := s.onDisk()
	for _, line := range before {
		if !slices.Contains(after, line) {
			s.t.Fatalf("the restore lost %q: %+v", line, said)
		}
	}
}
