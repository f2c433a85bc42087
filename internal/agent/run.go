package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"tau/internal/judge"
	"tau/loop"
)

// A run is all that follows from one prompt, up to [Settled]: one or more passes
// of the loop, with retries and compactions between them. It has a goroutine of
// its own, which takes the agent's lock for each step.
type run struct {
	agent *Agent
	op    *operation
	ctx   context.Context
	input Input // that started it

	// Only the run's goroutine uses these.
	system    string          // a hook's system prompt, or ""
	startedBy []*loop.Message // the queued messages that it was started for, if any
	form      *judge.Form     // nil without a schema
	judges    judge.Panel
	turn      judge.Turn    // the latest
	verdict   judge.Verdict // on that turn
	tracker   Tracker       // nil if it is not tracked

	// The agent's lock guards these.
	keptTools  []string // of the run that this one takes up, or nil
	stoppedBy  Limit
	inputIDs   []json.RawMessage
	failure    error // of the latest reply
	saveErr    error
	retries    retries
	compaction compactionState
}

// startRunLocked needs the slot free.
func (a *Agent) startRunLocked(input Input) {
	op := a.takeSlotLocked()
	r := &run{agent: a, op: op, ctx: op.ctx, input: input}
	op.run = r
	r.appointJudges()
	r.noteInputLocked(input)
	r.stopIfUnsavedLocked(a.recordSelectionLocked())
	r.stopIfUnsavedLocked(a.recordSiteLocked())
	if input.Message == nil && !a.isModelsTurnLocked() {
		// Claimed now, or clearing the queues could leave the run nothing to ask.
		r.startedBy = a.claimLocked(true)
	}
	go r.work(input.Message)
}

// work is the run's goroutine.
func (r *run) work(prompt *loop.Message) {
	stopClock := r.startClock()
	defer stopClock()
	r.agent.host.WaitForStart(r.ctx)
	r.takeUpTools(prompt != nil)
	r.startTracking()
	r.askForWindow(prompt)
	r.compactIfFull(prompt)
	messages := r.firstMessages(prompt)
	for {
		r.pass(messages)
		askAgain := r.waitToRetry() || r.compactAfterOverflow()
		if !askAgain && r.verdict.Result == nil { // a typed answer is followed by no request at all
			r.compactIfFull(nil)
		}
		var settled bool
		messages, settled = r.nextPassOrSettle(askAgain)
		if settled {
			return
		}
	}
}

// startClock ends the run when its time is up.
func (r *run) startClock() (stop func() bool) {
	deadline := cmp.Or(r.input.Deadline, r.agent.Deadline())
	if deadline.IsZero() {
		return func() bool { return false }
	}
	timeUp := func() { r.op.cancel(limitError{TimeLimit}) }
	if time.Now().After(deadline) {
		timeUp() // now, so that no request slips out
	}
	return time.AfterFunc(time.Until(deadline), timeUp).Stop
}

// firstMessages returns the messages of the run's first turn.
func (r *run) firstMessages(prompt *loop.Message) []*loop.Message {
	var messages []*loop.Message
	var text string
	if prompt != nil {
		messages = append(messages, prompt)
		text = prompt.Text()
	}
	// Without a request there is nothing to show a hook. The first turn will say why.
	if request, err := r.request(); err == nil {
		system, added := r.agent.host.BeforeAgentStart(r.ctx, text, request.System)
		messages = append(messages, added...)
		if system != request.System {
			r.system = system
		}
	}
	r.agent.mu.Lock()
	defer r.agent.mu.Unlock()
	r.op.stopIfSpentLocked() // on a compaction; the turn then only saves its messages
	if r.startedBy != nil || r.ctx.Err() != nil {
		return append(messages, r.startedBy...)
	}
	r.agent.readInboxLocked()
	return append(messages, r.agent.claimLocked(false)...)
}

// pass runs the loop once. The loop calls back prepare, Stream, observe and nextTurn.
func (r *run) pass(messages []*loop.Message) {
	l := loop.Loop{Provider: r, Emit: r.observe, Prepare: r.prepare, Next: r.nextTurn}
	l.Request.Model = r.agent.selectedNow().model
	_ = l.Run(r.ctx, messages...) // the error is in r.failure
}

// request describes the session as it is now.
func (r *run) request() (loop.Request, error) {
	a := r.agent
	a.host.WaitForStart(r.ctx) // a reload takes tools away for a moment
	a.mu.Lock()
	r.stopIfUnsavedLocked(r.recordSetupLocked())
	workspace := a.workspace
	request := loop.Request{
		Model:         a.selected.model,
		ThinkingLevel: a.selected.thinking,
		SessionID:     a.session.Header().ID,
		System:        r.system,
		Messages:      slices.Clip(a.history.Messages),
		Tools:         a.hookedToolsLocked(),
	}
	a.mu.Unlock()
	request.Tools = r.withAnswerTool(request.Tools)
	request.Tools = a.fitter.Fit(request.Tools, request.Model, a.config.Warn)
	place, err := workspace.Site.Wait(r.ctx)
	if err == nil && request.System == "" {
		request.System, err = workspace.Resources.SystemAt(place, request.Tools)
		request.System += a.host.Instructions(request.Tools)
	}
	return request, err
}

var errNotAsked = errors.New("the model was not asked")

// prepare fills in the request of the turn that is starting.
func (r *run) prepare(ctx context.Context, request *loop.Request) error {
	r.verdict = judge.Verdict{}
	r.setFailure(errNotAsked)
	var err error
	*request, err = r.request()
	if err != nil {
		r.setFailure(err)
		return err
	}
	request.Messages = r.agent.host.Context(ctx, request.Messages)
	return nil
}

// Stream asks the provider and keeps its error, which the loop's events do not carry.
func (r *run) Stream(ctx context.Context, request *loop.Request, emit func(loop.Delta)) (*loop.Message, error) {
	reply, err := r.agent.stream(ctx, r.fitted(request), emit)
	err = r.gauge(request, reply, err)
	r.setFailure(err)
	return reply, err
}

func (r *run) setFailure(err error) {
	r.agent.mu.Lock()
	defer r.agent.mu.Unlock()
	r.failure = err
}

// observe saves the loop's messages, each before the event that shows it whole,
// and passes the events on.
func (r *run) observe(event loop.Event) {
	a := r.agent
	a.host.WaitForRoom(r.ctx)
	a.mu.Lock()
	defer a.mu.Unlock()
	switch e := event.(type) {
	case *loop.MessageStart:
		if e.Message.Role != loop.RoleAssistant { // only a reply is not whole at its start
			r.stopIfUnsavedLocked(r.saveInputLocked(e.Message))
		}
		a.host.Emit(e)
	case *loop.MessageEnd:
		if e.Message.Role == loop.RoleAssistant {
			r.finishReplyLocked(e)
		} else {
			a.host.Emit(e)
		}
	case *loop.TurnEnd:
		r.turn = judge.Turn{Reply: e.Message, Results: e.ToolResults}
		a.host.Emit(e)
	case *loop.AgentEnd:
		r.retries.next = a.planRetryLocked(r.ctx, r.failure, r.retries.count)
		a.host.Emit(&PassEnd{Messages: e.Messages, WillRetry: r.retries.next != nil})
	default:
		a.host.Emit(event)
	}
}

// saveInputLocked saves a message that the model is to read: a prompt, a queued
// message or a tool's result.
func (r *run) saveInputLocked(message *loop.Message) error {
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

func (r *run) finishReplyLocked(end *loop.MessageEnd) {
	reply := end.Message
	r.stopIfUnsavedLocked(r.agent.saveLocked(reply, ""))
	r.agent.host.Emit(end)
	r.op.budget.addCost(reply.Usage.Cost.Total)
	if !reply.Failed() {
		r.op.budget.addTurn()
		r.compaction.recoveries = 0
		r.endRetriesLocked("")
	}
}

// stopIfUnsavedLocked ends a run whose messages would be lost.
func (r *run) stopIfUnsavedLocked(err error) {
	if err != nil {
		r.saveErr = cmp.Or(r.saveErr, err)
		r.op.cancel(err)
	}
}

// nextTurn decides whether the loop goes on, and makes room if it does.
func (r *run) nextTurn(ctx context.Context, calledTools bool) (messages []*loop.Message, again bool) {
	a := r.agent
	r.verdict = r.judges.Judge(r.turn)
	if r.verdict.Failure != nil {
		return nil, false
	}
	modelHasWork := calledTools && r.verdict.Result == nil || r.verdict.Remark != ""
	a.mu.Lock()
	r.saveRemarkLocked()
	a.readInboxLocked()
	again = r.decideToGoOnLocked(modelHasWork)
	a.mu.Unlock()
	if again {
		r.askForWindow(nil)
		r.compactIfFull(nil)
	}

	// A compaction takes time and money, so the decision is made again.
	a.mu.Lock()
	defer a.mu.Unlock()
	if ctx.Err() != nil {
		return nil, modelHasWork // so that the run ends in a reply that says why
	}
	if !r.decideToGoOnLocked(modelHasWork) {
		return nil, false
	}
	return a.claimLocked(!modelHasWork), true
}

// decideToGoOnLocked reports whether another turn is wanted and allowed. If a
// limit forbids it, that is noted; a run that is done anyway meets no limit.
func (r *run) decideToGoOnLocked(modelHasWork bool) bool {
	if !modelHasWork && r.agent.queues.len() == 0 {
		return false
	}
	r.stoppedBy = r.op.budget.reached()
	return r.stoppedBy == ""
}

// nextPassOrSettle either returns the messages of another pass or ends the run,
// in one critical section: a message that is accepted before it is always delivered.
func (r *run) nextPassOrSettle(askAgain bool) (messages []*loop.Message, settled bool) {
	a := r.agent
	a.mu.Lock()
	defer a.mu.Unlock()
	if r.failure != nil && r.ctx.Err() == nil {
		a.readInboxLocked() // nextTurn does not follow a turn that failed
		if askAgain {
			r.failure = nil
		} else {
			r.op.budget.addTurn() // a reply that has failed for good counts; one that is retried does not
		}
	}
	if r.ctx.Err() == nil && r.decideToGoOnLocked(askAgain) {
		return a.claimLocked(!askAgain), false
	}
	r.settleLocked()
	return nil, true
}
