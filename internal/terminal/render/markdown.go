package render

import (
	"fmt"
	"slices"
	"strings"

	"tau/internal/terminal/screen"
	"tau/internal/text/ansi"
	"tau/internal/text/highlight"
	"tau/internal/text/markdown"
)

// Markdown returns text with its prose wrapped to width. Code is neither wrapped
// nor indented, so that it can be copied.
func Markdown(text string, width int) []screen.Line {
	return blocks(parse(text), false, screen.Plain, width)
}

// parse returns the blocks of text.
func parse(text string) []*markdown.Node { return markdown.ParseMessage(ansi.Strip(text)).Children }

func blocks(nodes []*markdown.Node, tight bool, style screen.Style, width int) (lines []screen.Line) {
	for i, node := range nodes {
		if i > 0 && !tight {
			lines = append(lines, nil)
		}
		lines = append(lines, block(node, style, max(width, 8))...)
	}
	return lines
}

// block draws one block of Markdown. Code is left unwrapped, and everything else fits in width.
func block(node *markdown.Node, style screen.Style, width int) []screen.Line {
	switch node.Kind {
	case markdown.Heading:
		style |= screen.Bold
		if node.Level <= 2 {
			style = style.With(screen.Cyan)
		}
	case markdown.Quote:
		bar := screen.Text(screen.Dim, "│ ")
		return screen.Indent(blocks(node.Children, false, style|screen.Italic, width-2), bar, bar)
	case markdown.List:
		return list(node, style, width)
	case markdown.CodeBlock:
		return slices.Concat(
			[]screen.Line{screen.Text(screen.Dim, "```"+node.Language)},
			code(node.Language, node.Text, style&screen.Dim),
			[]screen.Line{screen.Text(screen.Dim, "```")})
	case markdown.Rule:
		return []screen.Line{screen.Text(screen.Dim, strings.Repeat("─", min(width, 40)))}
	case markdown.Table:
		return table(node, style, width)
	}
	return prose(node, style, width)
}

// list draws each item after its bullet or number, with a hanging indent.
func list(node *markdown.Node, style screen.Style, width int) (lines []screen.Line) {
	for i, item := range node.Children {
		marker := "• "
		if node.Ordered {
			marker = fmt.Sprintf("%d. ", node.Start+i)
		}
		marker += item.Checkbox
		if i > 0 && !node.Tight {
			lines = append(lines, nil)
		}
		indent := ansi.Width(marker)
		content := blocks(item.Children, node.Tight, style, width-indent)
		if len(content) == 0 {
			content = []screen.Line{nil}
		}
		mark := screen.Text(style.With(screen.Cyan), marker)
		lines = append(lines, screen.Indent(content, mark, spaces(indent))...)
	}
	return lines
}

func prose(node *markdown.Node, style screen.Style, width int) (rows []screen.Line) {
	for _, line := range inlines([]screen.Line{nil}, node, style) {
		rows = append(rows, line.Wrap(width)...)
	}
	return rows
}

// inlines appends the children of parent to the last of lines. Line breaks in the source are kept, as in a chat.
func inlines(lines []screen.Line, parent *markdown.Node, style screen.Style) []screen.Line {
	add := func(style screen.Style, text string) { lines[len(lines)-1] = lines[len(lines)-1].Add(style, text) }
	for _, node := range parent.Children {
		switch node.Kind {
		case markdown.Code:
			add(style.With(screen.Cyan), node.Text)
		case markdown.Emphasis:
			lines = inlines(lines, node, style|screen.Italic)
		case markdown.Strong:
			lines = inlines(lines, node, style|screen.Bold)
		case markdown.Strike:
			lines = inlines(lines, node, style|screen.Strike)
		case markdown.Link, markdown.Image:
			lines = inlines(lines, node, style|screen.Underline)
			if text := node.PlainText(); node.URL != text && node.URL != "mailto:"+text {
				add(style|screen.Dim, " ("+node.URL+")")
			}
		case markdown.SoftBreak, markdown.HardBreak:
			lines = append(lines, screen.Text(style, node.Text))
		default:
			add(style, node.Text)
		}
	}
	return lines
}

// code returns highlighted lines. The last line of text needs no line end.
func code(language, text string, base screen.Style) (lines []screen.Line) {
	var line screen.Line
	for kind, token := range highlight.Tokens(language, text) {
		for part := range strings.Lines(token) {
			part, ends := strings.CutSuffix(part, "\n")
			line = line.Add(base|tokenStyles[kind], part)
			if ends {
				lines = append(lines, line)
				line = nil
			}
		}
	}
	if line != nil {
		lines = append(lines, line)
	}
	return lines
}

// tokenStyles avoid yellow and blue, which are hard to read on light and dark backgrounds respectively.
var tokenStyles = [...]screen.Style{
	highlight.Comment:  screen.Dim,
	highlight.Keyword:  screen.Magenta,
	highlight.String:   screen.Green,
	highlight.Number:   screen.Cyan,
	highlight.Type:     screen.Cyan,
	highlight.Function: screen.Bold,
	highlight.Property: screen.Cyan,
	highlight.Inserted: screen.Green,
	highlight.Deleted:  screen.Red,
}

const (
	columnGap = 2
	minColumn = 8 // a column is not squeezed below this
)

// table draws columns, wrapping the widest to fit. If they cannot fit, each row
// becomes a list of its cells.
func table(node *markdown.Node, style screen.Style, width int) (lines []screen.Line) {
	widths, fits := columnWidths(node, width)
	if !fits && len(node.Children) > 1 {
		return tableAsList(node, style, width)
	}
	lines = tableRow(node.Children[0], style|screen.Bold, widths)
	var rules []string
	for _, width := range widths {
		rules = append(rules, strings.Repeat("─", width))
	}
	lines = append(lines, screen.Text(screen.Dim, strings.Join(rules, strings.Repeat(" ", columnGap))))
	for _, row := range node.Children[1:] {
		lines = append(lines, tableRow(row, style, widths)...)
	}
	return lines
}

// columnWidths narrows the widest columns until the table fits in width, and reports whether it can.
func columnWidths(node *markdown.Node, width int) (widths []int, fits bool) {
	widths = make([]int, len(node.Children[0].Children))
	for _, row := range node.Children {
		for i, cell := range row.Children {
			unwrapped := inlines([]screen.Line{nil}, cell, screen.Plain)[0]
			widths[i] = max(widths[i], unwrapped.Width())
		}
	}
	for limit := width; limit >= minColumn; limit-- {
		total := columnGap * (len(widths) - 1)
		for i := range widths {
			widths[i] = min(widths[i], limit)
			total += widths[i]
		}
		if total <= width {
			return widths, true
		}
	}
	return widths, false
}

// tableRow draws the cells side by side. A cell that wraps makes the whole row taller.
func tableRow(row *markdown.Node, style screen.Style, widths []int) (lines []screen.Line) {
	left := 0
	for i, cell := range row.Children {
		for j, text := range prose(cell, style, widths[i]) {
			if j == len(lines) {
				lines = append(lines, nil)
			}
			start := left
			spare := widths[i] - text.Width()
			switch cell.Align {
			case markdown.AlignRight:
				start += spare
			case markdown.AlignCenter:
				start += spare / 2
			}
			lines[j] = slices.Concat(lines[j], spaces(start-lines[j].Width()), text)
		}
		left += widths[i] + columnGap
	}
	return lines
}

// tableAsList draws each row as a list of "header: cell" lines.
func tableAsList(node *markdown.Node, style screen.Style, width int) (lines []screen.Line) {
	for i, row := range node.Children[1:] {
		if i > 0 {
			lines = append(lines, nil)
		}
		for j, cell := range row.Children {
			name := screen.Text(style|screen.Bold, node.Children[0].Children[j].PlainText()+": ")
			lines = append(lines, inlines([]screen.Line{name}, cell, style)[0].Wrap(width)...)
		}
	}
	return lines
}
