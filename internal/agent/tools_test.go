package agent

import (
	"slices"
	"strings"
	"testing"
)

var (
	builtin  = []string{"read", "bash", "grep"}
	defaults = []string{"read", "bash"}
	all      = []string{"read", "bash", "grep", "mcp_a", "mcp_b"}
)

func TestEnabled(t *testing.T) {
	for _, test := range []struct {
		choice ToolChoice
		want   string
	}{
		{ToolChoice{}, "read bash mcp_a mcp_b"},
		{ToolChoice{None: true}, ""},
		{ToolChoice{Excluded: []string{"Bash", "MCP_*"}}, "read"},
		{ToolChoice{Listed: []string{"+GREP", "-Read"}}, "bash grep mcp_a mcp_b"},
		{ToolChoice{NoBuiltin: true}, "mcp_a mcp_b"},
		{ToolChoice{Listed: []string{}}, ""},
		{ToolChoice{Listed: []string{"grep", "mcp_*"}}, "grep mcp_a mcp_b"},
		{ToolChoice{Listed: []string{"+grep", "-bash"}}, "read grep mcp_a mcp_b"},
		{ToolChoice{Listed: []string{"+read"}, None: true}, "read"},
		{ToolChoice{Listed: []string{"*"}, Excluded: []string{"mcp_*", "bash"}}, "read grep"},
	} {
		var on []string
		for _, name := range all {
			if test.choice.Enabled(name, slices.Contains(builtin, name), defaults, all) {
				on = append(on, name)
			}
		}
		if got := strings.Join(on, " "); got != test.want {
			t.Errorf("%+v turns on %q, want %q", test.choice, got, test.want)
		}
	}
}

func TestAnExactNameMeansNoOther(t *testing.T) {
	if !(ToolChoice{Excluded: []string{"Bash"}}).Enabled("bash", true, defaults, []string{"bash", "Bash"}) {
		t.Error("bash is off")
	}
}

func TestUnknown(t *testing.T) {
	choice := ToolChoice{Listed: []string{"read", "+gerp", "mcp_*"}, Excluded: []string{"web_*", "["}}
	if got := choice.Unknown(all); !slices.Equal(got, []string{"+gerp", "web_*", "["}) {
		t.Errorf("unknown: %q", got)
	}
}
