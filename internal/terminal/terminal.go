// Package terminal is the interactive frontend, which cmd/tau starts when it runs on a terminal.
// It has no agent logic: it is an RPC client that turns keys into commands and draws the agent's events.
// However it exits, it leaves the terminal in the modes in which it found it.
//
// One goroutine, the event loop in this file, owns all state, so nothing here takes a lock.
// Other goroutines only wait for input or do slow work, and hand the result to the loop:
//
//	keyboard        → keys.go   → a dialog, the completion menu, a shortcut or the editor
//	agent's records → events.go → the transcript, the status or a command's callback
//	after each one  → view.go   → the live rows at the bottom of the window
package terminal

import (
	"cmp"
	"context"
	"io"
	"os"
	"time"

	"tau/internal/models"
	"tau/internal/protocol"
	"tau/internal/sys/fsutil"
	"tau/internal/terminal/render"
	"tau/internal/terminal/screen"
)

// Options connect the frontend to an agent and a terminal.
type Options struct {
	Commands io.Writer // RPC commands are written here
	Records  io.Reader // the agent's responses and events; read to the end, even after Run has returned
	In, Out  *os.File  // the terminal
	Getenv   func(string) string

	AgentDir, Cwd, Version string

	Arguments      []Argument // run in order, as if typed
	Bell           bool       // ring when a long run ends or a question is waiting
	HideThinking   bool
	ExternalEditor string // takes precedence over $VISUAL and $EDITOR
	PickSession    bool   // start in /resume

	// CheckLinks may forbid reading a file through a link that a sandboxed model could have made.
	CheckLinks func(path string) error

	// IsPrivate reports whether a prompt must stay out of the history file.
	IsPrivate func(text string) bool

	// ResumeCommand returns the command line that continues a session.
	ResumeCommand func(protocol.State) string

	// Providers stores API keys and the addresses of servers. That is not part of the protocol, so that no
	// extension can write a key or redirect one.
	Providers *models.Registry
}

// ui is the basic parts of the frontend, with which the features in [app] do their work. Each part uses only those
// listed before it. Its own methods talk to the agent, and are in connection.go.
type ui struct {
	opts       Options
	status     *status
	workspace  *workspace
	console    *console
	transcript *transcript
	input      *input
	dialogs    *dialogQueue
	client     *protocol.Client
}

// app routes keys and events to the features, and lays out the window.
type app struct {
	*ui
	extensions extensionUI
	models     modelCommands
	sessions   sessionCommands
	commands   commands
	menu       menu
	shortcuts  []shortcut

	previousKey string    // the name of the key before the one that is being handled
	escapedAt   time.Time // when Esc was last pressed with nothing to stop
	unsaved     error     // why a run's messages could not be saved in the session
}

// newApp builds the frontend. It does not touch the terminal yet.
func newApp(ctx context.Context, opts Options) *app {
	u := &ui{opts: opts, status: &status{}, client: protocol.NewClient(opts.Commands, opts.Records)}
	u.workspace = &workspace{cwd: opts.Cwd, home: fsutil.HomeDir(opts.Getenv("HOME")), agentDir: opts.AgentDir}
	u.console = newConsole(ctx, &u.opts, u.workspace)
	u.transcript = &transcript{term: u.console.term, workspace: u.workspace, hideThinking: opts.HideThinking}
	u.transcript.drafts = map[int]*render.Draft{}
	u.input = newInput(opts, u.workspace)
	u.dialogs = &dialogQueue{console: u.console, transcript: u.transcript, input: u.input}

	a := &app{ui: u, models: modelCommands{ui: u}, sessions: sessionCommands{u}}
	a.extensions = extensionUI{ui: u, statuses: map[string]string{}, widgets: map[string]widget{}}
	a.commands = commands{ui: u, models: &a.models, builtins: a.builtins(), all: a.builtins()}
	a.menu = menu{ui: u, commands: &a.commands}
	a.shortcuts = a.shortcutTable()
	a.console.hold.replay = a.handleKeys
	return a
}

// Run runs the frontend until the user quits, ctx is done or the agent closes Records.
// It returns an error if the terminal failed, or if a run's messages could not be saved.
func Run(ctx context.Context, opts Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a := newApp(ctx, opts)
	return a.run(a.start)
}

// run takes the terminal, calls start, and handles events until it is time to quit.
func (a *app) run(start func()) error {
	defer a.client.Discard()
	restore, err := a.console.open()
	if err != nil {
		return err
	}
	defer restore()
	start()
	a.draw()
	a.eventLoop()
	a.transcript.settle()
	a.transcript.showPostponed()
	a.printResumeCommand()
	return cmp.Or(a.console.err, a.unsaved)
}

func (a *app) quit() { a.console.quit = true }

// start prints the session so far, and then opens the first dialog, if one is needed.
func (a *app) start() {
	a.transcript.banner(a.opts.Version)
	a.tell(protocol.Register{Events: []string{protocol.Warning{}.Type(), protocol.UICancel{}.Type()}})
	a.sessions.showSession(func() {
		a.showLoaded()
		switch {
		case a.status.noModel() && len(a.input.arguments) == 0:
			a.models.askForModel()
		case a.opts.PickSession:
			a.sessions.pickSession(false, "", "")
		}
	})
}

// printResumeCommand prints the command line that continues this session, if it has a file.
func (a *app) printResumeCommand() {
	if !fsutil.Exists(a.status.SessionFile) {
		return
	}
	label := "To resume: "
	if a.unsaved != nil {
		label = "What was saved is in: "
	}
	a.transcript.print(screen.Text(screen.Dim, label).Add(screen.Plain, a.opts.ResumeCommand(a.status.State)))
}

// Redraws are spaced out by these intervals.
const (
	frameTime   = 25 * time.Millisecond // records that arrive within it share a redraw
	spinnerTime = 100 * time.Millisecond
)

// eventLoop handles one event at a time and redraws after it. While tau is idle, no timer runs.
func (a *app) eventLoop() {
	var redraw <-chan time.Time
	stale := false // something has changed since the last draw
	for !a.console.quit && a.console.ctx.Err() == nil {
		urgent := a.handleNext(redraw)
		a.runArguments()
		switch {
		case urgent && !a.console.quit:
			a.draw()
			stale = false
			redraw = nil
			if a.status.busy() || a.status.toolsStarting() || len(a.dialogs.waiting) > 0 {
				redraw = time.After(spinnerTime)
			}
		case !stale:
			stale = true
			redraw = time.After(frameTime)
		}
	}
}

// handleNext waits for one event, handles it, and reports whether to redraw at once.
func (a *app) handleNext(redraw <-chan time.Time) (urgent bool) {
	if !a.console.lent {
		a.console.keyboard.listen()
	}
	select {
	case <-a.console.ctx.Done():
	case input, open := <-a.console.keyboard.input:
		a.console.quit = !open
		a.handleKeys(a.console.keyboard.decode(input))
		return len(input) < burstSize
	case <-a.console.keyboard.timeout:
		a.handleKeys(a.console.keyboard.flush())
	case records, open := <-a.client.Records():
		a.console.quit = !open
		asked := a.status.pending > 0
		for _, record := range records {
			a.handleRecord(record)
		}
		return asked && a.status.pending == 0 // the user was waiting for this response
	case received := <-a.console.signals:
		a.console.handleSignal(received)
		return true
	case finish := <-a.console.finished:
		finish()
	case <-redraw:
		// No event says that the tools' process has started, so the state is polled, one request at a time.
		if a.status.toolsStarting() && a.status.pending == a.status.awaited {
			ask(a.ui, protocol.GetState{}, a.setState)
		}
		return true
	}
	return false
}

func (a *app) draw() {
	a.console.term.Measure()
	a.dialogs.showWaiting()
	a.console.term.SetTitle(a.windowTitle())
	frame := a.frame(a.console.term.Width, a.console.term.Height)
	a.console.quitOnError(a.console.term.Show(frame))
}
