package screen

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"syscall"
	"unsafe"

	"golang.org/x/term"

	"tau/internal/text/ansi"
)

// These turn on and off bracketed paste, and extended keys in xterm's way (which is also tmux's) and in kitty's.
// They also save and restore the window title, which is cleared first for terminals that cannot restore one.
// A terminal ignores what it does not know.
const (
	featuresOn  = "\x1b[22;2t" + "\x1b[?2004h" + "\x1b[>4;2m" + "\x1b[>5u"
	featuresOff = "\x1b]2;\x1b\\" + "\x1b[23;2t" + "\x1b[<u" + "\x1b[>4;0m" + "\x1b[?2004l"
)

// A Terminal is a screen on a real terminal, whose modes it sets and restores.
type Terminal struct {
	*Screen
	Width, Height int // of the window, when it was last measured

	in, out *os.File
	cooked  *term.State // the original modes, saved only once: after "bg", the shell's line editor has changed them
	entered bool
	title   string // the window title that is set, if any
}

// NewTerminal returns a terminal that is left as it is until Enter.
func NewTerminal(in, out *os.File, mode Mode) *Terminal {
	return &Terminal{Screen: New(out, mode), Width: 80, Height: 24, in: in, out: out}
}

// Dumb reports whether only the cursor's row of a frame is shown.
func (t *Terminal) Dumb() bool { return t.mode == Dumb }

// Measure updates Width and Height, if the terminal knows them.
func (t *Terminal) Measure() {
	width, height, err := term.GetSize(int(t.out.Fd()))
	if err == nil && width > 0 && height > 0 {
		t.Width = width
		t.Height = height
	}
}

// Show draws frame unless the terminal has been left.
func (t *Terminal) Show(frame Frame) error {
	if !t.entered {
		return nil
	}
	return t.Draw(frame, t.Width, t.Height)
}

// Enter turns on raw input, bracketed paste and extended keys. It may be called again after
// the process was stopped, since a shell will have put its own modes back.
func (t *Terminal) Enter() error {
	state, err := term.MakeRaw(int(t.in.Fd()))
	if err != nil {
		return fmt.Errorf("set up the terminal: %w", err)
	}
	if t.cooked == nil {
		t.cooked = state
	}
	if t.entered {
		t.send(featuresOff) // kitty keeps a stack of modes, which must not grow
	}
	t.entered = true
	t.title = ""
	enableOutputProcessing(t.in)
	t.send(featuresOn)
	return nil
}

// Leave erases the live rows and restores the original modes. It returns no error, because these calls fail only
// if the terminal is gone.
func (t *Terminal) Leave() {
	if !t.entered {
		return
	}
	t.Measure()
	t.Show(Frame{})
	t.shown = Frame{} // another program writes next, so drawing starts again from wherever the cursor is then
	t.send(featuresOff)
	term.Restore(int(t.in.Fd()), t.cooked)
	t.entered = false
}

func (t *Terminal) send(sequence string) {
	if !t.Dumb() {
		t.out.WriteString(sequence)
	}
}

// guardScript waits for its stdin to close. It resets the modes only if they
// are still ours, for a shell's line editor may have taken over by then.
const guardScript = `trap '' TTOU
read _
printf %s "$1"
case $(stty -a <&3) in *-isig*) stty icrnl ixon icanon isig iexten echo <&3; esac`

// Guard restores the terminal after an exit that runs no deferred calls: SIGKILL, a fatal error, or a panic in
// another goroutine. It starts a shell that waits for this process to end. Calling release stops that shell.
func (t *Terminal) Guard() (release func()) {
	// A crash then ends in a signal, after which an interactive shell restores
	// the modes itself. After a mere exit status it would adopt the raw ones.
	debug.SetTraceback("crash")

	reset := "\x1b[J" + featuresOff // also erases the live rows below the cursor
	if t.Dumb() {
		reset = ""
	}
	guard := exec.Command("/bin/sh", "-c", guardScript, "tau-guard", reset)
	guard.Stdout = t.out
	guard.ExtraFiles = []*os.File{t.in}
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	started := make(chan bool, 1)
	go func() { // the first frame does not wait for a fork
		_, err := guard.StdinPipe()
		if err == nil {
			err = guard.Start()
		}
		started <- err == nil // without a guard, every orderly exit is still covered
	}()
	return func() {
		if <-started {
			guard.Process.Kill()
			guard.Wait()
		}
	}
}

// enableOutputProcessing undoes the output half of raw mode, which drawing does not need. Without it, text that
// others write, such as a crash report, would have no carriage returns.
func enableOutputProcessing(tty *os.File) {
	var modes syscall.Termios
	_, _, failure := syscall.Syscall(syscall.SYS_IOCTL, tty.Fd(), getModes, uintptr(unsafe.Pointer(&modes)))
	if failure != 0 {
		return
	}
	modes.Oflag |= syscall.OPOST
	syscall.Syscall(syscall.SYS_IOCTL, tty.Fd(), setModes, uintptr(unsafe.Pointer(&modes)))
}

// InBackground reports whether another job has the terminal.
func (t *Terminal) InBackground() bool {
	var group int32
	_, _, failure := syscall.Syscall(syscall.SYS_IOCTL, t.in.Fd(), syscall.TIOCGPGRP, uintptr(unsafe.Pointer(&group)))
	return failure == 0 && int(group) != syscall.Getpgrp()
}

// SetTitle sets the window title until Leave. It writes nothing if the title is unchanged.
func (t *Terminal) SetTitle(title string) {
	if t.entered && title != t.title {
		t.title = title
		t.send("\x1b]2;" + Text(Plain, title).Truncate(200).String() + "\x1b\\")
	}
}

// Ring sounds the bell, which terminals also turn into a badge or a notification.
func (t *Terminal) Ring() { t.out.WriteString("\a") }

// OfferCopy asks the terminal to put text on its clipboard (OSC 52). Terminals do not answer, and many ignore it.
func (t *Terminal) OfferCopy(text string) {
	t.send("\x1b]52;c;" + base64.StdEncoding.EncodeToString([]byte(ansi.Strip(text))) + "\a")
}
