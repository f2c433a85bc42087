package agent

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"tau/internal/sessions"
	"tau/internal/settings/prompt"
	"tau/loop"
)

// A promptChange is what a request told the model for the first time, apart from messages. It is saved with the reply.
//
// A provider's prompt cache holds only while each request starts with the one before it. So the tools and the
// system prompt of a conversation's first request stay as they were, in this process and in any that resumes or
// forks the session, and each later change is told to the model at the point where it happened.
type promptChange struct {
	// Start means that the other fields describe the start of the request, and that earlier changes no longer count.
	Start bool `json:"start,omitempty"`

	Tools        []string `json:"tools,omitempty"`        // the new ones
	Instructions string   `json:"instructions,omitempty"` // from the MCP servers of new tools
	Place        string   `json:"place,omitempty"`        // the second part of the system prompt
	Answer       string   `json:"answer,omitempty"`       // the answer tool's parameters, or noAnswer
	Schema       string   `json:"schema,omitempty"`       // set if the answer is to be the final text instead

	at int // how many messages of the context came before it
}

// noAnswer is the Answer of a change after which no typed answer is wanted.
const noAnswer = "none"

// text returns the message that tells the model of a change after the start.
func (c promptChange) text() string {
	text := c.Instructions
	if c.Place != "" {
		text += "\n\nThe setting of your work has changed. This replaces all that you were told about where and how you run:\n\n" + c.Place
	}
	switch {
	case c.Schema != "":
		text += "\n\nOnce the task at hand is done, end with a reply that is only JSON, with no tool call, " +
			"and that fits this JSON Schema. It replaces any earlier form of answer.\n" + c.Schema
	case c.Answer == noAnswer:
		text += "\n\nFrom here on, answer in ordinary text. No typed answer is wanted any more."
	case c.Answer != "":
		text += "\n\nOnce the task at hand is done, hand in your answer with the " + sessions.AnswerTool + " tool."
	}
	return strings.TrimSpace(text)
}

// withChange returns the changes that count after one more.
func withChange(earlier []promptChange, change promptChange) []promptChange {
	switch {
	case change.Start:
		return []promptChange{change}
	case len(earlier) == 0:
		return nil
	}
	return append(slices.Clip(earlier), change)
}

// keepPrefixLocked fills in the system prompt and the updates of request, and orders its tools, so that
// it starts as the conversation's earlier requests did. It leaves what is new in r.promptChange.
func (r *run) keepPrefixLocked(request *loop.Request, system prompt.System, toolsets []Toolset) {
	place := strings.ToValidUTF8(r.Mask(system.Place), "\uFFFD") // as the session file will give it back
	now := promptChange{Start: true, Place: place, Answer: noAnswer, at: len(request.Messages)}
	if r.input.Schema != nil {
		now.Answer = string(r.config.Secrets.MaskJSON(r.input.Schema.Parameters()))
	}
	for _, tool := range request.Tools {
		now.Tools = append(now.Tools, tool.Name)
	}
	changes := r.history.promptChanges
	latest := &now
	if canContinue(changes, now, request) {
		latest = r.changeSince(changes, now, request.Tools, toolsets)
	}
	r.promptChange = nil
	if latest != nil {
		changes = withChange(changes, *latest)
		r.promptChange, _ = json.Marshal(latest) // plain fields cannot fail
	}

	start := changes[0]
	offered := request.Tools
	request.Tools = r.toolsNamed(start.Tools, offered, start)
	shared := r.Mask(system.Shared + instructionsFor(request.Tools, toolsets))
	for _, change := range changes[1:] {
		request.Tools = append(request.Tools, r.toolsNamed(change.Tools, offered, start)...)
		request.Updates = append(request.Updates, loop.Update{At: change.at, Text: change.text(), Tools: change.Tools})
	}
	request.System = cmp.Or(r.Mask(r.systemPrompt), shared+"\n\n"+start.Place)
	if strings.HasPrefix(request.System, shared) { // as it still does if a hook has only added to it
		request.SharedSystem = len(shared)
	}
	r.reviewer.answerAsText = now.Answer != noAnswer && now.Answer != start.Answer
}

// canContinue reports whether a request can keep the prefix of the earlier ones. It cannot if a tool has been taken away.
func canContinue(earlier []promptChange, now promptChange, request *loop.Request) bool {
	if len(earlier) == 0 || request.Model == nil {
		return false
	}
	keepsAnswerTool := earlier[0].Answer != noAnswer
	if keepsAnswerTool && now.Answer == noAnswer &&
		(slices.Contains(now.Tools, sessions.AnswerTool) || len(now.Tools) >= maxTools(request.Model)) {
		return false // another tool needs its name or its place
	}
	isGone := func(name string) bool {
		return !slices.Contains(now.Tools, name) && (name != sessions.AnswerTool || !keepsAnswerTool)
	}
	return !slices.ContainsFunc(earlier, func(c promptChange) bool { return slices.ContainsFunc(c.Tools, isGone) })
}

// changeSince returns how now differs from what the model has been told, or nil if it does not.
func (r *run) changeSince(earlier []promptChange, now promptChange, tools []loop.Tool, toolsets []Toolset) *promptChange {
	var told promptChange
	for _, c := range earlier {
		told.Tools = append(told.Tools, c.Tools...)
		told.Place = cmp.Or(c.Place, told.Place)
		told.Answer = cmp.Or(c.Answer, told.Answer)
	}
	isKnown := func(tool loop.Tool) bool {
		return slices.Contains(told.Tools, tool.Name) || tool.Name == sessions.AnswerTool && now.Answer != noAnswer
	}
	change := promptChange{at: now.at}
	added := slices.DeleteFunc(slices.Clone(tools), isKnown)
	if len(added) == 0 && now.Place == told.Place && now.Answer == told.Answer {
		return nil
	}
	for _, tool := range added {
		change.Tools = append(change.Tools, tool.Name)
	}
	newSets := slices.DeleteFunc(slices.Clone(toolsets), func(set Toolset) bool { return slices.ContainsFunc(set.Tools, isKnown) })
	change.Instructions = r.Mask(instructionsFor(added, newSets))
	if now.Place != told.Place {
		change.Place = now.Place
	}
	if now.Answer != told.Answer {
		change.Answer = now.Answer
		if now.Answer != noAnswer && now.Answer != earlier[0].Answer {
			change.Schema = r.Mask(r.input.Schema.String())
		}
	}
	return &change
}

// toolsNamed returns the offered tools with these names, in their order. An answer tool that the
// conversation started with keeps the parameters that it had then, whatever is wanted now.
func (r *run) toolsNamed(names []string, offered []loop.Tool, start promptChange) []loop.Tool {
	tools := make([]loop.Tool, 0, len(names))
	for _, name := range names {
		if name == sessions.AnswerTool && start.Answer != noAnswer {
			tool := answerTool(r.input.Schema)
			tool.Parameters = json.RawMessage(start.Answer)
			tools = append(tools, tool)
		} else {
			tools = append(tools, offered[slices.IndexFunc(offered, func(tool loop.Tool) bool { return tool.Name == name })])
		}
	}
	return tools
}
