package render

import (
	"bytes"
	"encoding/json"
	"strings"

	"tau/internal/protocol"
	"tau/internal/terminal/screen"
	"tau/internal/text/diff"
	"tau/internal/text/format"
)

// Approval draws the question whether a call may run. The body leaves nothing out and uses no syntax colours,
// which a crafted command could make misleading. Each row starts with a gutter that the text cannot imitate.
func Approval(a protocol.Approval, cwd string, width int) []screen.Line {
	var body []screen.Line
	heading := screen.Text(screen.Bold, a.Question(cwd))
	switch {
	case a.Command != "":
		body = textRows(a.Command, width)
		if count := format.Lines(a.Command); count > 1 {
			heading = heading.Add(screen.Dim, " · "+format.Plural(count, "line"))
		}
	case a.Path != "":
		lines, parsed := diff.Parse(a.Patch)
		heading = heading.Add(screen.Dim, diffSize(lines))
		if !a.InProject {
			heading = heading.Add(screen.Dim, " · ").Add(screen.Yellow, "not one of the project's own files")
		}
		for _, row := range diffRows(lines) {
			body = append(body, gutterRows(row[:1], row[1:], width)...)
		}
		if !parsed { // no line may be left out
			body = textRows(a.Patch, width)
		}
	default:
		var arguments bytes.Buffer
		json.Indent(&arguments, a.Args, "", "  ") // they were decoded from a record, so they are valid
		body = textRows(arguments.String(), width)
	}
	title := screen.Indent(heading.Wrap(width-2), screen.Text(screen.Yellow|screen.Bold, "? "), spaces(2))
	if a.Warning != "" {
		title = append(title, Marked(screen.Text(screen.Yellow|screen.Bold, "! "), screen.Plain, a.Warning, width)...)
	}
	return append(title, body...)
}

// gutterRows folds one line to the width. A continuation has its own mark, because in a command
// it matters where a line really ends.
func gutterRows(label, line screen.Line, width int) []screen.Line {
	first := append(screen.Text(screen.Yellow, "│ "), label...)
	rest := append(screen.Text(screen.Yellow, "↪ "), spaces(label.Width())...)
	return screen.Indent(line.Fold(width-first.Width()), first, rest)
}

func textRows(text string, width int) (rows []screen.Line) {
	for line := range strings.Lines(format.Visible(text)) {
		rows = append(rows, gutterRows(nil, screen.Text(screen.Plain, strings.TrimSuffix(line, "\n")), width)...)
	}
	return rows
}
