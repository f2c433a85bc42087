package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tau/loop"
)

// A ToolInfo is an item of get_tools.
type ToolInfo struct {
	loop.Tool
	Active bool `json:"active"`
}

// Tools returns every tool there is, on or off.
func (a *Agent) Tools() []ToolInfo {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.allTools()
}

// SetTools turns on the named tools and no others, from the next request.
func (a *Agent) SetTools(names []string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	all := a.allTools()
	for _, name := range names {
		if !slices.ContainsFunc(all, func(tool ToolInfo) bool { return tool.Name == name }) {
			return fmt.Errorf(`field "tools" has %.80q, which is no tool; get_tools lists them`, name)
		}
	}
	a.chosen = append([]string{}, names...)
	return nil
}

// allTools lets a later tool replace an earlier one of its name. It needs the lock.
func (a *Agent) allTools() (all []ToolInfo) {
	for i, tool := range slices.Concat(a.builtin, a.host.Tools()) {
		info := ToolInfo{tool, slices.Contains(a.chosen, tool.Name)}
		if a.chosen == nil {
			info.Active = a.workspace.Enabled(tool.Name, i < len(a.builtin))
		}
		all = append(slices.DeleteFunc(all, func(other ToolInfo) bool { return other.Name == tool.Name }), info)
	}
	return all
}

// guardedTools returns the active tools inside the hooks. It needs the lock.
func (a *Agent) guardedTools() (active []loop.Tool) {
	for _, info := range a.allTools() {
		if info.Active {
			active = append(active, a.guard(info.Tool))
		}
	}
	return active
}

func (a *Agent) guard(tool loop.Tool) loop.Tool {
	guarded := tool
	guarded.Run = func(ctx context.Context, call loop.ToolCall) (result loop.ToolResult, err error) {
		if call.Arguments, err = a.host.ToolCall(ctx, call); err != nil {
			return result, err
		}
		if tool.Name == "edit" || tool.Name == "write" {
			// Editors read the old file on tool_execution_start, to show a diff.
			a.host.Flush(ctx)
			time.Sleep(editGap)
		}
		if result, err = tool.Run(ctx, call); err != nil {
			result = loop.ToolResult{Content: []loop.Block{loop.Text(err.Error())}, Details: []byte("{}"), IsError: true}
		}
		return a.host.ToolResult(ctx, call, result), nil
	}
	return guarded
}

const editGap = 3 * time.Millisecond
