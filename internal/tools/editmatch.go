package tools

import (
	"slices"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"

	"tau/internal/text/diff"
)

// maxOccurrences is how many places of one text are counted.
const maxOccurrences = 1000

// findEdit returns the offset in text of every occurrence of e.oldText, even overlapping ones, and the
// replacement for the first. Only if there is no exact match does it ask for the [looseView] of text.
func findEdit(text string, viewOfText func() *view, e edit) (first diff.Replacement, starts []int) {
	starts = occurrences(text, e.oldText)
	if len(starts) > 0 {
		return diff.Replacement{Start: starts[0], End: starts[0] + len(e.oldText), Text: e.newText}, starts
	}
	loose := viewOfText()
	piece := looseView(e.oldText).text
	starts = occurrences(loose.text, piece)
	if len(starts) == 0 {
		// oldText may end in a line's trailing blanks, which the loose view has dropped.
		trimmed := strings.TrimRightFunc(e.oldText, isBlank)
		e = edit{trimmed, strings.TrimSuffix(e.newText, e.oldText[len(trimmed):])}
		piece = looseView(trimmed).text
		starts = beforeLineEnds(loose.text, piece)
	}
	if len(starts) == 0 {
		return first, nil
	}
	first.Start = loose.source(starts[0])
	first.End = loose.source(starts[0] + len(piece))
	first.Text = restoreSpelling(e, text[first.Start:first.End])
	for i, start := range starts {
		starts[i] = loose.source(start)
	}
	return first, starts
}

// beforeLineEnds returns the places in a loose view's text where a line ends with piece.
func beforeLineEnds(text, piece string) []int {
	if piece == "" {
		return nil
	}
	starts := occurrences(text, piece+"\n")
	if before, ok := strings.CutSuffix(strings.TrimRight(text, " \t"), piece); ok {
		starts = append(starts, len(before))
	}
	return starts
}

func occurrences(text, piece string) []int {
	var starts []int
	for from := 0; from <= len(text) && len(starts) < maxOccurrences; {
		i := strings.Index(text[from:], piece)
		if i < 0 {
			break
		}
		starts = append(starts, from+i)
		from += i + 1
	}
	return starts
}

// restoreSpelling returns e.newText, with the parts that it keeps from e.oldText spelled as they are
// in actual, the text that oldText loosely matched. For example, a curly quote that the model copied
// as a straight one, and did not mean to change, stays curly.
func restoreSpelling(e edit, actual string) string {
	oldTokens := tokens(e.oldText)
	actualTokens := tokens(actual)
	if len(oldTokens) != len(actualTokens) {
		return e.newText
	}
	newTokens := tokens(e.newText)
	origins := diff.Origins(oldTokens, newTokens)
	for start := 0; start < len(newTokens); {
		end := start + 1
		for end < len(origins) && origins[start] >= 0 && origins[end] == origins[end-1]+1 {
			end++
		}
		// Punctuation alone in the middle of a change matches only by chance.
		atEdge := start == 0 || end == len(newTokens)
		if origins[start] >= 0 && (atEdge || slices.ContainsFunc(newTokens[start:end], isAnchor)) {
			copy(newTokens[start:end], actualTokens[origins[start]:])
		}
		start = end
	}
	return restoreMovedLines(e, actual, strings.Join(newTokens, ""))
}

// restoreMovedLines restores the spelling of whole lines that a diff cannot follow, because they were
// moved or copied, or the change is too large.
func restoreMovedLines(e edit, actual, respelled string) string {
	spellings := map[string][]string{}
	actualLines := strings.Split(actual, "\n")
	for i, line := range strings.Split(e.oldText, "\n") {
		if !slices.Contains(spellings[line], actualLines[i]) {
			spellings[line] = append(spellings[line], actualLines[i])
		}
	}
	lines := strings.Split(respelled, "\n")
	for i, line := range strings.Split(e.newText, "\n") {
		if known := spellings[line]; len(known) == 1 && lines[i] == line && !equalIgnoringTrailingBlanks(known[0], line) {
			lines[i] = known[0]
		}
	}
	return strings.Join(lines, "\n")
}

func equalIgnoringTrailingBlanks(a, b string) bool {
	return strings.TrimRightFunc(a, isBlank) == strings.TrimRightFunc(b, isBlank)
}

// tokens splits text into words, single characters, and line endings with the blanks before them. Two
// texts that match loosely have the same number of tokens.
func tokens(text string) []string {
	var all []string
	for line := range strings.Lines(text) {
		body, ended := strings.CutSuffix(line, "\n")
		if ended {
			body = strings.TrimRightFunc(body, isBlank)
		}
		for rest := body; rest != ""; {
			size := len(rest) - len(strings.TrimLeftFunc(rest, isWordRune))
			if size == 0 {
				_, size = utf8.DecodeRuneInString(rest)
			}
			all = append(all, rest[:size])
			rest = rest[size:]
		}
		if ended {
			all = append(all, line[len(body):])
		}
	}
	return all
}

// isAnchor reports whether a token is a word or a line end.
func isAnchor(token string) bool {
	return strings.ContainsFunc(token, isWordRune) || strings.HasSuffix(token, "\n")
}

// A view is a simplified copy of a text, with a map from its offsets back to the original's.
type view struct {
	text  string
	marks []viewMark // one after each piece that was rewritten
}

type viewMark struct{ offset, source int32 } // maxEditBytes keeps both within an int32

// source returns the offset in the original that matches one in the view.
func (v *view) source(offset int) int {
	i := sort.Search(len(v.marks), func(i int) bool { return int(v.marks[i].offset) > offset })
	if i == 0 {
		return offset
	}
	return offset + int(v.marks[i-1].source-v.marks[i-1].offset)
}

// newView builds a view piece by piece. Given the rest of the text, next returns the length of its
// first piece and what replaces that piece in the view.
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

// lfView returns a view without the byte order mark, and with LF in place of CRLF.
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

// looseView returns a view without the details that models fail to copy: blanks at the ends of lines,
// and typographic quotes, dashes and spaces.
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
