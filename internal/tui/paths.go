package tui

import (
	"cmp"
	"strings"

	"tau/internal/home"
)

// cwd is the agent's folder, which follows the session.
func (a *app) cwd() string { return cmp.Or(a.status.Cwd, a.Cwd) }

// shortPath writes the home folder as ~.
func (a *app) shortPath(path string) string { return home.Dir(a.Getenv("HOME")).Abbreviate(path) }

// fullPath resolves a path as the user typed it.
func (a *app) fullPath(path string) string { return home.Dir(a.Getenv("HOME")).Abs(a.cwd(), path) }

func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
