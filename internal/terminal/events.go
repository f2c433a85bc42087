package terminal

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"tau/internal/protocol"
	"tau/internal/terminal/render"
	"tau/internal/text/format"
	"tau/loop"
)

// isRedundant reports whether a record only repeats what others say. These can be large, so they are not decoded.
func isRedundant(record protocol.Incoming) bool {
	redundant := []protocol.Record{protocol.AgentEnd{}, protocol.MessageStart{}, protocol.ToolExecutionEnd{}}
	return slices.ContainsFunc(redundant, record.Is)
}

// handleRecord applies one response or event from the agent.
func (a *app) handleRecord(record protocol.Incoming) {
	if isRedundant(record) {
		return
	}
	decoded, err := record.Decode()
	if err != nil {
		a.transcript.fail("Cannot read a record from the agent: " + err.Error())
		return
	}
	switch e := decoded.(type) {
	case *protocol.Response:
		delivered := a.client.Deliver(e)
		if !delivered && !e.Success {
			a.transcript.fail(e.Error)
		}
	case *protocol.AgentStart:
		a.status.startClock()
		a.status.running = true
		a.transcript.lastFailure = ""
	case *protocol.AgentSettled:
		a.settled(e)
	case *protocol.TurnStart:
		a.status.activity = "Working"
	case *protocol.TurnEnd:
		a.workspace.filesChanged()
		ask(a.ui, protocol.GetSessionStats{}, a.setStats)
	case *protocol.MessageUpdate:
		a.messageUpdate(e.Delta)
	case *protocol.MessageEnd:
		a.transcript.message(e.Message)
		a.models.suggestLogin(e.Message)
	case *protocol.ToolExecutionStart:
		a.status.activity = "Working"
		a.transcript.progress(e.ToolCallID, nil)
	case *protocol.ToolExecutionUpdate:
		a.transcript.progress(e.ToolCallID, e.PartialResult.Content)
	case *protocol.BashExecutionUpdate:
		a.transcript.shellOutput(e.Delta)
	case *protocol.QueueUpdate:
		a.status.queues = protocol.Queues(*e)
	case *protocol.AutoRetryStart:
		a.retrying(*e)
	case *protocol.SummarizationRetryScheduled:
		a.retrying(protocol.AutoRetryStart(*e))
	case *protocol.CompactionStart:
		a.status.startClock()
		a.status.compacting = true
	case *protocol.CompactionEnd:
		a.compacted(e)
	case *protocol.SessionInfoChanged, *protocol.ThinkingLevelChanged:
		a.refresh()
	case *protocol.ModeChanged:
		a.status.Mode = e.Mode
		a.transcript.afterHistory(func() { a.transcript.note(describeMode(e.Mode)) })
	case *protocol.UIRequest:
		a.extensions.handle(e)
	case *protocol.UICancel:
		a.dialogs.withdraw(string(e.ID))
	case *protocol.ExtensionError:
		a.transcript.afterHistory(func() { a.transcript.fail(a.workspace.shortPath(e.ExtensionPath) + ": " + e.Error) })
	case *protocol.Warning:
		a.transcript.warnAfterHistory(e.Message)
	}
}

func (a *app) messageUpdate(delta protocol.Delta) {
	switch delta.Type {
	case loop.TextDelta:
		a.status.activity = "Writing"
		a.transcript.delta(loop.BlockText, delta.ContentIndex, delta.Text)
	case loop.ThinkingDelta:
		a.status.activity = "Thinking"
		a.transcript.delta(loop.BlockThinking, delta.ContentIndex, delta.Text)
	case loop.ToolCallStart:
		a.status.activity = "Preparing " + delta.ToolName
		a.transcript.drafts[delta.ContentIndex] = &render.Draft{Name: delta.ToolName, Cwd: a.workspace.cwd}
	case loop.ToolCallDelta:
		if draft := a.transcript.drafts[delta.ContentIndex]; draft != nil {
			draft.Add(delta.Text)
		}
	}
}

func (a *app) retrying(e protocol.AutoRetryStart) {
	delay := format.Duration(time.Duration(e.DelayMs) * time.Millisecond)
	a.transcript.warn(fmt.Sprintf("Retry %d of %d in %s", e.Attempt, e.MaxAttempts, delay))
	a.status.activity = "Waiting to retry"
}

func (a *app) compacted(e *protocol.CompactionEnd) {
	a.status.compacting = false
	switch {
	case e.Result != nil:
		a.transcript.note(e.Result.Report())
	case e.Reason == "manual": // the response to /compact has the error
	case e.Aborted:
		a.transcript.note("Compaction stopped.")
	default:
		a.transcript.fail(e.ErrorMessage)
	}
	ask(a.ui, protocol.GetSessionStats{}, a.setStats)
}

// longRun is how long a run must take before its end rings the bell.
const longRun = 10 * time.Second

// settled reports how a run ended.
func (a *app) settled(e *protocol.AgentSettled) {
	a.status.running = false
	a.transcript.settle()
	switch {
	case e.Error != "":
		a.transcript.fail(e.Error)
		a.unsaved = errors.New(e.Error)
	case e.ErrorMessage != "" && e.ErrorMessage != a.transcript.lastFailure: // usually the failed reply has shown it already
		a.transcript.fail(e.ErrorMessage)
	case e.Limit != "":
		a.transcript.warn("Stopped at the limit: " + e.Limit)
	case e.Aborted:
		a.transcript.note("Stopped.")
	}
	if !e.Aborted && time.Since(a.status.since) >= longRun {
		a.console.ring()
	}
	a.workspace.filesChanged()
	a.refreshThen(func() {
		if a.console.term.Dumb() { // it has no footer
			a.transcript.print(a.status.modelRow())
		}
	})
}
