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
	granted  map[grant]bool // by the answer Always, in this session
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
	a := r.agent
	var approved *protocol.Effect
	for !tool.ReadOnly {
		a.mu.Lock()
		mode := a.permissions.mode()
		a.mu.Unlock()
		switch mode {
		case protocol.ModeAuto:
			return nil
		case protocol.ModePlan:
			return errPlanning
		}
		question, always, err := a.describeCall(ctx, tool, call)
		if err != nil {
			return err
		}
		if a.isGranted(always) || approved != nil && sameEffect(*approved, question.Effect) {
			return nil
		}
		if err := r.askUser(ctx, question, always); err != nil {
			return err
		}
		approved = &question.Effect
	}
	return nil
}

func sameEffect(a, b protocol.Effect) bool {
	return a.Path == b.Path && a.Patch == b.Patch && a.Warning == b.Warning
}

// describeCall returns the question about a call, and what the answer Always would grant.
// That is nil if the call must be approved every time.
func (a *Agent) describeCall(ctx context.Context, tool ToolInfo, call loop.ToolCall) (protocol.Approval, *grant, error) {
	question := protocol.Approval{ToolCall: protocol.ToolCall{ToolCallID: call.ID, ToolName: call.Name, Args: call.Arguments}}
	if tool.Builtin {
		effect, err := a.Workspace().Site.Preview(ctx, question.ToolCall)
		if err != nil {
			return question, nil, err
		}
		question.Effect = effect
	}
	always := &grant{tool: call.Name, builtin: tool.Builtin}
	switch {
	case question.Command != "":
		always.only = "command " + question.Command
		question.Always = "this exact command"
	case question.InProject:
		question.Always = "every " + call.Name + " in this project"
	case question.Path != "":
		always = nil
	case slices.Contains([]string{"bash", "edit", "write"}, call.Name):
		// An extension has replaced the tool, so tau cannot tell what its arguments mean.
		always.only = string(call.Arguments)
		question.Always = "this exact call"
	default:
		question.Always = "every call of " + call.Name
	}
	return question, always, nil
}

func (a *Agent) isGranted(g *grant) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return g != nil && a.permissions.granted[*g]
}

// askUser returns nil if the answer is Yes or Always.
func (r *run) askUser(ctx context.Context, question protocol.Approval, always *grant) error {
	a := r.agent
	asked := time.Now()
	answer := a.hooks.Approve(ctx, question)
	r.waitedForUser += time.Since(asked)
	r.followsCall = false
	switch {
	case answer.Cancelled || ctx.Err() != nil:
		r.op.cancel(nil)
		return errStopped
	case answer.Value == nil:
		return errNoAnswer
	case *answer.Value == protocol.AnswerAlways && always != nil:
		a.mu.Lock()
		defer a.mu.Unlock()
		a.permissions.granted[*always] = true
		return nil
	case *answer.Value == protocol.AnswerYes, *answer.Value == protocol.AnswerAlways:
		return nil
	case strings.TrimSpace(answer.Reason) != "":
		return errors.New("not run: the user refused this call, and said: " + answer.Reason)
	}
	return errors.New("not run: the user refused this call. Do not try to get the same effect in another way; " +
		"if you cannot go on without it, ask the user what to do")
}

// deductWaiting takes the time that the user needed to answer out of a call's duration.
// Only a call that runs alone is ever asked about.
func (r *run) deductWaiting(end *loop.ToolEnd) {
	if end.DurationMs != nil && r.waitedForUser > 0 {
		*end.DurationMs = max(*end.DurationMs-int(r.waitedForUser.Milliseconds()), 0)
		r.waitedForUser = 0
	}
}

// planningToolsLocked returns the read-only tools that are on. If bash is on, the built-in search tools
// take its place, unless the user has ruled them out.
func (a *Agent) planningToolsLocked() []ToolInfo {
	all := a.toolsLocked()
	var names []string
	hasBash := false
	for _, tool := range all {
		names = append(names, tool.Name)
		hasBash = hasBash || tool.Name == "bash" && tool.Active
	}
	return slices.DeleteFunc(all, func(tool ToolInfo) bool {
		standsIn := hasBash && tool.Builtin && tool.Name != "read" && a.chosenTools == nil && a.workspace.Allowed(tool.Name, names)
		return !tool.ReadOnly || !tool.Active && !standsIn
	})
}

// These custom messages tell the model when planning starts and ends.
const (
	modeMessageType = "tau.mode"
	planStarted     = "Plan mode is on. You have only read-only tools, and cannot change files or run commands. " +
		"Study what you need, then reply with a plan and any open questions. The user ends plan mode when the plan is agreed."
	planEnded = "Plan mode is off. You can change files and run commands again."
)

// modeMessages returns a message for the model if the context does not tell it the current mode. It goes by the
// context itself, so it is also right after a compaction, a move in the tree or a restart.
func (a *Agent) modeMessages() []*loop.Message {
	a.mu.Lock()
	defer a.mu.Unlock()
	text := planEnded
	if a.permissions.planning {
		text = planStarted
	}
	if text == a.toldMode {
		return nil
	}
	message := feedback(text)
	message.CustomType = modeMessageType
	message.Display = false
	return []*loop.Message{message}
}
