package terminal

import (
	"time"

	"tau/internal/protocol"
	"tau/internal/terminal/render"
	"tau/internal/terminal/screen"
)

// status is what the frontend knows about the agent's state and its current activity.
type status struct {
	protocol.State
	stats  protocol.SessionStats
	queues protocol.Queues

	running, compacting bool
	pending             int // commands that have no response yet
	awaited             int // the slow ones among them, for which the spinner shows
	since               time.Time
	activity            string // what the run is doing, for the spinner

	hint string // replaces the footer's first row until the next key
}

// noModel reports whether the agent has no model. It is false until the agent has first answered.
func (s *status) noModel() bool { return s.Model == nil && s.SessionID != "" }

func (s *status) busy() bool { return s.running || s.compacting || s.awaited > 0 }

func (s *status) toolsStarting() bool {
	return s.Sandbox != nil && s.Sandbox.Status == protocol.ToolsStarting ||
		s.ToolsIn != nil && s.ToolsIn.Status == protocol.ToolsStarting
}

// startClock starts the spinner's clock, unless it is already running.
func (s *status) startClock() {
	if !s.busy() {
		s.since = time.Now()
		s.activity = "Working"
	}
}

func (s *status) spinner(activity string) screen.Line {
	elapsed := time.Since(s.since)
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	frame := frames[int(elapsed/spinnerTime)%len(frames)]
	return screen.Text(screen.Cyan, string(frame)+" "+activity).
		Add(screen.Dim, " "+elapsed.Truncate(time.Second).String()+" · Esc stops")
}

// queuedRows lists the messages that are waiting to be sent.
func (s *status) queuedRows() (rows []screen.Line) {
	for _, text := range s.queues.Steering {
		rows = append(rows, screen.Text(screen.Dim, "  steer: "+render.Summary(text)))
	}
	for _, text := range s.queues.FollowUp {
		rows = append(rows, screen.Text(screen.Dim, "  follow-up: "+render.Summary(text)))
	}
	return rows
}
