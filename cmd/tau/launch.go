package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"tau/internal/agent"
	"tau/internal/cli"
	"tau/internal/models"
	"tau/internal/settings"
	"tau/jsonl/session"
	"tau/loop"
)

// A launch is what the flags and the user's files make of a program.
type launch struct {
	*program
	here     *project // of --cwd, or the current directory
	project  *project // of the first session, which may be elsewhere
	approved []string // the directories that --approve meant
	first    *session.Session
	isNew    bool // the first session did not exist before
	models   *models.Registry
	agent    *agent.Agent
}

func (p *program) start() (err error) {
	if p.frontend() == "terminal" && p.export == "" && !p.listModels {
		p.notices = make(chan string, 100)
		defer p.flushNotices()
	} else if p.resume {
		return cli.Usagef("--resume needs a terminal; use --continue or --session")
	}
	l := &launch{program: p}
	if err := l.findPlaces(); err != nil {
		return err
	}
	switch {
	case l.export != "":
		return l.exportPage()
	case l.listModels:
		if err := l.loadModels(l.here); err != nil {
			return err
		}
		return l.models.List(l.stdout, strings.Join(l.operands, " "))
	}
	input, err := l.readInput()
	if err != nil {
		return err
	}
	if l.first, err = l.openSession(); err != nil {
		return err
	}
	if err := l.makeAgent(l.first); err != nil {
		return l.abandon(err)
	}
	prompts, err := input.prompts(l.agent.Workspace().Resources)
	if err != nil {
		return l.abandon(err)
	}
	switch l.frontend() {
	case "rpc":
		return l.serveRPC()
	case "terminal":
		return l.serveTerminal(prompts)
	}
	return l.servePrint(prompts)
}

// flushNotices prints the warnings that the terminal frontend never showed.
func (p *program) flushNotices() {
	for len(p.notices) > 0 {
		p.report(<-p.notices)
	}
}

// findPlaces makes the flags' paths absolute. They start where the user typed
// them, whatever --cwd or a session says.
func (l *launch) findPlaces() error {
	typedIn, err := os.Getwd()
	if err != nil {
		return fmt.Errorf("the current directory: %w", err)
	}
	if l.agentDir, err = settings.AgentDir(l.agentDir, l.getenv, l.asPi); err != nil {
		return err
	}
	for _, paths := range [][]string{l.extensions, l.mcpConfigs, l.instructions.Skills, l.instructions.PromptTemplates} {
		for i, path := range paths {
			if !strings.HasPrefix(path, "builtin:") {
				paths[i] = settings.Abs(typedIn, path)
			}
		}
	}
	if err := resolveInstruction(&l.instructions.SystemPrompt, typedIn); err != nil {
		return fmt.Errorf("--system-prompt: %w", err)
	}
	for i := range l.instructions.AppendSystemPrompt {
		if err := resolveInstruction(&l.instructions.AppendSystemPrompt[i], typedIn); err != nil {
			return fmt.Errorf("--append-system-prompt: %w", err)
		}
	}
	if l.sessionDir != "" {
		l.sessionDir = settings.Abs(typedIn, l.sessionDir)
	}
	cwd := settings.RealPath(settings.Abs(typedIn, cmp.Or(l.cwd, ".")))
	if !settings.IsDir(cwd) {
		return fmt.Errorf("--cwd: %s is not a directory", cwd)
	}
	l.here, err = l.openProject(cwd, true)
	return err
}

func (l *launch) loadModels(p *project) (err error) {
	l.models, err = models.Load(models.Config{AgentDir: l.agentDir, Getenv: l.getenv, Settings: p.settings, Secrets: &l.secrets, Warn: l.warn})
	return err
}

func (l *launch) makeAgent(s *session.Session) (err error) {
	l.project = l.here
	if cwd := l.directoryOf(s.Header().Cwd); settings.RealPath(cwd) != l.here.cwd {
		if l.cwd != "" {
			l.warn(fmt.Sprintf("the session works in %s, not in --cwd; --fork moves a session", cwd))
		}
		if l.project, err = l.openProject(cwd, true); err != nil {
			return err
		}
	}
	if err := l.loadModels(l.project); err != nil {
		return err
	}
	config := agent.Config{
		OpenWorkspace: l.openWorkspace,
		Models:        l.models, Scope: l.scope, Limits: l.limits, Secrets: &l.secrets, Warn: l.warn,
	}
	if l.replay != "" {
		config.Replay, config.Model, err = l.openReplay()
	} else {
		config.Model, config.ThinkingLevel, err = l.chooseModel()
	}
	if err == nil {
		err = l.nameSession(s)
	}
	if err == nil {
		l.agent, err = agent.New(s, l.workspace(l.project), config)
		l.warnOfDamage(s)
	}
	return err
}

// chooseModel returns no model if the flags leave that to the session and the settings.
func (l *launch) chooseModel() (model *loop.Model, thinking string, err error) {
	if l.choice != (models.Choice{Thinking: l.choice.Thinking}) {
		model, thinking, err = l.models.Select(l.choice)
	}
	return model, cmp.Or(l.choice.Thinking, thinking), err
}
