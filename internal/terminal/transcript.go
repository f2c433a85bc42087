package terminal

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"tau/internal/terminal/render"
	"tau/internal/terminal/screen"
	"tau/loop"
)

// A transcript prints the conversation. It keeps only what is unfinished, such as a reply that is arriving
// or a call that is running. What has been printed belongs to the terminal's scrollback and cannot be changed.
type transcript struct {
	term         *screen.Terminal
	workspace    *workspace
	hideThinking bool
	expanded     bool // tool output is shown in full

	stream      *render.Stream // the block of the reply that is arriving
	streamIndex int
	streamed    bool // the reply came in deltas, so it has already been shown

	drafts    map[int]*render.Draft // calls whose arguments are arriving, by their index in the reply
	calls     []*render.Call        // calls that have no result yet
	shell     *render.Call          // the user's running !command
	shortened []*render.Call        // the latest calls that were not printed in full
	unseen    []*render.Call        // the shortened calls since the last prompt that Ctrl+O has not printed
	oneLine   bool                  // the last block was a one-line call, so the next call needs no blank line

	loading   int      // sessions being opened whose history has not been printed yet
	postponed []func() // notices to print after that history

	lastFailure string // the last error printed in this run
}

// print adds a block, after a blank line.
func (t *transcript) print(lines ...screen.Line) {
	if len(lines) > 0 {
		t.term.Print(nil)
		t.term.Print(lines...)
		t.oneLine = false
	}
}

func (t *transcript) banner(version string) {
	t.term.Print(
		screen.Text(screen.Cyan|screen.Bold, "tau").Add(screen.Dim, " "+version+" · "+t.workspace.shortPath(t.workspace.cwd)),
		screen.Text(screen.Dim, "/help · @ file · ! shell · Ctrl+D quits"))
}

// table prints names with their descriptions in a column.
func (t *transcript) table(rows [][2]string) { t.print(render.Pairs(rows, t.term.Width)...) }

// divider marks where another session or branch begins.
func (t *transcript) divider(title string) {
	t.print(screen.Text(screen.Dim, "── ").Add(screen.Bold, title).Add(screen.Dim, " ──"))
}

func (t *transcript) note(text string) { t.notice(screen.Dim, "· ", screen.Dim, text) }

func (t *transcript) warn(text string) { t.notice(screen.Yellow|screen.Bold, "! ", screen.Plain, text) }

func (t *transcript) fail(text string) {
	t.notice(screen.Red, "✗ ", screen.Red, text)
	t.lastFailure = text
}

func (t *transcript) notice(markStyle screen.Style, mark string, style screen.Style, text string) {
	t.print(render.Marked(screen.Text(markStyle, mark), style, text, t.term.Width)...)
}

// afterHistory calls show now or, if a session is being opened, after its history has been printed.
// Otherwise the history would push the notice out of sight.
func (t *transcript) afterHistory(show func()) {
	if t.loading > 0 {
		t.postponed = append(t.postponed, show)
		return
	}
	show()
}

func (t *transcript) warnAfterHistory(texts ...string) {
	for _, text := range texts {
		t.afterHistory(func() { t.warn(text) })
	}
}

func (t *transcript) doneLoading() {
	t.loading--
	if t.loading == 0 {
		t.showPostponed()
	}
}

func (t *transcript) showPostponed() {
	for _, show := range t.postponed {
		show()
	}
	t.postponed = nil
}

// message prints a finished message.
func (t *transcript) message(m *loop.Message) {
	switch m.Role {
	case loop.RoleUser:
		t.unseen = nil
		t.notice(screen.Cyan|screen.Bold, "❯ ", screen.Bold, render.Content(m.Content))
	case loop.RoleAssistant:
		t.reply(m)
	case loop.RoleToolResult:
		t.result(m)
	case loop.RoleBashExecution:
		t.printCall(render.Shell(m))
	case loop.RoleCustom:
		if m.Display {
			t.print(screen.Text(screen.Magenta, m.CustomType))
			t.term.Print(render.Markdown(m.Text(), t.term.Width)...)
		}
	case loop.RoleCompactionSummary:
		t.printCall(&render.Call{Name: "Summary of earlier messages", Output: m.Summary})
	case loop.RoleBranchSummary:
		t.printCall(&render.Call{Name: "Summary of another branch", Output: m.Summary})
	}
}

// delta adds text to the reply's block at index.
func (t *transcript) delta(kind loop.BlockType, index int, text string) {
	if t.stream == nil || index != t.streamIndex {
		t.endStream()
		t.stream = &render.Stream{}
		t.streamIndex = index
		if kind == loop.BlockThinking {
			t.stream.Style = screen.Dim | screen.Italic
		}
	}
	t.streamed = true
	if kind == loop.BlockText || !t.hideThinking {
		t.stream.Add(text)
	}
}

func (t *transcript) endStream() {
	if t.stream != nil {
		t.printStreamed(t.stream.Close(t.term.Width))
		t.stream = nil
	}
}

func (t *transcript) printStreamed(lines []screen.Line) {
	t.term.Print(lines...)
	t.oneLine = t.oneLine && len(lines) == 0
}

// reply prints what is left of the model's reply, and starts to track its tool calls.
func (t *transcript) reply(m *loop.Message) {
	streamed := t.streamed
	for i, block := range m.Content {
		switch {
		case block.Type == loop.BlockToolCall && !m.Failed():
			call := &render.Call{ID: block.ID, Name: block.Name, Arguments: block.Arguments, Cwd: t.workspace.cwd}
			t.calls = append(t.calls, call)
		case !streamed && (block.Type == loop.BlockText || block.Type == loop.BlockThinking):
			t.delta(block.Type, i, block.Text)
		}
	}
	t.endStream()
	t.streamed = false
	clear(t.drafts)
	switch m.StopReason {
	case loop.StopError:
		t.fail(cmp.Or(m.ErrorMessage, "The request failed."))
	case loop.StopLength:
		t.warn("The reply was cut off at the model's output limit.")
	}
}

func (t *transcript) findCall(id string) int {
	return slices.IndexFunc(t.calls, func(call *render.Call) bool { return call.ID == id })
}

// progress marks a call as running, with the output that it has so far.
func (t *transcript) progress(id string, content []loop.Block) {
	if i := t.findCall(id); i >= 0 {
		t.calls[i].Running = true
		t.calls[i].Output = render.Content(content)
	}
}

// liveOutput is how much of a running command's output is kept for drawing.
const liveOutput = 16 << 10

func (t *transcript) shellOutput(text string) {
	if t.shell != nil {
		output := t.shell.Output + text
		t.shell.Output = strings.Clone(output[max(len(output)-liveOutput, 0):])
	}
}

func (t *transcript) result(m *loop.Message) {
	call := &render.Call{Name: m.ToolName}
	if i := t.findCall(m.ToolCallID); i >= 0 {
		call = t.calls[i]
		t.calls = slices.Delete(t.calls, i, i+1)
	}
	call.Finish(m)
	t.printCall(call)
}

// keptCalls is how many shortened calls can still be shown in full.
const keptCalls = 50

// printCall prints a finished call, shortened unless output is expanded. It remembers a shortened call so that the
// user can still see all of it.
func (t *transcript) printCall(call *render.Call) {
	lines, shortened := call.Brief(t.term.Width)
	if shortened && t.expanded {
		t.printInFull(call)
		return
	}
	if shortened {
		t.unseen = append(t.unseen, call)
		oldest := max(len(t.shortened)+1-keptCalls, 0)
		t.shortened = append(t.shortened[oldest:], call)
	}
	if t.oneLine {
		t.term.Print(lines...)
	} else {
		t.print(lines...)
	}
	t.oneLine = len(lines) == 1
}

func (t *transcript) printInFull(call *render.Call) { t.print(call.Full(t.term.Width)...) }

// toggleExpanded switches between full and shortened tool output, and returns a hint that says which is on.
// What has been printed cannot change, so the calls that were shortened since the last prompt are printed again.
func (t *transcript) toggleExpanded() (hint string) {
	t.expanded = !t.expanded
	if !t.expanded {
		return "Tool output is folded from now on"
	}
	for _, call := range t.unseen {
		t.printInFull(call)
	}
	t.unseen = nil
	return "Tool output is expanded from now on · Alt+O picks an earlier call"
}

// settle prints everything that is unfinished, when the run has ended and nothing more will arrive.
func (t *transcript) settle() {
	t.endStream()
	for _, call := range t.calls {
		call.Finish(&loop.Message{IsError: true, Content: []loop.Block{loop.Text("No result.")}})
		t.printCall(call)
	}
	clear(t.drafts)
	t.calls = nil
	t.streamed = false
}

// runningCallID returns the id of one of the model's calls that is running, or "".
func (t *transcript) runningCallID() string {
	if i := slices.IndexFunc(t.calls, func(call *render.Call) bool { return call.Running }); i >= 0 {
		return t.calls[i].ID
	}
	return ""
}

// draftLines is how many of its last lines an arriving call shows, unless output is expanded.
const draftLines = 8

// live returns the rows of what is unfinished, for a space of height rows. The reply takes at most replyRoom
// of them. Its lines that are final, or that do not fit, are printed. The call with the id askedCall is left out,
// since a dialog shows it.
func (t *transcript) live(height, replyRoom int, askedCall string) (rows []screen.Line) {
	if t.stream != nil {
		var done []screen.Line
		done, rows = t.stream.Take(t.term.Width, replyRoom)
		t.printStreamed(done)
	}
	for i, index := range slices.Sorted(maps.Keys(t.drafts)) {
		limit := max(height-2, 1) // under a blank row and the title
		if i < len(t.drafts)-1 {
			limit = 0
		} else if !t.expanded {
			limit = min(limit, draftLines)
		}
		rows = append(rows, nil)
		rows = append(rows, t.drafts[index].Rows(t.term.Width, limit)...)
	}
	running := slices.DeleteFunc(append(slices.Clone(t.calls), t.shell), func(call *render.Call) bool {
		return call == nil || !call.Running || askedCall != "" && call.ID == askedCall
	})
	for _, call := range running {
		rows = append(rows, nil)
		if t.expanded {
			rows = append(rows, call.Tall(t.term.Width, height/len(running)-1)...)
			continue
		}
		lines, _ := call.Brief(t.term.Width)
		rows = append(rows, lines...)
	}
	return rows
}
