package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"tau/internal/format"
)

const bom = "\uFEFF"

// A regularFile stops reading when its context ends.
type regularFile struct {
	file *os.File
	size int64
	stop func() bool
}

// openRegular refuses devices, pipes and sockets, which may never end or never
// answer. It looks first because even opening one can have effects.
func openRegular(ctx context.Context, path string) (*regularFile, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, syscall.EISDIR
	case !info.Mode().IsRegular():
		return nil, errors.New("it is a device, pipe or socket, not a regular file")
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return &regularFile{file, info.Size(), context.AfterFunc(ctx, func() { file.Close() })}, nil
}

func (f *regularFile) Read(p []byte) (int, error) { return f.file.Read(p) }

func (f *regularFile) Close() {
	f.stop()
	f.file.Close()
}

// readWhole returns the content of a regular file of at most limit bytes.
func readWhole(ctx context.Context, path string, limit int) (string, error) {
	file, err := openRegular(ctx, path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var content strings.Builder
	if file.size <= int64(limit) {
		content.Grow(int(file.size))
		_, err = io.Copy(&content, io.LimitReader(file, int64(limit)+1))
	}
	if max(file.size, int64(content.Len())) > int64(limit) {
		return "", fmt.Errorf("it is over the limit of %s", format.Size(limit))
	}
	return content.String(), err
}

// cannot words a failure with the path as the model gave it.
func cannot(verb, path string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return fmt.Errorf("cannot %s %s: %w", verb, path, err)
}
