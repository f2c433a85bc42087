package main

import (
	"fmt"

	"tau/loop"
	"tau/loop/provider"
)

func (l *launch) openReplay() (loop.Provider, *loop.Model, error) {
	s, err := l.finder(l.here).Read(l.replay, l.stdin)
	if err != nil {
		return nil, nil, fmt.Errorf("--replay: %w", err)
	}
	defer s.Close()
	var messages []*loop.Message
	for entry := range s.Branch(s.Leaf()) {
		if entry.Message != nil {
			messages = append(messages, entry.Message)
		}
	}
	l.noteDamage(s)
	model := &loop.Model{
		ID: "replay", Name: "Replay", API: "replay", Provider: "replay",
		Input: []string{"text", "image"}, ContextWindow: 200_000, MaxTokens: 32_000,
	}
	return provider.NewReplay(messages), model, s.Err()
}
