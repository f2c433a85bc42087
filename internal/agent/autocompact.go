package agent

import (
	"errors"

	"tau/internal/compact"
	"tau/loop"
)

// This file says when a run compacts by itself.

// compactionState is what keeps a run from compacting in vain.
type compactionState struct {
	afterOverflow bool // it compacted for an overflow, and no good reply has come since
	gaveUp        bool // a compaction failed or did not help
}

var errStillTooLarge = errors.New("the context is still too large after a compaction; " +
	"start a new session or use a model with a larger window")

// SetAutoCompaction turns automatic compaction on or off, for this process only.
func (a *Agent) SetAutoCompaction(enabled bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.autoCompaction = enabled
}

// compactIfFull compacts if the context, with a prompt that is about to join it,
// leaves too little room.
func (r *run) compactIfFull(prompt *loop.Message) {
	r.agent.mu.Lock()
	plan := r.planIfFullLocked(prompt)
	r.agent.mu.Unlock()
	if plan != nil {
		r.compact(plan, false)
	}
}

func (r *run) planIfFullLocked(prompt *loop.Message) *CompactionPlan {
	a := r.agent
	history := a.history
	window := a.selected.model.ContextWindow
	justCompacted := history.Fresh > 0 && history.Fresh == len(history.Messages)
	ending := r.ctx.Err() != nil || r.stoppedBy != ""
	if !a.autoCompaction || r.compaction.gaveUp || ending || window <= 0 || justCompacted {
		return nil
	}
	tokens, counted := compact.Measure(history.Messages, history.Fresh)
	if prompt != nil {
		tokens += compact.Estimate(prompt)
	}
	reserve, _ := a.compactionSizesLocked()
	switch {
	case counted && lastInputTokens(history.Messages) > window: // the server cut the request short, and said nothing
		return a.planCompactionLocked(OverTheLimit)
	case tokens > window-reserve:
		return a.planCompactionLocked(NearlyFull)
	}
	return nil
}

// lastInputTokens returns the size of the request that the last message answers,
// or 0 if that is no reply.
func lastInputTokens(messages []*loop.Message) int {
	last := messages[len(messages)-1]
	if last.Role != loop.RoleAssistant || last.Usage == nil {
		return 0
	}
	return last.Usage.Input + last.Usage.CacheRead
}

// compactAfterOverflow reports whether the last request was too large, and room
// has been made to send it again.
func (r *run) compactAfterOverflow() bool {
	plan := r.prepareForOverflow()
	return plan != nil && r.compact(plan, true)
}

// prepareForOverflow drops the refused reply and returns the plan, or nil if
// there was no overflow or nothing can be done about it.
func (r *run) prepareForOverflow() *CompactionPlan {
	a := r.agent
	a.mu.Lock()
	defer a.mu.Unlock()
	failure, ok := errors.AsType[*loop.ProviderError](r.failure)
	if !ok || !failure.Overflow || !a.autoCompaction || r.ctx.Err() != nil {
		return nil
	}
	if r.compaction.afterOverflow {
		r.compaction.gaveUp = true
		a.host.Emit(&CompactionEnd{Reason: OverTheLimit, Err: errStillTooLarge})
		return nil
	}
	if a.planCompactionLocked(OverTheLimit) == nil {
		return nil
	}
	r.compaction.afterOverflow = true
	r.stopIfUnsavedLocked(a.dropFailedReplyLocked())
	return a.planCompactionLocked(OverTheLimit) // of the context without that reply
}

// compact carries out a plan, and reports whether that worked.
func (r *run) compact(plan *CompactionPlan, willRetry bool) bool {
	a := r.agent
	a.mu.Lock()
	r.op.summarizing = true
	a.host.Emit(&CompactionStart{Reason: plan.Reason})
	a.mu.Unlock()

	entry, writeErr := a.writeCompaction(r.ctx, plan)

	a.mu.Lock()
	defer a.mu.Unlock()
	r.op.summarizing = false
	if entry.Usage != nil {
		r.budget.addCost(entry.Usage.Cost.Total)
	}
	result, err := a.saveCompactionLocked(r.ctx, entry, writeErr)
	r.compaction.gaveUp = err != nil
	if err != nil {
		a.host.Emit(failedCompaction(plan.Reason, err))
		return false
	}
	a.host.Emit(&CompactionEnd{Reason: plan.Reason, Result: result, WillRetry: willRetry})
	return true
}
