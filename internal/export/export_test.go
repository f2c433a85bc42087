package export

import (
	"bufio"
	"encoding/json"
	"html"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tau/jsonl/session"
	"tau/test/sessiontest"
)

// everyField returns a session with text in each place that a transcript shows.
func everyField(t testing.TB, text string) string {
	template, err := os.ReadFile("testdata/every-field.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	quoted, _ := json.Marshal(text)
	return strings.ReplaceAll(string(template), "§", string(quoted[1:len(quoted)-1]))
}

func render(t testing.TB, lines string, o Options) string {
	s, err := session.ReadStream(strings.NewReader(lines))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	var out strings.Builder
	if err := Write(&out, s, o); err != nil || len(s.Damage()) > 0 {
		t.Fatal(err, s.Damage())
	}
	return out.String()
}

func FuzzSessionTextStaysText(f *testing.F) {
	for _, text := range []string{
		`"><script>ran()</script>`, `" onload="ran()`, "</title></style><!--", "javascript:ran()", "[a](java&#9;script:b)",
		"![a](http://a.invalid/b.png)", "![a](data:image/svg+xml;base64,AAAA)", "\x1b]0;title\a\u009b2J\u202e", "%s\r", "",
	} {
		f.Add(text)
	}
	tags := regexp.MustCompile(`</?(a|article|aside|b|blockquote|br|button|code|d[dlt]|del|details|div|em|figcaption|figure|footer|h[1-6r]|header|i|img|` +
		`input|kbd|li|line|main|mark|nav|[ou]l|p|pre|rect|section|small|span|strong|summary|svg|t[dhr]|table|time|title)` +
		`( (href="(#|(?i:https?:|mailto:))|src="data:image/(png|jpeg|gif|webp|avif|bmp);base64,|` +
		`(class|id|title|role|type|alt|align|start|datetime|tabindex|placeholder|autocomplete|(aria|data)-[a-z]+|[xy][12]?|width|height|viewBox|preserveAspectRatio)=")` +
		`[^"<>]*"| open| hidden| disabled| checked)*( ?/)?>`)
	f.Fuzz(func(t *testing.T, text string) {
		lines := everyField(t, text)
		page := render(t, lines, Options{})
		_, title, _ := strings.Cut(page, "<title>")
		title, body, _ := strings.Cut(title, "</title>\n<style>"+pageStyle+"</style>\n</head>\n<body>")
		body = strings.TrimSuffix(body, "<script>"+pageScript+"</script>\n</body>\n</html>\n")
		if rest := title + tags.ReplaceAllString(body, ""); strings.ContainsAny(rest, `<>"`) {
			t.Fatalf("markup got through: %.200q", rest[strings.IndexAny(rest, `<>"`):])
		}
		if strings.ContainsAny(page+render(t, lines, Options{Format: Markdown, Redactor: NewRedactor(nil, "")}), "\x00\a\r\x1b\u009b\u202e") {
			t.Fatal("a control character got through")
		}
	})
}

func TestNoFieldEscapesRedaction(t *testing.T) {
	const key = "sk-Abcdefgh0123456789Abcdefgh"
	for _, format := range []Format{HTML, Markdown} {
		if n := strings.Count(render(t, everyField(t, key), Options{Format: format}), key); n < 40 {
			t.Fatalf("%s: unredacted, the key shows only %d times", format, n)
		}
		out := render(t, everyField(t, key), Options{Format: format, Redactor: NewRedactor(nil, "")})
		if at := strings.Index(out, key[:6]); at >= 0 {
			t.Errorf("%s: %q", format, out[max(at-80, 0):at+6])
		}
	}
}

func TestLinksLeadToAnchorsThatAreUnique(t *testing.T) {
	page := render(t, everyField(t, "a"), Options{})
	anchors := map[string]int{}
	for _, id := range regexp.MustCompile(` id="([^"]*)"`).FindAllStringSubmatch(page, -1) {
		anchors[id[1]]++
	}
	wanted := regexp.MustCompile(` href="#([^"]*)"`).FindAllStringSubmatch(page, -1)
	for _, id := range regexp.MustCompile(`"id":"(e\d+)"`).FindAllStringSubmatch(everyField(t, "a"), -1) {
		wanted = append(wanted, []string{id[0], anchor(id[1])})
	}
	for _, link := range wanted {
		if anchors[link[1]] != 1 {
			t.Errorf("%s has %d anchors", link[0], anchors[link[1]])
		}
	}
}

func TestFoldedListingsLoseNoLine(t *testing.T) {
	tag := regexp.MustCompile(`<summary>.*?</summary>|<[^>]*>`)
	for lines := 1; lines < 50; lines++ {
		for _, kind := range []partKind{partCode, partOutput} {
			for _, end := range []string{"", "\n"} {
				text := strings.Repeat("\t/* <a>\n", lines-1) + "last" + end
				page := fragment(func(p *page) { p.parts([]part{{kind: kind, language: "go", text: text}}) })
				if got := html.UnescapeString(tag.ReplaceAllString(page, "")); got != text+"\n" {
					t.Fatalf("got %q, want %q", got, text)
				}
				if folds := strings.Count(page, "<details"); folds != strings.Count(page, "</details>") || (folds == 1) != (lines >= 19) {
					t.Fatalf("%d lines: %s", lines, page)
				}
			}
		}
	}
}

func fragment(write func(*page)) string {
	var out strings.Builder
	p := &page{layout: &layout{source: new(source)}, out: bufio.NewWriter(&out)}
	write(p)
	p.out.Flush()
	return out.String()
}

func BenchmarkWrite(b *testing.B) {
	path := filepath.Join(b.TempDir(), "large.jsonl")
	size := sessiontest.Write(b, path, 100<<20)
	for _, name := range []string{"html", "md", "redacted"} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(size)
			for b.Loop() {
				s, err := session.Read(path)
				if err != nil {
					b.Fatal(err)
				}
				o := Options{Format: Format(name)}
				if name == "redacted" {
					o = Options{Redactor: NewRedactor(nil, "")}
				}
				if err := Write(io.Discard, s, o); err != nil {
					b.Fatal(err)
				}
				s.Close()
			}
		})
	}
}
