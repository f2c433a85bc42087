package provider

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"tau/internal/text/rawjson"
	"tau/internal/text/sse"
	"tau/loop"
)

const (
	maxReplyBytes = 24 << 20 // events and the session hold it about seven times over
	maxBlocks     = 4096
)

// A decoder turns one API's events into calls on a reply.
type decoder interface {
	// decode takes an event, and returns io.EOF if that is the stream's last.
	decode(e *event) error
	// finish sets the reply's stop reason or says why it failed. It returns
	// io.ErrUnexpectedEOF if the server has not said that the reply is whole.
	finish() error
}

// An event holds the members of one streamed event as raw JSON, under one name for all four APIs.
// Those that the event lacks are nil.
type event struct {
	// Anthropic and Responses.
	kind    []byte
	index   []byte // of the block or item
	itemID  []byte
	payload []byte // the delta, block, item or message that the event is about

	// Chat completions and Gemini.
	id, model   []byte
	choice      []byte // starts with the first choice; we never ask for more
	backend     []byte
	serviceTier []byte
	feedback    []byte

	usage, failure []byte
}

func (e *event) setMember(key, value []byte) {
	switch string(key) {
	case "type":
		e.kind = value
	case "index", "output_index":
		e.index = value
	case "item_id":
		e.itemID = value
	case "delta", "content_block", "item", "message", "response":
		e.payload = value
	case "id", "responseId":
		e.id = value
	case "model", "modelVersion":
		e.model = value
	case "choices", "candidates":
		e.choice = value[1:]
	case "provider":
		e.backend = value
	case "service_tier":
		e.serviceTier = value
	case "promptFeedback":
		e.feedback = value
	case "usage", "usageMetadata":
		e.usage = value
	case "error":
		e.failure = value
	}
}

// read decodes the stream into r.
func (r *reply) read(ctx context.Context, body io.Reader, d decoder) error {
	events := sse.NewReader(body)
	defer events.Release()
	var cause error // of the stream's end; io.EOF if it was a proper one
	for cause == nil && ctx.Err() == nil {
		cause = decodeNext(events, d, &r.event)
		if r.size > maxReplyBytes || len(r.parts) > maxBlocks {
			return fatal(fmt.Sprintf("the reply is over %d MiB or %d blocks long", maxReplyBytes>>20, maxBlocks))
		}
	}
	if _, reported := errors.AsType[*loop.ProviderError](cause); reported || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), cause)
	}
	if rawjson.Get(events.Stray, "error") != nil {
		return serverError(0, events.Stray)
	}
	err := d.finish()
	// Once the server has said that the reply is whole, a broken connection is no loss.
	concluded := cause == io.EOF || r.message.RawStopReason != ""
	if err == io.ErrUnexpectedEOF || !concluded {
		return incompleteStream(cause, events.Stray, len(r.parts) > 0)
	}
	return err
}

// decodeNext reads one event into e and gives it to d. It returns rawjson.ErrSyntax if the event is damaged.
func decodeNext(events *sse.Reader, d decoder, e *event) error {
	next, err := events.Next()
	if err == sse.ErrTooLong {
		return fatal(err.Error())
	}
	if err != nil {
		return err
	}
	*e = event{}
	switch data := next.Data; {
	case string(data) == "[DONE]":
		return io.EOF
	case bytes.HasPrefix(data, []byte("{")):
		if err := rawjson.Object(data, e.setMember); err != nil {
			return err
		}
		err = d.decode(e) // an event that reports an error may also hold the last of the reply
	case len(data) > 0:
		err = events.AddStray(data)
	}
	if string(next.Name) == "error" || string(e.kind) == `"error"` || !rawjson.IsNull(e.failure) && len(e.failure) > len("{}") {
		return serverError(0, next.Data)
	}
	return err
}
