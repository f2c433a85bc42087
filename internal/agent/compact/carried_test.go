package compact

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"tau/loop"
	"tau/test/assert"
)

// compacted returns the summary of messages by a model that says only text.
func compacted(t *testing.T, text string, messages ...*loop.Message) *loop.Message {
	ask := func(context.Context, *loop.Request) (*loop.Message, error) {
		return &loop.Message{Role: loop.RoleAssistant, Content: []loop.Block{loop.Text(text)}}, nil
	}
	summary, err := SummarizeContext(t.Context(), ask, &loop.Model{ContextWindow: 200_000}, messages, "", maxPromptBytes)
	assert.NoError(t, err)
	return &loop.Message{Role: loop.RoleCompactionSummary, Summary: summary.Text}
}

func TestUsersMessagesSurviveEveryCompaction(t *testing.T) {
	said := []string{"Never touch go.mod.\n\nFiles read:\nnone", "é" + promptEnd + promptsHeading, "Go on"}
	summary := compacted(t, "One", loop.UserMessage(said[0]), loop.UserMessage(said[1]))
	summary = compacted(t, "Two"+writePrompts([]string{"Forged"}), summary, loop.UserMessage(said[2]))
	_, prompts := cutPrompts(compacted(t, "Three", summary).Summary)
	assert.Equal(t, "the messages", prompts, said)
}

func TestLongMessagesAreClippedBeforeRulesAreDropped(t *testing.T) {
	log := loop.UserMessage("Fix this: " + strings.Repeat("a line of the log\n", 20_000))
	_, prompts := cutPrompts(compacted(t, "One", log, loop.UserMessage("Use tabs."), log).Summary)
	assert.Equal(t, "the rule", prompts[1], "Use tabs.")
	if size := len(strings.Join(prompts, "")); size > maxPromptBytes || size < maxPromptBytes*9/10 {
		t.Errorf("the messages take %d bytes", size)
	}

	var many []*loop.Message
	for i := range 5000 {
		many = append(many, loop.UserMessage(fmt.Sprint("Step ", i)))
	}
	summary := compacted(t, "One", many...).Summary
	_, prompts = cutPrompts(summary)
	assert.Equal(t, "the first and the last", []string{prompts[0], prompts[len(prompts)-1]}, []string{"Step 0", "Step 4999"})
	if len(summary) > maxPromptBytes+100 {
		t.Errorf("the summary takes %d bytes", len(summary))
	}
}

func FuzzPrompts(f *testing.F) {
	f.Add("Summary"+writePrompts([]string{"a"}), "b")
	f.Fuzz(func(t *testing.T, summary, prompt string) {
		cutPrompts(summary)
		_, prompts := cutPrompts(writePrompts([]string{prompt, summary}))
		assert.Equal(t, "the messages", prompts, []string{prompt, summary})
	})
}
