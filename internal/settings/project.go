package settings

import (
	"cmp"
	"slices"
	"sync/atomic"

	"tau/internal/sys/fsutil"
)

// A Project is a working directory and the settings that apply in it.
type Project struct {
	Cwd       string
	Trusted   bool
	ConfigDir string // its .tau or .pi; "" unless it is trusted
	Settings  *Settings
	Withheld  bool // it has configuration files, which are not loaded because of a sandbox
	Undecided bool // it has configuration files, which are not loaded because the user has not been asked
}

// A ProjectOpener opens working directories, and decides for each whether its own configuration is
// trusted and loaded.
type ProjectOpener struct {
	AgentDir  string
	Approve   bool   // trust the directories that tau starts in
	NoApprove bool   // trust none
	Sandbox   string // the --sandbox flag, which overrides the setting, or ""

	// Ask decides about a directory that tau starts in and that has no saved decision.
	Ask func(cwd string) (trusted bool, err error)

	approved []string // the directories that Approve applies to

	confining       atomic.Bool             // a sandbox has been used; see [ProjectOpener.Confine]
	approvedAtStart atomic.Pointer[Project] // loaded under Approve before the sandbox started, and never read again
}

// OpenAtStart opens a directory that tau starts in. Approve and Ask apply only here, and not to a
// directory that a client switches to later.
func (o *ProjectOpener) OpenAtStart(cwd string) (*Project, error) {
	if o.Approve {
		o.approved = append(o.approved, cwd)
	}
	return o.open(cwd, true)
}

// Open opens a directory without asking. Once tau has started, it is safe for
// concurrent use.
func (o *ProjectOpener) Open(cwd string) (*Project, error) {
	if p := o.approvedAtStart.Load(); p != nil && fsutil.SameFile(p.Cwd, cwd) {
		return p, nil
	}
	return o.open(cwd, false)
}

// open confines the project if the flag or the setting asks for a sandbox, or an earlier session used one.
func (o *ProjectOpener) open(cwd string, atStart bool) (p *Project, err error) {
	p = &Project{Cwd: cwd}
	p.Settings, err = Load(o.AgentDir, "")
	if err == nil {
		err = o.decideTrust(p, atStart)
	}
	if err == nil && p.Trusted {
		p.ConfigDir = ProjectDir(cwd)
		p.Settings, err = Load(o.AgentDir, p.ConfigDir)
	}
	if err != nil {
		return nil, err
	}
	if atStart && o.Approve && p.Trusted && o.Confining() {
		o.approvedAtStart.Store(p) // a resumed session's directory, which is opened after the one that tau started in
	}
	if o.Confining() || o.wantsSandbox(p.Settings) {
		return o.Confine(p)
	}
	return p, nil
}

// decideTrust sets p.Trusted if the project has configuration of its own that should be loaded.
func (o *ProjectOpener) decideTrust(p *Project, mayAsk bool) (err error) {
	if o.NoApprove || !needsTrust(p.Cwd) {
		return nil
	}
	if slices.Contains(o.approved, p.Cwd) {
		p.Trusted = true
		return nil
	}
	var decided bool
	p.Trusted, decided, err = p.Settings.Trusted(p.Cwd)
	switch {
	case err != nil || decided:
	case o.wantsSandbox(p.Settings):
		p.Withheld = true
	case mayAsk:
		p.Trusted, err = o.Ask(p.Cwd)
	default:
		p.Undecided = true
	}
	return err
}

// Confine returns p as a sandboxed session may use it, and makes the opener confine every project that
// it opens from then on.
//
// A sandboxed model can write a project's configuration, which would then take effect outside the
// sandbox. So a saved trust decision no longer loads those files. Only Approve does, and what it
// loaded at the start is never read again.
func (o *ProjectOpener) Confine(p *Project) (*Project, error) {
	wasConfining := o.confining.Swap(true)
	if !wasConfining && p.Trusted && slices.Contains(o.approved, p.Cwd) {
		o.approvedAtStart.Store(p)
	}
	if p == o.approvedAtStart.Load() || !p.Trusted {
		return p, nil
	}
	userSettings, err := Load(o.AgentDir, "")
	if err != nil {
		return nil, err
	}
	userSettings.Sandbox = p.Settings.Sandbox // the project can only have made it stricter
	return &Project{Cwd: p.Cwd, Settings: userSettings, Withheld: true}, nil
}

// Confining reports whether any project has been confined.
func (o *ProjectOpener) Confining() bool { return o.confining.Load() }

func (o *ProjectOpener) wantsSandbox(s *Settings) bool { return cmp.Or(o.Sandbox, s.Sandbox) != "off" }

// UserTrusts reports whether the user trusts a project. Unlike Project.Trusted, it can be true of a
// project that has no configuration of its own.
func (o *ProjectOpener) UserTrusts(p *Project) bool {
	if o.NoApprove {
		return false
	}
	if p.Trusted || slices.Contains(o.approved, p.Cwd) {
		return true
	}
	trusted, _, err := p.Settings.Trusted(p.Cwd)
	return err == nil && trusted
}
