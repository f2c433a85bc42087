// Package loop is the agent loop. It asks a model for a reply, runs the tools that
// the reply calls, and repeats until a reply calls none. It also defines the
// messages, tools and providers that the rest of tau shares.
//
// Most programs fill in a [Loop] and call [Loop.Run]. A program that needs steps of
// its own between the loop's, as tau does for retries and compaction, calls
// [Loop.Add], [Loop.Ask] and [Loop.RunCalls] itself.
//
// The loop guarantees that every tool call gets exactly one result, and that a
// request which fails or is aborted still leaves a reply that says why. It knows
// nothing of flags, files or frontends, which follow a run through its events.
package loop

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Loop runs one conversation. Provider and Request.Model must be set; the rest is optional.
type Loop struct {
	Provider Provider

	// Request is what the model is shown. Run appends to its Messages.
	Request Request

	// Emit receives the events, one at a time. The loop waits for it.
	Emit func(Event)

	emitting sync.Mutex
	added    []*Message
}

// Run adds prompts to the transcript and takes turns until the model is done.
// Every run ends in a reply: if ctx ends or the provider fails, that reply says
// so, and Run returns the error.
func (l *Loop) Run(ctx context.Context, prompts ...*Message) error {
	l.emit(&AgentStart{})
	defer func() { l.emit(&AgentEnd{Messages: l.TakeAdded()}) }()

	for {
		l.emit(&TurnStart{})
		l.Add(prompts...)
		reply, err := l.Ask(ctx)
		if err != nil {
			l.emit(&TurnEnd{Message: reply})
			return err
		}
		results := l.RunCalls(ctx, reply)
		l.emit(&TurnEnd{Message: reply, ToolResults: results})

		if len(results) == 0 {
			return nil
		}
		prompts = nil
	}
}

// Ask sends the request and adds the model's reply to the transcript. The reply is
// never nil: with an error, it holds what had arrived and says why it failed.
func (l *Loop) Ask(ctx context.Context) (*Message, error) {
	started := time.Now()
	pending := &Message{StopReason: StopPending}
	l.stamp(pending, started)
	l.emit(&MessageStart{Message: pending})

	reply, err := l.stream(ctx)
	reply = cmp.Or(reply, &Message{})
	l.stamp(reply, started)
	reply.ThinkingLevel = cmp.Or(l.Request.ThinkingLevel, "off")
	reply.DurationMs = millisecondsSince(started)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
		reply.StopReason = StopError
		reply.ErrorMessage = err.Error()
	}
	if err != nil && errors.Is(err, ctx.Err()) {
		reply.StopReason = StopAborted
		reply.ErrorMessage = "The run was aborted"
	}
	l.finish(reply)
	return reply, err
}

// stream passes on the provider's deltas. After an abort it ends the blocks that
// are still open, so that a frontend can close them.
func (l *Loop) stream(ctx context.Context) (*Message, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var update MessageUpdate    // reused, so that a delta allocates nothing
	open := map[int]DeltaType{} // what ends each open block, by its index
	reply, err := l.Provider.Stream(ctx, &l.Request, func(delta Delta) {
		if kind, starts := strings.CutSuffix(string(delta.Type), "_start"); starts {
			open[delta.Index] = DeltaType(kind + "_end")
		} else if delta.Type == open[delta.Index] {
			delete(open, delta.Index)
		}
		update.Delta = delta
		l.emit(&update)
	})
	if ctx.Err() == nil || reply == nil {
		return reply, err
	}
	for i := range reply.Content {
		if end, isOpen := open[i]; isOpen {
			l.emit(&MessageUpdate{Delta{Type: end, Index: i, Block: &reply.Content[i], Usage: reply.Usage}})
		}
	}
	return reply, err
}

// stamp fills in the fields that every reply must have, in case the provider left them out.
func (l *Loop) stamp(reply *Message, started time.Time) {
	reply.Role = RoleAssistant
	reply.Timestamp = started.UnixMilli()
	reply.StopReason = cmp.Or(reply.StopReason, StopDone)
	reply.Usage = cmp.Or(reply.Usage, &Usage{})
	if model := l.Request.Model; reply.Model == "" && model != nil {
		reply.API = model.API
		reply.Provider = model.Provider
		reply.Model = model.ID
	}
}

// TakeAdded returns the messages that joined the transcript since it was last called,
// as [AgentEnd] lists them.
func (l *Loop) TakeAdded() []*Message {
	added := l.added
	l.added = nil
	return added
}

// Add appends complete messages to the transcript, and emits their events.
func (l *Loop) Add(messages ...*Message) {
	for _, message := range messages {
		l.emit(&MessageStart{Message: message})
		l.finish(message)
	}
}

func (l *Loop) finish(message *Message) {
	l.Request.Messages = append(l.Request.Messages, message)
	l.added = append(l.added, message)
	// A long run with compactions must not keep every message that it ever added in memory.
	if excess := len(l.added) - max(1000, len(l.Request.Messages)); excess > 0 {
		l.added = slices.Delete(l.added, 0, excess)
	}
	l.emit(&MessageEnd{Message: message})
}

func (l *Loop) emit(event Event) {
	if l.Emit != nil {
		l.emitting.Lock()
		defer l.emitting.Unlock()
		l.Emit(event)
	}
}

func millisecondsSince(t time.Time) *int { return new(int(time.Since(t).Milliseconds())) }
