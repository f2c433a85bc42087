package rpc

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"tau/internal/agent"
	"tau/internal/protocol"
	"tau/internal/text/rawjson"
	"tau/loop"
)

// toolTimeoutFactor is how many hook timeouts a tool or a slash command may be silent for.
const toolTimeoutFactor = 10

// setMCPTools replaces the tools that come from source, an MCP server, and its
// instructions for them.
func (s *Server) setMCPTools(source string, tools []loop.Tool, instructions string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.toolsets[source] = agent.Toolset{Source: source, Tools: tools, Instructions: instructions}
}

// Toolsets returns the tools of each MCP server, and then those of the peers.
// If two peers have a tool of one name, the first keeps it.
func (s *Server) Toolsets() []agent.Toolset {
	s.mu.Lock()
	defer s.mu.Unlock()
	var fromPeers agent.Toolset
	taken := map[string]bool{}
	for _, peer := range s.peers {
		for _, spec := range peer.registered.Tools {
			if !taken[spec.Name] {
				taken[spec.Name] = true
				fromPeers.Tools = append(fromPeers.Tools, peer.tool(spec))
			}
		}
	}
	// Servers start in any order, but the provider's prompt cache needs the same order every time.
	bySource := func(a, b agent.Toolset) int { return strings.Compare(a.Source, b.Source) }
	return append(slices.SortedFunc(maps.Values(s.toolsets), bySource), fromPeers)
}

func (p *peer) tool(spec protocol.ToolSpec) loop.Tool {
	if rawjson.IsNull(spec.Parameters) {
		spec.Parameters = []byte(`{"type":"object","properties":{}}`)
	}
	timeout := toolTimeoutFactor * p.server.HookTimeout
	if spec.TimeoutMs > 0 {
		timeout = time.Duration(spec.TimeoutMs) * time.Millisecond
	}
	run := func(ctx context.Context, call loop.ToolCall) (loop.ToolResult, error) {
		var reply protocol.ToolResult
		var spentSoFar *loop.Usage // it counts if no reply says more, as after an abort
		err := p.ask(ctx, &request{
			method:  protocol.MethodTool,
			params:  wireCall(call),
			result:  &reply,
			timeout: timeout,
			progress: func(partial protocol.ToolResult) {
				spentSoFar = cmp.Or(partial.Usage, spentSoFar)
				call.Progress(overlay(loop.ToolResult{}, partial))
			},
		})
		if err != nil {
			failed := loop.ErrorResult(err)
			failed.Usage = spentSoFar
			return failed, nil
		}
		return overlay(loop.ToolResult{Usage: cmp.Or(reply.Usage, spentSoFar)}, reply), nil
	}
	return loop.Tool{
		Name:        spec.Name,
		Description: spec.Description,
		Parameters:  spec.Parameters,
		ReadOnly:    spec.ReadOnly,
		Run:         run,
	}
}

func wireCall(call loop.ToolCall) protocol.ToolCall {
	return protocol.ToolCall{ToolCallID: call.ID, ToolName: call.Name, Args: call.Arguments}
}
