package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"tau/internal/settings"
	"tau/internal/tools"
	"tau/jsonl/session"
	"tau/loop"
)

// This file moves the agent from one session to another. Each move is checked
// first; then the old session's work is stopped and saved there.

// NewSession starts an empty session, noting parent as its origin if given.
func (a *Agent) NewSession(parent string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stop(true)
	path, header := a.nextFile()
	header.ParentSession = parent
	return a.move(session.New(path, header), a.workspace, a.restoreChoices)
}

// SwitchSession resumes the session in a file as a new process would: in its
// directory, and with its model unless the flags name one.
func (a *Agent) SwitchSession(path string) error {
	current := a.Workspace()
	path = settings.Abs(current.Shell.Cwd, path)
	own := a.State().SessionFile
	if own != "" && (own == path || settings.SameFile(own, path)) {
		a.locked(func() { a.stop(true) })
		return nil
	}
	next, err := session.Open(path, session.NewHeader(current.Shell.Cwd), current.SessionDir)
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == own {
		return a.SwitchSession(own) // path is an older file, which ours continues
	}
	if err != nil {
		return err
	}
	workspace, err := a.config.OpenWorkspace(next.Header().Cwd)
	if err != nil {
		return errors.Join(err, next.Close())
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stop(true)
	return a.move(next, workspace, a.chooseFirstModel)
}

// Fork moves to a new session that ends just before a user message, and returns
// that message's text.
func (a *Agent) Fork(entryID string) (text string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	entry := a.session.Entry(entryID)
	if entry == nil {
		return "", errNoEntry(entryID)
	}
	if entry.Message == nil || entry.Message.Role != loop.RoleUser {
		return "", fmt.Errorf(`field "entryId": entry %s is not a user message; get_fork_messages lists those`, entryID)
	}
	a.stop(true)
	return entry.Message.Text(), a.forkAt(entry.ParentID)
}

// Clone moves to a new session that holds the active branch.
func (a *Agent) Clone() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stop(true); a.onlyChoices(a.session.Leaf()) {
		return errors.New("nothing to clone: the session is empty")
	}
	return a.forkAt(a.session.Leaf())
}

// The rest of this file needs the lock.

func (a *Agent) forkAt(leaf string) error {
	path, header := a.nextFile()
	if a.onlyChoices(leaf) { // like any new session, it gets a file once it has content
		header.ParentSession = a.session.Path()
		return a.move(session.New(path, header), a.workspace, a.restoreChoices)
	}
	next, err := a.session.Fork(leaf, path, header)
	if err != nil {
		return err
	}
	return a.move(next, a.workspace, a.restoreChoices)
}

// onlyChoices reports whether a branch has nothing but models and thinking levels.
func (a *Agent) onlyChoices(leaf string) bool {
	for entry := range a.session.Branch(leaf) {
		if entry.Type != session.TypeModelChange && entry.Type != session.TypeThinkingLevel {
			return false
		}
	}
	return true
}

func (a *Agent) nextFile() (path string, header session.Header) {
	header = session.NewHeader(a.workspace.Shell.Cwd)
	if dir := a.workspace.SessionDir; dir != "" {
		path = filepath.Join(dir, header.FileName())
	}
	return path, header
}

// move makes next the session. The agent must be idle.
func (a *Agent) move(next *session.Session, workspace *Workspace, chooseModel func()) error {
	history, err := next.Context()
	if a.closed {
		err = errClosed
	} else if err == nil {
		err = a.saveUnsent()
	}
	if err != nil {
		return errors.Join(err, next.Close())
	}
	if err := a.session.Close(); err != nil {
		a.config.Warn(err.Error())
	}
	a.install(next, history, workspace)
	chooseModel()
	return a.recordChoicesIfNew()
}

func (a *Agent) install(s *session.Session, history *session.Context, workspace *Workspace) {
	a.config.Secrets.AddPublic(s.Header().Cwd, s.Path())
	s.Filter = a.config.Secrets.MaskJSON
	a.applySettings(workspace.Settings)
	a.session, a.history, a.workspace, a.builtin = s, history, workspace, tools.Builtin(workspace.Shell)
}

// saveUnsent prepares to leave the session. Messages that are still queued must
// neither reach another session nor vanish, so this one keeps them, outside its
// context. Those that it cannot save stay queued.
func (a *Agent) saveUnsent() (err error) {
	if !a.hasQueued() {
		return nil
	}
	for i := range a.queues {
		a.queues[i].items = slices.DeleteFunc(a.queues[i].items, func(item *queued) bool {
			failure := a.append(&session.Entry{Type: session.TypeCustom, CustomType: "tau.unsent", Data: item.Message.AppendJSON(nil)})
			err = cmp.Or(err, failure)
			return failure == nil
		})
	}
	if !a.closed {
		a.host.Emit(a.waiting())
	}
	return err
}

// applySettings leaves what a client has set, unless the files changed it too.
func (a *Agent) applySettings(next *settings.Settings) {
	old := new(settings.Settings)
	if a.workspace != nil {
		old = a.workspace.Settings
	}
	setIfChanged(&a.autoCompaction, old.Compaction.Enabled, next.Compaction.Enabled && a.config.Replay == nil)
	setIfChanged(&a.autoRetry, old.Retry.Enabled, next.Retry.Enabled)
	setIfChanged(&a.queue(Steer).mode, old.SteeringMode, next.SteeringMode)
	setIfChanged(&a.queue(FollowUp).mode, old.FollowUpMode, next.FollowUpMode)
}

func setIfChanged[T comparable](value *T, old, next T) {
	if next != old {
		*value = next
	}
}
