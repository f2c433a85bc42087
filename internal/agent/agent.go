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
// the true order, and it is never held across a call to a provider, a tool or a hook.
// The last word of a method's name says what it does with the mutex:
//
//	...Locked     the caller holds it
//	...Unlocking  the caller holds it, and it is released during a wait
//	...AndLock    the method returns holding it
//
// To follow a prompt, read [Agent.Submit] in submit.go, takeTurns in run.go, and
// callTool in toolcall.go.
package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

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
	// Enabled says whether a tool is on, as long as no client has chosen the tools.
	// all has the names of every tool.
	Enabled func(name string, builtin bool, all []string) bool
	// Allowed says whether the flags would let a built-in tool be on, if it were on by default.
	Allowed func(name string, all []string) bool
	// Ask turns on approvals. A later workspace can turn them on too, but only a client turns them off.
	Ask bool
	// RunShell runs a command for the user, as [tools.RunShell] does.
	RunShell func(ctx context.Context, command string, onOutput func(chunk string)) (tools.ShellResult, error)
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

	// ToolsFromFlags says that the user chose the tools, for this process.
	ToolsFromFlags bool
}

// An Agent is one live session. It is safe for concurrent use.
type Agent struct {
	config         Config
	selector       *selector
	sink           Sink
	hooks          Hooks
	refusesSchemas sync.Map // has "provider/id" for each model that has refused a tool's schema
	normalizer     schema.Normalizer

	// maskedElsewhere is set if the model has seen a marker that an earlier tau or a tools' process may have written.
	maskedElsewhere atomic.Bool

	mu              sync.Mutex // guards the fields below
	session         *session.Session
	history         *session.Context // the active branch, kept up to date
	workspace       *Workspace
	selected        selection
	fallbacks       []models.Scoped
	chosenTools     []string // nil until a client chooses
	lastToolWarning string
	permissions     permissions
	setup           savedSetup
	promptChanges   promptChanges
	toldMode        string          // the text of the context's latest message about plan mode
	foldersSeen     map[string]bool // whose context files this run has looked for since the context was built
	maskedSecrets   int             // how many secrets were known when the whole history was last masked

	autoCompaction bool
	autoRetry      bool
	windows        map[windowKey]*window

	queues   queues
	inbox    *sessions.Inbox       // nil for a session in memory
	unread   []*sessions.InboxItem // found when the inbox was opened, and not queued yet
	deferred []*loop.Message       // to be saved when the operation ends

	operation *operation // nil when idle
	shells    []*work    // the user's own commands
	closed    bool
}

// New returns an idle agent for a session. Call [Agent.Connect] before using it.
func New(s *session.Session, workspace *Workspace, config Config) (*Agent, error) {
	history, err := s.Context()
	if err != nil {
		return nil, err
	}
	a := &Agent{config: config, selector: newSelector(config), windows: map[windowKey]*window{}}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.useSessionLocked(s, history)
	a.useWorkspaceLocked(workspace)
	a.selected = a.selector.atStart(a.history, a.workspace.Settings)
	return a, a.recordSelectionIfNewLocked()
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
		IsStreaming:           a.runLocked() != nil,
		IsCompacting:          a.operation != nil && a.operation.summarizing,
		SteeringMode:          a.queues.steeringMode,
		FollowUpMode:          a.queues.followUpMode,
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
		PendingMessageCount:   a.queues.len(),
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
	// Looking up the model may query a local server. Do that now, so that the lookup under the lock is cached.
	if current := a.currentSelection(); current.model != nil {
		a.selector.reloaded(current)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.useWorkspaceLocked(workspace)
	if a.selected.model == nil {
		a.selected = a.selector.atStart(a.history, a.workspace.Settings)
	} else {
		a.selected = a.selector.reloaded(a.selected)
	}
	return nil
}

// useWorkspaceLocked switches to workspace. An option that a client has set keeps its
// value, unless the new settings change that option too.
func (a *Agent) useWorkspaceLocked(workspace *Workspace) {
	old := new(settings.Settings)
	if a.workspace != nil {
		old = a.workspace.Settings
	}
	if workspace.Ask && (a.workspace == nil || !a.workspace.Ask) {
		a.setModeLocked(true, a.permissions.planning)
	}
	next := workspace.Settings
	a.workspace = workspace
	setIfChanged(&a.autoCompaction, old.Compaction.Enabled, next.Compaction.Enabled && a.config.Replay == nil)
	setIfChanged(&a.autoRetry, old.Retry.Enabled, next.Retry.Enabled)
	setIfChanged(&a.queues.steeringMode, old.SteeringMode, next.SteeringMode)
	setIfChanged(&a.queues.followUpMode, old.FollowUpMode, next.FollowUpMode)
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
	a.Interrupt()
	defer a.Workspace().Site.Close()
	a.stopAndLock(withShells)
	defer a.mu.Unlock()
	unsaved := errors.Join(a.recordHostsLocked(), a.emptyQueuesLocked())
	return errors.Join(unsaved, a.session.Close())
}

// GiveUp is for a process that must exit although its work has not stopped. It saves
// the accepted messages that still wait, and closes the session.
func (a *Agent) GiveUp() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	errs := []error{a.recordHostsLocked(), a.emptyQueuesLocked()}
	if a.runLocked() != nil {
		errs = append(errs, a.recordOutcomeLocked(sessions.Outcome{Outcome: sessions.Aborted}))
	}
	for _, message := range a.deferred {
		errs = append(errs, a.saveLocked(message, ""))
	}
	a.deferred = nil
	errs = append(errs, a.session.Close())
	return errors.Join(errs...)
}

// emit sends an event from outside the lock.
func (a *Agent) emit(event protocol.Record) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sink.Emit(event)
}

func (a *Agent) notef(format string, args ...any) { a.config.Note(fmt.Sprintf(format, args...)) }

// noteError reports an error that does not stop the work. It ignores nil.
func (a *Agent) noteError(err error) {
	if err != nil {
		a.config.Note(err.Error())
	}
}

// WarnOfSetup gives at once the warnings about tools and the context window that the next run would give.
func (a *Agent) WarnOfSetup(ctx context.Context) {
	a.mu.Lock()
	if a.checkModelLocked() != nil {
		a.mu.Unlock()
		return // the prompt will be refused for that, and no server may be contacted
	}
	var tools []loop.Tool
	for _, info := range a.activeToolsLocked() {
		tools = append(tools, info.Tool)
	}
	a.capToolsLocked(tools)
	a.mu.Unlock()
	a.askForWindow(ctx, nil)
}
