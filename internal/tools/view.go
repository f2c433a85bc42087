package tools

import (
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A view is a simplified copy of a text that can tell where its parts came from.
type view struct {
	text  string
	marks []viewMark // one after each piece that was rewritten
}

type viewMark struct{ offset, source int32 } // maxEditBytes keeps them small

// source returns the offset in the original that matches one in the view.
func (v *view) source(offset int) int {
	i := sort.Search(len(v.marks), func(i int) bool { return int(v.marks[i].offset) > offset })
	if i == 0 {
		return offset
	}
	return offset + int(v.marks[i-1].source-v.marks[i-1].offset)
}

// newView copies text piece by piece. next says how long the first piece of
// what is left is, and what stands for it.
func newView(text string, next func(rest string) (size int, piece string)) *view {
	var out strings.Builder
	out.Grow(len(text))
	v := &view{}
	for done := 0; done < len(text); {
		size, piece := next(text[done:])
		out.WriteString(piece)
		done += size
		if size != len(piece) {
			v.marks = append(v.marks, viewMark{int32(out.Len()), int32(done)})
		}
	}
	v.text = out.String()
	return v
}

// lfView has no byte order mark, and LF for CRLF.
func lfView(text string) *view {
	if !strings.HasPrefix(text, bom) && !strings.Contains(text, "\r\n") {
		return &view{text: text}
	}
	return newView(text, func(rest string) (int, string) {
		if len(rest) == len(text) && strings.HasPrefix(rest, bom) {
			return len(bom), ""
		}
		i := strings.Index(rest, "\r\n")
		switch i {
		case -1:
			return len(rest), rest
		case 0:
			return 2, "\n"
		default:
			return i, rest[:i]
		}
	})
}

// looseView hides what models fail to copy: blanks at the ends of lines, and
// typographic quotes, dashes and spaces.
func looseView(text string) *view {
	inner := 0 // bytes left of a run of blanks that does not end its line
	return newView(text, func(rest string) (int, string) {
		r, size := utf8.DecodeRuneInString(rest)
		if inner == 0 && isBlank(r) {
			inner = len(rest) - len(strings.TrimLeftFunc(rest, isBlank))
			if blanks := inner; strings.HasPrefix(rest[blanks:], "\n") {
				inner = 0
				return blanks + 1, "\n"
			}
		}
		inner = max(0, inner-size)
		if plain := plainRune(r); plain != r {
			return size, string(plain)
		}
		return size, rest[:size]
	})
}

func isBlank(r rune) bool { return r == '\t' || plainRune(r) == ' ' }

// plainRune returns the ASCII look-alike of a quote, dash or space.
func plainRune(r rune) rune {
	switch {
	case r < utf8.RuneSelf:
		return r
	case '\u2018' <= r && r <= '\u201B':
		return '\''
	case '\u201C' <= r && r <= '\u201F':
		return '"'
	case '\u2010' <= r && r <= '\u2015', r == '\u2212':
		return '-'
	case unicode.Is(unicode.Zs, r):
		return ' '
	}
	return r
}
