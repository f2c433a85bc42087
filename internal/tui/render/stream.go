package render

import (
	"strings"

	"tau/internal/tui/screen"
)

// longCode is the size at which an open code block is printed as far as it
// goes. The highlighter starts afresh there.
const longCode = 8 << 10

// A Stream renders Markdown as it arrives. It lets go of each block or list item
// once the next has begun, so a redraw costs the last one and not the whole reply.
// Its lines begin with a blank one.
type Stream struct {
	Style screen.Style

	pending []byte
	given   int // lines of pending that are not to be returned again
}

// Add appends text.
func (s *Stream) Add(text string) { s.pending = append(s.pending, text...) }

// Take returns the lines that are now final, and then the last rows, at most
// room, of what may yet change.
func (s *Stream) Take(width, room int) (done, live []screen.Line) {
	text := string(s.pending)
	if cut := lastSeam(text); cut.offset > 0 {
		done = s.lines(text[:cut.offset], width)
		s.given, text = 0, cut.fence+text[cut.offset:]
		if cut.fence != "" { // hide the closing fence here, the blank line and opening fence there
			done, s.given = done[:max(len(done)-1, 0)], 2
		} else if cut.tight {
			s.given = 1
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
	// Code that does not fit can be printed. Other blocks wait, since a later
	// row of a table, say, changes how the earlier ones wrap.
	if opener, _, _ := strings.Cut(text, "\n"); opensCode(opener) {
		done, s.given = append(done, lines[:first]...), s.given+first
	}
	return done, live[max(len(live)-room, 0):]
}

// Close returns the lines that Take has not yet called final.
func (s *Stream) Close(width int) []screen.Line { return s.lines(string(s.pending), width) }

func (s *Stream) lines(text string, width int) []screen.Line {
	lines := Markdown(text, s.Style, width)
	if len(lines) == 0 {
		return nil
	}
	return append([]screen.Line{nil}, lines...)[min(s.given, len(lines)+1):]
}

// A seam is a place in Markdown whose two sides can be rendered apart.
type seam struct {
	offset int
	tight  bool   // between list items that have no blank line between them
	fence  string // inside a long code block: the line that opened it
}

func lastSeam(text string) (last seam) {
	var opener string
	offset, opened, afterBlank, inList := 0, 0, false, false
	for line := range strings.Lines(text) {
		whole := strings.HasSuffix(line, "\n")
		fence, info := fenceOf(line)
		switch marker, known := listMarker(line); {
		case opener != "":
			open, _ := fenceOf(opener)
			if whole && info == "" && strings.HasPrefix(fence, open) {
				if opensCode(opener) {
					last = seam{offset: offset + len(line)}
				}
				opener = ""
			} else if whole && offset-opened > longCode && opensCode(opener) {
				last = seam{offset: offset, fence: opener}
			}
		case fence != "" && whole:
			if opener, opened = line, offset; opensCode(line) {
				last, inList = seam{offset: offset}, false
			}
		case marker != "":
			if marker != "1." && marker != "1)" { // some lists number every item 1
				last = seam{offset: offset, tight: inList && !afterBlank}
			}
			inList = true
		case afterBlank && known && !isSpace(line[0]):
			last, inList = seam{offset: offset}, false
		}
		afterBlank = strings.TrimSpace(line) == ""
		offset += len(line)
	}
	return last
}

// opensCode reports whether line is a code fence that is in no list.
func opensCode(line string) bool {
	fence, _ := fenceOf(line)
	return fence != "" && line[0] != ' '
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

// listMarker returns the bullet or number in the first column of line, if any,
// and whether enough of the line has come to tell.
func listMarker(line string) (marker string, known bool) {
	rest, signs := strings.TrimLeft(line, "0123456789"), "-+*"
	if len(rest) < 2 {
		return "", false
	}
	if len(rest) < len(line) {
		signs = ".)"
	}
	if strings.IndexByte(signs, rest[0]) < 0 || rest[1] != ' ' {
		return "", true
	}
	return line[:len(line)-len(rest)+1], true
}

func isSpace(b byte) bool { return b == ' ' || b == '\t' || b == '\r' || b == '\n' }
