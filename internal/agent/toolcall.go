package agent

import (
	"context"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"tau/internal/changes/track"
	"tau/internal/schema"
	"tau/internal/text/rawjson"
	"tau/loop"
)

// callTool takes one call of the model's from its arguments to its result. Before this,
// the loop has refused calls that are malformed; after it, [run.record] saves the result.
// Calls of read-only tools may be in here at the same time.
func (r *run) callTool(ctx context.Context, tool ToolInfo, call loop.ToolCall) loop.ToolResult {
	// Guard, and approve. Only the guard changes the arguments, so what was approved is what runs.
	call, err := r.guard(ctx, tool, call)
	if err == nil {
		err = r.approve(ctx, tool, call)
	}
	if err != nil {
		return r.maskFinalResult(loop.ErrorResult(err))
	}

	// Look at the files, run the tool, and look again before any hook gets a turn.
	lookAgain := r.lookBefore(ctx, tool, call)
	result := r.runTool(ctx, tool, call)
	lookAgain()
	r.slow.note(tool, result)
	switch isFileTool := tool.Builtin && tool.Name != "bash"; {
	case isFileTool && !result.IsError:
		r.addNestedInstructions(ctx, call, &result)
	case !isFileTool && !tool.ReadOnly: // a command such as git checkout can bring new context files
		clear(r.history.searched) // this needs no lock, since such a call runs alone
	}

	// The result hook sees masked text. What it returns may have a secret of its own.
	result = r.maskFinalResult(result)
	if hooked := r.hooks.ToolResult(ctx, call, result); !reflect.DeepEqual(hooked, result) {
		result = r.maskFinalResult(hooked)
	}
	if r.tracker != nil {
		r.tracker.MarkResult(call, &result)
	}
	return result
}

// guard returns the call as it is to run, which a hook may have changed, or the reason why it must not run.
func (r *run) guard(ctx context.Context, tool ToolInfo, call loop.ToolCall) (_ loop.ToolCall, err error) {
	if r.slow.inThisTurn {
		return call, errAfterSlowCommand
	}
	call.Arguments, err = r.restoreArguments(tool, call.Arguments)
	if err != nil {
		return call, err
	}
	call.Arguments, err = r.hooks.ToolCall(ctx, call)
	if err != nil {
		return call, err
	}
	return call, r.checkMarker(ctx, tool, call)
}

// restoreArguments makes the arguments of a call fit the tool's own schema, where the model was given
// another or sent JSON in a string. Tools check their own arguments, but those that tau has had a hand
// in it checks too. The built-in tools have plain schemas, and decode such strings themselves.
func (r *run) restoreArguments(tool ToolInfo, arguments []byte) ([]byte, error) {
	if tool.Builtin {
		return arguments, nil
	}
	arguments, changed := schema.Restore(tool.Parameters, arguments)
	if !changed && r.dialectOf(r.loop.Request.Model) != schema.Plain {
		return arguments, nil
	}
	full, err := schema.Compile(tool.Parameters)
	if err != nil {
		return arguments, nil // tau cannot enforce this schema, so it is left to the tool
	}
	if problems := full.Validate(arguments); problems != nil {
		return nil, fmt.Errorf("not run: the arguments do not fit the tool's schema:\n%w", problems)
	}
	return arguments, nil
}

// lookBefore has the tracker look at the files, if the call can change any. The function that it
// returns looks again, and records the difference.
func (r *run) lookBefore(ctx context.Context, tool ToolInfo, call loop.ToolCall) (lookAgain func()) {
	if r.tracker == nil || tool.ReadOnly {
		return func() {}
	}
	backToBack := r.followsCall && !r.hooks.InterceptsCalls()
	r.followsCall = true
	return r.tracker.BeforeCall(ctx, call, tool.Builtin, backToBack)
}

// runTool runs a tool with its progress masked, and counts what it has spent toward the run's budget.
// The ledger does not get that cost, because a tau that the tool has started writes its own lines.
func (a *Agent) runTool(ctx context.Context, tool ToolInfo, call loop.ToolCall) loop.ToolResult {
	report := call.Progress
	call.Progress = func(partial loop.ToolResult) {
		report(a.maskResult(partial))
	}
	result, err := tool.Run(ctx, call)
	if err != nil {
		return loop.ErrorResult(err)
	}
	if result.Usage != nil {
		a.mu.Lock()
		a.operation.budget.cost += result.Usage.Cost.Total
		a.mu.Unlock()
	}
	return result
}

// addNestedInstructions appends to a file tool's result the context files of the subfolders that the
// call touched, unless the model can already see them. Putting them in the system prompt would
// invalidate the provider's cache. The history says what the model can see, so a file is added again
// after a compaction, and not after a resume.
func (a *Agent) addNestedInstructions(ctx context.Context, call loop.ToolCall, result *loop.ToolResult) {
	// The search runs where the tools do, so it is not repeated for a folder until a command has run.
	// It leaves out the call's own file, so a call on what may be a context file does not count.
	place := rawjson.StringAt(call.Arguments, "path")
	if slices.Contains([]string{"read", "edit", "write"}, call.Name) && filepath.Ext(place) != ".md" {
		place = filepath.Dir(place)
	}
	a.mu.Lock()
	history := a.history
	wasSearched := history.searched[place]
	history.searched[place] = true
	a.mu.Unlock()
	if wasSearched {
		return
	}
	isNew := func(heading string) bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		hasHeading := func(block loop.Block) bool { return strings.HasPrefix(block.Text, heading) }
		wasAdded := history.instructions[heading] // perhaps to a result that has not been saved yet
		history.instructions[heading] = true
		return !wasAdded && !slices.ContainsFunc(history.Messages, func(m *loop.Message) bool {
			return m.Role == loop.RoleToolResult && slices.ContainsFunc(m.Content, hasHeading)
		})
	}
	for _, text := range a.Workspace().Resources.NestedInstructions(ctx, call, isNew) {
		result.Content = append(result.Content, loop.Text(text))
	}
}

// A Tracker records in the session what runs do to the files. It is called
// without the lock, by one goroutine at a time, and cannot fail a run.
type Tracker interface {
	// StartRun is called before a run's first message is saved.
	StartRun(ctx context.Context, journal track.Journal)
	// BeforeCall looks at the files just before a tool that is not read-only runs, and the
	// function that it returns looks again just after. backToBack says that nothing has been
	// waited for since the previous call, so that the two can share a look.
	BeforeCall(ctx context.Context, call loop.ToolCall, builtin, backToBack bool) (after func())
	// MarkResult is called with the result of any call, just before it is saved. It may be called in parallel.
	MarkResult(call loop.ToolCall, result *loop.ToolResult)
	// EndRun is called when a run is about to end. A queued message may still make it go on.
	EndRun(ctx context.Context)
}

// startTracking gives the run the workspace's tracker, which it keeps through a reload.
func (r *run) startTracking() {
	workspace := r.Workspace()
	if workspace.Tracker == nil {
		return
	}
	if _, err := workspace.Site.Wait(r.ctx); err != nil {
		return // the first turn will report it
	}
	r.tracker = workspace.Tracker
	r.tracker.StartRun(r.ctx, r.Agent)
}
