package faults

import (
	"fmt"
	"strings"
	"testing"

	"tau/test/assert"
	"tau/test/tautest"
)

// An editor has one session open in a capped "tau --mode acp".
type editor struct {
	*tautest.Client
	session string
}

func openEditor(t *testing.T, box *tautest.Sandbox, flags ...string) editor {
	e := editor{Client: tautest.Start(t, cappedCommand(t, box, append(flags, "--mode", "acp")...))}
	e.request(1, "initialize", `{"protocolVersion":1,"clientCapabilities":{}}`)
	e.request(2, "session/new", `{"mcpServers":[],`+object("cwd", box.Project)[1:])
	e.session = e.response(2).Text("result.sessionId")
	return e
}

func (e editor) request(id int, method, params string) {
	e.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id, method, params))
}

// prompt sends content blocks, which are JSON objects joined by commas.
func (e editor) prompt(id int, blocks string) {
	e.request(id, "session/prompt", `{"sessionId":"`+e.session+`","prompt":[`+blocks+`]}`)
}

// response waits for the response with an id. The id 0 stands for none.
func (e editor) response(id int) tautest.Record {
	return e.WaitFor(fmt.Sprint("response ", id), func(r tautest.Record) bool { return r.Get("method") == nil && r.Int("id") == id })
}

func textBlock(text string) string { return `{"type":"text","text":"` + text + `"}` }

func TestLimitsOfEditorMessages(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name   string
		blocks func() string
		id     int
		want   string
	}{
		{"prompt", func() string { return textBlock(fill(16 * MiB)) }, 3, "16 MiB"},
		{"prompt that fills a message", func() string { return textBlock(fill(64*MiB - KiB)) }, 3, "16 MiB"},
		{"values", func() string { return strings.Repeat("{},", 5*MiB) + "{}" }, 3, "more than 200000 values"},
		{"message", func() string { return textBlock(fill(64 * MiB)) }, 0, "over the limit of 64 MiB"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			slow(t)
			e := openEditor(t, tautest.NewSandbox(t, agreeable(t)))
			e.prompt(3, c.blocks())
			assert.Contains(t, e.response(c.id).Text("error.message"), c.want)
			e.prompt(4, textBlock("Go"))
			assert.Equal(t, "the next prompt", e.response(4).Text("result.stopReason"), "end_turn")
			wantPeakUnder(t, e.Client, 256*MiB)
		})
	}
}

func TestLimitsOfOpenEditorRequests(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, want  string
		size, count int
	}{
		{"count", "1024 requests are waiting", 1, 1025},
		{"bytes", "64 MiB", 15 * MiB, 40},
	} {
		t.Run(c.name, func(t *testing.T) {
			if t.Parallel(); c.size > KiB {
				slow(t)
			}
			gate := tautest.NewGate()
			e := openEditor(t, tautest.NewSandbox(t, always(t, tautest.Reply{Hold: gate})))
			e.prompt(3, textBlock("Go"))
			<-gate.Reached
			last := 2 + c.count
			for id := 4; id <= last; id++ {
				e.prompt(id, textBlock(fill(c.size)))
			}
			assert.Contains(t, e.response(last).Text("error.message"), c.want)
			wantPeakUnder(t, e.Client, 384*MiB)
		})
	}
}

func TestLimitOfWarningsThatWaitForAnEditor(t *testing.T) {
	t.Parallel()
	box := tautest.NewSandbox(t, agreeable(t))
	var notices strings.Builder
	for i := range 30 {
		fmt.Fprintf(&notices, `{"type":"extension_ui_request","method":"notify","message":"Number %d. %s"}`+"\n", i+1, fill(100*KiB))
	}
	path := box.Write("notices", notices.String()+`{"type":"register"}`+"\n")
	e := openEditor(t, box, "-e", box.Write("noisy", "#!/bin/sh\ncat '"+path+"'\ncat >/dev/null\n"))
	e.WaitFor("the extension to register", func(r tautest.Record) bool { return r.Get("params.update.availableCommands") != nil })
	for id := 3; id <= 4; id++ {
		e.prompt(id, textBlock("Go"))
		assert.Equal(t, "stop reason", e.response(id).Text("result.stopReason"), "end_turn")
	}
	said := strings.Join(e.Records().Texts("params.update.content.text"), "")
	assert.Equal(t, "warnings shown", strings.Count(said, "Number"), 11) // the eleventh passes 1 MiB
	assert.Equal(t, "notes of the rest", strings.Count(said, "later warnings were left out"), 1)
}
