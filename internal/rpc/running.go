package rpc

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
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

type image struct {
	Type     string `json:"type"`
	Data     string `json:"data"`
	MimeType string `json:"mimeType"`
}

// decode returns the file of an image that is item i of a field.
func (m image) decode(field string, i int) ([]byte, error) {
	data, err := base64.StdEncoding.DecodeString(m.Data)
	switch {
	case m.Type != "" && m.Type != string(loop.BlockImage):
		return nil, fmt.Errorf(`field "%s[%d].type" must be "image"`, field, i)
	case err != nil || len(data) == 0:
		return nil, fmt.Errorf(`field "%s[%d].data" must be an image in base64`, field, i)
	case !strings.HasPrefix(m.MimeType, "image/"):
		return nil, fmt.Errorf(`field "%s[%d].mimeType" must be an image type, such as image/png`, field, i)
	}
	return data, nil
}

// promptImages shrinks large images, and refuses any that would make a provider
// refuse every later request.
func promptImages(images []image) ([]loop.Block, error) {
	blocks := make([]loop.Block, len(images))
	for i, image := range images {
		data, err := image.decode("images", i)
		if err != nil {
			return nil, err
		}
		if blocks[i], err = tools.Image(data); err != nil {
			return nil, fmt.Errorf(`field "images[%d].data": %w`, i, err)
		}
	}
	return blocks, nil
}

// imageBlocks checks the form and size of images, without looking at their pixels.
func imageBlocks(field string, images []image) (blocks []loop.Block, err error) {
	for i, image := range images {
		data, err := image.decode(field, i)
		if err = cmp.Or(err, tools.CheckImageSize(len(data))); err != nil {
			return nil, err
		}
		blocks = append(blocks, loop.Block{Type: loop.BlockImage, Data: image.Data, MimeType: image.MimeType})
	}
	return blocks, nil
}

func startPrompt(c *call, args messageArgs) (any, error) {
	return submit(c, args, agent.Input{Start: true, Queue: agent.Queue(args.StreamingBehavior)})
}

func queueAs(queue agent.Queue) func(*call, messageArgs) (any, error) {
	return func(c *call, args messageArgs) (any, error) { return submit(c, args, agent.Input{Queue: queue}) }
}

// submit offers a message to extensions, expands it, and gives it to the agent.
func submit(c *call, args messageArgs, input agent.Input) (any, error) {
	images, err := promptImages(args.Images)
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
