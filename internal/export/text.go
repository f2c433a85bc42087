package export

import (
	"strings"

	"tau/internal/text/ansi"
)

const previewWidth = 90

// newlines makes every line end LF. A lone CR redraws a line in a terminal;
// here each version gets its own, so that none is hidden.
func newlines(text string) string {
	if strings.IndexByte(text, '\r') < 0 {
		return text
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

func plain(text string) string { return ansi.Strip(newlines(text)) }

// labelled puts a label before a text, unless that is empty.
func labelled(label, text string) string {
	if text == "" {
		return ""
	}
	return label + text
}

const (
	dateLayout  = "2 Jan 2006, 15:04 UTC"
	clockLayout = "15:04 UTC"
)

func isAlphanumeric(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }
