package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"tau/internal/agent"
	"tau/internal/export"
	"tau/internal/job"
	"tau/internal/models"
	"tau/internal/rpc"
	"tau/internal/sandbox/remote"
	"tau/internal/secret"
	"tau/internal/sessions"
	"tau/internal/settings"
	"tau/internal/sys/cli"
	"tau/internal/sys/fsutil"
	"tau/internal/sys/proc"
	"tau/internal/sys/warnings"
	"tau/internal/text/format"
	"tau/internal/tools"
	"tau/jsonl/session"
	"tau/loop"
	"tau/loop/provider"
)

// A launch builds one agent from the flags and the user's files, and runs it.
// Under --mode acp, each of the editor's sessions has one of its own.
type launch struct {
	options
	env         []string // as tau was started, for the programs that it starts
	secrets     secret.Set
	warnings    warnings.Log
	closingLine string // for --verbose, after any error

	projects  *settings.ProjectOpener
	here      *settings.Project // of --cwd, or the current directory
	project   *settings.Project // of the first session, which may be elsewhere
	first     sessions.Opened
	startMark *os.File // of a job that has yet to save its prompt, or nil
	sites     sites
	firstSite remote.Site
	models    *models.Registry
	agent     *agent.Agent
	schema    typedAnswer
	server    *rpc.Server
	jobs      tools.Jobs

	warnedOfTools  sync.Once
	warnedUnpriced sync.Map // by "provider/id"
}

func newLaunch(flags options, env []string) *launch {
	l := &launch{options: flags, env: env}
	l.secrets.AddEnviron(l.env)
	l.warnings.Print = l.report
	return l
}

func (l *launch) start() error {
	if l.mode == "" && !l.print && cli.IsTerminal(os.Stdin) && cli.IsTerminal(os.Stdout) {
		l.mode = terminalMode
	}
	l.mode = cmp.Or(l.mode, textMode)
	interactive := l.mode == terminalMode && l.export == "" && !l.listModels
	if l.pickSession && !interactive {
		return cli.Usagef("--resume needs a terminal; use --continue or --session")
	}
	if (l.once || l.schemaFile != "") && !l.printsAnswer() {
		return cli.Usagef("--once and --schema need -p or --mode json")
	}
	if l.ask && l.printsAnswer() {
		return cli.Usagef("--ask needs someone to answer: use it on a terminal or with --mode rpc, or limit a job with --tools or --sandbox")
	}
	if interactive {
		l.warnings.Hold()
	}
	if err := l.readInstructions(); err != nil {
		return err
	}
	defer proc.KillAll()
	if l.mode == acpMode && l.export == "" && !l.listModels {
		return l.serveEditor()
	}
	if err := l.openHere(); err != nil {
		return err
	}
	switch {
	case l.export != "":
		return l.exportPage()
	case l.listModels:
		return l.printModels()
	case l.mode == toolsMode:
		return l.serveTools()
	}
	return l.runAgent()
}

// openHere opens the project that tau starts in.
func (l *launch) openHere() (err error) {
	for _, f := range l.flags.all {
		if f.wasEmpty && f.emptyIsIgnored {
			l.warnings.Warn("--" + f.name + " is empty, so requests and tools run without it")
		}
	}
	l.agentDir, err = settings.AgentDir(l.agentDir, os.Getenv, startedAsPi())
	if err != nil {
		return err
	}
	cwd, err := filepath.Abs(l.cwd)
	if err != nil {
		return fmt.Errorf("the current directory: %w", err)
	}
	cwd = fsutil.RealPath(cwd)
	if !fsutil.IsDir(cwd) {
		return fmt.Errorf("--cwd: %s is not a directory", cwd)
	}
	l.projects = &settings.ProjectOpener{AgentDir: l.agentDir, Approve: l.approve, NoApprove: l.noApprove, Ask: l.askTrust}
	l.projects.Sandbox = l.site.Mode
	if l.site.Command != "" {
		l.projects.Sandbox = "off"
	}
	l.here, err = l.projects.OpenAtStart(cwd)
	return err
}

// askTrust decides about a project that has no saved decision.
func (l *launch) askTrust(cwd string) (bool, error) {
	if l.mode == terminalMode {
		return l.askTrustInTerminal(cwd)
	}
	l.warnings.Warn(cwd + " is not trusted, so its settings, skills and extensions are left out; --approve loads them")
	return false, nil
}

func (l *launch) printModels() error {
	if err := l.loadModels(l.here); err != nil {
		return err
	}
	if err := l.models.Choose(l.choice); err != nil {
		return err
	}
	return l.models.List(os.Stdout, strings.Join(l.operands, " "))
}

func (l *launch) runAgent() (err error) {
	stopWatching := l.markStartByID()
	defer func() { l.withdrawStart(err) }()
	l.schema, err = readSchema(l.schemaFile)
	if err != nil {
		return err
	}
	input, err := l.readInput()
	if err != nil {
		return err
	}
	err = l.openAgent()
	stopWatching()
	if err != nil {
		return err
	}
	switch l.mode {
	case rpcMode:
		ctx, _ := untilStopped(os.Interrupt)
		return l.serve(ctx, rpc.Link{In: os.Stdin, Out: os.Stdout, Serial: l.serial})
	case terminalMode:
		return l.serveTerminal(input)
	}
	return l.servePrint(input)
}

// openAgent opens the session that the flags ask for, and makes its agent.
func (l *launch) openAgent() (err error) {
	l.first, err = sessions.Open(l.session, l.finder(l.here), os.Stdin)
	if err != nil {
		return err
	}
	l.markStartOfResumed()
	if l.first.Note != "" {
		l.warnings.Note(l.first.Note)
	}
	if err := l.makeAgent(l.first.Session); err != nil {
		return l.abandon(err)
	}
	if err := l.checkAttachments(); err != nil {
		return l.abandon(err)
	}
	l.reportUnsupported()
	return nil
}

// abandon undoes the launch after an error that came before any work.
func (l *launch) abandon(why error) error {
	l.firstSite.Close()
	l.first.Abandon()
	return why
}

func (l *launch) readInput() (job.Input, error) {
	if l.mode == rpcMode {
		return job.Input{}, nil
	}
	var piped io.Reader
	if !cli.IsTerminal(os.Stdin) && l.replay != "-" && l.session.Fork != "-" {
		piped = os.Stdin
		// Without the hint, tau would seem to hang under a parent that leaves stdin open.
		hint := time.AfterFunc(2*time.Second, func() {
			l.report("waiting for stdin to end, since it joins the prompt; if there is none, pass </dev/null")
		})
		defer hint.Stop()
	}
	input, err := job.ReadInput(piped, l.operands)
	if err == nil && input.IsEmpty() && l.printsAnswer() && (l.once || !l.session.MayHaveHistory()) {
		err = cli.Usagef("no prompt: give one as an argument or on stdin")
	}
	return input, err
}

func (l *launch) makeAgent(s *session.Session) error {
	project, err := l.openProjectOf(s)
	if err != nil {
		return err
	}
	project, record, err := l.decideSite(project, s)
	if err != nil {
		return err
	}
	l.project = project
	if err := l.loadModels(l.project); err != nil {
		return err
	}
	if l.ledger != "" {
		l.limits.Ledger, err = agent.OpenLedger(l.ledger, l.warnings.Note)
		if err != nil {
			return err
		}
	}
	config := agent.Config{
		OpenWorkspace:   l.openWorkspace,
		ReloadWorkspace: l.reloadWorkspace,
		Models:          l.models,
		Scope:           l.scope,
		Limits:          l.limits,
		Until:           l.until,
		Unattended:      l.printsAnswer(),
		Secrets:         &l.secrets,
		Warn:            l.warnings.WarnOfSetup,
		Note:            l.warnings.Note,
		Tools:           l.tools,
	}
	if l.replay != "" {
		config.Replay, config.Model, err = l.openReplay()
	} else {
		config.Model, config.ThinkingLevel, err = l.chooseModel()
	}
	if err != nil {
		return err
	}
	if err := l.nameSession(s); err != nil {
		return err
	}
	l.firstSite, err = l.openSite(l.project, record, s)
	if err != nil {
		return err
	}
	l.agent, err = agent.New(s, l.workspace(l.project, l.firstSite), config)
	l.noteDamage(s)
	if err != nil {
		return err
	}
	return l.chooseFallbacks()
}

// chooseFallbacks finds the models of --fallback now, so that a wrong name or a missing key shows
// before the run needs them.
func (l *launch) chooseFallbacks() error {
	var list []models.Scoped
	for _, name := range l.fallbacks {
		// A name that does not start with a provider means the one of --provider or --base-url, if given.
		choice := models.Choice{Model: name}
		if (l.choice.Provider != "" || l.choice.BaseURL != "") && !l.models.NamesProvider(name) {
			choice.Provider = l.agent.State().Model.Provider
		}
		model, thinking, err := l.models.Select(choice)
		if err == nil {
			err = l.models.CheckKey(model)
		}
		if err != nil {
			return fmt.Errorf("--fallback %s: %w", name, err)
		}
		l.warnIfUnpriced(model)
		list = append(list, models.Scoped{Model: model, Thinking: thinking})
	}
	l.agent.SetFallbacks(list)
	return nil
}

// openProjectOf opens the project that the first session works in.
func (l *launch) openProjectOf(s *session.Session) (*settings.Project, error) {
	cwd := l.directoryOf(s.Header().Cwd)
	if fsutil.RealPath(cwd) == l.here.Cwd {
		return l.here, nil
	}
	if l.cwd != "" {
		l.warnings.Warn(fmt.Sprintf("the session works in %s, not in --cwd; --fork moves a session", cwd))
	}
	return l.projects.OpenAtStart(cwd)
}

func (l *launch) loadModels(p *settings.Project) (err error) {
	l.models, err = models.Load(models.Config{
		AgentDir: l.agentDir,
		Getenv:   os.Getenv,
		Settings: p.Settings,
		Secrets:  &l.secrets,
		Warn:     l.warnings.Warn,
		Note:     l.warnings.Note,
	})
	return err
}

// chooseModel returns no model if the flags leave that to the session and the settings.
func (l *launch) chooseModel() (model *loop.Model, thinking string, err error) {
	onlyThinking := models.Choice{Thinking: l.choice.Thinking}
	if l.choice != onlyThinking {
		model, thinking, err = l.models.Select(l.choice)
	}
	return model, cmp.Or(l.choice.Thinking, thinking), err
}

// nameSession gives the session the name of --name, on one line.
func (l *launch) nameSession(s *session.Session) error {
	name := format.SessionName(l.name)
	if name == "" || name == s.Name() {
		return nil
	}
	return s.Append(&session.Entry{Type: session.TypeSessionInfo, Name: l.secrets.MaskText(name)})
}

// noteDamage gives a note and not a warning, since a killed tau can leave a torn line
// and --strict must let that job go on.
func (l *launch) noteDamage(s *session.Session) {
	if damage := s.Damage(); len(damage) > 0 {
		l.warnings.Note(fmt.Sprintf("%s:%d: %s; 'tau-session check' lists all damage", s.Path(), damage[0].Line, damage[0].Problem))
	}
}

func (l *launch) openReplay() (loop.Provider, *loop.Model, error) {
	s, err := l.finder(l.here).Read(l.replay, os.Stdin)
	if err != nil {
		return nil, nil, fmt.Errorf("--replay: %w", err)
	}
	defer s.Close()
	var messages []*loop.Message
	for entry := range s.Branch(s.Leaf()) {
		if entry.Message != nil {
			messages = append(messages, entry.Message)
		}
	}
	l.noteDamage(s)
	model := &loop.Model{
		ID: "replay", Name: "Replay", API: "replay", Provider: "replay",
		Input: []string{"text", "image"}, ContextWindow: 200_000, MaxTokens: 32_000,
	}
	return provider.NewReplay(messages), model, s.Err()
}

// exportPage is Pi's --export.
func (l *launch) exportPage() error {
	if len(l.operands) > 1 {
		return cli.Usagef("--export takes a session and one file to write")
	}
	s, err := l.finder(l.here).Read(l.export, os.Stdin)
	if err != nil {
		return err
	}
	defer s.Close()
	path := cmp.Or(strings.Join(l.operands, ""), export.FileName(s, export.HTML))
	if err := export.WriteFile(path, s, export.Options{}); err != nil {
		return err
	}
	l.noteDamage(s)
	_, err = fmt.Println(path)
	return err
}
