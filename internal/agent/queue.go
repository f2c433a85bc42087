package agent

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"tau/loop"
)

// A Queue is where a message waits during a run.
type Queue string

// Steering opens the next turn. A follow-up waits until the model is done.
const (
	Steer    Queue = "steer"
	FollowUp Queue = "followUp"
)

// An Input is a message from a client, and what to do with it.
type Input struct {
	ID      json.RawMessage // of its command, or nil
	Message *loop.Message   // nil runs on with no new message

	// Start starts a run if the agent is idle. Otherwise the message goes to
	// Queue. With neither, it just joins the history.
	Start bool
	Queue Queue
}

type queue struct {
	mode  string // "all" or "one-at-a-time"
	items []*queued
}

// A queued message stays in its queue until it is saved, so that it is always
// in one place or the other.
type queued struct {
	Input
	claimed bool // by a turn that is about to save it
}

func (a *Agent) queue(name Queue) *queue {
	if name == Steer {
		return &a.queues[0]
	}
	return &a.queues[1]
}

// Submit takes a message or says why not. It calls accepted under the lock,
// before any event of a run that the message starts, with "started", "queued"
// or "handled".
func (a *Agent) Submit(input Input, accepted func(disposition string)) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.closed:
		return errClosed
	case input.Start && a.operation == nil:
		if err := a.checkStart(input); err != nil {
			return err
		}
		accepted("started")
		a.startRun(input)
	case input.Queue != "":
		q := a.queue(input.Queue)
		q.items = append(q.items, &queued{Input: input})
		if a.operation != nil {
			a.operation.owesRun = true
		}
		a.host.Emit(a.waiting())
		accepted("queued")
	case !input.Start:
		if err := a.addAside(input.Message); err != nil {
			return err
		}
		accepted("handled")
	case !a.running():
		return errSummarizing
	case input.Message == nil:
		return errors.New("a run is in progress already")
	default:
		return errors.New(`a run is in progress; set "streamingBehavior" to "steer" or "followUp" to queue the message`)
	}
	return nil
}

func (a *Agent) checkStart(input Input) error {
	if input.Message == nil && !a.hasQueued() && !awaitsReply(a.history.Messages) {
		return errors.New("nothing to continue: no message is waiting for the model's answer")
	}
	return a.checkModel()
}

// awaitsReply reports whether it is the model's turn.
func awaitsReply(messages []*loop.Message) bool {
	for _, m := range slices.Backward(messages) {
		if !m.Failed() && !m.ExcludeFromContext {
			calls := slices.ContainsFunc(m.Content, func(b loop.Block) bool { return b.Type == loop.BlockToolCall })
			return m.Role != loop.RoleAssistant || calls
		}
	}
	return false
}

// SetQueueMode says whether a turn takes one message from a queue, or all.
func (a *Agent) SetQueueMode(name Queue, mode string) { a.locked(func() { a.queue(name).mode = mode }) }

// ClearQueue empties the queues, and returns what it took out.
func (a *Agent) ClearQueue() *Queued {
	a.mu.Lock()
	defer a.mu.Unlock()
	cleared := a.waiting()
	for i := range a.queues {
		a.queues[i].items = slices.DeleteFunc(a.queues[i].items, func(item *queued) bool { return !item.claimed })
	}
	a.host.Emit(a.waiting())
	return cleared
}

// The rest of this file needs the lock.

func (a *Agent) hasQueued() bool { return len(a.queue(Steer).items)+len(a.queue(FollowUp).items) > 0 }

// waiting lists the messages that no turn has claimed.
func (a *Agent) waiting() *Queued { return a.list(func(item *queued) bool { return !item.claimed }) }

func (a *Agent) list(include func(*queued) bool) *Queued {
	texts := func(name Queue) []string {
		texts := []string{}
		for _, item := range a.queue(name).items {
			if include(item) {
				texts = append(texts, item.Message.Text())
			}
		}
		return texts
	}
	return &Queued{texts(Steer), texts(FollowUp)}
}

// claim returns the messages that open the next turn: steering, or, if there is
// none and the model has nothing else to answer, follow-ups.
func (a *Agent) claim(modelIsDone bool) (messages []*loop.Message) {
	q := a.queue(Steer)
	if len(q.items) == 0 && modelIsDone {
		q = a.queue(FollowUp)
	}
	for _, item := range q.items {
		item.claimed = true
		item.Message.Timestamp = time.Now().UnixMilli()
		if messages = append(messages, item.Message); q.mode != "all" {
			break
		}
	}
	return messages
}

// delivered takes a claimed message out of its queue, or, if it could not be
// saved, lets it wait again. It returns the id of the message's command.
func (a *Agent) delivered(message *loop.Message, saved bool) json.RawMessage {
	for i := range a.queues {
		q := &a.queues[i]
		n := slices.IndexFunc(q.items, func(item *queued) bool { return item.Message == message })
		if n < 0 {
			continue
		}
		item := q.items[n]
		if item.claimed = false; !saved {
			return nil
		}
		q.items = slices.Delete(q.items, n, n+1)
		a.host.Emit(a.list(func(*queued) bool { return true }))
		return item.ID
	}
	return nil
}
