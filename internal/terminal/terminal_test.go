package terminal

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"tau/internal/models"
	"tau/internal/protocol"
	"tau/internal/terminal/editor"
	"tau/internal/terminal/screen"
	"tau/internal/text/rawjson"
	"tau/test/assert"
)

// A rig is the frontend without its loop: the test plays both user and agent.
// The tests in test/terminal run the real program on a real terminal.
type rig struct {
	*app
	t      testing.TB
	wire   *bufio.Reader
	output strings.Builder
}

func newRig(t testing.TB) *rig {
	commands, agentInput := io.Pipe()
	t.Cleanup(func() { commands.Close() })
	r := &rig{t: t, wire: bufio.NewReader(commands)}
	r.app = newApp(t.Context(), Options{Commands: agentInput, Records: strings.NewReader(""), Getenv: func(string) string { return "" }, Cwd: t.TempDir()})
	registry, err := models.Load(models.Config{AgentDir: t.TempDir(), Getenv: r.opts.Getenv})
	assert.NoError(t, err)
	r.opts.Providers = registry
	*r.console.term.Screen = *screen.New(&r.output, screen.Dumb)
	return r
}

func (r *rig) press(input string) {
	var decoder editor.Decoder
	r.handleKeys(append(decoder.Feed([]byte(input)), decoder.Flush()...))
}

func (r *rig) hear(format string, args ...any) { r.handleRecord(fmt.Appendf(nil, format, args...)) }

// expect returns the next command, which must be a T, and its id as JSON.
func expect[T protocol.Record](r *rig) (command T, id string) {
	r.t.Helper()
	line := r.next(command.Type())
	if err := json.Unmarshal(line, &command); err != nil {
		r.t.Fatal(err)
	}
	return command, string(rawjson.Get(line, "id"))
}

func sent[T protocol.Record](r *rig) T {
	r.t.Helper()
	command, _ := expect[T](r)
	return command
}

func (r *rig) next(kind string) []byte {
	r.t.Helper()
	line, _ := r.wire.ReadBytes('\n')
	if rawjson.String(rawjson.Get(line, "type")) != kind {
		r.t.Fatalf("got %.200s, want %s", line, kind)
	}
	return line
}

func (r *rig) answer(kind, data string) {
	r.t.Helper()
	r.hear(`{"type":"response","id":%s,"success":true,"data":%s}`, rawjson.Get(r.next(kind), "id"), data)
}

// sees checks all that has been printed, and the live rows.
func (r *rig) sees(texts ...string) {
	r.t.Helper()
	frame := r.frame(80, 24)
	r.console.term.Draw(screen.Frame{}, 80, 24)
	shown := strings.ReplaceAll(r.output.String(), "\r\n", "\n")
	for _, row := range frame.Rows {
		shown += row.String() + "\n"
	}
	for _, text := range texts {
		if !strings.Contains(shown, text) {
			r.t.Errorf("no %q in:\n%s", text, shown)
		}
	}
}

func TestARefusedPromptGoesBackIntoTheEditor(t *testing.T) {
	r := newRig(t)
	r.press("hello\rnext")
	_, id := expect[protocol.Prompt](r)
	r.hear(`{"type":"response","id":%s,"success":false,"error":"no key"}`, id)
	r.sees("✗ no key")
	if r.input.Text() != "hello\n\nnext" || r.status.busy() {
		t.Errorf("the editor has %q; busy is %v", r.input.Text(), r.status.busy())
	}
}

func TestAPromptOverTheLimitIsKept(t *testing.T) {
	r := newRig(t)
	r.input.SetText(strings.Repeat("x", protocol.MaxCommandSize))
	r.press("\r")
	r.sees("over the limit")
	if len(r.input.Text()) != protocol.MaxCommandSize {
		t.Error("the text was lost")
	}
}

func TestEscTakesTheQueueBackBeforeItAborts(t *testing.T) {
	r := newRig(t)
	r.hear(`{"type":"agent_start"}`)
	r.press("draft\x1b")
	r.answer("clear_queue", `{"steering":["a"],"followUp":["b"]}`)
	sent[protocol.Abort](r)
	if r.input.Text() != "a\n\nb\n\ndraft" {
		t.Errorf("the editor has %q", r.input.Text())
	}
}

func TestAnUnknownCommandIsQueriedOnce(t *testing.T) {
	r := newRig(t)
	r.input.SetText("/modle x")
	r.press("\r")
	r.answer("get_commands", `{"commands":[]}`)
	r.sees("No such command", "┃ /modle x")
	r.press("\r")
	if sent[protocol.Prompt](r).Message != "/modle x" {
		t.Error("it was not sent as typed")
	}
}

func TestAnEnterMeantForTheEditorConfirmsNothing(t *testing.T) {
	r := newRig(t)
	r.input.SetText("half a thought")
	r.hear(`{"type":"extension_ui_request","id":"u","method":"confirm","title":"Delete?"}`)
	r.press("\r")
	if reply := sent[protocol.UIResponse](r); string(reply.ID) != `"u"` || *reply.Confirmed || r.input.Text() != "half a thought" {
		t.Errorf("replied %+v with %q in the editor", reply, r.input.Text())
	}
}

func TestStrayTextConfirmsNothing(t *testing.T) {
	for _, keys := range []string{" \r", "s\r", "es\r", "x\x7f\r"} {
		r := newRig(t)
		r.hear(`{"type":"extension_ui_request","id":"u","method":"confirm","title":"Delete?"}`)
		r.press(keys)
		assert.Equal(t, fmt.Sprintf("the answer to %q", keys), *sent[protocol.UIResponse](r).Confirmed, false)
	}
}

func TestAQuestionWaitsForTheEndOfTyping(t *testing.T) {
	r := newRig(t)
	r.press("say ")
	r.input.typedAt = r.input.typedAt.Add(time.Hour) // however slowly the test runs
	r.hear(`{"type":"extension_ui_request","id":"u","method":"confirm","title":"Run?","message":"ls \u001b]0;;rm x;\u0007"}`)
	r.press("yes\r")
	if sent[protocol.Prompt](r).Message != "say yes" {
		t.Error("the question took some of the keys")
	}
	r.draw()
	r.sees("Run?\nls ␛]0;;rm x;␇", "→ No")
}

func TestDialogsWaitTheirTurnAndCanBeWithdrawn(t *testing.T) {
	r := newRig(t)
	r.hear(`{"type":"extension_ui_request","id":"1","method":"select","title":"First","options":["a"]}`)
	r.hear(`{"type":"extension_ui_request","id":"2","method":"editor","title":"Second","prefill":"old"}`)
	r.sees("First")
	r.hear(`{"type":"extension_ui_cancel","id":"1"}`)
	r.press("\x15\r")
	if reply := sent[protocol.UIResponse](r); string(reply.ID) != `"2"` || reply.Value == nil || *reply.Value != "" {
		t.Errorf("replied %+v", reply)
	}
}

func TestNoticesAndExtensionText(t *testing.T) {
	r := newRig(t)
	r.hear(`{"type":"auto_retry_start","attempt":1,"maxAttempts":3,"delayMs":2000}`)
	r.hear(`{"type":"compaction_end","reason":"threshold","result":{"tokensBefore":150000,"estimatedTokensAfter":3200}}`)
	r.hear(`{"type":"extension_error","extensionPath":"/x/gate","error":"it exited"}`)
	r.hear(`{"type":"extension_ui_request","method":"setStatus","statusKey":"k","statusText":"on \u001b[2Jduty"}`)
	r.hear(`{"type":"extension_ui_request","method":"setWidget","widgetKey":"k","widgetLines":["todo"]}`)
	r.hear(`{"type":"extension_ui_request","method":"set_editor_text","text":"given"}`)
	r.sees("Retry 1 of 3 in 2.0s", "from 150k tokens to about 3.2k", "/x/gate: it exited", "on duty", "todo\n\n┃ given")
}

func TestTheTreeIndentsOnlyAtForks(t *testing.T) {
	r := newRig(t)
	r.sessions.showTree("")
	r.answer("get_entries", `{"leafId":"f","entries":[
		{"type":"model_change","id":"m"},
		{"type":"message","id":"a","parentId":"m","message":{"role":"user","content":"start"}},
		{"type":"message","id":"b","parentId":"a","message":{"role":"assistant","content":[{"type":"toolCall","id":"c1","name":"ls","arguments":{"path":"src"}}]}},
		{"type":"message","id":"c","parentId":"b","message":{"role":"toolResult","toolCallId":"c1"}},
		{"type":"message","id":"d","parentId":"c","message":{"role":"user","content":"left"}},
		{"type":"message","id":"e","parentId":"c","message":{"role":"user","content":"right"}},
		{"type":"label","id":"f","parentId":"e","targetId":"d","label":"old"}]}`)
	r.sees("  you: start\n  tool: ls src\n  ├ [old] you: left\n→ └ you: right")
}

func TestPathCompletion(t *testing.T) {
	r := newRig(t)
	os.MkdirAll(r.workspace.cwd+"/src/deep", 0o700)
	os.WriteFile(r.workspace.cwd+"/src/deep/my notes.md", nil, 0o600)
	r.press("@sr\t")
	if r.input.Text() != "@src/" {
		t.Errorf("completed to %q", r.input.Text())
	}
	r.press("\x15@notes")
	(<-r.console.finished)()
	r.press("\t")
	if r.input.Text() != `@"src/deep/my notes.md" ` {
		t.Errorf("completed to %q", r.input.Text())
	}
}

func TestEnterFinishesAMentionBeforeItSends(t *testing.T) {
	for typed, want := range map[string]string{"@not\r\r": "@notes.md ", "@notes.md\r": "@notes.md", "hi @nts\r": "hi @nts"} {
		r := newRig(t)
		os.WriteFile(r.workspace.cwd+"/notes.md", nil, 0o600)
		r.press("@")
		(<-r.console.finished)()
		r.press("\x15" + typed)
		if got := sent[protocol.Prompt](r).Message; got != want {
			t.Errorf("%q sent %q", typed, got)
		}
	}
}

func TestAnyShortenedCallCanBeShownInFull(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"older", "newer"} {
		r.hear(`{"type":"message_end","message":{"role":"toolResult","toolName":%q,"content":"1\n2\n3\n4\n5\n6\nend of %[1]s"}}`, name)
	}
	r.press("\x1bo\x1b[B\r")
	r.sees("end of older")
}

func TestAWrongThinkingLevelListsTheRightOnes(t *testing.T) {
	r := newRig(t)
	r.models.pickThinking("lots")
	r.answer("get_available_thinking_levels", `{"levels":["off","low"]}`)
	r.sees("levels are: off, low.")
}

func TestASessionInAnotherFolderSaysSo(t *testing.T) {
	r := newRig(t)
	r.sessions.showSession(func() {})
	r.answer("get_state", `{"cwd":"/elsewhere"}`)
	r.sees("Working in /elsewhere")
}

// BenchmarkRedraw is a key press and its redraw, after sessions of different lengths.
func BenchmarkRedraw(b *testing.B) {
	for _, messages := range []int{0, 10_000} {
		b.Run(fmt.Sprint(messages, "messages"), func(b *testing.B) {
			r := newRig(b)
			*r.console.term.Screen = *screen.New(io.Discard, screen.Color)
			for range messages {
				r.hear(`{"type":"message_end","message":{"role":"assistant","content":"Some **text**."}}`)
			}
			r.console.term.Draw(r.frame(80, 24), 80, 24)
			for b.Loop() {
				r.press("x")
				r.console.term.Draw(r.frame(80, 24), 80, 24)
				r.press("\x7f")
			}
		})
	}
}
