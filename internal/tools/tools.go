// Package tools implements the built-in tools: read, write, edit, bash, grep, find and ls. Their
// arguments, result details and limits match Pi's.
//
// The agent calls them in its own process or, through package sandbox/remote, in a sandbox or on
// another host. A result never exceeds 2000 lines or 50 KiB, and says what it left out. A file is
// replaced atomically or not at all. Since a failed call costs a turn, each error tells the model
// enough to get the next call right.
package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"tau/internal/secret"
	"tau/loop"
)

// Config says where and how the tools work.
type Config struct {
	Cwd         string // absolute; relative paths start here
	ShellPath   string // "" means bash, or sh where there is none
	ShellPrefix string // a line that runs before every command

	// CommandWait is how long a bash call with no timeout waits. The call then returns, and the
	// command goes on as a background job. With 0, the call waits for as long as it takes.
	CommandWait time.Duration

	// Jobs, if set, is told of what the bash tool leaves running.
	Jobs *Jobs

	// Env, if set, returns NAME=value pairs to add to a command's environment.
	Env func() []string

	// Secrets, if set, are masked in every log file of output.
	Secrets *secret.Set
}

// A builtin defines one of the tools.
type builtin struct {
	name        string
	description string
	schema      string
	usage       string // a summary of the arguments, for error messages
	readOnly    bool
	run         func(Config, context.Context, *call) (loop.ToolResult, error)
}

// Builtin returns all seven tools.
func Builtin(c Config) []loop.Tool {
	var tools []loop.Tool
	for _, t := range []*builtin{&readTool, &bashTool, &editTool, &writeTool, &grepTool, &findTool, &lsTool} {
		tools = append(tools, loop.Tool{
			Name:        t.name,
			Description: t.description,
			Parameters:  []byte(t.schema),
			ReadOnly:    t.readOnly,
			Run: func(ctx context.Context, request loop.ToolCall) (loop.ToolResult, error) {
				args := newCall(t, request.Arguments)
				args.progress = request.Progress
				return c.execute(ctx, args)
			},
		})
	}
	return tools
}

// Defaults returns the names of the tools that are on unless the user chooses.
func Defaults() []string { return []string{"read", "bash", "edit", "write"} }

var errAborted = errors.New("the call was aborted")

// execute runs one call. It handles what is the same for every tool: an abort, and the note about
// unknown arguments.
func (c Config) execute(ctx context.Context, args *call) (loop.ToolResult, error) {
	if ctx.Err() != nil {
		return loop.ToolResult{}, errAborted
	}
	r, err := args.tool.run(c, ctx, args)
	if err != nil && ctx.Err() != nil {
		return r, errAborted
	}
	isExplained := len(args.problems) > 0 // that error lists the unknown arguments too
	if isExplained || len(args.unknown) == 0 {
		return r, err
	}
	ignored := fmt.Sprintf("[Unknown and ignored: %s. %s]", args.unknownNames(), args.tool.usage)
	if err != nil {
		return r, fmt.Errorf("%w\n\n%s", err, ignored)
	}
	if args.preview == nil {
		r.Content[0].Text = addParagraph(r.Content[0].Text, ignored)
	}
	return r, nil
}

// details is the structured part of a result, which frontends use and the model does not see. Each
// tool fills in only some of the fields.
type details struct {
	Diff             string `json:"diff,omitempty"`
	Patch            string `json:"patch,omitempty"`
	FirstChangedLine int    `json:"firstChangedLine,omitempty"`

	Truncation      *truncation `json:"truncation,omitempty"`
	FullOutputPath  string      `json:"fullOutputPath,omitempty"`
	FullOutputError string      `json:"fullOutputError,omitempty"`
	JobLogPath      string      `json:"jobLogPath,omitempty"`
	RunningPID      int         `json:"runningPid,omitempty"` // of a [SlowCommand]

	MatchLimitReached  int  `json:"matchLimitReached,omitempty"`
	ResultLimitReached int  `json:"resultLimitReached,omitempty"`
	EntryLimitReached  int  `json:"entryLimitReached,omitempty"`
	LinesTruncated     bool `json:"linesTruncated,omitempty"`
}

// result builds a tool result from text and any notes.
func result(text string, d details, notes ...string) loop.ToolResult {
	r := loop.TextResult(validText(addNotes(text, notes...)))
	if d != (details{}) {
		r.Details, _ = json.Marshal(d) // plain fields cannot fail
	}
	return r
}

// addNotes adds a paragraph of notes in square brackets, if there are any.
func addNotes(text string, notes ...string) string {
	if len(notes) == 0 {
		return text
	}
	return addParagraph(text, "["+strings.Join(notes, " ")+"]")
}

func addParagraph(text, paragraph string) string {
	if text == "" || paragraph == "" {
		return text + paragraph
	}
	return text + "\n\n" + paragraph
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
