package terminal

import (
	"cmp"

	"tau/internal/protocol"
	"tau/internal/terminal/editor"
	"tau/internal/terminal/render"
	"tau/internal/terminal/screen"
	"tau/internal/text/ansi"
	"tau/internal/text/rawjson"
	"tau/jsonl/session"
	"tau/loop"
)

// maxTreeIndent keeps the text of deeply forked entries in the window.
const maxTreeIndent = 10

// A tree is the session's entries that a user can move to. Other entries are left out,
// and their children are attached to the nearest ancestor that is listed.
type tree struct {
	root   treeNode
	leaf   *treeNode
	labels map[string]string // by the entry's id
}

type treeNode struct {
	item     editor.Item
	parent   *treeNode
	children []*treeNode
	active   bool // it is the leaf or one of its ancestors
}

// newTree relies on a parent coming before its children in the list.
func newTree(list protocol.Entries) *tree {
	t := &tree{labels: map[string]string{}}
	nearest := map[string]*treeNode{} // an entry itself if it is listed, else its nearest ancestor that is
	calls := map[string]string{}
	for _, entry := range list.Entries {
		kind := session.Type(rawjson.StringAt(entry, "type"))
		id := rawjson.StringAt(entry, "id")
		var message loop.Message
		switch kind {
		case session.TypeLabel:
			t.labels[rawjson.StringAt(entry, "targetId")] = rawjson.StringAt(entry, "label")
		case session.TypeMessage:
			message.UnmarshalJSON(rawjson.Get(entry, "message")) // one that cannot be read is left out of the tree
		}
		parent := cmp.Or(nearest[rawjson.StringAt(entry, "parentId")], &t.root)
		node := &treeNode{item: editor.Item{Label: describe(kind, &message, calls), Value: id}, parent: parent}
		if node.item.Label == "" {
			nearest[id] = parent
			continue
		}
		if message.Role == loop.RoleUser {
			node.item.Style = screen.Bold
		}
		nearest[id] = node
		parent.children = append(parent.children, node)
	}
	t.leaf = &t.root
	if list.LeafID != nil {
		t.leaf = cmp.Or(nearest[*list.LeafID], &t.root)
	}
	t.leaf.item.Detail = "← here"
	for node := t.leaf; node != nil; node = node.parent {
		node.active = true
	}
	return t
}

// describe returns the tree's label for an entry, or "" to leave it out. It records the title of each
// tool call in calls, by id, and uses it to label the call's result.
func describe(kind session.Type, m *loop.Message, calls map[string]string) string {
	switch {
	case kind == session.TypeCompaction:
		return "compaction"
	case kind == session.TypeBranchSummary:
		return "summary of another branch"
	case m.Role == loop.RoleUser:
		return "you: " + render.Summary(render.Content(m.Content))
	case m.Role == loop.RoleBashExecution:
		return "you: !" + render.Summary(m.Command)
	case m.Role == loop.RoleToolResult:
		return "tool: " + cmp.Or(calls[m.ToolCallID], m.ToolName)
	case m.Role == loop.RoleAssistant:
		for _, block := range m.Content {
			if block.Type == loop.BlockToolCall {
				calls[block.ID] = (&render.Call{Name: block.Name, Arguments: block.Arguments}).Title()
			}
		}
		if text := render.Summary(m.Text()); text != "" {
			return "tau: " + text
		}
	}
	return ""
}

// appendRows lists the entries below parent, depth first, each after indent. Only a fork is indented further, so a
// long conversation stays at the margin. Entries that are not on the active branch are dim.
func (t *tree) appendRows(items []editor.Item, parent *treeNode, indent string) []editor.Item {
	for i, node := range parent.children {
		own, below := "├ ", "│ "
		switch {
		case len(parent.children) == 1 || ansi.Width(indent) >= 2*maxTreeIndent:
			own, below = "", ""
		case i == len(parent.children)-1:
			own, below = "└ ", "  "
		}
		item := node.item
		if label := t.labels[item.Value]; label != "" {
			own += "[" + label + "] "
		}
		item.Label = indent + own + item.Label
		if !node.active {
			item.Style = screen.Dim
		}
		items = t.appendRows(append(items, item), node, indent+below)
	}
	return items
}

// showTree opens the tree at the selected entry, or else at the current one.
func (s *sessionCommands) showTree(selected string) {
	fetch(s.ui, protocol.GetEntries{}, func(list protocol.Entries) {
		t := newTree(list)
		if len(t.root.children) == 0 {
			s.transcript.note("This session is still empty.")
			return
		}
		d := s.dialogs.pick("Go to", t.appendRows(nil, &t.root, ""), cmp.Or(selected, t.leaf.item.Value), s.goTo)
		d.help = "Tab labels"
		d.actions = map[string]func(string){"tab": func(id string) { s.label(id, t.labels[id]) }}
	})
}

func (s *sessionCommands) label(id, old string) {
	back := func() { s.showTree(id) }
	d := s.dialogs.askText("Label", old, func(label string) {
		s.call(protocol.SetLabel{EntryID: id, Label: label}, s.onSuccess(back))
	})
	d.cancel = back
}

// goTo asks whether to restore the files and whether to summarize, and then moves to an entry.
func (s *sessionCommands) goTo(entryID string) {
	s.offerFiles(entryID, func(files fileChoice) {
		s.askAboutSummary(protocol.NavigateTree{EntryID: entryID, RestoreFiles: files.restore, Force: files.force})
	})
}

// askAboutSummary is the next step after choosing where to go in the tree.
func (s *sessionCommands) askAboutSummary(command protocol.NavigateTree) {
	const (
		plain   = "Just go"
		summary = "Bring a summary of it"
		focused = "Bring a summary, with a focus"
	)
	withFocus := func(focus string) {
		command.CustomInstructions = focus
		s.navigate(command)
	}
	answer := func(choice string) {
		command.Summarize = choice != plain
		if choice == focused {
			s.dialogs.askText("Focus on", "", withFocus)
			return
		}
		withFocus("")
	}
	s.dialogs.pick("The branch you leave is kept", choices(plain, summary, focused), "", answer)
}

// navigate moves in the tree, and shows the branch that it arrives on.
func (s *sessionCommands) navigate(command protocol.NavigateTree) {
	move(s, command, func(arrived protocol.Navigated) {
		if arrived.Cancelled {
			s.transcript.note("Cancelled.")
			return
		}
		s.input.prepend(arrived.EditorText)
		s.showMove("Moved in the tree")
		s.reportRestored(arrived.Files, " · /tree takes this back")
	})
}
