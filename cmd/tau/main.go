// Command tau is a coding agent: for a terminal, for a pipeline, or behind Pi's
// RPC protocol.
//
// This package holds only flags, wiring and exit codes. flags.go defines the flags,
// launch.go makes an agent from them, and serve.go runs it for one of the frontends.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"tau/internal/protocol"
	"tau/internal/secret"
	"tau/internal/sys/cli"
	"tau/internal/sys/warnings"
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
	p := newProgram(os.Environ())
	err := p.run(os.Args[1:])
	p.warnings.SendTo(nil)
	p.warnings.Release()
	code := p.reportEnd(err)
	if p.closingLine != "" {
		p.report(p.closingLine)
	}
	os.Exit(code)
}

// A program is one run of tau or, under --mode acp, the part of it that serves one session.
type program struct {
	options
	env                   []string
	getenv                func(string) string
	stdin, stdout, stderr *os.File
	asPi                  bool // it was started under that name

	secrets     secret.Set
	warnings    warnings.Log
	closingLine string // for --verbose, after any error
}

func newProgram(env []string) *program {
	p := &program{
		env:    env,
		getenv: cli.Getenv(env),
		stdin:  os.Stdin,
		stdout: os.Stdout,
		stderr: os.Stderr,
		asPi:   filepath.Base(os.Args[0]) == "pi",
	}
	p.secrets.AddEnviron(env)
	p.warnings.Print = p.report
	return p
}

func (p *program) run(args []string) error {
	err := p.parse(args)
	p.choice.APIKey = takeOffCommandLine(p.choice.APIKey)
	switch {
	case p.help:
		_, err = io.WriteString(p.stdout, helpIntro+new(options).define().help()+helpEnd)
	case err != nil:
	case p.version && p.asPi:
		_, err = fmt.Fprintln(p.stdout, protocol.PiVersion)
	case p.version:
		_, err = fmt.Fprintln(p.stdout, cli.Version)
	default:
		err = p.start()
	}
	return err
}

// A stopSignal is the signal that ended the program, as an error.
type stopSignal syscall.Signal

func (s stopSignal) Error() string { return syscall.Signal(s).String() }

// reportEnd prints the error, unless it is one that a shell keeps quiet about,
// and returns the exit code.
func (p *program) reportEnd(err error) int {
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
		cli.Report(p.stderr, "tau", usage)
		return exitUsage
	}
	p.report(err.Error())
	if errors.Is(err, protocol.ErrLimit) {
		return exitLimit
	}
	return exitFailed
}

// report prints a line on stderr.
func (p *program) report(text string) {
	cli.Report(p.stderr, "tau", errors.New(p.secrets.MaskText(text)))
}

// The frontends. All but the terminal are values of --mode.
const (
	textMode     = "text"
	jsonMode     = "json"
	rpcMode      = "rpc"
	acpMode      = "acp"
	toolsMode    = "tools"
	terminalMode = "terminal"
)

// printsAnswer reports whether the frontend is the print or the JSON one.
func (p *program) printsAnswer() bool { return p.frontend() == textMode || p.frontend() == jsonMode }

// hasUser reports whether a person is at the other end, in a terminal or an editor.
func (p *program) hasUser() bool { return p.frontend() == terminalMode || p.mode == acpMode }

func (p *program) frontend() string {
	if p.mode == "" && !p.print && cli.IsTerminal(p.stdin) && cli.IsTerminal(p.stdout) {
		return terminalMode
	}
	return cmp.Or(p.mode, textMode)
}
