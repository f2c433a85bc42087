package render

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"tau/internal/terminal/screen"
	"tau/internal/text/ansi"
	"tau/internal/text/diff"
	"tau/internal/text/format"
	"tau/internal/text/rawjson"
	"tau/loop"
)

// titleLines is how many rows of its title a brief call shows.
const titleLines = 4

// A Call is a use of a tool, or a shell command of the user's.
type Call struct {
	ID, Name  string
	Arguments []byte // a JSON object
	Cwd       string // paths are shown relative to it
	Output    string
	Running   bool

	failed, byUser bool
	diff           []diff.Line // what the call changed in a file
	note           string      // follows the title
}

// Shell returns the call for a command that the user ran.
func Shell(m *loop.Message) *Call {
	arguments := rawjson.Builder(nil).Open().String("command", m.Command).Close()
	c := &Call{Name: "bash", Arguments: arguments, Output: m.Output, byUser: true}
	switch {
	case m.Cancelled:
		c.failed = true
		c.note = " · stopped"
	case m.ExitCode != nil && *m.ExitCode != 0:
		c.failed = true
		c.note = fmt.Sprintf(" · exit %d", *m.ExitCode)
	}
	if m.ExcludeFromContext {
		c.note += " · not sent to the model"
	}
	if m.FullOutputPath != "" {
		c.Output = strings.TrimSuffix(c.Output, "\n") + "\nAll of it is in " + m.FullOutputPath
	}
	return c
}

// Finish takes in the call's result.
func (c *Call) Finish(result *loop.Message) {
	c.Running = false
	c.failed = result.IsError
	c.Output = Content(result.Content)
	changed := diff.ParseNumbered(rawjson.StringAt(result.Details, "diff"))
	image := slices.IndexFunc(result.Content, func(block loop.Block) bool { return block.Type == loop.BlockImage })
	switch {
	case c.failed:
	case changed != nil:
		c.diff = changed
		c.note = diffSize(changed)
	case c.Name == "read" && image >= 0:
		c.note = " · " + result.Content[image].MimeType
	case c.Name == "read":
		c.note = " · " + format.Plural(format.Lines(withoutContinuationNote(c.Output)), "line")
	}
	if result.DurationMs != nil && *result.DurationMs >= 1000 {
		c.note += " · " + format.Duration(time.Duration(*result.DurationMs)*time.Millisecond)
	}
}

// Brief returns a short block that fits width, and whether it leaves anything out.
func (c *Call) Brief(width int) (lines []screen.Line, shortened bool) {
	size := excerptSize{lines: 5, rowsPerLine: 1}
	switch {
	case c.byUser: // the user asked to see this output
		size = excerptSize{lines: 30, rowsPerLine: 3}
	case c.failed:
		size = excerptSize{lines: 10, rowsPerLine: 3}
	case c.diff != nil:
		size = excerptSize{lines: 40, rowsPerLine: 3}
	case c.Name == "write":
		size.lines = 10
	case c.Name == "read":
		size.lines = 0
	}
	return c.excerpt(size, width, " (Ctrl+O)")
}

// Tall returns a running call with as much of its latest output as fits in height.
func (c *Call) Tall(width, height int) []screen.Line {
	title, _ := c.heading(width, titleLines)
	lines, _ := c.excerpt(excerptSize{lines: max(height-len(title)-1, 1), rowsPerLine: 1}, width, "")
	return lines
}

// An excerptSize is how many lines of a call's body are shown, and how many rows each may wrap into.
type excerptSize struct{ lines, rowsPerLine int }

// excerpt draws the call with a part of its body. hint follows the count of the lines left out.
func (c *Call) excerpt(size excerptSize, width int, hint string) (lines []screen.Line, shortened bool) {
	rows, hidden := c.body(size.lines)
	if hidden > 0 && size.lines > 0 {
		more := screen.Text(screen.Dim, "… "+format.Plural(hidden, "more line")+hint)
		if c.showsEnd() {
			rows = slices.Insert(rows, 0, more)
		} else {
			rows = append(rows, more)
		}
	}
	lines, shortened = c.heading(width, titleLines)
	room := max(width-outputBar().Width(), 2)
	for _, row := range rows {
		wrapped := row.Truncate(size.rowsPerLine * room).Wrap(room)
		shortened = shortened || row.Width() > size.rowsPerLine*room
		lines = append(lines, screen.Indent(wrapped, outputBar(), outputBar())...)
	}
	return lines, shortened || hidden > 0
}

// Full returns the whole call, its output unindented so that it can be copied.
func (c *Call) Full(width int) []screen.Line {
	title, _ := c.heading(width, len(c.Arguments)+titleLines)
	body, _ := c.body(unlimited)
	return append(title, body...)
}

// Title returns the tool's name and main argument on one line.
func (c *Call) Title() string { return Summary(c.Name + " " + c.subject()) }

func outputBar() screen.Line { return screen.Text(screen.Dim, "  │ ") }

// heading returns at most limit rows with the status mark, the name and the subject of the call.
func (c *Call) heading(width, limit int) (rows []screen.Line, shortened bool) {
	mark := screen.Text(screen.Green, "✓ ")
	if c.Running {
		mark = screen.Text(screen.Cyan, "• ")
	} else if c.failed {
		mark = screen.Text(screen.Red, "✗ ")
	}
	name := c.Name
	if name == "bash" {
		name = "$"
	}
	subject := strings.TrimSpace(c.subject())
	if size := limit * width * 4; len(subject) > size { // more bytes than the rows can hold
		subject = subject[:size]
		shortened = true
	}
	title := screen.Lines(screen.Plain, Visible(subject))
	title[0] = slices.Concat(screen.Text(screen.Bold, name+" "), title[0])
	title[len(title)-1] = title[len(title)-1].Add(screen.Dim, c.note)
	for _, line := range title {
		rows = append(rows, line.Wrap(width-2)...)
	}
	if shortened || len(rows) > limit {
		rows = rows[:min(len(rows), limit-1)]
		rows = append(rows, screen.Text(screen.Dim, "…"+c.note))
		shortened = true
	}
	return screen.Indent(rows, mark, spaces(2)), shortened
}

func (c *Call) argument(name string) string { return rawjson.StringAt(c.Arguments, name) }

// subject returns the main argument, and any others that a reader needs to understand the call.
func (c *Call) subject() string {
	main := format.Subject(c.Arguments, c.Cwd)
	switch c.Name {
	case "bash", "write", "edit", "ls":
		return main
	case "read":
		if offset := rawjson.Int(rawjson.Get(c.Arguments, "offset")); offset > 1 {
			return fmt.Sprintf("%s:%d", main, offset)
		}
		return main
	case "grep", "find":
		return main + " " + format.Relative(c.argument("path"), c.Cwd)
	}
	// Nothing else shows the arguments of another program's tool, so they are all here.
	var members []string
	rawjson.Object(c.Arguments, func(key, value []byte) { members = append(members, string(key)+"="+string(value)) })
	return strings.Join(members, " ")
}

// showsEnd reports whether the last lines of the body matter more than the first.
func (c *Call) showsEnd() bool { return c.Name == "bash" || c.Running && c.Name != "write" }

const unlimited = math.MaxInt

// body returns about limit lines of what goes under the title, and how many it left out. That is the diff of a
// changed file, the text of a new one, or else the output.
func (c *Call) body(limit int) (rows []screen.Line, hidden int) {
	text := strings.Trim(c.Output, "\n")
	language := ""
	style := screen.Plain
	switch {
	case c.diff != nil:
		kept := shortenDiff(c.diff, limit)
		return diffRows(kept), len(c.diff) - len(kept)
	case c.Name == "write" && !c.failed:
		text = c.argument("content")
		language = c.argument("path")
	case c.Name == "read" && !c.failed:
		language = c.argument("path")
	case !c.byUser:
		style = screen.Dim
	}
	lines := diff.Split(text)
	if c.Name == "bash" && !c.byUser && limit != unlimited {
		lines = slices.DeleteFunc(lines, func(line string) bool { return line == "\n" })
	}
	hidden = len(lines) - limit
	switch {
	case hidden <= 0 || hidden == 1 && limit > 0: // saying "1 more line" takes a line too
		hidden = 0
	case c.showsEnd():
		lines = lines[hidden:]
	default:
		lines = lines[:limit]
	}
	return code(language, ansi.Strip(strings.Join(lines, "")), style), hidden
}

// withoutContinuationNote drops the last paragraph of what read returned, if it only says how to get the rest of
// the file.
func withoutContinuationNote(output string) string {
	start := strings.LastIndex("\n\n"+output, "\n\n[")
	if start < 0 || !strings.HasSuffix(output, "]") {
		return output
	}
	note := output[start:]
	if strings.Contains(note, "\n") || !strings.Contains(note, "offset=") {
		return output
	}
	return output[:max(start-1, 0)]
}
