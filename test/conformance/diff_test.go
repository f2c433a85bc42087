package conformance

import (
	"fmt"
	"strings"
)

// diff shows the records that differ. Where one record replaces another of its
// type, only the part that differs is shown.
func diff(want, got string) string {
	a, b := strings.Split(want, "\n"), strings.Split(got, "\n")
	// score[i][j] is the best alignment of a[i:] with b[j:].
	score := make([][]int, len(a)+1)
	for i := range score {
		score[i] = make([]int, len(b)+1)
	}
	for i := len(a) - 1; i >= 0; i-- {
		for j := len(b) - 1; j >= 0; j-- {
			score[i][j] = max(score[i+1][j], score[i][j+1], score[i+1][j+1]+likeness(a[i], b[j]))
		}
	}
	var out strings.Builder
	for i, j := 0, 0; i < len(a) || j < len(b); {
		switch {
		case i < len(a) && j < len(b) && likeness(a[i], b[j]) > 0 && score[i][j] == score[i+1][j+1]+likeness(a[i], b[j]):
			if a[i] != b[j] {
				x, y := trimCommon(a[i], b[j])
				fmt.Fprintf(&out, "%4d ~ %s\n     -     %.400s\n     +     %.400s\n", i+1, head(a[i]), x, y)
			}
			i, j = i+1, j+1
		case j == len(b) || i < len(a) && score[i][j] == score[i+1][j]:
			fmt.Fprintf(&out, "%4d - %.400s\n", i+1, a[i])
			i++
		default:
			fmt.Fprintf(&out, "%4d + %.400s\n", i+1, b[j])
			j++
		}
	}
	return out.String()
}

func likeness(a, b string) int {
	switch {
	case a == b:
		return 2
	case head(a) == head(b):
		return 1
	}
	return 0
}

// head returns a line up to the end of its first member, which is its type.
func head(line string) string {
	head, _, _ := strings.Cut(line, ",")
	return head
}

// trimCommon drops the members that two lines begin and end with, but for a little context.
func trimCommon(a, b string) (string, string) {
	x, y := strings.SplitAfter(a, ","), strings.SplitAfter(b, ",")
	for len(x) > 2 && len(y) > 2 && x[0] == y[0] && x[1] == y[1] {
		x, y = x[1:], y[1:]
	}
	for len(x) > 1 && len(y) > 1 && x[len(x)-1] == y[len(y)-1] {
		x, y = x[:len(x)-1], y[:len(y)-1]
	}
	return "…" + strings.Join(x, "") + "…", "…" + strings.Join(y, "") + "…"
}
