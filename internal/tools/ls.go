package tools

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"tau/loop"
)

var lsTool = builtin{
	name:        "ls",
	description: "List one folder in alphabetical order, dotfiles included. A name that ends in / is a folder.",
	schema: `{"type":"object","properties":{` +
		`"path":{"type":"string","description":"The folder; by default the working directory"},` +
		`"limit":{"type":"number","description":"The most names to list; by default 500"}` +
		`}}`,
	usage:    "The arguments of ls are path and limit, both optional.",
	readOnly: true,
	run:      Config.ls,
}

func (c Config) ls(ctx context.Context, args *call) (loop.ToolResult, error) {
	path := cmp.Or(args.optionalText("path"), ".")
	limit := min(args.count("limit", 1, 500), maxBytes) // more could never be shown
	if err := args.err(); err != nil {
		return loop.ToolResult{}, err
	}
	dir := c.resolve(path)
	names, err := firstNames(ctx, dir, limit+1)
	if err != nil {
		return loop.ToolResult{}, c.openError(ctx, "list", path, err)
	}
	var d details
	var notes []string
	if len(names) > limit {
		names = names[:limit]
		d.EntryLimitReached = limit
		notes = append(notes, limitNote(limit, "names"))
	}
	var list headBuffer
	for _, name := range names {
		list.writeLine(markFolder(dir, name))
	}
	return list.listing("The folder is empty.", d, notes...), nil
}

// markFolder adds a / to a name in dir that leads to a folder.
func markFolder(dir, name string) string {
	if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.IsDir() {
		return name + "/"
	}
	return name
}

// firstNames returns the first n names of a folder in sorted order, without holding all names in
// memory.
func firstNames(ctx context.Context, path string, n int) ([]string, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	var names []string
	for ctx.Err() == nil {
		batch, err := dir.Readdirnames(max(n, 4096))
		if err == io.EOF {
			return names, nil
		}
		if err != nil {
			return nil, err
		}
		names = append(names, batch...)
		slices.SortFunc(names, func(a, b string) int {
			return cmp.Or(strings.Compare(strings.ToLower(a), strings.ToLower(b)), strings.Compare(a, b))
		})
		names = names[:min(n, len(names))]
	}
	return nil, ctx.Err()
}
