package agent

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"tau/internal/models"
	"tau/internal/protocol"
	"tau/jsonl/session"
	"tau/loop"
)

// attempts counts the failures of one request. Every retry of a turn or a summary is counted here.
type attempts struct {
	retries    int       // after errors that may pass
	whileBusy  int       // how many of those were for a busy provider that is being waited out
	busySince  time.Time // of the first such failure
	overflows  int       // after the server refused the request as too large
	abandoned  bool      // a client has given up the retries
	cancelWait func()    // ends the wait before a turn's retry; nil outside that wait
}

// busyPatience is how long an unattended run waits out a busy provider, unless the settings have their own retries.
const busyPatience = 10 * time.Minute

// nextRetryLocked counts a retry after err and returns it, or returns nil if there is to be none.
func (a *Agent) nextRetryLocked(ctx context.Context, tried *attempts, err error) *protocol.AutoRetryStart {
	policy := a.workspace.Settings.Retry
	failure, ok := errors.AsType[*loop.ProviderError](err)
	if !ok || !failure.Retryable || !a.autoRetry || ctx.Err() != nil {
		return nil
	}
	doubled := math.Ldexp(float64(policy.BaseDelayMs), tried.retries)
	delayMs := cmp.Or(failure.RetryAfter.Milliseconds(), int64(min(doubled, float64(policy.MaxAgentDelayMs))))
	maxAttempts := tried.whileBusy + policy.MaxRetries
	longestMs := int64(policy.Provider.MaxRetryDelayMs)

	// A request that is too large for a rate limit needs a compaction, not patience.
	if a.config.Unattended && !policy.IsSet && failure.Kind == loop.FailureBusy && !failure.Overflow {
		if tried.whileBusy == 0 {
			tried.busySince = time.Now()
		}
		longestMs = (busyPatience - time.Since(tried.busySince)).Milliseconds()
		if longestMs <= 0 {
			return nil
		}
		tried.whileBusy++
		maxAttempts = tried.retries + 1 + int(longestMs/int64(policy.MaxAgentDelayMs)) // an estimate
		if tried.whileBusy == policy.MaxRetries+1 || tried.whileBusy == 1 && delayMs > int64(policy.MaxAgentDelayMs) {
			a.notef("the provider is busy, so tau keeps trying for up to %.0f minutes: %s", busyPatience.Minutes(), failure.Message)
		}
	}
	// Asking sooner than the server said would only fail again.
	if tried.retries >= maxAttempts || longestMs > 0 && failure.RetryAfter.Milliseconds() > longestMs {
		return nil
	}
	tried.retries++
	return &protocol.AutoRetryStart{Attempt: tried.retries, MaxAttempts: maxAttempts, DelayMs: delayMs, ErrorMessage: failure.Message}
}

// sleepUnlocking waits for a retry's delay plus jitter, so that agents which failed together do
// not all ask again together. It reports false if ctx has ended.
func (a *Agent) sleepUnlocking(ctx context.Context, retry *protocol.AutoRetryStart) bool {
	a.mu.Unlock()
	defer a.mu.Lock()
	delay := time.Duration(retry.DelayMs) * time.Millisecond
	select {
	case <-time.After(delay + rand.N(max(0, delay)/4+1)):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// recoverUnlocking ends the pass after a failed request, and decides whether the request is to be
// sent again: after a wait, after making room in the context window, or to a fallback model.
func (r *run) recoverUnlocking(err error) {
	askAgain := r.waitToRetryUnlocking(err) || r.shrinkAfterOverflowUnlocking(err) || r.fallBackUnlocking(err)
	r.next = finished
	switch {
	case r.ctx.Err() != nil:
	case askAgain:
		r.next = modelsTurn
		r.failure = nil
	default:
		r.attempts.abandoned = false
		r.budget.turns++ // a request that still fails after its retries counts as one turn
	}
}

// waitToRetryUnlocking ends the pass. If err may pass, it waits and reports true.
func (r *run) waitToRetryUnlocking(err error) bool {
	retry := r.nextRetryLocked(r.ctx, &r.attempts, err)
	r.endPassLocked(retry != nil || r.nextFallbackLocked(err) >= 0)
	if retry == nil {
		r.endRetriesLocked(err.Error())
		return false
	}
	r.sink.Emit(*retry)
	r.stopIfUnsavedLocked(r.dropFailedReplyLocked())

	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	r.attempts.cancelWait = cancel
	waited := r.sleepUnlocking(ctx, retry)
	r.attempts.cancelWait = nil
	return waited && !r.attempts.abandoned
}

// endRetriesLocked emits auto_retry_end, if there were retries. failure is "" if the last one succeeded.
func (r *run) endRetriesLocked(failure string) {
	if r.attempts.retries > 0 {
		r.sink.Emit(protocol.AutoRetryEnd{Success: failure == "", Attempt: r.attempts.retries, FinalError: failure})
		r.attempts.retries = 0
		r.attempts.whileBusy = 0
	}
}

// SetAutoRetry turns retries on or off, for this process only.
func (a *Agent) SetAutoRetry(enabled bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.autoRetry = enabled
}

// AbortRetry gives up the retry that a run is waiting for, if any. It calls done
// under the lock, so before the run settles.
func (a *Agent) AbortRetry(done func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if r := a.run; r != nil && r.attempts.cancelWait != nil {
		r.attempts.cancelWait()
		r.attempts.abandoned = true
		r.endRetriesLocked("the retry was cancelled")
	}
	done()
}

// SetFallbacks sets the models that take over a run, in order, when the one in use cannot go on.
func (a *Agent) SetFallbacks(list []models.Scoped) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.fallbacks = list
}

// nextFallbackLocked returns the index of the model that takes over after err, or -1. That happens
// only if the provider is out of service or of credit. A request that it refuses for what is in it,
// as a content filter does, is not offered to another.
func (r *run) nextFallbackLocked(err error) int {
	failure, ok := errors.AsType[*loop.ProviderError](err)
	isOut := ok && failure.Kind != loop.FailureFilter && (failure.Retryable || failure.Kind == loop.FailureQuota)
	if !isOut || r.attempts.abandoned || r.ctx.Err() != nil {
		return -1
	}
	for i := r.fallbacksUsed; i < len(r.fallbacks); i++ {
		if model := r.fallbacks[i].Model; !r.selected.is(model.Provider, model.ID) {
			return i
		}
	}
	return -1
}

// fallBackUnlocking switches to the next fallback model if err calls for that, and reports whether it has.
// The session's own choice of model stays as it is, so that a run after a kill starts with that again.
func (r *run) fallBackUnlocking(err error) bool {
	if asOverflow(err) != nil && r.compactionErr != nil {
		err = r.compactionErr // the provider may have failed on the summary
	}
	i := r.nextFallbackLocked(err)
	if i < 0 {
		return false
	}
	from := r.selected
	r.selected = from.switchedTo(r.fallbacks[i], r.workspace.Settings)
	to := r.selected.model
	r.notef("%s/%s takes over for the rest of this run, because %s/%s failed: %v", to.Provider, to.ID, from.model.Provider, from.model.ID, err)
	r.stopIfUnsavedLocked(r.dropFailedReplyLocked())
	r.stopIfUnsavedLocked(r.appendLocked(&session.Entry{Type: session.TypeModelChange, Provider: to.Provider, Model: to.ID, Temporary: true}))
	if r.selected.thinking != from.thinking {
		r.sink.Emit(protocol.ThinkingLevelChanged{Level: r.selected.thinking})
	}
	r.beforeFallback = cmp.Or(r.beforeFallback, from)
	r.fallbacksUsed = i + 1
	r.attempts = attempts{}
	r.compactionErr = nil

	r.measureWindowUnlocking(nil) // the new model may have a smaller window
	r.compactIfFullUnlocking(nil)
	return true
}

// leaveFallbackLocked goes back to the model that the run started with, so that the next run
// tries that first. A model that a client has chosen since the switch stays.
func (r *run) leaveFallbackLocked() {
	if r.selected.indexIn(r.fallbacks[:r.fallbacksUsed]) >= 0 {
		r.stopIfUnsavedLocked(r.switchModelLocked(models.Scoped{Model: r.beforeFallback.model, Thinking: r.beforeFallback.thinking}))
	}
}
