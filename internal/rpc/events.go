package rpc

import (
	"slices"
	"time"

	"tau/internal/protocol"
	"tau/internal/text/rawjson"
	"tau/loop"
)

// appendEvent appends the record of an event. The loop's events are frequent and
// large, so they are encoded by hand, and a test checks them against their types in
// package protocol. The other events are values of those types.
func appendEvent(dst []byte, event protocol.Record) []byte {
	out := protocol.OpenRecord(dst, event)
	switch e := event.(type) {
	case *loop.MessageUpdate:
		out = appendDelta(out, &e.Delta)
	case protocol.AgentEnd:
		out = appendMessages(out.Key("messages"), e.Messages)
		out = out.Bool("willRetry", e.WillRetry)
	case *loop.TurnEnd:
		out = e.Message.AppendJSON(out.Key("message"))
		out = appendMessages(out.Key("toolResults"), e.ToolResults)
	case *loop.MessageStart:
		out = e.Message.AppendJSON(out.Key("message"))
	case *loop.MessageEnd:
		out = e.Message.AppendJSON(out.Key("message"))
	case *loop.ToolStart:
		out = appendCall(out, e)
	case *loop.ToolUpdate:
		out = appendCall(out, &e.ToolStart)
		out = appendOutput(out.Key("partialResult"), e.Partial)
	case *loop.ToolEnd:
		out = appendToolEnd(out, e)
	case protocol.QueueUpdate: // it can have 20 MiB, which encoding/json would copy several times
		appendText := func(text string, dst []byte) []byte { return rawjson.AppendString(dst, text) }
		out = rawjson.AppendArray(out.Key("steering"), e.Steering, appendText)
		out = rawjson.AppendArray(out.Key("followUp"), e.FollowUp, appendText)
	case *loop.AgentStart, *loop.TurnStart: // they have no fields
	default:
		out = out.Members(protocol.AppendValue(nil, event))
	}
	return out.Close()
}

func appendMessages(dst []byte, messages []*loop.Message) rawjson.Builder {
	return rawjson.AppendArray(dst, messages, (*loop.Message).AppendJSON)
}

func appendCall(out rawjson.Builder, call *loop.ToolStart) rawjson.Builder {
	return out.String("toolCallId", call.ID).String("toolName", call.Name).Raw("args", call.Arguments)
}

func appendToolEnd(out rawjson.Builder, end *loop.ToolEnd) rawjson.Builder {
	out = out.String("toolCallId", end.ID).String("toolName", end.Name)
	out = appendOutput(out.Key("result"), end.Result)
	out = out.Bool("isError", end.Result.IsError)
	if end.DurationMs != nil {
		out = out.Int("durationMs", *end.DurationMs)
	}
	return out
}

func appendOutput(out rawjson.Builder, result loop.ToolResult) rawjson.Builder {
	out = rawjson.AppendArray(out.Open().Key("content"), result.Content, loop.Block.AppendJSON)
	out = out.OptRaw("details", result.Details)
	if result.IsError {
		out = out.Bool("isError", true)
	}
	return out.Close()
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

// addTurnIndex adds the fields that turn events have only for peers that registered for them.
func addTurnIndex(record []byte, event protocol.Record, index int) []byte {
	reopened := rawjson.Builder(slices.Clip(record[:len(record)-1]))
	switch event.(type) {
	case *loop.TurnStart:
		return reopened.Int("turn_index", index).Int("timestamp", int(time.Now().UnixMilli())).Close()
	case *loop.TurnEnd:
		return reopened.Int("turn_index", index).Close()
	}
	return record
}
