package property

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tau/test/tautest"
)

// The model itself checks that every request is one that a provider would take.

func checkResponses(t *testing.T, commands []sent, records tautest.Records) {
	answered := map[string][]string{}
	for _, r := range records.Of("response") {
		answered[r.Text("id")] = append(answered[r.Text("id")], r.Text("command"))
		if r.Bool("success") == (r.Text("error") != "") {
			t.Errorf("a response must have either success or an error: %s", r)
		}
	}
	for _, c := range commands {
		if got := answered[c.id]; !slices.Equal(got, []string{c.command}) {
			t.Errorf("%s %s got the responses %q", c.command, c.id, got)
		}
	}
}

// within gives, for each kind of event that has a start and an end, the kinds
// that can be directly around it.
var within = map[string][]string{
	"agent":      {""},
	"turn":       {"agent"},
	"message":    {"turn", ""},
	"compaction": {"agent", ""},
}

// checkEvents checks that events come in nested pairs, and that each run settles once.
func checkEvents(t *testing.T, records tautest.Records) {
	var (
		open              = []string{""}
		tools             int
		running, retrying bool
	)
	for i, r := range records {
		event, inner, ok := r.Type(), open[len(open)-1], true
		kind, edge, _ := strings.Cut(event, "_")
		switch {
		case r.Text("data.disposition") == "started":
			ok, running = !running && inner == "", true
		case event == "agent_settled":
			ok, running = running && !retrying && inner == "" && r.Get("error") == nil, false
		case event == "auto_retry_start":
			ok, retrying = running && inner == "", true
		case event == "auto_retry_end":
			ok, retrying = retrying, false
		case event == "tool_execution_start":
			ok, tools = inner == "turn", tools+1
		case event == "tool_execution_end":
			ok, tools = tools > 0, tools-1
		case event == "tool_execution_update":
			ok = tools > 0
		case event == "message_update":
			ok = inner == "message"
		case event == "compaction_end" && inner == "":
			// As in Pi, a second overflow in a row is reported by an end with no start.
			ok = r.Text("reason") == "overflow" && r.Text("errorMessage") != ""
		case edge == "start":
			ok, open = slices.Contains(within[kind], inner), append(open, kind)
			running = running || kind == "agent" // what was queued during a summary starts a run
		case edge == "end":
			ok, open = inner == kind && (kind != "turn" || tools == 0), open[:len(open)-1]
		}
		if !ok {
			t.Fatalf("the last of these is out of place (inside %q, running %t):\n%s", inner, running, records[max(0, i-25):i+1])
		}
	}
	if running || len(open) > 1 {
		t.Errorf("at the end, running is %t and %q are open", running, open[1:])
	}
}

var marks = regexp.MustCompile(`mark-\d+\.`)

// quotesPrompts reports whether an entry is a summary. That of a compaction ends with the user's
// messages, and so does that of a branch which holds nothing but a compaction.
func quotesPrompts(entry tautest.Record) bool {
	return entry.Type() == "compaction" || entry.Type() == "branch_summary"
}

// checkMessages checks that an accepted message ends up in exactly one place,
// and a refused one in none. By now, what was still queued is a tau.unsent entry.
func checkMessages(t *testing.T, commands []sent, records tautest.Records, box *tautest.Sandbox) {
	places := map[string][]string{}
	note := func(text []byte, place string) {
		for _, mark := range marks.FindAllString(string(text), -1) {
			if !slices.Contains(places[mark], place) { // a fork copies entries, ids and all
				places[mark] = append(places[mark], place)
			}
		}
	}
	for _, path := range box.Sessions() {
		for _, entry := range tautest.ParseRecords(t, box.Read(path)) {
			if !quotesPrompts(entry) {
				note(entry, entry.Type()+" "+entry.Text("id"))
			}
		}
	}
	accepted := map[string]bool{}
	for _, r := range records.Of("response") {
		if accepted[r.Text("id")] = r.Bool("success"); r.Text("command") == "clear_queue" {
			note(r, "clear_queue "+r.Text("id"))
		}
	}
	runs := map[string]int{}
	for _, settled := range records.Of("agent_settled") {
		for _, id := range settled.List("promptIds").Texts("") {
			runs[id]++
		}
	}
	for _, c := range commands {
		got := places[c.mark]
		if c.mark == "" {
			continue
		}
		if len(got) != count(accepted[c.id]) {
			t.Errorf("%s %s: accepted is %t, and its message is in %q", c.command, c.id, accepted[c.id], got)
		} else if accepted[c.id] && c.command != "bash" && c.command != "send_message" {
			if runs[c.id] != count(strings.HasPrefix(got[0], "message ")) {
				t.Errorf("%s %s is in the promptIds of %d runs, and its message is in %q", c.command, c.id, runs[c.id], got)
			}
		}
	}
}

// checkSentFromOutside checks that each such message was delivered, was taken back
// by clear_queue, or still waits in an inbox: one of these, once.
func checkSentFromOutside(t *testing.T, marks []string, records tautest.Records, box *tautest.Sandbox) {
	places := map[string]string{} // by a name; a fork copies entries, ids and all
	for _, path := range box.Sessions() {
		for _, entry := range tautest.ParseRecords(t, box.Read(path)) {
			if !quotesPrompts(entry) {
				places["entry "+entry.Text("id")] = entry.String()
			}
		}
		waiting, _ := os.ReadFile(path + ".inbox")
		for _, line := range tautest.ParseRecords(t, string(waiting)) {
			places["inbox "+line.Text("id")] = line.String() // a later line about a message replaces it
		}
	}
	for _, r := range records.Of("response") {
		if r.Text("command") == "clear_queue" {
			places["clear_queue "+r.Text("id")] = r.String()
		}
	}
	for _, mark := range marks {
		var found []string
		for name, text := range places {
			if strings.Contains(text, mark) {
				found = append(found, name)
			}
		}
		if len(found) != 1 {
			t.Errorf("%s is in %q", mark, found)
		}
	}
}

func count(happened bool) int {
	if happened {
		return 1
	}
	return 0
}

// A description is what a client can learn of a session, by name.
type description map[string]tautest.Record

func describe(tau *tautest.Client) description {
	d, state := description{}, tau.Must("get_state")
	for _, field := range []string{"sessionFile", "sessionId", "sessionName", "model", "thinkingLevel", "messageCount"} {
		d[field] = state.Get(field)
	}
	for i, message := range tau.Must("get_messages").List("messages") {
		d[fmt.Sprint("message ", i)] = message
	}
	for i, entry := range tau.Must("get_entries").List("entries") {
		d[fmt.Sprint("entry ", i)] = entry
	}
	d["stats"] = tau.Must("get_session_stats")
	return d
}

func checkReopened(t *testing.T, before description, box *tautest.Sandbox, flags []string) {
	tau := box.RPC(append(flags, "--session", before["sessionFile"].Text(""))...)
	after := describe(tau)
	for name, want := range before {
		if !bytes.Equal(after[name], want) {
			t.Errorf("%s was\n%s\nand reopens as\n%s", name, want, after[name])
		}
	}
}

// checkFiles checks that no file is damaged and that every call has its result.
// A copy of a branch may end between the two, so they are counted over all files.
func checkFiles(t *testing.T, box *tautest.Sandbox) {
	result := box.Run("tau-session", append([]string{"check", "--json"}, box.Sessions()...)...)
	if result.Stderr != "" {
		t.Errorf("tau-session check: %s", result.Stderr)
	}
	for _, finding := range tautest.ParseRecords(t, result.Stdout) {
		if !strings.Contains(finding.Text("problem"), "unanswered") {
			t.Errorf("tau-session check: %s", finding)
		}
	}
	messages := map[string]tautest.Record{} // by entry id
	for _, path := range box.Sessions() {
		for _, entry := range tautest.ParseRecords(t, box.Read(path)).Of("message") {
			messages[entry.Text("id")] = entry.Get("message")
		}
	}
	var calls, results []string
	for _, message := range messages {
		if message.Text("role") == "toolResult" {
			results = append(results, message.Text("toolCallId"))
		} else if stop := message.Text("stopReason"); stop != "error" && stop != "aborted" {
			calls = append(calls, message.List("content").Of("toolCall").Texts("id")...)
		}
	}
	slices.Sort(calls)
	if slices.Sort(results); !slices.Equal(calls, results) {
		t.Errorf("the calls %q have the results %q", calls, results)
	}
}
