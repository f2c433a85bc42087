package markdown

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A delimiterRun is a run of *, _ or ~ that may open or close emphasis. The zero value does neither.
type delimiterRun struct {
	char              byte
	canOpen, canClose bool
	size              int
}

// newDelimiterRun applies CommonMark's flanking rules to text, given what comes before and after it.
func newDelimiterRun(before, text, after string) delimiterRun {
	if text[0] == '~' && len(text) != 2 {
		return delimiterRun{} // a lone tilde is far more often "about" or the home directory
	}
	previous, _ := utf8.DecodeLastRuneInString(before)
	next, _ := utf8.DecodeRuneInString(after)
	spaceBefore := before == "" || unicode.IsSpace(previous)
	spaceAfter := after == "" || unicode.IsSpace(next)
	left := !spaceAfter && (!isPunctuation(next) || spaceBefore || isPunctuation(previous))
	right := !spaceBefore && (!isPunctuation(previous) || spaceAfter || isPunctuation(next))
	if text[0] == '_' && left && right { // inside a word, as in snake_case, it is not emphasis
		left = isPunctuation(previous)
		right = isPunctuation(next)
	}
	return delimiterRun{char: text[0], size: len(text), canOpen: left, canClose: right}
}

func isPunctuation(r rune) bool { return unicode.IsPunct(r) || unicode.IsSymbol(r) }

// pairsWith applies the rule of CommonMark that the lengths of two runs must not add up to a multiple of three, if
// either could both open and close.
func (opener delimiterRun) pairsWith(closer delimiterRun) bool {
	ambiguous := (opener.canClose || closer.canOpen) && closer.size%3 != 0 && (opener.size+closer.size)%3 == 0
	return opener.canOpen && opener.char == closer.char && !ambiguous
}

// class sorts closers into groups that can pair with the same openers.
func (closer delimiterRun) class() int {
	class := strings.IndexByte("*_~", closer.char)*6 + closer.size%3
	if closer.canOpen {
		class += 3
	}
	return class
}

// buildTree turns pieces into nodes, with emphasis wherever two runs pair up. It takes linear time, because
// the pieces that a search for an opener passes either become one node or are not searched again for that class.
func buildTree(pieces []piece) []*Node {
	var done []piece
	var floor [18]int // by class: the place before which there is no opener
	for place, p := range pieces {
		p.place = place
		for p.run.canClose && p.text != "" {
			opener := findOpener(done, p.run, floor[p.run.class()])
			if opener < 0 {
				floor[p.run.class()] = place
				break
			}
			done = append(done[:opener+1], emphasize(&done[opener], done[opener+1:], &p))
		}
		done = append(done, p)
	}
	return nodesOf(done)
}

// findOpener returns the index of the last piece that can open what closer closes, or -1.
func findOpener(pieces []piece, closer delimiterRun, floor int) int {
	for i, p := range slices.Backward(pieces) {
		if p.place < floor || p.depth == maxEmphasisDepth {
			break
		}
		if p.text != "" && p.run.pairsWith(closer) {
			return i
		}
	}
	return -1
}

// emphasize makes one piece of those between two runs, and uses up one or two marks of each run.
func emphasize(opener *piece, inside []piece, closer *piece) piece {
	node := &Node{Kind: Emphasis, Children: nodesOf(inside)}
	used := min(len(opener.text), len(closer.text), 2)
	if opener.run.char == '~' {
		node.Kind = Strike
	} else if used == 2 {
		node.Kind = Strong
	}
	opener.text = opener.text[used:]
	closer.text = closer.text[used:]
	depth := 0
	for _, p := range inside {
		depth = max(depth, p.depth)
	}
	return piece{node: node, place: opener.place, depth: depth + 1}
}

// nodesOf returns the nodes of pieces, with one Text for each stretch of text and unused marks.
func nodesOf(pieces []piece) (nodes []*Node) {
	var text strings.Builder
	for i, p := range pieces {
		text.WriteString(p.text)
		if text.Len() > 0 && (p.node != nil || i == len(pieces)-1) {
			nodes = append(nodes, &Node{Kind: Text, Text: text.String()})
			text.Reset()
		}
		if p.node != nil {
			nodes = append(nodes, p.node)
		}
	}
	return nodes
}
