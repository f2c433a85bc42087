// Package jsonl splits a stream into JSON Lines records.
//
// Only LF ends a record, so U+2028 and U+2029 are ordinary characters. A CR
// before the LF and a byte order mark before a record are dropped, blank lines
// are skipped, and the last record needs no LF.
package jsonl

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
)

// ErrTooLong reports a record over the reader's limit. Reading can go on.
var ErrTooLong = errors.New("line is too long")

const (
	bufferSize = 64 << 10
	keptSize   = 4 << 20 // the most of a long line's memory that is kept for the next
	bom        = "\uFEFF"
)

// A Reader returns one record at a time.
type Reader struct {
	in       *bufio.Reader
	long     []byte // the start of a line that is longer than in's buffer
	limit    int
	line     int
	offset   int64
	consumed int64
}

// NewReader returns a reader of records up to limit bytes; 0 means no limit.
func NewReader(r io.Reader, limit int) *Reader {
	return &Reader{in: bufio.NewReaderSize(r, bufferSize), limit: limit}
}

// Next returns the next record, which is valid until the following call, or
// io.EOF. A record over the limit is skipped without being held in memory, and
// reported as [ErrTooLong].
func (r *Reader) Next() ([]byte, error) {
	for {
		r.offset = r.consumed
		line, err := r.readLine()
		failed := err != nil && err != io.EOF && err != ErrTooLong
		if failed || r.consumed == r.offset {
			return nil, err
		}
		r.line++
		if bytes.HasPrefix(line, []byte(bom)) {
			line = line[len(bom):]
			r.offset += int64(len(bom))
		}
		line = bytes.TrimSuffix(line, []byte("\n"))
		line = bytes.TrimSuffix(line, []byte("\r"))
		if err == ErrTooLong || r.isOverLimit(len(line)) {
			return nil, ErrTooLong
		}
		if !isBlank(line) {
			return line, nil
		}
	}
}

func (r *Reader) isOverLimit(size int) bool { return r.limit > 0 && size > r.limit }

func isBlank(line []byte) bool {
	return !slices.ContainsFunc(line, func(c byte) bool { return c != ' ' && c != '\t' && c != '\r' })
}

// Line returns the line number, from 1, of the record that Next last met.
func (r *Reader) Line() int { return r.line }

// Offset returns where in the stream the record that Next last returned begins.
func (r *Reader) Offset() int64 { return r.offset }

// readLine returns a line with its ending. What is past keptSize is held in
// pieces and joined once, so a refused line costs little more than the limit.
func (r *Reader) readLine() ([]byte, error) {
	var pieces [][]byte
	r.long = r.long[:0]
	size := 0
	for {
		piece, err := r.in.ReadSlice('\n')
		r.consumed += int64(len(piece))
		size += len(piece)
		ended := err != bufio.ErrBufferFull
		switch {
		case r.isOverLimit(size - len(bom+"\r\n")):
			pieces = nil
			if ended {
				return nil, ErrTooLong
			}
		case ended && size == len(piece):
			return piece, err
		case size <= keptSize:
			if size > cap(r.long) {
				r.long = append(make([]byte, 0, min(2*size, keptSize)), r.long...)
			}
			r.long = append(r.long, piece...)
			if ended {
				return r.long, err
			}
		case ended:
			return bytes.Join(slices.Concat([][]byte{r.long}, pieces, [][]byte{piece}), nil), err
		default:
			pieces = append(pieces, bytes.Clone(piece))
		}
	}
}
