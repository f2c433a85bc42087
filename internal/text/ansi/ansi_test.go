package ansi

import (
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

var stripCases = []struct{ name, in, want string }{
	{"plain", "a\tb\nc é 日本", "a\tb\nc é 日本"},
	{"colour", "\x1b[1;31mred\x1b[0m", "red"},
	{"cursor and modes", "a\x1b[2J\x1b[?1049h\x1b[1 qb", "ab"},
	{"title", "a\x1b]0;título\x07b", "ab"},
	{"clipboard", "a\x1b]52;c;aGk=\x1b\\b", "ab"},
	{"device control", "a\x1bP$q\"p\x1b\\b\x1b_Gi=1\u009cc", "abc"},
	{"character set and reset", "a\x1b(B\x1bcb", "ab"},
	{"C1", "a\u009b31mb\u0085\u009dc", "abc"},
	{"C0", "a\r\nb\x00\x08\x7f", "a\nb"},
	{"bidi", "a\u202eb\u2066c\u2069", "abc"},
	{"an open string ends with its line", "a\x1b]0;x\nb", "a\nb"},
	{"an escape cannot be assembled from leftovers", "\x1b\x1b[0m[31mx", "[31mx"},
	{"invalid bytes", "a\x9b\xffb\xe6\x97", "a\ufffd\ufffdb\ufffd\ufffd"},
}

func TestStrip(t *testing.T) {
	for _, c := range stripCases {
		if got := Strip(c.in); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func FuzzStripAgreesWithChunksAndSpans(f *testing.F) {
	for _, c := range stripCases {
		f.Add(c.in, uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		want := Strip(text)
		unsafe := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
		if !utf8.ValidString(want) || strings.ContainsFunc(want, unsafe) {
			t.Fatalf("Strip let %q through", want)
		}
		var s Stripper
		var chunked, spans string
		for chunk := range slices.Chunk([]byte(text), int(size)+1) {
			chunked += s.Next(string(chunk))
		}
		chunked += s.Flush()
		for _, span := range Spans(text) {
			spans += span
		}
		if chunked != want || spans != want {
			t.Fatalf("Strip gives %q, chunks %q, spans %q", want, chunked, spans)
		}
		if cut := Truncate(text, int(size)); Width(cut) > int(size) {
			t.Fatalf("%q is wider than %d", cut, size)
		}
	})
}

func TestWidth(t *testing.T) {
	for text, want := range map[string]int{
		"": 0, "abc": 3, "日本語": 6, "e\u0301": 1, "\x1b[31mab\x1b[m": 2, "ｱ": 1, "한": 2, "\u1112\u1161\u11ab": 2,
		"🙂": 2, "👍🏽": 2, "👩\u200d👩\u200d👧": 2, "🇳🇴🇯🇵": 4, "❤": 1, "❤\ufe0f": 2, "1\ufe0f\u20e3": 2, "a\u200db": 2,
	} {
		if got := Width(text); got != want {
			t.Errorf("Width(%q) = %d, want %d", text, got, want)
		}
	}
}

func TestTruncate(t *testing.T) {
	for _, c := range []struct {
		in    string
		width int
		want  string
	}{
		{"hello", 5, "hello"}, {"hello", 4, "hel…"}, {"hello", 1, "…"}, {"hello", 0, ""},
		{"日本語", 4, "日…"}, {"a👍🏽bc", 4, "a👍🏽…"}, {"\x1b[1mhi", 2, "hi"},
	} {
		if got := Truncate(c.in, c.width); got != c.want {
			t.Errorf("Truncate(%q, %d) = %q, want %q", c.in, c.width, got, c.want)
		}
	}
}

func TestOtherColoursBecomeTheNearestBasicOne(t *testing.T) {
	for parameters, want := range map[string]int{
		"38;5;196": 1, "38;5;214": 3, "38;5;235": 0, "38;5;250": 7, "38;2;200;30;190": 5, "38;2;120;130;135": 7,
		"38:5:46": 2, "38:2::0:0:200": 4, "38:2:0:200:200": 6, "31;38;5": -1,
	} {
		var got []int
		for style := range Spans("\x1b[" + parameters + "mtext") {
			got = append(got, style.Foreground.Basic())
		}
		if !slices.Equal(got, []int{want}) {
			t.Errorf("%s gives the colours %d, want %d", parameters, got, want)
		}
	}
}

func TestSpansCarryColours(t *testing.T) {
	type span struct {
		text        string
		front, back int
		bold        bool
	}
	var got []span
	text := "a\x1b[1;31mb\x1b[22;104mc\x1b[0;38;5;10;1md\x1b[m\x1b[38;5;46;4:3me\x1b[>4;1m\x1b[48;2;1;1;1;32mf"
	for style, text := range Spans(text) {
		got = append(got, span{text, style.Foreground.Basic(), style.Background.Basic(), style.Bold})
	}
	want := []span{{"a", -1, -1, false}, {"b", 1, -1, true}, {"c", 1, 12, false}, {"d", 10, -1, true}, {"e", 2, -1, false}, {"f", 2, 0, false}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
