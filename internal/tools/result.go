package tools

import (
	"encoding/json"
	"strings"

	"tau/loop"
)

// details is what frontends learn about a result. Each tool fills in its part.
type details struct {
	Diff             string `json:"diff,omitempty"`
	Patch            string `json:"patch,omitempty"`
	FirstChangedLine int    `json:"firstChangedLine,omitempty"`

	Truncation      *truncation `json:"truncation,omitempty"`
	FullOutputPath  string      `json:"fullOutputPath,omitempty"`
	FullOutputError string      `json:"fullOutputError,omitempty"`
	JobLogPath      string      `json:"jobLogPath,omitempty"`

	MatchLimitReached  int  `json:"matchLimitReached,omitempty"`
	ResultLimitReached int  `json:"resultLimitReached,omitempty"`
	EntryLimitReached  int  `json:"entryLimitReached,omitempty"`
	LinesTruncated     bool `json:"linesTruncated,omitempty"`
}

// result returns text and then, in brackets, the notes on what it leaves out.
func result(text string, d details, notes ...string) loop.ToolResult {
	if len(notes) > 0 {
		text = addParagraph(text, "["+strings.Join(notes, " ")+"]")
	}
	r := loop.TextResult(validText(text))
	if d != (details{}) {
		r.Details, _ = json.Marshal(d) // plain fields cannot fail
	}
	return r
}

func addParagraph(text, paragraph string) string {
	if text == "" {
		return paragraph
	}
	return text + "\n\n" + paragraph
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
