package provider

import (
	"cmp"
	"context"
	"strings"
	"sync/atomic"

	"tau/loop"
)

// NewReplay returns a provider that needs no server: whatever it is asked, it
// streams the next assistant message of a transcript, word by word and at no
// cost. It skips failed messages, and fails once none is left.
func NewReplay(messages []*loop.Message) loop.Provider {
	p := new(replay)
	for _, m := range messages {
		if m.Role == loop.RoleAssistant && !m.Failed() {
			p.replies = append(p.replies, m)
		}
	}
	return p
}

type replay struct {
	replies []*loop.Message
	played  atomic.Int64
}

func (p *replay) Stream(ctx context.Context, req *loop.Request, emit func(loop.Delta)) (*loop.Message, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	next := int(p.played.Add(1)) - 1
	if next >= len(p.replies) {
		return nil, fatal("the replay has no more replies")
	}
	recorded := p.replies[next]
	r := newReply(&preparedRequest{Request: req}, emit)
	r.message.Usage.Cost.Free = true
	r.message.StopReason = cmp.Or(recorded.StopReason, loop.StopDone)
	r.message.RawStopReason = cmp.Or(recorded.RawStopReason, string(r.message.StopReason))
	for i, block := range recorded.Content {
		if err := ctx.Err(); err != nil {
			return r.message, err
		}
		replayBlock(i, block, r.emit)
		r.message.Content = append(r.message.Content, block)
	}
	return r.message, nil
}

func replayBlock(index int, block loop.Block, emit func(loop.Delta)) {
	start, grow, end := deltaTypes(block.Type)
	text := block.Text
	if block.Type == loop.BlockToolCall {
		text = string(block.Arguments)
	}
	emit(loop.Delta{Type: start, Index: index, Block: &loop.Block{Type: block.Type, ID: block.ID, Name: block.Name}})
	for word := range strings.SplitAfterSeq(text, " ") {
		if word != "" {
			emit(loop.Delta{Type: grow, Index: index, Text: word})
		}
	}
	emit(loop.Delta{Type: end, Index: index, Block: &block})
}
