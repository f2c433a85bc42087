package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"tau/internal/agent/compact"
	"tau/internal/protocol"
	"tau/jsonl/session"
	"tau/loop"
)

// The reasons for a compaction, by their names in the protocol.
const (
	reasonManual    = "manual"    // a client asked
	reasonThreshold = "threshold" // the context leaves too little room
	reasonOverflow  = "overflow"  // the server could not take the whole request
)

var (
	errCompactionAborted = errors.New("the compaction was aborted")
	errNothingToCompact  = errors.New("nothing to compact: no message is old enough")
)

// SetAutoCompaction turns automatic compaction on or off, for this process only.
func (a *Agent) SetAutoCompaction(enabled bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.autoCompaction = enabled
}

// Compact aborts any run and starts a compaction, or returns why it cannot. It calls
// done under the lock, after the compaction_end event.
func (a *Agent) Compact(instructions string, done func(*protocol.Compaction, error)) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	plan := func() compact.Plan { return a.windowLocked(a.selected.model).Plan(a.history.Messages) }
	if a.runLocked() != nil && plan().Cut == 0 {
		return errNothingToCompact // do not abort the run for nothing
	}
	if err := a.stopForSummaryUnlocking(true); err != nil {
		return err
	}
	a.sink.Emit(protocol.CompactionStart{Reason: reasonManual})
	planned := plan()
	finishUnlocking := func() {
		result, err := a.summarizeUnlocking(planned, reasonManual, a.Mask(instructions))
		a.sink.Emit(compactionEnd(reasonManual, result, err, false))
		done(result, err)
	}
	if planned.Cut == 0 {
		finishUnlocking() // it fails at once, so that no later command finds the agent busy
	} else {
		a.startSummaryLocked(finishUnlocking)
	}
	return nil
}

// compactUnlocking carries out a compaction during a run, and reports whether it succeeded.
func (r *run) compactUnlocking(plan compact.Plan, reason string, willRetry bool) bool {
	r.summarizing = true
	r.sink.Emit(protocol.CompactionStart{Reason: reason})
	result, err := r.summarizeUnlocking(plan, reason, "")
	r.summarizing = false
	r.compactionErr = err
	r.sink.Emit(compactionEnd(reason, result, err, willRetry))
	r.readInboxLocked() // a summary takes long, and this may be the run's last chance to look
	return err == nil
}

func compactionEnd(reason string, result *protocol.Compaction, err error, willRetry bool) protocol.CompactionEnd {
	switch err {
	case nil:
		return protocol.CompactionEnd{Reason: reason, Result: result, WillRetry: willRetry}
	case errCompactionAborted, TimeLimit:
		return protocol.CompactionEnd{Reason: reason, Aborted: true}
	}
	return protocol.CompactionEnd{Reason: reason, ErrorMessage: "compaction failed: " + err.Error()}
}

// summarizeUnlocking has a hook or the model summarize the messages before the plan's cut, and
// saves the summary unless writing it failed or was aborted.
func (a *Agent) summarizeUnlocking(plan compact.Plan, reason, instructions string) (*protocol.Compaction, error) {
	if plan.Cut == 0 {
		return nil, errNothingToCompact
	}
	ctx := a.operation.ctx
	entry := &session.Entry{Type: session.TypeCompaction, FirstKeptEntryID: a.history.EntryIDs[plan.Cut]}
	entry.TokensBefore, _ = compact.Measure(a.history.Messages, a.history.Fresh)
	params := protocol.CompactParams{
		Reason:             reason,
		Messages:           slices.Clip(a.history.Messages[:plan.Cut]),
		FirstKeptEntryID:   entry.FirstKeptEntryID,
		TokensBefore:       entry.TokensBefore,
		CustomInstructions: instructions,
	}
	model := withWindow(a.selected.model, plan.SummaryWindow)
	promptBytes := a.windowLocked(a.selected.model).PromptBytes()

	a.mu.Unlock()
	choice := a.hooks.BeforeCompact(ctx, params)
	entry.Summary = choice.Summary
	entry.FromHook = choice.Summary != ""
	var summary compact.Summary
	var err error
	if !choice.Cancel && !entry.FromHook {
		ask := a.summaryAsker(protocol.SummarizationRetryAttemptStart{Source: "compaction", Reason: reason})
		summary, err = compact.SummarizeContext(ctx, ask, model, params.Messages, instructions, promptBytes)
		setSummary(entry, summary)
	}
	a.mu.Lock()

	switch {
	case choice.Cancel || context.Cause(ctx) == context.Canceled:
		err = errCompactionAborted
	case err != nil && limitThatEnded(ctx) != "" && summary.Covered > 0:
		// Keep the part that has been paid for, so that the next run gets further.
		entry.FirstKeptEntryID = a.history.EntryIDs[summary.Covered]
		err = nil
	case err != nil:
		err = cmp.Or(context.Cause(ctx), err)
	}
	if err != nil {
		a.recordUnusedCostLocked(entry.Usage)
		return nil, err
	}
	if err := a.appendAndRebuildLocked(entry); err != nil {
		return nil, err
	}
	return &protocol.Compaction{
		Summary:              entry.Summary,
		FirstKeptEntryID:     entry.FirstKeptEntryID,
		TokensBefore:         entry.TokensBefore,
		EstimatedTokensAfter: compact.Estimate(a.history.Messages...),
		Usage:                entry.Usage,
		Details:              entry.Details,
	}, nil
}

func setSummary(entry *session.Entry, summary compact.Summary) {
	entry.Summary = summary.Text
	entry.Usage = &summary.Usage
	entry.Details, _ = json.Marshal(summary.Files) // lists of strings always encode
}

// summaryAsker returns the function through which the current operation asks for a summary, within
// its budget and with retries. It emits attemptStart before each retry. The cost of a failed request
// is recorded here, and that of any other is saved with the summary.
func (a *Agent) summaryAsker(attemptStart protocol.SummarizationRetryAttemptStart) compact.Ask {
	return func(ctx context.Context, request *loop.Request) (*loop.Message, error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		request.ThinkingLevel = request.Model.ClampThinking(cmp.Or(request.ThinkingLevel, a.selected.thinking))
		var tried attempts
		for {
			a.operation.stopIfSpentLocked()
			a.mu.Unlock()
			reply, err := a.send(ctx, request, func(loop.Delta) {})
			a.mu.Lock()
			if err != nil && reply != nil {
				a.recordUnusedCostLocked(reply.Usage)
				reply = nil
			}
			retry := a.nextRetryLocked(ctx, &tried, err)
			if retry == nil {
				if tried.retries > 0 {
					a.sink.Emit(protocol.SummarizationRetryFinished{})
				}
				return reply, err
			}
			a.sink.Emit(protocol.SummarizationRetryScheduled(*retry))
			if a.sleepUnlocking(ctx, retry) {
				a.sink.Emit(attemptStart)
			}
		}
	}
}

// recordUnusedCostLocked records what was paid for a summary that is not saved,
// so that it counts in the session's totals.
func (a *Agent) recordUnusedCostLocked(usage *loop.Usage) {
	if usage == nil || *usage == (loop.Usage{}) {
		return
	}
	model := a.selected.model
	entry := &session.Entry{Type: session.TypeUsage, Kind: "failed_summary", Provider: model.Provider, Model: model.ID, Usage: usage}
	a.noteError(a.appendLocked(entry))
}
