package jobs

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tau/test/assert"
	"tau/test/tautest"
)

// A kill leaves the first lines of a session, so cutting a finished one after each line tries every kill.
func TestARunThatIsKilledAfterAnyEntryGoesOnAsIfItWasNot(t *testing.T) {
	done := tautest.Say("Done")
	answer := tautest.Use("answer", `{"n":1}`)
	callAsText := tautest.Say(`<tool_call>{"name": "bash", "arguments": {"command": "ls"}}</tool_call>`)
	besideAFailure := tautest.Reply{Calls: []tautest.Call{{Name: "read", Arguments: `{"path":"missing"}`}, {Name: "answer", Arguments: `{"n":0}`}}}
	const typed = "--schema schema.json"
	for name, c := range map[string]struct {
		flags   string
		replies []tautest.Reply
		want    string
	}{
		"capped":                  {"", []tautest.Reply{capped("One "), capped("tw"), tautest.Say("o")}, "One two"},
		"capped and typed":        {typed + " --until true", []tautest.Reply{capped("Hmm"), answer}, `{"n":1}`},
		"empty":                   {"", []tautest.Reply{tautest.Say(" "), done}, "Done"},
		"a call as text":          {"", []tautest.Reply{callAsText, done}, "Done"},
		"a call as text, checked": {"--until true", []tautest.Reply{callAsText, done}, "Done"},
		"typed as text":           {typed, []tautest.Reply{tautest.Say(`{"n":1}`)}, `{"n":1}`},
		"typed as text, checked":  {typed + " --until true", []tautest.Reply{tautest.Say(`{"n":1}`)}, `{"n":1}`},
		"not JSON":                {typed, []tautest.Reply{done, answer}, `{"n":1}`},
		"beside a failed call":    {typed, []tautest.Reply{besideAFailure, answer}, `{"n":1}`},
	} {
		t.Run(name, func(t *testing.T) {
			s := tautest.NewSandbox(t, tautest.Serve(t, func(r *tautest.Request) tautest.Reply {
				body := string(r.Body)
				given := strings.Count(body, `"role":"assistant"`) + strings.Count(body, "was empty") // an empty reply is not sent back
				return c.replies[min(given, len(c.replies)-1)]
			}))
			s.Write("schema.json", countSchema)
			args := append(strings.Fields(c.flags), "Go")
			wantRun(t, runOnce(s, args...), 0, c.want+"\n", "")
			path := s.Sessions()[0]
			remarks := func() []string {
				return tautest.ParseRecords(t, s.Read(path)).Of("custom_message").Texts("content.0.text")
			}
			wantRemarks := remarks()
			lines := slices.Collect(strings.Lines(s.Read(path)))
			prompt := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, `"role":"user"`) })
			for last := prompt; last < len(lines)-1; last++ {
				s.Write(path, strings.Join(lines[:last+1], ""))
				where := fmt.Sprintf("after %.250s", lines[last])
				assert.Equal(t, "the status "+where, listed(t, s).Text("status"), "interrupted")
				assert.Equal(t, "the answer "+where, runOnce(s, args...).Stdout, c.want+"\n")
				lacksResults := strings.Contains(lines[last], `"missing"`) || strings.Contains(lines[last], `"toolName":"read"`)
				if !lacksResults {
					assert.Equal(t, "the remarks "+where, remarks(), wantRemarks)
				}
				wantStatus(t, s, "done")
				if strings.HasPrefix(c.flags, typed) {
					assert.Equal(t, "the result "+where, listed(t, s).Get("result").String(), c.want)
				}
			}
		})
	}
}

func TestAKillDoesNotMakeAFallbackLast(t *testing.T) {
	model := tautest.Script(t, outOfCredit, tautest.Use("bash", `{"command":"kill -9 $PPID"}`), tautest.Say("Done"))
	s := tautest.NewSandbox(t, model)
	runOnce(s, "--fallback", "plain", "Go")
	assert.Same(t, runOnce(s, "--fallback", "plain", "Go").Stdout, "Done\n")
	requests := model.Requests()
	assert.Same(t, []string{requests[1].Model, requests[2].Model}, []string{"plain", "smart"})
}
