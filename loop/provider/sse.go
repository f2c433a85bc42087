package provider

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

const (
	readBuffer    = 16 << 10
	maxEventBytes = 16 << 20
	maxStrayBytes = 1 << 20
)

// An eventReader splits a stream of server-sent events.
type eventReader struct {
	lines *bufio.Scanner
	name  []byte // of the event that next returned, if it had one
	data  []byte
	held  bool // the scanner's current line belongs to the following event

	// stray collects what is not an event. A server that fails, or is not the API
	// at all, answers with a web page or plain JSON.
	stray []byte
}

func newEventReader(r io.Reader) *eventReader {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, readBuffer), maxEventBytes)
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
	return &eventReader{lines: lines}
}

// next returns the next event's data, which is valid until the following call,
// or io.EOF. The last event needs no blank line after it, so it may be cut short.
func (e *eventReader) next() ([]byte, error) {
	e.name = e.name[:0]
	e.data = e.data[:0]
	dataLines := 0
	for e.scanLine() {
		line := bytes.TrimPrefix(e.lines.Bytes(), []byte("\uFEFF"))
		field, value, _ := bytes.Cut(line, []byte(":"))
		// Some servers put no blank line between events.
		startsEvent := string(field) == "data" || string(field) == "event"
		if startsEvent && dataLines == 1 && json.Valid(e.data) {
			e.held = true
			return e.data, nil
		}
		switch string(field) {
		case "data":
			if dataLines > 0 {
				e.data = append(e.data, '\n')
			}
			dataLines++
			e.data = append(e.data, bytes.TrimSpace(value)...)
			if len(e.data) > maxEventBytes {
				return nil, eventTooLong()
			}
		case "event":
			e.name = append(e.name[:0], bytes.TrimSpace(value)...)
		case "id", "retry":
		case "": // a comment, or the blank line that ends an event
			if len(line) > 0 {
				continue
			}
			if dataLines > 0 {
				return e.data, nil
			}
			e.name = e.name[:0]
		default:
			if err := e.keepStray(line); err != nil {
				return nil, err
			}
		}
	}
	return e.last()
}

// scanLine moves to the next line that has not been dealt with, if there is one.
func (e *eventReader) scanLine() bool {
	if e.held {
		e.held = false
		return true
	}
	return e.lines.Scan()
}

// last returns the event that the stream ended in, or else why it ended.
func (e *eventReader) last() ([]byte, error) {
	err := e.lines.Err()
	switch {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, eventTooLong()
	case len(e.data) > 0 && (err == nil || json.Valid(e.data)): // else err says more than half an event
		return e.data, nil
	case err != nil:
		return nil, err
	}
	return nil, io.EOF
}

// keepStray returns io.EOF once it has seen enough to give up on the stream.
func (e *eventReader) keepStray(line []byte) error {
	e.stray = append(e.stray, line...)
	e.stray = append(e.stray, '\n')
	if len(e.stray) > maxStrayBytes {
		return io.EOF
	}
	return nil
}

func eventTooLong() error {
	return fatal(fmt.Sprintf("the server sent an event of over %d MiB", maxEventBytes>>20))
}
