package rpc

import (
	"fmt"

	"tau/internal/protocol"
)

func (c *call) getCommands() protocol.SlashCommands {
	c.waitFor(extensionsOnly)
	all := c.server.slashCommands()
	for _, command := range c.agent.Workspace().Resources.Commands() {
		from := command.Origin
		all = append(all, protocol.SlashCommand{
			Name: command.Name, Description: command.Description, Source: command.Source,
			SourceInfo: protocol.SourceInfo{
				Path: from.Path, Source: from.Source, Scope: from.Scope, Origin: "top-level", BaseDir: from.BaseDir,
			},
		})
	}
	return protocol.SlashCommands{Commands: nonNil(all)}
}

func (s *Server) slashCommands() []protocol.SlashCommand {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []protocol.SlashCommand
	for _, peer := range s.peers {
		source := protocol.SourceInfo{Path: peer.name(), Source: "cli", Scope: "temporary", Origin: "top-level"}
		if peer.extension != nil {
			source = peer.extension.SourceInfo
		}
		for _, spec := range peer.registered.Commands {
			all = append(all, protocol.SlashCommand{Name: spec.Name, Description: spec.Description, Source: "extension", SourceInfo: source})
		}
	}
	return all
}

// ownerOf returns the first peer that registered the slash command in text, or nil.
func (s *Server) ownerOf(text string) (*peer, protocol.CommandParams) {
	params := protocol.ParseCommand(text)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, peer := range s.peers {
		for _, spec := range peer.registered.Commands {
			if spec.Name == params.Name {
				return peer, params
			}
		}
	}
	return nil, params
}

// runSlashCommand responds to a prompt once owner has run it. Other commands go
// on meanwhile, since it may be waiting for the user.
func (c *call) runSlashCommand(owner *peer, params protocol.CommandParams) (any, error) {
	if c.name != (protocol.Prompt{}).Type() {
		return nil, fmt.Errorf("/%s is an extension's command: send it as a prompt", params.Name)
	}
	return c.inBackground(func() (any, error) {
		r := &request{method: protocol.MethodCommand, params: params, timeout: toolTimeoutFactor * c.server.HookTimeout}
		return protocol.Accepted{Disposition: protocol.Handled}, owner.ask(c.ctx, r)
	})
}
