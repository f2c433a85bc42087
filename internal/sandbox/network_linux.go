//go:build amd64 || arm64

package sandbox

import (
	"context"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"unsafe"

	"tau/internal/sandbox/proxy"
)

// arrangeNetwork runs in the child's new network namespace. It opens the listeners
// for --allow-host there, and tau accepts their connections from outside.
func (c *child) arrangeNetwork() error {
	if !c.Namespaces || c.Network {
		return nil
	}
	if err := raiseLoopback(); err != nil || len(c.Hosts) == 0 {
		return err
	}
	for _, grant := range c.Hosts {
		for _, address := range grant.LoopbackAddresses() {
			// This fails for an address that two grants share, or for ::1 on a machine without IPv6.
			c.listen(address.String(), grant)
		}
	}
	address, err := c.listen("127.0.0.1:0", proxy.Grant{})
	if err != nil {
		return err
	}
	// npm prefers its own settings, which may name a proxy that cannot be reached from here.
	const variables = "HTTP_PROXY HTTPS_PROXY ALL_PROXY http_proxy https_proxy all_proxy npm_config_proxy npm_config_https_proxy"
	for name := range strings.FieldsSeq(variables) {
		os.Setenv(name, "http://"+address)
	}
	for _, name := range []string{"NO_PROXY", "no_proxy", "npm_config_noproxy"} {
		os.Setenv(name, "localhost,127.0.0.1,::1")
	}
	return os.Setenv("NODE_USE_ENV_PROXY", "1")
}

// listen adds a listener to the handover, and returns its address.
func (c *child) listen(address string, target proxy.Grant) (string, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", err
	}
	defer listener.Close()
	file, err := listener.(*net.TCPListener).File()
	if err != nil {
		return "", err
	}
	c.handover.Targets = append(c.handover.Targets, target)
	c.handover.files = append(c.handover.files, file)
	return listener.Addr().String(), nil
}

// serveNetwork runs in tau, and serves the child's listeners until ctx ends.
func (s *Sandbox) serveNetwork(ctx context.Context, child *launched) error {
	report := func(target proxy.Grant, refusal error) {
		// The tools' server adds a refusal to the command's result, since many clients print only a status.
		if refusal != nil {
			sendWithoutWaiting(child.control, refusal.Error())
		}
		s.logHost(target.String(), refusal != nil)
	}
	server := &proxy.Proxy{
		Grants: s.plan.Hosts, Upstream: http.ProxyFromEnvironment, Lookup: net.DefaultResolver.LookupNetIP, Report: report,
	}
	for i, target := range child.Targets {
		listener, err := net.FileListener(child.files[i])
		child.files[i].Close()
		switch {
		case err != nil:
			return err
		case target.IsLocal():
			go server.Forward(ctx, listener, target)
		default:
			go server.Serve(ctx, listener)
		}
	}
	return nil
}

// sendWithoutWaiting drops the message if the socket is full or closed.
func sendWithoutWaiting(socket *os.File, message string) {
	if conn, err := socket.SyscallConn(); err == nil {
		conn.Control(func(fd uintptr) {
			syscall.Sendto(int(fd), []byte(message), syscall.MSG_DONTWAIT|syscall.MSG_NOSIGNAL, nil)
		})
	}
}

// takeRefusals runs in the tools' server, and returns the first few refusals that tau has sent.
func takeRefusals() []string {
	const most = 10
	var refusals []string
	buffer := make([]byte, 1024)
	for {
		n, _, err := syscall.Recvfrom(controlFd, buffer, syscall.MSG_DONTWAIT)
		if err != nil || n == 0 {
			return refusals
		}
		if len(refusals) < most {
			refusals = appendNew(refusals, string(buffer[:n]))
		}
	}
}

func raiseLoopback() error {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer syscall.Close(socket)
	request := struct { // struct ifreq
		name  [16]byte
		flags uint16
		_     [22]byte
	}{name: [16]byte{'l', 'o'}, flags: syscall.IFF_UP}
	_, _, errno := syscall.Syscall(syscall.SYS_IOCTL, uintptr(socket), syscall.SIOCSIFFLAGS,
		uintptr(unsafe.Pointer(&request)))
	return failure("raising the loopback", errno)
}
