package export

import (
	"fmt"
	"slices"
	"strings"

	"tau/internal/changes"
	"tau/internal/sessions"
	"tau/internal/text/diff"
	"tau/internal/text/format"
	"tau/internal/text/markdown"
)

// A review is what the agent did to the files on the active branch. Its texts are redacted.
type review struct {
	title   string // "" if there is nothing to say
	counts  string // of lines
	warning string // set if it is not exact, so that tau-session diff exits 1
	notes   string
	files   []changedFile
}

// A changedFile is one file's net change.
type changedFile struct {
	path    string
	status  string   // such as "added" or "binary"; "" for a plain change of text
	counts  string   // of lines
	note    string   // a sentence on what is not shown
	entries []string // that changed it
	hunks   string
	patch   string // as git apply takes it; "" if the hunks are not the whole change
	exact   bool   // the hunks' line numbers are the file's
}

func (l *layout) readReview(leaf string) {
	d := &changes.Diff{Partial: true, Notes: []string{"The session was not tracked, so what its commands did to files is unknown."}}
	if l.hasChanges { // reading the log is another pass over the session
		d, _ = changes.Read(l.session).Diff("", leaf) // only a start that is off the branch is an error
	} else if !l.ranCommands {
		return
	}
	r := &l.review
	var added, removed int
	for _, f := range d.Files {
		r.files = append(r.files, describeFile(f))
		added += f.Added
		removed += f.Removed
		l.redact.text(f.Hunks) // learns the secrets that another file may hold bare
	}
	for i := range r.files {
		f := &r.files[i]
		l.redact.each(&f.path, &f.note, &f.hunks, &f.patch)
	}
	if len(d.LeftOut) > 0 {
		d.Notes = append(d.Notes, "Also written, but outside the project or ignored by git: "+changes.Names(d.LeftOut, 20)+".")
	}
	r.notes = l.redact.text(strings.Join(d.Notes, " "))
	if d.Partial {
		r.warning = "partial: not exact"
	}
	switch {
	case len(r.files) > 0:
		r.title = format.Plural(len(r.files), "file") + " changed"
		r.counts = lineCounts(added, removed)
	case r.notes != "":
		r.title = "No changed files to show"
	default:
		r.title = "No files changed"
	}
}

func describeFile(f changes.FileDiff) changedFile {
	file := changedFile{path: f.Path.Shown(), entries: f.Entries, hunks: f.Hunks, exact: !f.Unnumbered}
	var facts []string
	add := func(holds bool, fact string) {
		if holds {
			facts = append(facts, fact)
		}
	}
	add(f.Status != changes.Modified, string(f.Status))
	add(f.Binary, "binary")
	add(f.NewMode == changes.Link, "link")
	add(f.Hunks == "" && !f.Binary && f.Note != "", "not kept")
	add(f.Uncertain, "uncertain")
	add(f.Status == changes.Modified && f.OldMode != f.NewMode, "mode "+string(f.NewMode))
	file.status = strings.Join(facts, ", ")
	if f.Hunks != "" {
		file.counts = lineCounts(f.Added, f.Removed)
	}
	if f.Hunks != "" && !f.Binary { // a binary patch holds both whole contents, where redaction cannot see
		file.patch = f.Patch()
	}
	if f.Note != "" {
		file.note = "Note: " + strings.ReplaceAll(f.Note, "your", "the user's") + "."
	}
	return file
}

func lineCounts(added, removed int) string { return fmt.Sprintf("+%d −%d", added, removed) }

// parts returns what is shown when the file is opened.
func (f *changedFile) parts() []part {
	parts := appendText(nil, partNote, "", f.note)
	if lines, _ := diff.Parse(f.hunks); len(lines) > 0 {
		parts = append(parts, part{kind: partDiff, language: f.path, lines: lines, numbered: f.exact, text: f.patch})
	}
	return parts
}

// An outcome says how the active branch ended. Its texts are redacted.
type outcome struct {
	state       sessions.State // "" if the branch has no message
	word, cause string
	typedAnswer string // the typed answer, as indented JSON

	answerID   string // the last reply that says something, or ""
	excerpt    string
	answerName string // for a link to it
}

const excerptWidth = 240

// checked is the state of a run that is done and whose check has passed. No other is shown as a success.
const checked sessions.State = "checked"

func (l *layout) readOutcome(nodes []*node, leaf string) {
	if !slices.ContainsFunc(nodes, func(n *node) bool { return n.active && n.messages > 0 }) {
		return
	}
	s := sessions.LastRun(l.session, leaf)
	e := &l.outcome
	e.state = s.State
	e.word, e.cause = describeStatus(s.Status)
	switch {
	case s.State != sessions.Done:
	case s.Check != nil && s.Check.Passed:
		e.state = checked
		e.word = "Done"
		e.cause = "The check passed" + labelled(": ", s.Check.Command)
	case l.lastCommandFailed:
		e.cause = "The last command failed."
	}
	e.cause = format.Preview(l.redact.text(e.cause), excerptWidth)
	if s.Result != nil {
		e.typedAnswer = indent(l.redact.json(s.Result))
	}
	e.answerName = "Last answer"
	for _, n := range slices.Backward(nodes) {
		if n.active && n.kind == promptNode {
			e.answerName = "Last answer, to an earlier prompt"
		}
		if !n.active || n.kind != replyNode {
			continue
		}
		text := strings.TrimSpace(l.load(n.id).Text())
		if text != "" || e.typedAnswer != "" {
			e.answerID = n.id
			e.excerpt = excerpt(text, excerptWidth)
			return
		}
	}
}

func describeStatus(s sessions.Status) (word, cause string) {
	switch s.State {
	case sessions.Done:
		return "Finished", "" // that the model stopped says nothing of whether it succeeded
	case sessions.Failed:
		return "Failed", s.ErrorMessage
	case sessions.Aborted:
		return "Aborted", ""
	case sessions.Limit:
		return "Stopped at a limit", s.Limit
	}
	return "Unfinished", "The run was interrupted, or was still going at the export."
}

// excerpt returns the start of some Markdown as one line of plain words.
func excerpt(text string, width int) string {
	start := text[:min(len(text), 8*width)]
	return format.Preview(markdown.ParseMessage(start).PlainText(), width)
}
