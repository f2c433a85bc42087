package loop

import (
	"context"
	"time"
)

// A Provider asks a model for its next reply.
type Provider interface {
	// Stream calls emit, from the calling goroutine, as the reply arrives, and
	// returns the whole reply. It must not change req or anything in it.
	//
	// On failure it returns the error with whatever had arrived, which may be
	// nil; the caller sets that message's StopReason and ErrorMessage. An error
	// that is not a [*ProviderError] is never retried.
	Stream(ctx context.Context, req *Request, emit func(Delta)) (*Message, error)
}

// A Request is all that a model is shown for one reply.
type Request struct {
	Model         *Model
	ThinkingLevel string // one of Model.ThinkingLevels; "" is "off"
	System        string
	Messages      []*Message
	Tools         []Tool
	MaxTokens     int    // 0 means the model's own cap
	SessionID     string // lets a provider route requests to a warm cache
	OneOff        bool   // no later request starts like this one, so a cache of it is not worth paying for

	// SharedSystem is how many bytes at the start of System are the same in other conversations, or 0.
	// A provider caches the tools and that part separately, so that those conversations pay for them once.
	SharedSystem int
	// Updates holds what has changed since the conversation began, oldest first.
	Updates []Update

	// RequirePromptImages fails the request if the model cannot take an image of the prompt that it
	// is to answer. Otherwise a note stands in for the image, as it always does for an older one.
	RequirePromptImages bool
}

// An Update tells the model of a change in the middle of a conversation. Changing the system prompt or the list
// of tools instead would change the start of the request, and so lose all of the provider's prompt cache.
type Update struct {
	At   int    // how many of the request's messages came before the change
	Text string // sent as a user message, unless it is empty
	// Tools names those of the request's tools that are new from here on.
	// If the API cannot add tools later, they are sent at the start with the others.
	Tools []string
}

// A DeltaType says what a [Delta] does to a block of the reply.
type DeltaType string

// Each block starts, grows and ends, in that order. Blocks may overlap. Those of
// a reply that fails may stay open, but the loop ends them after an abort.
const (
	TextStart     DeltaType = "text_start"
	TextDelta     DeltaType = "text_delta"
	TextEnd       DeltaType = "text_end"
	ThinkingStart DeltaType = "thinking_start"
	ThinkingDelta DeltaType = "thinking_delta"
	ThinkingEnd   DeltaType = "thinking_end"
	ToolCallStart DeltaType = "toolcall_start"
	ToolCallDelta DeltaType = "toolcall_delta"
	ToolCallEnd   DeltaType = "toolcall_end"
)

// A Delta is one step of a streaming reply. Its pointers are valid only during
// the call that delivers it.
type Delta struct {
	Type  DeltaType
	Index int    // of the block in the reply's content
	Text  string // a delta's new text, thinking or argument JSON
	Block *Block // at a start (a call has its ID and Name) and, complete, at an end
	Usage *Usage // as reported so far; may be nil
}

// A ProviderError is a failed request, classified by the provider.
type ProviderError struct {
	Message    string
	Kind       FailureKind   // the cause, if it is one that a caller may want to act on
	Status     int           // the HTTP status, or 0
	Retryable  bool          // the same request may succeed later
	RetryAfter time.Duration // the wait that the server asked for, or 0
	Overflow   bool          // the request does not fit the context window; if Retryable too, retry first
	Window     int           // with Overflow, the tokens that the server says it takes, or 0
}

func (e *ProviderError) Error() string { return e.Message }

// A FailureKind is a cause of a [ProviderError] that its other fields do not tell. It is "" for any other cause.
type FailureKind string

const (
	FailureBusy   FailureKind = "busy"   // a rate limit or an overloaded server: 429, 503, 529
	FailureQuota  FailureKind = "quota"  // the credit or the quota is spent, and waiting will not restore it
	FailureFilter FailureKind = "filter" // a content filter blocked the prompt or the reply
	FailureSchema FailureKind = "schema" // the server does not take a tool's schema
)
