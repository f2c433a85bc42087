// Package agent is one live session around the loop: it saves messages, queues
// those that arrive during a run, retries, compacts, and says when all is settled.
//
// One mutex guards the state, and one slot holds the running operation. A change
// and its event happen under that mutex, which is never held across a call to a
// provider, a tool or a hook. Exported methods take it; the unexported ones that
// need it held say so.
package agent

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"tau/internal/models"
	"tau/internal/prompt"
	"tau/internal/secret"
	"tau/internal/settings"
	"tau/internal/tools"
	"tau/jsonl/session"
	"tau/loop"
)

// A Host is where an agent's events go, and what can step into its runs.
type Host interface {
	// Emit is called with the agent's lock held: it must not block or call back.
	Emit(loop.Event)
	// WaitForRoom returns once the events so far are few enough to add more.
	WaitForRoom(context.Context)
	// Flush returns once the events so far have been written.
	Flush(context.Context)

	// WaitForStart returns once Tools and the hooks are complete.
	WaitForStart(context.Context)
	// Tools returns the host's own tools, under the same rule as Emit.
	Tools() []loop.Tool

	BeforeAgentStart(ctx context.Context, prompt, system string) (newSystem string, added []*loop.Message)
	Context(context.Context, []*loop.Message) []*loop.Message
	ToolCall(context.Context, loop.ToolCall) (arguments json.RawMessage, refusal error)
	ToolResult(context.Context, loop.ToolCall, loop.ToolResult) loop.ToolResult
	BeforeCompact(context.Context, *CompactionPlan) CompactionChoice
}

// A Workspace is all that depends on the directory a session works in. It does
// not change; a reload makes a new one.
type Workspace struct {
	Shell      tools.Config // has the directory
	Settings   *settings.Settings
	Resources  *prompt.Resources
	SessionDir string // for new sessions; "" keeps them in memory

	// Enabled says whether a tool is on until a client chooses.
	Enabled func(name string, builtin bool) bool
	// ListSessions describes the sessions of this directory, or of all.
	ListSessions func(all bool) ([]session.Info, error)
}

// Config is what an agent is made from.
type Config struct {
	Session   *session.Session
	Workspace *Workspace
	// OpenWorkspace reads the workspace for a session's directory.
	OpenWorkspace func(cwd string) (*Workspace, error)

	Models *models.Registry
	// Model and ThinkingLevel outrank the session's and the settings', if set.
	Model         *loop.Model
	ThinkingLevel string
	Scope         []string      // patterns of the models to cycle through
	Replay        loop.Provider // if set, it answers in place of Models

	Limits  Limits
	Secrets *secret.Set
	Warn    func(string)
}

// An Agent is one live session. It is safe for concurrent use.
type Agent struct {
	config Config
	host   Host

	mu        sync.Mutex
	session   *session.Session
	history   *session.Context // the active branch, kept up to date
	workspace *Workspace
	builtin   []loop.Tool
	chosen    []string // the tools that a client chose, or nil
	model     *loop.Model
	thinking  string

	autoCompaction, autoRetry bool

	queues   [2]queue
	deferred []*loop.Message // to be saved when the operation ends

	operation *operation // nil when idle
	shells    []*work
	closed    bool
}

// New returns an idle agent, which needs a [Host] before it is used.
func New(config Config) (*Agent, error) {
	a := &Agent{config: config}
	a.config.Session, a.config.Workspace = nil, nil // both are replaced over time
	history, err := config.Session.Context()
	if err != nil {
		return nil, err
	}
	a.install(config.Session, history, config.Workspace)
	a.chooseFirstModel()
	return a, a.recordChoicesIfNew()
}

// Connect gives the agent its host.
func (a *Agent) Connect(host Host) { a.host = host }

// Workspace returns the current session's workspace.
func (a *Agent) Workspace() *Workspace {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.workspace
}

// State is the data of get_state.
type State struct {
	Model                 *loop.Model `json:"model,omitempty"`
	ThinkingLevel         string      `json:"thinkingLevel"`
	IsStreaming           bool        `json:"isStreaming"`
	IsCompacting          bool        `json:"isCompacting"`
	SteeringMode          string      `json:"steeringMode"`
	FollowUpMode          string      `json:"followUpMode"`
	SessionFile           string      `json:"sessionFile,omitempty"`
	SessionID             string      `json:"sessionId"`
	SessionName           string      `json:"sessionName,omitempty"`
	AutoCompactionEnabled bool        `json:"autoCompactionEnabled"`
	MessageCount          int         `json:"messageCount"`
	PendingMessageCount   int         `json:"pendingMessageCount"`
	Cwd                   string      `json:"cwd"`
}

// State describes the agent now.
func (a *Agent) State() State {
	a.mu.Lock()
	defer a.mu.Unlock()
	return State{
		Model: a.model, ThinkingLevel: a.thinking,
		IsStreaming: a.running(), IsCompacting: a.operation != nil && a.operation.summarizing,
		SteeringMode: a.queue(Steer).mode, FollowUpMode: a.queue(FollowUp).mode,
		SessionFile: a.session.Path(), SessionID: a.session.Header().ID, SessionName: a.session.Name(),
		AutoCompactionEnabled: a.autoCompaction, MessageCount: len(a.history.Messages),
		PendingMessageCount: len(a.queue(Steer).items) + len(a.queue(FollowUp).items),
		Cwd:                 a.workspace.Shell.Cwd,
	}
}

// Reload reads settings, models, keys, skills and templates again.
func (a *Agent) Reload() error {
	workspace, err := a.config.OpenWorkspace(a.Workspace().Shell.Cwd)
	if err == nil {
		err = a.config.Models.Reload()
	}
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.install(a.session, a.history, workspace)
	if a.model == nil {
		a.chooseFirstModel()
	} else if model, err := a.config.Models.Find(a.model.Provider, a.model.ID); err == nil {
		a.model, a.thinking = model, model.ClampThinking(a.thinking)
	}
	return nil
}

var errClosed = errors.New("tau is shutting down")

// Interrupt aborts all work and refuses more, without waiting for it to end.
func (a *Agent) Interrupt() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	for _, w := range a.busy(true) {
		w.cancel(nil)
	}
}

// Close aborts all work, waits for it, and closes the session.
func (a *Agent) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	a.stop(true)
	return errors.Join(a.saveUnsent(), a.session.Close())
}

// locked runs do under the lock.
func (a *Agent) locked(do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	do()
}

// emit sends an event from outside the lock.
func (a *Agent) emit(event loop.Event) { a.locked(func() { a.host.Emit(event) }) }
