package protocol

// These commands are about sessions that need not be the open one.

// SearchSessions looks through what was said. Its data is [SessionMatches].
type SearchSessions struct {
	Query string `json:"query" rpc:"required"` // words, each of which some prompt or reply must have, in any case
	All   bool   `json:"all,omitempty"`        // as in ListSessions
}

// SessionMatches are listed newest first.
type SessionMatches struct {
	Matches []SessionMatch `json:"matches"`
}

// A SessionMatch is a session in which a query was found.
type SessionMatch struct {
	Path    string `json:"path"`
	Excerpt string `json:"excerpt"` // the text around the query's first word
}

// RenameSession is [SetSessionName] for any session that no other process has open.
type RenameSession struct {
	SessionPath string `json:"sessionPath" rpc:"required"`
	Name        string `json:"name" rpc:"required"`
}

func (SearchSessions) Type() string { return "search_sessions" }
func (RenameSession) Type() string  { return "rename_session" }
