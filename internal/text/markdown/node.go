// Package markdown parses CommonMark, with GitHub's tables, task lists, strikethrough and bare links, into a small
// tree, and writes a tree as HTML or as safe Markdown. The terminal and tau-export use it for what users and
// models write. Raw HTML is treated as text.
//
// Parsing takes linear time on any input, and the tree is shallow enough to walk by recursion: markup that nests
// past the limits below stays text.
//
// The tree's strings are as untrusted as the source. A character reference can spell a control character, so a
// terminal must strip them after parsing.
package markdown

const (
	maxBlockDepth    = 40 // quotes, lists and items around a block
	maxEmphasisDepth = 16
	maxOpenBrackets  = 8
	maxColumns       = 64
)

// Kind says what a Node is, and so which of its fields are set.
type Kind uint8

const (
	Document  Kind = iota // Children are blocks
	Paragraph             // Children are inlines
	Heading               // Level; Children are inlines
	Quote                 // Children are blocks
	List                  // Ordered, Start, Tight; Children are Items
	Item                  // Checkbox; Children are blocks
	CodeBlock             // Language; Text, each line of which ends in LF
	Rule
	Table // Children are Rows of equal length, the header first
	Row   // Children are Cells
	Cell  // Align; Children are inlines

	Text      // Text
	Code      // Text
	Emphasis  // Children
	Strong    // Children
	Strike    // Children
	Link      // URL, Title, Children
	Image     // URL, Title; Children describe it
	SoftBreak // Text is the indentation of the next line
	HardBreak // likewise
)

// Align is the alignment of a table's column.
type Align uint8

const (
	AlignNone Align = iota
	AlignLeft
	AlignCenter
	AlignRight
)

// Node is a block or an inline.
type Node struct {
	Kind       Kind
	Align      Align
	Ordered    bool
	Tight      bool   // no blank lines between the items
	Checkbox   string // "[ ] " or "[x] " if the item is a task
	Level      int    // 1 to 6
	Start      int    // the first item's number
	Line       int    // where a block starts in the source, counted from 0
	Text       string
	Language   string
	URL, Title string
	Children   []*Node
}

// PlainText returns the text of n and its descendants without markup.
func (n *Node) PlainText() string { return string(n.appendText(nil)) }

func (n *Node) appendText(text []byte) []byte {
	if n.Kind == SoftBreak || n.Kind == HardBreak {
		return append(text, ' ')
	}
	text = append(text, n.Text...)
	for i, child := range n.Children {
		if i > 0 && child.Kind < Text {
			text = append(text, ' ')
		}
		text = child.appendText(text)
	}
	return text
}

func (n *Node) add(child *Node) *Node {
	n.Children = append(n.Children, child)
	return child
}
