package tools

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"tau/internal/text/diff"
	"tau/internal/text/rawjson"
	"tau/loop"
)

var editTool = builtin{
	name: "edit",
	description: "Replace pieces of text in one file. Each oldText must occur exactly once in the file " +
		"as it is before the call, and overlap no other. Either all the edits are made or none is.",
	schema: `{"type":"object","properties":{` +
		`"path":{"type":"string","description":"The file, absolute or from the working directory"},` +
		`"edits":{"type":"array","description":"All the changes to this file","items":{"type":"object","properties":{` +
		`"oldText":{"type":"string","description":` +
		`"Text copied from the file, whitespace included, and just long enough to be unique"},` +
		`"newText":{"type":"string","description":"What to put in its place"}` +
		`},"required":["oldText","newText"]}}` +
		`},"required":["path","edits"]}`,
	usage: `The arguments of edit are path and edits, a list of {"oldText", "newText"}. Each edit changes one place.`,
	run:   Config.edit,
}

const (
	maxEditBytes = 64 << 20 // an edit holds the file in memory
	maxDiffBytes = 1 << 20  // a diff goes into events and the session
)

type edit struct{ oldText, newText string }

func (c Config) edit(ctx context.Context, args *call) (loop.ToolResult, error) {
	path := args.nonEmptyText("path")
	edits := parseEdits(args)
	if err := args.err(); err != nil {
		return loop.ToolResult{}, err
	}
	target := c.resolve(path)
	file, size, err := openLocked(ctx, target)
	if err != nil {
		return loop.ToolResult{}, c.openError(ctx, "edit", path, err)
	}
	defer file.Close()
	before, err := readAll(ctx, file, size, maxEditBytes)
	if err != nil {
		return loop.ToolResult{}, fileError("edit", path, err)
	}
	after, change, err := applyEdits(ctx, before, edits)
	if err != nil {
		return loop.ToolResult{}, fileError("edit", path, err)
	}
	if args.preview != nil {
		*args.preview = c.fileEffect(target, &before, after)
		return loop.ToolResult{}, nil
	}
	notes, err := replaceFile(target, after)
	if err != nil {
		return loop.ToolResult{}, fileError("edit", path, err)
	}
	d := details{Diff: change.Numbered(), FirstChangedLine: change.FirstChangedLine()}
	if len(d.Diff) > maxDiffBytes {
		d.Diff = d.Diff[:nextBoundary(d.Diff, maxDiffBytes)] + "\n ..."
	} else {
		d.Patch = change.Unified(path)
	}
	return result("Edited "+path+".", d, notes...), nil
}

// parseEdits reads the list of edits. It also accepts the shapes that models send by mistake: the list
// encoded in a string, a single edit instead of a list, or oldText and newText next to path.
func parseEdits(args *call) []edit {
	var edits []edit
	add := func(prefix string) {
		edits = append(edits, edit{args.nonEmptyText(prefix + "oldText"), args.text(prefix + "newText")})
	}
	addItem := func(object []byte) {
		name := fmt.Sprintf("edits[%d]", len(edits))
		if err := args.addFields(name+".", object); err != nil {
			args.reject(name, "must be an object with oldText and newText")
		}
		add(name + ".")
	}
	list := bytes.TrimSpace([]byte(unquoted(args.take("edits"))))
	switch {
	case !args.has("edits"):
	case !json.Valid(list) || list[0] != '{' && list[0] != '[':
		args.reject("edits", "must be an array of objects with oldText and newText")
		return nil
	case list[0] == '{':
		addItem(list)
	default:
		rawjson.Array(list, addItem)
	}
	// Some models send an empty oldText next to a real list of edits. That is not an edit.
	if args.optionalText("oldText") != "" || args.has("oldText") && len(edits) == 0 {
		add("")
	}
	if len(edits) == 0 {
		args.reject("edits", "must hold at least one edit")
	}
	return edits
}

// applyEdits returns content with the edits made. It matches on a copy with LF line endings, and then
// changes only the matched bytes, so the rest of the file keeps its line endings.
func applyEdits(ctx context.Context, content string, edits []edit) (string, *diff.Diff, error) {
	file := lfView(content)
	replacements, err := locate(ctx, file.text, edits)
	if err != nil {
		return "", nil, err
	}
	change := diff.New(file.text, replacements)
	if change.FirstChangedLine() == 0 {
		return "", nil, errors.New("the edits change nothing: each newText is what the file already has")
	}
	for i, r := range replacements {
		r = narrow(file.text, r)
		r.Start = file.source(r.Start)
		r.End = file.source(r.End)
		if strings.Contains(r.Text, "\n") && lineEndsInCRLF(content, r.Start) {
			r.Text = strings.ReplaceAll(r.Text, "\n", "\r\n")
		}
		replacements[i] = r
	}
	return diff.Apply(content, replacements), change, ctx.Err()
}

// A placedEdit is an edit that has been found in the file.
type placedEdit struct {
	diff.Replacement
	index int // in the call
}

// locate returns the edits as replacements in text, in order. Its error names
// every edit that cannot be made.
func locate(ctx context.Context, text string, edits []edit) ([]diff.Replacement, error) {
	loose := sync.OnceValue(func() *view { return looseView(text) })
	var problems []string
	isUTF8 := sync.OnceValue(func() bool { return utf8.ValidString(text) })
	var placed []placedEdit
	for i, e := range edits {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		e = edit{lfView(e.oldText).text, lfView(e.newText).text}
		r, starts := findEdit(text, loose, e)
		mayQuote := len(problems) < maxQuotedEdits
		switch {
		case len(starts) == 0 && mayQuote:
			problems = append(problems, fmt.Sprintf(notFoundProblem, i)+describeNearest(ctx, text, e))
		case len(starts) == 0:
			problems = append(problems, fmt.Sprintf(notFoundProblem, i))
		case len(starts) > 1:
			problems = append(problems, describeAmbiguous(text, i, e, starts, mayQuote))
		case !isASCII(narrow(text, r).Text) && !isUTF8():
			problems = append(problems, fmt.Sprintf(encodingProblem, i))
		default:
			placed = append(placed, placedEdit{r, i})
		}
	}
	slices.SortStableFunc(placed, func(a, b placedEdit) int { return cmp.Compare(a.Start, b.Start) })
	var replacements []diff.Replacement
	var furthest placedEdit
	for _, p := range placed {
		if p.Start < furthest.End {
			problems = append(problems, fmt.Sprintf(overlapProblem, furthest.index, p.index, lineOf(text, p.Start)))
		}
		if p.End > furthest.End {
			furthest = p
		}
		replacements = append(replacements, p.Replacement)
	}
	return replacements, editError(problems, len(edits))
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// narrow shrinks r to the part that really changes, so that lines which the model quoted only for
// context keep their line endings.
func narrow(text string, r diff.Replacement) diff.Replacement {
	for r.Start < r.End && r.Text != "" && text[r.End-1] == r.Text[len(r.Text)-1] {
		r.End--
		r.Text = r.Text[:len(r.Text)-1]
	}
	for r.Start < r.End && r.Text != "" && text[r.Start] == r.Text[0] {
		r.Start++
		r.Text = r.Text[1:]
	}
	return r
}

// lineEndsInCRLF reports whether the line that contains offset ends in CRLF. For a last line with no
// ending, the line before it decides.
func lineEndsInCRLF(content string, offset int) bool {
	end := offset + strings.IndexByte(content[offset:], '\n')
	if end < offset {
		end = strings.LastIndexByte(content, '\n')
	}
	return end > 0 && content[end-1] == '\r'
}
