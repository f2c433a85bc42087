//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
)

// A script is a model that reads a file some times and then answers. It does not
// parse requests, so that it takes little from the cores that the agent is on.
type script struct {
	reads, deltas int
	commands      int  // bash calls, in place of reads
	flush         bool // each delta goes out in a write of its own
}

// received counts the bytes of all requests.
var received atomic.Int64

// serve starts the model. Each base URL that it returns is one conversation.
func (s script) serve() (newURL func() string, stop func()) {
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	conversations := 0
	return func() string {
		conversations++
		path := fmt.Sprintf("/%d/v1", conversations)
		var turn atomic.Int64
		mux.HandleFunc(path+"/", func(w http.ResponseWriter, r *http.Request) {
			n, _ := io.Copy(io.Discard, r.Body)
			received.Add(n)
			s.reply(w, int(turn.Add(1)))
		})
		return server.URL + path
	}, server.Close
}

func chunk(delta, finish, more string) string {
	return `data: {"id":"chatcmpl-1","object":"chat.completion.chunk","created":1767225600,"model":"smart",` +
		`"choices":[{"index":0,"delta":` + delta + `,"finish_reason":` + finish + `}]` + more + "}\n\n"
}

func (s script) reply(w http.ResponseWriter, turn int) {
	const usage = `,"usage":{"prompt_tokens":100,"completion_tokens":10,"total_tokens":110}`
	const call = `{"tool_calls":[{"index":0,"id":"call_N","type":"function",` +
		`"function":{"name":"read","arguments":"{\"path\":\"notes.txt\"}"}}]}`
	w.Header().Set("Content-Type", "text/event-stream")
	finish := `"stop"`
	if turn <= s.reads {
		finish = `"tool_calls"`
		io.WriteString(w, chunk(strings.Replace(call, "N", fmt.Sprint(turn), 1), "null", ""))
	} else if turn <= s.commands {
		finish = `"tool_calls"`
		bash := strings.NewReplacer("N", fmt.Sprint(turn), "read", "bash", "path", "command", "notes.txt", "echo hello")
		io.WriteString(w, chunk(bash.Replace(call), "null", ""))
	} else {
		word := chunk(`{"content":"word "}`, "null", "")
		for range s.deltas {
			io.WriteString(w, word)
			if s.flush {
				w.(http.Flusher).Flush()
			}
		}
	}
	io.WriteString(w, chunk("{}", finish, usage)+"data: [DONE]\n\n")
}
