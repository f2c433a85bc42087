package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"tau/loop"
)

// A run is all that follows from one prompt, up to agent_settled: one or more
// passes of the loop, with retries and compactions between them.
type run struct {
	*Agent
	op     *operation
	ctx    context.Context
	system string          // a hook's system prompt, or ""
	reason []*loop.Message // the queued messages that it was started for, if any

	// Guarded by the agent's lock.
	budget
	promptIDs  []json.RawMessage
	failure    error // of the latest reply
	saveErr    error
	retries    int         // in a row
	next       *retryStart // the retry that agent_end announced, or nil
	stopRetry  func()      // ends the wait before a retry; nil outside one
	recovering bool        // from an overflow, which is tried once
	stuck      bool        // a compaction failed, so the threshold is left alone
}

// startRun needs the lock, and the slot free.
func (a *Agent) startRun(input Input) {
	op := &operation{work: newWork()}
	r := &run{Agent: a, op: op, ctx: op.ctx, budget: budget{Limits: a.config.Limits}, promptIDs: []json.RawMessage{}}
	op.run, a.operation = r, op
	r.consumed(input.ID)
	r.failIfUnsaved(a.recordChoices())
	if input.Message == nil && !awaitsReply(a.history.Messages) {
		r.reason = a.claim(true) // now, or clear_queue could leave the run nothing to ask
	}
	go r.run(input.Message)
}

func (r *run) run(prompt *loop.Message) {
	if r.Timeout > 0 {
		defer time.AfterFunc(r.Timeout, func() { r.op.cancel(errTimeout) }).Stop()
	}
	r.host.WaitForStart(r.ctx)
	r.compactIfFull(prompt)
	prompts := r.opening(prompt)
	for again := true; again; prompts, again = r.settle(r.recover()) {
		pass := loop.Loop{Provider: r, Emit: r.observe, Prepare: r.prepare, Next: r.nextTurn}
		r.locked(func() { pass.Request.Model = r.model })
		_ = pass.Run(r.ctx, prompts...) // Stream has kept the error
	}
}

// opening returns the messages of the run's first turn.
func (r *run) opening(prompt *loop.Message) (messages []*loop.Message) {
	var text string
	if prompt != nil {
		text, messages = prompt.Text(), append(messages, prompt)
	}
	var request loop.Request
	if r.describe(&request) == nil { // if not, the first turn fails and says why
		system, added := r.host.BeforeAgentStart(r.ctx, text, request.System)
		if messages = append(messages, added...); system != request.System {
			r.system = system
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reason != nil || r.ctx.Err() != nil {
		return append(messages, r.reason...)
	}
	return append(messages, r.claim(false)...)
}

// describe fills in a request from the session as it is now.
func (r *run) describe(request *loop.Request) (err error) {
	r.mu.Lock()
	resources := r.workspace.Resources
	*request = loop.Request{
		Model: r.model, ThinkingLevel: r.thinking, SessionID: r.session.Header().ID,
		Messages: slices.Clip(r.history.Messages), Tools: r.guardedTools(),
	}
	r.mu.Unlock()
	if request.System = r.system; request.System == "" {
		request.System, err = resources.System(request.Tools)
	}
	return err
}

func (r *run) prepare(ctx context.Context, request *loop.Request) error {
	r.locked(func() { r.failure = errNotAsked })
	if err := r.describe(request); err != nil {
		return err
	}
	request.Messages = r.host.Context(ctx, request.Messages)
	return nil
}

var errNotAsked = errors.New("the model was not asked")

// Stream keeps the provider's verdict on a reply, which its events do not carry.
func (r *run) Stream(ctx context.Context, request *loop.Request, emit func(loop.Delta)) (*loop.Message, error) {
	reply, err := r.provider().Stream(ctx, request, emit)
	r.locked(func() { r.failure = err })
	return reply, err
}

// observe saves the loop's messages and passes its events on.
func (r *run) observe(event loop.Event) {
	r.host.WaitForRoom(r.ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch e := event.(type) {
	case *loop.MessageStart:
		if e.Message.Role != loop.RoleAssistant { // whole already
			err := r.save(e.Message)
			r.failIfUnsaved(err)
			r.consumed(r.delivered(e.Message, err == nil))
		}
	case *loop.MessageEnd:
		if e.Message.Role == loop.RoleAssistant {
			r.failIfUnsaved(r.save(e.Message))
			defer r.replied(e.Message)
		}
	case *loop.AgentEnd:
		r.next = r.planRetry(r.ctx, r.failure, r.retries)
		event = &AgentEnd{Messages: e.Messages, WillRetry: r.next != nil}
	}
	r.host.Emit(event)
}

// replied needs the lock.
func (r *run) replied(reply *loop.Message) {
	r.cost += reply.Usage.Cost.Total
	if !reply.Failed() {
		r.turns++
		r.recovering = false
		r.endRetries("")
	}
}

func (r *run) consumed(id json.RawMessage) {
	if id != nil {
		r.promptIDs = append(r.promptIDs, id)
	}
}

// failIfUnsaved ends a run whose messages would be lost. It needs the lock.
func (r *run) failIfUnsaved(err error) {
	if err != nil {
		r.saveErr = cmp.Or(r.saveErr, err)
		r.op.cancel(err)
	}
}

// nextTurn decides whether the loop goes on, and makes room if it does.
func (r *run) nextTurn(ctx context.Context, calledTools bool) (messages []*loop.Message, again bool) {
	mayGoOn := func() bool { return (calledTools || r.hasQueued()) && !r.spent() }
	if r.locked(func() { again = mayGoOn() }); again {
		r.compactIfFull(nil)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if ctx.Err() != nil {
		return nil, calledTools // so that the run ends in a reply that says why
	}
	if !mayGoOn() {
		return nil, false
	}
	return r.claim(!calledTools), true
}

// recover deals with how a pass ended, and reports whether to ask again.
func (r *run) recover() (retry bool) {
	if r.waitToRetry() || r.compactOverflow() {
		return true
	}
	if r.limit == "" {
		r.compactIfFull(nil)
	}
	return false
}

// settle either returns the messages of another pass or ends the run, in one
// critical section: a message that is accepted before it is always delivered.
func (r *run) settle(retry bool) (messages []*loop.Message, again bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() == nil && (retry || r.hasQueued()) && !r.spent() {
		return r.claim(!retry), true
	}
	r.endRetries("the run was stopped")
	settled := &Settled{PromptIDs: r.promptIDs, Limit: r.limit}
	switch context.Cause(r.ctx) {
	case context.Canceled:
		settled.Aborted = true
	case errTimeout:
		if r.hasQueued() || awaitsReply(r.history.Messages) { // else only a compaction was cut short
			settled.Limit = limitTimeout
		}
	}
	if err := cmp.Or(r.saveErr, r.release()); err != nil {
		settled.Error = err.Error()
	}
	r.host.Emit(settled)
	return nil, false
}
