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
	"sync"
	"syscall"
	"unicode/utf8"

	"tau/internal/sys/fsutil"
	"tau/internal/sys/parallel"
	"tau/internal/tools/search"
	"tau/loop"
)

var grepTool = builtin{
	name: "grep",
	description: "Search the text of files, leaving out binary ones and what .gitignore does. " +
		"Each match is shown as path:line: text. Lines are cut at 500 characters, and the list at 50 KiB.",
	schema: `{"type":"object","properties":{` +
		`"pattern":{"type":"string","description":"A regular expression in RE2 syntax, matched within one line"},` +
		`"path":{"type":"string","description":"The file or folder to search; by default the working directory"},` +
		`"glob":{"type":"string","description":` +
		`"Search only files that match, as in *.go or src/**/*.{c,h}; after a !, only those that do not"},` +
		`"ignoreCase":{"type":"boolean","description":"Let upper and lower case match each other"},` +
		`"literal":{"type":"boolean","description":"Take pattern as plain text"},` +
		`"context":{"type":"number","description":"How many lines to show on each side of a match"},` +
		`"limit":{"type":"number","description":"The most matches to show; by default 100"}` +
		`},"required":["pattern"]}`,
	usage:    "The arguments of grep are pattern and, if needed, path, glob, ignoreCase, literal, context and limit.",
	readOnly: true,
	run:      Config.grep,
}

// filesAhead is how many files may be searched while an earlier one is not done.
const filesAhead = 256

// A query is what one call of grep looks for.
type query struct {
	pattern      *search.Pattern
	root         string
	files        search.Glob // nil for all
	excluding    bool        // files says what not to search
	contextLines int
	limit        int
}

// hits are what a search found, in one file or in many.
type hits struct {
	out      headBuffer
	matches  int // one more than the limit if there are more
	linesCut bool
	noFiles  bool // the glob matched no file
	binary   bool // the search of one file ended at a NUL
	unread   []*fs.PathError
}

func (c Config) grep(ctx context.Context, args *call) (loop.ToolResult, error) {
	path := cmp.Or(args.optionalText("path"), ".")
	q := parseQuery(args, c.resolve(path))
	if err := args.err(); err != nil {
		return loop.ToolResult{}, err
	}
	found, err := q.run(ctx)
	if err != nil {
		return loop.ToolResult{}, c.openError(ctx, "search", path, err)
	}
	d := details{LinesTruncated: found.linesCut}
	notes := unreadableNotes(found.unread)
	if found.binary {
		notes = append(notes, "The search ended at a NUL byte, which marks a binary file; with bash, grep -a goes on.")
	}
	if found.matches > q.limit {
		d.MatchLimitReached = q.limit
		notes = append(notes, limitNote(q.limit, "matches"))
	}
	if found.linesCut {
		notes = append(notes, fmt.Sprintf("Lines were cut at %d characters; read shows them whole.", maxLineRunes))
	}
	nothing := "No line matches."
	if found.noFiles {
		nothing = "No file matches the glob, so none was searched. " +
			`It starts at the folder searched; write {a,b} for either, and \[ for a bracket.`
	}
	return found.out.listing(nothing, d, notes...), nil
}

// parseQuery reads grep's arguments. It records any problem in args.
func parseQuery(args *call, root string) *query {
	q := &query{root: root}
	q.contextLines = min(args.count("context", 0, 0), maxLines)
	q.limit = args.count("limit", 1, 100)
	expression := args.text("pattern")
	literal := args.flag("literal")
	ignoreCase := args.flag("ignoreCase")
	if literal {
		expression = regexp.QuoteMeta(expression)
	}
	if ignoreCase {
		expression = "(?i)" + expression
	}
	re, err := regexp.Compile(expression)
	if err != nil {
		args.reject("pattern", fmt.Sprintf("is not valid (%v); set literal to search for it as it is", err))
	} else {
		q.pattern = search.New(re)
	}
	if text := args.optionalText("glob"); text != "" {
		text, q.excluding = strings.CutPrefix(text, "!")
		q.files, err = search.ParseGlob(text, root)
		if err != nil {
			args.reject("glob", "is not a glob: "+err.Error())
		}
	}
	return q
}

func (q *query) run(ctx context.Context) (hits, error) {
	info, err := os.Stat(q.root)
	switch {
	case err != nil:
		return hits{}, err
	case info.IsDir():
		return q.searchTree(ctx)
	case !info.Mode().IsRegular():
		return hits{}, errNotRegular
	}
	return q.searchFile(ctx, q.root, filepath.Base(q.root), q.limit)
}

// searchTree searches files in parallel, and joins their hits in order of name.
func (q *query) searchTree(ctx context.Context) (hits, error) {
	searching, stop := context.WithCancel(ctx)
	defer stop()
	var unreadFolders []*fs.PathError
	var walkErr error
	names := func(yield func(string) bool) { unreadFolders, walkErr = q.walk(searching, yield) }

	type fileHits struct {
		hits
		name string
		err  error
	}
	searchUpTo := func(name string, limit int) *fileHits {
		found, err := q.searchFile(searching, q.root+"/"+name, name, limit)
		return &fileHits{found, name, err}
	}
	searchWhole := func(name string) *fileHits { return searchUpTo(name, q.limit) }
	all := hits{noFiles: q.files != nil}
	for file := range parallel.InOrder(names, filesAhead, searchWhole) {
		all.noFiles = false
		if all.matches > 0 && all.matches+file.matches > q.limit {
			file = searchUpTo(file.name, q.limit-all.matches) // search again, now that we know how many matches still fit
		}
		if file.err != nil {
			all.unread = append(all.unread, &fs.PathError{Path: file.name, Err: withoutPath(file.err)})
		}
		all.out.writeLines(&file.out)
		all.matches += file.matches
		all.linesCut = all.linesCut || file.linesCut
		if all.matches > q.limit {
			stop()
			break
		}
	}
	all.unread = append(all.unread, unreadFolders...)
	return all, cmp.Or(walkErr, ctx.Err())
}

// walk yields the regular files that the glob allows.
func (q *query) walk(ctx context.Context, yield func(name string) bool) (unread []*fs.PathError, err error) {
	return search.Walk(ctx, q.root, func(relative string, entry fs.DirEntry) error {
		listed := q.files != nil && q.files.Matches(relative, entry.IsDir())
		if entry.IsDir() && listed && q.excluding {
			return fs.SkipDir
		}
		wanted := entry.Type().IsRegular() && (q.files == nil || listed != q.excluding)
		if wanted && !yield(relative) {
			return fs.SkipAll
		}
		return nil
	})
}

const (
	maxLineRunes = 500

	grepBufferBytes = 128 << 10 // small enough to stay in the processor's cache
	sniffBytes      = 8 << 10   // a NUL this early keeps the whole file from being searched
)

var grepReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, grepBufferBytes) }}

// A fileSearch is the state of grep's search of one file.
type fileSearch struct {
	*query
	hits
	ctx        context.Context
	path, name string
	limit      int // the most matches to show from this file

	fd     int   // an os.File would double the system calls, which are half the cost of a search
	offset int64 // of the next byte that Read returns

	number    int      // of the last line that has been passed
	showUntil int      // the last line to show as context after a match
	recent    []string // the starts of the last lines that were not shown
}

// searchFile searches until it meets a NUL, which marks a binary file, or one
// match more than the limit.
func (q *query) searchFile(ctx context.Context, path, name string, limit int) (hits, error) {
	fd, err := fsutil.OpenDescriptor(path)
	if err != nil {
		return hits{}, err
	}
	defer syscall.Close(fd)
	s := &fileSearch{query: q, ctx: ctx, fd: fd, path: path, name: name, limit: limit}
	in := grepReaders.Get().(*bufio.Reader)
	defer grepReaders.Put(in)
	in.Reset(s)
	if start, _ := in.Peek(len(bom)); string(start) == bom {
		in.Discard(len(bom))
	}
	for err == nil && !s.done() {
		err = s.nextBlock(in)
	}
	if err == io.EOF {
		err = ctx.Err()
	}
	return s.hits, err
}

// Read reads the file, up to its first NUL.
func (s *fileSearch) Read(p []byte) (int, error) {
	if s.binary || s.ctx.Err() != nil {
		return 0, io.EOF
	}
	n, err := syscall.Read(s.fd, p)
	switch {
	case err == syscall.EINTR:
		return 0, nil
	case n <= 0:
		return 0, cmp.Or(err, io.EOF)
	}
	if nul := bytes.IndexByte(p[:n], 0); nul >= 0 {
		s.binary = true
		n = nul
		if s.offset == 0 && nul < sniffBytes {
			n = 0
		}
	}
	s.offset += int64(n)
	return n, nil
}

func (s *fileSearch) done() bool { return s.matches > s.limit && s.number >= s.showUntil }

// nextBlock searches as many whole lines as fit in the buffer. It returns io.EOF after the last.
func (s *fileSearch) nextBlock(in *bufio.Reader) error {
	text, err := in.Peek(in.Size())
	if err != io.EOF {
		text = text[:bytes.LastIndexByte(text, '\n')+1]
	}
	if len(text) == 0 && err == nil {
		return s.longLine(in)
	}
	defer in.Discard(len(text))
	for len(text) > 0 && !s.done() {
		start, end, found := s.pattern.FindLine(s.ctx, text)
		if !found {
			s.pass(text)
			break
		}
		s.pass(text[:start])
		s.line(lineStart(text[start:end]), true)
		text = text[end:]
	}
	return err
}

// longLine searches a line that does not fit in the buffer, by passing it through in overlapping pieces.
// If one of them suggests a match, the regular expression reads the line from the file again, as a stream.
func (s *fileSearch) longLine(in *bufio.Reader) error {
	start := s.offset - int64(in.Buffered())
	piece, _ := in.Peek(in.Size())
	shown := lineStart(piece)
	matches := false
	for len(piece) == in.Size() && piece[len(piece)-1] != '\n' {
		matches = matches || s.pattern.MayMatchPiece(piece)
		in.Discard(len(piece) - search.PieceOverlap)
		piece, _ = in.Peek(in.Size()) // an error comes again with the next block
		piece, _ = cutLine(piece)
	}
	end := s.offset - int64(in.Buffered()-len(search.TrimEnding(piece)))
	matches = matches || s.pattern.MayMatchPiece(piece)
	in.Discard(len(piece))
	if matches {
		file, _, err := openRegular(s.path)
		if err != nil {
			return err
		}
		defer file.Close()
		line := contextReader{s.ctx, io.NewSectionReader(file, start, end-start)}
		matches = s.pattern.Regexp().MatchReader(bufio.NewReader(line))
	}
	s.line(shown, matches)
	return s.ctx.Err()
}

// pass skips over lines that do not match. It examines only those that could be shown as context.
func (s *fileSearch) pass(text []byte) {
	for len(text) > 0 && s.number < s.showUntil {
		line, rest := cutLine(text)
		s.line(lineStart(line), false)
		text = rest
	}
	start := len(text) // of the last contextLines lines
	for n := 0; n < s.contextLines && start > 0; n++ {
		start = bytes.LastIndexByte(text[:start-1], '\n') + 1
	}
	s.number += bytes.Count(text[:start], []byte("\n"))
	for line := range bytes.Lines(text[start:]) {
		s.line(lineStart(line), false)
	}
}

// line handles the next line of the file. It shows the line if it is a match or context for one, and
// otherwise remembers it as possible context for a later match.
func (s *fileSearch) line(text string, matched bool) {
	s.number++
	if matched {
		s.matches++
	}
	switch {
	case matched && s.matches <= s.limit:
		for i, earlier := range s.recent {
			s.show(s.number-len(s.recent)+i, '-', earlier)
		}
		s.recent = s.recent[:0]
		s.show(s.number, ':', text)
		s.showUntil = s.number + s.contextLines
	case s.number <= s.showUntil:
		s.show(s.number, '-', text)
	default:
		s.recent = append(s.recent, text)
		s.recent = s.recent[max(0, len(s.recent)-s.contextLines):]
	}
}

func (s *fileSearch) show(number int, separator byte, line string) {
	ellipsis := ""
	if utf8.RuneCountInString(line) > maxLineRunes {
		ellipsis = "..."
		s.linesCut = true
	}
	shown := fmt.Sprintf("%s%c%d%c %.*s%s", s.name, separator, number, separator, maxLineRunes, line, ellipsis)
	s.out.writeLine(validText(shown))
}

// lineStart returns as much of a line as could be shown, plus one byte to tell whether it was cut.
func lineStart(line []byte) string {
	line = search.TrimEnding(line)
	return string(line[:min(len(line), maxLineRunes*utf8.UTFMax+1)])
}

// cutLine splits text after its first LF, or at its end.
func cutLine(text []byte) (line, rest []byte) {
	if end := bytes.IndexByte(text, '\n'); end >= 0 {
		return text[:end+1], text[end+1:]
	}
	return text, nil
}
