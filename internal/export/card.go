package export

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"tau/internal/changes"
	"tau/internal/text/diff"
	"tau/internal/text/format"
	"tau/internal/text/rawjson"
	"tau/loop"
)

// A card is a tool call with its result, a shell command, or an attachment,
// as both formats show it.
type card struct {
	id, label        string // of the result's entry
	name, subject    string
	options          string // the other arguments
	shell            bool   // the subject is a command
	file             bool   // the subject is a path
	subjectShortened bool   // and the body has it in full
	command          string // exactly as it ran
	status, took     string
	failed, open     bool
	unapplied        bool // it is an edit or a write that is not known to have worked
	parts            []part
}

const subjectWidth = 240

func (c *card) add(kind partKind, language, text string) {
	c.parts = appendText(c.parts, kind, language, text)
}

const neverRan = "never ran"

// callCard returns the card of the call in a reply's block.
func callCard(reply *item, block int, cwd string) *card {
	call := reply.Content[block]
	result := reply.results[block]
	c := &card{name: call.Name}
	c.describe(call.Arguments, cmp.Or(result, new(item)), cwd)
	c.add(partNote, "", call.ArgumentsError)
	asked := len(c.parts)
	switch {
	case result != nil:
		c.addResult(result)
	case reply.StopReason == loop.StopError || reply.StopReason == loop.StopAborted:
		c.status = neverRan
	case reply.resultsAfterFork:
		c.status = "no result before the fork"
	default:
		c.status = "no result"
	}
	if changes.WritesOneFile(c.name) && (result == nil || result.IsError) {
		c.markUnapplied(asked)
	}
	return c
}

// markUnapplied marks an edit or write that is not known to have worked. It moves the
// error in front of the first asked parts, which show what the call asked for.
func (c *card) markUnapplied(asked int) {
	c.unapplied = true
	c.open = c.failed
	if c.failed || c.status == neverRan {
		c.status = "not applied: " + c.status
	} else {
		c.status = "not confirmed: " + c.status // a kill can come between the change and its result
	}
	if asked > 0 {
		caption := part{kind: partNote, text: "This is only what was asked for:"}
		c.parts = slices.Concat(c.parts[asked:], []part{caption}, c.parts[:asked])
	}
}

// resultCard shows a result whose call is elsewhere or lost.
func resultCard(result *item) *card {
	c := &card{name: result.ToolName, subject: "result", open: true}
	c.addResult(result)
	return c
}

// describe shows a call's arguments.
func (c *card) describe(arguments []byte, result *item, cwd string) {
	path := format.Relative(rawjson.StringAt(arguments, "path"), cwd)
	var shown []string
	if path != "" && (c.name == "read" || changes.WritesOneFile(c.name)) {
		c.subject = path
		c.file = true
		shown = []string{"path"}
	}
	switch {
	case result.wroteIgnored:
		c.status = "ignored by git, so not shown"
		return
	case c.name == "bash" && rawjson.StringAt(arguments, "command") != "":
		c.setCommand(rawjson.StringAt(arguments, "command"))
		shown = []string{"command"}
	case c.name == "write" && c.file && rawjson.IsString(rawjson.Get(arguments, "content")):
		content := rawjson.StringAt(arguments, "content")
		c.open = true
		c.status = format.Plural(format.Lines(content), "line")
		c.add(partCode, path, content)
		shown = append(shown, "content")
	case c.name == "edit" && c.file:
		if lines, numbered := changes.EditLines(arguments, result.Details); len(lines) > 0 {
			c.open = true
			c.status = lineCounts(diff.Count(lines))
			patch := cmp.Or(rawjson.StringAt(result.Details, "patch"), diffText(lines))
			c.parts = append(c.parts, part{kind: partDiff, language: path, lines: lines, numbered: numbered, text: patch})
			shown = append(shown, "edits", "oldText", "newText")
		}
	case c.name == "grep" || c.name == "find" || c.name == "ls":
		c.subject = strings.TrimSpace(rawjson.StringAt(arguments, "pattern") + "  " + path)
		shown = []string{"pattern", "path"}
	}
	c.addOtherArguments(rawjson.Builder(nil).Open().Without(arguments, shown...).Close())
}

func (c *card) setCommand(command string) {
	c.subject = strings.TrimSpace(command)
	c.command = command
	c.shell = true
	c.open = true
	if len(c.subject) > subjectWidth || strings.ContainsAny(c.subject, "\r\n") {
		c.subject = format.Preview(command, previewWidth)
		c.subjectShortened = true
		c.add(partCode, "sh", command)
	}
}

// addOtherArguments puts the members of an object beside the subject if they are short, and else in the body.
func (c *card) addOtherArguments(object []byte) {
	var brief []string
	_ = rawjson.Object(object, func(key, value []byte) { brief = append(brief, string(key)+"="+string(value)) })
	c.options = strings.Join(brief, " ")
	if len(c.options) > previewWidth {
		c.options = format.Preview(c.options, previewWidth)
		c.add(partCode, "json", indent(object))
	}
}

// indent leaves deep JSON as it is, since indentation grows with the square of the depth.
func indent(value []byte) string {
	const maxDepth = 32
	depth := 0
	for rest := value; len(rest) > 0; {
		var structure []byte
		structure, _, rest = rawjson.CutString(rest)
		for _, c := range structure {
			switch c {
			case '{', '[':
				depth++
			case '}', ']':
				depth--
			}
			if depth > maxDepth {
				return string(value)
			}
		}
	}
	var out bytes.Buffer
	if err := json.Indent(&out, value, "", "  "); err != nil {
		return string(value)
	}
	return out.String()
}

func (c *card) addResult(result *item) {
	c.id = result.id
	c.label = result.label
	if result.wroteIgnored { // the result of an edit that failed quotes the file
		c.failed = result.IsError
		return
	}
	if ms := result.DurationMs; ms != nil && *ms >= 100 {
		c.took = format.Duration(time.Duration(*ms) * time.Millisecond)
	}
	changesFile := changes.WritesOneFile(c.name)
	lines := 0
	for _, block := range result.Content {
		lines += format.Lines(block.Text)
		switch {
		case block.Type == loop.BlockImage:
			c.open = true
			c.parts = append(c.parts, imagePart(block))
		case result.IsError:
			c.add(partOutput, "", block.Text)
		case changesFile && len(c.parts) > 0 && format.Lines(block.Text) == 1:
			c.add(partNote, "", block.Text)
		case c.name == "read" && c.file:
			c.add(partCode, c.subject, block.Text)
		default:
			c.add(partOutput, "", block.Text)
		}
	}
	if !changesFile {
		c.add(partNote, "", result.changed)
	}
	if result.IsError {
		c.fail("failed")
	} else if !c.open {
		c.status = format.Plural(lines, "line")
	}
}

func (c *card) fail(status string) {
	c.status = status
	c.failed = true
	c.open = true
}

// shellCard shows a command that the user ran.
func shellCard(it *item) *card {
	c := &card{name: "User ran", id: it.id, label: it.label}
	c.setCommand(it.Command)
	c.add(partOutput, "", it.Output)
	if it.Truncated {
		c.add(partNote, "", "The output was cut short. "+it.FullOutputPath)
	}
	switch {
	case it.Cancelled:
		c.fail("cancelled")
	case it.ExitCode != nil && *it.ExitCode != 0:
		c.fail("exit " + strconv.Itoa(*it.ExitCode))
	case it.ExcludeFromContext:
		c.status = "not sent to the model"
	}
	return c
}
