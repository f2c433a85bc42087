package agent

import (
	"context"
	"encoding/json"

	"tau/jsonl/session"
	"tau/loop"
)

// This file has the door through which changes to files are recorded.

// A Tracker records in the session what runs do to the files. It is called
// without the lock, by one goroutine at a time, and cannot fail a run.
type Tracker interface {
	// StartRun is called before a run's first message is saved.
	StartRun(ctx context.Context, journal Journal)
	// BeforeCall is called just before a tool that is not read-only runs. What it
	// returns is called after the hooks, with the result that is about to be saved.
	BeforeCall(ctx context.Context, call loop.ToolCall, builtin bool) (after func(*loop.ToolResult))
}

// A Journal is a tracker's way to the session.
type Journal = interface {
	Read(func(*session.Session) error) error
	AppendQuietly(customType string, data json.RawMessage) error
}

// AppendQuietly adds a custom entry, with no event.
func (a *Agent) AppendQuietly(customType string, data json.RawMessage) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.appendLocked(&session.Entry{Type: session.TypeCustom, CustomType: customType, Data: data})
}

// startTracking gives the run its tracker, which it keeps through a reload.
func (r *run) startTracking() {
	workspace := r.agent.Workspace()
	if workspace.Tracker == nil {
		return
	}
	if _, err := workspace.Site.Wait(r.ctx); err != nil {
		return // the first turn will say why
	}
	r.agent.mu.Lock()
	r.tracker = workspace.Tracker
	r.agent.mu.Unlock()
	workspace.Tracker.StartRun(r.ctx, r.agent)
}

// trackedLocked tells the run's tracker of each call of a tool. hook wraps the
// tool in its hooks, which may change the arguments before it and the files after it.
func (a *Agent) trackedLocked(info ToolInfo, hook func(loop.Tool) loop.Tool) loop.Tool {
	r := a.runLocked()
	if r == nil || r.tracker == nil || info.ReadOnly {
		return hook(info.Tool)
	}
	var after func(*loop.ToolResult) // such calls run one at a time
	inner := info.Tool
	inner.Run = func(ctx context.Context, call loop.ToolCall) (loop.ToolResult, error) {
		after = r.tracker.BeforeCall(ctx, call, info.Builtin)
		return info.Run(ctx, call)
	}
	hooked := hook(inner)
	outer := hooked
	outer.Run = func(ctx context.Context, call loop.ToolCall) (loop.ToolResult, error) {
		after = func(*loop.ToolResult) {}
		result, err := hooked.Run(ctx, call)
		after(&result)
		return result, err
	}
	return outer
}
