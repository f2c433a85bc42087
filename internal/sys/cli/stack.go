package cli

import "runtime"

// GrowStack enlarges the calling goroutine's stack in one step, for a goroutine that is about to go deep
// during start-up. Left alone, Go would double the stack several times and look up every frame on it
// each time, which maps most of a megabyte of the executable's tables into memory.
//
//go:noinline
func GrowStack() {
	var frame [20 << 10]byte
	runtime.KeepAlive(&frame)
}
