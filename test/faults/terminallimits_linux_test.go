package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"tau/test/assert"
	"tau/test/tautest"
)

// A terminal is a capped, interactive tau on a pseudo-terminal.
type terminal struct {
	t      *testing.T
	master *os.File
	drawn  string
}

func openTerminal(t *testing.T, box *tautest.Sandbox) *terminal {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	assert.NoError(t, err)
	t.Cleanup(func() { master.Close() })
	conn, err := master.SyscallConn() // Fd would turn deadlines off
	assert.NoError(t, err)
	ioctl := func(request uintptr, argument unsafe.Pointer) {
		conn.Control(func(fd uintptr) {
			if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, fd, request, uintptr(argument)); errno != 0 {
				t.Fatal(errno)
			}
		})
	}
	var number uint32
	ioctl(syscall.TIOCSPTLCK, unsafe.Pointer(&number))
	ioctl(syscall.TIOCGPTN, unsafe.Pointer(&number))
	ioctl(syscall.TIOCSWINSZ, unsafe.Pointer(&[4]uint16{40, 200}))
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	assert.NoError(t, err)
	defer tty.Close()

	box.Env = append(box.Env, "TERM=xterm")
	cmd := cappedCommand(t, box, "--no-track")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	assert.NoError(t, cmd.Start())
	t.Cleanup(func() {
		cmd.Process.Kill()
		cmd.Wait()
	})
	term := &terminal{t: t, master: master}
	term.await("smart") // the model's name in the footer
	return term
}

// await reads until tau has drawn text, and forgets what came before.
func (term *terminal) await(text string) {
	term.t.Helper()
	term.master.SetDeadline(time.Now().Add(tautest.Timeout))
	chunk := make([]byte, 64*KiB)
	for !strings.Contains(term.drawn, text) {
		n, err := term.master.Read(chunk)
		if err != nil {
			term.t.Fatalf("waiting for %q: %v, after %q", text, err, term.drawn[max(0, len(term.drawn)-2000):])
		}
		term.drawn += string(chunk[:n])
	}
	_, term.drawn, _ = strings.Cut(term.drawn, text)
}

// press sends keys, and waits until tau has drawn want.
func (term *terminal) press(keys, want string) {
	term.t.Helper()
	_, err := term.master.WriteString(keys)
	assert.NoError(term.t, err)
	term.await(want)
}

func pasted(text string) string { return "\x1b[200~" + text + "\x1b[201~" }

func TestLimitsOfTheClipboard(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, paste, want string }{
		{"size", fmt.Sprint("head -c ", 64*MiB+1, " /dev/zero"), "Cannot paste: the clipboard holds more than 64 MiB"},
		{"time", "sleep 100", "Cannot paste: xclip: context deadline exceeded"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			slow(t)
			box := tautest.NewSandbox(t, agreeable(t))
			xclip := box.Write(box.Dir+"/bin/xclip", "#!/bin/sh\ncase $* in *TARGETS) exit;; esac\n"+c.paste)
			box.Env = append(box.Env, "DISPLAY=none", "PATH="+filepath.Dir(xclip)+":"+os.Getenv("PATH"))
			term := openTerminal(t, box)
			const ctrlV = "\x16"
			term.press(ctrlV, c.want)
			term.press("Go\r", "Fine.")
		})
	}
}

func TestLimitOfAPromptInTheHistoryFile(t *testing.T) {
	t.Parallel()
	for size, saved := range map[int]bool{64 * KiB: true, 64*KiB + 1: false} {
		model := agreeable(t)
		box := tautest.NewSandbox(t, model)
		history := box.Write(box.AgentDir+"/history.jsonl", "")
		openTerminal(t, box).press(pasted(fill(size))+"\r", "Fine.")
		assert.Equal(t, "bytes sent", len(model.Requests()[0].Last().Content.Text), size)
		assert.Equal(t, fmt.Sprint("saved at ", size), strings.Contains(box.Read(history), fill(size)), saved)
	}
}

func TestLimitOfAnImageInTheTerminal(t *testing.T) {
	t.Parallel()
	box := tautest.NewSandbox(t, agreeable(t))
	sparse(t, box, "a.png", pngFile(1, 1), 32*MiB+1)
	openTerminal(t, box).press(pasted("Look at @a.png now")+"\r", "32 MiB")
}
