package export

import (
	"strings"

	"tau/internal/text/format"
	"tau/internal/text/markdown"
	"tau/loop"
)

// hintWidth is how much of a folded text shows beside its title.
const hintWidth = 140

func (p *page) entry(it *item) {
	if pause := p.pauses[it.id]; pause > 0 {
		p.printf(`<p class="pause">%s later, `, format.Duration(pause))
		p.time(it.time, dateLayout)
		p.printf("</p>\n")
	}
	class := "other"
	switch it.Role {
	case roleNote:
		p.printf(`<span class="entry change" id="%s">%s`, anchor(it.id), it.Summary)
		p.label(it.label)
		p.printf("</span>\n")
		return
	case loop.RoleToolResult, loop.RoleBashExecution: // the card has the anchor and the label
		p.printf(`<article class="entry">`)
		p.parts(p.partsOf(it))
		p.printf("</article>\n")
		return
	case loop.RoleUser:
		class = "prompt"
	case loop.RoleAssistant:
		class = "reply"
	case loop.RoleCompactionSummary, loop.RoleBranchSummary:
		class = "summary"
	}
	p.printf(`<article class="entry %s" id="%s">`, class, anchor(it.id))
	switch {
	case class == "other":
		p.label(it.label)
	case class == "reply" && it.sameSpeaker && it.label == "":
		p.printf(`<a class="permalink" href="#%s" aria-label="Link to this entry"></a>`, anchor(it.id))
	default:
		p.byline(it)
	}
	p.parts(p.partsOf(it))
	p.printf("</article>\n")
}

func (p *page) label(label string) { p.optional(` <span class="label">%s</span>`, label) }

func (p *page) byline(it *item) {
	p.printf(`<header class="byline"><b>%s</b>`, it.speaker())
	p.optional(" <span>%s</span>", it.Model)
	p.label(it.label)
	p.printf(` <a class="permalink" href="#%s" title="Link to this entry">`, anchor(it.id))
	p.when(it.time.Unix() <= 0, "#")
	p.time(it.time, clockLayout)
	p.printf("</a></header>\n")
}

func (p *page) parts(parts []part) {
	for _, part := range parts {
		switch part.kind {
		case partProse, partLines:
			p.prose(part.text, part.kind == partLines)
		case partTyped:
			p.printf("<div class=\"prose lines\"><p>%s</p></div>\n", part.text)
		case partCode:
			p.codeListing(part.language, part.text, codeHead)
		case partOutput:
			text := newlines(part.text)
			p.listing("", outputSpans(text), newFold(format.Lines(text), outputHead, outputTail))
		case partDiff:
			p.diff(part)
		case partImage:
			p.image(part.language, part.text)
		case partNote:
			p.printf("<p class=\"note\">%s</p>\n", part.text)
		case partLink:
			p.printf("<p class=\"note\">%s <a href=\"#%s\">%s</a></p>\n", part.title, anchor(part.target), part.text)
		case partFailure:
			p.printf("<p class=\"failure\">%s</p>\n", part.text)
		case partCard:
			p.card(part.card)
		case partAside:
			p.printf(`<details class="aside"`)
			p.when(part.open, " open")
			p.printf("><summary><b>%s</b> <span class=\"hint\">%s</span></summary><div>", part.title, excerpt(part.text, hintWidth))
			p.parts(part.parts)
			p.printf("</div></details>\n")
		}
	}
}

func (p *page) prose(text string, keepLines bool) {
	p.printf(`<div class="prose`)
	p.when(keepLines, " lines")
	p.printf(`">`)
	html := markdown.HTML{Allow: allowURL, Code: p.code, KeepLines: keepLines}
	html.Write(p.out, markdown.ParseMessage(plain(text)))
	p.printf("</div>\n")
}

// allowURL lets links lead to the web and to mail, and images come only from the page itself.
func allowURL(kind markdown.Kind, url string) bool {
	scheme, rest, ok := strings.Cut(url, ":")
	scheme = strings.ToLower(scheme)
	if kind == markdown.Image {
		mimeType, data, _ := strings.Cut(rest, ";base64,")
		return scheme == "data" && isPicture(mimeType, data)
	}
	return ok && (scheme == "https" || scheme == "http" || scheme == "mailto")
}

// isPicture leaves out SVG, which is a document that can hold scripts.
func isPicture(mimeType, data string) bool {
	switch mimeType {
	case "image/png", "image/jpeg", "image/gif", "image/webp", "image/avif", "image/bmp":
		return data != "" && !strings.ContainsFunc(data, func(r rune) bool {
			return r >= 0x80 || !isAlphanumeric(byte(r)) && !strings.ContainsRune("+/=\r\n", r)
		})
	}
	return false
}

func (p *page) image(mimeType, data string) {
	if isPicture(mimeType, data) {
		p.printf("<div class=\"picture\"><img alt=\"Attached image\" src=\"data:%s;base64,%s\"></div>\n", mimeType, data)
	} else {
		p.printf("<p class=\"note\">An image that cannot be shown (%s)</p>\n", mimeType)
	}
}

func (p *page) card(c *card) {
	p.printf(`<details class="tool`)
	p.when(c.failed, " failed")
	p.when(c.unapplied, " unapplied")
	p.printf(`"`)
	if c.id != "" {
		p.printf(` id="%s"`, anchor(c.id))
	}
	p.when(c.open, " open")
	p.printf("><summary")
	if !c.subjectShortened {
		p.optional(` data-copy="%s"`, p.exact(c.command))
	}
	p.printf("><b>%s</b> <code>", c.name)
	switch {
	case c.subjectShortened:
		p.span("hint", plain(c.subject))
	case c.shell:
		p.code("sh", c.subject)
	case c.file:
		p.path(c.subject)
	default:
		p.printf("%s", c.subject)
	}
	p.when(c.subject != "" && c.options != "", "  ")
	p.optional(`<span class="options">%s</span>`, c.options)
	p.printf("</code>")
	p.label(c.label)
	p.optional(` <small class="status">%s</small>`, c.status)
	p.optional(` <small class="time">%s</small>`, c.took)
	p.printf("</summary>\n")
	p.parts(c.parts)
	p.printf("</details>\n")
}
