// Package remote decides where a session's built-in tools run, and runs them there: in
// this process, in a sandbox, or behind the command of --tools-in. The agent calls a
// [Site] and does not need to know which.
//
// Outside this process a server runs the tools and a client talks to it, with the same
// request, progress, reply and cancel records that extensions use. The client ignores
// everything else that the server writes. If the server dies, calls fail; they never run
// in this process instead.
package remote

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"

	"tau/internal/protocol"
	"tau/internal/sandbox"
	"tau/internal/sessions"
	"tau/internal/sys/fsutil"
	"tau/internal/tools"
	"tau/jsonl/session"
)

// Config is what a site needs to know of tau and of the session.
type Config struct {
	sandbox.Policy        // with the mode and the hidden paths from [Flags.Decide]
	Command        string // of --tools-in, or ""

	Handlers map[string]Handler // for [Site.Call]; the far end has the same
	Jobs     *tools.Jobs        // of the tools that run in this process
}

// A Site is the place where one session's tools run. The zero value is this
// process, and a copy is the same site.
type Site struct {
	config  Config
	client  *client          // nil in this process
	box     *sandbox.Sandbox // nil unless it is confined on this machine
	started chan struct{}    // closed once the start is over and reported
}

// Open starts the site in the background. It waits only where the start itself
// decides whether the sandbox must be refused. The caller must close the site.
func Open(config Config) (s Site, err error) {
	s.config = config
	switch {
	case config.Command != "":
		env := slices.DeleteFunc(slices.Clone(config.Env), func(pair string) bool {
			_, value, _ := strings.Cut(pair, "=")
			return config.Secrets.HoldsKey(value)
		})
		s.client = newClient(func() (*sandbox.Process, error) { return startCommand(config.Command, config.Cwd, env) })
	case config.Mode != sandbox.Off:
		s.box, err = sandbox.New(config.Policy)
		if err != nil {
			return Site{}, err
		}
		s.client = newClient(s.box.Start)
	default:
		return s, nil
	}
	s.started = make(chan struct{})
	go s.watch()
	if s.box != nil && s.box.MayRefuse() {
		if _, err := s.Wait(context.Background()); err != nil {
			s.Close()
			return Site{}, err
		}
	}
	return s, nil
}

// PassesVariable reports whether the model's commands have one of tau's secret environment variables.
func (s Site) PassesVariable(name string) bool {
	return s.client == nil || s.box != nil && slices.Contains(s.config.AllowEnv, name)
}

// MasksOwnSecrets reports whether the tools run in a process that may have secrets in its environment.
// It masks those in its logs, and tau does not learn of that.
func (s Site) MasksOwnSecrets() bool {
	return s.client != nil && (s.box == nil || len(s.config.AllowEnv) > 0)
}

// watch greets the peer, and warns if the site is weakened, unreachable or dies later. A sandbox that
// does not start needs no warning, because it fails each run.
func (s Site) watch() {
	hello, err := s.client.greet()
	switch {
	case err != nil && s.box == nil && err != errClosed:
		s.config.Warn("--tools-in: every call will fail: " + err.Error())
	case err == nil && hello.Sandbox != nil:
		s.reportSandbox(hello.Sandbox)
	}
	close(s.started)
	<-s.client.alive.Done()
	if cause := context.Cause(s.client.alive); err == nil && cause != errClosed {
		s.config.Warn("every call will fail from now on: " + cause.Error())
	}
}

func (s Site) reportSandbox(state *protocol.SandboxState) {
	s.config.Log(strings.TrimSpace("sandbox: " + state.Mode + " " + s.config.Grants.String()))
	switch {
	case len(state.Weakened) == 0:
	case s.config.AllowWeaker:
		s.config.Note(sandbox.DescribeWeakened(state))
	default:
		s.config.Warn(sandbox.DescribeWeakened(state))
	}
	for _, note := range state.Notes {
		s.config.Note(note)
	}
}

// Wait returns once the site has started and any warning about it has been reported. It
// returns a description of the site for the system prompt, which is "" in this process. An
// error means that no run may start or go on, because the sandbox did not start or has ended.
func (s Site) Wait(ctx context.Context) (description string, err error) {
	if s.client == nil {
		return "", nil
	}
	select {
	case <-s.started:
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	if err := s.Failure(); err != nil && s.box != nil {
		return "", err
	}
	hello := s.client.hello.Load()
	if hello == nil {
		return "Working directory: unknown, since the tools' process did not start", nil
	}
	return strings.TrimSpace("Working directory: " + hello.Cwd + "\n" + hello.SandboxDescription), nil
}

// Failure returns why every call fails, or nil as long as the site can take calls.
func (s Site) Failure() error {
	if s.client == nil {
		return nil
	}
	return context.Cause(s.client.alive)
}

// Close ends the site's process, and what that has started.
func (s Site) Close() {
	if s.client != nil {
		s.client.fail(errClosed)
		<-s.client.stopped
	}
}

// Entry returns the entry that records this site in a session, or nil if the session
// already has it.
func (s Site) Entry(current *session.Session) *session.Entry {
	if s.config.Mode == "" {
		return nil
	}
	record := sessionRecord{SavedRestrictions: SavedRestrictions{Mode: s.config.Mode, Hide: s.config.Hide, ToolsIn: s.config.Command != ""}}
	if len(record.Hide) > 0 {
		record.Cwd = fsutil.RealPath(s.config.Cwd)
	}
	if s.box != nil {
		record.Grants = s.config.Grants
		record.Withheld = s.box.Withheld()
	}
	data, _ := json.Marshal(record) // plain fields cannot fail
	saved, onBranch := current.LatestCustom(sessions.TypeSandbox)
	if saved == nil && s.client == nil || onBranch && string(saved.Data) == string(data) {
		return nil
	}
	return &session.Entry{Type: session.TypeCustom, CustomType: sessions.TypeSandbox, Data: data}
}

// NetworkEntry returns an entry with the hosts that the tools have reached or been
// refused since the last call, or nil if there are none.
func (s Site) NetworkEntry() *session.Entry {
	if s.box == nil {
		return nil
	}
	hosts, found := s.box.TakeHosts()
	if !found {
		return nil
	}
	data, _ := json.Marshal(hosts) // plain fields cannot fail
	return &session.Entry{Type: session.TypeCustom, CustomType: sessions.TypeNetwork, Data: data}
}

// Flags returns the flags that put the tools of another tau under the same restrictions.
// They pass on no grant, such as the network.
func (s Site) Flags() []string {
	switch {
	case s.config.Command != "":
		return []string{"--tools-in", s.config.Command}
	case s.box == nil:
		return nil
	}
	flags := []string{"--sandbox", s.config.Mode}
	for _, path := range s.config.Hide {
		flags = append(flags, "--hide", path)
	}
	return flags
}

// Writable reports whether a confined model could change what is at path.
func (s Site) Writable(path string) bool { return s.box != nil && s.box.Writable(path) }

// CheckLinks is for a path that tau itself is about to open, outside the
// sandbox. It fails if a link that the model may have made leads elsewhere.
func (s Site) CheckLinks(path string) error {
	if s.box == nil {
		return nil
	}
	return s.box.CheckLinks(path)
}

// OpenFile is [os.OpenFile] with the check of [Site.CheckLinks], made so that a
// link cannot be swapped in after it.
func (s Site) OpenFile(path string, flags int, perm os.FileMode) (*os.File, error) {
	if s.box == nil {
		return os.OpenFile(path, flags, perm)
	}
	return s.box.OpenFile(path, flags, perm)
}

// State returns the site's fields of get_state, without waiting. Each is nil
// where it does not apply. The far end of --tools-in may have a sandbox too.
func (s Site) State() (box *protocol.SandboxState, toolsIn *protocol.ToolsInState) {
	if s.client == nil {
		return nil, nil
	}
	far := protocol.ToolsInState{Status: protocol.ToolsStarting}
	if s.box != nil {
		box = &protocol.SandboxState{Mode: s.config.Mode, Network: s.config.AllowNet}
	}
	if hello := s.client.hello.Load(); hello != nil {
		far = protocol.ToolsInState{Status: protocol.ToolsOn, Cwd: hello.Cwd}
		if hello.Sandbox != nil {
			box = new(*hello.Sandbox)
		}
	}
	if err := context.Cause(s.client.alive); err != nil {
		far.Status = protocol.ToolsFailed
		far.Error = err.Error()
	}
	if box != nil {
		box.Status = far.Status
		box.Error = far.Error
	}
	if s.box != nil {
		return box, nil
	}
	return box, &far
}
