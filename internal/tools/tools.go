// Package tools holds the built-in tools: read, write, edit, bash, grep, find
// and ls. Their arguments, details and limits are Pi's.
package tools

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"tau/loop"
)

// Config says where and how the tools work.
type Config struct {
	Cwd         string // absolute; relative paths start here
	ShellPath   string // "" means bash, or sh where there is none
	ShellPrefix string // a line that runs before every command

	// Env, if set, returns NAME=value pairs to add to a command's environment.
	Env func() []string
}

// Builtin returns all seven tools.
func Builtin(c Config) []loop.Tool {
	return []loop.Tool{
		{Name: "read", Description: readDescription, Parameters: []byte(readSchema), Run: adapt(c.read), ReadOnly: true},
		{Name: "bash", Description: bashDescription, Parameters: []byte(bashSchema), Run: adapt(c.bash)},
		{Name: "edit", Description: editDescription, Parameters: []byte(editSchema), Run: adapt(c.edit)},
		{Name: "write", Description: writeDescription, Parameters: []byte(writeSchema), Run: adapt(c.write)},
		{Name: "grep", Description: grepDescription, Parameters: []byte(grepSchema), Run: adapt(c.grep), ReadOnly: true},
		{Name: "find", Description: findDescription, Parameters: []byte(findSchema), Run: adapt(c.find), ReadOnly: true},
		{Name: "ls", Description: lsDescription, Parameters: []byte(lsSchema), Run: adapt(c.ls), ReadOnly: true},
	}
}

// Defaults returns the names of the tools that are on unless the user chooses.
func Defaults() []string { return []string{"read", "bash", "edit", "write"} }

var errAborted = errors.New("the call was aborted")

// adapt gives every tool the same answer to an abort.
func adapt(run func(context.Context, loop.ToolCall) (loop.ToolResult, error)) func(context.Context, loop.ToolCall) (loop.ToolResult, error) {
	return func(ctx context.Context, call loop.ToolCall) (loop.ToolResult, error) {
		if ctx.Err() != nil {
			return loop.ToolResult{}, errAborted
		}
		result, err := run(ctx, call)
		if err != nil && ctx.Err() != nil {
			err = errAborted
		}
		return result, err
	}
}

// details is what frontends learn about a result. Each tool fills in its part.
type details struct {
	Diff             string `json:"diff,omitempty"`
	Patch            string `json:"patch,omitempty"`
	FirstChangedLine int    `json:"firstChangedLine,omitempty"`

	Truncation      *truncation `json:"truncation,omitempty"`
	FullOutputPath  string      `json:"fullOutputPath,omitempty"`
	FullOutputError string      `json:"fullOutputError,omitempty"`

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
