package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"tau/internal/sys/fsutil"
	"tau/internal/text/format"
)

// Path returns the absolute path that a call of a built-in tool will open, with
// its symbolic links not followed. It is "" for bash, for a tool that is not
// built in, and for a call that names no usable path.
func (c Config) Path(tool string, arguments []byte) string {
	args := newCall(nil, arguments)
	path := args.optionalText("path")
	switch {
	case len(args.problems) > 0:
		return ""
	case tool == "grep" || tool == "find" || tool == "ls":
		return c.resolve(path)
	case path == "":
		return ""
	case tool == "read":
		return findLookalike(c.resolve(path))
	case tool == "edit":
		return c.resolve(path)
	case tool == "write":
		return c.absolute(path)
	}
	return ""
}

// resolve is like [Config.absolute] for a file that must exist already. Its path may start with the
// @ of a file mention, which is dropped unless a file of that name exists.
func (c Config) resolve(path string) string {
	if rest, ok := strings.CutPrefix(path, "@"); ok {
		first, _, _ := strings.Cut(path, "/")
		if _, err := os.Lstat(filepath.Join(c.Cwd, first)); err != nil {
			path = rest
		}
	}
	return c.absolute(path)
}

// absolute turns a path as a model writes it, which may start with ~ or file://, into an absolute one.
func (c Config) absolute(path string) string {
	if strings.HasPrefix(path, "file:///") {
		if u, err := url.Parse(path); err == nil {
			path = u.Path
		}
	}
	return fsutil.UserHome().Abs(c.Cwd, path)
}

// findLookalike returns path if it exists. Otherwise it returns a file in the same folder whose name
// differs only in the kind of space, quote or dash, if there is one. The names of macOS screenshots
// contain a narrow space that models cannot copy.
func findLookalike(path string) string {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return path
	}
	dir, name := filepath.Split(path)
	name = strings.Map(plainRune, name)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.Map(plainRune, entry.Name()) == name {
			return dir + entry.Name()
		}
	}
	return path
}

const (
	maxNamesCompared = 5000
	maxNamesOffered  = 20
)

// openError is like [fileError], but if the path does not exist or is a folder, it also lists the
// nearby names, the most similar first.
func (c Config) openError(ctx context.Context, verb, path string, err error) error {
	failure := fileError(verb, path, err)
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.EISDIR) {
		return failure
	}
	dir, wanted := nearestFolder(c.resolve(path))
	names, _ := firstNames(ctx, dir, maxNamesCompared)
	if len(names) == 0 {
		return failure
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(similarity(b, wanted), similarity(a, wanted)) })
	show := func(name string) string { return validText(markFolder(dir, name)) }
	place := "The folder " + format.Relative(dir, c.Cwd)
	if dir == c.Cwd {
		place = "The working directory"
	}
	return fmt.Errorf("%w\n%s has: %s", failure, place, format.List(names, maxNamesOffered, show))
}

// nearestFolder returns the last folder on the way to path that exists, and the
// name that was to follow it.
func nearestFolder(path string) (dir, next string) {
	for path != filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			break
		}
		next = filepath.Base(path)
		path = filepath.Dir(path)
	}
	return path, next
}

// similarity counts the pairs of adjacent letters in wanted that also occur in name.
func similarity(name, wanted string) int {
	name = strings.ToLower(name)
	wanted = strings.ToLower(wanted)
	shared := 0
	for i := range min(len(wanted), 255) - 1 {
		if strings.Contains(name, wanted[i:i+2]) {
			shared++
		}
	}
	return shared
}
