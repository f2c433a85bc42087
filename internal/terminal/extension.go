package terminal

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"tau/internal/protocol"
	"tau/internal/terminal/screen"
)

// extensionUI shows what extensions ask for: questions, notices, a window title, status texts and widgets.
// The agent's own questions about a call (approval.go) arrive as the same kind of request.
type extensionUI struct {
	*ui
	title    string
	statuses map[string]string
	widgets  map[string]widget
}

const maxWidgetRows = 10

// A widget is an extension's rows above or below the editor.
type widget struct {
	rows  []screen.Line
	below bool
}

// handle carries out one of an extension's requests. A question first waits for a pause in the user's typing.
func (e *extensionUI) handle(request *protocol.UIRequest) {
	switch request.Method {
	case "select", "confirm", "input", "editor":
		e.dialogs.enqueue(e.dialogFor(request))
	case "notify":
		e.notify(request.NotifyType, request.Message)
	case "setStatus":
		e.statuses[request.StatusKey] = request.StatusText
		maps.DeleteFunc(e.statuses, func(_, text string) bool { return text == "" })
	case "setWidget":
		e.setWidget(request)
	case "setTitle":
		e.title = request.Title
	case "set_editor_text":
		e.input.SetText(request.Text)
	}
}

func (e *extensionUI) notify(level, message string) {
	switch level {
	case "error":
		e.transcript.fail(message)
	case "warning":
		e.transcript.warn(message)
	default:
		e.transcript.note(message)
	}
}

// dialogFor returns the dialog that asks a question and sends the answer back.
func (e *extensionUI) dialogFor(request *protocol.UIRequest) *dialog {
	d := &dialog{title: request.Title}
	switch {
	case request.Approval != nil:
		d = e.approvalDialog(request.Approval)
	case request.Method == "select":
		d = newPicker(request.Title, choices(request.Options...), "", nil)
	case request.Method == "confirm":
		d = newYesOrNo(request.Title, choices("Yes", "No"), "", nil)
	case request.Method == "input":
		d.help = request.Placeholder
	case request.Method == "editor":
		d.field.SetText(request.Prefill)
		d.help = "Ctrl+J adds a line"
	}
	d.id = string(request.ID)
	d.body = request.Message
	d.callID = cmp.Or(d.callID, e.transcript.runningCallID())
	d.cancel = func() { e.cancel(d, request) }
	d.answer = func(value string) {
		answer := protocol.UIResponse{ID: request.ID, Value: &value, Reason: d.reason}
		if request.Method == "confirm" {
			answer = protocol.UIResponse{ID: request.ID, Confirmed: new(value == "Yes")}
		}
		if err := e.client.Send(answer); err != nil { // as when it is too long
			e.transcript.fail("Cannot send the answer: " + err.Error())
			e.dialogs.show(d)
		}
	}
	return d
}

// cancel closes a question without an answer. If a tool call is waiting for it, the run is stopped first.
// Otherwise the model would be told that the call was refused, and would try another way.
func (e *extensionUI) cancel(d *dialog, request *protocol.UIRequest) {
	send := func(*protocol.Response) { e.client.Send(protocol.UIResponse{ID: request.ID, Cancelled: true}) }
	if d.callID == "" {
		send(nil)
		return
	}
	e.input.cancelArguments()
	e.dequeue()
	e.call(protocol.Abort{}, send)
}

func (e *extensionUI) setWidget(request *protocol.UIRequest) {
	if len(request.WidgetLines) == 0 {
		delete(e.widgets, request.WidgetKey)
		return
	}
	rows := screen.Lines(screen.Plain, strings.Join(request.WidgetLines, "\n"))
	e.widgets[request.WidgetKey] = widget{
		rows:  rows[:min(len(rows), maxWidgetRows)],
		below: request.WidgetPlacement == "belowEditor",
	}
}

func (e *extensionUI) widgetRows(below bool) (rows []screen.Line) {
	for _, key := range slices.Sorted(maps.Keys(e.widgets)) {
		if e.widgets[key].below == below {
			rows = append(rows, e.widgets[key].rows...)
		}
	}
	return rows
}

func (e *extensionUI) statusRows() []screen.Line {
	var texts []string
	for _, key := range slices.Sorted(maps.Keys(e.statuses)) {
		texts = append(texts, e.statuses[key])
	}
	if texts == nil {
		return nil
	}
	return []screen.Line{screen.Text(screen.Dim, "  "+strings.Join(texts, " · "))}
}
