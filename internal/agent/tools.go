package agent

import (
	"context"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"tau/internal/sessions"
	"tau/internal/text/rawjson"
	"tau/loop"
	"tau/loop/provider"
)

// A ToolInfo is a tool, and whether the model is offered it.
type ToolInfo struct {
	loop.Tool
	Active  bool
	Builtin bool
}

// Tools returns every tool, whether it is on or off.
func (a *Agent) Tools() []ToolInfo {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.toolsLocked()
}

// SetTools turns on the named tools and no others, from the next request.
// It fails only for a name that no tool has.
func (a *Agent) SetTools(names []string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	all := namesOf(a.toolsLocked())
	for _, name := range names {
		if !slices.Contains(all, name) {
			return fmt.Errorf("%.80q, which is no tool", name)
		}
	}
	a.chosenTools = append([]string{}, names...) // never nil, since an empty list is a choice too
	return nil
}

// toolsLocked returns every tool. If two have one name, the later replaces the earlier.
func (a *Agent) toolsLocked() []ToolInfo {
	all := make([]ToolInfo, 0, len(a.workspace.Tools))
	for _, tool := range a.workspace.Tools {
		all = append(all, ToolInfo{Tool: tool, Builtin: true})
	}
	for _, set := range a.hooks.Toolsets() {
		for _, tool := range set.Tools {
			all = slices.DeleteFunc(all, func(earlier ToolInfo) bool { return earlier.Name == tool.Name })
			all = append(all, ToolInfo{Tool: tool})
		}
	}
	names := namesOf(all)
	for i, tool := range all {
		active := a.config.Tools.Enabled(tool.Name, tool.Builtin, a.defaultTools, names)
		if a.chosenTools != nil {
			active = slices.Contains(a.chosenTools, tool.Name)
		} else if r := a.run; r != nil && r.inheritedTools != nil {
			// The list comes from a file, so it can turn any tool off, but only a read-only one on.
			active = slices.Contains(r.inheritedTools, tool.Name) && (active || tool.ReadOnly)
		}
		all[i].Active = active
	}
	return all
}

// namesOf never returns nil, since an empty list of tools is a choice too.
func namesOf(tools []ToolInfo) []string {
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = tool.Name
	}
	return names
}

// activeToolsLocked returns the tools that are on.
func (a *Agent) activeToolsLocked() []ToolInfo {
	return slices.DeleteFunc(a.toolsLocked(), func(tool ToolInfo) bool { return !tool.Active })
}

// planningToolsLocked returns the read-only tools that are on. If bash is on, the built-in search tools
// take its place, unless the user has ruled them out.
func (a *Agent) planningToolsLocked() []ToolInfo {
	all := a.toolsLocked()
	names := namesOf(all)
	hasBash := slices.ContainsFunc(all, func(tool ToolInfo) bool { return tool.Name == "bash" && tool.Active })
	return slices.DeleteFunc(all, func(tool ToolInfo) bool {
		isAllowed := a.chosenTools == nil && a.config.Tools.Enabled(tool.Name, true, names, names)
		standsIn := hasBash && tool.Builtin && tool.Name != "read" && isAllowed
		return !tool.ReadOnly || !tool.Active && !standsIn
	})
}

// offeredToolsLocked returns the tools of the run's next request, whose calls go through [run.callTool].
// The answer tool is the exception: it has no effects, so it needs no hooks, and no flag turns it off.
func (r *run) offeredToolsLocked() []loop.Tool {
	available := r.activeToolsLocked()
	if r.permissions.planning {
		available = r.planningToolsLocked()
	}
	if r.input.Schema != nil {
		available = slices.DeleteFunc(available, func(tool ToolInfo) bool { return tool.Name == sessions.AnswerTool })
		available = append(available, ToolInfo{Tool: answerTool(r.input.Schema)})
	}
	offered := make([]loop.Tool, 0, len(available))
	for _, info := range r.capToolsLocked(available) {
		tool := info.Tool
		if r.input.Schema == nil || tool.Name != sessions.AnswerTool {
			r.maskFields(&tool.Parameters, &tool.Description)
			tool.Run = func(ctx context.Context, call loop.ToolCall) (loop.ToolResult, error) {
				return r.callTool(ctx, info, call), nil
			}
		}
		offered = append(offered, tool)
	}
	return offered
}

// capToolsLocked leaves out the tools that the model has no room for, since a provider refuses the
// whole request over one too many. They go from the end, those of MCP servers first, and never the answer tool.
func (a *Agent) capToolsLocked(tools []ToolInfo) []ToolInfo {
	model := a.selected.modelOrBlank()
	limit := maxTools(model)
	extra := len(tools) - limit
	if extra <= 0 {
		return tools
	}
	var first string // of those that are left out
	for _, prefix := range []string{"mcp__", ""} {
		for i := len(tools) - 1; i >= 0 && len(tools) > limit; i-- {
			if strings.HasPrefix(tools[i].Name, prefix) && tools[i].Name != sessions.AnswerTool {
				first = tools[i].Name
				tools = slices.Delete(tools, i, i+1)
			}
		}
	}
	warning := fmt.Sprintf("%s/%s takes at most %d tools, so %d are left out, from %s on; "+
		`choose with --tools, or with "toolExposure" in mcp.json`, model.Provider, model.ID, limit, extra, first)
	if a.isNewLocked(warning) {
		a.config.Warn(warning)
	}
	return tools
}

// maxTools goes by the model's maker as well as its API, since a gateway passes on the maker's refusal.
func maxTools(model *loop.Model) int {
	configured := rawjson.Int(rawjson.Get(model.Compat, "maxTools"))
	switch {
	case configured > 0:
		return configured
	case model.API == provider.APIAnthropic || strings.Contains(model.ID, "claude"):
		return math.MaxInt
	case model.API == provider.APIGemini || strings.Contains(model.ID, "gemini"):
		return 512
	}
	return 128
}

// instructionsFor returns the part of the system prompt that comes from MCP servers.
// A server's instructions are included only if one of its tools is offered.
func instructionsFor(offered []loop.Tool, sets []Toolset) string {
	isOffered := func(tool loop.Tool) bool {
		return slices.ContainsFunc(offered, func(other loop.Tool) bool { return other.Name == tool.Name })
	}
	var text strings.Builder
	for _, set := range sets {
		if set.Instructions != "" && slices.ContainsFunc(set.Tools, isOffered) {
			body := strings.ReplaceAll(set.Instructions, "</mcp_server", "<\\/mcp_server") // it must not close its own tag
			fmt.Fprintf(&text, "\n\nThe MCP server %s says this about its tools:\n<mcp_server>\n%s\n</mcp_server>", set.Source, body)
		}
	}
	return text.String()
}

// A ToolChoice is what the flags say about tools.
type ToolChoice struct {
	// Listed are the items of --tools, or nil without that flag. A name or a
	// pattern turns on only what it matches; after + or - it adds or removes.
	Listed    []string
	Excluded  []string // names or patterns
	None      bool
	NoBuiltin bool
}

// Enabled says whether a tool starts on. defaults are the built-in tools that are on
// when the flags say nothing, and all has the names of every tool.
func (c ToolChoice) Enabled(name string, builtin bool, defaults, all []string) bool {
	isNamed := func(pattern string) bool { return refersTo(pattern, name, all) }
	isDefault := !c.NoBuiltin && slices.ContainsFunc(defaults, func(d string) bool { return strings.EqualFold(d, name) })
	on := !c.None && (!builtin || isDefault)
	only := slices.DeleteFunc(slices.Clone(c.Listed), isAddOrRemove)
	givenEmpty := c.Listed != nil && len(c.Listed) == 0
	if len(only) > 0 || givenEmpty {
		on = slices.ContainsFunc(only, isNamed)
	}
	for _, item := range c.Listed {
		if isAddOrRemove(item) && isNamed(item[1:]) {
			on = item[0] == '+'
		}
	}
	return on && !slices.ContainsFunc(c.Excluded, isNamed)
}

// IsGiven reports whether the flags say anything about tools.
func (c ToolChoice) IsGiven() bool {
	return c.Listed != nil || len(c.Excluded) > 0 || c.None || c.NoBuiltin
}

// NamesTools reports whether the flags name any tool, whether or not it exists.
func (c ToolChoice) NamesTools() bool { return len(c.Listed)+len(c.Excluded) > 0 }

// Unknown returns the flags' items that match none of the names.
func (c ToolChoice) Unknown(names []string) []string {
	var unknown []string
	for _, item := range slices.Concat(c.Listed, c.Excluded) {
		pattern := strings.TrimLeft(item, "+-")
		if !slices.ContainsFunc(names, func(name string) bool { return refersTo(pattern, name, names) }) {
			unknown = append(unknown, item)
		}
	}
	return unknown
}

func isAddOrRemove(item string) bool { return item[0] == '+' || item[0] == '-' }

// refersTo reports whether a pattern stands for the named tool. If the pattern matches no
// tool exactly, letter case is ignored, because other agents spell a name as "Bash".
func refersTo(pattern, name string, all []string) bool {
	if matches(pattern, name) {
		return true
	}
	return matches(strings.ToLower(pattern), strings.ToLower(name)) &&
		!slices.ContainsFunc(all, func(other string) bool { return matches(pattern, other) })
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // a bad pattern matches nothing, which Unknown reports
	return matched
}
