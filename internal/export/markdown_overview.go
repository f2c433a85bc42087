package export

import (
	"cmp"
	"strconv"
	"strings"

	"tau/internal/text/markdown"
)

// Markdown has no anchors but its headings. So links lead to headings of plain
// words and numbers, which every renderer names in the same way.

const lastAnswerHeading = "Last answer"

func link(text, heading string) *markdown.Node {
	url := "#" + strings.ReplaceAll(strings.ToLower(heading), " ", "-")
	return &markdown.Node{Kind: markdown.Link, URL: url, Children: []*markdown.Node{words(text)}}
}

// writeWithLinks is like write, but keeps every link. None may come from the session.
func (d *document) writeWithLinks(n *markdown.Node) {
	d.out.WriteString(markdown.Format(n, func(markdown.Kind, string) bool { return true }))
	d.out.WriteString("\n\n")
}

func (d *document) outcomeLine() {
	e := &d.outcome
	if e.state == "" {
		return
	}
	line := wrap(markdown.Paragraph, strong("Outcome: "+e.word), words(labelled(" · ", e.cause)))
	if e.answerID != "" {
		line.Children = append(line.Children, words(" · "), link(e.answerName, lastAnswerHeading))
	}
	d.writeWithLinks(line)
	if e.typedAnswer != "" {
		d.write(codeBlock("json", e.typedAnswer))
	} else if e.excerpt != "" {
		d.write(wrap(markdown.Quote, paragraph(e.excerpt)))
	}
}

func (d *document) changedFiles() {
	r := &d.review
	if r.title == "" {
		return
	}
	title := r.title + labelled(", ", r.counts)
	if r.warning != "" {
		title += " (" + r.warning + ")"
	}
	d.write(wrap(markdown.Paragraph, strong(title)), paragraph(r.notes))
	list := &markdown.Node{Kind: markdown.List, Tight: true}
	for i, f := range r.files {
		line := wrap(markdown.Paragraph, codeSpan(f.path), words(" "), link(f.facts(), diffHeading(i)))
		list.Children = append(list.Children, wrap(markdown.Item, line))
	}
	if len(r.files) > 0 {
		d.writeWithLinks(list)
	}
}

func (f *changedFile) facts() string {
	return cmp.Or(strings.TrimSpace(f.status+" "+f.counts), "changed")
}

func diffHeading(file int) string { return "Diff " + strconv.Itoa(file+1) }

// markEdit returns a heading for an entry that changed a file, and otherwise an empty block.
func (d *document) markEdit(id string) *markdown.Node {
	if title, isEdit := d.edits[id]; !isEdit || title != "" {
		return paragraph("")
	}
	d.editCount++
	d.edits[id] = "Edit " + strconv.Itoa(d.editCount)
	return heading(4, d.edits[id])
}

// netDiffs comes last, when every edit has its heading.
func (d *document) netDiffs() {
	if len(d.review.files) > 0 {
		d.write(heading(2, "Changed files"))
	}
	for i, f := range d.review.files {
		d.write(heading(3, diffHeading(i)))
		line := wrap(markdown.Paragraph, codeSpan(f.path), words(" ("+f.facts()+")"))
		for _, id := range f.entries {
			if title := d.edits[id]; title != "" {
				line.Children = append(line.Children, words(" · "), link(title, title))
			}
		}
		d.writeWithLinks(line)
		d.write(d.blocks(f.parts(), false)...)
	}
}
