package diff

import "iter"

// Lines yields every line of old and new in the order of a patch, each with its
// mark: ' ' if both have it, '-' if only old does, and '+' if only new does.
func Lines(old, new []string) iter.Seq2[byte, string] {
	return func(yield func(byte, string) bool) {
		var d Diff
		d.addCompared(old, new)
		for _, l := range d.lines {
			if !yield(byte(l.mark), l.text) {
				return
			}
		}
	}
}

// Origins returns, for each item of after, the index of the item of before that
// it was kept from, or -1 if it is new.
func Origins(before, after []string) []int {
	origins := make([]int, len(after))
	for i := range origins {
		origins[i] = -1
	}
	for _, r := range commonRuns(before, after) {
		for i := range r.length {
			origins[r.new+i] = r.old + i
		}
	}
	return origins
}
