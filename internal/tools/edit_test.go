package tools

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

// editArguments takes pairs of old and new text, for the file f.
func editArguments(texts ...string) string {
	var edits []map[string]string
	for pair := range slices.Chunk(texts, 2) {
		edits = append(edits, map[string]string{"oldText": pair[0], "newText": pair[1]})
	}
	list, _ := json.Marshal(edits)
	return `{"path":"f","edits":` + string(list) + `}`
}

func TestEditChangesOnlyWhatItMatched(t *testing.T) {
	for name, c := range map[string]struct {
		before, after string
		edits         []string
	}{
		"against the original":  {"a b c", "b a c", []string{"b", "a", "a", "b"}},
		"deleting all":          {"a\n", "", []string{"a\n", ""}},
		"dollar signs":          {"a", "$1 $&", []string{"a", "$1 $&"}},
		"byte order mark":       {bom + "a\nb\n", bom + "x\nb\n", []string{"a", "x"}},
		"quoted mark":           {bom + "a\n", bom + "x\n", []string{bom + "a", "x"}},
		"LF matches CRLF":       {"a\r\nb\r\nc\r\n", "a\r\nx\r\ny\r\nz\r\n", []string{"b\nc", "x\ny\nz"}},
		"CRLF matches LF":       {"a\nb\n", "x\ny\n", []string{"a\r\nb", "x\r\ny"}},
		"mixed endings":         {"a\nb\r\nc\nd\r\n", "a\nx\r\ny\r\nc\nd\r\n", []string{"a\nb\nc\n", "a\nx\ny\nc\n"}},
		"no last newline":       {"a\r\nb", "a\r\nb\r\nc", []string{"b", "b\nc"}},
		"Latin-1":               {"caf\xe9\nb\n\xff", "caf\xe9\nx\n\xff", []string{"b", "x"}},
		"typography":            {"– say(“a”) – ‘k’  \n", "– say(“b”) – ‘k’  \n", []string{`say("a")`, `say("b")`}},
		"trailing blanks":       {"k \r\na \t\r\nb  \r\n", "k \r\nx  \r\n", []string{"a\nb", "x"}},
		"quote on a kept line":  {"a = 'don’t'\nb = 1\n", "a = 'don’t'\nb = 2\n", []string{"a = 'don't'\nb = 1", "a = 'don't'\nb = 2"}},
		"quote between changes": {"f(1, 'it’s', 2)", "g(1, 'it’s', 3)", []string{"f(1, 'it's', 2)", "g(1, 'it's', 3)"}},
		"quote on a moved line": {"'it’s'\nlong(er, line, here)\n", "long(er, line, here)\n'it’s'\n", []string{"'it's'\nlong(er, line, here)", "long(er, line, here)\n'it's'"}},
		"quote that is new":     {"'it’s'\n", "'it’s'\n\"can't\"\n", []string{"'it's'\n", "'it's'\n\"can't\"\n"}},
		"blanks that are kept":  {"a\nb  \nc\n", "x\nb  \ny\n", []string{"a\nb\nc", "x\nb\ny"}},
		"blanks after the last": {"a\nb\nbc\n", "a\nx\nbc\n", []string{"b  ", "x  "}},
		"blanks at the end":     {"a\nb", "a\nx", []string{"a\nb\t", "a\nx"}},
		"exact beats loose":     {"‘a’ 'a'", "‘a’ x", []string{"'a'", "x"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, "f", c.before)
			if r := p.call("edit", editArguments(c.edits...)); r.IsError {
				t.Error(r.text)
			}
			p.wantFile("f", c.after)
		})
	}
}

func TestEditIsAllOrNothing(t *testing.T) {
	const content = "one two two aaa caf\xe9\n"
	p := newProject(t, "f", content)
	p.wantError("edit", editArguments("one", "1", "three", "3"), "edits[1].oldText is not in the file")
	p.wantError("edit", editArguments("two", "2"), "edits[0].oldText occurs 2 times")
	p.wantError("edit", editArguments("aa", "b"), "occurs 2 times")
	p.wantError("edit", editArguments("e t", "", "one", "1"), "edits[1] and edits[0] overlap")
	p.wantError("edit", editArguments("one", "one"), "change nothing")
	p.wantError("edit", editArguments("caf\uFFFD", "tea"), "bytes that are not UTF-8")
	p.must(os.Chmod(p.path("f"), 0o444))
	p.wantError("edit", editArguments("one", "1"), "cannot edit f: the file is read-only")
	p.wantError("write", `{"path":"f","content":""}`, "cannot write f: the file is read-only")
	p.wantFile("f", content)
}

func TestEditTakesTheShapesThatModelsSend(t *testing.T) {
	for _, fields := range []string{
		`"edits":"[{\"oldText\":\"a\",\"newText\":\"b\"}]"`,
		`"edits":" {\"oldText\":\"a\",\"newText\":\"b\"}"`,
		`"edits":{"oldText":"a","newText":"b"}`,
		`"edits":[{"oldText":"a","newText":"b","why":null}],"extra":null`,
		`"oldText":"a","newText":"b"`,
	} {
		p := newProject(t, "f", "a")
		p.want("edit", `{"path":"f",`+fields+`}`, "Edited f.")
		p.wantFile("f", "b")
	}
}

func TestEditDetails(t *testing.T) {
	r := newProject(t, "f", bom+"a\r\nb\r\nc\r\n").call("edit", editArguments("b", "x"))
	want := details{Diff: " 1 a\n-2 b\n+2 x\n 3 c", Patch: "--- f\n+++ f\n@@ -1,3 +1,3 @@\n a\n-b\n+x\n c\n", FirstChangedLine: 2}
	if r.details != want {
		t.Errorf("got %s", r.Details)
	}
	r = newProject(t, "f", "a"+strings.Repeat("z", 2*maxDiffBytes)).call("edit", editArguments("a", "b"))
	if r.IsError || len(r.Details) > maxDiffBytes+100 {
		t.Errorf("%s: %d bytes of details", r.text, len(r.Details))
	}
}

func TestWriteAndEditKeepModeAndLinks(t *testing.T) {
	p := newProject(t)
	p.want("write", `{"path":"new/dir/script","content":"é"}`, "Wrote 2 bytes to new/dir/script.")
	p.must(os.Chmod(p.path("new/dir/script"), 0o751))
	p.must(os.Symlink("new/dir/script", p.path("f")))
	p.call("write", `{"path":"f","content":"ab"}`)
	p.call("edit", editArguments("a", "x"))
	p.wantFile("new/dir/script", "xb")
	if info, err := os.Stat(p.path("f")); err != nil || info.Mode() != 0o751 {
		t.Errorf("got %v, %v", info, err)
	}
}

func FuzzEdit(f *testing.F) {
	f.Add(bom+"a\r\nb\nc\xe9", "a\nb", "x\ny")
	f.Add("“a” \t\n– b", "\"a\"\n-", "")
	f.Fuzz(func(t *testing.T, content, oldText, newText string) {
		edited, change, err := applyEdits(t.Context(), content, []edit{{oldText, newText}})
		if err != nil {
			return
		}
		file := lfView(content)
		found, _ := findEdit(file.text, func() *view { return looseView(file.text) }, edit{lfView(oldText).text, lfView(newText).text})
		before, after := content[:file.source(found.Start)], content[file.source(found.End):]
		middle, kept := strings.CutPrefix(edited, before)
		middle, keptEnd := strings.CutSuffix(middle, after)
		bare := func(text string) string { return strings.Join(strings.Fields(looseView(text).text), "") }
		if strings.Contains(content, oldText) {
			bare = strings.NewReplacer("\r", "").Replace
		}
		if !kept || !keptEnd || bare(middle) != bare(strings.TrimPrefix(newText, bom)) || change.Numbered() == "" {
			t.Errorf("got %q, want %q, the new text, and %q", edited, before, after)
		}
	})
}

// A model copies a piece loosely and adds one word to it. Nothing else may change.
func TestALooseMatchKeepsAllThatTheEditKeeps(t *testing.T) {
	pieces := []string{"a", "b", "word", "é", "'", "’", "“", "–", "\u00a0", " ", " ", "\t", "\n", "\n", "\r\n", "("}
	r := rand.New(rand.NewPCG(5, 6))
	made := 0
	for range 5000 {
		var parts []string
		for range 4 + r.IntN(30) {
			parts = append(parts, pieces[r.IntN(len(pieces))])
		}
		content := strings.Join(parts, "")
		start := r.IntN(len(parts) - 2)
		oldText := looseView(lfView(strings.Join(parts[start:start+2+r.IntN(len(parts)-start-1)], "")).text).text
		at := nextBoundary(oldText, r.IntN(len(oldText)+1))
		edited, _, err := applyEdits(t.Context(), content, []edit{{oldText, oldText[:at] + "世" + oldText[at:]}})
		if err != nil {
			continue
		}
		made++
		rest := strings.Replace(edited, "世", "", 1)
		if rest == edited || strings.Join(strings.Fields(rest), "") != strings.Join(strings.Fields(content), "") {
			t.Fatalf("%q with %q, changed at %d, became %q", content, oldText, at, edited)
		}
	}
	if made < 2500 {
		t.Errorf("only %d edits were made", made)
	}
}
