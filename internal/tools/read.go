package tools

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math"
	"strings"

	"tau/internal/format"
	"tau/loop"
)

const readDescription = "Read a text file, or look at a PNG, JPEG, GIF or WebP image. " +
	"One call gives at most 2000 lines or 50 KiB of text, and says which offset gets the next part."

const readSchema = `{"type":"object","properties":{` +
	`"path":{"type":"string","description":"The file, absolute or from the working directory"},` +
	`"offset":{"type":"number","description":"The first line to read, counting from 1"},` +
	`"limit":{"type":"number","description":"The most lines to read"}` +
	`},"required":["path"]}`

// maxCountedBytes is how far read goes on from offset to count a file's lines.
const maxCountedBytes = 32 << 20

func (c Config) read(ctx context.Context, call loop.ToolCall) (loop.ToolResult, error) {
	args := parseArguments(call.Arguments)
	path := args.nonEmptyText("path")
	offset := args.count("offset", 1, 1)
	limit := args.count("limit", 1, math.MaxInt32)
	if args.err != nil {
		return loop.ToolResult{}, args.err
	}
	r, err := readFile(ctx, lookalike(c.resolve(path)), offset, limit)
	if err != nil {
		return loop.ToolResult{}, cannot("read", path, err)
	}
	return r, nil
}

func readFile(ctx context.Context, path string, offset, limit int) (loop.ToolResult, error) {
	file, err := openRegular(ctx, path)
	if err != nil {
		return loop.ToolResult{}, err
	}
	defer file.Close()
	in := bufio.NewReaderSize(file, 32<<10)
	signature, err := in.Peek(signatureBytes)
	if err != nil && err != io.EOF {
		return loop.ToolResult{}, err
	}
	if ImageType(signature) != "" {
		return readImage(ctx, path)
	}
	e := excerpt{offset: offset, limit: limit}
	if err := e.scan(in); err != nil {
		return loop.ToolResult{}, err
	}
	if offset > max(e.fileLines, 1) {
		return loop.ToolResult{}, fmt.Errorf("offset %d is past its last line, %d", offset, e.fileLines)
	}
	return e.result(), nil
}

// An excerpt is the lines that a call asked for.
type excerpt struct {
	offset, limit int

	text      head
	fileLines int
	counted   bool // fileLines is the whole file's
}

func (e *excerpt) scan(in *bufio.Reader) error {
	var stream textStream
	for open, scanned := false, 0; scanned < maxCountedBytes; {
		piece, err := in.ReadSlice('\n')
		if !open && len(piece) > 0 {
			e.fileLines++
		}
		open = err == bufio.ErrBufferFull
		if e.fileLines >= e.offset {
			scanned += len(piece)
			if e.fileLines-e.offset < e.limit {
				e.text.write(stream.next(string(piece)))
			}
		}
		if err == io.EOF {
			e.counted = true
			break
		} else if err != nil && !open {
			return err
		}
	}
	e.text.write(stream.flush())
	return nil
}

func (e *excerpt) result() loop.ToolResult {
	text, cut := e.text.cut(maxLines)
	last := e.offset - 1 + e.text.lines()
	if cut != nil {
		last = e.offset - 1 + cut.OutputLines
	}
	d := details{Truncation: cut}
	switch {
	case cut != nil && cut.FirstLineExceedsLimit:
		note := fmt.Sprintf("Line %d is over the limit of %s. See parts of it with bash, as in: sed -n %dp FILE | head -c %d",
			e.offset, format.Size(maxBytes), e.offset, maxBytes)
		if e.fileLines > e.offset {
			note += fmt.Sprintf(". For the lines after it, use offset=%d.", e.offset+1)
		}
		return result("", d, note)
	case last >= e.fileLines:
		return result(text, d)
	case cut == nil:
		text = strings.TrimSuffix(text, "\n")
	}
	total := fmt.Sprint(e.fileLines)
	if !e.counted {
		total = "at least " + total
	}
	return result(text, d, fmt.Sprintf("These are lines %d-%d of %s. For more, use offset=%d.", e.offset, last, total, last+1))
}
