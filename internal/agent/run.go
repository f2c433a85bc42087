package agent

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"tau/internal/protocol"
	"tau/internal/sessions"
	"tau/internal/sys/parallel"
	"tau/jsonl/session"
	"tau/loop"
)

// A run is everything that follows from one prompt, up to the agent_settled event.
//
// It has a goroutine of its own, which holds the agent's lock except while it waits. The
// loop runs without the lock, so what the loop calls takes it again: [run.record], [run.Stream]
// and [run.callTool].
//
// Clients see a run as one or more passes, each between agent_start and agent_end.
// A pass ends when a request fails or the model is done; a retry or a queued
// message then starts another.
type run struct {
	*Agent
	*operation
	input Input // the input that started the run

	loop           loop.Loop
	tracker        Tracker  // nil if changes to files are not recorded
	systemPrompt   string   // a hook's replacement, or ""
	inheritedTools []string // the tools of the run that this one resumes, or nil
	reviewer       reviewer
	slow           slowCommands
	failedRounds   int       // of the checks on its answers
	fallbacksUsed  int       // how many of the agent's fallback models it has passed
	beforeFallback selection // if it has used one
	commandIDs     []json.RawMessage
	inPass         bool
	next           step
	stoppedBy      Limit
	saveErr        error
	compactionErr  error // why a compaction failed; the run does not try another

	// These describe the latest turn.
	attempts      attempts
	promptChange  json.RawMessage // what its request told the model for the first time, or nil
	buildErr      error           // why its request could not be built, or nil
	failure       error           // why its request failed, or nil
	wasTruncated  bool            // the server silently dropped part of its request
	lastReply     *loop.Message   // nil if the run has only checked an earlier answer
	mustBeChecked bool            // if that reply turns out to be the last
	followsCall   bool            // nothing has been waited for since its last call that can change files
	verdict       verdict

	waitedForUser time.Duration // by the call that is running; only one that runs alone is ever asked about
}

// A step is what a run has to do next, leaving aside queued messages and limits.
type step int

const (
	modelsTurn step = iota // the model has something to answer
	needsCheck             // the model is done, and its answer has not been checked
	finished
)

// startRunLocked starts a run in the background. The agent must be idle.
func (a *Agent) startRunLocked(input Input) {
	r := &run{Agent: a, operation: a.startOperationLocked(), input: input}
	a.run = r
	r.loop = loop.Loop{Provider: r, Emit: r.record}
	r.reviewer = reviewer{schema: input.Schema, unattended: a.config.Unattended}
	r.noteCommandLocked(input.ID)
	clear(a.history.searched)
	clear(a.history.instructions)
	r.stopIfUnsavedLocked(a.recordSelectionLocked())
	r.stopIfUnsavedLocked(a.recordSiteLocked())
	var waiting []*loop.Message
	if input.Message == nil {
		waiting = r.resumeLocked()
	}
	go r.takeTurns(waiting)
}

// resumesAtLocked returns the first step of a run that has no prompt of its own.
func (a *Agent) resumesAtLocked(end sessions.RunEnd) step {
	switch {
	case end.AwaitsModel:
		return modelsTurn
	case len(a.queue) == 0 && end.Claimed && (a.config.Until.Command != "" || end.NeedsCheck("")):
		return needsCheck
	}
	return finished
}

// resumeLocked sets up a run that has no prompt of its own, to go on from where the session ends.
// It returns the queued messages or the unsent remark that the run starts with, if any.
func (r *run) resumeLocked() []*loop.Message {
	sessions.ClearStart(r.session) // there is no prompt to lose
	end := r.lastRunLocked()
	first := r.resumesAtLocked(end)
	if first == finished {
		// The run is for queued messages. Claim them now, because if a client cleared the
		// queues first, the run would have nothing to ask.
		return r.claimLocked(false)
	}
	r.next = first
	r.slow.catchUp(r.session)
	earlier := sinceLastPrompt(r.history.Messages)
	last := r.reviewer.catchUp(earlier)
	r.failedRounds = max(0, r.pendingCheckLocked().Round) % maxCheckRounds // a run that failed its last round starts again
	if first == needsCheck {
		r.verdict.result = last.result            // checked against this run's schema
		r.failedRounds = max(0, r.failedRounds-1) // the round that was cut short is made again
		r.recordCheckLocked(r.failedRounds+1, false)
		return nil
	}
	r.stopIfUnsavedLocked(r.appendLocked(&session.Entry{Type: session.TypeCustom, CustomType: sessions.TypeResume}))
	switch {
	case last.message != nil && earlier[len(earlier)-1].Role == loop.RoleToolResult:
		return []*loop.Message{last.message} // a turn with calls can be reviewed only once their results are saved
	case end.Unsent.Remark != "":
		return []*loop.Message{remarkWith(end.Unsent.Details, end.Unsent.Remark)}
	}
	return nil
}

// takeTurns is the whole of a run. Each time round the loop is one request to the model.
//
// The run ends only in decideUnlocking, even after an abort. That way a prompt is
// always saved, and a run that was cut short ends in a reply that says why.
func (r *run) takeTurns(waiting []*loop.Message) {
	restoreCores := parallel.OnOneCore()
	defer restoreCores()
	if deadline := cmp.Or(r.input.Deadline, r.Deadline()); !deadline.IsZero() {
		timeUp := func() { r.cancel(TimeLimit) }
		if time.Now().After(deadline) {
			timeUp() // the timer would fire too late to stop the first request
		}
		defer time.AfterFunc(time.Until(deadline), timeUp).Stop()
	}
	// The first turn repeats these steps, and reports any error.
	_ = r.hooks.WaitReady(r.ctx, r.currentSelection().model)
	r.startTracking()

	r.mu.Lock()
	defer r.mu.Unlock()
	messages := r.beginUnlocking(waiting)
	goesOn := true
	if r.next == needsCheck { // the session has an answer already
		messages, goesOn = r.decideUnlocking()
	}
	for goesOn {
		r.prepareUnlocking(messages)
		results := r.askAndRunCallsUnlocking()
		if r.failure != nil {
			r.recoverUnlocking(r.failure)
		} else {
			r.reviewTurnLocked(results)
		}
		messages, goesOn = r.decideUnlocking()
	}
}

// beginUnlocking gets the tools and the context window ready, and returns the messages of the first turn.
func (r *run) beginUnlocking(waiting []*loop.Message) (messages []*loop.Message) {
	prompt := r.input.Message
	r.inheritToolsLocked()
	r.measureWindowUnlocking(prompt)
	if r.next == modelsTurn {
		r.compactIfFullUnlocking(prompt)
	}
	var text string
	if prompt != nil {
		messages = append(messages, prompt)
		text = prompt.Text()
	}
	if request, err := r.buildRequestUnlocking(); err == nil {
		r.mu.Unlock()
		system, added := r.hooks.BeforeAgentStart(r.ctx, text, request.System)
		r.mu.Lock()
		messages = append(messages, added...)
		if system != request.System {
			r.systemPrompt = system
		}
	}
	if r.next == needsCheck {
		return nil
	}
	r.stopIfSpentLocked() // a compaction may have used up the budget; the turn then only saves its messages
	if waiting != nil || r.ctx.Err() != nil || r.reviewer.isContinuing() {
		return append(messages, waiting...)
	}
	r.readInboxLocked()
	return append(messages, r.claimLocked(true)...)
}

// prepareUnlocking opens a turn with messages, and builds its request. If that fails it sets
// r.buildErr, which Stream returns in place of asking.
func (r *run) prepareUnlocking(messages []*loop.Message) {
	r.startPassLocked()
	r.verdict = verdict{}
	r.followsCall = false
	r.slow.inThisTurn = false
	r.sink.Emit(&loop.TurnStart{})
	keyErr := r.learnKeysUnlocking(r.ctx)
	r.maskMessages(messages...)
	messages = append(messages, r.modeMessagesLocked()...)
	r.mu.Unlock()
	r.loop.Add(messages...)
	r.mu.Lock()
	r.loop.Request, r.buildErr = r.buildRequestUnlocking()
	r.buildErr = cmp.Or(r.buildErr, keyErr)
}

// askAndRunCallsUnlocking sends the request, and runs the calls of its reply, each through callTool.
func (r *run) askAndRunCallsUnlocking() (results []*loop.Message) {
	r.mu.Unlock()
	defer r.mu.Lock()
	if history := r.loop.Request.Messages; r.buildErr == nil {
		r.loop.Request.Messages = r.hooks.Context(r.ctx, history)
		if !slices.Equal(r.loop.Request.Messages, history) {
			r.maskMessages(r.loop.Request.Messages...)
		}
	}
	r.lastReply, r.failure = r.loop.Ask(r.ctx)
	if r.failure == nil {
		results = r.loop.RunCalls(r.ctx, r.lastReply)
	}
	r.record(&loop.TurnEnd{Message: r.lastReply, ToolResults: results})
	return results
}

// decideUnlocking checks the answer, if there is one, and compacts the context if it is full.
// Then it either returns the messages that open another turn, or ends the run.
func (r *run) decideUnlocking() (messages []*loop.Message, goesOn bool) {
	r.readInboxLocked()
	if r.next == needsCheck && len(r.queue) == 0 { // with a message queued, the answer is not the last
		r.checkUnlocking()
		r.readInboxLocked()
	}
	goesOn = r.verdict.failure == nil && r.mayGoOnLocked()
	if !goesOn && r.tracker != nil {
		r.mu.Unlock()
		r.tracker.EndRun(r.ctx)
		r.mu.Lock()
	}
	if goesOn && r.inPass {
		r.measureWindowUnlocking(nil)
		r.compactIfFullUnlocking(nil)
	} else {
		r.endPassLocked(false)
		if r.next != modelsTurn && r.verdict.result == nil { // no request at all follows a typed answer
			r.compactIfFullUnlocking(nil)
		}
	}

	// The lock is held from here on, so a message that was accepted before is always delivered.
	// A compaction can use up the budget, so this looks at the limits again.
	if r.verdict.message != nil {
		messages = append(messages, r.verdict.message)
	}
	switch {
	case r.ctx.Err() != nil:
		if r.inPass && r.next == modelsTurn {
			return messages, true // the next request fails at once, and its reply says why
		}
	case r.next == needsCheck && len(r.queue) == 0:
		return r.decideUnlocking() // the check was put off for messages that a client has cleared since
	case !r.mayGoOnLocked(): // the run ends below
	case r.next == modelsTurn && r.reviewer.isContinuing():
		return messages, true // a queued message would come between the parts of the reply
	default:
		r.reviewer.cutOff = nil
		return append(messages, r.claimLocked(r.next == modelsTurn)...), true
	}
	r.endPassLocked(false)
	for _, message := range messages { // it cannot open a turn now, but a later run can answer it
		r.stopIfUnsavedLocked(r.saveAndEmitLocked(message))
	}
	r.settleLocked()
	return nil, false
}

// mayGoOnLocked reports whether there is work for another turn and the budget allows
// one. A run that has no work left is not counted as stopped by a limit.
func (r *run) mayGoOnLocked() bool {
	if r.ctx.Err() != nil {
		return r.next == modelsTurn // that turn only saves a reply that says why the run ended
	}
	if r.next != modelsTurn && len(r.queue) == 0 {
		return false
	}
	r.readLedgerLocked()
	r.stoppedBy = r.budget.reached()
	return r.stoppedBy == ""
}

// startPassLocked emits agent_start, unless a pass is open.
func (r *run) startPassLocked() {
	if !r.inPass {
		r.inPass = true
		r.sink.Emit(&loop.AgentStart{})
	}
}

// endPassLocked emits agent_end, if a pass is open.
func (r *run) endPassLocked(willRetry bool) {
	if r.inPass {
		r.inPass = false
		r.sink.Emit(protocol.AgentEnd{Messages: r.loop.TakeAdded(), WillRetry: willRetry})
	}
}

// record passes on an event of the loop. It saves each message before the first
// event that shows it whole, so a client never sees a message that a crash could lose.
func (r *run) record(event loop.Event) {
	r.sink.WaitForRoom(r.ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch e := event.(type) {
	case *loop.MessageStart:
		if e.Message.Role != loop.RoleAssistant {
			r.saveForModelLocked(e.Message)
		}
	case *loop.ToolEnd:
		if r.waitedForUser > 0 {
			*e.DurationMs = max(0, *e.DurationMs-int(r.waitedForUser.Milliseconds()))
			r.waitedForUser = 0
		}
	case *loop.MessageEnd:
		if e.Message.Role != loop.RoleAssistant {
			break
		}
		var entry session.Entry
		if !e.Message.Failed() {
			r.reviewReplyLocked(e.Message)
			entry.Prompt = r.promptChange
			defer r.countReplyLocked() // auto_retry_end follows message_end
		}
		r.stopIfUnsavedLocked(r.saveLocked(e.Message, entry))
	}
	r.sink.Emit(event)
}

// saveForModelLocked saves a message that the model is to read: a prompt, a queued message or a tool's result.
func (r *run) saveForModelLocked(message *loop.Message) {
	switch i := slices.IndexFunc(r.queue, func(item *queued) bool { return item.Message == message }); {
	case i >= 0:
		item := r.queue[i]
		err := r.deliverLocked(item)
		r.stopIfUnsavedLocked(err)
		if err == nil {
			r.noteCommandLocked(item.commandID)
		}
	case message == r.input.Message:
		r.stopIfUnsavedLocked(r.saveLocked(message, session.Entry{Origin: r.input.Origin}))
		if r.saveErr == nil {
			sessions.ClearStart(r.session)
		}
		if r.config.Until.Command != "" && !r.permissions.planning {
			r.recordCheckLocked(0, false) // so that the run cannot be resumed without it
		}
	default:
		r.stopIfUnsavedLocked(r.saveLocked(message, session.Entry{}))
	}
}

func (r *run) noteCommandLocked(id json.RawMessage) {
	if id != nil {
		r.commandIDs = append(r.commandIDs, id)
	}
}

// countReplyLocked counts a good reply as a turn. That also ends a series of failed attempts.
func (r *run) countReplyLocked() {
	r.budget.turns++
	r.endRetriesLocked("")
	r.attempts = attempts{}
}

// stopIfUnsavedLocked cancels the run if err is not nil, since its messages would be lost.
func (r *run) stopIfUnsavedLocked(err error) {
	if err != nil {
		r.saveErr = cmp.Or(r.saveErr, err)
		r.cancel(err)
	}
}
