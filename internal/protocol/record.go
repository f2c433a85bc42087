package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"tau/internal/text/rawjson"
	"tau/loop"
)

// An Incoming is one line from the server, with its LF, that has not been decoded yet.
type Incoming []byte

// Is reports whether r has the type of kind. It relies on "type" being the
// first key of every record.
func (r Incoming) Is(kind Record) bool {
	rest := bytes.TrimPrefix(r, []byte(`{"type":"`))
	name, _, _ := bytes.Cut(rest, []byte(`"`))
	return string(name) == kind.Type()
}

// Decode returns a pointer to a value of the record's type, or nil unless it is an
// event, a response or a dialog.
func (r Incoming) Decode() (Record, error) {
	if update := r.decodeDelta(); update != nil {
		return update, nil
	}
	for _, record := range append(Events(), &Response{}, &UIRequest{}) {
		if !r.Is(record) {
			continue
		}
		if err := Unmarshal(r, record); err != nil {
			return nil, fmt.Errorf("reading %s: %w", record.Type(), err)
		}
		return record, nil
	}
	return nil, nil
}

// decodeDelta decodes an update that only adds text, and returns nil for any other record. It avoids
// reflection because most records are such updates, and leaves out the usage, which no frontend shows.
func (r Incoming) decodeDelta() *MessageUpdate {
	if !r.Is(MessageUpdate{}) {
		return nil
	}
	step := rawjson.Get(r, "assistantMessageEvent")
	text := rawjson.Get(step, "delta")
	if text == nil {
		return nil
	}
	return &MessageUpdate{Delta: Delta{
		Type:         loop.DeltaType(rawjson.StringAt(step, "type")),
		ContentIndex: rawjson.Int(rawjson.Get(step, "contentIndex")),
		Text:         rawjson.String(text),
	}}
}

// Data decodes the data of a response, or returns its error. Data that is absent
// or null gives the zero T.
func Data[T any](response *Response) (T, error) {
	var data T
	if !response.Success {
		return data, errors.New(response.Error)
	}
	if len(response.Data) == 0 {
		return data, nil
	}
	err := json.Unmarshal(response.Data, &data)
	if err != nil {
		return data, fmt.Errorf("reading the response to %s: %w", response.Command, err)
	}
	return data, nil
}

// read passes on the whole lines of each read as one batch. The records point
// into the buffer, so no part of it may be reused.
func (c *Client) read(from io.Reader) {
	defer close(c.records)
	const readSize = 32 << 10
	var buffer []byte // the start of a line, and room for more
	for {
		if cap(buffer)-len(buffer) < readSize/8 {
			buffer = slices.Grow(buffer, max(readSize, len(buffer)))
		}
		start := len(buffer)
		n, err := from.Read(buffer[start:cap(buffer)])
		buffer = buffer[:start+n]
		if last := bytes.LastIndexByte(buffer[start:], '\n'); last >= 0 {
			end := start + last + 1
			c.deliverLines(buffer[:end])
			buffer = buffer[end:]
		}
		if err != nil {
			return
		}
	}
}

func (c *Client) deliverLines(lines []byte) {
	batch := make([]Incoming, 0, bytes.Count(lines, []byte("\n")))
	for line := range bytes.Lines(lines) {
		batch = append(batch, line)
	}
	select {
	case c.records <- batch:
	case <-c.discarded:
	}
}
