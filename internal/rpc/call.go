package rpc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"tau/internal/agent"
	"tau/internal/rawjson"
)

// A call is one command on its way to its one response.
type call struct {
	ctx     context.Context // ends when an abort is read behind this command
	peer    *Peer
	agent   *agent.Agent
	line    []byte
	id      json.RawMessage // as sent; nil if absent
	command command
	refusal error // why the line is not a command at all
}

// size is what c counts for in an inbox: its line, and a little for itself.
func (c *call) size() int { return len(c.line) + 256 }

// errResponds is returned by a handler that sees to the response itself.
var errResponds = errors.New("the handler responds")

// Data that needs no encoding/json, which is slow on large values and refuses
// deep ones.
type (
	raw      []byte
	appender func(dst []byte) []byte
)

const null = "null"

// respond sends the response. Nil data is left out.
func (c *call) respond(data any, err error) {
	out := rawjson.Builder(nil).Open().String("type", "response").OptRaw("id", c.id).
		String("command", c.command.name).Bool("success", err == nil)
	if err != nil {
		out = out.String("error", err.Error())
	} else if data != nil {
		out = appendValue(out.Key("data"), data)
	}
	c.peer.send(out.Close())
}

// inBackground is the result of a handler whose work is too slow to hold up the
// commands behind it, and changes nothing that they could see.
func (c *call) inBackground(work func() (any, error)) (any, error) {
	c.peer.unsettled.Go(func() { c.respond(work()) })
	return nil, errResponds
}

func appendValue(dst []byte, value any) []byte {
	switch value := value.(type) {
	case raw:
		return append(dst, value...)
	case appender:
		return value(dst)
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return append(dst, null...) // our types all encode
	}
	return rawjson.AppendRaw(dst, bytes.TrimSpace(encoded.Bytes()))
}

// member is the data of most responses: an object with one member.
func member(name string, value any) appender {
	return func(dst []byte) []byte {
		return rawjson.Builder(appendValue(rawjson.Builder(dst).Open().Key(name), value)).Close()
	}
}

// with makes a handler of a function that takes typed arguments.
func with[Args any](handle func(*call, Args) (any, error)) func(*call) (any, error) {
	return func(c *call) (any, error) {
		var args Args
		if err := decode(c.line, &args); err != nil {
			return nil, err
		}
		return handle(c, args)
	}
}

// decode fills the struct at into from a JSON object, naming any field that is
// wrong. A field tagged `rpc:"required"` must be there, and one tagged
// `oneof:"a b"` must have one of those values if it is.
func decode(object []byte, into any) error {
	if err := json.Unmarshal(object, into); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
			return fmt.Errorf("field %q must be %s, not %s", wrong.Field, rawjson.Describe(wrong.Type), wrong.Value)
		}
		return err
	}
	for field, value := range reflect.ValueOf(into).Elem().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		allowed := strings.Fields(field.Tag.Get("oneof"))
		required := field.Tag.Get("rpc") == "required"
		switch {
		case !required && len(allowed) == 0:
		case rawjson.IsNull(rawjson.Get(object, name)):
			if required {
				return fmt.Errorf("field %q is missing: it must be %s", name, rawjson.Describe(field.Type))
			}
		case len(allowed) > 0 && !slices.Contains(allowed, value.String()):
			return fmt.Errorf("field %q must be one of %s, not %.40q", name, strings.Join(allowed, ", "), value.String())
		}
	}
	return nil
}
