package terminal

import (
	"strings"

	"tau/internal/protocol"
	"tau/internal/terminal/render"
	"tau/internal/text/format"
)

// patchLines is how much of one file's patch /diff prints, unless it is asked for that file.
const patchLines = 300

// maxDeletedListed is generous, because a deleted file may be one that the user saved during a command.
const maxDeletedListed = 100

// showDiff prints the agent's net change on this branch, in the files that filter selects.
func (s *sessionCommands) showDiff(filter string) {
	filter = unquote(strings.TrimPrefix(filter, "@"))
	ask(s.ui, protocol.GetChanges{}, func(changes protocol.Changes) {
		files, summary := changes.Select(filter, s.workspace.cwd, s.workspace.home)
		for _, file := range files {
			limit := patchLines
			if filter != "" {
				limit = len(file.Patch)
			}
			lines, hidden := render.Patch(file.Path, file.Facts(), file.Patch, limit)
			s.transcript.print(lines...)
			if hidden > 0 {
				s.transcript.note(format.Plural(hidden, "more line") + "; /diff " + file.Path + " shows all.")
			}
		}
		if changes.Partial {
			s.transcript.warn(summary)
		} else {
			s.transcript.note(summary)
		}
		s.transcript.warnAfterHistory(changes.Notes...)
	})
}

// undo takes back the last prompt, with its replies and its changes to the files.
func (s *sessionCommands) undo() {
	if !s.status.busy() {
		s.undoLastPrompt()
		return
	}
	s.dequeue()
	fetch(s.ui, protocol.Abort{}, func(struct{}) { s.undoLastPrompt() })
}

// undoLastPrompt moves to just before the last prompt and restores the files. It asks first if that would
// overwrite edits that the user has made since.
func (s *sessionCommands) undoLastPrompt() {
	fetch(s.ui, protocol.GetBranch{}, func(branch protocol.Branch) {
		id := branch.LastPromptID
		if id == "" {
			s.transcript.note("There is no prompt to take back.")
			return
		}
		s.planRestore(id, func(plan *protocol.Restored) {
			goBack := func(files fileChoice) {
				command := protocol.NavigateTree{EntryID: id, RestoreFiles: files.restore, Force: files.force}
				move(s, command, func(arrived protocol.Navigated) { s.showUndo(arrived, plan) })
			}
			if len(plan.Conflicts) > 0 {
				s.askAboutConflicts(plan, goBack)
			} else {
				goBack(fileChoice{restore: len(plan.Restored) > 0})
			}
		})
	})
}

// showUndo does not print the conversation again, since all that remains of it is on the screen already.
func (s *sessionCommands) showUndo(arrived protocol.Navigated, plan *protocol.Restored) {
	if arrived.Cancelled {
		s.transcript.note("Cancelled.")
		return
	}
	s.input.prepend(arrived.EditorText)
	s.workspace.filesChanged()
	s.refresh()
	s.transcript.note("Took back the last prompt; /tree returns to it.")
	if arrived.Files == nil && len(plan.Conflicts) == 0 {
		arrived.Files = plan // it changes no file, and its notes say why
	}
	s.reportRestored(arrived.Files, "")
}

// A fileChoice says whether a move in the session also restores the files, and whether it may overwrite edits that
// the user has made.
type fileChoice struct{ restore, force bool }

// planRestore asks what restoring the files to an entry would do, without doing it.
func (s *sessionCommands) planRestore(entryID string, then func(*protocol.Restored)) {
	fetch(s.ui, protocol.GetChanges{Stat: true, RestoreTo: entryID}, func(changes protocol.Changes) {
		then(changes.Restore)
	})
}

const leaveFiles = "Leave the files as they are"

// offerFiles asks whether to restore the files as they were at an entry, if any would change.
func (s *sessionCommands) offerFiles(entryID string, then func(fileChoice)) {
	s.planRestore(entryID, func(plan *protocol.Restored) {
		const bring = "Bring the files along"
		switch {
		case len(plan.Conflicts) > 0:
			s.askAboutConflicts(plan, then)
		case len(plan.Restored) > 0:
			title := "These were different at that point: " + format.List(plan.Restored, maxListed, render.Summary)
			answer := func(choice string) { then(fileChoice{restore: choice == bring}) }
			s.dialogs.pick(title, choices(bring, leaveFiles), "", answer)
		default:
			then(fileChoice{})
		}
	})
}

func (s *sessionCommands) askAboutConflicts(plan *protocol.Restored, then func(fileChoice)) {
	const force = "Restore the files anyway, and keep a copy of mine"
	title := plan.ConflictHeading() + ": " + format.List(plan.Conflicts, maxListed, render.Summary)
	answer := func(choice string) { then(fileChoice{restore: choice == force, force: choice == force}) }
	s.dialogs.pick(title, choices(leaveFiles, force), "", answer)
}

// reportRestored says what a move did to the files, if it restored any. wayBack is appended, to say how to take that back.
func (s *sessionCommands) reportRestored(files *protocol.Restored, wayBack string) {
	if files == nil {
		return
	}
	written := files.Written()
	var parts []string
	if len(written) > 0 {
		parts = append(parts, "Restored "+format.List(written, maxListed, render.Summary))
	}
	if len(files.Deleted) > 0 {
		parts = append(parts, "Deleted "+format.List(files.Deleted, maxDeletedListed, render.Summary))
	}
	summary := strings.Join(parts, " · ")
	if files.Partial {
		summary += " · partial: not exact"
	}
	s.transcript.afterHistory(func() {
		if len(parts) > 0 {
			s.transcript.note(summary + wayBack)
		}
		for _, path := range files.Kept {
			s.transcript.note("A copy is kept in " + s.workspace.shortPath(path))
		}
	})
	s.transcript.warnAfterHistory(files.Notes...)
}
