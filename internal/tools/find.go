package tools

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"strings"

	"tau/internal/text/format"
	"tau/internal/tools/search"
	"tau/loop"
)

var findTool = builtin{
	name: "find",
	description: "List the files and folders whose paths match a glob, leaving out what .gitignore does. " +
		"Paths are relative to the folder searched, and the list is cut at 50 KiB.",
	schema: `{"type":"object","properties":{` +
		`"pattern":{"type":"string","description":"A glob. With no slash, as in *.go, it matches names at any depth; ` +
		`with one, as in src/**/*.{c,h}, paths from the folder searched"},` +
		`"path":{"type":"string","description":"The folder to search; by default the working directory"},` +
		`"limit":{"type":"number","description":"The most paths to list; by default 1000"}` +
		`},"required":["pattern"]}`,
	usage:    "The arguments of find are pattern (a glob) and, if needed, path and limit.",
	readOnly: true,
	run:      Config.find,
}

func (c Config) find(ctx context.Context, args *call) (loop.ToolResult, error) {
	text := cmp.Or(args.text("pattern"), "*")
	path := cmp.Or(args.optionalText("path"), ".")
	limit := args.count("limit", 1, 1000)
	root := c.resolve(path)
	wanted, err := search.ParseGlob(text, root)
	if err != nil {
		args.reject("pattern", "is not a glob: "+err.Error())
	}
	if err := args.err(); err != nil {
		return loop.ToolResult{}, err
	}

	anyCase := text == strings.ToLower(text)
	var found headBuffer
	count := 0
	unread, err := search.Walk(ctx, root, func(relative string, entry fs.DirEntry) error {
		compared := relative
		if anyCase {
			compared = strings.ToLower(relative)
		}
		if !wanted.Matches(compared, entry.IsDir()) {
			return nil
		}
		count++
		if count > limit {
			return fs.SkipAll
		}
		if entry.IsDir() {
			relative += "/"
		}
		found.writeLine(relative)
		return nil
	})
	if err != nil {
		return loop.ToolResult{}, c.openError(ctx, "search", path, err)
	}
	var d details
	notes := unreadableNotes(unread)
	if count > limit {
		d.ResultLimitReached = limit
		notes = append(notes, limitNote(limit, "paths"))
	}
	return found.listing("No path matches.", d, notes...), nil
}

// unreadableNotes returns a note that lists what a search could not read, so that the model does not
// take an empty result as proof. It returns nil if everything was read.
func unreadableNotes(unread []*fs.PathError) []string {
	if len(unread) == 0 {
		return nil
	}
	show := func(failure *fs.PathError) string { return fmt.Sprintf("%s (%v)", failure.Path, failure.Err) }
	return []string{"These could not be read, and were not searched: " + format.List(unread, 10, show) + "."}
}
