package changes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tau/internal/text/format"
	"tau/loop"
)

// TurnLine describes a record together with those of the earlier calls of its
// turn. It also reports whether the line can be left out, because the line of a later
// call in the turn covers it or because it says nothing.
func (l *Log) TurnLine(id string) (line string, redundant bool) {
	n := l.nodes[id]
	if n == nil || n.record == nil {
		return "cannot be read", false
	}
	turn := *n.record
	for earlier := n.earlierInTurn(); earlier != nil; earlier = earlier.earlierInTurn() {
		turn.Files = slices.Concat(earlier.record.Files, turn.Files)
		turn.Folders = slices.Concat(earlier.record.Folders, turn.Folders)
		turn.Touched = slices.Concat(earlier.record.Touched, turn.Touched)
		turn.Ignored = cmp.Or(turn.Ignored, earlier.record.Ignored)
		turn.Failure = cmp.Or(turn.Failure, earlier.record.Failure)
	}
	return turn.Describe(), n.hasLater || !n.record.isWorthShowing()
}

// isWorthShowing reports whether a record has more than the tracker's own bookkeeping.
func (r *Record) isWorthShowing() bool {
	return r.Base != nil || len(r.Files)+len(r.Folders)+len(r.Touched) > 0 || r.Ignored != "" || r.Failure != ""
}

// earlierInTurn returns the record of the call before that of n's record, if the same reply made both.
func (n *node) earlierInTurn() *node {
	if n.record == nil || n.record.Call == "" {
		return nil
	}
	for n = n.parent; n != nil && n.role != loop.RoleAssistant; n = n.parent {
		if n.record != nil && n.record.Call != "" && n.record.isWorthShowing() {
			return n
		}
	}
	return nil
}

// Describe returns one line about what the record found.
func (r *Record) Describe() string {
	var parts []string
	if r.Base != nil {
		parts = append(parts, r.Base.describe())
	}
	if files := slices.DeleteFunc(slices.Clone(r.Files), func(f *File) bool { return f.Ignored }); len(files) > 0 {
		parts = append(parts, r.describeFiles(files))
	}
	if folders := slices.Concat(r.Folders, r.Touched); len(folders) > 0 {
		parts = append(parts, "not kept: "+Names(folders, 3))
	}
	if r.Ignored != "" {
		parts = append(parts, "left out: "+r.Ignored.Shown())
	}
	if r.Failure != "" {
		parts = append(parts, "unknown: "+r.Failure)
	}
	return cmp.Or(strings.Join(parts, "; "), "none")
}

func (b *Base) describe() string {
	switch {
	case b.NoGit != "":
		return "commands are not tracked (" + b.NoGit + ")"
	case b.Commit == "":
		return "tracking, with no commit yet"
	}
	return "tracking from commit " + b.Commit[:8]
}

func (r *Record) describeFiles(files []*File) string {
	var paths []Path
	var plus, minus, omitted int
	for _, f := range files {
		paths = append(paths, f.Path)
		lines := f.summary()
		plus += lines.added
		minus += lines.removed
		if f.Omitted != "" {
			omitted++
		}
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	text := format.Plural(len(paths), "file")
	switch {
	case r.Base != nil:
		text += " uncommitted"
	case r.By == User:
		text += " by you"
	default:
		text += fmt.Sprintf(" +%d -%d", plus, minus)
	}
	if r.Doubt != "" {
		text += ", uncertain"
	}
	if omitted > 0 {
		text += fmt.Sprintf(", %s not kept", format.Count(omitted))
	}
	return text + ": " + Names(paths, 5)
}
