// Package changes reads a session's records of what happened to the project's
// files, and works out the agent's net change. tau-session diff, get_changes and the
// exported page call it. It needs only the session, never the disk or git; the
// subpackage track writes the records and restores files.
//
// The files at an entry are those of the branch's latest [Base], with the records
// since then applied. A change is stored as a patch or a delta, so a session grows
// with what changed and not with the size of the files.
//
// If a diff may lack anything that the agent did, [Diff.Partial] is set.
package changes

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
)

// MaxFileBytes is the size of the largest file that is kept.
const MaxFileBytes = 4 << 20

// An Author is who made a change.
type Author string

const (
	Agent Author = "agent"
	User  Author = "user"
)

// A Doubt is the reason why it is not known who made a change.
type Doubt string

const (
	AfterKill    Doubt = "kill"    // tau was killed, and the change was found when the session was resumed
	AfterFailure Doubt = "failure" // the previous look at the files failed
	DuringJob    Doubt = "job"     // one of the agent's background jobs was running
)

// A Record is the data of a tau.changes entry: what one look at the files found.
// If a tool result is saved, its change record was saved first.
type Record struct {
	By    Author  `json:"by"`
	Doubt Doubt   `json:"uncertain,omitempty"` // if set, By is the agent, but it may have been someone else
	Call  string  `json:"toolCallId,omitempty"`
	Base  *Base   `json:"base,omitempty"` // if set, earlier records no longer say what the files are
	Head  *Head   `json:"head,omitempty"` // set if HEAD has moved
	Files []*File `json:"files,omitempty"`

	// FolderPerms has the folders above Files whose permissions are not 0755.
	FolderPerms []FolderPerm `json:"folderPerms,omitempty"`

	// The files of a nested repository, or of a new folder with very many, are not tracked.
	Folders []Path `json:"folders,omitempty"` // such folders that have appeared
	Touched []Path `json:"touched,omitempty"` // those in which the agent changed something
	Removed []Path `json:"removed,omitempty"` // those that are gone

	Ignored   Path   `json:"ignored,omitempty"`   // the file that the call wrote, if git ignores it or it is outside the project
	Uncovered []Path `json:"uncovered,omitempty"` // some files that git ignored until this call; they stay private
	// Fingerprints let a later process recognise the files that git ignores, and say nothing
	// of their names or contents. Each is added to the set, or taken out if it is in it.
	Fingerprints []uint64 `json:"fingerprints,omitempty"`

	// These two put in doubt what later looks find, until a record for which [Record.endsDoubt] holds.
	Failure string `json:"failure,omitempty"` // why the files could not be looked at
	Jobs    bool   `json:"jobs,omitempty"`    // a background job is running
}

// IsEmpty reports whether r says nothing beyond who and which call it is about.
func (r *Record) IsEmpty() bool {
	return !r.isWorthShowing() && r.Head == nil && !r.Jobs && len(r.Removed)+len(r.Uncovered)+len(r.Fingerprints) == 0
}

// endsDoubt reports whether r says that the records are up to date with the files again.
func (r *Record) endsDoubt() bool {
	return r.By == Agent && r.Call == "" && r.Doubt == "" && r.Failure == "" && !r.Jobs
}

// A Head is what git's HEAD points to.
type Head struct {
	Commit string `json:"commit,omitempty"` // "" in a repository that has none yet
	Branch Path   `json:"branch,omitempty"` // such as refs/heads/main; "" if HEAD is detached
}

// A FolderPerm gives a folder's permission bits.
type FolderPerm struct {
	Path Path        `json:"path"`
	Perm fs.FileMode `json:"perm"`
}

// A Base is the commit that the records build on.
type Base struct {
	Commit string `json:"commit,omitempty"` // "" in a repository that has none yet
	Dir    Path   `json:"dir,omitempty"`    // the working directory, from the repository's root
	SHA256 bool   `json:"sha256,omitempty"` // the repository's hash, if not SHA-1
	NoGit  string `json:"noGit,omitempty"`  // why there is no repository; paths then start at the working directory

	// The files of the commit that git checked out with CRLF line ends. With
	// AllBut set, the list holds the other files instead.
	CRLF   []Path `json:"crlf,omitempty"`
	AllBut bool   `json:"allBut,omitempty"`
}

// A File is one file's change. With no patch, delta or data, its contents are in
// the base commit or in other records, or else Omitted says why they are not kept.
type File struct {
	Path Path    `json:"path"`
	Old  Version `json:"old,omitzero"`
	New  Version `json:"new,omitzero"`

	// A [Log] empties these four, and reads them from the session again when they are needed.
	Patch   string `json:"patch,omitempty"` // unified hunks, if both versions are UTF-8 text
	Delta   []byte `json:"delta,omitempty"` // see [diff.Delta]
	OldData []byte `json:"oldData,omitempty"`
	NewData []byte `json:"newData,omitempty"`

	Omitted string `json:"omitted,omitempty"`

	// The permission bits of each version, unless they are [Mode.UsualPerm].
	OldPerm fs.FileMode `json:"oldPerm,omitempty"`
	NewPerm fs.FileMode `json:"newPerm,omitempty"`
	Private bool        `json:"private,omitempty"` // an earlier release's word for an OldPerm of 0600 or 0700

	Ignored  bool `json:"ignored,omitempty"`  // git ignores it, so it is kept only for a restore and is never shown
	Filtered bool `json:"filtered,omitempty"` // git stores other bytes for it than those on disk

	unloaded *summary // nil while it holds its contents
}

// A Version is a file's mode and the git blob id of its bytes, as they are on
// disk. The zero value means that there is no file.
type Version struct {
	Mode Mode   `json:"mode"`
	ID   string `json:"id"`
}

// Exists reports whether there is a file.
func (v Version) Exists() bool { return v != Version{} }

// A Mode is a kind of file, as git writes it.
type Mode string

const (
	Regular    Mode = "100644"
	Executable Mode = "100755"
	Link       Mode = "120000"
)

// UsualPerm returns the permission bits that most files of this kind have.
func (m Mode) UsualPerm() fs.FileMode {
	if m == Executable {
		return 0o755
	}
	return 0o644
}

// Decode reads a record, and refuses one that tau could not have written.
func Decode(data []byte) (*Record, error) {
	r := new(Record)
	if err := json.Unmarshal(data, r); err != nil {
		return nil, err
	}
	return r, r.check()
}

// Encode returns a record as JSON, and refuses one that Decode would.
func (r *Record) Encode() ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := errors.Join(r.check(), encoder.Encode(r))
	return bytes.TrimSpace(out.Bytes()), err
}

func (r *Record) check() error {
	if r.By != Agent && r.By != User {
		return fmt.Errorf(`"by" is %.20q, not "agent" or "user"`, r.By)
	}
	if r.Base != nil {
		if err := r.Base.Check(); err != nil {
			return err
		}
	}
	if r.Head != nil && r.Head.Commit != "" && !isID(r.Head.Commit) {
		return fmt.Errorf("the head %.80q is no commit id", r.Head.Commit)
	}
	paths := slices.Concat(r.Folders, r.Touched, r.Removed)
	for _, f := range r.Files {
		if f == nil {
			return errors.New("a file is null")
		}
		paths = append(paths, f.Path)
		if err := errors.Join(f.Old.check(), f.New.check()); err != nil {
			return fmt.Errorf("%.200q: %w", f.Path, err)
		}
	}
	return CheckPaths(paths...)
}

// Check refuses a base that could be taken for an option of git, or that leaves the project.
func (b *Base) Check() error {
	if b.Commit != "" && !isID(b.Commit) {
		return fmt.Errorf("the base %.80q is no commit id", b.Commit)
	}
	if b.Dir == "" {
		return nil
	}
	return CheckPaths(b.Dir)
}

func (v Version) check() error {
	switch {
	case !v.Exists():
		return nil
	case v.Mode != Regular && v.Mode != Executable && v.Mode != Link:
		return fmt.Errorf("%.20q is no mode", v.Mode)
	case !isID(v.ID):
		return fmt.Errorf("%.80q is no blob id", v.ID)
	}
	return nil
}
