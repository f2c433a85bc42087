package markdown

import (
	"slices"
	"strings"
	"unicode"
)

const (
	maxLabel       = 999
	maxParentheses = 32
)

// bracket is a "[" or "![" that may yet become a link or an image.
type bracket struct {
	piece, at int // where it is among the pieces, and where its "[" is in the source
	image     bool
	inactive  bool // it contains a link, and links do not nest
}

type target struct{ url, title string }

func (p *inlineParser) openBracket(text string) {
	p.push(piece{text: text}, len(text))
	if len(p.brackets) == maxOpenBrackets {
		p.brackets = slices.Delete(p.brackets, 0, 1)
	}
	p.brackets = append(p.brackets, bracket{piece: len(p.pieces) - 1, at: p.at - 1, image: text == "!["})
}

// closeBracket turns the text since the last open bracket into a link or an image, and reports whether it could.
func (p *inlineParser) closeBracket() bool {
	if len(p.brackets) == 0 {
		return false
	}
	open := p.brackets[len(p.brackets)-1]
	p.brackets = p.brackets[:len(p.brackets)-1]
	if open.inactive {
		return false
	}
	to, rest, ok := inlineTarget(p.source[p.at+1:])
	if !ok {
		to, rest, ok = p.references.resolve(p.source[open.at+1:p.at], p.source[p.at+1:])
	}
	if !ok {
		return false
	}
	p.flush()
	node := &Node{Kind: Image, URL: to.url, Title: to.title, Children: buildTree(p.pieces[open.piece+1:])}
	p.pieces = p.pieces[:open.piece]
	if !open.image {
		node.Kind = Link
		for i, outer := range p.brackets {
			p.brackets[i].inactive = !outer.image
		}
	}
	p.push(piece{node: node}, len(p.source)-len(rest)-p.at)
	return true
}

// inlineTarget reads `(destination "title")`.
func inlineTarget(text string) (to target, rest string, ok bool) {
	rest, ok = strings.CutPrefix(text, "(")
	if !ok {
		return to, "", false
	}
	to.url, rest, ok = cutDestination(skipSpace(rest))
	if !ok {
		return to, "", false
	}
	to.title, rest = cutTitle(rest)
	rest, ok = strings.CutPrefix(skipSpace(rest), ")")
	return to, rest, ok
}

func skipSpace(text string) string { return strings.TrimLeft(text, " \t\n") }

// cutEnclosed returns what lies between text's first byte and an unescaped
// closer, failing at any unescaped byte of forbidden.
func cutEnclosed(text string, closer byte, forbidden string) (inside, rest string, ok bool) {
	for i := 1; i < len(text); i++ {
		switch {
		case isEscape(text[i:]):
			i++
		case text[i] == closer:
			return text[1:i], text[i+1:], true
		case strings.IndexByte(forbidden, text[i]) >= 0:
			return "", "", false
		}
	}
	return "", "", false
}

// cutDestination reads a link's address, which is either in angle brackets or a run of non-spaces with balanced
// parentheses.
func cutDestination(text string) (url, rest string, ok bool) {
	if strings.HasPrefix(text, "<") {
		url, rest, ok = cutEnclosed(text, '>', "<\n")
		return unescape(url), rest, ok
	}
	depth := 0
	i := 0
	for ; i < len(text) && text[i] > ' ' && (text[i] != ')' || depth > 0) && depth <= maxParentheses; i++ {
		switch {
		case isEscape(text[i:]):
			i++
		case text[i] == '(':
			depth++
		case text[i] == ')':
			depth--
		}
	}
	if depth > 0 {
		return "", "", false
	}
	return unescape(text[:i]), text[i:], true
}

// cutTitle reads white space and a title, or consumes nothing.
func cutTitle(text string) (title, rest string) {
	quoted := skipSpace(text)
	if quoted == "" || len(quoted) == len(text) {
		return "", text
	}
	if i := strings.IndexByte(`"'(`, quoted[0]); i >= 0 {
		if title, rest, ok := cutEnclosed(quoted, `"')`[i], quoted[:1]); ok {
			return unescape(title), rest
		}
	}
	return "", text
}

func cutLabel(text string) (label, rest string, ok bool) {
	if !strings.HasPrefix(text, "[") {
		return "", "", false
	}
	label, rest, ok = cutEnclosed(text, ']', "[")
	return label, rest, ok && len(label) <= maxLabel
}

// references holds the document's link reference definitions.
type references struct {
	targets  map[string]target
	budget   int // how many more bytes references may expand to; many uses of a long one would be quadratic
	defined  int // how many definitions there are, counting duplicates
	used     map[string]bool
	disabled bool
}

// define takes the definitions that paragraph starts with and returns the rest.
func (r *references) define(paragraph string) string {
	for {
		paragraph = skipSpace(paragraph)
		label, to, rest, ok := cutDefinition(paragraph)
		if !ok || r.disabled {
			return trim(paragraph)
		}
		if r.targets == nil {
			r.targets = map[string]target{}
			r.used = map[string]bool{}
		}
		if _, known := r.targets[label]; !known {
			r.targets[label] = to
		}
		r.defined++
		paragraph = rest
	}
}

func cutDefinition(text string) (label string, to target, rest string, ok bool) {
	label, rest, ok = cutLabel(text)
	if !ok || trim(label) == "" || !strings.HasPrefix(rest, ":") {
		return "", to, "", false
	}
	text = skipSpace(rest[1:])
	to.url, rest, ok = cutDestination(text)
	if !ok || len(rest) == len(text) {
		return "", to, "", false
	}
	if title, after := cutTitle(rest); endsLine(after) {
		to.title = title
		rest = after
	}
	return foldLabel(label), to, rest, endsLine(rest)
}

func endsLine(text string) bool {
	text = strings.TrimLeft(text, " \t")
	return text == "" || text[0] == '\n'
}

// resolve finds the target of "[text][label]", "[text][]" or "[text]".
func (r *references) resolve(text, after string) (to target, rest string, ok bool) {
	if r.targets == nil {
		return to, "", false
	}
	label, rest, ok := cutLabel(after)
	if !ok {
		label, rest = "", after
	}
	if label == "" {
		label = text
	}
	if len(label) > maxLabel {
		return to, "", false
	}
	label = foldLabel(label)
	to, ok = r.targets[label]
	if ok {
		r.used[label] = true
	}
	r.budget -= len(to.url) + len(to.title)
	return to, rest, ok && r.budget >= 0
}

// foldLabel normalizes the case and the white space of a label, so that labels can be compared.
func foldLabel(label string) string {
	label = strings.ToLower(strings.ToUpper(strings.Join(strings.Fields(label), " ")))
	return strings.ReplaceAll(label, "ß", "ss")
}

func (p *inlineParser) pushLink(url, text string, size int) {
	p.push(piece{node: &Node{Kind: Link, URL: url, Children: []*Node{{Kind: Text, Text: text}}}}, size)
}

// autolinkForm matches <scheme:address>, with the address in group 1, or <name@host>, with it in group 2.
var autolinkForm = lazyRegexp(`^<(?:([[:alpha:]][[:alnum:]+.-]{1,31}:[^\x00- <>]*)|` +
	"([[:alnum:].!#$%&'*+/=?^_`{|}~-]+@[[:alnum:].-]+))>")

func (p *inlineParser) autolink(rest string) bool {
	switch match := autolinkForm().FindStringSubmatch(rest); {
	case match == nil:
		return false
	case match[1] != "":
		p.pushLink(match[1], match[1], len(match[0]))
	default:
		p.pushLink("mailto:"+match[2], match[2], len(match[0]))
	}
	return true
}

// bareLink reads a web address that has no markup around it.
func (p *inlineParser) bareLink(rest string) bool {
	startsWith := func(prefix string) bool {
		return len(rest) > len(prefix) && strings.HasPrefix(rest, prefix) && isAlphanumeric(rest[len(prefix)])
	}
	if len(p.brackets) > 0 || !startsWith("https://") && !startsWith("http://") && !startsWith("www.") {
		return false
	}
	if p.at > 0 && p.source[p.at-1] < 0x80 && !strings.Contains(" \t\n*_~(:='\"", p.source[p.at-1:p.at]) {
		return false
	}
	if end := strings.IndexFunc(rest, endsAddress); end >= 0 {
		rest = rest[:end]
	}
	text := trimAddress(rest)
	url := text
	if startsWith("www.") {
		url = "http://" + text
	}
	p.pushLink(url, text, len(text))
	return true
}

func endsAddress(r rune) bool {
	return r <= ' ' || strings.ContainsRune("<>\"`", r) || r >= 0x80 && (unicode.IsSpace(r) || unicode.IsPunct(r))
}

// trimAddress drops the punctuation that belongs to the sentence around it.
func trimAddress(text string) string {
	unopened := strings.Count(text, ")") - strings.Count(text, "(")
	for {
		text = strings.TrimRight(text, `?!.,:;*_~'\`)
		if unopened <= 0 || !strings.HasSuffix(text, ")") {
			return text
		}
		text = text[:len(text)-1]
		unopened--
	}
}
