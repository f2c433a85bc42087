package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"tau/internal/sessions"
	"tau/internal/text/format"
	"tau/jsonl/session"
	"tau/loop"
)

func (in *invocation) check(operands []string) error {
	var result error
	visited := in.each(in.sources(operands), nil, func(s *session.Session, src source) {
		for _, f := range findings(s, in.isLive(s)) {
			f.File = cmp.Or(src.given, s.Path()) // not the id, so that an editor can open it at the line
			problem := "note: " + format.OneLine(f.Problem)
			if f.Damage {
				result = errNothing
				problem = in.paint(red, format.OneLine(f.Problem))
			}
			if in.json {
				in.record(f)
			} else {
				in.line(safePath(f.File), ":", strconv.Itoa(f.Line), ": ", problem)
			}
		}
	})
	if visited == 0 {
		return in.noSession()
	}
	return result
}

// isLive reports whether an agent is working in s. If not, it makes sure that s has all that the last agent wrote.
func (in *invocation) isLive(s *session.Session) bool {
	held := s.Path() != "" && sessions.IsHeld(s.Path())
	if !held {
		in.report(s.Refresh())
	}
	return held
}

// A finding is damage in a session, or a note on something that only looks like damage.
type finding struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Problem string `json:"problem"`
	Damage  bool   `json:"damage"`
}

func findings(s *session.Session, isLive bool) []finding {
	lastReply := 0 // its line
	var all []finding
	waiting := map[string]finding{} // by call id, which some providers use again
	for e := range s.Entries("") {
		if e.Type == session.TypeCompaction && !s.Has(e.FirstKeptEntryID) {
			problem := fmt.Sprintf("the compaction keeps from %q, which is missing", e.FirstKeptEntryID)
			all = append(all, finding{Line: s.Line(e.ID), Problem: problem, Damage: true})
		}
		if e.Message == nil {
			continue
		}
		switch e.Message.Role {
		case loop.RoleToolResult:
			delete(waiting, e.Message.ToolCallID)
		case loop.RoleAssistant:
			lastReply = s.Line(e.ID)
		}
		for _, call := range e.Message.ToolCalls() {
			if earlier, ok := waiting[call.ID]; ok && earlier.Line != lastReply {
				all = append(all, earlier)
			}
			waiting[call.ID] = unanswered(call, e.Message, s.Line(e.ID))
		}
	}
	add := func(f finding, mayBeInProgress bool) {
		if isLive && f.Damage && mayBeInProgress {
			f.Problem += " so far; the agent is still running"
			f.Damage = false
		}
		all = append(all, f)
	}
	for _, f := range waiting {
		add(f, f.Line == lastReply)
	}
	for _, d := range s.Damage() {
		add(finding{Line: d.Line, Problem: d.Problem, Damage: true}, d.Unfinished)
	}
	slices.SortFunc(all, func(a, b finding) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Problem, b.Problem))
	})
	return all
}

// unanswered describes a call with no result. The calls of a reply that failed are never run.
func unanswered(call loop.Block, reply *loop.Message, line int) finding {
	problem := fmt.Sprintf("the %s call %q is unanswered", call.Name, call.ID)
	if reply.Failed() {
		problem += fmt.Sprintf(", because its reply ended as %q", reply.StopReason)
	}
	return finding{Line: line, Problem: problem, Damage: !reply.Failed()}
}
