package track

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"sync"

	"tau/internal/changes"
)

// An Op is what a [Request] asks for.
type Op string

const (
	// Scan finds every file that differs from the base, and those in Paths. It returns no Data.
	// Without a Base, it takes the commit that is checked out.
	Scan Op = "scan"
	// Look reads the file that Tool would write for Arguments. It runs no git after a Scan.
	Look Op = "look"
	// Read reads as many of Paths, from the first, as fit in a reply. It runs git only for WithBase.
	Read Op = "read"
	// Search finds which of Secrets are in the base's files.
	Search Op = "search"
	// Status finds what HEAD points to, the commit at the tip of Branch, the staged files and the base.
	Status Op = "status"
	// Write carries out Puts, in order.
	Write Op = "write"
)

// maxMessageBytes is about the most file content that one request or reply holds.
const maxMessageBytes = 16 << 20

// A Request is one job for a [Disk].
type Request struct {
	Op    Op             `json:"op"`
	Base  *changes.Base  `json:"base,omitempty"`
	Paths []changes.Path `json:"paths,omitempty"`

	// For a scan.
	Folders       []changes.Path `json:"folders,omitempty"`       // whose files are not tracked
	Fingerprints  []uint64       `json:"fingerprints,omitempty"`  // of the ignored files, for a process's first scan
	Own           []FileID       `json:"own,omitempty"`           // tau's own files
	RemoveScratch bool           `json:"removeScratch,omitempty"` // remove the scratch files that a killed write left

	// For a look.
	Tool      string `json:"tool,omitempty"`
	Arguments []byte `json:"arguments,omitempty"`

	WithBase bool         `json:"withBase,omitempty"` // for a read: also read the base's versions
	Secrets  []string     `json:"secrets,omitempty"`  // for a search
	Branch   changes.Path `json:"branch,omitempty"`   // for a status

	// For a write.
	Puts        []Put                `json:"puts,omitempty"`
	FolderPerms []changes.FolderPerm `json:"folderPerms,omitempty"`
	Reserved    []changes.Path       `json:"reserved,omitempty"` // the restore also changes these, so no copy may take their place
}

// A Reply answers a [Request].
type Reply struct {
	Files []Found      `json:"files,omitempty"`
	Head  changes.Head `json:"head,omitzero"`

	// What a scan found beside the files. Its Fingerprints are the whole set, and its Base is
	// set if the request had none. A status sets only its Base.
	Seen    changes.Record `json:"seen,omitzero"`
	Secrets []string       `json:"secrets,omitempty"` // those in the ignored files that have changed; from a search, those in the base

	BranchTip string         `json:"branchTip,omitempty"` // from a status
	Staged    []changes.Path `json:"staged,omitempty"`    // from a status
	Outside   changes.Path   `json:"outside,omitempty"`   // from a look: the absolute path, if it is outside the project
	Copies    []changes.Path `json:"copies,omitempty"`    // from a write: where it has kept what was in its way
}

// Found is a file as it is on disk.
type Found struct {
	Path    changes.Path    `json:"path"`
	Version changes.Version `json:"version,omitzero"`
	Size    int64           `json:"size,omitempty"`
	Perm    fs.FileMode     `json:"perm,omitempty"`
	Data    []byte          `json:"data,omitempty"` // absent if it is too large or cannot be read

	InBase   changes.Version `json:"inBase,omitzero"`
	BaseSize int64           `json:"baseSize,omitempty"` // from a read with the base, if that is too large to read
	BaseData []byte          `json:"baseData,omitempty"` // from a read with the base

	// From a scan or a look.
	FileID      FileID      `json:"fileId,omitzero"`
	OldPerm     fs.FileMode `json:"oldPerm,omitempty"`     // before its latest change, if that is known
	Filtered    bool        `json:"filtered,omitempty"`    // git runs a filter on it, so its blob may hold other bytes
	FromIgnored bool        `json:"fromIgnored,omitempty"` // it was moved or copied here from a file that git ignored

	// From a look.
	Ignored  bool `json:"ignored,omitempty"`  // git ignores it, or used to
	Unlisted bool `json:"unlisted,omitempty"` // scans do not cover it, so its past is unknown

	// From a read: the files that would have to go before one can be put here.
	InTheWay []changes.Path `json:"inTheWay,omitempty"`
}

// A Put gives a path a version, or removes its file if the version is zero.
type Put struct {
	Path     changes.Path    `json:"path"`
	Version  changes.Version `json:"version,omitzero"`
	Data     []byte          `json:"data,omitempty"`
	FromBase bool            `json:"fromBase,omitempty"` // the content is the base's, not Data
	Perm     fs.FileMode     `json:"perm,omitempty"`     // if set, the file gets no other permissions
	Keep     bool            `json:"keep,omitempty"`     // move whatever is in the way to a copy
}

// A Disk answers requests where the files are. Its replies are not trusted.
type Disk func(context.Context, *Request) (*Reply, error)

// Local returns the disk of a directory in this process. It serves a restore, and no scan or look.
func Local(dir string) Disk {
	s := new(server)
	return func(ctx context.Context, request *Request) (*Reply, error) { return s.answer(ctx, dir, request) }
}

// Method names a [Request] among those that are served beside the tools.
const Method = "changes"

// A Caller serves named requests where the tools run.
type Caller interface {
	Call(ctx context.Context, method string, params, result any) error
}

// Through returns the disk that a caller reaches.
func Through(c Caller) Disk {
	return func(ctx context.Context, request *Request) (*Reply, error) {
		reply := new(Reply)
		err := c.Call(ctx, Method, request, reply)
		return reply, err
	}
}

// Handler returns the server of [Method]. target returns the absolute path that a call will
// write, and jobsAlive reports whether any background job of the agent's is running.
func Handler(
	target func(cwd, tool string, arguments []byte) string,
	jobsAlive func() bool,
) func(context.Context, string, json.RawMessage) (any, error) {
	s := &server{target: target, jobsAlive: jobsAlive}
	return func(ctx context.Context, cwd string, params json.RawMessage) (any, error) {
		var request Request
		if err := json.Unmarshal(params, &request); err != nil {
			return nil, err
		}
		return s.answer(ctx, cwd, &request)
	}
}

// A server answers requests one at a time.
type server struct {
	target    func(cwd, tool string, arguments []byte) string
	jobsAlive func() bool

	mu      sync.Mutex
	cwd     string   // of the latest request
	project *project // for its base
}

func (s *server) answer(ctx context.Context, cwd string, request *Request) (*Reply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := changes.CheckPaths(request.Paths...); err != nil {
		return nil, err
	}
	isSameDir := s.project != nil && cwd == s.cwd
	if !isSameDir || !reflect.DeepEqual(request.Base, s.project.base) {
		p, err := openProject(ctx, cwd, request.Base)
		if err != nil {
			return nil, err
		}
		if isSameDir && p.root == s.project.root {
			p.cache = s.project.cache
		}
		s.cwd = cwd
		s.project = p
	}
	switch p := s.project; request.Op {
	case Scan:
		// Ask about jobs first: if the last one has ended by now, this scan sees all that it did.
		return p.scan(ctx, request, s.jobsAlive())
	case Look:
		return p.look(ctx, s.target(cwd, request.Tool, request.Arguments), request.Folders)
	case Read:
		return p.read(ctx, request.Paths, request.WithBase)
	case Search:
		return p.search(ctx, request.Secrets)
	case Status:
		return p.status(ctx, request.Branch), nil
	case Write:
		return p.write(ctx, request)
	}
	return nil, fmt.Errorf("unknown request %.40q", request.Op)
}

const maxFilesPerRead = 200

// read calls visit with each file in turn, and has only a few of them in memory at a time.
func (d Disk) read(ctx context.Context, base *changes.Base, paths []changes.Path, withBase bool, visit func(Found)) error {
	for len(paths) > 0 {
		asked := paths[:min(len(paths), maxFilesPerRead)]
		reply, err := d(ctx, &Request{Op: Read, Base: base, Paths: asked, WithBase: withBase})
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		if len(reply.Files) == 0 || len(reply.Files) > len(asked) {
			return errors.New("the files could not be read")
		}
		for i, f := range reply.Files {
			f.Path = asked[i]
			visit(f)
		}
		paths = paths[len(reply.Files):]
	}
	return nil
}

// hasContent reports whether f's data is truly that of its version.
func (f Found) hasContent() bool { return f.Version.Holds(f.Data) }
