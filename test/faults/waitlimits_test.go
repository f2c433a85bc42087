package faults

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"tau/test/assert"
	"tau/test/tautest"
)

// This file goes past the limits that only cause a wait, and checks that nothing is lost.

// A client sends commands and reads nothing, until tau takes no more. Then it gets every response.
func TestLimitOfUnhandledCommands(t *testing.T) {
	t.Parallel()
	slow(t)
	cmd := cappedCommand(t, tautest.NewSandbox(t, agreeable(t)), "--mode", "rpc")
	stdin, commands, err := os.Pipe()
	assert.NoError(t, err)
	cmd.Stdin = stdin
	stdout, err := cmd.StdoutPipe()
	assert.NoError(t, err)
	assert.NoError(t, cmd.Start())
	stdin.Close()

	const count = 1024
	input := bytes.Repeat([]byte(object("type", "get_state", "id", fill(64*KiB))+"\n"), count)
	taken := 0
	for n := -1; n != 0 || taken < 16*MiB; taken += n {
		commands.SetWriteDeadline(time.Now().Add(time.Second))
		n, err = commands.Write(input[taken:])
		if !os.IsTimeout(err) {
			t.Fatalf("tau took %d bytes and did not wait: %v", taken+n, err)
		}
	}
	if taken > 18*MiB {
		t.Errorf("tau took %d bytes before it waited", taken)
	}

	commands.SetWriteDeadline(time.Time{})
	go func() {
		commands.Write(input[taken:]) // a failure shows in the count of responses
		commands.Close()
	}()
	output, err := io.ReadAll(stdout)
	assert.NoError(t, err)
	assert.NoError(t, cmd.Wait())
	assert.Equal(t, "responses", bytes.Count(output, []byte(`"success":true`)), count)
}

// The first reply makes far more than 256 KiB of events. Until the client reads them, the run gets no further.
func TestLimitOfUnreadEvents(t *testing.T) {
	t.Parallel()
	slow(t)
	first := tautest.Use("bash", `{"command":"true"}`)
	first.Text = slices.Repeat([]string{fill(KiB)}, 256)
	model := tautest.Script(t, first, tautest.Say("Fine."))
	box := tautest.NewSandbox(t, model)
	box.Settings(`"compaction":{"enabled":false}`)
	cmd := cappedCommand(t, box, "--mode", "rpc")
	cmd.Stdin = strings.NewReader(object("type", "prompt", "message", "Go") + "\n")
	stdout, err := cmd.StdoutPipe()
	assert.NoError(t, err)
	assert.NoError(t, cmd.Start())
	assert.Eventually(t, "the first request", func() bool { return len(model.Requests()) > 0 })
	time.Sleep(2 * time.Second)
	assert.Equal(t, "requests while the client does not read", len(model.Requests()), 1)

	output, err := io.ReadAll(stdout)
	assert.NoError(t, err)
	assert.NoError(t, cmd.Wait())
	text := strings.Join(tautest.ParseRecords(t, string(output)).Texts("assistantMessageEvent.delta"), "")
	assert.Contains(t, text, fill(256*KiB), "Fine.")
}

func TestLimitOfCallsAtOnce(t *testing.T) {
	t.Parallel()
	box := tautest.NewSandbox(t, tautest.Script(t, readEach(40), tautest.Say("Fine.")))
	records := capped(t, box).Prompt("Go")
	running, most := 0, 0
	for _, r := range records {
		switch r.Type() {
		case "tool_execution_start":
			running++
		case "tool_execution_end":
			running--
		}
		most = max(most, running)
	}
	assert.Equal(t, "calls at once", most, 16)
	assert.Equal(t, "results", len(records.Of("tool_execution_end")), 40)
}
