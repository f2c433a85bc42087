package rpc

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"tau/internal/agent"
	"tau/internal/export"
	"tau/internal/protocol"
	"tau/internal/sys/fsutil"
	"tau/jsonl/session"
)

// This file has the commands that export the session, or move to another.

// fromSnapshot responds with what slow work makes of the session as it is now, while the agent goes on.
func (c *call) fromSnapshot(work func(*session.Session) (any, error)) (any, error) {
	return later{}, c.agent.Read(func(live *session.Session) error {
		snapshot, err := live.Snapshot()
		if err != nil { // the file was moved, so only the agent can still read it
			c.respond(work(live))
			return nil
		}
		c.peer.background.Go(func() {
			defer snapshot.Close()
			c.respond(work(snapshot))
		})
		return nil
	})
}

func (c *call) exportHTML(path string) (any, error) {
	workspace := c.agent.Workspace()
	return c.fromSnapshot(func(s *session.Session) (any, error) {
		target := fsutil.UserHome().Abs(workspace.Cwd, cmp.Or(path, export.FileName(s, export.HTML)))
		if !filepath.IsLocal(path) || path[0] == '~' { // Pi echoes a plain relative path
			path = target
		}
		return protocol.Exported{Path: path}, writePage(s, workspace, target)
	})
}

// writePage follows no symbolic link that the model may have left and the sandbox would not follow.
func writePage(s *session.Session, workspace *agent.Workspace, path string) error {
	if !workspace.Site.Writable(path) {
		return export.WriteFile(path, s, export.Options{})
	}
	file, err := workspace.Site.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	err = export.Write(file, s, export.Options{})
	return errors.Join(err, file.Close())
}

// switchSession also starts the extensions of the session's project, if that is another one.
func (c *call) switchSession(path string) error {
	if path == "" {
		return errors.New(`field "sessionPath" is empty`)
	}
	done := c.server.beginStartup(extensionsOnly)
	defer done()
	before := c.agent.Workspace().Cwd
	err := c.announceMove("switch", c.agent.SwitchSession(path))
	if c.agent.Workspace().Cwd != before {
		err = errors.Join(err, c.server.updateExtensions(keepRunning))
	}
	return err
}

func (c *call) fork(args *protocol.Fork) (any, error) {
	files := &restorer{agent: c.agent, force: args.Force}
	text, err := c.agent.Fork(args.EntryID, files.beforeMove(args.RestoreFiles))
	return protocol.Forked{Text: text, Files: files.result}, c.announceMove("fork", nameEntryField(err))
}

func (c *call) navigateTree(args *protocol.NavigateTree) (any, error) {
	files := &restorer{agent: c.agent, force: args.Force}
	state := c.agent.State() // the callback runs under the agent's lock, so it cannot ask
	err := c.agent.Navigate(*args, files.beforeMove(args.RestoreFiles), func(result *protocol.Navigated, err error) {
		if result != nil {
			result.Files = files.result
		}
		if err == nil && !result.Cancelled {
			c.server.sendSessionChanged("tree", state)
		}
		c.respond(result, err)
	})
	return later{}, nameEntryField(err)
}

// announceMove sends session_changed, unless the move failed with err. It returns err.
func (c *call) announceMove(reason string, err error) error {
	if err == nil {
		c.server.sendSessionChanged(reason, c.agent.State())
	}
	return err
}

func (s *Server) sendSessionChanged(reason string, state protocol.State) {
	s.sendToRegistered(protocol.SessionChanged{Reason: reason, SessionID: state.SessionID, SessionFile: state.SessionFile, Cwd: state.Cwd})
}

// nameEntryField adds the name of the field to an error that is about the command's entry.
func nameEntryField(err error) error {
	switch {
	case errors.Is(err, agent.ErrNoEntry):
		return fmt.Errorf(`field "entryId": %w`, err)
	case errors.Is(err, agent.ErrNotPrompt):
		return fmt.Errorf(`field "entryId": %w; get_fork_messages lists those`, err)
	}
	return err
}
