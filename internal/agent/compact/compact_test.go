package compact

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"tau/internal/settings"
	"tau/loop"
	"tau/test/assert"
)

// message returns a message of about this many estimated tokens.
func message(role loop.Role, tokens int) *loop.Message {
	return &loop.Message{Role: role, Content: []loop.Block{loop.Text(strings.Repeat("word", tokens))}}
}

// counted returns a reply to a request that the server counted as input tokens.
func counted(input int) *loop.Message {
	reply := message(loop.RoleAssistant, 10)
	reply.Usage = &loop.Usage{Input: input, Output: 10}
	return reply
}

func TestAWindowIsFullByTheServersCount(t *testing.T) {
	w := Window{Configured: 10_000, Settings: settings.Compaction{ReserveTokens: 2000}}
	w.MeasureOverhead(&loop.Request{})
	messages := []*loop.Message{message(loop.RoleUser, 2000), counted(6000)} // three of its tokens to one of ours
	assert.Same(t, w.IsFull(messages, 0, message(loop.RoleUser, 600)), false)
	assert.Same(t, w.IsFull(messages, 0, message(loop.RoleUser, 700)), true)
}

func TestAWindowLearnsOnlyAPlausibleSmallerSize(t *testing.T) {
	w := Window{Configured: 10_000}
	assert.Same(t, []bool{w.Learn(100), w.Learn(20_000), w.Learn(4096)}, []bool{false, false, true})
	assert.Same(t, w.Size(), 4096)
}

func TestSilentTruncationIsSeenOnlyAtALocalServer(t *testing.T) {
	messages := []*loop.Message{message(loop.RoleUser, 20_000)}
	w := Window{Configured: 100_000}
	hosted := &loop.Model{BaseURL: "https://example.com", Cost: loop.Prices{Input: 1}}
	assert.Same(t, w.Observe(&loop.Request{Model: hosted, Messages: messages}, counted(4096)), false)
	assert.Same(t, w.Observe(&loop.Request{Model: &loop.Model{}, Messages: messages}, counted(4096)), true)
	assert.Same(t, w.Size(), 4096)
}

func TestACutNeverSeparatesACallFromItsResult(t *testing.T) {
	var messages []*loop.Message
	for range 10 {
		messages = append(messages, message(loop.RoleAssistant, 50), message(loop.RoleToolResult, 300), message(loop.RoleToolResult, 7))
	}
	for keep := 1; keep < 3000; keep += 37 {
		w := Window{Configured: 100_000, Settings: settings.Compaction{KeepRecentTokens: keep}}
		cut := w.Plan(messages).Cut
		turnsOff := float64(Estimate(messages[cut:]...)-keep) / float64(Estimate(messages[:3]...))
		if cut == 0 || messages[cut].Role != loop.RoleAssistant || math.Abs(turnsOff) > 1 {
			t.Errorf("to keep %d tokens, the cut is at %d", keep, cut)
		}
	}
}

func TestRecoveryClipsALastTurnThatIsTooLarge(t *testing.T) {
	messages := []*loop.Message{message(loop.RoleAssistant, 10), message(loop.RoleToolResult, 20_000)}
	w := Window{Configured: 8000, Settings: settings.Compaction{ReserveTokens: 2000, KeepRecentTokens: 2000}}
	plan := w.PlanRecovery(messages, 0, 0)
	if len(plan.Clippings) != 1 || plan.Clippings[0].Index != 1 || Estimate(&loop.Message{Content: plan.Clippings[0].Content}) > w.Room() {
		t.Errorf("the plan is %.200v", plan)
	}
	assert.Same(t, w.PlanRecovery(messages, 0, 5).IsEmpty(), true)
}

func TestAnUnansweredPromptIsNeverClipped(t *testing.T) {
	assert.Same(t, len(Clip([]*loop.Message{message(loop.RoleUser, 20_000)}, 1000)), 0)
}

func TestALongRecordIsSummarizedInParts(t *testing.T) {
	edit := &loop.Message{Role: loop.RoleAssistant, Content: []loop.Block{{Type: loop.BlockToolCall, Name: "edit", Arguments: []byte(`{"path":"a.go"}`)}}}
	messages := []*loop.Message{edit, message(loop.RoleUser, 1500), message(loop.RoleUser, 1500), message(loop.RoleUser, 1500)}
	var questions []string
	failAt := 0
	ask := func(_ context.Context, request *loop.Request) (*loop.Message, error) {
		questions = append(questions, request.Messages[0].Text())
		if len(questions) == failAt {
			return nil, errors.New("no more")
		}
		return &loop.Message{Content: []loop.Block{loop.Text(fmt.Sprint("Part ", len(questions)))}, Usage: &loop.Usage{Output: 2}}, nil
	}
	model := &loop.Model{ContextWindow: 4000}
	summary, err := Summarize(t.Context(), ask, model, messages, "Keep the names")
	assert.NoError(t, err)
	assert.Contains(t, summary.Text, "Part 3", "Files modified:\na.go")
	assert.Contains(t, questions[2], "<earlier-summary>\nPart 2", "Keep the names")
	assert.Same(t, summary.Usage.Output, 6)

	questions = nil
	failAt = 2
	summary, err = Summarize(t.Context(), ask, model, messages, "")
	assert.Same(t, err.Error(), "no more")
	assert.Same(t, summary.Covered, 2)
}
