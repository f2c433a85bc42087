package tools

import (
	"fmt"
	"os"

	"tau/internal/format"
	"tau/loop"
)

// maxSavedBytes keeps endless output from filling the disk.
const maxSavedBytes = 256 << 20

// An output collects what a command prints: the end in memory and, once it is
// too much to show, the whole in a file.
type output struct {
	tally
	end  []byte
	full spill
}

func (o *output) write(text string) {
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

// tail returns the end of the output, and a truncation unless that is all.
func (o *output) tail() (string, *truncation) {
	if o.fits(maxLines) {
		return string(o.end), nil
	}
	cut := cutTail(string(o.end), &o.tally)
	return cut.Content, cut
}

// soFar is the result of a command that is still running. It has no notes, so
// that the final text begins with it.
func (o *output) soFar() loop.ToolResult {
	text, cut := o.tail()
	return result(text, o.full.details(cut))
}

func (o *output) final() loop.ToolResult {
	text, cut := o.tail()
	if cut == nil {
		return result(text, details{})
	}
	first := cut.TotalLines - cut.OutputLines + 1
	note := fmt.Sprintf("These are lines %d-%d of %d.", first, cut.TotalLines, cut.TotalLines)
	if cut.LastLinePartial {
		note = fmt.Sprintf("This is the last %s of line %d.", format.Size(cut.OutputBytes), first)
	}
	return result(text, o.full.details(cut), note, o.full.note())
}

// A spill saves text in a temporary file that only the user can read.
// Failing to is no reason to fail the call, so it only remembers why.
type spill struct {
	file    *os.File
	path    string
	size    int
	problem string
}

func (s *spill) write(text string) {
	if s.problem != "" {
		return
	}
	if s.file == nil {
		file, err := os.CreateTemp("", "tau-output-*.log")
		if err != nil {
			s.problem = err.Error()
			return
		}
		s.file, s.path = file, file.Name()
	}
	n, err := s.file.WriteString(text[:min(len(text), maxSavedBytes-s.size)])
	s.size += n
	if err != nil {
		s.discard(err)
	} else if n < len(text) {
		s.problem = "only the first " + format.Size(maxSavedBytes) + " are kept"
	}
}

func (s *spill) close() {
	if s.file != nil {
		if err := s.file.Close(); err != nil {
			s.discard(err)
		}
	}
}

// discard gives the space back: the disk is probably full.
func (s *spill) discard(err error) {
	s.file.Close()
	os.Remove(s.path)
	*s = spill{problem: err.Error()}
}

func (s *spill) details(cut *truncation) details {
	return details{Truncation: cut, FullOutputPath: s.path, FullOutputError: s.problem}
}

func (s *spill) note() string {
	switch {
	case s.path == "":
		return "The rest was not saved: " + s.problem
	case s.problem != "":
		return "Of the whole output " + s.problem + ", in " + s.path
	}
	return "The whole output is in " + s.path
}
