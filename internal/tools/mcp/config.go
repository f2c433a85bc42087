package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"tau/internal/secret"
	"tau/internal/settings"
	"tau/internal/text/rawjson"
)

const (
	defaultTimeout    = time.Minute
	maxTimeoutSeconds = 24 * 60 * 60
)

// A Config holds the servers defined in mcp.json files. The zero value has none.
type Config struct{ servers map[string]Entry }

// An Entry is one server in Pi's mcp.json, or one that an editor asks for.
type Entry struct {
	Name string `json:"-"` // only for [Config.Add]
	Type string `json:"type"`

	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
	Cwd     string            `json:"cwd"`

	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`

	Timeout      *float64        `json:"timeout"` // seconds
	Protocol     string          `json:"protocol"`
	Enabled      *bool           `json:"enabled"`
	Disabled     *bool           `json:"disabled"` // the spelling that other MCP clients use
	Exposure     string          `json:"exposure"`
	ToolExposure json.RawMessage `json:"toolExposure"` // raw, because the order of its members matters

	// The fields with which other MCP clients select a server's tools.
	IncludeTools  []string `json:"includeTools"`
	ExcludeTools  []string `json:"excludeTools"`
	DisabledTools []string `json:"disabledTools"`

	literal bool  // its values are final: they have no variables or commands in them
	problem error // why the server cannot be started
}

// Add adds a server to a config from [LoadConfig], in place of any that has its name.
// Its values are used exactly as given.
func (c Config) Add(e Entry) {
	name := toWord(e.Name) // an editor's names may have spaces
	e.literal = true
	e.problem = e.check(name)
	c.servers[name] = e
}

// LoadConfig reads mcp.json files, and skips those that are missing. A server in a later file replaces
// an earlier one of the same name.
//
// The error lists the files that could not be read; the servers of the other files are still returned.
// An invalid server is reported later, by [Start].
func LoadConfig(paths ...string) (Config, error) {
	c := Config{servers: map[string]Entry{}}
	var failed error
	for _, path := range paths {
		data, err := settings.ReadFile(path, settings.MaxJSONSize)
		if err == nil {
			err = c.add(path, data)
		}
		failed = errors.Join(failed, settings.Optional(err))
	}
	return c, failed
}

func (c Config) add(path string, data []byte) error {
	data = settings.Standard(data)
	servers, misplaced := serversIn(path, data)
	for name, raw := range servers {
		// Pad the entry with blank lines, so that an error has its line number in the whole file.
		line := bytes.Count(data[:bytes.Index(data, raw)], []byte("\n"))
		var e Entry
		e.problem = settings.DecodeJSON(path, append(bytes.Repeat([]byte("\n"), line), raw...), &e)
		if earlier, ok := c.servers[name]; ok && e.problem == nil && e.Type+e.Command+e.URL == "" {
			e = earlier.adjustedBy(e)
		}
		if err := e.check(name); err != nil && e.problem == nil {
			e.problem = fmt.Errorf("%s:%d: %w", path, line+1, err)
		}
		c.servers[name] = e
	}
	return misplaced
}

// serversIn returns the servers in a file. They are under "mcpServers" or, as many READMEs show them,
// at the top level. The error points out something else that looks like a misplaced server.
func serversIn(path string, data []byte) (map[string]json.RawMessage, error) {
	var file struct {
		Servers map[string]json.RawMessage `json:"mcpServers"`
	}
	if err := settings.DecodeJSON(path, data, &file); err != nil {
		return nil, err
	}
	var members map[string]json.RawMessage
	if err := settings.DecodeJSON(path, data, &members); err != nil {
		return nil, err
	}
	servers := map[string]json.RawMessage{}
	var err error
	for _, name := range slices.Sorted(maps.Keys(members)) {
		value := members[name]
		switch {
		case strings.EqualFold(name, "mcpServers"):
		case isServer(value):
			servers[name] = value
		case name == "command" || name == "url":
			err = fmt.Errorf(`%s: a server needs a name, as in {"mcpServers": {"NAME": {%q: ...}}}`, path, name)
		case file.Servers == nil && value[0] == '{' || holdsServer(value):
			err = fmt.Errorf(`%s: servers belong under "mcpServers", not %q`, path, name)
		}
	}
	maps.Copy(servers, file.Servers)
	return servers, err
}

func isServer(value []byte) bool {
	return rawjson.IsString(rawjson.Get(value, "command")) || rawjson.IsString(rawjson.Get(value, "url"))
}

// holdsServer reports whether an object or an array has a server in it.
func holdsServer(value []byte) bool {
	found := false
	rawjson.Object(value, func(_, member []byte) { found = found || isServer(member) })
	rawjson.Array(value, func(item []byte) { found = found || isServer(item) })
	return found
}

// adjustedBy applies a later entry that has no command or URL, and so only changes what is enabled and
// exposed.
func (e Entry) adjustedBy(later Entry) Entry {
	if later.Enabled != nil || later.Disabled != nil {
		e.Enabled = later.Enabled
		e.Disabled = later.Disabled
	}
	e.Exposure = cmp.Or(later.Exposure, e.Exposure)
	if later.ToolExposure != nil {
		e.ToolExposure = later.ToolExposure
	}
	if later.IncludeTools != nil {
		e.IncludeTools = later.IncludeTools
	}
	e.ExcludeTools = slices.Concat(e.ExcludeTools, later.ExcludeTools, later.DisabledTools)
	return e
}

func (e *Entry) check(name string) error {
	switch {
	case name == "" || strings.ContainsFunc(name, func(r rune) bool { return !isWordRune(r) && r != '-' }):
		return errors.New("a server's name may have only letters, digits, _ and -")
	case e.Type == "sse":
		return errors.New(`type: the old "sse" transport is not supported; most such servers also answer at /mcp`)
	case !slices.Contains([]string{"", "stdio", "http", "streamable-http"}, e.Type):
		return errors.New(`type: expected "stdio" or "http"`)
	case (e.Command == "") == (e.URL == ""):
		return errors.New(`a server needs either "command" or "url"`)
	case e.Type != "" && (e.Type == "stdio") != (e.Command != ""):
		return errors.New(`type: "stdio" goes with "command", and "http" with "url"`)
	case e.URL != "" && !isHTTP(e.URL) && !strings.Contains(e.URL, "${"):
		return errors.New("url: expected an address that starts with http:// or https://")
	case e.Timeout != nil && (*e.Timeout <= 0 || *e.Timeout > maxTimeoutSeconds):
		return fmt.Errorf("timeout: expected seconds, over 0 and at most %d", maxTimeoutSeconds)
	case !slices.Contains([]string{"", "auto", statelessVersion}, e.Protocol):
		return fmt.Errorf(`protocol: expected "auto" or %q`, statelessVersion)
	case e.ToolExposure != nil && !isObjectOfStrings(e.ToolExposure):
		return errors.New("toolExposure: expected an object of strings")
	}
	return nil
}

func isHTTP(text string) bool {
	address, err := url.Parse(text)
	return err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")
}

func isObjectOfStrings(data []byte) bool { return json.Unmarshal(data, new(map[string]string)) == nil }

// commandLine returns the server's command with its arguments, or its URL.
func (e *Entry) commandLine() string { return e.URL + e.Command + " " + strings.Join(e.Args, " ") }

func (e *Entry) enabled() bool {
	return (e.Enabled == nil || *e.Enabled) && (e.Disabled == nil || !*e.Disabled)
}

func (e *Entry) timeout() time.Duration {
	if e.Timeout == nil {
		return defaultTimeout
	}
	return time.Duration(*e.Timeout * float64(time.Second))
}

// hidesTool reports whether a tool is hidden from the model. The include and exclude lists come first.
// Then toolExposure decides, by the exact name or else the first matching pattern, and finally
// exposure.
func (e *Entry) hidesTool(tool string) bool {
	isIn := func(list []string) bool {
		return slices.ContainsFunc(list, func(pattern string) bool { return matchesStars(pattern, tool) })
	}
	if isIn(e.ExcludeTools) || isIn(e.DisabledTools) || e.IncludeTools != nil && !isIn(e.IncludeTools) {
		return true
	}
	var exact, matched string
	rawjson.Object(e.ToolExposure, func(key, value []byte) {
		if string(key) == tool {
			exact = rawjson.String(value)
		} else if matched == "" && matchesStars(string(key), tool) {
			matched = rawjson.String(value)
		}
	})
	return cmp.Or(exact, matched, e.Exposure) == "hidden"
}

// matchesStars matches name against a pattern in which * stands for any text. Unlike in path.Match,
// that includes a slash, which a tool's name may contain.
func matchesStars(pattern, name string) bool {
	matches, _ := regexp.MatchString("(?s)^"+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+"$", name)
	return matches
}

// resolve returns an entry with its variables filled in and its "!command" values run.
// It registers the credentials in them for masking.
func (o *Options) resolve(ctx context.Context, e Entry) (*Entry, error) {
	variables := settings.Variables(o.variable)
	fill := func(field, text string, expand func(string) (string, error)) string {
		if e.literal || e.problem != nil {
			return text
		}
		expanded, err := expand(text)
		if err != nil {
			e.problem = fmt.Errorf("%s: %w", field, err)
		}
		return expanded
	}
	fillValues := func(field string, values map[string]string) map[string]string {
		filled := map[string]string{}
		for name, value := range values {
			filled[name] = fill(field+"."+name, value, func(text string) (string, error) { return variables.Resolve(ctx, text) })
			o.Secrets.AddNamed(name, filled[name])
		}
		return filled
	}
	e.URL = fill("url", e.URL, variables.Expand)
	e.Cwd = fill("cwd", e.Cwd, variables.Expand)
	e.Command = fill("command", e.Command, variables.ExpandArgument)
	e.Args = slices.Clone(e.Args)
	for i, arg := range e.Args {
		e.Args[i] = fill("args", arg, variables.ExpandArgument)
	}
	o.Secrets.AddFoundIn(e.commandLine())
	switch {
	case e.Command != "":
		e.Env = fillValues("env", e.Env)
	case isHTTP(e.URL):
		e.Headers = fillValues("headers", e.Headers)
	case e.problem == nil:
		e.problem = errors.New("with its variables filled in, it has no command and no http:// or https:// address")
	}
	return &e, e.problem
}

// variable looks up an environment variable, and registers it for masking if it is a credential.
func (o *Options) variable(name string) (value string, isSet bool) {
	for _, pair := range slices.Backward(o.Env) {
		value, isSet = strings.CutPrefix(pair, name+"=")
		if !isSet {
			continue
		}
		if secret.IsName(name) {
			o.Secrets.AddNamed(name, value)
		}
		return value, true
	}
	return "", false
}
