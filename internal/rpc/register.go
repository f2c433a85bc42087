package rpc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"tau/internal/protocol"
	"tau/internal/text/rawjson"
)

// register replaces whatever the peer had registered before. invalid is any error from decoding args.
func (c *call) register(args *protocol.Register, invalid error) {
	e := c.peer.extension
	if err := cmp.Or(invalid, checkRegistration(args)); err != nil {
		c.respond(nil, err)
		if e != nil {
			e.refuse(c.line, err)
		}
		return
	}
	c.server.mu.Lock()
	if e != nil && e.healthy.Err() != nil { // it has failed, and must keep the guarding hooks that it had
		c.server.mu.Unlock()
		return
	}
	c.peer.registered = *args
	c.succeed() // before any event or request that it asked for
	c.server.mu.Unlock()
	if e != nil {
		e.hasRegistered.Store(true)
		e.endStartup()
	} else {
		c.server.Warnings.Release()
	}
}

// refuse stops an extension whose registration is wrong. If it meant to be a guard,
// those hooks fail from now on, as if it had died.
func (e *extension) refuse(registration []byte, why error) {
	e.peer.server.mu.Lock()
	defer e.peer.server.mu.Unlock()
	for _, hook := range []string{protocol.HookToolCall, protocol.HookToolResult, protocol.HookBeforeSettle} {
		if bytes.Contains(rawjson.Get(registration, "hooks"), []byte(hook)) {
			e.peer.registered.Hooks = append(e.peer.registered.Hooks, hook)
		}
	}
	e.fail(fmt.Errorf("register: %w", why))
}

func checkRegistration(r *protocol.Register) error {
	err := errors.Join(checkNames("events", r.Events, typeNames(protocol.Events())), checkNames("hooks", r.Hooks, protocol.Hooks()))
	if err != nil {
		return err
	}
	for i, tool := range r.Tools {
		if !isToolName(tool.Name) {
			return fmt.Errorf(`field "tools[%d].name" must be 1 to 64 letters, digits, "_" or "-"`, i)
		}
		if !rawjson.IsNull(tool.Parameters) && rawjson.StringAt(tool.Parameters, "type") != "object" {
			return fmt.Errorf(`field "tools[%d].parameters" must be a JSON Schema with "type":"object"`, i)
		}
	}
	for i, command := range r.Commands {
		if command.Name == "" || command.Name[0] == '/' || strings.ContainsFunc(command.Name, unicode.IsSpace) {
			return fmt.Errorf(`field "commands[%d].name" must be one word, without the slash`, i)
		}
	}
	return nil
}

func checkNames(field string, names, known []string) error {
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("field %q has %.40q, which is none of %s", field, name, strings.Join(known, ", "))
		}
	}
	return nil
}

// isToolName reports whether every provider accepts name.
func isToolName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return name != "" && len(name) <= 64 && strings.Trim(name, allowed) == ""
}
