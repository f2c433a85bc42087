package markdown

import (
	"html"
	"regexp"
	"strings"
	"sync"
)

// An inlineParser cuts the text of one block into a flat list of pieces. At the end of each link, and of the text,
// emphasis is resolved and the list becomes a tree.
type inlineParser struct {
	source     string
	at         int
	taken      int // source[taken:at] is plain text that is in no piece yet
	pieces     []piece
	brackets   []bracket
	references *references
	lastTicks  map[int]int // where the last run of so many backticks starts
}

// A piece is literal text, a finished node, or a run of emphasis marks.
type piece struct {
	text string // of a run, the marks that are still unused
	node *Node
	run  delimiterRun

	place int // among the pieces that [buildTree] was given
	depth int // of the emphasis in node
}

func parseInlines(source string, references *references) []*Node {
	p := inlineParser{source: source, references: references}
	for p.at < len(source) {
		took := p.takeMarkup()
		if !took {
			p.at++
		}
	}
	p.flush()
	return buildTree(p.pieces)
}

// takeMarkup consumes the construct at p.at and reports whether there was one.
func (p *inlineParser) takeMarkup() bool {
	rest := p.source[p.at:]
	switch rest[0] {
	case '\n':
		p.lineBreak()
	case '\\':
		return p.escape(rest)
	case '`':
		p.codeSpan(runLength(rest, '`'))
	case '*', '_', '~':
		n := runLength(rest, rest[0])
		p.push(piece{text: rest[:n], run: newDelimiterRun(p.source[:p.at], rest[:n], rest[n:])}, n)
	case '&':
		reference := leadingReference().FindString(rest)
		if reference == "" {
			return false
		}
		p.push(piece{text: decodeReference(reference)}, len(reference))
	case '[':
		p.openBracket("[")
	case '!':
		if !strings.HasPrefix(rest, "![") {
			return false
		}
		p.openBracket("![")
	case ']':
		return p.closeBracket()
	case '<':
		return p.autolink(rest)
	case 'h', 'w':
		return p.bareLink(rest)
	default:
		return false
	}
	return true
}

func (p *inlineParser) flush() {
	if p.taken < p.at {
		p.pieces = append(p.pieces, piece{text: p.source[p.taken:p.at]})
	}
	p.taken = p.at
}

// push adds a piece for the next size bytes.
func (p *inlineParser) push(next piece, size int) {
	p.flush()
	p.pieces = append(p.pieces, next)
	p.at += size
	p.taken = p.at
}

func (p *inlineParser) lineBreak() {
	before := p.source[p.taken:p.at]
	spaces := len(before) - len(strings.TrimRight(before, " "))
	node := &Node{Kind: SoftBreak, Text: indentation(p.source[p.at+1:])}
	size := spaces + 1 + len(node.Text)
	if spaces >= 2 {
		node.Kind = HardBreak
	}
	p.at -= spaces
	p.push(piece{node: node}, size)
}

func indentation(text string) string {
	return text[:len(text)-len(strings.TrimLeft(text, " \t"))]
}

func (p *inlineParser) escape(rest string) bool {
	switch {
	case strings.HasPrefix(rest, "\\\n"):
		p.push(piece{node: &Node{Kind: HardBreak}}, 2+len(indentation(rest[2:])))
	case isEscape(rest):
		p.push(piece{text: rest[1:2]}, 2)
	default:
		return false
	}
	return true
}

// codeSpan reads a code span that opens with that many backticks. If nothing closes it, the backticks stay text.
func (p *inlineParser) codeSpan(ticks int) {
	start := p.at + ticks
	end := p.closingTicks(start, ticks)
	if end < 0 {
		p.at = start
		return
	}
	lines := strings.Split(p.source[start:end], "\n")
	for i := 1; i < len(lines); i++ {
		lines[i] = strings.TrimLeft(lines[i], " \t")
	}
	code := strings.Join(lines, " ")
	if runLength(code, ' ') < len(code) && code[0] == ' ' && code[len(code)-1] == ' ' {
		code = code[1 : len(code)-1]
	}
	p.push(piece{node: &Node{Kind: Code, Text: code}}, end+ticks-p.at)
}

// closingTicks returns where the next run of exactly n backticks starts, or -1. The first search that fails
// records every run, so that later searches need not scan to the end again.
func (p *inlineParser) closingTicks(from, n int) int {
	if p.lastTicks != nil && p.lastTicks[n] < from {
		return -1
	}
	for at, size := p.nextTicks(from); size > 0; at, size = p.nextTicks(at + size) {
		if size == n {
			return at
		}
	}
	p.lastTicks = map[int]int{}
	for at, size := p.nextTicks(from); size > 0; at, size = p.nextTicks(at + size) {
		p.lastTicks[size] = at
	}
	return -1
}

func (p *inlineParser) nextTicks(from int) (at, size int) {
	i := strings.IndexByte(p.source[from:], '`')
	if i < 0 {
		return 0, 0
	}
	return from + i, runLength(p.source[from+i:], '`')
}

// referenceForm matches a character reference such as "&amp;", "&#38;" or "&#x26;".
const referenceForm = `&(?:#[0-9]{1,7}|#[xX][[:xdigit:]]{1,6}|[[:alnum:]]{1,31});`

var (
	leadingReference  = lazyRegexp("^" + referenceForm)
	escapeOrReference = lazyRegexp(`\\[[:punct:]]|` + referenceForm)
)

func lazyRegexp(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}

// decodeReference returns the character that a reference names, or the reference itself if the name is unknown.
func decodeReference(reference string) string {
	decoded := html.UnescapeString(reference)
	if decoded != ";" && strings.HasSuffix(decoded, ";") { // package html also decodes a known prefix of an unknown name
		return reference
	}
	return decoded
}

// unescape resolves backslash escapes and character references.
func unescape(text string) string {
	if !strings.ContainsAny(text, `\&`) {
		return text
	}
	return escapeOrReference().ReplaceAllStringFunc(text, func(match string) string {
		if match[0] == '\\' {
			return match[1:]
		}
		return decodeReference(match)
	})
}

func isAlphanumeric(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }

// isEscape reports whether text starts with a backslash and a punctuation mark.
func isEscape(text string) bool {
	return len(text) > 1 && text[0] == '\\' && strings.IndexByte("!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~", text[1]) >= 0
}
