package screen

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// A Mode is the parts of a style that a terminal can show.
type Mode Style

// The modes, from most capable to least.
const (
	Color   = Mode(^Plain)
	NoColor = Mode(^colors) // attributes such as bold, but no colour
	Dumb    = Mode(Plain)   // no escape sequences: only the cursor's row is live
)

// ModeOf reads TERM and NO_COLOR.
func ModeOf(getenv func(string) string) Mode {
	switch {
	case getenv("TERM") == "dumb":
		return Dumb
	case getenv("NO_COLOR") != "":
		return NoColor
	}
	return Color
}

// A Frame is the live rows, with the cursor's place among them.
type Frame struct {
	Rows     []Line
	Row, Col int
}

// Append adds the rows of part, and takes its cursor.
func (f *Frame) Append(part Frame) {
	f.Row = len(f.Rows) + part.Row
	f.Col = part.Col
	f.Rows = append(f.Rows, part.Rows...)
}

// A Screen remembers only its live rows, so the cost of drawing does not depend
// on how much has been printed.
type Screen struct {
	out     io.Writer
	mode    Mode
	printed []Line // waiting for the next Draw
	shown   Frame
	width   int // when shown was drawn
	buf     []byte
}

// New returns a screen that starts on the cursor's row.
func New(out io.Writer, mode Mode) *Screen { return &Screen{out: out, mode: mode} }

// Print adds finished lines above the live rows, at the next Draw. The terminal
// folds the long ones, so they are whole when copied.
func (s *Screen) Print(lines ...Line) { s.printed = append(s.printed, lines...) }

// Draw replaces the live rows, in one write. An empty frame leaves the cursor
// at the start of a clean row.
func (s *Screen) Draw(frame Frame, width, height int) error {
	frame = frame.clip(width, height)
	s.buf = s.buf[:0]
	if s.mode == Dumb {
		frame = Frame{Rows: frame.Rows[frame.Row : frame.Row+1], Col: frame.Col}.clip(width-1, 1)
		s.drawDumb(frame)
	} else {
		s.drawRows(frame, width)
	}
	s.shown = frame
	s.width = width
	s.printed = nil
	_, err := s.out.Write(s.buf)
	return err
}

// clip keeps the frame within the window, as rows that scroll off it could
// never be erased. It drops rows from the top, but not the cursor's.
func (f Frame) clip(width, height int) Frame {
	if len(f.Rows) == 0 {
		return Frame{Rows: []Line{nil}}
	}
	top := min(max(len(f.Rows)-height, 0), f.Row)
	rows := slices.Clone(f.Rows[top:min(top+height, len(f.Rows))])
	for i := range rows {
		rows[i] = rows[i].Truncate(width)
	}
	return Frame{Rows: rows, Row: f.Row - top, Col: max(min(f.Col, width-1), 0)}
}

const (
	beginFrame = "\x1b[?2026h\x1b[?25l" // hold the display, hide the cursor
	endFrame   = "\x1b[?25h\x1b[?2026l"
	// Live rows are drawn with wrapping off: if the terminal thinks a character
	// wider than we do, the row is clipped and the count of rows stays right.
	wrapOff  = "\x1b[?7l"
	wrapOn   = "\x1b[?7h"
	eraseRow = "\x1b[2K"
	// An erase of the whole window makes tmux save it to the scrollback, so the
	// cursor steps off the first column before erasing below.
	eraseDown = eraseRow + "\x1b[C\x1b[J\r"
)

// drawRows redraws only the rows that changed, unless lines are printed or the frame has shrunk or been resized.
func (s *Screen) drawRows(frame Frame, width int) {
	s.buf = append(s.buf, beginFrame+"\r"...)
	s.move(s.rowsAboveCursor(width), 'A')
	old := s.shown.Rows
	if len(s.printed) > 0 || width != s.width || len(old) == 0 || len(frame.Rows) < len(old) {
		s.buf = append(s.buf, eraseDown...)
		old = nil
	}
	s.appendPrinted()
	s.buf = append(s.buf, wrapOff...)
	for i, row := range frame.Rows {
		if i > 0 {
			s.buf = append(s.buf, "\r\n"...)
		}
		if i >= len(old) || !slices.Equal(row, old[i]) {
			s.buf = append(s.buf, eraseRow...)
			s.appendLine(row)
		}
	}
	s.buf = append(s.buf, wrapOn+"\r"...)
	s.move(len(frame.Rows)-1-frame.Row, 'A')
	s.move(frame.Col, 'C')
	s.buf = append(s.buf, endFrame...)
}

// rowsAboveCursor returns how far up the first live row is. If the window has narrowed, the terminal has rewrapped
// the rows that were drawn, and there are more of them.
func (s *Screen) rowsAboveCursor(width int) int {
	if width >= s.width || len(s.shown.Rows) == 0 {
		return s.shown.Row
	}
	rows := min(s.shown.Col/width, len(s.shown.Rows[s.shown.Row].Fold(width))-1)
	for _, row := range s.shown.Rows[:s.shown.Row] {
		rows += len(row.Fold(width))
	}
	return rows
}

// drawDumb draws with only the carriage return. It erases with spaces, and positions the cursor by writing the row
// again up to that column.
func (s *Screen) drawDumb(frame Frame) {
	row := frame.Rows[0]
	if len(s.shown.Rows) > 0 {
		if len(s.printed) == 0 && frame.Col == s.shown.Col && slices.Equal(row, s.shown.Rows[0]) {
			return
		}
		s.buf = append(s.buf, "\r"+strings.Repeat(" ", s.shown.Rows[0].Width())+"\r"...)
	}
	s.appendPrinted()
	s.appendLine(row)
	if head, more := row.head(row.fit(frame.Col)); more {
		s.buf = append(s.buf, '\r')
		s.appendLine(head)
	}
}

func (s *Screen) appendPrinted() {
	for _, line := range s.printed {
		s.appendLine(line)
		s.buf = append(s.buf, "\r\n"...)
	}
}

func (s *Screen) move(count int, direction byte) {
	if count > 0 {
		s.buf = fmt.Appendf(s.buf, "\x1b[%d%c", count, direction)
	}
}

func (s *Screen) appendLine(line Line) {
	current := Plain
	for _, span := range line {
		if style := span.Style & Style(s.mode); style != current {
			s.appendStyle(style)
			current = style
		}
		s.buf = append(s.buf, flatten(span.Text)...)
	}
	if current != Plain {
		s.appendStyle(Plain)
	}
}

func (s *Screen) appendStyle(style Style) {
	s.buf = append(s.buf, "\x1b[0"...)
	for i, code := range []byte("123479") { // Bold to Strike
		if style&(Bold<<i) != 0 {
			s.buf = append(s.buf, ';', code)
		}
	}
	if color := style & colors; color != 0 {
		s.buf = append(s.buf, ';', '3', '0'+byte(color))
	}
	s.buf = append(s.buf, 'm')
}
