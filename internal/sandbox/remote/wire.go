package remote

import (
	"context"
	"encoding/json"
	"fmt"

	"tau/internal/protocol"
	"tau/internal/tools"
)

const maxRecord = 64 << 20

var errTooLarge = fmt.Errorf("it is over the limit of %d MiB for a record to or from the tools", maxRecord>>20)

// The methods that every server has, with their results. All take [params].
const (
	methodHello     = "hello"   // greeting
	methodTool      = "tool"    // loop.ToolResult; progress is the result so far
	methodUserShell = "bash"    // the user's "!" command: protocol.BashResult; progress is a userShellChunk
	methodPath      = "path"    // pathResult
	methodPreview   = "preview" // protocol.Effect
	methodRunning   = "running" // those of the slow commands that still run
)

type params struct {
	protocol.ToolCall
	Command string              `json:"command,omitempty"`
	Slow    []tools.SlowCommand `json:"slow,omitempty"`

	// How the client wants commands run.
	ShellPath   string   `json:"shellPath,omitempty"`
	ShellPrefix string   `json:"shellPrefix,omitempty"`
	Env         []string `json:"env,omitempty"`
	WaitMs      int64    `json:"waitMs,omitempty"` // [tools.Config.CommandWait]
}

// A greeting is the server's reply to the first request, which describes where it runs.
type greeting struct {
	Cwd                string                 `json:"cwd"`
	Sandbox            *protocol.SandboxState `json:"sandbox,omitempty"`
	SandboxDescription string                 `json:"bounds,omitempty"` // the sandbox, in a sentence for the model
}

type userShellChunk struct {
	Delta string `json:"delta"`
}

type pathResult struct {
	Path string `json:"path"`
}

// A record is one line in either direction.
type record[Payload any] struct {
	Type   string  `json:"type"` // "request" or "cancel" from the client, "progress" or "reply" from the server
	ID     string  `json:"id"`
	Method string  `json:"method,omitempty"`
	Params Payload `json:"params,omitempty"`
	Result Payload `json:"result,omitempty"`
	Error  string  `json:"error,omitempty"`
}

type (
	outgoing = record[any]
	incoming = record[json.RawMessage]
)

func (r record[Payload]) line() ([]byte, error) {
	line, err := json.Marshal(r)
	if len(line) >= maxRecord {
		return nil, errTooLarge
	}
	return append(line, '\n'), err
}

// parseRecord returns one with no type for a line that is not a record.
func parseRecord(line []byte) (r incoming) {
	if err := json.Unmarshal(line, &r); err != nil {
		return incoming{}
	}
	return r
}

// A Handler answers one further kind of request, in the tools' directory.
type Handler = func(ctx context.Context, cwd string, params json.RawMessage) (result any, err error)
