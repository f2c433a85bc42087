package rpc

// This file has the commands about what the agent runs with: model, thinking
// level, tools and slash commands.

func getState(c *call) (any, error) { return c.agent.State(), nil }

func getAvailableModels(c *call) (any, error) {
	return member("models", nonNil(c.agent.AvailableModels())), nil
}

type modelArgs struct {
	Provider string `json:"provider" rpc:"required"`
	ModelID  string `json:"modelId" rpc:"required"`
}

func setModel(c *call, args modelArgs) (any, error) {
	return c.agent.SetModel(args.Provider, args.ModelID)
}

// cycleModel's nil pointer, when there is no other model, is sent as null.
func cycleModel(c *call) (any, error) { return c.agent.CycleModel() }

func getThinkingLevels(c *call) (any, error) { return member("levels", c.agent.ThinkingLevels()), nil }

type thinkingArgs struct {
	Level string `json:"level" rpc:"required" oneof:"off minimal low medium high xhigh max"`
}

func setThinkingLevel(c *call, args thinkingArgs) (any, error) {
	return nil, c.agent.SetThinkingLevel(args.Level)
}

func cycleThinkingLevel(c *call) (any, error) {
	level, err := c.agent.CycleThinkingLevel()
	if level == "" {
		return raw(null), err
	}
	return member("level", level), err
}

func getCommands(c *call) (any, error) {
	c.waitForStart(true)
	all := append(c.peer.server.slashCommands(), c.agent.Workspace().Resources.Commands()...)
	return member("commands", nonNil(all)), nil
}

func getTools(c *call) (any, error) {
	c.waitForStart(false)
	return member("tools", c.agent.Tools()), nil
}

type toolsArgs struct {
	Tools []string `json:"tools" rpc:"required"`
}

func setTools(c *call, args toolsArgs) (any, error) {
	c.waitForStart(false)
	return nil, c.agent.SetTools(args.Tools)
}

// waitForStart lets a client see what extensions and MCP servers will add. An
// extension does not wait, since it could be waiting for itself.
func (c *call) waitForStart(onlyExtensions bool) {
	s := c.peer.server
	if c.peer.extension == nil && s.nextStartup(onlyExtensions) != nil {
		c.peer.await(func() { s.waitForStart(c.ctx, onlyExtensions) })
	}
}

func reload(c *call) (any, error) {
	if err := c.agent.Reload(); err != nil {
		return nil, err
	}
	return nil, c.peer.server.Reload()
}

// nonNil makes an empty list encode as [] rather than null.
func nonNil[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
