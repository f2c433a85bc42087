package track

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"tau/internal/changes"
)

// A Worktree is a new git worktree with the files of one entry.
type Worktree struct {
	Cwd     string   // where in it the session worked
	Partial bool     // some files are not as they were
	Notes   []string // sentences that say which

	root  string
	repos []*repository // those that have got their worktree, outermost first
}

// BaseAt returns the base of the files at an entry.
func BaseAt(log *changes.Log, at string) (*changes.Base, error) {
	base := changes.NewState(log.At(at)...).Base
	if base == nil {
		return nil, errors.Join(log.Damage(), ErrNotTracked)
	}
	return base, nil
}

// AddWorktree makes a worktree of the repository that holds dir, with the files as they were at an entry.
// root must be absolute, and missing or empty. No hook, filter or fsmonitor runs. After an error nothing is left.
func AddWorktree(ctx context.Context, dir string, log *changes.Log, at, root string) (*Worktree, error) {
	p, err := newPlanner(Local(dir), log, RestoreRequest{From: at, To: at})
	if err != nil {
		return nil, err
	}
	source, err := openProject(ctx, dir, p.base)
	if err == nil {
		err = source.load(ctx)
	}
	if err != nil {
		return nil, err
	}
	puts := map[changes.Path]Put{}
	for path, f := range source.files {
		puts[path] = Put{Path: path, Version: f.blob, FromBase: true}
	}
	err = p.eachFile(ctx, slices.Sorted(maps.Keys(p.state.Files)), func(now Found, put Put, hasContent bool) {
		switch {
		case p.state.Files[put.Path].Ignored:
		case !put.Version.Exists():
			delete(puts, put.Path)
		case hasContent:
			puts[put.Path] = put
		case now.InBase.Exists():
			p.skip(put.Path, "as in the base commit, since its content at that entry was not kept")
		default:
			p.skip(put.Path, "left out, since its content at that entry was not kept")
		}
	})
	p.Puts = slices.SortedFunc(maps.Values(puts), func(a, b Put) int { return cmp.Compare(a.Path, b.Path) })
	if len(p.state.Folders) > 0 {
		p.notePartial("Not kept, and so left out: " + changes.Names(p.state.Folders, 20) + ".")
	}
	if err := errors.Join(err, p.finish()); err != nil {
		return nil, err
	}
	w := &Worktree{Cwd: filepath.Join(root, string(p.base.Dir)), Partial: p.Partial, Notes: p.Notes, root: root}
	if err := w.fill(ctx, *source, p.Puts); err != nil {
		return nil, errors.Join(err, w.Remove(ctx))
	}
	return w, nil
}

// fill makes a worktree of each of the project's repositories. It writes the files itself, because
// git would convert them. p is a copy of the project, so that its root can point at the worktree.
func (w *Worktree) fill(ctx context.Context, p project, puts []Put) error {
	outerFirst := func(a, b *repository) int { return cmp.Compare(a.prefix, b.prefix) }
	for _, r := range slices.SortedFunc(slices.Values(p.repos), outerFirst) {
		if _, err := r.git(ctx, "worktree", "add", "--quiet", "--detach", "--no-checkout", "--", w.dirOf(r), r.commit); err != nil {
			return err
		}
		w.repos = append(w.repos, r)
	}
	p.root = w.root
	if _, err := p.write(ctx, &Request{Puts: puts}); err != nil {
		return err
	}
	root, err := os.OpenRoot(w.root)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, folder := range p.emptySubmodules {
		root.MkdirAll(string(folder), usualFolderPerm) // git expects one, but a file may have taken its place
	}
	if err := root.MkdirAll("./"+string(p.base.Dir), usualFolderPerm); err != nil { // git keeps no empty folder
		return err
	}
	for _, r := range w.repos {
		if err := r.fillIndex(ctx, w.dirOf(r)); err != nil {
			return err
		}
	}
	return nil
}

func (w *Worktree) dirOf(r *repository) string { return filepath.Join(w.root, string(r.prefix)) }

// fillIndex gives a worktree of r the index of its commit, with the files' stats.
func (r *repository) fillIndex(ctx context.Context, root string) error {
	there := &repository{dir: root}
	if err := there.readConfig(ctx); err != nil {
		return err
	}
	if _, err := there.git(ctx, "read-tree", r.commit); err != nil {
		return err
	}
	_, err := there.git(ctx, "update-index", "-q", "--ignore-submodules", "--refresh")
	return err
}

// Remove takes the worktree away again.
func (w *Worktree) Remove(ctx context.Context) (err error) {
	for _, r := range slices.Backward(w.repos) {
		_, removeErr := r.git(ctx, "worktree", "remove", "--force", "--", w.dirOf(r))
		err = errors.Join(err, removeErr)
	}
	return err
}
