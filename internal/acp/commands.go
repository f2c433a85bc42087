package acp

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"tau/internal/protocol"
	"tau/internal/sys/fsutil"
	"tau/internal/text/markdown"
)

// showCommands takes the response to get_commands, and adds the commands of this frontend.
func (s *session) showCommands(response *protocol.Response) {
	commands := []slashCommand{
		{"compact", "Summarize the conversation, to free up context", &hint{"what to keep"}},
		{"diff", "Show the agent's changes to files", &hint{"part of a path"}},
		{"undo", "Take back the last prompt and its changes to files", nil},
	}
	others, _ := protocol.Data[protocol.SlashCommands](response)
	for _, other := range others.Commands {
		if !slices.ContainsFunc(commands, func(c slashCommand) bool { return c.Name == other.Name }) {
			commands = append(commands, slashCommand{other.Name, other.Description, &hint{"arguments"}})
		}
	}
	s.update(update{Kind: "available_commands_update", Commands: commands})
}

// say sends paragraphs of Markdown as a message of tau's own.
func (s *session) say(paragraphs ...string) {
	s.update(update{Kind: agentChunk, Content: textBlock(strings.Join(paragraphs, "\n\n") + "\n"), MessageID: rand.Text()})
}

func (s *session) compact(ctx context.Context, instructions string) error {
	result, err := call[protocol.Compaction](ctx, s, protocol.Compact{CustomInstructions: instructions})
	if err == nil {
		s.say(result.Report())
	}
	return err
}

// showDiff shows the agent's net change to the files that filter selects.
func (s *session) showDiff(filter string) error {
	changes, err := query[protocol.Changes](s, protocol.GetChanges{})
	if err != nil {
		return err
	}
	files, summary := changes.Select(strings.TrimPrefix(filter, "@"), s.cwd, fsutil.UserHome())
	var paragraphs []string
	for _, file := range files {
		paragraphs = append(paragraphs, markdown.Fenced("diff", "# "+file.Path+": "+strings.Join(file.Facts(), ", ")+"\n"+file.Patch))
	}
	s.say(withList(append(paragraphs, summary), "Note:", changes.Notes)...)
	return nil
}

// undo takes back the last prompt, with its replies and its changes to the files.
func (s *session) undo(ctx context.Context) error {
	branch, err := query[protocol.Branch](s, protocol.GetBranch{})
	if err != nil {
		return err
	}
	promptID := branch.LastPromptID
	if promptID == "" {
		s.say("There is no prompt to take back.")
		return nil
	}
	changes, err := query[protocol.Changes](s, protocol.GetChanges{Stat: true, RestoreTo: promptID})
	if err != nil {
		return err
	}
	files := changes.Restore
	hasConflicts := len(files.Conflicts) > 0
	if hasConflicts && !s.confirmOverwrite(ctx, files) {
		s.say("Nothing was taken back.")
		return nil
	}
	move := protocol.NavigateTree{EntryID: promptID, RestoreFiles: hasConflicts || len(files.Restored) > 0, Force: hasConflicts}
	moved, err := query[protocol.Navigated](s, move)
	if err != nil {
		return err
	}
	if moved.Files != nil {
		files = moved.Files
	}
	report := []string{"The model no longer sees this prompt or what followed it:", markdown.Fenced("", titleOf(moved.EditorText))}
	report = withList(report, "Restored:", files.Written())
	report = withList(report, "Deleted:", files.Deleted)
	report = withList(report, "Your versions are kept in:", files.Kept)
	s.say(withList(report, "Note:", files.Notes)...)
	return nil
}

func (s *session) confirmOverwrite(ctx context.Context, plan *protocol.Restored) bool {
	restore := permissionOption{"restore", "Restore them, and keep a copy of mine", allowOnce}
	keep := permissionOption{"keep", "Leave everything as it is", rejectOnce}
	return s.askQuestion(ctx, plan.ConflictHeading(), strings.Join(plan.Conflicts, "\n"), restore, keep) == restore
}

// withList appends a heading and its items, if there are any.
func withList(paragraphs []string, heading string, items []string) []string {
	if len(items) == 0 {
		return paragraphs
	}
	return append(paragraphs, heading, markdown.Fenced("", strings.Join(items, "\n")))
}
