package agent

import (
	"context"
	"errors"

	"tau/jsonl/session"
	"tau/loop"
)

// A Navigation is a move to another place in the session's tree.
type Navigation struct {
	EntryID      string `json:"entryId" rpc:"required"`
	Summarize    bool   `json:"summarize"` // carry along a summary of the branch that is left
	Instructions string `json:"customInstructions"`
}

// Navigated is the outcome of a [Navigation].
type Navigated struct {
	Cancelled  bool    `json:"cancelled"`
	LeafID     *string `json:"leafId"`
	EditorText string  `json:"editorText,omitempty"`
}

// Navigate aborts any run and moves the leaf to an entry, or says why not. For a
// user message it moves to just before it, and hands back its text to be sent
// again. It calls done under the lock.
func (a *Agent) Navigate(to Navigation, done func(*Navigated, error)) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	target := a.session.Entry(to.EntryID)
	if target == nil {
		return errNoEntry(to.EntryID)
	}
	if err := a.checkModel(); err != nil && to.Summarize {
		return err
	}
	if err := a.takeSlot(); err != nil {
		return err
	}
	leaf, result := target.ID, &Navigated{}
	if target.Message != nil && target.Message.Role == loop.RoleUser {
		leaf, result.EditorText = target.ParentID, target.Message.Text()
	}
	finish := func(err error) {
		if id := a.session.Leaf(); id != "" {
			result.LeafID = &id
		}
		done(result, err)
	}
	var left []*loop.Message
	if to.Summarize {
		left = a.messagesLeft(leaf)
	}
	if len(left) == 0 {
		// A file's leaf is its last entry, so only an entry makes the move last.
		finish(a.moveLeaf(leaf, &session.Entry{Type: session.TypeCustom, CustomType: "tau.navigate"}))
		return nil
	}
	model, summary := a.model, &session.Entry{Type: session.TypeBranchSummary, FromID: a.session.Leaf()}
	a.startSummary(func(ctx context.Context) func() {
		err := fillSummary(ctx, summary, a.askWithRetries(&summaryRetryStart{Source: "branchSummary"}), model, left, to.Instructions)
		return func() {
			if ctx.Err() != nil {
				result, err = &Navigated{Cancelled: true}, nil
			} else if err == nil {
				err = a.moveLeaf(leaf, summary)
			}
			finish(err)
		}
	})
	return nil
}

// messagesLeft returns the messages of the context that are not on the way to
// leaf. It needs the lock.
func (a *Agent) messagesLeft(leaf string) (left []*loop.Message) {
	shared := map[string]bool{}
	for entry := range a.session.Branch(leaf) {
		shared[entry.ID] = true
	}
	for i, id := range a.history.EntryIDs {
		if !shared[id] {
			left = append(left, a.history.Messages[i])
		}
	}
	return left
}

// moveLeaf starts a branch at leaf with an entry. It needs the lock.
func (a *Agent) moveLeaf(leaf string, first *session.Entry) error {
	from := a.session.Leaf()
	if leaf == from {
		return nil
	}
	if err := a.session.SetLeaf(leaf); err != nil {
		return err
	}
	if err := a.appendAndRebuild(first); err != nil {
		return errors.Join(err, a.session.SetLeaf(from))
	}
	return a.recordChoices()
}
