package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"tau/internal/protocol"
	"tau/internal/terminal/render"
	"tau/internal/terminal/screen"
	"tau/internal/text/ansi"
	"tau/internal/text/format"
)

// status is what the frontend knows about the agent's state and its current activity. This file also draws it, as
// the spinner above the editor and the footer below it.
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

// modelRow is the footer's first row. It shows the mode, the model, the context used and the cost. The most useful
// parts come first, because a narrow window cuts off the end.
func (s *status) modelRow() screen.Line {
	if s.noModel() {
		return screen.Text(screen.Dim, "no model · /login sets one up")
	}
	if s.Model == nil {
		return nil
	}
	line := modeLabel(s.Mode).Add(screen.Dim, s.Model.ID)
	add := func(style screen.Style, part string) { line = line.Add(screen.Dim, " · ").Add(style, part) }
	if s.Model.Reasoning {
		add(screen.Dim, "thinking "+cmp.Or(s.ThinkingLevel, "off"))
	}
	if usage := s.stats.ContextUsage; usage != nil && usage.ContextWindow > 0 {
		add(contextUsed(usage))
	}
	if s.stats.Cost > 0 {
		add(screen.Dim, format.TotalCost(s.stats.Cost, s.stats.UnpricedReplies))
	} else if s.stats.UnpricedReplies > 0 {
		add(screen.Dim, "cost unknown")
	}
	if count := len(s.queues.Steering) + len(s.queues.FollowUp); count > 0 {
		add(screen.Cyan, fmt.Sprintf("%d queued", count))
	}
	if s.SessionName != "" {
		add(screen.Dim, render.Visible(s.SessionName))
	}
	return line
}

// modeLabel is empty in the default mode, in which calls simply run.
func modeLabel(mode protocol.Mode) screen.Line {
	switch mode {
	case protocol.ModePlan:
		return screen.Text(screen.Magenta|screen.Bold, "plan mode").Add(screen.Dim, " · ")
	case protocol.ModeAsk:
		return screen.Text(screen.Green, "ask mode").Add(screen.Dim, " · ")
	}
	return nil
}

func contextUsed(usage *protocol.ContextUsage) (screen.Style, string) {
	window := format.Rounded(usage.ContextWindow)
	if usage.Percent == nil {
		return screen.Dim, "? of " + window
	}
	text := fmt.Sprintf("%.0f%% of %s", *usage.Percent, window)
	if *usage.Percent >= 80 {
		return screen.Red, text
	}
	return screen.Dim, text
}

// minFolderWidth is the fewest columns in which the folder is worth showing.
const minFolderWidth = 6

// folderRow is the footer's second row. It shows where the tools work and what confines them. The confinement
// matters most, so the folder and the branch are shortened to make room for it.
func (u *ui) folderRow(width int) screen.Line {
	folder := u.workspace.shortPath(u.workspace.cwd)
	branch := ""
	var confinement screen.Line
	if remote := u.status.ToolsIn; remote != nil {
		folder = render.Visible(cmp.Or(remote.Cwd, "?"))
		confinement = confinement.Add(screen.Dim, " · ").Add(describeToolsIn(remote))
	} else if name := u.workspace.branch(); name != "" {
		branch = " (" + render.Visible(name) + ")"
	}
	if box := u.status.Sandbox; box != nil {
		confinement = confinement.Add(screen.Dim, " · ").Add(describeSandbox(box))
	}
	indent := screen.Text(screen.Plain, "  ")
	room := width - indent.Width() - confinement.Width()
	if room < minFolderWidth && len(confinement) > 0 {
		return slices.Concat(indent, confinement[1:]) // without the first dot
	}
	folder = dropLeadingFolders(folder, room-ansi.Width(branch))
	return slices.Concat(indent, screen.Text(screen.Dim, folder+branch).Truncate(max(room, 1)), confinement)
}

// dropLeadingFolders shortens path to width, but keeps its last name.
func dropLeadingFolders(path string, width int) string {
	for screen.Text(screen.Plain, path).Width() > width {
		_, rest, found := strings.Cut(strings.TrimPrefix(path, "…/"), "/")
		if !found {
			break
		}
		path = "…/" + rest
	}
	return path
}

func describeSandbox(box *protocol.SandboxState) (screen.Style, string) {
	switch box.Status {
	case protocol.ToolsStarting:
		return screen.Dim, "sandbox starting"
	case protocol.ToolsFailed:
		return screen.Red, "sandbox failed"
	}
	limits := box.Mode + ", no network"
	if box.Network {
		limits = box.Mode + ", with network"
	} else if len(box.Hosts) > 0 {
		limits = box.Mode + ", " + format.Plural(len(box.Hosts), "host")
	}
	if len(box.Weakened) > 0 {
		return screen.Yellow, "weakened sandbox: " + limits
	}
	return screen.Green, "sandbox: " + limits
}

func describeToolsIn(remote *protocol.ToolsInState) (screen.Style, string) {
	switch remote.Status {
	case protocol.ToolsStarting:
		return screen.Dim, "--tools-in starting"
	case protocol.ToolsFailed:
		return screen.Red, "--tools-in failed"
	}
	return screen.Cyan, "through --tools-in"
}
