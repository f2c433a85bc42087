package terminal

import (
	"strings"

	"tau/internal/protocol"
	"tau/internal/terminal/editor"
	"tau/internal/terminal/render"
	"tau/internal/terminal/screen"
)

// sessionCommands work on the session as a whole. They start, copy, name and export it (this file),
// open another (resume.go), move within it (tree.go), and show or restore its files (changes.go).
type sessionCommands struct{ *ui }

// historyMessages is how many of a session's last messages are printed when it is opened.
const historyMessages = 200

// showSession prints the conversation so far, and then calls then.
func (s *sessionCommands) showSession(then func()) {
	s.transcript.loading++
	s.refresh()
	s.call(protocol.GetMessages{Last: historyMessages + 1}, func(response *protocol.Response) {
		receive(s.ui, response, s.showHistory)
		s.transcript.doneLoading()
		then()
	})
}

// showHistory prints a session's last messages. One more than fit means that there are earlier ones.
func (s *sessionCommands) showHistory(history protocol.Messages) {
	messages := history.Messages
	if len(messages) > historyMessages {
		s.transcript.note("Earlier messages are not shown; /export has them.")
		messages = messages[1:]
	}
	for _, message := range messages {
		s.transcript.message(message)
	}
	s.transcript.settle()
}

// move sends a command that changes the session or its branch, and passes the response's data to arrive.
func move[T any](s *sessionCommands, command protocol.Record, arrive func(T)) {
	if s.status.busy() { // the move ends the run, which would drop its queued messages
		s.dequeue()
	}
	s.transcript.loading++
	s.await(command, func(response *protocol.Response) {
		receive(s.ui, response, arrive)
		s.transcript.doneLoading()
	})
}

// showMove prints a divider, and then the conversation that the move led to.
func (s *sessionCommands) showMove(announcement string) {
	s.transcript.divider(announcement)
	s.workspace.filesChanged()
	before := s.workspace.cwd
	s.showSession(func() {
		if s.workspace.cwd != before {
			s.showLoaded()
		}
	})
}

func (s *sessionCommands) newSession() {
	move(s, protocol.NewSession{}, func(protocol.Moved) { s.showMove("New session") })
}

func (s *sessionCommands) clone() {
	move(s, protocol.Clone{}, func(protocol.Moved) { s.showMove("A copy of the session") })
}

func (s *sessionCommands) pickFork() {
	fetch(s.ui, protocol.GetForkMessages{}, func(list protocol.ForkMessages) {
		var items []editor.Item
		for _, message := range list.Messages {
			items = append(items, editor.Item{Label: render.Summary(message.Text), Value: message.EntryID})
		}
		if len(items) == 0 {
			s.transcript.note("There is no prompt to fork from yet.")
			return
		}
		s.dialogs.pick("Fork from just before", items, items[len(items)-1].Value, s.fork)
	})
}

func (s *sessionCommands) fork(entryID string) {
	s.offerFiles(entryID, func(files fileChoice) {
		command := protocol.Fork{EntryID: entryID, RestoreFiles: files.restore, Force: files.force}
		move(s, command, func(forked protocol.Forked) {
			s.input.prepend(forked.Text)
			s.showMove("Forked into a new session")
			s.reportRestored(forked.Files, " · /resume and /tree take this back")
		})
	})
}

func (s *sessionCommands) name(name string) {
	if name == "" {
		s.dialogs.askText("Session name", s.status.SessionName, s.setName)
		return
	}
	s.setName(name)
}

func (s *sessionCommands) setName(name string) {
	if strings.TrimSpace(name) != "" {
		s.call(protocol.SetSessionName{Name: name}, s.onSuccess(s.refresh))
	}
}

func (s *sessionCommands) compact(focus string) {
	s.await(protocol.Compact{CustomInstructions: focus}, s.onSuccess(func() {}))
}

func (s *sessionCommands) export(path string) {
	path = strings.Trim(path, `"'`)
	if path != "" {
		path = s.workspace.fullPath(path)
	}
	ask(s.ui, protocol.ExportHTML{OutputPath: path}, func(saved protocol.Exported) {
		s.transcript.print(screen.Text(screen.Dim, "· Saved "+s.workspace.shortPath(saved.Path))) // unwrapped, to be copied
	})
}
