package agent

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"tau/internal/compact"
	"tau/jsonl/session"
	"tau/loop"
)

// This file adds to the session and reads from it.

// Messages returns the context of the active branch.
func (a *Agent) Messages() []*loop.Message {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clip(a.history.Messages)
}

// LastAnswer returns the text of the latest reply, passing over those that have
// none because they failed or only called tools.
func (a *Agent) LastAnswer() string {
	for _, m := range slices.Backward(a.Messages()) {
		if text := strings.TrimSpace(m.Text()); m.Role == loop.RoleAssistant && (text != "" || m.StopReason == loop.StopDone) {
			return text
		}
	}
	return ""
}

// Read calls read with the session, which must not be kept or changed. The agent
// stands still meanwhile.
func (a *Agent) Read(read func(*session.Session) error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return read(a.session)
}

// Stats is the data of get_session_stats.
type Stats struct {
	session.Stats
	ContextUsage *ContextUsage `json:"contextUsage,omitempty"`
}

// ContextUsage says how full the model's window is. From a compaction to the
// next reply, that is unknown.
type ContextUsage struct {
	Tokens        *int     `json:"tokens"`
	ContextWindow int      `json:"contextWindow"`
	Percent       *float64 `json:"percent"`
}

// Stats totals the session.
func (a *Agent) Stats() Stats {
	a.mu.Lock()
	defer a.mu.Unlock()
	stats := Stats{Stats: a.session.Stats()}
	if a.model != nil && a.model.ContextWindow > 0 {
		usage := &ContextUsage{ContextWindow: a.model.ContextWindow}
		if tokens, counted := compact.Measure(a.history.Messages, a.history.Fresh); counted || a.history.Fresh == 0 {
			usage.Tokens, usage.Percent = &tokens, new(float64(tokens)/float64(usage.ContextWindow)*100)
		}
		stats.ContextUsage = usage
	}
	return stats
}

// SetName names the session.
func (a *Agent) SetName(name string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	err := a.append(&session.Entry{Type: session.TypeSessionInfo, Name: name})
	if err == nil {
		a.host.Emit(&nameChanged{a.session.Name()})
	}
	return err
}

// SetLabel labels an entry; "" takes its label off.
func (a *Agent) SetLabel(entryID, label string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.session.Has(entryID) {
		return errNoEntry(entryID)
	}
	return a.append(&session.Entry{Type: session.TypeLabel, TargetID: entryID, Label: label})
}

// AppendCustom keeps an extension's data in the session, out of the model's sight.
func (a *Agent) AppendCustom(customType string, data json.RawMessage) (entryID string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	entry := &session.Entry{Type: session.TypeCustom, CustomType: customType, Data: data}
	if err = a.append(entry); err == nil {
		a.announceEntry(entry)
	}
	return entry.ID, err
}

func errNoEntry(id string) error {
	return fmt.Errorf(`field "entryId": the session has no entry %.40q`, id)
}

// The rest of this file needs the lock.

func (a *Agent) append(entry *session.Entry) error {
	if err := a.session.Append(entry); err != nil {
		return fmt.Errorf("saving the session: %w", err)
	}
	return nil
}

// save appends a message to the session, and then to the context.
func (a *Agent) save(m *loop.Message) error {
	entry := &session.Entry{Type: session.TypeMessage, Message: m}
	if m.Role == loop.RoleCustom {
		entry = &session.Entry{Type: session.TypeCustomMessage, CustomType: m.CustomType, Content: m.Content, Display: m.Display, Details: m.Details}
		entry.Timestamp = time.UnixMilli(m.Timestamp).UTC() // the message is read back with its entry's time
	}
	if err := a.append(entry); err != nil {
		return err
	}
	a.history.Messages, a.history.EntryIDs = append(a.history.Messages, m), append(a.history.EntryIDs, entry.ID)
	return nil
}

// addAside saves a message that is no part of a run. During an operation it
// waits, so that it cannot come between a call and its result.
func (a *Agent) addAside(m *loop.Message) error {
	if a.operation != nil {
		a.deferred = append(a.deferred, m)
		return nil
	}
	err := a.save(m)
	if err == nil && m.Role == loop.RoleCustom {
		a.host.Emit(&loop.MessageStart{Message: m})
		a.host.Emit(&loop.MessageEnd{Message: m})
	}
	return err
}

func (a *Agent) announceEntry(entry *session.Entry) {
	a.host.Emit(&entryAppended{a.session.AppendEntryJSON(nil, entry.ID)})
}

// dropFailedReply takes the reply that is about to be asked for again out of the
// context. The file keeps it.
func (a *Agent) dropFailedReply() error {
	last := len(a.history.Messages) - 1
	if last < 0 || !a.history.Messages[last].Failed() {
		return nil
	}
	edit := &session.Entry{Type: session.TypeContextEdit, TargetID: a.history.EntryIDs[last]}
	if err := a.append(edit); err != nil {
		return err
	}
	// Clipped, because readers outside the lock may still hold the longer slice.
	a.history.Messages, a.history.EntryIDs = slices.Clip(a.history.Messages[:last]), a.history.EntryIDs[:last]
	a.history.Fresh = min(a.history.Fresh, last)
	a.announceEntry(edit)
	return nil
}

// appendAndRebuild appends an entry that changes what the context is made of.
func (a *Agent) appendAndRebuild(entry *session.Entry) error {
	if err := a.append(entry); err != nil {
		return err
	}
	history, err := a.session.Context()
	if err == nil {
		a.history = history
	}
	return err
}
