package loop

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"tau/internal/text/rawjson"
)

// RunCalls runs the tool calls in reply, adds their results to the transcript, and
// returns those in the order of the calls. Neighbouring read-only calls run in parallel.
func (l *Loop) RunCalls(ctx context.Context, reply *Message) (results []*Message) {
	calls := reply.ToolCalls()
	for len(calls) > 0 {
		group := calls[:l.parallelCalls(calls)]
		calls = calls[len(group):]
		for _, call := range group {
			l.emit(new(startOf(call)))
		}
		messages := make([]*Message, len(group))
		var others sync.WaitGroup
		for i := 1; i < len(group); i++ {
			others.Go(func() { messages[i] = l.runCall(ctx, reply, group[i]) })
		}
		messages[0] = l.runCall(ctx, reply, group[0])
		others.Wait()
		l.Add(messages...)
		results = append(results, messages...)
	}
	return results
}

// parallelCalls returns how many of the first calls may run at once.
func (l *Loop) parallelCalls(calls []Block) int {
	const maxParallel = 16
	n := 0
	for n < min(len(calls), maxParallel) && l.tool(calls[n].Name).ReadOnly {
		n++
	}
	return max(n, 1)
}

// tool returns the tool of that name, or the zero Tool.
func (l *Loop) tool(name string) Tool {
	for _, tool := range l.Request.Tools {
		if tool.Name == name {
			return tool
		}
	}
	return Tool{}
}

func startOf(call Block) ToolStart {
	if len(call.Arguments) == 0 {
		call.Arguments = []byte("{}")
	}
	return ToolStart{ID: call.ID, Name: call.Name, Arguments: call.Arguments}
}

// runCall runs one call, or refuses it, and returns its result as a message.
func (l *Loop) runCall(ctx context.Context, reply *Message, call Block) *Message {
	end := &ToolEnd{ID: call.ID, Name: call.Name}
	err := l.refusal(ctx, reply, call)
	if err == nil {
		started := time.Now()
		end.Result, err = l.execute(ctx, startOf(call))
		end.DurationMs = millisecondsSince(started)
	}
	if err != nil {
		end.Result = ErrorResult(err)
	}
	l.emit(end)
	return &Message{
		Role:       RoleToolResult,
		ToolCallID: call.ID,
		ToolName:   call.Name,
		Content:    end.Result.Content,
		Details:    end.Result.Details,
		IsError:    end.Result.IsError,
		Usage:      end.Result.Usage,
		DurationMs: end.DurationMs,
		Timestamp:  time.Now().UnixMilli(),
	}
}

// refusal returns the reason, written for the model, why call must not run. It is nil if the call may run.
func (l *Loop) refusal(ctx context.Context, reply *Message, call Block) error {
	switch {
	case ctx.Err() != nil:
		return errors.New("not run: the run was aborted")
	case reply.StopReason == StopLength:
		// Arguments that were cut short can still parse, and would do harm.
		return errors.New("not run: the reply reached the output limit, so the call may be incomplete; send it again, in smaller parts")
	case call.ArgumentsError != "":
		return fmt.Errorf("not run: %s", call.ArgumentsError)
	case l.tool(call.Name).Run == nil:
		return fmt.Errorf("not run: there is no tool named %q", call.Name)
	}
	// JSON parsers differ on which value of a repeated key wins, so a hook could
	// check one value while the tool uses the other.
	if key, repeated := rawjson.RepeatedKey(call.Arguments); repeated {
		return fmt.Errorf("not run: the arguments have the key %.80q twice; send the call again with it once", key)
	}
	return nil
}

// execute runs a tool, and passes on its progress only until it returns.
func (l *Loop) execute(ctx context.Context, start ToolStart) (ToolResult, error) {
	var mu sync.Mutex
	running := true
	defer func() {
		mu.Lock()
		defer mu.Unlock()
		running = false
	}()
	return l.tool(start.Name).Run(ctx, ToolCall{
		ID: start.ID, Name: start.Name, Arguments: start.Arguments,
		Progress: func(partial ToolResult) {
			mu.Lock()
			defer mu.Unlock()
			if running {
				l.emit(&ToolUpdate{ToolStart: start, Partial: partial})
			}
		},
	})
}
