package sessions

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"tau/internal/settings"
	"tau/internal/sys/fsutil"
	"tau/jsonl"
	"tau/jsonl/session"
	"tau/loop"
)

// An inbox keeps the messages that wait for a session, in a JSON Lines file beside
// it. Any process can add one, and the tau that holds the session takes them between
// turns. So a run can be steered from outside, and its queues survive SIGKILL.
// [inboxFile] describes the format.

// The limits on what waits for one session.
const (
	MaxInboxMessages = 1000
	MaxInboxBytes    = 20 << 20 // room for the largest command; each queue_update repeats all that waits
)

// ErrInboxFull refuses a message that would pass a limit.
var ErrInboxFull = fmt.Errorf("too much is waiting already: the limit is %d messages and %d MiB", MaxInboxMessages, MaxInboxBytes>>20)

// A Queue is where a message waits during a run. The values are the protocol's names.
type Queue string

// The queues.
const (
	Steer    Queue = "steer"    // opens the next turn
	FollowUp Queue = "followUp" // waits until the model is done
)

// An InboxItem is a message that waits. It is also the form of each line of an inbox.
type InboxItem struct {
	ID      string        `json:"id"` // "" if it is only in memory
	Queue   Queue         `json:"queue,omitempty"`
	Own     bool          `json:"own,omitempty"` // a client queued it with the tau that holds the session
	Message *loop.Message `json:"message,omitempty"`

	After *string `json:"after,omitempty"` // the entry that it was about to be saved after
	Done  bool    `json:"done,omitempty"`
}

// Size returns about how many bytes the item's message takes.
func (item *InboxItem) Size() int {
	size := len(item.Message.Details)
	for _, block := range item.Message.Content {
		size += len(block.Text) + len(block.Data)
	}
	return size
}

// line returns the item as an inbox stores it, without the newline.
func (item InboxItem) line() []byte {
	line, _ := json.Marshal(item) // a message always encodes
	return line
}

const originPrefix = "inbox:"

// Origin returns the origin that marks a saved message as this item.
func (item *InboxItem) Origin() string { return originPrefix + item.ID }

// StartsRun reports whether an entry is a prompt. A message from the inbox is part of the run that took it.
func StartsRun(e *session.Entry) bool {
	return e.Message != nil && e.Message.Role == loop.RoleUser && !strings.HasPrefix(e.Origin, originPrefix)
}

// InboxPath returns the inbox of the session in a file. Its name does not end in
// .jsonl, so listings ignore it.
func InboxPath(session string) string {
	// Resolving costs a call for each folder on the way, and only a link to the file itself moves its inbox.
	if info, err := os.Lstat(session); err == nil && info.Mode().IsRegular() {
		return session + ".inbox"
	}
	if real, err := filepath.EvalSymlinks(session); err == nil {
		session = real
	}
	return session + ".inbox"
}

// Send adds a message to the inbox of the session in a file.
func Send(session string, message *loop.Message, followUp bool) error {
	f, err := openInboxFile(InboxPath(session), true)
	if err != nil {
		return err
	}
	defer f.Close()
	waiting, err := readInbox(f, func(int, error) {})
	if err != nil {
		return err
	}
	item := InboxItem{ID: rand.Text(), Queue: Steer, Message: message}
	if followUp {
		item.Queue = FollowUp
	}
	line := item.line()
	size := len(line)
	for _, earlier := range waiting {
		size += earlier.Size()
	}
	if len(waiting) >= MaxInboxMessages || size > MaxInboxBytes {
		return fmt.Errorf("%s: %w", f.Name(), ErrInboxFull)
	}
	if err := f.append(line); err != nil {
		return err
	}
	fsutil.Unlock(f.File) // so that others need not wait for the disk
	return f.Sync()
}

// Pending counts the messages that wait for the session in a file.
func Pending(session string) (int, error) {
	f, err := openInboxFile(InboxPath(session), false)
	if err != nil {
		return 0, settings.Optional(err)
	}
	defer f.Close()
	waiting, err := readInbox(f, func(int, error) {})
	return len(waiting), err
}

// An Inbox is the view of an inbox from the tau that holds the session. A failure to keep the file
// does not stop a run, so it is only a warning. An Inbox is not safe for concurrent use.
type Inbox struct {
	path string // "" for a session in memory
	warn func(string)

	seen    fs.FileInfo     // the file as it was when all its items were known, or nil
	waiting map[string]bool // the ids of the items that were returned or added, and are not done
}

// OpenInbox returns the inbox of the session in a file, or one that keeps nothing if session is "".
// It does not touch the disk yet. warn may be told the same thing many times.
func OpenInbox(session string, warn func(string)) *Inbox {
	if session == "" {
		return &Inbox{}
	}
	return &Inbox{path: InboxPath(session), warn: warn, waiting: map[string]bool{}}
}

// New returns the items that no earlier call has returned. If there are none, it costs one stat.
func (b *Inbox) New() []*InboxItem {
	info, err := os.Lstat(b.path)
	if err != nil || b.hasSeen(info) {
		return nil
	}
	var items []*InboxItem
	f, err := openInboxFile(b.path, false)
	if err == nil {
		defer f.Close()
		items, err = readInbox(f, func(line int, why error) {
			b.warn(fmt.Sprintf("%s:%d: the line is left out: %v", b.path, line, why))
		})
	}
	if err != nil {
		b.warn("the inbox is passed over: " + err.Error())
		return nil
	}
	items = slices.DeleteFunc(items, func(item *InboxItem) bool { return b.waiting[item.ID] })
	for _, item := range items {
		b.waiting[item.ID] = true
	}
	b.markSeen(f)
	return items
}

// Add keeps a message that a client has queued, and gives it an id.
func (b *Inbox) Add(item *InboxItem) {
	if b.path == "" {
		return
	}
	item.ID = rand.Text()
	b.waiting[item.ID] = true
	if !b.append(*item) {
		delete(b.waiting, item.ID)
	}
}

// Saving notes that an item is about to be saved after an entry.
func (b *Inbox) Saving(item *InboxItem, after string) {
	if b.waiting[item.ID] {
		b.append(InboxItem{ID: item.ID, After: &after})
	}
}

// Done removes an item, because it was saved or withdrawn.
func (b *Inbox) Done(item *InboxItem) {
	if !b.waiting[item.ID] {
		return
	}
	delete(b.waiting, item.ID)
	if !b.append(InboxItem{ID: item.ID, Done: true}) {
		b.waiting[item.ID] = true // so that New does not return it again
	}
}

func (b *Inbox) append(item InboxItem) (ok bool) {
	f, err := openInboxFile(b.path, true)
	if err == nil {
		defer f.Close()
		err = f.append(item.line())
	}
	if err != nil {
		b.warn("the queue would not survive a crash: " + err.Error())
	} else if f.opened.Size() == 0 || b.hasSeen(f.opened) {
		b.markSeen(f)
	}
	return err == nil
}

// markSeen notes that every item in f is known, and removes the file if nothing waits.
func (b *Inbox) markSeen(f inboxFile) {
	b.seen = nil
	if len(b.waiting) == 0 && os.Remove(b.path) == nil {
		return
	}
	b.seen, _ = f.Stat() // without it, the file is only read again
}

func (b *Inbox) hasSeen(now fs.FileInfo) bool {
	return b.seen != nil && os.SameFile(b.seen, now) && b.seen.Size() == now.Size() && b.seen.ModTime().Equal(now.ModTime())
}

// An inboxFile is an inbox that is open and locked.
//
// The file is only appended to, and is removed once nothing waits. A message has
// up to three lines:
//
//	{"id":"a1","queue":"steer","message":{...}}   it waits
//	{"id":"a1","after":"ENTRY"}                   it is about to be saved after that entry
//	{"id":"a1","done":true}                       it was saved, or withdrawn
//
// If tau is killed after the second line, the session shows whether the message was saved.
type inboxFile struct {
	*os.File
	opened fs.FileInfo // as it was when the lock was taken
}

// openInboxFile waits for the lock on the inbox at path.
func openInboxFile(path string, create bool) (inboxFile, error) {
	// O_NONBLOCK, because a named pipe in its place must not hang us.
	flags := os.O_RDWR | os.O_APPEND | syscall.O_NOFOLLOW | syscall.O_NONBLOCK
	for {
		opened, err := os.OpenFile(path, flags, 0)
		if create && errors.Is(err, fs.ErrNotExist) {
			opened, err = createInboxFile(path, flags)
		}
		if errors.Is(err, fs.ErrExist) {
			continue // another sender made it first
		}
		if err != nil {
			return inboxFile{}, err
		}
		info, err := lockInbox(opened)
		if info != nil {
			return inboxFile{opened, info}, nil
		}
		opened.Close()
		if err != nil {
			return inboxFile{}, fmt.Errorf("%s: %w", path, err)
		}
	}
}

func statSession(path string) (fs.FileInfo, error) {
	return os.Stat(strings.TrimSuffix(path, ".inbox"))
}

func ownerOf(info fs.FileInfo) (user, group int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}

// createInboxFile makes an inbox with the owner and permissions of its session.
func createInboxFile(path string, flags int) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	created, err := os.OpenFile(path, flags|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	session, err := statSession(path)
	if err != nil { // a new session gets its file with its first message
		return created, nil
	}
	if created.Chown(ownerOf(session)) == nil { // if not, it stays private
		created.Chmod(session.Mode().Perm() | 0o600)
	}
	return created, nil
}

// lockInbox takes the lock, and describes the file as it is then. It returns nil if the file
// was removed during the wait.
func lockInbox(file *os.File) (fs.FileInfo, error) {
	info, err := file.Stat()
	if err == nil {
		err = checkTrust(file.Name(), info)
	}
	if err == nil {
		err = fsutil.Lock(file, fsutil.Exclusive)
	}
	if now, _ := os.Lstat(file.Name()); err == nil && os.SameFile(info, now) {
		return now, nil
	}
	return nil, err
}

// checkTrust refuses an inbox that is writable by someone who cannot write the
// session, because the model takes its messages as the user's own.
func checkTrust(path string, info fs.FileInfo) error {
	if !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	sessionOwner := os.Geteuid()
	var sessionMode fs.FileMode
	if session, err := statSession(path); err == nil {
		sessionOwner, _ = ownerOf(session)
		sessionMode = session.Mode()
	}
	const byAnyone = 0o002
	owner, _ := ownerOf(info)
	if owner != sessionOwner && owner != os.Geteuid() && owner != 0 && sessionMode&byAnyone == 0 {
		return errors.New("it belongs to another user than the session does")
	}
	if info.Mode()&byAnyone > sessionMode&byAnyone {
		return errors.New("anyone can write to it; chmod it as the session")
	}
	return nil
}

// append adds a line, whole or not at all. It may be called once for each time that the file is opened.
func (f inboxFile) append(line []byte) error {
	if err := fsutil.AppendLine(f.File, line); err != nil {
		return cmp.Or(f.Truncate(f.opened.Size()), err)
	}
	return nil
}

func decodeInboxLine(data []byte) (line InboxItem, err error) {
	switch {
	case json.Unmarshal(data, &line) != nil:
		err = errors.New("it is not a message in JSON")
	case line.ID == "":
		err = errors.New(`it has no "id"`)
	case line.After != nil || line.Done:
	case line.Queue != Steer && line.Queue != FollowUp:
		err = errors.New(`its "queue" is neither "steer" nor "followUp"`)
	case line.Message == nil || len(line.Message.Content) == 0:
		err = errors.New(`it has no "message" with "content"`)
	case line.Message.Role != loop.RoleUser && !(line.Own && line.Message.Role == loop.RoleCustom):
		err = errors.New(`its "message" is not the user's`)
	}
	return line, err
}

// readInbox returns the items that wait, oldest first. It tells damaged of each line that it leaves out.
func readInbox(from io.Reader, damaged func(line int, why error)) (items []*InboxItem, err error) {
	byID := map[string]*InboxItem{}
	lines := jsonl.NewReader(from, MaxInboxBytes)
	for {
		data, err := lines.Next()
		var line InboxItem
		switch err {
		case nil:
			line, err = decodeInboxLine(data)
		case io.EOF:
			return slices.DeleteFunc(items, func(item *InboxItem) bool { return item.Message == nil }), nil
		case jsonl.ErrTooLong:
		default:
			return nil, err
		}
		switch item := byID[line.ID]; {
		case err != nil:
			damaged(lines.Line(), err)
		case item == nil && line.After == nil && !line.Done:
			byID[line.ID] = &line
			items = append(items, &line)
		case item != nil && line.Done:
			item.Message = nil
		case item != nil && line.After != nil:
			item.After = line.After
		}
	}
}
