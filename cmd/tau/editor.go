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
func (p *program) serveEditor() error {
	ctx, _ := p.untilStopped(os.Interrupt)
	return acp.Serve(ctx, acp.Config{In: p.stdin, Out: p.stdout, Start: p.startForEditor, List: p.listForEditor})
}

// launchIn returns a launch with the same flags in another directory. It has warnings of
// its own, which are held until its session can show them.
func (p *program) launchIn(cwd string) (*launch, error) {
	own := newProgram(p.env)
	own.options = p.options
	own.cwd = cwd
	own.warnings.Hold()
	l := &launch{program: own}
	return l, l.openHere()
}

func (p *program) startForEditor(ctx context.Context, wanted acp.Wanted) (acp.Agent, error) {
	l, err := p.launchIn(wanted.Cwd)
	if err == nil && wanted.SessionID != "" {
		l.session.Session, err = l.findForEditor(wanted.SessionID)
	}
	if err == nil {
		l.mcpServers = wanted.MCPServers
		err = l.openAgent()
	}
	if errors.Is(err, session.ErrNotFound) {
		return acp.Agent{}, err
	}
	if err != nil {
		return acp.Agent{}, errors.New(l.secrets.MaskText(err.Error())) // it may quote a file of settings
	}
	commands, records, served := l.serveFrontend(ctx, rpc.Link{WantsDialogCancels: true})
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

func (p *program) listForEditor(cwd string) ([]sessions.Row, error) {
	if cwd != "" && !fsutil.IsDir(cwd) {
		return nil, nil
	}
	l, err := p.launchIn(cwd)
	if err != nil {
		return nil, err
	}
	return l.finder(l.here).List(cwd == "")
}
