package changes

import (
	"maps"
	"path"
	"slices"
	"strings"

	"tau/internal/text/diff"
	"tau/internal/text/format"
	"tau/internal/text/rawjson"
	"tau/loop"
)

// A fileFromCalls is what can be pieced together about a file from the calls alone, with no records.
type fileFromCalls struct {
	FileDiff
	content string  // as of the last write, if its Status is Added
	edits   []piece // those that content does not include
}

// untrackedFiles returns what was done by the edits and writes that have no record.
// A file outside the project cannot be in a patch, so it gets a note in d.
func (l *Log) untrackedFiles(d *Diff, nodes []*node) map[Path]*FileDiff {
	outside := map[Path]bool{}
	byPath := map[Path]*fileFromCalls{}
	for _, n := range nodes {
		if !n.wrote || !n.untracked {
			continue
		}
		result, arguments := l.callOf(n)
		if result == nil {
			continue
		}
		name := l.projectPath(rawjson.StringAt(arguments, "path"))
		if CheckPaths(name) != nil {
			outside[Path(rawjson.StringAt(arguments, "path"))] = true
			continue
		}
		if byPath[name] == nil {
			byPath[name] = &fileFromCalls{FileDiff: FileDiff{Path: name, Status: Modified}}
		}
		byPath[name].Entries = append(byPath[name].Entries, n.id)
		byPath[name].add(result, arguments)
	}
	if len(outside) > 0 {
		d.notePartial("Outside the session's directory, and left out: " + Names(slices.Sorted(maps.Keys(outside)), 5) + ".")
	}
	files := map[Path]*FileDiff{}
	for name, f := range byPath {
		if f.Status == Added {
			f.edits = slices.Insert(f.edits, 0, piece{new: Version{Mode: Regular}, hunks: Compare(nil, []byte(f.content))})
		}
		f.setPieces(f.edits...)
		files[name] = &f.FileDiff
	}
	return files
}

// callOf returns a result and the arguments of its call, or nil if the call is lost.
func (l *Log) callOf(n *node) (result *loop.Message, arguments []byte) {
	asked, answered := l.session.Entry(n.lastMessage), l.session.Entry(n.id)
	if asked == nil || asked.Message == nil || answered == nil {
		return nil, nil
	}
	for _, block := range asked.Message.Content {
		if block.Type == loop.BlockToolCall && block.ID == answered.Message.ToolCallID {
			return answered.Message, block.Arguments
		}
	}
	return nil, nil
}

// projectPath turns a call's path into one from the working directory, or from
// the repository's root if other runs have recorded where that is.
func (l *Log) projectPath(name string) Path {
	name = format.Relative(path.Clean(strings.TrimPrefix(name, "@")), l.session.Header().Cwd)
	if path.IsAbs(name) || strings.HasPrefix(name, "~/") {
		return ""
	}
	for _, r := range l.records {
		if r.record.Base != nil {
			return Path(path.Join(string(r.record.Base.Dir), name))
		}
	}
	return Path(name)
}

// add takes in the next edit or write.
func (f *fileFromCalls) add(result *loop.Message, arguments []byte) {
	lines, numbered := EditLines(arguments, result.Details)
	showsOldLines := slices.ContainsFunc(lines, func(l diff.Line) bool { return l.Mark != diff.Added })
	if result.ToolName == "write" && (f.Status == Added || !showsOldLines) {
		f.Status = Added // or replaced, but the session does not say what
		f.NewMode = Regular
		f.content = rawjson.StringAt(arguments, "content")
		f.edits = nil
		return
	}
	if edited, ok := replaceAll(f.content, replacements(arguments)); ok && f.Status == Added && f.edits == nil {
		f.content = edited
	} else if hunks := diff.Format(lines); hunks != "" {
		f.Unnumbered = f.Unnumbered || !numbered
		f.edits = append(f.edits, piece{old: Version{Mode: Regular}, new: Version{Mode: Regular}, hunks: hunks})
	}
}

// EditLines returns what a call of the edit tool did, as its result recorded it.
// Without such a record it returns what the call asked for, whose line numbers
// are not the file's.
func EditLines(arguments, details []byte) (lines []diff.Line, numbered bool) {
	lines, _ = diff.Parse(rawjson.StringAt(details, "patch"))
	if len(lines) == 0 {
		lines = diff.ParseNumbered(rawjson.StringAt(details, "diff"))
	}
	if lines != nil {
		return lines, true
	}
	var b diff.Builder
	for pair := range slices.Chunk(replacements(arguments), 2) {
		b.Skip(1)
		b.Compare(diff.Split(pair[0]+"\n"), diff.Split(pair[1]+"\n"))
	}
	return b.Lines(), false
}

// replacements reads an edit's arguments as pairs of an old and a new text.
func replacements(arguments []byte) (pairs []string) {
	add := func(edit []byte) {
		if old, new := rawjson.StringAt(edit, "oldText"), rawjson.StringAt(edit, "newText"); old != new {
			pairs = append(pairs, old, new)
		}
	}
	add(arguments) // the older form has one edit and no list
	edits := rawjson.Get(arguments, "edits")
	_ = rawjson.Array(edits, add) // anything else holds no edits
	return pairs
}

// replaceAll makes the replacements, and reports whether each matched in one place.
// It does not use the diff in the edit's result, which old versions of Pi can get wrong.
func replaceAll(text string, pairs []string) (edited string, ok bool) {
	ok = len(pairs) > 0
	for pair := range slices.Chunk(pairs, 2) {
		ok = ok && strings.Count(text, pair[0]) == 1
	}
	return strings.NewReplacer(pairs...).Replace(text), ok
}
