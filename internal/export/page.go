package export

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"tau/internal/text/format"
	"tau/internal/text/markdown"
)

//go:embed page.css
var pageStyle string

//go:embed page.js
var pageScript string

const (
	longPage = 3000 // with more entries than this, the browser lays out only those in view
	maxTabs  = 7    // at a fork; more would make the page quadratic in its branches
)

// page writes HTML. Markup comes only from the format strings of printf.
type page struct {
	*layout
	out *bufio.Writer
}

func writePage(out *bufio.Writer, l *layout) {
	p := &page{layout: l, out: out}
	p.head()
	p.sidebar()
	p.printf("<main>\n")
	p.header()
	for _, s := range l.segments {
		p.segment(s)
	}
	p.optional("<p class=\"failure\">%s</p>\n", l.damageNotice())
	p.printf("<footer id=\"end\">Session %s, exported by tau</footer>\n</main>\n", l.redact.text(l.session.Header().ID))
	p.printf(`<p id="astray" role="status" hidden>This branch was abandoned. <a href="#top">Back to the active branch</a></p>`)
	p.printf("\n<script>")
	out.WriteString(pageScript)
	p.printf("</script>\n</body>\n</html>\n")
}

// markup is trusted HTML. Only a constant converts to it implicitly, so text
// from a session cannot be passed as a format by mistake.
type markup string

// printf writes format with each %s replaced by the next text, escaped for an
// element or a double-quoted attribute.
func (p *page) printf(format markup, texts ...string) {
	rest := string(format)
	for _, text := range texts {
		var before string
		before, rest, _ = strings.Cut(rest, "%s")
		p.out.WriteString(before)
		markdown.Escape(p.out, plain(text))
	}
	p.out.WriteString(rest)
}

// optional is printf for one text, and writes nothing if that is empty.
func (p *page) optional(format markup, text string) {
	if text != "" {
		p.printf(format, text)
	}
}

// when writes html if the condition holds.
func (p *page) when(condition bool, html markup) {
	if condition {
		p.printf(html)
	}
}

func (p *page) head() {
	p.printf(`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src '%s'; script-src '%s'; base-uri 'none'; form-action 'none'">
<meta http-equiv="X-DNS-Prefetch-Control" content="off">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>%s</title>
<style>`, hash(pageStyle), hash(pageScript), p.title())
	p.out.WriteString(pageStyle)
	p.printf("</style>\n</head>\n<body")
	p.when(p.entries > longPage, ` class="long"`)
	p.printf(">\n")
}

func hash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}

func (p *page) sidebar() {
	p.printf(`<a class="skip" href="#top">Skip to the session</a>
<aside id="side">
<div id="search" role="search" hidden><input id="query" type="search" placeholder="Search" aria-label="Search" autocomplete="off">
<span id="count" role="status"></span><button id="previous" aria-label="Previous match">↑</button><button id="next" aria-label="Next match">↓</button></div>
<details id="outline" open><summary>Outline</summary><nav aria-label="Outline">
`)
	for i, s := range p.segments {
		p.when(!s.active && p.segments[i-1].active, "<h2>Abandoned branches</h2>\n")
		p.printf(`<ol data-segment="%s">`, s.anchor())
		if len(s.outline) == 0 && !s.active {
			p.printf(`<li class="event"><a href="#%s"><i>↳</i><span>%s</span></a></li>`, s.anchor(), s.name())
		}
		for _, line := range s.outline {
			if line.prompt > 0 {
				p.printf("<li><a href=\"#%s\"><i>%s</i><span>%s</span></a></li>\n", anchor(line.id), strconv.Itoa(line.prompt), line.text)
			} else {
				p.printf("<li class=\"event\"><a href=\"#%s\"><i>◆</i><span>%s</span></a></li>\n", anchor(line.id), line.text)
			}
		}
		p.printf("</ol>\n")
	}
	p.printf("</nav></details>\n<div id=\"controls\" hidden><a href=\"#top\">Top</a>")
	if id := p.outcome.answerID; id != "" {
		p.printf(`<a href="#%s">Last answer</a>`, anchor(id))
	}
	p.printf(`<button id="expand" title="Key: e">Expand all</button><button id="tools" title="Key: h">Hide tools</button><button id="theme" title="Key: t">Theme</button>
<p><span><kbd>/</kbd> search</span> <span><kbd>j</kbd> <kbd>k</kbd> prompts</span> <span><kbd>[</kbd> <kbd>]</kbd> branches</span></p></div>
</aside>
`)
}

func (p *page) time(t time.Time, layout string) {
	if t.Unix() > 0 {
		p.printf(`<time datetime="%s">%s</time>`, t.UTC().Format(time.RFC3339), t.UTC().Format(layout))
	}
}

func (p *page) segment(s *segment) {
	p.printf(`<section class="segment" id="%s"`, s.anchor())
	p.when(!s.active, ` data-abandoned=""`)
	if s.parent != nil {
		p.printf(` data-parent="%s"`, s.parent.anchor())
	}
	if len(s.children) > 0 {
		p.printf(` data-next="%s"`, s.next().anchor())
	}
	p.printf(">\n")
	if s.parent != nil {
		p.fork(s)
	}
	p.entriesOf(s)
	p.printf("</section>\n")
}

// fork writes the links between a segment and its siblings.
func (p *page) fork(s *segment) {
	if ids := s.parent.ids; !s.active && len(ids) > 0 {
		p.printf("<h2 class=\"detour\">An abandoned branch, from <a href=\"#%s\">this point</a></h2>\n", anchor(ids[len(ids)-1]))
	} else if !s.active {
		p.printf("<h2 class=\"detour\">An abandoned branch, from the start</h2>\n")
	}
	siblings := s.parent.children
	p.printf(`<nav class="fork" aria-label="Branches">`)
	p.when(!s.active, "<b>Abandoned</b> ")
	p.printf(`<span>Branch %s of %s</span>`, format.Count(s.rank+1), format.Count(len(siblings)))
	from := max(0, min(s.rank-maxTabs/2, len(siblings)-maxTabs))
	for _, sibling := range siblings[from:min(from+maxTabs, len(siblings))] {
		p.printf(` <a href="#%s"`, sibling.anchor())
		p.when(sibling == s, ` aria-current="true"`)
		p.printf(">%s</a>", sibling.name())
	}
	p.printf("</nav>\n")
}

func (s *segment) anchor() string { return "b-" + strconv.Itoa(s.number) }

// anchor returns the fragment that names an entry, whatever its id holds.
func anchor(id string) string {
	out := []byte("e-")
	for _, c := range []byte(id) {
		if isAlphanumeric(c) || c == '-' {
			out = append(out, c)
		} else {
			out = fmt.Appendf(out, "_%02x", c)
		}
	}
	return string(out)
}
