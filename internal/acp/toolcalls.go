package acp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"tau/internal/protocol"
	"tau/internal/text/ansi"
	"tau/internal/text/diff"
	"tau/internal/text/format"
	"tau/internal/text/markdown"
	"tau/internal/text/rawjson"
	"tau/internal/tools"
	"tau/loop"
)

// describeCall returns how a call is shown, apart from its id, status and output.
func (s *session) describeCall(name string, args json.RawMessage) toolCall {
	subject := format.Preview(format.Subject(args, s.cwd), 200)
	view := toolCall{Name: name, Kind: "other", Title: strings.TrimSpace(name + " " + subject), Input: args}
	switch name {
	case "bash":
		view.Kind = "execute"
		view.Title = cmp.Or(subject, name)
	case "read":
		view.Kind = "read"
	case "edit", "write":
		view.Kind = "edit"
	case "grep", "find", "ls":
		view.Kind = "search"
	}
	if path := (tools.Config{Cwd: s.cwd}).Path(name, args); path != "" {
		view.Locations = []location{{Path: path, Line: max(0, rawjson.Int(rawjson.Get(args, "offset")))}}
	}
	return view
}

func (s *session) startCall(call protocol.ToolCall) {
	view := s.describeCall(call.ToolName, call.Args)
	view.Update = "tool_call"
	view.Status = "in_progress"
	view.ID = call.ToolCallID
	// Some servers number the calls of each reply from 0, but ACP's ids must be unique in the session.
	s.idUses[view.ID]++
	if uses := s.idUses[view.ID]; uses > 1 {
		view.ID = fmt.Sprintf("%s~%d", view.ID, uses)
	}
	s.calls[call.ToolCallID] = view
	s.update(view)
}

func (s *session) showOutput(id string, output protocol.ToolOutput) {
	if view, running := s.calls[id]; running && len(output.Content) > 0 {
		s.update(toolCall{Update: "tool_call_update", ID: view.ID, Content: outputContent(output.Content)})
	}
}

func (s *session) endCall(id string, output protocol.ToolOutput, failed bool) {
	view, running := s.calls[id]
	if !running {
		return
	}
	delete(s.calls, id)
	end := toolCall{Update: "tool_call_update", ID: view.ID, Status: "completed", Content: outputContent(output.Content)}
	if failed {
		end.Status = "failed"
	}
	if !failed && view.Kind == "edit" && view.Locations != nil {
		path := view.Locations[0].Path
		end.Locations = []location{{Path: path, Line: max(0, rawjson.Int(rawjson.Get(output.Details, "firstChangedLine")))}}
		if numbered := rawjson.StringAt(output.Details, "diff"); numbered != "" {
			end.Content = diffContent(path, numbered)
		} else if view.Name == "write" && output.Details == nil { // there was no old text to compare with
			end.Content = []toolContent{{Type: "diff", Path: path, NewText: new(rawjson.StringAt(view.Input, "content"))}}
		}
	}
	s.update(end)
}

// outputContent fences a tool's text and drops its colour codes, because editors render it as Markdown.
func outputContent(blocks []loop.Block) []toolContent {
	content := []toolContent{}
	for _, b := range blocks {
		if b.Type == loop.BlockImage {
			content = append(content, toolContent{Type: "content", Content: imageBlock(b)})
		} else if b.Text != "" {
			content = append(content, textContent("", ansi.Strip(b.Text)))
		}
	}
	return content
}

func textContent(language, text string) toolContent {
	return toolContent{Type: "content", Content: textBlock(markdown.Fenced(language, text))}
}

// diffContent returns a diff for each hunk of the change that an edit's result records. That
// is what really happened, and it is still there after a load, when the file has moved on.
func diffContent(path, numbered string) (content []toolContent) {
	for _, hunk := range diff.Hunks(diff.ParseNumbered(numbered)) {
		var before, after strings.Builder
		for _, line := range hunk {
			text := strings.TrimSuffix(line.Text, "\n") + "\n"
			if line.Mark != diff.Added {
				before.WriteString(text)
			}
			if line.Mark != diff.Removed {
				after.WriteString(text)
			}
		}
		change := toolContent{Type: "diff", Path: path, NewText: new(after.String())}
		if before.Len() > 0 {
			change.OldText = new(before.String())
		}
		content = append(content, change)
	}
	return content
}
