package protocol

import (
	"fmt"
	"io"
	"strconv"

	"tau/internal/text/rawjson"
	"tau/loop"
)

// ErrCommandTooLong refuses a command that the server would refuse.
var ErrCommandTooLong = fmt.Errorf("the message is over the limit of %d MiB", MaxCommandSize>>20)

// A Client is a frontend's end of the connection. Only one goroutine may use it.
// Sending never blocks, since the server may itself be waiting for
// its records to be read.
type Client struct {
	commands io.Writer
	written  chan struct{} // closed once the latest command is in the pipe
	waiting  map[string]func(*Response)
	lastID   int

	records   chan []Incoming
	discarded chan struct{}
}

// NewClient returns a client that writes to commands and reads from records.
func NewClient(commands io.Writer, records io.Reader) *Client {
	c := &Client{
		commands:  commands,
		written:   make(chan struct{}),
		waiting:   map[string]func(*Response){},
		records:   make(chan []Incoming),
		discarded: make(chan struct{}),
	}
	close(c.written)
	go c.read(records)
	return c
}

// Records delivers the server's records in order, in batches of as many as have arrived.
// It is closed when the server's output ends.
func (c *Client) Records() <-chan []Incoming { return c.records }

// Discard drops the records that are still to come, so that the server can finish.
func (c *Client) Discard() { close(c.discarded) }

// Send queues a record without adding an id to it.
func (c *Client) Send(record Record) error { return c.send(record, "") }

// Call queues a command under a new id. [Client.Deliver] passes its response to
// then. If the command cannot be sent, then gets a failure at once.
func (c *Client) Call(command Record, then func(*Response)) {
	c.lastID++
	id := "call-" + strconv.Itoa(c.lastID)
	err := c.send(command, id)
	if err != nil {
		then(&Response{Command: command.Type(), Error: err.Error()})
		return
	}
	c.waiting[id] = then
}

// Deliver passes a response to its caller, and reports whether it had one.
func (c *Client) Deliver(response *Response) bool {
	id := rawjson.String(response.ID)
	then, ok := c.waiting[id]
	if ok {
		delete(c.waiting, id)
		then(response)
	}
	return ok
}

// EndCommands closes the commands' writer, if it can be closed, after those that
// are queued. The server then finishes its work and ends.
func (c *Client) EndCommands() {
	if closer, ok := c.commands.(io.Closer); ok {
		c.enqueue(func() { closer.Close() })
	}
}

func (c *Client) send(record Record, id string) error {
	line := OpenRecord(nil, record).OptString("id", id).Members(AppendValue(nil, record)).Close()
	if len(line) > MaxCommandSize {
		return ErrCommandTooLong
	}
	// A failed write needs no report: the server has gone, so the records end too.
	c.enqueue(func() { c.commands.Write(append(line, '\n')) })
	return nil
}

// enqueue runs write in the background, after the writes before it.
func (c *Client) enqueue(write func()) {
	previous := c.written
	written := make(chan struct{})
	c.written = written
	go func() {
		<-previous
		write()
		close(written)
	}()
}

// Images returns the image blocks of content, as a command takes them.
func Images(content []loop.Block) []Image {
	var images []Image
	for _, block := range content {
		if block.Type == loop.BlockImage {
			images = append(images, Image{Type: string(block.Type), Data: block.Data, MimeType: block.MimeType})
		}
	}
	return images
}
