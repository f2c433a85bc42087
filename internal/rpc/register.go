package rpc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"tau/internal/prompt"
	"tau/internal/rawjson"
	"tau/loop"
)

// This file has what a peer can add to a session: tools and commands.
// Its hooks are in hooks.go.

type registration struct {
	Events   []string       `json:"events"`
	Hooks    []string       `json:"hooks"`
	Tools    []toolSpec     `json:"tools"`
	Commands []slashCommand `json:"commands"`

	done bool
}

type toolSpec struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
	ReadOnly    bool            `json:"readOnly"`
	TimeoutMs   int32           `json:"timeoutMs"`
}

type slashCommand struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

// register replaces whatever the peer had registered before.
func register(c *call) (any, error) {
	var r registration
	err := decode(c.line, &r)
	if err == nil {
		err = r.check()
	}
	if err != nil {
		if c.peer.extension != nil {
			c.peer.keepGuard(c.line)
			c.peer.extension.fail(fmt.Errorf("register: %w", err))
		}
		return nil, err
	}
	r.done = true
	s := c.peer.server
	s.mu.Lock()
	c.peer.registered = r
	c.respond(nil, nil) // before any event or request that it asked for
	s.mu.Unlock()
	if c.peer.extension != nil {
		c.peer.extension.started()
	}
	return nil, errResponds
}

// keepGuard makes a guard whose registration is refused block calls, as a dead one does.
func (p *Peer) keepGuard(register []byte) {
	if bytes.Contains(rawjson.Get(register, "hooks"), []byte(hookToolCall)) {
		p.server.mu.Lock()
		defer p.server.mu.Unlock()
		p.registered.Hooks = []string{hookToolCall}
	}
}

func (r *registration) check() error {
	if err := errors.Join(checkNames("events", r.Events, eventNames()), checkNames("hooks", r.Hooks, hookNames())); err != nil {
		return err
	}
	for i, tool := range r.Tools {
		if !isToolName(tool.Name) {
			return fmt.Errorf(`field "tools[%d].name" must be 1 to 64 letters, digits, "_" or "-"`, i)
		}
		if rawjson.IsNull(tool.Parameters) {
			r.Tools[i].Parameters = []byte(`{"type":"object","properties":{}}`)
		} else if rawjson.String(rawjson.Get(tool.Parameters, "type")) != "object" {
			return fmt.Errorf(`field "tools[%d].parameters" must be a JSON Schema with "type":"object"`, i)
		}
	}
	for i, command := range r.Commands {
		if command.Name == "" || command.Name[0] == '/' || strings.ContainsFunc(command.Name, unicode.IsSpace) {
			return fmt.Errorf(`field "commands[%d].name" must be one word, without the slash`, i)
		}
	}
	return nil
}

func checkNames(field string, names, known []string) error {
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("field %q has %.40q, which is none of %s", field, name, strings.Join(known, ", "))
		}
	}
	return nil
}

// isToolName reports whether every provider accepts name.
func isToolName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return name != "" && len(name) <= 64 && strings.Trim(name, allowed) == ""
}

type toolset struct {
	source string
	tools  []loop.Tool
}

// SetTools replaces the tools that come from source, an MCP server.
func (s *Server) SetTools(source string, tools []loop.Tool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.toolsets = slices.DeleteFunc(s.toolsets, func(set toolset) bool { return set.source == source })
	s.toolsets = append(s.toolsets, toolset{source, tools})
	// Servers start in any order, but a prompt cache needs the same one every time.
	slices.SortFunc(s.toolsets, func(a, b toolset) int { return strings.Compare(a.source, b.source) })
}

// ClearTools forgets the tools of all MCP servers.
func (s *Server) ClearTools() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.toolsets = nil
}

// Tools returns the tools of MCP servers and peers. As with commands, the first
// peer to have a name keeps it.
func (s *Server) Tools() (tools []loop.Tool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, set := range s.toolsets {
		tools = append(tools, set.tools...)
	}
	ofPeers := len(tools)
	for _, peer := range s.peers {
		for _, spec := range peer.registered.Tools {
			if !slices.ContainsFunc(tools[ofPeers:], func(t loop.Tool) bool { return t.Name == spec.Name }) {
				tools = append(tools, peer.tool(spec))
			}
		}
	}
	return tools
}

// toolPatience is how many hook timeouts a tool or a command may be silent for.
const toolPatience = 10

func (p *Peer) tool(spec toolSpec) loop.Tool {
	patience := toolPatience * p.server.HookTimeout
	if spec.TimeoutMs > 0 {
		patience = time.Duration(spec.TimeoutMs) * time.Millisecond
	}
	run := func(ctx context.Context, call loop.ToolCall) (loop.ToolResult, error) {
		var result toolResult
		err := p.ask(ctx, &request{
			method: "tool", params: paramsOf(call), result: &result, patience: patience,
			progress: func(partial toolResult) { call.Progress(partial.over(loop.ToolResult{})) },
		})
		return result.over(loop.ToolResult{}), err
	}
	return loop.Tool{Name: spec.Name, Description: spec.Description, Parameters: spec.Parameters, ReadOnly: spec.ReadOnly, Run: run}
}

func (s *Server) slashCommands() (commands []prompt.Command) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, peer := range s.peers {
		source := prompt.SourceInfo{Path: peer.name(), Source: "cli", Scope: "temporary", Origin: "top-level"}
		if peer.extension != nil {
			source = peer.extension.Source
		}
		for _, c := range peer.registered.Commands {
			commands = append(commands, prompt.Command{Name: c.Name, Description: c.Description, Source: "extension", SourceInfo: source})
		}
	}
	return commands
}

type commandParams struct {
	Name string `json:"name"`
	Args string `json:"args"`
}

// ownerOf returns the peer that registered the slash command in text, or nil.
func (s *Server) ownerOf(text string) (*Peer, commandParams) {
	text, slash := strings.CutPrefix(text, "/")
	params := commandParams{Name: text}
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		params = commandParams{text[:end], strings.TrimSpace(text[end:])}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, peer := range s.peers {
		if slash && slices.ContainsFunc(peer.registered.Commands, func(c slashCommand) bool { return c.Name == params.Name }) {
			return peer, params
		}
	}
	return nil, params
}

// runCommand responds to a prompt once owner has run it. Other commands go on
// meanwhile, since it may be waiting for the user.
func runCommand(c *call, owner *Peer, params commandParams) {
	c.peer.unsettled.Go(func() {
		err := owner.ask(c.ctx, &request{method: "command", params: params, patience: toolPatience * owner.server.HookTimeout})
		c.respond(disposition("handled"), err)
	})
}
