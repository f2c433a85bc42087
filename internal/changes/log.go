package changes

import (
	"cmp"
	"fmt"
	"slices"

	"tau/internal/sessions"
	"tau/internal/text/rawentry"
	"tau/internal/text/rawjson"
	"tau/jsonl/session"
	"tau/loop"
)

// A Log is a session's change records, in their places in its tree. The patches
// and contents stay in the session file until they are needed.
type Log struct {
	session *session.Session
	guard   Guard
	nodes   map[string]*node
	records []*node // those with a readable record, parents first
	damage  error   // why some record cannot be read

	loaded      map[string][]*File // by entry id: the files of the records that were last read again, with their contents
	loadedBytes int
}

// A Guard calls a function while it is safe to read a session.
type Guard = func(func(*session.Session) error) error

// A node is what tracking needs to know of an entry.
type node struct {
	id       string
	parent   *node
	hasChild bool
	role     loop.Role
	record   *Record
	damage   error // why its record cannot be read
	hasLater bool  // a later call of the same turn has a record too

	wrote     bool // it is the result of an edit or a write that worked
	ran       bool // it is the result of another tool that can change files, and the call was not refused
	untracked bool // files may have changed here with no record of it

	status
}

// status is what holds on a branch, up to and including a node.
type status struct {
	base          *Base
	lastRecord    *node
	lastMessage   string // the id of the latest prompt or reply
	unanswered    int    // calls that can change files and have no result yet
	failure       string // why the last look at the files failed
	marksAllTools bool   // the tracker is one that marks the results of all tools, where an earlier release marked only commands
	jobs          bool   // the run has a background job
}

// Read reads the records of s. The log keeps s, and is not safe for concurrent use.
func Read(s *session.Session) *Log {
	return ReadLive(s, func(use func(*session.Session) error) error { return use(s) })
}

// ReadLive is [Read] for a session that is in use, and must be called inside guard, as must
// [Log.Update]. A [Store] then uses guard to load contents, so it must be used outside it.
func ReadLive(s *session.Session, guard Guard) *Log {
	l := &Log{session: s, guard: guard, nodes: map[string]*node{}}
	l.Update()
	return l
}

// Session returns the session that was read.
func (l *Log) Session() *session.Session { return l.session }

// Update reads the entries that have been added since the log was read.
func (l *Log) Update() {
	var line []byte
	for place := range l.session.Tree() {
		if l.nodes[place.ID] != nil {
			continue
		}
		n := &node{id: place.ID, parent: l.nodes[place.ParentID]}
		if n.parent != nil {
			n.parent.hasChild = true
			n.status = n.parent.status
		}
		line = l.session.AppendEntryJSON(line[:0], place.ID)
		n.read(line)
		l.nodes[n.id] = n
		l.damage = cmp.Or(l.damage, n.damage)
		if n.record != nil {
			l.Unload(n.record, n.id)
			l.records = append(l.records, n)
		}
	}
}

func (n *node) read(line []byte) {
	e := rawentry.Read(line)
	n.role = loop.Role(e.Role)
	customType := ""
	if session.Type(e.Type) == session.TypeCustom {
		customType = rawjson.StringAt(line, "customType")
	}
	switch {
	case session.Type(e.Type) == session.TypeBranchSummary, customType == sessions.TypeNavigate:
		n.endDoubt() // the user came here from another branch, so nothing was cut short
	case customType == sessions.TypeChanges:
		n.readRecord(rawjson.Get(line, "data"))
	case n.role == loop.RoleToolResult:
		n.readResult(&e, rawjson.Get(line, "message"))
	case n.role == loop.RoleUser, n.role == loop.RoleAssistant:
		n.untracked = n.unanswered > 0 // a killed run was resumed without tracking
		n.unanswered = countChangingCalls(&e)
		n.lastMessage = n.id
	}
}

func (n *node) readRecord(data []byte) {
	r, err := Decode(data)
	if err != nil {
		n.damage = fmt.Errorf("the changes in entry %.40q cannot be read: %w", n.id, err)
		return
	}
	n.record = r
	n.lastRecord = n
	n.marksAllTools = n.marksAllTools || r.Head != nil // that release recorded no HEAD
	if earlier := n.earlierInTurn(); earlier != nil && r.isWorthShowing() {
		earlier.hasLater = true
	}
	switch {
	case r.Base != nil:
		n.untracked = n.base != nil && n.failure != "" // no look made up for the failed one
		n.base = r.Base
		n.endDoubt()
	case r.Failure != "":
		n.failure = r.Failure
	case r.Jobs:
		n.failure = ""
		n.jobs = true
	case r.endsDoubt():
		if len(r.Files)+len(r.Folders) > 0 { // an earlier release wrote these without saying that they are uncertain
			r.Doubt = AfterKill
		}
		n.endDoubt()
	}
}

// endDoubt notes that whatever the next look finds is not the agent's.
func (s *status) endDoubt() {
	s.unanswered = 0
	s.failure = ""
	s.jobs = false
}

// branch returns the nodes from a root down to an entry.
func (l *Log) branch(id string) (nodes []*node) {
	for n := l.nodes[id]; n != nil; n = n.parent {
		nodes = append(nodes, n)
	}
	slices.Reverse(nodes)
	return nodes
}

// Fork returns the last entry that the branches of two entries share, or "" if there is none.
func (l *Log) Fork(a, b string) (id string) {
	first, second := l.branch(a), l.branch(b)
	for i := 0; i < min(len(first), len(second)) && first[i] == second[i]; i++ {
		id = first[i].id
	}
	return id
}

// Damage returns why a record cannot be read, or nil if they all can.
func (l *Log) Damage() error { return l.damage }

// Records returns the readable records of every branch.
func (l *Log) Records() []*Record { return recordsOf(l.records) }

// Branch returns the readable records from a root down to an entry.
func (l *Log) Branch(id string) []*Record { return recordsOf(l.branch(id)) }

func recordsOf(nodes []*node) (records []*Record) {
	for _, n := range nodes {
		if n.record != nil {
			records = append(records, n.record)
		}
	}
	return records
}

// A summary is what can be known of a File's contents without loading them.
type summary struct {
	hasPatch, hasDelta, hasOldData, hasNewData bool
	added, removed                             int // lines of the patch

	load func() *File // reads the contents from the session
}

func (f *File) summary() *summary {
	if f.unloaded != nil {
		return f.unloaded
	}
	added, removed := countChanges(f.Patch)
	return &summary{f.Patch != "", f.Delta != nil, f.OldData != nil, f.NewData != nil, added, removed, nil}
}

// load returns f with its contents.
func (f *File) load() *File {
	if f.unloaded == nil {
		return f
	}
	return f.unloaded.load()
}

// Unload drops the contents of a record that is saved in the entry with this id.
func (l *Log) Unload(r *Record, id string) {
	for i, f := range r.Files {
		f.unloaded = f.summary()
		f.unloaded.load = func() *File {
			if files := l.loadFiles(id); i < len(files) {
				return files[i]
			}
			return f // the session can no longer be read, so the check of a content against its id will fail
		}
		f.Patch = ""
		f.Delta = nil
		f.OldData = nil
		f.NewData = nil
	}
}

// loadFiles keeps the last few large records, because each is wanted once for each of its files.
func (l *Log) loadFiles(id string) []*File {
	const maxLoadedBytes = 48 << 20
	if l.loaded[id] != nil {
		return l.loaded[id]
	}
	var line []byte
	l.guard(func(*session.Session) error {
		line = l.session.AppendEntryJSON(nil, id)
		return nil
	})
	r, err := Decode(rawjson.Get(line, "data"))
	if err != nil {
		return nil
	}
	if l.loaded == nil || l.loadedBytes > maxLoadedBytes {
		l.loaded = map[string][]*File{}
		l.loadedBytes = 0
	}
	if len(r.Files) > 1 {
		l.loaded[id] = r.Files
		l.loadedBytes += len(line)
	}
	return r.Files
}
