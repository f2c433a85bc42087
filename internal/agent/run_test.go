package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tau/internal/protocol"
	"tau/internal/schema"
	"tau/internal/sessions"
	"tau/loop"
	"tau/test/assert"
)

var (
	flaky    = refuse(loop.ProviderError{Message: "flaky", Retryable: true})
	tooLarge = refuse(loop.ProviderError{Message: "too large", Overflow: true})
)

func TestARunTakesTurnsUntilTheModelIsDone(t *testing.T) {
	h := start(t, nil, call("echo", `{"a":1}`), say("Done"))
	settled := h.ask("Go")
	assert.Same(t, settled.Outcome, "done")
	assert.Same(t, settled.Cost, 0.5)
	assert.Same(t, h.texts(), []string{"Go", "", `{"a":1}`, "Done"})
	assert.Same(t, h.outline(), "agent_start agent_end agent_settled")
}

func TestARetryDropsTheFailedReplyAndIsNoTurn(t *testing.T) {
	h := start(t, func(c *Config, _ *Workspace) { c.Limits.MaxTurns = 1 }, flaky, say("Done"))
	assert.Same(t, h.ask("Go").Outcome, "done")
	assert.Same(t, h.texts(), []string{"Go", "Done"})
	assert.Same(t, h.outline(), "agent_start agent_end auto_retry_start agent_start auto_retry_end agent_end agent_settled")
}

func TestRetriesRunOut(t *testing.T) {
	h := start(t, nil, flaky, flaky, flaky, flaky)
	settled := h.ask("Go")
	assert.Same(t, settled.Outcome+": "+settled.ErrorMessage, "failed: flaky")
	assert.Same(t, *settled.Retryable, true)
	assert.Same(t, len(h.requests), 4)
}

func TestAGoodReplyResetsTheRetries(t *testing.T) {
	h := start(t, nil, flaky, flaky, flaky, call("echo", "{}"), flaky, flaky, flaky, say("Done"))
	assert.Same(t, h.ask("Go").Outcome, "done")
}

func TestAbortRetryEndsTheWait(t *testing.T) {
	h := start(t, nil, refuse(loop.ProviderError{Message: "later", Retryable: true, RetryAfter: time.Minute}))
	h.submit(Input{Start: true, Message: loop.UserMessage("Go")})
	assert.Eventually(t, "the wait starts", func() bool { return strings.Contains(h.outline(), "auto_retry_start") })
	h.AbortRetry(func() {})
	assert.Same(t, (<-h.settled).ErrorMessage, "later")
}

func TestAHookCanRefuseTheRequest(t *testing.T) {
	h := start(t, nil)
	h.refusal = errors.New("not like this")
	assert.Same(t, h.ask("Go").Outcome, "failed")
	assert.Same(t, h.texts(), []string{"Go", "not like this"})
}

func TestQueuedMessagesAreDeliveredInTheSameRun(t *testing.T) {
	var h *harness
	queueing := func(ctx context.Context, request *loop.Request) (*loop.Message, error) {
		h.submit(Input{Queue: sessions.FollowUp, Message: loop.UserMessage("Afterwards")})
		h.submit(Input{Queue: sessions.Steer, Message: loop.UserMessage("Now")})
		return call("echo", "{}")(ctx, request)
	}
	h = start(t, nil, queueing, say("One"), say("Two"))
	h.ask("Go")
	assert.Same(t, h.texts(), []string{"Go", "", "{}", "Now", "One", "Afterwards", "Two"})
}

func TestAnAbortInAToolEndsInAReplyThatSaysSo(t *testing.T) {
	h := start(t, nil, call("echo", "{}", "echo", "{}"))
	h.onToolResult = func(result loop.ToolResult) loop.ToolResult {
		h.Interrupt()
		return result
	}
	assert.Same(t, h.ask("Go").Outcome, "aborted")
	assert.Same(t, h.texts()[2:], []string{"{}", "not run: the run was aborted", "The run was aborted"})
}

func TestALimitStopsARunThatCanBeResumed(t *testing.T) {
	h := start(t, func(c *Config, _ *Workspace) { c.Limits.MaxCost = 0.5 }, call("echo", "{}"), call("echo", "{}"), say("Done"))
	settled := h.ask("Go")
	assert.Same(t, settled.Outcome+": "+settled.Limit, "limit: max-cost")
	h.submit(Input{Start: true})
	assert.Same(t, (<-h.settled).Outcome, "done")
}

func TestAnInvalidTypedAnswerGoesBackToTheModel(t *testing.T) {
	wanted, err := schema.Compile([]byte(`{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`))
	assert.NoError(t, err)
	h := start(t, nil, say("Seven"), call("answer", `{}`), call("answer", `{"n":7}`))
	h.submit(Input{Start: true, Message: loop.UserMessage("Go"), Schema: wanted})
	assert.Same(t, string((<-h.settled).Result), `{"n":7}`)
	assert.Contains(t, strings.Join(h.texts(), "\n"), "the text is not JSON", "does not fit its schema")
}

func TestAModelThatRepeatsAFailingCallIsWarnedAndThenStopped(t *testing.T) {
	h := start(t, nil, slices.Repeat([]response{call("fail", "{}")}, repeatsToFail)...)
	assert.Contains(t, h.ask("Go").ErrorMessage, "the model is stuck")
	assert.Contains(t, h.texts()[1+2*repeatsToWarn], "Do not repeat it")
}

// summaryWith returns "The summary" as it is saved, with the user's one message.
func summaryWith(prompt string) string {
	return fmt.Sprintf("The summary\n\nThe user's own messages so far, oldest first:\n<user-message bytes=\"%d\">\n%s\n</user-message>", len(prompt), prompt)
}

func TestAnOverflowIsCompactedAndAskedAgain(t *testing.T) {
	h := start(t, nil, say(strings.Repeat("old ", 5000)), tooLarge, say("The summary"), say("Done"))
	h.ask("First")
	assert.Same(t, h.ask("Second").Outcome, "done")
	assert.Same(t, h.texts(), []string{summaryWith("First"), "Second", "Done"})
	assert.Contains(t, h.outline(), "agent_end compaction_start compaction_end agent_start")
}

func TestAnOverflowThatNothingCanShrinkFails(t *testing.T) {
	h := start(t, nil, tooLarge)
	assert.Same(t, h.ask("Go").ErrorMessage, "too large")
}

func TestAFullContextIsCompactedBetweenTurnsWithRetries(t *testing.T) {
	long := `{"text":"` + strings.Repeat("word ", 4000) + `"}`
	small := func(c *Config, _ *Workspace) { c.Model.ContextWindow = 20_000 }
	h := start(t, small, call("echo", long), call("echo", long), flaky, say("The summary"), say("Done"))
	settled := h.ask("Go")
	assert.Same(t, settled.Cost, 1.0)
	assert.Same(t, h.texts(), []string{summaryWith("Go"), "", long, "Done"})
	assert.Same(t, h.outline(), "agent_start compaction_start summarization_retry_scheduled "+
		"summarization_retry_attempt_start summarization_retry_finished compaction_end agent_end agent_settled")
}

func TestAnUnattendedRunWaitsOutABusyProvider(t *testing.T) {
	busy := loop.ProviderError{Message: "busy", Retryable: true, Kind: loop.FailureBusy}
	slow := busy
	slow.RetryAfter = 5 * time.Minute
	for name, c := range map[string]struct {
		failure     loop.ProviderError
		unattended  bool
		retryIsSet  bool
		least, most time.Duration
	}{
		"busy":                 {busy, true, false, 10 * time.Minute, 12 * time.Minute},
		"a long Retry-After":   {slow, true, false, 5 * time.Minute, 12 * time.Minute},
		"a refused connection": {loop.ProviderError{Retryable: true}, true, false, 14 * time.Second, 18 * time.Second},
		"retry is set":         {busy, true, true, 14 * time.Second, 18 * time.Second},
		"somebody is there":    {busy, false, false, 14 * time.Second, 18 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			h := start(t, func(config *Config, w *Workspace) {
				config.Unattended = c.unattended
				w.Settings.Retry.BaseDelayMs = 2000
				w.Settings.Retry.IsSet = c.retryIsSet
			}, slices.Repeat([]response{refuse(c.failure)}, 20)...)
			started := time.Now()
			assert.Same(t, h.ask("Go").Outcome, "failed")
			if waited := time.Since(started); waited < c.least || waited > c.most {
				t.Errorf("%s: the run gave up after %v", name, waited)
			}
		})
	}
}

func TestAnAnswerIsCheckedOnlyWhenNoMessageIsQueued(t *testing.T) {
	var h *harness
	queueing := func(ctx context.Context, request *loop.Request) (*loop.Message, error) {
		h.submit(Input{Queue: sessions.FollowUp, Message: loop.UserMessage("Afterwards")})
		return say("One")(ctx, request)
	}
	h = start(t, nil, queueing, say("Two"))
	var checked []string
	h.onSettle = func(_ context.Context, answer protocol.SettleParams) (*loop.Message, error) {
		checked = append(checked, answer.Text)
		return nil, nil
	}
	assert.Same(t, h.ask("Go").Outcome, "done")
	assert.Same(t, checked, []string{"Two"})
}

func TestAFailedContinuationDoesNotHoldUpTheQueue(t *testing.T) {
	var h *harness
	cutOff := func(context.Context, *loop.Request) (*loop.Message, error) {
		h.submit(Input{Queue: sessions.Steer, Message: loop.UserMessage("Stop")})
		return &loop.Message{Content: []loop.Block{loop.Text("Half")}, StopReason: loop.StopLength}, nil
	}
	h = start(t, func(c *Config, _ *Workspace) { c.Unattended = true }, cutOff, refuse(loop.ProviderError{Message: "no"}), say("Stopped"))
	assert.Same(t, h.ask("Go").Outcome, "done")
	assert.Same(t, h.texts()[3:], []string{"no", "Stop", "Stopped"})
}
