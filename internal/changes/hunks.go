package changes

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tau/internal/text/diff"
)

const (
	contextLines = 3
	noNewline    = "\\ No newline at end of file\n"
)

// The marks of a line are those of a patch, and one more.
const (
	same    = ' '
	removed = '-'
	added   = '+'
	unknown = '?' // stands for unchanged lines whose text no patch shows
)

// A line is one step on the way from the top of an old text to a new one.
type line struct {
	mark  byte
	text  string // with its LF, if it has one
	count int    // of unknown lines
}

func (l line) isChange() bool { return l.mark == added || l.mark == removed }

// Compare returns the unified hunks that turn old into new.
func Compare(old, new []byte) string {
	return formatHunks(compareLines(splitLines(string(old)), splitLines(string(new))))
}

func splitLines(text string) []string { return slices.Collect(strings.Lines(text)) }

func compareLines(old, new []string) (lines []line) {
	for mark, text := range diff.Lines(old, new) {
		lines = append(lines, line{mark: mark, text: text})
	}
	return lines
}

// formatHunks writes the changed lines with the known lines around them.
func formatHunks(lines []line) string {
	shown := make([]bool, len(lines))
	for i, l := range lines {
		if !l.isChange() {
			continue
		}
		shown[i] = true
		for j := i - 1; j >= max(0, i-contextLines) && lines[j].mark == same; j-- {
			shown[j] = true
		}
		for j := i + 1; j < len(lines) && j <= i+contextLines && lines[j].mark == same; j++ {
			shown[j] = true
		}
	}
	var out strings.Builder
	var old, new int // lines of each text so far
	for start := 0; start < len(lines); {
		end := start + 1
		for end < len(lines) && shown[end] == shown[start] {
			end++
		}
		oldCount, newCount := countSides(lines[start:end])
		if shown[start] {
			fmt.Fprintf(&out, "@@ -%s +%s @@\n", hunkRange(old, oldCount), hunkRange(new, newCount))
			writeLines(&out, lines[start:end])
		}
		old += oldCount
		new += newCount
		start = end
	}
	return out.String()
}

func countSides(lines []line) (old, new int) {
	for _, l := range lines {
		n := max(l.count, 1)
		if l.mark != added {
			old += n
		}
		if l.mark != removed {
			new += n
		}
	}
	return old, new
}

// hunkRange names count lines. An empty range is named by the line before it.
func hunkRange(before, count int) string {
	switch count {
	case 0:
		return fmt.Sprintf("%d,0", before)
	case 1:
		return strconv.Itoa(before + 1)
	}
	return fmt.Sprintf("%d,%d", before+1, count)
}

func writeLines(out *strings.Builder, lines []line) {
	for _, l := range lines {
		out.WriteByte(l.mark)
		out.WriteString(l.text)
		if !strings.HasSuffix(l.text, "\n") {
			out.WriteString("\n" + noNewline)
		}
	}
}

// parseHunks is the reverse of formatHunks. It reports false for anything else.
func parseHunks(patch string) (lines []line, ok bool) {
	old := 0 // lines of the old text so far
	inHunk := false
	for text := range strings.Lines(patch) {
		switch mark := text[0]; {
		case mark == '@':
			before, ok := parseHunkHeader(text)
			if !ok || before < old {
				return nil, false
			}
			if before > old {
				lines = append(lines, line{mark: unknown, count: before - old})
			}
			old = before
			inHunk = true
		case mark == '\\' && len(lines) > 0:
			last := &lines[len(lines)-1]
			last.text = strings.TrimSuffix(last.text, "\n")
		case inHunk && (mark == same || mark == removed):
			lines = append(lines, line{mark: mark, text: text[1:]})
			old++
		case inHunk && mark == added:
			lines = append(lines, line{mark: mark, text: text[1:]})
		default:
			return nil, false
		}
	}
	return lines, true
}

// parseHunkHeader returns how many old lines come before a hunk.
func parseHunkHeader(header string) (before int, ok bool) {
	old, _, _ := strings.Cut(strings.TrimPrefix(header, "@@ -"), " ")
	start, count, _ := strings.Cut(old, ",")
	before, err := strconv.Atoi(start)
	if count != "0" {
		before--
	}
	return before, err == nil && 0 <= before && before <= 1<<30
}

// applyPatch reports false unless the patch fits text exactly where it says.
func applyPatch(text, patch string, reverse bool) (string, bool) {
	lines, ok := parseHunks(patch)
	if !ok {
		return "", false
	}
	var inserted byte = added
	if reverse {
		inserted = removed
	}
	var out strings.Builder
	out.Grow(len(text))
	for _, l := range lines {
		switch l.mark {
		case unknown:
			end, ok := skipLines(text, l.count)
			if !ok {
				return "", false
			}
			out.WriteString(text[:end])
			text = text[end:]
		case inserted:
			out.WriteString(l.text)
		default:
			text, ok = strings.CutPrefix(text, l.text)
			if !ok {
				return "", false
			}
			if l.mark == same {
				out.WriteString(l.text)
			}
		}
	}
	out.WriteString(text)
	return out.String(), true
}

// skipLines returns the offset after the first n lines of text.
func skipLines(text string, n int) (offset int, ok bool) {
	for range n {
		i := strings.IndexByte(text[offset:], '\n')
		if i < 0 {
			return 0, false
		}
		offset += i + 1
	}
	return offset, true
}

// countChanges counts the added and removed lines of hunks.
func countChanges(hunks string) (plus, minus int) {
	return strings.Count(hunks, "\n+"), strings.Count(hunks, "\n-")
}
