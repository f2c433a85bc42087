//go:build amd64 || arm64

package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"tau/internal/sys/cli"
	"tau/internal/sys/proc"
)

// stopGrace is how long the server gets to end its commands.
const stopGrace = 400 * time.Millisecond

// maxPlanBytes keeps the plan within the 128 KiB that Linux allows an environment variable,
// with room for the notes that the child adds.
const maxPlanBytes = 120 << 10

// Start returns once the process is confined. The caller must stop it, which ends all that
// runs in the sandbox and removes its scratch folder.
func (s *Sandbox) Start() (*Process, error) {
	folder, err := newScratch(s.policy.getenv("TMPDIR"))
	if err != nil {
		return nil, refusal(err)
	}
	bounds := s.plan.withScratch(folder.path())
	child, err := s.startStrongest(&bounds)
	if err != nil {
		folder.remove()
		return nil, refusal(err)
	}
	s.scratch.Store(folder)
	var sweeping sync.WaitGroup
	sweeping.Go(folder.sweep)
	ctx, stopNetwork := context.WithCancel(context.Background())
	child.Stop = sync.OnceValue(func() string {
		how := child.end()
		stopNetwork()
		s.plan.removeCommonDirFiles(s.policy.Warn)
		sweeping.Wait()
		folder.remove()
		return how
	})
	startSupervisor(&bounds, child.files[len(child.Targets):])
	err = s.serveNetwork(ctx, child)
	if len(bounds.Sockets) > 0 && child.NoUnixSockets != "" {
		err = fmt.Errorf("--allow-socket cannot be enforced on this machine (%s)", child.NoUnixSockets)
	}
	if err != nil {
		child.Stop()
		return nil, refusal(err)
	}
	return &child.Process, nil
}

// withScratch hides the other sandboxes' folders and opens this one's.
func (p plan) withScratch(path string) plan {
	p.Scratch = path
	p.Rules = maps.Clone(p.Rules)
	p.Rules[filepath.Dir(path)] = hidden
	p.Rules[p.tempDir()] = writable
	return p
}

// startStrongest learns whether namespaces work by trying them, and updates the plan.
// Some systems refuse to make them, and others refuse the mounts inside.
func (s *Sandbox) startStrongest(p *plan) (*launched, error) {
	if len(p.encode()) > maxPlanBytes { // the failure to start would look like a lack of namespaces
		return nil, fmt.Errorf("its list of paths and hosts is over the limit of %d KiB (name a folder in place of its files)", maxPlanBytes>>10)
	}
	getenv := cli.Getenv(s.env)
	temp := p.tempDir()
	env := append(slices.Clip(s.env), "TMPDIR="+temp, "TMP="+temp, "TEMP="+temp, "GOTMPDIR="+temp, "TMPPREFIX="+temp+"/zsh")
	if p.hasWorktrees {
		env = append(env, "GIT_CONFIG_PARAMETERS="+strings.TrimSpace(getenv("GIT_CONFIG_PARAMETERS")+keepOtherWorktrees))
	}
	why := errors.New("TAU_SANDBOX_NAMESPACES is 0")
	if s.policy.getenv("TAU_SANDBOX_NAMESPACES") != "0" {
		p.Namespaces = true
		child, err := launch(p, env)
		if err == nil {
			return child, nil
		}
		why = err
	}
	if s.whyNamespaces != "" {
		return nil, fmt.Errorf("%s, and there are none (%w); %s", s.whyNamespaces, why, howToGetNamespaces)
	}
	p.Namespaces = false
	p.Tmp = ""
	p.Layers = nil
	p.SharedGit = ""
	p.Weakened = p.weaknesses(why.Error())
	// Java ignores TMPDIR, and /tmp is now read-only. The user's own options come last, so they win.
	return launch(p, append(env, `JAVA_TOOL_OPTIONS=-Djava.io.tmpdir="`+temp+`" `+getenv("JAVA_TOOL_OPTIONS")))
}

// A launched is tau's side of the child process.
type launched struct {
	Process
	handover
	cmd     *exec.Cmd
	stderr  proc.Tail
	control *os.File // the other end of the child's controlFd
}

// launch starts the child and returns once it is confined.
func launch(p *plan, env []string) (*launched, error) {
	rules, err := p.newRuleset()
	if err != nil {
		return nil, err
	}
	rulesFile := os.NewFile(rules.fd, "ruleset")
	defer rulesFile.Close()
	child, err := spawn(p, env, rulesFile)
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = fmt.Errorf("clone: %w", errno)
	}
	if err != nil {
		return nil, err
	}
	rulesErr := rules.fill()
	if rulesErr != nil || child.shakeHands() != nil {
		return nil, cmp.Or(rulesErr, errors.New(child.end()))
	}
	return child, nil
}

func spawn(p *plan, env []string, rules *os.File) (*launched, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_SEQPACKET|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	childControl := os.NewFile(uintptr(pair[1]), "control")
	defer childControl.Close()
	child := &launched{control: os.NewFile(uintptr(pair[0]), "control")}
	child.cmd = &exec.Cmd{
		Path: ownProgram, Args: []string{programName}, Dir: "/", Env: append(env, planVariable+"="+p.encode()),
		Stderr: &child.stderr, ExtraFiles: []*os.File{rules, childControl},
		WaitDelay: stopGrace, SysProcAttr: p.attributes(),
	}
	child.Stdin, err = child.cmd.StdinPipe()
	if err == nil {
		child.Stdout, err = child.cmd.StdoutPipe()
	}
	if err == nil {
		err = child.cmd.Start()
	}
	if err != nil {
		child.control.Close()
	}
	return child, err
}

func (p *plan) encode() string {
	encoded, _ := json.Marshal(p) // plain fields cannot fail
	return string(encoded)
}

// attributes does not tie the child to us as package proc would. It notices
// tau's death itself, and must live long enough to clean up.
func (p *plan) attributes() *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setpgid: true}
	if !p.Namespaces {
		return attributes
	}
	attributes.Cloneflags = syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWIPC
	if !p.Network {
		attributes.Cloneflags |= syscall.CLONE_NEWNET
	}
	attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
	attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
	// The child needs these to set up its namespaces, and drops them all. An overlay keeps
	// the first three for its own bookkeeping.
	attributes.AmbientCaps = []uintptr{capChown, capDacOverride, capFowner, capNetBindService, capNetAdmin, capSysAdmin}
	return attributes
}

// shakeHands lets the child restrict itself, and waits until it has.
func (l *launched) shakeHands() error {
	noSupervision := "" // why tau cannot make connections for the child
	// Docker's seccomp profile, or a strict ptrace policy, refuses what the supervisor needs.
	if fd, err := copyDescriptor(l.cmd.Process.Pid, rulesetFd); err == nil {
		syscall.Close(fd)
	} else {
		noSupervision = err.Error()
	}
	err := sendMessage(int(l.control.Fd()), noSupervision, nil)
	if err == nil {
		l.files, err = receiveMessage(int(l.control.Fd()), &l.handover)
	}
	if err == nil {
		_, err = l.Stdout.Read(make([]byte, 1))
	}
	return err
}

// end waits for the child to exit, kills it if it is slow to, and says how it ended.
func (l *launched) end() string {
	l.control.Close()
	l.Stdin.Close()
	deadline := time.AfterFunc(stopGrace, func() { l.cmd.Process.Kill() })
	defer deadline.Stop()
	l.cmd.Wait()
	return cmp.Or(l.stderr.String(), l.cmd.ProcessState.String())
}
