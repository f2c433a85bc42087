package highlight

import (
	"strings"
	"testing"
	"unicode/utf8"
)

// marked writes each coloured token as its kind's letter and «text».
func marked(language, code string) string {
	var out strings.Builder
	for kind, text := range Tokens(language, code) {
		if kind != Plain {
			text = string(" cksntfpid"[kind]) + "«" + text + "»"
		}
		out.WriteString(text)
	}
	return out.String()
}

var cases = []struct{ language, code, want string }{
	{"go", "func f(n int) { return 1.5 } // é", "k«func» f«f»(n t«int») { k«return» n«1.5» } c«// é»"},
	{"src/Main.GO", "x := `a\n\\` + \"b\\\"\" /* c */ nil", "x := s«`a\n\\`» + s«\"b\\\"\"» c«/* c */» n«nil»"},
	{"ts", "const a: Map = b.type ?? c.delete()", "k«const» a: t«Map» = b.type ?? c.f«delete»()"},
	{"python", "@d\ndef f(): '''a\n'b''' # c", "p«@d»\nk«def» f«f»(): s«'''a\n'b'''» c«# c»"},
	{"rust", "fn f<'a>(c: &'a str) { 'x' }", "k«fn» f<'a>(c: &'a t«str») { s«'x'» }"},
	{"bash", "if [ $# ]; then git for-each-ref $X 'a'; fi # c", "k«if» [ $# ]; k«then» git for-each-ref p«$X» s«'a'»; k«fi» c«# c»"},
	{"json", `{"a": ["b", 1, null]}`, `{p«"a"»: [s«"b"», n«1», n«null»]}`},
	{"yaml", "run-on: don't 'x'\nurl: http://a", "p«run-on»: don't s«'x'»\np«url»: http://a"},
	{"sql", "SELECT count(*) from t -- c", "k«SELECT» f«count»(*) k«from» t c«-- c»"},
	{"html", `<a href="x">it's</a><!-- c -->`, `k«<a» p«href»=s«"x"»k«>»it'sk«</a»k«>»c«<!-- c -->»`},
	{"diff", "--- a\n@@ -1 +1 @@\n-x\n+y\n z-", "c«--- a»\nf«@@ -1 +1 @@»\nd«-x»\ni«+y»\n z-"},
	{"build/Dockerfile", "FROM a", "k«FROM» a"},
	{"c", "a \"never closed\nreturn", "a \"never closed\nk«return»"},
	{"unknown", "if x", "if x"},
	{"", "if x", "if x"},
}

func TestTokens(t *testing.T) {
	for _, c := range cases {
		if got := marked(c.language, c.code); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.language, got, c.want)
		}
	}
}

func FuzzTokensAddUpToTheCode(f *testing.F) {
	for _, c := range cases {
		f.Add(c.code)
	}
	f.Fuzz(func(t *testing.T, code string) {
		for i := range languages {
			name, _, _ := strings.Cut(languages[i].names, " ")
			var whole strings.Builder
			for _, text := range Tokens(name, code) {
				if text == "" || utf8.ValidString(code) && !utf8.ValidString(text) {
					t.Fatalf("%s: token %q is empty or splits a character", name, text)
				}
				whole.WriteString(text)
			}
			if whole.String() != code {
				t.Fatalf("%s: tokens add up to %q", name, whole.String())
			}
		}
	})
}

func BenchmarkTokens(b *testing.B) {
	code := strings.Repeat(cases[0].code+"\n", 1000)
	b.SetBytes(int64(len(code)))
	for b.Loop() {
		for range Tokens("go", code) {
		}
	}
}
