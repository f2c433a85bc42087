package main

import (
	"flag"
	"slices"
	"strings"

	"tau/internal/sys/cli"
)

type options struct {
	at, cwd, output, by          string
	all, follow, full, version   bool
	ignoreCase, fixed, namesOnly bool
	followUp, help               bool
	from, worktree               string
	stat, partial, dryRun, force bool
}

// A command is one of the program's verbs.
type command struct {
	name        string
	run         func(operands []string) error
	operands    string // as --help shows them: [optional], or repeated...
	description string
	flags       []option // those that it takes besides the common ones
}

// An option is a flag and its entry in --help.
type option struct {
	value       any // a *bool or a *string
	usage       string
	description string
}

// spellings returns the flag's names, with their dashes.
func (o option) spellings() []string {
	words := strings.Fields(strings.ReplaceAll(o.usage, ",", ""))
	return slices.DeleteFunc(words, func(word string) bool { return word[0] != '-' })
}

const commandNames = "list, tree, show, diff, restore, fork, stats, grep, check, send, wait or stop"

func (in *invocation) commonFlags() []option {
	return []option{
		{&in.json, "--json", "Print JSON Lines"},
		{&in.finder.AgentDir, "--agent-dir DIR", "Read settings and sessions from this directory (~/.tau/agent by default)"},
		{&in.finder.SessionDir, "--session-dir DIR", "Look for sessions in this directory"},
	}
}

// programFlags work without a command.
func (in *invocation) programFlags() []option {
	return []option{
		{&in.help, "-h, --help", "Print this help, or that of one command"},
		{&in.version, "-v, --version", "Print the version (without a command)"},
	}
}

func (in *invocation) commands() []command {
	return []command{
		{"list", in.list, "[SESSION|DIR]...", "List sessions with their status, newest first", []option{
			{&in.all, "-a, --all", "List the sessions of every project"},
		}},
		{"tree", in.onOne(in.tree), "[SESSION]", "Show every branch, with the id of each entry", nil},
		{"show", in.onOne(in.show), "[SESSION]", "Show the conversation on the active branch", []option{
			{&in.at, "--at ENTRY", "Show the branch that ends at this entry"},
			{&in.full, "--full", "Show thinking and tool output in full"},
			{&in.follow, "-f, --follow", "Keep showing what a running agent adds"},
		}},
		{"diff", in.onOne(in.diff), "[SESSION]", "Print the agent's changes to files as a patch", []option{
			{&in.from, "--from ENTRY", "Start from the files as they were at this entry"},
			{&in.at, "--at ENTRY", "End with the files as they were at this entry"},
			{&in.stat, "--stat", "Print a summary for each file, not the patch"},
			{&in.partial, "--partial", "Print the patch even if it is not exact"},
		}},
		{"restore", in.onOne(in.restore), "[SESSION]", "Put the files that the agent changed back as they were at an entry", []option{
			{&in.at, "--at ENTRY", "Go back to this entry (required)"},
			{&in.dryRun, "--dry-run", "Name the files, but change nothing"},
			{&in.force, "--force", "Also replace files that have your own changes, and keep a copy of each"},
			{&in.cwd, "--cwd DIR", "Restore the files of the project in DIR"},
		}},
		{"fork", in.onOne(in.fork), "[SESSION]", "Copy the active branch to a new session, and print its path", []option{
			{&in.at, "--at ENTRY", "Copy up to and including this entry"},
			{&in.cwd, "--cwd DIR", "Make the copy work in this directory"},
			{&in.worktree, "--worktree DIR", "Make the copy work in a new git worktree, with the files as they were at that entry"},
			{&in.output, "-o, --output FILE", "Write the copy to this file"},
		}},
		{"stats", in.stats, "[SESSION|DIR]...", "Sum up messages, tool calls, tokens, cache hits, cost and duration", []option{
			{&in.all, "-a, --all", "Count the sessions of every project"},
			{&in.by, "--by day|model|project|session|tool", "Print a row for each of these"},
		}},
		{"grep", in.grep, "PATTERN [SESSION|DIR]...", "Print the lines that match a regular expression, on any branch", []option{
			{&in.all, "-a, --all", "Search the sessions of every project"},
			{&in.ignoreCase, "-i, --ignore-case", "Match upper and lower case alike"},
			{&in.fixed, "-F, --fixed-strings", "Take PATTERN as plain text"},
			{&in.namesOnly, "-l, --files-with-matches", "Print only which sessions match"},
		}},
		{"check", in.check, "[SESSION|DIR]...", "Report damaged lines, broken links and unanswered tool calls", []option{
			{&in.all, "-a, --all", "Check the sessions of every project"},
		}},
		{"send", in.send, "SESSION TEXT|-", "Send a message to a running agent, or leave it for the session's next run", []option{
			{&in.followUp, "--follow-up", "Deliver the message once the model is done, not at its next turn"},
		}},
		{"wait", in.wait, "[SESSION|DIR]...", "Wait until the agents in these sessions exit", nil},
		{"stop", in.stop, "SESSION|DIR...", "Stop the agents in these sessions", nil},
	}
}

// flags defines the flags of all commands, since a flag may stand before its command.
func (in *invocation) flags() *cli.Flags {
	all := slices.Concat(in.commonFlags(), in.programFlags())
	for _, c := range in.commands() {
		all = append(all, c.flags...)
	}
	f := cli.NewFlags()
	for _, o := range all {
		for _, spelled := range o.spellings() {
			name := strings.TrimLeft(spelled, "-")
			argument := strings.TrimPrefix(o.usage, spelled+" ")
			toggle, isToggle := o.value.(*bool)
			switch {
			case f.Lookup(name) != nil: // commands share some
			case isToggle:
				f.BoolVar(toggle, name, false, "")
			case strings.Contains(argument, "|"):
				f.Func(name, "", cli.OneOf(o.value.(*string), strings.Split(argument, "|")...))
			default:
				f.StringVar(o.value.(*string), name, "", "")
			}
		}
	}
	return f
}

func (in *invocation) findCommand(name string) (command, error) {
	for _, c := range in.commands() {
		if c.name == name {
			return c, nil
		}
	}
	return command{}, cli.Usagef("unknown command %q; choose from %s", name, commandNames)
}

// checkOperands compares the operands with those that --help shows.
func (c command) checkOperands(operands []string) error {
	wanted := strings.Fields(c.operands)
	if len(operands) < len(wanted) && wanted[len(operands)][0] != '[' {
		return cli.Usagef("an argument is missing; %s takes %s", c.name, c.operands)
	}
	if len(operands) > len(wanted) && !strings.HasSuffix(c.operands, "...") {
		return cli.Usagef("%s does not take the argument %q", c.name, operands[len(wanted)])
	}
	for i, operand := range operands {
		// Most likely an unset shell variable, which must not pass for the latest session.
		if operand == "" && strings.Contains(wanted[min(i, len(wanted)-1)], "SESSION") {
			return cli.UsageError("SESSION is empty")
		}
	}
	return nil
}

// checkFlags refuses a flag that is not among those taken, or that was given an empty value.
func (c command) checkFlags(given *cli.Flags, taken []option) (err error) {
	given.Visit(func(f *flag.Flag) {
		spelled := "--" + f.Name
		if len(f.Name) == 1 {
			spelled = "-" + f.Name
		}
		if !slices.ContainsFunc(taken, func(o option) bool { return slices.Contains(o.spellings(), spelled) }) {
			err = cli.Usagef("%s does not take %s", c.name, spelled)
		} else if getter, ok := f.Value.(flag.Getter); ok && getter.Get() == "" {
			err = cli.Usagef("%s needs a value", spelled) // most likely an unset shell variable
		}
	})
	return err
}
