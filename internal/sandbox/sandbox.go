// Package sandbox confines the process that runs the built-in tools. Package remote calls
// it when a session has --sandbox. It guarantees that a policy is either enforced, or
// refused, or reported as weakened; it never silently runs with less.
//
// [New] turns a [Policy] into a plan. [Sandbox.Start] runs tau again, in new namespaces
// where the system allows them. There [Enter] arranges the mounts, drops every capability,
// and applies Landlock and seccomp. That process then serves the tools, and every command
// inherits its restrictions.
//
// Two parts stay outside, in tau: the proxy for --allow-host, and a supervisor that
// answers the system calls that seccomp cannot decide alone.
package sandbox

import (
	"cmp"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"tau/internal/secret"
	"tau/internal/sessions"
	"tau/internal/sys/fsutil"
)

// The modes, from the loosest to the tightest.
const (
	Off       = "off"
	Workspace = "workspace"
	ReadOnly  = "read-only"
)

// A Policy is what the user asked for. All its paths are absolute.
type Policy struct {
	Mode string
	Cwd  string
	Hide []string
	sessions.Grants

	AgentDir    string
	SessionRoot string // where new sessions go, or ""
	SessionFile string // it may lie elsewhere, and need not exist; or ""
	Ledger      string // a file that exists, and that the tools must not change; or ""

	Env     []string     // tau's own
	Secrets *secret.Set  // no variable that holds one gets in
	Warn    func(string) // for a fault in the set-up, which --strict refuses
	Note    func(string) // for what the user should know, but is no fault
	Log     func(string) // for --verbose
}

// A Sandbox is a checked policy, to be started once.
type Sandbox struct {
	policy Policy
	plan   plan
	// whyNamespaces says what cannot be enforced without namespaces, or is "".
	whyNamespaces string

	env      []string
	withheld []string // the names of the variables that env lacks

	hostsMu sync.Mutex
	hosts   sessions.Network // since the last [Sandbox.TakeHosts]

	scratch atomic.Pointer[scratch] // nil until it has started
}

// A Process is a running server of the tools.
type Process struct {
	Stdin  io.WriteCloser
	Stdout io.Reader
	// Stop ends the process and says how it ended. It may be called again.
	Stop func() (how string)
}

// New checks the policy against the kernel and the files, and starts nothing.
func New(policy Policy) (*Sandbox, error) {
	abi, err := landlockVersion(policy.getenv("TAU_SANDBOX_LANDLOCK"))
	if err != nil {
		return nil, refusal(err)
	}
	s := &Sandbox{policy: policy}
	s.plan = plan{Mode: policy.Mode, Cwd: fsutil.RealPath(policy.Cwd), Network: policy.AllowNet, Landlock: abi}
	err = s.addRules()
	if err != nil {
		return nil, fmt.Errorf("cannot start the sandbox: %w", err)
	}
	s.warnOfForeignFiles()
	s.env, s.withheld = policy.environment()
	return s, nil
}

// MayRefuse reports whether the policy depends on features of the machine, so that only
// [Sandbox.Start] can tell whether it can be enforced.
func (s *Sandbox) MayRefuse() bool { return s.whyNamespaces != "" || len(s.plan.Sockets) > 0 }

func (s *Sandbox) needNamespaces(why string) { s.whyNamespaces = cmp.Or(s.whyNamespaces, why) }

// Withheld returns the sorted names of the variables that commands do not get.
func (s *Sandbox) Withheld() []string { return s.withheld }

// refusal reports something that this machine cannot do, and suggests a container.
func refusal(why error) error {
	return fmt.Errorf("cannot start the sandbox: %w; --tools-in can run the tools in a container instead", why)
}
