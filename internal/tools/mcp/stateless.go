package mcp

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"tau/internal/text/rawjson"
)

// The stateless revision of MCP has no handshake: every request identifies the client.
const (
	statelessVersion = "2026-07-28"
	headerKeyword    = "x-mcp-header"
	methodListen     = "subscriptions/listen"
)

func (c *client) isStateless() bool { return c.session.Load().ProtocolVersion == statelessVersion }

// discover is what takes the place of the handshake.
func (c *client) discover(ctx context.Context) error {
	c.session.Store(&session{ProtocolVersion: statelessVersion})
	var offered session
	r := request{method: "server/discover"}
	err := c.exchange(ctx, r, &offered)
	if refusal, ok := errors.AsType[*rpcError](err); ok && refusal.Code == unsupportedVersion {
		err = c.exchange(ctx, r, &offered) // the servers behind a gateway may be in the middle of an upgrade
	}
	if err != nil {
		return err
	}
	if !slices.Contains(offered.SupportedVersions, statelessVersion) {
		return fmt.Errorf("it speaks protocol versions %q, which we do not", offered.SupportedVersions)
	}
	offered.ProtocolVersion = statelessVersion
	c.session.Store(&offered)
	if tools := offered.Capabilities.Tools; tools != nil && tools.ListChanged {
		go c.subscribe()
	}
	return nil
}

// subscribe keeps open the request on which list changes arrive.
func (c *client) subscribe() {
	r := request{method: methodListen, params: params{Notifications: json.RawMessage(`{"toolsListChanged":true}`)}}
	for range attempts(c.ctx) {
		c.exchange(c.ctx, r, &struct{}{})
	}
}

// addStatelessFields adds the facts that a handshake would have given the server. It returns the headers
// that let a gateway route the request without reading its body.
func (c *client) addStatelessFields(r *request) http.Header {
	r.params.Meta.ProtocolVersion = statelessVersion
	r.params.Meta.ClientInfo = c.info()
	r.params.Meta.ClientCapabilities = json.RawMessage(capabilities)
	header := http.Header{"Mcp-Method": {r.method}}
	if r.params.Name != "" {
		header.Set("Mcp-Name", headerValue(r.params.Name))
	}
	mirrorArguments(header, r.schema, r.params.Arguments)
	return header
}

// mirrorArguments copies the arguments that the schema marks with x-mcp-header into headers.
func mirrorArguments(header http.Header, schema, arguments []byte) {
	rawjson.Object(rawjson.Get(schema, "properties"), func(key, property []byte) {
		value := rawjson.Get(arguments, string(key))
		name := rawjson.StringAt(property, headerKeyword)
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

// checkHeaderKeywords rejects a schema that uses x-mcp-header in a way that the specification forbids.
func checkHeaderKeywords(schema []byte) error {
	var tree any
	_ = json.Unmarshal(schema, &tree) // one that is absent has no marks
	return headerNames{}.check(tree, true)
}

// headerNames is the set of header names that a schema has used so far, in lower case.
type headerNames map[string]bool

// check validates a schema, or a list of schemas. isParameter is true if it was reached through
// "properties" alone.
func (used headerNames) check(value any, isParameter bool) error {
	var err error
	list, _ := value.([]any)
	for _, item := range list {
		err = cmp.Or(err, used.check(item, false))
	}
	schema, _ := value.(map[string]any)
	for keyword, inner := range schema {
		switch keyword {
		case headerKeyword:
			err = cmp.Or(err, used.add(inner, schema["type"], isParameter))
		case "properties":
			properties, _ := inner.(map[string]any)
			for _, property := range properties {
				err = cmp.Or(err, used.check(property, isParameter))
			}
		case "const", "default", "enum", "examples":
		default:
			err = cmp.Or(err, used.check(inner, false))
		}
	}
	return err
}

func (used headerNames) add(mark, kind any, isParameter bool) error {
	name, _ := mark.(string)
	isOdd := func(r rune) bool { return !isWordRune(r) && !strings.ContainsRune("!#$%&'*+-.^`|~", r) }
	switch {
	case name == "" || strings.ContainsFunc(name, isOdd):
		return fmt.Errorf("its %s %.80q is no header's name", headerKeyword, name)
	case !isParameter || kind != nil && kind != "string" && kind != "integer" && kind != "boolean":
		return fmt.Errorf("its %s %.80q is not on a string, integer or boolean parameter", headerKeyword, name)
	case used[strings.ToLower(name)]:
		return fmt.Errorf("its %s %.80q is there twice", headerKeyword, name)
	}
	used[strings.ToLower(name)] = true
	return nil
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

// In the stateless revision a server cannot send a request of its own. It answers
// "input_required" instead, and the client asks again with what was wanted.

const (
	maxRounds  = 16
	roundPause = 10 * time.Millisecond // grows by this much with each round
)

// exchange sends a request and decodes its result. It repeats the request while the server asks for
// more input.
func (c *client) exchange(ctx context.Context, r request, result any) error {
	for round := range maxRounds {
		raw, err := c.roundTrip(ctx, r)
		if err != nil {
			return err
		}
		switch kind := rawjson.StringAt(raw, "resultType"); kind {
		case "", "complete":
			if err := json.Unmarshal(raw, result); err != nil {
				return fmt.Errorf("its answer to %s is malformed: %w", r.method, err)
			}
			return nil
		case "input_required":
		default:
			return fmt.Errorf("its answer to %s is of type %q, which we do not support", r.method, kind)
		}
		var inputs map[string]message
		_ = json.Unmarshal(rawjson.Get(raw, "inputRequests"), &inputs) // with none, it only wants to be asked again
		r.params.RequestState = rawjson.Get(raw, "requestState")
		r.params.InputResponses = map[string]json.RawMessage{}
		for key, wanted := range inputs {
			response, refusal := c.answer(wanted.Method)
			if refusal != nil {
				return fmt.Errorf("it needs %.80q, which we do not offer", wanted.Method)
			}
			r.params.InputResponses[key] = response
		}
		sleep(ctx, time.Duration(round)*roundPause)
	}
	return fmt.Errorf("it still wanted input after %d rounds of %s", maxRounds, r.method)
}
