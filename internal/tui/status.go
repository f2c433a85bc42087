package tui

import (
	"cmp"
	"fmt"
	"time"

	"tau/internal/tui/render"
	"tau/internal/tui/screen"
	"tau/loop"
)

// state is the data of get_state.
type state struct {
	Model                               *loop.Model
	ThinkingLevel, Cwd                  string
	SessionID, SessionFile, SessionName string
}

// stats is the data of get_session_stats.
type stats struct {
	UserMessages, AssistantMessages, ToolCalls int

	Tokens       struct{ Input, Output, CacheRead, CacheWrite int }
	Cost         float64
	ContextUsage struct {
		Tokens        *int // unknown just after a compaction
		ContextWindow int
	}
}

// status is what the agent last said about itself.
type status struct {
	state
	stats  stats
	queues queues

	running, compacting bool
	awaited             int // slow commands that have no response yet
	since               time.Time
	activity            string
	received            int // bytes of the tool call being prepared
}

func (s *status) setStats(latest stats) { s.stats = latest }

// noModel is false until the agent has first answered.
func (s *status) noModel() bool { return s.Model == nil && s.SessionID != "" }

func (s *status) busy() bool { return s.running || s.compacting || s.awaited > 0 }

// begin starts the clock, unless it is going.
func (s *status) begin() {
	if !s.busy() {
		s.since = time.Now()
		s.doing("Working")
	}
}

func (s *status) doing(activity string) { s.activity, s.received = activity, 0 }

// await is client.call, with the spinner going until the response.
func (a *app) await(cmd command, then func(response)) {
	a.status.begin()
	a.status.awaited++
	a.agent.call(cmd, func(r response) {
		a.status.awaited--
		then(r)
	})
}

func (s *status) spinner() screen.Line {
	elapsed := time.Since(s.since)
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	activity := s.activity
	switch {
	case s.compacting:
		activity = "Compacting"
	case s.received >= 1000:
		activity += " (" + render.Count(s.received) + " bytes)"
	}
	return screen.Text(screen.Cyan, string(frames[int(elapsed/spinnerTime)%len(frames)])+" "+activity).
		Add(screen.Dim, " "+elapsed.Truncate(time.Second).String()+" · Esc stops")
}

func (s *status) queued() (rows []screen.Line) {
	for _, text := range s.queues.Steering {
		rows = append(rows, screen.Text(screen.Dim, "  steer: "+render.Summary(text)))
	}
	for _, text := range s.queues.FollowUp {
		rows = append(rows, screen.Text(screen.Dim, "  follow-up: "+render.Summary(text)))
	}
	return rows
}

// line has the most useful parts first, as a narrow window cuts its end.
func (s *status) line() screen.Line {
	if s.noModel() {
		return screen.Text(screen.Dim, "no model · /login adds a key")
	} else if s.Model == nil {
		return nil
	}
	line := screen.Text(screen.Dim, s.Model.ID)
	add := func(style screen.Style, part string) { line = line.Add(screen.Dim, " · ").Add(style, part) }
	if s.Model.Reasoning {
		add(screen.Dim, "thinking "+cmp.Or(s.ThinkingLevel, "off"))
	}
	if usage := s.stats.ContextUsage; usage.ContextWindow > 0 {
		style, used := screen.Dim, "?"
		if usage.Tokens != nil {
			percent := 100 * float64(*usage.Tokens) / float64(usage.ContextWindow)
			if used = fmt.Sprintf("%.0f%%", percent); percent >= 80 {
				style = screen.Red
			}
		}
		add(style, used+" of "+render.Count(usage.ContextWindow))
	}
	if s.stats.Cost > 0 {
		add(screen.Dim, render.Cost(s.stats.Cost))
	}
	if count := len(s.queues.Steering) + len(s.queues.FollowUp); count > 0 {
		add(screen.Cyan, fmt.Sprintf("%d queued", count))
	}
	if s.SessionName != "" {
		add(screen.Dim, s.SessionName)
	}
	return line
}
