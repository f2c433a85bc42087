package format

import "strings"

// SessionName returns a name as it is saved: on one line, with no space around it.
func SessionName(given string) string {
	lines := strings.FieldsFunc(given, func(r rune) bool { return r == '\r' || r == '\n' })
	return strings.TrimSpace(strings.Join(lines, " "))
}
