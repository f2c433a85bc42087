// Package fsutil holds the file operations that the rest of tau shares: resolving
// paths and symbolic links, finding a git folder, locking a file, and replacing
// one atomically. It imports nothing else of tau's, so any package may use it.
package fsutil

import (
	"os"
	"path/filepath"
	"strings"
)

// maxLinks is the number of symbolic links that Linux follows in one path.
const maxLinks = 40

// RealPath returns path with its symbolic links resolved. Unlike
// [filepath.EvalSymlinks] it accepts a path whose last parts do not exist yet,
// and follows a dangling link, so it tells where a write to path would end up.
func RealPath(path string) string { return RealPathFrom(".", path) }

// RealPathFrom is like [RealPath], with a relative path starting at dir.
func RealPathFrom(dir, path string) string {
	real, _ := TraceLinks(dir, path)
	return real
}

// TraceLinks is like [RealPathFrom], and also returns the location of each link
// that it followed. The links in dir itself must be resolved already. In a loop
// of links it stops where the kernel would.
func TraceLinks(dir, path string) (real string, links []string) {
	real = dir
	if filepath.IsAbs(path) {
		real = "/"
	}
	names := strings.Split(path, "/")
	for len(names) > 0 {
		next := filepath.Join(real, names[0])
		names = names[1:]
		if next == real {
			continue
		}
		target, err := os.Readlink(next)
		if err != nil || len(links) == maxLinks {
			real = next
			continue
		}
		links = append(links, next)
		names = append(strings.Split(target, "/"), names...)
		if filepath.IsAbs(target) {
			real = "/"
		}
	}
	return real, links
}

// Contains reports whether path is dir or lies beneath it. Both must be clean and absolute.
func Contains(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

// Ancestors returns dir and each folder above it, nearest first.
func Ancestors(dir string) []string {
	dir = filepath.Clean(dir)
	dirs := []string{dir}
	for dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		dirs = append(dirs, dir)
	}
	return dirs
}

// Exists reports whether there is anything at path, even a dangling link.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// IsDir reports whether path leads to a folder.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// SameFile reports whether two paths lead to one file that exists.
func SameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
