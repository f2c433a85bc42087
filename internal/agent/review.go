package agent

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"tau/internal/schema"
	"tau/internal/sessions"
	"tau/internal/text/rawjson"
	"tau/loop"
)

// A turn is a reply that did not fail, and the results of its calls in their order.
type turn struct {
	reply   *loop.Message
	results []*loop.Message
}

// A verdict is what a reviewer or a check makes of a turn. The zero verdict leaves the run as it is.
type verdict struct {
	message *loop.Message   // for the model, which then takes another turn
	result  json.RawMessage // the typed answer, which ends the run
	failure error           // why the run must end; a message is then saved for a later run
}

func (v verdict) isZero() bool { return v.message == nil && v.result == nil && v.failure == nil }

// remark returns a message in which tau itself speaks to the model.
func remark(text string) *loop.Message { return remarkWith(nil, text) }

// remarkWith is like remark, and adds details by which tau can find the message again.
func remarkWith(details json.RawMessage, text string) *loop.Message {
	return &loop.Message{
		Role:       loop.RoleCustom,
		CustomType: sessions.TypeRemark,
		Content:    []loop.Block{loop.Text(text)},
		Display:    true,
		Details:    details,
		Timestamp:  time.Now().UnixMilli(),
	}
}

// reviewReplyLocked is called just before a good reply is saved. A reply with no calls is a whole turn, and
// would look like the end of the run, so it is reviewed now and what is still to do is saved first.
func (r *run) reviewReplyLocked(reply *loop.Message) {
	if r.reviewer.answerAsText { // the model may use the answer tool all the same, though it was not offered
		isAnswer := func(tool loop.Tool) bool { return tool.Name == sessions.AnswerTool }
		r.loop.Request.Tools = append(slices.DeleteFunc(r.loop.Request.Tools, isAnswer), answerTool(r.input.Schema))
	}
	// A plan changes nothing, and the model could not fix a failed check.
	r.reviewer.isChecked = !r.permissions.planning && (r.config.Until.Command != "" || r.hooks.BeforeSettle() != nil)
	hasChecks := r.reviewer.isChecked || !r.permissions.planning && len(r.slow.running)+len(r.slow.inherited) > 0
	calls := reply.ToolCalls()
	mayBeLast := len(calls) == 0 || slices.ContainsFunc(calls, func(call loop.Block) bool { return call.Name == sessions.AnswerTool })
	r.mustBeChecked = hasChecks && mayBeLast && reply.StopReason != loop.StopLength
	if len(calls) == 0 {
		r.verdict = r.reviewer.review(turn{reply: reply}, r.loop.Request.Tools)
	}
	switch message := r.verdict.message; {
	case message != nil:
		r.stopIfUnsavedLocked(r.recordLocked(sessions.TypeUnfinished, sessions.Unfinished{Remark: message.Text(), Details: message.Details}))
	case r.verdict.failure != nil:
		r.stopIfUnsavedLocked(r.recordLocked(sessions.TypeUnfinished, sessions.Unfinished{}))
	case r.mustBeChecked:
		r.recordCheckLocked(r.failedRounds+1, false)
	}
	if r.verdict.result != nil {
		r.stopIfUnsavedLocked(r.recordLocked(sessions.TypeAnswer, map[string]json.RawMessage{"result": r.verdict.result}))
	}
}

// reviewTurnLocked decides what follows a good reply and the results of its calls.
func (r *run) reviewTurnLocked(results []*loop.Message) {
	if len(results) > 0 {
		r.verdict = r.reviewer.review(turn{r.lastReply, results}, r.loop.Request.Tools)
	}
	switch {
	case r.verdict.failure != nil:
		r.next = finished
	case r.verdict.message != nil, r.verdict.result == nil && len(results) > 0:
		r.next = modelsTurn
	case r.mustBeChecked:
		r.next = needsCheck
	default:
		r.next = finished
	}
}

// A reviewer checks each turn of a run for a valid typed answer, a reply that is cut off or
// is no answer, and a call that keeps failing.
type reviewer struct {
	schema       *schema.Schema // that the answer must fit, or nil
	unattended   bool
	answerAsText bool // the typed answer was asked for as the final text, and not through the tool
	isChecked    bool // --until or a hook decides whether the work is done

	cutOff         []string           // the texts of the latest replies, if they met the output limit
	invalidAnswers int                // in a row
	askedAgain     bool               // after the previous reply, which was no answer
	repeats        map[failedCall]int // in how many turns in a row each call has failed
}

// review must be called with each turn, in order.
// tools are those that the model was offered.
func (v *reviewer) review(t turn, tools []loop.Tool) verdict {
	const (
		maxContinuations  = 3
		maxContinuedBytes = 4 << 20 // far above any model's output limit; each request repeats all the parts
	)
	addsNothing := v.isContinuing() && t.reply.Text() == "" // so the answer is as cut off as it was
	isCutOff := len(t.results) == 0 && (t.reply.StopReason == loop.StopLength || addsNothing)
	if isCutOff && v.unattended && len(v.cutOff) < maxContinuations && len(t.reply.Text()) <= maxContinuedBytes {
		v.cutOff = append(v.cutOff, t.reply.Text())
		return verdict{message: remarkWith([]byte(sessions.ContinueDetails), "Your reply reached the output limit. "+
			"Continue from exactly where it stopped. The parts are joined as they are, so repeat nothing and add no preamble.")}
	}
	text := strings.Join(v.cutOff, "") + t.reply.Text()
	v.cutOff = nil

	var first verdict
	switch {
	case isCutOff && v.unattended:
		return verdict{failure: errors.New(sessions.CutOff)}
	case v.schema != nil:
		first = v.checkAnswer(t, text)
		if first.result == nil && v.unattended && callInText(text, tools) != "" {
			first = v.checkText(t, text, tools) // it names the real cause
		}
	case v.unattended:
		first = v.checkText(t, text, tools)
	}
	repeated := v.checkRepeats(t)
	if first.isZero() || first.result == nil && repeated.failure != nil {
		return repeated
	}
	return first
}

// isContinuing reports whether the model has been asked for the rest of a reply.
func (v *reviewer) isContinuing() bool { return len(v.cutOff) > 0 }

// sinceLastPrompt returns the messages that follow the last user message.
func sinceLastPrompt(history []*loop.Message) []*loop.Message {
	start := len(history)
	for start > 0 && history[start-1].Role != loop.RoleUser {
		start--
	}
	return history[start:]
}

// catchUp reviews the turns of a run that is being resumed, and returns the verdict on the last.
// Otherwise a model that gets nowhere would start with a clean record after each limit.
func (v *reviewer) catchUp(messages []*loop.Message) (last verdict) {
	var current turn
	for _, m := range messages {
		switch {
		case m.Role == loop.RoleAssistant && !m.Failed():
			current = turn{reply: m}
		case m.Role == loop.RoleToolResult && current.reply != nil:
			current.results = append(current.results, m)
		default:
			continue
		}
		last = verdict{}
		if len(current.results) == len(current.reply.ToolCalls()) { // some never come if tau was killed in the turn
			last = v.review(current, nil)
		}
	}
	return last
}

// checkText asks once more after a last reply that is no answer. If the next is none either, the
// run fails, and a run that resumes it has two tries again.
func (v *reviewer) checkText(t turn, text string, tools []loop.Tool) verdict {
	isSecondTry := v.askedAgain
	v.askedAgain = false
	if len(t.results) > 0 {
		return verdict{}
	}
	const goOn = " If the work is not done, go on with it. If it is, give your answer, however short."
	var found verdict
	switch tool := callInText(text, tools); {
	case tool != "":
		found.message = remark("Your reply seems to call " + tool + " in plain text, so nothing ran. To use a tool, make a " +
			"real tool call. If you meant no call and that reply is your answer, reply with only these words: " + sessions.AnswerStands)
		found.failure = errors.New("the model writes its calls of " + tool + " as text, so they do not run. Most likely the server " +
			"does not parse this model's tool calls: start llama-server with --jinja, or vLLM with --enable-auto-tool-choice and " +
			"the model's --tool-call-parser, or choose a model that supports tools")
	case strings.TrimSpace(text) != "", isSecondTry && v.isChecked:
		return verdict{}
	case hasThinking(t.reply):
		found.message = remark("Your reply had only thinking, which the user does not see." + goOn)
		found.failure = errors.New("the model's replies have only thinking, and no answer. Try --thinking off; " +
			"with a local server, check that its chat template and reasoning parser are this model's")
	default:
		found.message = remark("Your reply was empty." + goOn)
		found.failure = errors.New("the model's replies are empty, so nothing shows that the work is done. " +
			"Try another model, or let a command decide with --until")
	}
	if !isSecondTry {
		v.askedAgain = true
		found.failure = nil
	}
	return found
}

// hasThinking is also true for a provider that counts the thinking but does not show it.
func hasThinking(reply *loop.Message) bool {
	isThinking := func(block loop.Block) bool { return block.Type == loop.BlockThinking }
	return slices.ContainsFunc(reply.Content, isThinking) || reply.Usage != nil && reply.Usage.Reasoning > 0
}

// When one call has failed in the same way in this many turns in a row, the model is warned, or the run fails.
const (
	repeatsToWarn = 3
	repeatsToFail = 25
)

// A failedCall is a hash of a call and its error.
type failedCall [sha256.Size]byte

// checkRepeats warns a model that keeps making a call which fails in the same way, and in
// the end stops it. A call's count starts again after a turn without it in which something succeeded.
func (v *reviewer) checkRepeats(t turn) verdict {
	var found verdict
	failedNow := map[failedCall]int{}
	somethingWorked := len(t.results) == 0
	for i, call := range t.reply.ToolCalls() {
		result := t.results[i]
		if !result.IsError {
			somethingWorked = true
			continue
		}
		key := hashFailure(call, result)
		failedNow[key] = v.repeats[key] + 1
		switch n := failedNow[key]; {
		case n >= repeatsToFail:
			firstLine, _, _ := strings.Cut(result.Text(), "\n")
			found = verdict{failure: fmt.Errorf(
				"the model is stuck: the same %s call failed in the same way %d times in a row: %.200s", call.Name, n, firstLine)}
		case n == repeatsToWarn && found.failure == nil:
			found.message = remark(fmt.Sprintf("The same %s call has now failed in the same way %d times in a row. "+
				"Do not repeat it: change the call, try another way, or say what stops you.", call.Name, n))
		}
	}
	if somethingWorked || v.repeats == nil {
		v.repeats = failedNow
	} else {
		maps.Copy(v.repeats, failedNow)
	}
	return found
}

func hashFailure(call loop.Block, result *loop.Message) failedCall {
	var arguments bytes.Buffer
	_ = json.Compact(&arguments, call.Arguments) // they are valid, or absent
	return sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%s", call.Name, arguments.Bytes(), result.Text()))
}

// callInText returns the name of a tool that text seems to call, or "". A server that does not
// understand a model's way of writing calls passes them on as text.
//
// Each model has its own notation, and none is parsed here. All of them put the tool's name, and
// then one of its parameters, inside markup. Code in backticks is taken as quoted, except for a
// block of JSON or XML that ends the reply. An answer can look like a call all the same, so the
// model is asked, and has the last word.
func callInText(text string, tools []loop.Tool) string {
	if !strings.ContainsAny(text, "{<(") {
		return ""
	}
	text = withLastBlockUnquoted(text)
	for _, tool := range tools {
		if !strings.Contains(text, tool.Name) {
			continue
		}
		parameters := []string{"arguments", "parameters"}
		_ = rawjson.Object(rawjson.Get(tool.Parameters, "properties"), func(key, _ []byte) { // a tool may have none
			parameters = append(parameters, regexp.QuoteMeta(string(key)))
		})
		const (
			beforeName = `(?sm)(?:^|["'>\[\]:]\s?|\w=|functions\.)`
			opening    = `["']?\s*(?:[,>:\[\x60][^{<(]{0,40})?[{<(].{0,80}?\b`
			wrapper    = `["'],\s*["'](?:arguments|parameters)`
		)
		call, err := regexp.Compile(beforeName + regexp.QuoteMeta(tool.Name) +
			`(?:` + opening + `(?:` + strings.Join(parameters, "|") + `)|` + wrapper + `)["'=:<>]`)
		if err != nil {
			continue // a parameter's name is not UTF-8
		}
		backticks := 0
		counted := 0
		for _, match := range call.FindAllStringIndex(text, -1) {
			backticks += strings.Count(text[counted:match[0]], "`")
			counted = match[0]
			if backticks%2 == 0 {
				return tool.Name
			}
		}
	}
	return ""
}

// withLastBlockUnquoted removes the fences of a code block that ends text and starts with a bracket.
func withLastBlockUnquoted(text string) string {
	rest, endsInBlock := strings.CutSuffix(strings.TrimSpace(text), "```")
	start := strings.LastIndex(rest, "```")
	if !endsInBlock || start < 0 {
		return text
	}
	_, code, _ := strings.Cut(rest[start:], "\n")
	if strings.IndexAny(strings.TrimSpace(code), "{[<") != 0 {
		return text
	}
	return rest[:start] + code
}
