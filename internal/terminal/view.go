package terminal

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/protocol"
	"tau/internal/terminal/render"
	"tau/internal/terminal/screen"
)

// frame lays out the live rows. It draws no rule across the window, because a terminal rewraps
// wide rows when it narrows, which can push them out of reach of erasing.
func (a *app) frame(width, height int) screen.Frame {
	var bottom screen.Frame
	if len(a.dialogs.open) > 0 {
		bottom = a.dialogs.frame(width, height)
	} else {
		bottom = a.inputFrame(width, height)
	}
	above := []screen.Line{nil}
	if a.status.busy() && len(a.dialogs.open) == 0 {
		above = append(above, a.status.spinner(a.activity()))
	}
	above = slices.Concat(above, a.status.queuedRows(), a.extensions.widgetRows(false))
	if len(above) > 1 {
		above = append(above, nil)
	}
	room := max(height-len(bottom.Rows)-len(above), 1)
	live := a.transcript.live(room, max(min(room, height/2), 1), a.dialogs.askedCall())
	frame := screen.Frame{Rows: append(live, above...)}
	frame.Append(bottom)
	if a.console.term.Dumb() {
		a.annotateForDumb(&frame)
	}
	return frame
}

// activity returns the spinner's label.
func (a *app) activity() string {
	switch {
	case a.status.compacting:
		return "Compacting"
	case a.status.running:
		return a.status.activity
	case a.transcript.shell != nil:
		return "Running"
	}
	return "Working"
}

func gutter(color screen.Style) screen.Line { return screen.Text(color|screen.Bold, "┃ ") }

// inputFrame lays out the editor, the completion menu and the footer.
func (a *app) inputFrame(width, height int) screen.Frame {
	color := screen.Cyan
	if a.input.StartsWith("!") {
		color = screen.Magenta
	}
	frame := a.input.Frame(gutter(color), width, max(height/3, 1))
	if a.input.Empty() && !a.console.term.Dumb() {
		placeholder := "Ask, or describe a task"
		if a.status.running {
			placeholder = "Enter steers, Alt+Enter queues a follow-up"
		} else if a.status.Mode == protocol.ModePlan {
			placeholder = "Ask, or describe what to plan"
		}
		frame.Rows[0] = frame.Rows[0].Add(screen.Cyan, placeholder)
	}
	footer := a.status.modelRow()
	if a.status.hint != "" {
		footer = screen.Text(screen.Bold, a.status.hint)
	} else if count := len(a.menu.Items); count > 0 {
		footer = screen.Text(screen.Dim, fmt.Sprintf("%d/%d · Tab completes · Esc closes", a.menu.Selected+1, count))
	}
	frame.Rows = slices.Concat(frame.Rows,
		a.menu.Rows(width, min(8, max(height/3, 1))),
		a.extensions.widgetRows(true),
		[]screen.Line{nil, append(screen.Text(screen.Plain, "  "), footer...), a.folderRow(width)},
		a.extensions.statusRows())
	return frame
}

// annotateForDumb adds the most important fact from the other rows to the cursor's row,
// which is the only one that a dumb terminal shows.
func (a *app) annotateForDumb(frame *screen.Frame) {
	list := &a.menu.List
	if len(a.dialogs.open) > 0 {
		list = cmp.Or(a.dialogs.open[0].list, list)
	}
	note := a.status.hint
	if item, ok := list.Current(); ok {
		note = item.Label
	} else if note == "" && a.status.busy() {
		note = strings.ToLower(a.activity())
	}
	if note != "" && !strings.Contains(frame.Rows[frame.Row].String(), "→ "+note) {
		frame.Rows[frame.Row] = frame.Rows[frame.Row].Add(screen.Plain, "  ["+note+"]")
	}
}

// windowTitle tells a user who is in another window whether tau is working or waiting.
func (a *app) windowTitle() string {
	title := cmp.Or(a.extensions.title, "tau · "+render.Visible(filepath.Base(a.workspace.cwd)))
	switch {
	case len(a.dialogs.waiting) > 0 || len(a.dialogs.open) > 0 && a.dialogs.open[0].id != "":
		return "? " + title + " · waiting for you"
	case a.status.busy():
		return "● " + title + " · working"
	}
	return title
}
