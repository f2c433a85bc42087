package diff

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
