// Package oneshot is the print and JSON frontends: an RPC client that sends a
// fixed list of prompts, and stops at the first that does not end well.
package oneshot

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"tau/internal/rawjson"
	"tau/internal/text/ansi"
	"tau/loop"
)

// ErrLimit reports a run that one of its budgets stopped.
var ErrLimit = errors.New("the run was stopped")

// Options say what to ask, and what to show.
type Options struct {
	Prompts []*loop.Message // none continues the session with no new message
	JSON    bool            // write the events, not the answer

	Stdout   io.Writer
	Terminal bool         // Stdout is one, so the answer may hold no escapes
	Progress func(string) // hears what the agent is doing; may be nil
	Warn     func(string)
}

// A Client is both ends of an RPC link: the server reads its commands and writes
// records to it.
type Client struct {
	Options
	commands [][]byte
	unread   []byte        // of the current command
	turn     chan struct{} // holds a token when the next command may go
	events   []byte

	mu     sync.Mutex
	answer *loop.Message
	err    error
}

// New returns a client that is ready to send its first prompt.
func New(options Options) *Client {
	c := &Client{Options: options, turn: make(chan struct{}, 1)}
	for _, prompt := range options.Prompts {
		command := rawjson.Builder(nil).Open().String("type", "prompt").String("message", prompt.Text())
		images := slices.DeleteFunc(slices.Clone(prompt.Content), func(b loop.Block) bool { return b.Type != loop.BlockImage })
		command = rawjson.AppendArray(command.Key("images"), images, loop.Block.AppendJSON)
		c.commands = append(c.commands, append(command.Close(), '\n'))
	}
	if len(c.commands) == 0 {
		c.commands = [][]byte{[]byte(`{"type":"continue"}` + "\n")}
	}
	c.turn <- struct{}{}
	return c
}

// Read gives out each command once the one before has ended well.
func (c *Client) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		if len(c.commands) == 0 {
			return 0, io.EOF
		}
		<-c.turn
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.err != nil {
			c.err = fmt.Errorf("%w\nprompts that were not sent: the last %d", c.err, len(c.commands))
			return 0, io.EOF
		}
		c.unread, c.commands = c.commands[0], c.commands[1:]
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// Write takes whole lines.
func (c *Client) Write(records []byte) (int, error) {
	c.events = c.events[:0]
	for line := range bytes.Lines(records) {
		kind := typeOf(line)
		if c.JSON && string(kind) != "response" {
			c.events = append(c.events, line...)
		}
		if string(kind) != "message_update" {
			c.take(string(kind), line)
		}
	}
	if len(c.events) == 0 {
		return len(records), nil
	}
	_, err := c.Stdout.Write(c.events)
	return len(records), err
}

// typeOf relies on "type" being the first key of every record.
func typeOf(record []byte) []byte {
	kind, _, _ := bytes.Cut(bytes.TrimPrefix(record, []byte(`{"type":"`)), []byte(`"`))
	return kind
}

func (c *Client) take(kind string, record []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch kind {
	case "response":
		if problem := text(record, "error"); problem != "" {
			c.finish(errors.New(problem))
		} else if text(rawjson.Get(record, "data"), "disposition") != "started" {
			c.finish(nil)
		}
	case "message_end":
		var message loop.Message
		if raw := rawjson.Get(record, "message"); text(raw, "role") == string(loop.RoleAssistant) && message.UnmarshalJSON(raw) == nil {
			c.answer = &message
		}
	case "agent_settled":
		c.finish(c.verdict(record))
	default:
		c.report(kind, record)
	}
}

func text(object []byte, key string) string { return rawjson.String(rawjson.Get(object, key)) }

func (c *Client) verdict(settled []byte) error {
	switch problem, limit := text(settled, "error"), text(settled, "limit"); {
	case problem != "":
		return errors.New(problem)
	case limit != "":
		return fmt.Errorf("%w by --%s", ErrLimit, limit)
	case c.answer == nil:
		return nil
	case c.answer.Failed():
		return errors.New(cmp.Or(c.answer.ErrorMessage, "the run was aborted"))
	case c.answer.StopReason == loop.StopLength:
		return errors.New("the answer was cut off at the model's output limit")
	}
	return nil
}

func (c *Client) finish(err error) {
	c.err = cmp.Or(c.err, err)
	select {
	case c.turn <- struct{}{}:
	default:
	}
}

// Finish prints the last answer, or as much of it as there is, and returns why
// the prompts did not all end well. Call it once the server is closed.
func (c *Client) Finish() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.JSON || c.answer == nil || c.answer.Text() == "" {
		return c.err
	}
	answer := strings.TrimSuffix(c.answer.Text(), "\n")
	if c.Terminal {
		answer = ansi.Strip(answer)
	}
	_, err := fmt.Fprintln(c.Stdout, answer)
	return cmp.Or(err, c.err)
}
