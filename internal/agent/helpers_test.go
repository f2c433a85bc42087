package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"tau/internal/models"
	"tau/internal/protocol"
	"tau/internal/secret"
	"tau/internal/settings"
	"tau/internal/settings/prompt"
	"tau/jsonl/session"
	"tau/loop"
	"tau/test/assert"
)

// A response is how the fake provider answers one request.
type response func(context.Context, *loop.Request) (*loop.Message, error)

func say(text string) response {
	return func(context.Context, *loop.Request) (*loop.Message, error) {
		return &loop.Message{Content: []loop.Block{loop.Text(text)}, Usage: quarter()}, nil
	}
}

// call makes one call for each pair of a tool's name and its arguments.
func call(pairs ...string) response {
	return func(context.Context, *loop.Request) (*loop.Message, error) {
		reply := &loop.Message{StopReason: loop.StopToolUse, Usage: quarter()}
		for pair := range slices.Chunk(pairs, 2) {
			id := fmt.Sprint("call", len(reply.Content))
			reply.Content = append(reply.Content, loop.Block{Type: loop.BlockToolCall, ID: id, Name: pair[0], Arguments: []byte(pair[1])})
		}
		return reply, nil
	}
}

func refuse(err loop.ProviderError) response {
	return func(context.Context, *loop.Request) (*loop.Message, error) { return nil, &err }
}

// quarter is the usage of a reply that costs 25 cents.
func quarter() *loop.Usage { return &loop.Usage{Cost: loop.Cost{Total: 0.25}} }

// A harness is the provider, the sink and the hooks of the agent under test.
type harness struct {
	*Agent
	t       *testing.T
	settled chan protocol.AgentSettled

	onToolCall   func(loop.ToolCall) (json.RawMessage, error)
	onApprove    func(protocol.Approval) protocol.UIResponse
	onToolResult func(loop.ToolResult) loop.ToolResult
	onSettle     Check
	refusal      error // of WaitReady

	recording sync.Mutex
	steps     []response
	requests  []loop.Request
	events    []string
}

// start returns an agent whose model takes these steps. It has the tools "echo", which
// returns its arguments, and "fail". adjust may be nil.
func start(t *testing.T, adjust func(*Config, *Workspace), steps ...response) *harness {
	h := &harness{t: t, steps: steps, settled: make(chan protocol.AgentSettled, 1)}
	dir := t.TempDir()
	set := settings.Defaults(dir)
	set.Retry.BaseDelayMs = 1
	registry, err := models.Load(models.Config{AgentDir: dir, Getenv: func(string) string { return "" }, Settings: set})
	assert.NoError(t, err)
	config := Config{
		Models:  registry,
		Model:   &loop.Model{Provider: "fake", ID: "model", ContextWindow: 100_000},
		Replay:  h,
		Tools:   ToolChoice{Listed: []string{"+echo", "+fail"}},
		Secrets: new(secret.Set),
		Warn:    func(text string) { t.Errorf("warning: %s", text) },
		Note:    func(string) {},
	}
	echo := func(_ context.Context, call loop.ToolCall) (loop.ToolResult, error) {
		return loop.TextResult(string(call.Arguments)), nil
	}
	fail := func(context.Context, loop.ToolCall) (loop.ToolResult, error) {
		return loop.ToolResult{}, errors.New("it broke")
	}
	workspace := &Workspace{
		Cwd:       dir,
		Settings:  set,
		Resources: prompt.New(prompt.Config{AgentDir: dir, Cwd: dir, Settings: set, Warn: config.Warn}),
		Tools:     []loop.Tool{{Name: "echo", Run: echo}, {Name: "fail", Run: fail}},
	}
	if adjust != nil {
		adjust(&config, workspace)
	}
	h.Agent, err = New(session.New("", session.NewHeader(dir)), workspace, config)
	assert.NoError(t, err)
	h.Connect(h, h)
	h.SetAutoCompaction(true)
	t.Cleanup(func() { assert.NoError(t, h.Close()) })
	return h
}

func (h *harness) submit(input Input) {
	assert.NoError(h.t, h.Submit(input, func(string) {}))
}

// ask runs a prompt to its end.
func (h *harness) ask(text string) protocol.AgentSettled {
	h.submit(Input{Start: true, Message: loop.UserMessage(text)})
	return <-h.settled
}

// texts returns the text of each message in the context.
func (h *harness) texts() []string {
	var texts []string
	for _, message := range h.Messages() {
		texts = append(texts, message.Text()+message.Summary+message.ErrorMessage)
	}
	return texts
}

// outline returns the events so far, without those of turns, messages and tools.
func (h *harness) outline() string {
	h.recording.Lock()
	defer h.recording.Unlock()
	return strings.Join(h.events, " ")
}

func (h *harness) Stream(ctx context.Context, request *loop.Request, _ func(loop.Delta)) (*loop.Message, error) {
	h.recording.Lock()
	n := len(h.requests)
	h.requests = append(h.requests, *request)
	h.recording.Unlock()
	if n >= len(h.steps) {
		h.t.Errorf("request %d is one too many", n+1)
		return nil, errors.New("the script has ended")
	}
	return h.steps[n](ctx, request)
}

func (h *harness) Emit(event protocol.Record) {
	h.recording.Lock()
	defer h.recording.Unlock()
	kind, _, _ := strings.Cut(event.Type(), "_")
	if kind != "turn" && kind != "message" && kind != "tool" && kind != "entry" && kind != "queue" {
		h.events = append(h.events, event.Type())
	}
	if settled, ok := event.(protocol.AgentSettled); ok {
		h.settled <- settled
	}
}

func (h *harness) WaitForRoom(context.Context) {}

func (h *harness) WaitReady(context.Context, *loop.Model) error { return h.refusal }

func (h *harness) Toolsets() []Toolset { return nil }

func (h *harness) BeforeAgentStart(_ context.Context, _, system string) (string, []*loop.Message) {
	return system, nil
}

func (h *harness) Context(_ context.Context, messages []*loop.Message) []*loop.Message {
	return messages
}

func (h *harness) ToolCall(_ context.Context, call loop.ToolCall) (json.RawMessage, error) {
	if h.onToolCall == nil {
		return call.Arguments, nil
	}
	return h.onToolCall(call)
}

func (h *harness) Approve(_ context.Context, question protocol.Approval) protocol.UIResponse {
	return h.onApprove(question)
}

func (h *harness) ToolResult(_ context.Context, _ loop.ToolCall, result loop.ToolResult) loop.ToolResult {
	if h.onToolResult == nil {
		return result
	}
	return h.onToolResult(result)
}

func (h *harness) BeforeCompact(context.Context, protocol.CompactParams) protocol.CompactResult {
	return protocol.CompactResult{}
}

func (h *harness) BeforeSettle() Check { return h.onSettle }

func (h *harness) InterceptsCalls() bool { return h.onToolCall != nil || h.onToolResult != nil }
