package terminal

import (
	"cmp"

	"tau/internal/protocol"
	"tau/internal/terminal/editor"
	"tau/internal/text/format"
)

// toggleAsk turns approvals on or off. It also ends planning.
func (c *commands) toggleAsk(argument string) {
	fetch(c.ui, protocol.GetState{}, func(state protocol.State) {
		switch {
		case argument == "off", argument == "" && state.Mode == protocol.ModeAsk:
			c.tell(protocol.SetMode{Mode: protocol.ModeAuto})
		case argument == "on", argument == "":
			c.tell(protocol.SetMode{Mode: protocol.ModeAsk})
		default:
			c.fail("/ask turns approvals on or off. To ask something without changing any file, use /plan.")
		}
	})
}

// togglePlan starts or ends planning. With a task, it starts planning and sends the task as a prompt.
func (c *commands) togglePlan(task string) {
	fetch(c.ui, protocol.GetState{}, func(state protocol.State) {
		if task == "" {
			c.tell(protocol.SetMode{Mode: cmp.Or(state.ModeAfterPlan, protocol.ModePlan)})
			return
		}
		c.call(protocol.SetMode{Mode: protocol.ModePlan}, c.onSuccess(func() { c.sendText(task, steer) }))
	})
}

// describeMode returns the line that is printed when the mode changes.
func describeMode(mode protocol.Mode) string {
	switch mode {
	case protocol.ModePlan:
		return "Plan mode: the model can only read. /plan again lets it act."
	case protocol.ModeAsk:
		return "Ask mode: commands and changes wait for your approval."
	}
	return "Commands and changes now run without asking."
}

// approvalDialog returns the question whether a call may run.
func (e *extensionUI) approvalDialog(approval *protocol.Approval) *dialog {
	items := []editor.Item{{Label: "Yes", Value: protocol.AnswerYes}}
	if approval.Always != "" {
		detail := "allow " + format.VisibleLine(approval.Always) + " for the session"
		items = append(items, editor.Item{Label: "Always", Detail: detail, Value: protocol.AnswerAlways})
	}
	items = append(items, editor.Item{Label: "No", Detail: "or type a reason for the model", Value: protocol.AnswerNo})
	if i := e.transcript.findCall(approval.ToolCallID); i >= 0 {
		e.transcript.calls[i].Arguments = approval.Args // a hook may have changed them
	}
	d := newYesOrNo("", items, "", nil)
	d.approval = approval
	d.callID = approval.ToolCallID
	return d
}
