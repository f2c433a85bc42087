package markdown

import (
	"strconv"
	"strings"
)

// line is what remains of a source line as its containers' markers are
// consumed. Indentation counts in columns, so a tab can be half consumed.
type line struct {
	text    string // from the first character that is no space or tab
	padding string // the spaces and tabs before text
	column  int    // where padding starts
	indent  int    // columns in padding
}

func newLine(source string, column int) line {
	text := strings.TrimLeft(source, " \t")
	l := line{text: text, padding: source[:len(source)-len(text)], column: column}
	for i := range len(l.padding) {
		l.indent++
		if l.padding[i] == '\t' {
			l.indent += toTabStop(column + l.indent)
		}
	}
	return l
}

// toTabStop returns how many columns lead from column to a multiple of four.
func toTabStop(column int) int { return -column & 3 }

func (l *line) blank() bool { return l.text == "" }

// unindent consumes up to n columns of indentation.
func (l *line) unindent(n int) {
	for range min(n, l.indent) {
		l.column++
		l.indent--
		isTab := l.padding[0] == '\t'
		l.padding = l.padding[1:]
		if isTab { // the columns that are left of it
			l.padding = "   "[:toTabStop(l.column)] + l.padding
		}
	}
}

// skip consumes the indentation and a marker of n bytes.
func (l *line) skip(n int) { *l = newLine(l.text[n:], l.column+l.indent+n) }

// appendTo appends the line with its remaining indentation, and LF.
func (l *line) appendTo(text []byte) []byte {
	text = append(text, l.padding...)
	text = append(text, l.text...)
	return append(text, '\n')
}

func (l *line) skipQuoteMarker() bool {
	if l.indent > 3 || !strings.HasPrefix(l.text, ">") {
		return false
	}
	l.skip(1)
	l.unindent(1)
	return true
}

// runLength returns how many times c repeats at the start of text.
func runLength(text string, c byte) int {
	n := 0
	for n < len(text) && text[n] == c {
		n++
	}
	return n
}

func trim(text string) string { return strings.Trim(text, " \t\n") }

func endsMarker(text string, at int) bool {
	return at == len(text) || text[at] == ' ' || text[at] == '\t'
}

func isRule(text string) bool {
	mark := text[:1]
	return strings.Contains("-*_", mark) && strings.Trim(text, mark+" \t") == "" && strings.Count(text, mark) >= 3
}

// underlineLevel returns the level of the heading that text underlines, or 0.
func underlineLevel(text string) int {
	if trim(text[runLength(text, text[0]):]) != "" {
		return 0
	}
	return strings.IndexByte("=-", text[0]) + 1
}

func parseHeading(text string) (level int, title string) {
	level = runLength(text, '#')
	if level == 0 || level > 6 || !endsMarker(text, level) {
		return 0, ""
	}
	title = trim(text[level:])
	if open := strings.TrimRight(title, "#"); open == "" || endsMarker(open, len(open)-1) {
		title = trim(open)
	}
	return level, title
}

// parseFence returns the marker and the language of a code fence, or "" if text is not one. The text must not be
// empty, and must have no indentation.
func parseFence(text string) (fence, language string) {
	n := runLength(text, text[0])
	if n < 3 || text[0] != '~' && (text[0] != '`' || strings.Contains(text[n:], "`")) {
		return "", ""
	}
	language = trim(text[n:])
	if end := strings.IndexAny(language, " \t"); end >= 0 {
		language = language[:end]
	}
	return text[:n], unescape(language)
}

// listMarker is "-", "+", "*", or a number and then "." or ")".
type listMarker struct {
	size   int
	mark   byte
	number int
}

func (m listMarker) ordered() bool { return m.size > 1 }

func parseListMarker(text string) (m listMarker, ok bool) {
	const maxDigits = 9
	rest := strings.TrimLeft(text, "0123456789")
	number := text[:len(text)-len(rest)]
	marks := "-+*"
	if number != "" {
		marks = ".)"
	}
	if rest == "" || len(number) > maxDigits || !strings.Contains(marks, rest[:1]) || !endsMarker(rest, 1) {
		return m, false
	}
	m = listMarker{size: len(number) + 1, mark: rest[0]}
	m.number, _ = strconv.Atoi(number) // 0 for a bullet
	return m, true
}
