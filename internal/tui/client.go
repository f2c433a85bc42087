package tui

import (
	"bytes"
	"encoding/json"
	"io"
	"strconv"

	"tau/jsonl"
	"tau/loop"
)

// A command is any RPC command that the frontend sends.
type command struct {
	ID   string `json:"id"`
	Type string `json:"type"`

	Message            string       `json:"message,omitempty"`
	Images             []loop.Block `json:"images,omitempty"`
	StreamingBehavior  string       `json:"streamingBehavior,omitempty"`
	Command            string       `json:"command,omitempty"`
	ExcludeFromContext bool         `json:"excludeFromContext,omitempty"`
	Provider           string       `json:"provider,omitempty"`
	ModelID            string       `json:"modelId,omitempty"`
	Level              string       `json:"level,omitempty"`
	Name               string       `json:"name,omitempty"`
	OutputPath         string       `json:"outputPath,omitempty"`
	SessionPath        string       `json:"sessionPath,omitempty"`
	All                bool         `json:"all,omitempty"`
	EntryID            string       `json:"entryId,omitempty"`
	Label              *string      `json:"label,omitempty"`
	Summarize          bool         `json:"summarize,omitempty"`
	CustomInstructions string       `json:"customInstructions,omitempty"`

	// An extension_ui_response has one of these.
	Value     *string `json:"value,omitempty"`
	Confirmed *bool   `json:"confirmed,omitempty"`
	Cancelled bool    `json:"cancelled,omitempty"`
}

type response struct {
	ID      string
	Success bool
	Error   string
	Data    json.RawMessage
}

// maxCommand is the protocol's limit on a line.
const maxCommand = 16 << 20

// A client is the frontend's end of the pipes. Sending never blocks, since the
// agent may itself be waiting for its records to be read.
type client struct {
	records chan []byte // closed when the agent has shut down

	commands io.Writer
	written  chan struct{} // closed when the last command sent is in the pipe
	waiting  map[string]func(response)
	lastID   int
	closed   chan struct{}
}

func newClient(commands io.Writer, records io.Reader) *client {
	c := &client{
		records:  make(chan []byte, 256),
		commands: commands,
		written:  make(chan struct{}),
		waiting:  map[string]func(response){},
		closed:   make(chan struct{}),
	}
	close(c.written)
	go c.read(jsonl.NewReader(records, 0))
	return c
}

func (c *client) read(lines *jsonl.Reader) {
	defer close(c.records)
	for {
		line, err := lines.Next()
		if err != nil {
			return
		}
		select {
		case c.records <- bytes.Clone(line):
		case <-c.closed:
		}
	}
}

// close discards the records still to come, so that the agent can finish.
func (c *client) close() { close(c.closed) }

// call sends cmd, and has then called with its response.
func (c *client) call(cmd command, then func(response)) {
	c.lastID++
	cmd.ID = "tui-" + strconv.Itoa(c.lastID)
	if !c.send(cmd) {
		then(response{Error: "The message is over the limit of 16 MiB."})
		return
	}
	c.waiting[cmd.ID] = then
}

// send queues cmd behind those already sent, unless it is too large.
func (c *client) send(cmd command) bool {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(cmd) != nil || line.Len() > maxCommand {
		return false
	}
	previous, written := c.written, make(chan struct{})
	c.written = written
	go func() {
		<-previous
		c.commands.Write(line.Bytes()) // if the agent has gone, records ends too
		close(written)
	}()
	return true
}

// deliver hands a response to its caller, and reports whether it had one.
func (c *client) deliver(r response) bool {
	then, ok := c.waiting[r.ID]
	if ok {
		delete(c.waiting, r.ID)
		then(r)
	}
	return ok
}

// ask sends cmd, and either calls then with the data of its response or shows why not.
func ask[T any](a *app, cmd command, then func(T)) {
	a.agent.call(cmd, func(r response) { receive(a, r, then) })
}

func receive[T any](a *app, r response, then func(T)) {
	if r.Success {
		decode(a, r.Data, then)
	} else {
		a.transcript.fail(r.Error)
	}
}

func decode[T any](a *app, data []byte, then func(T)) {
	var value T
	if len(data) > 0 {
		if err := json.Unmarshal(data, &value); err != nil {
			a.transcript.fail("Cannot read a record from the agent: " + err.Error())
			return
		}
	}
	then(value)
}

// none is the data of a response that has none worth reading.
type none struct{}
