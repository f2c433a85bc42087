package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tau/internal/terminal/screen"
	"tau/internal/text/diff"
	"tau/internal/text/format"
)

// diffRows draws a diff. The first span of each row is the line's sign and number. Where lines were rewritten, the
// words that changed stand out. Carriage returns are shown unless every line ends in one.
func diffRows(lines []diff.Line) (rows []screen.Line) {
	ending := "\r\n"
	digits := 0
	for _, line := range lines {
		if strings.HasSuffix(line.Text, "\n") && !strings.HasSuffix(line.Text, "\r\n") {
			ending = "\n"
		}
		digits = max(digits, len(strconv.Itoa(lineNumber(line))))
	}
	visible := func(line diff.Line) string { return format.Visible(strings.TrimSuffix(line.Text, ending)) }
	for i, hunk := range diff.Hunks(lines) {
		if i > 0 {
			rows = append(rows, spaces(digits).Add(screen.Dim, "⋮"))
		}
		partners := diff.Partners(hunk)
		for j, line := range hunk {
			style := patchStyle(byte(line.Mark))
			text := visible(line)
			var from, to int
			if partners[j] >= 0 {
				from, to = diff.ChangedWords(text, visible(hunk[partners[j]]))
			}
			row := screen.Text(style, fmt.Sprintf("%c%*d ", line.Mark, digits, lineNumber(line)))
			row = row.Add(style, text[:from]).Add(style|screen.Inverse, text[from:to]).Add(style, text[to:])
			if line.Changed() && !strings.HasSuffix(line.Text, "\n") {
				row = row.Add(screen.Dim|screen.Italic, " (no line break)")
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// lineNumber counts an added line in the new text, and any other in the old one.
func lineNumber(line diff.Line) int {
	if line.Mark == diff.Added {
		return line.New + 1
	}
	return line.Old + 1
}

// shortenDiff returns the first limit of a diff's lines. If the second half of those has no added line, as in a
// rewrite, that half is taken from where the next added lines are.
func shortenDiff(lines []diff.Line, limit int) []diff.Line {
	if len(lines) <= limit {
		return lines
	}
	head := lines[:limit/2]
	rest := lines[limit/2:]
	room := limit - len(head)
	if added := slices.IndexFunc(rest, func(line diff.Line) bool { return line.Mark == diff.Added }); added >= room {
		rest = rest[min(added, len(rest)-room):]
	}
	return slices.Concat(head, rest[:room])
}

// diffSize returns a note such as " · +3 -1", to follow a title.
func diffSize(lines []diff.Line) string {
	added, removed := diff.Count(lines)
	return fmt.Sprintf(" · +%d -%d", added, removed)
}

// Patch returns a heading and at most limit lines of one file's git patch, and how many it left out.
// The lines are not indented or wrapped, so that they can be copied.
func Patch(path string, facts []string, patch string, limit int) (lines []screen.Line, hidden int) {
	heading := screen.Text(screen.Bold, Visible(path)).Add(screen.Dim, " · "+strings.Join(facts, " · "))
	lines = []screen.Line{heading}
	inHunks := false
	for line := range strings.Lines(patch) {
		inHunks = inHunks && !strings.HasPrefix(line, "diff --git ") || strings.HasPrefix(line, "@@")
		isMode := strings.HasPrefix(line, "old mode ") || strings.HasPrefix(line, "new mode ")
		switch {
		case !inHunks && !isMode: // the heading says the rest of git's header, and binary data is not for reading
		case len(lines) > limit:
			hidden++
		default:
			lines = append(lines, screen.Text(patchStyle(line[0]), strings.TrimSuffix(Visible(line), "\n")))
		}
	}
	return lines, hidden
}

func patchStyle(sign byte) screen.Style {
	switch sign {
	case '+':
		return screen.Green
	case '-':
		return screen.Red
	case '@':
		return screen.Cyan
	}
	return screen.Dim
}
