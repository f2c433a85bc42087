package agent

import (
	"context"
	"encoding/json"
	"errors"

	"tau/jsonl/session"
	"tau/loop"
)

// This file has the doors through which changes to files are recorded and taken back.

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
	r.tracker = workspace.Tracker
	r.tracker.StartRun(r.ctx, r.agent)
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

// A Stopover is done on the way from one entry to another, such as restoring the
// files. It is called without the lock, while no run can start. An error stops the move.
type Stopover func(from, to string) error

// stopOverAndLock is stopAndLock with a stopover, which may be nil. It returns
// holding the lock, even with an error.
func (a *Agent) stopOverAndLock(scope scope, stopover Stopover, to string) error {
	a.stopAndLock(scope)
	if stopover == nil || a.closed {
		return nil
	}
	from := a.session.Leaf()
	a.operation = &operation{work: newWork()}
	a.mu.Unlock()
	err := stopover(from, to)
	a.mu.Lock()
	slotErr := a.freeSlotLocked()
	return errors.Join(err, slotErr)
}
