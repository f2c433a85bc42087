package agent

import (
	"context"
	"errors"
	"math"
	"time"

	"tau/loop"
)

// SetAutoRetry turns retries on or off, for this process only.
func (a *Agent) SetAutoRetry(enabled bool) { a.locked(func() { a.autoRetry = enabled }) }

// AbortRetry gives up on a retry that is being waited for. It calls done under
// the lock, before the run goes on to settle.
func (a *Agent) AbortRetry(done func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.running() && a.operation.run.next != nil {
		r := a.operation.run
		if r.next = nil; r.stopRetry != nil {
			r.stopRetry()
		}
		r.endRetries("the retry was cancelled")
	}
	done()
}

// planRetry returns the retry that should follow a failure, given how many came
// before it, or nil. It needs the lock.
func (a *Agent) planRetry(ctx context.Context, err error, retries int) *retryStart {
	policy := a.workspace.Settings.Retry
	failure, ok := errors.AsType[*loop.ProviderError](err)
	if !ok || !failure.Retryable || !a.autoRetry || retries >= policy.MaxRetries || ctx.Err() != nil {
		return nil
	}
	delayMs := int64(min(math.Ldexp(float64(policy.BaseDelayMs), retries), float64(policy.MaxAgentDelayMs)))
	if failure.RetryAfter > 0 {
		delayMs = failure.RetryAfter.Milliseconds()
		if longest := policy.Provider.MaxRetryDelayMs; longest > 0 && delayMs > int64(longest) {
			return nil // asking sooner than we were told to would only fail again
		}
	}
	return &retryStart{Attempt: retries + 1, MaxAttempts: policy.MaxRetries, DelayMs: delayMs, ErrorMessage: failure.Message}
}

// waitToRetry reports whether the failed pass is to be tried again, once it is time.
func (r *run) waitToRetry() bool {
	ctx, stop := context.WithCancel(r.ctx)
	defer stop()
	r.mu.Lock()
	defer r.mu.Unlock()
	plan := r.next
	if plan == nil {
		if r.failure != nil {
			r.endRetries(r.failure.Error())
		}
		return false
	}
	r.retries, r.stopRetry = plan.Attempt, stop
	r.host.Emit(plan)
	r.failIfUnsaved(r.dropFailedReply())
	r.mu.Unlock()
	sleep(ctx, plan.DelayMs)
	r.mu.Lock()
	r.next, r.stopRetry = nil, nil
	return ctx.Err() == nil
}

// endRetries closes a series of retries, if one is open. It needs the lock.
func (r *run) endRetries(finalError string) {
	if r.retries > 0 {
		r.host.Emit(&retryEnd{Success: finalError == "", Attempt: r.retries, FinalError: finalError})
		r.retries = 0
	}
}

// askWithRetries returns a way to ask for a summary under the retry policy.
func (a *Agent) askWithRetries(attempt *summaryRetryStart) func(context.Context, *loop.Request) (*loop.Message, error) {
	return func(ctx context.Context, request *loop.Request) (*loop.Message, error) {
		a.locked(func() { request.ThinkingLevel = request.Model.ClampThinking(a.thinking) })
		for retries := 0; ; retries++ {
			reply, err := a.provider().Stream(ctx, request, func(loop.Delta) {})
			var plan *retryStart
			if a.locked(func() { plan = a.planRetry(ctx, err, retries) }); plan == nil {
				if retries > 0 {
					a.emit(&summaryRetryFinished{})
				}
				return reply, err
			}
			a.emit((*summaryRetryScheduled)(plan))
			if sleep(ctx, plan.DelayMs); ctx.Err() != nil {
				a.emit(&summaryRetryFinished{})
				return nil, ctx.Err()
			}
			a.emit(attempt)
		}
	}
}

func sleep(ctx context.Context, milliseconds int64) {
	select {
	case <-time.After(time.Duration(milliseconds) * time.Millisecond):
	case <-ctx.Done():
	}
}
