package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"tau/internal/rawjson"
	"tau/internal/text/ansi"
	"tau/internal/tui/screen"
	"tau/loop"
)

// How many lines a brief call shows.
const (
	titleLines  = 4
	outputLines = 5
	fileLines   = 10
	diffLines   = 40
	shellLines  = 30 // the user asked to see these
)

// A Call is a use of a tool, or a shell command of the user's.
type Call struct {
	ID, Name  string
	Arguments []byte // a JSON object
	Cwd       string // paths are shown relative to it
	Output    string

	running, failed bool
	byUser          bool
	diff            string
	note            string // follows the title
}

// Shell returns the call for a command that the user ran.
func Shell(m *loop.Message) *Call {
	c := &Call{Name: "bash", Arguments: rawjson.Builder(nil).Open().String("command", m.Command).Close(), Output: m.Output, byUser: true}
	switch {
	case m.Cancelled:
		c.failed, c.note = true, " · stopped"
	case m.ExitCode != nil && *m.ExitCode != 0:
		c.failed, c.note = true, fmt.Sprintf(" · exit %d", *m.ExitCode)
	}
	if m.ExcludeFromContext {
		c.note += " · not sent to the model"
	}
	if m.FullOutputPath != "" {
		c.Output = strings.TrimSuffix(c.Output, "\n") + "\nAll of it is in " + m.FullOutputPath
	}
	return c
}

// Start marks the call as running.
func (c *Call) Start() { c.running = true }

// Running reports whether the call has started and not finished.
func (c *Call) Running() bool { return c.running }

// Finish takes in the call's result.
func (c *Call) Finish(result *loop.Message) {
	c.running, c.failed, c.Output = false, result.IsError, Content(result.Content)
	c.diff = rawjson.String(rawjson.Get(result.Details, "diff"))
	if result.DurationMs != nil && *result.DurationMs >= 1000 {
		c.note = " · " + Duration(time.Duration(*result.DurationMs)*time.Millisecond)
	}
}

// Brief returns a short block that fits width, and whether it leaves anything out.
func (c *Call) Brief(width int) (lines []screen.Line, shortened bool) {
	b := c.body()
	text, hidden := b.excerpt()
	rows := b.draw(text)
	if hidden > 0 && b.limit > 0 {
		more := screen.Text(screen.Dim, "… "+plural(hidden, "more line"))
		if !c.running {
			more = more.Add(screen.Dim, " (Ctrl+O)")
		}
		if b.tail {
			rows = slices.Insert(rows, 0, more)
		} else {
			rows = append(rows, more)
		}
	}
	lines, shortened = c.heading(b, width, titleLines)
	for _, row := range rows {
		room := max(width-4, 2)
		wrapped := row.Truncate(b.rows * room).Wrap(room)
		shortened = shortened || row.Width() > b.rows*room
		lines = append(lines, screen.Indent(wrapped, outputBar(), outputBar())...)
	}
	return lines, shortened || hidden > 0
}

// Full returns the whole call, its output unindented so that it can be copied.
func (c *Call) Full(width int) []screen.Line {
	b := c.body()
	lines, _ := c.heading(b, width, len(c.Arguments)+titleLines)
	return append(lines, b.draw(b.text)...)
}

// Title returns the tool's name and main argument on one line.
func (c *Call) Title() string { return Summary(c.Name + " " + c.subject()) }

func outputBar() screen.Line { return screen.Text(screen.Dim, "  │ ") }

func (c *Call) heading(b body, width, limit int) (rows []screen.Line, shortened bool) {
	mark, name := screen.Text(screen.Green, "✓ "), c.Name
	if c.running {
		mark = screen.Text(screen.Cyan, "• ")
	} else if c.failed {
		mark = screen.Text(screen.Red, "✗ ")
	}
	if name == "bash" {
		name = "$"
	}
	subject := strings.TrimSpace(c.subject())
	if size := limit * width * 4; len(subject) > size { // more bytes than the rows can hold
		subject, shortened = subject[:size], true
	}
	title := screen.Lines(screen.Plain, Visible(subject))
	title[0] = slices.Concat(screen.Text(screen.Bold, name+" "), title[0])
	title[len(title)-1] = title[len(title)-1].Add(screen.Dim, b.note+c.note)
	for _, line := range title {
		rows = append(rows, line.Wrap(width-2)...)
	}
	if shortened || len(rows) > limit {
		rows, shortened = append(rows[:min(len(rows), limit-1)], screen.Text(screen.Dim, "…"+b.note+c.note)), true
	}
	return screen.Indent(rows, mark, spaces(2)), shortened
}

func (c *Call) argument(name string) string { return rawjson.String(rawjson.Get(c.Arguments, name)) }

func (c *Call) subject() string {
	path := strings.TrimPrefix(c.argument("path"), cmp.Or(c.Cwd, ".")+"/")
	switch c.Name {
	case "bash":
		return c.argument("command")
	case "read":
		if offset := rawjson.Int(rawjson.Get(c.Arguments, "offset")); offset > 1 {
			return fmt.Sprintf("%s:%d", path, offset)
		}
		return path
	case "write", "edit", "ls":
		return path
	case "grep", "find":
		return c.argument("pattern") + " " + path
	}
	var members []string
	rawjson.Object(c.Arguments, func(key, value []byte) { members = append(members, string(key)+"="+string(value)) })
	return strings.Join(members, " ")
}

// A body is what goes under a call's title.
type body struct {
	text  string
	draw  func(text string) []screen.Line
	limit int  // lines in a brief block
	rows  int  // that each of them may fold into
	tail  bool // the last lines matter, not the first
	dense bool // a brief block has no blank lines
	note  string
}

func (c *Call) body() body {
	b := body{text: strings.Trim(c.Output, "\n"), limit: outputLines, rows: 1, tail: c.Name == "bash" || c.running}
	b.dense = c.Name == "bash" && !c.byUser
	b.draw = func(text string) []screen.Line { return code("", ansi.Strip(text), screen.Dim) }
	source := func(text string) []screen.Line { return code(c.argument("path"), ansi.Strip(text), screen.Plain) }
	switch {
	case c.byUser:
		b.limit, b.rows = shellLines, 3
		b.draw = func(text string) []screen.Line { return code("", ansi.Strip(text), screen.Plain) }
	case c.failed:
		b.limit, b.rows = 2*outputLines, 3
	case c.diff != "":
		b.text, b.draw, b.limit, b.rows = strings.TrimSuffix(c.diff, "\n"), diff, diffLines, 3
		b.note = fmt.Sprintf(" · +%d -%d", strings.Count("\n"+c.diff, "\n+"), strings.Count("\n"+c.diff, "\n-"))
	case c.Name == "write":
		b.text, b.draw, b.limit, b.tail = strings.TrimSuffix(c.argument("content"), "\n"), source, fileLines, false
	case c.Name == "read" && !c.running:
		b.draw, b.limit, b.note = source, 0, " · "+plural(lineCount(b.text), "line")
	}
	return b
}

// excerpt returns the lines that a brief block shows, and how many it does not.
func (b body) excerpt() (text string, hidden int) {
	lines := slices.Collect(strings.Lines(b.text))
	if b.dense {
		lines = slices.DeleteFunc(lines, func(line string) bool { return line == "\n" })
	}
	switch hidden = len(lines) - b.limit; {
	case hidden <= 0 || hidden == 1 && b.limit > 0: // saying "1 more line" takes a line too
		hidden = 0
	case b.tail:
		lines = lines[hidden:]
	default:
		lines = lines[:b.limit]
	}
	return strings.Join(lines, ""), hidden
}

func lineCount(text string) int {
	if text == "" {
		return 0
	}
	return strings.Count(text, "\n") + 1
}
