// Command tau-session inspects and forks session files, and steers, awaits and stops
// the taus that hold them. It starts no agent, and never changes a session that it reads.
//
// commands.go lists the commands, and help.go makes --help from that list. Each command
// has a file of its name, except that diff and restore are in changes.go, and send,
// wait and stop in jobs.go. sources.go turns operands into open sessions.
package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/term"
	"tau/internal/sessions"
	"tau/internal/sys/cli"
)

const program = "tau-session"

// The exit codes are grep's, and wait has those of tau's print mode.
const (
	exitOK     = 0
	exitFailed = 1 // or nothing was found
	exitError  = 2
	exitLimit  = 3
)

// An exitStatus is an error that only sets the exit code, and prints nothing.
type exitStatus int

func (code exitStatus) Error() string { return fmt.Sprint("exit status ", int(code)) }

// errNothing ends a command that worked but found no match, or found damage.
var errNothing error = exitStatus(exitFailed)

func main() {
	cli.CatchClosedPipe()
	os.Exit(run(os.Args[1:], os.Getenv, os.Stdin, os.Stdout, os.Stderr))
}

// An invocation is one run of the program.
type invocation struct {
	options
	printer
	finder *sessions.Finder
	stdin  io.Reader
	stdout io.Writer
	stderr io.Writer

	failed   bool // an error was reported, and the command went on
	warnedTo int  // the last line of the open session whose damage was reported

	firstLook time.Time // for a job; the jobs of one command share the wait for their start
}

func run(args []string, getenv func(string) string, stdin io.Reader, stdout, stderr io.Writer) int {
	in := &invocation{finder: &sessions.Finder{Getenv: getenv}, stdin: stdin, stdout: stdout, stderr: stderr}
	in.printer = printer{color: cli.UseColor(stdout, getenv), width: 120, out: bufio.NewWriterSize(stdout, 64<<10)}
	if file, ok := stdout.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			in.width = width
		}
	}
	err := in.dispatch(args)
	in.flush()
	if !cli.IsClosedPipe(in.outErr) {
		err = cmp.Or(in.outErr, err)
	}
	code, isCode := err.(exitStatus)
	switch {
	case err != nil && !isCode:
		cli.Report(stderr, program, err)
		return exitError
	case in.failed:
		return exitError
	}
	return int(code)
}

func (in *invocation) dispatch(args []string) error {
	flags := in.flags()
	operands, err := flags.Parse(args)
	switch {
	case err != nil:
		return err
	case len(operands) > 0 && operands[0] == "help":
		return in.printHelp(operands[1:])
	case in.help:
		return in.printHelp(operands)
	case in.version && len(operands) == 0: // grep -v must not pass for a success
		in.line(cli.Version)
		return nil
	case len(operands) == 0:
		return cli.Usagef("give a command: %s", commandNames)
	}
	c, err := in.findCommand(operands[0])
	if err != nil {
		return err
	}
	err = cmp.Or(c.checkFlags(flags, slices.Concat(c.flags, in.commonFlags())), c.checkOperands(operands[1:]))
	if err != nil {
		return err
	}
	return c.run(operands[1:])
}
