package editor

import (
	"slices"
	"strings"
	"testing"

	"tau/internal/terminal/screen"
	"tau/internal/text/ansi"
)

// decodeInChunks returns the keys of input as one string, text in «».
func decodeInChunks(input string, size int) string {
	var decoder Decoder
	var keys []Key
	for chunk := range slices.Chunk([]byte(input), size) {
		keys = append(keys, decoder.Feed(chunk)...)
	}
	var names []string
	for _, key := range append(keys, decoder.Flush()...) {
		if key.Name == "" {
			key.Name = "«" + key.Text + "»"
		}
		names = append(names, key.Name)
	}
	return strings.ReplaceAll(strings.Join(names, " "), "» «", "")
}

func TestKeysAreTheSameHoweverTheInputIsCut(t *testing.T) {
	for input, want := range map[string]string{
		"hé世\r":                          "«hé世» enter",
		"\x01\n\t\x7f\b\x1f":             "ctrl+a ctrl+j tab backspace backspace ctrl+_",
		"\x1b":                           "esc",
		"\x1b\x03":                       "esc ctrl+c",
		"\x1b\r\x1bb\x1b\x7f":            "alt+enter alt+b alt+backspace",
		"\x1b[A\x1bOB\x1b[1;5C\x1b[1;3D": "up down ctrl+right alt+left",
		"\x1b\x1b[A":                     "alt+up",
		"\x1b[3~\x1b[H\x1b[4~\x1b[Z":     "delete home end shift+tab",
		"\x1b[13;2u\x1b[27;2;13~":        "shift+enter shift+enter",
		"\x1b[99;5u":                     "ctrl+c",
		"\x1b\x1b":                       "esc esc",

		// Extended keys mean what the same keys mean without them.
		"\x1b[27u\x1b[27;5;91~":             "esc esc",
		"\x1b[27;2;65~\x1b[32;2u\x1b[97;2u": "«A A»",
		"\x1b[27;4;60~\x1b[44:60;4u":        "alt+< alt+<",
		"\x1b[27;6;95~\x1b[45:95;6u":        "ctrl+_ ctrl+_",
		"\x1b[1089::99;5u\x1b[99;197u":      "ctrl+c ctrl+c",
		"\x1b[104;5u\x1b[109;5u":            "backspace enter",
		"\x1b[13;133u\x1b[104;69u":          "enter backspace",
		"\x1b[13;5u\x1b[47;5u":              "enter ctrl+_",
		"\x1b[9;2u\x1b[27;3;13~":            "shift+tab alt+enter",
		"\x1b[57414u\x1b[57417;129u":        "enter left",
		"\x1b[99;9u\x1b[57441;2u":           "",
		"a\x1b[?62;c\x1b[24~b":              "«ab»",
		"\x1b[12\x03":                       "ctrl+c",
		"\x1b[200~a\r\x1b[A\x1b[201~\r":     "«a\r\x1b[A» enter",
		"\x1b[200~never closed":             "«never closed»",
	} {
		for _, size := range []int{1, 2, 3, 100} {
			if got := decodeInChunks(input, size); got != want {
				t.Errorf("%q in chunks of %d: got %q, want %q", input, size, got, want)
			}
		}
	}
}

func TestASlowCharacterIsNotLostToTheEscapeTimeout(t *testing.T) {
	var decoder Decoder
	keys := slices.Concat(decoder.Feed([]byte("世")[:1]), decoder.Flush(), decoder.Feed([]byte("世")[1:]))
	if want := []Key{{Text: "世"}}; !slices.Equal(keys, want) {
		t.Errorf("got %q", keys)
	}
}

func FuzzKeys(f *testing.F) {
	f.Add("one two\n世界 e\u0301\x1b[A\x17\x19\x1f\x0b\x1b[B", uint8(7))
	f.Add("\x1b[200~a\r\n\tb\x1b]0;x\a\x1b[201~\x01\x1bd\x1b[1;5C", uint8(20))
	f.Fuzz(func(t *testing.T, input string, size uint8) {
		if whole, cut := decodeInChunks(input, len(input)+1), decodeInChunks(input, int(size%5)+1); whole != cut {
			t.Fatalf("whole: %q\ncut:   %q", whole, cut)
		}
		width, gutter := int(size%60)+6, screen.Text(0, "> ")
		e := Editor{History: &History{entries: []string{"old\nentry"}, loaded: true}}
		list := NewList([]Item{{Label: "世界", Detail: "d"}, {Label: "two"}}, "")
		for _, key := range new(Decoder).Feed([]byte(input)) {
			e.Handle(key)
			list.Handle(key)
			for _, frame := range []screen.Frame{e.Frame(gutter, width, 4), {Rows: list.Rows(width, 4), Row: list.Selected}} {
				if frame.Row < 0 || frame.Row >= len(frame.Rows) || len(frame.Rows) > 4 {
					t.Fatalf("cursor on row %d of %d", frame.Row, len(frame.Rows))
				}
				for _, row := range frame.Rows {
					if text := row.String(); ansi.Strip(text) != text {
						t.Fatalf("row %q is not clean", text)
					}
				}
			}
		}
	})
}
