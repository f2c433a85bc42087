package terminal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"tau/internal/terminal/editor"
	"tau/internal/text/ansi"
	"tau/internal/tools"
	"tau/loop"
)

// errNoClipboardProgram reports that there is no desktop, or no program for its clipboard.
var errNoClipboardProgram = errors.New("there is no clipboard program (wl-clipboard, xclip or xsel), or no desktop")

const (
	clipboardTimeout = 5 * time.Second // the window that owns the clipboard may hang
	maxClipboardSize = 64 << 20
)

// A clipboardProgram is the shell commands for one kind of clipboard.
type clipboardProgram struct {
	name  string
	copy  string
	paste string // prints the image if there is one, and otherwise the text
}

// findClipboardProgram returns the best program that is installed and has a desktop to talk to.
func findClipboardProgram(getenv func(string) string) (clipboardProgram, error) {
	installed := func(name string) bool {
		_, err := exec.LookPath(name)
		return err == nil
	}
	const (
		xclip     = "xclip -selection clipboard"
		imageType = "grep -Em1 '^image/(png|jpeg|webp|gif)$'"
	)
	switch {
	case runtime.GOOS == "darwin" && getenv("SSH_CONNECTION") == "":
		// pbpaste gives only text. AppleScript prints an image as «data PNGf89504E47...».
		const image = `png=$(osascript -e 'the clipboard as «class PNGf»') && echo "${png#*PNGf}" | xxd -r -p`
		return clipboardProgram{"pbcopy", "pbcopy", image + " || pbpaste"}, nil
	case getenv("WAYLAND_DISPLAY") != "" && installed("wl-copy"):
		const paste = "wl-paste --no-newline --type $(wl-paste --list-types | " + imageType + " || echo text)"
		return clipboardProgram{"wl-clipboard", "wl-copy --type 'text/plain;charset=utf-8'", paste}, nil
	case getenv("DISPLAY") != "" && installed("xclip"):
		const paste = xclip + " -out $(" + xclip + " -out -target TARGETS | " + imageType + " | sed 's/^/-target /')"
		return clipboardProgram{"xclip", xclip + " -in", paste}, nil
	case getenv("DISPLAY") != "" && installed("xsel"):
		return clipboardProgram{"xsel", "xsel --clipboard --input", "xsel --clipboard --output"}, nil
	}
	return clipboardProgram{}, errNoClipboardProgram
}

// run runs one of the program's commands. A copy leaves a process behind to serve the text, so it must be given no
// stdout or stderr, or that process would be waited for.
func (p clipboardProgram) run(ctx context.Context, command string, stdin io.Reader, stdout, stderr io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, clipboardTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.Stdin = stdin
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // a copy outlives tau and its window
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", p.name, cmp.Or(ctx.Err(), err))
	}
	return nil
}

// A cappedBuffer collects what a program prints, up to maxClipboardSize.
type cappedBuffer struct {
	data []byte
	err  error
}

func (b *cappedBuffer) Write(data []byte) (int, error) {
	if len(b.data)+len(data) > maxClipboardSize {
		b.err = fmt.Errorf("the clipboard holds more than %d MiB", maxClipboardSize>>20)
		return 0, b.err
	}
	b.data = append(b.data, data...)
	return len(data), nil
}

// readClipboard returns the clipboard's image if it has one, and otherwise its text.
func readClipboard(ctx context.Context, getenv func(string) string) (loop.Block, error) {
	program, err := findClipboardProgram(getenv)
	if err != nil {
		return loop.Block{}, err
	}
	var out, stderr cappedBuffer
	err = program.run(ctx, program.paste, nil, &out, &stderr)
	switch {
	case err != nil:
		return loop.Block{}, cmp.Or(out.err, fmt.Errorf("%w\n%s", err, stderr.data))
	case tools.ImageType(out.data) != "":
		return tools.Image(out.data)
	}
	return loop.Text(string(out.data)), nil
}

// paste puts the clipboard's image or text into the editor.
func (a *app) paste() {
	a.console.holdKeysDuring(func() func() {
		content, err := readClipboard(a.console.ctx, a.opts.Getenv)
		return func() {
			switch {
			case err != nil:
				a.transcript.fail("Cannot paste: " + err.Error())
			case content.Type == loop.BlockImage:
				a.input.InsertMarker(a.input.addImage(content))
			case content.Text != "":
				a.inputKey(editor.Key{Text: content.Text})
			default:
				a.status.hint = "The clipboard is empty"
			}
		}
	})
}

func (a *app) copyReply() {
	a.withLastReply(func(text string) {
		a.console.holdKeysDuring(func() func() { // or /quit could overtake the copy
			program, err := findClipboardProgram(a.opts.Getenv)
			if err == nil {
				err = program.run(a.console.ctx, program.copy, strings.NewReader(ansi.Strip(text)), nil, nil)
			}
			return func() { a.reportCopy(text, err) }
		})
	})
}

// reportCopy says whether the copy worked. If no program made it, the terminal is asked to,
// which also works over SSH but is never confirmed.
func (a *app) reportCopy(text string, err error) {
	const asked = ", so the terminal was asked to take the reply. Not all do."
	switch {
	case err == nil:
		a.transcript.note("Copied the last reply.")
		return
	case a.console.term.Dumb():
		a.fail("Cannot copy: " + err.Error())
	case errors.Is(err, errNoClipboardProgram):
		a.transcript.note("There is no clipboard program here" + asked)
	default:
		a.transcript.note("The clipboard program failed (" + err.Error() + ")" + asked)
	}
	a.console.term.OfferCopy(text)
}
