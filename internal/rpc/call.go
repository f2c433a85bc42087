package rpc

import (
	"context"
	"encoding/json"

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

// size is roughly the memory that c takes while it waits.
func (c *call) size() int { return len(c.line) + 256 }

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
