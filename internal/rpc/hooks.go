package rpc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"tau/internal/agent"
	"tau/internal/protocol"
	"tau/internal/text/rawjson"
	"tau/loop"
)

// Hooks run in load order, and each gets the result of the one before. A hook that
// fails is reported and skipped, except that a failing tool_call hook blocks the call,
// and a failing tool_result hook withholds the result.

var errReplaced = errors.New("it was stopped by a reload")

// peersWith returns the peers that have a hook, once no extension is starting.
// If ctx ends first, it returns those that it knows of.
func (s *Server) peersWith(ctx context.Context, hook string) []*peer {
	for {
		peers, complete := s.peersWithNow(hook)
		if complete || ctx.Err() != nil {
			return peers
		}
		s.waitFor(ctx, extensionsOnly)
	}
}

func (s *Server) peersWithNow(hook string) (peers []*peer, complete bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, peer := range s.peers {
		if slices.Contains(peer.registered.Hooks, hook) {
			peers = append(peers, peer)
		}
	}
	return peers, s.nextStartupLocked(extensionsOnly) == nil
}

// hook runs the peer's hook. If a reload stops the peer first, its replacement is asked
// instead, and if there is none, result is left as it is.
func (p *peer) hook(ctx context.Context, name string, params, result any) error {
	r := &request{method: name, params: params, result: result, timeout: p.server.HookTimeout}
	err := p.ask(ctx, r)
	if err != errReplaced {
		return err
	}
	for _, replacement := range p.server.peersWith(ctx, name) {
		if replacement.name() == p.name() {
			return replacement.ask(ctx, r)
		}
	}
	if ctx.Err() != nil {
		return errAborted
	}
	return nil
}

// offerInput lets peers change the text of a message, or take the message.
func (c *call) offerInput(input protocol.InputParams) (protocol.InputResult, error) {
	peers, _ := c.server.peersWithNow(protocol.HookInput) // the caller has waited, if it may
	for _, peer := range peers {
		if peer == c.peer && peer.extension != nil {
			continue // it wrote the message, and may be waiting for the response
		}
		var result protocol.InputResult
		var err error
		c.peer.await(func() { err = peer.hook(c.ctx, protocol.HookInput, input, &result) })
		switch {
		case err == errAborted && c.isOutOfTime():
			// As with any hook that does not answer, the message goes on. Its run saves it and stops.
			peer.server.reportError(peer.name(), protocol.HookInput, errors.New("no reply before --timeout ran out"))
		case err == errAborted:
			return result, errors.New("aborted while an input hook had the message")
		case err != nil:
		case result.Handled:
			return result, nil
		default:
			input.Text = cmp.Or(result.Text, input.Text)
		}
	}
	return protocol.InputResult{Text: input.Text}, nil
}

// WaitReady waits for extensions and MCP servers to start, and then checks the set-up.
func (s *Server) WaitReady(ctx context.Context, model *loop.Model) error {
	s.WaitForStart(ctx)
	return s.CheckSetup(ctx, model)
}

// BeforeAgentStart lets peers replace the run's system prompt and add messages.
func (s *Server) BeforeAgentStart(ctx context.Context, prompt, system string) (string, []*loop.Message) {
	var added []*loop.Message
	for _, peer := range s.peersWith(ctx, protocol.HookBeforeAgentStart) {
		params := protocol.StartParams{Prompt: prompt, SystemPrompt: system}
		var result protocol.StartResult
		err := peer.hook(ctx, protocol.HookBeforeAgentStart, params, &result)
		if err != nil {
			continue
		}
		system = cmp.Or(result.SystemPrompt, system)
		if result.Message != nil {
			added = append(added, customMessage(result.Message))
		}
	}
	return system, added
}

// Context lets peers change the messages of one request.
func (s *Server) Context(ctx context.Context, messages []*loop.Message) []*loop.Message {
	for _, peer := range s.peersWith(ctx, protocol.HookContext) {
		var result protocol.Messages
		err := peer.hook(ctx, protocol.HookContext, protocol.Messages{Messages: messages}, &result)
		if err == nil && result.Messages != nil {
			messages = result.Messages
		}
	}
	return messages
}

func checkContext(messages []*loop.Message) error {
	if messages != nil && len(messages) == 0 {
		return errors.New(`field "messages" must not be empty`)
	}
	for i, m := range messages {
		if m == nil || m.Role == "" {
			return fmt.Errorf(`field "messages[%d]" must be an object with a "role"`, i)
		}
	}
	return nil
}

// ToolCall lets peers rewrite a call's arguments, or refuse it.
func (s *Server) ToolCall(ctx context.Context, call loop.ToolCall) (json.RawMessage, error) {
	guards := s.peersWith(ctx, protocol.HookToolCall)
	if ctx.Err() != nil {
		return nil, errAborted
	}
	for _, peer := range guards {
		params, err := s.describeCall(ctx, call)
		if err != nil {
			return nil, fmt.Errorf("blocked, because its path is not known: %w", err)
		}
		var verdict protocol.Verdict
		err = peer.hook(ctx, protocol.HookToolCall, params, &verdict)
		if err != nil && ctx.Err() != nil { // the guard is not at fault
			return nil, errors.New("not run: the run was aborted")
		}
		if err != nil {
			return nil, fmt.Errorf("blocked, because its guard gave no verdict: %w", err)
		}
		if verdict.Block {
			return nil, errors.New(cmp.Or(verdict.Reason, "blocked by "+peer.name()))
		}
		if !rawjson.IsNull(verdict.Args) {
			call.Arguments = verdict.Args
		}
	}
	if call.Name == "edit" || call.Name == "write" {
		s.pauseForEditors(ctx)
	}
	return call.Arguments, nil
}

// InterceptsCalls reports whether a hook comes between two calls, so that the tracker must look at the files twice.
func (s *Server) InterceptsCalls() bool {
	guards, complete := s.peersWithNow(protocol.HookToolCall)
	filters, _ := s.peersWithNow(protocol.HookToolResult)
	return !complete || len(guards)+len(filters) > 0
}

// describeCall adds the path that a file tool opens. A hook could not work that out by itself,
// since a tool also takes ~, @ and file:// paths.
func (s *Server) describeCall(ctx context.Context, call loop.ToolCall) (protocol.ToolCallParams, error) {
	path, err := s.agent.Workspace().Site.Path(ctx, call.Name, call.Arguments)
	return protocol.ToolCallParams{ToolCall: wireCall(call), Path: path}, err
}

// checkArguments refuses arguments that a later hook and the tool could read differently.
func checkArguments(args json.RawMessage) error {
	if rawjson.IsNull(args) {
		return nil
	}
	if args[0] != '{' {
		return errors.New(`field "args" must be an object`)
	}
	if key, found := rawjson.RepeatedKey(args); found {
		return fmt.Errorf(`field "args" has the key %.40q twice`, key)
	}
	return nil
}

// pauseForEditors gives a client that has just seen tool_execution_start a moment to
// read the old file. Pi's editor clients do that to show a diff.
func (s *Server) pauseForEditors(ctx context.Context) {
	s.client.out.wait(ctx, 0)
	time.Sleep(3 * time.Millisecond)
}

// hookTimeoutAfterAbort is how long the hooks together get for the result of an aborted call.
const hookTimeoutAfterAbort = 300 * time.Millisecond

// ToolResult lets peers change what a tool returned. A hook may be there to mask
// something, so if it fails in any way, the result is withheld.
func (s *Server) ToolResult(ctx context.Context, call loop.ToolCall, result loop.ToolResult) loop.ToolResult {
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), hookTimeoutAfterAbort)
		defer cancel()
	}
	for _, peer := range s.peersWith(ctx, protocol.HookToolResult) {
		params := protocol.ToolResultParams{Content: nonNil(result.Content), Details: result.Details, IsError: result.IsError}
		var change protocol.ToolResult
		var err error
		params.ToolCallParams, err = s.describeCall(ctx, call)
		if err == nil {
			err = peer.hook(ctx, protocol.HookToolResult, params, &change)
		}
		if err != nil {
			withheld := loop.Text("The call ran, but its result is withheld, because a hook did not see it: " + err.Error())
			return loop.ToolResult{Content: []loop.Block{withheld}, IsError: true, Usage: result.Usage}
		}
		result = overlay(result, change)
	}
	return result
}

// BeforeCompact returns the answer of the first peer that cancels a compaction or writes its summary.
func (s *Server) BeforeCompact(ctx context.Context, params protocol.CompactParams) protocol.CompactResult {
	for _, peer := range s.peersWith(ctx, protocol.HookBeforeCompact) {
		var result protocol.CompactResult
		err := peer.hook(ctx, protocol.HookBeforeCompact, params, &result)
		if err == nil && (result.Cancel || result.Summary != "") {
			return result
		}
	}
	return protocol.CompactResult{}
}

// BeforeSettle returns the check that asks the peers about an answer, or nil if none wants to be asked.
func (s *Server) BeforeSettle() agent.Check {
	if peers, complete := s.peersWithNow(protocol.HookBeforeSettle); complete && len(peers) == 0 {
		return nil
	}
	return func(ctx context.Context, params protocol.SettleParams) (*loop.Message, error) {
		for _, peer := range s.peersWith(ctx, protocol.HookBeforeSettle) {
			var result protocol.SettleResult
			if err := peer.hook(ctx, protocol.HookBeforeSettle, params, &result); err != nil {
				return nil, fmt.Errorf("its before_settle hook gave no verdict: %w", err)
			}
			if result.Message != nil {
				return customMessage((*protocol.CustomMessage)(result.Message)), nil
			}
		}
		return nil, nil
	}
}
