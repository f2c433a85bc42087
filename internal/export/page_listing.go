package export

import (
	"iter"
	"net/url"
	"strconv"
	"strings"

	"tau/internal/text/ansi"
	"tau/internal/text/diff"
	"tau/internal/text/format"
	"tau/internal/text/highlight"
	"tau/internal/text/markdown"
)

// How many lines stay in view before and after a fold. Output keeps its tail, where a command reports its result.
const (
	codeHead               = 14
	diffHead               = 40
	outputHead, outputTail = 4, 10
	minFoldedLines         = 5
)

// spans are runs of text, each [plain] and with its CSS classes.
type spans = iter.Seq2[string, string]

// codeListing shows the first lines of some code, and folds the rest.
func (p *page) codeListing(language, code string, head int) {
	text := plain(code)
	exact := ""
	if text != code {
		exact = p.exact(code)
	}
	p.listing(exact, codeSpans(language, text), newFold(format.Lines(text), head, 0))
}

// beginListing opens a listing. exact is what the Copy button copies, if that differs from the text shown.
func (p *page) beginListing(classes, exact string) {
	p.printf(`<div class="listing%s"`, classes)
	p.optional(` data-copy="%s"`, exact)
	p.printf("><pre><code>")
}

// exact returns text for an attribute, with what a page cannot hold escaped as in a URL.
func (p *page) exact(text string) string {
	// The redactor does not look inside escape sequences, so they must not be copied.
	if p.redact != nil && plain(text) != newlines(text) {
		text = plain(text)
	}
	text = strings.ReplaceAll(text, "%", "%25")
	if plain(text) == text {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if char := string(r); ansi.Strip(char) == char {
			out.WriteString(char)
		} else {
			out.WriteString(url.PathEscape(char))
		}
	}
	return out.String()
}

// span writes text that is [plain] already. Most of a page's bytes
// pass here, so it avoids printf. The class is not escaped.
func (p *page) span(class, text string) {
	if class == "" || text == "" {
		markdown.Escape(p.out, text)
		return
	}
	p.out.WriteString(`<span class="`)
	p.out.WriteString(class)
	p.out.WriteString(`">`)
	markdown.Escape(p.out, text)
	p.out.WriteString("</span>")
}

func (p *page) code(language, code string) { p.marked(codeSpans(language, plain(code)), 0, 0) }

func codeSpans(language, code string) spans {
	classes := [...]string{
		highlight.Comment: "c", highlight.Keyword: "k", highlight.String: "s", highlight.Number: "n", highlight.Type: "t",
		highlight.Function: "f", highlight.Property: "p", highlight.Inserted: "i", highlight.Deleted: "d",
	}
	return func(yield func(string, string) bool) {
		for kind, text := range highlight.Tokens(language, code) {
			if !yield(classes[kind], text) {
				return
			}
		}
	}
}

func outputSpans(output string) spans {
	return func(yield func(string, string) bool) {
		for style, text := range ansi.Spans(output) {
			if !yield(styleClasses(style), plain(text)) {
				return
			}
		}
	}
}

// styleClasses maps a terminal's colours to the theme's, which are legible on
// both a light and a dark page.
func styleClasses(s ansi.Style) string {
	if s == (ansi.Style{}) {
		return ""
	}
	var classes []string
	add := func(wanted bool, class string) {
		if wanted {
			classes = append(classes, class)
		}
	}
	front, back := s.Foreground.Basic(), s.Background.Basic()
	if s.Inverse {
		back = max(front, 0)
	}
	add(back >= 0, "filled b"+strconv.Itoa(back%8))
	add(back < 0 && front >= 0, "f"+strconv.Itoa(front%8))
	add(s.Bold, "bold")
	add(s.Dim, "dim")
	add(s.Italic, "italic")
	add(s.Underline, "underline")
	add(s.Strike, "strike")
	return strings.Join(classes, " ")
}

// A fold hides the lines of a listing from one up to another.
type fold struct{ from, to, lines int }

func newFold(lines, head, tail int) fold {
	if lines < head+tail+minFoldedLines {
		return fold{-1, -1, lines}
	}
	return fold{head, lines - tail, lines}
}

// foldAt opens or closes the fold, if it starts or ends at this line.
func (p *page) foldAt(line int, f fold) {
	switch {
	case line == f.from:
		p.printf(`</code></pre><details class="more"><summary>%s more lines</summary><pre><code>`, format.Count(f.to-f.from))
	case line == f.to && f.to < f.lines:
		p.printf("</code></pre></details><pre><code>")
	}
}

func (p *page) endListing(f fold) {
	p.printf("</code></pre>")
	p.when(f.to == f.lines, "</details>")
	p.printf("</div>\n")
}

func (p *page) listing(exact string, spans spans, f fold) {
	p.beginListing("", exact)
	line := 0
	for class, text := range spans {
		for piece := range strings.Lines(text) {
			p.span(class, piece)
			if strings.HasSuffix(piece, "\n") {
				line++
				p.foldAt(line, f)
			}
		}
	}
	p.endListing(f)
}

func (p *page) diff(part part) {
	p.beginListing(" diff", p.exact(part.text))
	hunks := diff.Hunks(part.lines)
	f := newFold(len(part.lines)+len(hunks)-1, diffHead, 0)
	row := 0
	for _, hunk := range hunks {
		if row > 0 {
			p.foldAt(row, f)
			p.printf("<span data-n=\"⋯  \">\n</span>")
			row++
		}
		notes := diff.InvisibleChanges(hunk)
		for i, other := range diff.Partners(hunk) {
			p.foldAt(row, f)
			row++
			text := lineText(hunk[i])
			from, to := 0, 0
			if other >= 0 {
				from, to = diff.ChangedWords(text, lineText(hunk[other]))
			}
			p.beginDiffLine(hunk[i], part.numbered)
			p.marked(codeSpans(part.language, text), from, to)
			p.optional("<small>%s</small>", notes[i])
			p.printf("\n</span>")
		}
	}
	p.endListing(f)
}

func (p *page) beginDiffLine(l diff.Line, numbered bool) {
	number := ""
	switch {
	case numbered && l.Mark == diff.Removed:
		number = strconv.Itoa(l.Old + 1)
	case numbered:
		number = strconv.Itoa(l.New + 1)
	}
	p.printf("<span")
	p.when(l.Mark == diff.Added, ` class="add"`)
	p.when(l.Mark == diff.Removed, ` class="del"`)
	p.printf(` data-n="%s %s">`, number, string(l.Mark))
}

// lineText returns a diff's line without its line ending and control characters.
func lineText(l diff.Line) string {
	return plain(strings.TrimSuffix(strings.TrimSuffix(l.Text, "\n"), "\r"))
}

// marked writes spans, with the bytes from one offset up to another marked.
func (p *page) marked(spans spans, from, to int) {
	for class, text := range spans {
		start, end := max(0, min(from, len(text))), max(0, min(to, len(text)))
		p.span(class, text[:start])
		if start < end {
			p.printf("<mark>")
			p.span(class, text[start:end])
			p.printf("</mark>")
		}
		p.span(class, text[end:])
		from, to = from-len(text), to-len(text)
	}
}
