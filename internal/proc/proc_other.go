//go:build !linux

package proc

// Only Linux can tie a group's life to ours, or list a session cheaply.

func tie(group int) (untie func()) { return func() {} }

func killSession(session int) {}
