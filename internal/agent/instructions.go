package agent

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/text/rawjson"
	"tau/loop"
)

// addNestedInstructions appends to a file tool's result the context files of the subfolders that the
// call touched, unless the model can already see them. Putting them in the system prompt would
// invalidate the provider's cache. The history says what the model can see, so a file is added again
// after a compaction, and not after a resume.
func (r *run) addNestedInstructions(ctx context.Context, tool ToolInfo, call loop.ToolCall, result *loop.ToolResult) {
	if !tool.Builtin || tool.Name == "bash" || result.IsError {
		return
	}
	a := r.agent
	if !a.isFirstVisit(call) {
		return
	}
	isNew := func(heading string) bool {
		hasHeading := func(block loop.Block) bool { return strings.HasPrefix(block.Text, heading) }
		shows := func(m *loop.Message) bool {
			return m.Role == loop.RoleToolResult && slices.ContainsFunc(m.Content, hasHeading)
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		if slices.Contains(r.headingsThisTurn, heading) || slices.ContainsFunc(a.history.Messages, shows) {
			return false
		}
		r.headingsThisTurn = append(r.headingsThisTurn, heading)
		return true
	}
	for _, text := range a.Workspace().Resources.NestedInstructions(ctx, call, isNew) {
		result.Content = append(result.Content, loop.Text(text))
	}
}

// isFirstVisit reports whether a file tool's call is in a folder that has not been searched for context
// files. The search runs where the tools do, so it would cost every call a second round trip.
func (a *Agent) isFirstVisit(call loop.ToolCall) bool {
	path := rawjson.StringAt(call.Arguments, "path")
	if filepath.Ext(path) == ".md" {
		return true // it may be a context file, which the search leaves out
	}
	if call.Name == "read" || call.Name == "edit" || call.Name == "write" {
		path = filepath.Dir(path)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	seen := a.foldersSeen[path]
	a.foldersSeen[path] = true
	return !seen
}
