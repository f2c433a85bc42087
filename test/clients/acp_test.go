//go:build external

package clients

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"tau/test/tautest"
)

// An editor speaks the Agent Client Protocol to pi-acp.
type editor struct {
	*tautest.Client
	t        *testing.T
	requests int
}

// acpSandbox has tau on PATH as pi, and its configuration where Pi keeps it.
func acpSandbox(t *testing.T, model *tautest.Model) *tautest.Sandbox {
	box := sandbox(t, model, "pi")
	if err := os.Rename(box.Home+"/.tau", box.Home+"/.pi"); err != nil {
		t.Fatal(err)
	}
	box.AgentDir = box.Home + "/.pi/agent"
	box.Settings(`"quietStartup":true`)
	box.Env = append(box.Env, "npm_config_offline=true") // pi-acp asks npm for a newer Pi
	return box
}

func openEditor(t *testing.T, box *tautest.Sandbox) *editor {
	e := &editor{Client: tautest.Start(t, box.Command("pi-acp")), t: t}
	e.call("initialize", `{"protocolVersion":1,"clientCapabilities":{}}`)
	return e
}

// post sends a request, and returns a function that waits for its result and
// for the session updates that came before it.
func (e *editor) post(method, params string, args ...any) func() (tautest.Record, tautest.Records) {
	e.requests++
	id, start := e.requests, len(e.Records())
	e.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id, method, fmt.Sprintf(params, args...)))
	return func() (tautest.Record, tautest.Records) {
		response, end := e.Find(start, method, func(r tautest.Record) bool { return r.Int("id") == id && r.Get("method") == nil })
		if response.Get("error") != nil {
			e.t.Fatalf("%s: %s", method, response)
		}
		var updates tautest.Records
		for _, record := range e.Records()[start:end] {
			updates = append(updates, record.Get("params.update"))
		}
		return response.Get("result"), updates
	}
}

func (e *editor) call(method, params string, args ...any) (result tautest.Record, updates tautest.Records) {
	return e.post(method, params, args...)()
}

func (e *editor) newSession(box *tautest.Sandbox) (id string) {
	result, _ := e.call("session/new", `{"cwd":%q,"mcpServers":[]}`, box.Project)
	return result.Text("sessionId")
}

const promptParams = `{"sessionId":%q,"prompt":[{"type":"text","text":%q}]}`

// chunks joins the text of the updates of one kind.
func chunks(updates tautest.Records, kind string) string {
	var text strings.Builder
	for _, update := range updates {
		if update.Text("sessionUpdate") == kind {
			text.WriteString(update.Text("content.text"))
		}
	}
	return text.String()
}

func TestACPShowsAnEditAsADiff(t *testing.T) {
	edit := tautest.Use("edit", `{"path":"a.txt","edits":[{"oldText":"two","newText":"2"}]}`)
	edit.Thinking = []string{"Hmm"}
	box := acpSandbox(t, tautest.Script(t, edit, tautest.Say("Line\u2028", "done")))
	box.Write("a.txt", "one\ntwo\n")
	e := openEditor(t, box)
	result, updates := e.call("session/prompt", promptParams, e.newSession(box), "Fix it")

	if got := result.Text("stopReason"); got != "end_turn" {
		t.Errorf("stop reason %q", got)
	}
	if thought, said := chunks(updates, "agent_thought_chunk"), chunks(updates, "agent_message_chunk"); thought != "Hmm" || said != "Line\u2028done" {
		t.Errorf("thought %q and said %q", thought, said)
	}
	before, after := updates.Texts("content.0.oldText"), updates.Texts("content.0.newText")
	// pi-acp races with the edit to read the old file. On a busy machine it can lose, and then shows details.diff.
	sideBySide := slices.Equal(before, []string{"one\ntwo\n"}) && slices.Equal(after, []string{"one\n2\n"})
	if !sideBySide && !slices.Contains(updates.Texts("content.0.content.text"), " 1 one\n-2 two\n+2 2") {
		t.Errorf("there is no diff in\n%s", updates)
	}
	// pi-acp also asks for the usage of a new session, and may get its answer after the prompt has been saved.
	meter := e.WaitFor("the context meter at 110", func(r tautest.Record) bool { return r.Int("params.update.used") == 110 })
	if size := meter.Int("params.update.size"); size != 100000 {
		t.Errorf("the context meter shows a window of %d", size)
	}
}

func TestACPCancelsAndGoesOn(t *testing.T) {
	box := acpSandbox(t, tautest.Script(t, tautest.Reply{Text: []string{"Half"}, Hold: tautest.NewGate()}, tautest.Say("Whole")))
	e := openEditor(t, box)
	session := e.newSession(box)
	wait := e.post("session/prompt", promptParams, session, "Start")
	e.WaitFor("the first delta", func(r tautest.Record) bool { return r.Text("params.update.content.text") == "Half" })
	e.Send(fmt.Sprintf(`{"jsonrpc":"2.0","method":"session/cancel","params":{"sessionId":%q}}`, session))
	if result, _ := wait(); result.Text("stopReason") != "cancelled" {
		t.Errorf("the prompt ended with %s", result)
	}
	if _, updates := e.call("session/prompt", promptParams, session, "Again"); chunks(updates, "agent_message_chunk") != "Whole" {
		t.Errorf("the next prompt gave\n%s", updates)
	}
}

func TestACPSwitchesModelAndLoadsTheSession(t *testing.T) {
	model := tautest.Script(t, tautest.Say("One"), tautest.Say("Two"))
	box := acpSandbox(t, model)
	e := openEditor(t, box)
	session := e.newSession(box)
	e.call("session/set_config_option", `{"sessionId":%q,"configId":"model","value":"mock/plain"}`, session)
	e.call("session/prompt", promptParams, session, "First")
	e.Close()

	e = openEditor(t, box)
	if list, _ := e.call("session/list", `{"cwd":%q}`, box.Project); list.Text("sessions.0.sessionId") != session {
		t.Errorf("the list is %s", list)
	}
	_, updates := e.call("session/load", `{"sessionId":%q,"cwd":%q,"mcpServers":[]}`, session, box.Project)
	if chunks(updates, "user_message_chunk") != "First" || chunks(updates, "agent_message_chunk") != "One" {
		t.Errorf("loading replayed\n%s", updates)
	}
	e.call("session/prompt", promptParams, session, "Second")
	request := model.Requests()[1]
	if got := request.Texts("user", "assistant"); request.Model != "plain" || !slices.Equal(got, []string{"First", "One", "Second"}) {
		t.Errorf("model %q saw %q", request.Model, got)
	}
}
