package markdown

import (
	"regexp"
	"strings"
	"testing"
)

func render(text string) string {
	var out strings.Builder
	HTML{Allow: webLinks}.Write(&out, ParseMessage(text))
	return out.String()
}

var cases = []struct{ name, in, want string }{
	{"heading and emphasis", "# a *b* **c** `d`", "<h1>a <em>b</em> <strong>c</strong> <code>d</code></h1>"},
	{"underlined heading", "a\n---\n***", "<h2>a</h2><hr />"},
	{"underscores in names", "snake_case_name", "<p>snake_case_name</p>"},
	{"strikethrough takes two tildes", "~~a~~ ~5 to ~/b~", "<p><del>a</del> ~5 to ~/b~</p>"},
	{"tight and loose lists", "- a\n  2. b\n\n3) c\n\n4) d", `<ul><li>a2. b</li></ul><ol start="3"><li><p>c</p></li><li><p>d</p></li></ol>`},
	{"lazy quote", "> a\nb\n\nc", "<blockquote><p>ab</p></blockquote><p>c</p>"},
	{"tasks", "- [x] a\n- [ ] b\n- [y] c", `<ul><li class="task"><input type="checkbox" disabled checked />a</li>` +
		`<li class="task"><input type="checkbox" disabled />b</li><li>[y] c</li></ul>`},
	{"fence left open", "```go x\n\t<a>", `<pre><code class="language-go">	&lt;a&gt;</code></pre>`},
	{"half a tab", ">\t\ta", "<blockquote><pre><code>  a</code></pre></blockquote>"},
	{"table under a paragraph", "p\na | b\n:- | -:\n`c\\|d` | e\nf\n\ng", `<p>p</p><table><tr><th align="left">a</th><th align="right">b</th></tr>` +
		`<tr><td align="left"><code>c|d</code></td><td align="right">e</td></tr><tr><td align="left">f</td><td align="right"></td></tr></table><p>g</p>`},
	{"a long row loses nothing", "|a|\n|-|\n|b|c|", "<table><tr><th>a</th></tr><tr><td>b|c</td></tr></table>"},
	{"no table without matching columns", "a | b\n|-|", "<p>a | b|-|</p>"},
	{"bare link", "(see https://a.invalid/__b__/c_(d)).", `<p>(see <a href="https://a.invalid/__b__/c_(d)">https://a.invalid/__b__/c_(d)</a>).</p>`},
	{"bare link in bold", "**www.a.invalid**", `<p><strong><a href="http://www.a.invalid">www.a.invalid</a></strong></p>`},
	{"reference", "[a][B]\n\n[b]: http://a.invalid 't\"'", `<p><a href="http://a.invalid" title="t&quot;">a</a></p>`},
	{"a refused link shows its address", "[a](src/b.go)", "<p>a (src/b.go)</p>"},
	{"a refused image is a link", "![a](http://a.invalid/b.png)", `<p><a href="http://a.invalid/b.png">a</a></p>`},
	{"raw HTML is text", "<script>\n<file name=\"a\"> <!-- b -->", "<p>&lt;script&gt;&lt;file name=&quot;a&quot;&gt; &lt;!-- b --&gt;</p>"},
	{"references", "&copy; &copyx; &#x202e;&#27;", "<p>© &amp;copyx; </p>"},
	{"CRLF", "a\r\n\r\n- b\r\n", "<p>a</p><ul><li>b</li></ul>"},
}

func TestRendering(t *testing.T) {
	for _, c := range cases {
		if got := strings.ReplaceAll(render(c.in), "\n", ""); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestKeepLinesKeepsIndentation(t *testing.T) {
	var out strings.Builder
	HTML{KeepLines: true}.Write(&out, Parse("panic:\n\tat a  \n    at b"))
	if want := "<p>panic:\n\tat a\n    at b</p>\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestMessagesKeepUnusedDefinitions(t *testing.T) {
	for text, want := range map[string]string{
		"[error]: timeout\nagain":  "[error]: timeout again",
		"[a]\n\n[a]: b":            "a",
		"[a]\n\n[a]: b\n[a]: lost": "[a] [a]: b [a]: lost",
	} {
		if got := ParseMessage(text).PlainText(); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

// pathological returns inputs of n repeats that make naive parsers quadratic.
func pathological(n int) map[string]string {
	r := func(text string) string { return strings.Repeat(text, n) }
	return map[string]string{
		"quotes":            r(">") + "a",
		"lists":             r("- ") + "a" + r("\n"),
		"nested emphasis":   r("*a **a ") + r(" a** a*"),
		"unpaired emphasis": r("*a_ ") + r("a** "),
		"brackets":          r("[") + "a" + r("]") + "\n\n[b]: c",
		"images":            r("![") + "a" + r("](http:b)"),
		"open destinations": r("[a](b") + " " + r("[a](<b") + r("[a](b ("),
		"backticks":         r("\\`` "),
		"angles":            r("<a") + r("&#"),
		"long reference":    "[a]: http:" + r("b") + "\n\n" + r("[a]"),
		"definitions":       r("[a]: b\n") + r("=\n"),
		"wide table":        r("a|") + "\n" + r("-|") + "\n" + r("a\n"),
		"delimiter rows":    r("-|-\n-|-|-\n"),
		"address":           "http://a" + r(")") + r(" www."),
	}
}

const maxDepth = maxBlockDepth + 4 + (maxOpenBrackets+1)*(maxEmphasisDepth+1) + 2

func depth(n *Node) int {
	deepest := 0
	for _, child := range n.Children {
		deepest = max(deepest, depth(child))
	}
	return deepest + 1
}

func TestPathologicalInputStaysShallowAndSmall(t *testing.T) {
	for name, text := range pathological(20000) {
		if d := depth(Parse(text)); d > maxDepth {
			t.Errorf("%s: the tree is %d deep", name, d)
		}
		if size := len(render(text)); size > 30*len(text) {
			t.Errorf("%s: %d bytes became %d", name, len(text), size)
		}
	}
}

// BenchmarkPathological shows linear time: MB/s holds as the input grows.
func BenchmarkPathological(b *testing.B) {
	for size, n := range map[string]int{"small": 10_000, "large": 160_000} {
		for name, text := range pathological(n) {
			b.Run(name+"/"+size, func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					render(text)
				}
			})
		}
	}
}

func FuzzOnlyOurTagsReachThePage(f *testing.F) {
	for _, c := range cases {
		f.Add(c.in)
	}
	for _, text := range pathological(3) {
		f.Add(text)
	}
	ours := regexp.MustCompile(`</?(p|h[1-6]|blockquote|[uo]l|li|pre|code|hr|br|table|t[rhd]|em|strong|del|a|input)` +
		`( (class|start|align|title|type)="[^"<>]*"| href="http[^"<>]*"| disabled| checked)*( /)?>`)
	f.Fuzz(func(t *testing.T, text string) {
		if rest := ours.ReplaceAllString(render(text), ""); strings.ContainsAny(rest, "<>\"\x1b") {
			t.Fatalf("markup got through: %q", rest)
		}
		if d := depth(Parse(text)); d > maxDepth {
			t.Fatalf("the tree is %d deep", d)
		}
	})
}
