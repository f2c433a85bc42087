package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"tau/internal/agent"
	"tau/internal/protocol"
	"tau/internal/schema"
	"tau/internal/sessions"
	"tau/internal/text/rawjson"
	"tau/loop"
)

// This file has the commands that give the agent a message or start a run.

func (c *call) prompt(args *protocol.Prompt) (any, error) {
	input, err := c.prepareRun(args.Schema)
	if err != nil {
		return nil, err
	}
	input.Queue = sessions.Queue(args.StreamingBehavior)
	input.Origin = args.Origin
	return c.submit(args.Message, args.Images, input)
}

func (c *call) continueRun(args *protocol.Continue) (any, error) {
	input, err := c.prepareRun(args.Schema)
	if err != nil {
		return nil, err
	}
	return c.giveToAgent(input)
}

// prepareRun returns the input for a new run. It also gives c the run's deadline, so that
// --timeout covers the waits before the run starts.
func (c *call) prepareRun(answerSchema json.RawMessage) (input agent.Input, err error) {
	input = agent.Input{Start: true, Deadline: c.agent.Deadline()}
	if !rawjson.IsNull(answerSchema) {
		input.Schema, err = schema.Compile(answerSchema)
		if err != nil {
			return input, fmt.Errorf(`field "schema": %w`, err)
		}
	}
	if !input.Deadline.IsZero() {
		ctx, stop := context.WithDeadline(c.ctx, input.Deadline)
		context.AfterFunc(ctx, stop) // not when the handler returns, since a slash command outlives it
		c.ctx = ctx
	}
	return input, nil
}

// submit offers a message to extensions, as a slash command and then in their
// input hooks. If none takes it, it is expanded and given to the agent.
func (c *call) submit(text string, images []protocol.Image, input agent.Input) (any, error) {
	blocks, err := imageBlocks(images)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(text) == "" && len(images) == 0 {
		return nil, errors.New(`field "message" is empty`)
	}
	if err := c.waitFor(extensionsOnly); err != nil {
		return nil, err
	}
	if owner, params := c.server.ownerOf(text); owner != nil {
		return c.runSlashCommand(owner, params)
	}
	offered, err := c.offerInput(protocol.InputParams{Text: c.agent.Mask(text), Images: nonNil(images)})
	if err != nil || offered.Handled {
		return protocol.Accepted{Disposition: protocol.Handled}, err
	}
	text, err = c.agent.Workspace().Resources.Expand(offered.Text)
	if err != nil {
		return nil, err
	}
	input.Message = loop.UserMessage(text, blocks...)
	c.peer.queuedLast = !input.Start
	return c.giveToAgent(input)
}

func (c *call) sendMessage(args *protocol.SendMessage) (any, error) {
	if err := prepareCustom(&args.CustomMessage); err != nil {
		return nil, err
	}
	input := agent.Input{Message: customMessage(&args.CustomMessage), Start: args.TriggerTurn, Queue: sessions.Queue(args.DeliverAs)}
	if input.Start && input.Queue == "" {
		input.Queue = sessions.Steer
	}
	return c.giveToAgent(input)
}

// giveToAgent starts a run with the input or queues it, and responds with which of the two happened.
func (c *call) giveToAgent(input agent.Input) (any, error) {
	switch {
	case c.peer.extension == nil && input.Start && c.server.Strict: // an extension could be waiting for itself, so its run fails instead
		if err := c.checkStrictSetup(); err != nil {
			return nil, err
		}
	case c.peer.extension != nil && (input.Start || input.Queue != ""):
		if c.server.finished.Load() {
			c.peer.noteTooLate(messageTooLate)
			return nil, errors.New("the last run has ended")
		}
		c.server.lastSender.Store(c.peer)
	}
	input.ID = c.id
	err := c.agent.Submit(input, func(disposition string) { c.respond(protocol.Accepted{Disposition: disposition}, nil) })
	if errors.Is(err, agent.ErrRunning) && input.Message != nil {
		err = fmt.Errorf(`%w; set "streamingBehavior" to "steer" or "followUp" to queue the message`, err)
	}
	return later{}, err
}

// checkStrictSetup refuses a run before its prompt is saved.
func (c *call) checkStrictSetup() (err error) {
	c.peer.await(func() { err = c.server.CheckSetup(c.ctx, c.agent.State().Model) })
	if err != nil && errors.Is(err, c.ctx.Err()) {
		return fmt.Errorf("%s while --strict waited for the set-up", c.howStopped())
	}
	return err
}

func (c *call) isOutOfTime() bool { return c.ctx.Err() == context.DeadlineExceeded }

func (c *call) howStopped() string {
	if c.isOutOfTime() {
		return "--timeout ran out"
	}
	return "aborted"
}
