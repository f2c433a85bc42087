package provider

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tau/loop"
	"tau/test/assert"
	"tau/test/tautest"
)

// sent returns the body that a request is sent with, which the API must accept.
func sent(t *testing.T, c *Client, f wireFormat, req *loop.Request) tautest.Record {
	t.Helper()
	s := serve(t, stream(f.say("OK")))
	req.Model.BaseURL = s.URL
	mustAsk(t, c, req)
	if err := f.check(s.last().body); err != nil {
		t.Fatalf("%v\nin %s", err, s.last().body)
	}
	return s.last().body
}

// encoded returns the body of a request without sending it.
func encoded(t testing.TB, c *Client, req *loop.Request) tautest.Record {
	q, err := c.prepare(req)
	if err != nil {
		t.Fatal(err)
	}
	return slices.Concat(q.body()...)
}

// toolTurn returns a prompt with an image, the model's signed reply with two
// calls, and a result with an image for the first of them.
func toolTurn(t testing.TB, f wireFormat) []*loop.Message {
	reply, err := f.decode(t.Context(), strings.NewReader(f.callTools(t)), func(loop.Delta) {})
	if err != nil {
		t.Fatal(err)
	}
	return []*loop.Message{loop.UserMessage("Look", image()), reply, resultOf(callsOf(reply)[0], loop.Text("A picture"), image())}
}

func expectCount(t *testing.T, body tautest.Record, text string, want int) {
	t.Helper()
	if got := strings.Count(body.String(), text); got != want {
		t.Errorf("%s is %d times, not %d, in %s", text, got, want, body)
	}
}

func TestEverySwitchBetweenAPIs(t *testing.T) {
	for _, from := range formats {
		for _, to := range formats {
			t.Run(from.name+" to "+to.name, func(t *testing.T) {
				// The same ids come twice, and the switch falls in the middle of a tool turn.
				history := slices.Concat(toolTurn(t, from), toolTurn(t, from))
				body := sent(t, newClient(), to, to.request("", history...))
				for text, want := range map[string]int{"Reading café 😀.": 2, "a.png": 2, "b.txt": 2, "A picture": 2, noResult: 2, image().Data: 4} {
					expectCount(t, body, text, want)
				}
				thoughts, signatures := 0, 0
				if from.name == to.name {
					thoughts, signatures = 2, strings.Count(toJSON(history), "SIGNED")
				}
				expectCount(t, body, "Two files", thoughts)
				expectCount(t, body, "SIGNED", signatures)
			})
		}
	}
}

func TestAnotherModelOfTheSameAPIGetsNoThinking(t *testing.T) {
	eachFormat(t, func(t *testing.T, f wireFormat) {
		req := f.request("", toolTurn(t, f)...)
		req.Model.ID += "-mini"
		req.Model.Input = []string{"text"}
		body := sent(t, newClient(), f, req)
		for text, want := range map[string]int{"Two files": 0, "SIGNED": 0, `"fc_1"`: 0, image().Data: 0, imageOmitted: 2} {
			expectCount(t, body, text, want)
		}
	})
}

func TestMistralsRulesForToolTurns(t *testing.T) {
	req := chat.request("", append(toolTurn(t, responses), loop.UserMessage("Go on"))...)
	req.Model.API = APIMistral
	messages := encoded(t, newClient(), req).List("messages")
	assert.Equal(t, "roles", strings.Join(messages.Texts("role"), " "), "system user assistant tool tool assistant user")
	assert.Equal(t, "the image in a result", messages[3].Text("content.1.type"), "image_url")
	for _, id := range messages.Texts("tool_call_id") {
		assert.Equal(t, id, len(id) == 9 && !strings.ContainsAny(id, "_-"), true)
	}
}

func TestOlderGeminiGetsNoIDsAndImagesApart(t *testing.T) {
	req := gemini.request("", toolTurn(t, chat)...)
	req.Model.ID = "gemini-2.5-flash"
	body := encoded(t, newClient(), req)
	expectCount(t, body, `"id"`, 0)
	expectCount(t, body, "thoughtSignature", 0)
	assert.Equal(t, "the image", body.Text("contents.3.parts.1.inlineData.data"), image().Data)
}

func TestOtherRolesSpeakAsTheUser(t *testing.T) {
	eachFormat(t, func(t *testing.T, f wireFormat) {
		body := sent(t, newClient(), f, f.request("",
			&loop.Message{Role: loop.RoleCompactionSummary, Summary: "EARLIER"},
			&loop.Message{Role: loop.RoleBranchSummary, Summary: "ELSEWHERE"},
			&loop.Message{Role: loop.RoleBashExecution, Command: "MAKE", Output: "BROKEN\n", ExitCode: new(2), Truncated: true, FullOutputPath: "/LOG"},
			&loop.Message{Role: loop.RoleBashExecution, Command: "PRIVATE", ExcludeFromContext: true},
			&loop.Message{Role: loop.RoleCustom, Content: []loop.Block{loop.Text("NOTE")}, Details: []byte(`"PRIVATE"`)},
			&loop.Message{Role: "system", Content: []loop.Block{loop.Text("PRIVATE")}},
			&loop.Message{Role: loop.RoleAssistant, Content: []loop.Block{loop.Text("PRIVATE")}, StopReason: loop.StopError},
			&loop.Message{Role: loop.RoleAssistant, Content: []loop.Block{loop.Text("PRIVATE")}, StopReason: loop.StopAborted},
		))
		for _, text := range []string{"EARLIER", "ELSEWHERE", "MAKE", "BROKEN", "exit code was 2", "/LOG", "NOTE"} {
			expectCount(t, body, text, 1)
		}
		expectCount(t, body, "PRIVATE", 0)
	})
}

// randomTranscript returns messages in an order and with faults that no one run
// would produce, though crashes, switches and extensions together might.
func randomTranscript(t *testing.T, random *rand.Rand) (messages []*loop.Message) {
	pick := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	text := func() loop.Block { return loop.Text(pick("", " \n", "Yes", `","type":"text"}`, "\xff\x00\u2028")) }
	id := func() string { return pick("", "a", "a", "a.b", "a:b", "a|fc_1", "é", strings.Repeat("x", 80)) }
	for range random.IntN(12) {
		switch random.IntN(5) {
		case 0:
			messages = append(messages, loop.UserMessage(text().Text))
		case 1:
			result := resultOf(loop.Block{ID: id()}, []loop.Block{text(), image()}[:random.IntN(3)]...)
			result.IsError = random.IntN(2) == 0
			messages = append(messages, result)
		case 2:
			turn := toolTurn(t, formats[random.IntN(len(formats))])
			turn[1].Content = turn[1].Content[:random.IntN(len(turn[1].Content)+1)]
			messages = append(messages, turn...)
		default:
			reply := &loop.Message{Role: loop.RoleAssistant, StopReason: loop.StopReason(pick("stop", "length", "toolUse", "error"))}
			reply.Content = append(reply.Content, text())
			for range random.IntN(4) {
				reply.Content = append(reply.Content, loop.Block{Type: loop.BlockToolCall, ID: id(), Name: pick("", "read", "a b")})
			}
			messages = append(messages, reply)
		}
	}
	return messages
}

func TestAnyTranscriptIsMadeAcceptable(t *testing.T) {
	eachFormat(t, func(t *testing.T, f wireFormat) {
		warm := newClient()
		for seed := range uint64(60) {
			messages := randomTranscript(t, rand.New(rand.NewPCG(seed, 1)))
			req := f.request("")
			req.Model.Compat = []byte([]string{`{}`, `{"cacheControlFormat":"anthropic"}`}[seed%2])
			for n := range len(messages) + 1 {
				req.Messages = messages[:n]
				body := encoded(t, warm, req)
				if err := f.check(body); err != nil {
					t.Fatalf("seed %d: %v\nin %s", seed, err, body)
				}
				assert.Equal(t, "a body made of remembered turns", body.String(), encoded(t, newClient(), req).String())
			}
			var resumed []*loop.Message
			if err := json.Unmarshal([]byte(toJSON(messages)), &resumed); err != nil {
				t.Fatal(err)
			}
			want := encoded(t, warm, req)
			req.Messages = resumed
			assert.Equal(t, "the body after a resume", encoded(t, newClient(), req).String(), want.String())
		}
	})
}

func TestRefusedSignaturesAreDroppedOnce(t *testing.T) {
	for _, test := range []struct {
		format  wireFormat
		status  int
		refusal string
	}{
		{anthropic, 400, "messages.1.content.0: The block is bound to a different conversation"},
		{anthropic, 400, "Invalid `signature` in `thinking` block"},
		{responses, 400, "The encrypted content for item rs_1 could not be verified"},
		{responses, 404, "Item with id 'rs_1' not found. Items are not persisted when `store` is set to false."},
		{gemini, 400, "Corrupted thought signature."},
	} {
		f, client := test.format, newClient()
		s := serve(t, respond(test.status, complaint(test.refusal)), stream(f.say("OK")))
		req := f.request(s.URL, toolTurn(t, f)...)
		mustAsk(t, client, req)
		assert.Equal(t, "the rules broken", f.check(s.last().body), nil)
		expectCount(t, s.last().body, "SIGNED", 0)

		req.Messages = append(req.Messages, toolTurn(t, f)...)
		mustAsk(t, client, req)
		assert.Equal(t, "requests", len(s.all()), 3)
		expectCount(t, s.last().body, "SIGNED", strings.Count(toJSON(toolTurn(t, f)), "SIGNED"))

		stubborn := serve(t, respond(test.status, complaint(test.refusal)))
		_, err := ask(t, newClient(), f.request(stubborn.URL, toolTurn(t, f)...))
		failure(t, err, test.refusal)
		assert.Equal(t, "requests to a server that always refuses", len(stubborn.all()), 2)
	}
}
