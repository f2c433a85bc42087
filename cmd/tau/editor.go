package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"tau/internal/acp"
	"tau/internal/protocol"
	"tau/internal/rpc"
	"tau/internal/sessions"
	"tau/internal/sys/fsutil"
	"tau/jsonl/session"
)

// serveEditor is --mode acp.
func (l *launch) serveEditor() error {
	ctx, _ := untilStopped(os.Interrupt)
	return acp.Serve(ctx, acp.Config{In: os.Stdin, Out: os.Stdout, Start: l.startForEditor, List: l.listForEditor})
}

// launchIn returns a launch with the same flags in another directory. It has warnings of
// its own, which are held until its session can show them.
func (l *launch) launchIn(cwd string) (*launch, error) {
	own := newLaunch(l.options, l.env)
	own.cwd = cwd
	own.warnings.Hold()
	return own, own.openHere()
}

func (l *launch) startForEditor(ctx context.Context, wanted acp.Wanted) (acp.Agent, error) {
	own, err := l.launchIn(wanted.Cwd)
	if err == nil && wanted.SessionID != "" {
		own.session.Session, err = own.findForEditor(wanted.SessionID)
	}
	if err == nil {
		own.programs.MCPServers = wanted.MCPServers
		err = own.openAgent()
	}
	if errors.Is(err, session.ErrNotFound) {
		return acp.Agent{}, err
	}
	if err != nil {
		return acp.Agent{}, errors.New(own.secrets.MaskText(err.Error())) // it may quote a file of settings
	}
	commands, records, served := own.serveFrontend(ctx, rpc.Link{WantsDialogCancels: true})
	return acp.Agent{Client: protocol.NewClient(commands, records), Result: served}, nil
}

// findForEditor returns the file of the session with exactly this id. It refuses one that
// would work in another directory than the editor shows.
func (l *launch) findForEditor(id string) (string, error) {
	path, found, err := l.finder(l.here).Find(id)
	switch {
	case err != nil:
		return "", err
	case found.ID != id:
		return "", session.ErrNotFound
	case fsutil.IsDir(found.Cwd) && !found.IsIn(l.here.Cwd):
		return "", fmt.Errorf("the session works in %s, not in %s", found.Cwd, l.here.Cwd)
	}
	return path, nil
}

func (l *launch) listForEditor(cwd string) ([]sessions.Row, error) {
	if cwd != "" && !fsutil.IsDir(cwd) {
		return nil, nil
	}
	own, err := l.launchIn(cwd)
	if err != nil {
		return nil, err
	}
	return own.finder(own.here).List(cwd == "")
}
