//go:build amd64 || arm64

package sandbox

import (
	"encoding/json"
	"os"
	"syscall"

	"tau/internal/sandbox/proxy"
)

// The descriptors that tau passes to the child, after the three standard ones.
const (
	rulesetFd = 3 // the Landlock ruleset, which tau fills while the child starts
	controlFd = 4 // a socket to tau, for the go-ahead, the handover, and then the proxy's refusals
)

// A handover is the child's answer to tau's go-ahead. It comes with the descriptors that tau is to
// serve from outside: a listener for each target, then the seccomp listener if there is to be a
// supervisor, and then the sock_diag socket if that is to supervise sockets.
type handover struct {
	Targets       []proxy.Grant // where each listener leads; the zero value is the proxy
	NoUnixSockets string        // why they are banned, or ""

	files []*os.File
}

// maxFiles is the most descriptors that Linux passes in one message.
const maxFiles = 253

// sendMessage sends a value with copies of files, and closes the files.
func sendMessage(socket int, value any, files []*os.File) error {
	data, _ := json.Marshal(value) // plain fields cannot fail
	var fds []int
	for _, file := range files {
		defer file.Close()
		fds = append(fds, int(file.Fd()))
	}
	err := syscall.Sendmsg(socket, data, syscall.UnixRights(fds...), nil, syscall.MSG_NOSIGNAL)
	return os.NewSyscallError("sendmsg", err)
}

// receiveMessage waits for what [sendMessage] sent. It fails if the other side has ended.
func receiveMessage(socket int, value any) (files []*os.File, err error) {
	data := make([]byte, 16<<10)
	control := make([]byte, syscall.CmsgSpace(4*maxFiles))
	n, controlSize, _, _, err := syscall.Recvmsg(socket, data, control, syscall.MSG_CMSG_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("recvmsg", err)
	}
	messages, _ := syscall.ParseSocketControlMessage(control[:controlSize])
	for _, message := range messages {
		fds, _ := syscall.ParseUnixRights(&message)
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "handover"))
		}
	}
	return files, json.Unmarshal(data[:n], value)
}
