package terminal

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tau/internal/protocol"
	"tau/internal/terminal/editor"
	"tau/internal/terminal/render"
	"tau/internal/terminal/screen"
	"tau/internal/text/format"
)

// help lists the commands and the keys.
func (a *app) help() {
	a.commands.load(func() {
		var rows [][2]string
		for _, command := range a.commands.all {
			rows = append(rows, [2]string{strings.TrimSpace("/" + command.name + " " + command.argument), command.description})
		}
		a.transcript.table(rows)
		a.listKeys()
	})
}

func (a *app) listKeys() {
	var rows [][2]string
	for _, s := range a.shortcuts {
		rows = append(rows, [2]string{s.key, s.description})
	}
	a.transcript.table(rows)
}

func (u *ui) showStats() {
	u.refreshThen(func() {
		stats := u.status.stats
		messages := fmt.Sprintf("yours %d · replies %d · tool calls %d",
			stats.UserMessages, stats.AssistantMessages, stats.ToolCalls)
		tokens := fmt.Sprintf("in %s · out %s · cache read %s · cache written %s",
			format.Count(stats.Tokens.Input), format.Count(stats.Tokens.Output),
			format.Count(stats.Tokens.CacheRead), format.Count(stats.Tokens.CacheWrite))
		rows := [][2]string{
			{"Session", u.status.SessionID + " " + u.status.SessionName},
			{"Messages", messages},
			{"Tokens", tokens},
			{"Cost", format.TotalCost(stats.Cost, stats.UnpricedReplies)},
		}
		if box := u.status.Sandbox; box != nil {
			_, summary := describeSandbox(box)
			rows = append(rows, [][2]string{
				{"Tools", strings.TrimSpace(summary + "\n" + box.Error)},
				{"Writable", strings.Join(box.Writable, "\n")},
				{"Readable", strings.Join(box.Readable, "\n")},
				{"Sockets", strings.Join(box.Sockets, "\n")},
				{"Hosts", strings.Join(box.Hosts, "\n")},
				{"Weakened", strings.Join(box.Weakened, "\n")},
			}...)
		}
		u.transcript.table(withoutEmpty(rows))
		// The path is not wrapped, so that it can be copied.
		file := cmp.Or(u.workspace.shortPath(u.status.SessionFile), "none: this session is not saved")
		u.console.term.Print(screen.Text(screen.Cyan, "File      ").Add(screen.Plain, file))
	})
}

func withoutEmpty(rows [][2]string) [][2]string {
	return slices.DeleteFunc(rows, func(row [2]string) bool { return row[1] == "" })
}

// pickCall lets the user choose a shortened call, and prints it in full.
func (u *ui) pickCall() {
	calls := slices.Clone(u.transcript.shortened)
	if len(calls) == 0 {
		u.status.hint = "Nothing has been shortened"
		return
	}
	var items []editor.Item
	for index, call := range slices.Backward(calls) {
		items = append(items, editor.Item{Label: call.Title(), Value: strconv.Itoa(index)})
	}
	u.dialogs.pick("Show in full", items, "", func(value string) {
		index, _ := strconv.Atoi(value)
		u.transcript.printInFull(calls[index])
	})
}

// withLastReply calls use with the text of the model's last reply, if there is one.
func (u *ui) withLastReply(use func(text string)) {
	fetch(u, protocol.GetLastAssistantText{}, func(reply protocol.LastText) {
		if reply.Text == "" {
			u.status.hint = "There is no reply yet"
			return
		}
		use(reply.Text)
	})
}

// reprintReply prints the last reply again, at the window's current width.
func (u *ui) reprintReply() {
	u.withLastReply(func(text string) { u.transcript.print(render.Markdown(text, u.console.term.Width)...) })
}

func (u *ui) reload(announcement string) {
	u.await(protocol.Reload{}, u.onSuccess(func() {
		u.refreshThen(func() {
			u.transcript.note(announcement)
			u.showLoaded()
		})
	}))
}

// maxListed is how many names of one kind are listed. /help has every skill.
const maxListed = 12

// showLoaded lists the context files, skills and extensions in use. The request is not counted as pending,
// because its answer waits for every extension to start, and the first prompt should not.
func (u *ui) showLoaded() {
	u.client.Call(protocol.GetResources{}, func(response *protocol.Response) {
		receive(u, response, func(loaded protocol.Resources) {
			shorten := func(path string) string { return u.workspace.shortPath(format.Relative(path, u.workspace.cwd)) }
			u.transcript.table(withoutEmpty([][2]string{
				{"Context", format.List(loaded.ContextFiles, maxListed, shorten)},
				{"Skills", format.List(loaded.Skills, maxListed, render.Summary)},
				{"Extensions", format.List(loaded.Extensions, maxListed, filepath.Base)},
			}))
		})
	})
}
