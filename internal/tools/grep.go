package tools

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"tau/internal/walk"
	"tau/loop"
)

const grepDescription = "Search the text of files, leaving out binary ones and what .gitignore does. " +
	"Each match is shown as path:line: text. Lines are cut at 500 characters, and the list at 50 KiB."

const grepSchema = `{"type":"object","properties":{` +
	`"pattern":{"type":"string","description":"A regular expression in RE2 syntax, matched within one line"},` +
	`"path":{"type":"string","description":"The file or folder to search; by default the working directory"},` +
	`"glob":{"type":"string","description":"Search only files that match, as in *.go or src/**/*.{c,h}; after a !, only those that do not"},` +
	`"ignoreCase":{"type":"boolean","description":"Let upper and lower case match each other"},` +
	`"literal":{"type":"boolean","description":"Take pattern as plain text"},` +
	`"context":{"type":"number","description":"How many lines to show on each side of a match"},` +
	`"limit":{"type":"number","description":"The most matches to show; by default 100"}` +
	`},"required":["pattern"]}`

const (
	maxLineRunes = 500
	// grepBufferBytes is the longest line that is searched in one piece.
	grepBufferBytes = 1 << 20
)

// A search is one call of grep.
type search struct {
	pattern      *regexp.Regexp
	files        walk.Glob // nil for all
	excluding    bool      // files says what not to search
	contextLines int
	limit        int

	in      *bufio.Reader
	out     head
	matches int
	details details
}

func (c Config) grep(ctx context.Context, call loop.ToolCall) (loop.ToolResult, error) {
	args := parseArguments(call.Arguments)
	path := cmp.Or(args.optionalText("path"), ".")
	root := c.resolve(path)
	s := newSearch(args, root)
	if args.err != nil {
		return loop.ToolResult{}, args.err
	}
	if err := s.run(ctx, root); err != nil {
		return loop.ToolResult{}, cannot("search", path, err)
	}
	var notes []string
	if s.matches > s.limit {
		s.details.MatchLimitReached = s.limit
		notes = append(notes, limitNote(s.limit, "matches"))
	}
	if s.details.LinesTruncated {
		notes = append(notes, fmt.Sprintf("Lines were cut at %d characters; read shows them whole.", maxLineRunes))
	}
	return s.out.listing("No line matches.", s.details, notes...), nil
}

func newSearch(args *arguments, root string) *search {
	s := &search{
		contextLines: min(args.count("context", 0, 0), maxLines),
		limit:        args.count("limit", 1, 100),
		in:           bufio.NewReaderSize(nil, grepBufferBytes),
	}
	expression := args.text("pattern")
	if args.flag("literal") {
		expression = regexp.QuoteMeta(expression)
	}
	if args.flag("ignoreCase") {
		expression = "(?i)" + expression
	}
	var err error
	if s.pattern, err = regexp.Compile(expression); err != nil {
		args.refuse("pattern", fmt.Sprintf("is not valid (%v); set literal to search for it as it is", err))
	}
	if text := args.optionalText("glob"); text != "" {
		text, s.excluding = strings.CutPrefix(text, "!")
		if s.files, err = walk.ParseGlob(text, root); err != nil {
			args.refuse("glob", "is not a glob: "+err.Error())
		}
	}
	return s
}

func (s *search) run(ctx context.Context, root string) error {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return s.file(ctx, root, filepath.Base(root))
	}
	_, err := walk.Tree(ctx, root, func(relative string, entry fs.DirEntry) error {
		listed := s.files != nil && s.files.Matches(relative, entry.IsDir())
		switch {
		case entry.IsDir() && listed && s.excluding:
			return fs.SkipDir
		case entry.Type().IsRegular() && (s.files == nil || listed != s.excluding):
			s.file(ctx, filepath.Join(root, relative), relative) // one unreadable file must not spoil the search
		}
		if s.matches > s.limit {
			return fs.SkipAll
		}
		return nil
	})
	return cmp.Or(err, ctx.Err())
}

// file searches until it meets a NUL, which marks a binary file, or one match
// more than the limit.
func (s *search) file(ctx context.Context, path, name string) error {
	file, err := openRegular(ctx, path)
	if err != nil {
		return err
	}
	defer file.Close()
	s.in.Reset(file)
	if start, _ := s.in.Peek(8 << 10); bytes.IndexByte(start, 0) >= 0 {
		return nil
	} else if bytes.HasPrefix(start, []byte(bom)) {
		s.in.Discard(len(bom))
	}

	recent := make([][]byte, s.contextLines+1) // the starts of the last lines, by number
	shown, showUntil := 0, 0
	for number := 1; s.matches <= s.limit || number <= showUntil; number++ {
		line := &recent[number%len(recent)]
		matched, err := s.nextLine(line)
		if err == io.EOF {
			break
		} else if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if matched {
			s.matches++
		}
		if matched && s.matches <= s.limit {
			for n := max(shown+1, number-s.contextLines); n < number; n++ {
				s.show(name, n, '-', recent[n%len(recent)])
			}
			s.show(name, number, ':', *line)
			shown, showUntil = number, number+s.contextLines
		} else if number <= showUntil {
			s.show(name, number, '-', *line)
			shown = number
		}
	}
	return nil
}

// nextLine matches one line, and keeps as much of its start as could be shown.
// It returns io.EOF where the text ends.
func (s *search) nextLine(start *[]byte) (matched bool, err error) {
	for first, more := true, true; more; first = false {
		var piece []byte
		piece, more, err = s.in.ReadLine()
		switch {
		case err == io.EOF && !first:
			return matched, nil
		case err != nil:
			return false, err
		case bytes.IndexByte(piece, 0) >= 0:
			return false, io.EOF
		case first:
			*start = append((*start)[:0], piece[:min(len(piece), maxLineRunes*utf8.UTFMax+1)]...)
		}
		matched = matched || s.pattern.Match(piece)
	}
	return matched, nil
}

func (s *search) show(name string, number int, separator byte, line []byte) {
	ellipsis := ""
	if utf8.RuneCount(line) > maxLineRunes {
		ellipsis, s.details.LinesTruncated = "...", true
	}
	s.out.writeLine(validText(fmt.Sprintf("%s%c%d%c %.*s%s", name, separator, number, separator, maxLineRunes, line, ellipsis)))
}
