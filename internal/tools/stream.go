package tools

import (
	"strings"
	"unicode/utf8"
)

// A textStream passes on chunks of bytes, but holds back a character or colour
// code that a chunk cuts short until the rest arrives.
type textStream struct{ held string }

func (s *textStream) next(chunk string) string {
	text := s.held + chunk
	end := len(text) - max(openRune(text), openEscape(text))
	s.held = strings.Clone(text[end:])
	return text[:end]
}

func (s *textStream) flush() string { return s.held }

// cutPoint moves offset forward, out of any character or colour code.
func cutPoint(text string, offset int) int {
	for offset < len(text) && (!utf8.RuneStart(text[offset]) || openEscape(text[:offset]) > 0) {
		offset++
	}
	return offset
}

// escapeParameters may stand between the ESC [ of a control sequence and its last letter.
const escapeParameters = "0123456789;:?"

// openEscape returns the length of the unfinished control sequence, such as a
// colour code, that text ends with.
func openEscape(text string) int {
	const longest = 64
	text = text[max(0, len(text)-longest):]
	i := strings.LastIndexByte(text, '\x1b')
	if i < 0 {
		return 0
	}
	rest, isSequence := strings.CutPrefix(text[i+1:], "[")
	if rest == "" || isSequence && strings.Trim(rest, escapeParameters) == "" {
		return len(text) - i
	}
	return 0
}

// openRune returns the length of the unfinished character that text ends with.
func openRune(text string) int {
	for n := 1; n < utf8.UTFMax && n <= len(text); n++ {
		if end := text[len(text)-n:]; utf8.RuneStart(end[0]) && !utf8.FullRuneInString(end) {
			return n
		}
	}
	return 0
}
