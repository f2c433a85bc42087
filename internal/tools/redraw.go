package tools

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

// maxOpenLine is how much of a line is held in case it is drawn again.
const maxOpenLine = 64 << 10

// A screen turns output into what a terminal would be left showing, so that a
// progress bar's thousands of redraws do not crowd out the lines before it. It
// follows the cursor within one line only.
type screen struct {
	open []byte // the last line, which has no LF yet
}

// write returns the text that can no longer change.
func (s *screen) write(text string) string {
	for _, toFirstColumn := range [...]string{"\x1b[G", "\x1b[0G", "\x1b[1G"} {
		text = strings.ReplaceAll(text, toFirstColumn, "\r")
	}
	var settled string
	if end := strings.LastIndexByte(text, '\n') + 1; end > 0 {
		settled = redrawLines(string(s.open) + text[:end])
		s.open = s.open[:0]
		text = text[end:]
	}
	s.open = append(s.open, text...)
	if strings.Contains(text, "\r") {
		// All before the last return can be drawn now, which keeps the line short.
		last := bytes.LastIndexByte(s.open, '\r')
		s.open = append([]byte(redraw(string(s.open[:last]))), s.open[last:]...)
	}
	if len(s.open) > maxOpenLine {
		settled += s.flush()
	}
	return settled
}

// lastLine returns the line that may yet be drawn again, as it is now.
func (s *screen) lastLine() string { return redraw(string(s.open)) }

func (s *screen) flush() string {
	line := s.lastLine()
	s.open = s.open[:0]
	return line
}

func movesBack(text string) bool { return strings.Contains(text, "\r") || strings.Contains(text, "\b") }

// redrawLines takes whole lines. It leaves a CRLF as it is, since the model may
// need to know of it.
func redrawLines(text string) string {
	if !movesBack(text) {
		return text
	}
	var shown strings.Builder
	for line := range strings.Lines(text) {
		body := strings.TrimSuffix(line[:len(line)-1], "\r")
		shown.WriteString(redraw(body))
		shown.WriteString(line[len(body):])
	}
	return shown.String()
}

// redraw returns what is left of one line after its returns, backspaces and erasures.
func redraw(line string) string {
	if !movesBack(line) {
		return line
	}
	var cells []string // each a character, after the colour codes that came just before it
	column := 0
	start := 0 // of the cell being read
	for end := 0; end < len(line); {
		token := firstToken(line[end:])
		end += len(token)
		switch {
		case token == "\r":
			column = 0
		case token == "\b":
			column = max(0, column-1)
		case token == "\x1b[K" || token == "\x1b[0K":
			cells = cells[:column]
		case token == "\x1b[2K":
			clear(cells)
			cells = cells[:column]
		case token[0] == '\x1b':
			continue
		case column < len(cells):
			cells[column] = line[start:end]
			column++
		default:
			cells = append(cells, line[start:end])
			column++
		}
		start = end
	}
	return strings.Join(cells, "") + line[start:]
}

// firstToken returns the control sequence or the character that text starts with.
func firstToken(text string) string {
	if parameters, ok := strings.CutPrefix(text, "\x1b["); ok {
		rest := strings.TrimLeft(parameters, escapeParameters)
		if rest != "" && '@' <= rest[0] && rest[0] <= '~' {
			return text[:len(text)-len(rest)+1]
		}
	}
	_, size := utf8.DecodeRuneInString(text)
	return text[:size]
}
