package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"tau/internal/protocol"
	"tau/internal/sessions"
	"tau/internal/sys/fsutil"
	"tau/loop"
)

// settleLocked ends the operation, records how the run ended and emits agent_settled.
func (r *run) settleLocked() {
	r.endRetriesLocked("the run was stopped")
	r.leaveFallbackLocked()
	settled := r.outcomeLocked()
	outcome := sessions.Outcome{State: sessions.State(settled.Outcome), ErrorMessage: settled.ErrorMessage}
	if outcome.State == sessions.Limit {
		outcome.Limit = settled.Limit
	}
	recordErr := r.recordOutcomeLocked(outcome)
	syncErr := r.endOperationLocked()
	if err := cmp.Or(r.saveErr, recordErr, syncErr); err != nil {
		settled.Error = err.Error()
		markFailed(&settled, err)
	}
	r.sink.Emit(settled)
}

// unseenTextLocked returns the whole text of the answer, if that is not just the run's last reply:
// the reply continues or confirms an earlier one, or the run only checked it. Otherwise it returns "".
func (r *run) unseenTextLocked() string {
	if r.lastReply != nil && !r.reviewer.unattended {
		return ""
	}
	whole := sessions.WholeReply(r.session, r.session.Leaf())
	if whole == nil || r.lastReply != nil && whole.Text() == r.lastReply.Text() {
		return ""
	}
	return whole.Text()
}

var errSpentOnSummary = errors.New("--max-cost was spent on a summary that failed, so the run got no further")

// outcomeLocked works out how the run ended. Where several reasons apply, the first case below wins.
func (r *run) outcomeLocked() protocol.AgentSettled {
	limit := r.stoppedBy
	interruptedBy := limitThatEnded(r.ctx)
	// If no work is left, the limit only cut short a compaction after the answer.
	if interruptedBy != "" && (len(r.queue) > 0 || r.next == needsCheck || r.lastRunLocked().AwaitsModel) {
		limit = interruptedBy
	}
	if limit != "" && r.budget.spent() == TotalCostLimit {
		limit = TotalCostLimit // whichever limit came first, running again would not help
	}
	settled := protocol.AgentSettled{
		Outcome:         string(sessions.Done),
		PromptIDs:       append([]json.RawMessage{}, r.commandIDs...),
		Cost:            r.budget.cost,
		UnpricedReplies: r.budget.unpricedReplies,
		Limit:           string(limit),
		Text:            r.unseenTextLocked(),
	}
	switch {
	case r.saveErr != nil:
		markFailed(&settled, r.saveErr)
	case context.Cause(r.ctx) == context.Canceled:
		settled.Outcome = string(sessions.Aborted)
		settled.Aborted = true
	case interruptedBy == "" && (r.ctx.Err() != nil || r.failure != nil):
		markFailed(&settled, cmp.Or(context.Cause(r.ctx), r.failure))
	case r.verdict.failure != nil:
		markFailed(&settled, r.maskError(r.verdict.failure))
	case limit == CostLimit && r.budget.turns == 0 && r.compactionErr != nil:
		markFailed(&settled, errSpentOnSummary)
	case limit != "":
		settled.Outcome = string(sessions.Limit)
	case r.config.Unattended && r.workspace.Site.Failure() != nil: // nobody has seen its calls fail
		markFailed(&settled, r.maskError(r.workspace.Site.Failure()))
	case r.verdict.result == nil && r.lastReply != nil && r.lastReply.StopReason == loop.StopLength:
		markFailed(&settled, errors.New(sessions.CutOff))
	default:
		settled.Result = r.verdict.result
	}
	return settled
}

func markFailed(settled *protocol.AgentSettled, why error) {
	refusal, fromProvider := errors.AsType[*loop.ProviderError](why)
	settled.Outcome = string(sessions.Failed)
	settled.ErrorMessage = why.Error()
	settled.Retryable = new(fromProvider && refusal.Retryable)
	settled.Result = nil
}

// recordOutcomeLocked adds an entry that says how the run ended, unless the session already shows that.
func (a *Agent) recordOutcomeLocked(outcome sessions.Outcome) error {
	if outcome.State == sessions.Done {
		return nil
	}
	shown := a.lastRunLocked()
	isShown := shown.State == outcome.State && shown.Limit == outcome.Limit
	abortedAfterTheAnswer := outcome.State == sessions.Aborted && shown.State == sessions.Done
	if isShown || abortedAfterTheAnswer {
		return nil
	}
	return a.recordLocked(sessions.TypeOutcome, outcome)
}

// RecordRefusal records why a run could not start, if the session would otherwise be listed as
// interrupted. How an earlier run ended stays as it is, and a session with no file gets none.
func (a *Agent) RecordRefusal(why error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	hasNoOutcome := len(a.history.Messages) == 0 || a.lastRunLocked().State == sessions.Interrupted
	if a.operation == nil && hasNoOutcome && fsutil.Exists(a.session.Path()) {
		a.noteError(a.recordLocked(sessions.TypeOutcome, sessions.Outcome{State: sessions.Failed, ErrorMessage: why.Error()}))
	}
}
