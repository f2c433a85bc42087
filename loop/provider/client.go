// Package provider streams replies from language models over HTTP.
package provider

import (
	"context"
	"errors"
	"time"

	"tau/loop"
)

// A Client is a [loop.Provider] for one provider's key.
type Client struct {
	APIKey          string
	Headers         map[string]string
	IdleTimeout     time.Duration
	ThinkingBudgets map[string]int
	LongCache       bool
}

// Supports reports whether a [Client] speaks the wire API of that name.
func Supports(api string) bool {
	switch api {
	case "openai-completions", "mistral-conversations", "anthropic-messages", "openai-responses", "google-generative-ai":
		return true
	}
	return false
}

// Stream implements [loop.Provider].
func (c *Client) Stream(ctx context.Context, req *loop.Request, emit func(loop.Delta)) (*loop.Message, error) {
	return nil, errors.ErrUnsupported
}
