package markdown

import (
	"strconv"
	"strings"

	"tau/internal/text/ansi"
)

// Format writes n as Markdown, without a final newline. Any renderer will find in it only the markup that n has:
// no raw HTML, no unclosed fence, and no link or image that allow refuses (see [HTML]).
func Format(n *Node, allow func(kind Kind, url string) bool) string {
	return formatter{allow}.block(n, 0)
}

// Fenced returns a code block that shows code exactly as it is. A language that could hold markup is left out.
func Fenced(language, code string) string {
	if strings.Trim(language, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+#-_.") != "" {
		language = ""
	}
	if code != "" && !strings.HasSuffix(code, "\n") {
		code += "\n"
	}
	fence := strings.Repeat("`", max(3, longestBacktickRun(code)+1))
	return fence + language + "\n" + code + fence
}

type formatter struct {
	allow func(Kind, string) bool
}

// block formats n. If n is a list, place counts the lists right before it,
// so that adjacent lists get different markers and do not merge.
func (f formatter) block(n *Node, place int) string {
	switch n.Kind {
	case Paragraph:
		return f.inlines(n)
	case Heading:
		return strings.Repeat("#", n.Level) + " " + strings.ReplaceAll(f.oneLine(n), " #", ` \#`)
	case Quote:
		return "> " + strings.ReplaceAll(f.blocks(n, "\n\n"), "\n", "\n> ")
	case List:
		return f.list(n, place)
	case CodeBlock:
		return Fenced(n.Language, ansi.Strip(n.Text))
	case Rule:
		return "___"
	case Table:
		return f.table(n)
	}
	return f.blocks(n, "\n\n")
}

func (f formatter) blocks(n *Node, separator string) string {
	var blocks []string
	lists := 0
	for _, child := range n.Children {
		if text := f.block(child, lists); text != "" {
			blocks = append(blocks, text)
		}
		if child.Kind == List {
			lists++
		} else {
			lists = 0
		}
	}
	return strings.Join(blocks, separator)
}

func (f formatter) list(n *Node, place int) string {
	separator := "\n\n"
	if n.Tight {
		separator = "\n"
	}
	items := make([]string, len(n.Children))
	for i, item := range n.Children {
		marker := [...]string{"- ", "* "}[place%2]
		if n.Ordered {
			marker = strconv.Itoa(min(n.Start+i, 999_999_999)) + [...]string{". ", ") "}[place%2]
		}
		indent := strings.Repeat(" ", len(marker))
		items[i] = marker + item.Checkbox + strings.ReplaceAll(f.blocks(item, separator), "\n", "\n"+indent)
	}
	return strings.Join(items, separator)
}

func (f formatter) table(n *Node) string {
	var lines []string
	for i, row := range n.Children {
		var cells, rules []string
		for _, cell := range row.Children {
			cells = append(cells, strings.ReplaceAll(f.oneLine(cell), "|", `\|`))
			rules = append(rules, [...]string{"---", ":--", ":-:", "--:"}[cell.Align])
		}
		lines = append(lines, "| "+strings.Join(cells, " | ")+" |")
		if i == 0 {
			lines = append(lines, "| "+strings.Join(rules, " | ")+" |")
		}
	}
	return strings.Join(lines, "\n")
}

func (f formatter) oneLine(n *Node) string { return strings.ReplaceAll(f.inlines(n), "\n", " ") }

// inlines formats n's children, and keeps each line from starting a block.
func (f formatter) inlines(n *Node) string {
	var out strings.Builder
	f.children(&out, n)
	var lines []string
	for line := range strings.SplitSeq(out.String(), "\n") {
		line = strings.TrimLeft(line, " \t")
		if line == "" {
			continue
		}
		if marker, ok := parseListMarker(line); ok && marker.ordered() {
			line = line[:marker.size-1] + `\` + line[marker.size-1:]
		} else if strings.Contains("#>-+=|:", line[:1]) || strings.HasPrefix(line, "~~~") {
			line = `\` + line
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func (f formatter) children(out *strings.Builder, n *Node) {
	var text strings.Builder // neighbours are escaped as one, since together they may spell markup
	for _, child := range n.Children {
		if child.Kind == Text {
			text.WriteString(child.Text)
			continue
		}
		escapeText(out, text.String())
		text.Reset()
		f.inline(out, child)
	}
	escapeText(out, text.String())
}

func (f formatter) inline(out *strings.Builder, n *Node) {
	switch n.Kind {
	case Code:
		code := strings.ReplaceAll(ansi.Strip(n.Text), "\n", " ")
		ticks := strings.Repeat("`", longestBacktickRun(code)+1)
		if len(ticks) > 1 || code == "" || code[0] == ' ' && trim(code) != "" {
			code = " " + code + " "
		}
		if strings.HasSuffix(out.String(), "`") {
			out.WriteString(" ") // or two runs of ticks would be one
		}
		out.WriteString(ticks + code + ticks)
	case Emphasis, Strong, Strike:
		mark := [...]string{"*", "**", "~~"}[n.Kind-Emphasis]
		out.WriteString(mark)
		f.children(out, n)
		out.WriteString(mark)
	case Link, Image:
		f.link(out, n)
	case SoftBreak:
		out.WriteString("\n")
	case HardBreak:
		out.WriteString("  \n")
	}
}

// link writes a link or an image. If its address is not allowed, the markup is escaped, so the reader still sees
// the address.
func (f formatter) link(out *strings.Builder, n *Node) {
	url := encodeURL(n.URL)
	embedded := n.Kind == Image && f.allow(Image, url)
	switch {
	case embedded:
		out.WriteString("!")
	case !f.allow(Link, url):
		out.WriteString(`\[`)
		f.children(out, n)
		escapeText(out, "]("+n.URL+")")
		return
	case n.Title == "" && n.PlainText() == url:
		out.WriteString("<" + url + ">")
		return
	}
	if !embedded && strings.HasSuffix(out.String(), "!") {
		out.WriteString(" ") // or it would be an image
	}
	out.WriteString("[")
	f.children(out, n)
	out.WriteString("](" + strings.NewReplacer("(", `\(`, ")", `\)`).Replace(url))
	if n.Title != "" {
		var title strings.Builder
		escapeText(&title, n.Title)
		out.WriteString(` "` + strings.ReplaceAll(title.String(), `"`, `\"`) + `"`)
	}
	out.WriteString(")")
}

// escapeText escapes the characters that could be read as markup where they stand. It leaves the rest alone, so
// that the source stays easy to read.
func escapeText(out *strings.Builder, text string) {
	text = ansi.Strip(text)
	inWord := func(i int) bool { return 0 <= i && i < len(text) && isAlphanumeric(text[i]) }
	for i := range len(text) {
		c := text[i]
		last := i == len(text)-1
		switch {
		case strings.IndexByte("\\`*[]<", c) >= 0,
			c == '_' && !(inWord(i-1) && inWord(i+1)),
			// A bare address would take in the backslashes and ticks after it.
			c == ':' && strings.HasPrefix(text[i+1:], "//"),
			c == '.' && strings.EqualFold(text[max(i-3, 0):i], "www"),
			c == '&' && (last || text[i+1] != ' '),
			c == '~' && (i == 0 || last || text[i+1] == '~' || text[i-1] == '~'):
			out.WriteByte('\\')
		}
		out.WriteByte(c)
	}
}

func longestBacktickRun(text string) (longest int) {
	for i := 0; i < len(text); i++ {
		n := runLength(text[i:], '`')
		longest = max(longest, n)
		i += n
	}
	return longest
}
