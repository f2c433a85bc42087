package parallel

import (
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
)

func TestInOrder(t *testing.T) {
	const ahead = 8
	items := make([]int, 1000)
	for i := range items {
		items[i] = i
	}
	var begun atomic.Int32
	same := func(n int) int {
		begun.Add(1)
		return n
	}
	if got := slices.Collect(InOrder(slices.Values(items), ahead, same)); !slices.Equal(got, items) {
		t.Errorf("got %v", got)
	}
	begun.Store(0)
	for range InOrder(slices.Values(items), ahead, same) {
		break
	}
	if begun.Load() > ahead {
		t.Errorf("%d items were worked on for one result", begun.Load())
	}
}

func TestSerialWorkUsesOneCoreExceptInParallelParts(t *testing.T) {
	all := runtime.GOMAXPROCS(0)
	if all == 1 {
		t.Skip("there is only one core")
	}
	endFirst := OnOneCore()
	endSecond := OnOneCore()
	seen := []int{runtime.GOMAXPROCS(0)}
	for cores := range InOrder(slices.Values([]int{0}), 1, runtime.GOMAXPROCS) {
		seen = append(seen, cores)
	}
	endFirst()
	seen = append(seen, runtime.GOMAXPROCS(0))
	endSecond()
	seen = append(seen, runtime.GOMAXPROCS(0))
	if want := []int{1, all, 1, all}; !slices.Equal(seen, want) {
		t.Errorf("the numbers of cores were %v, and should be %v", seen, want)
	}
}
