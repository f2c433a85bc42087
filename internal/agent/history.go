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
	"tau/internal/sessions"
	"tau/jsonl/session"
	"tau/loop"
)

// A history is the context of the active branch, and what the agent has worked out from it so that no
// turn has to search it. It grows with each message, and is built again when anything else changes.
type history struct {
	*session.Context
	promptChanges []promptChange  // since the latest compaction; empty, or starting with a Start
	toldMode      string          // the text of the latest message about plan mode
	setup         *savedSetup     // nil until it is needed
	searched      map[string]bool // the folders that this run has searched for context files since its last command
	instructions  map[string]bool // the headings of the context files that this run has added
	maskedSecrets int             // how many secrets were known when all of it was last masked
}

// useContextLocked switches to a context that has just been built.
func (a *Agent) useContextLocked(built *session.Context) {
	a.history = history{Context: built, toldMode: planEnded, searched: map[string]bool{}, instructions: map[string]bool{}}
	a.maskHistoryLocked() // another program may have written the file
	for i, message := range built.Messages {
		a.history.note(i, built.Prompts[message])
	}
}

// note keeps track of what the message at an index, and the request for it, told the model.
func (h *history) note(at int, savedChange json.RawMessage) {
	if message := h.Messages[at]; message.CustomType == modeMessageType {
		h.toldMode = message.Text()
	}
	if savedChange == nil || at < h.Fresh {
		return
	}
	change := promptChange{at: at}
	if json.Unmarshal(savedChange, &change) == nil { // a damaged one costs only a cache miss
		h.promptChanges = withChange(h.promptChanges, change)
	}
}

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
	for e := range sessions.Backward(a.session, a.session.Leaf()) {
		if len(messages) >= count {
			break
		}
		if message := e.AsMessage(); message != nil {
			messages = append(messages, message)
		}
	}
	slices.Reverse(messages)
	return messages
}

// LastAnswer returns the text of the latest reply, skipping those that have
// none because they failed or only called tools.
func (a *Agent) LastAnswer() string {
	for _, m := range slices.Backward(a.Messages()) {
		text := strings.TrimSpace(m.Text())
		if m.Role == loop.RoleAssistant && (text != "" || m.StopReason == loop.StopDone) {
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
	return a.appendCustom(customType, data, true)
}

// AppendQuietly is like [Agent.AppendCustom], but emits no event.
func (a *Agent) AppendQuietly(customType string, data json.RawMessage) (entryID string, err error) {
	return a.appendCustom(customType, data, false)
}

func (a *Agent) appendCustom(customType string, data json.RawMessage, emits bool) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	entry := &session.Entry{Type: session.TypeCustom, CustomType: customType, Data: data}
	err := a.appendLocked(entry)
	if err == nil && emits {
		a.emitEntryLocked(entry)
	}
	return entry.ID, err
}

// recordLocked saves one of tau's own custom entries. data must be of a type that always encodes.
func (a *Agent) recordLocked(customType string, data any) error {
	return a.appendLocked(&session.Entry{Type: session.TypeCustom, CustomType: customType, Data: protocol.AppendValue(nil, data)})
}

// appendLocked saves an entry, unless it is nil. Its message, if it has one, must be masked already.
func (a *Agent) appendLocked(entry *session.Entry) error {
	if entry == nil {
		return nil
	}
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

// saveLocked appends a message to the session, and then to the context. entry has the other
// fields to save with it: its Origin, or the Prompt of a reply.
func (a *Agent) saveLocked(m *loop.Message, entry session.Entry) error {
	if m.Role != loop.RoleAssistant { // which must directly follow the entries about it
		if err := a.appendLocked(a.workspace.Site.NetworkEntry()); err != nil { // before the result of the call that reached its hosts
			return err
		}
	}
	entry.Type = session.TypeMessage
	entry.Message = m
	if m.Role == loop.RoleCustom {
		entry = session.Entry{
			Type:       session.TypeCustomMessage,
			Timestamp:  time.UnixMilli(m.Timestamp).UTC(), // the message is read back with its entry's time
			CustomType: m.CustomType,
			Content:    m.Content,
			Display:    m.Display,
			Details:    m.Details,
		}
	}
	if err := a.appendLocked(&entry); err != nil {
		return err
	}
	a.history.Messages = append(a.history.Messages, m)
	a.history.EntryIDs = append(a.history.EntryIDs, entry.ID)
	a.history.note(len(a.history.Messages)-1, entry.Prompt)
	return nil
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
	if err := a.saveLocked(message, session.Entry{}); err != nil {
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

// appendAndRebuildLocked appends entries that change what the context is made of.
func (a *Agent) appendAndRebuildLocked(entries ...*session.Entry) error {
	for _, entry := range entries {
		if err := a.appendLocked(entry); err != nil {
			return err
		}
	}
	built, err := a.session.Context()
	if err == nil {
		a.useContextLocked(built)
	}
	return err
}

// lastRunLocked describes how the active branch ends.
func (a *Agent) lastRunLocked() sessions.RunEnd { return sessions.LastRun(a.session, a.session.Leaf()) }
