package markdown

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// marks is a run of *, _ or ~ that may open or close emphasis.
type marks struct {
	char              byte
	size, unused      int
	canOpen, canClose bool
	closes, opens     []Kind // innermost first
}

// newMarks applies CommonMark's flanking rules to text between its neighbours.
func newMarks(before, text, after string) *marks {
	if text[0] == '~' && len(text) != 2 {
		return nil // a lone tilde is far more often "about" or the home folder
	}
	previous, _ := utf8.DecodeLastRuneInString(before)
	next, _ := utf8.DecodeRuneInString(after)
	spaceBefore := before == "" || unicode.IsSpace(previous)
	spaceAfter := after == "" || unicode.IsSpace(next)
	left := !spaceAfter && (!isPunctuation(next) || spaceBefore || isPunctuation(previous))
	right := !spaceBefore && (!isPunctuation(previous) || spaceAfter || isPunctuation(next))
	if text[0] == '_' && left && right { // inside a word, as in snake_case, it is no mark
		left = isPunctuation(previous)
		right = isPunctuation(next)
	}
	return &marks{char: text[0], size: len(text), unused: len(text), canOpen: left, canClose: right}
}

func isPunctuation(r rune) bool { return unicode.IsPunct(r) || unicode.IsSymbol(r) }

func (opener *marks) pairsWith(closer *marks) bool {
	ambiguous := (opener.canClose || closer.canOpen) && closer.size%3 != 0 && (opener.size+closer.size)%3 == 0
	return opener.char == closer.char && !ambiguous
}

// class numbers the closers so that two of a class pair with the same openers.
func (closer *marks) class() int {
	class := strings.IndexByte("*_~", closer.char)*6 + closer.size%3
	if closer.canOpen {
		class += 3
	}
	return class
}

// pair decides which marks open and close what.
func pair(pieces []piece) {
	var openers []*marks
	var floor [18]int // by class: no opener below this one can pair
	for _, p := range pieces {
		m := p.run
		if m == nil {
			continue
		}
		for i := len(openers) - 1; m.canClose && m.unused > 0; {
			if i < floor[m.class()] {
				floor[m.class()] = len(openers)
				break
			}
			if !openers[i].pairsWith(m) {
				i--
				continue
			}
			join(openers[i], m)
			if openers[i].unused == 0 {
				i--
			}
			openers = openers[:i+1]
			for class := range floor {
				floor[class] = min(floor[class], len(openers))
			}
		}
		if m.canOpen && m.unused > 0 {
			openers = append(openers, m)
		}
	}
}

func join(opener, closer *marks) {
	kind := Emphasis
	used := min(opener.unused, closer.unused, 2)
	if opener.char == '~' {
		kind = Strike
	} else if used == 2 {
		kind = Strong
	}
	opener.opens = append(opener.opens, kind)
	opener.unused -= used
	closer.closes = append(closer.closes, kind)
	closer.unused -= used
}

// fold turns pieces into a tree.
func fold(pieces []piece) []*Node {
	pair(pieces)
	f := folder{path: []*Node{{}}}
	for _, p := range pieces {
		switch {
		case p.node != nil:
			f.add(p.node)
		case p.run == nil:
			f.text = append(f.text, p.text)
		default:
			for _, kind := range p.run.closes {
				f.close(kind, p.text)
			}
			if p.run.unused > 0 {
				f.text = append(f.text, p.text[:p.run.unused])
			}
			for _, kind := range slices.Backward(p.run.opens) {
				f.open(kind, p.text)
			}
		}
	}
	f.flush()
	return f.path[0].Children
}

type folder struct {
	path    []*Node
	text    []string // neighbours that will become one Text node
	tooDeep int      // open emphasis that is being kept as text
}

func (f *folder) flush() {
	if len(f.text) > 0 {
		f.path[len(f.path)-1].add(&Node{Kind: Text, Text: strings.Join(f.text, "")})
		f.text = f.text[:0]
	}
}

func (f *folder) add(n *Node) *Node {
	f.flush()
	return f.path[len(f.path)-1].add(n)
}

func (f *folder) open(kind Kind, marks string) {
	if len(f.path) > maxEmphasisDepth {
		f.tooDeep++
		f.keep(kind, marks)
		return
	}
	f.path = append(f.path, f.add(&Node{Kind: kind}))
}

func (f *folder) close(kind Kind, marks string) {
	if f.tooDeep > 0 {
		f.tooDeep--
		f.keep(kind, marks)
		return
	}
	f.flush()
	f.path = f.path[:len(f.path)-1]
}

func (f *folder) keep(kind Kind, marks string) {
	size := 2
	if kind == Emphasis {
		size = 1
	}
	f.text = append(f.text, marks[:size])
}
