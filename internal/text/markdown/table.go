package markdown

import "strings"

// parseDelimiterRow reads a row such as "| --- | :-: |", or returns nil.
func parseDelimiterRow(text string) []Align {
	if strings.Trim(text, "|:- \t") != "" || !strings.Contains(text, "|") || strings.HasPrefix(text, "- ") {
		return nil
	}
	var columns []Align
	for _, cell := range splitRow(text, maxColumns+1) {
		cell, left := strings.CutPrefix(cell, ":")
		cell, right := strings.CutSuffix(cell, ":")
		if cell == "" || run(cell, '-') < len(cell) || len(columns) == maxColumns {
			return nil
		}
		align := AlignNone
		switch {
		case left && right:
			align = AlignCenter
		case left:
			align = AlignLeft
		case right:
			align = AlignRight
		}
		columns = append(columns, align)
	}
	return columns
}

// newTable returns nil unless header has a cell for each column.
func newTable(header string, columns []Align) *Node {
	cells := splitRow(header, len(columns)+1)
	if len(cells) != len(columns) {
		return nil
	}
	table := &Node{Kind: Table}
	row := table.add(&Node{Kind: Row})
	for i, text := range cells {
		row.add(&Node{Kind: Cell, Align: columns[i], Text: text})
	}
	return table
}

// addRow pads a short row. GitHub drops the extra cells of a long one; here
// they stay in the last cell, because a transcript must lose no text.
func addRow(table *Node, text string) {
	header := table.Children[0].Children
	cells := splitRow(text, len(header))
	row := table.add(&Node{Kind: Row})
	for i, column := range header {
		cell := row.add(&Node{Kind: Cell, Align: column.Align})
		if i < len(cells) {
			cell.Text = cells[i]
		}
	}
}

// splitRow cuts text at unescaped pipes into at most limit cells.
func splitRow(text string, limit int) []string {
	text = strings.TrimPrefix(trim(text), "|")
	if !strings.HasSuffix(text, `\|`) {
		text = strings.TrimSuffix(text, "|")
	}
	var cells []string
	start := 0
	for i := 0; i <= len(text); i++ {
		if i == len(text) || text[i] == '|' && len(cells) < limit-1 && !strings.HasSuffix(text[:i], `\`) {
			cells = append(cells, strings.ReplaceAll(trim(text[start:i]), `\|`, "|"))
			start = i + 1
		}
	}
	return cells
}
