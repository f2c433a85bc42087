package protocol

import (
	"encoding/json"

	"tau/loop"
)

// These commands are about what the agent runs with.
// A change applies from the next request, even within a run.

// GetState has the data [State].
type GetState struct{}

// State is what the agent is set to, and what it is doing.
type State struct {
	Model                 *loop.Model `json:"model,omitempty"`
	ThinkingLevel         string      `json:"thinkingLevel"`
	IsStreaming           bool        `json:"isStreaming"`
	IsCompacting          bool        `json:"isCompacting"`
	SteeringMode          string      `json:"steeringMode"`
	FollowUpMode          string      `json:"followUpMode"`
	SessionFile           string      `json:"sessionFile,omitempty"`
	SessionID             string      `json:"sessionId"`
	SessionName           string      `json:"sessionName,omitempty"`
	AutoCompactionEnabled bool        `json:"autoCompactionEnabled"`
	MessageCount          int         `json:"messageCount"`
	PendingMessageCount   int         `json:"pendingMessageCount"`
	Cwd                   string      `json:"cwd"`

	Sandbox *SandboxState `json:"sandbox,omitempty"`
	ToolsIn *ToolsInState `json:"toolsIn,omitempty"`
}

// GetCapabilities has the data [Capabilities].
type GetCapabilities struct{}

// Capabilities names what this version of tau can do.
type Capabilities struct {
	Version   string   `json:"version"`
	PiVersion string   `json:"piVersion"`
	Commands  []string `json:"commands"`
	Events    []string `json:"events"`
	Hooks     []string `json:"hooks"`
}

// GetAvailableModels has the data [Models].
type GetAvailableModels struct{}

// Models are those that have a key or need none.
type Models struct {
	Models []*loop.Model `json:"models"`
}

// SetModel switches the model. Its data is the [loop.Model].
type SetModel struct {
	Provider string `json:"provider" rpc:"required"`
	ModelID  string `json:"modelId" rpc:"required"`
}

// CycleModel switches to the next model. Its data is [CycledModel], or null if
// there is no other.
type CycleModel struct{}

// A CycledModel is the one that [CycleModel] came to.
type CycledModel struct {
	Model         *loop.Model `json:"model"`
	ThinkingLevel string      `json:"thinkingLevel"`
	IsScoped      bool        `json:"isScoped"` // the user has listed the models to cycle through
}

// GetAvailableThinkingLevels has the data [ThinkingLevels].
type GetAvailableThinkingLevels struct{}

// ThinkingLevels are those of the current model.
type ThinkingLevels struct {
	Levels []string `json:"levels"`
}

// SetThinkingLevel takes the level, or the nearest that the model has.
type SetThinkingLevel struct {
	Level string `json:"level" rpc:"required" oneof:"off minimal low medium high xhigh max"`
}

// CycleThinkingLevel takes the next level. Its data is [ThinkingLevel], or null
// if the model does not think.
type CycleThinkingLevel struct{}

// A ThinkingLevel is the one in force.
type ThinkingLevel struct {
	Level string `json:"level"`
}

// GetCommands has the data [SlashCommands].
type GetCommands struct{}

// SlashCommands are what a prompt can call with a slash.
type SlashCommands struct {
	Commands []SlashCommand `json:"commands"`
}

// A SlashCommand is a template, a skill or an extension's command.
type SlashCommand struct {
	Name        string     `json:"name"`
	Description string     `json:"description"`
	Source      string     `json:"source"` // "prompt", "skill" or "extension"
	SourceInfo  SourceInfo `json:"sourceInfo"`
}

// SourceInfo says where a slash command comes from.
type SourceInfo struct {
	Path    string `json:"path"`
	Source  string `json:"source"` // "auto" if discovered, "local" from settings, "cli" from a flag
	Scope   string `json:"scope"`  // "user", "project" or "temporary"
	Origin  string `json:"origin"` // "top-level"
	BaseDir string `json:"baseDir,omitempty"`
}

// GetResources has the data [Resources]. It is answered once the extensions have started.
type GetResources struct{}

// Resources are what has been loaded from the user's and the project's files.
type Resources struct {
	ContextFiles []string `json:"contextFiles"` // paths
	Skills       []string `json:"skills"`       // names
	Extensions   []string `json:"extensions"`   // paths
}

// GetTools has the data [Tools].
type GetTools struct{}

// Tools are all that there are, on or off.
type Tools struct {
	Tools []Tool `json:"tools"`
}

// A Tool is one that the model is offered if it is active.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
	Active      bool            `json:"active"`
}

// SetTools turns the named tools on, and all others off.
type SetTools struct {
	Tools []string `json:"tools" rpc:"required"`
}

// Reload reads the configuration again, and restarts extensions and MCP servers.
type Reload struct{}

func (GetState) Type() string                   { return "get_state" }
func (GetCapabilities) Type() string            { return "get_capabilities" }
func (GetAvailableModels) Type() string         { return "get_available_models" }
func (SetModel) Type() string                   { return "set_model" }
func (CycleModel) Type() string                 { return "cycle_model" }
func (GetAvailableThinkingLevels) Type() string { return "get_available_thinking_levels" }
func (SetThinkingLevel) Type() string           { return "set_thinking_level" }
func (CycleThinkingLevel) Type() string         { return "cycle_thinking_level" }
func (GetCommands) Type() string                { return "get_commands" }
func (GetResources) Type() string               { return "get_resources" }
func (GetTools) Type() string                   { return "get_tools" }
func (SetTools) Type() string                   { return "set_tools" }
func (Reload) Type() string                     { return "reload" }
