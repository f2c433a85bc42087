package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"tau/internal/agent/compact"
	"tau/internal/protocol"
	"tau/internal/text/format"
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
	if a.run != nil && plan().Cut == 0 {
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
			reply, err := a.sendUnlocking(ctx, request, func(loop.Delta) {})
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

// A windowKey names a model as it is configured, so that a reload with another
// address or size starts learning again.
type windowKey struct {
	provider, id, baseURL string
	size                  int
}

const largerWindow = "Raise the server's window (OLLAMA_CONTEXT_LENGTH, or -c for llama-server), " +
	"or choose a model with a larger one"

// windowLocked returns the window of model, with the current compaction settings.
func (a *Agent) windowLocked(model *loop.Model) *compact.Window {
	key := windowKey{model.Provider, model.ID, model.BaseURL, model.ContextWindow}
	w := a.windows[key]
	if w == nil {
		w = &compact.Window{Configured: model.ContextWindow}
		a.windows[key] = w
	}
	w.Settings = a.workspace.Settings.Compaction.For(model.Provider, model.ID)
	return w
}

// withWindow returns model with another size of context window.
func withWindow(model *loop.Model, tokens int) *loop.Model {
	if tokens == model.ContextWindow {
		return model
	}
	changed := *model
	changed.ContextWindow = tokens
	return &changed
}

// askForWindowUnlocking asks a local server for the model's real context window, which it
// may know only once the model is loaded. The prompt may be nil.
func (a *Agent) askForWindowUnlocking(ctx context.Context, prompt *loop.Message) {
	model := a.selected.model
	tokens, _ := compact.Measure(a.history.Messages, a.history.Fresh)
	if prompt != nil {
		tokens += compact.Estimate(prompt)
	}
	a.mu.Unlock()
	prepared := a.config.Models.Prepare(ctx, model, tokens)
	a.mu.Lock()
	if a.selected.model == model {
		a.selected.model = prepared
	}
}

// measureWindowUnlocking finds the size of the window. If no request has gone to the model yet, it
// also measures the system prompt and the tools, so that the history can be checked before the first.
func (r *run) measureWindowUnlocking(prompt *loop.Message) {
	r.askForWindowUnlocking(r.ctx, prompt)
	w := r.windowLocked(r.selected.model)
	if w.Overhead() > 0 || len(r.history.Messages) == 0 {
		return
	}
	if request, err := r.buildRequestUnlocking(); err == nil { // the next turn will report an error
		w.MeasureOverhead(&request)
	}
}

// observeWindowLocked learns about the window from the outcome of a request. It returns err,
// or an overflow if the server silently truncated a request that was clearly too large.
func (r *run) observeWindowLocked(request *loop.Request, reply *loop.Message, err error) error {
	model := request.Model
	w := r.windowLocked(model)
	w.MeasureOverhead(request)
	if overflow := asOverflow(err); overflow != nil && !overflow.Retryable {
		r.learnWindowLocked(model, overflow.Window)
	}
	if err != nil || reply == nil {
		return err
	}
	r.wasTruncated = w.Observe(request, reply)
	if !r.wasTruncated {
		return nil
	}
	kept := reply.Usage.Input + reply.Usage.CacheRead + reply.Usage.CacheWrite
	loss := fmt.Sprintf("%s/%s cut the input to %d tokens without saying so", model.Provider, model.ID, kept)
	if r.isNewLocked("truncation by " + model.ID) {
		r.config.Note(loss + ", and the model saw only a part. " + largerWindow)
	}
	// A server's count can mislead, so the reply is kept unless the request exceeds the configured window too.
	if r.autoCompaction && w.Configured > 0 && compact.Estimate(request.Messages...) > w.Configured {
		return &loop.ProviderError{Message: loss, Overflow: true}
	}
	return nil
}

// learnWindowLocked takes the size that a refusal names, and tells the user if it is smaller than expected.
func (a *Agent) learnWindowLocked(model *loop.Model, tokens int) {
	if a.windowLocked(model).Learn(tokens) {
		a.notef("%s/%s takes only %d tokens, so tau compacts for that; set its contextWindow in models.json",
			model.Provider, model.ID, tokens)
	}
}

// compactIfFullUnlocking compacts if the context leaves too little room. prompt is a message that
// is about to join the context, or nil.
func (r *run) compactIfFullUnlocking(prompt *loop.Message) {
	history := r.history.Context
	model := r.selected.model
	w := r.windowLocked(model)
	justCompacted := history.Fresh > 0 && history.Fresh == len(history.Messages)
	ending := r.ctx.Err() != nil || r.stoppedBy != "" || r.budget.spent() != ""
	if !r.autoCompaction || r.compactionErr != nil || ending || w.Size() == 0 || justCompacted {
		return
	}
	var reason string
	var plan compact.Plan
	switch {
	case r.wasTruncated || w.WasExceeded(history.Messages):
		reason = reasonOverflow
		plan = w.PlanAfterOverflow(history.Messages)
	case w.IsFull(history.Messages, history.Fresh, prompt):
		reason = reasonThreshold
		plan = w.Plan(history.Messages)
	default:
		return
	}
	r.wasTruncated = false
	if w.Room() <= 0 && r.isNewLocked("no room in "+model.ID) {
		r.notef("the window of %s/%s is too small for this work: the system prompt and tools take about %d "+
			"of its %d tokens. %s, or use fewer --tools or context files", model.Provider, model.ID, w.Overhead(), w.Size(), largerWindow)
	}
	if w.Room() <= 0 && w.Truncates {
		return // every turn would be truncated and compacted
	}
	if plan.Cut > 0 && !r.compactUnlocking(plan, reason, false) {
		return
	}
	if w.Truncates { // any other server refuses what is too large, so clipping can wait for that
		r.clipLocked(w.Clip(r.history.Messages))
	}
}

// shrinkAfterOverflowUnlocking reports whether err says that the request was too large, and a
// compaction or clipping has made room to send it again.
func (r *run) shrinkAfterOverflowUnlocking(err error) bool {
	overflow := asOverflow(err)
	if overflow == nil || !r.autoCompaction || r.ctx.Err() != nil {
		return false
	}
	model := r.selected.model
	if overflow.Retryable { // the retries did not help, so the size that it names is believed now
		r.learnWindowLocked(model, overflow.Window)
	}
	w := r.windowLocked(model)
	if w.PlanRecovery(r.history.Messages, r.history.Fresh, r.attempts.overflows).IsEmpty() {
		r.notef("the request does not fit the window of %s/%s: the messages take about %d tokens, "+
			"and the system prompt and tools %d. %s, or send a shorter prompt",
			model.Provider, model.ID, w.ServerTokens(compact.Estimate(r.history.Messages...)), w.Overhead(), largerWindow)
		if r.attempts.overflows > 0 {
			r.compactionErr = errors.New("the context is still too large after a compaction; " +
				"start a new session or use a model with a larger window")
			r.sink.Emit(protocol.CompactionEnd{Reason: reasonOverflow, ErrorMessage: r.compactionErr.Error()})
		}
		return false
	}
	r.stopIfUnsavedLocked(r.dropFailedReplyLocked())
	plan := w.PlanRecovery(r.history.Messages, r.history.Fresh, r.attempts.overflows) // without that reply
	r.attempts.overflows++
	if plan.Cut == 0 {
		r.clipLocked(plan.Clippings)
		return !plan.IsEmpty()
	}
	if !r.compactUnlocking(plan, reasonOverflow, true) {
		return false
	}
	r.clipLocked(w.Clip(r.history.Messages))
	return true
}

// asOverflow returns err if it says that a request was too large, and otherwise nil.
func asOverflow(err error) *loop.ProviderError {
	failure, ok := errors.AsType[*loop.ProviderError](err)
	if !ok || !failure.Overflow {
		return nil
	}
	return failure
}

// clipLocked saves clippings as edits of the context. The file keeps the whole messages.
func (r *run) clipLocked(clippings []compact.Clipping) {
	if len(clippings) == 0 {
		return
	}
	var edits []*session.Entry
	for _, clipping := range clippings {
		edits = append(edits, &session.Entry{Type: session.TypeContextEdit, TargetID: r.history.EntryIDs[clipping.Index], Content: clipping.Content})
	}
	if err := r.appendAndRebuildLocked(edits...); err != nil {
		r.stopIfUnsavedLocked(err)
		return
	}
	for _, edit := range edits {
		r.emitEntryLocked(edit)
	}
	r.notef("the last turn does not fit the window, so the model sees %s clipped; the session keeps all",
		format.Counted(len(clippings), "message", "messages"))
}
