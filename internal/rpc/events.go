package rpc

import (
	"slices"
	"time"

	"tau/internal/agent"
	"tau/internal/rawjson"
	"tau/loop"
)

func eventNames() []string {
	return []string{
		"agent_start", "agent_end", "agent_settled", "turn_start", "turn_end",
		"message_start", "message_update", "message_end",
		"tool_execution_start", "tool_execution_update", "tool_execution_end",
		"queue_update", "entry_appended", "session_info_changed", "thinking_level_changed",
		"compaction_start", "compaction_end", "auto_retry_start", "auto_retry_end",
		"summarization_retry_scheduled", "summarization_retry_attempt_start", "summarization_retry_finished",
		"bash_execution_update", "extension_error", "extension_ui_cancel",
	}
}

type extensionError struct {
	Path  string `json:"extensionPath"`
	Event string `json:"event"`
	Error string `json:"error"`
}

func (*extensionError) Type() string { return "extension_error" }

// appendEvent writes an event's record. The loop's events are many and large,
// so they are spelled out; the rest carry their own JSON tags.
func appendEvent(dst []byte, event loop.Event) []byte {
	out := rawjson.Builder(dst).Open().String("type", event.Type())
	switch e := event.(type) {
	case *loop.AgentStart, *loop.TurnStart:
	case *agent.AgentEnd:
		out = appendMessages(out.Key("messages"), e.Messages).Bool("willRetry", e.WillRetry)
	case *loop.TurnEnd:
		out = e.Message.AppendJSON(out.Key("message"))
		out = appendMessages(out.Key("toolResults"), e.ToolResults)
	case *loop.MessageStart:
		out = e.Message.AppendJSON(out.Key("message"))
	case *loop.MessageEnd:
		out = e.Message.AppendJSON(out.Key("message"))
	case *loop.MessageUpdate:
		out = appendDelta(out, &e.Delta)
	case *loop.ToolStart:
		out = appendCall(out, e)
	case *loop.ToolUpdate:
		out = appendResult(appendCall(out, &e.ToolStart).Key("partialResult"), e.Partial)
	case *loop.ToolEnd:
		out = appendResult(out.String("toolCallId", e.ID).String("toolName", e.Name).Key("result"), e.Result).
			Bool("isError", e.Result.IsError)
		if e.DurationMs != nil {
			out = out.Int("durationMs", *e.DurationMs)
		}
	default:
		return appendMembers(out, appendValue(nil, event)).Close()
	}
	return out.Close()
}

// appendMembers adds the members of a JSON object to the open one.
func appendMembers(out rawjson.Builder, object []byte) rawjson.Builder {
	if len(object) <= len("{}") {
		return out
	}
	return append(append(out, ','), object[1:len(object)-1]...)
}

func appendMessages(dst []byte, messages []*loop.Message) rawjson.Builder {
	return rawjson.AppendArray(dst, messages, (*loop.Message).AppendJSON)
}

func appendCall(out rawjson.Builder, call *loop.ToolStart) rawjson.Builder {
	return out.String("toolCallId", call.ID).String("toolName", call.Name).Raw("args", call.Arguments)
}

func appendResult(out rawjson.Builder, result loop.ToolResult) rawjson.Builder {
	out = rawjson.AppendArray(out.Open().Key("content"), result.Content, loop.Block.AppendJSON)
	return out.OptRaw("details", result.Details).Close()
}

func appendDelta(out rawjson.Builder, delta *loop.Delta) rawjson.Builder {
	usage := delta.Usage
	if usage == nil {
		usage = &loop.Usage{}
	}
	out = usage.AppendJSON(out.Key("usage"))
	out = out.Key("assistantMessageEvent").Open().String("type", string(delta.Type)).Int("contentIndex", delta.Index)
	switch delta.Type {
	case loop.TextDelta, loop.ThinkingDelta, loop.ToolCallDelta:
		out = out.String("delta", delta.Text)
	case loop.TextEnd, loop.ThinkingEnd:
		out = out.String("content", delta.Block.Text)
	case loop.ToolCallStart:
		out = out.String("id", delta.Block.ID).String("toolName", delta.Block.Name)
	case loop.ToolCallEnd:
		out = delta.Block.AppendJSON(out.Key("toolCall"))
	}
	return out.Close()
}

// numberTurn adds the fields that turn events have for those who register.
func numberTurn(record []byte, event loop.Event, index int) []byte {
	reopened := rawjson.Builder(slices.Clip(record[:len(record)-1]))
	switch event.(type) {
	case *loop.TurnStart:
		return reopened.Int("turn_index", index).Int("timestamp", int(time.Now().UnixMilli())).Close()
	case *loop.TurnEnd:
		return reopened.Int("turn_index", index).Close()
	}
	return record
}
