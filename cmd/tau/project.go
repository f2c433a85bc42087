package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"tau/internal/agent"
	"tau/internal/extension"
	"tau/internal/locate"
	"tau/internal/prompt"
	"tau/internal/settings"
	"tau/internal/tools"
	"tau/internal/tui"
)

// A project is a directory to work in, and the settings that hold there.
type project struct {
	cwd       string
	trusted   bool
	configDir string // its .tau or .pi; "" unless it is trusted
	settings  *settings.Settings
}

// openProject may ask about trust only while starting. --approve and the answer
// are about that directory, not about one that a client switches to later.
func (l *launch) openProject(cwd string, starting bool) (p *project, err error) {
	p = &project{cwd: cwd}
	if p.settings, err = settings.Load(l.agentDir, ""); err != nil {
		return nil, err
	}
	if starting && l.approve {
		l.approved = append(l.approved, cwd)
	}
	if l.noApprove || !settings.NeedsTrust(cwd) {
		return p, nil
	}
	if p.trusted = slices.Contains(l.approved, cwd); !p.trusted {
		if p.trusted, err = l.askTrust(p, starting); err != nil || !p.trusted {
			return p, err
		}
	}
	p.configDir = settings.ProjectDir(cwd)
	p.settings, err = settings.Load(l.agentDir, p.configDir)
	return p, err
}

func (l *launch) askTrust(p *project, starting bool) (bool, error) {
	trusted, decided, err := p.settings.Trusted(p.cwd)
	if err != nil || decided || !starting {
		return trusted, err
	}
	if l.frontend() != "terminal" {
		l.warn(fmt.Sprintf("%s is not trusted, so its settings, skills and extensions are left out; --approve loads them", p.cwd))
		return false, nil
	}
	if trusted, err = tui.AskTrust(l.stdin, l.stdout, p.cwd); errors.Is(err, tui.ErrCancelled) {
		return false, stopSignal(syscall.SIGINT)
	} else if err != nil {
		return false, err
	}
	if err := settings.SaveTrust(l.agentDir, p.cwd, trusted); err != nil {
		l.warn(err.Error())
	}
	return trusted, nil
}

// directoryOf returns the directory to work in for a session that was made in cwd.
func (l *launch) directoryOf(cwd string) string {
	if settings.IsDir(cwd) {
		return cwd
	}
	if cwd != "" {
		l.warn(fmt.Sprintf("the session's directory %s is gone; working in %s", cwd, l.here.cwd))
	}
	return l.here.cwd
}

func (l *launch) finder(p *project) *locate.Finder {
	return &locate.Finder{Getenv: l.getenv, SessionDir: l.sessionDir, Cwd: p.cwd, Settings: p.settings}
}

func (l *launch) openWorkspace(cwd string) (*agent.Workspace, error) {
	p, err := l.openProject(l.directoryOf(cwd), false)
	if err != nil {
		return nil, err
	}
	return l.workspace(p), nil
}

func (l *launch) workspace(p *project) *agent.Workspace {
	instructions := l.instructions
	instructions.AgentDir, instructions.Home, instructions.Warn = l.agentDir, l.getenv("HOME"), l.warn
	instructions.Cwd, instructions.ProjectDir, instructions.Trusted, instructions.Settings = p.cwd, p.configDir, p.trusted, p.settings
	shell := tools.Config{Cwd: p.cwd, ShellPath: p.settings.ShellPath, ShellPrefix: p.settings.ShellCommandPrefix, Env: l.shellEnv}
	return &agent.Workspace{
		Cwd:   p.cwd,
		Tools: tools.Builtin(shell),
		RunShell: func(ctx context.Context, command string, onOutput func(string)) (tools.ShellResult, error) {
			return tools.RunShell(ctx, shell, command, onOutput)
		},
		Settings:     p.settings,
		Resources:    prompt.New(instructions),
		SessionDir:   l.dirForSessions(p),
		Enabled:      func(name string, builtin bool) bool { return l.tools.enabled(p.settings, name, builtin) },
		ListSessions: l.finder(p).List,
	}
}

// dirForSessions returns "" if they stay in memory.
func (l *launch) dirForSessions(p *project) string {
	if l.noSession {
		return ""
	}
	return settings.SessionDir(l.sessionDir, l.getenv, p.settings, p.cwd)
}

// shellEnv tells a command which session runs it, under Pi's names.
func (l *launch) shellEnv() []string {
	state := l.agent.State()
	env := []string{
		"TAU_AGENT_DIR=" + l.agentDir, "PI_SESSION_ID=" + state.SessionID,
		"PI_SESSION_FILE=" + state.SessionFile, "PI_REASONING_LEVEL=" + state.ThinkingLevel,
	}
	if state.Model != nil {
		env = append(env, "PI_PROVIDER="+state.Model.Provider, "PI_MODEL="+state.Model.ID)
	}
	return env
}

func (l *launch) extensionConfig(p *project) extension.Config {
	self, _ := os.Executable()
	return extension.Config{
		Cwd: p.cwd, AgentDir: l.agentDir, ProjectDir: p.configDir, Listed: p.settings.Extensions,
		Paths: l.extensions, MCPConfigs: l.mcpConfigs, OnlyFlags: l.noExtensions, NoMCP: l.noMCP,
		Env:    append(slices.Clip(l.env), "TAU_AGENT_DIR="+l.agentDir, "TAU_BIN="+self),
		Getenv: l.getenv, Secrets: &l.secrets, Warn: l.warn,
	}
}
