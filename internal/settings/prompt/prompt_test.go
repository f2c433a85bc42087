package prompt

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"tau/internal/settings"
	"tau/loop"
	"tau/test/assert"
)

// A world is a folder with an agent dir, a home and the trusted project work/sub.
type world struct {
	t        *testing.T
	root     string
	config   Config
	warnings []string
}

// newWorld takes files as name, text, name, text...
func newWorld(t *testing.T, files ...string) *world {
	w := &world{t: t, root: t.TempDir()}
	w.write(append(files, "work/.git/HEAD", "", "work/sub/.tau/.keep", "", "agent/.keep", "")...)
	loaded, err := settings.Load(w.path("agent"), w.path("work/sub/.tau"))
	assert.NoError(t, err)
	w.config = Config{
		AgentDir: w.path("agent"), ProjectDir: w.path("work/sub/.tau"), Cwd: w.path("work/sub"), Home: w.path("home"),
		OpenFile: os.OpenFile, UserTrusts: func() bool { return false }, Settings: loaded, Warn: func(text string) { w.warnings = append(w.warnings, text) },
	}
	return w
}

func (w *world) path(name string) string { return filepath.Join(w.root, name) }

func (w *world) write(files ...string) {
	for pair := range slices.Chunk(files, 2) {
		assert.NoError(w.t, os.MkdirAll(filepath.Dir(w.path(pair[0])), 0o755))
		assert.NoError(w.t, os.WriteFile(w.path(pair[0]), []byte(pair[1]), 0o644))
	}
}

var readAndBash = []loop.Tool{{Name: "read"}, {Name: "bash"}}

func (w *world) system() string {
	text, err := New(w.config).SystemAt("", readAndBash)
	assert.NoError(w.t, err)
	return text.Shared + "\n\n" + text.Place
}

func (w *world) commands() string {
	var names []string
	for _, c := range New(w.config).Commands() {
		names = append(names, c.Name+"="+c.Description)
	}
	return strings.Join(names, " ")
}

// expectWarnings checks that each warning holds its part, and that there are no more.
func (w *world) expectWarnings(parts ...string) {
	w.t.Helper()
	if !slices.EqualFunc(w.warnings, parts, strings.Contains) {
		w.t.Errorf("warnings = %q, want %q", w.warnings, parts)
	}
}

// holds checks that text has each part once, in order, and no "WRONG".
func holds(t *testing.T, text string, parts ...string) {
	t.Helper()
	last := -1
	for _, part := range parts {
		if strings.Count(text, part) != 1 || strings.Index(text, part) < last {
			t.Errorf("%q is missing, repeated or out of order in:\n%s", part, text)
		}
		last = strings.Index(text, part)
	}
	if strings.Contains(text, "WRONG") {
		t.Errorf("WRONG is in:\n%s", text)
	}
}

func described(text string) string { return "---\ndescription: " + text + "\n---\nBody.\n" }

func TestDefaultPromptNamesOnlyActiveTools(t *testing.T) {
	w := newWorld(t)
	text := w.system()
	holds(t, text, "with read", "Use bash", "Working directory: "+w.config.Cwd)
	if strings.Contains(text, "with edit") {
		t.Errorf("advice on a tool that is off:\n%s", text)
	}
}

func TestContextFilesGoFromGeneralToParticular(t *testing.T) {
	w := newWorld(t, "agent/CLAUDE.md", "ONE", "work/AGENTS.md", "\uFEFFTWO\r\ncaf\xe9\r\n", "work/CLAUDE.md", "WRONG",
		"work/sub/AGENTS.override.md", "THREE", "work/sub/AGENTS.md", "WRONG")
	holds(t, w.system(), "ONE", ">\nTWO\ncaf\uFFFD\n<", "THREE")
	w.config.NoContextFiles = true
	if text := w.system(); strings.Contains(text, "<instructions") {
		t.Errorf("context files in:\n%s", text)
	}
}

func TestLinkedFilesLoadOnceAndFoldersAreSkipped(t *testing.T) {
	w := newWorld(t, "work/AGENTS.md", "ONE", "work/sub/AGENTS.md/x", "WRONG", "work/sub/CLAUDE.md", "TWO", "agent/skills/s/SKILL.md", described("THREE"))
	assert.NoError(t, os.Symlink(w.path("work/AGENTS.md"), w.path("agent/AGENTS.md")))
	assert.NoError(t, os.Symlink(w.path("agent/skills"), w.path("work/sub/.tau/skills")))
	assert.NoError(t, os.Symlink(".", w.path("agent/skills/loop")))
	holds(t, w.system(), "ONE", "TWO", "THREE")
	w.expectWarnings()
}

func TestPipesAndHugeFilesAreLeftOut(t *testing.T) {
	w := newWorld(t, "work/AGENTS.md", strings.Repeat("WRONG", maxFileSize), "work/sub/AGENTS.md", "W\x00R\x00", "agent/skills/s/.keep", "")
	for _, name := range []string{"agent/AGENTS.md", "agent/skills/s/SKILL.md", "pipe"} {
		assert.NoError(t, syscall.Mkfifo(w.path(name), 0o600))
	}
	holds(t, w.system())
	w.expectWarnings("agent/AGENTS.md: not a regular file", "limit of 1 MiB", "not UTF-8", "SKILL.md: not a regular file")

	w.config.SystemPrompt = w.path("pipe")
	if _, err := New(w.config).SystemAt("", nil); err == nil {
		t.Error("no error for a pipe as the system prompt")
	}
}

func TestOwnSystemPromptKeepsContextAndSkillsAndNeverChanges(t *testing.T) {
	w := newWorld(t, "agent/SYSTEM.md", "WRONG", "work/sub/.tau/SYSTEM.md", "PROJECT", "agent/APPEND_SYSTEM.md", "ADDED",
		"work/AGENTS.md", "CONTEXT", "agent/skills/s/SKILL.md", described("ABILITY"), "work/sub/more.md", "FILE")
	holds(t, w.system(), "PROJECT", "ADDED", "CONTEXT", "ABILITY")

	w.config.SystemPrompt, w.config.AppendSystemPrompt = "FLAG", []string{"more.md", "TEXT"}
	r := New(w.config)
	first, err := r.SystemAt("", readAndBash)
	assert.NoError(t, err)
	holds(t, first.Shared, "FLAG\n\nFILE\n\nTEXT\n\n", "CONTEXT", "ABILITY")
	w.write("work/AGENTS.md", "WRONG", "work/sub/more.md", "WRONG")
	second, err := r.SystemAt("", readAndBash)
	assert.NoError(t, err)
	assert.Same(t, second, first)
}

func TestNothingIsReadUntilNeeded(t *testing.T) {
	w := newWorld(t)
	r := New(w.config)
	_, err := r.Expand("plain text")
	assert.NoError(t, err)
	w.write("agent/prompts/late.md", "Late")
	text, err := r.Expand("/late")
	assert.NoError(t, err)
	assert.Same(t, text, "Late")
}

func TestWhatIsASkill(t *testing.T) {
	w := newWorld(t,
		"agent/skills/README.md", described("WRONG"), "agent/skills/notes.md", "WRONG", "agent/skills/loose.md", described("1"),
		"agent/skills/a/SKILL.md", described("2"), "agent/skills/a/inner/SKILL.md", described("WRONG"),
		"agent/skills/bare/SKILL.md", "WRONG", "agent/skills/broken/SKILL.md", "---\ndescription: \"WRONG\n---",
		"agent/skills/group/b/SKILL.md", "---\nname: Bee Two\ndescription: 3\n---", "agent/skills/group/other.md", described("WRONG"),
		"agent/skills/node_modules/x/SKILL.md", described("WRONG"), "agent/skills/.hidden/SKILL.md", described("WRONG"))
	assert.Same(t, w.commands(), "skill:loose=1 skill:a=2 skill:Bee-Two=3")
	w.expectWarnings("bare/SKILL.md: its front matter has no description", "broken/SKILL.md:2: description: the quote")
}

func TestSourcesAndTheirOrder(t *testing.T) {
	w := newWorld(t, "agent/settings.json", `{"prompts": ["extra", "!draft*"], "skills": ["missing"]}`,
		"agent/prompts/t.md", "user", "agent/prompts/draft1.md", "WRONG", "agent/prompts/deep/x.md", "WRONG", "agent/extra/deep/e.md", "listed",
		"work/sub/.tau/prompts/t.md", "project", "work/.agents/skills/p/SKILL.md", described("project"),
		"home/.agents/skills/h/SKILL.md", described("home"), "work/sub/f.md", described("flag"))
	assert.Same(t, w.commands(), "t=project e=listed skill:p=project skill:h=home")
	w.expectWarnings(`agent/prompts/t.md: the name "t" is taken`, "agent/missing")

	w.config.ProjectDir = ""
	assert.Same(t, w.commands(), "e=listed t=user skill:h=home")
	w.config.NoSkills, w.config.Skills = true, []string{"f.md"}
	w.config.NoPromptTemplates, w.config.PromptTemplates = true, []string{"f.md"}
	assert.Same(t, w.commands(), "f=flag skill:f=flag")
}

func TestACommandSaysWhereItCameFrom(t *testing.T) {
	w := newWorld(t, "agent/prompts/t.md", "---\nargument-hint: <x>\n---\n\n"+strings.Repeat("é", 61))
	origin := Origin{Path: w.path("agent/prompts/t.md"), Source: "auto", Scope: "user", BaseDir: w.path("agent")}
	want := []Command{{Name: "t", Description: strings.Repeat("é", 60) + "...", Source: "prompt", Origin: origin}}
	if got := New(w.config).Commands(); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestHiddenSkillCanStillBeCalled(t *testing.T) {
	w := newWorld(t, "agent/settings.json", `{"enableSkillCommands": false}`,
		"agent/skills/s/SKILL.md", "---\ndescription: WRONG\ndisable-model-invocation: true\n---\nUse $1.\n")
	assert.Same(t, w.commands(), "")
	holds(t, w.system())
	r := New(w.config)
	text, err := r.Expand("/skill:s\ndo it")
	assert.NoError(t, err)
	holds(t, text, `<skill name="s" location="`+w.path("agent/skills/s/SKILL.md")+`">`, "\n\nUse $1.\n</skill>\n\ndo it")

	assert.NoError(t, os.Remove(w.path("agent/skills/s/SKILL.md")))
	if _, err := r.Expand("/skill:s"); err == nil {
		t.Error("no error for a skill that is gone")
	}
}

func TestUnknownSlashWordIsUnchanged(t *testing.T) {
	r := New(newWorld(t, "agent/prompts/etc.md", "WRONG").config)
	for _, text := range []string{"/etc/hosts is wrong", "/", "/skill:none x", " /etc"} {
		got, err := r.Expand(text)
		assert.NoError(t, err)
		assert.Same(t, got, text)
	}
}
