package terminal

import (
	"slices"
	"strings"
	"testing"

	"tau/internal/text/format"
)

func TestPromptWords(t *testing.T) {
	for text, want := range map[string][]string{
		`see @"my dir/"a b`:    {"see", `@"my dir/"a`, "b"},
		`it's 5" wide @a.png `: {"it's", `5"`, "wide", "@a.png", ""},
		"\"open\n@b":           {`"open`, "@b"},
	} {
		if got := promptWords(text); !slices.Equal(got, want) {
			t.Errorf("%q has the words %q", text, got)
		}
	}
}

func FuzzWords(f *testing.F) {
	f.Add(`/my shots/it's "a".png`)
	f.Fuzz(func(t *testing.T, text string) {
		if joined := strings.Join(promptWords(text), " "); len(joined) != len(text) {
			t.Errorf("the words are %q", joined)
		}
		path := "/" + string([]rune(text))
		if got := shellWords(format.ShellWord(path) + " "); !slices.Equal(got, []string{path}) {
			t.Errorf("the dropped paths are %q", got)
		}
	})
}
