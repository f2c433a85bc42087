// Package tools holds the built-in tools: read, write, edit, bash, grep, find
// and ls. Their arguments, details and limits are Pi's.
//
// A failed call costs a turn, so each error tells the model enough to put the
// call right in its next step.
package tools

import (
	"context"
	"errors"
	"fmt"
	"io"

	"tau/loop"
)

// Config says where and how the tools work.
type Config struct {
	Cwd         string // absolute; relative paths start here
	ShellPath   string // "" means bash, or sh where there is none
	ShellPrefix string // a line that runs before every command

	// Env, if set, returns NAME=value pairs to add to a command's environment.
	Env func() []string

	// Mask, if set, stands before every log file of output, to keep keys out of
	// it. Closing what it returns must flush, and leave the file open.
	Mask func(io.Writer) io.WriteCloser
}

// A builtin is one of the tools.
type builtin struct {
	name        string
	description string
	schema      string
	arguments   string // as an error lists them
	readOnly    bool
	run         func(Config, context.Context, call) (loop.ToolResult, error)
}

// A call is what a tool is asked to do.
type call struct {
	*arguments
	progress func(loop.ToolResult)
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
			Run: func(ctx context.Context, call loop.ToolCall) (loop.ToolResult, error) {
				return t.answer(ctx, c, call)
			},
		})
	}
	return tools
}

// Defaults returns the names of the tools that are on unless the user chooses.
func Defaults() []string { return []string{"read", "bash", "edit", "write"} }

var errAborted = errors.New("the call was aborted")

// answer runs a call. It gives every tool the same words for an abort, and for
// wrong or unknown arguments.
func (t *builtin) answer(ctx context.Context, c Config, request loop.ToolCall) (loop.ToolResult, error) {
	if ctx.Err() != nil {
		return loop.ToolResult{}, errAborted
	}
	args := parseArguments(request.Arguments)
	r, err := t.run(c, ctx, call{args, request.Progress})
	ignored := args.ignoredNote(t)
	switch {
	case err != nil && ctx.Err() != nil:
		return r, errAborted
	case err == errBadArguments:
		return r, args.explain(t)
	case ignored == "":
		return r, err
	case err != nil:
		return r, fmt.Errorf("%w\n\n%s", err, ignored)
	}
	r.Content[0].Text = addParagraph(r.Content[0].Text, ignored)
	return r, nil
}

func (t *builtin) usage() string {
	return fmt.Sprintf("The arguments of %s are %s.", t.name, t.arguments)
}
