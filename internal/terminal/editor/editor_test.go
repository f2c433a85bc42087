package editor

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tau/internal/terminal/screen"
)

// press takes names of keys in <>, and any other string as text.
func press(e *Editor, keys ...string) {
	for _, key := range keys {
		if name, ok := strings.CutPrefix(key, "<"); ok {
			e.Handle(Key{Name: strings.TrimSuffix(name, ">")})
		} else {
			e.Handle(Key{Text: key})
		}
	}
}

func rows(lines []screen.Line) (texts []string) {
	for _, line := range lines {
		texts = append(texts, line.String())
	}
	return texts
}

func TestEditing(t *testing.T) {
	for want, keys := range map[string][]string{
		"|one two":           {"one two", "<ctrl+a>"},
		"one |":              {"one a/b", "<ctrl+w>"},
		"one a/|":            {"one a/b", "<alt+backspace>"},
		"one| two":           {"one two", "<home>", "<alt+f>"},
		"| two":              {"one two", "<home>", "<alt+d>"},
		"b c|a ":             {"a b c", "<ctrl+w>", "<ctrl+w>", "<home>", "<ctrl+y>"},
		"one\n|":             {"one", "<ctrl+j>", "two", "<ctrl+u>"},
		"one|two":            {"one\ntwo", "<up>", "<ctrl+k>"},
		"keep me|":           {"keep me", "<ctrl+u>", "<ctrl+_>"},
		"caf|":               {"cafe", "\u0301", "<backspace>"},
		"a|":                 {"a👩‍👩‍👧🇫🇷", "<backspace>", "<backspace>"},
		"世|界\nab":            {"世界\nab", "<up>"},
		"long| one\na\nlong": {"long one\na\nlong", "<up>", "<up>"},
		"a\nb\nc|":           {"a\r\nb\rc"},
		"x|":                 {"x", strings.Repeat("line\n", 50), "<backspace>"},
	} {
		var e Editor
		press(&e, keys...)
		if got := join(e.units[:e.cursor]) + "|" + join(e.units[e.cursor:]); got != want {
			t.Errorf("%.40q: got %q, want %q", keys, got, want)
		}
	}
}

func TestFrameWrapsBetweenWordsAndCountsColumns(t *testing.T) {
	var e Editor
	press(&e, "hello wide 世界世界世界e\u0301\x1b")
	frame := e.Frame(screen.Text(0, "> "), 13, 5)
	want := []string{"> hello wide ", "> 世界世界世", "> 界e\u0301^["}
	if got := rows(frame.Rows); !slices.Equal(got, want) || frame.Row != 2 || frame.Col != 7 {
		t.Errorf("got %q with the cursor at %d,%d", got, frame.Row, frame.Col)
	}
}

func TestALargePasteIsOneMarkerAndStaysWhole(t *testing.T) {
	paste := strings.Repeat("a\tline \x1b[31m of it\n", 60_000)
	var e Editor
	press(&e, "see ", paste, " ok")
	if got := rows(e.Frame(nil, 80, 5).Rows); !slices.Equal(got, []string{"see [pasted 60000 lines] ok"}) {
		t.Errorf("got %.200q", got)
	}
	if e.Text() != "see "+paste+" ok" {
		t.Error("the text changed")
	}
}

func TestHistoryIsSharedPrivateAndKeepsTheDraft(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "history.jsonl")
	for _, text := range []string{"first", "two\nlines", "two\nlines"} {
		if err := (&History{Path: path}).Add(text); err != nil {
			t.Fatal(err)
		}
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("mode %v", info.Mode())
	}
	e := Editor{History: &History{Path: path}}
	press(&e, "draft", "<up>", "<up>", "<up>", "<up>")
	if e.Text() != "first" {
		t.Errorf("went back to %q", e.Text())
	}
	press(&e, "<down>", "<down>", "<down>")
	if e.Text() != "draft" {
		t.Errorf("came back to %q", e.Text())
	}
}

func TestHistorySurvivesHandEditing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history.jsonl")
	os.WriteFile(path, []byte("\uFEFF\"a\"\r\n\r\n\"torn\n\"b\""), 0o600)
	if err := (&History{Path: path}).Add("c"); err != nil {
		t.Fatal(err)
	}
	if got := (&History{Path: path}).Entries(); !slices.Equal(got, []string{"a", "b", "c"}) {
		t.Errorf("got %q", got)
	}
}

func TestFilterPutsTheClosestFirst(t *testing.T) {
	items := []Item{{Label: "x", Detail: "Mini"}, {Label: "gpt-mini"}, {Label: "minimal"}, {Label: "mini"}}
	for query, want := range map[string][]string{
		"MINI":     {"mini", "minimal", "gpt-mini", "x"},
		"mini gpt": {"gpt-mini"},
		"gpmi":     {"gpt-mini"},
		"zz":       nil,
	} {
		var got []string
		for _, item := range Filter(items, query) {
			got = append(got, item.Label)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", query, got, want)
		}
	}
}

func TestAListScrollsToItsSelection(t *testing.T) {
	list := NewList([]Item{{Label: "a"}, {Label: "b"}, {Label: "c", Value: "c"}, {Label: "d"}}, "c")
	list.Handle(Key{Name: "down"})
	if got := rows(list.Rows(40, 2)); !slices.Equal(got, []string{"  c", "→ d"}) {
		t.Errorf("got %q", got)
	}
}
