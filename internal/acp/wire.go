package acp

import (
	"encoding/json"
	"fmt"
)

// These types are the parts of ACP's schema that tau reads or writes.

// A message is a request, a notification or a response from the editor.
type message struct {
	ID      json.RawMessage `json:"id"`
	JSONRPC string          `json:"jsonrpc"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params"`
	Result  json.RawMessage `json:"result"`
	Error   json.RawMessage `json:"error"`
}

// An outgoing is a request, a notification or a response to the editor.
type outgoing struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  any             `json:"params,omitempty"`
	Result  any             `json:"result,omitempty"`
	Error   *rpcError       `json:"error,omitempty"`
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

const (
	parseError     = -32700
	invalidRequest = -32600
	methodNotFound = -32601
	invalidParams  = -32602
	internalError  = -32603
	notFound       = -32002
)

func errorf(code int, format string, args ...any) *rpcError {
	return &rpcError{code, fmt.Sprintf(format, args...)}
}

func (e *rpcError) Error() string { return e.Message }

// params are those of all the requests that tau answers.
type params struct {
	Version    *int        `json:"protocolVersion"` // initialize
	Cwd        string      `json:"cwd"`             // session/new, load, resume and list
	MCPServers []mcpServer `json:"mcpServers"`      // session/new, load and resume
	Prompt     []block     `json:"prompt"`          // session/prompt
	Mode       string      `json:"modeId"`          // session/set_mode
	Option     string      `json:"configId"`        // session/set_config_option
	Value      string      `json:"value"`           // session/set_config_option
}

// An mcpServer is an entry of mcp.json, except that its variables and headers are lists.
type mcpServer struct {
	Type    string      `json:"type"`
	Name    string      `json:"name"`
	Command string      `json:"command"`
	Args    []string    `json:"args"`
	Env     []nameValue `json:"env"`
	URL     string      `json:"url"`
	Headers []nameValue `json:"headers"`
}

type nameValue struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type openResult struct {
	SessionID string `json:"sessionId,omitempty"`
	Modes     struct {
		Current   string `json:"currentModeId"`
		Available []mode `json:"availableModes"`
	} `json:"modes"`
	configOptions
}

type mode struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Description string `json:"description"`
}

type configOptions struct {
	Options []configOption `json:"configOptions"`
}

type configOption struct {
	Type     string        `json:"type"` // "select"
	ID       string        `json:"id"`
	Name     string        `json:"name"`
	Category string        `json:"category"`
	Current  string        `json:"currentValue"`
	Values   []configValue `json:"options"`
}

type configValue struct {
	Value       string `json:"value"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
}

type sessionInfo struct {
	SessionID string `json:"sessionId"`
	Cwd       string `json:"cwd"`
	Title     string `json:"title,omitempty"`
	UpdatedAt string `json:"updatedAt"`
}

// A block is a piece of a prompt, a message or a tool's output.
type block struct {
	Type     string  `json:"type"`
	Text     *string `json:"text,omitempty"`
	Data     string  `json:"data,omitempty"` // of an image
	MimeType string  `json:"mimeType,omitempty"`
	URI      string  `json:"uri,omitempty"` // of a resource_link
	Resource *struct {
		URI      string  `json:"uri"`
		MimeType string  `json:"mimeType"`
		Text     *string `json:"text"`
		Blob     string  `json:"blob"`
	} `json:"resource,omitempty"`
}

func textBlock(text string) *block { return &block{Type: "text", Text: &text} }

// An update is one session/update. Its Kind decides which fields apply.
type update struct {
	Kind string `json:"sessionUpdate"`

	Content   *block `json:"content,omitempty"`
	MessageID string `json:"messageId,omitempty"`

	Title    string         `json:"title,omitempty"` // of the session
	Mode     string         `json:"currentModeId,omitempty"`
	Options  []configOption `json:"configOptions,omitempty"`
	Commands []slashCommand `json:"availableCommands,omitempty"`

	Used *int  `json:"used,omitempty"` // tokens in the context window
	Size int   `json:"size,omitempty"`
	Cost *cost `json:"cost,omitempty"`
}

// The kinds of update that carry a piece of a message.
const (
	userChunk    = "user_message_chunk"
	agentChunk   = "agent_message_chunk"
	thoughtChunk = "agent_thought_chunk"
)

type cost struct {
	Amount   float64 `json:"amount"`
	Currency string  `json:"currency"`
}

type slashCommand struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Input       *hint  `json:"input,omitempty"`
}

type hint struct {
	Hint string `json:"hint"`
}

// A toolCall announces a call or updates it. In an update, a field that is left out stays as it was.
type toolCall struct {
	Update    string          `json:"sessionUpdate,omitempty"` // "tool_call" or "tool_call_update"
	ID        string          `json:"toolCallId"`
	Title     string          `json:"title,omitempty"`
	Name      string          `json:"name,omitempty"`
	Kind      string          `json:"kind,omitempty"`
	Status    string          `json:"status,omitempty"`
	Content   []toolContent   `json:"content,omitzero"`
	Locations []location      `json:"locations,omitempty"`
	Input     json.RawMessage `json:"rawInput,omitempty"`
}

// A toolContent is a block of output, or a diff.
type toolContent struct {
	Type    string  `json:"type"`
	Content *block  `json:"content,omitempty"`
	Path    string  `json:"path,omitempty"`
	OldText *string `json:"oldText,omitempty"` // nil for a new file
	NewText *string `json:"newText,omitempty"`
}

type location struct {
	Path string `json:"path"`
	Line int    `json:"line,omitempty"`
}

type permissionRequest struct {
	SessionID string             `json:"sessionId"`
	ToolCall  toolCall           `json:"toolCall"`
	Options   []permissionOption `json:"options"`
}

type permissionOption struct {
	ID   string `json:"optionId"`
	Name string `json:"name"`
	Kind string `json:"kind"`
}

// The kinds of permission option.
const (
	allowOnce   = "allow_once"
	allowAlways = "allow_always"
	rejectOnce  = "reject_once"
)
