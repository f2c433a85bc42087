package rpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"tau/internal/agent"
	"tau/internal/changes"
	"tau/internal/changes/track"
	"tau/internal/protocol"
	"tau/jsonl/session"
	"tau/loop"
)

func (c *call) getChanges(args *protocol.GetChanges) (any, error) {
	workspace := c.agent.Workspace()
	return c.fromSnapshot(func(s *session.Session) (any, error) { return readChanges(workspace, s, args) })
}

func readChanges(workspace *agent.Workspace, s *session.Session, args *protocol.GetChanges) (*protocol.Changes, error) {
	for _, field := range [][2]string{{"fromId", args.FromID}, {"entryId", args.EntryID}, {"restoreTo", args.RestoreTo}} {
		if field[1] != "" && !s.Has(field[1]) {
			return nil, fmt.Errorf("field %q: the session has no entry %.40q", field[0], field[1])
		}
	}
	log := changes.Read(s)
	diff, err := log.Diff(args.FromID, cmp.Or(args.EntryID, s.Leaf()))
	if err != nil {
		return nil, fmt.Errorf(`field "fromId": %w`, err)
	}
	if !diff.Tracked && s.Stats().ToolCalls == 0 { // before the first call, nothing can be missing
		diff.Partial = false
		diff.Notes = nil
	}
	data := &protocol.Changes{
		Tracking: workspace.Tracker != nil,
		Tracked:  diff.Tracked,
		Partial:  diff.Partial,
		Notes:    nonNil(diff.Notes),
		Files:    []protocol.ChangedFile{},
	}
	for _, f := range diff.Files {
		data.Files = append(data.Files, f.Wire(!args.Stat))
	}
	if args.RestoreTo == "" {
		return data, nil
	}
	move := track.RestoreRequest{From: s.Leaf(), To: args.RestoreTo, Unsaved: s.Path() == ""}
	if e := s.Entry(move.To); e.Message != nil && e.Message.Role == loop.RoleUser {
		move.To = e.ParentID
	}
	plan, err := track.PlanRestore(context.Background(), track.Through(workspace.Site), log, move)
	if err != nil {
		note := "The files cannot be restored: " + err.Error() + "."
		data.Restore = &protocol.Restored{Restored: []string{}, Partial: true, Notes: []string{note}}
	} else {
		data.Restore = plan.Wire(nil)
	}
	return data, nil
}

// A restorer restores the files when a command moves to another entry of the session tree.
type restorer struct {
	agent  *agent.Agent
	force  bool
	result *protocol.Restored // nil until the files are restored
}

// beforeMove returns nil unless the command asks for the files.
func (r *restorer) beforeMove(restoreFiles bool) agent.BeforeMove {
	if !restoreFiles {
		return nil
	}
	return r.restore
}

func (r *restorer) restore(from, to string) error {
	var log *changes.Log
	request := track.RestoreRequest{From: from, To: to, Force: r.force}
	r.agent.Read(func(s *session.Session) error {
		log = changes.ReadLive(s, r.agent.Read)
		request.Unsaved = s.Path() == ""
		return nil
	})
	// An abort must not leave the files between two entries.
	ctx := context.Background()
	disk := track.Through(r.agent.Workspace().Site)
	plan, err := track.PlanRestore(ctx, disk, log, request)
	if err != nil {
		return err
	}
	copies, err := plan.Apply(ctx)
	if errors.Is(err, track.ErrConflict) {
		return fmt.Errorf("%w; force goes on and keeps a copy", err)
	}
	if err == nil {
		r.result = plan.Wire(copies)
	}
	return err
}
