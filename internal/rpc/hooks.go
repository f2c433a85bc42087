package rpc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"tau/internal/agent"
	"tau/internal/rawjson"
	"tau/loop"
)

// Hooks run in load order, each on what the one before made. One that fails is
// reported and passed over, except that a failing tool_call blocks the call.
const (
	hookInput            = "input"
	hookBeforeAgentStart = "before_agent_start"
	hookContext          = "context"
	hookToolCall         = "tool_call"
	hookToolResult       = "tool_result"
	hookBeforeCompact    = "before_compact"
)

func hookNames() []string {
	return []string{hookInput, hookBeforeAgentStart, hookContext, hookToolCall, hookToolResult, hookBeforeCompact}
}

func (s *Server) peersWith(hook string) (peers []*Peer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, peer := range s.peers {
		if slices.Contains(peer.registered.Hooks, hook) {
			peers = append(peers, peer)
		}
	}
	return peers
}

func (p *Peer) hook(ctx context.Context, name string, params, result any) error {
	return p.ask(ctx, &request{method: name, params: params, result: result, patience: p.server.HookTimeout})
}

type inputParams struct {
	Text   string  `json:"text"`
	Images []image `json:"images"`
}

type inputResult struct {
	Text    string `json:"text"`
	Handled bool   `json:"handled"`
}

// intercept gives peers the first look at a message: as a slash command, and
// then in their input hooks. It returns the text to go on with.
func intercept(c *call, text string, images []image) (_ string, handled bool, err error) {
	s := c.peer.server
	if c.waitForStart(true); c.peer.extension == nil && s.nextStartup(true) != nil && c.ctx.Err() != nil {
		return "", false, errors.New("aborted while extensions were starting")
	}
	if owner, params := s.ownerOf(text); owner != nil {
		if c.command.name != "prompt" {
			return "", false, fmt.Errorf("/%s is an extension's command: send it as a prompt", params.Name)
		}
		runCommand(c, owner, params)
		return "", false, errResponds
	}
	for _, peer := range s.peersWith(hookInput) {
		if peer == c.peer && peer.extension != nil {
			continue // it wrote the message, and may be waiting for the response
		}
		var result inputResult
		c.peer.await(func() { err = peer.hook(c.ctx, hookInput, inputParams{text, nonNil(images)}, &result) })
		if err == errAborted {
			return "", false, errors.New("aborted while an input hook had the message")
		}
		if err == nil && result.Handled {
			return "", true, nil
		}
		text = cmp.Or(result.Text, text)
	}
	return text, false, nil
}

type startParams struct {
	Prompt       string `json:"prompt"`
	SystemPrompt string `json:"systemPrompt"`
}

type startResult struct {
	SystemPrompt string         `json:"systemPrompt"`
	Message      *customMessage `json:"message"`
}

func (r *startResult) check() error {
	if r.Message == nil {
		return nil
	}
	return r.Message.check()
}

// BeforeAgentStart lets peers replace the run's system prompt and add messages.
func (s *Server) BeforeAgentStart(ctx context.Context, prompt, system string) (_ string, added []*loop.Message) {
	for _, peer := range s.peersWith(hookBeforeAgentStart) {
		var result startResult
		if peer.hook(ctx, hookBeforeAgentStart, startParams{prompt, system}, &result) != nil {
			continue
		}
		if system = cmp.Or(result.SystemPrompt, system); result.Message != nil {
			added = append(added, result.Message.message())
		}
	}
	return system, added
}

type contextResult struct {
	Messages []*loop.Message `json:"messages"`
}

func (r *contextResult) check() error {
	if r.Messages != nil && len(r.Messages) == 0 {
		return errors.New(`field "messages" must not be empty`)
	}
	if i := slices.IndexFunc(r.Messages, func(m *loop.Message) bool { return m == nil || m.Role == "" }); i >= 0 {
		return fmt.Errorf(`field "messages[%d]" must be an object with a "role"`, i)
	}
	return nil
}

// Context lets peers change the messages of one request.
func (s *Server) Context(ctx context.Context, messages []*loop.Message) []*loop.Message {
	for _, peer := range s.peersWith(hookContext) {
		var result contextResult
		if peer.hook(ctx, hookContext, messagesData(messages), &result) == nil && result.Messages != nil {
			messages = result.Messages
		}
	}
	return messages
}

type callParams struct {
	ToolCallID string          `json:"toolCallId"`
	ToolName   string          `json:"toolName"`
	Args       json.RawMessage `json:"args"`
}

func paramsOf(call loop.ToolCall) callParams { return callParams{call.ID, call.Name, call.Arguments} }

type verdict struct {
	Args   arguments `json:"args"`
	Block  bool      `json:"block"`
	Reason string    `json:"reason"`
}

// arguments are a tool call's: a JSON object.
type arguments []byte

func (a *arguments) UnmarshalJSON(data []byte) error {
	if rawjson.IsNull(data) {
		return nil
	}
	if data[0] != '{' {
		return errors.New(`field "args" must be an object`)
	}
	*a = slices.Clone(data)
	return nil
}

// guards waits out a reload, which must not open a gap between the old
// extensions and the new.
func (s *Server) guards(ctx context.Context) []*Peer {
	for {
		before := s.peersWith(hookToolCall)
		s.waitForStart(ctx, true)
		if slices.Equal(before, s.peersWith(hookToolCall)) {
			return before
		}
	}
}

// ToolCall lets peers rewrite a call's arguments, or refuse it.
func (s *Server) ToolCall(ctx context.Context, call loop.ToolCall) (json.RawMessage, error) {
	guards := s.guards(ctx)
	if ctx.Err() != nil {
		return nil, errAborted
	}
	for _, peer := range guards {
		var result verdict
		if err := peer.hook(ctx, hookToolCall, paramsOf(call), &result); err != nil {
			return nil, fmt.Errorf("blocked, because its guard gave no verdict: %w", err)
		}
		if result.Block {
			return nil, errors.New(cmp.Or(result.Reason, "blocked by "+peer.name()))
		}
		if result.Args != nil {
			call.Arguments = json.RawMessage(result.Args)
		}
	}
	return call.Arguments, nil
}

// A toolResult is a tool's result from a peer, or a change to one.
type toolResult struct {
	Content content         `json:"content"`
	Details json.RawMessage `json:"details"`
	IsError *bool           `json:"isError"`
}

// over returns base with the fields that r has.
func (r toolResult) over(base loop.ToolResult) loop.ToolResult {
	if r.Content != nil {
		base.Content = r.Content
	}
	if r.Details != nil {
		base.Details = r.Details
	}
	if r.IsError != nil {
		base.IsError = *r.IsError
	}
	return base
}

type resultParams struct {
	callParams
	Content []loop.Block    `json:"content"`
	Details json.RawMessage `json:"details,omitempty"`
	IsError bool            `json:"isError"`
}

// ToolResult lets peers change what a tool gave back.
func (s *Server) ToolResult(ctx context.Context, call loop.ToolCall, result loop.ToolResult) loop.ToolResult {
	for _, peer := range s.peersWith(hookToolResult) {
		var change toolResult
		params := resultParams{paramsOf(call), nonNil(result.Content), result.Details, result.IsError}
		if peer.hook(ctx, hookToolResult, params, &change) == nil {
			result = change.over(result)
		}
	}
	return result
}

// BeforeCompact lets the first peer that wants to cancel a compaction or write
// its summary.
func (s *Server) BeforeCompact(ctx context.Context, plan *agent.CompactionPlan) agent.CompactionChoice {
	for _, peer := range s.peersWith(hookBeforeCompact) {
		var choice agent.CompactionChoice
		if peer.hook(ctx, hookBeforeCompact, plan, &choice) == nil && (choice.Cancel || choice.Summary != "") {
			return choice
		}
	}
	return agent.CompactionChoice{}
}
