// Package parallel spreads work over the cores and keeps its results in order. It also keeps
// tau on a single core while it has no such work.
package parallel

import (
	"iter"
	"sync"
)

// InOrder runs work on each item, on every core, and yields the results in the
// order of the items. At most ahead results wait for their turn. items is read,
// and the results are yielded, on the caller's goroutine. When the loop over
// them ends, no work is still running.
func InOrder[Item, Result any](items iter.Seq[Item], ahead int, work func(Item) Result) iter.Seq[Result] {
	type task struct {
		item   Item
		result chan Result
	}
	return func(yield func(Result) bool) {
		n, done := OnAllCores()
		defer done()
		tasks := make(chan task, ahead)
		var workers sync.WaitGroup
		for range n {
			workers.Go(func() {
				for t := range tasks {
					t.result <- work(t.item)
				}
			})
		}
		defer func() {
			close(tasks)
			for range tasks { // nobody wants those that have not begun
			}
			workers.Wait()
		}()

		var waiting []chan Result
		for item := range items {
			t := task{item, make(chan Result, 1)}
			tasks <- t
			waiting = append(waiting, t.result)
			for len(waiting) > 0 && (len(waiting) >= ahead || len(waiting[0]) > 0) {
				if !yield(<-waiting[0]) {
					return
				}
				waiting = waiting[1:]
			}
		}
		for _, result := range waiting {
			if !yield(<-result) {
				return
			}
		}
	}
}
