package agent

import (
	"encoding/json"

	"tau/loop"
)

// These are the events that a session adds to the loop's. Their JSON tags are
// their form on the wire.

// AgentEnd takes the place of the loop's.
type AgentEnd struct {
	Messages  []*loop.Message
	WillRetry bool
}

// Settled ends a run: nothing more happens until a client asks.
type Settled struct {
	Aborted   bool              `json:"aborted"`
	PromptIDs []json.RawMessage `json:"promptIds"`       // of the commands whose messages the run consumed
	Limit     string            `json:"limit,omitempty"` // the budget that stopped it
	Error     string            `json:"error,omitempty"` // why the session could not be saved
}

// Queued is the text of the messages that are waiting.
type Queued struct {
	Steering []string `json:"steering"`
	FollowUp []string `json:"followUp"`
}

type entryAppended struct {
	Entry json.RawMessage `json:"entry"`
}

type nameChanged struct {
	Name string `json:"name,omitempty"`
}

type thinkingChanged struct {
	Level string `json:"level"`
}

type compactionStart struct {
	Reason string `json:"reason"`
}

type compactionEnd struct {
	Reason       string      `json:"reason"`
	Result       *Compaction `json:"result,omitempty"`
	Aborted      bool        `json:"aborted"`
	WillRetry    bool        `json:"willRetry"`
	ErrorMessage string      `json:"errorMessage,omitempty"`
}

type retryStart struct {
	Attempt      int    `json:"attempt"`
	MaxAttempts  int    `json:"maxAttempts"`
	DelayMs      int64  `json:"delayMs"`
	ErrorMessage string `json:"errorMessage"`
}

type retryEnd struct {
	Success    bool   `json:"success"`
	Attempt    int    `json:"attempt"`
	FinalError string `json:"finalError,omitempty"`
}

type summaryRetryScheduled retryStart

type summaryRetryStart struct {
	Source string `json:"source"` // "compaction" or "branchSummary"
	Reason string `json:"reason,omitempty"`
}

type summaryRetryFinished struct{}

type bashUpdate struct {
	ID    json.RawMessage `json:"id,omitempty"`
	Delta string          `json:"delta"`
}

func (*AgentEnd) Type() string              { return "agent_end" }
func (*Settled) Type() string               { return "agent_settled" }
func (*Queued) Type() string                { return "queue_update" }
func (*entryAppended) Type() string         { return "entry_appended" }
func (*nameChanged) Type() string           { return "session_info_changed" }
func (*thinkingChanged) Type() string       { return "thinking_level_changed" }
func (*compactionStart) Type() string       { return "compaction_start" }
func (*compactionEnd) Type() string         { return "compaction_end" }
func (*retryStart) Type() string            { return "auto_retry_start" }
func (*retryEnd) Type() string              { return "auto_retry_end" }
func (*summaryRetryScheduled) Type() string { return "summarization_retry_scheduled" }
func (*summaryRetryStart) Type() string     { return "summarization_retry_attempt_start" }
func (*summaryRetryFinished) Type() string  { return "summarization_retry_finished" }
func (*bashUpdate) Type() string            { return "bash_execution_update" }
