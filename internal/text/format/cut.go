package format

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"tau/internal/text/ansi"
)

// Clip keeps the first limit bytes of text, and ends in "…" if it cut anything.
// Like every function in this file, it never cuts inside a character.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return text[:characterStart(text, limit)] + "…"
}

// ClipStart keeps the last limit bytes of text, and starts with "…" if it cut anything.
func ClipStart(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return "…" + text[characterStart(text, len(text)-limit):]
}

// ClipMiddle keeps about limit bytes from the two ends of text, and says in between how much it left out.
// It suits a command's output, where the cause of a failure is often at the end.
func ClipMiddle(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	head := text[:limit/2]
	tail := text[len(text)-limit/2:]
	return strings.ToValidUTF8(fmt.Sprintf("%s\n[%d bytes left out]\n%s", head, len(text)-limit, tail), "")
}

// Around returns the text within margin bytes of an offset, with "…" at each end that it cut.
func Around(text string, offset, margin int) string {
	offset = characterStart(text, min(offset, len(text)))
	return ClipStart(text[:offset], margin) + Clip(text[offset:], margin)
}

// characterStart moves an offset back to the start of the character that it falls in.
func characterStart(text string, offset int) int {
	for offset > 0 && offset < len(text) && !utf8.RuneStart(text[offset]) {
		offset--
	}
	return offset
}

// OneLine removes escape codes and control characters, and turns each run of spaces, tabs and line breaks
// into one space. The result is safe to print on a terminal.
func OneLine(text string) string {
	text = ansi.Strip(strings.ReplaceAll(text, "\r", "\n"))
	line := make([]byte, 0, 512) // a constant size stays on the stack
	afterSpace := true
	for _, c := range []byte(text) {
		isSpace := c <= ' '
		if !isSpace || !afterSpace {
			line = append(line, max(c, ' '))
		}
		afterSpace = isSpace
	}
	return strings.TrimSuffix(string(line), " ")
}

// Preview returns the start of text as [OneLine] does, cut to width columns.
// It reads only the start of a long text, so any secret must be masked first.
func Preview(text string, width int) string {
	const bytesPerColumn = 64 // leaves room for indentation and escape codes
	start := text[:characterStart(text, min(len(text), bytesPerColumn*width))]
	return ansi.Truncate(OneLine(start), width)
}
