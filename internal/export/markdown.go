package export

import (
	"bufio"
	"cmp"
	"slices"
	"strings"

	"tau/internal/text/diff"
	"tau/internal/text/format"
	"tau/internal/text/markdown"
)

// document writes the active branch as Markdown.
type document struct {
	*layout
	out       *bufio.Writer
	edits     map[string]string // the entries that changed files, with their headings once they have one
	editCount int
}

func writeMarkdown(out *bufio.Writer, l *layout) {
	d := &document{layout: l, out: out, edits: map[string]string{}}
	for _, f := range l.review.files {
		for _, id := range f.entries {
			d.edits[id] = ""
		}
	}
	facts := append(l.models, l.cwd)
	if !l.first.IsZero() {
		facts = append(facts, l.first.UTC().Format(dateLayout))
	}
	facts = slices.DeleteFunc(facts, func(fact string) bool { return fact == "" })
	d.write(heading(1, l.title()), paragraph(strings.Join(facts, " · ")))
	d.outcomeLine()
	names := wrap(markdown.Row)
	values := wrap(markdown.Row)
	for _, t := range l.totals() {
		names.Children = append(names.Children, wrap(markdown.Cell, words(t.name)))
		values.Children = append(values.Children, wrap(markdown.Cell, words(t.value)))
	}
	d.write(wrap(markdown.Table, names, values))
	if n := l.branches(); n > 1 {
		d.write(paragraph("This is one of " + format.Count(n) + " branches. The totals are for them all."))
	}
	d.changedFiles()
	var branch segment
	for _, s := range l.segments {
		if s.active {
			branch.ids = append(branch.ids, s.ids...)
		}
	}
	for it := range l.items(&branch) {
		d.entry(it)
	}
	d.netDiffs()
	d.write(paragraph(l.damageNotice()))
}

func words(s string) *markdown.Node { return &markdown.Node{Kind: markdown.Text, Text: s} }

func wrap(kind markdown.Kind, children ...*markdown.Node) *markdown.Node {
	return &markdown.Node{Kind: kind, Children: children}
}

func paragraph(text string) *markdown.Node { return wrap(markdown.Paragraph, words(text)) }

func strong(text string) *markdown.Node { return wrap(markdown.Strong, words(text)) }

func codeSpan(text string) *markdown.Node { return &markdown.Node{Kind: markdown.Code, Text: text} }

func heading(level int, title string) *markdown.Node {
	return &markdown.Node{Kind: markdown.Heading, Level: level, Children: []*markdown.Node{words(title)}}
}

func codeBlock(language, code string) *markdown.Node {
	language = language[strings.LastIndexAny(language, "./")+1:]
	return &markdown.Node{Kind: markdown.CodeBlock, Language: language, Text: strings.TrimSuffix(newlines(code), "\n") + "\n"}
}

// write formats blocks. Text that is already Markdown is parsed and formatted again,
// so that its HTML stays text and an unclosed fence ends with its message.
func (d *document) write(blocks ...*markdown.Node) {
	for _, block := range blocks {
		if source := markdown.Format(block, allowURL); source != "" {
			d.out.WriteString(source)
			d.out.WriteString("\n\n")
		}
	}
}

func (d *document) entry(it *item) {
	if pause := d.pauses[it.id]; pause > 0 {
		d.write(paragraph(format.Duration(pause) + " later, " + it.time.UTC().Format(dateLayout)))
	}
	if name := it.speaker(); name != "" && !it.sameSpeaker {
		d.write(heading(2, strings.TrimSuffix(name+" ("+it.Model+")", " ()")))
	}
	if it.id == d.outcome.answerID {
		d.write(heading(3, lastAnswerHeading))
	}
	d.write(d.markEdit(it.id))
	d.write(d.blocks(d.partsOf(it), false)...)
	d.write(paragraph(labelled("Label: ", it.label)))
}

// blocks turns parts into Markdown. If they show an edit that was not applied, its diff gets no colours.
func (d *document) blocks(parts []part, unapplied bool) (blocks []*markdown.Node) {
	for _, part := range parts {
		var block *markdown.Node
		switch part.kind {
		case partProse, partLines:
			block = markdown.ParseMessage(plain(part.text))
		case partTyped:
			block = typed(plain(part.text))
		case partCode, partOutput:
			block = codeBlock(part.language, part.text)
		case partDiff:
			block = codeBlock("diff", diffText(part.lines))
			if unapplied {
				block.Language = "text"
			}
		case partImage: // its data would bury the text, and few viewers show it
			block = paragraph("(An image, " + part.language + ")")
		case partNote, partLink, partFailure:
			block = paragraph(part.title + " " + newlines(part.text))
		case partCard:
			block = wrap(markdown.Document, d.markEdit(part.card.id), cardTitle(part.card))
			block.Children = append(block.Children, d.blocks(part.card.parts, part.card.unapplied)...)
		case partAside:
			block = wrap(markdown.Quote, wrap(markdown.Paragraph, strong(part.title)))
			block.Children = append(block.Children, d.blocks(part.parts, false)...)
		}
		blocks = append(blocks, block)
	}
	return blocks
}

// typed fences a text, unless it reads the same as source and when rendered.
func typed(text string) *markdown.Node {
	const maxUnfencedBytes = 64 << 10
	whole := wrap(markdown.Document)
	for line := range strings.Lines(text[:min(len(text), maxUnfencedBytes)]) {
		whole.Children = append(whole.Children, paragraph(line))
	}
	if strings.Contains(text, "  ") || markdown.Format(whole, allowURL) != strings.TrimRight(text, "\n") {
		return codeBlock("text", text)
	}
	return whole
}

func cardTitle(c *card) *markdown.Node {
	title := wrap(markdown.Paragraph, strong(cmp.Or(c.name, "tool")))
	if subject := strings.TrimSpace(c.subject + " " + c.options); subject != "" && !c.subjectShortened {
		title.Children = append(title.Children, words(" "), codeSpan(subject))
	}
	if c.status != "" {
		title.Children = append(title.Children, words(" ("+c.status+")"))
	}
	return title
}

// diffText returns the lines with their marks, and "@@" where some are left out.
func diffText(lines []diff.Line) string {
	var out strings.Builder
	for i, hunk := range diff.Hunks(lines) {
		if i > 0 {
			out.WriteString("@@\n")
		}
		notes := diff.InvisibleChanges(hunk)
		for j, l := range hunk {
			out.WriteString(string(l.Mark) + strings.TrimSuffix(l.Text, "\n") + "\n")
			if notes[j] != "" {
				out.WriteString("\\ " + notes[j] + "\n")
			}
		}
	}
	return out.String()
}
