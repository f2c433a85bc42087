package tui

import (
	"cmp"
	"slices"

	"tau/internal/text/ansi"
	"tau/internal/tui/editor"
	"tau/internal/tui/render"
	"tau/internal/tui/screen"
	"tau/loop"
)

// entries is the data of get_entries. A parent always comes before its children.
type entries struct {
	Entries []entry
	LeafID  string
}

type entry struct {
	Type, ID, ParentID string
	Message            loop.Message
	TargetID, Label    string
}

// maxTreeIndent keeps the text of deeply forked entries in the window.
const maxTreeIndent = 10

// A tree is the entries worth going to. The children of the others hang from
// their nearest ancestor that is.
type tree struct {
	items    map[string]editor.Item
	children map[string][]string // "" has the roots
	parent   map[string]string
	labels   map[string]string
	leaf     string
}

func newTree(list entries) *tree {
	t := &tree{items: map[string]editor.Item{}, children: map[string][]string{}, parent: map[string]string{}, labels: map[string]string{}}
	nearest, calls := map[string]string{}, map[string]string{}
	for _, e := range list.Entries {
		if e.Type == "label" {
			t.labels[e.TargetID] = e.Label
		}
		parent := nearest[e.ParentID]
		nearest[e.ID] = parent
		if text := describe(e, calls); text != "" {
			nearest[e.ID], t.parent[e.ID] = e.ID, parent
			t.children[parent] = append(t.children[parent], e.ID)
			item := editor.Item{Label: text, Value: e.ID}
			if e.Message.Role == loop.RoleUser {
				item.Style = screen.Bold
			}
			t.items[e.ID] = item
		}
	}
	t.leaf = nearest[list.LeafID]
	return t
}

// describe returns a line for e, or "" to leave it out. It notes the titles of
// tool calls in calls, to describe their results by.
func describe(e entry, calls map[string]string) string {
	m := &e.Message
	switch {
	case e.Type == "compaction":
		return "compaction"
	case e.Type == "branch_summary":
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

// rows lists the tree depth first. Only a fork indents, so a long conversation
// stays at the margin; what is off the active branch is dim.
func (t *tree) rows() (items []editor.Item) {
	active := map[string]bool{}
	for id := t.leaf; id != ""; id = t.parent[id] {
		active[id] = true
	}
	type place struct{ id, first, rest string }
	for stack := []place{{}}; len(stack) > 0; {
		at := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if item, ok := t.items[at.id]; ok {
			if label := t.labels[at.id]; label != "" {
				item.Label = "[" + label + "] " + item.Label
			}
			if item.Label = at.first + item.Label; !active[at.id] {
				item.Style = screen.Dim
			}
			if at.id == t.leaf {
				item.Detail = "← here"
			}
			items = append(items, item)
		}
		children := t.children[at.id]
		for i, id := range slices.Backward(children) {
			switch {
			case len(children) == 1 || ansi.Width(at.rest) >= 2*maxTreeIndent:
				stack = append(stack, place{id, at.rest, at.rest})
			case i == len(children)-1:
				stack = append(stack, place{id, at.rest + "└ ", at.rest + "  "})
			default:
				stack = append(stack, place{id, at.rest + "├ ", at.rest + "│ "})
			}
		}
	}
	return items
}

// showTree opens the tree at the entry selected, or else at the leaf.
func (a *app) showTree(selected string) {
	fetchList(a, command{Type: "get_entries"}, func(list entries) {
		t := newTree(list)
		if len(t.items) == 0 {
			a.transcript.note("This session is still empty.")
			return
		}
		picker := editor.NewPicker(t.rows(), cmp.Or(selected, t.leaf))
		a.openDialog(&dialog{
			title: "Go to", help: "Tab labels", picker: picker, answer: a.navigate,
			keys: map[string]func(){"tab": func() {
				if item, ok := picker.Current(); ok {
					a.label(item.Value, t.labels[item.Value])
				}
			}},
		})
	})
}

func (a *app) label(id, old string) {
	back := func() { a.showTree(id) }
	a.openDialog(&dialog{title: "Label", field: fieldWith(old), cancel: back, answer: func(label string) {
		ask(a, command{Type: "set_label", EntryID: id, Label: &label}, func(none) { back() })
	}})
}

func (a *app) navigate(id string) {
	const plain, summary, focused = "Just go", "Bring a summary of it", "Bring a summary, with a focus"
	move := func(summarize bool, focus string) {
		a.moveTo(command{Type: "navigate_tree", EntryID: id, Summarize: summarize, CustomInstructions: focus}, "Moved in the tree", nil)
	}
	a.pick("The branch you leave is kept", choices(plain, summary, focused), plain, func(choice string) {
		if choice == focused {
			a.openDialog(&dialog{title: "Focus on", field: fieldWith(""), answer: func(focus string) { move(true, focus) }})
		} else {
			move(choice == summary, "")
		}
	})
}
