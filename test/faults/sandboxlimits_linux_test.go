package faults

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"tau/test/assert"
	"tau/test/tautest"
)

// listen returns a loopback listener that accepts nothing, and closes with the test.
func listen(t *testing.T) *net.TCPListener {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	assert.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// curlThroughProxy runs curl in a sandbox that is granted one address, and returns what the model is told.
func curlThroughProxy(t *testing.T, granted net.Addr, arguments string) (*tautest.Sandbox, string) {
	t.Helper()
	if err := exec.Command("unshare", "-Urn", "curl", "--version").Run(); err != nil {
		t.Skipf("it needs curl and user namespaces: %v", err)
	}
	var tau *tautest.Client
	box, result := callTool(t, func(box *tautest.Sandbox) *tautest.Client {
		tau = capped(t, box, "--sandbox", "workspace", "--allow-host", granted.String())
		return tau
	}, "bash", object("command", `curl -s --noproxy '' --proxy "$HTTP_PROXY" `+arguments))
	wantPeakUnder(t, tau, 64*MiB)
	return box, result.Text("content.0.text")
}

func TestLimitOfForwardedPorts(t *testing.T) {
	t.Parallel()
	args := []string{"--sandbox", "workspace"}
	for range 101 {
		args = append(args, "--allow-host", listen(t).Addr().String())
	}
	wantEnd(t, tautest.NewSandbox(t, agreeable(t)), 1, "at most 100 ports", append(args, "Go")...)
}

func TestLimitOfTheListOfPaths(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--hide", "--allow-write"} {
		box := tautest.NewSandbox(t, agreeable(t))
		args := []string{"--sandbox", "read-only", "Go"}
		for i := range 300 {
			args = append(args, flag, box.Write(fmt.Sprint(fill(200), i), ""))
		}
		wantEnd(t, box, 1, "over the limit of 120 KiB", args...)
	}
}

func TestLimitOfAProxyRequestsHeader(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	_, told := curlThroughProxy(t, server.Listener.Addr(), `-H "X: $(printf %070000d 0)" `+server.URL)
	assert.Contains(t, told, "431 Request Header Fields Too Large")
}

func TestLimitsOfRefusedHosts(t *testing.T) {
	t.Parallel()
	arguments := ""
	for range 103 {
		arguments += fmt.Sprintf(" -o /dev/null http://%s/", listen(t).Addr())
	}
	box, told := curlThroughProxy(t, listen(t).Addr(), arguments)
	assert.Equal(t, "hosts in the result", strings.Count(told, "is not allowed"), 10)
	var network tautest.Record
	for _, entry := range tautest.ParseRecords(t, box.Read(box.Sessions()[0])) {
		if entry.Text("customType") == "tau.network" {
			network = entry.Get("data")
		}
	}
	assert.Equal(t, "hosts in the entry", len(network.List("refused")), 100)
	assert.Equal(t, "hosts that are only counted", network.Int("omitted"), 3)
}

func TestLimitOfTheTimeToConnect(t *testing.T) {
	t.Parallel()
	slow(t)
	// Once a listener's backlog is full, Linux leaves further attempts unanswered.
	listener := listen(t)
	file, err := listener.File()
	assert.NoError(t, err)
	defer file.Close()
	assert.NoError(t, syscall.Listen(int(file.Fd()), 0))
	first, err := net.Dial("tcp", listener.Addr().String())
	assert.NoError(t, err)
	defer first.Close()
	_, told := curlThroughProxy(t, listener.Addr(), "http://"+listener.Addr().String())
	assert.Contains(t, told, "timeout")
}
