package track

import (
	"context"
	"fmt"
	"strings"

	"tau/internal/changes"
	"tau/internal/text/format"
)

// noteRepository says so if git will show the restored files as changed, because a restore
// leaves HEAD and the index alone. undone are the records that are being taken back.
func (p *planner) noteRepository(ctx context.Context, undone []*changes.Record) error {
	var before, after *changes.Head // the agent's first move, and its last
	onlyAgent := true
	current := p.state.Head
	for _, r := range undone {
		if r.Head == nil {
			continue
		}
		if before == nil && r.By == changes.Agent {
			before = current
		}
		current = r.Head
		if before != nil {
			after = r.Head
			onlyAgent = onlyAgent && r.By == changes.Agent && r.Doubt == ""
		}
	}
	if p.base.NoGit != "" || before == nil && len(p.Puts) == 0 {
		return nil
	}
	request := &Request{Op: Status, Base: p.base}
	if before != nil {
		request.Branch = before.Branch
	}
	now, err := p.disk(ctx, request)
	if err != nil {
		return err
	}
	if before == nil || now.Head == *before {
		p.noteStaged(setOf(now.Staged))
		return nil
	}
	note := "HEAD moved from " + describeHead(*before) + " to " + describeHead(now.Head) + ", and stays there. "
	hasOtherCommits := before.Branch != "" && before.Branch != now.Head.Branch && now.BranchTip != before.Commit
	if onlyAgent && now.Head == *after && !hasOtherCommits {
		note += "To move it back and keep the files: " + commandToReturn(*before, now.Head)
	} else { // someone else's commits may be on top, which a reset would drop
		note += "git reflog shows the steps; git reset moves it back and keeps the files."
	}
	p.Notes = append(p.Notes, note)
	return nil
}

func (p *planner) noteStaged(staged map[changes.Path]bool) {
	var paths []changes.Path
	for _, put := range p.Puts {
		if staged[put.Path] {
			paths = append(paths, put.Path)
		}
	}
	if len(paths) > 0 {
		p.Notes = append(p.Notes, "Changes to "+changes.Names(paths, 20)+" are still staged; git reset unstages them.")
	}
}

// status answers a [Status] request.
func (p *project) status(ctx context.Context, branch changes.Path) *Reply {
	own := &repository{dir: p.root}
	reply := &Reply{Head: own.head(ctx), Seen: changes.Record{Base: p.base}}
	// The prefix keeps a name from being taken for an option.
	reply.BranchTip = own.resolve(ctx, "refs/heads/"+strings.TrimPrefix(string(branch), "refs/heads/"))
	// This fails if there is no commit, and nothing then counts as staged.
	names, _ := own.records(ctx, "diff-index", "--cached", "--name-only", "-z", "--no-renames", "HEAD", "--")
	for _, name := range names {
		reply.Staged = append(reply.Staged, changes.Path(name))
	}
	return reply
}

func describeHead(h changes.Head) string {
	if h.Commit == "" {
		return "no commit"
	}
	commit := fmt.Sprintf("%.8s", h.Commit)
	if h.Branch == "" {
		return commit
	}
	return commit + " on " + strings.TrimPrefix(h.Branch.Shown(), "refs/heads/")
}

func commandToReturn(to, now changes.Head) string {
	switch {
	case to.Commit == "":
		return "git update-ref -d HEAD && git reset"
	case to.Branch == now.Branch:
		return "git reset " + to.Commit
	case to.Branch == "":
		return "git update-ref --no-deref HEAD " + to.Commit + " && git reset"
	}
	return "git symbolic-ref HEAD " + format.ShellWord(to.Branch.Shown()) + " && git reset"
}
