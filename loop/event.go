package loop

import "encoding/json"

// An Event is something that happened in a run. The loop emits pointers to the
// types below, valid during the call that delivers them. The finished messages
// in them never change, and may be kept.
type Event interface {
	// Type is the event's name in the RPC protocol.
	Type() string
}

// AgentStart opens a run.
type AgentStart struct{}

// AgentEnd closes a run. Messages are those that the run added; once they
// outnumber both the transcript and 1,000, the oldest are left out.
type AgentEnd struct{ Messages []*Message }

// TurnStart opens a turn: one reply and the tool calls in it.
type TurnStart struct{}

// TurnEnd closes a turn.
type TurnEnd struct {
	Message     *Message
	ToolResults []*Message
}

// MessageStart opens a message. A reply is still empty here.
type MessageStart struct{ Message *Message }

// MessageUpdate is one step of a streaming reply.
type MessageUpdate struct{ Delta }

// MessageEnd carries the final form of a message, which is authoritative.
type MessageEnd struct{ Message *Message }

// ToolStart announces a call before its tool runs.
type ToolStart struct {
	ID, Name  string
	Arguments json.RawMessage
}

// ToolUpdate carries a running tool's result so far.
type ToolUpdate struct {
	ToolStart
	Partial ToolResult
}

// ToolEnd closes a call. DurationMs is nil if the tool never ran.
type ToolEnd struct {
	ID, Name   string
	Result     ToolResult
	DurationMs *int
}

func (*AgentStart) Type() string    { return "agent_start" }
func (*AgentEnd) Type() string      { return "agent_end" }
func (*TurnStart) Type() string     { return "turn_start" }
func (*TurnEnd) Type() string       { return "turn_end" }
func (*MessageStart) Type() string  { return "message_start" }
func (*MessageUpdate) Type() string { return "message_update" }
func (*MessageEnd) Type() string    { return "message_end" }
func (*ToolStart) Type() string     { return "tool_execution_start" }
func (*ToolUpdate) Type() string    { return "tool_execution_update" }
func (*ToolEnd) Type() string       { return "tool_execution_end" }
