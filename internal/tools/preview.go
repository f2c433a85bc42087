package tools

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/protocol"
	"tau/internal/sys/fsutil"
	"tau/internal/text/diff"
	"tau/internal/text/format"
)

// maxPreviewBytes is the largest file whose whole text a preview includes.
const maxPreviewBytes = 1 << 20

// Preview returns what a call of bash, edit or write would do, and changes nothing. If the call
// would fail before it had any effect, Preview returns the same error.
func (c Config) Preview(ctx context.Context, tool string, arguments []byte) (effect protocol.Effect, err error) {
	for _, t := range []*builtin{&bashTool, &editTool, &writeTool} {
		if t.name == tool {
			args := newCall(t, arguments)
			args.preview = &effect
			_, err = c.execute(ctx, args)
		}
	}
	return effect, err
}

// writeEffect describes the writing of content to a file that holds before, or that gave readErr.
func (c Config) writeEffect(path, before string, readErr error, content string) (protocol.Effect, error) {
	if readErr == nil && !strings.Contains(before, "\x00") {
		return c.fileEffect(path, &before, content), nil
	}
	effect := c.fileEffect(path, nil, content)
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		effect.NewFile = true
	case err != nil || !info.Mode().IsRegular():
		return protocol.Effect{}, readErr
	default:
		effect.Warning = fmt.Sprintf("This replaces %s that cannot be shown here.", format.Size(int(info.Size())))
	}
	return effect, nil
}

// fileEffect describes a change to a file. before is nil if there is no old text to compare with.
func (c Config) fileEffect(path string, before *string, after string) protocol.Effect {
	old := ""
	if before != nil {
		old = *before
	}
	path = fsutil.RealPath(path)
	effect := protocol.Effect{Path: path, InProject: c.isProjectFile(path), Patch: diff.Format(diff.Compare(old, after))}
	if max(len(old), len(after)) <= maxPreviewBytes {
		effect.OldText = before
		effect.NewText = &after
	}
	return effect
}

// isProjectFile reports whether a real path is in the working directory and outside git's own folders,
// where a hook or a setting would make git run the model's code.
func (c Config) isProjectFile(path string) bool {
	cwd := fsutil.RealPath(c.Cwd)
	isGit := func(name string) bool { return strings.EqualFold(name, ".git") }
	if !fsutil.Contains(cwd, path) || slices.ContainsFunc(strings.Split(path, "/"), isGit) {
		return false
	}
	root := fsutil.GitRoot(filepath.Dir(path)) // its .git may be a file or a link that leads to another folder
	return root == "" || !fsutil.Contains(fsutil.RealPath(fsutil.GitCommonDir(root)), path)
}
