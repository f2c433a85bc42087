package tools

import (
	"slices"
	"strings"
	"unicode/utf8"

	"tau/internal/text/diff"
)

// maxOccurrences is how many places of one text are counted.
const maxOccurrences = 1000

// A matcher finds where an edit applies.
type matcher struct {
	text  string
	loose *view // made on first need
}

// find returns where e.oldText starts, even in places that overlap, and the
// replacement at the first. It prefers an exact match to a loose one.
func (m *matcher) find(e edit) (first diff.Replacement, starts []int) {
	starts = occurrences(m.text, e.oldText)
	if len(starts) > 0 {
		return diff.Replacement{Start: starts[0], End: starts[0] + len(e.oldText), Text: e.newText}, starts
	}
	if m.loose == nil {
		m.loose = looseView(m.text)
	}
	piece := looseView(e.oldText).text
	starts = occurrences(m.loose.text, piece)
	if len(starts) == 0 {
		// Blanks at the very end may be those of a line's end, which the view has dropped.
		trimmed := strings.TrimRightFunc(e.oldText, isBlank)
		e = edit{trimmed, strings.TrimSuffix(e.newText, e.oldText[len(trimmed):])}
		piece = looseView(trimmed).text
		starts = m.beforeLineEnds(piece)
	}
	if len(starts) == 0 {
		return first, nil
	}
	first.Start = m.loose.source(starts[0])
	first.End = m.loose.source(starts[0] + len(piece))
	first.Text = respell(e, m.text[first.Start:first.End])
	for i, start := range starts {
		starts[i] = m.loose.source(start)
	}
	return first, starts
}

// beforeLineEnds returns the places in the loose view where a line ends with piece.
func (m *matcher) beforeLineEnds(piece string) []int {
	if piece == "" {
		return nil
	}
	starts := occurrences(m.loose.text, piece+"\n")
	if before, ok := strings.CutSuffix(strings.TrimRight(m.loose.text, " \t"), piece); ok {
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

// respell returns e.newText, with all that it keeps of e.oldText spelled as in
// actual, the file's text that oldText loosely matched. So a curly quote that the
// model copied as a straight one, and did not mean to touch, stays curly.
func respell(e edit, actual string) string {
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
		// Punctuation alone, in the midst of a change, is only there by chance.
		atEdge := start == 0 || end == len(newTokens)
		if origins[start] >= 0 && (atEdge || slices.ContainsFunc(newTokens[start:end], isAnchor)) {
			copy(newTokens[start:end], actualTokens[origins[start]:])
		}
		start = end
	}
	return respellMovedLines(e, actual, strings.Join(newTokens, ""))
}

// respellMovedLines mends the whole lines that a diff cannot follow: those that
// were moved or copied, or lie in too large a change.
func respellMovedLines(e edit, actual, respelled string) string {
	spellings := map[string][]string{}
	actualLines := strings.Split(actual, "\n")
	for i, line := range strings.Split(e.oldText, "\n") {
		if !slices.Contains(spellings[line], actualLines[i]) {
			spellings[line] = append(spellings[line], actualLines[i])
		}
	}
	lines := strings.Split(respelled, "\n")
	for i, line := range strings.Split(e.newText, "\n") {
		if known := spellings[line]; len(known) == 1 && lines[i] == line && !sameButForBlanks(known[0], line) {
			lines[i] = known[0]
		}
	}
	return strings.Join(lines, "\n")
}

func sameButForBlanks(a, b string) bool {
	return strings.TrimRightFunc(a, isBlank) == strings.TrimRightFunc(b, isBlank)
}

// tokens cuts text into words, line ends with the blanks before them, and single
// characters. Texts that loosely match have the same number.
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
