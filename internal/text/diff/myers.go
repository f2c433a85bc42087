package diff

import "slices"

// maxDistance bounds the search, whose memory is quadratic in the number of
// changed lines. A bigger change shows as all removed and then all added.
const maxDistance = 1000

// A run is a stretch of equal lines, and where it starts in each text.
type run struct{ old, new, length int }

func linesIn(runs []run) (count int) {
	for _, r := range runs {
		count += r.length
	}
	return count
}

// Origins returns, for each item of after, the index of the item of before that
// it was kept from, or -1 if it is new.
func Origins(before, after []string) []int {
	origins := slices.Repeat([]int{-1}, len(after))
	for _, r := range commonRuns(before, after) {
		for i := range r.length {
			origins[r.new+i] = r.old + i
		}
	}
	return origins
}

// commonRuns returns, in order, the lines that a and b share. The last run
// reaches the end of both, and any run may be empty.
func commonRuns(a, b []string) []run {
	prefix, suffix := 0, 0
	for prefix < min(len(a), len(b)) && a[prefix] == b[prefix] {
		prefix++
	}
	for prefix+suffix < min(len(a), len(b)) && a[len(a)-1-suffix] == b[len(b)-1-suffix] {
		suffix++
	}
	runs := []run{{0, 0, prefix}}
	for _, r := range myers(a[prefix:len(a)-suffix], b[prefix:len(b)-suffix]) {
		runs = append(runs, run{prefix + r.old, prefix + r.new, r.length})
	}
	return append(runs, run{len(a) - suffix, len(b) - suffix, suffix})
}

// myers finds a longest common subsequence by Myers's O(ND) algorithm.
// reach[d][i] is how far into a one gets with d changes, i of them removals.
func myers(a, b []string) []run {
	var reach [][]int
	for d := 0; d <= maxDistance; d++ {
		reach = append(reach, make([]int, d+1))
		for i := range d + 1 {
			x, _ := step(reach, d, i)
			y := x - (2*i - d)
			for x < len(a) && y < len(b) && a[x] == b[y] {
				x++
				y++
			}
			reach[d][i] = x
			if x >= len(a) && y >= len(b) {
				return backtrack(reach, i)
			}
		}
	}
	return nil
}

// step makes change number d, adding or removing a line, whichever gets further.
// It returns the place in a, and the index in reach[d-1] that it came from.
func step(reach [][]int, d, i int) (x, from int) {
	switch {
	case d == 0:
		return 0, 0
	case i == 0 || i < d && reach[d-1][i-1] < reach[d-1][i]:
		return reach[d-1][i], i
	}
	return reach[d-1][i-1] + 1, i - 1
}

func backtrack(reach [][]int, i int) []run {
	var runs []run
	for d := len(reach) - 1; d >= 0; d-- {
		x, from := step(reach, d, i)
		if length := reach[d][i] - x; length > 0 {
			runs = append(runs, run{x, x - (2*i - d), length})
		}
		i = from
	}
	slices.Reverse(runs)
	return runs
}
