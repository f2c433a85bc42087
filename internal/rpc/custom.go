package rpc

import (
	"encoding/json"
	"errors"
	"time"

	"tau/internal/agent"
	"tau/loop"
)

// This file has the entries and messages that a peer adds to a session.

type entryArgs struct {
	CustomType string          `json:"customType" rpc:"required"`
	Data       json.RawMessage `json:"data"`
}

func appendEntry(c *call, args entryArgs) (any, error) {
	id, err := c.agent.AppendCustom(args.CustomType, args.Data)
	return member("entryId", id), err
}

type customMessage struct {
	CustomType string          `json:"customType"`
	Content    content         `json:"content"`
	Display    bool            `json:"display"`
	Details    json.RawMessage `json:"details"`
}

func (m *customMessage) check() error {
	if m.CustomType == "" || len(m.Content) == 0 {
		return errors.New(`fields "customType" and "content" must not be empty`)
	}
	return nil
}

func (m *customMessage) message() *loop.Message {
	return &loop.Message{
		Role: loop.RoleCustom, CustomType: m.CustomType, Content: m.Content,
		Display: m.Display, Details: m.Details, Timestamp: time.Now().UnixMilli(),
	}
}

type sendMessageArgs struct {
	DeliverAs   string `json:"deliverAs" oneof:"steer followUp"`
	TriggerTurn bool   `json:"triggerTurn"`
}

func sendMessage(c *call, args sendMessageArgs) (any, error) {
	var custom customMessage
	if err := decode(c.line, &custom); err != nil {
		return nil, err
	}
	if err := custom.check(); err != nil {
		return nil, err
	}
	input := agent.Input{ID: c.id, Message: custom.message(), Queue: agent.Queue(args.DeliverAs), Start: args.TriggerTurn}
	if input.Start && input.Queue == "" {
		input.Queue = agent.Steer
	}
	return accept(c, input)
}
