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
	again bool // the scanner's current line belongs to the following event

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
		if searched = 0; advance == 0 {
			searched = len(data)
		}
		return advance, line, err
	})
	return &eventReader{lines: lines}
}

// next returns the next event's data, which is valid until the following call,
// or io.EOF. The last event needs no blank line after it, so it may be cut short.
func (e *eventReader) next() ([]byte, error) {
	e.name, e.data = e.name[:0], e.data[:0]
	for dataLines := 0; e.again || e.lines.Scan(); {
		e.again = false
		line := bytes.TrimPrefix(e.lines.Bytes(), []byte("\uFEFF"))
		field, value, _ := bytes.Cut(line, []byte(":"))
		// Some servers put no blank line between events.
		if e.again = dataLines == 1 && (string(field) == "data" || string(field) == "event") && json.Valid(e.data); e.again {
			return e.data, nil
		}
		switch string(field) {
		case "data":
			if dataLines++; dataLines > 1 {
				e.data = append(e.data, '\n')
			}
			if e.data = append(e.data, bytes.TrimSpace(value)...); len(e.data) > maxEventBytes {
				return nil, eventTooLong()
			}
		case "event":
			e.name = append(e.name[:0], bytes.TrimSpace(value)...)
		case "id", "retry":
		case "":
			if len(line) == 0 && dataLines > 0 {
				return e.data, nil
			} else if len(line) == 0 {
				e.name = e.name[:0]
			}
		default:
			if err := e.keepStray(line); err != nil {
				return nil, err
			}
		}
	}
	switch err := e.lines.Err(); {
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
	if e.stray = append(append(e.stray, line...), '\n'); len(e.stray) > maxStrayBytes {
		return io.EOF
	}
	return nil
}

func eventTooLong() error {
	return fatal(fmt.Sprintf("the server sent an event of over %d MiB", maxEventBytes>>20))
}
