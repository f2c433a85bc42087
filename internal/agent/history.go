package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tau/internal/agent/compact"
	"tau/internal/protocol"
	"tau/jsonl/session"
	"tau/loop"
)

// ErrNoEntry is wrapped by the error for an id that the session does not have.
var ErrNoEntry = errors.New("the session has no entry")

func noEntry(id string) error { return fmt.Errorf("%w %.40q", ErrNoEntry, id) }

// Messages returns the context of the active branch.
func (a *Agent) Messages() []*loop.Message {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clip(a.history.Messages)
}

// LastMessages returns at most count of the last messages on the active branch, whether or not
// they are still in the context. It decodes no earlier entry.
func (a *Agent) LastMessages(count int) (messages []*loop.Message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	seen := map[string]bool{} // in a damaged file, parents may form a loop
	entry := a.session.Entry(a.session.Leaf())
	for entry != nil && !seen[entry.ID] && len(messages) < count {
		seen[entry.ID] = true
		if message := entry.AsMessage(); message != nil {
			messages = append(messages, message)
		}
		entry = a.session.Entry(entry.ParentID)
	}
	slices.Reverse(messages)
	return messages
}

// LastAnswer returns the text of the latest reply, skipping those that have
// none because they failed or only called tools.
func (a *Agent) LastAnswer() string {
	for _, m := range slices.Backward(a.Messages()) {
		if m.Role != loop.RoleAssistant {
			continue
		}
		text := strings.TrimSpace(m.Text())
		if text != "" || m.StopReason == loop.StopDone {
			return text
		}
	}
	return ""
}

// Read calls read under the lock, so it must be quick. It must not keep or
// change the session.
func (a *Agent) Read(read func(*session.Session) error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return read(a.session)
}

// Stats returns the session's totals, and how full the model's context window is.
func (a *Agent) Stats() protocol.SessionStats {
	a.mu.Lock()
	defer a.mu.Unlock()
	stats := protocol.SessionStats{Stats: a.session.Stats()}
	size := a.selected.modelOrBlank().ContextWindow
	if size <= 0 {
		return stats
	}
	stats.ContextUsage = &protocol.ContextUsage{ContextWindow: size}
	tokens, counted := compact.Measure(a.history.Messages, a.history.Fresh)
	if counted || a.history.Fresh == 0 { // between a compaction and the next reply, the use is not known
		stats.ContextUsage.Tokens = &tokens
		stats.ContextUsage.Percent = new(float64(tokens) / float64(size) * 100)
	}
	return stats
}

// SetName names the session.
func (a *Agent) SetName(name string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.appendLocked(&session.Entry{Type: session.TypeSessionInfo, Name: name}); err != nil {
		return err
	}
	a.sink.Emit(protocol.SessionInfoChanged{Name: a.session.Name()})
	return nil
}

// SetLabel labels an entry; "" takes its label off.
func (a *Agent) SetLabel(entryID, label string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.session.Has(entryID) {
		return noEntry(entryID)
	}
	return a.appendLocked(&session.Entry{Type: session.TypeLabel, TargetID: entryID, Label: label})
}

// AppendCustom saves an extension's data in the session, where the model does not see it.
func (a *Agent) AppendCustom(customType string, data json.RawMessage) (entryID string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	entry := &session.Entry{Type: session.TypeCustom, CustomType: customType, Data: data}
	if err := a.appendLocked(entry); err != nil {
		return "", err
	}
	a.emitEntryLocked(entry)
	return entry.ID, nil
}

// AppendQuietly adds a custom entry to the session, and emits no event.
func (a *Agent) AppendQuietly(customType string, data json.RawMessage) (id string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	entry := &session.Entry{Type: session.TypeCustom, CustomType: customType, Data: data}
	err = a.appendLocked(entry)
	return entry.ID, err
}

// appendLocked saves an entry. Its message, if it has one, must be masked already.
func (a *Agent) appendLocked(entry *session.Entry) error {
	a.maskFields(&entry.Data, &entry.Name, &entry.Label)
	a.maskFields(&entry.Details, &entry.Summary)
	if err := a.session.Append(entry); err != nil {
		return fmt.Errorf("saving the session: %w", err)
	}
	return nil
}

func (a *Agent) emitEntryLocked(entry *session.Entry) {
	a.sink.Emit(protocol.EntryAppended{Entry: a.session.AppendEntryJSON(nil, entry.ID)})
}

// saveLocked appends a message to the session, and then to the context.
func (a *Agent) saveLocked(message *loop.Message, origin string) error {
	if err := a.recordHostsLocked(); err != nil { // before the result of the call that reached them
		return err
	}
	entry := entryFor(message)
	entry.Origin = origin
	return a.saveEntryLocked(entry, message)
}

func (a *Agent) saveEntryLocked(entry *session.Entry, message *loop.Message) error {
	if err := a.appendLocked(entry); err != nil {
		return err
	}
	a.history.Messages = append(a.history.Messages, message)
	a.history.EntryIDs = append(a.history.EntryIDs, entry.ID)
	a.noteMessageLocked(message)
	return nil
}

// useHistoryLocked switches to a context that has just been built.
func (a *Agent) useHistoryLocked(history *session.Context) {
	a.history = history
	a.maskHistoryLocked() // another program may have written the file
	a.foldersSeen = map[string]bool{}
	a.toldMode = planEnded
	for _, message := range history.Messages {
		a.noteMessageLocked(message)
	}
}

// noteMessageLocked keeps track of what the context tells the model, so that no turn has to search it.
func (a *Agent) noteMessageLocked(message *loop.Message) {
	if message.CustomType == modeMessageType {
		a.toldMode = message.Text()
	}
}

func entryFor(m *loop.Message) *session.Entry {
	if m.Role != loop.RoleCustom {
		return &session.Entry{Type: session.TypeMessage, Message: m}
	}
	return &session.Entry{
		Type:       session.TypeCustomMessage,
		Timestamp:  time.UnixMilli(m.Timestamp).UTC(), // the message is read back with its entry's time
		CustomType: m.CustomType,
		Content:    m.Content,
		Display:    m.Display,
		Details:    m.Details,
	}
}

// saveBetweenRunsLocked saves a message that is not part of a run. During an
// operation it waits, so that it cannot come between a call and its result.
func (a *Agent) saveBetweenRunsLocked(message *loop.Message) error {
	if a.operation != nil {
		a.deferred = append(a.deferred, message)
		return nil
	}
	return a.saveAndEmitLocked(message)
}

// saveAndEmitLocked saves a message that does not pass through the loop.
func (a *Agent) saveAndEmitLocked(message *loop.Message) error {
	a.maskMessages(message)
	if err := a.saveLocked(message, ""); err != nil {
		return err
	}
	if message.Role == loop.RoleCustom {
		a.sink.Emit(&loop.MessageStart{Message: message})
		a.sink.Emit(&loop.MessageEnd{Message: message})
	}
	return nil
}

// dropFailedReplyLocked removes a failed reply from the end of the context, before its
// request is sent again. The file keeps it.
func (a *Agent) dropFailedReplyLocked() error {
	last := len(a.history.Messages) - 1
	if last < 0 || !a.history.Messages[last].Failed() {
		return nil
	}
	edit := &session.Entry{Type: session.TypeContextEdit, TargetID: a.history.EntryIDs[last]}
	if err := a.appendLocked(edit); err != nil {
		return err
	}
	// Clipped, because readers outside the lock may still hold the longer slice.
	a.history.Messages = slices.Clip(a.history.Messages[:last])
	a.history.EntryIDs = a.history.EntryIDs[:last]
	a.history.Fresh = min(a.history.Fresh, last)
	a.emitEntryLocked(edit)
	return nil
}

// appendAndRebuildLocked appends an entry that changes what the context is made of.
func (a *Agent) appendAndRebuildLocked(entry *session.Entry) error {
	if err := a.appendLocked(entry); err != nil {
		return err
	}
	history, err := a.session.Context()
	if err != nil {
		return err
	}
	a.useHistoryLocked(history)
	return nil
}
