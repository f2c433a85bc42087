package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"tau/internal/compact"
	"tau/jsonl/session"
	"tau/loop"
)

// A CompactionPlan is a compaction that is about to happen.
type CompactionPlan struct {
	Reason           string          `json:"reason"` // "manual", "threshold" or "overflow"
	Instructions     string          `json:"customInstructions,omitempty"`
	Messages         []*loop.Message `json:"messages"` // to be summarized
	FirstKeptEntryID string          `json:"firstKeptEntryId"`
	TokensBefore     int             `json:"tokensBefore"`

	model *loop.Model
}

// A CompactionChoice is a hook's say in a compaction.
type CompactionChoice struct {
	Cancel  bool   `json:"cancel"`
	Summary string `json:"summary"` // in place of the model's
}

// A Compaction is one that has happened.
type Compaction struct {
	Summary              string          `json:"summary"`
	FirstKeptEntryID     string          `json:"firstKeptEntryId"`
	TokensBefore         int             `json:"tokensBefore"`
	EstimatedTokensAfter int             `json:"estimatedTokensAfter"`
	Usage                *loop.Usage     `json:"usage,omitempty"`
	Details              json.RawMessage `json:"details,omitempty"`
}

var errCompactionAborted = errors.New("the compaction was aborted")

// SetAutoCompaction turns automatic compaction on or off, for this process only.
func (a *Agent) SetAutoCompaction(enabled bool) { a.locked(func() { a.autoCompaction = enabled }) }

// Compact aborts any run and starts a compaction, or says why not. It calls done
// under the lock, after compaction_end.
func (a *Agent) Compact(instructions string, done func(*Compaction, error)) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.checkModel(); err != nil {
		return err
	}
	if err := a.takeSlot(); err != nil {
		return err
	}
	a.host.Emit(&compactionStart{"manual"})
	end, plan := &compactionEnd{Reason: "manual"}, a.planCompaction("manual")
	if plan == nil {
		done(a.endCompaction(context.Background(), end, nil, errors.New("nothing to compact: no message is old enough")))
		return nil
	}
	plan.Instructions = instructions
	a.startSummary(func(ctx context.Context) func() {
		a.host.WaitForStart(ctx)
		entry, err := a.writeCompaction(ctx, plan)
		return func() { done(a.endCompaction(ctx, end, entry, err)) }
	})
	return nil
}

// compactIfFull compacts if the context, with a prompt that is about to join it,
// leaves too little room.
func (r *run) compactIfFull(prompt *loop.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.autoCompaction || r.stuck || r.ctx.Err() != nil || r.model.ContextWindow <= 0 {
		return
	}
	tokens, counted := compact.Measure(r.history.Messages, r.history.Fresh)
	justCompacted := r.history.Fresh > 0 && r.history.Fresh == len(r.history.Messages)
	if prompt != nil {
		tokens += compact.Estimate(prompt)
	}
	reserve, _ := r.compactionSizes()
	switch window := r.model.ContextWindow; {
	case justCompacted:
	case counted && r.lastInput() > window: // the server cut the request short, and said nothing
		r.autoCompact(&compactionEnd{Reason: "overflow"})
	case tokens > window-reserve:
		r.autoCompact(&compactionEnd{Reason: "threshold"})
	}
}

// lastInput needs the lock.
func (r *run) lastInput() int {
	if last := r.history.Messages[len(r.history.Messages)-1]; last.Role == loop.RoleAssistant && last.Usage != nil {
		return last.Usage.Input + last.Usage.CacheRead
	}
	return 0
}

// compactOverflow reports whether the last request was too large, and room has
// been made to send it again.
func (r *run) compactOverflow() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	failure, ok := errors.AsType[*loop.ProviderError](r.failure)
	if !ok || !failure.Overflow || !r.autoCompaction || r.ctx.Err() != nil {
		return false
	}
	if r.recovering {
		r.stuck = true
		r.host.Emit(&compactionEnd{Reason: "overflow", ErrorMessage: "the context is still too large after a compaction; start a new session or use a model with a larger window"})
		return false
	}
	if r.planCompaction("overflow") == nil {
		return false
	}
	r.recovering = true
	r.failIfUnsaved(r.dropFailedReply())
	return r.autoCompact(&compactionEnd{Reason: "overflow", WillRetry: true})
}

// autoCompact reports whether it compacted. It needs the lock, and lets go of it
// while the summary is written.
func (r *run) autoCompact(end *compactionEnd) bool {
	plan := r.planCompaction(end.Reason)
	if plan == nil {
		return false
	}
	r.op.summarizing = true
	r.host.Emit(&compactionStart{end.Reason})
	r.mu.Unlock()
	entry, err := r.writeCompaction(r.ctx, plan)
	r.mu.Lock()
	if entry.Usage != nil {
		r.cost += entry.Usage.Cost.Total
	}
	_, err = r.endCompaction(r.ctx, end, entry, err)
	r.op.summarizing, r.stuck = false, err != nil
	return err == nil
}

// compactionSizes returns the tokens to keep free and to keep of the history.
// The defaults suit large windows; a small one would be compacted in vain on
// every turn. It needs the lock.
func (a *Agent) compactionSizes() (reserve, keep int) {
	sizes, window := a.workspace.Settings.Compaction.For(a.model.Provider, a.model.ID), a.model.ContextWindow
	if window <= 0 {
		return sizes.ReserveTokens, sizes.KeepRecentTokens
	}
	if reserve = sizes.ReserveTokens; reserve > window/2 {
		reserve = window / 4
	}
	return reserve, min(sizes.KeepRecentTokens, window/4)
}

// planCompaction returns nil if nothing is old enough. It needs the lock.
func (a *Agent) planCompaction(reason string) *CompactionPlan {
	messages := a.history.Messages
	reserve, keep := a.compactionSizes()
	cut := compact.Cut(messages, keep, cmp.Or(max(0, a.model.ContextWindow-reserve), math.MaxInt))
	if cut == 0 && reason == "overflow" { // the server knows better than our estimate
		all := compact.Estimate(messages...)
		cut = compact.Cut(messages, all/4, max(all/2, keep))
	}
	if cut == 0 {
		return nil
	}
	tokens, _ := compact.Measure(messages, a.history.Fresh)
	return &CompactionPlan{
		Reason: reason, Messages: slices.Clip(messages[:cut]), FirstKeptEntryID: a.history.EntryIDs[cut],
		TokensBefore: tokens, model: a.model,
	}
}

// writeCompaction returns the entry for plan; after an error, only its Usage counts.
func (a *Agent) writeCompaction(ctx context.Context, plan *CompactionPlan) (*session.Entry, error) {
	entry := &session.Entry{Type: session.TypeCompaction, FirstKeptEntryID: plan.FirstKeptEntryID, TokensBefore: plan.TokensBefore}
	switch choice := a.host.BeforeCompact(ctx, plan); {
	case choice.Cancel:
		return entry, errCompactionAborted
	case choice.Summary != "":
		entry.Summary, entry.FromHook = choice.Summary, true
		return entry, nil
	}
	ask := a.askWithRetries(&summaryRetryStart{Source: "compaction", Reason: plan.Reason})
	return entry, fillSummary(ctx, entry, ask, plan.model, plan.Messages, plan.Instructions)
}

func fillSummary(ctx context.Context, entry *session.Entry, ask compact.Ask, model *loop.Model, messages []*loop.Message, instructions string) error {
	summary, err := compact.Summarize(ctx, ask, model, messages, instructions)
	entry.Summary, entry.Usage = summary.Text, &summary.Usage
	entry.Details, _ = json.Marshal(summary.Files) // two lists of strings
	return err
}

// endCompaction saves entry unless err says that writing it failed, and emits
// end. It needs the lock.
func (a *Agent) endCompaction(ctx context.Context, end *compactionEnd, entry *session.Entry, err error) (*Compaction, error) {
	if ctx.Err() != nil {
		err = errCompactionAborted
	}
	if err == nil {
		err = a.appendAndRebuild(entry)
	}
	switch err {
	case nil:
		end.Result = &Compaction{
			Summary: entry.Summary, FirstKeptEntryID: entry.FirstKeptEntryID, TokensBefore: entry.TokensBefore,
			EstimatedTokensAfter: compact.Estimate(a.history.Messages...), Usage: entry.Usage, Details: entry.Details,
		}
	case errCompactionAborted:
		end.Aborted, end.WillRetry = true, false
	default:
		end.ErrorMessage, end.WillRetry = "compaction failed: "+err.Error(), false
	}
	a.host.Emit(end)
	return end.Result, err
}
