//go:build amd64 || arm64

package sandbox

import (
	"os"
	"syscall"
	"unsafe"
)

// openWithoutLinks fails if any part of path is a link.
func openWithoutLinks(path string, flags int, perm os.FileMode) (*os.File, error) {
	const noSymlinks = 0x04
	name, err := syscall.BytePtrFromString(path)
	if err != nil {
		return nil, err
	}
	how := struct{ flags, mode, resolve uint64 }{uint64(flags | syscall.O_CLOEXEC), uint64(perm), noSymlinks}
	fd, _, errno := syscall.Syscall6(sysOpenat2, atCwd, uintptr(unsafe.Pointer(name)),
		uintptr(unsafe.Pointer(&how)), unsafe.Sizeof(how), 0, 0)
	if errno != 0 {
		return nil, errno
	}
	return os.NewFile(fd, path), nil
}
