package agent

import (
	"strings"
	"testing"

	"tau/loop"
)

func TestCallInText(t *testing.T) {
	tools := []loop.Tool{
		{Name: "bash", Parameters: []byte(`{"properties":{"command":{},"timeout":{}}}`)},
		{Name: "read", Parameters: []byte(`{"properties":{"path":{}}}`)},
		{Name: "today"},
	}
	fenced := func(language, code string) string { return "```" + language + "\n" + code + "\n```" }
	const call = `{"name": "bash", "arguments": {"command": "ls"}}`
	for _, text := range []string{
		call,
		"Let me look.\n<tool_call>\n" + call + "\n</tool_call>\nI will wait for the result.",
		"I will run this:\n" + fenced("json", call),
		`<|python_tag|>{"type": "function", "name": "read", "parameters": {"path": "a"}}`,
		"<function=bash>\n<parameter=command>\nls\n</parameter>\n</function>",
		"<invoke name=\"read\">\n<parameter name=\"path\">a</parameter>\n</invoke>",
		`[TOOL_CALLS]bash[ARGS]{"command": "ls"}`,
		`[read(path="a.go")]`,
		"Let me look.\nbash(command=\"ls\")",
		"Action: bash\n{\"command\": \"ls\"}",
		"<tool_call>bash\n<arg_key>command</arg_key>\n<arg_value>ls</arg_value>",
		"function<｜tool▁sep｜>bash\n" + fenced("json", `{"command": "ls"}`) + "<｜tool▁call▁end｜>",
		`functions.bash:0<|tool_call_argument_begin|>{"command": "ls"}`,
		`<|channel|>commentary to=functions.bash <|constrain|>json<|message|>{"command":"ls"}`,
		`call:read{path:<escape>a<escape>}`,
		`{"name":"today","arguments":{}}`,
	} {
		if callInText(text, tools) == "" {
			t.Errorf("no call is seen in %q", text)
		}
	}
	for _, text := range []string{
		"I used bash to run the command (it passed), and read the path: a.go.",
		`The "read" tool takes a path (see path: above).`,
		"Call `read(path=\"a\")` or `" + call + "` for that.",
		"The request looks like this:\n" + fenced("json", call) + "\nThat is all.",
		"Here is the code:\n" + fenced("python", "data = fs.read(path=name)"),
		"with open(name) as f:\n    f.read(path=name)\ndata = read(path=name)",
		`{"op":"read","path":"a"}`,
		`{"name":"other","arguments":{"command":"ls"}}`,
	} {
		if name := callInText(text, tools); name != "" {
			t.Errorf("a call of %s is seen in %q", name, text)
		}
	}
}

func FuzzCallInText(f *testing.F) {
	f.Add("bash", `{"properties":{"command":{}}}`, "```json\n{\"name\":\"bash\",\"arguments\":{}}\n```")
	f.Add("a(*", `{"properties":{"[":{}}}`, "`<a(*>` ````")
	f.Fuzz(func(t *testing.T, name, parameters, text string) {
		tools := []loop.Tool{{Name: name, Parameters: []byte(parameters)}}
		if got := callInText(text, tools); got != "" && (got != name || !strings.ContainsAny(text, "{<(")) {
			t.Errorf("a call of %q is seen", got)
		}
		quoted := "So: ` " + strings.ReplaceAll(text, "`", "") + "`"
		if got := callInText(quoted, []loop.Tool{{Name: "bash", Parameters: []byte(parameters)}}); got != "" {
			t.Errorf("a call is seen in %q", quoted)
		}
	})
}
