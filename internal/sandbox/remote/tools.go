package remote

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"tau/internal/protocol"
	"tau/internal/tools"
	"tau/loop"
)

// Tools returns the built-in tools, run by the peer. Of config only the shell
// and its environment count.
func (c *Client) Tools(config tools.Config) []loop.Tool {
	all := tools.Builtin(config)
	for i, tool := range all {
		all[i].Run = func(ctx context.Context, call loop.ToolCall) (loop.ToolResult, error) {
			call.Name = tool.Name
			return c.runTool(ctx, config, call)
		}
	}
	return all
}

func (c *Client) runTool(ctx context.Context, config tools.Config, call loop.ToolCall) (loop.ToolResult, error) {
	p := params{ToolCall: protocol.ToolCall{ToolCallID: call.ID, ToolName: call.Name, Args: call.Arguments}}
	if call.Name == "bash" {
		p = p.withShell(config)
	}
	if limit := config.BashLimit(call.Arguments); call.Name == "bash" && limit > 0 {
		var cancel func()
		ctx, cancel = c.withTimeout(ctx, limit+deadlineGrace, errOverdue)
		defer cancel()
	}
	var result loop.ToolResult
	err := c.request(ctx, methodTool, p, &result, func(update incoming) {
		var partial loop.ToolResult
		err := json.Unmarshal(update.Result, &partial)
		if err == nil && isTextAndImages(partial.Content) {
			call.Progress(partial)
		}
	})
	if err == nil && !isTextAndImages(result.Content) {
		err = errors.New("the tools' process gave a malformed reply: not text or images")
	}
	if err != nil {
		return loop.ToolResult{}, err
	}
	return result, nil
}

func (p params) withShell(config tools.Config) params {
	p.ShellPath = config.ShellPath
	p.ShellPrefix = config.ShellPrefix
	p.WaitMs = config.CommandWait.Milliseconds()
	if config.Env != nil {
		p.Env = config.Env()
	}
	return p
}

func isTextAndImages(content []loop.Block) bool {
	isOther := func(block loop.Block) bool { return block.Type != loop.BlockText && block.Type != loop.BlockImage }
	return content != nil && !slices.ContainsFunc(content, isOther)
}

// RunShell is [tools.RunShell], run by the peer.
func (c *Client) RunShell(ctx context.Context, config tools.Config, command string, onOutput func(string)) (tools.ShellResult, error) {
	var result tools.ShellResult
	err := c.request(ctx, methodUserShell, params{Command: command}.withShell(config), &result, func(update incoming) {
		var chunk userShellChunk
		err := json.Unmarshal(update.Result, &chunk)
		if err == nil && onOutput != nil {
			onOutput(chunk.Delta)
		}
	})
	if errors.Is(err, errAborted) {
		return tools.ShellResult{Cancelled: true}, nil
	}
	return result, err
}
