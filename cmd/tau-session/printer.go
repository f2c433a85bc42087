package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"strings"

	"tau/internal/text/ansi"
	"tau/internal/text/rawjson"
)

// A printer writes the results. Its callers strip a session's text of escape sequences first.
type printer struct {
	json  bool // one JSON object a line, in place of text
	color bool
	width int // the columns that previews may fill

	out    *bufio.Writer
	outErr error // the first error, after which there is no use in going on
}

func (p *printer) flush() {
	if p.outErr == nil {
		p.outErr = p.out.Flush()
	}
}

// record prints v as one line of JSON.
func (p *printer) record(v any) {
	line, err := json.Marshal(v)
	p.outErr = cmp.Or(p.outErr, err)
	p.rawRecord(line)
}

// rawRecord prints a line of valid JSON so that it is safe on a terminal.
func (p *printer) rawRecord(line []byte) { p.line(rawjson.EscapeControls(string(line))) }

// line prints parts that are safe already, and ends the line.
func (p *printer) line(parts ...string) {
	p.write(parts...)
	p.write("\n")
}

func (p *printer) write(parts ...string) {
	for _, part := range parts {
		if p.outErr == nil {
			_, p.outErr = p.out.WriteString(part)
		}
	}
}

// A style is the parameter of an SGR sequence.
type style string

const (
	plain   style = ""
	bold    style = "1"
	dim     style = "2"
	red     style = "31"
	green   style = "32"
	yellow  style = "33"
	blue    style = "34"
	magenta style = "35"
	cyan    style = "36"
)

func (p *printer) paint(s style, text string) string {
	if !p.color || s == plain || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// table prints safe cells in columns under a heading. align has an 'l' or an 'r' for each.
func (p *printer) table(align string, rows [][]string) {
	widths := make([]int, len(align))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], columns(cell))
		}
	}
	for n, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if align[i] == 'r' {
				cells[i] = padding(cell, widths[i]) + cell
			} else {
				cells[i] = cell + padding(cell, widths[i])
			}
		}
		line := strings.TrimRight(strings.Join(cells, "  "), " ")
		if n == 0 {
			line = p.paint(bold, line)
		}
		p.line(line)
	}
}

// truncate is [ansi.Truncate] for text from format.OneLine, and quicker where a byte is a column.
func truncate(text string, width int) string {
	switch {
	case len(text) <= width:
		return text
	case isPlainASCII(text[:width+1]):
		return text[:width-1] + "…"
	}
	return ansi.Truncate(text, width)
}

// columns is [ansi.Width], and quicker where a byte is a column.
func columns(text string) int {
	if isPlainASCII(text) {
		return len(text)
	}
	return ansi.Width(text)
}

func isPlainASCII(text string) bool {
	for _, c := range []byte(text) {
		if (c < ' ' || c > '~') && c != '\n' && c != '\t' {
			return false
		}
	}
	return true
}

// safePath is like format.OneLine, but keeps the spaces that a path needs to be used again.
func safePath(path string) string { return strings.ReplaceAll(ansi.Strip(path), "\n", "?") }

func padding(text string, width int) string {
	return strings.Repeat(" ", max(0, width-columns(text)))
}
