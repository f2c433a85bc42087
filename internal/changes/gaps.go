package changes

import (
	"maps"
	"slices"
	"strings"

	"tau/internal/text/rawentry"
	"tau/internal/text/rawjson"
	"tau/loop"
)

// Gaps are the reasons why the records of part of a branch are not exactly what the agent did.
// A diff or a restore is partial if it has any.
type Gaps struct {
	Notes   []string // a sentence for each reason
	Folders []Path   // the folders that the agent made, and whose files are not tracked
}

// Gaps returns the gaps after the entry from, up to and including the entry at.
// from must be "" or an ancestor of at.
func (l *Log) Gaps(from, at string) (gaps Gaps) {
	note := func(reason string) {
		if sentence := "This is partial: " + reason + "."; !slices.Contains(gaps.Notes, sentence) {
			gaps.Notes = append(gaps.Notes, sentence)
		}
	}
	branch := l.branch(at)
	start := indexOf(branch, from) + 1
	state := NewState(recordsOf(branch[:start])...)
	made, touched := map[Path]bool{}, map[Path]bool{}
	for _, n := range branch[start:] {
		switch {
		case n.damage != nil:
			note(n.damage.Error())
		case n.untracked:
			note("some runs were not tracked, so only their edits and writes are known")
		case n.ran && n.base.NoGit != "":
			note("commands were not tracked (" + n.base.NoGit + ")")
		case n.ran && !n.marksAllTools: // an earlier release, which did not watch these folders either
			setAll(touched, state.Folders)
		case n.record != nil:
			r := n.record
			if r.Doubt != "" && r.Doubt != DuringJob && len(r.Files)+len(r.Folders)+len(r.Touched) > 0 {
				note("some changes were found after " + r.Doubt.cause() + ", and may not be the agent's")
			}
			if r.By == Agent {
				setAll(made, r.Folders)
				setAll(touched, r.Touched)
				for _, folder := range r.Removed { // a folder that the agent made and removed again is no gap
					touched[folder] = !made[folder]
					delete(made, folder)
				}
			}
			state.Add(r)
		}
	}
	maps.DeleteFunc(touched, func(folder Path, is bool) bool { return !is || made[folder] })
	if len(touched) > 0 {
		note("commands may have changed " + Names(slices.Sorted(maps.Keys(touched)), 20) +
			", which are not tracked, as repositories of their own or for their many files")
	}
	if end := l.nodes[at]; end != nil && end.failure != "" {
		note("the files could not be looked at (" + end.failure + ")")
	} else if end != nil && !end.hasChild && l.DoubtAt(at) != "" {
		note("the run was killed or is still going, so the latest changes are not recorded")
	}
	gaps.Folders = slices.Sorted(maps.Keys(made))
	return gaps
}

func (d Doubt) cause() string {
	if d == AfterFailure {
		return "a failed look at the files"
	}
	return "a kill"
}

func indexOf(nodes []*node, id string) int {
	return slices.IndexFunc(nodes, func(n *node) bool { return n.id == id })
}

func setAll(set map[Path]bool, paths []Path) {
	for _, path := range paths {
		set[path] = true
	}
}

// DoubtAt says why the agent may have changed files that a branch has no record of yet.
// It returns "" if whatever has changed since the branch's last record is someone else's work.
func (l *Log) DoubtAt(id string) Doubt {
	switch n := l.nodes[id]; {
	case n == nil || n.base == nil:
		return ""
	case n.unanswered > 0 || n.jobs:
		return AfterKill
	case n.failure != "":
		return AfterFailure
	}
	return ""
}

// IsExactAt reports whether the files were looked at after the last call before an entry.
func (l *Log) IsExactAt(id string) bool {
	for n := l.nodes[id]; n != nil; n = n.parent {
		if n.record != nil {
			return n.failure == ""
		}
		if n.untracked {
			return false
		}
	}
	return true
}

// ShellTool names the tool that runs commands.
const ShellTool = "bash"

// WritesOneFile reports whether a tool of this name changes only the file at its path.
func WritesOneFile(tool string) bool { return tool == "edit" || tool == "write" }

func canChangeFiles(tool string) bool {
	return !slices.Contains([]string{"read", "grep", "find", "ls", "answer"}, tool)
}

// countChangingCalls counts the calls of a reply that were to run and can change files.
func countChangingCalls(e *rawentry.Entry) (calls int) {
	stop := loop.StopReason(e.StopReason)
	e.ToolCalls(func(name []byte) {
		if canChangeFiles(string(name)) && stop != loop.StopError && stop != loop.StopAborted {
			calls++
		}
	})
	return calls
}

// readResult tells a tracked call from an untracked one, as when Pi has resumed the session.
// A tracked edit or write always has a record, and the result of any other tracked call has a mark.
func (n *node) readResult(e *rawentry.Entry, message []byte) {
	tool := string(e.ToolName)
	if !canChangeFiles(tool) {
		return
	}
	n.unanswered = max(0, n.unanswered-1)
	if WritesOneFile(tool) {
		n.wrote = !e.IsError
		n.untracked = n.wrote && !n.hasRecord()
		return
	}
	details := rawjson.Get(message, "details")
	marked := rawjson.Bool(rawjson.Get(details, "tracked"))
	canBeMarked := tool == ShellTool || n.marksAllTools && hasRoomForMark(details)
	n.ran = marked || !e.IsError || tool == ShellTool && hasExitReport(e)
	n.untracked = n.ran && (n.base == nil || canBeMarked && !marked && !n.hasRecord() && n.failure == "")
}

// hasExitReport tells a command that ran and failed from one that was refused, by the sentence with
// which tau and Pi end the result. Only an unmarked result needs this, and it records no other sign.
func hasExitReport(e *rawentry.Entry) bool {
	var text string
	e.Blocks(func(_, block []byte) { text += "\n" + rawjson.StringAt(block, "text") })
	return strings.Contains(text, "\nThe command ") || strings.Contains(text, "\nCommand ")
}

// hasRecord reports whether a call's record stands between its result and the message before.
func (n *node) hasRecord() bool {
	for n = n.parent; n != nil && n.role == ""; n = n.parent {
		if n.damage != nil || n.record != nil && n.record.Call != "" {
			return true
		}
	}
	return false
}

// MarkTracked adds "tracked": true to the details of a tool's result, if the tool may
// change any file. Most such calls change nothing and get no record, so this is the only
// sign that they were tracked.
func MarkTracked(tool string, details []byte) []byte {
	if !canChangeFiles(tool) || WritesOneFile(tool) || !hasRoomForMark(details) {
		return details
	}
	return rawjson.Builder(nil).Open().Without(details, "tracked").Bool("tracked", true).Close()
}

// hasRoomForMark reports whether details are an object or absent. An extension's may be any other value.
func hasRoomForMark(details []byte) bool { return rawjson.IsNull(details) || details[0] == '{' }
