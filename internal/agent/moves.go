package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"tau/internal/agent/compact"
	"tau/internal/protocol"
	"tau/internal/sessions"
	"tau/internal/sys/fsutil"
	"tau/jsonl/session"
	"tau/loop"
)

// A move to another session or entry is checked first, so that one which cannot succeed stops nothing.
// Then the work is stopped, and the messages that are queued for a session that is left are saved there.

// NewSession starts an empty session, noting parent as its origin if given.
func (a *Agent) NewSession(parent string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.stopUnlocking(withShells); err != nil {
		return err
	}
	return a.forkAtLocked("", parent)
}

// SwitchSession resumes the session in a file as a new process would: in its
// directory, and with its model unless the flags name one.
func (a *Agent) SwitchSession(path string) error {
	current := a.Workspace()
	path = fsutil.UserHome().Abs(current.Cwd, path)
	own := a.State().SessionFile
	if own != "" && (own == path || fsutil.SameFile(own, path)) {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.stopUnlocking(withShells)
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
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.stopUnlocking(withShells); err != nil {
		return errors.Join(err, next.Close())
	}
	if err := a.replaceSessionLocked(next); err != nil {
		return err
	}
	unused = a.workspace
	return a.startInLocked(workspace)
}

// ErrNotPrompt is wrapped by the error for a fork at an entry of another kind.
var ErrNotPrompt = errors.New("not a user message")

func isPrompt(entry *session.Entry) bool {
	return entry.Message != nil && entry.Message.Role == loop.RoleUser
}

// Fork moves to a new session that ends just before a user message, and returns
// that message's text. beforeMove may be nil.
func (a *Agent) Fork(entryID string, beforeMove BeforeMove) (text string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	entry := a.session.Entry(entryID)
	if entry == nil {
		return "", noEntry(entryID)
	}
	if !isPrompt(entry) {
		return "", fmt.Errorf("entry %s is %w", entryID, ErrNotPrompt)
	}
	if err := a.stopUnlocking(withShells); err != nil {
		return "", err
	}
	if err := a.prepareMoveUnlocking(beforeMove, entry.ParentID); err != nil {
		return "", err
	}
	return entry.Message.Text(), a.forkAtLocked(entry.ParentID, a.session.Path())
}

// Clone moves to a new session that holds the active branch.
func (a *Agent) Clone() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.stopUnlocking(withShells); err != nil {
		return err
	}
	if isEmptyBranch(a.session, a.session.Leaf()) {
		return errors.New("nothing to clone: the session is empty")
	}
	return a.forkAtLocked(a.session.Leaf(), a.session.Path())
}

// forkAtLocked moves to a new session in the same workspace, which holds the branch that ends at leaf.
func (a *Agent) forkAtLocked(leaf, parent string) (err error) {
	header := session.NewHeader(a.workspace.Cwd)
	header.ParentSession = parent
	var path string
	if a.workspace.SessionDir != "" {
		path = filepath.Join(a.workspace.SessionDir, header.FileName())
	}
	next := session.New(path, header) // it gets a file once it has content
	if !isEmptyBranch(a.session, leaf) {
		next, err = a.session.Fork(leaf, path, header)
	}
	if err == nil {
		err = a.replaceSessionLocked(next)
	}
	if err != nil {
		return err
	}
	a.selected = a.config.restored(a.selected, a.history.Context)
	if len(a.history.Messages) > 0 {
		return a.recordSiteLocked() // the fork may end before the sandbox began
	}
	return a.recordSelectionIfNewLocked()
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

// recordSiteLocked saves where the tools run, before any of them does.
func (a *Agent) recordSiteLocked() error { return a.appendLocked(a.workspace.Site.Entry(a.session)) }

// replaceSessionLocked closes the session and switches to next. If that fails, it
// closes next. The agent must be idle.
func (a *Agent) replaceSessionLocked(next *session.Session) error {
	built, err := next.Context()
	if err == nil {
		err = a.leaveSessionLocked()
	}
	if err != nil {
		return errors.Join(err, next.Close())
	}
	a.noteError(a.session.Close())
	a.useSessionLocked(next, built)
	return nil
}

func (a *Agent) useSessionLocked(s *session.Session, built *session.Context) {
	a.config.Secrets.Exempt(s.Header().Cwd + " " + s.Header().ID + " " + s.Path())
	a.session = s
	a.useContextLocked(built)
	a.maskedElsewhere.Store(slices.ContainsFunc(built.Messages, showsMarker))
	a.permissions.granted = map[grant]bool{}
	a.openInboxLocked()
}

// A BeforeMove is work to do before the session moves from one entry to another, such as
// restoring the files. It is called without the lock, while no run can start. An error stops the move.
type BeforeMove func(from, to string) error

// prepareMoveUnlocking calls beforeMove, unless it is nil, as an operation of its own. The agent must be idle.
func (a *Agent) prepareMoveUnlocking(beforeMove BeforeMove, to string) error {
	if beforeMove == nil {
		return nil
	}
	from := a.session.Leaf()
	a.startOperationLocked()
	a.mu.Unlock()
	err := beforeMove(from, to)
	a.mu.Lock()
	endErr := a.endOperationLocked()
	if a.closed {
		return errClosed
	}
	return errors.Join(err, endErr)
}

// Navigate aborts any run and moves the leaf to an entry, or returns why it cannot.
// For a user message it moves to the entry before it. beforeMove may be nil.
// It calls done under the lock.
func (a *Agent) Navigate(to protocol.NavigateTree, beforeMove BeforeMove, done func(*protocol.Navigated, error)) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	target := a.session.Entry(to.EntryID)
	if target == nil {
		return noEntry(to.EntryID)
	}
	if err := a.stopForSummaryUnlocking(to.Summarize); err != nil {
		return err
	}
	leaf := target.ID
	var prompt string
	if isPrompt(target) {
		leaf = target.ParentID
		prompt = target.Message.Text()
	}
	arriveLocked := func(first *session.Entry) {
		err := a.moveLeafLocked(leaf, first)
		done(&protocol.Navigated{LeafID: a.leafOrNilLocked(), EditorText: prompt}, err)
	}
	if !to.Summarize || len(a.messagesLeftLocked(leaf)) == 0 {
		err := a.prepareMoveUnlocking(beforeMove, leaf)
		if err == nil { // a session reopens at its last entry, so the move needs an entry in order to persist
			arriveLocked(&session.Entry{Type: session.TypeCustom, CustomType: sessions.TypeNavigate})
		}
		return err
	}
	a.startSummaryLocked(func() {
		switch entry, err := a.summarizeBranchUnlocking(leaf, to.CustomInstructions, beforeMove); err {
		case nil:
			arriveLocked(entry)
		case context.Canceled:
			done(&protocol.Navigated{Cancelled: true, LeafID: a.leafOrNilLocked()}, nil)
		default:
			done(nil, err)
		}
	})
	return nil
}

// summarizeBranchUnlocking returns the summary of what a move to leaf leaves behind, and then calls
// beforeMove. Once that has begun, the move goes on even after an abort.
func (a *Agent) summarizeBranchUnlocking(leaf, instructions string, beforeMove BeforeMove) (*session.Entry, error) {
	ctx := a.operation.ctx
	left := a.messagesLeftLocked(leaf)
	model := withWindow(a.selected.model, a.windowLocked(a.selected.model).SummaryWindow())
	entry := &session.Entry{Type: session.TypeBranchSummary, FromID: a.session.Leaf()}
	a.mu.Unlock()
	ask := a.summaryAsker(protocol.SummarizationRetryAttemptStart{Source: "branchSummary"})
	summary, err := compact.Summarize(ctx, ask, model, left, a.Mask(instructions))
	setSummary(entry, summary)
	err = cmp.Or(context.Cause(ctx), err)
	if err == nil && beforeMove != nil {
		err = beforeMove(entry.FromID, leaf)
	}
	a.mu.Lock()
	if err != nil {
		a.recordUnusedCostLocked(entry.Usage)
	}
	return entry, err
}

// messagesLeftLocked returns the messages that the context loses by a move to leaf.
func (a *Agent) messagesLeftLocked(leaf string) []*loop.Message {
	shared := map[string]bool{}
	for _, id := range a.session.BranchIDs(leaf) {
		shared[id] = true
	}
	var left []*loop.Message
	for i, id := range a.history.EntryIDs {
		if !shared[id] {
			left = append(left, a.history.Messages[i])
		}
	}
	return left
}

// moveLeafLocked starts a branch at leaf, with first as its first entry.
func (a *Agent) moveLeafLocked(leaf string, first *session.Entry) error {
	from := a.session.Leaf()
	if leaf == from {
		return nil
	}
	if err := a.session.SetLeaf(leaf); err != nil {
		return err
	}
	if err := a.appendAndRebuildLocked(first); err != nil {
		return errors.Join(err, a.session.SetLeaf(from))
	}
	return a.recordSelectionLocked()
}

func (a *Agent) leafOrNilLocked() *string {
	if a.session.Leaf() == "" {
		return nil
	}
	return new(a.session.Leaf())
}
