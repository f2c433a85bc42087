package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"tau/internal/protocol"
	"tau/internal/sessions"
	"tau/jsonl/session"
	"tau/loop"
)

// A run is everything that follows from one prompt, up to the agent_settled event.
// It has a goroutine of its own, which takes the agent's lock for each step.
//
// Clients see a run as one or more passes, each between agent_start and agent_end.
// A pass ends when a request fails or the model is done; a retry or a queued
// message then starts another.
type run struct {
	agent *Agent
	op    *operation
	ctx   context.Context
	input Input // the input that started the run

	// Only the run's goroutine writes these.
	loop          loop.Loop
	tracker       Tracker         // nil if changes to files are not recorded
	systemPrompt  string          // a hook's replacement, or ""
	startedBy     []*loop.Message // the queued messages or the unsent remark that a run with no prompt starts with
	promptChange  *promptChange   // what the latest request told the model for the first time, or nil
	inPass        bool
	followsCall   bool  // nothing has been waited for since the last call that can change files
	buildErr      error // why the latest request could not be built, or nil
	failure       error // why the latest request failed, or nil
	reviewer      reviewer
	verdict       verdict       // on the latest turn
	lastReply     *loop.Message // nil if the run has only checked an earlier answer
	checks        []Check       // that the latest reply must pass, if it may be the last
	unchecked     bool          // the model is done, and its answer has not been checked
	failedRounds  int           // of those checks
	slow          slowCommands
	waitedForUser time.Duration // by the call that is running

	// The agent's lock guards these.
	headingsThisTurn []string // of the nested context files in results that may not be in the history yet
	inheritedTools   []string // the tools of the run that this one resumes, or nil
	attempts         attempts
	stoppedBy        Limit
	inputIDs         []json.RawMessage
	saveErr          error
	wasTruncated     bool  // the server silently dropped part of the latest request
	compactionErr    error // why a compaction failed; the run does not try another
	fallback         fallback
}

// startRunLocked starts a run in the background. The agent must be idle.
func (a *Agent) startRunLocked(input Input) {
	op := a.startOperationLocked()
	r := &run{agent: a, op: op, ctx: op.ctx, input: input}
	op.run = r
	clear(a.foldersSeen)
	r.loop = loop.Loop{Provider: r, Emit: r.record}
	r.reviewer = reviewer{schema: input.Schema, unattended: a.config.Unattended}
	r.noteInputLocked(input)
	r.stopIfUnsavedLocked(a.recordSelectionLocked())
	r.stopIfUnsavedLocked(a.recordSiteLocked())
	if input.Message == nil {
		r.resumeLocked()
	}
	go r.takeTurns()
}

// resumeLocked sets up a run that has no prompt of its own, to go on from where the session ends.
func (r *run) resumeLocked() {
	a := r.agent
	r.unchecked = a.hasOnlyChecksLeftLocked()
	if !r.unchecked && !a.isModelsTurnLocked() {
		// The run is for queued messages. Claim them now, because if a client cleared the
		// queues first, the run would have nothing to ask.
		r.startedBy = a.claimLocked(steeringOrFollowUps)
		return
	}
	r.slow.catchUp(a.history.Messages)
	last := r.reviewer.catchUp(a.history.Messages)
	r.failedRounds = max(0, a.pendingCheckLocked().Round) % maxCheckRounds // a run that failed its last round starts again
	if r.unchecked {
		r.verdict.result = last.result
		r.failedRounds = max(0, r.failedRounds-1) // the round that was cut short is made again
		r.recordCheckLocked(r.failedRounds+1, false)
		return
	}
	remark := a.unsentRemarkLocked()
	if n := len(a.history.Messages); n > 0 && a.history.Messages[n-1].Role == loop.RoleToolResult {
		remark = last.message // a turn with calls can be reviewed only once their results are saved
	}
	if remark != nil {
		r.startedBy = []*loop.Message{remark}
	}
	r.stopIfUnsavedLocked(a.appendLocked(&session.Entry{Type: session.TypeCustom, CustomType: sessions.TypeResume}))
}

// takeTurns is the whole of a run. Each time round the loop is one request to the model.
//
// The run ends only in decide, even after an abort. That way a prompt is
// always saved, and a run that was cut short ends in a reply that says why.
func (r *run) takeTurns() {
	stopTimer := r.startTimer()
	defer stopTimer()
	messages := r.begin()
	goesOn := true
	if r.unchecked { // the session has an answer already, which only needs its checks
		messages, goesOn = r.decide(false)
	}
	for goesOn {
		r.prepare(messages)
		r.lastReply, r.failure = r.loop.Ask(r.ctx)
		var modelHasWork bool
		if r.failure != nil {
			modelHasWork = r.recoverFrom(r.failure)
		} else {
			modelHasWork = r.runCalls(r.lastReply)
		}
		messages, goesOn = r.decide(modelHasWork)
	}
}

// runCalls runs the calls of a reply, each through callTool, and then reviews the turn.
// A reply with no calls has been reviewed already.
func (r *run) runCalls(reply *loop.Message) (modelHasWork bool) {
	r.followsCall = false
	results := r.loop.RunCalls(r.ctx, reply)
	r.record(&loop.TurnEnd{Message: reply, ToolResults: results})
	if len(results) > 0 {
		r.verdict = r.reviewer.review(turn{reply, results}, r.loop.Request.Tools)
	}
	modelHasWork = r.verdict.asksForMore(results)
	r.unchecked = !modelHasWork && r.verdict.failure == nil && len(r.checks) > 0
	return modelHasWork
}

// decide checks the answer, if there is one, and compacts the context if it is full.
// Then it either returns the messages that open another turn, or ends the run.
func (r *run) decide(modelHasWork bool) (messages []*loop.Message, goesOn bool) {
	if r.unchecked {
		modelHasWork = r.check()
	}

	r.agent.readInbox()
	goesOn = r.expectsAnotherTurn(modelHasWork)
	if !goesOn && r.tracker != nil {
		r.tracker.EndRun(r.ctx)
	}
	if goesOn && r.inPass {
		r.agent.askForWindow(r.ctx, nil)
		r.compactIfFull(nil)
	} else {
		r.endPass()
		if !modelHasWork && r.verdict.result == nil { // no request at all follows a typed answer
			r.compactIfFull(nil)
		}
	}

	// A compaction can use up the budget, so this looks at the limits again.
	messages, goesOn = r.claimOrSettle(modelHasWork)
	if goesOn && r.unchecked && len(messages) == 0 {
		return r.decide(false) // the check was put off for messages that a client has cleared since
	}
	return messages, goesOn
}

// startTimer cancels the run when its time is up.
func (r *run) startTimer() (stop func() bool) {
	deadline := cmp.Or(r.input.Deadline, r.agent.Deadline())
	if deadline.IsZero() {
		return func() bool { return false }
	}
	timeUp := func() { r.op.cancel(limitError{TimeLimit}) }
	if time.Now().After(deadline) {
		timeUp() // the timer would fire too late to stop the first request
	}
	return time.AfterFunc(time.Until(deadline), timeUp).Stop
}

// begin gets the tools, the tracker and the context window ready, and returns the
// messages of the first turn. It ignores errors, because the first turn repeats
// these steps and reports any error.
func (r *run) begin() []*loop.Message {
	a := r.agent
	prompt := r.input.Message
	_ = a.hooks.WaitReady(r.ctx, a.currentSelection().model)
	r.inheritTools(prompt != nil)
	r.startTracking()
	a.askForWindow(r.ctx, prompt)
	r.measureOverhead()
	if !r.unchecked {
		r.compactIfFull(prompt)
	}

	var messages []*loop.Message
	var text string
	if prompt != nil {
		messages = append(messages, prompt)
		text = prompt.Text()
	}
	if request, err := r.buildRequest(); err == nil {
		system, added := a.hooks.BeforeAgentStart(r.ctx, text, request.System)
		messages = append(messages, added...)
		if system != request.System {
			r.systemPrompt = system
		}
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if r.unchecked {
		r.checks = r.checksLocked()
		return nil
	}
	r.op.stopIfSpentLocked() // a compaction may have used up the budget; the turn then only saves its messages
	if r.startedBy != nil || r.ctx.Err() != nil || r.reviewer.isContinuing() {
		return append(messages, r.startedBy...)
	}
	a.readInboxLocked()
	return append(messages, a.claimLocked(onlySteering)...)
}

// prepare opens a turn with messages, and builds its request. If that fails it sets
// r.buildErr, which Stream returns in place of asking.
func (r *run) prepare(messages []*loop.Message) {
	r.startPass()
	r.verdict = verdict{}
	r.headingsThisTurn = nil // needs no lock, since no call is running
	r.unchecked = false
	r.slow.inThisTurn = false
	r.record(&loop.TurnStart{})
	keyErr := r.agent.learnKeys(r.ctx)
	r.agent.maskMessages(messages...)
	r.loop.Add(messages...)
	if slices.Contains(messages, r.input.Message) {
		r.announceUntil()
	}
	r.loop.Add(r.agent.modeMessages()...)
	r.loop.Request, r.buildErr = r.buildRequest()
	r.buildErr = cmp.Or(r.buildErr, keyErr)
	if r.buildErr == nil {
		history := r.loop.Request.Messages
		r.loop.Request.Messages = r.agent.hooks.Context(r.ctx, history)
		if !slices.Equal(r.loop.Request.Messages, history) {
			r.agent.maskMessages(r.loop.Request.Messages...)
		}
	}
}

// buildRequest returns a request for the session as it is now. Its model is set even with an error.
func (r *run) buildRequest() (loop.Request, error) {
	a := r.agent
	// This waits out a reload, which takes tools away for a moment.
	refusal := a.hooks.WaitReady(r.ctx, a.currentSelection().model)
	a.mu.Lock()
	r.stopIfUnsavedLocked(r.recordSetupLocked())
	workspace := a.workspace
	request := loop.Request{
		Model:         a.selected.model,
		ThinkingLevel: a.selected.thinking,
		SessionID:     a.session.Header().ID,
		Messages:      slices.Clip(a.history.Messages),
		Tools:         r.offeredToolsLocked(),
	}
	toolsets := a.hooks.Toolsets()
	a.mu.Unlock()
	place, err := workspace.Site.Wait(r.ctx)
	if err != nil {
		return request, err
	}
	workTools := request.Tools
	if r.input.Schema != nil {
		workTools = workTools[:len(workTools)-1] // the last is the answer tool, which must not change the instructions
	}
	system, err := workspace.Resources.SystemAt(place, workTools)
	if err != nil {
		return request, err
	}
	if command := a.config.Until.Command; command != "" {
		system.Place += "\n\nThe task is done only when this command passes. It is run each time you finish: " + command
	}
	r.keepPrefix(&request, system, toolsets)
	request.Tools = a.normalizer.Normalize(request.Tools, a.dialectOf(request.Model))
	// A user who is there can see that a model takes only text, and Pi's clients expect it to get the text.
	request.RequirePromptImages = a.config.Unattended || request.Model != nil && slices.Contains(request.Model.Input, "image")
	return request, refusal
}

// Stream is the [loop.Provider] of the run's loop. It sends the request, and learns
// about the model's context window from the outcome.
func (r *run) Stream(ctx context.Context, request *loop.Request, emit func(loop.Delta)) (*loop.Message, error) {
	if r.buildErr != nil {
		return nil, r.agent.maskError(r.buildErr)
	}
	reply, err := r.agent.send(ctx, r.agent.withLearnedWindow(request), emit)
	if r.agent.simplifySchemas(request, err) {
		reply, err = r.agent.send(ctx, r.agent.withLearnedWindow(request), emit)
	}
	return reply, r.observeWindow(request, reply, err)
}

// send is the only way to the model, for turns and summaries alike. The request goes to
// [models.Registry.Stream], or to the replay if there is one.
func (a *Agent) send(ctx context.Context, request *loop.Request, emit func(loop.Delta)) (*loop.Message, error) {
	a.mu.Lock()
	err := a.checkGatewayLocked(request.Model)
	a.mu.Unlock()
	if err == nil {
		err = a.hooks.WaitReady(ctx, request.Model)
	}
	if err != nil {
		return nil, a.maskError(err)
	}
	reply, err := a.streamMasked(ctx, cmp.Or[loop.Provider](a.config.Replay, a.config.Models), request, emit)
	if reply != nil && reply.Usage != nil {
		a.charge(request.Model, reply.Usage.Cost.Total)
	}
	if err == nil && reply.Unpriced() {
		a.countUnpriced(request.Model)
	}
	return reply, err
}

// expectsAnotherTurn reports whether, as things stand, another turn follows.
func (r *run) expectsAnotherTurn(modelHasWork bool) bool {
	r.agent.mu.Lock()
	defer r.agent.mu.Unlock()
	return r.verdict.failure == nil && r.mayGoOnLocked(modelHasWork)
}

// claimOrSettle either returns the messages that open another turn, or ends the run.
// It holds the lock throughout, so a message that was accepted before it is always delivered.
func (r *run) claimOrSettle(modelHasWork bool) (messages []*loop.Message, goesOn bool) {
	a := r.agent
	a.mu.Lock()
	defer a.mu.Unlock()
	if r.verdict.message != nil {
		messages = append(messages, r.verdict.message)
	}
	switch {
	case r.ctx.Err() == nil && r.mayGoOnLocked(modelHasWork):
		if modelHasWork && r.reviewer.isContinuing() { // a queued message would come between the parts of the reply
			return messages, true
		}
		r.reviewer.cutOff = nil
		return append(messages, a.claimLocked(queuesFor(modelHasWork))...), true
	case r.ctx.Err() == nil && r.unchecked && a.queues.len() == 0:
		return nil, true // the answer still needs its check
	case r.ctx.Err() != nil && r.inPass && modelHasWork:
		return messages, true // the next request fails at once, and its reply says why
	}
	r.endPassLocked(false)
	for _, message := range messages { // it cannot open a turn now, but a later run can answer it
		r.stopIfUnsavedLocked(a.saveAndEmitLocked(message))
	}
	r.settleLocked()
	return nil, false
}

// mayGoOnLocked reports whether there is work for another turn and the budget allows
// one. A run that has no work left is not counted as stopped by a limit.
func (r *run) mayGoOnLocked(modelHasWork bool) bool {
	if r.ctx.Err() != nil {
		return modelHasWork
	}
	if !modelHasWork && r.agent.queues.len() == 0 {
		return false
	}
	r.op.readLedgerLocked()
	r.stoppedBy = r.op.budget.reached()
	return r.stoppedBy == ""
}

// startPass emits agent_start, unless a pass is open.
func (r *run) startPass() {
	if !r.inPass {
		r.inPass = true
		r.record(&loop.AgentStart{})
	}
}

func (r *run) endPass() {
	r.agent.sink.WaitForRoom(r.ctx)
	r.agent.mu.Lock()
	defer r.agent.mu.Unlock()
	r.endPassLocked(false)
}

// endPassLocked emits agent_end, if a pass is open.
func (r *run) endPassLocked(willRetry bool) {
	if r.inPass {
		r.inPass = false
		r.agent.sink.Emit(protocol.AgentEnd{Messages: r.loop.TakeAdded(), WillRetry: willRetry})
	}
}

// record passes on an event of the loop. It saves each message before the first
// event that shows it whole, so a client never sees a message that a crash could lose.
func (r *run) record(event loop.Event) {
	a := r.agent
	a.sink.WaitForRoom(r.ctx)
	a.mu.Lock()
	defer a.mu.Unlock()
	switch e := event.(type) {
	case *loop.MessageStart:
		if e.Message.Role != loop.RoleAssistant {
			r.stopIfUnsavedLocked(r.saveForModelLocked(e.Message))
		}
	case *loop.ToolEnd:
		r.deductWaiting(e)
	case *loop.MessageEnd:
		if e.Message.Role == loop.RoleAssistant {
			r.reviewReplyLocked(e.Message)
			r.stopIfUnsavedLocked(r.saveReplyLocked(e.Message))
			defer r.countReplyLocked(e.Message) // auto_retry_end follows message_end
		}
	}
	a.sink.Emit(event)
}

// saveForModelLocked saves a message that the model is to read: a prompt, a queued message or a tool's result.
func (r *run) saveForModelLocked(message *loop.Message) error {
	if message == r.input.Message {
		return r.agent.saveLocked(message, r.input.Origin)
	}
	item := r.agent.queues.find(message)
	if item == nil {
		return r.agent.saveLocked(message, "")
	}
	if err := r.agent.deliverLocked(item); err != nil {
		return err
	}
	r.noteInputLocked(item.Input)
	return nil
}

func (r *run) noteInputLocked(input Input) {
	if input.ID != nil {
		r.inputIDs = append(r.inputIDs, input.ID)
	}
}

// countReplyLocked counts a good reply as a turn. That also ends a series of failed attempts.
func (r *run) countReplyLocked(reply *loop.Message) {
	if !reply.Failed() {
		r.op.budget.turns++
		r.endRetriesLocked("")
		r.attempts = attempts{}
	}
}

// stopIfUnsavedLocked cancels the run if err is not nil, since its messages would be lost.
func (r *run) stopIfUnsavedLocked(err error) {
	if err != nil {
		r.saveErr = cmp.Or(r.saveErr, err)
		r.op.cancel(err)
	}
}
