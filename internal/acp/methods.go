package acp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"tau/internal/protocol"
	"tau/internal/sessions"
	"tau/internal/sys/cli"
	"tau/internal/sys/fsutil"
	"tau/internal/text/format"
	"tau/internal/text/rawjson"
	"tau/internal/tools/mcp"
	stored "tau/jsonl/session"
)

func (c *conn) handle(r *request) (result any, err error) {
	handler := c.handlerOf(r.Method)
	if handler == nil {
		return nil, errorf(methodNotFound, "tau has no method %.80q", r.Method)
	}
	if !rawjson.IsNull(r.Params) {
		if err := protocol.Unmarshal(r.Params, &r.params); err != nil {
			return nil, errorf(invalidParams, "params: %v", err)
		}
	}
	return handler(r)
}

type handler func(*request) (result any, err error)

func (c *conn) handlerOf(method string) handler {
	switch method {
	case "initialize":
		return initialize
	case "session/new", "session/load", "session/resume":
		return c.openSession
	case "session/list":
		return c.listSessions
	case "session/close":
		return c.inSession(c.closeSession)
	case "session/prompt":
		return c.inSession((*session).prompt)
	case "session/set_mode":
		return c.inSession((*session).setMode)
	case "session/set_config_option":
		return c.inSession((*session).setOption)
	}
	return nil
}

var errSessionID = &rpcError{invalidParams, `field "sessionId" must be a session's id`}

func (c *conn) inSession(handle func(*session, *request) (any, error)) handler {
	return func(r *request) (any, error) {
		if r.sessionID == "" {
			return nil, errSessionID
		}
		if s := c.sessions[r.sessionID]; s != nil {
			return handle(s, r)
		}
		return nil, errorf(notFound, "the session %.80q is not open", r.sessionID)
	}
}

// initialize answers with version 1 whatever the editor prefers, and the editor decides whether that will do.
func initialize(r *request) (any, error) {
	if r.params.Version == nil {
		return nil, errorf(invalidParams, `field "protocolVersion" is missing`)
	}
	const result = `{
		"protocolVersion": 1,
		"agentInfo": {"name": "tau", "version": %q},
		"authMethods": [],
		"agentCapabilities": {
			"loadSession": true,
			"promptCapabilities": {"image": true, "embeddedContext": true},
			"mcpCapabilities": {"http": true},
			"sessionCapabilities": {"list": {}, "resume": {}, "close": {}}
		}
	}`
	return json.RawMessage(fmt.Sprintf(result, cli.Version)), nil
}

// openSession serves session/new, session/load and session/resume. Only a load replays the history.
func (c *conn) openSession(r *request) (any, error) {
	wanted, err := parseWanted(r)
	if err != nil {
		return nil, err
	}
	if old := c.sessions[wanted.SessionID]; old != nil { // it holds the file's lock, and may have other MCP servers
		if !fsutil.SameFile(old.cwd, wanted.Cwd) && fsutil.IsDir(old.cwd) { // refused before its work is stopped
			return nil, fmt.Errorf("the session works in %s, not in %s", old.cwd, wanted.Cwd)
		}
		delete(c.sessions, old.id)
		if err := old.close(); err != nil {
			return nil, err
		}
	}
	s, err := c.startSession(wanted)
	if errors.Is(err, stored.ErrNotFound) {
		return nil, errorf(notFound, "there is no session %q", wanted.SessionID)
	}
	if err != nil {
		return nil, err
	}
	result, err := s.describe()
	if err == nil && r.Method == "session/load" {
		err = s.replay()
	}
	if err != nil {
		s.close() // if that fails too, it is for the same reason
		return nil, err
	}
	if r.Method == "session/new" {
		result.SessionID = s.id
	}
	c.sessions[s.id] = s
	r.afterReply = s.announce
	return result, nil
}

func parseWanted(r *request) (Wanted, error) {
	params := r.params
	if !filepath.IsAbs(params.Cwd) || !fsutil.IsDir(params.Cwd) {
		return Wanted{}, errorf(invalidParams, `field "cwd" must be the absolute path of a directory, not %.200q`, params.Cwd)
	}
	wanted := Wanted{Cwd: filepath.Clean(params.Cwd)}
	if r.Method != "session/new" {
		if r.sessionID == "" || !sessions.IsValidID(r.sessionID) {
			return Wanted{}, errSessionID
		}
		wanted.SessionID = r.sessionID
	}
	for _, server := range params.MCPServers {
		wanted.MCPServers = append(wanted.MCPServers, mcp.Entry{
			Name:    server.Name,
			Type:    server.Type,
			Command: server.Command,
			Args:    server.Args,
			Env:     toMap(server.Env),
			URL:     server.URL,
			Headers: toMap(server.Headers),
		})
	}
	return wanted, nil
}

func toMap(pairs []nameValue) map[string]string {
	values := map[string]string{}
	for _, pair := range pairs {
		values[pair.Name] = pair.Value
	}
	return values
}

// listSessions returns all sessions on one page.
func (c *conn) listSessions(r *request) (any, error) {
	params := r.params
	if params.Cwd != "" && !filepath.IsAbs(params.Cwd) {
		return nil, errorf(invalidParams, `field "cwd" must be an absolute path, not %.200q`, params.Cwd)
	}
	r.endTurn()
	rows, err := c.List(params.Cwd)
	if err != nil && len(rows) == 0 { // with rows, only some folders could not be read
		return nil, err
	}
	list := []sessionInfo{}
	for _, row := range rows {
		if row.MessageCount > 0 {
			list = append(list, sessionInfo{
				SessionID: row.ID,
				Cwd:       cmp.Or(params.Cwd, row.Cwd), // as the editor spells it, which may be through a link
				Title:     cmp.Or(row.Name, titleOf(row.FirstPrompt)),
				UpdatedAt: row.Modified.UTC().Format(time.RFC3339),
			})
		}
	}
	return map[string]any{"sessions": list}, nil
}

// titleOf returns the title of a session that has no name.
func titleOf(firstPrompt string) string { return format.Preview(firstPrompt, 80) }

func (c *conn) closeSession(s *session, _ *request) (any, error) {
	delete(c.sessions, s.id)
	return struct{}{}, s.close()
}

// close stops the session's work, and returns once its file is closed.
func (s *session) close() error {
	s.cancelPrompts()
	<-s.lastPrompt
	s.abort()
	s.do(s.client.EndCommands)
	return s.waitForEnd()
}
