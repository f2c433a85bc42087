package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"tau/internal/sessions"
	"tau/internal/sys/fsutil"
	"tau/jsonl/session"
)

// A move to another session is checked first, so that one which cannot succeed stops nothing.
// Then the work in the old session is stopped, and its queued messages are saved there.

// NewSession starts an empty session, noting parent as its origin if given.
func (a *Agent) NewSession(parent string) error {
	a.stopAndLock(withShells)
	defer a.mu.Unlock()
	path, header := a.nextFileLocked()
	header.ParentSession = parent
	return a.moveWithinProjectLocked(session.New(path, header))
}

// SwitchSession resumes the session in a file as a new process would: in its
// directory, and with its model unless the flags name one.
func (a *Agent) SwitchSession(path string) error {
	current := a.Workspace()
	path = fsutil.UserHome().Abs(current.Cwd, path)
	own := a.State().SessionFile
	if own != "" && (own == path || fsutil.SameFile(own, path)) {
		a.stopAndLock(withShells)
		a.mu.Unlock()
		return nil
	}
	if current.Site.Writable(path) {
		return fmt.Errorf("%s: the sandboxed model can write there, so it is no place for a session", path)
	}
	next, err := session.Open(path, session.NewHeader(current.Cwd), current.SessionDir)
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == own {
		return a.SwitchSession(own) // path is in an older format, and the current session is its converted copy
	}
	if err != nil {
		return err
	}
	workspace, err := a.config.OpenWorkspace(next)
	if err != nil {
		return errors.Join(err, next.Close())
	}
	unused := workspace
	defer func() { unused.Site.Close() }() // after the unlock, since it waits for a process
	a.stopAndLock(withShells)
	defer a.mu.Unlock()
	if err := a.replaceSessionLocked(next); err != nil {
		return err
	}
	unused = a.workspace
	a.useWorkspaceLocked(workspace)
	a.selected = a.selector.atStart(a.history, a.workspace.Settings)
	return a.recordSelectionIfNewLocked()
}

// ErrNotPrompt is wrapped by the error for a fork at an entry of another kind.
var ErrNotPrompt = errors.New("not a user message")

// Fork moves to a new session that ends just before a user message, and returns
// that message's text.
func (a *Agent) Fork(entryID string, beforeMove BeforeMove) (text string, err error) {
	a.mu.Lock()
	entry := a.session.Entry(entryID)
	a.mu.Unlock()
	if entry == nil {
		return "", noEntry(entryID)
	}
	if !isPrompt(entry) {
		return "", fmt.Errorf("entry %s is %w", entryID, ErrNotPrompt)
	}
	err = a.prepareMoveAndLock(withShells, beforeMove, entry.ParentID)
	defer a.mu.Unlock()
	if err != nil {
		return "", err
	}
	return entry.Message.Text(), a.forkAtLocked(entry.ParentID)
}

// Clone moves to a new session that holds the active branch.
func (a *Agent) Clone() error {
	a.stopAndLock(withShells)
	defer a.mu.Unlock()
	if isEmptyBranch(a.session, a.session.Leaf()) {
		return errors.New("nothing to clone: the session is empty")
	}
	return a.forkAtLocked(a.session.Leaf())
}

// forkAtLocked moves to a new session that holds the branch which ends at leaf.
func (a *Agent) forkAtLocked(leaf string) error {
	path, header := a.nextFileLocked()
	if isEmptyBranch(a.session, leaf) { // like any new session, it gets a file once it has content
		header.ParentSession = a.session.Path()
		return a.moveWithinProjectLocked(session.New(path, header))
	}
	next, err := a.session.Fork(leaf, path, header)
	if err != nil {
		return err
	}
	return a.moveWithinProjectLocked(next)
}

// isEmptyBranch reports whether a branch has nothing but models, thinking levels and sandboxes.
func isEmptyBranch(s *session.Session, leaf string) bool {
	for entry := range s.Branch(leaf) {
		isChoice := entry.Type == session.TypeModelChange || entry.Type == session.TypeThinkingLevel
		if !isChoice && entry.CustomType != sessions.TypeSandbox {
			return false
		}
	}
	return true
}

func (a *Agent) nextFileLocked() (path string, header session.Header) {
	header = session.NewHeader(a.workspace.Cwd)
	if a.workspace.SessionDir != "" {
		path = filepath.Join(a.workspace.SessionDir, header.FileName())
	}
	return path, header
}

// moveWithinProjectLocked moves to a new session or a fork, which keeps the workspace.
func (a *Agent) moveWithinProjectLocked(next *session.Session) error {
	if err := a.replaceSessionLocked(next); err != nil {
		return err
	}
	a.selected = a.selector.restored(a.selected, a.history)
	if len(a.history.Messages) > 0 {
		return a.recordSiteLocked() // the fork may end before the sandbox began
	}
	return a.recordSelectionIfNewLocked()
}

// recordSiteLocked saves where the tools run, before any of them does.
func (a *Agent) recordSiteLocked() error {
	entry := a.workspace.Site.Entry(a.session)
	if entry == nil {
		return nil
	}
	return a.appendLocked(entry)
}

// recordHostsLocked saves the hosts that sandboxed tools have reached or been refused since the last time.
func (a *Agent) recordHostsLocked() error {
	entry := a.workspace.Site.NetworkEntry()
	if entry == nil {
		return nil
	}
	return a.appendLocked(entry)
}

// replaceSessionLocked closes the session and switches to next. If that fails, it
// closes next. The agent must be idle.
func (a *Agent) replaceSessionLocked(next *session.Session) error {
	if a.closed {
		return errors.Join(errClosed, next.Close())
	}
	history, err := next.Context()
	if err != nil {
		return errors.Join(err, next.Close())
	}
	if err := errors.Join(a.recordHostsLocked(), a.emptyQueuesLocked()); err != nil {
		return errors.Join(err, next.Close())
	}
	a.noteError(a.session.Close())
	a.useSessionLocked(next, history)
	return nil
}

func (a *Agent) useSessionLocked(s *session.Session, history *session.Context) {
	a.config.Secrets.Exempt(s.Header().Cwd + " " + s.Header().ID + " " + s.Path())
	a.session = s
	a.useHistoryLocked(history)
	a.maskedElsewhere.Store(slices.ContainsFunc(history.Messages, showsMarker))
	a.permissions.granted = map[grant]bool{}
	a.openInboxLocked()
}
