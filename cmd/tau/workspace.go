package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"tau/internal/agent"
	"tau/internal/changes/track"
	"tau/internal/protocol"
	"tau/internal/rpc"
	"tau/internal/sandbox/remote"
	"tau/internal/sessions"
	"tau/internal/settings"
	"tau/internal/settings/prompt"
	"tau/internal/sys/fsutil"
	"tau/internal/tools"
	"tau/jsonl/session"
)

// This file makes what depends on a project: its tools, instructions and extensions.

// directoryOf returns the directory to work in for a session that was made in cwd.
func (l *launch) directoryOf(cwd string) string {
	if fsutil.IsDir(cwd) {
		return cwd
	}
	if cwd != "" {
		l.warnings.Warn(fmt.Sprintf("the session's directory %s is gone; working in %s", cwd, l.here.Cwd))
	}
	return l.here.Cwd
}

func (l *launch) finder(p *settings.Project) *sessions.Finder {
	return &sessions.Finder{Getenv: os.Getenv, SessionDir: l.sessionDir, Cwd: p.Cwd, Settings: p.Settings}
}

// openWorkspace is called when the agent switches to another session, which may be in another project.
func (l *launch) openWorkspace(s *session.Session) (*agent.Workspace, error) {
	l.warnings.RestartSetup()
	p, err := l.projects.Open(l.directoryOf(s.Header().Cwd))
	if err != nil {
		return nil, err
	}
	if p.Cwd != l.agent.Workspace().Cwd && p.Undecided {
		l.warnings.Warn(p.Cwd + " is not trusted, so its settings, skills and extensions are left out")
	}
	p, record, err := l.decideSite(p, s)
	if err != nil {
		return nil, err
	}
	site, err := l.openSite(p, record, s)
	if err != nil {
		return nil, err
	}
	return l.workspace(p, site), nil
}

// reloadWorkspace reads the settings and instructions again. The tools stay where they are running.
func (l *launch) reloadWorkspace(old *agent.Workspace) (*agent.Workspace, error) {
	l.warnings.RestartSetup()
	p, err := l.projects.Open(l.directoryOf(old.Cwd))
	if err != nil {
		return nil, err
	}
	if p.Settings.Sandbox != old.Settings.Sandbox {
		l.warnings.Warn("the sandbox setting has changed, and takes effect only when tau starts or switches sessions")
	}
	return l.workspace(p, old.Site), nil
}

func (l *launch) workspace(p *settings.Project, site remote.Site) *agent.Workspace {
	toolConfig := tools.Config{
		Cwd:         p.Cwd,
		ShellPath:   p.Settings.ShellPath,
		ShellPrefix: p.Settings.ShellCommandPrefix,
		CommandWait: time.Duration(p.Settings.CommandWaitSeconds * float64(time.Second)),
		Jobs:        &l.jobs,
		Env:         l.shellEnv,
		Secrets:     &l.secrets,
	}
	workspace := &agent.Workspace{
		Cwd:       p.Cwd,
		Settings:  p.Settings,
		Resources: l.resources(p, site),
		Site:      site,
		Tracker:   l.tracker(p.Settings, site),
		Tools:     site.Tools(toolConfig),
		Ask:       l.asks(p.Settings),
		RunShell: func(ctx context.Context, command string, onOutput func(string)) (protocol.BashResult, error) {
			return site.RunShell(ctx, toolConfig, command, onOutput)
		},
		ChildFlags:   l.childFlags(site),
		ListSessions: l.finder(p).List,
	}
	if !l.session.InMemory {
		workspace.SessionDir = settings.SessionDir(l.sessionDir, os.Getenv, p.Settings, p.Cwd)
	}
	return workspace
}

func (l *launch) resources(p *settings.Project, site remote.Site) *prompt.Resources {
	config := l.instructions // the flags' part
	config.AgentDir = l.agentDir
	config.Unattended = l.printsAnswer()
	config.Home = os.Getenv("HOME")
	config.Warn = l.warnings.Warn
	config.OpenFile = site.OpenFile
	config.CallSite = site.Call
	config.Cwd = p.Cwd
	config.ProjectDir = p.ConfigDir
	config.Trusted = p.Trusted
	config.UserTrusts = func() bool { return l.projects.UserTrusts(p) }
	config.Settings = p.Settings
	return prompt.New(config)
}

// shellEnv tells a command which session runs it, under Pi's names.
func (l *launch) shellEnv() []string {
	state := l.agent.State()
	env := []string{
		"TAU_AGENT_DIR=" + l.agentDir,
		"PI_SESSION_ID=" + state.SessionID,
		"PI_SESSION_FILE=" + state.SessionFile,
		"PI_REASONING_LEVEL=" + state.ThinkingLevel,
	}
	if state.Model != nil {
		env = append(env, "PI_PROVIDER="+state.Model.Provider, "PI_MODEL="+state.Model.ID)
	}
	return env
}

// findExtensions says what the agent's current project asks for.
func (l *launch) findExtensions() (rpc.ExtensionConfig, error) {
	p, err := l.projects.Open(l.agent.Workspace().Cwd)
	if err != nil {
		return rpc.ExtensionConfig{}, err
	}
	return l.extensionConfig(p), nil
}

func (l *launch) extensionConfig(p *settings.Project) rpc.ExtensionConfig {
	self, _ := os.Executable() // an extension that needs it will say so
	config := l.programs       // the flags' part
	config.Cwd = p.Cwd
	config.AgentDir = l.agentDir
	config.ProjectDir = p.ConfigDir
	config.Listed = p.Settings.Extensions
	config.Env = append(slices.Clip(l.env), "TAU_AGENT_DIR="+l.agentDir, "TAU_BIN="+self)
	config.Sandboxed = l.projects.Confining
	config.Writable = l.sites.anyWritable
	return config
}

// asks reports whether approvals start on. The setting is for people, so it never stalls a script.
func (l *launch) asks(s *settings.Settings) bool {
	if s.Ask != nil && l.hasUser() {
		return l.ask || *s.Ask
	}
	return l.ask || l.mode == acpMode
}

// tracker returns nil if tracking is off. A flag outranks the setting, and with neither it is on where a person can undo.
func (l *launch) tracker(s *settings.Settings, site remote.Site) agent.Tracker {
	on := l.hasUser()
	if s.TrackChanges != nil {
		on = *s.TrackChanges
	}
	if l.noTrack || !l.track && !on {
		return nil
	}
	return &track.Tracker{
		Disk:     track.Through(site),
		HoldsKey: l.secrets.Holds,
		Note:     l.warnings.Note,
	}
}

// childFlags returns the flags that keep a tau which an extension starts within this one's bounds.
func (l *launch) childFlags(site remote.Site) []string {
	flags := site.Flags()
	for _, path := range l.programs.Paths { // any of them may be a guard
		flags = append(flags, "--extension", path)
	}
	if l.ledger != "" {
		flags = append(flags, "--ledger", l.ledger)
	}
	if l.ledger != "" && l.limits.MaxTotalCost > 0 {
		flags = append(flags, "--max-total-cost", fmt.Sprint(l.limits.MaxTotalCost))
	}
	return flags
}
