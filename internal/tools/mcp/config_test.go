package mcp

import (
	"fmt"
	"strings"
	"testing"

	"tau/internal/secret"
	"tau/internal/settings"
	"tau/test/assert"
)

func TestLaterFilesReplaceOrAdjustServers(t *testing.T) {
	config, err := LoadConfig(
		writeConfig(t, "\uFEFF{\r\n"+`"mcpServers":{"a":{"command":"one","args":["x"]},"b":{"command":"kept"}}}`),
		t.TempDir()+"/missing.json",
		writeConfig(t, "{\n,"),
		writeConfig(t, `{"mcpServers":{"a":{"command":"two","unknown":1},"b":{"enabled":false}}}`),
	)
	assert.Contains(t, fmt.Sprint(err), "mcp.json:2: not valid JSON")
	a, b := config.servers["a"], config.servers["b"]
	if a.Command != "two" || a.Args != nil || a.problem != nil || b.Command != "kept" || b.enabled() {
		t.Errorf("got %+v", config.servers)
	}
	_, err = LoadConfig(writeConfig(t, `{"servers":{}}`))
	assert.Contains(t, fmt.Sprint(err), `belong under "mcpServers"`)
}

func TestInvalidServersNameTheLineAndField(t *testing.T) {
	for server, want := range map[string]string{
		`"a b":{"command":"x"}`: ":2: a server's name",
		`"s":{}`:                `:2: a server needs either`,
		`"s":"x"`:               `:2: expected an object`,
		"\"s\":{\"command\":\"x\",\n\"args\":\"y\"}": ":3: args: expected an array",
		`"s":{"type":"sse","url":"http://h"}`:        `:2: type: the old "sse"`,
		`"s":{"type":"http","command":"x"}`:          ":2: type: ",
		`"s":{"command":"x","timeout":0}`:            ":2: timeout: ",
		`"s":{"command":"x","protocol":"1"}`:         ":2: protocol: ",
		`"s":{"command":"x","toolExposure":[]}`:      ":2: toolExposure: ",
	} {
		config, err := LoadConfig(writeConfig(t, "{\"mcpServers\":{\n"+server+"}}"))
		if err != nil || len(config.servers) != 1 {
			t.Fatalf("%s: %v", server, err)
		}
		for _, e := range config.servers {
			assert.Contains(t, fmt.Sprint(e.problem), "mcp.json"+want)
		}
	}
}

func TestExposure(t *testing.T) {
	e := Entry{Exposure: "hidden", ToolExposure: []byte(`{"get*all*s":"hidden","get*":"codemode","get_key":"hidden","put":"deferred"}`)}
	for tool, hidden := range map[string]bool{"other": true, "put": false, "puts": true, "get/one": false, "get_key": true, "get_all_rows": true} {
		if e.hidesTool(tool) != hidden {
			t.Errorf("%s: want hidden to be %v", tool, hidden)
		}
	}
	if got := names(start(t, `"s":`+stdioEntry(`,"toolExposure":{"page-*":"hidden"}`)).tools); got != "mcp__s__do" {
		t.Errorf("got %s", got)
	}
}

func TestDisabledIsTheOppositeOfEnabled(t *testing.T) {
	config, _ := LoadConfig(
		writeConfig(t, `{"mcpServers":{"a":{"command":"x","disabled":true},"b":{"command":"x","disabled":false},
			"c":{"command":"x","disabled":true},"d":{"command":"x","enabled":true}}}`),
		writeConfig(t, `{"mcpServers":{"c":{"enabled":true},"d":{"disabled":true}}}`),
	)
	for name, want := range map[string]bool{"a": false, "b": true, "c": true, "d": false} {
		if e := config.servers[name]; e.enabled() != want || e.problem != nil {
			t.Errorf("%s: got %+v", name, e)
		}
	}
}

func TestServersInTheWrongPlaceStartOrAreNamed(t *testing.T) {
	for file, want := range map[string]string{
		`{"a":{"command":"x"},"servers":{"url":"http://h"}}`:       "2 <nil>",
		`{"mcpServers":{"a":{"command":"x"}},"b":{"command":"x"}}`: "2 <nil>",
		`{"$schema":"x","mcpServers":{},"other":{"a":1}}`:          "0 <nil>",
		``:                                      "0 <nil>",
		`{"command":"x","args":[]}`:             "a server needs a name",
		`{"mcp_servers":{"a":{"command":"x"}}}`: `not "mcp_servers"`,
		`{"mcp":{"servers":{}}}`:                `not "mcp"`,
		`{"servers":[{"name":"a","url":"x"}]}`:  `not "servers"`,
		`{"mcpServers":{},"servers":{"a":{"command":"x"}}}`: `not "servers"`,
	} {
		config, err := LoadConfig(writeConfig(t, file))
		assert.Contains(t, fmt.Sprint(len(config.servers), " ", err), want)
	}
}

func TestOtherProgramsListsOfTools(t *testing.T) {
	for _, list := range []string{`"disabledTools":["page-*"]`, `"excludeTools":["page-*"]`, `"includeTools":["do"]`} {
		if got := names(start(t, `"s":`+stdioEntry(","+list)).tools); got != "mcp__s__do" {
			t.Errorf("%s: got %s", list, got)
		}
	}
}

func withVariables() *Options {
	env := []string{"TEAM=old", "TEAM=red", "EMPTY=", "ODD=!touch $TEAM", "MY_TOKEN=" + token, "HOST=http://127.0.0.1"}
	return &Options{Env: env, Secrets: &secret.Set{}}
}

func TestTheShellsFormsAreExpandedInEveryField(t *testing.T) {
	for text, want := range map[string]string{
		"a${TEAM}b":                                "aredb",
		"${NONE:-x} ${EMPTY:-x} ${TEAM:-x}":        "x x red",
		"${NONE-x} ${EMPTY-x} ${NONE:=y}":          "x  y",
		"${TEAM:+x}${EMPTY:+y}${EMPTY+z}${NONE+w}": "xz",
		"${NONE:-${NONE:-${TEAM}}}":                "red",
		"${TEAM:?say which}":                       "red",
		"${env:TEAM} ${env:-x}":                    "red x",
		"${ODD:-x}":                                "!touch $TEAM",
		"${ODD}":                                   "!touch $TEAM",
		"${1} ${} ${TEAM%d} ${TEAM $":              "${1} ${} ${TEAM%d} ${TEAM $",
	} {
		values := map[string]string{"A": text}
		child, err := withVariables().resolve(t.Context(), Entry{Command: text, Args: []string{text}, Cwd: text, Env: values})
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		remote, err := withVariables().resolve(t.Context(), Entry{URL: "${HOST}/?" + text, Headers: values})
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		query := strings.TrimPrefix(remote.URL, "http://127.0.0.1/?")
		for i, got := range []string{child.Command, child.Args[0], child.Cwd, child.Env["A"], query, remote.Headers["A"]} {
			if got != want {
				t.Errorf("%s in field %d is %q, want %q", text, i, got, want)
			}
		}
	}
}

func TestAnUnsetNameStaysOnlyInACommandLine(t *testing.T) {
	options := withVariables()
	e, err := options.resolve(t.Context(), Entry{Command: "sh", Args: []string{"${NONE} $TEAM $$ ${EMPTY}", "${MY_TOKEN}"}})
	if err != nil || e.Args[0] != "${NONE} $TEAM $$ " || !options.Secrets.HoldsKey(token) {
		t.Errorf("got %+v, %v", e, err)
	}
	for want, e := range map[string]Entry{
		"url: the environment variable NONE is not set":              {URL: "http://127.0.0.1/${NONE}"},
		"cwd: the environment variable NONE is not set":              {Command: "sh", Cwd: "${NONE}"},
		"args: the environment variable EMPTY is not set: say which": {Command: "sh", Args: []string{"${EMPTY:?say which}"}},
		"env.A: the environment variable NONE is not set":            {Command: "sh", Env: map[string]string{"A": "${NONE}"}},
		"no http:// or https:// address":                             {URL: "${TEAM}"},
	} {
		_, err := options.resolve(t.Context(), e)
		assert.Contains(t, fmt.Sprint(err), want)
	}
}

func FuzzExpand(f *testing.F) {
	f.Add("${NONE:-${TEAM}} $$ ${ODD+x}")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := settings.Variables(withVariables().variable).ExpandArgument(text)
		if !strings.Contains(text, "${") && (got != text || err != nil) {
			t.Errorf("%q became %q, %v", text, got, err)
		}
	})
}
