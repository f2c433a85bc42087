package rpc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"tau/internal/protocol"
	"tau/internal/sys/proc"
)

// An extension that goes past one of these limits is stopped.
const (
	registerTimeout   = 10 * time.Second
	maxUnread         = 64 << 20 // bytes that it has not read
	maxGarbageLines   = 10       // lines that are not commands
	maxLinesPerSecond = 5000     // apart from replies and progress
)

// An extension is a child process that is a peer.
//
// One that has the tool_call, tool_result or before_settle hook is a guard. A guard's hooks outlive it,
// and then fail, because otherwise a crash would allow what the guard was there to prevent.
type extension struct {
	protocol.SourceInfo
	peer *peer

	process    *proc.Piped   // nil if it could not start
	spawned    chan struct{} // closed once process is set
	endStartup func()        // releases the prompts that wait for it to register
	ended      chan struct{} // closed once it has been withdrawn

	hasRegistered atomic.Bool // it stays true after the extension has ended
	stopping      atomic.Bool // tau is stopping it, so its end is no failure
	replaced      atomic.Bool // the reason for that is a reload or a switch

	healthy context.Context // ends at the first call of fail, with that error as its cause
	fail    context.CancelCauseFunc

	// Used only by the goroutine that reads its output.
	garbageLines int
	meter        proc.OutputMeter
}

// newExtension returns an extension that has yet to run. Until it registers, it has the guarding
// hooks of the one that it replaces, which may be nil.
func (s *Server) newExtension(source protocol.SourceInfo, replaces *extension) *extension {
	e := &extension{
		SourceInfo: source,
		peer:       s.newPeer(Link{}),
		spawned:    make(chan struct{}),
		endStartup: s.beginStartup(extensionsOnly),
		ended:      make(chan struct{}),
		meter:      proc.OutputMeter{Window: time.Second, MaxLines: maxLinesPerSecond, MaxLineBytes: protocol.MaxCommandSize},
	}
	e.healthy, e.fail = context.WithCancelCause(context.Background())
	e.peer.extension = e
	if replaces != nil {
		e.peer.registered.Hooks = replaces.guardingHooks()
	}
	return e
}

// run serves the extension until it ends or misbehaves.
func (e *extension) run(config ExtensionConfig) {
	defer close(e.ended)
	defer e.endStartup()
	err := e.spawn(config)
	if err == nil {
		err = e.serve()
	}
	e.withdraw(err)
}

func (e *extension) spawn(config ExtensionConfig) error {
	defer close(e.spawned)
	err := checkExecutable(e.Path)
	if err != nil {
		return err
	}
	cmd := exec.Command(e.Path)
	cmd.Dir = config.Cwd
	cmd.Env = config.Env
	e.process, err = proc.StartPiped(cmd)
	if err != nil {
		return explainStart(e.Path, err)
	}
	return nil
}

// serve returns nil only if tau stopped the extension.
func (e *extension) serve() error {
	late := time.AfterFunc(registerTimeout, func() {
		if !e.hasRegistered.Load() {
			e.fail(fmt.Errorf("it did not register within %v", registerTimeout))
		}
	})
	defer late.Stop()
	go e.peer.write(e.process.Stdin)
	go func() {
		err := e.peer.serve(context.Background(), e.meter.Watch(e.process.Stdout))
		e.fail(err)
	}()
	<-e.healthy.Done()
	if e.stopping.Load() {
		return nil
	}
	return explainStart(e.Path, e.process.StopAndExplain(explainEnd(context.Cause(e.healthy))))
}

// explainStart blames a script's #! line, where the system's error would say that the script is missing.
func explainStart(path string, err error) error {
	line := firstLine(path)
	switch {
	case errors.Is(err, syscall.ENOEXEC):
		return errors.New("line 1: a script must begin with #!, with no byte order mark before it")
	case !isScript(path):
		return err
	case strings.HasSuffix(line, "\r"):
		return errors.New("line 1: the system cannot run a #! line that ends in CRLF")
	case errors.Is(err, os.ErrNotExist):
		return fmt.Errorf("line 1: the interpreter in %q was not found", line)
	}
	return err
}

// explainEnd returns nil if the extension's output simply ended.
func explainEnd(cause error) error {
	switch {
	case cause == context.Canceled:
		return nil
	case errors.Is(cause, proc.ErrRate):
		return fmt.Errorf("it sent over %d lines in a second", maxLinesPerSecond)
	case errors.Is(cause, proc.ErrLongLine):
		return fmt.Errorf("it sent a line of over %d MiB", protocol.MaxCommandSize>>20)
	}
	return cause
}

func (e *extension) isRunning() bool { return e.hasRegistered.Load() && e.healthy.Err() == nil }

// runningExtensions returns the paths of those that have registered and not ended.
func (s *Server) runningExtensions() (paths []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, peer := range s.peers {
		if peer.extension != nil && peer.extension.isRunning() {
			paths = append(paths, peer.extension.Path)
		}
	}
	return paths
}

// withdraw removes the tools, commands and hooks of an extension that has ended, except for its
// guarding hooks, which fail from then on. Then it reports why it ended, unless that is nil.
func (e *extension) withdraw(why error) {
	s := e.peer.server
	guarding := e.guardingHooks()
	s.mu.Lock()
	e.peer.registered = protocol.Register{Hooks: guarding}
	s.mu.Unlock()
	e.peer.hangUp(errStopped)
	e.peer.out.close()
	switch {
	case why == nil:
	case e.hasRegistered.Load():
		s.reportError(e.Path, "run", why)
	default:
		if !slices.Contains(guarding, protocol.HookToolCall) {
			s.Warnings.Warn("the extension " + e.Path + " did not start, so tools run without it")
		}
		s.reportError(e.Path, "start", why)
	}
}

// guardingHooks returns the hooks that outlive the extension, and that its replacement inherits.
// One that was to see each result blocks the calls too.
func (e *extension) guardingHooks() (guarding []string) {
	e.peer.server.mu.Lock()
	defer e.peer.server.mu.Unlock()
	for _, hook := range e.peer.registered.Hooks {
		switch hook {
		case protocol.HookToolCall, protocol.HookBeforeSettle:
			guarding = append(guarding, hook)
		case protocol.HookToolResult:
			guarding = append(guarding, hook, protocol.HookToolCall)
		}
	}
	slices.Sort(guarding)
	return slices.Compact(guarding)
}

// stop closes the extension's input, lets it finish for as long as ctx lasts, and then kills it.
func (e *extension) stop(ctx context.Context) {
	defer e.endStartup()
	e.stopping.Store(true)
	<-e.spawned
	if e.process == nil {
		return
	}
	if e.isRunning() {
		e.peer.out.close()
		waitUntil(ctx, e.peer.flushed)
		e.process.Stdin.Close()
		waitUntil(ctx, e.ended)
		if ctx.Err() == context.DeadlineExceeded && !e.replaced.Load() {
			e.peer.noteTooLate(fmt.Sprintf("was still at work %v after the last run, and was stopped", finishTimeout))
		}
	}
	e.process.Stop()
}

func waitUntil(ctx context.Context, done <-chan struct{}) {
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// checkUnread stops an extension that has left too much unread. The client is waited for instead.
func (p *peer) checkUnread(unread int) {
	if p.extension != nil && unread > maxUnread {
		p.extension.fail(fmt.Errorf("it left over %d MiB of input unread", maxUnread>>20))
	}
}

// reportGarbage reports a line that is not a command, and fails once there are too many.
func (e *extension) reportGarbage(problem error) error {
	e.peer.server.reportError(e.Path, notACommand, fmt.Errorf("its output: %w", problem))
	e.garbageLines++
	if e.garbageLines >= maxGarbageLines {
		return errors.New("its output is not commands; use stderr for logs")
	}
	return nil
}

// noteTooLate tells the user of a print or JSON run about work of an extension that is dropped.
func (p *peer) noteTooLate(what string) {
	if p.server.client.link.Headless {
		p.server.Warnings.Note("the extension " + p.name() + " " + what +
			"; to check an answer or add to a run, it can use the before_settle hook")
	}
}
