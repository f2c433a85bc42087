//go:build amd64 || arm64

package sandbox

import (
	"os"
	"slices"
	"syscall"
	"unsafe"
)

const (
	sysIOURingSetup = 425
	sysOpenat2      = 437
	tiocLinux       = 0x541C
	newListener     = 8 // SECCOMP_FILTER_FLAG_NEW_LISTENER
)

// A filter is a piece of a seccomp program. It decides, or runs on to the next piece.
type filter = []syscall.SockFilter

// applySeccomp installs the filter, with a supervisor where one is needed and possible.
func (c *child) applySeccomp() error {
	var diag *os.File
	if c.Landlock < landlockSockets {
		c.NoUnixSockets = c.noSupervision
	}
	if c.supervisesSockets() {
		var err error
		diag, err = openSocketDiag()
		if err != nil {
			c.NoUnixSockets = err.Error()
		}
	}
	supervised := c.supervisesSockets() || os.Geteuid() == 0 || c.SharedGit != ""
	listener, err := c.installFilter(supervised)
	if err != nil && supervised { // a process can have one supervisor, and a container may be using it
		if c.supervisesSockets() {
			c.NoUnixSockets = err.Error()
		}
		listener, err = c.installFilter(false)
	}
	h := &c.handover
	h.NoUnixSockets = c.NoUnixSockets
	if listener != nil {
		h.files = append(h.files, listener)
	}
	if c.supervisesSockets() {
		h.files = append(h.files, diag)
	}
	return err
}

func (p *plan) supervisesSockets() bool { return p.Landlock < landlockSockets && p.NoUnixSockets == "" }

// installFilter returns the listener for the supervisor, or nil if there is to be none.
func (c *child) installFilter(supervised bool) (*os.File, error) {
	const (
		setFilter    = 1
		allThreads   = 1 | 16 // and an error, not a number, if one cannot be bound
		waitKillable = 32     // Linux 5.19: a signal does not restart a call that is being answered
	)
	flags := c.threadFlag(allThreads)
	if supervised {
		flags |= newListener
	}
	if supervised && c.Landlock >= landlockRefer {
		flags |= waitKillable
	}
	program := c.seccompProgram(supervised)
	header := syscall.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	fd, _, errno := syscall.Syscall(sysSeccomp, setFilter, flags, uintptr(unsafe.Pointer(&header)))
	if errno != 0 || !supervised {
		return nil, failure("seccomp", errno)
	}
	return os.NewFile(fd, "seccomp"), nil
}

// seccompProgram closes what Landlock and the namespaces leave open.
func (p *plan) seccompProgram(supervised bool) filter {
	program := slices.Concat(
		onlyNativeCalls(),
		onCall(syscall.SYS_SOCKET, p.socketFilter()),
		onCall(syscall.SYS_SOCKETPAIR, slices.Concat(loadArgument(0), when(syscall.AF_UNIX, p.unixSocketKinds()), refuse())),
		// These two type into a terminal.
		onCall(syscall.SYS_IOCTL, slices.Concat(loadArgument(1),
			when(syscall.TIOCSTI, refuse()), when(tiocLinux, refuse()))),
		// A ring makes calls that no filter sees.
		onCall(sysIOURingSetup, fail(syscall.ENOSYS)),
		// The kernel's keyrings hold credentials.
		refuseCalls(syscall.SYS_KEYCTL, syscall.SYS_ADD_KEY, syscall.SYS_REQUEST_KEY),
	)
	if p.supervisesSockets() {
		program = slices.Concat(program, when(syscall.SYS_CONNECT, askSupervisor()), when(syscall.SYS_LISTEN, askSupervisor()))
	}
	if supervised && os.Geteuid() == 0 {
		program = append(program, chownFilter(askSupervisor())...)
	}
	if supervised && p.SharedGit != "" {
		program = slices.Concat(program, when(sysRename, askSupervisor()), when(syscall.SYS_RENAMEAT, askSupervisor()))
	}
	// In a user namespace the ids of others are invalid, where programs expect them to be forbidden.
	if p.Namespaces {
		program = slices.Concat(program, chownFilter(refuse()), setIDFilter())
	}
	if supervised { // after tau's death, a command could otherwise become its own supervisor
		program = append(program, onCall(sysSeccomp, slices.Concat(loadArgument(1), keepBits(newListener),
			when(newListener, fail(syscall.EBUSY))))...)
	}
	if !p.Namespaces {
		program = append(program, sharedSystemFilter()...)
	}
	if !p.Namespaces && p.Landlock < landlockTruncate {
		program = append(program, truncationFilter()...)
	}
	return append(program, allow()...)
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
	if p.NoUnixSockets == "" {
		program = append(program, when(syscall.AF_UNIX, p.unixSocketKinds())...)
	}
	listInterfaces := slices.Concat(loadArgument(2), when(syscall.NETLINK_ROUTE, allow()), refuse())
	return slices.Concat(program, when(syscall.AF_NETLINK, listInterfaces), refuse())
}

// unixSocketKinds refuses datagram sockets before Linux 7.1. One of those can send
// to any path without a call to connect, which is all that the supervisor sees.
func (p *plan) unixSocketKinds() filter {
	if p.Landlock >= landlockSockets {
		return allow()
	}
	return slices.Concat(loadArgument(1), keepBits(0xf),
		when(syscall.SOCK_STREAM, allow()), when(syscall.SOCK_SEQPACKET, allow()), refuse())
}

// chownFilter gives the verdict on a chown to another user or group.
func chownFilter(verdict filter) filter {
	check := func(owner uint32) filter {
		return slices.Concat(unlessID(owner, os.Geteuid(), verdict), unlessID(owner+1, os.Getegid(), verdict))
	}
	return slices.Concat(onCall(sysChown, check(1)), onCall(sysLchown, check(1)),
		onCall(syscall.SYS_FCHOWN, check(1)), onCall(syscall.SYS_FCHOWNAT, check(2)))
}

// setIDFilter refuses to become another user or group.
func setIDFilter() filter {
	var program, user, group filter
	userCalls := []uint32{syscall.SYS_SETUID, syscall.SYS_SETREUID, syscall.SYS_SETRESUID}
	groupCalls := []uint32{syscall.SYS_SETGID, syscall.SYS_SETREGID, syscall.SYS_SETRESGID}
	for i := range uint32(3) { // each call takes one more id than the one before
		user = append(user, unlessID(i, os.Geteuid(), refuse())...)
		group = append(group, unlessID(i, os.Getegid(), refuse())...)
		program = slices.Concat(program, onCall(userCalls[i], user), onCall(groupCalls[i], group))
	}
	return program
}

// unlessID gives the verdict unless an argument is id, or is -1 for no change.
func unlessID(argument uint32, id int, verdict filter) filter {
	return slices.Concat(loadArgument(argument),
		jump(syscall.BPF_JEQ, uint32(id), 2, 0), jump(syscall.BPF_JEQ, ^uint32(0), 1, 0), verdict)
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

func refuseCalls(numbers ...uint32) (program filter) {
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
func askSupervisor() filter           { return decide(0x7fc00000) }
func refuse() filter                  { return fail(syscall.EPERM) }
