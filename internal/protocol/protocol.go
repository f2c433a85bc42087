// Package protocol defines the records that tau exchanges with its peers: a client
// on stdin, tau's own frontends, and extensions. It is a superset of Pi's RPC
// protocol. Package rpc is the server, and the frontends use the [Client] here.
//
// Each record is one JSON object on one line, and has a "type". Here a record is
// a struct whose Type method gives that name. A peer sends commands, and each
// gets one [Response]. tau sends events as things happen, and a [Request] when it
// needs a peer to run a tool or a hook.
//
//	running.go     commands that start, feed and stop work
//	setup.go       commands about the model, the tools and where they run
//	sessions.go    commands that read, find or switch sessions
//	changes.go     commands about what the agent did to the files
//	events.go      the events that tau sends
//	extensions.go  registering, requests and hooks
//	dialogs.go     questions for the user
//	approvals.go   asking before a call, and planning
//	encoding.go    records to and from JSON
//
// A response has no data unless the command's comment says what it returns.
//
// Two struct tags say what tau checks in the records that it reads. A field with
// `rpc:"required"` must be there, and one with `oneof:"a b"` must have one of
// those values if it is. Unknown fields are ignored, and null means absent.
//
// A test checks that docs/rpc.md or docs/extensions.md names every record and field.
package protocol

import "encoding/json"

const (
	// PiVersion is the version of Pi whose protocol this extends.
	PiVersion = "1.10.0"

	// MaxCommandSize is the longest line that a peer may send.
	MaxCommandSize = 16 << 20
)

// A Record is one line, in either direction.
type Record interface {
	// Type returns the value of the record's "type" field.
	Type() string
}

// Commands returns a pointer to an empty command of each type.
func Commands() []Record {
	return []Record{
		&Prompt{}, &Steer{}, &FollowUp{}, &Continue{}, &Abort{}, &ClearQueue{}, &SetSteeringMode{}, &SetFollowUpMode{},
		&Compact{}, &SetAutoCompaction{}, &SetAutoRetry{}, &AbortRetry{}, &Bash{}, &AbortBash{},
		&GetState{}, &GetCapabilities{}, &GetCommands{}, &GetResources{}, &GetTools{}, &SetTools{}, &SetMode{}, &Reload{},
		&GetAvailableModels{}, &SetModel{}, &CycleModel{}, &GetAvailableThinkingLevels{}, &SetThinkingLevel{}, &CycleThinkingLevel{},
		&GetMessages{}, &GetLastAssistantText{}, &GetSessionStats{}, &GetEntries{}, &GetBranch{}, &GetTree{},
		&GetForkMessages{}, &GetChanges{}, &ListSessions{}, &SearchSessions{}, &RenameSession{}, &ExportHTML{},
		&SetSessionName{}, &SetLabel{}, &NewSession{}, &SwitchSession{}, &Fork{}, &Clone{}, &NavigateTree{},
		&Register{}, &AppendEntry{}, &SendMessage{},
	}
}

// A Response ends a command. Slow commands are answered out of order, so a peer
// gives each command an "id", of any JSON type, and finds it here.
type Response struct {
	ID      json.RawMessage `json:"id,omitempty"`
	Command string          `json:"command"` // its type, or "parse" if the line could not be parsed
	Success bool            `json:"success"`
	Data    json.RawMessage `json:"data,omitempty"`  // on success; the command's comment names its type
	Error   string          `json:"error,omitempty"` // on failure
}

func (Response) Type() string { return "response" }
