// Package diff shows, line by line, what a set of replacements does to a text.
// Its work and memory follow the size of the change, not of the text.
package diff

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// contextLines is how many unchanged lines are shown on each side of a change.
const contextLines = 4

// A Replacement puts Text in place of the bytes from Start up to End.
type Replacement struct {
	Start, End int
	Text       string
}

// Apply returns text with the replacements, which are in order and disjoint.
func Apply(text string, replacements []Replacement) string {
	return applyWithin(text, 0, len(text), replacements)
}

func applyWithin(text string, start, end int, replacements []Replacement) string {
	pieces := make([]string, 0, 2*len(replacements)+1)
	for _, r := range replacements {
		pieces = append(pieces, text[start:r.Start], r.Text)
		start = r.End
	}
	return strings.Join(append(pieces, text[start:end]), "")
}

// A mark says what happened to a line, as a patch does.
type mark byte

const (
	same    mark = ' '
	removed mark = '-'
	added   mark = '+'
)

type line struct {
	mark     mark
	text     string // with its LF, if it has one
	old, new int    // how many lines of each text come before it
}

// A Diff is the changed lines of a text, with a few lines around them.
type Diff struct {
	lines    []line
	old, new int // lines of each text so far; in the end, in all
	width    int // of a line number
}

// New returns the difference between text and Apply(text, replacements).
func New(text string, replacements []Replacement) *Diff {
	d := &Diff{}
	done := 0
	for len(replacements) > 0 {
		// Replacements that share a line are compared together.
		start := strings.LastIndexByte(text[:replacements[0].Start], '\n') + 1
		end := lineEnd(text, replacements[0].End)
		n := 1
		for ; n < len(replacements) && replacements[n].Start <= end; n++ {
			if replacements[n].End >= end {
				end = lineEnd(text, replacements[n].End)
			}
		}
		d.addUnchanged(text[done:start])
		d.addCompared(split(text[start:end]), split(applyWithin(text, start, end, replacements[:n])))
		done = end
		replacements = replacements[n:]
	}
	d.addUnchanged(text[done:])
	d.dropFarContext()

	last := max(d.old, d.new)
	if strings.HasSuffix(text, "\n") {
		last++ // editors number the empty line after the last LF
	}
	d.width = len(strconv.Itoa(last))
	return d
}

func lineEnd(text string, offset int) int {
	if i := strings.IndexByte(text[offset:], '\n'); i >= 0 {
		return offset + i + 1
	}
	return len(text)
}

func split(text string) []string { return slices.Collect(strings.Lines(text)) }

func (d *Diff) add(m mark, lines ...string) {
	for _, text := range lines {
		d.lines = append(d.lines, line{m, text, d.old, d.new})
		if m != added {
			d.old++
		}
		if m != removed {
			d.new++
		}
	}
}

// addUnchanged keeps the lines at both ends of text, and only counts the rest.
func (d *Diff) addUnchanged(text string) {
	head, tail := 0, len(text)
	for range contextLines {
		head = lineEnd(text, head)
	}
	for i := 0; i < contextLines && tail > head; i++ {
		tail = strings.LastIndexByte(text[:tail-1], '\n') + 1
	}
	d.add(same, split(text[:head])...)
	skipped := strings.Count(text[head:tail], "\n")
	d.old += skipped
	d.new += skipped
	d.add(same, split(text[tail:])...)
}

func (d *Diff) addCompared(old, new []string) {
	i, j := 0, 0
	for _, run := range commonRuns(old, new) {
		d.add(removed, old[i:run.old]...)
		d.add(added, new[j:run.new]...)
		i, j = run.old+run.length, run.new+run.length
		d.add(same, old[run.old:i]...)
	}
}

func (d *Diff) dropFarContext() {
	var kept []line
	for i, l := range d.lines {
		near := d.lines[max(0, i-contextLines):min(i+contextLines+1, len(d.lines))]
		if slices.ContainsFunc(near, line.changed) {
			kept = append(kept, l)
		}
	}
	d.lines = kept
}

func (l line) changed() bool { return l.mark != same }

// after returns how many lines of each text come up to and including l.
func (l line) after() (old, new int) {
	switch l.mark {
	case added:
		return l.old, l.new + 1
	case removed:
		return l.old + 1, l.new
	}
	return l.old + 1, l.new + 1
}

// FirstChangedLine returns the number, in the new text, of the first line that
// differs, or 0 if none does.
func (d *Diff) FirstChangedLine() int {
	if i := slices.IndexFunc(d.lines, line.changed); i >= 0 {
		return d.lines[i].new + 1
	}
	return 0
}

// Numbered returns the form for people: each line has its mark and number (in
// the new text if it was added), and "..." stands for lines left out.
func (d *Diff) Numbered() string {
	var out []string
	gap := strings.Repeat(" ", d.width+2) + "..."
	shown := 0
	for _, l := range d.lines {
		if l.old > shown {
			out = append(out, gap)
		}
		number := l.old + 1
		if l.mark == added {
			number = l.new + 1
		}
		out = append(out, fmt.Sprintf("%c%*d %s", l.mark, d.width, number, strings.TrimSuffix(l.text, "\n")))
		shown, _ = l.after()
	}
	if shown < d.old {
		out = append(out, gap)
	}
	return strings.Join(out, "\n")
}

// Unified returns the form for patch(1).
func (d *Diff) Unified(path string) string {
	var out strings.Builder
	fmt.Fprintf(&out, "--- %s\n+++ %s\n", path, path)
	for rest := d.lines; len(rest) > 0; {
		n := 1
		old, new := rest[0].after()
		for ; n < len(rest) && rest[n].old == old; n++ {
			old, new = rest[n].after()
		}
		fmt.Fprintf(&out, "@@ -%s +%s @@\n", hunkRange(rest[0].old, old), hunkRange(rest[0].new, new))
		for _, l := range rest[:n] {
			out.WriteByte(byte(l.mark))
			out.WriteString(l.text)
			if !strings.HasSuffix(l.text, "\n") {
				out.WriteString("\n\\ No newline at end of file\n")
			}
		}
		rest = rest[n:]
	}
	return out.String()
}

// hunkRange names the lines after the first before, up to last. An empty range
// is named by the line before it.
func hunkRange(before, last int) string {
	return fmt.Sprintf("%d,%d", min(before+1, last), last-before)
}
