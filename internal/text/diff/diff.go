// Package diff compares texts line by line, and reads, writes and applies the
// result. It is the one home of a diff: the edit tool, the change tracker, the
// terminal and the exported page all use its [Line].
//
// This file builds diffs, unified.go and numbered.go hold the two text formats,
// and words.go finds the changed words within a line.
package diff

import (
	"slices"
	"strconv"
	"strings"
)

// How many unchanged lines are shown on each side of a change.
const (
	gitContext  = 3
	editContext = 4 // as in the results of Pi's edit tool
)

// A Mark says what happened to a line, with the sign that a patch uses.
type Mark byte

const (
	Same    Mark = ' '
	Removed Mark = '-'
	Added   Mark = '+'
)

// A Line is one line of a diff. A diff may leave unchanged lines out, which
// shows as a jump in Old and New.
type Line struct {
	Mark     Mark
	Text     string // with its LF, if it has one
	Old, New int    // how many lines of each text come before it
}

// Changed reports whether the line was added or removed.
func (l Line) Changed() bool { return l.Mark != Same }

// Next returns Old and New of the line that directly follows l.
func (l Line) Next() (old, new int) {
	switch l.Mark {
	case Added:
		return l.Old, l.New + 1
	case Removed:
		return l.Old + 1, l.New
	}
	return l.Old + 1, l.New + 1
}

// Hunks splits lines wherever some are left out between them.
func Hunks(lines []Line) (hunks [][]Line) {
	start := 0
	for i, l := range lines {
		if old, _ := l.Next(); i+1 == len(lines) || lines[i+1].Old != old {
			hunks = append(hunks, lines[start:i+1])
			start = i + 1
		}
	}
	return hunks
}

// Count returns how many of the lines were added and removed.
func Count(lines []Line) (added, removed int) {
	for _, l := range lines {
		switch l.Mark {
		case Added:
			added++
		case Removed:
			removed++
		}
	}
	return added, removed
}

// Split returns the lines of text, each with its LF.
func Split(text string) []string {
	return slices.AppendSeq(make([]string, 0, strings.Count(text, "\n")+1), strings.Lines(text))
}

// Compare returns the lines that differ between two texts, with git's amount of context.
func Compare(old, new string) []Line {
	var b Builder
	b.Compare(Split(old), Split(new))
	return b.Lines()
}

// Distance returns how many lines [Compare] would remove and add, in much less memory.
func Distance(old, new string) int {
	a, b := Split(old), Split(new)
	return len(a) + len(b) - 2*linesIn(commonRuns(a, b))
}

// A Builder assembles a diff from top to bottom, and numbers its lines.
type Builder struct {
	lines    []Line
	old, new int // lines of each text so far
}

// Add appends lines with one mark.
func (b *Builder) Add(mark Mark, texts ...string) {
	for _, text := range texts {
		line := Line{mark, text, b.old, b.new}
		b.lines = append(b.lines, line)
		b.old, b.new = line.Next()
	}
}

// Skip leaves out n unchanged lines.
func (b *Builder) Skip(n int) {
	b.old += n
	b.new += n
}

// Compare appends the steps that turn the old lines into the new ones.
func (b *Builder) Compare(old, new []string) {
	runs := commonRuns(old, new)
	b.lines = slices.Grow(b.lines, len(old)+len(new)-linesIn(runs)) // growing by steps would take several times the memory
	i, j := 0, 0
	for _, run := range runs {
		b.Add(Removed, old[i:run.old]...)
		b.Add(Added, new[j:run.new]...)
		i, j = run.old+run.length, run.new+run.length
		b.Add(Same, old[run.old:i]...)
	}
}

// Lines returns the changed lines, with git's amount of context.
func (b *Builder) Lines() []Line { return b.withContext(gitContext) }

// withContext drops the lines that are far from any change. It works in place, since a file
// can have millions of lines.
func (b *Builder) withContext(context int) []Line {
	kept := b.lines[:0]
	for _, hunk := range Hunks(b.lines) {
		lastChange := -context - 1
		for i, l := range hunk {
			if l.Changed() {
				lastChange = i
			}
			ahead := hunk[i:min(i+context+1, len(hunk))]
			if i-lastChange <= context || slices.ContainsFunc(ahead, Line.Changed) {
				kept = append(kept, l)
			}
		}
	}
	if len(kept) < cap(kept)/2 {
		kept = append([]Line(nil), kept...) // so that a small diff does not hold on to the whole text's lines
	}
	b.lines = kept
	return kept
}

// A Replacement puts Text in place of the bytes from Start up to End.
type Replacement struct {
	Start, End int
	Text       string
}

// Apply returns text with the replacements, which must be in order and must not overlap.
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

// A Diff is what an edit did to a text, for the edit's result.
type Diff struct {
	lines    []Line
	oldTotal int // lines in the old text
	width    int // of a line number
}

// New returns the difference between text and Apply(text, replacements). Its
// work and memory grow with the size of the change, not of the text.
func New(text string, replacements []Replacement) *Diff {
	var b Builder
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
		b.addUnchanged(text[done:start])
		b.Compare(Split(text[start:end]), Split(applyWithin(text, start, end, replacements[:n])))
		done = end
		replacements = replacements[n:]
	}
	b.addUnchanged(text[done:])

	last := max(b.old, b.new)
	if strings.HasSuffix(text, "\n") {
		last++ // editors number the empty line after the last LF
	}
	return &Diff{lines: b.withContext(editContext), oldTotal: b.old, width: len(strconv.Itoa(last))}
}

func lineEnd(text string, offset int) int {
	if i := strings.IndexByte(text[offset:], '\n'); i >= 0 {
		return offset + i + 1
	}
	return len(text)
}

// addUnchanged keeps the lines at both ends of text, and only counts the rest.
func (b *Builder) addUnchanged(text string) {
	head, tail := 0, len(text)
	for range editContext {
		head = lineEnd(text, head)
	}
	for i := 0; i < editContext && tail > head; i++ {
		tail = strings.LastIndexByte(text[:tail-1], '\n') + 1
	}
	b.Add(Same, Split(text[:head])...)
	b.Skip(strings.Count(text[head:tail], "\n"))
	b.Add(Same, Split(text[tail:])...)
}

// FirstChangedLine returns the number, in the new text, of the first line that
// differs, or 0 if none does.
func (d *Diff) FirstChangedLine() int {
	if i := slices.IndexFunc(d.lines, Line.Changed); i >= 0 {
		return d.lines[i].New + 1
	}
	return 0
}
