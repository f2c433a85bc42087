package agent

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"tau/internal/protocol"
	"tau/loop"
)

// permissions decide whether a call that is not read-only may run.
type permissions struct {
	asks     bool
	planning bool           // outranks asks, which is kept for when planning ends
	granted  map[grant]bool // by the answer Always, in this session; only a call that runs alone uses it
}

// A grant is a set of calls that the user can allow for the rest of a session.
type grant struct {
	tool    string
	builtin bool
	only    string // the exact command or arguments, or "" for any
}

func (p permissions) mode() protocol.Mode {
	switch {
	case p.planning:
		return protocol.ModePlan
	case p.asks:
		return protocol.ModeAsk
	}
	return protocol.ModeAuto
}

// modeAfterPlan is "" unless the agent is planning.
func (p permissions) modeAfterPlan() protocol.Mode {
	if !p.planning {
		return ""
	}
	return permissions{asks: p.asks}.mode()
}

// SetMode switches the mode, from the next call.
func (a *Agent) SetMode(mode protocol.Mode) {
	a.mu.Lock()
	defer a.mu.Unlock()
	planning := mode == protocol.ModePlan
	a.setModeLocked(mode == protocol.ModeAsk || planning && a.permissions.asks, planning)
}

func (a *Agent) setModeLocked(asks, planning bool) {
	before := a.permissions.mode()
	a.permissions.asks = asks
	a.permissions.planning = planning
	if mode := a.permissions.mode(); mode != before && a.sink != nil {
		a.sink.Emit(protocol.ModeChanged{Mode: mode})
	}
}

var (
	errPlanning = errors.New("not run: plan mode is on, so only read-only tools can be used")
	errStopped  = errors.New("not run: the user stopped the run")
	errNoAnswer = errors.New("not run: it needs the user's approval, and no answer came")
)

// approve returns nil if the call may run, and otherwise the reason that the model is given.
//
// An answer can take minutes, in which the file or the mode may change. So after a yes the call is
// previewed again, and if it would now do something else, the user is asked again.
func (r *run) approve(ctx context.Context, tool ToolInfo, call loop.ToolCall) error {
	var approved *protocol.Effect
	for !tool.ReadOnly {
		r.mu.Lock()
		now := r.permissions
		r.mu.Unlock()
		switch now.mode() {
		case protocol.ModeAuto:
			return nil
		case protocol.ModePlan:
			return errPlanning
		}
		question, always, err := r.describeCall(ctx, tool, call)
		if err != nil {
			return err
		}
		isSame := approved != nil && approved.Path == question.Path && approved.Patch == question.Patch && approved.Warning == question.Warning
		if isSame || now.granted[always] {
			return nil
		}
		if err := r.askUser(ctx, question, always); err != nil {
			return err
		}
		approved = &question.Effect
	}
	return nil
}

// describeCall returns the question about a call, and what the answer Always would grant.
// That is the zero grant if the call must be approved every time.
func (a *Agent) describeCall(ctx context.Context, tool ToolInfo, call loop.ToolCall) (question protocol.Approval, always grant, err error) {
	question.ToolCall = protocol.ToolCall{ToolCallID: call.ID, ToolName: call.Name, Args: call.Arguments}
	if tool.Builtin {
		question.Effect, err = a.Workspace().Site.Preview(ctx, question.ToolCall)
	}
	always = grant{tool: call.Name, builtin: tool.Builtin}
	switch {
	case question.Command != "":
		always.only = "command " + question.Command
		question.Always = "this exact command"
	case question.InProject:
		question.Always = "every " + call.Name + " in this project"
	case question.Path != "":
		always = grant{}
	case slices.Contains([]string{"bash", "edit", "write"}, call.Name):
		// An extension has replaced the tool, so tau cannot tell what its arguments mean.
		always.only = string(call.Arguments)
		question.Always = "this exact call"
	default:
		question.Always = "every call of " + call.Name
	}
	return question, always, err
}

// askUser returns nil if the answer is Yes or Always.
func (r *run) askUser(ctx context.Context, question protocol.Approval, always grant) error {
	asked := time.Now()
	answer := r.hooks.Approve(ctx, question)
	r.waitedForUser += time.Since(asked)
	r.followsCall = false
	switch {
	case answer.Cancelled || ctx.Err() != nil:
		r.cancel(nil)
		return errStopped
	case answer.Value == nil:
		return errNoAnswer
	case *answer.Value == protocol.AnswerAlways && question.Always != "":
		r.permissions.granted[always] = true
		return nil
	case *answer.Value == protocol.AnswerYes, *answer.Value == protocol.AnswerAlways:
		return nil
	case strings.TrimSpace(answer.Reason) != "":
		return errors.New("not run: the user refused this call, and said: " + answer.Reason)
	}
	return errors.New("not run: the user refused this call. Do not try to get the same effect in another way; " +
		"if you cannot go on without it, ask the user what to do")
}

// These custom messages tell the model when planning starts and ends.
const (
	modeMessageType = "tau.mode"
	planStarted     = "Plan mode is on. You have only read-only tools, and cannot change files or run commands. " +
		"Study what you need, then reply with a plan and any open questions. The user ends plan mode when the plan is agreed."
	planEnded = "Plan mode is off. You can change files and run commands again."
)

// modeMessagesLocked returns a message for the model if the context does not tell it the current mode. It goes
// by the context itself, so it is also right after a compaction, a move in the tree or a restart.
func (a *Agent) modeMessagesLocked() []*loop.Message {
	text := planEnded
	if a.permissions.planning {
		text = planStarted
	}
	if text == a.history.toldMode {
		return nil
	}
	message := remark(text)
	message.CustomType = modeMessageType
	message.Display = false
	return []*loop.Message{message}
}
