// Command tau is a coding agent: for a terminal, for a pipeline, or behind Pi's
// RPC protocol.
//
// This package holds only flags, wiring and exit codes. flags.go defines the flags,
// launch.go makes an agent from them, and serve.go runs it for one of the frontends.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"tau/internal/protocol"
	"tau/internal/sys/cli"
)

const (
	exitFailed = 1
	exitUsage  = 2
	exitLimit  = 3
)

func main() {
	cli.GrowStack()
	cli.CatchClosedPipe()
	serveIfSandbox()
	l := newLaunch(options{}, os.Environ())
	err := l.run(os.Args[1:])
	l.warnings.SendTo(nil)
	l.warnings.Release()
	code := l.reportEnd(err)
	if l.closingLine != "" {
		l.report(l.closingLine)
	}
	os.Exit(code)
}

func startedAsPi() bool { return filepath.Base(os.Args[0]) == "pi" }

func (l *launch) run(args []string) error {
	err := l.parse(args)
	l.choice.APIKey = takeOffCommandLine(l.choice.APIKey)
	switch {
	case l.help:
		_, err = fmt.Print(helpIntro + l.flags.help() + helpEnd)
	case err != nil:
	case l.version && startedAsPi():
		_, err = fmt.Println(protocol.PiVersion)
	case l.version:
		_, err = fmt.Println(cli.Version)
	default:
		err = l.start()
	}
	return err
}

// A stopSignal is the signal that ended the program, as an error.
type stopSignal syscall.Signal

func (s stopSignal) Error() string { return syscall.Signal(s).String() }

// reportEnd prints the error, unless it is one that a shell keeps quiet about,
// and returns the exit code.
func (l *launch) reportEnd(err error) int {
	if err == nil {
		return 0
	}
	if cli.IsClosedPipe(err) {
		err = stopSignal(syscall.SIGPIPE)
	}
	if signal, ok := errors.AsType[stopSignal](err); ok {
		return 128 + int(signal)
	}
	if usage, ok := errors.AsType[cli.UsageError](err); ok {
		cli.Report(os.Stderr, "tau", usage)
		return exitUsage
	}
	l.report(err.Error())
	if errors.Is(err, protocol.ErrLimit) {
		return exitLimit
	}
	return exitFailed
}

// report prints a line on stderr.
func (l *launch) report(text string) {
	cli.Report(os.Stderr, "tau", errors.New(l.secrets.MaskText(text)))
}

// The frontends. All but the terminal are values of --mode, and start fills in the one to use if that flag is absent.
const (
	textMode     = "text"
	jsonMode     = "json"
	rpcMode      = "rpc"
	acpMode      = "acp"
	toolsMode    = "tools"
	terminalMode = "terminal"
)

// printsAnswer reports whether the frontend is the print or the JSON one.
func (l *launch) printsAnswer() bool { return l.mode == textMode || l.mode == jsonMode }

// hasUser reports whether a person is at the other end, in a terminal or an editor.
func (l *launch) hasUser() bool { return l.mode == terminalMode || l.mode == acpMode }
