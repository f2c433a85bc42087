package export

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"tau/internal/changes"
	"tau/internal/sessions"
	"tau/internal/text/format"
	"tau/internal/text/rawentry"
	"tau/internal/text/rawjson"
	"tau/jsonl/session"
	"tau/loop"
)

const (
	maxModels = 4
	longPause = 30 * time.Minute
)

// survey reads every entry once without decoding it, and fills in the layout.
// It returns the nodes depth first: all of them, or only those down to leaf.
func (l *layout) survey(leaf string) []*node {
	nodes := []*node{{active: true}}
	path := slices.Clone(nodes)
	var line []byte
	visit := func(id string, depth int, active bool) {
		n := &node{id: id, parent: path[depth], active: active, progress: path[depth].progress}
		path = append(path[:depth+1], n)
		nodes = append(nodes, n)
		line = l.session.AppendEntryJSON(line[:0], id)
		l.surveyEntry(path, line)
	}
	if leaf == "" {
		for place := range l.session.Tree() {
			visit(place.ID, place.Depth, place.Active)
		}
	} else {
		for depth, id := range l.session.BranchIDs(leaf) {
			visit(id, depth, true)
		}
	}
	l.entries = len(nodes) - 1
	return nodes
}

// surveyEntry takes in the entry at the end of a path from the top of the tree.
func (l *layout) surveyEntry(path []*node, line []byte) {
	n := path[len(path)-1]
	usage := l.stats.Count(line).Usage
	e := rawentry.Read(line)
	role := loop.Role(e.Role)
	switch kind := session.Type(e.Type); {
	case kind == session.TypeMessage:
		n.readable = role != roleSystem
	case kind == session.TypeCustom && rawjson.StringAt(line, "customType") == sessions.TypeChanges:
		l.hasChanges = l.hasChanges || n.active
	default:
		role = l.load(n.id).Role // an old compaction is stored as a custom entry
		n.readable = role != roleNote
	}
	if n.readable && role != loop.RoleCompactionSummary {
		n.messages++
	}
	l.recordTime(n, &e)
	switch role {
	case loop.RoleUser:
		n.kind = promptNode
		n.prompts++
		l.lastCommandFailed = l.lastCommandFailed && !n.active
	case loop.RoleAssistant:
		n.kind = replyNode
		l.recordReply(n, format.Model(string(e.Provider), string(e.Model)), usage)
	case loop.RoleCompactionSummary:
		n.kind = compactionNode
		n.compacted = true
		if firstKept := rawjson.StringAt(line, "firstKeptEntryId"); firstKept != "" {
			l.compactions[n.id] = l.describeCompaction(path, firstKept)
		}
	case loop.RoleToolResult:
		if n.active && string(e.ToolName) == changes.ShellTool {
			l.ranCommands = true
			l.lastCommandFailed = e.IsError
		}
		l.hasChanges = l.hasChanges || n.active && !e.IsError && changes.WritesOneFile(string(e.ToolName))
	}
}

func (l *layout) recordReply(n *node, model string, u loop.Usage) {
	if model != "" && len(l.models) < maxModels {
		model = l.redact.text(model)
		if !slices.Contains(l.models, model) {
			l.models = append(l.models, model)
		}
	}
	if context := u.Input + u.CacheRead + u.CacheWrite + u.Output; context > 0 && n.active {
		l.turns = append(l.turns, turn{n.id, float64(context), max(u.Cost.Total, 0), n.compacted})
		n.compacted = false
	}
}

func (l *layout) recordTime(n *node, e *rawentry.Entry) {
	t, err := time.Parse(time.RFC3339, string(e.Timestamp))
	if err != nil || t.Unix() <= 0 {
		return
	}
	if l.first.IsZero() || t.Before(l.first) {
		l.first = t
	}
	if t.After(l.last) {
		l.last = t
	}
	if !n.readable {
		return
	}
	// A result is shown inside its reply, with the time that it took.
	pause := t.Sub(time.Unix(n.lastMessageAt, 0))
	if pause >= longPause && n.lastMessageAt > 0 && loop.Role(e.Role) != loop.RoleToolResult {
		l.pauses[n.id] = pause
	}
	n.lastMessageAt = t.Unix()
}

// describeCompaction says which messages the compaction at the end of a path has summarised and kept.
func (l *layout) describeCompaction(path []*node, firstKept string) []part {
	n, earlier := path[len(path)-1], path[:len(path)-1]
	// Line numbers increase along a path, so a binary search finds the last node before the kept part.
	keptAt := len(earlier) - 1
	if line := l.session.Line(firstKept); line > 0 {
		keptAt = sort.Search(keptAt, func(i int) bool { return l.session.Line(earlier[i+1].id) >= line })
	}
	startAt := min(int(n.keptAt), keptAt)
	n.keptAt = int32(keptAt)
	title := "Summarised:"
	if startAt > 0 {
		title = "Summarised, with the summary before:"
	}
	return []part{describeRange(title, earlier[startAt:keptAt+1]), describeRange("Kept in full:", earlier[keptAt:])}
}

// describeRange describes the nodes after the first, as in "12 messages, with prompts 3 to 5".
func describeRange(title string, nodes []*node) part {
	before, last := nodes[0], nodes[len(nodes)-1]
	if last.messages == before.messages {
		return part{kind: partNote, text: title + " no messages"}
	}
	text := format.Plural(int(last.messages-before.messages), "message")
	if prompts := last.prompts - before.prompts; prompts == 1 {
		text += fmt.Sprintf(", with prompt %d", last.prompts)
	} else if prompts > 1 {
		text += fmt.Sprintf(", with prompts %d to %d", before.prompts+1, last.prompts)
	}
	// It leads to a message, since a link to any other entry might show nothing.
	first := sort.Search(len(nodes), func(i int) bool { return nodes[i].messages > before.messages })
	return part{kind: partLink, title: title, text: text, target: nodes[first].id}
}
