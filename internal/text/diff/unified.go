package diff

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxLineNumber keeps a number from a damaged diff from overflowing.
const maxLineNumber = 1 << 30

// Format returns lines as the hunks of a unified diff, exactly as git writes them.
func Format(lines []Line) string { return format(lines, true) }

// Unified returns a patch of the file at path, exactly as Pi's edit tool writes it.
func (d *Diff) Unified(path string) string {
	return "--- " + path + "\n+++ " + path + "\n" + format(d.lines, false)
}

func format(lines []Line, omitCountOfOne bool) string {
	// An empty range is named by the line before it.
	span := func(before, last int) string {
		if omitCountOfOne && last == before+1 {
			return strconv.Itoa(last)
		}
		return fmt.Sprintf("%d,%d", min(before+1, last), last-before)
	}
	var out strings.Builder
	for _, hunk := range Hunks(lines) {
		old, new := hunk[len(hunk)-1].Next()
		fmt.Fprintf(&out, "@@ -%s +%s @@\n", span(hunk[0].Old, old), span(hunk[0].New, new))
		for _, l := range hunk {
			out.WriteByte(byte(l.Mark))
			out.WriteString(l.Text)
			if !strings.HasSuffix(l.Text, "\n") {
				out.WriteString("\n\\ No newline at end of file\n")
			}
		}
	}
	return out.String()
}

// Parse reads the unified hunks of one file, and skips any header before them.
// It reports false if a line is no part of a hunk, and still returns the others.
func Parse(patch string) (lines []Line, ok bool) {
	var b Builder
	b.lines = slices.Grow(b.lines, strings.Count(patch, "\n"))
	ok = true
	inHunk := false
	for text := range strings.Lines(patch) {
		switch mark := Mark(text[0]); {
		case mark == '@':
			oldRange, newRange, _ := strings.Cut(strings.TrimPrefix(text, "@@ -"), " +")
			b.old = linesBefore(oldRange)
			b.new = linesBefore(newRange)
			inHunk = b.old >= 0 && b.new >= 0
			ok = ok && inHunk
		case !inHunk:
		case mark == Same || mark == Removed || mark == Added:
			b.Add(mark, text[1:])
		case mark == '\\' && len(b.lines) > 0:
			last := &b.lines[len(b.lines)-1]
			last.Text = strings.TrimSuffix(last.Text, "\n")
		default:
			ok = false
		}
	}
	return b.lines, ok && (inHunk || patch == "")
}

// linesBefore reads a range of a hunk's header, such as "12,3", and returns -1 if it is malformed.
func linesBefore(text string) int {
	text, _, _ = strings.Cut(text, " ")
	start, count, _ := strings.Cut(text, ",")
	n, err := strconv.Atoi(start)
	switch {
	case err != nil || n > maxLineNumber:
		return -1
	case count == "0":
		return n
	}
	return n - 1
}

// Patch applies unified hunks to text, or with reverse takes them back. It
// reports false unless every hunk fits exactly where it says.
func Patch(text, patch string, reverse bool) (string, bool) {
	lines, ok := Parse(patch)
	if !ok {
		return "", false
	}
	inserted := Added
	if reverse {
		inserted = Removed
	}
	var out strings.Builder
	out.Grow(len(text))
	next := 0 // Old of the line that text starts with
	for _, l := range lines {
		skipped := 0
		for ; next < l.Old && skipped < len(text); next++ {
			skipped = lineEnd(text, skipped)
		}
		out.WriteString(text[:skipped])
		text = text[skipped:]
		if l.Mark != inserted {
			text, ok = strings.CutPrefix(text, l.Text)
		}
		if !ok || next != l.Old {
			return "", false
		}
		if l.Mark == inserted || l.Mark == Same {
			out.WriteString(l.Text)
		}
		next, _ = l.Next()
	}
	out.WriteString(text)
	return out.String(), true
}
