package tools

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"unicode/utf8"

	"tau/internal/text/format"
	"tau/loop"
)

var readTool = builtin{
	name: "read",
	description: "Read a text file, or look at a PNG, JPEG, GIF or WebP image. " +
		"One call gives at most 2000 lines or 50 KiB of text.",
	schema: `{"type":"object","properties":{` +
		`"path":{"type":"string","description":"The file, absolute or from the working directory"},` +
		`"offset":{"type":"number","description":"The first line to read, counting from 1"},` +
		`"limit":{"type":"number","description":"The most lines to read"}` +
		`},"required":["path"]}`,
	usage:    "The arguments of read are path and, if needed, offset (the first line) and limit (how many lines).",
	readOnly: true,
	run:      Config.read,
}

// maxCountedBytes is how far past the offset read scans in order to count a file's lines.
const maxCountedBytes = 32 << 20

var errNotText = errors.New("it is not UTF-8 text. With bash, `file` tells what it is, `xxd | head` shows its bytes, " +
	"`iconv` converts other encodings, and tools such as `unzip -l` or `pdftotext` open their formats")

const notUTF8Note = "The file is not UTF-8 text: \uFFFD stands for the bytes that are not. " +
	"With bash, `file` names the encoding and `iconv` converts it."

func (c Config) read(ctx context.Context, args *call) (loop.ToolResult, error) {
	path := args.nonEmptyText("path")
	offset := args.count("offset", 1, 1)
	limit := args.count("limit", 1, math.MaxInt32)
	if err := args.err(); err != nil {
		return loop.ToolResult{}, err
	}
	r, err := readFile(ctx, findLookalike(c.resolve(path)), offset, limit)
	if err != nil {
		return loop.ToolResult{}, c.openError(ctx, "read", path, err)
	}
	return r, nil
}

func readFile(ctx context.Context, path string, offset, limit int) (loop.ToolResult, error) {
	file, info, err := openRegular(path)
	if err != nil {
		return loop.ToolResult{}, err
	}
	defer file.Close()
	in := bufio.NewReaderSize(contextReader{ctx, file}, 32<<10)
	signature, err := in.Peek(signatureBytes)
	if err != nil && err != io.EOF {
		return loop.ToolResult{}, err
	}
	if ImageType(signature) != "" {
		return readImage(ctx, in, info.Size())
	}
	e := excerpt{offset: offset, limit: limit}
	if err := e.scan(in); err != nil {
		return loop.ToolResult{}, err
	}
	if offset > max(e.fileLines, 1) {
		return loop.ToolResult{}, fmt.Errorf("offset %d is past its last line, %d", offset, e.fileLines)
	}
	return e.result()
}

// An excerpt collects the lines that a call of read asked for.
type excerpt struct {
	offset, limit int

	text      headBuffer
	byteStats byteStats // of the part that is shown
	fileLines int
	counted   bool // fileLines is the whole file's
}

func (e *excerpt) scan(in *bufio.Reader) error {
	var stream textStream
	midLine := false
	for scanned := 0; scanned < maxCountedBytes && !e.counted; {
		piece, err := in.ReadSlice('\n')
		if err != nil && err != io.EOF && err != bufio.ErrBufferFull {
			return err
		}
		if !midLine && len(piece) > 0 {
			e.fileLines++
		}
		midLine = err == bufio.ErrBufferFull
		e.counted = err == io.EOF
		if e.fileLines < e.offset {
			continue
		}
		scanned += len(piece)
		if e.fileLines-e.offset < e.limit {
			e.add(stream.next(string(piece)))
		}
	}
	if e.counted {
		e.add(stream.flush())
	}
	return nil
}

func (e *excerpt) add(text string) {
	if e.text.fits(maxLines - 1) {
		e.byteStats.add(text)
	}
	e.text.write(validText(text))
}

func (e *excerpt) result() (loop.ToolResult, error) {
	text, cut := e.text.cut(maxLines)
	last := e.offset - 1 + e.text.lines()
	if cut != nil {
		last = e.offset - 1 + cut.OutputLines
	}
	var notes []string
	if e.byteStats.invalid > 0 {
		notes = append(notes, notUTF8Note)
	}
	longLine := cut != nil && cut.FirstLineExceedsLimit
	switch {
	case e.byteStats.isBinary() && longLine:
		return loop.ToolResult{}, fmt.Errorf("%w. %s", errNotText, e.longLineNote())
	case e.byteStats.isBinary():
		return loop.ToolResult{}, errNotText
	case longLine:
		notes = append(notes, e.longLineNote())
	case last < e.fileLines:
		notes = append(notes, e.rangeNote(last))
		if cut == nil {
			text = strings.TrimSuffix(text, "\n")
		}
	}
	return result(text, details{Truncation: cut}, notes...), nil
}

func (e *excerpt) longLineNote() string {
	note := fmt.Sprintf("Line %d is over the limit of %s. See parts of it with bash, as in: sed -n %dp FILE | head -c %d",
		e.offset, format.Size(maxBytes), e.offset, maxBytes)
	if e.fileLines > e.offset {
		note += fmt.Sprintf(". For the lines after it, use offset=%d.", e.offset+1)
	}
	return note
}

func (e *excerpt) rangeNote(last int) string {
	total := fmt.Sprint(e.fileLines)
	if !e.counted {
		total = "at least " + total
	}
	return fmt.Sprintf("These are lines %d-%d of %s. For more, use offset=%d.", e.offset, last, total, last+1)
}

// byteStats counts the bytes that do not belong in UTF-8 text.
type byteStats struct{ bytes, nuls, invalid int }

func (o *byteStats) add(text string) {
	o.bytes += len(text)
	o.nuls += strings.Count(text, "\x00")
	if !utf8.ValidString(text) {
		o.invalid += len(text) - len(strings.ToValidUTF8(text, ""))
	}
}

// isBinary reports whether the text is not worth showing. A log with a stray NUL, or Latin-1 text with
// a few accents, is not binary.
func (o *byteStats) isBinary() bool {
	const stray = 4
	manyNULs := o.nuls > max(stray, o.bytes/200) // low enough to catch a tar file of text
	manyInvalid := o.invalid > max(stray, o.bytes/3)
	return manyNULs || manyInvalid || o.nuls > 0 && o.invalid > 0
}
