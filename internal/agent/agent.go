// Package agent runs one live session on top of package loop. It saves each message,
// queues those that arrive during a run, retries failed requests, compacts the
// context, enforces the budgets, and reports how each run ended. Package rpc calls it
// for the commands of clients, and is its [Sink] and its [Hooks].
//
// It guarantees that a message is in the session before an event shows it whole, that
// an accepted message is delivered or saved as unsent, and that every run ends with
// exactly one agent_settled event.
//
// One mutex guards the state. A change and its event happen under it, so events come in
// the true order. A run holds it except while it waits, as for a provider, a tool or a hook.
// The last word of a method's name says what it does with the mutex:
//
//	...Locked     the caller holds it
//	...Unlocking  the caller holds it, and it is released during a wait
//
// To follow a prompt, read [Agent.Submit] in queue.go, takeTurns in run.go, and
// callTool in toolcall.go.
package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"tau/internal/agent/compact"
	"tau/internal/models"
	"tau/internal/protocol"
	"tau/internal/sandbox/remote"
	"tau/internal/schema"
	"tau/internal/secret"
	"tau/internal/sessions"
	"tau/internal/settings"
	"tau/internal/settings/prompt"
	"tau/internal/tools"
	"tau/jsonl/session"
	"tau/loop"
)

// A Workspace is everything that depends on the directory that a session works in.
// It never changes; a reload makes a new one.
type Workspace struct {
	Cwd        string
	Settings   *settings.Settings
	Resources  *prompt.Resources
	SessionDir string // for new sessions; "" keeps them in memory

	// Site is where the tools run. A reload keeps it, and the agent closes it.
	Site remote.Site
	// Tracker records changes to the files. It is nil if that is off.
	Tracker Tracker
	// Tools are the built-in tools, on or off.
	Tools []loop.Tool
	// Ask turns on approvals. A later workspace can turn them on too, but only a client turns them off.
	Ask bool
	// RunShell runs a command for the user, as [tools.RunShell] does.
	RunShell func(ctx context.Context, command string, onOutput func(chunk string)) (protocol.BashResult, error)
	// ChildFlags give another tau the same sandbox, guards and ledger.
	ChildFlags []string
	// ListSessions describes the sessions of this directory, or of all.
	ListSessions func(all bool) ([]sessions.Row, error)
}

// Config is the part of an agent that stays the same when it moves to another session.
type Config struct {
	// OpenWorkspace reads the workspace for a session that the agent switches to.
	OpenWorkspace func(*session.Session) (*Workspace, error)
	// ReloadWorkspace reads a workspace's files again.
	ReloadWorkspace func(*Workspace) (*Workspace, error)

	Models *models.Registry
	// Model and ThinkingLevel override the session's and the settings', if set.
	Model         *loop.Model
	ThinkingLevel string
	Scope         []string      // patterns of the models to cycle through
	Replay        loop.Provider // if set, it answers in place of Models

	Tools  ToolChoice
	Limits Limits
	Until  Until
	// Unattended says that nobody is there to prod a run along. The agent then continues a reply
	// that meets the output limit, asks again after one that is no answer, and waits out a busy provider.
	Unattended bool

	// Secrets are masked in all that enters the conversation; see mask.go.
	Secrets *secret.Set
	// Warn reports a fault in the set-up. It may be called with the lock held, so
	// it must not call the agent.
	Warn func(string)
	// Note is like Warn, for anything that is not a fault in the set-up.
	Note func(string)
}

// An Agent is one live session. It is safe for concurrent use.
type Agent struct {
	config         Config
	sink           Sink
	hooks          Hooks
	refusesSchemas sync.Map // has "provider/id" for each model that has refused a tool's schema
	normalizer     schema.Normalizer

	// maskedElsewhere is set if the model has seen a marker that an earlier tau or a tools' process may have written.
	maskedElsewhere atomic.Bool

	mu           sync.Mutex // guards the fields below
	session      *session.Session
	history      history
	workspace    *Workspace
	selected     selection
	fallbacks    []models.Scoped
	defaultTools []string // the built-in tools that are on if the flags say nothing
	chosenTools  []string // nil until a client chooses
	permissions  permissions
	windows      map[windowKey]*compact.Window
	said         map[string]bool // the warnings and notes that are given only once

	autoCompaction bool
	autoRetry      bool
	steeringMode   string
	followUpMode   string

	queue    []*queued // both queues, oldest first
	inbox    *sessions.Inbox
	unread   []*sessions.InboxItem // found when the inbox was opened, and not queued yet
	deferred []*loop.Message       // to be saved when the operation ends

	operation *operation // nil when idle
	run       *run       // if the operation is a run
	shells    []*work    // the user's own commands
	closed    bool
}

// New returns an idle agent for a session. Call [Agent.Connect] before using it.
func New(s *session.Session, workspace *Workspace, config Config) (*Agent, error) {
	built, err := s.Context()
	if err != nil {
		return nil, err
	}
	a := &Agent{config: config, workspace: &Workspace{Settings: new(settings.Settings)}}
	a.windows = map[windowKey]*compact.Window{}
	a.said = map[string]bool{}
	a.useSessionLocked(s, built) // nobody else has the agent yet
	return a, a.startInLocked(workspace)
}

// startInLocked takes the workspace and the model of a session that has just been opened.
func (a *Agent) startInLocked(workspace *Workspace) error {
	a.useWorkspaceLocked(workspace)
	a.selected = a.config.firstSelection(a.history.Context, workspace.Settings)
	return a.recordSelectionIfNewLocked()
}

// Connect gives the agent the sink for its events, and its hooks.
func (a *Agent) Connect(sink Sink, hooks Hooks) {
	a.sink = sink
	a.hooks = hooks
}

// Workspace returns the current session's workspace.
func (a *Agent) Workspace() *Workspace {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.workspace
}

// State describes the agent now.
func (a *Agent) State() protocol.State {
	a.mu.Lock()
	defer a.mu.Unlock()
	return protocol.State{
		Model:                 a.selected.model,
		ThinkingLevel:         a.selected.thinking,
		IsStreaming:           a.run != nil,
		IsCompacting:          a.operation != nil && a.operation.summarizing,
		SteeringMode:          a.steeringMode,
		FollowUpMode:          a.followUpMode,
		AutoCompactionEnabled: a.autoCompaction,
		SessionFile:           a.session.Path(),
		SessionID:             a.session.Header().ID,
		SessionName:           a.session.Name(),
		ChildFlags:            a.workspace.ChildFlags,
		CostLeft:              a.costLeftLocked(),
		Cwd:                   a.workspace.Cwd,
		Mode:                  a.permissions.mode(),
		ModeAfterPlan:         a.permissions.modeAfterPlan(),
		MessageCount:          len(a.history.Messages),
		PendingMessageCount:   len(a.queue),
	}
}

// Reload reads settings, models, keys, skills and templates again.
func (a *Agent) Reload() error {
	workspace, err := a.config.ReloadWorkspace(a.Workspace())
	if err != nil {
		return err
	}
	if err := a.config.Models.Reload(); err != nil {
		return err
	}
	current := a.currentSelection()
	var reloaded *loop.Model
	if current.model != nil { // outside the lock, since it may query a local server
		reloaded, _ = a.config.Models.Find(current.model.Provider, current.model.ID) // one that is gone stays as it was
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.useWorkspaceLocked(workspace)
	if a.selected.model == nil {
		a.selected = a.config.firstSelection(a.history.Context, workspace.Settings)
	} else if reloaded != nil && a.selected.is(reloaded.Provider, reloaded.ID) {
		a.selected = selection{model: reloaded}.at(a.selected.thinking)
	}
	return nil
}

// useWorkspaceLocked switches to workspace. An option that a client has set keeps its
// value, unless the new settings change that option too.
func (a *Agent) useWorkspaceLocked(workspace *Workspace) {
	if workspace.Ask && !a.workspace.Ask {
		a.setModeLocked(true, a.permissions.planning)
	}
	old := a.workspace.Settings
	next := workspace.Settings
	a.workspace = workspace
	a.defaultTools = next.DefaultTools(tools.Defaults())
	setIfChanged(&a.autoCompaction, old.Compaction.Enabled, next.Compaction.Enabled && a.config.Replay == nil)
	setIfChanged(&a.autoRetry, old.Retry.Enabled, next.Retry.Enabled)
	setIfChanged(&a.steeringMode, old.SteeringMode, next.SteeringMode)
	setIfChanged(&a.followUpMode, old.FollowUpMode, next.FollowUpMode)
}

func setIfChanged[T comparable](value *T, old, next T) {
	if next != old {
		*value = next
	}
}

var errClosed = errors.New("tau is shutting down")

// Interrupt aborts all work and refuses more, without waiting for it to end.
func (a *Agent) Interrupt() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	abortEach(a.workLocked(withShells))
}

// Close aborts all work, waits for it, and closes the session.
func (a *Agent) Close() error {
	defer a.Workspace().Site.Close()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	_ = a.stopUnlocking(withShells) // it can only say that the agent is closed
	unsaved := a.leaveSessionLocked()
	return errors.Join(unsaved, a.session.Close())
}

// GiveUp is for a process that must exit although its work has not stopped. It saves
// the accepted messages that still wait, and closes the session.
func (a *Agent) GiveUp() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	errs := []error{a.leaveSessionLocked()}
	if a.run != nil {
		errs = append(errs, a.recordOutcomeLocked(sessions.Outcome{State: sessions.Aborted}))
	}
	errs = append(errs, a.saveDeferredLocked())
	return errors.Join(append(errs, a.session.Close())...)
}

func (a *Agent) notef(format string, args ...any) { a.config.Note(fmt.Sprintf(format, args...)) }

// isNewLocked reports whether the user has yet to be told of a subject, and notes that they are told now.
func (a *Agent) isNewLocked(subject string) bool {
	isNew := !a.said[subject]
	a.said[subject] = true
	return isNew
}

// noteError reports an error that does not stop the work. It ignores nil.
func (a *Agent) noteError(err error) {
	if err != nil {
		a.config.Note(err.Error())
	}
}

// WarnOfSetup gives at once the warnings about tools and the context window that the next run would give.
func (a *Agent) WarnOfSetup(ctx context.Context) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.checkModelLocked() == nil { // or else the prompt will be refused, and no server may be contacted
		a.capToolsLocked(a.activeToolsLocked())
		a.askForWindowUnlocking(ctx, nil)
	}
}

// A Sink receives an agent's events.
type Sink interface {
	// Emit takes a value of one of package protocol's event types, or a [loop.Event].
	// It is called with the agent's lock held, so it must not block or call the agent.
	Emit(protocol.Record)
	// WaitForRoom applies backpressure: it returns once the sink can take more
	// events, or ctx ends. It is called without the lock.
	WaitForRoom(ctx context.Context)
}

// Hooks let extensions take part in a run. Unless one says otherwise, they are called
// without the agent's lock, may call the agent, and must return soon after ctx ends.
type Hooks interface {
	// WaitReady waits until extensions and MCP servers have started. It is called at least once
	// before each request to model, and an error fails that request.
	WaitReady(ctx context.Context, model *loop.Model) error
	// Toolsets returns the tools to add to the built-in ones.
	// It is called with the agent's lock held, so it must not block or call the agent.
	Toolsets() []Toolset
	// BeforeAgentStart may replace a run's system prompt and add messages to its first turn.
	BeforeAgentStart(ctx context.Context, prompt, system string) (newSystem string, added []*loop.Message)
	// Context may change the messages of one request.
	Context(ctx context.Context, messages []*loop.Message) []*loop.Message
	// ToolCall may change a call's arguments, or refuse the call.
	ToolCall(ctx context.Context, call loop.ToolCall) (arguments json.RawMessage, refusal error)
	// Approve asks the user whether a call may run. The response is empty if nobody can answer.
	Approve(ctx context.Context, question protocol.Approval) protocol.UIResponse
	// ToolResult may change what a tool returned, except for its usage.
	ToolResult(ctx context.Context, call loop.ToolCall, result loop.ToolResult) loop.ToolResult
	// InterceptsCalls reports whether ToolCall or ToolResult may wait for anything.
	InterceptsCalls() bool
	// BeforeCompact may cancel a compaction or write its summary.
	BeforeCompact(ctx context.Context, params protocol.CompactParams) protocol.CompactResult
	// BeforeSettle returns the extensions' check of an answer, or nil if they have none.
	// It is called with the agent's lock held, but the check is not.
	BeforeSettle() Check
}

// A Toolset is the tools of one MCP server, or those of the extensions.
type Toolset struct {
	Source       string // the MCP server's name
	Tools        []loop.Tool
	Instructions string // added to the system prompt if one of the tools is offered
}
