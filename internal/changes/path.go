package changes

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"tau/internal/text/format"
)

// A Path leads from the project's root to a file, with / between its names.
// JSON holds only UTF-8, so there any other path is written in Go's quotes.
type Path string

// Wire returns the path as JSON has it. It quotes one that JSON would mangle, or that looks quoted.
func (p Path) Wire() string {
	if !utf8.ValidString(string(p)) || strings.HasPrefix(string(p), `"`) {
		return strconv.Quote(string(p))
	}
	return string(p)
}

// MarshalText returns [Path.Wire].
func (p Path) MarshalText() ([]byte, error) { return []byte(p.Wire()), nil }

// UnmarshalText undoes [Path.MarshalText].
func (p *Path) UnmarshalText(text []byte) error {
	*p = Path(text)
	if !strings.HasPrefix(string(text), `"`) {
		return nil
	}
	unquoted, err := strconv.Unquote(string(text))
	if err != nil {
		return fmt.Errorf("the path %.200s is badly quoted", text)
	}
	*p = Path(unquoted)
	return nil
}

// Shown returns the path as one line that is safe to print.
func (p Path) Shown() string {
	unprintable := func(r rune) bool { return r == utf8.RuneError || !unicode.IsGraphic(r) }
	if strings.ContainsFunc(string(p), unprintable) {
		return strconv.Quote(string(p))
	}
	return string(p)
}

// Parent returns the folder that holds p, or "" at the root.
func (p Path) Parent() Path { return p[:max(strings.LastIndexByte(string(p), '/'), 0)] }

// Name returns the last name in p.
func (p Path) Name() string { return string(p[strings.LastIndexByte(string(p), '/')+1:]) }

// Join returns the path of a name in the folder p, which is "" for the root.
func (p Path) Join(name string) Path {
	if p == "" {
		return Path(name)
	}
	return p + "/" + Path(name)
}

// Within reports whether p is folder or lies under it.
func (p Path) Within(folder Path) bool {
	rest, ok := strings.CutPrefix(string(p), string(folder))
	return ok && (rest == "" || rest[0] == '/')
}

// CheckPaths refuses a path that leaves the project or enters a .git folder.
func CheckPaths(paths ...Path) error {
	for _, p := range paths {
		for name := range strings.SplitSeq(string(p), "/") {
			if name == "" || name == "." || name == ".." || strings.Contains(name, "\x00") || isDotGit(name) {
				return fmt.Errorf("the path %.200q is outside the project's files", p)
			}
		}
	}
	return nil
}

// isDotGit allows for file systems that overlook case and invisible characters.
func isDotGit(name string) bool {
	visible := strings.Map(func(r rune) rune {
		if r >= utf8.RuneSelf && unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, name)
	return strings.EqualFold(visible, ".git")
}

// Names lists the first few paths in a sentence, and counts the rest.
func Names(paths []Path, most int) string { return format.List(paths, most, Path.Shown) }
