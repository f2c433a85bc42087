package tools

import (
	"bytes"
	"fmt"
	"strings"

	"tau/internal/text/format"
	"tau/loop"
)

// The most that one result shows the model.
const (
	maxLines = 2000
	maxBytes = 50 << 10

	noLineLimit = 1<<53 - 1 // the largest whole number that JavaScript clients read exactly
)

// A truncation tells frontends how a result was cut.
type truncation struct {
	Content               string `json:"content"`
	Truncated             bool   `json:"truncated"`
	TruncatedBy           string `json:"truncatedBy"` // "lines" or "bytes"
	TotalLines            int    `json:"totalLines"`
	TotalBytes            int    `json:"totalBytes"`
	OutputLines           int    `json:"outputLines"`
	OutputBytes           int    `json:"outputBytes"`
	LastLinePartial       bool   `json:"lastLinePartial"`
	FirstLineExceedsLimit bool   `json:"firstLineExceedsLimit"`
	MaxLines              int    `json:"maxLines"`
	MaxBytes              int    `json:"maxBytes"`
}

// A textSize counts the lines and bytes of a text that arrives in pieces.
type textSize struct {
	bytes    int
	newlines int
	open     bool // the last line has no LF yet
}

func (t *textSize) add(text string) {
	if text != "" {
		t.bytes += len(text)
		t.newlines += strings.Count(text, "\n")
		t.open = text[len(text)-1] != '\n'
	}
}

func (t *textSize) lines() int {
	if t.open {
		return t.newlines + 1
	}
	return t.newlines
}

func (t *textSize) fits(lineLimit int) bool { return t.bytes <= maxBytes && t.lines() <= lineLimit }

// cutTo returns the truncation for showing only content, which has the given number of lines.
func (t *textSize) cutTo(content string, lines, lineLimit int) *truncation {
	by := "bytes"
	if lines == lineLimit {
		by = "lines"
	}
	return &truncation{
		Content: content, Truncated: true, TruncatedBy: by,
		TotalLines: t.lines(), TotalBytes: t.bytes, OutputLines: lines, OutputBytes: len(content),
		MaxLines: lineLimit, MaxBytes: maxBytes,
	}
}

// A headBuffer keeps as much of the start of a text as a result can show, and only counts the rest.
type headBuffer struct {
	textSize
	kept []byte
}

func (h *headBuffer) write(text string) {
	h.add(text)
	room := maxBytes + 1 - len(h.kept) // the extra byte tells whether a line ends exactly at the limit
	h.kept = append(h.kept, text[:min(room, len(text))]...)
}

// writeLine adds one item to a list.
func (h *headBuffer) writeLine(line string) {
	if h.bytes > 0 {
		h.write("\n")
	}
	h.write(line)
}

// writeLines adds the items of another list.
func (h *headBuffer) writeLines(more *headBuffer) {
	if more.bytes == 0 {
		return
	}
	h.writeLine(string(more.kept))
	h.bytes += more.bytes - len(more.kept)
	h.newlines += more.newlines - bytes.Count(more.kept, []byte("\n"))
	h.open = more.open
}

// cut returns the whole lines that fit in a result. The truncation is nil if all of them do.
func (h *headBuffer) cut(lineLimit int) (string, *truncation) {
	text := string(h.kept)
	if h.fits(lineLimit) {
		return text, nil
	}
	var end, lines int
	for line := range strings.Lines(text) {
		if lines == lineLimit || !strings.HasSuffix(line, "\n") {
			break
		}
		end += len(line)
		lines++
	}
	t := h.cutTo(strings.TrimSuffix(text[:end], "\n"), lines, lineLimit)
	t.FirstLineExceedsLimit = lines == 0
	return t.Content, t
}

// listing is the result of grep, find or ls, whose items are the lines of h.
func (h *headBuffer) listing(ifEmpty string, d details, notes ...string) loop.ToolResult {
	text, cut := h.cut(noLineLimit)
	if h.bytes == 0 {
		text = ifEmpty
	}
	d.Truncation = cut
	if cut != nil {
		notes = append(notes, fmt.Sprintf("The list was cut at %s.", format.Size(maxBytes)))
	}
	return result(text, d, notes...)
}

func limitNote(limit int, items string) string {
	return fmt.Sprintf("There are more than %d %s; raise limit to see more.", limit, items)
}

// cutTail keeps the last lines of text that fit in a result. total describes the whole output, and
// text is either all of it or at least its last 2*maxBytes bytes.
func cutTail(text string, total *textSize) *truncation {
	text = strings.TrimSuffix(text, "\n")
	start := len(text) + 1 // of the first line to show
	lines := 0
	partial := false
	for lines < maxLines && start > 0 {
		previous := strings.LastIndexByte(text[:start-1], '\n') + 1
		if len(text)-previous > maxBytes {
			// If only blank lines follow a line that is too long, show the end of that line.
			from := nextBoundary(text, len(text)-maxBytes)
			partial = from < start-1 && strings.TrimSpace(text[start-1:]) == ""
			if partial {
				start = from
				lines++
			}
			break
		}
		start = previous
		lines++
	}
	t := total.cutTo(text[min(start, len(text)):], lines, maxLines)
	t.LastLinePartial = partial
	return t
}

// Limited returns text as a result within the limits of the built-in tools. A
// longer text is cut after its first lines, and saved whole to a file.
func (c Config) Limited(text string) loop.ToolResult {
	var h headBuffer
	h.write(text)
	shown, cut := h.cut(maxLines)
	if cut == nil {
		return result(text, details{})
	}
	if cut.FirstLineExceedsLimit {
		shown = text[:maxBytes-unfinishedRune(text[:maxBytes])]
		cut = h.cutTo(shown, 1, maxLines)
		cut.LastLinePartial = true
	}
	full := c.newFullOutput()
	full.write(text)
	full.close()
	note := fmt.Sprintf("This is the first %s of %s.", format.Size(len(shown)), format.Size(len(text)))
	return result(shown, full.details(cut), note, full.note())
}
