package remote

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	"tau/internal/protocol"
	"tau/internal/text/rawjson"
	"tau/internal/tools"
	"tau/loop"
)

// Tools returns the built-in tools, which run at the site. Outside this process, only
// the shell and its environment count of config.
func (s Site) Tools(config tools.Config) []loop.Tool {
	all := tools.Builtin(config)
	if s.client == nil {
		return all
	}
	for i, tool := range all {
		all[i].Run = func(ctx context.Context, call loop.ToolCall) (loop.ToolResult, error) {
			call.Name = tool.Name
			return s.runTool(ctx, config, call)
		}
	}
	return all
}

func (s Site) runTool(ctx context.Context, config tools.Config, call loop.ToolCall) (loop.ToolResult, error) {
	p := params{ToolCall: protocol.ToolCall{ToolCallID: call.ID, ToolName: call.Name, Args: call.Arguments}}
	if call.Name == "bash" {
		p = p.withShell(config)
	}
	if limit := config.BashLimit(call.Arguments); call.Name == "bash" && limit > 0 {
		var cancel func()
		ctx, cancel = s.client.withTimeout(ctx, limit+deadlineGrace, errOverdue)
		defer cancel()
	}
	var result loop.ToolResult
	err := s.client.request(ctx, methodTool, p, &result, func(update incoming) {
		var partial loop.ToolResult
		err := json.Unmarshal(update.Result, &partial)
		if err == nil && isTextAndImages(partial.Content) {
			call.Progress(partial)
		}
	})
	s.box.AfterCall(rawjson.StringAt(result.Details, "fullOutputPath"))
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

// RunShell is [tools.RunShell], at the site.
func (s Site) RunShell(ctx context.Context, config tools.Config, command string, onOutput func(string)) (protocol.BashResult, error) {
	if s.client == nil {
		return tools.RunShell(ctx, config, command, onOutput)
	}
	var result protocol.BashResult
	err := s.client.request(ctx, methodUserShell, params{Command: command}.withShell(config), &result, func(update incoming) {
		var chunk userShellChunk
		err := json.Unmarshal(update.Result, &chunk)
		if err == nil && onOutput != nil {
			onOutput(chunk.Delta)
		}
	})
	s.box.AfterCall(result.FullOutputPath)
	if errors.Is(err, errAborted) {
		return protocol.BashResult{Cancelled: true}, nil
	}
	return result, err
}

// Path returns the absolute path that a built-in tool will open at the site, or "".
func (s Site) Path(ctx context.Context, tool string, arguments json.RawMessage) (string, error) {
	if s.config.Command == "" {
		return tools.Config{Cwd: s.config.Cwd}.Path(tool, arguments), nil
	}
	var result pathResult
	err := s.Call(ctx, methodPath, params{ToolCall: protocol.ToolCall{ToolName: tool, Args: arguments}}, &result)
	return result.Path, err
}

// Preview is [tools.Config.Preview] at the site, so it reads only what the tools can read.
func (s Site) Preview(ctx context.Context, call protocol.ToolCall) (effect protocol.Effect, err error) {
	err = s.Call(ctx, methodPreview, params{ToolCall: call}, &effect)
	return effect, err
}

// StillRunning is [tools.Jobs.StillRunning] at the site.
func (s Site) StillRunning(ctx context.Context, commands []tools.SlowCommand) (running []tools.SlowCommand, err error) {
	err = s.Call(ctx, methodRunning, params{Slow: commands}, &running)
	return running, err
}

// Call makes a request of the server at the site, such as for one of its handlers.
// Params and result cross as JSON.
func (s Site) Call(ctx context.Context, method string, params, result any) error {
	if s.client != nil {
		return s.client.request(ctx, method, params, result, nil)
	}
	encoded, err := json.Marshal(params)
	if err != nil {
		return err
	}
	here := server{tools: tools.Config{Cwd: s.config.Cwd, Jobs: s.config.Jobs}, handlers: s.config.Handlers}
	answer, err := here.handle(ctx, method, encoded, nil)
	if err != nil {
		return err
	}
	// In this process the answer has the type that the caller wants, or is a pointer to that.
	reflect.ValueOf(result).Elem().Set(reflect.Indirect(reflect.ValueOf(answer)))
	return nil
}
