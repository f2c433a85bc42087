package tools

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const maxIgnoreBytes = 1 << 20

// An ignoreRule is one line of a .gitignore file.
type ignoreRule struct {
	pattern
	negated bool
	depth   int // how many names lead to the folder that it governs
}

func parseIgnore(text string, depth int) []ignoreRule {
	var rules []ignoreRule
	for line := range strings.Lines(strings.TrimPrefix(text, bom)) {
		line = strings.TrimRight(line, " \r\n")
		if strings.HasSuffix(line, `\`) {
			line += " " // that space was escaped
		}
		if line == "" || line[0] == '#' {
			continue
		}
		line, negated := strings.CutPrefix(line, "!")
		// Git, too, passes over a malformed pattern.
		if p, err := parsePattern(line); err == nil {
			rules = append(rules, ignoreRule{p, negated, depth})
		}
	}
	return rules
}

// ignored lets the last rule that matches decide.
func ignored(rules []ignoreRule, names []string, isDir bool) bool {
	for _, rule := range slices.Backward(rules) {
		if rule.matches(names[rule.depth:], isDir) {
			return !rule.negated
		}
	}
	return false
}

// A walker goes through a tree. It names a place by the names that lead to it
// from top, which is root's repository, or root itself outside one.
type walker struct {
	ctx       context.Context
	top       string
	rootDepth int
	visit     func(relative string, entry fs.DirEntry) error
}

// walk calls visit, in order of name, for everything under root that git would
// not ignore. It follows no links and passes over folders it cannot read. visit
// may return fs.SkipDir for a folder, or fs.SkipAll.
func walk(ctx context.Context, root string, visit func(relative string, entry fs.DirEntry) error) error {
	entries, err := os.ReadDir(root)
	if err != nil {
		return err
	}
	w := walker{ctx: ctx, top: repositoryOf(root), visit: visit}
	var names []string
	var rules []ignoreRule
	for name := range strings.FieldsFuncSeq(root[len(w.top):], func(r rune) bool { return r == '/' }) {
		rules = w.enter(names, rules, len(names) == 0)
		names = append(names, name)
	}
	w.rootDepth = len(names)
	if err := w.folder(names, entries, rules); err != fs.SkipAll {
		return err
	}
	return nil
}

func repositoryOf(root string) string {
	for dir := root; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return root
		}
	}
}

func (w *walker) path(names []string) string { return filepath.Join(w.top, filepath.Join(names...)) }

// enter returns the rules that hold inside a folder. A repository has only its own.
func (w *walker) enter(names []string, rules []ignoreRule, isRepository bool) []ignoreRule {
	load := func(file string) []ignoreRule {
		text, _ := readWhole(w.ctx, filepath.Join(w.path(names), file), maxIgnoreBytes) // most folders have none
		return parseIgnore(text, len(names))
	}
	if isRepository {
		rules = load(".git/info/exclude")
	}
	return append(rules, load(".gitignore")...)
}

func (w *walker) folder(names []string, entries []fs.DirEntry, rules []ignoreRule) error {
	isGit := func(entry fs.DirEntry) bool { return entry.Name() == ".git" }
	rules = w.enter(names, rules, slices.ContainsFunc(entries, isGit))
	for _, entry := range entries {
		if err := w.ctx.Err(); err != nil {
			return err
		}
		inside := append(names, entry.Name())
		if isGit(entry) || ignored(rules, inside, entry.IsDir()) {
			continue
		}
		err := w.visit(strings.Join(inside[w.rootDepth:], "/"), entry)
		if err == nil && entry.IsDir() {
			children, _ := os.ReadDir(w.path(inside))
			err = w.folder(inside, children, rules)
		}
		if err != nil && err != fs.SkipDir {
			return err
		}
	}
	return nil
}
