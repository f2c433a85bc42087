package render

import (
	"strings"

	"tau/internal/terminal/screen"
	"tau/internal/text/diff"
	"tau/internal/text/format"
	"tau/internal/text/markdown"
)

const (
	// longCode is the size at which an open code block is printed as far as it goes. The highlighter starts afresh
	// there.
	longCode = 8 << 10

	// longBlock is the size at which a block that cannot be split, such as a table, costs too much to render for
	// every redraw. Until it is finished, its end is shown as plain text.
	longBlock = 2 * longCode
)

// A Stream renders Markdown as it arrives. It drops each block or list item once the next has begun, so a redraw
// costs only the last block and not the whole reply. Its output begins with a blank line.
type Stream struct {
	Style screen.Style

	pending []byte
	printed int // how many of the rendered lines of pending have already been returned as final
	parsed  int // the size of pending when it was last searched for finished blocks
}

// Add appends text.
func (s *Stream) Add(text string) { s.pending = append(s.pending, text...) }

// Take returns the lines that have become final since the last call, and at most room of the rows that may still
// change.
func (s *Stream) Take(width, room int) (done, live []screen.Line) {
	if len(s.pending) <= longBlock || len(s.pending) > s.parsed+s.parsed/8 { // so the searches take linear time in all
		done = s.takeFinished(width)
		s.parsed = len(s.pending)
	}
	if len(s.pending) > longBlock {
		start := (len(s.pending)/longCode - 1) * longCode // it moves in steps, so that the rows keep their wrapping
		live = screen.Paragraphs(s.Style, string(s.pending[start:]), width)
		return done, live[max(len(live)-room, 0):]
	}
	nodes := parse(string(s.pending))
	lines := s.unprinted(nodes, width)
	first := len(lines) // the first that is live
	for first > 0 {
		rows := lines[first-1].Fold(width)
		// The last line of code and its closing fence can still change, so two lines always stay live.
		if len(live)+len(rows) > room && len(lines)-first >= 2 {
			break
		}
		live = append(rows, live...)
		first--
	}
	// Code that does not fit can be printed. Other blocks wait, since a later
	// row of a table, say, changes how the earlier ones wrap.
	if len(nodes) == 1 && nodes[0].Kind == markdown.CodeBlock {
		done = append(done, lines[:first]...)
		s.printed += first
	}
	return done, live[max(len(live)-room, 0):]
}

// takeFinished renders what is pending up to its last boundary, and drops it.
func (s *Stream) takeFinished(width int) []screen.Line {
	cut := lastBoundary(string(s.pending))
	if cut.before == "" {
		return nil
	}
	done := s.unprinted(parse(cut.before), width)
	if cut.inCode {
		done = done[:max(len(done)-1, 0)] // without the closing fence
	}
	s.pending = []byte(cut.after)
	s.printed = cut.skipped
	return done
}

// Close returns the lines that Take has not returned as final.
func (s *Stream) Close(width int) []screen.Line { return s.unprinted(parse(string(s.pending)), width) }

func (s *Stream) unprinted(nodes []*markdown.Node, width int) []screen.Line {
	if len(nodes) == 0 {
		return nil
	}
	lines := append([]screen.Line{nil}, blocks(nodes, false, s.Style, width)...)
	return lines[min(s.printed, len(lines)):]
}

// A boundary splits Markdown into two texts that can be rendered separately.
type boundary struct {
	before, after string
	skipped       int  // how many of the first rendered lines of after must not be shown
	inCode        bool // one code block is drawn as two, so after starts with a copy of its fence
}

// decisiveSize is how many bytes of an unfinished line it takes to be sure what kind of block it starts.
const decisiveSize = 16

// lastBoundary splits text before its last block or list item, or near the end of a long code block. If the text
// cannot be split yet, before is empty.
func lastBoundary(text string) (cut boundary) {
	lines := diff.Split(text)
	nodes := parse(text)
	if len(nodes) == 0 {
		return cut
	}
	last := nodes[len(nodes)-1]
	at := last.Line
	fence := ""
	if last.Kind == markdown.List && len(last.Children) > 1 {
		item := last.Children[len(last.Children)-1]
		// Some lists number every item 1. Only the whole of such a list tells the real numbers.
		marker := strings.TrimSpace(lines[item.Line])
		if !strings.HasPrefix(marker, "1.") && !strings.HasPrefix(marker, "1)") {
			at = item.Line
		}
	}
	switch {
	case last.Kind == markdown.CodeBlock && len(last.Text) > longCode && strings.IndexAny(lines[at], "`~") == 0:
		fence = lines[at]
		at += format.Lines(last.Text)
		cut = boundary{inCode: true, skipped: 2} // the blank line and the fence
	case len(lines[at]) < decisiveSize && !strings.HasSuffix(lines[at], "\n"):
		return cut
	case at > last.Line && strings.TrimSpace(lines[at-1]) != "":
		cut.skipped = 1 // these items have no blank line between them
	}
	cut.before = strings.Join(lines[:at], "")
	cut.after = fence + strings.Join(lines[at:], "")
	return cut
}
