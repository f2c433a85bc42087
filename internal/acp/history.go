package acp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"

	"tau/internal/protocol"
	"tau/internal/text/markdown"
	"tau/internal/text/rawjson"
	stored "tau/jsonl/session"
	"tau/loop"
)

// messageIn returns nil for an entry that holds no message, or a damaged one.
func messageIn(entry []byte) *loop.Message {
	m := &loop.Message{}
	switch stored.Type(rawjson.StringAt(entry, "type")) {
	case stored.TypeMessage:
		if m.UnmarshalJSON(rawjson.Get(entry, "message")) == nil {
			return m
		}
	case stored.TypeCustomMessage: // the entry itself has the message's fields
		var custom protocol.CustomMessage
		if json.Unmarshal(entry, &custom) == nil {
			return &loop.Message{Role: loop.RoleCustom, Content: custom.Content, Display: custom.Display}
		}
	}
	return nil
}

// replayBatch is how many entries a replay holds in memory at once.
const replayBatch = 32

// replay sends the conversation so far, as the updates that the editor would have got live.
// Unlike get_messages, it includes what a compaction has summarized.
func (s *session) replay() error {
	branch, err := query[protocol.Branch](s, protocol.GetBranch{})
	if err != nil {
		return err
	}
	for ids := range slices.Chunk(branch.EntryIDs, replayBatch) {
		response, err := s.request(context.Background(), protocol.GetEntries{IDs: ids})
		if err != nil {
			return err
		}
		s.do(func() { err = rawjson.Array(rawjson.Get(response.Data, "entries"), s.showEntry) })
		if err != nil {
			return err
		}
	}
	s.do(func() {
		for id := range s.calls { // tau was killed while they ran
			s.endCall(id, protocol.ToolOutput{}, true)
		}
	})
	return nil
}

func (s *session) showEntry(entry []byte) {
	if m := messageIn(entry); m != nil && m.StopReason != loop.StopError {
		s.showMessage(m)
	}
}

// showMessage sends a whole message.
func (s *session) showMessage(m *loop.Message) {
	s.messageID = rand.Text()
	switch m.Role {
	case loop.RoleUser:
		s.showBlocks(userChunk, m.Content)
		s.titleFrom(m)
	case loop.RoleAssistant:
		s.showBlocks(agentChunk, m.Content)
	case loop.RoleToolResult:
		s.endCall(m.ToolCallID, protocol.ToolOutput{Content: m.Content, Details: m.Details}, m.IsError)
	case loop.RoleBashExecution:
		s.showBlocks(userChunk, []loop.Block{loop.Text(markdown.Fenced("", "$ "+m.Command+"\n"+m.Output))})
	case loop.RoleCustom:
		if m.Display {
			s.showBlocks(agentChunk, m.Content)
		}
	}
}

func (s *session) showBlocks(kind string, blocks []loop.Block) {
	for _, b := range blocks {
		switch {
		case b.Type == loop.BlockToolCall:
			s.startCall(protocol.ToolCall{ToolCallID: b.ID, ToolName: b.Name, Args: b.Arguments})
		case b.Type == loop.BlockImage:
			s.showChunk(kind, imageBlock(b))
		case b.Text == "":
		case b.Type == loop.BlockThinking:
			s.showChunk(thoughtChunk, textBlock(b.Text))
		default:
			s.showChunk(kind, textBlock(b.Text))
		}
	}
}

func imageBlock(b loop.Block) *block {
	return &block{Type: "image", Data: b.Data, MimeType: b.MimeType}
}
