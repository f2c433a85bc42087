//go:build amd64 || arm64

package sandbox

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"tau/internal/sys/fsutil"
)

const (
	sysPidfdOpen  = 434
	sysPidfdGetfd = 438

	notifyReceive = 0xc0502100 // SECCOMP_IOCTL_NOTIF_RECV
	notifySend    = 0xc0182101 // SECCOMP_IOCTL_NOTIF_SEND
	notifyIsValid = 0x40082102 // SECCOMP_IOCTL_NOTIF_ID_VALID

	// maxPendingCalls bounds the threads that blocked connections can occupy in tau.
	maxPendingCalls = 512

	// letKernelRun is an answer that passes the call on to the kernel. The caller can
	// change the call's arguments first, so it must not follow a check that keeps an attacker out.
	letKernelRun = ^syscall.Errno(0)
)

// A supervisor runs in tau, outside the sandbox. It answers the system calls that
// the seccomp filter cannot decide: connect and listen before Linux 7.1, chown for
// root, and rename in a linked worktree. If it ends, those calls fail.
type supervisor struct {
	plan    *plan
	calls   *os.File   // the filter's listener
	granted []*os.File // the sockets of --allow-socket
	sockets socketTable
}

// A call is a system call that waits for its answer. It is the kernel's struct seccomp_notif.
type call struct {
	id     uint64
	thread uint32
	_      uint32
	number int32
	_      uint32
	_      uint64
	args   [6]uint64
}

// startSupervisor takes the descriptors that follow the listeners in a [handover], if there are any.
func startSupervisor(p *plan, files []*os.File) {
	if len(files) == 0 {
		return
	}
	s := &supervisor{plan: p, calls: files[0]}
	if len(files) > 1 {
		s.sockets = socketTable{diag: files[1], listeners: map[socketName]uint32{}}
	}
	// A grant is for the file and not its path, since a command may make the path lead to another socket.
	for _, path := range p.Sockets {
		if file, err := openWithoutLinks(path, openPathOnly, 0); err == nil { // otherwise it has just been removed
			s.granted = append(s.granted, file)
		}
	}
	go func() {
		s.run()
		for _, file := range append(files, s.granted...) {
			file.Close()
		}
	}()
}

// run returns when every process of the sandbox has ended.
func (s *supervisor) run() {
	const hasCall = 1 // POLLIN
	var answering sync.WaitGroup
	defer answering.Wait()
	slots := make(chan struct{}, maxPendingCalls)
	for {
		poll := struct {
			fd             int32
			events, result int16
		}{fd: int32(s.calls.Fd()), events: hasCall}
		_, _, errno := syscall.Syscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&poll)), 1, 0, 0, 0, 0)
		if errno == syscall.EINTR {
			continue
		}
		if poll.result&hasCall == 0 {
			return
		}
		c := new(call)
		if s.ioctl(notifyReceive, unsafe.Pointer(c)) != 0 {
			continue // the caller was interrupted
		}
		slots <- struct{}{}
		answering.Go(func() {
			s.answer(c)
			<-slots
		})
	}
}

// isWaiting reports whether the caller is still in its call, and so whether its thread's id is still its own.
func (s *supervisor) isWaiting(c *call) bool {
	return s.ioctl(notifyIsValid, unsafe.Pointer(&c.id)) == 0
}

func (s *supervisor) ioctl(request uintptr, argument unsafe.Pointer) syscall.Errno {
	for {
		_, _, errno := syscall.Syscall(syscall.SYS_IOCTL, s.calls.Fd(), request, uintptr(argument))
		if errno != syscall.EINTR {
			return errno
		}
	}
}

func (s *supervisor) answer(c *call) {
	var err error
	switch c.number {
	case syscall.SYS_CONNECT:
		err = s.connect(c)
	case syscall.SYS_LISTEN:
		err = s.listen(c)
	case sysRename:
		err = s.rename(c, -1, c.args[1])
	case syscall.SYS_RENAMEAT:
		err = s.rename(c, int(int32(c.args[2])), c.args[3])
	case syscall.SYS_FCHOWN:
		err = s.chown(c, int(int32(c.args[0])), 0, true)
	case syscall.SYS_FCHOWNAT:
		err = s.chown(c, int(int32(c.args[0])), c.args[1], c.args[4]&atNoFollow == 0)
	case sysChown, sysLchown:
		err = s.chown(c, -1, c.args[0], c.number == sysChown)
	}
	response := struct { // struct seccomp_notif_resp
		id      uint64
		value   int64
		errno   int32
		proceed uint32
	}{id: c.id}
	if err == letKernelRun {
		response.proceed = 1
	} else if err != nil {
		errno, _ := errors.AsType[syscall.Errno](err)
		response.errno = -int32(cmp.Or(errno, syscall.EPERM))
	}
	s.ioctl(notifySend, unsafe.Pointer(&response)) // it fails only if the caller is gone
}

// chown lets root unpack or copy another user's files. Programs such as tar and cp
// expect root to be able to give a file away, and fail if it cannot. Here the call
// succeeds for a file that the tools may write, and the file stays root's.
func (s *supervisor) chown(c *call, dir int, pathAddress uint64, follow bool) error {
	file, err := c.open(dir, c.readPath(pathAddress), follow)
	if err != nil {
		return letKernelRun
	}
	defer file.Close()
	if !s.isWritable(file) {
		return syscall.EPERM
	}
	return nil
}

// isWritable reports whether a file lies where the tools may write.
func (s *supervisor) isWritable(file *os.File) bool {
	if s.plan.Namespaces {
		var mount syscall.Statfs_t
		err := syscall.Fstatfs(int(file.Fd()), &mount)
		return err == nil && mount.Flags&syscall.MS_RDONLY == 0
	}
	path, err := os.Readlink(procPath(file))
	return err == nil && (s.plan.Rules.at(path) == writable || fsutil.Contains(sharedMemory, path))
}

// rename keeps git from replacing a read-only file of the folder that worktrees share, such as the
// main worktree's index. A mount over the file stops that too, but is lost when the user's own git
// replaces the file. Git changes these files only by renaming a lock file over them.
func (s *supervisor) rename(c *call, dir int, targetAddress uint64) error {
	folder, name := filepath.Split(c.readPath(targetAddress))
	if s.plan.Rules.at(filepath.Join(s.plan.SharedGit, name)) == writable {
		return letKernelRun
	}
	file, err := c.open(dir, folder, true)
	if err != nil {
		return letKernelRun
	}
	defer file.Close()
	if fsutil.SameFile(procPath(file), s.plan.SharedGit) {
		return syscall.EROFS
	}
	return letKernelRun
}

func (c *call) procFile(name string) string { return fmt.Sprintf("/proc/%d/%s", c.thread, name) }

// read copies up to size bytes of the caller's memory.
func (c *call) read(address uint64, size int) ([]byte, error) {
	data := make([]byte, size)
	local := syscall.Iovec{Base: unsafe.SliceData(data), Len: uint64(size)}
	remote := [2]uint64{address, uint64(size)}
	n, _, errno := syscall.Syscall6(sysProcessVMReadv, uintptr(c.thread),
		uintptr(unsafe.Pointer(&local)), 1, uintptr(unsafe.Pointer(&remote)), 1, 0)
	if errno != 0 {
		return nil, errno
	}
	return data[:n], nil
}

// readPath returns the string at an address of the caller's, or "".
func (c *call) readPath(address uint64) string {
	memory, _ := c.read(address, syscall.PathMax)
	path, _, _ := bytes.Cut(memory, []byte{0})
	return string(path)
}

// open returns a handle on the file that path names for the caller. A relative path
// starts at its descriptor dir or, if that is negative, at its working directory.
func (c *call) open(dir int, path string, follow bool) (*os.File, error) {
	// Programs use these forms to shorten a socket's path. Here "self" would mean tau.
	for _, prefix := range []string{"/proc/self/fd/", "/proc/thread-self/fd/", "/dev/fd/"} {
		rest, hasPrefix := strings.CutPrefix(path, prefix)
		number, below, _ := strings.Cut(rest, "/")
		if fd, err := strconv.ParseUint(number, 10, 31); hasPrefix && err == nil {
			dir = int(fd)
			path = strings.TrimLeft(below, "/")
		}
	}
	start := c.procFile("cwd")
	if dir >= 0 {
		start = c.procFile("fd/" + strconv.Itoa(dir))
	}
	if path == "" {
		return os.OpenFile(start, openPathOnly, 0)
	}
	if !filepath.IsAbs(path) {
		base, err := os.Readlink(start)
		if err != nil {
			return nil, err
		}
		path = base + "/" + path
	}
	root, err := os.OpenFile(c.procFile("root"), openPathOnly, 0)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	flags := openPathOnly
	if !follow {
		flags |= syscall.O_NOFOLLOW
	}
	return openat2(root.Fd(), path, flags, 0, resolveInRoot)
}

// descriptor returns a copy of one of the caller's descriptors.
func (c *call) descriptor(fd uint64) (int, error) {
	process, err := strconv.Atoi(procField(c.procFile("status"), "Tgid"))
	if err != nil {
		return -1, syscall.ESRCH
	}
	return copyDescriptor(process, int(int32(fd)))
}

func copyDescriptor(pid, fd int) (int, error) {
	handle, _, errno := syscall.Syscall(sysPidfdOpen, uintptr(pid), 0, 0)
	if errno != 0 {
		return -1, errno
	}
	defer syscall.Close(int(handle))
	copied, _, errno := syscall.Syscall(sysPidfdGetfd, handle, uintptr(fd), 0)
	return int(copied), failure("pidfd_getfd", errno)
}

// procField returns the value of a "name: value" line, but the first, of a file in /proc.
func procField(path, name string) string {
	data, _ := os.ReadFile(path)
	_, rest, _ := strings.Cut(string(data), "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}
