package render

import (
	"encoding/json"
	"slices"
	"strings"

	"tau/internal/terminal/screen"
	"tau/internal/text/format"
)

// A Draft is a tool call whose arguments are still arriving. It shows the call's path and the last lines of its text,
// which is the latest other string. Each byte is read once, so a redraw costs the same however long the call grows.
type Draft struct {
	Name string
	Cwd  string // paths are shown relative to it

	// These hold the contents of JSON strings, and are decoded only when they are shown.
	key, path []byte
	lines     [][]byte // the text's finished lines
	line      []byte   // and its last one
	textKey   string

	open    *[]byte // key, path or line, while a string is being read into it
	isValue bool    // the next string follows a colon
	escaped bool    // the last byte was a backslash that starts an escape
}

// draftLineBytes is more of a line than a window can show.
const draftLineBytes = 1024

// Add takes the next piece of the arguments' JSON.
func (d *Draft) Add(piece string) {
	for _, b := range []byte(piece) {
		escaped := d.escaped
		d.escaped = b == '\\' && !escaped
		switch {
		case d.open == nil && b == '"':
			d.startString()
		case d.open == nil:
			d.isValue = b == ':' || d.isValue && b <= ' '
		case b == '"' && !escaped:
			d.open = nil
		case b == 'n' && escaped && d.open == &d.line:
			d.lines = append(d.lines, d.line)
			d.line = nil
		case len(*d.open) < draftLineBytes:
			*d.open = append(*d.open, b)
		}
	}
}

func (d *Draft) startString() {
	switch {
	case !d.isValue:
		d.open = &d.key
	case string(d.key) == "path":
		d.open = &d.path
	default:
		d.open = &d.line
		d.lines = nil
		d.textKey = string(d.key)
	}
	*d.open = nil
}

// decodePrefix decodes the start of a JSON string's content, which may end in the middle of an escape.
func decodePrefix(content []byte) (text string) {
	for cut := range min(len(`\u0000`), len(content)) {
		err := json.Unmarshal([]byte(`"`+string(content[:len(content)-cut])+`"`), &text)
		if err == nil {
			break
		}
	}
	return text
}

// Rows returns the call's title and at most limit of its last lines.
func (d *Draft) Rows(width, limit int) []screen.Line {
	lines := d.lines
	if len(d.line) > 0 {
		lines = append(lines, d.line)
	}
	title := screen.Text(screen.Cyan, "• ").Add(screen.Bold, d.Name)
	path := decodePrefix(d.path)
	if path != "" && d.open != &d.path {
		title = title.Add(screen.Plain, " "+Visible(format.Relative(path, d.Cwd)))
	}
	if len(lines) > 1 {
		title = title.Add(screen.Dim, " · "+format.Plural(len(lines), "line")+" so far")
	}
	var text strings.Builder
	for _, line := range lines[max(len(lines)-limit, 0):] {
		text.WriteString(Visible(decodePrefix(line) + "\n"))
	}
	var rows []screen.Line
	switch d.textKey {
	case "oldText":
		rows = code("", text.String(), screen.Red)
	case "newText":
		rows = code("", text.String(), screen.Green)
	default:
		rows = code(path, text.String(), screen.Plain)
	}
	rows = rows[max(len(rows)-limit, 0):] // a line break can also be written \u000a
	return slices.Insert(screen.Indent(rows, outputBar(), outputBar()), 0, title.Truncate(width))
}
