package acp

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"html"
	"net/url"
	"strings"
	"unicode/utf8"

	"tau/internal/protocol"
	"tau/loop"
)

// prompt serves session/prompt. It returns when the agent has nothing more to do.
func (s *session) prompt(r *request) (any, error) {
	in, err := parseInput(r.params.Prompt)
	if err != nil {
		return nil, err
	}
	r.params.Prompt = nil // many prompts may wait below, and each would hold one more copy of its text
	stopWatching := context.AfterFunc(s.closing, r.cancel)
	defer stopWatching()
	previous := s.lastPrompt
	over := make(chan struct{})
	s.lastPrompt = over
	r.afterReply = func() { close(over) }
	r.endTurn()
	<-previous

	t := &turn{}
	s.do(func() {
		s.turn = t
		s.sendWarnings()
	})
	if r.ctx.Err() == nil {
		err = s.submit(r.ctx, in)
	}
	s.do(s.refreshUsage)
	s.refreshOptions() // an extension may have changed them
	s.do(func() { s.turn = nil })

	reason, err := t.stopReason(r.ctx, err)
	return map[string]string{"stopReason": reason}, err
}

// submit runs one of our slash commands, or gives the input to the agent and waits for its run.
func (s *session) submit(ctx context.Context, in input) error {
	switch command := protocol.ParseCommand(in.text); command.Name {
	case "compact":
		return s.compact(ctx, command.Args)
	case "diff":
		return s.showDiff(command.Args)
	case "undo":
		return s.undo(ctx)
	}
	text := strings.Join(append([]string{in.text}, in.files...), "\n\n")
	if strings.HasPrefix(in.text, "/") && len(in.files) > 0 {
		// After a slash command the files would be its arguments, which a template may drop.
		files := protocol.CustomMessage{CustomType: "tau.attachments", Content: protocol.Content{loop.Text(strings.Join(in.files, "\n\n"))}}
		if _, err := s.request(ctx, protocol.SendMessage{CustomMessage: files}); err != nil {
			return err
		}
		text = in.text
	}
	prompt := protocol.Prompt{Message: text, Images: in.images, StreamingBehavior: "followUp"}
	if _, err := s.request(ctx, prompt); err != nil {
		return err
	}
	// The state is asked for because an extension's command may or may not start a run.
	for {
		state, err := call[protocol.State](ctx, s, protocol.GetState{})
		if err != nil || !state.IsStreaming {
			return err
		}
		if _, err := await(ctx, s, s.settled); err != nil {
			return err
		}
	}
}

// stopReason says how a prompt ended, given the error from submitting it. An end that ACP
// has no reason for is an error, so that the user sees why.
func (t *turn) stopReason(ctx context.Context, err error) (string, error) {
	end := t.settled
	switch {
	case end != nil && end.Error != "":
		return "", errors.New("the session could not be saved: " + end.Error)
	case ctx.Err() != nil:
		return "cancelled", nil
	case err != nil:
		return "", err
	case end == nil, end.Outcome == "done":
		return "end_turn", nil
	case end.Aborted && end.Limit == "":
		return "cancelled", nil
	case end.Limit == "max-turns":
		return "max_turn_requests", nil
	case end.Limit == "" && t.lastStop == loop.StopLength:
		return "max_tokens", nil
	}
	return "", end.Err()
}

// An input is the content of a prompt.
type input struct {
	text   string   // with each file mentioned where the user put it
	files  []string // the embedded files, in the form that @FILE gives them
	images []protocol.Image
}

func parseInput(blocks []block) (input, error) {
	var in input
	var text strings.Builder
	for i, b := range blocks {
		part, err := in.add(b)
		if err != nil {
			return input{}, errorf(invalidParams, `field "prompt[%d]" %v`, i, err)
		}
		if needsSpace(text.String(), part) {
			text.WriteByte(' ')
		}
		text.WriteString(part)
	}
	in.text = text.String()
	if strings.TrimSpace(in.text) == "" && len(in.images) == 0 {
		return input{}, errorf(invalidParams, `field "prompt" is empty`)
	}
	return in, nil
}

// needsSpace reports whether two blocks would run together into one word.
func needsSpace(before, after string) bool {
	const blanks = " \t\r\n"
	return before != "" && after != "" && !strings.ContainsAny(before[len(before)-1:]+after[:1], blanks)
}

// add keeps a block's image or file, and returns what stands for the block in the text.
func (in *input) add(b block) (string, error) {
	switch {
	case b.Type == "text" && b.Text != nil:
		return *b.Text, nil
	case b.Type == "image":
		in.images = append(in.images, protocol.Image{Type: "image", Data: b.Data, MimeType: b.MimeType})
		return "", nil
	case b.Type == "resource_link" && b.URI != "":
		return "@" + displayName(b.URI), nil // the model reads it with its tools, within their limits
	case b.Type != "resource" || b.Resource == nil:
		return "", errors.New("must be a complete text, image, resource or resource_link block")
	}
	file := b.Resource
	name := displayName(file.URI)
	if file.Text == nil && strings.HasPrefix(file.MimeType, "image/") {
		in.images = append(in.images, protocol.Image{Type: "image", Data: file.Blob, MimeType: file.MimeType})
		return "@" + name, nil
	}
	if file.Text == nil {
		data, err := base64.StdEncoding.DecodeString(file.Blob)
		if err != nil || !utf8.Valid(data) {
			return "", fmt.Errorf("holds %s, which is neither text nor an image", name)
		}
		file.Text = new(string(data))
	}
	in.files = append(in.files, fmt.Sprintf("<file name=\"%s\">\n%s\n</file>", html.EscapeString(name), strings.TrimSuffix(*file.Text, "\n")))
	return "@" + name, nil
}

// displayName turns a file URI into a path, followed by any fragment such as #L3:5.
func displayName(uri string) string {
	parsed, err := url.Parse(uri)
	if err != nil || parsed.Scheme != "file" {
		return uri
	}
	return strings.TrimSuffix(parsed.Path+"#"+parsed.Fragment, "#")
}
