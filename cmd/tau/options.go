package main

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"tau/internal/agent"
	"tau/internal/cli"
	"tau/internal/models"
	"tau/internal/prompt"
	"tau/loop"
)

// options are the command line. help.go says what each means.
type options struct {
	operands []string

	mode, export                       string
	print, serial, listModels, version bool

	choice models.Choice
	scope  []string
	replay string

	continueLatest, resume, noSession bool
	session, sessionID, fork, name    string
	cwd, sessionDir, agentDir         string

	limits agent.Limits
	tools  toolChoice

	instructions           prompt.Config
	extensions, mcpConfigs []string
	noExtensions, noMCP    bool
	hookTimeout            time.Duration
	approve, noApprove     bool
}

func (o *options) parse(args []string) (err error) {
	flags := o.flags()
	o.hookTimeout = 30 * time.Second
	if o.operands, err = flags.Parse(args); err != nil {
		return err
	}
	// An empty value is most likely an unset shell variable, and the default could be the wrong session.
	for name, value := range map[string]string{"session": o.session, "session-id": o.sessionID, "fork": o.fork, "cwd": o.cwd, "replay": o.replay} {
		if value == "" && flags.Given(name) {
			return cli.Usagef("--%s is empty", name)
		}
	}
	for _, pair := range [][2]string{
		{"session", "session-id"}, {"session", "continue"}, {"session", "resume"}, {"session", "fork"},
		{"session-id", "continue"}, {"session-id", "resume"}, {"continue", "resume"},
		{"fork", "continue"}, {"fork", "resume"}, {"fork", "no-session"}, {"approve", "no-approve"},
	} {
		if flags.Given(pair[0]) && flags.Given(pair[1]) {
			return cli.Usagef("--%s and --%s cannot be used together", pair[0], pair[1])
		}
	}
	switch {
	case o.sessionID != "" && !isSessionID(o.sessionID):
		return cli.Usagef("--session-id takes up to 128 letters, digits and . _ -, with a letter or digit at each end")
	case o.mode == "rpc" && len(o.operands) > 0 && !o.listModels:
		return cli.Usagef("--mode rpc takes its prompts on stdin, so %q has no use", o.operands[0])
	}
	return nil
}

func (o *options) flags() *cli.Flags {
	flags := cli.NewFlags()
	for name, value := range map[string]*bool{
		"print": &o.print, "serial": &o.serial, "list-models": &o.listModels, "version": &o.version,
		"continue": &o.continueLatest, "resume": &o.resume, "no-session": &o.noSession,
		"no-tools": &o.tools.none, "no-builtin-tools": &o.tools.noBuiltin,
		"no-context-files": &o.instructions.NoContextFiles, "no-skills": &o.instructions.NoSkills,
		"no-prompt-templates": &o.instructions.NoPromptTemplates,
		"no-extensions":       &o.noExtensions, "no-mcp": &o.noMCP, "approve": &o.approve, "no-approve": &o.noApprove,
		// Pi's clients pass these, and tau has nothing for them to change.
		"no-themes": new(bool), "verbose": new(bool), "offline": new(bool),
	} {
		flags.BoolVar(value, name, false, "")
	}
	for name, value := range map[string]*string{
		"export": &o.export, "replay": &o.replay, "system-prompt": &o.instructions.SystemPrompt,
		"provider": &o.choice.Provider, "model": &o.choice.Model, "api-key": &o.choice.APIKey, "base-url": &o.choice.BaseURL,
		"session": &o.session, "session-id": &o.sessionID, "fork": &o.fork, "name": &o.name,
		"cwd": &o.cwd, "session-dir": &o.sessionDir, "agent-dir": &o.agentDir,
		"theme": new(string), "use-theme": new(string), "tui-mode": new(string), // Pi's, likewise
	} {
		flags.StringVar(value, name, "", "")
	}
	flags.ChoiceVar(&o.mode, "mode", "text", "json", "rpc")
	flags.ChoiceVar(&o.choice.Thinking, "thinking", loop.ThinkingLevels()...)
	flags.ListVar(&o.instructions.AppendSystemPrompt, "append-system-prompt")
	flags.ListVar(&o.instructions.Skills, "skill")
	flags.ListVar(&o.instructions.PromptTemplates, "prompt-template")
	flags.ListVar(&o.extensions, "extension")
	flags.ListVar(&o.mcpConfigs, "mcp-config")
	flags.Func("models", "", commaList(&o.scope))
	flags.Func("tools", "", commaList(&o.tools.listed))
	flags.Func("exclude-tools", "", commaList(&o.tools.excluded))
	flags.Func("max-turns", "", positive(&o.limits.MaxTurns, strconv.Atoi, "a whole number"))
	flags.Func("max-cost", "", positive(&o.limits.MaxCost, parseNumber, "a number of dollars"))
	flags.Func("timeout", "", positive(&o.limits.Timeout, parseDuration, "a time such as 90s or 10m"))
	flags.Func("hook-timeout", "", positive(&o.hookTimeout, parseDuration, "a time such as 90s or 10m"))
	for name, short := range map[string]string{
		"print": "p", "version": "v", "continue": "c", "resume": "r", "name": "n", "extension": "e",
		"tools": "t", "exclude-tools": "xt", "no-tools": "nt", "no-builtin-tools": "nbt",
		"no-context-files": "nc", "no-skills": "ns", "no-prompt-templates": "np", "no-extensions": "ne",
		"approve": "a", "no-approve": "na",
	} {
		flags.Alias(short, name)
	}
	return flags
}

// commaList makes the list non-nil even if the value is empty.
func commaList(list *[]string) func(string) error {
	return func(value string) error {
		items := strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })
		*list = append(append([]string{}, *list...), items...)
		return nil
	}
}

func positive[T int | float64 | time.Duration](value *T, parse func(string) (T, error), what string) func(string) error {
	return func(text string) (err error) {
		if *value, err = parse(text); err != nil || !(*value > 0) {
			return errors.New("it must be " + what + ", above zero")
		}
		return nil
	}
}

func parseNumber(text string) (float64, error) { return strconv.ParseFloat(text, 64) }

// parseDuration takes a bare number for seconds, as timeout(1) does.
func parseDuration(text string) (time.Duration, error) {
	if _, err := parseNumber(text); err == nil {
		text += "s"
	}
	return time.ParseDuration(text)
}

func isSessionID(id string) bool {
	const marks = "._-"
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789" + marks
	return len(id) <= 128 && strings.Trim(id, allowed) == "" && strings.Trim(id, marks) == id
}
