//go:build amd64 || arm64

package sandbox

import (
	"slices"
	"syscall"
	"unsafe"
)

const (
	sysIOURingSetup = 425
	sysOpenat2      = 437
	tiocLinux       = 0x541C
)

// A filter is a piece of a seccomp program. It decides, or runs on to the next piece.
type filter = []syscall.SockFilter

// applySeccomp closes what Landlock and the namespaces leave open.
func (p *plan) applySeccomp() error {
	program := slices.Concat(
		onlyNativeCalls(),
		onCall(syscall.SYS_SOCKET, p.socketFilter()),
		onCall(syscall.SYS_SOCKETPAIR, p.socketPairFilter()),
		// These two type into a terminal.
		onCall(syscall.SYS_IOCTL, slices.Concat(loadArgument(1),
			when(syscall.TIOCSTI, refuse()), when(tiocLinux, refuse()))),
		// A ring makes calls that no filter sees.
		onCall(sysIOURingSetup, fail(syscall.ENOSYS)),
		// The kernel's keyrings hold credentials.
		refuseCalls(syscall.SYS_KEYCTL, syscall.SYS_ADD_KEY, syscall.SYS_REQUEST_KEY),
	)
	if !p.Namespaces {
		program = append(program, sharedSystemFilter()...)
	}
	if !p.Namespaces && p.Landlock < landlockTruncate {
		program = append(program, truncationFilter()...)
	}
	program = append(program, allow()...)

	const setFilter = 1
	const allThreads = 1 | 16 // and an error, not a number, if one cannot be bound
	header := syscall.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	_, _, errno := syscall.Syscall(sysSeccomp, setFilter, p.threadFlag(allThreads), uintptr(unsafe.Pointer(&header)))
	return failure("seccomp", errno)
}

// onlyNativeCalls leaves the number of the call loaded. The 32-bit interfaces
// number their calls differently, and would pass every check.
func onlyNativeCalls() filter {
	const numberOffset, architectureOffset = 0, 4
	const firstX32Call = 0x40000000
	return slices.Concat(
		load(architectureOffset), jump(syscall.BPF_JEQ, architecture, 1, 0), fail(syscall.ENOSYS),
		load(numberOffset), jump(syscall.BPF_JGE, firstX32Call, 0, 1), fail(syscall.ENOSYS),
	)
}

func (p *plan) socketFilter() filter {
	program := loadArgument(0)
	if p.Network || p.Namespaces {
		program = slices.Concat(program, when(syscall.AF_INET, allow()), when(syscall.AF_INET6, allow()))
	}
	// An older Landlock cannot keep a socket from Docker's or ssh-agent's.
	if p.Landlock >= landlockSockets {
		program = append(program, when(syscall.AF_UNIX, allow())...)
	}
	listInterfaces := slices.Concat(loadArgument(2), when(syscall.NETLINK_ROUTE, allow()), refuse())
	return slices.Concat(program, when(syscall.AF_NETLINK, listInterfaces), refuse())
}

// socketPairFilter minds that one of a pair of datagram sockets can send to any path.
func (p *plan) socketPairFilter() filter {
	kinds := allow()
	if p.Landlock < landlockSockets {
		kinds = slices.Concat(loadArgument(1), keepBits(0xf),
			when(syscall.SOCK_STREAM, allow()), when(syscall.SOCK_SEQPACKET, allow()), refuse())
	}
	return slices.Concat(loadArgument(0), when(syscall.AF_UNIX, kinds), refuse())
}

// sharedSystemFilter refuses what reaches other processes by a number or a name.
func sharedSystemFilter() filter {
	onlySelf := slices.Concat(loadArgument(0), when(0, allow()), refuse())
	return slices.Concat(
		onCall(syscall.SYS_PRLIMIT64, onlySelf),
		refuseCalls(
			syscall.SYS_SHMGET, syscall.SYS_SHMAT, syscall.SYS_SHMCTL,
			syscall.SYS_SEMGET, syscall.SYS_SEMOP, syscall.SYS_SEMTIMEDOP, syscall.SYS_SEMCTL,
			syscall.SYS_MSGGET, syscall.SYS_MSGSND, syscall.SYS_MSGRCV, syscall.SYS_MSGCTL,
			syscall.SYS_MQ_OPEN, syscall.SYS_MQ_UNLINK,
		),
	)
}

// truncationFilter refuses the ways to empty a file without opening it for writing.
func truncationFilter() filter {
	checkFlags := func(argument uint32) filter {
		return slices.Concat(loadArgument(argument), keepBits(syscall.O_ACCMODE|syscall.O_TRUNC),
			when(syscall.O_TRUNC, refuse()), when(syscall.O_ACCMODE|syscall.O_TRUNC, refuse()))
	}
	return slices.Concat(
		refuseCalls(syscall.SYS_TRUNCATE),
		onCall(sysOpen, checkFlags(1)),
		onCall(syscall.SYS_OPENAT, checkFlags(2)),
		onCall(sysOpenat2, fail(syscall.ENOSYS)), // its flags are in memory, which a filter cannot read
	)
}

func refuseCalls(numbers ...uint32) filter {
	var program filter
	for _, number := range numbers {
		program = append(program, when(number, refuse())...)
	}
	return program
}

// onCall allows the call unless body decides otherwise.
func onCall(number uint32, body filter) filter { return when(number, slices.Concat(body, allow())) }

// when runs body if the loaded value is the given one. Body must decide.
func when(value uint32, body filter) filter {
	return slices.Concat(jump(syscall.BPF_JEQ, value, 0, uint8(len(body))), body)
}

func jump(test uint16, value uint32, skipIfTrue, skipIfFalse uint8) filter {
	return filter{{Code: syscall.BPF_JMP | test | syscall.BPF_K, K: value, Jt: skipIfTrue, Jf: skipIfFalse}}
}

func load(offset uint32) filter {
	return filter{{Code: syscall.BPF_LD | syscall.BPF_W | syscall.BPF_ABS, K: offset}}
}

// loadArgument loads the low half, which is all that the kernel reads of an int.
func loadArgument(index uint32) filter { return load(16 + 8*index) }

func keepBits(mask uint32) filter {
	return filter{{Code: syscall.BPF_ALU | syscall.BPF_AND | syscall.BPF_K, K: mask}}
}

func decide(verdict uint32) filter {
	return filter{{Code: syscall.BPF_RET | syscall.BPF_K, K: verdict}}
}

func allow() filter                   { return decide(0x7fff0000) }
func fail(errno syscall.Errno) filter { return decide(0x00050000 | uint32(errno)) }
func refuse() filter                  { return fail(syscall.EPERM) }
