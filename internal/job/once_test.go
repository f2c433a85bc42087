package job

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"tau/internal/schema"
	"tau/internal/sessions"
	"tau/jsonl/session"
	"tau/loop"
	"tau/test/assert"
)

// A fakeProvider gives its replies in order, and then fails.
type fakeProvider []*loop.Message

func (p *fakeProvider) Stream(context.Context, *loop.Request, func(loop.Delta)) (*loop.Message, error) {
	if len(*p) == 0 {
		return nil, errors.New("the server is down")
	}
	reply := (*p)[0]
	*p = (*p)[1:]
	return reply, nil
}

func say(text string) *loop.Message {
	return &loop.Message{Content: []loop.Block{loop.Text(text)}, StopReason: loop.StopDone}
}

func useTool() *loop.Message {
	call := loop.Block{Type: loop.BlockToolCall, ID: "1", Name: "look", Arguments: []byte("{}")}
	return &loop.Message{Content: []loop.Block{call}, StopReason: loop.StopToolUse}
}

func promptsOf(texts ...string) (prompts []Prompt) {
	for i, text := range texts {
		origin := Input{Typed: texts}.Fingerprint(i)
		prompts = append(prompts, Prompt{Message: loop.UserMessage(text), Origin: origin, Expanded: text})
	}
	return prompts
}

// ask runs the loop on a prompt against a fake provider, and saves each message.
func ask(t *testing.T, s *session.Session, prompt Prompt, replies ...*loop.Message) {
	t.Helper()
	provider := fakeProvider(replies)
	look := loop.Tool{Name: "look", Run: func(context.Context, loop.ToolCall) (loop.ToolResult, error) {
		return loop.TextResult("seen"), nil
	}}
	save := func(event loop.Event) {
		end, ok := event.(*loop.MessageEnd)
		if !ok {
			return
		}
		entry := &session.Entry{Type: session.TypeMessage, Message: end.Message}
		if end.Message.Role == loop.RoleUser {
			entry.Origin = prompt.Origin
		}
		assert.NoError(t, s.Append(entry))
	}
	run := loop.Loop{Provider: &provider, Request: loop.Request{Model: &loop.Model{}, Tools: []loop.Tool{look}}, Emit: save}
	_ = run.Run(t.Context(), prompt.Message) // a failure is saved as a reply
}

// describe writes a plan as "continue; send b; answer A", leaving out the empty parts.
func describe(plan Remaining) string {
	var parts []string
	if plan.GoOn {
		parts = append(parts, "continue")
	}
	for _, prompt := range plan.Unsent {
		parts = append(parts, fmt.Sprintf("send %.15s", prompt.Message.Text()))
	}
	if plan.Answer != nil {
		parts = append(parts, "answer "+plan.Answer.Reply.Text())
	}
	return strings.Join(parts, "; ")
}

func TestOnceDoesOnlyWhatIsLeft(t *testing.T) {
	job := promptsOf("a", "b")
	a, b, other := job[0], job[1], promptsOf("other")[0]
	cutOff := say("B, and")
	cutOff.StopReason = loop.StopLength
	type run struct {
		prompt  Prompt
		replies []*loop.Message
	}
	ran := func(prompt Prompt, replies ...*loop.Message) run { return run{prompt, replies} }
	fromInbox := Prompt{Message: loop.UserMessage("also"), Origin: (&sessions.InboxItem{ID: "1"}).Origin()}
	withoutOrigin := Prompt{Message: loop.UserMessage("a")}

	for _, c := range []struct {
		name    string
		history []run
		pending bool
		want    string
	}{
		{"a new session", nil, false, "send a; send b"},
		{"another job's session", []run{ran(other, say("O"))}, false, "send a; send b"},
		{"one prompt done", []run{ran(a, say("A"))}, false, "send b"},
		{"all done", []run{ran(a, say("A")), ran(b, useTool(), say("B"))}, false, "answer B"},
		{"done in the wrong order", []run{ran(b, say("B")), ran(a, say("A"))}, false, "send b"},
		{"failed at once", []run{ran(a)}, false, "continue; send b"},
		{"failed after a tool call", []run{ran(a, say("A")), ran(b, useTool())}, false, "continue"},
		{"failed, then used for other work", []run{ran(a), ran(other, say("O"))}, false, "send a; send b"},
		{"cut off", []run{ran(a, say("A")), ran(b, cutOff)}, false, "send Your last reply"},
		{"saved without --once", []run{ran(withoutOrigin, say("A"))}, false, "send b"},
		{"steered from the inbox", []run{ran(a, say("A")), ran(b, say("B")), ran(fromInbox, say("C"))}, false, "answer C"},
		{"done, with a message waiting", []run{ran(a, say("A")), ran(b, say("B"))}, true, "continue"},
		{"a message waits for later work", []run{ran(a, say("A")), ran(b, say("B")), ran(other, say("O"))}, true, "answer B"},
	} {
		s := session.New("", session.NewHeader("/project"))
		for _, r := range c.history {
			ask(t, s, r.prompt, r.replies...)
		}
		assert.Equal(t, c.name, describe(PlanOnce(s, job, nil, "", c.pending)), c.want)
	}
}

func TestOnceSendsARepeatedPromptAsOftenAsItIsGiven(t *testing.T) {
	job := promptsOf("again", "again")
	s := session.New("", session.NewHeader("/project"))
	ask(t, s, job[0], say("1"))
	assert.Same(t, describe(PlanOnce(s, job, nil, "", false)), "send again")
	ask(t, s, job[1], say("2"))
	assert.Same(t, describe(PlanOnce(s, job, nil, "", false)), "answer 2")
}

func TestOnceAsksAgainUntilTheAnswerFitsItsSchema(t *testing.T) {
	wanted, err := schema.Compile([]byte(`{"required":["n"]}`))
	assert.NoError(t, err)
	job := promptsOf("count")
	s := session.New("", session.NewHeader("/project"))
	ask(t, s, job[0], say(`{"m": 1}`))

	plan := PlanOnce(s, job, wanted, "", false)
	if describe(plan) != "send Your last reply" {
		t.Fatalf("after an answer that does not fit, the plan is %q", describe(plan))
	}
	ask(t, s, plan.Unsent[0], say(`{"n": 1}`))

	plan = PlanOnce(s, job, wanted, "", false)
	if plan.Answer == nil {
		t.Fatalf("after an answer that fits, the plan is %q", describe(plan))
	}
	var stdout strings.Builder
	assert.NoError(t, PrintSaved(*plan.Answer, Options{Stdout: &stdout}))
	assert.Equal(t, "stdout", stdout.String(), `{"n":1}`+"\n")
}
