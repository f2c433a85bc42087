package render

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"tau/internal/terminal/screen"
	"tau/internal/text/diff"
	"tau/loop"
	"tau/test/assert"
)

func plain(lines []screen.Line) string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	return text.String()
}

const sample = "# Title\n\nSome **bold** text with `code` and a [link](http://x.test) that wraps.\n\n" +
	"1. one\n\n1. two\n   - [x] nested\n\n> quoted\n\n```go\nfunc f() {\n\n\treturn\n}\n```\n\nThe end.\n"

func TestMarkdown(t *testing.T) {
	want := "Title\n\nSome bold text with code and a\nlink (http://x.test) that\nwraps.\n\n" +
		"1. one\n\n2. two\n\n   • [x] nested\n\n│ quoted\n\n```go\nfunc f() {\n\n    return\n}\n```\n\nThe end.\n"
	if got := plain(Markdown(sample, 30)); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestATableNarrowsAndThenBecomesAList(t *testing.T) {
	const table = "| Name | Count | Note |\n|-|-:|-|\n| a | 1 | a rather long note |\n"
	for width, want := range map[int]string{
		24: "Name  Count  Note\n────  ─────  ───────────\na         1  a rather\n             long note\n",
		14: "Name: a\nCount: 1\nNote: a rather\nlong note\n",
	} {
		if got := plain(Markdown(table, width)); got != want {
			t.Errorf("width %d:\n%s", width, got)
		}
	}
}

func TestAStreamEndsUpAsTheWholeTextWould(t *testing.T) {
	var longCode strings.Builder
	for i := range 700 {
		fmt.Fprintf(&longCode, "print(%d) # a line of code\n", i)
	}
	// Each row is wider than the last, so it changes how all those before it wrap.
	widening := "|a|b|\n|-|-|\n"
	for i := range 9 {
		widening += fmt.Sprintf("|%s|row %d has words enough to wrap|\n", strings.Repeat("w ", 2*i), i)
	}
	const lists = "Steps:\n- a\n  - b\n- c\n\nThen\n\n1. d\n2. e\n   ```\n   - f\n   ```\n3. g\n```\n- h\n```\nand\n\n- i\n\n- j\n"
	random := rand.New(rand.NewPCG(1, 2))
	for text, chunk := range map[string]int{sample + "\n" + sample: 9, widening: 40, lists: 5, "Code:\n```py\n" + longCode.String() + "```\n\nDone.": 400} {
		want := "\n" + plain(Markdown(text, 40))
		for range 10 {
			var stream Stream
			var printed []screen.Line
			for rest := text; rest != ""; {
				size := min(random.IntN(chunk)+1, len(rest))
				stream.Add(rest[:size])
				done, live := stream.Take(40, 12)
				if printed, rest = append(printed, done...), rest[size:]; len(live) > 12 || len(stream.pending) > 9<<10 {
					t.Fatalf("holding %d rows and %d bytes", len(live), len(stream.pending))
				}
			}
			if got := plain(append(printed, stream.Close(40)...)); got != want {
				t.Fatalf("got:\n%.900s\nwant:\n%.900s", got, want)
			}
		}
	}
}

func FuzzStream(f *testing.F) {
	f.Add(sample+"|a|b|\n|-|-|\n|世|&#27;[2J|", uint8(9))
	f.Fuzz(func(t *testing.T, text string, width uint8) {
		var stream Stream
		var lines []screen.Line
		for part := range strings.SplitAfterSeq(text, " ") {
			stream.Add(part)
			done, live := stream.Take(int(width), 3)
			lines = append(append(lines, done...), live...)
		}
		if got := plain(append(lines, stream.Close(int(width))...)); strings.ContainsAny(got, "\x1b\a\r\u009b") {
			t.Errorf("control character in %q", got)
		}
	})
}

func TestCalls(t *testing.T) {
	for _, test := range []struct {
		name, arguments, output, details string
		failed                           bool
		want                             string
	}{
		{name: "read", arguments: `{"path":"/p/a.go","offset":7}`, output: "a\nb\n", want: "✓ read a.go:7 · 2 lines\n"},
		{name: "read", arguments: `{"path":"a"}`, output: "\nb\n\n\n[For more, use offset=4.]", want: "✓ read a · 3 lines\n"},
		{name: "read", arguments: `{"path":"a"}`, output: "a\n\n[section]", want: "✓ read a · 3 lines\n"},
		{name: "read", arguments: `{"path":"b"}`, output: "No file.", failed: true, want: "✗ read b\n  │ No file.\n"},
		{name: "bash", arguments: `{"command":"seq 7"}`, output: "1\n2\n3\n4\n5\n6\n7\n",
			want: "✓ $ seq 7\n  │ … 2 more lines (Ctrl+O)\n  │ 3\n  │ 4\n  │ 5\n  │ 6\n  │ 7\n"},
		{name: "bash", arguments: `{"command":"x"}`, output: "no\n\n\nIt failed.", failed: true, want: "✗ $ x\n  │ no\n  │ It failed.\n"},
		{name: "bash", arguments: `{"command":"echo \u001b]0;;rm x;\u0007"}`, want: "✓ $ echo ␛]0;;rm x;␇\n"},
		{name: "edit", arguments: `{"path":"a"}`, details: `{"diff":"-1 x\n+1 y\n+2 z"}`, want: "✓ edit a · +2 -1\n  │ -1 x\n  │ +1 y\n  │ +2 z\n"},
		{name: "write", arguments: `{"path":"a","content":"x\n"}`, output: "Wrote.", want: "✓ write a\n  │ x\n"},
		{name: "other", arguments: `{"n":1,"s":"x"}`, output: "ok", want: "✓ other n=1 s=\"x\"\n  │ ok\n"},
	} {
		call := Call{Name: test.name, Arguments: []byte(test.arguments), Cwd: "/p"}
		call.Finish(&loop.Message{Content: []loop.Block{loop.Text(test.output)}, Details: []byte(test.details), IsError: test.failed})
		if lines, _ := call.Brief(60); plain(lines) != test.want {
			t.Errorf("got:\n%s\nwant:\n%s", plain(lines), test.want)
		}
	}
}

func TestAShortenedDiffHasAddedLines(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		var b diff.Builder
		for range random.IntN(30) {
			b.Add(diff.Same, slices.Repeat([]string{"same\n"}, random.IntN(8))...)
			b.Add(diff.Removed, slices.Repeat([]string{"old\n"}, random.IntN(70))...)
		}
		b.Add(diff.Added, slices.Repeat([]string{"new\n"}, 1+random.IntN(70))...)
		lines := b.Lines()
		kept := shortenDiff(lines, 40)
		if added, _ := diff.Count(kept); added == 0 || len(kept) != min(len(lines), 40) {
			t.Fatalf("of %d lines, these are shown:\n%s", len(lines), plain(diffRows(kept)))
		}
	}
}

func TestAShortenedDiffOfSmallChangesShowsBothSidesOfEach(t *testing.T) {
	var b diff.Builder
	for range 30 {
		b.Add(diff.Same, "a\n", "b\n", "c\n")
		b.Add(diff.Removed, "old\n")
		b.Add(diff.Added, "new\n")
	}
	assert.Same(t, shortenDiff(b.Lines(), 40), b.Lines()[:40])
}

// allocated returns how many bytes count calls of redraw allocate.
func allocated(count int, redraw func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range count {
		redraw()
	}
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestRedrawsDoNotGrowWithOneLongBlockOrCall(t *testing.T) {
	const pieces = 25
	check := func(name string, start func() (redraw func())) {
		short := allocated(pieces, start())
		if long := allocated(4*pieces, start()); long > 7*short {
			t.Errorf("%s: four times the text takes %d times the memory", name, long/short)
		}
	}
	for opening, unit := range map[string]string{"": "some **words** ", "|a|b|\n|-|-|\n": "|a cell|`more`|\n", "```json\n": `{"a":[1,"two"]},`} {
		check(unit, func() func() {
			var stream Stream
			stream.Add(opening)
			return func() {
				stream.Add(strings.Repeat(unit, 64))
				stream.Take(80, 12)
			}
		})
	}
	check("a call", func() func() {
		var draft Draft
		draft.Add(`{"path":"a.go","content":"`)
		return func() {
			draft.Add(strings.Repeat(`x := f(\"two\")\n`, 64))
			draft.Rows(80, 8)
		}
	})
}

func TestALongTableIsSeenAsItArrivesAndPrintedWhole(t *testing.T) {
	text := "|a|b|\n|-|-|\n"
	var stream Stream
	stream.Add(text)
	for i := range 40 {
		rows := strings.Repeat(fmt.Sprintf("|row%d|a second cell|\n", i), 50)
		text += rows
		stream.Add(rows)
		done, live := stream.Take(40, 12)
		assert.Same(t, len(done), 0)
		assert.Contains(t, plain(live), fmt.Sprint("row", i))
	}
	assert.Same(t, plain(stream.Close(40)), "\n"+plain(Markdown(text, 40)))
}

func TestALineThatLooksLikeALinkDefinitionIsShown(t *testing.T) {
	const reply = "The log has:\n\n[error]: timeout\n\nSo the server is down.\n"
	var stream Stream
	var printed []screen.Line
	for word := range strings.SplitAfterSeq(reply, " ") {
		stream.Add(word)
		done, _ := stream.Take(40, 12)
		printed = append(printed, done...)
	}
	assert.Same(t, plain(append(printed, stream.Close(40)...)), "\n"+reply)
	assert.Same(t, plain(Markdown(reply, 40)), reply)
}

func TestADraftShowsItsPathAndLastLines(t *testing.T) {
	for arguments, want := range map[string]string{
		`{"path":"/p/a.txt","content":"1\n2\\n\n\"3\"\n\u4e16\u75`: "• x a.txt · 4 lines so far\n  │ \"3\"\n  │ 世\n",
		`{"content": "\"path\": \"no\"", "path": "b"}`:             "• x b\n  │ \"path\": \"no\"\n",
		`{"path":"c","edits":[{"oldText":"o\no\no","newText":"n\`:  "• x c\n  │ n\n",
		`{"path":"unfinis`: "• x\n",
	} {
		draft := Draft{Name: "x", Cwd: "/p"}
		for i := range len(arguments) {
			draft.Add(arguments[i : i+1])
		}
		if got := plain(draft.Rows(60, 2)); got != want {
			t.Errorf("%s shows\n%s", arguments, got)
		}
	}
}

func FuzzDraft(f *testing.F) {
	f.Add(`{"path":"a\u001b[2J","content":"x\ny\u0007`)
	f.Fuzz(func(t *testing.T, arguments string) {
		var draft Draft
		draft.Add(arguments)
		if got := plain(draft.Rows(40, 3)); strings.ContainsAny(got, "\x1b\a\r\u009b") || strings.Count(got, "\n") > 4 {
			t.Errorf("shows %q", got)
		}
	})
}

func TestADiffMarksTheWordsThatChanged(t *testing.T) {
	for text, want := range map[string]string{
		"- 9 f(old, 世界)\n+10 f(newer, 世界)": "old|newer|",
		"-1 a b\n+1 a and b":               "and |",
		"-1 \tall\n+1 \tdifferent":         "",
		"-1 a b\n+1 a c\n+2 a d":           "",
	} {
		got := ""
		for _, span := range slices.Concat(diffRows(diff.ParseNumbered(text))...) {
			if span.Style&screen.Inverse != 0 {
				got += span.Text + "|"
			}
		}
		if got != want {
			t.Errorf("%q marks %q, want %q", text, got, want)
		}
	}
}
