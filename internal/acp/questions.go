package acp

import (
	"cmp"
	"context"
	"crypto/rand"
	"strconv"

	"tau/internal/protocol"
	"tau/internal/text/format"
	"tau/internal/text/rawjson"
)

// This file asks the user. Each question is a request for permission, which is the only kind that every editor can ask.

// showDialog shows an approval, or one of an extension's dialogs. ACP has no place for an
// extension's status line or widgets.
func (s *session) showDialog(dialog *protocol.UIRequest) {
	switch {
	case dialog.Approval != nil:
		s.answerLater(dialog, s.askApproval)
	case dialog.Method == "confirm":
		s.answerLater(dialog, s.askToConfirm)
	case dialog.Method == "select":
		s.answerLater(dialog, s.askToSelect)
	case dialog.Method == "input", dialog.Method == "editor":
		s.warn("An extension asked for text, which tau cannot ask for in an editor: " + dialog.Title)
		s.client.Send(protocol.UIResponse{ID: dialog.ID, Cancelled: true})
	case dialog.Method == "notify":
		s.warn(dialog.Message)
	}
}

// answerLater calls ask in the background, and gives the agent its answer.
func (s *session) answerLater(dialog *protocol.UIRequest, ask func(context.Context, *protocol.UIRequest) protocol.UIResponse) {
	ctx, withdraw := context.WithCancel(s.conn.ctx)
	s.questions[string(dialog.ID)] = withdraw
	go func() {
		response := ask(ctx, dialog)
		response.ID = dialog.ID
		s.do(func() {
			s.withdrawQuestion(string(dialog.ID))
			s.client.Send(response)
		})
	}()
}

func (s *session) withdrawQuestion(dialogID string) {
	if withdraw := s.questions[dialogID]; withdraw != nil {
		withdraw()
		delete(s.questions, dialogID)
	}
}

// askApproval asks whether a call may run. The question shows the call as it is after any hook has changed it.
func (s *session) askApproval(ctx context.Context, dialog *protocol.UIRequest) protocol.UIResponse {
	approval := dialog.Approval
	question := s.describeCall(approval.ToolName, approval.Args)
	question.Status = "pending"
	question.Content = approvalContent(approval)
	if approval.Path != "" {
		question.Locations = []location{{Path: approval.Path}}
	}
	s.do(func() {
		question.ID = cmp.Or(s.calls[approval.ToolCallID].ID, approval.ToolCallID)
		if ctx.Err() == nil { // once the question is withdrawn, the call may have ended
			s.calls[approval.ToolCallID] = question
		}
	})
	options := []permissionOption{{protocol.AnswerYes, "Allow", allowOnce}}
	if approval.Always != "" {
		options = append(options, permissionOption{protocol.AnswerAlways, "Always allow " + format.VisibleLine(approval.Always), allowAlways})
	}
	chosen := s.askPermission(ctx, question, append(options, permissionOption{protocol.AnswerNo, "Reject", rejectOnce}))
	if chosen.ID == "" {
		return protocol.UIResponse{Cancelled: true}
	}
	s.do(func() {
		if _, running := s.calls[approval.ToolCallID]; running && chosen.Kind != rejectOnce {
			s.update(toolCall{Update: "tool_call_update", ID: question.ID, Status: "in_progress"})
		}
	})
	return protocol.UIResponse{Value: &chosen.ID}
}

// approvalContent returns the whole command or the whole change.
func approvalContent(a *protocol.Approval) []toolContent {
	var content []toolContent
	if a.Warning != "" {
		content = append(content, textContent("", a.Warning))
	}
	switch {
	case a.Command != "":
		return append(content, textContent("sh", format.Visible(a.Command)))
	case a.NewText != nil:
		return append(content, toolContent{Type: "diff", Path: a.Path, OldText: a.OldText, NewText: a.NewText})
	case a.Path != "": // the file is too large to send whole
		return append(content, textContent("diff", format.Visible(a.Patch)))
	}
	return append(content, textContent("json", format.Visible(string(a.Args))))
}

func (s *session) askToConfirm(ctx context.Context, dialog *protocol.UIRequest) protocol.UIResponse {
	yes := permissionOption{"yes", "Yes", allowOnce}
	chosen := s.askQuestion(ctx, dialog.Title, dialog.Message, yes, permissionOption{"no", "No", rejectOnce})
	if chosen.ID == "" {
		return protocol.UIResponse{Cancelled: true}
	}
	return protocol.UIResponse{Confirmed: new(chosen == yes)}
}

func (s *session) askToSelect(ctx context.Context, dialog *protocol.UIRequest) protocol.UIResponse {
	var options []permissionOption
	for i, name := range dialog.Options {
		options = append(options, permissionOption{strconv.Itoa(i), name, allowOnce})
	}
	chosen := s.askQuestion(ctx, dialog.Title, dialog.Message, append(options, permissionOption{"cancel", "Cancel", rejectOnce})...)
	if chosen.Kind != allowOnce {
		return protocol.UIResponse{Cancelled: true}
	}
	return protocol.UIResponse{Value: &chosen.Name}
}

// askQuestion is [session.askPermission] for a question that is not about one of the model's calls.
// It shows the editor a call that stands in for it.
func (s *session) askQuestion(ctx context.Context, title, detail string, options ...permissionOption) permissionOption {
	question := toolCall{Update: "tool_call", ID: "question-" + rand.Text(), Title: cmp.Or(title, "Question"), Kind: "other", Status: "pending"}
	if detail != "" {
		question.Content = []toolContent{textContent("", detail)}
	}
	s.update(question)
	question.Update = ""
	chosen := s.askPermission(ctx, question, options)
	end := toolCall{Update: "tool_call_update", ID: question.ID, Status: "failed"}
	if chosen.Kind == allowOnce {
		end.Status = "completed"
	}
	s.update(end)
	return chosen
}

// askPermission waits for the option that the user chooses. It returns the zero value if
// the editor cancels, fails, or names an option that was not offered.
func (s *session) askPermission(ctx context.Context, question toolCall, options []permissionOption) permissionOption {
	outcome := rawjson.Get(s.conn.ask(ctx, "session/request_permission", permissionRequest{s.id, question, options}), "outcome")
	for _, option := range options {
		if rawjson.StringAt(outcome, "outcome") == "selected" && rawjson.StringAt(outcome, "optionId") == option.ID {
			return option
		}
	}
	return permissionOption{}
}
