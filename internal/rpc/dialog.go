package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"tau/internal/protocol"
	"tau/internal/text/format"
	"tau/internal/text/rawjson"
)

// This file puts questions to the user, in Pi's extension UI records: those of extensions, and tau's own approvals.

// showDialog sends the client a request of p's under an id of ours, since two extensions may pick the
// same one. It calls then once with the client's response, or with nil if nobody can answer, ctx
// ends, the timeout passes or the dialog is withdrawn. A timeout of 0 means none.
func (p *peer) showDialog(ctx context.Context, request []byte, timeout time.Duration, then func(response []byte)) {
	client := p.server.client
	if client.link.Headless || client.alive.Err() != nil {
		then(nil)
		return
	}
	id := p.server.newID("ui-")
	quotedID := rawjson.AppendString(nil, id)
	dialog := p.dialogs.Open(client.alive, id, 0)
	p.openDialogs.Add(1)
	client.send(withID(request, protocol.UIRequest{}, quotedID))
	go func() {
		defer p.openDialogs.Add(-1)
		defer dialog.Close()
		response, err := dialog.Wait(ctx, timeout, nil)
		cancel := protocol.UICancel{ID: quotedID}
		if err != nil && (client.link.WantsDialogCancels || client.wants(cancel)) {
			client.send(protocol.AppendRecord(nil, cancel))
		}
		then(response)
	}()
}

// answerDialog passes the client's answer to whoever asked. No other peer may answer.
func (c *call) answerDialog() {
	if c.peer != c.server.client {
		return
	}
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	for _, asker := range c.server.peers {
		asker.dialogs.Reply(rawjson.String(c.id), c.line)
	}
}

// requestUI passes on a peer's dialog and then its answer, or passes on something that is only shown.
func (c *call) requestUI(request *protocol.UIRequest) error {
	if request.Method == "select" && len(request.Options) == 0 {
		return errors.New(`field "options" must have at least one string`)
	}
	if !slices.Contains([]string{"select", "confirm", "input", "editor"}, request.Method) {
		c.server.client.send(withID(c.line, request, rawjson.AppendString(nil, c.server.newID("ui-"))))
		return nil
	}
	const yearInMs = 365 * 24 * 60 * 60 * 1000 // any longer could overflow
	timeout := time.Duration(math.Ceil(min(max(request.Timeout, 0), yearInMs))) * time.Millisecond
	c.peer.showDialog(c.peer.alive, c.line, timeout, func(response []byte) {
		c.peer.requests.ProgressAll(nil) // the user's time is not the asker's, so its timeouts start again
		if response == nil {
			response = protocol.AppendRecord(nil, protocol.UIResponse{Cancelled: true})
		}
		c.peer.send(withID(response, protocol.UIResponse{}, c.id))
	})
	return nil
}

// withID returns a copy of a valid record that has another id. It keeps the fields
// that tau does not know, since the other side may know them.
func withID(record []byte, kind protocol.Record, id json.RawMessage) []byte {
	out := protocol.OpenRecord(nil, kind).OptRaw("id", id)
	_ = rawjson.Object(record, func(rawKey, value []byte) {
		key := string(rawKey)
		if !strings.EqualFold(key, "type") && !strings.EqualFold(key, "id") {
			out = rawjson.AppendRaw(out.AnyKey(key), value)
		}
	})
	return out.Close()
}

// Approve asks the client whether a call may run, with Pi's select dialog. The response is empty
// if the client cannot answer, goes away or sends something malformed, or if ctx ends first.
func (s *Server) Approve(ctx context.Context, question protocol.Approval) protocol.UIResponse {
	request := protocol.UIRequest{
		Method:   "select",
		Title:    approvalTitle(question, s.agent.Workspace().Cwd),
		Options:  []string{protocol.AnswerYes, protocol.AnswerAlways, protocol.AnswerNo},
		Approval: &question,
	}
	if question.Always == "" {
		request.Options = []string{protocol.AnswerYes, protocol.AnswerNo}
	}
	answered := make(chan []byte, 1)
	s.client.showDialog(ctx, protocol.AppendRecord(nil, request), 0, func(line []byte) { answered <- line })
	var response protocol.UIResponse
	if protocol.Unmarshal(<-answered, &response) != nil {
		return protocol.UIResponse{}
	}
	return response
}

// approvalTitle is the whole question as plain text, since Pi's clients show only a dialog's title.
func approvalTitle(question protocol.Approval, cwd string) string {
	body := string(question.Args)
	if question.Command != "" || question.Path != "" {
		body = question.Command + question.Patch
	}
	title := question.Question(cwd)
	if question.Warning != "" {
		title += " " + question.Warning
	}
	if question.Always != "" {
		title += " (Always allows " + format.VisibleLine(question.Always) + ".)"
	}
	return title + "\n\n" + format.Visible(strings.TrimSuffix(body, "\n"))
}
