package protocol

// GetResources has the data [Resources]. It is answered once the extensions have started.
type GetResources struct{}

// Resources are what has been loaded from the user's and the project's files.
type Resources struct {
	ContextFiles []string `json:"contextFiles"` // paths
	Skills       []string `json:"skills"`       // names
	Extensions   []string `json:"extensions"`   // paths
}

func (GetResources) Type() string { return "get_resources" }
