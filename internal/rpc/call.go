package rpc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tau/internal/agent"
	"tau/internal/protocol"
	"tau/internal/text/rawjson"
)

// A call is one command that a peer has sent, from when it is read until it has its response.
type call struct {
	peer   *peer
	server *Server
	agent  *agent.Agent

	line     []byte
	id       json.RawMessage // as sent; nil if absent
	name     string          // its type
	schedule schedule
	invalid  error // why the line is not a command at all

	ctx             context.Context // ends when an abort is read after this command
	backpressureCtx context.Context // ends when an abort command or a reply to one of our requests is read after it
}

// A schedule says when a command is handled, relative to the others from the same peer.
type schedule int

const (
	inOrder     schedule = iota // after every command before it
	urgent                      // in order, but even if the peer has not read the earlier responses
	mayWait                     // in order, and it may have to wait for an extension
	mayOvertake                 // in order, except that it goes ahead of mayWait commands that are waiting
	onRead                      // as soon as it is read; it answers one of tau's requests, and gets no response
)

func scheduleOf(command string) schedule {
	switch command {
	case "abort", "abort_retry", "abort_bash":
		return urgent
	case "prompt", "steer", "follow_up", "get_commands", "get_tools":
		return mayWait
	case "reply", "progress", "extension_ui_response":
		return onRead
	}
	if strings.HasPrefix(command, "get_") || command == "list_sessions" || command == "search_sessions" {
		return mayOvertake
	}
	return inOrder
}

// parse keeps a line, its id and its type. The handler decodes the rest.
func (c *call) parse(line []byte) error {
	if !rawjson.Valid(line) {
		return fmt.Errorf("is not JSON: %w", json.Unmarshal(line, new(struct{})))
	}
	c.line = bytes.Clone(line)
	var kind []byte
	err := rawjson.Object(c.line, func(key, value []byte) {
		switch string(key) {
		case "id":
			c.id = bytes.Clone(value) // a run keeps its prompts' ids, but not their lines
		case "type":
			kind = value
		}
	})
	if err != nil {
		return errors.New("is not a JSON object")
	}
	if !rawjson.IsString(kind) {
		return errors.New(`needs a field "type" that is a string`)
	}
	c.name = rawjson.String(kind)
	c.schedule = scheduleOf(c.name)
	return nil
}

// size is roughly the memory that c takes while it waits.
func (c *call) size() int { return len(c.line) + 256 }

// A command returns later in place of its data if it sends the response itself, or gets none.
// Many respond from a callback that runs under the agent's lock, which gives the response
// its right place among the events.
type later struct{}

// handle runs the command, and sends its response unless that comes later.
func (c *call) handle() {
	data, err := c.decodeAndRun()
	if _, isLater := data.(later); !isLater || err != nil {
		c.respond(data, err)
	}
}

func (c *call) decodeAndRun() (data any, err error) {
	if c.invalid != nil {
		return nil, c.invalid
	}
	commands := append(protocol.Commands(), &protocol.UIRequest{})
	i := slices.IndexFunc(commands, func(command protocol.Record) bool { return command.Type() == c.name })
	if i < 0 {
		return nil, fmt.Errorf("unknown command %.80q; get_capabilities lists them", c.name)
	}
	err = protocol.Unmarshal(c.line, commands[i])
	if registration, ok := commands[i].(*protocol.Register); ok {
		c.register(registration, err)
		return later{}, nil
	}
	if err != nil {
		return nil, err
	}
	return c.run(commands[i])
}

// respond sends the response: a failure if err is not nil, and else a success
// with any data. It never blocks, so it may be called under a lock.
func (c *call) respond(data any, err error) {
	out := c.openResponse(err == nil)
	if err != nil {
		out = out.String("error", err.Error())
	} else if data != nil {
		out = protocol.AppendValue(out.Key("data"), data)
	}
	c.peer.send(out.Close())
}

func (c *call) succeed() { c.respond(nil, nil) }

func (c *call) openResponse(success bool) rawjson.Builder {
	return protocol.OpenRecord(nil, protocol.Response{}).OptRaw("id", c.id).String("command", c.name).Bool("success", success)
}

// inBackground responds with the result of work that is too slow to hold up the commands
// behind it. The work must change nothing that they could see.
func (c *call) inBackground(work func() (any, error)) (any, error) {
	c.peer.background.Go(func() { c.respond(work()) })
	return later{}, nil
}

// null is sent as "data":null, whereas nil leaves the field out.
var null = json.RawMessage("null")

// nonNil makes an empty list encode as [] rather than null.
func nonNil[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
