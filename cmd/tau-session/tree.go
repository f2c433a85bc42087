package main

import (
	"fmt"
	"strings"

	"tau/internal/changes"
	"tau/internal/text/format"
	"tau/internal/text/rawentry"
	"tau/jsonl/session"
	"tau/loop"
)

// A treeRow is what is shown of an entry. As JSON the tree is flat, with
// parent ids, because JSON readers give up on deep nesting.
type treeRow struct {
	ID        string  `json:"id"`
	ParentID  *string `json:"parentId"`
	Type      string  `json:"type"`
	Role      string  `json:"role,omitempty"`
	Timestamp string  `json:"timestamp"`
	Preview   string  `json:"preview"`
	Label     string  `json:"label,omitempty"`
	Depth     int     `json:"depth"`
	Active    bool    `json:"active"`
	Tip       bool    `json:"tip"`

	kind   string
	colour style
}

// tree draws a session's branches, an entry a line.
func (p *printer) tree(s *session.Session) error {
	var guides guides
	var raw []byte
	tip := s.Leaf()
	log := lazyLog(s)
	for n := range s.Tree() {
		raw = s.AppendEntryJSON(raw[:0], n.ID)
		e := rawentry.Read(raw)
		row := treeRow{ID: n.ID, Preview: previewContent(&e), Label: s.Label(n.ID), Depth: n.Depth, Active: n.Active, Tip: n.ID == tip}
		row.kind, row.colour = kindName(session.Type(e.Type), loop.Role(e.Role))
		includedLater := false
		if row.Preview == "" {
			includedLater = row.describe(s.Entry(n.ID), log)
		}
		row.Preview = format.OneLine(row.Preview)
		switch {
		case p.json:
			row.Type = string(e.Type)
			row.Role = string(e.Role)
			row.Timestamp = string(e.Timestamp)
			if n.ParentID != "" {
				row.ParentID = new(n.ParentID)
			}
			p.record(row)
		case includedLater && n.First && n.Last && !row.Tip && row.Label == "": // the line would say nothing new
		default:
			p.treeLine(guides.next(n), &row)
		}
		if p.outErr != nil {
			break
		}
	}
	return nil
}

// describe fills in a row from its decoded entry, which may be nil. It reports
// whether the entry is a call's changes, which the line of a later call includes.
func (r *treeRow) describe(e *session.Entry, log func() *changes.Log) (includedLater bool) {
	if e == nil {
		return false
	}
	text := describe(e)
	if isRecord(e) {
		text, includedLater = log().TurnLine(e.ID)
	}
	r.Preview = fmt.Sprintf("%.*s", previewBytes, text)
	r.kind, r.colour = entryKind(e)
	return includedLater
}

func (p *printer) treeLine(guide string, r *treeRow) {
	const kindWidth, leastPreview = 10, 20
	id := format.OneLine(r.ID)
	var gap, label, tip string
	if r.Label != "" {
		label = " [" + format.OneLine(r.Label) + "]"
	}
	if r.Tip {
		tip = " ← active"
	}
	room := p.width - columns(guide+id+label+tip) - max(len(r.kind), kindWidth) - 2
	preview := truncate(r.Preview, max(room, leastPreview))
	if preview != "" {
		gap = padding(r.kind, max(len(r.kind), kindWidth)+1)
	}
	if !r.Active {
		preview = p.paint(dim, preview)
	}
	p.write(p.paint(dim, guide), p.paint(yellow, id), " ", p.paint(r.colour, r.kind), gap)
	p.line(preview, p.paint(magenta, label), p.paint(bold, tip))
}

// guides are the lines to the left of a tree. Only a branch point adds one, so an unbranched conversation is not indented.
type guides []fork

// A fork is a branch that the walk is in.
type fork struct {
	depth int
	last  bool
}

// next moves on to a node and returns its guide.
func (g *guides) next(n session.Node) string {
	const shown = 12 // the innermost; more would make deep trees quadratic
	for len(*g) > 0 && (*g)[len(*g)-1].depth >= n.Depth {
		*g = (*g)[:len(*g)-1]
	}
	if !n.First || !n.Last {
		*g = append(*g, fork{n.Depth, n.Last})
	}
	var guide strings.Builder
	hidden := max(0, len(*g)-shown)
	if hidden > 0 {
		fmt.Fprintf(&guide, "+%d ", hidden)
	}
	for _, f := range (*g)[hidden:] {
		starts := f.depth == n.Depth
		switch {
		case starts && f.last:
			guide.WriteString("└─ ")
		case starts:
			guide.WriteString("├─ ")
		case f.last:
			guide.WriteString("   ")
		default:
			guide.WriteString("│  ")
		}
	}
	return guide.String()
}
