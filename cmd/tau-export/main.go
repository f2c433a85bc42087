// Command tau-export turns a session into a self-contained HTML page, or Markdown.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/export"
	"tau/internal/sessions"
	"tau/internal/sys/cli"
	"tau/jsonl/session"
)

const program = "tau-export"

const help = `Usage: tau-export [SESSION] [flags]

Write a session of tau, Pi or Python Tau as one HTML page that needs no network,
or as Markdown. The session is never changed, and may be in use.

SESSION is a path, an id, the start of an id, or - for stdin. If you leave it
out, it is the latest session of this directory.

The output goes to stdout. If stdout is a terminal, the output goes to a file in
this directory instead, and the file's name is printed.

Flags:
  -o, --output FILE      Write to this file; - is stdout, even on a terminal
      --format html|md   Write HTML or Markdown. The default is md if FILE ends
                         in .md, and html otherwise
      --leaf ENTRY       Write only the branch that ends at this entry, given by
                         its id or the start of its id
      --redact           Mask keys, tokens, passwords and your home folder
      --agent-dir DIR    Read settings and sessions from this directory
                         (~/.tau/agent by default)
      --session-dir DIR  Look for sessions in this directory
  -h, --help             Print this help
  -v, --version          Print the version

Exit status:
  0  The session was written, even if damaged lines were left out
  2  There was an error

Examples:
  # Make a page of the latest session, with its secrets masked.
  tau-export --redact -o review.html
  # Read a session as Markdown.
  tau-export 01a2aedc --format md | less
`

const (
	exitError   = 2
	maxWarnings = 20
)

// An exporter is one run of the program.
type exporter struct {
	finder               sessions.Finder
	output, format, leaf string
	redact, version      bool
}

func main() {
	cli.CatchClosedPipe()
	e := &exporter{finder: sessions.Finder{Getenv: os.Getenv}}
	arg, err := e.parse(os.Args[1:])
	switch {
	case errors.Is(err, flag.ErrHelp):
		_, err = fmt.Print(help)
	case err == nil && e.version:
		_, err = fmt.Println(cli.Version)
	case err == nil:
		err = e.run(arg)
	}
	if err != nil && !cli.IsClosedPipe(err) {
		cli.Report(os.Stderr, program, err)
		os.Exit(exitError)
	}
}

// parse sets the options and returns SESSION.
func (e *exporter) parse(args []string) (string, error) {
	flags := cli.NewFlags()
	flags.StringVar(&e.output, "output", "", "")
	flags.Func("format", "", cli.OneOf(&e.format, string(export.HTML), string(export.Markdown)))
	flags.StringVar(&e.leaf, "leaf", "", "")
	flags.BoolVar(&e.redact, "redact", false, "")
	flags.StringVar(&e.finder.AgentDir, "agent-dir", "", "")
	flags.StringVar(&e.finder.SessionDir, "session-dir", "", "")
	flags.BoolVar(&e.version, "version", false, "")
	flags.Alias("o", "output")
	flags.Alias("v", "version")
	operands, err := flags.Parse(args)
	// An empty word is most likely an unset shell variable, and going on would share more than was meant.
	switch {
	case err != nil:
		return "", err
	case len(operands) > 1:
		return "", cli.Usagef("give one SESSION; to write to %q, put -o before it", operands[1])
	case slices.Contains(operands, ""):
		return "", cli.Usagef("SESSION is empty; leave it out to mean the latest")
	case flags.Given("leaf") && e.leaf == "", flags.Given("output") && e.output == "":
		return "", cli.Usagef("--leaf and --output need a value")
	}
	if e.format == "" && strings.EqualFold(filepath.Ext(e.output), ".md") {
		e.format = string(export.Markdown)
	}
	return strings.Join(operands, ""), nil
}

func (e *exporter) run(arg string) error {
	s, err := e.finder.Read(arg, os.Stdin)
	if err != nil {
		return err
	}
	defer s.Close()
	options := export.Options{Format: export.Format(e.format), Leaf: e.leaf}
	if e.redact {
		options.Redactor = export.NewRedactor(os.Environ(), s.Header().Cwd)
	}
	err = e.write(s, options)
	warn(s)
	if err == nil && e.redact {
		fmt.Fprintf(os.Stderr, "%s: masked %s\n", program, options.Redactor.Masked())
	}
	return err
}

func (e *exporter) write(s *session.Session, options export.Options) error {
	if e.output == "" && cli.IsTerminal(os.Stdout) {
		name := export.FileName(s, options.Format)
		if err := export.WriteFile(name, s, options); err != nil {
			return err
		}
		_, err := fmt.Println(name)
		return err
	}
	// WriteFile guards the session's path, but the shell can also redirect from it and append to it.
	input, _ := os.Stat(s.Path())
	if s.Path() == "" {
		input, _ = os.Stdin.Stat()
	}
	toStdout := e.output == "" || e.output == "-" || e.output == "/dev/stdout"
	output, _ := os.Stat(e.output)
	if toStdout {
		output, _ = os.Stdout.Stat()
	}
	switch {
	case os.SameFile(input, output) && input.Mode().IsRegular():
		return fmt.Errorf("write %s: %w", cmp.Or(e.output, "stdout"), export.ErrSameFile)
	case toStdout:
		return export.Write(os.Stdout, s, options)
	}
	return export.WriteFile(e.output, s, options)
}

// warn names the damaged lines.
func warn(s *session.Session) {
	name := cmp.Or(s.Path(), "stdin")
	for i, damage := range s.Damage() {
		if i == maxWarnings {
			cli.Report(os.Stderr, program, fmt.Errorf("%s: more lines are damaged; 'tau-session check' lists them all", name))
			return
		}
		cli.Report(os.Stderr, program, fmt.Errorf("%s:%d: %s", name, damage.Line, damage.Problem))
	}
}
