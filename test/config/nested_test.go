package config

import (
	"os"
	"strings"
	"testing"

	"tau/test/assert"
	"tau/test/tautest"
)

func reads(paths ...string) (reply tautest.Reply) {
	for _, path := range paths {
		reply.Calls = append(reply.Calls, tautest.Call{Name: "read", Arguments: `{"path":"` + path + `"}`})
	}
	return reply
}

func lastBody(model *tautest.Model) string {
	requests := model.Requests()
	return string(requests[len(requests)-1].Body)
}

func TestANestedContextFileIsAddedOnceAndAgainAfterACompaction(t *testing.T) {
	done := tautest.Say("Done")
	model := tautest.Script(t, reads("top", "a/b/one", "a/b/two"), reads("a/b/one"), done,
		reads("a/b/two"), done, done, tautest.Say("Summary"), reads("a/b/two"), done)
	s := tautest.NewSandbox(t, model)
	s.Settings(`"compaction": {"keepRecentTokens": 1}`)
	for _, name := range []string{"top", "a/b/one", "a/b/two"} {
		s.Write(name, "text")
	}
	s.Write("a/AGENTS.md", "OUTER @rules.md")
	s.Write("a/rules.md", "INCLUDED")
	s.Write("a/b/CLAUDE.md", "INNER")
	s.Write("c/AGENTS.md", "UNTOUCHED")
	shownOnce := func(when string) {
		t.Helper()
		for _, word := range []string{"OUTER", "INCLUDED", "INNER"} {
			assert.Equal(t, word+" "+when, strings.Count(lastBody(model), word), 1)
		}
		assert.Lacks(t, lastBody(model), "UNTOUCHED")
	}

	s.Run("tau", "-p", "Go")
	shownOnce("at first")
	assert.Same(t, model.Requests()[2].System(), model.Requests()[0].System())
	tau := s.RPC("--continue")
	tau.Prompt("More")
	shownOnce("after a resume")
	tau.Prompt("Something else")
	tau.Must("compact")
	tau.Prompt("Again")
	shownOnce("after a compaction")
}

func TestNoContextFilesLeavesOutNestedOnes(t *testing.T) {
	model := tautest.Script(t, reads("a/file"), tautest.Say("Done"))
	s := tautest.NewSandbox(t, model)
	s.Write("a/file", "TEXT")
	s.Write("a/AGENTS.md", "RULES")
	s.Run("tau", "-p", "--no-context-files", "Go")
	assert.Contains(t, lastBody(model), "TEXT")
	assert.Lacks(t, lastBody(model), "RULES")
}

func TestIncludes(t *testing.T) {
	model := tautest.Script(t, tautest.Say("Done"))
	s := tautest.NewSandbox(t, model)
	s.Write(s.AgentDir+"/AGENTS.md", "@~/mine.md")
	s.Write(s.Home+"/mine.md", "MINE")
	s.Write("AGENTS.md", "\uFEFFSee @docs/a.md, and (@docs/with\\ space.md).\r\nAsk @ann or me@docs/no.md, not `@docs/no.md`\n```\n@docs/no.md\n```\n@1")
	s.Write(".claude/CLAUDE.md", "CLAUDES @../AGENTS.md")
	s.Write("docs/a.md", "FIRST @b.md")
	s.Write("docs/b.md", "SECOND @a.md")
	s.Write("docs/with space.md", "SPACED")
	s.Write("docs/no.md", "WRONG")
	for _, depth := range "123456" {
		s.Write(string(depth), "DEPTH"+string(depth)+" @"+string(depth+1))
	}
	r := s.Run("tau", "-p", "Go")
	system := model.Requests()[0].System()
	for _, word := range []string{"MINE", "See @docs", "FIRST", "SECOND", "SPACED", "DEPTH5", "CLAUDES"} {
		assert.Equal(t, word, strings.Count(system, word), 1)
	}
	assert.Lacks(t, system, "WRONG", "DEPTH6")
	assert.Contains(t, r.Stderr, "more than 5 includes deep")
	assert.Equal(t, "warnings", strings.Count(r.Stderr, "\n"), 1)
}

func TestAnUntrustedProjectReachesNothingOutsideItself(t *testing.T) {
	for _, approved := range []bool{false, true} {
		model := tautest.Script(t, reads("a/file", "b/file"), reads("b/file"), tautest.Say("Done"))
		s := tautest.NewSandbox(t, model)
		s.Write(s.AgentDir+"/AGENTS.md", "@"+s.Write("team.md", "Team @~/four"))
		s.Write("AGENTS.md", "@~/one")
		s.Write("a/AGENTS.md", "@~/two")
		s.Write("a/file", "text")
		s.Write("b/file", "text")
		assert.NoError(t, os.Symlink(s.Home+"/three", s.Path("b/AGENTS.md")))
		for _, name := range []string{"one", "two", "three", "four"} {
			s.Write(s.Home+"/"+name, "PRIVATE "+name)
		}
		if approved {
			s.Run("tau", "-p", "--approve", "Go")
			assert.Equal(t, "files shown", strings.Count(lastBody(model), "PRIVATE"), 4)
		} else {
			r := s.Run("tau", "-p", "Go")
			assert.Lacks(t, lastBody(model), "PRIVATE")
			assert.Equal(t, "warnings", strings.Count(r.Stderr, "not trusted"), 4)
		}
	}
}

func TestIncludesAreBoundedAndMasked(t *testing.T) {
	const token = "ghp_Kp9xQ2mZ7vLw4RtY8bNc1HdF5sJe3aUo6iXq"
	model := tautest.Script(t, reads("a/file"), tautest.Say("Done"))
	s := tautest.NewSandbox(t, model)
	s.Env = append(s.Env, "GITHUB_TOKEN="+token)
	s.Write("a/file", "text")
	s.Write("a/AGENTS.md", "@../.env @big"+strings.Repeat(" @nobody", 300))
	s.Write(".env", "TOKEN="+token)
	s.Write("a/big", strings.Repeat("x", 1<<20))
	r := s.Run("tau", "-p", "Go")
	assert.Contains(t, lastBody(model), "TOKEN=[redacted]")
	assert.Lacks(t, lastBody(model), token, "xxxx")
	assert.Contains(t, r.Stderr, "limit of 1 MiB", "only the first 200")
}

func TestANestedContextFileThatACommandBringsIsAdded(t *testing.T) {
	checkout := tautest.Use("bash", `{"command":"cp rules a/AGENTS.md"}`)
	model := tautest.Script(t, reads("a/file"), checkout, reads("a/file"), tautest.Say("Done"))
	s := tautest.NewSandbox(t, model)
	s.Write("a/file", "text")
	s.Write("rules", "RULES")
	s.Run("tau", "-p", "Go")
	assert.Equal(t, "copies of the rules", strings.Count(lastBody(model), "RULES"), 1)
}
