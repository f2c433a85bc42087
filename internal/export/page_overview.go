package export

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"tau/internal/text/format"
)

const (
	filesInView = 30
	typedHead   = 6 // lines of a typed answer that stay in view
)

// header writes the first screen: what was asked, how it ended, what it cost and what changed.
func (p *page) header() {
	p.printf("<header id=\"top\">\n<h1>%s</h1>\n<p class=\"facts\">", p.title())
	p.optional("<span>%s</span> ", strings.Join(p.models, ", "))
	p.optional("<span>%s</span> ", p.cwd)
	p.time(p.first, dateLayout)
	if n := p.branches(); n > 1 {
		p.printf(" <span>%s branches</span>", format.Count(n))
	}
	p.printf("</p>\n")
	p.outcomeSection()
	p.printf("<div class=\"overview\">\n<dl class=\"totals\">")
	for _, t := range p.totals() {
		p.printf("<div")
		p.optional(` title="%s"`, t.detail)
		p.printf("><dt>%s</dt><dd>%s</dd></div>", t.name, t.value)
	}
	p.printf("</dl>\n")
	p.charts()
	p.printf("</div>\n")
	p.changedFiles()
	p.printf("</header>\n")
}

func (p *page) outcomeSection() {
	e := &p.outcome
	if e.state == "" {
		return
	}
	p.printf(`<section id="outcome" data-state="%s" aria-label="Outcome"><p><b>%s</b>`, string(e.state), e.word)
	p.optional(" <span>%s</span>", e.cause)
	if e.answerID != "" {
		p.printf(` <a href="#%s">%s</a>`, anchor(e.answerID), e.answerName)
	}
	p.printf("</p>\n")
	if e.typedAnswer != "" {
		p.codeListing("json", e.typedAnswer, typedHead)
	} else {
		p.optional("<blockquote>%s</blockquote>\n", e.excerpt)
	}
	p.printf("</section>\n")
}

func (p *page) changedFiles() {
	r := &p.review
	if r.title == "" {
		return
	}
	p.printf(`<section id="files"><h2>%s`, r.title)
	p.counts(r.counts)
	p.label(r.warning)
	p.printf("</h2>\n")
	p.optional("<p class=\"note\">%s</p>\n", r.notes)
	for i := range r.files {
		if i == filesInView {
			p.printf(`<details class="more"><summary>%s</summary>`, format.Plural(len(r.files)-i, "more file"))
		}
		p.changedFile(&r.files[i])
	}
	p.when(len(r.files) > filesInView, "</details>\n")
	p.printf("</section>\n")
}

func (p *page) changedFile(f *changedFile) {
	p.printf(`<details class="file"><summary><code>`)
	p.path(f.path)
	p.printf("</code>")
	p.optional(" <small>%s</small>", f.status)
	p.counts(f.counts)
	p.printf("</summary>\n<p class=\"note edits\">Changed by")
	for i, id := range f.entries {
		p.printf(` <a href="#%s">edit %s</a>`, anchor(id), strconv.Itoa(i+1))
	}
	p.printf("</p>\n")
	p.parts(f.parts())
	p.printf("</details>\n")
}

// counts colours the two halves of a text from [lineCounts].
func (p *page) counts(text string) {
	if added, removed, ok := strings.Cut(text, " "); ok {
		p.printf(` <small class="counts"><span class="i">%s</span> <span class="d">%s</span></small>`, added, removed)
	}
}

// path writes a path with its folder apart, so that the folder can give way in a narrow row.
func (p *page) path(path string) {
	name := strings.LastIndexByte(path, '/') + 1
	p.span("folder", plain(path[:name]))
	p.printf("%s", path[name:])
}

const (
	maxBars     = 80
	minBars     = 12 // of room, so that a few turns do not make huge bars
	chartHeight = 100
	barWidth    = 10
)

// charts draws the context size and the cost of each turn on the active path.
func (p *page) charts() {
	if len(p.turns) < 2 {
		return
	}
	p.printf("<div class=\"charts\">\n")
	tokens := func(n float64) string { return format.Rounded(int(n)) + " tokens" }
	p.chart("context", "Context by turn", func(t turn) float64 { return t.context }, tokens)
	if p.stats.UnpricedReplies == 0 { // a bar would show an unknown cost as zero
		p.chart("cost", "Cost by turn", func(t turn) float64 { return t.cost }, format.Cost)
	}
	p.printf("</div>\n")
}

// chart draws a bar for each turn, which links to it. With many turns, a bar
// is the highest of several neighbours.
func (p *page) chart(class, caption string, value func(turn) float64, describe func(float64) string) {
	byValue := func(a, b turn) int { return cmp.Compare(value(a), value(b)) }
	peak := value(slices.MaxFunc(p.turns, byValue))
	if peak == 0 {
		return
	}
	bars := min(len(p.turns), maxBars)
	p.printf(`<figure class="%s"><figcaption><span>%s</span> <span>peak %s</span></figcaption>`, class, caption, describe(peak))
	width := strconv.Itoa(max(bars, minBars) * barWidth)
	p.printf(`<svg viewBox="0 0 %s 100" preserveAspectRatio="none" role="img" aria-label="%s">`, width, caption)
	for bar := range bars {
		from, to := bar*len(p.turns)/bars, (bar+1)*len(p.turns)/bars
		group := p.turns[from:to]
		top := slices.MaxFunc(group, byValue)
		height := max(1, int(value(top)/peak*chartHeight))
		x := strconv.Itoa(bar * barWidth)
		number := format.Count(from + 1 + slices.Index(group, top))
		p.printf(`<a href="#%s" tabindex="-1"><title>Turn %s: %s</title>`, anchor(top.id), number, describe(value(top)))
		p.printf(`<rect class="reach" x="%s" width="10" height="100"/><rect x="%s" y="%s" width="8" height="%s"/></a>`,
			x, x, strconv.Itoa(chartHeight-height), strconv.Itoa(height))
		if slices.ContainsFunc(group, func(t turn) bool { return t.compacted }) {
			p.printf(`<line x1="%s" x2="%s" y2="100"><title>Compacted</title></line>`, x, x)
		}
	}
	p.printf("</svg></figure>\n")
}
