package client

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"tau/internal/protocol"
)

func TestSendingNeverBlocksAndKeepsOrder(t *testing.T) {
	commands, toServer := io.Pipe()
	c := New(toServer, strings.NewReader(""))
	var state protocol.State
	c.Call(protocol.GetState{}, func(r *protocol.Response) { state, _ = Data[protocol.State](r) })
	c.Send(protocol.Steer{Message: "<b>"})
	c.EndCommands()
	got, _ := io.ReadAll(commands)
	if want := `{"type":"get_state","id":"call-1"}` + "\n" + `{"type":"steer","message":"<b>"}` + "\n"; string(got) != want {
		t.Errorf("sent %s", got)
	}
	record, _ := Record(`{"type":"response","id":"call-1","success":true,"data":{"cwd":"/a"}}`).Decode()
	response := record.(*protocol.Response)
	if !c.Deliver(response) || state.Cwd != "/a" || c.Deliver(response) {
		t.Errorf("the response was not delivered exactly once: %+v", state)
	}
}

func TestACommandThatIsTooLongFailsAtOnce(t *testing.T) {
	var err error
	c := New(io.Discard, strings.NewReader(""))
	c.Call(protocol.Prompt{Message: strings.Repeat("x", protocol.MaxCommandSize)}, func(r *protocol.Response) {
		_, err = Data[protocol.Accepted](r)
	})
	if err == nil || err.Error() != ErrTooLong.Error() {
		t.Errorf("got %v", err)
	}
}

func TestRecordsAreWholeLinesHoweverTheyArrive(t *testing.T) {
	text := []byte("a\n" + strings.Repeat("b", 100_000) + "\n" + strings.Repeat("c\n", 30_000))
	for _, from := range []io.Reader{bytes.NewReader(text), iotest.OneByteReader(bytes.NewReader(text))} {
		var got []Record
		for batch := range New(io.Discard, from).Records() {
			got = append(got, batch...)
		}
		if !slices.EqualFunc(got, slices.Collect(bytes.Lines(text)), func(r Record, line []byte) bool { return bytes.Equal(r, line) }) {
			t.Errorf("got %d records that differ from the lines", len(got))
		}
	}
}
