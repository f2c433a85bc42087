package screen

import (
	"os"
	"syscall"
	"unsafe"
)

// keepOrdinaryOutput takes back the part of raw mode that drawing has no need
// of, so that what others write meanwhile, such as a crash report, is readable.
func keepOrdinaryOutput(tty *os.File) {
	var modes syscall.Termios
	if _, _, failure := syscall.Syscall(syscall.SYS_IOCTL, tty.Fd(), getModes, uintptr(unsafe.Pointer(&modes))); failure == 0 {
		modes.Oflag |= syscall.OPOST
		syscall.Syscall(syscall.SYS_IOCTL, tty.Fd(), setModes, uintptr(unsafe.Pointer(&modes)))
	}
}
