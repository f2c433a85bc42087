// Package sse splits a stream of server-sent events, for the model client and the MCP client.
//
// Both expect JSON in each event, so the reader also accepts a server that puts no blank line between events.
// It never holds more than [MaxEventBytes] of an event, and takes time in proportion to the stream.
package sse

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"sync"
	"time"
)

const (
	// MaxEventBytes is the limit on one event's data.
	MaxEventBytes = 16 << 20
	maxStrayBytes = 1 << 20
)

// ErrTooLong is the error for an event over [MaxEventBytes].
var ErrTooLong = errors.New("the server sent an event of over 16 MiB")

// An Event is valid until the next call of [Reader.Next].
type Event struct {
	Name, Data []byte
	// Unterminated means that the stream ended before the event's blank line, so the data may be cut short.
	Unterminated bool
}

// A Reader reads the events of one connection.
type Reader struct {
	// LastID and Retry say where and when the server wants a new connection to resume.
	LastID string
	Retry  time.Duration
	// Stray collects the lines that are not part of an event. A server that fails, or is
	// not the expected service at all, answers with a web page or with plain JSON.
	Stray []byte

	lines     *bufio.Scanner
	buffer    *firstBuffer
	lookahead bool // the scanner's current line belongs to the next event
	event     Event
	id        []byte // becomes LastID when the event is complete
}

// A firstBuffer holds a reader's lines until one of them is too long for it.
type firstBuffer [16 << 10]byte

var buffers = sync.Pool{New: func() any { return new(firstBuffer) }}

// NewReader returns a reader of the events in r.
func NewReader(r io.Reader) *Reader {
	lines := bufio.NewScanner(r)
	buffer := buffers.Get().(*firstBuffer)
	lines.Buffer(buffer[:], MaxEventBytes+len("data: \r\n"))
	// The scanner offers a long line from its start after every read. Searching
	// only the new bytes keeps that linear.
	searched := 0
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && searched > 0 && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		advance, line, err := bufio.ScanLines(data, atEOF)
		searched = 0
		if advance == 0 {
			searched = len(data)
		}
		return advance, line, err
	})
	return &Reader{lines: lines, buffer: buffer}
}

// Release lets the next reader have r's buffer. It is optional, and r must not be used afterwards.
func (r *Reader) Release() { buffers.Put(r.buffer) }

// Next returns the next event that has data, or io.EOF at the end of the stream.
func (r *Reader) Next() (*Event, error) {
	e := &r.event
	*e = Event{Name: e.Name[:0], Data: e.Data[:0]}
	dataLines := 0
	for r.lookahead || r.lines.Scan() {
		line := bytes.TrimPrefix(r.lines.Bytes(), []byte("\uFEFF"))
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimSpace(value)
		startsEvent := string(field) == "data" || string(field) == "event"
		r.lookahead = startsEvent && dataLines == 1 && json.Valid(e.Data)
		if r.lookahead {
			return e, nil
		}
		switch string(field) {
		case "data":
			if dataLines > 0 {
				e.Data = append(e.Data, '\n')
			}
			dataLines++
			e.Data = append(e.Data, value...)
			if len(e.Data) > MaxEventBytes {
				return nil, ErrTooLong
			}
		case "event":
			e.Name = append(e.Name[:0], value...)
		case "id":
			r.id = append([]byte{}, value...)
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				r.Retry = time.Duration(ms) * time.Millisecond
			}
		case "": // a comment, or the blank line that ends an event
			if len(line) > 0 {
				continue
			}
			if r.id != nil {
				r.LastID = string(r.id)
			}
			if dataLines > 0 {
				return e, nil
			}
			e.Name = e.Name[:0]
		default:
			if err := r.AddStray(line); err != nil {
				return nil, err
			}
		}
	}
	return r.atEnd()
}

// atEnd returns the event that the stream ended in, or else the reason that it ended.
func (r *Reader) atEnd() (*Event, error) {
	err := r.lines.Err()
	switch e := &r.event; {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, ErrTooLong
	case len(e.Data) > 0 && (err == nil || json.Valid(e.Data)): // otherwise err says more than half an event does
		e.Unterminated = true
		return e, nil
	case err != nil:
		return nil, err
	}
	return nil, io.EOF
}

// AddStray adds a line to r.Stray. It returns io.EOF once there is enough to give up on the stream.
func (r *Reader) AddStray(line []byte) error {
	r.Stray = append(r.Stray, line...)
	r.Stray = append(r.Stray, '\n')
	if len(r.Stray) > maxStrayBytes {
		return io.EOF
	}
	return nil
}
