package mcp

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"tau/internal/rawjson"
)

// The stateless revision has no handshake: every request says who is asking.
const (
	statelessVersion = "2026-07-28"
	methodListen     = "subscriptions/listen"
)

func (c *client) discover(ctx context.Context) error {
	var hello greeting
	if err := c.exchange(ctx, statelessVersion, request{method: "server/discover"}, &hello); err != nil {
		return err
	}
	if !slices.Contains(hello.SupportedVersions, statelessVersion) {
		return fmt.Errorf("it speaks protocol versions %q, which we do not", hello.SupportedVersions)
	}
	sessionCtx := c.beginSession(statelessVersion, &hello)
	if tools := hello.Capabilities.Tools; tools != nil && tools.ListChanged {
		go c.subscribe(sessionCtx)
	}
	return nil
}

// subscribe keeps open the request on which list changes arrive.
func (c *client) subscribe(ctx context.Context) {
	r := request{method: methodListen, params: params{Notifications: json.RawMessage(`{"toolsListChanged":true}`)}}
	for range attempts(ctx) {
		c.exchange(ctx, statelessVersion, r, &struct{}{})
	}
}

// makeSelfContained adds what a session would know, and the headers that let a
// gateway route a request without reading it.
func (c *client) makeSelfContained(r *request, header http.Header) {
	r.params.Meta.ProtocolVersion = statelessVersion
	r.params.Meta.ClientInfo = c.info
	r.params.Meta.ClientCapabilities = json.RawMessage("{}")
	header.Set("Mcp-Method", r.method)
	if r.params.Name != "" {
		header.Set("Mcp-Name", headerValue(r.params.Name))
	}
	mirrorArguments(header, r.schema, r.params.Arguments)
}

// mirrorArguments copies the arguments that the schema marks into headers.
func mirrorArguments(header http.Header, schema, arguments []byte) {
	rawjson.Object(rawjson.Get(schema, "properties"), func(key, property []byte) {
		value := rawjson.Get(arguments, string(key))
		name := rawjson.String(rawjson.Get(property, "x-mcp-header"))
		switch {
		case rawjson.IsNull(value):
		case name == "":
			mirrorArguments(header, property, value)
		case rawjson.IsString(value):
			header.Set("Mcp-Param-"+name, headerValue(rawjson.String(value)))
		default:
			header.Set("Mcp-Param-"+name, headerValue(string(value)))
		}
	})
}

// headerValue encodes text that a header could not carry as it is.
func headerValue(text string) string {
	const prefix, suffix = "=?base64?", "?="
	padded := strings.TrimSpace(text) != text
	looksEncoded := strings.HasPrefix(text, prefix) && strings.HasSuffix(text, suffix)
	unprintable := strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if !padded && !looksEncoded && !unprintable {
		return text
	}
	return prefix + base64.StdEncoding.EncodeToString([]byte(text)) + suffix
}
