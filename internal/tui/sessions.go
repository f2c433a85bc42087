package tui

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"tau/internal/rawjson"
	"tau/internal/tui/editor"
	"tau/internal/tui/render"
	"tau/jsonl/session"
)

// historyMessages is how many of a session's last messages are shown on entering it.
const historyMessages = 200

// A move is the data of the commands that change the session or its branch.
type move struct {
	Cancelled  bool
	Text       string // fork: the prompt that was forked from
	EditorText string // navigate_tree: likewise
}

// showSession prints the conversation so far, and then calls then, if not nil.
func (a *app) showSession(then func()) {
	ask(a, command{Type: "get_state"}, func(s state) {
		if s.Cwd != "" && s.Cwd != a.transcript.cwd {
			a.transcript.cwd = s.Cwd
			a.transcript.note("Working in " + a.shortPath(s.Cwd))
		}
	})
	a.agent.call(command{Type: "get_messages"}, func(r response) {
		if !r.Success {
			a.transcript.fail(r.Error)
		}
		var messages [][]byte
		rawjson.Array(rawjson.Get(r.Data, "messages"), func(message []byte) { messages = append(messages, message) })
		if skipped := len(messages) - historyMessages; skipped > 0 {
			a.transcript.note(fmt.Sprintf("%d earlier messages are not shown; /export has them.", skipped))
			messages = messages[skipped:]
		}
		for _, message := range messages {
			decode(a, message, a.transcript.message)
		}
		a.transcript.settle()
	})
	a.refresh(then)
}

// moveTo sends a command that changes the conversation, and shows where it led.
func (a *app) moveTo(cmd command, announcement string, then func()) {
	if a.status.busy() { // the move ends the run, and its queue with it
		a.dequeue()
	}
	a.await(cmd, func(r response) {
		receive(a, r, func(m move) {
			if m.Cancelled {
				a.transcript.note("Cancelled.")
				return
			}
			if text := cmp.Or(m.Text, m.EditorText); text != "" {
				a.restore(text)
			}
			a.transcript.divider(announcement)
			a.menu.forgetFiles()
			a.showSession(then)
		})
	})
}

func (a *app) newSession(string) { a.moveTo(command{Type: "new_session"}, "New session", nil) }

func (a *app) clone(string) { a.moveTo(command{Type: "clone"}, "A copy of the session", nil) }

// pickSession offers this folder's sessions, or all. The command line's prompts
// go to the one that is chosen.
func (a *app) pickSession(all bool) {
	fetchList(a, command{Type: "list_sessions", All: all}, func(list struct{ Sessions []session.Info }) {
		var items []editor.Item
		for _, info := range list.Sessions {
			detail := fmt.Sprintf("%s · %d messages", render.Age(time.Since(info.Modified)), info.MessageCount)
			if all {
				detail = a.shortPath(info.Cwd) + " · " + detail // first, as a narrow window cuts the end
			}
			if info.Path != a.status.SessionFile {
				items = append(items, editor.Item{Label: render.Summary(cmp.Or(info.Name, info.FirstPrompt, info.ID)), Detail: detail, Value: info.Path})
			}
		}
		title, help := "Sessions in this folder", "Tab shows all"
		if all {
			title, help = "Sessions in every folder", "Tab shows this folder's"
		}
		a.openDialog(&dialog{
			title: title, help: help, picker: editor.NewPicker(items, ""),
			answer: func(path string) {
				a.moveTo(command{Type: "switch_session", SessionPath: path}, "Resumed", a.sendFirstPrompts)
			},
			cancel: a.keepFirstPrompts,
			keys:   map[string]func(){"tab": func() { a.pickSession(!all) }},
		})
	})
}

type forkMessages struct {
	Messages []struct{ EntryID, Text string }
}

func (a *app) fork(string) {
	fetchList(a, command{Type: "get_fork_messages"}, func(list forkMessages) {
		var items []editor.Item
		for _, message := range list.Messages {
			items = append(items, editor.Item{Label: render.Summary(message.Text), Value: message.EntryID})
		}
		if len(items) == 0 {
			a.transcript.note("There is no prompt to fork from yet.")
			return
		}
		a.pick("Fork from just before", items, items[len(items)-1].Value, func(id string) {
			a.moveTo(command{Type: "fork", EntryID: id}, "Forked into a new session", nil)
		})
	})
}

func (a *app) name(name string) {
	set := func(name string) {
		if strings.TrimSpace(name) != "" {
			ask(a, command{Type: "set_session_name", Name: name}, func(none) { a.refresh(nil) })
		}
	}
	if name != "" {
		set(name)
		return
	}
	a.openDialog(&dialog{title: "Session name", field: fieldWith(a.status.SessionName), answer: set})
}
