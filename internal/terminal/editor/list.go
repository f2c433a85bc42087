package editor

import (
	"slices"
	"strings"

	"tau/internal/terminal/screen"
)

// An Item is one choice. Its Label and Detail are shown and searched.
type Item struct {
	Label, Detail string
	Value         string
	Preview       string // shown under a dialog's items while this one is selected
	Style         screen.Style
}

// A List is items with one selected.
type List struct {
	Items    []Item
	Selected int
	top      int // the first item shown
}

// NewList returns a list in which the item whose Value is current is selected, or else the first.
func NewList(items []Item, current string) *List {
	index := slices.IndexFunc(items, func(item Item) bool { return item.Value == current })
	return &List{Items: items, Selected: max(index, 0)}
}

const pageSize = 10

// Handle moves the selection, and reports whether key is one that does.
func (l *List) Handle(key Key) bool {
	count := max(len(l.Items), 1)
	switch key.Name {
	case "up", "ctrl+p", "shift+tab":
		l.Selected = (l.Selected + count - 1) % count
	case "down", "ctrl+n":
		l.Selected = (l.Selected + 1) % count
	case "pageup":
		l.Selected = max(l.Selected-pageSize, 0)
	case "pagedown":
		l.Selected = min(l.Selected+pageSize, count-1)
	default:
		return false
	}
	return true
}

// Current returns the selected item, if there is one.
func (l *List) Current() (Item, bool) {
	if len(l.Items) == 0 {
		return Item{}, false
	}
	return l.Items[l.Selected], true
}

// Rows returns at most height items around the selection, details in a column.
func (l *List) Rows(width, height int) (rows []screen.Line) {
	// Scroll no further than it takes to show the selection and fill the height.
	l.top = min(l.top, l.Selected, len(l.Items)-height)
	l.top = max(l.top, l.Selected-height+1, 0)
	shown := l.Items[l.top:min(l.top+height, len(l.Items))]
	var labels, details int // the widths of the two columns
	for _, item := range shown {
		labels = max(labels, screen.Text(0, item.Label).Width())
		details = max(details, screen.Text(0, item.Detail).Width()+2)
	}
	details = min(details, width/2)
	labels = max(min(labels, width-2-details), 1)
	for i, item := range shown {
		row := screen.Text(screen.Plain, "  ")
		style := item.Style
		if l.top+i == l.Selected {
			row = screen.Text(screen.Cyan, "→ ")
			style = screen.Cyan | screen.Bold
		}
		row = append(row, screen.Text(style, item.Label).Truncate(labels)...)
		if item.Detail != "" {
			row = row.Add(screen.Dim, strings.Repeat(" ", labels+4-row.Width())+item.Detail)
		}
		rows = append(rows, row)
	}
	return rows
}

// Filter is [FilterByWords]. If that finds nothing, it returns the items whose label has the letters of query in
// order.
func Filter(items []Item, query string) []Item {
	if matches := FilterByWords(items, query); len(matches) > 0 {
		return matches
	}
	letters := strings.ToLower(strings.TrimSpace(query))
	lacksLetters := func(item Item) bool { return !hasLetters(strings.ToLower(item.Label), letters) }
	return slices.DeleteFunc(slices.Clone(items), lacksLetters)
}

// FilterByWords returns the items that contain every word of query, ignoring case. The best come first: a label that
// equals the query, one that starts with it, one that has the words, and then items that match only together with
// their detail.
func FilterByWords(items []Item, query string) []Item {
	query = strings.ToLower(strings.TrimSpace(query))
	words := strings.Fields(query)
	var exact, prefixed, labelled, detailed []Item
	for _, item := range items {
		label := strings.ToLower(item.Label)
		switch {
		case label == query:
			exact = append(exact, item)
		case strings.HasPrefix(label, query):
			prefixed = append(prefixed, item)
		case hasWords(label, words):
			labelled = append(labelled, item)
		case hasWords(label+" "+strings.ToLower(item.Detail), words):
			detailed = append(detailed, item)
		}
	}
	return slices.Concat(exact, prefixed, labelled, detailed)
}

func hasWords(text string, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// hasLetters reports whether letters is a subsequence of text.
func hasLetters(text, letters string) bool {
	for _, letter := range letters {
		_, rest, found := strings.Cut(text, string(letter))
		if !found {
			return false
		}
		text = rest
	}
	return true
}
