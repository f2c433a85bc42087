package tui

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"tau/internal/tui/editor"
)

// stopWait is how long a stop may take. With no job control, none ever comes.
const stopWait = 200 * time.Millisecond

// suspend stops the process group, as Ctrl+Z would if the terminal were not raw.
func (a *app) suspend() {
	a.term.Leave()
	syscall.Kill(0, syscall.SIGTSTP)
	select {
	case received := <-a.signals: // SIGCONT, as a rule
		a.handleSignal(received)
	case <-time.After(stopWait):
	}
	a.filesChanged()
	a.quitOnError(a.term.Enter())
}

// editElsewhere lends the terminal to the user's editor. Records are still
// handled meanwhile, and drawn on return.
func (a *app) editElsewhere(field *editor.Editor) {
	if a.away {
		return
	}
	program := cmp.Or(a.ExternalEditor, a.Getenv("VISUAL"), a.Getenv("EDITOR"), "vi")
	text := field.Text()
	a.term.Leave()
	a.away = true
	a.background(func() func() {
		edited, err := a.runEditor(program, text)
		return func() {
			for len(a.signals) > 0 { // they were meant for the editor
				<-a.signals
			}
			a.away = false
			a.quitOnError(a.term.Enter())
			if err != nil {
				a.transcript.fail("The editor (" + program + ") failed, so the text is unchanged: " + err.Error())
			} else {
				field.SetText(edited)
			}
		}
	})
}

func (a *app) runEditor(program, text string) (string, error) {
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
	cmd := exec.CommandContext(a.ctx, "/bin/sh", "-c", "exec "+program+` "$1"`, "sh", file.Name())
	cmd.Stdin = a.In
	cmd.Stdout = a.Out
	cmd.Stderr = a.Out
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // lets it restore the terminal
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); err != nil {
		return "", err
	}
	edited, err := os.ReadFile(file.Name())
	return strings.TrimRight(strings.TrimPrefix(string(edited), "\uFEFF"), "\r\n"), err
}
