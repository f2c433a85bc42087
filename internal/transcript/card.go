package transcript

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"tau/internal/format"
	"tau/internal/rawjson"
	"tau/loop"
)

// A card is a tool call with its result, a shell command, or an attachment,
// as both formats show it.
type card struct {
	id, label     string // of the result's entry
	name, subject string
	options       string // the other arguments
	shell         bool   // the subject is a command
	file          bool   // the subject is a path
	abridged      bool   // the body repeats the subject in full
	status, took  string
	failed, open  bool
	parts         []part
}

// A part is one piece of a card's body.
type part struct {
	kind     partKind
	text     string
	language string
	rows     []row
	image    loop.Block
}

type partKind uint8

const (
	partCode   partKind = iota // text, language
	partOutput                 // text, which may have colours
	partDiff                   // rows, language
	partImage                  // image
	partNote                   // text
)

const subjectWidth = 240

func (c *card) add(kind partKind, language, text string) {
	if strings.TrimSpace(text) != "" {
		c.parts = append(c.parts, part{kind: kind, language: language, text: newlines(text)})
	}
}

// callCard returns the card of the call in a reply's block.
func callCard(reply *item, block int) *card {
	call := reply.Content[block]
	result := reply.results[block]
	c := &card{name: call.Name}
	if result == nil {
		result = new(item)
		if !reply.cutOff {
			c.status = "no result"
		}
	}
	language := c.describe(call.Arguments, result, reply.cwd)
	c.add(partNote, "", call.ArgumentsError)
	c.addResult(result, language)
	return c
}

// resultCard shows a result whose call is elsewhere or lost.
func resultCard(result *item) *card {
	c := &card{name: result.ToolName, subject: "result", open: true}
	c.addResult(result, "")
	return c
}

// describe shows a call's arguments and returns the language of its result, if that is code.
func (c *card) describe(arguments []byte, result *item, cwd string) (language string) {
	path := format.Relative(member(arguments, "path"), cwd)
	shown := []string{"path"}
	switch {
	case c.name == "bash" && member(arguments, "command") != "":
		c.setCommand(member(arguments, "command"))
		shown = []string{"command"}
	case c.name == "read" && path != "":
		c.setFile(path)
		language = path
	case c.name == "write" && path != "" && rawjson.IsString(rawjson.Get(arguments, "content")):
		content := member(arguments, "content")
		c.setFile(path)
		c.open = true
		shown = append(shown, "content")
		c.status = cmp.Or(c.status, format.Plural(countLines(content), "line"))
		c.add(partCode, path, content)
	case c.name == "edit" && path != "":
		c.setFile(path)
		if rows := editRows(arguments, result.Details); len(rows) > 0 {
			c.open = true
			c.status = cmp.Or(c.status, countChanges(rows))
			shown = append(shown, "edits", "oldText", "newText")
			c.parts = append(c.parts, part{kind: partDiff, language: path, rows: rows})
		}
	case c.name == "grep" || c.name == "find" || c.name == "ls":
		c.subject = strings.TrimSpace(member(arguments, "pattern") + "  " + path)
		shown = append(shown, "pattern")
	default:
		shown = nil
	}
	c.addOtherArguments(arguments, shown)
	return language
}

func (c *card) setFile(path string) {
	c.subject = path
	c.file = true
}

func (c *card) setCommand(command string) {
	c.subject = strings.TrimSpace(command)
	c.shell = true
	c.open = true
	if len(c.subject) > subjectWidth || strings.ContainsAny(c.subject, "\r\n") {
		c.subject = oneLine(command, previewWidth)
		c.abridged = true
		c.add(partCode, "sh", command)
	}
}

// addOtherArguments puts the rest beside the subject if they are short, and else in the body.
func (c *card) addOtherArguments(arguments []byte, shown []string) {
	var brief []string
	others := []byte{'{'}
	_ = rawjson.Object(arguments, func(key, value []byte) { // a call's arguments are an object
		if !slices.Contains(shown, string(key)) {
			brief = append(brief, string(key)+"="+string(value))
			others = rawjson.AppendString(others, string(key))
			others = append(others, ':')
			others = append(others, value...)
			others = append(others, ',')
		}
	})
	if len(brief) == 0 {
		return
	}
	others[len(others)-1] = '}'
	text := strings.Join(brief, " ")
	if len(text) <= previewWidth {
		c.options = text
		return
	}
	c.options = oneLine(text, previewWidth)
	c.add(partCode, "json", indent(others))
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

func (c *card) addResult(result *item, language string) {
	c.id = result.id
	c.label = result.label
	if ms := result.DurationMs; ms != nil && *ms >= 100 {
		c.took = format.Duration(time.Duration(*ms) * time.Millisecond)
	}
	changesFile := c.name == "edit" || c.name == "write"
	lines := 0
	for _, block := range result.Content {
		lines += countLines(block.Text)
		switch {
		case block.Type == loop.BlockImage:
			c.open = true
			c.parts = append(c.parts, part{kind: partImage, image: block})
		case result.IsError:
			c.add(partOutput, "", block.Text)
		case changesFile && len(c.parts) > 0 && countLines(block.Text) == 1:
			c.add(partNote, "", block.Text)
		case language != "":
			c.add(partCode, language, block.Text)
		default:
			c.add(partOutput, "", block.Text)
		}
	}
	if result.IsError {
		c.fail("failed")
	} else if !c.open && result.id != "" {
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

// cutAttachments takes the <file> and <skill> elements that a frontend puts
// before a prompt. Their cards hold them whole, tags included.
func cutAttachments(text string) (cards []*card, rest string) {
	for {
		tag, after, _ := strings.Cut(text[:min(len(text), 512)], ` name="`)
		name, _, _ := strings.Cut(after, `"`)
		if tag != "<file" && tag != "<skill" {
			return cards, text
		}
		closer := "</" + tag[1:] + ">\n"
		end := len(text)
		if at := strings.Index(text, closer); at >= 0 {
			end = at + len(closer)
		} else if !strings.HasSuffix(text, strings.TrimSpace(closer)) {
			return cards, text
		}
		c := &card{name: tag[1:], subject: name}
		c.add(partCode, name, text[:end])
		cards = append(cards, c)
		text = strings.TrimLeft(text[end:], "\n")
	}
}
