package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"tau/internal/protocol"
	"tau/internal/schema"
	"tau/internal/sessions"
	"tau/jsonl/session"
	"tau/loop"
)

// A message that arrives during a run waits in a queue, and in the session's inbox, which is the copy
// on disk of the queues and the way in for messages from other processes. It stays in both until it is
// in the session, so a kill at any moment neither loses nor duplicates it.

// allAtOnce is the mode in which a turn takes all of a queue's messages. In any other, it takes one.
const allAtOnce = "all"

// An Input is a message from a client, and what to do with it.
type Input struct {
	ID      json.RawMessage // the command's id, which agent_settled lists; may be nil
	Message *loop.Message   // nil resumes the last run with no new message

	// Start starts a run if the agent is idle. Otherwise the message goes to
	// Queue. With neither, it just joins the history.
	Start bool
	Queue sessions.Queue

	Origin   string         // is saved with the message
	Schema   *schema.Schema // that the answer must fit, if the input starts a run
	Deadline time.Time      // when such a run times out; if zero, --timeout counts from its start
}

// A queued is a message in a queue.
type queued struct {
	*sessions.InboxItem
	commandID json.RawMessage // nil for a message from another process
	origin    string
	claimed   bool // by a turn that is about to save it
}

// ErrRunning refuses a message that names no queue while a run is in progress.
var ErrRunning = errors.New("a run is in progress")

// Submit starts a run, queues a message or adds one to the history, or returns why it cannot.
// It calls accepted under the lock, before any event of a run that the message starts.
func (a *Agent) Submit(input Input, accepted func(disposition string)) error {
	a.maskMessages(input.Message)
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.closed:
		return errClosed
	case input.Start && a.operation == nil:
		if err := a.checkStartLocked(input); err != nil {
			return err
		}
		accepted(protocol.Started)
		a.startRunLocked(input)
	case input.Schema != nil:
		return errors.New("a schema belongs to the prompt that starts a run, and the agent is busy")
	case input.Queue != "":
		if err := a.enqueueLocked(input); err != nil {
			return err
		}
		accepted(protocol.Queued)
	case !input.Start:
		if err := a.saveBetweenRunsLocked(input.Message); err != nil {
			return err
		}
		accepted(protocol.Handled)
	case a.run == nil:
		return errSummarizing
	case input.Message == nil:
		return errors.New("a run is in progress already")
	default:
		return ErrRunning
	}
	return nil
}

// checkStartLocked returns the reason why input cannot start a run, or nil.
func (a *Agent) checkStartLocked(input Input) error {
	first := modelsTurn
	if input.Message == nil {
		a.readInboxLocked()
		first = a.resumesAtLocked(a.lastRunLocked())
		// The command is never taken from the session, since anyone may have written that file.
		if command := a.pendingCheckLocked().Command; command != "" && a.config.Until.Command == "" {
			return fmt.Errorf("this run has not passed its check, %.200q; give --until again, or --until true to do without", command)
		}
	}
	budget := a.newBudgetLocked()
	if err := budget.checkTotal(); err != nil && first != needsCheck { // a check costs nothing
		return err
	}
	if first == finished && len(a.queue) == 0 {
		return errors.New("nothing to continue: no message is waiting for the model's answer")
	}
	return a.checkModelLocked()
}

// enqueueLocked puts a client's message in its queue and in the inbox, whose limits it must keep to.
func (a *Agent) enqueueLocked(input Input) error {
	item := &sessions.InboxItem{Message: input.Message, Queue: input.Queue, Own: true}
	size := item.Size()
	for _, earlier := range a.queue {
		size += earlier.Size()
	}
	if len(a.queue) >= sessions.MaxInboxMessages || size > sessions.MaxInboxBytes {
		return sessions.ErrInboxFull
	}
	a.inbox.Add(item)
	a.queue = append(a.queue, &queued{InboxItem: item, commandID: input.ID, origin: input.Origin})
	if a.operation != nil {
		a.operation.runAfter = true
	}
	a.sink.Emit(queueUpdate(a.unclaimedLocked()))
	return nil
}

// unclaimedLocked returns the messages that no turn is about to save.
func (a *Agent) unclaimedLocked() []*queued {
	return slices.DeleteFunc(slices.Clone(a.queue), func(item *queued) bool { return item.claimed })
}

// queueUpdate returns the event that lists items.
func queueUpdate(items []*queued) protocol.QueueUpdate {
	texts := protocol.QueueUpdate{Steering: []string{}, FollowUp: []string{}}
	for _, item := range items {
		if item.Queue == sessions.Steer {
			texts.Steering = append(texts.Steering, item.Message.Text())
		} else {
			texts.FollowUp = append(texts.FollowUp, item.Message.Text())
		}
	}
	return texts
}

// claimLocked returns the queued messages that open the next turn, with the current time as their
// timestamp. Follow-ups wait while there is steering, or the model has something else to answer.
func (a *Agent) claimLocked(modelHasWork bool) (messages []*loop.Message) {
	from := sessions.FollowUp
	if modelHasWork || slices.ContainsFunc(a.queue, func(item *queued) bool { return item.Queue == sessions.Steer }) {
		from = sessions.Steer
	}
	for _, item := range a.queue {
		if item.Queue == from && (len(messages) == 0 || *a.modeOfLocked(from) == allAtOnce) {
			item.claimed = true
			item.Message.Timestamp = time.Now().UnixMilli()
			messages = append(messages, item.Message)
		}
	}
	return messages
}

func (a *Agent) modeOfLocked(queue sessions.Queue) *string {
	if queue == sessions.Steer {
		return &a.steeringMode
	}
	return &a.followUpMode
}

// SetQueueMode says whether a turn takes one message from a queue, or all.
func (a *Agent) SetQueueMode(queue sessions.Queue, mode string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	*a.modeOfLocked(queue) = mode
}

// deliverLocked saves a claimed message and takes it out of its queue. One that
// cannot be saved waits again.
func (a *Agent) deliverLocked(item *queued) error {
	item.claimed = false
	a.inbox.Saving(item.InboxItem, a.session.Leaf())
	if err := a.saveLocked(item.Message, session.Entry{Origin: a.originOfLocked(item)}); err != nil {
		return err
	}
	a.dropLocked(item.InboxItem)
	a.sink.Emit(queueUpdate(a.queue))
	return nil
}

// originOfLocked returns the origin to save with a queued message. --once treats a user
// message with no inbox origin as the start of another run. So if the run's prompt has an
// origin, as those of --once do, a queued message gets an inbox origin. In any other
// session it gets none, and its entry looks like Pi's.
func (a *Agent) originOfLocked(item *queued) string {
	prompt := a.session.Entry(a.session.Leaf())
	for prompt != nil && !isPrompt(prompt) {
		prompt = a.session.Entry(prompt.ParentID)
	}
	if item.origin == "" && prompt != nil && prompt.Origin != "" {
		return item.Origin()
	}
	return item.origin
}

// dropLocked removes a message from its queue and from the inbox.
func (a *Agent) dropLocked(item *sessions.InboxItem) {
	a.queue = slices.DeleteFunc(a.queue, func(other *queued) bool { return other.InboxItem == item })
	a.inbox.Done(item)
}

// ClearQueue empties the queues, and returns what it took out.
func (a *Agent) ClearQueue() protocol.Queues {
	a.mu.Lock()
	defer a.mu.Unlock()
	cleared := a.unclaimedLocked()
	for _, item := range cleared {
		a.dropLocked(item.InboxItem)
	}
	a.sink.Emit(queueUpdate(nil))
	return protocol.Queues(queueUpdate(cleared))
}

// openInboxLocked opens the session's inbox, and cleans up what a killed tau left there.
// Messages from other processes wait for the next run.
func (a *Agent) openInboxLocked() {
	a.unread = nil
	a.inbox = sessions.OpenInbox(a.session.Path(), func(warning string) {
		if a.isNewLocked(warning) {
			a.config.Note(warning)
		}
	})
	for _, item := range a.inbox.New() {
		switch {
		case wasSaved(a.session, item):
			a.inbox.Done(item)
		case item.Own: // a client of the killed tau queued it, and the new client does not expect it
			a.noteError(a.saveAsUnsentLocked(item))
		default:
			a.unread = append(a.unread, item)
		}
	}
}

// wasSaved reports whether a tau was killed after it saved an item but before it marked the item done.
func wasSaved(s *session.Session, item *sessions.InboxItem) bool {
	if item.After == nil {
		return false
	}
	for entry := range s.Entries(*item.After) {
		switch m := entry.AsMessage(); {
		case entry.CustomType == sessions.TypeNetwork: // which may come just before a message
		case item.Own:
			return entry.CustomType == sessions.TypeUnsent || m != nil && m.Role == item.Message.Role
		default:
			return entry.Origin == item.Origin()
		}
	}
	return false
}

// readInboxLocked queues what has been sent from outside. It costs one stat if nothing has.
func (a *Agent) readInboxLocked() {
	items := append(a.unread, a.inbox.New()...)
	a.unread = nil
	for _, item := range items {
		a.maskMessages(item.Message)
		a.queue = append(a.queue, &queued{InboxItem: item, origin: item.Origin()})
	}
	if len(items) > 0 {
		a.sink.Emit(queueUpdate(a.unclaimedLocked()))
	}
}

func (a *Agent) saveAsUnsentLocked(item *sessions.InboxItem) error {
	a.inbox.Saving(item, a.session.Leaf())
	err := a.recordLocked(sessions.TypeUnsent, item.Message)
	if err == nil {
		a.dropLocked(item)
	}
	return err
}

// leaveSessionLocked saves what is left to save, so that a queued message is neither lost nor
// carried into another session. A message from another process stays in the inbox for the next
// run. A client's message is saved as unsent, or stays queued if that fails.
func (a *Agent) leaveSessionLocked() error {
	firstErr := a.appendLocked(a.workspace.Site.NetworkEntry())
	items := slices.Clone(a.queue)
	a.queue = slices.DeleteFunc(a.queue, func(item *queued) bool { return !item.Own })
	slices.SortStableFunc(items, func(x, y *queued) int { return cmp.Compare(y.Queue, x.Queue) }) // steering first
	for _, item := range items {
		if item.Own {
			err := a.saveAsUnsentLocked(item.InboxItem)
			firstErr = cmp.Or(firstErr, err)
		}
	}
	if len(items) > 0 && !a.closed {
		a.sink.Emit(queueUpdate(a.unclaimedLocked()))
	}
	return firstErr
}
