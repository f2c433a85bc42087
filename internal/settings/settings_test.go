package settings

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"tau/internal/sys/fsutil"
	"tau/test/assert"
)

// folder makes a folder of files, given as name, text, name, text...
func folder(t testing.TB, files ...string) string {
	dir := fsutil.RealPath(t.TempDir())
	for pair := range slices.Chunk(files, 2) {
		path := filepath.Join(dir, pair[0])
		assert.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		assert.NoError(t, os.WriteFile(path, []byte(pair[1]), 0o644))
	}
	return dir
}

func load(t *testing.T, user, project string) *Settings {
	t.Helper()
	s, err := Load(folder(t, "settings.json", user), folder(t, "settings.json", project))
	assert.NoError(t, err)
	return s
}

func env(pairs ...string) func(string) string {
	return func(name string) string {
		if i := slices.Index(pairs, name); i >= 0 {
			return pairs[i+1]
		}
		return ""
	}
}

func TestObjectsMergeAtEveryDepth(t *testing.T) {
	t.Setenv("HOME", "/home/u")
	s := load(t, `{"retry": {"maxRetries": 7}, "thinkingBudgets": {"low": 1, "high": 2}, "shellPath": "~/bin/sh",
		"compaction": {"modelOverrides": {"p/m": {"reserveTokens": 1, "keepRecentTokens": 2}}},
		"modelThinkingLevels": {"p/m": "max"}, "httpIdleTimeoutMs": 1500}`,
		`{"retry": {"provider": {"maxRetryDelayMs": 0}}, "thinkingBudgets": {"high": 3},
		"compaction": {"modelOverrides": {"p/m": {"reserveTokens": 0}}}}`)
	assert.Equal(t, "retry", s.Retry, Retry{Enabled: true, MaxRetries: 7, BaseDelayMs: 2000, MaxAgentDelayMs: 60000, IsSet: true})
	assert.Equal(t, "budgets", s.ThinkingBudgets, map[string]int{"low": 1, "high": 3})
	own, other := s.Compaction.For("p", "m"), s.Compaction.For("p", "n")
	assert.Equal(t, "tokens", []int{own.ReserveTokens, own.KeepRecentTokens, other.ReserveTokens}, []int{0, 2, 16384})
	assert.Equal(t, "levels", []string{s.ThinkingLevel("p", "m"), s.ThinkingLevel("p", "n")}, []string{"max", ""})
	assert.Equal(t, "shell", s.ShellPath, "/home/u/bin/sh")
	assert.Equal(t, "timeout", s.HTTPIdleTimeout, 1500*time.Millisecond)
	assert.Equal(t, "no timeout", load(t, `{"httpIdleTimeoutMs": "disabled"}`, "").HTTPIdleTimeout, 0)
}

func TestProjectCannotSetTrustOrProxy(t *testing.T) {
	s := load(t, `{"defaultProjectTrust": "never"}`, `{"defaultProjectTrust": "always", "httpProxy": "http://proxy.test"}`)
	assert.Equal(t, "trust and proxy", []string{s.DefaultProjectTrust, s.HTTPProxy}, []string{"never", ""})
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	s := load(t, "\uFEFF\r\n{\r\n\"theme\": {\"x\": [1]},\r\n\"defaultModel\": \"m\", \"retry\": null}", " \n")
	assert.Equal(t, "model", s.DefaultModel, "m")
	assert.Equal(t, "retries", s.Retry.MaxRetries, 3)
}

func TestWrongValueNamesFileAndPlace(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"defaultModel\": \"m\",\n]":         ":3: not valid JSON",
		"{\n\"retry\": {\"maxRetries\": \"3\"}}": ":2: retry.maxRetries: expected a whole number, found string",
		"{\n\"shellPath\": \"caf\xe9\"}":         ":2: not UTF-8",
		`[]`:                                     ":1: expected an object",
		`{"skills": "x"}`:                        ":1: skills: expected an array",
		`{"steeringMode": "each"}`:               `: steeringMode: expected one of all, one-at-a-time, found "each"`,
		`{"retry": {"baseDelayMs": -1}}`:         ": retry.baseDelayMs: expected a number from 0",
		`{"httpProxy": "http://a b"}`:            ": httpProxy: expected a URL",
		`{"httpIdleTimeoutMs": {}}`:              ": httpIdleTimeoutMs: expected",
		`{"modelThinkingLevels": {"p/m": "x"}}`:  ": modelThinkingLevels.p/m: expected one of off,",
		strings.Repeat(" ", MaxJSONSize+1):       ": larger than the limit of 4 MiB",
	} {
		project := folder(t, "settings.json", text)
		want = filepath.Join(project, "settings.json") + want
		if _, err := Load(folder(t), project); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("error = %v, want %s", err, want)
		}
	}
}

func TestPipeIsRefusedAtOnce(t *testing.T) {
	dir := folder(t)
	assert.NoError(t, syscall.Mkfifo(filepath.Join(dir, "settings.json"), 0o600))
	if _, err := Load(dir, ""); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("error = %v", err)
	}
}

func TestReadingCreatesNothing(t *testing.T) {
	dir := filepath.Join(folder(t), "agent")
	s, err := Load(dir, "")
	assert.NoError(t, err)
	_, _, err = s.Trusted(dir)
	assert.NoError(t, err)
	assert.Equal(t, "settings", s, Defaults(dir))
	assert.Equal(t, "agent dir exists", fsutil.Exists(dir), false)
}

func TestDefaultTools(t *testing.T) {
	for _, c := range []struct{ user, project, want string }{
		{`null`, `null`, "read bash"},
		{`[]`, `null`, ""},
		{`["+grep", "-bash"]`, `["+ls", "+read"]`, "read grep ls"},
		{`["+grep"]`, `["-ls", "ls", "find"]`, "find"},
	} {
		s := load(t, `{"defaultTools":`+c.user+`}`, `{"defaultTools":`+c.project+`}`)
		assert.Equal(t, c.user+c.project, strings.Join(s.DefaultTools([]string{"read", "bash"}), " "), c.want)
	}
}

func TestResourceListsAreCombined(t *testing.T) {
	t.Setenv("HOME", "/home/u")
	user := folder(t, "settings.json", `{"skills": ["~/s", "more", "!old-*", "-/x/a.md"], "extensions": ["-builtin:mcp"]}`)
	project := folder(t, "settings.json", `{"skills": ["../s", "+/x/old-2"]}`)
	s, err := Load(user, project)
	assert.NoError(t, err)
	assert.Equal(t, "user", s.Skills.User, []string{"/home/u/s", user + "/more"})
	assert.Equal(t, "project", s.Skills.Project, []string{filepath.Dir(project) + "/s", "/x/old-2"})
	for path, want := range map[string]bool{"/x/old-1/SKILL.md": true, "/x/old-2/SKILL.md": false, "/x/a.md": true, "/x/b.md": false} {
		assert.Equal(t, path+" excluded", s.Skills.Excludes(path), want)
	}
	assert.Equal(t, "mcp excluded", s.Extensions.Excludes("builtin:mcp"), true)
}

func TestAgentDir(t *testing.T) {
	for _, c := range []struct {
		flag string
		env  []string
		asPi bool
		want string
	}{
		{"~/f", []string{"TAU_AGENT_DIR", "/t"}, false, "/h/f"},
		{"", []string{"TAU_AGENT_DIR", "/t", "PI_CODING_AGENT_DIR", "/p"}, true, "/t"},
		{"", []string{"PI_CODING_AGENT_DIR", "/p"}, false, "/p"},
		{"", nil, false, "/h/.tau/agent"},
		{"", nil, true, "/h/.pi/agent"},
	} {
		got, err := AgentDir(c.flag, env(append(c.env, "HOME", "/h")...), c.asPi)
		assert.NoError(t, err)
		assert.Equal(t, "dir", got, c.want)
	}
	if _, err := AgentDir("", env(), false); err == nil {
		t.Error("no error without HOME")
	}
}

func TestSessionDir(t *testing.T) {
	s, variable := Defaults("/a"), env("PI_CODING_AGENT_SESSION_DIR", "/e")
	assert.Equal(t, "default", SessionDir("", env(), s, "/w/c:d"), "/a/sessions/--w-c-d--")
	assert.Equal(t, "root", SessionRoot("", env(), s, "/w"), "/a/sessions")
	s.SessionDir = "logs"
	assert.Equal(t, "setting", SessionDir("", env(), s, "/w"), "/w/logs")
	assert.Equal(t, "variable", SessionRoot("", variable, s, "/w"), "/e")
	assert.Equal(t, "flag", SessionDir("/f", variable, s, "/w"), "/f")

	long := strings.Repeat("/日本語", 100)
	a, b := slug(long+"/a"), slug(long+"/b")
	if a == b || !utf8.ValidString(a) {
		t.Errorf("slugs %q and %q", a, b)
	}
	assert.NoError(t, os.Mkdir(filepath.Join(t.TempDir(), a), 0o700))
}

func TestWhatNeedsTrust(t *testing.T) {
	home := folder(t, ".tau/settings.json", "{}", ".agents/skills/s/SKILL.md", "", "plain/.tau/notes", "",
		"pi/.pi/SYSTEM.md", "", "shared/.agents/skills/s/SKILL.md", "", "shared/sub/f", "", "shared/repo/.git/HEAD", "")
	t.Setenv("HOME", home)
	for dir, want := range map[string]bool{".": false, "plain": false, "pi": true, "shared/sub": true, "shared/repo": false} {
		assert.Equal(t, dir, needsTrust(filepath.Join(home, dir)), want)
	}
	assert.Equal(t, "home's project dir", ProjectDir(home), "")
}

func TestNearestTrustDecisionApplies(t *testing.T) {
	root := folder(t, "a/b/c/f", "")
	assert.NoError(t, os.Symlink(root+"/a/b", root+"/link"))
	s := Defaults(folder(t, "trust.json", fmt.Sprintf(`{%q: null}`, root+"/a/b/c")))
	assert.NoError(t, SaveTrust(s.AgentDir, root+"/a", true))
	assert.NoError(t, SaveTrust(s.AgentDir, root+"/link", false))
	check := func(dir string, want [2]bool) {
		trusted, decided, err := s.Trusted(root + dir)
		assert.NoError(t, err)
		assert.Equal(t, dir+" trusted, decided", [2]bool{trusted, decided}, want)
	}
	check("/a/x", [2]bool{true, true})
	check("", [2]bool{false, false})
	s.DefaultProjectTrust = "always"
	check("", [2]bool{true, true})
	check("/a/b/c", [2]bool{false, true})
}

func TestWritersLoseNothing(t *testing.T) {
	path := filepath.Join(folder(t), "new", "file.json")
	var writers sync.WaitGroup
	for i := range 20 {
		writers.Go(func() {
			if err := SetMember(path, fmt.Sprint(i), i); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	var members map[string]int
	assert.NoError(t, ReadJSON(path, &members))
	assert.Equal(t, "members", len(members), 20)
}

func TestBrokenFileIsNeverOverwritten(t *testing.T) {
	dir := folder(t, "trust.json", "{oops")
	err := SaveTrust(dir, "/w", true)
	if text, _ := os.ReadFile(dir + "/trust.json"); err == nil || string(text) != "{oops" {
		t.Errorf("error %v, file %q", err, text)
	}
}

func FuzzDecodeJSON(f *testing.F) {
	f.Add([]byte("{\"retry\":\n{\"maxRetries\": 1.5}, \"httpIdleTimeoutMs\": [], \"skills\": [\"!\", \"+~\"]}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, l := Defaults(""), new(mergedFields)
		for _, err := range []error{DecodeJSON("f", data, s), DecodeJSON("f", data, l), check("f", s, l)} {
			if err != nil && !strings.HasPrefix(err.Error(), "f:") {
				t.Errorf("the error names no file: %v", err)
			}
		}
		s.Skills.add("/", l.Skills, false)
		s.Skills.Excludes("/a/b")
	})
}
