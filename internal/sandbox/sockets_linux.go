//go:build amd64 || arm64

package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"tau/internal/sys/fsutil"
)

// Before Linux 7.1, Landlock cannot tell a command's own Unix socket from Docker's
// or an ssh-agent's, so the supervisor does. It notes each socket on which a command
// listens, and makes every connection itself, from its own copy of the address. A
// command therefore cannot change the address or the file after the check.

// connect makes a connection for the caller. That includes TCP connections, since
// the caller could swap a Unix socket in for a descriptor that was let through.
func (s *supervisor) connect(c *call) error {
	const largestAddress = 128 // struct sockaddr_storage
	size := int(int32(c.args[2]))
	if size < 2 || size > largestAddress {
		return syscall.EINVAL
	}
	socket, err := c.descriptor(c.args[0])
	if err != nil {
		return err
	}
	defer syscall.Close(socket)
	address, err := c.read(c.args[1], size)
	if err != nil || len(address) < size {
		return syscall.EFAULT
	}
	if !s.isWaiting(c) {
		return syscall.ESRCH // the thread's number may have gone to another process
	}
	family, err := syscall.GetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_DOMAIN)
	switch {
	case err != nil:
		return err
	case family == syscall.AF_INET || family == syscall.AF_INET6:
		return s.dial(c, socket, address)
	case family == syscall.AF_NETLINK && len(bytes.Trim(address[2:], "\x00")) == 0: // the kernel itself
		return s.dial(c, socket, address)
	case family != syscall.AF_UNIX:
		return syscall.EPERM
	case size == 2 || binary.NativeEndian.Uint16(address) != syscall.AF_UNIX:
		return syscall.EINVAL
	case address[2] == 0:
		return s.connectAbstract(c, socket, address)
	}
	path, _, _ := bytes.Cut(address[2:], []byte{0})
	return s.connectPath(c, socket, string(path))
}

func (s *supervisor) connectAbstract(c *call, socket int, address []byte) error {
	name := socketName{abstract: string(address[2:])}
	listener := s.sockets.find(name)
	if listener == 0 {
		return syscall.ECONNREFUSED
	}
	err := s.dial(c, socket, address)
	// If the listener closed meanwhile, a process outside may have taken its name.
	if err == nil && s.sockets.find(name) != listener && (s.plan.Network || !s.plan.Namespaces) {
		syscall.Shutdown(socket, syscall.SHUT_RDWR)
		return syscall.ECONNREFUSED
	}
	return err
}

func (s *supervisor) connectPath(c *call, socket int, path string) error {
	file, err := c.open(-1, path, true)
	if err != nil {
		return err
	}
	defer file.Close()
	name := socketName{device: c.deviceOf(file), inode: inodeOf(int(file.Fd()))}
	switch {
	case slices.ContainsFunc(s.granted, func(other *os.File) bool { return fsutil.SameFile(procPath(other), procPath(file)) }):
	case !s.isWritable(file):
		return syscall.EACCES
	case s.sockets.find(name) == 0:
		return syscall.ECONNREFUSED // as for a stale socket, which programs know to replace
	}
	address := binary.NativeEndian.AppendUint16(nil, syscall.AF_UNIX)
	return s.dial(c, socket, append(address, procPath(file)...))
}

// inodeOf returns as much of an open file's inode number as sock_diag reports.
func inodeOf(fd int) uint32 {
	var stat syscall.Stat_t
	syscall.Fstat(fd, &stat) // it cannot fail on an open file
	return uint32(stat.Ino)
}

// deviceOf returns the kernel's own number for a file's file system. On Btrfs and
// overlays, stat reports another one.
func (c *call) deviceOf(file *os.File) uint32 {
	mount := procField(fmt.Sprintf("/proc/self/fdinfo/%d", file.Fd()), "mnt_id")
	mounts, _ := os.ReadFile(c.procFile("mountinfo"))
	_, line, _ := strings.Cut("\n"+string(mounts), "\n"+mount+" ")
	var parent, major, minor uint32
	fmt.Sscanf(line, "%d %d:%d", &parent, &major, &minor) // 0, which matches nothing, if it is not listed
	return major<<20 | minor
}

// dial connects a socket. The caller cannot handle a signal while it waits for our answer,
// so a connection that blocks is tried in short spells, and given up once a signal arrives.
func (s *supervisor) dial(c *call, socket int, address []byte) error {
	flags, _, _ := syscall.Syscall(syscall.SYS_FCNTL, uintptr(socket), syscall.F_GETFL, 0)
	var timeout syscall.Timeval
	size := uint32(unsafe.Sizeof(timeout))
	syscall.Syscall6(syscall.SYS_GETSOCKOPT, uintptr(socket), syscall.SOL_SOCKET, syscall.SO_SNDTIMEO,
		uintptr(unsafe.Pointer(&timeout)), uintptr(unsafe.Pointer(&size)), 0)
	if flags&syscall.O_NONBLOCK != 0 || timeout != (syscall.Timeval{}) { // the wait has its own end
		return rawConnect(socket, address)
	}
	syscall.SetsockoptTimeval(socket, syscall.SOL_SOCKET, syscall.SO_SNDTIMEO, &syscall.Timeval{Usec: 100_000})
	defer syscall.SetsockoptTimeval(socket, syscall.SOL_SOCKET, syscall.SO_SNDTIMEO, &timeout)
	for {
		err := rawConnect(socket, address)
		errno, _ := errors.AsType[syscall.Errno](err)
		if !slices.Contains([]syscall.Errno{syscall.EAGAIN, syscall.EINPROGRESS, syscall.EALREADY, syscall.EINTR}, errno) {
			return err
		}
		if !s.isWaiting(c) || c.hasSignal() {
			return syscall.EINTR
		}
	}
}

// hasSignal reports whether a signal that the caller does not block is waiting for it.
func (c *call) hasSignal() bool {
	signals := func(name string) uint64 {
		set, _ := strconv.ParseUint(procField(c.procFile("status"), name), 16, 64)
		return set
	}
	return (signals("SigPnd")|signals("ShdPnd"))&^signals("SigBlk") != 0
}

func rawConnect(socket int, address []byte) error {
	_, _, errno := syscall.Syscall(syscall.SYS_CONNECT, uintptr(socket), uintptr(unsafe.Pointer(&address[0])), uintptr(len(address)))
	return failure("connect", errno)
}

// listen notes the name of a Unix socket that is about to accept connections.
func (s *supervisor) listen(c *call) error {
	socket, err := c.descriptor(c.args[0])
	if err != nil {
		return letKernelRun
	}
	defer syscall.Close(socket)
	family, _ := syscall.GetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_DOMAIN)
	if family == syscall.AF_UNIX && s.isWaiting(c) {
		s.sockets.add(inodeOf(socket))
	}
	return letKernelRun
}

// A socketName is what a Unix socket is bound to: a file, or a name in the abstract namespace.
type socketName struct {
	device, inode uint32
	abstract      string
}

// A socketTable knows the Unix sockets on which the sandbox's processes listen.
type socketTable struct {
	mu        sync.Mutex
	diag      *os.File              // a sock_diag socket in the sandbox's network namespace
	listeners map[socketName]uint32 // the inode of each socket itself
	pruneAt   int                   // the size at which closed sockets are next removed
}

func (t *socketTable) add(socket uint32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if name, err := askSocketName(t.diag, socket); err == nil && name != (socketName{}) {
		t.listeners[name] = socket
	}
	if len(t.listeners) > t.pruneAt {
		maps.DeleteFunc(t.listeners, func(name socketName, _ uint32) bool { return !t.isOpenLocked(name) })
		t.pruneAt = 2*len(t.listeners) + 64
	}
}

// find returns the sandbox's socket that has a name now, or 0.
func (t *socketTable) find(name socketName) uint32 {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.isOpenLocked(name) {
		return 0
	}
	return t.listeners[name]
}

// isOpenLocked asks the kernel again, because the name of a closed socket can be reused outside.
func (t *socketTable) isOpenLocked(name socketName) bool {
	now, err := askSocketName(t.diag, t.listeners[name])
	return err == nil && now == name
}

// openSocketDiag returns a socket for [askSocketName], after checking that the kernel answers on it.
func openSocketDiag() (*os.File, error) {
	const netlinkSockDiag = 4
	fd, err := syscall.Socket(syscall.AF_NETLINK, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, netlinkSockDiag)
	if err != nil {
		return nil, err
	}
	diag := os.NewFile(uintptr(fd), "sock_diag")
	sample, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err == nil {
		defer syscall.Close(sample)
		_, err = askSocketName(diag, inodeOf(sample))
	}
	if err != nil {
		diag.Close()
		return nil, err
	}
	return diag, nil
}

// askSocketName asks the kernel what the Unix socket with an inode number is bound to. See sock_diag(7).
func askSocketName(diag *os.File, socket uint32) (socketName, error) {
	const (
		byFamily           = 20 // SOCK_DIAG_BY_FAMILY
		showName, showFile = 1, 2
		attrName, attrFile = 0, 1
		replyHeaders       = syscall.SizeofNlMsghdr + 16
	)
	request := struct {
		syscall.NlMsghdr
		Family              uint8
		_                   [3]byte
		States, Inode, Show uint32
		AnyCookie           int64
	}{Family: syscall.AF_UNIX, Inode: socket, Show: showName | showFile, AnyCookie: -1}
	request.NlMsghdr = syscall.NlMsghdr{Len: uint32(unsafe.Sizeof(request)), Type: byFamily, Flags: syscall.NLM_F_REQUEST}
	if err := binary.Write(diag, binary.NativeEndian, request); err != nil {
		return socketName{}, err
	}
	reply := make([]byte, 512)
	n, err := diag.Read(reply)
	if err != nil || n < replyHeaders || binary.NativeEndian.Uint16(reply[4:]) != byFamily {
		return socketName{}, errors.New("the kernel does not describe its Unix sockets")
	}
	var name socketName
	for rest := reply[replyHeaders:n]; len(rest) >= 4; {
		size := int(binary.NativeEndian.Uint16(rest))
		kind := binary.NativeEndian.Uint16(rest[2:])
		value := rest[4:size]
		switch {
		case kind == attrName && bytes.HasPrefix(value, []byte{0}):
			name.abstract = string(value)
		case kind == attrFile:
			name.inode = binary.NativeEndian.Uint32(value)
			name.device = binary.NativeEndian.Uint32(value[4:])
		}
		rest = rest[min(len(rest), (size+3)&^3):]
	}
	return name, nil
}
