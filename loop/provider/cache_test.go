package provider

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"

	"tau/loop"
	"tau/test/assert"
	"tau/test/tautest"
)

const cacheMark = `"cache_control":{"type":"ephemeral"}`

// prefixOf returns a body up to the end of its last message, without the marks,
// which move and are no part of what a server caches.
func prefixOf(body tautest.Record) string {
	text := strings.ReplaceAll(body.String(), ","+cacheMark, "")
	return text[:max(strings.LastIndex(text, `],"model"`), strings.LastIndex(text, `],"generationConfig"`))]
}

func expectGrowingPrefix(t *testing.T, requests []received) {
	t.Helper()
	previous := ""
	for i, request := range requests {
		prefix := prefixOf(request.body)
		if len(prefix) <= len(previous) || !strings.HasPrefix(prefix, previous) {
			t.Fatalf("request %d\n%s\ndoes not extend\n%s", i, prefix, previous)
		}
		previous = prefix
	}
}

func TestEachRequestStartsWithTheOneBefore(t *testing.T) {
	for _, compat := range []string{`{}`, `{"cacheControlFormat":"anthropic"}`} {
		eachFormat(t, func(t *testing.T, f wireFormat) {
			s := serve(t, stream(f.callTools(t)), stream(f.say("Done")), stream(f.callTools(t)), stream(f.say(`\ud83d`, "\xff")))
			client, req := newClient(), f.request(s.URL, loop.UserMessage("Look", image()))
			req.Model.Compat = []byte(compat)
			for turn := range 6 {
				reply := mustAsk(t, client, req)
				req.Messages = append(req.Messages, reply)
				for _, call := range callsOf(reply) {
					req.Messages = append(req.Messages, resultOf(call, loop.Text("<a & b>\u2028"), image()))
				}
				if reply.StopReason != loop.StopToolUse {
					req.Messages = append(req.Messages, loop.UserMessage("More"))
					req.ThinkingLevel = "high"
				}
				if turn%2 == 0 { // a resume
					var saved []byte
					for _, m := range req.Messages {
						saved = m.AppendJSON(append(saved, ','))
					}
					client, req.Messages = newClient(), nil
					assert.Equal(t, "error", json.Unmarshal([]byte("["+string(saved[1:])+"]"), &req.Messages), nil)
				}
			}
			expectGrowingPrefix(t, s.all())
		})
	}
}

func TestCacheMarks(t *testing.T) {
	for _, test := range []struct {
		format          wireFormat
		provider, model string
		want            []string
	}{
		{anthropic, "anthropic", "m", []string{"tools.-1", "system.0", "messages.-1.content.-1"}},
		{chat, "openrouter", "anthropic/m", []string{"tools.-1", "messages.0.content.0", "messages.-1.content.0"}},
		{chat, "openrouter", "google/m", nil},
		{responses, "openai", "m", nil},
		{gemini, "google", "gemini-3-test", nil},
	} {
		for _, messages := range [][]*loop.Message{{loop.UserMessage("Hi")}, {loop.UserMessage("Hi", image())}, toolTurn(t, chat)[:2], toolTurn(t, chat)} {
			req := test.format.request("", messages...)
			req.Model.Provider, req.Model.ID = test.provider, test.model
			short, long := sent(t, newClient(), test.format, req), sent(t, &Client{LongCache: true}, test.format, req)
			expectCount(t, short, "cache_control", len(test.want))
			for _, path := range test.want {
				assert.Equal(t, path, short.Get(path+".cache_control").String(), `{"type":"ephemeral"}`)
				assert.Equal(t, path, long.Get(path+".cache_control").String(), `{"type":"ephemeral","ttl":"1h"}`)
			}
		}
	}
}

func TestLongCacheAtOpenAI(t *testing.T) {
	for _, test := range []struct {
		format                     wireFormat
		compat, retention, options string
	}{
		{chat, `{}`, "24h", ""},
		{responses, `{}`, "24h", ""},
		{responses, `{"supportsExplicitPromptCacheMode":true}`, "", `{"ttl":"12h"}`},
		{responses, `{"supportsLongCacheRetention":false}`, "", ""},
	} {
		req := test.format.request("")
		req.Model.Provider, req.Model.Compat = "openai", []byte(test.compat)
		body := sent(t, &Client{LongCache: true}, test.format, req)
		assert.Equal(t, test.compat, body.Text("prompt_cache_retention"), test.retention)
		assert.Equal(t, test.compat, body.Get("prompt_cache_options").String(), test.options)
	}
}

// A turnCounter counts how often a turn is encoded.
type turnCounter struct {
	wireAPI
	count *int
}

func (c turnCounter) writeUser(w *writer, content []loop.Block, afterResults bool) {
	*c.count++
	c.wireAPI.writeUser(w, content, afterResults)
}

func (c turnCounter) writeReply(w *writer, t *turn) {
	*c.count++
	c.wireAPI.writeReply(w, t)
}

func TestEachMessageIsEncodedOnce(t *testing.T) {
	eachFormat(t, func(t *testing.T, f wireFormat) {
		client := newClient()
		encodings := func(messages ...*loop.Message) (count int) {
			req := f.request("", messages...)
			req.OneOff = len(messages) == 1 // a summary
			q, _ := client.prepare(req)
			q.api = turnCounter{q.api, &count}
			q.body()
			return count
		}
		var history []*loop.Message
		for range 5 {
			history = append(history, toolTurn(t, f)...)
			assert.Equal(t, "new turns encoded", encodings(history...), 2)
			assert.Equal(t, "turns encoded for a retry", encodings(history...), 0)
			assert.Equal(t, "turns encoded for a summary", encodings(loop.UserMessage("Sum up")), 1)
		}
		encodings(history[len(history)-3:]...)
		assert.Equal(t, "turns remembered after a compaction", len(client.ownMemory.encoder.latest.turns), 2)
	})
}

func TestOneClientServesModelsAndConversationsAtOnce(t *testing.T) {
	client, shared := newClient(), toolTurn(t, anthropic)
	var group sync.WaitGroup
	for _, f := range formats {
		req := f.request("", slices.Concat(shared, toolTurn(t, f))...)
		want := encoded(t, newClient(), req).String()
		group.Go(func() {
			for range 50 {
				assert.Equal(t, f.name, encoded(t, client, req).String(), want)
			}
		})
	}
	group.Wait()
}
