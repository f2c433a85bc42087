package rpc

import (
	"errors"
	"strings"

	"tau/internal/agent"
	"tau/internal/tools"
	"tau/loop"
)

// This file has the commands that start, feed and stop work.

type messageArgs struct {
	Message           string  `json:"message" rpc:"required"`
	Images            []image `json:"images"`
	StreamingBehavior string  `json:"streamingBehavior" oneof:"steer followUp"`
}

func startPrompt(c *call, args messageArgs) (any, error) {
	return submit(c, args, agent.Input{Start: true, Queue: agent.Queue(args.StreamingBehavior)})
}

func queueAs(queue agent.Queue) func(*call, messageArgs) (any, error) {
	return func(c *call, args messageArgs) (any, error) { return submit(c, args, agent.Input{Queue: queue}) }
}

// submit offers a message to extensions, expands it, and gives it to the agent.
func submit(c *call, args messageArgs, input agent.Input) (any, error) {
	images, err := imageBlocks(args.Images)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(args.Message) == "" && len(images) == 0 {
		return nil, errors.New(`field "message" is empty`)
	}
	text, handled, err := intercept(c, args.Message, args.Images)
	if err != nil || handled {
		return disposition("handled"), err
	}
	if text, err = c.agent.Workspace().Resources.Expand(text); err != nil {
		return nil, err
	}
	input.ID, input.Message = c.id, loop.UserMessage(text, images...)
	c.peer.queuedLast = !input.Start
	return accept(c, input)
}

// accept has the agent send the response, so that it precedes the run's events.
func accept(c *call, input agent.Input) (any, error) {
	err := c.agent.Submit(input, func(how string) { c.respond(disposition(how), nil) })
	return nil, respondsUnless(err)
}

func disposition(how string) raw { return raw(`{"disposition":"` + how + `"}`) }

// respondsUnless is the result of a handler that has started work which will
// respond, unless err kept it from starting.
func respondsUnless(err error) error {
	if err != nil {
		return err
	}
	return errResponds
}

func continueRun(c *call) (any, error) { return accept(c, agent.Input{ID: c.id, Start: true}) }

func abort(c *call) (any, error) {
	c.agent.Abort()
	return nil, nil
}

func clearQueue(c *call) (any, error) { return c.agent.ClearQueue(), nil }

type queueModeArgs struct {
	Mode string `json:"mode" rpc:"required" oneof:"all one-at-a-time"`
}

func setQueueMode(queue agent.Queue) func(*call, queueModeArgs) (any, error) {
	return func(c *call, args queueModeArgs) (any, error) {
		c.agent.SetQueueMode(queue, args.Mode)
		return nil, nil
	}
}

type compactArgs struct {
	CustomInstructions string `json:"customInstructions"`
}

func compactNow(c *call, args compactArgs) (any, error) {
	return nil, respondsUnless(c.agent.Compact(args.CustomInstructions, func(result *agent.Compaction, err error) {
		c.respond(result, err)
	}))
}

type switchArgs struct {
	Enabled bool `json:"enabled" rpc:"required"`
}

func setAutoCompaction(c *call, args switchArgs) (any, error) {
	c.agent.SetAutoCompaction(args.Enabled)
	return nil, nil
}

func setAutoRetry(c *call, args switchArgs) (any, error) {
	c.agent.SetAutoRetry(args.Enabled)
	return nil, nil
}

func abortRetry(c *call) (any, error) {
	c.agent.AbortRetry(func() { c.respond(nil, nil) })
	return nil, errResponds
}

type bashArgs struct {
	Command            string `json:"command" rpc:"required"`
	ExcludeFromContext bool   `json:"excludeFromContext"`
}

func bash(c *call, args bashArgs) (any, error) {
	return nil, respondsUnless(c.agent.Bash(c.id, args.Command, args.ExcludeFromContext, func(result tools.ShellResult, err error) {
		c.respond(result, err)
	}))
}

func abortBash(c *call) (any, error) {
	c.agent.AbortBash(func() { c.respond(nil, nil) })
	return nil, errResponds
}
