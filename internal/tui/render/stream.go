package render

import (
	"strings"

	"tau/internal/tui/screen"
)

// longCode is the size at which an open code block is printed as far as it
// goes. The highlighter starts afresh there.
const longCode = 8 << 10

// A Stream renders Markdown as it arrives. It lets go of each block once the
// next has begun, so a redraw costs the last block and not the whole reply.
// Its lines begin with a blank one.
type Stream struct {
	Style screen.Style

	pending []byte
	given   int // lines of pending that were already returned as done
	width   int // at which they were counted
}

// Add appends text.
func (s *Stream) Add(text string) { s.pending = append(s.pending, text...) }

// Take returns the lines that are now final, and then at most room rows that
// may yet change. What does not fit is final as it stands.
func (s *Stream) Take(width, room int) (done, live []screen.Line) {
	text := string(s.pending)
	if end, fence := finalPrefix(text); end > 0 {
		done = s.lines(text[:end], width)
		s.given, text = 0, fence+text[end:]
		if fence != "" { // hide the seam: the closing fence here, the blank line and opening fence there
			done, s.given, s.width = done[:max(len(done)-1, 0)], 2, width
		}
		s.pending = append(s.pending[:0], text...)
	}
	lines := s.lines(text, width)
	first := len(lines)
	for ; first > 0; first-- {
		rows := lines[first-1].Fold(width)
		if len(live)+len(rows) > room && len(lines)-first >= 2 { // the last line of code, and its fence, still grow
			break
		}
		live = append(rows, live...)
	}
	s.given += first
	return append(done, lines[:first]...), live
}

// Close returns the lines that Take has not yet called final.
func (s *Stream) Close(width int) []screen.Line { return s.lines(string(s.pending), width) }

func (s *Stream) lines(text string, width int) []screen.Line {
	if s.given == 0 {
		s.width = width
	}
	lines := Markdown(text, s.Style, s.width)
	if len(lines) == 0 {
		return nil
	}
	return append([]screen.Line{nil}, lines...)[min(s.given, len(lines)+1):]
}

// finalPrefix returns how much of text no later text can change: all that is
// before the last block to start in the first column after a blank line. If it
// ends inside a long code block, fence is the line that opened it.
func finalPrefix(text string) (end int, fence string) {
	var opener string
	offset, opened, afterBlank := 0, 0, false
	for line := range strings.Lines(text) {
		whole := strings.HasSuffix(line, "\n")
		switch marker, info := fenceOf(line); {
		case opener != "":
			if open, _ := fenceOf(opener); whole && info == "" && strings.HasPrefix(marker, open) {
				opener = ""
			} else if whole && offset-opened > longCode && opener[0] != ' ' {
				end, fence = offset, opener
			}
		default:
			if afterBlank && startsBlock(line) {
				end, fence = offset, ""
			}
			if marker != "" && whole {
				opener, opened = line, offset
			}
		}
		afterBlank = strings.TrimSpace(line) == ""
		offset += len(line)
	}
	return end, fence
}

// fenceOf splits a line that is a code fence into its marker and the rest.
func fenceOf(line string) (marker, info string) {
	trimmed := strings.TrimLeft(line, " ")
	if len(line)-len(trimmed) > 3 || !strings.HasPrefix(trimmed, "```") && !strings.HasPrefix(trimmed, "~~~") {
		return "", ""
	}
	info = strings.TrimLeft(trimmed, trimmed[:1])
	if trimmed[0] == '`' && strings.Contains(info, "`") {
		return "", ""
	}
	return trimmed[:len(trimmed)-len(info)], strings.TrimSpace(info)
}

// startsBlock reports whether a line after a blank one can be rendered apart
// from what came before. A list's next item cannot: its number depends on the first.
func startsBlock(line string) bool {
	rest := strings.TrimLeft(line, "0123456789")
	switch {
	case len(rest) < 2 || strings.ContainsRune(" \t\r\n", rune(line[0])):
		return false
	case len(rest) < len(line):
		return rest[0] != '.' && rest[0] != ')'
	}
	return !strings.ContainsRune("-+*", rune(line[0])) || !strings.ContainsRune(" \t\r\n", rune(line[1]))
}
