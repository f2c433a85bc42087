package track

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"tau/internal/changes"
	"tau/internal/sys/fsutil"
)

// A project is what is known of the files under one root, compared with one base.
type project struct {
	base            *changes.Base
	isNew           bool   // the base's line ends are still to be found out
	dir             string // the working directory, with its links resolved
	root            string
	commonDir       string
	repos           []*repository  // the project's own first; none without git
	emptySubmodules []changes.Path // the submodules that are not checked out
	ignoresCase     bool           // the file system takes README and readme for one name
	loaded          bool           // the base's files have been added to files

	files   map[changes.Path]*file
	inOrder []*file // the same, mostly by path, which is the quick order to stat them in
	scanned bool
	cache   *scanCache // kept when the base changes
}

// A file is what is known of one path.
type file struct {
	path     changes.Path
	repo     *repository     // nil unless the base has it
	blob     changes.Version // as committed
	size     int64           // of the blob, or notFetched
	crlf     bool            // the base has it with CRLF, though the blob has LF
	inBase   changes.Version // blob, or that with CRLF; zero until it is worked out
	filtered bool
	asInBase bool // git says that it is unchanged, so the first scan need not read it

	sparse        bool  // a sparse checkout may leave it out
	stamp         stamp // zero if the next scan must read it
	version       changes.Version
	perm, oldPerm fs.FileMode // now, and before its version last changed
	fromIgnored   bool        // it was moved or copied here from a file that git ignored
}

// Root returns the top of the repository that holds dir, or else dir itself.
func Root(ctx context.Context, dir string) string {
	p, err := openProject(ctx, dir, nil)
	if err != nil {
		return dir
	}
	return p.root
}

// FindCommit returns nil if the repository that holds dir has a commit.
func FindCommit(ctx context.Context, dir, commit string) error {
	here := &repository{dir: dir}
	_, err := here.git(ctx, "rev-parse", "--quiet", "--verify", commit+"^{commit}")
	return err
}

// openProject finds the root. With a nil base it makes one of what is checked out.
func openProject(ctx context.Context, dir string, base *changes.Base) (*project, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	p := &project{base: base, isNew: base == nil, dir: dir, root: dir, files: map[changes.Path]*file{}, cache: &scanCache{}}
	if base != nil && base.NoGit != "" {
		return p, nil
	}
	found, err := p.findRepository(ctx)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case base == nil && err != nil:
		p.base = &changes.Base{NoGit: err.Error()}
		return p, nil
	case err != nil:
		return nil, fmt.Errorf("%s: %w", dir, err)
	case base == nil:
		p.base = found
		p.base.Commit = p.repos[0].resolve(ctx, "HEAD")
	}
	p.repos[0].commit = p.base.Commit
	return p, errors.Join(ctx.Err(), p.base.Check())
}

func (p *project) findRepository(ctx context.Context) (*changes.Base, error) {
	here := &repository{dir: p.dir}
	out, err := here.git(ctx, "rev-parse",
		"--is-inside-work-tree", "--show-object-format", "--show-cdup", "--git-common-dir")
	fields := strings.SplitN(strings.TrimSuffix(out, "\n"), "\n", 4)
	if err != nil && !strings.Contains(err.Error(), "not a git repository") {
		return nil, err
	}
	if len(fields) < 4 || fields[0] != "true" {
		return nil, errors.New("this is not a git repository")
	}
	root := filepath.Join(p.dir, fields[2])
	if root != p.dir {
		if _, err := here.git(ctx, "check-ignore", "--quiet", "."); err == nil {
			return nil, errors.New("git ignores this directory")
		}
	}
	p.root = root
	p.ignoresCase = fsutil.Exists(root + "/.GIT")
	p.commonDir = fields[3]
	if !filepath.IsAbs(p.commonDir) {
		p.commonDir = filepath.Join(p.dir, p.commonDir)
	}
	p.repos = []*repository{{dir: root}}
	dir, _ := p.relative(p.dir)
	return &changes.Base{Dir: dir, SHA256: fields[1] == "sha256"}, nil
}

// relative turns an absolute path with no links into one from the root, and reports whether it is in the project.
func (p *project) relative(path string) (changes.Path, bool) {
	rest, ok := strings.CutPrefix(path+"/", strings.TrimSuffix(p.root, "/")+"/")
	return changes.Path(strings.TrimSuffix(rest, "/")), ok
}

func (p *project) absolute(path changes.Path) string { return p.root + "/" + string(path) }

// file returns what is known of a path, which may be nothing yet.
func (p *project) file(path changes.Path) *file {
	if p.files[path] == nil {
		p.files[path] = &file{path: path}
		p.inOrder = append(p.inOrder, p.files[path])
	}
	return p.files[path]
}

// load reads the list of the base's files, once.
func (p *project) load(ctx context.Context) error {
	if p.loaded || len(p.repos) == 0 {
		return nil
	}
	p.repos = p.repos[:1]
	p.emptySubmodules = nil
	if err := p.loadRepository(ctx, p.repos[0]); err != nil {
		return err
	}
	listed := setOf(p.base.CRLF)
	for _, f := range p.files {
		f.crlf = f.repo != nil && f.blob.Mode != changes.Link && listed[f.path] != p.base.AllBut
		if !f.crlf {
			f.inBase = f.blob
		}
	}
	p.loaded = true
	return nil
}

func (p *project) loadRepository(ctx context.Context, r *repository) error {
	if err := r.readConfig(ctx); err != nil || r.commit == "" {
		return err
	}
	awaitTree := inBackground(func() ([]string, error) { return r.listCommit(ctx) })
	index, err := r.readIndex(ctx)
	tree, treeErr := awaitTree()
	if treeErr != nil && ctx.Err() == nil && r.resolve(ctx, r.commit) == "" {
		return fmt.Errorf("the repository in %s does not have the base commit %s", r.dir, r.commit)
	}
	if err := errors.Join(treeErr, err); err != nil {
		return err
	}
	for _, entry := range tree {
		info, name, _ := strings.Cut(entry, "\t")
		fields := strings.Fields(info) // mode, type, id and size
		path := r.prefix + changes.Path(name)
		if len(fields) != 4 || changes.CheckPaths(path) != nil {
			continue
		}
		if fields[1] == "commit" {
			p.loadSubmodule(ctx, path, fields[2])
			continue
		}
		f := p.file(path)
		f.repo = r
		f.blob = changes.Version{Mode: changes.Mode(fields[0]), ID: fields[2]}
		f.size, _ = strconv.ParseInt(fields[3], 10, 64)
		f.filtered = index.filtered[name]
		f.sparse = index.sparse[name]
		f.asInBase = !index.mayDiffer[name] && !f.filtered
	}
	return nil
}

// loadSubmodule takes a submodule's files for the project's. One that is not
// checked out, or that lacks its commit, is left to be found as a foreign repository.
func (p *project) loadSubmodule(ctx context.Context, path changes.Path, commit string) {
	r := &repository{dir: p.absolute(path), prefix: path + "/", commit: commit}
	if isRepository(r.dir) && p.loadRepository(ctx, r) == nil {
		p.repos = append(p.repos, r)
	} else {
		p.emptySubmodules = append(p.emptySubmodules, path)
	}
}

func isRepository(dir string) bool { return stampOf(dir+"/.git") != stamp{} }

// notFetched is the size of a blob that a partial clone does not have.
const notFetched = -1

// listCommit returns the lines of git ls-tree -l for the repository's commit.
func (r *repository) listCommit(ctx context.Context) ([]string, error) {
	if !r.isPartial {
		return r.records(ctx, "ls-tree", "-r", "-l", "-z", r.commit)
	}
	// Asked for the size of a blob that it lacks, git would try to fetch it.
	tree, err := r.records(ctx, "ls-tree", "-r", "-z", r.commit)
	if err != nil {
		return nil, err
	}
	sizes, err := r.localSizes(ctx)
	for i, entry := range tree {
		info, name, _ := strings.Cut(entry, "\t")
		size := cmp.Or(sizes[info[strings.LastIndexByte(info, ' ')+1:]], strconv.Itoa(notFetched))
		tree[i] = info + " " + size + "\t" + name
	}
	return tree, err
}

// localSizes returns the size of each object of the commit that a partial clone has, by id.
func (r *repository) localSizes(ctx context.Context) (map[string]string, error) {
	ids, err := r.git(ctx, "rev-list", "--objects", "--no-object-names", "--no-walk", "--missing=allow-any", r.commit)
	if err != nil {
		return nil, err
	}
	var out strings.Builder
	err = r.run(ctx, strings.NewReader(ids), &out, "cat-file", "--buffer", "--batch-check=%(objectname) %(objectsize)")
	sizes := map[string]string{}
	for line := range strings.Lines(out.String()) {
		id, size, _ := strings.Cut(strings.TrimSpace(line), " ")
		sizes[id] = size
	}
	return sizes, err
}

// An index is what git's index says of the files, by name.
type index struct {
	mayDiffer map[string]bool // it may differ from the commit
	sparse    map[string]bool // it need not be on disk
	filtered  map[string]bool
}

func (r *repository) readIndex(ctx context.Context) (index, error) {
	awaitEntries := inBackground(func() ([]string, error) { return r.records(ctx, "ls-files", "-z", "-v") })
	names, err := r.records(ctx, "diff-index", "--name-only", "-z", "--no-renames", "--ignore-submodules", r.commit, "--")
	entries, listErr := awaitEntries()
	x := index{mayDiffer: setOf(names), sparse: map[string]bool{}}
	for _, entry := range entries {
		// git does not look at a file that is marked skip-worktree or assume-unchanged.
		if tag, name, _ := strings.Cut(entry, " "); tag != "H" {
			x.mayDiffer[name] = true
			x.sparse[name] = tag == "S" || tag == "s"
		}
	}
	var pathspecs []string
	for _, name := range r.filters {
		if !strings.ContainsFunc(name, isInvalidInPathspec) {
			pathspecs = append(pathspecs, ":(attr:filter="+name+")")
		}
	}
	if err := cmp.Or(err, listErr); err != nil || len(pathspecs) == 0 {
		return x, err
	}
	names, err = r.records(ctx, append([]string{"ls-files", "-z", "--"}, pathspecs...)...)
	x.filtered = setOf(names)
	return x, err
}

// isInvalidInPathspec reports whether git refuses a character in a pathspec's attribute value.
func isInvalidInPathspec(r rune) bool {
	isLetter := 'a' <= r|0x20 && r|0x20 <= 'z'
	return !isLetter && !strings.ContainsRune("0123456789-_", r)
}

// inBackground starts some work, and returns a function that waits for its result.
func inBackground[T any](work func() (T, error)) (await func() (T, error)) {
	await = sync.OnceValues(work)
	go await()
	return await
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
