// Package median finds the middle of some numbers.
package median

import "slices"

// Of returns the median of one or more numbers.
func Of(numbers []float64) float64 {
	sorted := slices.Sorted(slices.Values(numbers))
	middle := len(sorted) / 2
	return sorted[middle]
}
