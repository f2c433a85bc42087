package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

type providerFunc func(context.Context, *Request, func(Delta)) (*Message, error)

func (f providerFunc) Stream(ctx context.Context, req *Request, emit func(Delta)) (*Message, error) {
	return f(ctx, req, emit)
}

// replies is a provider that gives these replies, and then says "Done".
func replies(script ...*Message) providerFunc {
	return func(context.Context, *Request, func(Delta)) (reply *Message, err error) {
		if len(script) == 0 {
			return &Message{Content: []Block{Text("Done")}}, nil
		}
		reply, script = script[0], script[1:]
		return reply, nil
	}
}

// calling returns a reply that calls tools; the calls' ids are 0, 1, and so on.
func calling(names ...string) *Message {
	reply := &Message{StopReason: StopToolUse}
	for i, name := range names {
		reply.Content = append(reply.Content, Block{Type: BlockToolCall, ID: fmt.Sprint(i), Name: name})
	}
	return reply
}

// A watched loop keeps the names of its events.
type watched struct {
	Loop
	events []string
}

func watch(provider Provider, tools ...Tool) *watched {
	w := &watched{Loop: Loop{Provider: provider, Request: Request{Model: &Model{ID: "m"}, Tools: tools}}}
	w.Emit = func(event Event) {
		name := event.Type()
		if update, ok := event.(*MessageUpdate); ok {
			name = string(update.Delta.Type)
		}
		w.events = append(w.events, name)
	}
	return w
}

// transcript gives each message as its text, after its stop reason or a "!" for an error result.
func (w *watched) transcript() (lines []string) {
	for _, m := range w.Request.Messages {
		mark := string(m.StopReason)
		if m.IsError {
			mark = "!"
		}
		lines = append(lines, strings.TrimSpace(mark+" "+m.Text()+m.ErrorMessage))
	}
	return lines
}

func check(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func (w *watched) mustRun(t *testing.T, prompts ...*Message) {
	t.Helper()
	if err := w.Run(t.Context(), prompts...); err != nil {
		t.Fatal(err)
	}
}

func TestEventsOfARun(t *testing.T) {
	var late func(ToolResult)
	w := watch(replies(calling("work")), Tool{Name: "work", Run: func(_ context.Context, call ToolCall) (ToolResult, error) {
		late = call.Progress
		call.Progress(TextResult("half"))
		return TextResult(string(call.Arguments)), nil
	}})
	w.mustRun(t, UserMessage("Go"))
	late(TextResult("too late"))
	check(t, w.transcript(), "Go", "toolUse", "{}", "stop Done")
	check(t, w.events, strings.Fields(`agent_start
		turn_start message_start message_end message_start message_end
		tool_execution_start tool_execution_update tool_execution_end message_start message_end turn_end
		turn_start message_start message_end turn_end agent_end`)...)
}

func TestOnlyNeighbouringReadsOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		taking := func(d time.Duration) func(context.Context, ToolCall) (ToolResult, error) {
			return func(context.Context, ToolCall) (ToolResult, error) {
				from := time.Since(began)
				time.Sleep(d)
				return TextResult(fmt.Sprint(from, "-", time.Since(began))), nil
			}
		}
		w := watch(replies(calling("slow", "quick", "write", "write", "quick")),
			Tool{Name: "slow", ReadOnly: true, Run: taking(3 * time.Second)},
			Tool{Name: "quick", ReadOnly: true, Run: taking(time.Second)},
			Tool{Name: "write", Run: taking(time.Second)})
		w.mustRun(t)
		check(t, w.transcript(), "toolUse", "0s-3s", "0s-1s", "3s-4s", "4s-5s", "5s-6s", "stop Done")
	})
}

func TestCallsThatFailOrCannotRunAreAnswered(t *testing.T) {
	mixed, cut := calling("fail", "nope", "fail"), calling("fail")
	mixed.Content[2].ArgumentsError, cut.StopReason = "bad JSON", StopLength
	runs := 0
	w := watch(replies(mixed, cut), Tool{Name: "fail", Run: func(context.Context, ToolCall) (ToolResult, error) {
		runs++
		return TextResult("ignored"), errors.New("broke")
	}})
	w.mustRun(t)
	got := w.transcript()
	check(t, got[:5], "toolUse", "! broke", `! not run: there is no tool named "nope"`, "! not run: bad JSON", "length")
	if runs != 1 || !strings.Contains(got[5], "output limit") {
		t.Errorf("the tool ran %d times, and the cut call got %q", runs, got[5])
	}
}

func TestAbortAnswersEveryCallAndEndsInAReply(t *testing.T) {
	ctx, abort := context.WithCancel(t.Context())
	w := watch(replies(calling("stop", "stop")), Tool{Name: "stop", Run: func(context.Context, ToolCall) (ToolResult, error) {
		abort()
		return TextResult("ran"), nil
	}})
	if err := w.Run(ctx); err != context.Canceled {
		t.Errorf("Run returned %v", err)
	}
	check(t, w.transcript(), "toolUse", "ran", "! not run: the run was aborted", "aborted The run was aborted")
}

func TestInterruptedReplyKeepsItsTextAndRunsNoCall(t *testing.T) {
	full := errors.New("the disk is full")
	for _, test := range []struct {
		cause            error // of the context's end, or nil if the provider fails by itself
		reply, lastDelta string
	}{
		{nil, "error Half, lost", "toolcall_start"},
		{context.Canceled, "aborted Half, The run was aborted", "toolcall_end"},
		{full, "error Half, the disk is full", "toolcall_end"},
	} {
		ctx, cancel := context.WithCancelCause(t.Context())
		w := watch(providerFunc(func(_ context.Context, _ *Request, emit func(Delta)) (*Message, error) {
			content := []Block{Text("Half, "), {Type: BlockToolCall, Name: "x"}}
			emit(Delta{Type: TextStart, Block: &content[0]})
			emit(Delta{Type: TextEnd, Block: &content[0]})
			emit(Delta{Type: ToolCallStart, Index: 1, Block: &content[1]})
			if test.cause != nil {
				cancel(test.cause)
			}
			return &Message{Content: content}, errors.New("lost")
		}))
		if w.Run(ctx) == nil {
			t.Error("Run returned no error")
		}
		cancel(nil)
		check(t, w.transcript(), test.reply)
		check(t, slices.Compact(w.events[3:]), slices.Compact([]string{
			"text_start", "text_end", "toolcall_start", test.lastDelta, "message_end", "turn_end", "agent_end"})...)
	}
}

func TestLongRunDoesNotHoldAllItsMessages(t *testing.T) {
	var l Loop
	for range 1500 {
		l.Request.Messages = nil // as after a compaction
		l.Add(UserMessage("More"))
	}
	added := l.TakeAdded()
	if n := len(added); n != 1000 || added[n-1] != l.Request.Messages[0] {
		t.Errorf("%d messages were kept, want the last 1000", n)
	}
}

func TestThinkingLevels(t *testing.T) {
	plain := &Model{}
	sparse := &Model{Reasoning: true, ThinkingLevelMap: map[string]*string{"off": nil, "medium": nil, "xhigh": new("x")}}
	check(t, plain.ThinkingLevels(), "off")
	check(t, sparse.ThinkingLevels(), "minimal", "low", "high", "xhigh")
	var clamped []string
	for _, level := range ThinkingLevels() {
		clamped = append(clamped, sparse.ClampThinking(level))
	}
	check(t, clamped, "minimal", "minimal", "low", "high", "high", "xhigh", "xhigh")
}
