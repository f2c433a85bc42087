package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"tau/internal/schema"
	"tau/internal/sessions"
	"tau/internal/text/rawjson"
	"tau/loop"
)

// maxCorrections is how many times in a row the model is told what is wrong with its typed answer.
const maxCorrections = 3

// answerTool returns the tool through which the model hands in an answer that fits s.
// A tool is used because every provider can offer one. The model's final text is accepted too.
// s is nil for the tool that stays in a conversation, to keep its prefix, after the typed answer.
func answerTool(s *schema.Schema) loop.Tool {
	tool := loop.Tool{
		Name:        sessions.AnswerTool,
		Description: "Hand in your final answer. The task ends with this call, so make it once the work is done.",
		Run: func(_ context.Context, call loop.ToolCall) (loop.ToolResult, error) {
			if s == nil {
				return loop.ToolResult{}, errors.New("no typed answer is wanted now; answer in ordinary text")
			}
			value, problems := s.Answer(call.Arguments)
			if problems != nil {
				return loop.ToolResult{}, fmt.Errorf("the answer does not fit its schema:\n%w", problems)
			}
			result := loop.TextResult("The answer fits its schema.")
			result.Details = []byte(rawjson.Builder(nil).Open().Raw("result", value).Close())
			return result, nil
		},
	}
	if s != nil {
		tool.Parameters = s.Parameters()
	}
	return tool
}

// checkAnswer ends the run on a valid typed answer, and otherwise has the model correct it.
// text is the whole text of the reply.
func (v *reviewer) checkAnswer(t turn, text string) verdict {
	value, failed := sessions.TypedAnswer(t.results)
	var problem string
	switch {
	case len(t.results) == 0 && t.reply.StopReason == loop.StopLength:
		problem = sessions.CutOff
	case len(t.results) == 0:
		value, problem = ParseAnswer(text, v.schema)
	}
	for _, result := range t.results {
		if result.ToolName == sessions.AnswerTool {
			problem = result.Text() // it counts only if no answer was accepted
		}
	}
	switch {
	case value != nil && failed != nil:
		return verdict{message: remark("Your answer does not count, because a call of " + failed.ToolName + " in the same reply " +
			"failed or has not finished. Read its result, deal with it, and then call " + sessions.AnswerTool + " again.")}
	case value != nil:
		v.invalidAnswers = 0
		return verdict{result: value}
	case problem == "":
		return verdict{} // the model is still at work
	case v.invalidAnswers == maxCorrections:
		v.invalidAnswers = 0
		return verdict{failure: fmt.Errorf("no valid answer in %d tries; the last time, %s", maxCorrections+1, problem)}
	}
	v.invalidAnswers++
	if len(t.results) > 0 {
		return verdict{} // the tool's result has told the model
	}
	if v.answerAsText {
		return verdict{message: remark("End with a reply that is only JSON and fits the schema. In your last reply, " + problem)}
	}
	return verdict{message: remark("Hand in your answer by calling the " + sessions.AnswerTool + " tool. In your last reply, " + problem)}
}

// ParseAnswer reads text as JSON, in a Markdown code block or not, and returns it on one
// line. If it is not JSON that fits s, it returns the problem.
func ParseAnswer(text string, s *schema.Schema) (value json.RawMessage, problem string) {
	var line bytes.Buffer
	if json.Compact(&line, []byte(unfence(text))) != nil {
		return nil, "the text is not JSON"
	}
	if problems := s.Validate(line.Bytes()); problems != nil {
		return nil, "the JSON does not fit its schema:\n" + problems.Error()
	}
	return rawjson.AppendRaw(nil, line.Bytes()), ""
}

// unfence returns what is inside a text that is one Markdown code block, and any
// other text as it is.
func unfence(text string) string {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "```") && !strings.HasPrefix(text, "~~~") {
		return text
	}
	inside := strings.Trim(text, text[:1])
	if _, code, hasLines := strings.Cut(inside, "\n"); hasLines {
		return code // the first line names the language
	}
	return strings.TrimPrefix(inside, "json")
}
