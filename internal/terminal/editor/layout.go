package editor

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"tau/internal/terminal/screen"
	"tau/internal/text/ansi"
	"tau/internal/text/format"
)

// Frame returns at most height rows of the text around the cursor, each after gutter.
func (e *Editor) Frame(gutter screen.Line, width, height int) screen.Frame {
	indent := gutter.Width()
	if e.Secret {
		row := gutter
		if !e.Empty() {
			row = append(row[:len(row):len(row)], screen.Span{Style: screen.Dim, Text: "(hidden)"})
		}
		return screen.Frame{Rows: []screen.Line{row}, Col: row.Width()}
	}
	e.width = max(width-indent-1, 2) // the last column is for the cursor
	starts, row := e.layout()
	count := len(starts) - 1
	top := max(min(row-height/2, count-height), 0)
	var rows []screen.Line
	for i := top; i < min(top+height, count); i++ {
		var line screen.Line
		for _, u := range e.units[starts[i]:starts[i+1]] {
			line = append(line, u.span())
		}
		rows = append(rows, line)
	}
	return screen.Frame{
		Rows: screen.Indent(rows, gutter, gutter),
		Row:  row - top,
		Col:  indent + columns(e.units[starts[row]:e.cursor]),
	}
}

// layout wraps the text between words. It returns where each row starts, followed by the end of the text, and
// which row has the cursor.
func (e *Editor) layout() (starts []int, cursorRow int) {
	starts = []int{0}
	used := 0 // columns of the last row
	word := 0 // where the last word starts
	for i, u := range e.units {
		width := u.width()
		start := starts[len(starts)-1]
		// A line end, or one space, may stand in the column that is kept for the cursor.
		overhangs := u.text == "\n" || u.text == " " && used == e.width
		if e.width > 0 && used+width > e.width && i > start && !overhangs {
			if word <= start || columns(e.units[word:i+1]) > e.width {
				word = i
			}
			starts = append(starts, word)
			used = columns(e.units[word:i])
		}
		used += width
		if u.isSpace() {
			word = i + 1
		}
		if u.text == "\n" {
			starts = append(starts, i+1)
			used = 0
		}
	}
	for cursorRow+1 < len(starts) && starts[cursorRow+1] <= e.cursor {
		cursorRow++
	}
	return append(starts, len(e.units)), cursorRow
}

// moveVertically moves the cursor one row up or down. From the first or last row it moves through the history.
func (e *Editor) moveVertically(step int) {
	starts, row := e.layout()
	switch e.lastKey {
	case "up", "down", "ctrl+p", "ctrl+n":
	default:
		e.goalColumn = columns(e.units[starts[row]:e.cursor])
	}
	row += step
	if row < 0 || row >= len(starts)-1 {
		e.recall(-step)
		return
	}
	last := starts[row+1]
	if row+2 < len(starts) {
		last-- // the end of this row is the start of the next
	}
	e.cursor = starts[row]
	used := 0
	for e.cursor < last {
		used += e.units[e.cursor].width()
		if used > e.goalColumn {
			break
		}
		e.cursor++
	}
}

// A unit is one step of the cursor: a character as a reader sees it (a grapheme cluster), or a whole large paste.
// A large paste therefore costs no more to edit around than a letter does.
type unit struct {
	text   string
	marker string // shown in place of a paste
}

func (u unit) isSpace() bool { return u.text == " " || u.text == "\n" || u.text == "\t" }

func (u unit) inLine() bool { return u.text != "\n" }

func (u unit) inWord() bool {
	r, _ := utf8.DecodeRuneInString(u.text)
	return u.marker != "" || unicode.IsLetter(r) || unicode.IsDigit(r)
}

// characters splits text into units. A control character is always a unit of its own.
func characters(text string) []unit {
	units := make([]unit, 0, len(text))
	for text != "" {
		size := 1
		if text[0] >= ' ' {
			size, _ = ansi.Cluster(text)
			if control := strings.IndexFunc(text[:size], unicode.IsControl); control > 0 {
				size = control
			}
		}
		units = append(units, unit{text: text[:size]})
		text = text[size:]
	}
	return units
}

// pasted returns the single unit that stands for a large paste.
func pasted(text string) unit {
	if lines := format.Lines(text); lines > 1 {
		return unit{text, fmt.Sprintf("[pasted %d lines]", lines)}
	}
	return unit{text, fmt.Sprintf("[pasted %d characters]", utf8.RuneCountInString(text))}
}

// unixLines undoes the CR that terminals put in place of a pasted LF.
func unixLines(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

func join(units []unit) string {
	var text strings.Builder
	for _, u := range units {
		text.WriteString(u.text)
	}
	return text.String()
}

// span returns how a unit is drawn. A character that a terminal would act on or hide is drawn as a symbol.
func (u unit) span() screen.Span {
	switch {
	case u.marker != "":
		return screen.Span{Style: screen.Magenta, Text: u.marker}
	case u.text == "\n":
		return screen.Span{}
	case u.text == "\t":
		return screen.Span{Text: "    "}
	case u.text[0] < ' ':
		return screen.Span{Style: screen.Inverse, Text: "^" + string(u.text[0]+'@')}
	}
	if clean := ansi.Strip(u.text); ansi.Width(clean) > 0 {
		return screen.Span{Text: clean}
	}
	return screen.Span{Style: screen.Inverse, Text: "?"}
}

func (u unit) width() int {
	if len(u.text) == 1 && u.text[0] >= ' ' {
		return 1
	}
	return ansi.Width(u.span().Text)
}

func columns(units []unit) (width int) {
	for _, u := range units {
		width += u.width()
	}
	return width
}
