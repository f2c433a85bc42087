package main

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"tau/internal/changes/track"
	"tau/internal/sandbox"
	"tau/internal/sandbox/proxy"
	"tau/internal/sandbox/remote"
	"tau/internal/settings"
	"tau/internal/settings/prompt"
	"tau/internal/sys/cli"
	"tau/internal/sys/fsutil"
	"tau/internal/tools"
	"tau/jsonl/session"
)

// This file wires the place where the tools run: here, a sandbox, or --tools-in.

// siteHandlers are the requests, beside tool calls, that run where the tools do.
func siteHandlers(jobs *tools.Jobs) map[string]remote.Handler {
	pathOf := func(cwd, tool string, arguments []byte) string { return tools.Config{Cwd: cwd}.Path(tool, arguments) }
	return map[string]remote.Handler{
		track.Method:  track.Handler(pathOf, jobs.Alive),
		prompt.Method: prompt.Handler(pathOf),
	}
}

// serveIfSandbox does not return in a process that a sandbox started.
func serveIfSandbox() {
	inside, err := sandbox.Enter(os.Args)
	if inside == nil && err == nil {
		return
	}
	if err == nil {
		jobs := new(tools.Jobs)
		err = remote.ServeInside(inside, siteHandlers(jobs), jobs)
	}
	if err != nil {
		os.Stderr.WriteString(err.Error()) // the tau that started us reports it
		os.Exit(exitFailed)
	}
	os.Exit(0)
}

// takeOffCommandLine returns a copy of a flag's value, and overwrites the value
// in our command line, which a sandbox without namespaces could read in /proc.
func takeOffCommandLine(value string) string {
	copied := strings.Clone(value)
	inPlace := unsafe.Slice(unsafe.StringData(value), len(value)) // os.Args points into the real one
	for i := range inPlace {
		inPlace[i] = 'x'
	}
	return copied
}

// serveTools is --mode tools.
func (l *launch) serveTools() error {
	record, err := l.site.Decide(l.here.Settings.Sandbox, l.here.Cwd, nil, l.warnings.Warn)
	if err != nil {
		return err
	}
	ctx, _ := untilStopped(os.Interrupt)
	err = remote.Serve(ctx, l.siteConfig(l.here, record, ""), os.Stdin, os.Stdout)
	return cmp.Or(context.Cause(ctx), err)
}

// decideSite also returns the project as that site allows it.
func (l *launch) decideSite(p *settings.Project, s *session.Session) (*settings.Project, remote.SavedRestrictions, error) {
	record, err := l.site.Decide(p.Settings.Sandbox, p.Cwd, s, l.warnings.Warn)
	if err == nil && record.Sandboxed() {
		p, err = l.projects.Confine(p)
	}
	if err == nil && p.Withheld {
		l.warnings.Warn("with a sandbox, the settings, skills and extensions of " + p.Cwd + " are left out; --approve loads them")
	}
	return p, record, err
}

func (l *launch) siteConfig(p *settings.Project, record remote.SavedRestrictions, sessionFile string) remote.Config {
	policy := sandbox.Policy{
		Mode:        record.Mode,
		Hide:        record.Hide,
		Grants:      l.site.Grants,
		Cwd:         p.Cwd,
		AgentDir:    l.agentDir,
		SessionRoot: settings.SessionRoot(l.sessionDir, os.Getenv, p.Settings, p.Cwd),
		SessionFile: sessionFile,
		Ledger:      l.ledger,
		Env:         l.env,
		Secrets:     &l.secrets,
		Warn:        l.warnings.Warn,
		Note:        l.warnings.Note,
		Log:         l.logSandbox,
	}
	return remote.Config{Policy: policy, Command: l.site.Command, Handlers: siteHandlers(&l.jobs), Jobs: &l.jobs}
}

// logSandbox shows the grants, and each host that is reached or refused, under --verbose.
func (l *launch) logSandbox(line string) {
	if l.verbose {
		l.printProgress(line)
	}
}

// checkNetworkFlags refuses a host that is malformed, or that was given to --allow-net.
// That flag takes no value, so it would open the whole network and the host would be a prompt.
func (o *options) checkNetworkFlags(args []string) error {
	for i, arg := range args {
		if arg == "--" {
			break
		}
		name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if !hasValue && i+1 < len(args) {
			value = args[i+1]
		}
		if name == "allow-net" && arg[0] == '-' && proxy.LooksLikeHost(value) {
			return cli.Usagef("--allow-net opens the whole network and takes no host; use --allow-host %s, "+
				"or put -- before a prompt that looks like a host", value)
		}
	}
	for _, host := range o.site.AllowHost {
		if _, err := proxy.ParseGrant(host); err != nil {
			return cli.Usagef("--allow-host cannot be %q: %v", host, err)
		}
	}
	return nil
}

// sites remembers every place where the tools have run, because what the model wrote
// in one of them is still there after a switch to another session.
type sites struct {
	mu  sync.Mutex
	all []remote.Site
}

func (s *sites) anyWritable(path string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.all, func(site remote.Site) bool { return site.Writable(path) })
}

func (l *launch) openSite(p *settings.Project, record remote.SavedRestrictions, s *session.Session) (remote.Site, error) {
	site, err := remote.Open(l.siteConfig(p, record, s.Path()))
	if err != nil {
		return site, err
	}
	l.sites.mu.Lock()
	defer l.sites.mu.Unlock()
	l.sites.all = append(l.sites.all, site)
	return site, nil
}

// checkAttachments refuses an @FILE that an earlier run may have made a link to a hidden file.
func (l *launch) checkAttachments() error {
	for _, operand := range l.operands {
		path, isFile := strings.CutPrefix(operand, "@")
		if !isFile {
			continue
		}
		path, _ = filepath.Abs(fsutil.UserHome().Expand(path)) // it has been read, so this works
		if err := l.firstSite.CheckLinks(path); err != nil {
			return err
		}
	}
	return nil
}
