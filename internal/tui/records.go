package tui

import (
	"fmt"
	"time"

	"tau/internal/rawjson"
	"tau/internal/tui/render"
	"tau/loop"
)

type messageEvent struct{ Message loop.Message }

type updateEvent struct {
	AssistantMessageEvent struct {
		Type            loop.DeltaType
		ContentIndex    int
		Delta, ToolName string
	}
}

type toolEvent struct {
	ToolCallID    string
	PartialResult struct{ Content []loop.Block }
}

type retryEvent struct {
	Attempt, MaxAttempts, DelayMs int
}

type compactionEvent struct {
	Reason, ErrorMessage string
	Aborted              bool
	Result               *struct{ TokensBefore, EstimatedTokensAfter int }
}

type settledEvent struct {
	Aborted bool
	Limit   string
}

type queues struct{ Steering, FollowUp []string }

func (a *app) handleRecord(record []byte) {
	switch rawjson.String(rawjson.Get(record, "type")) {
	case "response":
		decode(a, record, func(r response) {
			if !a.agent.deliver(r) && !r.Success {
				a.transcript.fail(r.Error)
			}
		})
	case "agent_start":
		a.status.begin()
		a.status.running = true
	case "agent_settled":
		decode(a, record, a.settled)
	case "turn_start":
		a.status.doing("Working")
	case "turn_end":
		a.refreshStats()
	case "message_update":
		decode(a, record, a.messageUpdate)
	case "message_end":
		decode(a, record, func(e messageEvent) { a.transcript.message(&e.Message) })
	case "tool_execution_start", "tool_execution_update":
		a.status.doing("Working")
		decode(a, record, func(e toolEvent) { a.transcript.progress(e.ToolCallID, e.PartialResult.Content) })
	case "bash_execution_update":
		decode(a, record, func(e struct{ Delta string }) { a.transcript.shellOutput(e.Delta) })
	case "queue_update":
		decode(a, record, func(q queues) { a.status.queues = q })
	case "auto_retry_start", "summarization_retry_scheduled":
		decode(a, record, a.retrying)
	case "compaction_start":
		a.status.begin()
		a.status.compacting = true
	case "compaction_end":
		decode(a, record, a.compacted)
	case "session_info_changed", "thinking_level_changed":
		a.refresh(nil)
	case "extension_ui_request":
		decode(a, record, a.extensionRequest)
	case "extension_ui_cancel":
		decode(a, record, func(e struct{ ID string }) { a.withdrawDialog(e.ID) })
	case "extension_error":
		decode(a, record, func(e struct{ ExtensionPath, Error string }) {
			a.transcript.fail(a.shortPath(e.ExtensionPath) + ": " + e.Error)
		})
	}
}

func (a *app) messageUpdate(e updateEvent) {
	switch delta := e.AssistantMessageEvent; delta.Type {
	case loop.TextDelta:
		a.status.doing("Writing")
		a.transcript.delta(loop.BlockText, delta.ContentIndex, delta.Delta)
	case loop.ThinkingDelta:
		a.status.doing("Thinking")
		a.transcript.delta(loop.BlockThinking, delta.ContentIndex, delta.Delta)
	case loop.ToolCallStart:
		a.status.doing("Preparing " + delta.ToolName)
	case loop.ToolCallDelta:
		a.status.received += len(delta.Delta)
	}
}

func (a *app) retrying(e retryEvent) {
	delay := render.Duration(time.Duration(e.DelayMs) * time.Millisecond)
	a.transcript.warn(fmt.Sprintf("Retry %d of %d in %s", e.Attempt, e.MaxAttempts, delay))
	a.status.doing("Waiting to retry")
}

func (a *app) compacted(e compactionEvent) {
	a.status.compacting = false
	switch {
	case e.Result != nil:
		a.transcript.note(fmt.Sprintf("Compacted the context from %s tokens to about %s.",
			render.Count(e.Result.TokensBefore), render.Count(e.Result.EstimatedTokensAfter)))
	case e.Reason == "manual": // the response to /compact has the error
	case e.Aborted:
		a.transcript.note("Compaction stopped.")
	default:
		a.transcript.fail(e.ErrorMessage)
	}
	a.refreshStats()
}

func (a *app) settled(e settledEvent) {
	a.status.running = false
	a.transcript.settle()
	switch {
	case e.Limit != "":
		a.transcript.warn("Stopped at the limit: " + e.Limit)
	case e.Aborted:
		a.transcript.note("Stopped.")
	}
	a.menu.forgetFiles()
	a.refresh(func() {
		if a.term.Dumb() { // it has no live row to spare
			a.transcript.print(a.status.line())
		}
	})
}

// refresh asks for what the status line shows, and then calls then, if not nil.
func (a *app) refresh(then func()) {
	ask(a, command{Type: "get_state"}, func(s state) { a.status.state = s })
	a.agent.call(command{Type: "get_session_stats"}, func(r response) {
		if receive(a, r, a.status.setStats); then != nil {
			then()
		}
	})
}

func (a *app) refreshStats() { ask(a, command{Type: "get_session_stats"}, a.status.setStats) }
