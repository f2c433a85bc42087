package tools

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
)

func (p *project) wantErrorText(name, arguments string, lines ...string) {
	p.Helper()
	want := strings.Join(lines, "\n")
	if r := p.call(name, arguments); r.text != want || !r.IsError {
		p.Errorf("%s %.200s:\n got %s\nwant %s", name, arguments, r.text, want)
	}
}

func TestEveryBadEditIsNamedWithTheLinesAsTheyAre(t *testing.T) {
	content := numbers(101, 110) + "func total(items []int) int {\n\tsum := 0\n\treturn sum\n}\n" + numbers(111, 120) + "\treturn sum\n"
	p := newProject(t, "f", content)
	p.wantErrorText("edit", editArguments("func total(list []int) int {\n\tsum := 0", "x", "101", "x", "return sum", "x"),
		"cannot edit f: edits[0].oldText is not in the file. The nearest lines are now:",
		"9|109", "10|110", "11|func total(items []int) int {", "12|\tsum := 0", "13|\treturn sum", "14|}",
		"edits[2].oldText occurs 2 times, at lines 13, 25. Add text around it until it is unique; "+
			"to change several places, give each an edit.",
		"11|func total(items []int) int {", "12|\tsum := 0", "13|\treturn sum", "14|}", "15|111",
		"...", "23|119", "24|120", "25|\treturn sum",
		"None of the 3 edits was made; send them all again.")
	p.wantError("edit", editArguments("\tsum := 1", "\tsum := 0"), "Its newText is already there, at line 12.")
	p.wantError("edit", editArguments("unheard of", "x"), "this may be the wrong file")
	p.wantFile("f", content)
}

func TestTheNearestLinesCoverAPieceThatHasGrown(t *testing.T) {
	p := newProject(t, "f", numbers(1, 50)+"first line\n"+numbers(1, 12)+"second line\nthird line\n"+numbers(1, 50))
	p.wantError("edit", editArguments("first line\nsecond line\nthird line", "x"), "51|first line\n52|1\n")
	p.wantError("edit", editArguments("first line\nsecond line\nthird line", "x"), "\n65|third line\n")
}

func TestAnEditErrorIsBounded(t *testing.T) {
	line := strings.Repeat("var a=1;", 500) + "var needle=2;" + strings.Repeat("var a=1;", 500) + "\n"
	p := newProject(t, "f", strings.Repeat(line, 200))
	p.wantError("edit", editArguments("var needle=3;", "x"), "var a=1;var needle=2;var")
	var edits []string
	for range 100 {
		edits = append(edits, "needle", "x", strings.Repeat("var b\n", 100), "x")
	}
	if r := p.wantError("edit", editArguments(edits...), "There are 170 more"); len(r.text) > maxBytes {
		t.Errorf("the error has %d bytes", len(r.text))
	}
}

func TestWrongNamesAreAllNamedWithTheRightOnes(t *testing.T) {
	p := newProject(t, "f", "a a b")
	const usage = `The arguments of edit are path and edits, a list of {"oldText", "newText"}. Each edit changes one place.`
	p.wantErrorText("edit", `{"file_path":"f","old_string":"b","new_string":"c"}`,
		`argument "path" is required`, `argument "edits" must hold at least one edit`,
		`unknown: "file_path", "new_string", "old_string"`, usage)
	p.wantErrorText("edit", `{"path":"f","edits":[{"old":"a","newText":""},{"oldText":"b"}]}`,
		`argument "edits[0].oldText" is required`, `argument "edits[1].newText" is required`, `unknown: "edits[0].old"`, usage)
	p.wantErrorText("edit", `{"path":"f","oldText":"","newText":"c"}`, `argument "oldText" must not be empty`, usage)
	p.wantError("edit", `{"path":"f","oldText":"a","newText":"c","replaceAll":true}`, `[Unknown and ignored: "replaceAll". `+usage)
	p.want("edit", `{"path":"f","edits":[{"oldText":"b","newText":"c","replaceAll":true}]}`,
		"Edited f.\n\n"+`[Unknown and ignored: "edits[0].replaceAll". `+usage+"]")
	if r := p.call("bash", `{"command":"echo hi","workdir":"/"}`); !strings.HasPrefix(r.text, "hi\n\n\n"+`[Unknown and ignored: "workdir".`) {
		t.Errorf("got %q", r.text)
	}
}

func TestAWishToAppendLosesNothing(t *testing.T) {
	p := newProject(t, "f", "old")
	for _, wish := range []string{`"append":true`, `"append":"true"`, `"mode":"append"`, `"mode":"a"`} {
		p.wantError("write", `{"path":"f","content":"new",`+wish+`}`, "nothing was written; add to a file with edit")
	}
	p.want("read", `{"path":"f"}`, "old")
	p.call("write", `{"path":"f","content":"new","append":false,"mode":"644"}`)
	p.want("read", `{"path":"f"}`, "new")
}

func TestAWrongPathGetsTheNamesThatAreThere(t *testing.T) {
	p := newProject(t, "src/a.ts", "", "src/ansi-wrap.ts", "", "src/lib/b.ts", "")
	p.wantErrorText("read", `{"path":"src/wrap-ansi.ts"}`,
		"cannot read src/wrap-ansi.ts: no such file or directory", "The folder src has: ansi-wrap.ts, a.ts, lib/")
	p.wantError("grep", `{"pattern":"x","path":"source/lib"}`, "The working directory has: src/")
	p.wantError("read", `{"path":"src/lib"}`, "is a directory\nThe folder src/lib has: b.ts")
}

func TestWhatIsNotUTF8IsNotPassedOffAsText(t *testing.T) {
	var archive bytes.Buffer
	zipped := zip.NewWriter(&archive)
	member, _ := zipped.CreateHeader(&zip.FileHeader{Name: "a.txt", Method: zip.Store})
	member.Write([]byte(numbers(1, 500)))
	zipped.Close()
	p := newProject(t, "zip", archive.String(), "utf16", "a\x00b\x00c\x00d\x00\n\x00", "gbk", "\xc4\xe3\xba\xc3\xca\xc0\xbd\xe7",
		"tar", "a.txt"+strings.Repeat("\x00", 400)+numbers(1, 9000), "log", "one\x00two\n", "f", "caf\xe9\nchateau\n")
	for _, name := range []string{"zip", "utf16", "gbk", "tar"} {
		p.wantError("read", `{"path":"`+name+`"}`, "it is not UTF-8 text. With bash")
	}
	p.want("read", `{"path":"log"}`, "one\x00two\n")
	p.wantError("edit", `{"path":"utf16","oldText":"abc","newText":"x"}`, "it is not UTF-8 text")
	p.wantError("edit", editArguments("chateau", "château"), "the file is not UTF-8 text")
	p.wantFile("f", "caf\xe9\nchateau\n")
}

func TestTheResultSaysWhatElseChanged(t *testing.T) {
	p := newProject(t, "f", "a\n", "crlf", bom+"a\r\nb\r\n", "latin", "caf\xe9", "plain", "a\nb\n")
	p.must(os.Link(p.path("f"), p.path("twin")))
	p.want("edit", editArguments("a", "b"), "Edited f.\n\n[The file is now separate from its 1 other hard link, where the old content stays.]")
	p.wantFile("twin", "a\n")
	p.want("write", `{"path":"crlf","content":"a\n"}`,
		"Wrote 2 bytes to crlf.\n\n[Its line endings were CRLF and are now LF. Its byte order mark is gone.]")
	p.want("write", `{"path":"latin","content":"é"}`, "Wrote 2 bytes to latin.\n\n[It was not UTF-8 text, and now is.]")
	if r := p.want("write", `{"path":"plain","content":"a\nc\n"}`, "Wrote 4 bytes to plain."); r.Diff != " 1 a\n-2 b\n+2 c" {
		t.Errorf("got %s", r.Details)
	}
	p.must(os.Symlink("plain", p.path("link")))
	if r := p.call("write", `{"path":"link","content":""}`); !strings.HasSuffix(r.text, "/plain.]") {
		t.Errorf("got %q", r.text)
	}
}

// The lock belongs to an open file, so goroutines contend for it as processes do.
func TestEditsSideBySideLoseNothing(t *testing.T) {
	const rounds = 50
	p := newProject(t, "f", "a0;\nb0;\n")
	p.must(os.Symlink("f", p.path("link")))
	var editors sync.WaitGroup
	for letter, path := range map[string]string{"a": "f", "b": "link"} {
		editors.Go(func() {
			for n := range rounds {
				r := p.call("edit", fmt.Sprintf(`{"path":%q,"oldText":"%s%d;","newText":"%[2]s%[4]d;"}`, path, letter, n, n+1))
				if r.IsError {
					t.Error(r.text)
					return
				}
			}
		})
	}
	editors.Wait()
	p.wantFile("f", fmt.Sprintf("a%d;\nb%[1]d;\n", rounds))
	p.want("ls", `{}`, "f\nlink")
}

func TestWaitingForALockCanBeAborted(t *testing.T) {
	p := newProject(t, "f", "a")
	file, _, err := openLocked(p.ctx, p.path("f"))
	p.must(err)
	defer file.Close()
	ctx, cancel := context.WithTimeout(p.ctx, 10*lockPoll)
	defer cancel()
	p.ctx = ctx
	p.wantError("write", `{"path":"f","content":"b"}`, "aborted")
	p.wantFile("f", "a")
}
