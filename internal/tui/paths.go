package tui

import (
	"cmp"
	"path/filepath"
	"strings"
)

// cwd is the agent's folder, which follows the session.
func (a *app) cwd() string { return cmp.Or(a.status.Cwd, a.Cwd) }

// shortPath writes the home folder as ~.
func (a *app) shortPath(path string) string {
	if home := a.Getenv("HOME"); home != "" && strings.HasPrefix(path+"/", home+"/") {
		return "~" + path[len(home):]
	}
	return path
}

// fullPath resolves a path as the user typed it.
func (a *app) fullPath(path string) string {
	switch {
	case strings.HasPrefix(path+"/", "~/"):
		return filepath.Join(a.Getenv("HOME"), path[1:])
	case filepath.IsAbs(path):
		return path
	}
	return filepath.Join(a.cwd(), path)
}

func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
