package rpc

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"tau/internal/protocol"
	"tau/loop"
)

// TestAppendersAgreeWithTheProtocol decodes each record that is spelled out by
// hand, and encodes it again by its tags. A field that either side lacks shows.
func TestAppendersAgreeWithTheProtocol(t *testing.T) {
	message := loop.UserMessage("Hi")
	messages := []*loop.Message{message}
	text := loop.Text("Whole")
	block := loop.Block{Type: loop.BlockToolCall, ID: "c1", Name: "bash", Arguments: []byte(`{"a":1}`)}
	call := loop.ToolStart{ID: block.ID, Name: block.Name, Arguments: block.Arguments}
	result := loop.ToolResult{Content: []loop.Block{text}, Details: []byte(`{"b":2}`), IsError: true}
	update := func(kind loop.DeltaType, block *loop.Block) protocol.Record {
		return &loop.MessageUpdate{Delta: loop.Delta{Type: kind, Index: 1, Text: "é\n", Block: block, Usage: &loop.Usage{Input: 3}}}
	}
	for _, event := range []protocol.Record{
		&loop.AgentStart{}, protocol.AgentEnd{Messages: messages, WillRetry: true},
		&loop.TurnStart{}, &loop.TurnEnd{Message: message, ToolResults: messages},
		&loop.MessageStart{Message: message}, &loop.MessageEnd{Message: message},
		&call, &loop.ToolUpdate{ToolStart: call, Partial: result},
		&loop.ToolEnd{ID: "c1", Name: "bash", Result: result, DurationMs: new(7)},
		update(loop.TextStart, &text), update(loop.TextDelta, nil), update(loop.TextEnd, &text),
		update(loop.ThinkingStart, &text), update(loop.ThinkingDelta, nil), update(loop.ThinkingEnd, &text),
		update(loop.ToolCallStart, &block), update(loop.ToolCallDelta, nil), update(loop.ToolCallEnd, &block),
	} {
		record := appendEvent(nil, event)
		record = addTurnIndex(record, event, 0)
		decoded, err := protocol.Incoming(record).Decode()
		if err != nil || decoded == nil || decoded.Type() != event.Type() {
			t.Fatalf("%s: decoded as %T, %v", record, decoded, err)
		}
		if update, ok := decoded.(*protocol.MessageUpdate); ok && update.Usage == nil { // the quick way leaves it out
			update.Usage = &loop.Usage{Input: 3}
		}
		sameJSON(t, record, protocol.AppendRecord(nil, decoded))
	}
}

func TestLargeResponsesAgreeWithTheProtocol(t *testing.T) {
	for _, messages := range [][]*loop.Message{{}, {loop.UserMessage("One"), loop.UserMessage("Two")}} {
		want, _ := json.Marshal(protocol.Messages{Messages: messages})
		var streamed []byte
		for piece := range listObject("messages", slices.Values(messages), (*loop.Message).AppendJSON, "}") {
			streamed = append(streamed, piece...)
		}
		sameJSON(t, streamed, want)
		sameJSON(t, protocol.AppendValue(nil, protocol.Messages{Messages: messages}), want)
	}
}

func sameJSON(t *testing.T, got, want []byte) {
	t.Helper()
	var a, b any
	if json.Unmarshal(got, &a) != nil || json.Unmarshal(want, &b) != nil || !reflect.DeepEqual(a, b) {
		t.Errorf(" got %s\nwant %s", got, want)
	}
}

func TestAnUpdateIsWrittenWithoutAllocating(t *testing.T) {
	event := &loop.MessageUpdate{Delta: loop.Delta{Type: loop.TextDelta, Text: "Hi", Usage: &loop.Usage{}}}
	buffer := make([]byte, 0, 1<<10)
	if n := testing.AllocsPerRun(100, func() { appendEvent(buffer, event) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}
