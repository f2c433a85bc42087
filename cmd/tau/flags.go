package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"tau/internal/agent"
	"tau/internal/job"
	"tau/internal/models"
	"tau/internal/rpc"
	"tau/internal/sandbox/remote"
	"tau/internal/sessions"
	"tau/internal/settings"
	"tau/internal/settings/prompt"
	"tau/internal/sys/cli"
	"tau/loop"
)

const helpIntro = `Usage: tau [flags] [@FILE]... [PROMPT]...

tau is a coding agent. On a terminal it is interactive. With -p, or in a
pipeline, it prints the answer and exits. Each PROMPT is sent in turn. Piped
input and the content of each @FILE are added to the first one.
`

const helpEnd = `
Exit status:
  0      The work is done
  1      tau could not start, or the run or its check failed
  2      The command line is wrong
  3      A limit stopped the run, and running it again can get further
  128+N  Signal N ended the run

Examples:
  # Review a change.
  git diff | tau -p "Review this change"
  # Work in a sandbox until the tests pass, then show the patch.
  tau -p --sandbox workspace --track --until 'make test' "Fix the tests" &&
    tau-session diff
  # Use a local model.
  tau --provider ollama
  # Drive tau from another program.
  echo '{"id":"1","type":"prompt","message":"Hello"}' | tau --mode rpc
`

// options holds the command line. To add a flag, add a field here and one line to
// the define method. That line is also the flag's entry in --help, the man
// page and the shell completions.
type options struct {
	operands []string
	flags    *flagSet

	mode       string
	print      bool
	serial     bool
	verbose    bool
	schemaFile string
	once       bool
	export     string
	listModels bool
	help       bool
	version    bool

	choice    models.Choice
	scope     []string
	replay    string
	fallbacks []string

	session     sessions.Choice
	pickSession bool
	name        string
	cwd         string
	sessionDir  string
	track       bool
	noTrack     bool
	agentDir    string

	limits agent.Limits
	ledger string
	until  agent.Until
	strict bool
	ask    bool
	tools  agent.ToolChoice
	site   remote.Flags

	instructions prompt.Config
	programs     rpc.ExtensionConfig
	hookTimeout  time.Duration
	approve      bool
	noApprove    bool
}

func (o *options) define() *flagSet {
	f := &flagSet{parser: cli.NewFlags()}

	f.section("Mode")
	f.toggle(&o.print, "-p, --print", "Print the answer and exit")
	f.toggle(&o.verbose, "--verbose", "With -p, log each step on stderr")
	f.text(&o.schemaFile, "--schema FILE", "With -p, print the answer as JSON that is valid under this JSON Schema").notEmpty()
	f.choice(&o.mode, "--mode text|json|rpc|acp|tools",
		"text prints the answer, json prints every event, rpc speaks Pi's protocol, acp serves an editor, and tools serves another tau's --tools-in",
		textMode, jsonMode, rpcMode, acpMode, toolsMode)
	f.toggle(&o.serial, "--serial", "In RPC mode, finish each command before the next")
	f.text(&o.export, "--export SESSION", "Write a session as HTML (see tau-export)")
	f.toggle(&o.help, "-h, --help", "Print this help")
	f.toggle(&o.version, "-v, --version", "Print the version")

	f.section("Model")
	f.text(&o.choice.Model, "--model MODEL", "Use this model, given as [PROVIDER/]ID[:LEVEL]")
	f.text(&o.choice.Provider, "--provider NAME", "Use this provider, such as anthropic or ollama")
	f.text(&o.choice.APIKey, "--api-key KEY", "Use this key for the provider, without saving it")
	f.text(&o.choice.BaseURL, "--base-url URL", "Use this OpenAI-compatible server").warnIfEmpty()
	f.choice(&o.choice.Thinking, "--thinking LEVEL", "Set how much the model thinks: off, minimal, low, medium, high, xhigh or max", loop.ThinkingLevels()...)
	f.words(&o.scope, "--models A,B*", "Cycle through only these models; * is a wildcard")
	f.words(&o.fallbacks, "--fallback A,B", "Switch to these models, in order, if the provider stays down or its credit is spent").
		warnIfEmpty().excludes("replay").needsAgent()
	f.toggle(&o.listModels, "--list-models", "List the models that match the other arguments")
	f.text(&o.replay, "--replay SESSION", "Take the model's replies from this session. The tools really run").notEmpty()

	f.section("Session")
	f.toggle(&o.session.Latest, "-c, --continue", "Continue the latest session in this directory").excludes("resume").oneSession()
	f.toggle(&o.pickSession, "-r, --resume", "Pick a session to continue from a list")
	f.text(&o.session.Session, "--session PATH|ID", "Continue this session. A PATH that does not exist is created").
		notEmpty().excludes("session-id", "continue", "resume", "fork").oneSession()
	f.text(&o.session.ID, "--session-id ID", "Continue this directory's session with this id, or create it").
		notEmpty().excludes("continue", "resume").oneSession()
	f.text(&o.session.Fork, "--fork PATH|ID", "Continue a copy of this session").
		notEmpty().excludes("continue", "resume", "no-session").oneSession()
	f.toggle(&o.session.InMemory, "--no-session", "Do not save the session")
	f.toggle(&o.once, "--once", "Skip work that the session has already done, so that a retry is safe").
		excludes("fork", "no-session")
	f.text(&o.name, "-n, --name NAME", "Give the session a name").oneSession()
	f.toggle(&o.track, "--track", "Record changes to files, for diff and undo").excludes("no-track")
	f.toggle(&o.noTrack, "--no-track", "Do not record changes, even in the terminal")
	f.text(&o.cwd, "--cwd DIR", "Work in this directory").notEmpty().path().oneSession()
	f.text(&o.sessionDir, "--session-dir DIR", "Keep sessions in this directory").path()
	f.text(&o.agentDir, "--agent-dir DIR", "Read settings and keys from this directory")

	f.section("Limits")
	f.count(&o.limits.MaxTurns, "--max-turns N", "Stop a run after this many turns").needsAgent()
	f.dollars(&o.limits.MaxCost, "--max-cost DOLLARS", "Stop a run once it has cost this much").needsAgent()
	f.dollars(&o.limits.MaxTotalCost, "--max-total-cost DOLLARS", "Stop once the whole session has cost this much").needsAgent()
	f.text(&o.ledger, "--ledger FILE", "Log each request's cost in this file, and apply --max-total-cost to all the runs that share it").
		notEmpty().path().needsAgent()
	f.duration(&o.limits.Timeout, "--timeout TIME", "Stop a run after this long, as in 90s or 10m").needsAgent()
	f.add("--until COMMAND", "Send the model back to work until this command passes, at most 10 times",
		func(command string) error {
			if o.until.Command != "" { // dropping the first would let a run pass without it
				return errors.New("there is one check, so join the commands with &&")
			}
			o.until.Command = command
			return nil
		}).notEmpty().needsAgent()
	o.until.Timeout = 10 * time.Minute
	f.duration(&o.until.Timeout, "--until-timeout TIME", "Stop the command of --until after this long (10m by default)").needsAgent()
	f.toggle(&o.strict, "--strict", "Treat any warning about the set-up as an error").needsAgent()

	f.section("Sandbox")
	f.choice(&o.site.Mode, "--sandbox read-only|workspace|off",
		"Keep the tools from your keys and the network. With workspace they can write in the working directory",
		settings.SandboxModes()...)
	f.list(&o.site.AllowWrite, "--allow-write PATH", "Let the tools write to this path too").notEmpty().path()
	f.list(&o.site.AllowRead, "--allow-read PATH", "Let the tools read this hidden path, such as ~/.npmrc").notEmpty().path()
	f.list(&o.site.Hide, "--hide PATH", "Keep the tools from reading this path").notEmpty()
	f.words(&o.site.AllowEnv, "--allow-env NAME", "Let commands see this environment variable")
	f.words(&o.site.AllowHost, "--allow-host HOST[:PORT]", "Let the tools reach this host, or *.DOMAIN").notEmpty().excludes("allow-net")
	f.list(&o.site.AllowSocket, "--allow-socket PATH", "Let the tools connect to this Unix socket").notEmpty().path()
	f.toggle(&o.site.AllowNet, "--allow-net", "Let the tools use the whole network")
	f.toggle(&o.site.AllowWeaker, "--allow-weaker", "Let --strict accept the weaker sandbox of a machine without user namespaces")
	f.text(&o.site.Command, "--tools-in COMMAND", "Run the tools elsewhere, as in 'ssh host tau --mode tools'").notEmpty()

	f.section("Tools (by default read, write, edit and bash are on; grep, find and ls are off)")
	f.toggle(&o.ask, "--ask", "Ask before each tool call that is not read-only").needsAgent()
	f.words(&o.tools.Listed, "-t, --tools A,B*", "Use only these tools. +NAME adds one to the default set, and -NAME removes one").needsAgent()
	f.words(&o.tools.Excluded, "--exclude-tools A,B*", "Turn these tools off").alias("xt").warnIfEmpty().needsAgent()
	f.toggle(&o.tools.None, "--no-tools", "Turn every tool off").alias("nt").needsAgent()
	f.toggle(&o.tools.NoBuiltin, "--no-builtin-tools", "Use only the tools of extensions and MCP servers").alias("nbt").needsAgent()

	f.section("Instructions")
	c := &o.instructions
	f.text(&c.SystemPrompt, "--system-prompt TEXT|FILE", "Replace the system prompt")
	f.list(&c.AppendSystemPrompt, "--append-system-prompt TEXT|FILE", "Add to the system prompt")
	f.list(&c.Skills, "--skill PATH", "Load this skill, or a folder of them").warnIfEmpty().path()
	f.list(&c.PromptTemplates, "--prompt-template PATH", "Load this prompt template, or a folder of them").warnIfEmpty().path()
	f.toggle(&c.NoContextFiles, "--no-context-files", "Do not read AGENTS.md or CLAUDE.md").alias("nc")
	f.toggle(&c.NoSkills, "--no-skills", "Load only the skills given with --skill").alias("ns")
	f.toggle(&c.NoPromptTemplates, "--no-prompt-templates", "Load only the templates given with --prompt-template").alias("np")
	f.toggle(&o.approve, "-a, --approve", "Trust this project's .tau or .pi folder").excludes("no-approve")
	f.toggle(&o.noApprove, "--no-approve", "Ignore this project's .tau or .pi folder").alias("na")

	f.section("Extensions")
	f.list(&o.programs.Paths, "-e, --extension PATH", "Run this extension, or a folder of them").warnIfEmpty().path().needsAgent()
	o.hookTimeout = 30 * time.Second
	f.duration(&o.hookTimeout, "--hook-timeout TIME", "Wait this long for an extension's hook (30s by default)")
	f.toggle(&o.programs.OnlyFlags, "--no-extensions", "Run only the extensions given with --extension").alias("ne")
	f.list(&o.programs.MCPConfigs, "--mcp-config FILE", "Start the MCP servers in this file").warnIfEmpty().path()
	f.toggle(&o.programs.NoMCP, "--no-mcp", "Start no MCP server")

	// Pi's clients pass these, and they change nothing in tau. A flag without a description is left out of --help.
	f.toggle(new(bool), "--no-themes", "")
	f.toggle(new(bool), "--offline", "")
	f.text(new(string), "--theme NAME", "")
	f.text(new(string), "--use-theme NAME", "")
	f.text(new(string), "--tui-mode NAME", "")
	return f
}

func (o *options) parse(args []string) (err error) {
	o.flags = o.define()
	o.operands, err = o.flags.parse(args)
	if o.help {
		return nil
	}
	if err := cmp.Or(o.checkNetworkFlags(args), err); err != nil {
		return err
	}
	return o.check()
}

// check has the rules about flags that their definitions cannot express.
func (o *options) check() error {
	for _, f := range o.flags.all {
		if o.mode == toolsMode && f.given && f.agentOnly {
			return cli.Usagef("--mode tools would ignore --%s; give it to the tau that has --tools-in", f.name)
		}
		if o.mode == acpMode && f.given && f.forOneSession {
			return cli.Usagef("--mode acp has no use for --%s, since the editor chooses its sessions", f.name)
		}
	}
	switch {
	case !sessions.IsValidID(o.session.ID):
		return cli.Usagef("--session-id takes up to 128 letters, digits and . _ -, with a letter or digit at each end")
	case o.once && !o.session.MayHaveHistory():
		return cli.Usagef("--once needs the session to look in: give --session-id")
	case (o.mode == rpcMode || o.mode == acpMode || o.mode == toolsMode) && len(o.operands) > 0 && !o.listModels:
		return cli.Usagef("--mode %s takes its requests on stdin, so %q has no use", o.mode, o.operands[0])
	case o.site.Command != "" && (o.site.Mode != "" || o.site.Adjusts()):
		return cli.Usagef("--tools-in cannot be used with --sandbox or its flags; give them to the tau in its command")
	case o.site.Command != "" && o.mode == toolsMode:
		return cli.Usagef("--tools-in and --mode tools cannot be used together")
	}
	return nil
}

// readInstructions replaces each system prompt that names a file with that file's text.
func (o *options) readInstructions() error {
	dir, err := os.Getwd()
	if err != nil {
		return fmt.Errorf("the current directory: %w", err)
	}
	o.instructions.SystemPrompt, err = job.ReadInstruction(o.instructions.SystemPrompt, dir)
	if err != nil {
		return fmt.Errorf("--system-prompt: %w", err)
	}
	for i, value := range o.instructions.AppendSystemPrompt {
		o.instructions.AppendSystemPrompt[i], err = job.ReadInstruction(value, dir)
		if err != nil {
			return fmt.Errorf("--append-system-prompt: %w", err)
		}
	}
	return nil
}
