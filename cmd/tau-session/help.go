package main

import (
	"slices"

	"tau/internal/sys/cli"
)

const helpIntro = `Usage: tau-session COMMAND [flags] [arguments]

Inspect and fork the sessions of tau, Pi and Python Tau, and control the agents
that run in them. A session that is read is never changed, and may be in use.
`

const helpOperands = `
SESSION is a path, an id, the start of an id, or - for stdin. If you leave it
out, it is the latest session of this directory, but list shows them all. A DIR
is a folder of session files, and is searched at any depth. An ENTRY is an id
that 'tau-session tree' prints.
`

const helpEnd = `
Exit status:
  0  The command succeeded. For wait, every job is done
  1  Nothing matched, check found damage, a diff, restore or worktree is not
     exact, or a job that wait waited for did not finish
  2  There was an error
  3  A limit stopped a job that wait waited for

Examples:
  # See what the latest run changed.
  tau-session diff --stat
  # Go back to an entry, and try again from there.
  tau --session "$(tau-session fork --at 19303965)"
  # See what each day cost.
  tau-session stats --all --by day
  # Find an old conversation.
  tau-session grep -i 'race condition' --all
`

// printHelp prints the help of the command that operands start with, or of the whole program.
func (in *invocation) printHelp(operands []string) error {
	if len(operands) > 0 {
		c, err := in.findCommand(operands[0])
		if err != nil {
			return err
		}
		in.write("Usage: ", program, " ", c.name, " [flags] ", c.operands, "\n\n", c.description, ".\n", helpOperands)
		in.flagSection("Flags", slices.Concat(c.flags, in.commonFlags()))
		return nil
	}
	in.write(helpIntro, helpOperands, "\nCommands:\n")
	for _, c := range in.commands() {
		in.write(cli.HelpEntry(c.name+" "+c.operands, c.description))
	}
	in.flagSection("Flags of every command", slices.Concat(in.commonFlags(), in.programFlags()))
	for _, c := range in.commands() {
		if len(c.flags) > 0 {
			in.flagSection("Flags of "+c.name, c.flags)
		}
	}
	in.write(helpEnd)
	return nil
}

func (p *printer) flagSection(title string, flags []option) {
	p.line("\n", title, ":")
	for _, f := range flags {
		p.write(cli.HelpEntry(f.usage, f.description))
	}
}
