// Command tau is a coding agent: for a terminal, for a pipeline, or behind Pi's
// RPC protocol.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"tau/internal/cli"
	"tau/internal/oneshot"
	"tau/internal/protocol"
	"tau/internal/secret"
)

const (
	exitFailed = 1
	exitUsage  = 2
	exitLimit  = 3
)

func main() {
	cli.CatchClosedPipe()
	os.Exit(run(os.Args, os.Environ(), os.Stdin, os.Stdout, os.Stderr))
}

// A program is one run of tau.
type program struct {
	options
	env                   []string
	getenv                func(string) string
	stdin, stdout, stderr *os.File
	asPi                  bool // it was started under that name

	secrets secret.Set
	notices chan string // takes warnings while the terminal frontend has the screen
}

// run takes the program's name as args[0].
func run(args, env []string, stdin, stdout, stderr *os.File) int {
	p := &program{env: env, getenv: cli.Getenv(env), stdin: stdin, stdout: stdout, stderr: stderr, asPi: filepath.Base(args[0]) == "pi"}
	err := p.parse(args[1:])
	switch {
	case errors.Is(err, flag.ErrHelp):
		_, err = io.WriteString(stdout, help)
	case err != nil:
	case p.version && p.asPi:
		_, err = fmt.Fprintln(stdout, protocol.PiVersion)
	case p.version:
		_, err = fmt.Fprintln(stdout, cli.Version)
	default:
		err = p.start()
	}
	return p.exitCode(err)
}

// A stopSignal is the signal that ended the program, as an error.
type stopSignal syscall.Signal

func (s stopSignal) Error() string { return syscall.Signal(s).String() }

// exitCode also reports the error, unless it is one that a shell keeps quiet about.
func (p *program) exitCode(err error) int {
	if cli.IsClosedPipe(err) {
		err = stopSignal(syscall.SIGPIPE)
	}
	if signal, ok := errors.AsType[stopSignal](err); ok {
		return 128 + int(signal)
	}
	if err == nil {
		return 0
	}
	if usage, ok := errors.AsType[cli.UsageError](err); ok {
		cli.Report(p.stderr, "tau", usage)
		return exitUsage
	}
	p.report(err.Error())
	if errors.Is(err, oneshot.ErrLimit) {
		return exitLimit
	}
	return exitFailed
}

func (p *program) report(text string) {
	cli.Report(p.stderr, "tau", errors.New(p.secrets.MaskText(text)))
}

func (p *program) warn(text string) {
	select {
	case p.notices <- p.secrets.MaskText(text):
	default:
		p.report(text)
	}
}

// frontend returns "rpc", "json", "text" or "terminal".
func (p *program) frontend() string {
	if p.mode == "" && !p.print && cli.IsTerminal(p.stdin) && cli.IsTerminal(p.stdout) {
		return "terminal"
	}
	return cmp.Or(p.mode, "text")
}
