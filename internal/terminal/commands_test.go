package terminal

import (
	"slices"
	"strings"
	"testing"

	"tau/internal/protocol"
	"tau/loop"
)

func TestAnAbbreviationTakesAnArgumentIfItFitsOneCommand(t *testing.T) {
	r := newRig(t)
	r.commands.run("/na my work", steer)
	r.answer("get_commands", `{"commands":[]}`)
	if got := sent[protocol.SetSessionName](r).Name; got != "my work" {
		t.Errorf("named it %q", got)
	}
	r.commands.run("/n my work", steer)
	r.answer("get_commands", `{"commands":[]}`)
	r.sees("No such command", "┃ /n my work")
}

func TestAnOverridableBuiltinTakesNoAbbreviationFromAnotherCommand(t *testing.T) {
	r := newRig(t)
	r.commands.load(func() {})
	r.answer("get_commands", `{"commands":[{"name":"outline"}]}`)
	for typed, want := range map[string]string{"ou": "outline", "ex": "export", "log": "login", "logo": "logout"} {
		for _, hasArgument := range []bool{false, true} {
			if got := r.commands.resolve(typed, hasArgument).name; got != want {
				t.Errorf("/%s is /%s", typed, got)
			}
		}
	}
}

func TestASlipIsQueriedEachTimeItIsMade(t *testing.T) {
	r := newRig(t)
	for range 2 {
		r.commands.run("/modle", steer)
		r.answer("get_commands", `{"commands":[]}`)
		r.press("\r")
		sent[protocol.Prompt](r)
	}
}

func TestAKeyTypedAfterLoginStaysOutOfTheHistory(t *testing.T) {
	r := newRig(t)
	for _, text := range []string{"/login sk-1", "/log sk-2", "/Login sk-3", " /login sk-4", "/logs today"} {
		r.input.SetText(text)
		r.submit(steer)
	}
	if got := r.input.History.Entries(); !slices.Equal(got, []string{"/logs today"}) {
		t.Errorf("the history has %q", got)
	}
}

func TestKeysTypedBeforeAListComesGoToIt(t *testing.T) {
	r := newRig(t)
	r.press("\x0cplain\rnext")
	r.answer("get_available_models", `{"models":[{"id":"smart","provider":"p"},{"id":"plain","provider":"p"}]}`)
	if got := sent[protocol.SetModel](r).ModelID; got != "plain" || r.input.Text() != "next" {
		t.Errorf("chose %q, with %q in the editor", got, r.input.Text())
	}
}

func TestCtrlCQuitsThoughAListNeverComes(t *testing.T) {
	r := newRig(t)
	r.press("\x0c\x03\x03")
	if !r.console.quit {
		t.Error("it did not quit")
	}
}

func TestAQuestionDoesNotCutIntoTheUsersOwnDialogs(t *testing.T) {
	r := newRig(t)
	r.sessions.goTo("entry")
	r.answer("get_changes", `{"restore":{}}`)
	r.hear(`{"type":"extension_ui_request","id":"u","method":"confirm","title":"Delete?"}`)
	r.press("focus\rtests\r")
	if got := sent[protocol.NavigateTree](r).CustomInstructions; got != "tests" {
		t.Errorf("the focus is %q", got)
	}
	r.draw()
	r.sees("Delete?")
}

func TestNoPartOfAQuestionIsHidden(t *testing.T) {
	r := newRig(t)
	r.hear(`{"type":"extension_ui_request","id":"u","method":"select","title":"ls \u001b]0;;rm x;\u0007","options":["a\u001b[2J"]}`)
	r.sees("ls ␛]0;;rm x;␇", "→ a␛[2J")
	r.press("\r")
	if *sent[protocol.UIResponse](r).Value != "a\x1b[2J" {
		t.Error("the answer is not the option as given")
	}
}

func TestCancellingResumeStartsNoRun(t *testing.T) {
	r := newRig(t)
	r.input.arguments = []Argument{{Message: loop.UserMessage("one")}, {Message: loop.UserMessage("two")}}
	r.sessions.pickSession(false, "", "")
	r.answer("get_state", `{}`)
	r.answer("get_session_stats", `{}`)
	r.answer("list_sessions", `{"sessions":[]}`)
	r.press("\x03")
	if r.status.busy() || r.input.Text() != "one\n\ntwo" {
		t.Errorf("the editor has %q; busy is %v", r.input.Text(), r.status.busy())
	}
}

func TestATildeAloneIsTheHomeFolder(t *testing.T) {
	r := newRig(t)
	r.workspace.home = "/home/me"
	for typed, want := range map[string]string{"~": "/home/me", "~/a": "/home/me/a", "~a": r.workspace.cwd + "/~a"} {
		if got := r.workspace.fullPath(typed); got != want {
			t.Errorf("%s is %s", typed, got)
		}
	}
}

func TestALongTitleLeavesRoomForTheSessionsFolder(t *testing.T) {
	r := newRig(t)
	r.sessions.pickSession(true, "", "")
	r.answer("get_state", `{}`)
	r.answer("get_session_stats", `{}`)
	r.answer("list_sessions", `{"sessions":[{"path":"/s.jsonl","cwd":"/code/project","name":"`+strings.Repeat("long ", 20)+`"}]}`)
	if row := r.dialogs.open[0].list.Rows(80, 1)[0].Truncate(80).String(); !strings.Contains(row, "/code/project") {
		t.Errorf("the row is %q", row)
	}
}
