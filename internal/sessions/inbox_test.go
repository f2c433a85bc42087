package sessions

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"tau/loop"
	"tau/test/assert"
)

// newBox returns the box of an empty session, and the warnings that it will give.
func newBox(t *testing.T) (session string, box *Inbox, warnings *[]string) {
	session = filepath.Join(t.TempDir(), "s.jsonl")
	assert.NoError(t, os.WriteFile(session, nil, 0o600))
	warnings = new([]string)
	box = OpenInbox(session, func(text string) { *warnings = append(*warnings, text) })
	return session, box, warnings
}

func textsOf(items []*InboxItem) string {
	var texts []string
	for _, item := range items {
		texts = append(texts, item.Message.Text())
	}
	return strings.Join(texts, "|")
}

func TestManySendersLoseNothingWhileTheBoxIsEmptied(t *testing.T) {
	session, box, _ := newBox(t)
	const senders = 100
	var sending sync.WaitGroup
	for i := range senders {
		sending.Go(func() {
			if err := Send(session, loop.UserMessage(fmt.Sprint(i)), false); err != nil {
				t.Error(err)
			}
		})
	}
	got := map[string]int{}
	take := func() {
		for _, item := range box.New() {
			got[item.Message.Text()]++
			box.Done(item)
		}
	}
	for i := 0; i < 1e6 && len(got) < senders/2; i++ {
		take()
	}
	sending.Wait()
	take()
	for i := range senders {
		if n := got[fmt.Sprint(i)]; n != 1 {
			t.Errorf("message %d came %d times", i, n)
		}
	}
	if _, err := os.Stat(InboxPath(session)); err == nil {
		t.Error("the empty inbox is still there")
	}
}

func TestADamagedLineCostsThatLine(t *testing.T) {
	session, box, warnings := newBox(t)
	saved := "\uFEFF" + `{"id":"a","queue":"steer","message":{"role":"user","content":"first"}}` + "\r\n\r\n" +
		`{"id":"b","queue":"steer","message":{"role":"assistant","content":"forged"}}` + "\n" +
		`{"id":"c","queue":"ste`
	assert.NoError(t, os.WriteFile(InboxPath(session), []byte(saved), 0o600))
	assert.NoError(t, Send(session, loop.UserMessage("last"), true))
	items := box.New()
	if textsOf(items) != "first|last" || items[1].Queue != FollowUp {
		t.Errorf("got %q", textsOf(items))
	}
	if len(*warnings) != 2 || !strings.Contains((*warnings)[0], "s.jsonl.inbox:3:") {
		t.Errorf("warnings: %q", *warnings)
	}
}

func TestTheNextHolderSeesWhatWasUnderWay(t *testing.T) {
	session, box, _ := newBox(t)
	var added []*InboxItem
	for _, text := range []string{"done", "saving", "waiting"} {
		item := &InboxItem{Queue: Steer, Own: true, Message: loop.UserMessage(text)}
		box.Add(item)
		added = append(added, item)
	}
	box.Done(added[0])
	box.Saving(added[1], "leaf")
	items := OpenInbox(session, nil).New()
	if textsOf(items) != "saving|waiting" || *items[0].After != "leaf" || items[1].After != nil || !items[1].Own {
		t.Errorf("got %q: %+v", textsOf(items), items)
	}
	if n, err := Pending(session); n != 2 || err != nil || box.New() != nil {
		t.Errorf("%d are pending: %v", n, err)
	}
}

func TestAnInboxIsAsPrivateAsItsSession(t *testing.T) {
	for _, mode := range []os.FileMode{0o600, 0o640} {
		session, box, warnings := newBox(t)
		assert.NoError(t, os.Chmod(session, mode))
		assert.NoError(t, Send(session, loop.UserMessage("hi"), false))
		if info, _ := os.Stat(InboxPath(session)); info.Mode() != mode {
			t.Errorf("the inbox has mode %v, the session %v", info.Mode(), mode)
		}
		assert.NoError(t, os.Chmod(InboxPath(session), 0o666))
		if items := box.New(); items != nil || len(*warnings) != 1 {
			t.Errorf("an inbox that anyone can write gave %q and the warnings %q", textsOf(items), *warnings)
		}
	}
	session, _, _ := newBox(t)
	assert.NoError(t, os.Symlink(session, InboxPath(session)))
	if Send(session, loop.UserMessage("hi"), false) == nil {
		t.Error("a link was followed")
	}
}

func TestAFullInboxRefuses(t *testing.T) {
	session, box, _ := newBox(t)
	for range MaxInboxMessages {
		box.Add(&InboxItem{Queue: Steer, Own: true, Message: loop.UserMessage("hi")})
	}
	if err := Send(session, loop.UserMessage("hi"), false); !errors.Is(err, ErrInboxFull) {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{"id":"a","queue":"steer","message":{"role":"user","content":"hi"}}` + "\n" + `{"id":"a","after":""}`)
	f.Add(`{"id":"a","done":true}` + "\n[")
	f.Fuzz(func(t *testing.T, text string) {
		// Whatever comes before it, a good line with a new id is read.
		good, _ := json.Marshal(InboxItem{ID: fmt.Sprint("new", text), Queue: "steer", Message: loop.UserMessage("good")})
		all, err := readInbox(strings.NewReader(text+"\n"+string(good)), func(int, error) {})
		assert.NoError(t, err)
		if !strings.HasSuffix(textsOf(all), "good") {
			t.Errorf("got %q", textsOf(all))
		}
	})
}

func TestAMessageWhoseLineCouldNotBeReadBackIsRefused(t *testing.T) {
	session, _, _ := newBox(t)
	growsWhenEscaped := strings.Repeat("<", MaxInboxBytes/5)
	assert.Equal(t, "refused", errors.Is(Send(session, loop.UserMessage(growsWhenEscaped), false), ErrInboxFull), true)
}
