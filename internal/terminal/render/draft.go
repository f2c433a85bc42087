package render

import (
	"bytes"
	"fmt"
	"strings"

	"tau/internal/terminal/screen"
	"tau/internal/text/diff"
	"tau/internal/text/format"
	"tau/internal/text/rawjson"
)

// A Draft is a tool call whose arguments are still arriving. It shows the call's path and the last lines of the
// latest other string.
type Draft struct {
	Name string
	Cwd  string // paths are shown relative to it

	unread  []byte // the JSON that follows the last whole string
	key     string // of the current or next value
	path    string
	text    string
	textKey string
}

// Add takes the next piece of the arguments' JSON.
func (d *Draft) Add(piece string) { d.unread = append(d.unread, piece...) }

// read takes in the strings that have arrived, and as much as there is of an unfinished text.
func (d *Draft) read() {
	for {
		before, literal, after := rawjson.CutString(d.unread)
		if literal == nil {
			break
		}
		d.unread = after
		switch {
		case !endsInColon(before):
			d.key = rawjson.String(literal)
		case d.key == "path":
			d.path = rawjson.String(literal)
		default:
			d.text = rawjson.String(literal)
			d.textKey = d.key
		}
	}
	before, open, isOpen := bytes.Cut(d.unread, []byte(`"`))
	if !isOpen || !endsInColon(before) || d.key == "path" {
		return
	}
	if escape := bytes.LastIndexByte(open, '\\'); escape >= 0 && len(open)-escape < len(`\u0000`) { // it may be cut short
		open = bytes.TrimRight(open[:escape], `\`)
	}
	d.text = rawjson.String(fmt.Appendf(nil, `"%s"`, open))
	d.textKey = d.key
}

func endsInColon(json []byte) bool { return bytes.HasSuffix(bytes.TrimSpace(json), []byte(":")) }

// draftLineBytes is more of a line than a window can show.
const draftLineBytes = 1024

// Rows returns the call's title and at most limit of its last lines.
func (d *Draft) Rows(width, limit int) []screen.Line {
	d.read()
	lines := diff.Split(d.text)
	title := screen.Text(screen.Cyan, "• ").Add(screen.Bold, d.Name)
	if d.path != "" {
		title = title.Add(screen.Plain, " "+Visible(format.Relative(d.path, d.Cwd)))
	}
	if len(lines) > 1 {
		title = title.Add(screen.Dim, " · "+format.Plural(len(lines), "line")+" so far")
	}
	text := ""
	for _, line := range lines[max(len(lines)-limit, 0):] {
		text += Visible(format.Clip(strings.TrimRight(line, "\r\n"), draftLineBytes)) + "\n"
	}
	var rows []screen.Line
	switch d.textKey {
	case "oldText":
		rows = code("", text, screen.Red)
	case "newText":
		rows = code("", text, screen.Green)
	default:
		rows = code(d.path, text, screen.Plain)
	}
	return append([]screen.Line{title.Truncate(width)}, screen.Indent(rows, outputBar(), outputBar())...)
}
