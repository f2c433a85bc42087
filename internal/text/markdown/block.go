package markdown

import (
	"bytes"
	"slices"
	"strings"
)

// Parse returns the Document that text describes.
func Parse(text string) *Node { return new(parser).parse(text) }

// ParseMessage is [Parse] for text that may not have been meant as Markdown.
// A line such as "[error]: timeout" defines a link, and so would vanish; if no
// link uses some definition, all definitions and references stay as text.
func ParseMessage(text string) *Node {
	var first parser
	document := first.parse(text)
	if len(first.references.used) == first.references.defined {
		return document
	}
	second := parser{references: references{disabled: true}}
	return second.parse(text)
}

func (p *parser) parse(text string) *Node {
	document := &Node{Kind: Document}
	p.open = []*block{{Node: document}}
	p.blankIn = -1
	p.references.budget = 16*len(text) + 1<<16
	if strings.Contains(text, "\r") {
		text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	}
	for source := range strings.Lines(strings.ReplaceAll(text, "\x00", "\ufffd")) {
		p.addLine(newLine(strings.TrimSuffix(source, "\n"), 0))
		p.lineIndex++
	}
	p.closeFrom(1)
	p.parseInlines(document)
	return document
}

// A parser finds the blocks, one line at a time. Inlines are parsed at the end, when every link reference is
// known. Until then their source is in Node.Text.
type parser struct {
	open       []*block // the document, then each one's last child
	lineIndex  int      // of the current line
	matched    int      // how many of open the current line continues
	blankIn    int      // the innermost quote or document in which the last line was blank, or -1
	references references
}

// block is a node that later lines can still add to.
type block struct {
	*Node
	lines   []byte
	indent  int     // of an item's content, or of a fence
	mark    byte    // a list's bullet or delimiter
	fence   string  // empty for indented code
	columns []Align // of a table
}

func (p *parser) innermost() *block { return p.open[len(p.open)-1] }

// addLine finds out how many of the open blocks the line continues, and adds what is left of it to the tree.
func (p *parser) addLine(l line) {
	quote := 0
	p.matched = 1
	for _, b := range p.open[1:] {
		continues := b.takePrefix(&l)
		if !continues {
			break
		}
		if b.Kind == Quote {
			quote = p.matched
		}
		p.matched++
	}
	last := p.open[p.matched-1]
	if !l.blank() || last.fence != "" {
		quote = -1
	}
	if last.Kind == CodeBlock {
		p.addCode(l)
	} else {
		p.addContent(l)
	}
	p.blankIn = quote
}

// takePrefix reports whether l continues b, and consumes the marker or indentation that makes it so.
func (b *block) takePrefix(l *line) bool {
	switch b.Kind {
	case Quote:
		return l.skipQuoteMarker()
	case Paragraph, Table:
		return !l.blank()
	case Item:
		if l.blank() && len(b.Children) == 0 {
			return false
		}
	case CodeBlock:
		if b.fence != "" {
			return true
		}
	}
	if !l.blank() && l.indent < b.indent {
		return false
	}
	l.unindent(b.indent)
	return true
}

func (p *parser) addCode(l line) {
	code := p.innermost()
	if code.fence != "" {
		n := runLength(l.text, code.fence[0])
		if l.indent < 4 && n >= len(code.fence) && trim(l.text[n:]) == "" {
			p.closeFrom(len(p.open) - 1)
			return
		}
		l.unindent(code.indent)
	}
	code.lines = l.appendTo(code.lines)
}

// addContent adds a line that is not code. It may open any number of containers, and then one leaf block.
func (p *parser) addContent(l line) {
	for !l.blank() && l.indent < 4 {
		if p.startLeaf(l) {
			return
		}
		if !p.startContainer(&l) {
			break
		}
	}
	switch tip := p.innermost(); {
	case l.blank():
		p.closeFrom(p.matched)
	case tip.Kind == Paragraph:
		tip.lines = l.appendTo(tip.lines)
	case l.indent >= 4:
		l.unindent(4)
		p.start(&block{Node: &Node{Kind: CodeBlock}, indent: 4, lines: l.appendTo(nil)})
	case tip.Kind == Table && p.matched == len(p.open):
		tip.addRow(l.text)
	default:
		p.start(&block{Node: &Node{Kind: Paragraph}, lines: l.appendTo(nil)})
	}
}

// startLeaf reports whether l is a heading, a rule, or the start of a fence
// or table, and adds it if so.
func (p *parser) startLeaf(l line) bool {
	if last := p.open[p.matched-1]; last.Kind == Paragraph {
		if p.startUnderlined(last, l.text) {
			return true
		}
		if p.startTable(last, l.text) {
			return true
		}
	}
	if fence, language := parseFence(l.text); fence != "" {
		p.start(&block{Node: &Node{Kind: CodeBlock, Language: language}, fence: fence, indent: l.indent})
		return true
	}
	if level, title := parseHeading(l.text); level > 0 {
		p.start(&block{Node: &Node{Kind: Heading, Level: level, Text: title}})
	} else if isRule(l.text) {
		p.start(&block{Node: &Node{Kind: Rule}})
	} else {
		return false
	}
	p.closeFrom(len(p.open) - 1)
	return true
}

// startUnderlined turns paragraph into a heading if text underlines it.
func (p *parser) startUnderlined(paragraph *block, text string) bool {
	level := underlineLevel(text)
	if level == 0 {
		return false
	}
	title := p.references.define(string(paragraph.lines))
	paragraph.lines = nil
	if title == "" {
		return false
	}
	*paragraph.Node = Node{Kind: Heading, Level: level, Text: title, Line: paragraph.Line}
	p.closeFrom(len(p.open) - 1)
	return true
}

// startTable starts a table if text is a delimiter row that fits the last line of paragraph, its header.
func (p *parser) startTable(paragraph *block, text string) bool {
	columns := parseDelimiterRow(text)
	if columns == nil {
		return false
	}
	start := bytes.LastIndexByte(bytes.TrimSuffix(paragraph.lines, []byte("\n")), '\n') + 1
	header := string(paragraph.lines[start:])
	if len(splitRow(header, len(columns)+1)) != len(columns) {
		return false
	}
	paragraph.lines = paragraph.lines[:start]
	p.start(&block{Node: &Node{Kind: Table}, columns: columns})
	p.innermost().addRow(header)
	p.innermost().Line-- // it starts at its header
	return true
}

// startContainer opens the quote or list item that l begins, if any.
func (p *parser) startContainer(l *line) bool {
	if p.matched >= maxBlockDepth {
		return false
	}
	if l.skipQuoteMarker() {
		p.start(&block{Node: &Node{Kind: Quote}})
		return true
	}
	marker, ok := parseListMarker(l.text)
	if !ok {
		return false
	}
	// Only a list that starts at 1, with some text, can interrupt a paragraph.
	last := p.open[p.matched-1]
	startsLate := marker.ordered() && marker.number != 1
	if last.Kind == Paragraph && (startsLate || trim(l.text[marker.size:]) == "") {
		return false
	}
	if last.mark != marker.mark {
		list := &Node{Kind: List, Ordered: marker.ordered(), Start: marker.number, Tight: true}
		p.start(&block{Node: list, mark: marker.mark})
	}
	indent := l.indent + marker.size
	l.skip(marker.size)
	gap := l.indent
	if l.blank() || gap > 4 {
		gap = 1
	}
	l.unindent(gap)
	p.start(&block{Node: &Node{Kind: Item}, indent: indent + gap})
	return true
}

// start opens b in the innermost matched block that can contain it.
func (p *parser) start(b *block) {
	at := p.matched - 1
	for !canContain(p.open[at].Kind, b.Kind) {
		at--
	}
	parent := p.open[at]
	if p.blankIn >= 0 && p.blankIn < at && len(parent.Children) > 0 {
		switch parent.Kind {
		case List:
			parent.Tight = false
		case Item:
			p.open[at-1].Tight = false
		}
	}
	p.closeFrom(at + 1)
	b.Line = p.lineIndex
	parent.add(b.Node)
	p.open = append(p.open, b)
	p.matched = len(p.open)
}

func canContain(parent, child Kind) bool {
	return parent == Document || parent == Quote || parent == Item || parent == List && child == Item
}

// closeFrom finishes the open blocks at depth and below.
func (p *parser) closeFrom(depth int) {
	for len(p.open) > depth {
		b := p.innermost()
		p.open = p.open[:len(p.open)-1]
		switch {
		case b.Kind == Paragraph:
			b.Text = p.references.define(string(b.lines))
			if b.Text == "" {
				parent := p.innermost()
				parent.Children = slices.Delete(parent.Children, len(parent.Children)-1, len(parent.Children))
			}
		case b.Kind == CodeBlock && b.fence != "":
			b.Text = string(b.lines)
		case b.Kind == CodeBlock:
			end := len(bytes.TrimRight(b.lines, " \t\n"))
			b.Text = string(b.lines[:end+bytes.IndexByte(b.lines[end:], '\n')+1])
		case b.Kind == Item:
			takeCheckbox(b.Node)
		}
	}
}

// takeCheckbox turns an item that starts with "[ ]" or "[x]" into a task.
func takeCheckbox(item *Node) {
	if len(item.Children) == 0 || item.Children[0].Kind != Paragraph {
		return
	}
	first := item.Children[0]
	box, rest, _ := strings.Cut(first.Text, "] ")
	if box == "[ " || box == "[x" || box == "[X" {
		item.Checkbox = strings.ToLower(box) + "] "
		first.Text = trim(rest)
	}
}

func (p *parser) parseInlines(n *Node) {
	if n.Kind == Paragraph || n.Kind == Heading || n.Kind == Cell {
		n.Children = parseInlines(n.Text, &p.references)
		n.Text = ""
		return
	}
	for _, child := range n.Children {
		p.parseInlines(child)
	}
}

// parseDelimiterRow reads a row such as "| --- | :-: |", or returns nil.
func parseDelimiterRow(text string) []Align {
	if strings.Trim(text, "|:- \t") != "" || !strings.Contains(text, "|") || strings.HasPrefix(text, "- ") {
		return nil
	}
	var columns []Align
	for _, cell := range splitRow(text, maxColumns+1) {
		cell, left := strings.CutPrefix(cell, ":")
		cell, right := strings.CutSuffix(cell, ":")
		if cell == "" || runLength(cell, '-') < len(cell) || len(columns) == maxColumns {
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

// addRow pads a short row. GitHub drops the extra cells of a long one; here
// they stay in the last cell, because a transcript must lose no text.
func (table *block) addRow(text string) {
	cells := splitRow(text, len(table.columns))
	row := table.add(&Node{Kind: Row})
	for i, align := range table.columns {
		cell := row.add(&Node{Kind: Cell, Align: align})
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
