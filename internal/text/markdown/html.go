package markdown

import (
	"io"
	"strconv"
	"strings"

	"tau/internal/text/ansi"
)

// HTML writes trees as HTML. The zero value writes no link and no image.
type HTML struct {
	// Allow reports whether a Link or Image may point to url. A refused image
	// becomes a link, and a refused link becomes text.
	Allow func(kind Kind, url string) bool
	// Code, if set, writes the escaped content of a code block.
	Code func(language, code string)
	// KeepLines keeps a paragraph's indentation, for a page that styles it pre-wrap.
	KeepLines bool
}

// Write writes n to w, which must remember its own errors as a bufio.Writer does.
func (h HTML) Write(w io.StringWriter, n *Node) {
	r := htmlWriter{HTML: h, w: w}
	r.node(n)
}

// Escape writes text so that it is safe inside an element or a quoted attribute.
func Escape(w io.StringWriter, text string) {
	start := 0
	for i := range len(text) {
		if entity := entities[text[i]]; entity != "" {
			w.WriteString(text[start:i])
			w.WriteString(entity)
			start = i + 1
		}
	}
	w.WriteString(text[start:])
}

var entities = [256]string{'&': "&amp;", '<': "&lt;", '>': "&gt;", '"': "&quot;"}

type htmlWriter struct {
	HTML
	w io.StringWriter
}

func (r *htmlWriter) raw(parts ...string) {
	for _, part := range parts {
		r.w.WriteString(part)
	}
}

// text escapes text and drops the controls that character references can spell.
func (r *htmlWriter) text(text string) { Escape(r.w, ansi.Strip(text)) }

func (r *htmlWriter) attribute(name, value string) {
	if value != "" {
		r.raw(" ", name, `="`)
		r.text(value)
		r.raw(`"`)
	}
}

// wrap writes the text or the children of n between two pieces of markup.
func (r *htmlWriter) wrap(open string, n *Node, end string) {
	r.raw(open)
	r.text(n.Text)
	for _, child := range n.Children {
		r.node(child)
	}
	r.raw(end)
}

// tags are what stands before and after the children of the kinds that need no more than that.
var tags = [HardBreak + 1][2]string{
	Paragraph: {"<p>", "</p>\n"},
	Quote:     {"<blockquote>\n", "</blockquote>\n"},
	Rule:      {"<hr />\n"},
	Code:      {"<code>", "</code>"},
	Emphasis:  {"<em>", "</em>"},
	Strong:    {"<strong>", "</strong>"},
	Strike:    {"<del>", "</del>"},
}

func (r *htmlWriter) node(n *Node) {
	switch n.Kind {
	case Heading:
		level := strconv.Itoa(n.Level)
		r.wrap("<h"+level+">", n, "</h"+level+">\n")
	case List:
		r.list(n)
	case CodeBlock:
		r.codeBlock(n)
	case Table:
		r.table(n)
	case Link, Image:
		r.link(n)
	case SoftBreak, HardBreak:
		r.lineBreak(n)
	default:
		r.wrap(tags[n.Kind][0], n, tags[n.Kind][1])
	}
}

func (r *htmlWriter) lineBreak(n *Node) {
	switch {
	case r.KeepLines:
		r.raw("\n", n.Text)
	case n.Kind == HardBreak:
		r.raw("<br />\n")
	default:
		r.raw("\n")
	}
}

func (r *htmlWriter) list(n *Node) {
	tag := "ul"
	if n.Ordered {
		tag = "ol"
	}
	r.raw("<", tag)
	if n.Ordered && n.Start != 1 {
		r.attribute("start", strconv.Itoa(n.Start))
	}
	r.raw(">\n")
	for _, item := range n.Children {
		r.item(item, n.Tight)
	}
	r.raw("</", tag, ">\n")
}

// item writes a list item. In a tight list, the item's paragraphs get no <p> tags.
func (r *htmlWriter) item(n *Node, tight bool) {
	switch n.Checkbox {
	case "[x] ":
		r.raw(`<li class="task"><input type="checkbox" disabled checked />`)
	case "[ ] ":
		r.raw(`<li class="task"><input type="checkbox" disabled />`)
	default:
		r.raw("<li>")
	}
	midLine := true
	for _, child := range n.Children {
		bare := tight && child.Kind == Paragraph
		if bare {
			r.wrap("", child, "")
		} else {
			if midLine {
				r.raw("\n")
			}
			r.node(child)
		}
		midLine = bare
	}
	r.raw("</li>\n")
}

func (r *htmlWriter) codeBlock(n *Node) {
	r.raw("<pre><code")
	if n.Language != "" {
		r.attribute("class", "language-"+n.Language)
	}
	r.raw(">")
	if r.Code != nil {
		r.Code(n.Language, n.Text)
	} else {
		r.text(n.Text)
	}
	r.raw("</code></pre>\n")
}

func (r *htmlWriter) table(n *Node) {
	r.raw("<table>\n")
	tag := "th"
	for _, row := range n.Children {
		r.raw("<tr>")
		for _, cell := range row.Children {
			r.raw("<", tag)
			r.attribute("align", [...]string{"", "left", "center", "right"}[cell.Align])
			r.wrap(">", cell, "</"+tag+">")
		}
		r.raw("</tr>\n")
		tag = "td"
	}
	r.raw("</table>\n")
}

// link writes a link or an image. If its address is not allowed, it writes the text with the address in
// parentheses.
func (r *htmlWriter) link(n *Node) {
	url := encodeURL(n.URL)
	switch {
	case r.Allow != nil && n.Kind == Image && r.Allow(Image, url):
		r.raw(`<img src="`)
		r.text(url)
		r.raw(`" alt="`)
		r.text(n.PlainText())
		r.raw(`"`)
		r.attribute("title", n.Title)
		r.raw(" />")
	case r.Allow != nil && r.Allow(Link, url):
		r.raw(`<a href="`)
		r.text(url)
		r.raw(`"`)
		r.attribute("title", n.Title)
		r.wrap(">", n, "")
		if n.Kind == Image && len(n.Children) == 0 {
			r.text(n.URL)
		}
		r.raw("</a>")
	default:
		r.wrap("", n, "")
		if n.URL != "" && n.URL != n.PlainText() {
			r.text(" (" + n.URL + ")")
		}
	}
}

// encodeURL percent-encodes every character that a browser would trim, skip or treat as a slash, so that Allow
// sees the same address as the browser.
func encodeURL(url string) string {
	const hex = "0123456789ABCDEF"
	var out strings.Builder
	for _, c := range []byte(url) {
		if isAlphanumeric(c) || strings.IndexByte("%;/?:@&=+$,-_.!~*'()#", c) >= 0 {
			out.WriteByte(c)
		} else {
			out.Write([]byte{'%', hex[c>>4], hex[c&15]})
		}
	}
	return out.String()
}
