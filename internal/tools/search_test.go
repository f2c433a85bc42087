package tools

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestFindGlobs(t *testing.T) {
	p := newProject(t, "src/src/a.ts", "", "src/src/deep/B.ts", "", "src/pkg/src/c.js", "", "src/--x", "", "src/.hidden.ts", "")
	p.Cwd = p.path("src") // the project itself lies under a folder of that name
	for pattern, want := range map[string]string{
		"./src/*.ts":       "src/a.ts",
		"src/**":           "src/a.ts\nsrc/deep/\nsrc/deep/B.ts",
		"*.ts":             ".hidden.ts\nsrc/a.ts\nsrc/deep/B.ts",
		"**/src/*.{js,ts}": "pkg/src/c.js\nsrc/a.ts",
		"b.ts":             "src/deep/B.ts",
		"A.ts":             "No path matches.",
		"[!a].?s":          "pkg/src/c.js\nsrc/deep/B.ts",
		"--x":              "--x",
		"s*/":              "pkg/src/\nsrc/",
		"pkg/**/":          "pkg/src/",
		p.path("src/a.*"):  "src/a.ts",
	} {
		p.want("find", fmt.Sprintf(`{"pattern":%q}`, pattern), want)
	}
	p.want("find", `{"pattern":"*.ts","path":"src","limit":2}`, "a.ts\ndeep/B.ts")
	if r := p.want("find", `{"pattern":"*.ts","limit":0}`, ".hidden.ts\n\n[There are more than 1 paths; raise limit to see more.]"); r.ResultLimitReached != 1 {
		t.Errorf("got %s", r.Details)
	}
	p.wantError("find", `{"pattern":"*","path":"gone"}`, "cannot search gone: no such file")
}

func TestIgnoreFilesGovernOnlyTheirOwnFolder(t *testing.T) {
	files := []string{
		".gitignore", bom + "*.log \r\n\r\n# x.txt\r\n!keep.log\r\n/top.txt\r\nbuild/\r\n[\r\n/\r\n.\r\n!\r\n\\#x.txt",
		".git/info/exclude", "mine.txt\n", "a/.gitignore", "x.txt\n!again.log\n",
	}
	for _, name := range strings.Fields(`.git/config #x.txt top.txt mine.txt x.log keep.log build/x.txt a/x.txt a/again.log
		b/x.txt b/top.txt b/x.log b/build inner/.git/HEAD inner/x.log`) {
		files = append(files, name, "hit")
	}
	p := newProject(t, files...)
	p.must(os.Symlink("..", p.path("b/up")))
	seen := "a/again.log b/build b/top.txt b/x.txt inner/x.log keep.log "
	p.want("grep", `{"pattern":"hit"}`, strings.TrimSpace(strings.ReplaceAll(seen, " ", ":1: hit\n")))
	p.want("find", `{"pattern":"*","path":"b"}`, "build\ntop.txt\nup\nx.txt")
	p.want("find", `{"pattern":"*","path":"build"}`, "x.txt")
}

func TestNamedClassesInBrackets(t *testing.T) {
	p := newProject(t, ".ignore", "[[:upper:]]*\n*.[![:alpha:]]", "Big", "", "log.1", "", "main.c", "", "v2", "")
	p.want("find", `{"pattern":"[[:lower:]]*"}`, "main.c\nv2")
}

func TestGrepOptions(t *testing.T) {
	p := newProject(t, "a.go", bom+"Foo(\r\nrun --x\r\n", "v/b.txt", "foo", "binary", "foo\x00", "n", numbers(1, 12))
	p.want("grep", `{"pattern":"--x$"}`, "a.go:2: run --x")
	p.want("grep", `{"pattern":"^foo","ignoreCase":true}`, "a.go:1: Foo(\nv/b.txt:1: foo")
	p.want("grep", `{"pattern":"o(","literal":"true"}`, "a.go:1: Foo(")
	p.want("grep", `{"pattern":"oo","glob":"./v/*.txt"}`, "v/b.txt:1: foo")
	p.want("grep", `{"pattern":"oo","glob":"!v"}`, "a.go:1: Foo(")
	p.want("grep", `{"pattern":"oo","path":"v/b.txt"}`, "b.txt:1: foo")
	p.want("grep", `{"pattern":"^(1|3|9)$","context":1,"limit":3}`, "n:1: 1\nn-2- 2\nn:3: 3\nn-4- 4\nn-8- 8\nn:9: 9\nn-10- 10")
	r := p.want("grep", `{"pattern":"^1.","context":1,"limit":1}`,
		"n-9- 9\nn:10: 10\nn-11- 11\n\n[There are more than 1 matches; raise limit to see more.]")
	if r.MatchLimitReached != 1 {
		t.Errorf("got %s", r.Details)
	}
}

func TestGrepBoundsItsOutput(t *testing.T) {
	p := newProject(t, "wide", strings.Repeat("é", grepBufferBytes)+"end\nend", "long", numbers(1, 9000))
	p.want("grep", `{"pattern":"end"}`, "wide:1: "+strings.Repeat("é", 500)+"...\nwide:2: end\n\n"+
		"[Lines were cut at 500 characters; read shows them whole.]")
	r := p.call("grep", `{"pattern":"\\d","limit":1e30}`)
	if cut := r.Truncation; cut.TotalLines != 9000 || cut.OutputBytes > maxBytes || !strings.HasSuffix(r.text, "[The list was cut at 50 KiB.]") {
		t.Errorf("showed %d bytes of %d lines", cut.OutputBytes, cut.TotalLines)
	}
}

func TestGrepSearchesALongLineAsAWhole(t *testing.T) {
	fill := func(n int) string { return strings.Repeat("x", n) }
	for _, c := range []struct {
		content, pattern string
		lines            []int
	}{
		{fill(grepBufferBytes-3) + "needle" + fill(9) + "\nneedle", "needle", []int{1, 2}},
		{"short\nfirst" + fill(2*grepBufferBytes) + "last", "^firstx+last$", []int{2}},
		{bom + "a" + fill(grepBufferBytes-3) + "z\r\nz", "^a.*z$", []int{1}}, // the first piece ends between CR and LF
		{"a" + fill(grepBufferBytes) + "z\n", "^x|x$", nil},
	} {
		p := newProject(t, "f", c.content)
		text := p.call("grep", fmt.Sprintf(`{"pattern":%q}`, c.pattern)).text
		var lines []int
		for n := 1; n <= 3; n++ {
			if strings.Contains(text, fmt.Sprintf("f:%d: ", n)) {
				lines = append(lines, n)
			}
		}
		if !slices.Equal(lines, c.lines) || c.lines == nil && text != "No line matches." {
			t.Errorf("%s matched lines %v, want %v: %.100s", c.pattern, lines, c.lines, text)
		}
	}
}

func TestGlobalIgnoreFileAndDotIgnore(t *testing.T) {
	p := newProject(t, "home/.config/git/ignore", "*.default", "home/mine", "*.chosen\n*.kept",
		"repo/.git/HEAD", "", "repo/.gitignore", "!a.kept\n*.gen", "repo/sub/.ignore", "*.txt\n!b.gen",
		"repo/a.default", "hit", "repo/a.chosen", "hit", "repo/a.kept", "hit", "repo/sub/a.txt", "hit", "repo/sub/b.gen", "hit")
	t.Setenv("HOME", p.path("home"))
	p.want("grep", `{"pattern":"hit","path":"repo"}`, "a.chosen:1: hit\na.kept:1: hit\nsub/b.gen:1: hit")
	p.must(os.WriteFile(p.path("home/.gitconfig"), []byte("[user]\r\n\tname = x\r\n[Core]\r\n\texcludesfile = ~/mine ; a note"), 0o600))
	p.want("find", `{"pattern":"a.*","path":"repo"}`, "a.default\na.kept")
}

func TestAWorktreeHasTheIgnoresOfItsRepositoryAndOfIncludedConfiguration(t *testing.T) {
	p := newProject(t, "repo/.git/info/exclude", "private", "repo/.git/worktrees/w/commondir", "../..\n",
		".gitconfig", "[include]\npath = local", "local", "[core]\nexcludesFile = ~/mine\n[include]\npath = local",
		"mine", "global", "w/.git", "gitdir: ../repo/.git/worktrees/w\n", "w/private", "", "w/global", "", "w/kept", "")
	t.Setenv("HOME", p.Cwd)
	p.want("find", `{"pattern":"*","path":"w"}`, "kept")
}

func TestWhatCannotBeSearchedIsNamed(t *testing.T) {
	p := newProject(t, "a/secret", "hit", "a/shut/f", "hit", "binary", "\x00hit")
	p.want("grep", `{"pattern":"hit","path":"binary"}`, "No line matches.\n\n"+
		"[The search ended at a NUL byte, which marks a binary file; with bash, grep -a goes on.]")

	// Even root cannot open a path that is too long.
	long := strings.Repeat("n", 250)
	p.call("bash", command("mkdir deep; cd deep; for i in $(seq 17); do echo hit >"+long+"f; mkdir "+long+"; cd "+long+"; done"))
	r := p.call("grep", `{"pattern":"miss","path":"deep"}`)
	if !strings.Contains(r.text, "nf (file name too long), ") || !strings.HasSuffix(r.text, "n/ (file name too long).]") {
		t.Errorf("got %q", strings.ReplaceAll(r.text, long, "n"))
	}
	if os.Geteuid() == 0 {
		return
	}
	p.must(os.Chmod(p.path("a/secret"), 0))
	p.must(os.Chmod(p.path("a/shut"), 0))
	defer os.Chmod(p.path("a/shut"), 0o700)
	const note = "[These could not be read, and were not searched: "
	p.want("grep", `{"pattern":"hit","path":"a"}`, "No line matches.\n\n"+note+"secret (permission denied), shut/ (permission denied).]")
	p.want("find", `{"pattern":"f","path":"a"}`, "No path matches.\n\n"+note+"shut/ (permission denied).]")
}

// grepSlowly is what grep means, one line at a time. files has pairs of name and content.
func grepSlowly(files []string, re *regexp.Regexp, context, limit int) (shown []string, more bool) {
	for file := range slices.Chunk(files, 2) {
		lines := strings.Split(strings.TrimSuffix(strings.ReplaceAll(file[1], "\r\n", "\n"), "\n"), "\n")
		marks := make([]byte, len(lines))
		for i, line := range lines {
			if !re.MatchString(line) {
				continue
			}
			if limit == 0 {
				more = true
				break
			}
			limit--
			for near := max(0, i-context); near <= min(i+context, len(lines)-1); near++ {
				marks[near] = max(marks[near], '-')
			}
			marks[i] = ':'
		}
		for i, mark := range marks {
			if mark != 0 {
				shown = append(shown, fmt.Sprintf("%s%c%d%c %s", file[0], mark, i+1, mark, lines[i]))
			}
		}
	}
	return shown, more
}

func TestGrepAgreesWithRegexpAcrossFilesAndReads(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	var files []string
	for i := range 12 {
		var text strings.Builder
		for range []int{1, 50, 1500}[i%3] { // the longest take several reads
			ending := []string{"\n", "\r\n", "\n\n"}[r.IntN(3)]
			fmt.Fprintf(&text, "%s ta\u017Fk%d%s", strings.Repeat("x", r.IntN(400)), r.IntN(2000), ending)
		}
		files = append(files, fmt.Sprintf("f%02d", i), text.String()+"task7")
	}
	p := newProject(t, files...)
	for range 40 {
		expression := fmt.Sprintf([]string{`(?i)TASK%d\d$`, `k%d\b`, `(?i)\w+ task%d.$|k7$`}[r.IntN(3)], r.IntN(200))
		context, limit := r.IntN(3), 1+r.IntN(20)
		shown, more := grepSlowly(files, regexp.MustCompile(expression), context, limit)
		want := strings.Join(shown, "\n")
		if more {
			want += "\n\n[" + limitNote(limit, "matches") + "]"
		} else if want == "" {
			want = "No line matches."
		}
		p.want("grep", fmt.Sprintf(`{"pattern":%q,"context":%d,"limit":%d}`, expression, context, limit), want)
	}
}

func TestLs(t *testing.T) {
	p := newProject(t, "b", "", "C/x", "", "A", "", ".dot", "")
	p.must(os.Symlink("C", p.path("link")))
	p.must(os.Symlink("gone", p.path("broken")))
	p.want("ls", `{"limit":6}`, ".dot\nA\nb\nbroken\nC/\nlink/")
	if r := p.want("ls", `{"limit":2}`, ".dot\nA\n\n[There are more than 2 names; raise limit to see more.]"); r.EntryLimitReached != 2 {
		t.Errorf("got %s", r.Details)
	}
	p.wantError("ls", `{"path":"b"}`, "cannot list b: not a directory")
	newProject(t).want("ls", `{}`, "The folder is empty.")
}

func BenchmarkGrep(b *testing.B) {
	var files []string
	for i := range 1000 {
		files = append(files, filepath.Join(fmt.Sprint(i%30), fmt.Sprint(i)), strings.Repeat("\treturn fmt.Errorf(\"no such thing: %w\", err)\n", 200))
	}
	p := newProject(b, files...)
	b.SetBytes(int64(1000 * len(files[1])))
	for b.Loop() {
		p.want("grep", `{"pattern":"func \\w+"}`, "No line matches.")
	}
}

func TestGrepSaysWhenItsGlobLeavesNoFile(t *testing.T) {
	p := newProject(t, "src/a.go", "hit\n", "app/[id]/page.tsx", "hit\n")
	for _, glob := range []string{`"*.go,*.tsx"`, `"app/[id]/*"`, `"src/*.go","path":"src"`} {
		p.want("grep", `{"pattern":"hit","glob":`+glob+`}`, "No file matches the glob, so none was searched. "+
			`It starts at the folder searched; write {a,b} for either, and \[ for a bracket.`)
	}
	p.want("grep", `{"pattern":"miss","glob":"*.go"}`, "No line matches.")
}
