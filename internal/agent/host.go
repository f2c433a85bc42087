package agent

import (
	"context"
	"encoding/json"

	"tau/loop"
)

// A Host is the world around an agent.
type Host interface {
	Audience
	ToolSource
	Hooks
}

// An Audience hears what an agent does.
type Audience interface {
	// Emit is called with the agent's lock held: it must not block or call back.
	Emit(Event)
	// WaitForRoom is called without the lock. It returns once the events so far
	// are few enough to add more, or ctx ends.
	WaitForRoom(ctx context.Context)
}

// A ToolSource adds tools to the built-in ones.
type ToolSource interface {
	// WaitForStart is called without the lock. It returns once Tools and the
	// hooks are complete, or ctx ends.
	WaitForStart(ctx context.Context)
	// Tools is called with the agent's lock held: it must not block or call back.
	Tools() []loop.Tool
	// Instructions returns what to add to the system prompt for the tools on offer.
	Instructions(offered []loop.Tool) string
}

// Hooks step into a run. They are called without the lock, may call the agent,
// and must return soon after ctx ends.
type Hooks interface {
	// BeforeAgentStart may replace a run's system prompt and add messages to its first turn.
	BeforeAgentStart(ctx context.Context, prompt, system string) (newSystem string, added []*loop.Message)
	// Context may change the messages of one request.
	Context(ctx context.Context, messages []*loop.Message) []*loop.Message
	// ToolCall is the last step before a tool runs. It may change the arguments or refuse.
	ToolCall(ctx context.Context, call loop.ToolCall) (arguments json.RawMessage, refusal error)
	// ToolResult may change what a tool gave back.
	ToolResult(ctx context.Context, call loop.ToolCall, result loop.ToolResult) loop.ToolResult
	// BeforeCompact may cancel a compaction or write its summary.
	BeforeCompact(ctx context.Context, plan *CompactionPlan) CompactionChoice
}
