package export

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"tau/internal/text/format"
	"tau/jsonl/session"
)

// A layout is the result of the first pass. It holds what must be known before the
// first entry is written: the totals, the turns to chart, and the tree cut into segments.
type layout struct {
	*source
	segments    []*segment // the active path first; always a parent before its children
	stats       session.Stats
	models      []string
	first, last time.Time
	turns       []turn // on the active path
	entries     int
	pauses      map[string]time.Duration // by entry id: the time since the previous message, if that is long
	compactions map[string][]part        // by entry id: what each has summarised and kept

	// Of the active path.
	outcome           outcome
	review            review
	hasChanges        bool // it has a change record, or an edit or a write that worked
	ranCommands       bool
	lastCommandFailed bool // since the last prompt
}

// A segment is a run of entries with no fork in it.
type segment struct {
	number   int
	ids      []string
	outline  []outlineItem
	title    string
	active   bool
	parent   *segment
	children []*segment
	rank     int // its index among its siblings
}

// An outlineItem is a line of the outline in the sidebar.
type outlineItem struct {
	id, text string
	prompt   int // its number on its branch; 0 for anything else
}

// A turn is one request to the model.
type turn struct {
	id        string
	context   float64 // tokens
	cost      float64
	compacted bool // the context was compacted just before it
}

// A node is an entry's place in the tree. The first node is no entry, and stands above the roots.
type node struct {
	id               string
	parent           *node
	branches         int32 // children that lead to a readable entry
	active, readable bool  // it is on the active branch; it is a message or a summary
	kind             nodeKind
	segment          *segment
	progress
}

type nodeKind uint8

const (
	promptNode nodeKind = 1 + iota
	replyNode
	compactionNode
)

// progress is how far a branch has come, up to and including a node.
type progress struct {
	messages, prompts int32
	keptAt            int32 // the depth at which the latest compaction's kept part starts
	compacted         bool  // since the last reply
	lastMessageAt     int64 // the time of the latest message, in seconds
}

func newLayout(src *source, leaf string) *layout {
	l := &layout{source: src, pauses: map[string]time.Duration{}, compactions: map[string][]part{}}
	nodes := l.survey(leaf)
	leaf = cmp.Or(leaf, src.session.Leaf())
	l.readReview(leaf) // first, since a diff can teach the redactor a secret
	l.readOutcome(nodes, leaf)
	l.makeSegments(nodes, leaf)
	return l
}

// makeSegments cuts the tree at its forks. An abandoned branch with nothing to
// read, such as only a label or a change of model, is left out.
func (l *layout) makeSegments(nodes []*node, leaf string) {
	isKept := func(n *node) bool { return n.active || n.readable || n.branches > 0 }
	end := nodes[0]
	for _, n := range slices.Backward(nodes[1:]) {
		if isKept(n) {
			n.parent.branches++
		}
		if n.id == leaf {
			end = n
		}
	}
	nodes[0].segment = l.newSegment(nil, true)
	for _, n := range nodes[1:] {
		if !isKept(n) {
			continue
		}
		n.segment = n.parent.segment
		if n.parent.branches > 1 || n.parent == end {
			n.segment = l.newSegment(n.parent.segment, n.active)
		}
		l.add(n)
	}
	if end.branches > 0 {
		l.newSegment(end.segment, true).title = "Ends here"
	}
	abandoned := slices.DeleteFunc(slices.Clone(l.segments), func(s *segment) bool { return s.active })
	active := slices.DeleteFunc(l.segments, func(s *segment) bool { return !s.active })
	l.segments = append(active, abandoned...)
}

func (l *layout) newSegment(parent *segment, active bool) *segment {
	s := &segment{number: len(l.segments), active: active, parent: parent}
	if parent != nil {
		s.rank = len(parent.children)
		parent.children = append(parent.children, s)
	}
	l.segments = append(l.segments, s)
	return s
}

func (l *layout) add(n *node) {
	s := n.segment
	s.ids = append(s.ids, n.id)
	switch {
	case n.kind == promptNode:
		text := l.load(n.id).preview()
		if len(s.outline) == 0 {
			s.title = text
		}
		s.outline = append(s.outline, outlineItem{n.id, text, int(n.prompts)})
	case n.kind == compactionNode:
		s.outline = append(s.outline, outlineItem{id: n.id, text: "Compacted"})
	case n.readable && s.title == "" && s.parent != nil:
		s.title = l.load(n.id).preview()
	}
	if label := l.session.Label(n.id); label != "" && n.kind != promptNode && n.kind != compactionNode {
		s.outline = append(s.outline, outlineItem{id: n.id, text: "Label: " + format.Preview(l.redact.text(label), previewWidth)})
	}
}

// next returns the child to show after s: the active one, or the latest.
func (s *segment) next() *segment {
	if i := slices.IndexFunc(s.children, func(child *segment) bool { return child.active }); i >= 0 {
		return s.children[i]
	}
	return s.children[len(s.children)-1]
}

func (s *segment) name() string { return cmp.Or(s.title, "(no messages)") }

// title returns the session's name, or else its first prompt that is more
// than a slash command.
func (l *layout) title() string {
	if name := format.Preview(l.redact.text(l.session.Name()), 2*previewWidth); name != "" {
		return name
	}
	for _, s := range l.segments {
		if i := slices.IndexFunc(s.outline, func(s outlineItem) bool { return s.prompt > 0 && !isCommand(s.text) }); i >= 0 {
			return s.outline[i].text
		}
	}
	return "Session"
}

func isCommand(prompt string) bool { return prompt[0] == '/' && !strings.Contains(prompt, " ") }

// branches counts the leaves of the tree.
func (l *layout) branches() (n int) {
	for _, s := range l.segments {
		if len(s.children) == 0 {
			n++
		}
	}
	return n
}

type total struct{ name, value, detail string }

func (l *layout) totals() []total {
	s := l.stats
	t := s.Tokens
	totals := []total{
		{"Prompts", format.Count(s.UserMessages), ""},
		{"Replies", format.Count(s.AssistantMessages), ""},
		{"Tool calls", format.Count(s.ToolCalls), ""},
		{"Tokens", format.Rounded(t.Total), format.Count(t.Input) + " in, " + format.Count(t.Output) + " out, " +
			format.Count(t.CacheRead) + " read from cache, " + format.Count(t.CacheWrite) + " written to it"},
	}
	if hits := float64(t.CacheRead) / float64(t.Input+t.CacheRead+t.CacheWrite); hits > 0 {
		totals = append(totals, total{"Cache hits", fmt.Sprintf("%.0f%%", 100*hits), ""})
	}
	totals = append(totals, total{"Cost", format.TotalCost(s.Cost, s.UnpricedReplies), ""})
	return append(totals, total{"Duration", format.Duration(l.last.Sub(l.first)), ""})
}
