package terminal

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tau/internal/protocol"
	"tau/internal/terminal/editor"
	"tau/internal/terminal/render"
	"tau/internal/terminal/screen"
	"tau/internal/text/format"
)

// A dialog asks one question in place of the editor. If it has a list, the answer is an item, and the text in its
// field narrows the list. Otherwise the answer is that text.
type dialog struct {
	title, body string
	field       editor.Editor
	list        *editor.List
	help        string // shown after the usual keys on the last row

	answer  func(value string)
	cancel  func()                        // may be nil
	narrow  func(typed string)            // refills the list after a change of the field
	keys    map[string]func()             // extra keys, each of which closes the dialog first
	actions map[string]func(value string) // likewise, for keys that act on the selected item

	// These are for a question from the agent.
	id       string             // of its request, as JSON
	callID   string             // the tool call that waits for the answer, if any
	approval *protocol.Approval // shown in place of title and body

	yesOrNo   bool         // the last choice is No
	reason    string       // the typed text, if it names no choice of a yes-or-no question
	reminder  screen.Line  // stands for the question, once that has been printed because it did not fit
	searching bool         // more items are being looked for
	held      []editor.Key // an Enter that waits for those items, and the keys typed after it
}

// newPicker returns a dialog in which to choose one of items, starting at the one whose value is current.
func newPicker(title string, items []editor.Item, current string, answer func(string)) *dialog {
	d := &dialog{title: title, list: editor.NewList(items, current), answer: answer}
	d.narrow = func(typed string) { d.list = &editor.List{Items: editor.Filter(items, typed)} }
	return d
}

// newYesOrNo is like newPicker, for a request for permission. The last item is No. Typing the start of an item
// selects it. Any other text leaves only No, so words that were meant for the editor never permit anything.
func newYesOrNo(title string, items []editor.Item, current string, answer func(string)) *dialog {
	d := &dialog{title: title, list: editor.NewList(items, current), answer: answer, yesOrNo: true}
	no := len(items) - 1
	d.narrow = func(typed string) {
		named := slices.IndexFunc(items, func(item editor.Item) bool {
			return strings.HasPrefix(strings.ToLower(item.Label), strings.ToLower(typed))
		})
		d.reason = ""
		switch {
		case typed == "":
			d.list = &editor.List{Items: items, Selected: no}
		case named >= 0:
			d.list = &editor.List{Items: items, Selected: named}
		default:
			d.list = &editor.List{Items: items[no:]}
			d.reason = typed
		}
	}
	return d
}

// choices returns a picker's items whose values are their labels.
func choices(labels ...string) (items []editor.Item) {
	for _, label := range labels {
		items = append(items, editor.Item{Label: render.Visible(label), Value: label})
	}
	return items
}

// A dialogQueue shows dialogs one at a time.
type dialogQueue struct {
	console    *console
	transcript *transcript
	input      *input

	open    []*dialog // the first is shown, and has the keyboard
	waiting []*dialog // questions from the agent, which wait for a pause in the user's typing
}

// pick shows a picker, and returns it so that the caller can add to it.
func (q *dialogQueue) pick(title string, items []editor.Item, current string, answer func(string)) *dialog {
	return q.show(newPicker(title, items, current, answer))
}

// askText is like pick, for a dialog in which to edit text.
func (q *dialogQueue) askText(title, text string, answer func(string)) *dialog {
	d := &dialog{title: title, answer: answer}
	d.field.SetText(text)
	return q.show(d)
}

func (q *dialogQueue) show(d *dialog) *dialog {
	q.open = append(q.open, d)
	return d
}

// askedCall returns the id of the tool call that the shown dialog asks to approve, or "".
func (q *dialogQueue) askedCall() string {
	if len(q.open) == 0 || q.open[0].approval == nil {
		return ""
	}
	return q.open[0].callID
}

// typingPause is how long a question waits after a key press. Otherwise it would take
// the rest of the user's sentence as its answer.
const typingPause = time.Second

// enqueue adds a question from the agent, and rings the bell.
func (q *dialogQueue) enqueue(d *dialog) {
	q.guardAgainstStrayEnter(d)
	q.waiting = append(q.waiting, d)
	q.console.ring()
	q.showWaiting()
}

// guardAgainstStrayEnter selects No if the editor has text, so that an Enter meant for it approves nothing.
func (q *dialogQueue) guardAgainstStrayEnter(d *dialog) {
	if d.yesOrNo && !q.input.Empty() {
		d.list.Selected = len(d.list.Items) - 1
	}
}

// showWaiting opens the waiting questions, unless the user is in the middle of something.
func (q *dialogQueue) showWaiting() {
	if q.console.hold.active() || len(q.open) > 0 && q.open[0].id == "" {
		return // the user's own dialog may have a next step, whose keys are not an answer
	}
	if q.input.Empty() || time.Since(q.input.typedAt) > typingPause {
		for _, d := range q.waiting {
			q.guardAgainstStrayEnter(d)
			q.show(d)
		}
		q.waiting = nil
	}
}

// withdraw closes the dialog of a request without answering it.
func (q *dialogQueue) withdraw(id string) {
	withdrawn := func(d *dialog) bool { return d.id == id && id != "" }
	q.open = slices.DeleteFunc(q.open, withdrawn)
	q.waiting = slices.DeleteFunc(q.waiting, withdrawn)
}

// handleKey gives a key to the dialog that is shown.
func (q *dialogQueue) handleKey(key editor.Key) {
	d := q.open[0]
	if key.Name == "ctrl+j" && d.list != nil && d.id == "" { // an Enter that was typed before the terminal was raw
		key.Name = "enter"
	}
	action := d.actions[key.Name]
	if key.Name == "enter" {
		action = d.answer
	}
	switch {
	case key.Name == "esc" || key.Name == "ctrl+c" || key.Name == "ctrl+d" && d.field.Empty():
		q.close(d.cancel)
	case d.searching && (len(d.held) > 0 || action != nil && len(d.list.Items) == 0):
		d.held = append(d.held, key) // an Enter right after a filter is meant for what the search will find
	case d.keys[key.Name] != nil:
		q.close(d.keys[key.Name])
	case d.list != nil && action != nil:
		if item, ok := d.list.Current(); ok {
			q.close(func() { action(item.Value) })
		}
	case d.list != nil:
		d.moveOrNarrow(key)
	case key.Name == "enter":
		continued := d.field.ContinueLine()
		if !continued {
			q.close(func() { d.answer(d.field.Text()) })
		}
	case key.Name == "ctrl+g" && !d.field.Secret:
		q.console.editExternally(&d.field, q.transcript.fail)
	default:
		d.field.Handle(key)
	}
}

// close closes the dialog that is shown, and then calls finish, which may be nil or may open the next one.
func (q *dialogQueue) close(finish func()) {
	q.open = q.open[1:]
	if finish != nil {
		finish()
	}
}

// setField replaces the text above a list, as if the user had typed it.
func (d *dialog) setField(text string) {
	d.field.SetText(text)
	d.narrow(text)
}

func (d *dialog) moveOrNarrow(key editor.Key) {
	moved := d.list.Handle(key)
	if moved {
		return
	}
	before := d.field.Text()
	d.field.Handle(key)
	if typed := d.field.Text(); typed != before {
		d.narrow(typed)
	}
}

// frame lays out the dialog that is shown: its question, its field and list, and its keys.
func (q *dialogQueue) frame(width, height int) screen.Frame {
	const maxAnswerRows = 13
	d := q.open[0]
	frame := screen.Frame{Rows: q.questionRows(d, width, height)}
	room := max(min(height-len(frame.Rows)-3, maxAnswerRows), 1)
	if d.list != nil {
		frame.Append(d.listFrame(width, room))
	} else {
		frame.Append(d.field.Frame(gutter(screen.Cyan), width, room))
	}
	if d.approval != nil {
		frame.Rows = append(frame.Rows, nil) // keeps the help for the keys apart from the answers' details
	}
	indent := screen.Text(screen.Plain, "  ")
	helpRows := screen.Text(screen.Dim, d.keysHelp()).Wrap(width - indent.Width())
	frame.Rows = append(frame.Rows, screen.Indent(helpRows[:min(len(helpRows), 2)], indent, indent)...)
	return frame
}

// questionRows never leaves out a part of a question. One that does not fit is printed once, where the user can
// scroll through it. So is every question on a dumb terminal.
func (q *dialogQueue) questionRows(d *dialog, width, height int) []screen.Line {
	const belowQuestion = 10 // the rows that are kept for the choices and the keys
	if d.reminder != nil {
		return d.reminder.Wrap(width)
	}
	rows := screen.Paragraphs(screen.Bold, render.Visible(d.title), width)
	if d.approval != nil {
		rows = render.Approval(*d.approval, q.console.workspace.cwd, width)
	} else if d.body != "" {
		rows = append(rows, screen.Paragraphs(screen.Plain, render.Visible(d.body), width)...)
	}
	dumb := q.console.term.Dumb()
	if dumb && d.list != nil {
		rows = append(rows, d.list.Rows(width, 20)...)
	}
	if !dumb && len(rows) <= max(height-belowQuestion, 1) {
		if d.approval != nil {
			rows = append(rows, nil)
		}
		return rows
	}
	q.transcript.print(rows...)
	d.reminder = slices.Concat(rows[0], screen.Text(screen.Yellow, " ↑ "+format.Plural(len(rows), "row")+" above"))
	return d.reminder.Wrap(width)
}

// shortList is the most items that are offered with no field above them, until something is typed.
const shortList = 5

// listFrame lays out the field, and the list below it.
func (d *dialog) listFrame(width, height int) screen.Frame {
	const maxFieldRows = 3
	count := len(d.list.Items)
	if d.field.Empty() && count > 0 && count <= min(shortList, height) {
		return screen.Frame{Rows: d.list.Rows(width, height), Row: d.list.Selected}
	}
	frame := d.field.Frame(gutter(screen.Cyan), width, maxFieldRows)
	height = max(height-len(frame.Rows), 1)
	if count > height {
		frame.Rows[0] = frame.Rows[0].Add(screen.Dim, fmt.Sprintf("   %d/%d", d.list.Selected+1, count))
	}
	frame.Rows = append(frame.Rows, d.list.Rows(width, height)...)
	if item, ok := d.list.Current(); !ok {
		frame.Rows = append(frame.Rows, screen.Text(screen.Dim, "  none found"))
	} else if item.Preview != "" {
		frame.Rows = append(frame.Rows, screen.Text(screen.Italic, "  "+item.Preview))
	}
	return frame
}

func (d *dialog) keysHelp() string {
	help := "Enter accepts · Esc cancels"
	switch {
	case d.callID != "":
		help = "Enter accepts · Esc stops the run"
	case d.searching:
		help = "Searching · " + help
	case d.list != nil && len(d.list.Items) > shortList:
		help = "Type to filter · " + help
	}
	if d.help != "" {
		help += " · " + d.help
	}
	return help
}
