package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"tau/internal/changes/track"
	"tau/loop"
	"tau/loop/provider"
	"tau/test/assert"
)

// A loggingTracker notes when it is called.
type loggingTracker struct{ log *[]string }

func (loggingTracker) StartRun(context.Context, track.Journal) {}

func (l loggingTracker) BeforeCall(_ context.Context, call loop.ToolCall, _, backToBack bool) func() {
	if !backToBack {
		*l.log = append(*l.log, "look "+string(call.Arguments))
	}
	return func() { *l.log = append(*l.log, "look again") }
}

func (loggingTracker) MarkResult(loop.ToolCall, *loop.ToolResult) {}

func (l loggingTracker) EndRun(context.Context) { *l.log = append(*l.log, "last look") }

func TestCallsShareALookUnlessTheModelOrAHookCameBetween(t *testing.T) {
	for hooked, want := range map[bool]string{
		false: "look {}, look again, look again, look {}, look again, last look",
		true:  "look {}, look again, look {}, look again, look {}, look again, last look",
	} {
		var log []string
		tracked := func(_ *Config, w *Workspace) { w.Tracker = loggingTracker{&log} }
		h := start(t, tracked, call("fail", "{}", "fail", "{}"), call("fail", "{}"), say("Done"))
		if hooked {
			h.onToolResult = func(result loop.ToolResult) loop.ToolResult { return result }
		}
		h.ask("Go")
		assert.Same(t, strings.Join(log, ", "), want)
	}
}

func TestTheStepsOfACall(t *testing.T) {
	var log []string
	tracked := func(_ *Config, w *Workspace) { w.Tracker = loggingTracker{&log} }
	h := start(t, tracked, call("echo", `{"refuse":1}`, "fail", "{}"), say("Done"))
	h.onToolCall = func(call loop.ToolCall) (json.RawMessage, error) {
		log = append(log, "guard")
		if call.Name == "echo" {
			return nil, errors.New("refused")
		}
		return []byte(`{"changed":1}`), nil
	}
	h.onToolResult = func(result loop.ToolResult) loop.ToolResult {
		log = append(log, "result "+result.Content[0].Text)
		return loop.TextResult("replaced")
	}
	h.ask("Go")
	assert.Same(t, log, []string{"guard", "guard", `look {"changed":1}`, "look again", "result it broke", "last look"})
	assert.Same(t, h.texts()[2:], []string{"refused", "replaced", "Done"})
}

func TestTooManyToolsAreLeftOutWithOneWarning(t *testing.T) {
	tools := []ToolInfo{{Tool: loop.Tool{Name: "read"}}}
	for i := range 600 {
		tools = append(tools, ToolInfo{Tool: loop.Tool{Name: fmt.Sprint("mcp__s__", i)}})
	}
	tools = append(tools, ToolInfo{Tool: loop.Tool{Name: "answer"}})
	for want, model := range map[int]*loop.Model{
		128: {API: provider.APIChat},
		512: {API: provider.APIGemini},
		602: {API: provider.APIChat, ID: "anthropic/claude-x"},
		200: {API: provider.APIChat, Compat: []byte(`{"maxTools":200}`)},
	} {
		var warnings []string
		a := &Agent{selected: selection{model: model}, said: map[string]bool{}}
		a.config.Warn = func(text string) { warnings = append(warnings, text) }
		a.capToolsLocked(slices.Clone(tools))
		got := a.capToolsLocked(slices.Clone(tools))
		if len(got) != want || got[0].Name != "read" || got[want-1].Name != "answer" {
			t.Errorf("got %d tools, want %d with the first and the last", len(got), want)
		}
		if want < len(tools) && (len(warnings) != 1 || !strings.Contains(warnings[0], fmt.Sprintf("from mcp__s__%d on", want-2))) {
			t.Errorf("the warnings are %q", warnings)
		}
	}
}
