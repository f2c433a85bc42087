package terminal

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"tau/internal/terminal/editor"
	"tau/internal/terminal/screen"
)

// A console owns the terminal: its modes, its keyboard and its signals. It lends the terminal to the shell
// on Ctrl+Z and to the user's editor on Ctrl+G, and runs slow work outside the event loop.
type console struct {
	ctx       context.Context
	workspace *workspace
	opts      *Options
	term      *screen.Terminal
	keyboard  *keyboard
	hold      keyHold
	signals   chan os.Signal
	finished  chan func() // background work sends its last step here, to be run by the event loop

	lent bool  // the user's editor has the terminal
	quit bool  // the event loop is to end
	err  error // why the terminal failed
}

func newConsole(ctx context.Context, opts *Options, workspace *workspace) *console {
	return &console{
		ctx:       ctx,
		workspace: workspace,
		opts:      opts,
		term:      screen.NewTerminal(opts.In, opts.Out, screen.ModeOf(opts.Getenv)),
		keyboard:  &keyboard{in: opts.In, input: make(chan []byte, 1)},
		signals:   make(chan os.Signal, 8),
		finished:  make(chan func()),
	}
}

// open puts the terminal in raw mode and starts to catch signals. The caller must call restore.
func (c *console) open() (restore func(), err error) {
	signal.Notify(c.signals, syscall.SIGWINCH, syscall.SIGCONT, syscall.SIGINT, syscall.SIGQUIT)
	if err := c.term.Enter(); err != nil {
		signal.Stop(c.signals)
		return nil, err
	}
	catchStop(c.signals)
	releaseGuard := c.term.Guard()
	return func() {
		c.lend()
		releaseGuard()
		signal.Stop(c.signals)
	}, nil
}

// quitOnError ends the event loop if err is not nil. A terminal that has hung up is not reported as an error.
func (c *console) quitOnError(err error) {
	if err == nil {
		return
	}
	c.quit = true
	if c.ctx.Err() == nil {
		c.err = err
	}
}

// background runs work in a new goroutine, and then runs the function that it returns in the event loop.
func (c *console) background(work func() (finish func())) {
	go func() {
		finish := work()
		select {
		case c.finished <- finish:
		case <-c.ctx.Done():
		}
	}()
}

// holdKeysDuring is like background, for work that the next keys must not overtake.
func (c *console) holdKeysDuring(work func() (finish func())) {
	release := c.hold.begin()
	c.background(func() func() {
		finish := work()
		return func() {
			finish()
			release()
		}
	})
}

// ring sounds the bell, unless the user has turned it off.
func (c *console) ring() {
	if c.opts.Bell {
		c.term.Ring()
	}
}

func (c *console) handleSignal(received os.Signal) {
	switch {
	case c.lent: // the signal is meant for the editor
	case received == syscall.SIGCONT:
		c.reclaim()
	case received == syscall.SIGTSTP:
		c.suspend()
	case received != syscall.SIGWINCH:
		c.quit = true
	}
}

const (
	stopWait = 200 * time.Millisecond // how long to wait to be stopped, which never happens without job control
	killWait = time.Second            // how long SIGTERM may lag behind the SIGCONT that was sent with it
)

func (c *console) lend() {
	c.term.Leave()
	allowStop()
}

// reclaim takes the terminal back after lend, or after a stop signal that could not be caught.
func (c *console) reclaim() {
	c.quitOnError(c.term.Enter()) // in the background, this waits for "fg"
	catchStop(c.signals)
	c.workspace.filesChanged()
}

// suspend stops the process group, as Ctrl+Z would if the terminal were not raw.
func (c *console) suspend() {
	c.lend()
	syscall.Kill(0, syscall.SIGTSTP)
	select {
	case received := <-c.signals: // usually SIGCONT
		c.quit = received == syscall.SIGINT || received == syscall.SIGQUIT
	case <-time.After(stopWait):
	}
	// "kill %1" wakes a job so that it can end. Taking the terminal from the background would stop it again.
	if c.term.InBackground() {
		select {
		case <-c.ctx.Done():
			return
		case <-time.After(killWait):
		}
	}
	c.reclaim()
}

// editExternally opens the text of field in the user's editor, and calls fail if that goes wrong.
// The agent's events are still handled in the meantime, and are drawn afterwards.
func (c *console) editExternally(field *editor.Editor, fail func(reason string)) {
	if c.lent {
		return
	}
	text := field.Text()
	command := cmp.Or(c.opts.ExternalEditor, c.opts.Getenv("VISUAL"), c.opts.Getenv("EDITOR"), "vi")
	c.lend()
	c.lent = true
	c.background(func() func() {
		edited, err := c.runEditor(command, text)
		return func() {
			for len(c.signals) > 0 { // they were meant for the editor
				<-c.signals
			}
			c.lent = false
			c.reclaim()
			if err != nil {
				fail("The editor (" + command + ") failed, so the text is unchanged: " + err.Error())
			} else {
				field.SetText(edited)
			}
		}
	})
}

// runEditor lets the user edit text in a temporary file, and returns the result without its final line break.
func (c *console) runEditor(command, text string) (string, error) {
	file, err := os.CreateTemp("", "tau-prompt-*.md")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(text)
	err = errors.Join(err, file.Close())
	if err != nil {
		return "", err
	}
	// As in git, the setting is a shell command, so it can have flags and quotes.
	cmd := exec.CommandContext(c.ctx, "/bin/sh", "-c", "exec "+command+` "$1"`, "sh", file.Name())
	cmd.Stdin = c.opts.In
	cmd.Stdout = c.opts.Out
	cmd.Stderr = c.opts.Out
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // lets it restore the terminal
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); err != nil {
		return "", err
	}
	edited, err := os.ReadFile(file.Name())
	return strings.TrimRight(strings.TrimPrefix(string(edited), "\uFEFF"), "\r\n"), err
}
