package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"tau/loop"
	"tau/test/assert"
)

// A project is a folder to call tools in.
type project struct {
	testing.TB
	Config
	ctx      context.Context
	progress func(loop.ToolResult)

	inProcess bool // the test reaches into the tools, so no pipe can stand between
}

// newProject takes pairs of path and content.
func newProject(t testing.TB, files ...string) *project {
	p := &project{TB: t, Config: Config{Cwd: t.TempDir()}, ctx: t.Context(), progress: func(loop.ToolResult) {}}
	t.Setenv("TMPDIR", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GIT_CONFIG_GLOBAL", "")
	for file := range slices.Chunk(files, 2) {
		p.must(os.MkdirAll(filepath.Dir(p.path(file[0])), 0o700))
		p.must(os.WriteFile(p.path(file[0]), []byte(file[1]), 0o600))
	}
	return p
}

func (p *project) path(name string) string { return filepath.Join(p.Cwd, name) }

func (p *project) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *project) wantFile(path, want string) {
	p.Helper()
	if got, err := os.ReadFile(p.resolve(path)); string(got) != want || err != nil {
		p.Errorf("%s holds %.200q, %v; want %.200q", path, got, err, want)
	}
}

// A reply is a result as the model and a frontend see it.
type reply struct {
	loop.ToolResult
	details
	text string
}

func (p *project) call(name, arguments string) reply {
	p.Helper()
	all := Builtin(p.Config)
	if !p.inProcess {
		all = ToolsUnderTest(p, p.Config)
	}
	tool := all[slices.IndexFunc(all, func(t loop.Tool) bool { return t.Name == name })]
	result, err := tool.Run(p.ctx, loop.ToolCall{Arguments: []byte(arguments), Progress: p.progress})
	if err != nil {
		result = loop.TextResult(err.Error())
		result.IsError = true
	}
	r := reply{ToolResult: result, text: result.Content[0].Text}
	if result.Details != nil {
		p.must(json.Unmarshal(result.Details, &r.details))
	}
	return r
}

func (p *project) want(name, arguments, text string) reply {
	p.Helper()
	r := p.call(name, arguments)
	if r.text != text || r.IsError {
		p.Errorf("%s %.200s:\n got %.300q (error: %v)\nwant %.300q", name, arguments, r.text, r.IsError, text)
	}
	return r
}

func (p *project) wantError(name, arguments, part string) reply {
	p.Helper()
	r := p.call(name, arguments)
	if !strings.Contains(r.text, part) || !r.IsError {
		p.Errorf("%s %.200s:\n got %.300q (error: %v)\nwant an error with %q", name, arguments, r.text, r.IsError, part)
	}
	return r
}

func numbers(first, last int) string {
	var lines strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintln(&lines, n)
	}
	return lines.String()
}

func TestDefinitions(t *testing.T) {
	var readOnly []string
	for _, tool := range Builtin(Config{}) {
		if !json.Valid(tool.Parameters) {
			t.Errorf("the schema of %s is not JSON", tool.Name)
		}
		if tool.ReadOnly {
			readOnly = append(readOnly, tool.Name)
		}
	}
	if !slices.Equal(readOnly, []string{"read", "grep", "find", "ls"}) {
		t.Errorf("read-only: %v", readOnly)
	}
}

func TestBadArgumentsAreNamed(t *testing.T) {
	p := newProject(t, "f", "old")
	for _, c := range [][3]string{
		{"read", `{}`, `"path" is required`},
		{"read", `{"path":""}`, `"path" must not be empty`},
		{"read", `{"path":"f","offset":"two"}`, `"offset" must be a number`},
		{"read", `[]`, `must be a JSON object`},
		{"write", `{"path":"f"}`, `"content" is required`},
		{"write", `{"path":"f","content":null}`, `"content" is required`},
		{"write", `{"path":"f","content":{"a":1}}`, `"content" must be a string`},
		{"write", `{"path":"f/","content":""}`, `"path" must name a file`},
		{"edit", `{"path":"f"}`, `"edits" must hold at least one`},
		{"edit", `{"path":"f","edits":""}`, `"edits" must be an array`},
		{"edit", `{"path":"f","edits":[7]}`, `"edits[0]" must be an object`},
		{"edit", `{"path":"f","edits":[{"oldText":"o","newText":""},{"oldText":"d"}]}`, `"edits[1].newText" is required`},
		{"edit", `{"path":"f","edits":[{"oldText":"","newText":"x"}]}`, `"edits[0].oldText" must not be empty`},
		{"bash", `{"command":["ls"]}`, `"command" must be a string`},
		{"bash", `{"command":"echo >f","timeout":0}`, `"timeout" must be over 0`},
		{"bash", `{"command":"echo >f","timeout":1e12}`, `"timeout" must be over 0`},
		{"grep", `{"pattern":"("}`, `"pattern" is not valid`},
		{"grep", `{"pattern":"x","literal":1}`, `"literal" must be true or false`},
		{"grep", `{"pattern":"x","glob":"["}`, `"glob" is not a glob`},
		{"find", `{"pattern":"` + strings.Repeat("{a,b}", 40) + `"}`, `too many alternatives`},
		{"find", `{"pattern":"` + strings.Repeat("{a}", 100000) + `"}`, `over the limit of 4 KiB`},
		{"ls", `{"limit":[]}`, `"limit" must be a number`},
	} {
		p.wantError(c[0], c[1], c[2])
	}
	p.wantFile("f", "old")
}

func TestPathSpellings(t *testing.T) {
	p := newProject(t, "a b", "plain", "@scope/x", "scoped", "Shot 9.41\u202FAM d\u2019ici", "shot")
	t.Setenv("HOME", p.Cwd)
	for path, want := range map[string]string{
		"@a b": "plain", "~/a b": "plain", p.path("a b"): "plain", "file://" + p.path("a%20b"): "plain",
		"@scope/x": "scoped", "Shot 9.41 AM d'ici": "shot",
	} {
		p.want("read", fmt.Sprintf(`{"path":%q}`, path), want)
	}
}

func TestPathIsWhatACallOpens(t *testing.T) {
	p := newProject(t, "it\u2019s", "")
	for _, c := range [][3]string{
		{"read", `{"path":"@../other/a.go"}`, p.path("../other/a.go")},
		{"read", `{"path":"it's"}`, p.path("it\u2019s")},
		{"write", `{"path":"it's"}`, p.path("it's")},
		{"edit", `{"path":"file:///etc/a%20b"}`, "/etc/a b"},
		{"grep", `{"pattern":"x"}`, p.Cwd},
		{"read", `{}`, ""},
		{"ls", `{"path":1}`, ""},
		{"bash", `{"path":"a"}`, ""},
	} {
		if got := p.Path(c[0], []byte(c[1])); got != c[2] {
			t.Errorf("%s %s opens %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestDevicesAndPipesAreRefusedAtOnce(t *testing.T) {
	p := newProject(t)
	p.must(syscall.Mkfifo(p.path(".gitignore"), 0o600))
	const rest = `","pattern":"x","content":"","oldText":"a","newText":"b"}`
	for _, name := range []string{"read", "edit", "grep"} {
		p.wantError(name, `{"path":"/dev/zero`+rest, "not a regular file")
		p.wantError(name, `{"path":".gitignore`+rest, "not a regular file")
	}
	p.wantError("write", `{"path":".gitignore`+rest, "not a regular file")
	p.wantError("ls", `{"path":".gitignore"}`, "not a directory")
	p.wantError("find", `{"path":".gitignore`+rest, "not a directory")
	p.want("grep", `{"pattern":"x"}`, "No line matches.")
}

func TestHugeFile(t *testing.T) {
	p := newProject(t, "log", numbers(1, 30))
	p.must(os.Truncate(p.path("log"), 5<<30))
	p.want("read", `{"path":"log","limit":20}`, numbers(1, 20)+"\n[These are lines 1-20 of at least 31. For more, use offset=21.]")
	p.wantError("edit", `{"path":"log","oldText":"1","newText":"2"}`, "over the limit of 64 MiB")
	p.want("grep", `{"pattern":"x"}`, "No line matches.")

	ctx, cancel := context.WithCancel(t.Context())
	p.ctx = ctx
	go cancel()
	p.wantError("read", `{"path":"log","offset":99}`, "aborted")
}

// allocatedBy returns how many bytes the process allocates while work runs.
func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestWriteReadsOnlyTheStartOfALargeFile(t *testing.T) {
	p := newProject(t, "f", strings.Repeat("é\r\n", 8<<20))
	p.inProcess = true
	used := allocatedBy(func() {
		p.want("write", `{"path":"f","content":"a\n"}`, "Wrote 2 bytes to f.\n\n[Its line endings were CRLF and are now LF.]")
	})
	if used > 16<<20 {
		t.Errorf("allocated %d bytes", used)
	}
}

func TestAPreviewChangesNothing(t *testing.T) {
	p := newProject(t, "f", "a\n")
	for _, c := range []struct{ tool, arguments, want string }{
		{"write", `{"path":"new/folder/g","content":"b\n"}`, "+b"},
		{"write", `{"path":"f","content":"b\n","other":1}`, "-a\n+b"},
		{"edit", `{"path":"f","oldText":"a","newText":"b"}`, "-a\n+b"},
		{"bash", `{"command":"touch g"}`, "touch g"},
	} {
		effect, err := p.Preview(p.ctx, c.tool, []byte(c.arguments))
		p.must(err)
		assert.Contains(t, effect.Patch+effect.Command, c.want)
	}
	p.want("ls", `{}`, "f")
	p.wantFile("f", "a\n")
}

func TestEndlessOutputIsHeldInBoundedMemory(t *testing.T) {
	out := output{full: fullOutput{problem: "not saved in this test"}}
	chunk := strings.Repeat("\x00", 32<<10)
	for range 1000 {
		out.write(chunk)
	}
	out.close()
	if text, cut := out.tail(); cap(out.end) > 1<<20 || len(text) != maxBytes || cut.TotalBytes != 1000*len(chunk) {
		t.Errorf("holds %d bytes and shows %d", cap(out.end), len(text))
	}
}

func TestNothingStartsAfterAnAbort(t *testing.T) {
	p := newProject(t, "f", "old")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	p.ctx = ctx
	for _, tool := range Builtin(p.Config) {
		p.wantError(tool.Name, `{"path":"f","pattern":"o","content":"","oldText":"o","newText":"","command":">f"}`, "aborted")
	}
	p.wantFile("f", "old")
}

func TestLimitedSavesWhatItCuts(t *testing.T) {
	p := newProject(t)
	for text, start := range map[string]string{
		numbers(1, 2001):                    numbers(1, 2000),
		"x" + strings.Repeat("é", maxBytes): "x" + strings.Repeat("é", maxBytes/2-1) + "\n",
	} {
		r := p.Limited(text)
		var d details
		p.must(json.Unmarshal(r.Details, &d))
		p.wantFile(d.FullOutputPath, text)
		if !strings.HasPrefix(r.Content[0].Text, start+"\n[This is the first") {
			t.Errorf("cut to %d bytes", d.Truncation.OutputBytes)
		}
	}
}

func TestWriteMakesThePathAsGiven(t *testing.T) {
	p := newProject(t, "types/x.d.ts", "old")
	for _, path := range []string{"@types/x.d.ts", "@new/y.ts", "@z"} {
		arguments := fmt.Sprintf(`{"path":%q,"content":"new"}`, path)
		assert.Equal(t, "what guards are told", p.Path("write", []byte(arguments)), p.path(path))
		p.want("write", arguments, "Wrote 3 bytes to "+path+".")
		p.wantFile("./"+path, "new")
		p.want("read", fmt.Sprintf(`{"path":%q}`, path), "new")
	}
	p.wantFile("types/x.d.ts", "old")
}
