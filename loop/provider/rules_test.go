package provider

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tau/test/tautest"
)

// This file has the rules by which the real APIs refuse a request.

var plainName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// A referee collects the rules that a request breaks.
type referee struct {
	faults  []error
	waiting []string // calls without a result so far
	used    []string
}

func newReferee(body tautest.Record, items string) *referee {
	r := new(referee)
	r.require(json.Valid(body), "the body is not JSON")
	r.require(len(body.List(items)) > 0, "%s is empty", items)
	return r
}

func (r *referee) require(ok bool, format string, args ...any) {
	if !ok {
		r.faults = append(r.faults, fmt.Errorf(format, args...))
	}
}

func (r *referee) call(id, name string, arguments []byte) {
	r.require(plainName.MatchString(name), "bad tool name %q", name)
	r.require(json.Valid(arguments) && arguments[0] == '{', "the arguments %q are no object", arguments)
	r.require(id != "" && !slices.Contains(r.waiting, id), "the call id %q is empty or taken", id)
	r.waiting = append(r.waiting, id)
}

// strictID is the rule that an id is plain, and unique in the whole request.
func (r *referee) strictID(id string) {
	r.require(plainName.MatchString(id) && !slices.Contains(r.used, id), "bad or repeated call id %q", id)
	r.used = append(r.used, id)
}

func (r *referee) result(id string) {
	r.require(slices.Contains(r.waiting, id), "no call waits for the result %q", id)
	r.waiting = slices.DeleteFunc(r.waiting, func(call string) bool { return call == id })
}

func (r *referee) allAnswered() {
	r.require(len(r.waiting) == 0, "the calls %q have no result", r.waiting)
	r.waiting = nil
}

func (r *referee) verdict() error {
	r.allAnswered()
	return errors.Join(r.faults...)
}

func checkChat(body tautest.Record) error {
	r := newReferee(body, "messages")
	for _, m := range body.List("messages") {
		calls := m.List("tool_calls")
		r.require(m.Text("content") != "" || len(m.List("content")) > 0 || len(calls) > 0, "empty message %s", m)
		if m.Text("role") == "tool" {
			r.result(m.Text("tool_call_id"))
			r.require(!strings.Contains(m.String(), `"image_url"`), "an image in a tool message")
			continue
		}
		r.allAnswered()
		for _, call := range calls {
			r.require(len(call.Text("id")) <= 40, "the id %q is over 40 characters", call.Text("id"))
			r.call(call.Text("id"), call.Text("function.name"), []byte(call.Text("function.arguments")))
		}
	}
	r.require(slices.Contains([]string{"user", "tool"}, body.Text("messages.-1.role")), "the last message asks for no reply")
	return r.verdict()
}

func checkAnthropic(body tautest.Record) error {
	r := newReferee(body, "messages")
	r.require(body.Int("max_tokens") > body.Int("thinking.budget_tokens"), "max_tokens is not above the thinking budget")
	r.require(strings.Count(body.String(), `"cache_control":`) <= 4, "over four cache marks")
	r.require(body.Text("messages.0.role") == "user" && body.Text("messages.-1.role") == "user", "the user is not first and last")
	for _, m := range body.List("messages") {
		isReply := m.Text("role") == "assistant"
		r.require(len(m.List("content")) > 0, "empty message")
		if isReply {
			r.allAnswered()
		}
		for _, block := range m.List("content") {
			if !isReply && block.Type() != "tool_result" {
				r.allAnswered()
			}
			switch block.Type() {
			case "text":
				r.require(strings.TrimSpace(block.Text("text")) != "", "blank text")
			case "thinking", "redacted_thinking":
				r.require(block.Text("signature")+block.Text("data") != "", "unsigned thinking")
			case "tool_use":
				r.strictID(block.Text("id"))
				r.call(block.Text("id"), block.Text("name"), block.Get("input"))
			case "tool_result":
				r.result(block.Text("tool_use_id"))
				r.require(!block.Bool("is_error") || !slices.Contains(block.List("content").Texts("type"), "image"), "an image in an error")
			}
		}
		if !isReply {
			r.allAnswered()
		}
	}
	return r.verdict()
}

func checkResponses(body tautest.Record) error {
	r := newReferee(body, "input")
	items := body.List("input")
	for i, item := range items {
		if id := item.Text("id"); id != "" {
			prefix := map[string]string{"reasoning": "rs_", "message": "msg_", "function_call": "fc_"}[item.Type()]
			r.require(strings.HasPrefix(id, prefix) && plainName.MatchString(id), "bad item id %q", id)
		}
		switch item.Type() {
		case "reasoning":
			r.require(i+1 < len(items) && items[i+1].Text("id") != "", "reasoning without the item that followed it")
		case "function_call":
			r.strictID(item.Text("call_id"))
			r.call(item.Text("call_id"), item.Text("name"), []byte(item.Text("arguments")))
		case "function_call_output":
			r.result(item.Text("call_id"))
		case "":
			r.allAnswered()
			r.require(item.Text("content") != "" || len(item.List("content")) > 0, "empty message")
		}
	}
	r.require(body.Text("input.-1.role") == "user" || body.Text("input.-1.type") == "function_call_output", "the last item asks for no reply")
	return r.verdict()
}

// checkGemini has the rules of Gemini 3, which are the stricter.
func checkGemini(body tautest.Record) error {
	r := newReferee(body, "contents")
	previous := "model"
	for _, content := range body.List("contents") {
		role := content.Text("role")
		r.require(len(content.List("parts")) > 0, "a turn without parts")
		r.require(role == "user" || previous == "user", "a model turn that follows no user turn")
		for _, part := range content.List("parts") {
			if call := part.Get("functionCall"); call != nil {
				r.require(len(r.waiting) > 0 || part.Text("thoughtSignature") != "", "the first call is unsigned")
				r.strictID(call.Text("id"))
				r.call(call.Text("id"), call.Text("name"), call.Get("args"))
			} else if result := part.Get("functionResponse"); result != nil {
				r.result(result.Text("id"))
			} else {
				r.require(cmp.Or(part.Text("text"), part.Text("thoughtSignature"), part.Text("inlineData.data")) != "", "an empty part")
			}
		}
		if previous = role; role == "user" {
			r.allAnswered()
		}
	}
	r.require(previous == "user", "the last turn asks for no reply")
	return r.verdict()
}
