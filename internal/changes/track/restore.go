package track

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tau/internal/changes"
	"tau/internal/protocol"
)

// A Plan is what a [RestoreRequest] takes. Making one changes nothing.
type Plan struct {
	Puts      []Put          // deletions first, then by path
	Conflicts []changes.Path // they have, or may have, someone else's changes; they stop a restore that is not forced
	Uncertain []changes.Path // those conflicts that may also be the agent's work
	Notes     []string       // sentences on what will not be as it was
	Partial   bool           // something that the agent may have changed stays, or a change was found after a kill
	WayBack   string         // the entry to restore in order to take the restore back; "" if it changes no file

	disk        Disk
	base        *changes.Base
	folderPerms []changes.FolderPerm
	request     RestoreRequest
}

// ErrConflict refuses a plan that has conflicts and is not forced.
var ErrConflict = errors.New("nothing was restored")

// Check returns an error that wraps [ErrConflict] and names the files, if the plan may not be carried out.
func (p *Plan) Check() error {
	switch {
	case len(p.Conflicts) == 0 || p.request.Force:
		return nil
	case len(p.Uncertain) > 0:
		return fmt.Errorf("%w, as that may lose your own changes to %s", ErrConflict, changes.Names(p.Conflicts, 20))
	}
	return fmt.Errorf("%w, as that would lose your own changes to %s", ErrConflict, changes.Names(p.Conflicts, 20))
}

// Apply carries out the plan, and returns the copies that it has kept. Each file
// changes at once to a version that the session knows, so a restore that was cut
// short can be planned and applied again.
func (p *Plan) Apply(ctx context.Context) (copies []changes.Path, err error) {
	if err := p.Check(); err != nil {
		return nil, err
	}
	var reserved []changes.Path
	for _, put := range p.Puts {
		if strings.Contains(string(put.Path), keptSuffix) {
			reserved = append(reserved, put.Path)
		}
	}
	for rest := p.Puts; len(rest) > 0; {
		n, bytes := 0, 0
		for n < len(rest) && bytes < maxMessageBytes {
			bytes += len(rest[n].Data)
			n++
		}
		reply, err := p.disk(ctx, &Request{Op: Write, Base: p.base, Puts: rest[:n], FolderPerms: p.folderPerms, Reserved: reserved})
		if err != nil {
			return copies, err
		}
		copies = append(copies, reply.Copies...)
		rest = rest[n:]
	}
	return copies, nil
}

// Wire describes the plan, and the copies that applying it has kept.
func (p *Plan) Wire(copies []changes.Path) *protocol.Restored {
	var restored, deleted []changes.Path
	for _, put := range p.Puts {
		restored = append(restored, put.Path)
		if !put.Version.Exists() {
			deleted = append(deleted, put.Path)
		}
	}
	wire := func(paths []changes.Path) []string {
		texts := []string{}
		for _, path := range slices.Sorted(slices.Values(paths)) {
			texts = append(texts, path.Wire())
		}
		return texts
	}
	return &protocol.Restored{
		Restored: wire(restored), Deleted: wire(deleted), Conflicts: wire(p.Conflicts), Uncertain: wire(p.Uncertain),
		Kept: wire(copies), Notes: p.Notes, Partial: p.Partial, UndoID: p.WayBack,
	}
}
