package tools

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"tau/internal/atomicfile"
	"tau/internal/format"
	"tau/loop"
)

const writeDescription = "Create a file, with any missing folders, or replace all of one. " +
	"To change part of a file, use edit."

const writeSchema = `{"type":"object","properties":{` +
	`"path":{"type":"string","description":"The file, absolute or from the working directory"},` +
	`"content":{"type":"string","description":"Everything the file is to hold"}` +
	`},"required":["path","content"]}`

func (c Config) write(_ context.Context, call loop.ToolCall) (loop.ToolResult, error) {
	args := parseArguments(call.Arguments)
	path := args.nonEmptyText("path")
	content := args.text("content")
	if strings.HasSuffix(path, "/") {
		args.refuse("path", "must name a file, not a folder")
	}
	if args.err != nil {
		return loop.ToolResult{}, args.err
	}
	target := c.resolve(path)
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return loop.ToolResult{}, cannot("make the folder of", path, err)
	}
	if err := atomicfile.Write(target, []byte(content), 0o666); err != nil {
		return loop.ToolResult{}, cannot("write", path, err)
	}
	return loop.TextResult(fmt.Sprintf("Wrote %s to %s.", format.Size(len(content)), path)), nil
}
