package sessions

import (
	"cmp"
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

	"tau/internal/sys/fsutil"
	"tau/jsonl"
	"tau/loop"
)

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
func (f inboxFile) append(line InboxItem) error {
	data, _ := json.Marshal(line) // a message always encodes
	if err := AppendLine(f.File, f.opened.Size(), data); err != nil {
		return cmp.Or(f.Truncate(f.opened.Size()), err)
	}
	return nil
}

// AppendLine adds a line to a file of this size, in one write. If a killed writer has left part of
// a line there, it ends that one first, so that the damage does not spread.
func AppendLine(file *os.File, size int64, line []byte) error {
	last := []byte{'\n'}
	if size > 0 {
		_, _ = file.ReadAt(last, size-1) // the file may have been emptied since
	}
	if last[0] != '\n' {
		line = append([]byte{'\n'}, line...)
	}
	_, err := file.Write(append(line, '\n'))
	return err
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
