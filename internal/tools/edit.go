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

	"tau/internal/atomicfile"
	"tau/internal/rawjson"
	"tau/internal/text/diff"
	"tau/loop"
)

const editDescription = "Replace pieces of text in one file. Each oldText is looked up in the file as it is before the call, " +
	"must occur there exactly once, and must not overlap another. Either all the edits are made or none is."

const editSchema = `{"type":"object","properties":{` +
	`"path":{"type":"string","description":"The file, absolute or from the working directory"},` +
	`"edits":{"type":"array","description":"All the changes to this file","items":{"type":"object","properties":{` +
	`"oldText":{"type":"string","description":"Text copied from the file, whitespace included, and just long enough to be unique"},` +
	`"newText":{"type":"string","description":"What to put in its place"}` +
	`},"required":["oldText","newText"]}}` +
	`},"required":["path","edits"]}`

const (
	maxEditBytes = 64 << 20 // an edit holds the file in memory
	maxDiffBytes = 1 << 20  // a diff goes into events and the session
)

type edit struct{ oldText, newText string }

func (c Config) edit(ctx context.Context, call loop.ToolCall) (loop.ToolResult, error) {
	args := parseArguments(call.Arguments)
	path := args.nonEmptyText("path")
	edits := parseEdits(args)
	if args.err != nil {
		return loop.ToolResult{}, args.err
	}
	change, err := editFile(ctx, c.resolve(path), edits)
	if err != nil {
		return loop.ToolResult{}, cannot("edit", path, err)
	}
	d := details{Diff: change.Numbered(), FirstChangedLine: change.FirstChangedLine()}
	if len(d.Diff) > maxDiffBytes {
		d.Diff = d.Diff[:cutPoint(d.Diff, maxDiffBytes)] + "\n ..."
	} else {
		d.Patch = change.Unified(path)
	}
	return result("Edited "+path+".", d), nil
}

// parseEdits also takes the shapes that models send by mistake: the list inside
// a string, one edit with no list, or oldText and newText beside path.
func parseEdits(args *arguments) []edit {
	var edits []edit
	add := func(from *arguments) {
		edits = append(edits, edit{from.nonEmptyText("oldText"), from.text("newText")})
	}
	addItem := func(object []byte) {
		item := parseArguments(object)
		item.prefix = fmt.Sprintf("edits[%d].", len(edits))
		if item.err != nil {
			args.refuse(strings.TrimSuffix(item.prefix, "."), "must be an object with oldText and newText")
		}
		add(item)
		args.err = cmp.Or(args.err, item.err)
	}
	list := bytes.TrimSpace([]byte(args.unquoted("edits")))
	switch {
	case !args.has("edits"):
	case !json.Valid(list) || list[0] != '{' && list[0] != '[':
		args.refuse("edits", "must be an array of objects with oldText and newText")
	case list[0] == '{':
		addItem(list)
	default:
		rawjson.Array(list, addItem)
	}
	if args.optionalText("oldText") != "" {
		add(args)
	}
	if len(edits) == 0 && args.err == nil {
		args.refuse("edits", "must hold at least one edit")
	}
	return edits
}

func editFile(ctx context.Context, path string, edits []edit) (*diff.Diff, error) {
	content, err := readWhole(ctx, path, maxEditBytes)
	if err != nil {
		return nil, err
	}
	edited, change, err := applyEdits(ctx, content, edits)
	if err != nil {
		return nil, err
	}
	return change, atomicfile.Write(path, []byte(edited), 0o666)
}

// applyEdits matches and compares with LF line ends, then changes only the
// matched bytes of content itself.
func applyEdits(ctx context.Context, content string, edits []edit) (string, *diff.Diff, error) {
	file := lfView(content)
	replacements, err := locate(ctx, file.text, edits)
	if err != nil {
		return "", nil, err
	}
	change := diff.New(file.text, replacements)
	if change.FirstChangedLine() == 0 {
		return "", nil, errors.New("the edits change nothing")
	}
	for i, r := range replacements {
		r = narrow(file.text, r)
		r.Start, r.End = file.source(r.Start), file.source(r.End)
		if strings.Contains(r.Text, "\n") && lineEndsInCRLF(content, r.Start) {
			r.Text = strings.ReplaceAll(r.Text, "\n", "\r\n")
		}
		replacements[i] = r
	}
	return diff.Apply(content, replacements), change, ctx.Err()
}

// locate returns the edits as replacements in text, in order.
func locate(ctx context.Context, text string, edits []edit) ([]diff.Replacement, error) {
	type match struct {
		diff.Replacement
		edit int
	}
	matches := make([]match, len(edits))
	m := matcher{text: text}
	for i, e := range edits {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		start, end, err := m.find(lfView(e.oldText).text)
		if err != nil {
			return nil, fmt.Errorf("edits[%d].oldText %w", i, err)
		}
		matches[i] = match{diff.Replacement{Start: start, End: end, Text: lfView(e.newText).text}, i}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(a.Start, b.Start) })
	replacements := make([]diff.Replacement, len(matches))
	for i, m := range matches {
		if i > 0 && m.Start < matches[i-1].End {
			return nil, fmt.Errorf("edits[%d] and edits[%d] overlap; make them one edit", matches[i-1].edit, m.edit)
		}
		replacements[i] = m.Replacement
	}
	return replacements, nil
}

// narrow leaves out what r would replace with itself at either end, so that
// lines quoted only for context keep their line endings.
func narrow(text string, r diff.Replacement) diff.Replacement {
	for r.Start < r.End && r.Text != "" && text[r.End-1] == r.Text[len(r.Text)-1] {
		r.End, r.Text = r.End-1, r.Text[:len(r.Text)-1]
	}
	for r.Start < r.End && r.Text != "" && text[r.Start] == r.Text[0] {
		r.Start, r.Text = r.Start+1, r.Text[1:]
	}
	return r
}

// lineEndsInCRLF looks at the line that holds offset or, if that one has no
// ending, at the line before.
func lineEndsInCRLF(content string, offset int) bool {
	end := offset + strings.IndexByte(content[offset:], '\n')
	if end < offset {
		end = strings.LastIndexByte(content, '\n')
	}
	return end > 0 && content[end-1] == '\r'
}
