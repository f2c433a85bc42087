package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"tau/internal/changes"
	"tau/test/assert"
	"tau/test/tautest"
)

// both returns what a session says as a page and as Markdown, and the page's source.
func (u *user) both(args ...string) (texts []string, page string) {
	page = u.Run(program, args...).Stdout
	md := u.Run(program, append(args, "--format", "md")...).Stdout
	return []string{textOf(page), strings.ReplaceAll(md, `\`, "")}, page
}

// entries is chain, where a text that starts with "type" is a whole entry's members.
func (u *user) entries(items ...string) string {
	lines := u.Read(u.chain(items...))
	return u.Write("entries.jsonl", strings.NewReplacer(
		`{"type":"message",`, `{`, `"message":{`, `"type":"message","message":{`, `"message":"type"`, `"type"`,
	).Replace(lines))
}

func custom(kind, data string) string {
	return `"type":"custom","customType":"` + kind + `","data":` + data
}

// record returns a tau.changes entry. Each file is its path, old text and new text; "" is no file.
func record(r changes.Record, files ...[3]string) string {
	version := func(text string) changes.Version {
		if text == "" {
			return changes.Version{}
		}
		return changes.Version{Mode: changes.Regular, ID: changes.BlobID([]byte(text), false)}
	}
	for _, f := range files {
		patch := changes.Compare([]byte(f[1]), []byte(f[2]))
		r.Files = append(r.Files, &changes.File{Path: changes.Path(f[0]), Old: version(f[1]), New: version(f[2]), Patch: patch})
	}
	data, _ := json.Marshal(r)
	return custom("tau.changes", string(data))
}

var (
	base   = changes.Record{By: changes.User, Base: &changes.Base{}}
	byCall = changes.Record{By: changes.Agent, Call: "c"}
)

func TestATrackedSessionLeadsWithItsTotalsAndChanges(t *testing.T) {
	u := newUser(t)
	path := filepath.Join(tautest.Root(), "test/sessions/testdata/tracked.jsonl")
	texts, page := u.both(path)
	for _, text := range texts {
		_, totals, _ := strings.Cut(text, "Finished")
		totals, files, _ := strings.Cut(totals, "6 files changed")
		assert.Contains(t, totals, "Last answer", "Cost")
		assert.Contains(t, files, "partial: not exact", "numbers", "+2 −2", "binary", "not kept", "out.log")
		assert.Contains(t, text, "twelve", "Changed 1 file +1 -1: numbers")
		assert.Lacks(t, text, "draft")
	}
	assert.Lacks(t, page, "draft", "+mine", "AG5ldw")
	assert.Contains(t, page, `<a href="#e-d863fc0e">edit 1</a> <a href="#e-5f371105">edit 2</a>`, `data-copy="diff --git a/numbers b/numbers`)
	assert.Lacks(t, u.export(path, "--leaf", "780503df"), "twelve")
}

func TestFilesThatOnlyTheUserChangedAreLeftOut(t *testing.T) {
	u := newUser(t)
	withFolder := base
	withFolder.Head = &changes.Head{}
	withFolder.Folders = []changes.Path{"PRIVATE-folder"}
	texts, page := u.both(u.entries(
		record(withFolder, [3]string{"PRIVATE-name", "", "PRIVATE untouched\n"}, [3]string{"near", "a\n", "a\nmine\n"}),
		prompt("Go"), call("bash", `{"command":"./tidy"}`),
		record(byCall, [3]string{"near", "a\nmine\n", "the agent's\nmine\n"}),
		result("ok"), reply("Done."),
		record(changes.Record{By: changes.User}, [3]string{"PRIVATE-later", "", "PRIVATE later\n"}), prompt("More")))
	for _, text := range append(texts, page) {
		assert.Contains(t, text, "1 file changed", "the agent's", "mine", "to an earlier prompt")
		assert.Lacks(t, text, "PRIVATE", "not exact")
	}
}

func TestAChangedLineEndingIsNamed(t *testing.T) {
	u := newUser(t)
	texts, _ := u.both(u.entries(record(base), prompt("Go"), call("bash", `{"command":"dos2unix a"}`),
		record(byCall, [3]string{"a", "same\r\n", "same\n"}), result("ok")))
	for _, text := range texts {
		assert.Contains(t, text, "ends in CRLF", "ends in LF")
	}
}

func TestTheHeadingClaimsSuccessOnlyAfterACheck(t *testing.T) {
	u := newUser(t)
	failed := `{"role":"toolResult","toolCallId":"c","toolName":"bash","isError":true}`
	run := []string{prompt("Go"), call("bash", `{"command":"make test"}`), failed, reply("All is well.")}
	texts, _ := u.both(u.chain(run...))
	later, _ := u.both(u.chain(append(run, prompt("Thanks"), reply("Welcome."))...))
	checked, _ := u.both(u.entries(append(run, custom("tau.check", `{"command":"make test","round":1,"passed":true}`))...))
	for i := range texts {
		assert.Contains(t, checked[i], "Done", "The check passed: make test")
		assert.Contains(t, texts[i], "Finished", "The last command failed.")
		assert.Lacks(t, later[i], "Done", "The last command failed.")
	}
}

func TestRedactCoversTheFirstScreen(t *testing.T) {
	u := newUser(t)
	const key = "sk-Abcdefgh0123456789Abcdefgh"
	path := u.entries(record(base), prompt("Is bare0123456789 it?"), call("bash", `{"command":"./setup \u001b]0;`+key+`\u0007"}`),
		record(byCall, [3]string{"a", "", "bare0123456789\n"}, [3]string{key, "", "API_KEY=bare0123456789\n"}), result("ok"),
		call("write", `{"path":"/`+key+`","content":"a"}`), `{"role":"toolResult","toolCallId":"c","toolName":"write"}`,
		call("answer", `{}`), `{"role":"toolResult","toolCallId":"c","toolName":"answer","details":{"result":{"found":"`+key+`"}}}`,
		custom("tau.unsent", prompt(key)), custom("tau.sandbox", `{"mode":"`+key+`"}`))
	failed := u.Write("failed.jsonl", u.Read(path)+`{"id":"z","parentId":"m10",`+
		custom("tau.outcome", `{"outcome":"failed","errorMessage":"bad `+key+`"}`)+"}\n")
	for path, want := range map[string]string{path: `"found": "`, failed: "bad "} {
		texts, _ := u.both(path)
		assert.Contains(t, texts[0], want+key, "API_KEY=bare0123456789")
		texts, page := u.both(path, "--redact")
		for _, text := range texts {
			assert.Contains(t, text, want, "API_KEY=", "2 files changed")
			assert.Lacks(t, text+page, key[:8], "bare0123")
		}
	}
}

func TestOwnEntriesReadWellOrAreSilent(t *testing.T) {
	u := newUser(t)
	texts, page := u.both(u.entries(
		custom("tau.sandbox", `{"mode":"workspace","hide":["/HIDDEN"]}`), custom("tau.setup", `{"tools":["HIDDEN"]}`),
		prompt("Go"), reply("Hm."), `"type":"usage","kind":"HIDDEN","usage":{"input":1}`,
		`"type":"custom_message","customType":"tau.remark","content":"Call the answer tool.","display":true`,
		custom("tau.outcome", `{"outcome":"limit","limit":"max-turns"}`), custom("tau.unsent", prompt("And __then__ this"))))
	for _, text := range texts {
		assert.Contains(t, text, "Sandbox: workspace", "tau told the model", "Stopped at a limit: max-turns", "never sent", "And __then__ this")
		assert.Lacks(t, text, "HIDDEN", "tau.")
	}
	assert.Contains(t, page, `data-state="limit"`)
}

func TestAnEditThatDidNotWorkNeverLooksApplied(t *testing.T) {
	u := newUser(t)
	edit := call("edit", `{"path":"a.go","oldText":"a","newText":"b"}`)
	write := call("write", `{"path":"b.go","content":"b"}`)
	aborted := func(call string) string { return `{"stopReason":"aborted",` + call[1:] }
	failure := `{"isError":true,` + result("no match")[1:]
	texts, page := u.both(u.chain(prompt("Go"), edit, failure, write, failure, aborted(edit), aborted(write), edit))
	for _, text := range texts {
		assert.Contains(t, text, "Unfinished")
		assert.Lacks(t, text, "+1 −1", "1 line", "```diff")
		for status, want := range map[string]int{"not applied: failed": 2, "not applied: never ran": 2, "not confirmed": 1} {
			if got := strings.Count(text, status); got != want {
				t.Errorf("%q shows %d times, want %d", status, got, want)
			}
		}
	}
	if n := strings.Count(page, ` unapplied"`); n != 5 {
		t.Errorf("%d cards are marked", n)
	}
}

func TestACompactionSaysWhatItKept(t *testing.T) {
	u := newUser(t)
	compaction := func(kept string) string {
		return `"type":"compaction","summary":"So far.","firstKeptEntryId":"` + kept + `"`
	}
	texts, page := u.both(u.entries(prompt("1"), reply("a"), prompt("2"), reply("b"), prompt("3"), reply("c"),
		compaction("m4"), prompt("4"), reply("d"), compaction("m9")))
	for _, text := range texts {
		assert.Contains(t, text, "Summarised: 4 messages, with prompts 1 to 2", "Kept in full: 2 messages, with prompt 3",
			"with the summary before: 4 messages, with prompts 3 to 4", "Kept in full: no messages")
	}
	assert.Contains(t, page, `Kept in full: <a href="#e-m4">`)
}

func TestPromptsAppearAsTyped(t *testing.T) {
	u := newUser(t)
	for _, typed := range []string{"Fix __init__.py and __proto__", "See:\n\n- old\n+ new\n\n# not a title\n  * `a`", "a\\_b &amp;"} {
		path := u.chain(prompt("Hello"), prompt(typed))
		assert.Contains(t, textOf(u.export(path)), typed)
		assert.Contains(t, u.export(path, "--format", "md"), "```text\n"+typed+"\n```")
	}
}

func TestALongPauseShowsItsDate(t *testing.T) {
	u := newUser(t)
	lines := strings.SplitAfter(u.Read(u.chain(prompt("a"), reply("b"), prompt("c"), reply("d"))), "\n")
	later := strings.ReplaceAll(strings.Join(lines[3:], ""), "01-01T00", "01-03T04")
	texts, _ := u.both(u.Write("paused.jsonl", strings.Join(lines[:3], "")+later))
	for _, text := range texts {
		if strings.Count(text, " later, ") != 1 || !strings.Contains(text, "2d04h later, 3 Jan 2026, 04:00 UTC") {
			t.Error(text)
		}
	}
}

func TestEntriesKeepTheirOrderWhateverTheirSize(t *testing.T) {
	u := newUser(t)
	var messages []string
	var want strings.Builder
	for i, size := range []int{1, 200_000, 1, 2_000_000, 1, 100_000, 100_000, 1} {
		text := strings.Repeat(string(rune('a'+i)), size)
		messages = append(messages, prompt(text))
		want.WriteString(text)
	}
	var got strings.Builder
	for _, rest := range strings.Split(u.export(u.chain(messages...)), `lines"><p>`)[1:] {
		text, _, _ := strings.Cut(rest, "<")
		got.WriteString(text)
	}
	if got.String() != want.String() {
		t.Error("the prompts are not all there in order")
	}
}

func TestTheRealSessionsEditsAreMarked(t *testing.T) {
	path := filepath.Join(tautest.Corpus(t, "sessions"), "pi-v1/large-session.jsonl")
	page := newUser(t).export(path)
	assert.Contains(t, page, "22 files changed", "This is partial", "~/.pi/agent/themes/nord.json")
	if n := strings.Count(page, "not applied: never ran"); n != 18 {
		t.Errorf("%d edits never ran", n)
	}
}
