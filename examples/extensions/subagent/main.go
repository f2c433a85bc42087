// Command subagent is an extension with one tool, which hands a question to
// another tau. That one reads what it needs, and only its answer takes up room
// in the session. It cannot change files, so several may run at once.
//
//	go build -o ~/.tau/agent/extensions/ ./examples/extensions/subagent
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
)

const registration = `{"type":"register","tools":[{"name":"subagent","readOnly":true,"timeoutMs":660000,` +
	`"description":"Have another agent research a question in this project. It can read and search files, and sees nothing of this conversation.",` +
	`"parameters":{"type":"object","required":["task"],"properties":{"task":{"type":"string","description":"The whole question, and what to report"}}}}]}`

// A record has the fields that we read of a request, a response and a cancel.
type record struct {
	Type, ID string
	Params   struct{ Args json.RawMessage }
	Data     struct{ Model model }
}

type model struct{ Provider, ID string }

type result struct {
	Content string `json:"content"`
	IsError bool   `json:"isError"`
}

// A job is a call of the tool that has not been answered.
type job struct {
	args   json.RawMessage
	ctx    context.Context
	cancel context.CancelFunc
}

var (
	jobs    sync.Map // the request's id to its job
	sending sync.Mutex
)

func main() {
	fmt.Println(registration)
	for in := json.NewDecoder(os.Stdin); ; {
		var r record
		if in.Decode(&r) != nil {
			return // tau ends what we leave running
		}
		found, _ := jobs.Load(r.ID)
		switch j, known := found.(job); {
		case r.Type == "request":
			ctx, cancel := context.WithCancel(context.Background())
			jobs.Store(r.ID, job{r.Params.Args, ctx, cancel})
			send("get_state", r.ID, nil) // to learn the session's model
		case r.Type == "response" && known:
			go func() {
				defer jobs.Delete(r.ID)
				defer j.cancel()
				send("reply", r.ID, j.run(r.Data.Model))
			}()
		case r.Type == "cancel" && known:
			j.cancel()
		}
	}
}

func (j job) run(m model) *result {
	var args struct{ Task string }
	if json.Unmarshal(j.args, &args) != nil || strings.TrimSpace(args.Task) == "" {
		return &result{`"task" must be a string that is not empty`, true}
	}
	// The list of tools leaves this one out, so a subagent starts no others.
	cmd := exec.CommandContext(j.ctx, os.Getenv("TAU_BIN"), "--print", "--no-session", "--no-mcp", "--timeout", "10m",
		"--tools", "read,grep,find,ls", "--provider", m.Provider, "--model", m.ID)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	var stderr strings.Builder
	cmd.Stderr = &stderr
	cmd.Stdin = strings.NewReader(args.Task) // as an argument it could pass for a flag
	answer, err := cmd.Output()
	if err != nil {
		return &result{fmt.Sprintf("%s%sThe subagent failed: %v", answer, &stderr, err), true}
	}
	return &result{Content: strings.TrimSpace(string(answer))}
}

func send(kind, id string, r *result) {
	sending.Lock()
	defer sending.Unlock()
	json.NewEncoder(os.Stdout).Encode(struct {
		Type   string  `json:"type"`
		ID     string  `json:"id"`
		Result *result `json:"result,omitempty"`
	}{kind, id, r})
}
