package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"tau/internal/changes"
	"tau/internal/changes/track"
	"tau/internal/protocol"
	"tau/internal/sessions"
	"tau/internal/sys/cli"
	"tau/internal/sys/fsutil"
	"tau/internal/text/ansi"
	"tau/internal/text/format"
	"tau/jsonl/session"
)

func (in *invocation) diff(s *session.Session) error {
	at, err := in.leaf(s)
	if err != nil {
		return err
	}
	from, err := sessions.FindEntry(s, in.from)
	if err != nil {
		return err
	}
	d, err := changes.Read(s).Diff(from, at)
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	// A patch that lacks part of the work would apply cleanly, and so do harm.
	withheld := d.Partial && !in.partial
	switch {
	case in.json:
		for _, f := range d.Files {
			in.record(diffRecord{f.Wire(!in.stat && !withheld), d.Partial})
		}
	case in.stat:
		in.diffStat(d.Files)
	case !withheld:
		in.patch(d.Files)
	}
	notes := d.Remarks()
	if withheld && !in.stat {
		notes = append(notes, "no patch was printed, because it would not be exact; --partial prints what is known")
	}
	return in.endWithNotes(notes, withheld)
}

// diffRecord is a changed file as JSON.
type diffRecord struct {
	protocol.ChangedFile
	Partial bool `json:"partial,omitempty"`
}

// patch prints the bytes as they are for a program, and safe and in colour for a terminal.
func (in *invocation) patch(files []changes.FileDiff) {
	isTerminal := cli.IsTerminal(in.stdout)
	for _, f := range files {
		if !isTerminal {
			in.write(f.Patch())
			continue
		}
		inHunk := false
		for line := range strings.Lines(f.Patch()) {
			inHunk = line[0] == '@' || inHunk && !strings.HasPrefix(line, "diff ")
			colour := bold
			if inHunk {
				colour = map[byte]style{'@': cyan, '+': green, '-': red}[line[0]]
			}
			in.line(in.paint(colour, ansi.Strip(strings.TrimSuffix(line, "\n"))))
		}
	}
}

func (p *printer) diffStat(files []changes.FileDiff) {
	if len(files) == 0 {
		return
	}
	rows := [][]string{{"STATUS", "+", "-", "PATH"}}
	var added, removed int
	for _, f := range files {
		row := []string{string(f.Status), format.Count(f.Added), format.Count(f.Removed), f.Path.Shown()}
		if f.Binary || f.Hunks == "" && f.Note != "" { // it has no lines to count
			row[1] = "-"
			row[2] = "-"
		}
		rows = append(rows, row)
		added += f.Added
		removed += f.Removed
	}
	total := []string{"total", format.Count(added), format.Count(removed), format.Plural(len(files), "file")}
	p.table("lrrl", append(rows, total))
}

// endWithNotes ends a command with some sentences on stderr, and with a status that says whether its result is exact.
func (in *invocation) endWithNotes(sentences []string, isPartial bool) error {
	for _, sentence := range sentences {
		in.note(errors.New(sentence))
	}
	if isPartial {
		return errNothing
	}
	return nil
}

func (in *invocation) restore(s *session.Session) error {
	if in.at == "" {
		return cli.UsageError("restore needs --at ENTRY; 'tau-session tree' lists the entries")
	}
	ctx := context.Background()
	log, at, base, err := in.trackedEntry(s)
	if err != nil {
		return err
	}
	dir, err := in.projectToRestore(ctx, s, base)
	if err != nil {
		return err
	}
	plan, err := track.PlanRestore(ctx, track.Local(dir), log, track.RestoreRequest{From: s.Leaf(), To: at, All: true, Force: in.force})
	if err != nil {
		return err
	}
	if conflict := plan.Check(); conflict != nil {
		if wire := plan.Wire(nil); in.json {
			in.record(protocol.Restored{Restored: []string{}, Conflicts: wire.Conflicts, Uncertain: wire.Uncertain, Partial: wire.Partial})
		}
		in.note(fmt.Errorf("%w; --force goes on and keeps a copy", conflict))
		return in.endWithNotes(plan.Notes, true)
	}
	var copies []changes.Path
	if !in.dryRun {
		copies, err = plan.Apply(ctx)
	}
	if err != nil {
		return err
	}
	in.printRestored(s, plan, copies)
	if in.dryRun && len(plan.Conflicts) > 0 {
		in.note(errors.New("a copy would be kept of " + changes.Names(plan.Conflicts, 20)))
	}
	return in.endWithNotes(plan.Notes, plan.Partial)
}

// printRestored prints what a restore did, or would do.
func (in *invocation) printRestored(s *session.Session, plan *track.Plan, copies []changes.Path) {
	if in.json {
		in.record(plan.Wire(copies))
		return
	}
	restored, removed := "restored ", "removed "
	if in.dryRun {
		restored, removed = "would restore ", "would remove "
	}
	for _, put := range plan.Puts {
		if put.Version.Exists() {
			in.line(restored, put.Path.Shown())
		} else {
			in.line(removed, put.Path.Shown())
		}
	}
	for _, path := range copies {
		in.line("kept your version as ", path.Shown())
	}
	if plan.WayBack != "" && !in.dryRun {
		in.line("to take this back: ", in.restoreCommand(s, plan.WayBack))
	}
}

// restoreCommand returns the command that restores the same project to another entry.
func (in *invocation) restoreCommand(s *session.Session, at string) string {
	words := []string{"tau-session", "restore", cmp.Or(s.Path(), "-"), "--at", at}
	if in.cwd != "" {
		words = append(words, "--cwd", in.cwd)
	}
	for i, word := range words {
		words[i] = format.ShellWord(word)
	}
	return ansi.Strip(strings.Join(words, " "))
}

// trackedEntry returns the entry that --at names, and the base of the files there.
func (in *invocation) trackedEntry(s *session.Session) (*changes.Log, string, *changes.Base, error) {
	at, err := in.leaf(s)
	if err != nil {
		return nil, "", nil, err
	}
	log := changes.Read(s)
	base, err := track.BaseAt(log, at)
	return log, at, base, err
}

// projectToRestore chooses the directory whose files change. A session may come
// from anywhere, so its own word on that counts only if it is filed under that directory.
func (in *invocation) projectToRestore(ctx context.Context, s *session.Session, base *changes.Base) (string, error) {
	if in.cwd != "" {
		return in.givenDirectory()
	}
	here, err := os.Getwd()
	if err != nil {
		return "", err
	}
	there := s.Header().Cwd
	if fsutil.IsDir(there) {
		filedIn, _ := in.finder.Dir(there) // with none, it is not filed there
		isOwn := s.Path() != "" && fsutil.SameFile(filedIn, filepath.Dir(s.Path()))
		isHere := fsutil.SameFile(here, there)
		if isOwn || isHere || base.NoGit == "" && track.Root(ctx, here) == track.Root(ctx, there) {
			return there, nil
		}
	}
	if base.Commit == "" {
		return "", fmt.Errorf("the session worked in %s; run restore there, or give --cwd DIR", there)
	}
	err = track.FindCommit(ctx, here, base.Commit)
	if err == nil || errors.Is(err, track.ErrNoGit) {
		return here, err
	}
	return "", fmt.Errorf("the session worked in %s; run restore there or in a clone that has commit %s, "+
		"or give --cwd DIR", there, base.Commit)
}

func (in *invocation) givenDirectory() (string, error) {
	dir, err := filepath.Abs(fsutil.UserHome().Expand(in.cwd))
	if err == nil && !fsutil.IsDir(dir) {
		err = fmt.Errorf("--cwd: %s is not a directory", dir)
	}
	return dir, err
}

// forkWithWorktree makes the worktree first, and takes it away if the session cannot be written.
func (in *invocation) forkWithWorktree(s *session.Session) error {
	if in.cwd != "" {
		return cli.UsageError("--worktree and --cwd cannot be used together")
	}
	ctx := context.Background()
	log, at, base, err := in.trackedEntry(s)
	if err != nil {
		return err
	}
	source, err := repositoryWith(ctx, base, s.Header().Cwd)
	if err != nil {
		return err
	}
	root, err := filepath.Abs(fsutil.UserHome().Expand(in.worktree))
	if err != nil {
		return err
	}
	worktree, err := track.AddWorktree(ctx, source, log, at, root)
	if err != nil {
		return fmt.Errorf("--worktree: %w", err)
	}
	in.cwd = worktree.Cwd
	if err := in.forkAt(s, at); err != nil {
		return errors.Join(err, worktree.Remove(ctx))
	}
	return in.endWithNotes(worktree.Notes, worktree.Partial)
}

// repositoryWith returns a directory in a repository that has the base commit: this one, or else the session's.
func repositoryWith(ctx context.Context, base *changes.Base, sessionDir string) (string, error) {
	if base.Commit == "" {
		reason := cmp.Or(base.NoGit, "the repository had none")
		return "", fmt.Errorf("--worktree needs a base commit, and the session has none: %s", reason)
	}
	here, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for _, dir := range []string{here, sessionDir} {
		err := track.FindCommit(ctx, dir, base.Commit)
		if err == nil || errors.Is(err, track.ErrNoGit) {
			return dir, err
		}
	}
	return "", fmt.Errorf("--worktree needs the base commit %s; run it in a clone that has it, or fetch it", base.Commit)
}
