package protocol

// The status of a process that runs the tools.
const (
	ToolsStarting = "starting"
	ToolsOn       = "on"
	ToolsFailed   = "failed" // it did not start, or it has died; every call fails
)

// SandboxState says what confines the tools.
type SandboxState struct {
	Mode       string   `json:"mode"` // "read-only" or "workspace"
	Status     string   `json:"status"`
	Network    bool     `json:"network"`            // --allow-net
	Namespaces bool     `json:"namespaces"`         // false until it is on
	Landlock   int      `json:"landlock,omitempty"` // the version of the kernel's interface
	Writable   []string `json:"writable,omitempty"` // absolute paths
	Weakened   []string `json:"weakened,omitempty"` // each thing that this machine cannot enforce
	Error      string   `json:"error,omitempty"`
}

// ToolsInState describes the process that --tools-in started.
type ToolsInState struct {
	Status string `json:"status"`
	Cwd    string `json:"cwd,omitempty"` // the directory there
	Error  string `json:"error,omitempty"`
}
