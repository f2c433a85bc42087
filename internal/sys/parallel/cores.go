package parallel

import (
	"runtime"
	"sync"
)

// cores decides how many cores Go may use: one while only serial work is under way, and otherwise all.
var cores struct {
	sync.Mutex
	all              int // what the process started with
	serial, parallel int // pieces of work under way
}

// OnOneCore keeps the process on one core until done is called, except for work under [OnAllCores].
//
// It is for work that goes one step at a time but is handed from goroutine to goroutine, as an agent's
// run is. With a second core, Go wakes a thread at each handoff, which costs a fifth of a run's CPU time
// and gains nothing.
func OnOneCore() (done func()) {
	count(&cores.serial, 1)
	return func() { count(&cores.serial, -1) }
}

// OnAllCores gives the process all of its n cores until done is called.
func OnAllCores() (n int, done func()) {
	return count(&cores.parallel, 1), func() { count(&cores.parallel, -1) }
}

// count changes one of the counts of work, and returns how many cores Go may now use.
func count(work *int, change int) int {
	cores.Lock()
	defer cores.Unlock()
	if cores.all == 0 {
		cores.all = runtime.GOMAXPROCS(0)
	}
	*work += change
	n := cores.all
	if cores.serial > 0 && cores.parallel == 0 {
		n = 1
	}
	runtime.GOMAXPROCS(n)
	return n
}
