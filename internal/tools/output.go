package tools

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"tau/internal/text/ansi"
	"tau/internal/text/format"
	"tau/loop"
)

// An output collects what a command prints. It keeps the end in memory and, once there is too much for
// a result, saves all of it in a file.
type output struct {
	plain bool // take out colours and control characters

	stream   textStream
	screen   screen
	stripper ansi.Stripper

	textSize // this and the next two fields cover the text that has scrolled off the screen
	end      []byte
	full     fullOutput
}

func (o *output) write(chunk string) {
	text := validText(o.stream.next(chunk))
	o.keep(o.screen.write(text))
}

// close ends the output.
func (o *output) close() {
	o.keep(o.screen.write(validText(o.stream.flush())))
	o.keep(o.screen.flush())
	o.full.close()
}

// keep stores text that can no longer be redrawn. When the output first outgrows a result, it starts
// the log file with everything so far.
func (o *output) keep(text string) {
	if o.plain {
		text = o.stripper.Next(text)
	}
	fitted := o.fits(maxLines)
	o.add(text)
	if !o.fits(maxLines) {
		if fitted {
			o.full.write(string(o.end))
		}
		o.full.write(text)
	}
	o.end = append(o.end, text...)
	if len(o.end) > 8*maxBytes {
		o.end = append(o.end[:0], o.end[len(o.end)-2*maxBytes:]...)
	}
}

// tail returns the end of the output. The truncation is nil if that is the whole output.
func (o *output) tail() (string, *truncation) {
	held := o.screen.held()
	total := o.textSize
	total.add(held)
	text := string(o.end) + held
	if total.fits(maxLines) {
		return text, nil
	}
	cut := cutTail(text, &total)
	return cut.Content, cut
}

// partialResult returns the result of a command that is still running. It has no notes, so the final
// text starts with it unless a line was redrawn.
func (o *output) partialResult() loop.ToolResult {
	text, cut := o.tail()
	return result(text, o.full.details(cut))
}

// final returns the text and the details of the result of a closed output.
func (o *output) final() (string, details) {
	text, cut := o.tail()
	if cut == nil {
		return text, details{}
	}
	first := cut.TotalLines - cut.OutputLines + 1
	note := fmt.Sprintf("These are lines %d-%d of %d.", first, cut.TotalLines, cut.TotalLines)
	if cut.LastLinePartial {
		note = fmt.Sprintf("This is the last %s of line %d.", format.Size(cut.OutputBytes), first)
	}
	return addNotes(text, note, o.full.note()), o.full.details(cut)
}

// A textStream passes on chunks of bytes. If a chunk ends in the middle of a character or a colour
// code, it holds that part back until the rest arrives.
type textStream struct{ held string }

func (s *textStream) next(chunk string) string {
	text := s.held + chunk
	end := len(text) - max(unfinishedRune(text), unfinishedEscape(text))
	s.held = strings.Clone(text[end:])
	return text[:end]
}

func (s *textStream) flush() string { return s.held }

// nextBoundary moves offset forward until it is not inside a character or a colour code.
func nextBoundary(text string, offset int) int {
	for offset < len(text) && (!utf8.RuneStart(text[offset]) || unfinishedEscape(text[:offset]) > 0) {
		offset++
	}
	return offset
}

// escapeParameters may stand between the ESC [ of a control sequence and its last letter.
const escapeParameters = "0123456789;:?"

// unfinishedEscape returns the length of the unfinished control sequence, such as a
// colour code, that text ends with.
func unfinishedEscape(text string) int {
	const longest = 64
	text = text[max(0, len(text)-longest):]
	i := strings.LastIndexByte(text, '\x1b')
	if i < 0 {
		return 0
	}
	rest, isSequence := strings.CutPrefix(text[i+1:], "[")
	if rest == "" || isSequence && strings.Trim(rest, escapeParameters) == "" {
		return len(text) - i
	}
	return 0
}

// unfinishedRune returns the length of the unfinished character that text ends with.
func unfinishedRune(text string) int {
	for n := 1; n < utf8.UTFMax && n <= len(text); n++ {
		if end := text[len(text)-n:]; utf8.RuneStart(end[0]) && !utf8.FullRuneInString(end) {
			return n
		}
	}
	return 0
}
