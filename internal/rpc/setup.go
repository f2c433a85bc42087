package rpc

import (
	"fmt"
	"time"

	"tau/internal/protocol"
)

// This file has the commands about what the agent runs with: its models, tools and resources.

// getAvailableModels normally responds before the next command is handled. If a local server
// is slow to list its models, later commands go ahead.
func (c *call) getAvailableModels() (any, error) {
	const timeout = 250 * time.Millisecond
	answered := make(chan struct{})
	c.peer.background.Go(func() {
		c.respond(protocol.Models{Models: nonNil(c.agent.AvailableModels())}, nil)
		close(answered)
	})
	select {
	case <-answered:
	case <-time.After(timeout):
	}
	return later{}, nil
}

func (c *call) getTools() protocol.Tools {
	c.waitFor(mcpToo) // after an abort, those that are known will do
	all := []protocol.Tool{}
	for _, tool := range c.agent.Tools() {
		all = append(all, protocol.Tool{Name: tool.Name, Description: tool.Description, Parameters: tool.Parameters, Active: tool.Active})
	}
	return protocol.Tools{Tools: all}
}

func (c *call) setTools(names []string) error {
	c.waitFor(mcpToo)
	if err := c.agent.SetTools(names); err != nil {
		return fmt.Errorf(`field "tools" has %w; get_tools lists them`, err)
	}
	return nil
}

// getResources waits for the extensions in the background, so that no command behind it has to.
func (c *call) getResources() (any, error) {
	resources := c.agent.Workspace().Resources
	return c.inBackground(func() (any, error) {
		if c.peer.extension == nil { // an extension could be waiting for itself
			c.server.waitFor(c.ctx, extensionsOnly)
		}
		return protocol.Resources{
			ContextFiles: nonNil(resources.ContextFiles()),
			Skills:       nonNil(resources.SkillNames()),
			Extensions:   nonNil(c.server.runningExtensions()),
		}, nil
	})
}
