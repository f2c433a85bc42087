package protocol

import (
	"encoding/json"
	"errors"
	"strings"
	"unicode"

	"tau/loop"
)

// Register is the command that says which events a peer wants, and what it adds. It
// replaces whatever the peer registered before.
type Register struct {
	Events   []string      `json:"events,omitempty"`
	Hooks    []string      `json:"hooks,omitempty"`
	Tools    []ToolSpec    `json:"tools,omitempty"`
	Commands []CommandSpec `json:"commands,omitempty"`
}

// A ToolSpec is a tool that the peer runs when it gets a [MethodTool] request.
type ToolSpec struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters,omitempty"` // a JSON Schema of an object
	ReadOnly    bool            `json:"readOnly,omitempty"`   // calls may overlap
	TimeoutMs   int32           `json:"timeoutMs,omitempty"`  // how long a call may be silent
}

// A CommandSpec is a slash command that the peer runs when it gets a
// [MethodCommand] request.
type CommandSpec struct {
	Name        string `json:"name"` // without the slash
	Description string `json:"description"`
}

// AppendEntry is the command that saves an entry which the model never sees. It
// returns [Appended].
type AppendEntry struct {
	CustomType string          `json:"customType" rpc:"required"`
	Data       json.RawMessage `json:"data,omitempty"`
}

// Appended names the new entry.
type Appended struct {
	EntryID string `json:"entryId"`
}

// SendMessage is the command that adds a custom message. With neither of its own
// fields, the message joins the history after any current run. It returns [Accepted].
type SendMessage struct {
	CustomMessage
	DeliverAs   string `json:"deliverAs,omitempty" oneof:"steer followUp"`
	TriggerTurn bool   `json:"triggerTurn,omitempty"` // start a run if there is none
}

// A CustomMessage is one from a peer, which the model reads as the user's.
type CustomMessage struct {
	CustomType string          `json:"customType"`
	Content    Content         `json:"content"`
	Display    bool            `json:"display"` // a frontend should show it
	Details    json.RawMessage `json:"details,omitempty"`
}

// Content is text and image blocks. A peer may send a string for one text block.
type Content []loop.Block

// ErrContent is the error for any other content.
var ErrContent = errors.New(`field "content" must be a string, or an array of text and image blocks`)

// UnmarshalJSON takes either form.
func (c *Content) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		var text string
		err := json.Unmarshal(data, &text)
		*c = Content{loop.Text(text)}
		return err
	}
	err := json.Unmarshal(data, (*[]loop.Block)(c))
	if err != nil {
		return ErrContent
	}
	return nil
}

// A Request asks a peer to run a tool, a slash command or a hook. The peer sends
// any number of [Progress] records and then one [Reply]. Neither gets a response.
type Request struct {
	ID     string          `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
}

// A Reply ends a request, with a result or an error.
type Reply struct {
	ID     string          `json:"id"`
	Result json.RawMessage `json:"result,omitempty"` // an object; {} changes nothing
	Error  string          `json:"error,omitempty"`
}

// Progress restarts a request's time limit. For a tool it has the whole
// [ToolResult] so far.
type Progress struct {
	ID     string          `json:"id"`
	Result json.RawMessage `json:"result,omitempty"`
}

// Cancel tells a peer that a request was aborted or took too long. A later reply is dropped.
type Cancel struct {
	ID string `json:"id"`
}

func (Register) Type() string    { return "register" }
func (AppendEntry) Type() string { return "append_entry" }
func (SendMessage) Type() string { return "send_message" }
func (Request) Type() string     { return "request" }
func (Reply) Type() string       { return "reply" }
func (Progress) Type() string    { return "progress" }
func (Cancel) Type() string      { return "cancel" }

// The methods of a request, each with the types of its params and its result.
// Hooks run in load order, and each gets the result of the one before.
const (
	MethodTool    = "tool"    // ToolCall, ToolResult
	MethodCommand = "command" // CommandParams; the result is ignored

	HookInput            = "input"              // InputParams, InputResult
	HookBeforeAgentStart = "before_agent_start" // StartParams, StartResult
	HookContext          = "context"            // Messages, Messages
	HookToolCall         = "tool_call"          // ToolCallParams, Verdict
	HookToolResult       = "tool_result"        // ToolResultParams, ToolResult
	HookBeforeCompact    = "before_compact"     // CompactParams, CompactResult
	HookBeforeSettle     = "before_settle"      // SettleParams, SettleResult
)

// Hooks returns the names that [Register] takes.
func Hooks() []string {
	return []string{HookInput, HookBeforeAgentStart, HookContext, HookToolCall, HookToolResult, HookBeforeCompact, HookBeforeSettle}
}

// A ToolResult is what a peer's tool returns. From a tool_result hook, each field
// that is present replaces that field of the result.
type ToolResult struct {
	Content Content         `json:"content,omitempty"`
	Details json.RawMessage `json:"details,omitempty"`
	IsError *bool           `json:"isError,omitempty"`
	Usage   *loop.Usage     `json:"usage,omitempty"` // what the tool spent on models, which counts toward the session's cost
}

// CommandParams are a prompt of the form "/NAME ARGS".
type CommandParams struct {
	Name string `json:"name"`
	Args string `json:"args"`
}

// ParseCommand splits a prompt of that form. For any other, the name is "".
func ParseCommand(prompt string) CommandParams {
	text, hasSlash := strings.CutPrefix(prompt, "/")
	if !hasSlash {
		return CommandParams{}
	}
	end := strings.IndexFunc(text+" ", unicode.IsSpace)
	return CommandParams{Name: text[:end], Args: strings.TrimSpace(text[end:])}
}

// InputParams are a message as it arrived, before templates expand.
type InputParams struct {
	Text   string  `json:"text"`
	Images []Image `json:"images"`
}

// An InputResult replaces the message's text, or drops the message.
type InputResult struct {
	Text    string `json:"text,omitempty"`
	Handled bool   `json:"handled,omitempty"`
}

// StartParams are what a run is about to start with.
type StartParams struct {
	Prompt       string `json:"prompt"`
	SystemPrompt string `json:"systemPrompt"`
}

// A StartResult replaces the system prompt for the run, or adds a message.
type StartResult struct {
	SystemPrompt string         `json:"systemPrompt,omitempty"`
	Message      *CustomMessage `json:"message,omitempty"`
}

// ToolCallParams are a call that is about to run.
type ToolCallParams struct {
	ToolCall
	Path string `json:"path,omitempty"` // the absolute path that a built-in tool will open
}

// A Verdict replaces a call's arguments, or refuses the call. A hook that fails
// to give one refuses it too.
type Verdict struct {
	Args   json.RawMessage `json:"args,omitempty"` // an object
	Block  bool            `json:"block,omitempty"`
	Reason string          `json:"reason,omitempty"` // for the model
}

// ToolResultParams are a call that has run.
type ToolResultParams struct {
	ToolCallParams
	Content []loop.Block    `json:"content"`
	Details json.RawMessage `json:"details,omitempty"`
	IsError bool            `json:"isError"`
}

// CompactParams are a compaction that is about to happen.
type CompactParams struct {
	Reason             string          `json:"reason"`
	CustomInstructions string          `json:"customInstructions,omitempty"`
	Messages           []*loop.Message `json:"messages"` // to be summarized
	FirstKeptEntryID   string          `json:"firstKeptEntryId"`
	TokensBefore       int             `json:"tokensBefore"`
}

// A CompactResult stops the compaction, or gives the summary in place of the model.
type CompactResult struct {
	Cancel  bool   `json:"cancel,omitempty"`
	Summary string `json:"summary,omitempty"`
}

// SettleParams are an answer that would end the run.
type SettleParams struct {
	Text   string          `json:"text"`             // of the model's last reply
	Result json.RawMessage `json:"result,omitempty"` // the typed answer, if the run has a schema
	Round  int             `json:"round"`            // 1, plus the number of answers that were sent back
}

// A SettleResult with a message sends the answer back, and the run goes on with that message.
type SettleResult struct {
	Message *SettleMessage `json:"message,omitempty"`
}

// A SettleMessage is a [CustomMessage] that needs no customType. A peer may send just its text.
type SettleMessage CustomMessage

// UnmarshalJSON takes either form.
func (m *SettleMessage) UnmarshalJSON(data []byte) error {
	m.CustomType = HookBeforeSettle
	if data[0] == '"' {
		m.Display = true
		return m.Content.UnmarshalJSON(data)
	}
	return json.Unmarshal(data, (*CustomMessage)(m))
}
