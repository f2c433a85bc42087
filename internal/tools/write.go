package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"tau/internal/text/diff"
	"tau/internal/text/format"
	"tau/loop"
)

var writeTool = builtin{
	name:        "write",
	description: "Create a file, with any missing folders, or replace all of one.",
	schema: `{"type":"object","properties":{` +
		`"path":{"type":"string","description":"The file, absolute or from the working directory"},` +
		`"content":{"type":"string","description":"Everything the file is to hold"}` +
		`},"required":["path","content"]}`,
	usage: "The arguments of write are path and content, which replaces all that the file held.",
	run:   Config.write,
}

// maxComparedBytes is the largest file for which write reports a diff.
const maxComparedBytes = 256 << 10

func (c Config) write(ctx context.Context, args *call) (loop.ToolResult, error) {
	path := args.nonEmptyText("path")
	content := args.text("content")
	if strings.HasSuffix(path, "/") {
		args.reject("path", "must name a file, not a folder")
	}
	rejectAppending(args)
	if err := args.err(); err != nil {
		return loop.ToolResult{}, err
	}
	target := c.absolute(path)
	var before string
	file, _, readErr := openLocked(ctx, target) // a file that cannot be read may still be replaced
	if readErr == nil {
		defer file.Close()
		before, readErr = readStart(file)
	}
	if readErr == errLocked || ctx.Err() != nil {
		return loop.ToolResult{}, fileError("write", path, cmp.Or(readErr, ctx.Err()))
	}
	if args.preview != nil {
		effect, err := c.writeEffect(target, before, readErr, content)
		*args.preview = effect
		return loop.ToolResult{}, fileError("write", path, err)
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return loop.ToolResult{}, fileError("make the folder of", path, err)
	}
	notes, err := replaceFile(target, content)
	if err != nil {
		return loop.ToolResult{}, fileError("write", path, err)
	}
	notes = append(notes, invisibleChanges(before, content)...)
	var d details
	if readErr == nil && max(len(before), len(content)) <= maxComparedBytes && utf8.ValidString(before) {
		old := lfView(before).text
		change := diff.New(old, []diff.Replacement{{End: len(old), Text: lfView(content).text}})
		d = details{Diff: change.Numbered(), FirstChangedLine: change.FirstChangedLine()}
	}
	return result(fmt.Sprintf("Wrote %s to %s.", format.Size(len(content)), path), d, notes...), nil
}

var errOnlyStart = errors.New("only the start of the file was read")

// readStart returns a file's content or, if that is too long for a preview, its start and [errOnlyStart].
func readStart(file io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(file, maxPreviewBytes+1))
	text := string(data)
	if len(text) > maxPreviewBytes {
		return text[:len(text)-unfinishedRune(text)], errOnlyStart
	}
	return text, err
}

// rejectAppending fails a call that asks to append. Ignoring that argument, as for other unknown ones,
// would destroy the content that the model expects to keep.
func rejectAppending(args *call) {
	for _, name := range []string{"append", "mode"} {
		switch unquoted(args.fields[name]) {
		case "true", "append", "a":
			args.take(name)
			args.reject(name, "is not supported, so nothing was written; add to a file with edit, or with >> in bash")
		}
	}
}

// invisibleChanges describes the differences between two texts that a reader would not see: line
// endings, byte order mark and encoding.
func invisibleChanges(before, after string) []string {
	var notes []string
	was := lineEndings(before)
	now := lineEndings(after)
	if was != now && was != "" && now != "" {
		notes = append(notes, fmt.Sprintf("Its line endings were %s and are now %s.", was, now))
	}
	if strings.HasPrefix(before, bom) && !strings.HasPrefix(after, bom) {
		notes = append(notes, "Its byte order mark is gone.")
	}
	if !utf8.ValidString(before) {
		notes = append(notes, "It was not UTF-8 text, and now is.")
	}
	return notes
}

// lineEndings names the line endings of text, or returns "" if it has none.
func lineEndings(text string) string {
	all := strings.Count(text, "\n")
	crlf := strings.Count(text, "\r\n")
	switch {
	case all == 0:
		return ""
	case crlf == 0:
		return "LF"
	case crlf == all:
		return "CRLF"
	}
	return "a mix of CRLF and LF"
}
