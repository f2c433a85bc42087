package tools

import (
	"cmp"
	"context"
	"io/fs"
	"strings"

	"tau/internal/walk"
	"tau/loop"
)

const findDescription = "List the files and folders whose paths match a glob, leaving out what .gitignore does. " +
	"Paths are relative to the folder searched, and the list is cut at 50 KiB."

const findSchema = `{"type":"object","properties":{` +
	`"pattern":{"type":"string","description":"A glob. With no slash, as in *.go, it matches names at any depth; with one, as in src/**/*.{c,h}, paths from the folder searched"},` +
	`"path":{"type":"string","description":"The folder to search; by default the working directory"},` +
	`"limit":{"type":"number","description":"The most paths to list; by default 1000"}` +
	`},"required":["pattern"]}`

func (c Config) find(ctx context.Context, call loop.ToolCall) (loop.ToolResult, error) {
	args := parseArguments(call.Arguments)
	text := cmp.Or(args.text("pattern"), "*")
	path := cmp.Or(args.optionalText("path"), ".")
	limit := args.count("limit", 1, 1000)
	root := c.resolve(path)
	wanted, err := walk.ParseGlob(text, root)
	if err != nil {
		args.refuse("pattern", "is not a glob: "+err.Error())
	}
	if args.err != nil {
		return loop.ToolResult{}, args.err
	}

	anyCase := text == strings.ToLower(text)
	var found head
	var d details
	var notes []string
	count := 0
	_, err = walk.Tree(ctx, root, func(relative string, entry fs.DirEntry) error {
		compared := relative
		if anyCase {
			compared = strings.ToLower(relative)
		}
		if !wanted.Matches(compared, entry.IsDir()) {
			return nil
		}
		if count++; count > limit {
			d.ResultLimitReached, notes = limit, []string{limitNote(limit, "paths")}
			return fs.SkipAll
		}
		if entry.IsDir() {
			relative += "/"
		}
		found.writeLine(relative)
		return nil
	})
	if err != nil {
		return loop.ToolResult{}, cannot("search", path, err)
	}
	return found.listing("No path matches.", d, notes...), nil
}
