package remote

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tau/internal/sandbox"
	"tau/internal/tools"
	"tau/loop"
	"tau/test/assert"
)

// pipeTo returns a site whose peer is a function in this process.
func pipeTo(t *testing.T, peer func(requests io.Reader, replies io.Writer)) Site {
	requests, toServer := io.Pipe()
	fromServer, replies := io.Pipe()
	go peer(requests, replies)
	stop := func() string {
		toServer.Close()
		fromServer.Close()
		return "stopped"
	}
	return greeted(t, newClient(func() (*sandbox.Process, error) {
		return &sandbox.Process{Stdin: toServer, Stdout: fromServer, Stop: stop}, nil
	}))
}

func greeted(t *testing.T, c *client) Site {
	site := Site{client: c}
	t.Cleanup(site.Close)
	c.greet() // a failure shows in the call
	return site
}

func connect(t *testing.T, s *server) Site {
	return pipeTo(t, func(requests io.Reader, replies io.Writer) {
		s.out = replies
		s.serve(context.Background(), requests)
	})
}

func encode(r outgoing) []byte {
	line, _ := r.line()
	return line
}

func script(t *testing.T, line string) Site {
	return greeted(t, newClient(func() (*sandbox.Process, error) { return startCommand(line, t.TempDir(), nil) }))
}

func runBash(ctx context.Context, c Site, command string, progress func(loop.ToolResult)) (loop.ToolResult, error) {
	arguments, _ := json.Marshal(map[string]string{"command": command})
	bash := c.Tools(tools.Config{})[1]
	return bash.Run(ctx, loop.ToolCall{Arguments: arguments, Progress: progress})
}

func TestAnAbortedCommandKeepsItsOutput(t *testing.T) {
	site := connect(t, &server{tools: tools.Config{Cwd: t.TempDir()}})
	ctx, abort := context.WithCancel(t.Context())
	defer abort()
	result, err := runBash(ctx, site, "echo so far; sleep 60", func(partial loop.ToolResult) {
		if len(partial.Content) > 0 {
			abort()
		}
	})
	if err != nil || !result.IsError || !strings.HasPrefix(result.Content[0].Text, "so far\n") {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestFurtherRequestsAreTheSameHereAndThere(t *testing.T) {
	handlers := map[string]Handler{
		"echo": func(_ context.Context, cwd string, params json.RawMessage) (any, error) {
			return cwd + string(params), nil
		},
		"fail": func(context.Context, string, json.RawMessage) (any, error) { return nil, errors.New("no luck") },
	}
	site := connect(t, &server{tools: tools.Config{Cwd: "/there"}, handlers: handlers})
	for _, call := range []func(context.Context, string, any, any) error{site.Call, Site{config: Config{Policy: sandbox.Policy{Cwd: "/there"}, Handlers: handlers}}.Call} {
		var got string
		if err := call(t.Context(), "echo", 12, &got); err != nil || got != "/there12" {
			t.Errorf("got %q, %v", got, err)
		}
		if err := call(t.Context(), "fail", nil, nil); err == nil || err.Error() != "no luck" {
			t.Errorf("got %v", err)
		}
		if err := call(t.Context(), "other", params{}, nil); err == nil || !strings.Contains(err.Error(), `no method "other"`) {
			t.Errorf("got %v", err)
		}
	}
}

func TestARequestFromEchoIsAnswered(t *testing.T) {
	var out strings.Builder
	in := `nonsense` + "\r\n" + `{"type":"request","id":"a","method":"bash","params":{"command":"sleep 0.05; echo hi"}}`
	s := &server{tools: tools.Config{Cwd: t.TempDir()}, out: &out}
	err := s.serve(t.Context(), strings.NewReader(in))
	for _, want := range []string{"line 1 is not a request", `{"type":"reply","id":"a","result":{"output":"hi\n"`} {
		if err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("got %s, %v; want %s", &out, err, want)
		}
	}
}

func TestCallsFailWithTheReason(t *testing.T) {
	const greet = `read x; echo Welcome; echo '{"type":"reply","id":"1","result":{"cwd":"/"}}'; read x; `
	for line, want := range map[string]string{
		`echo no such box >&2; exit 125`:                              "status 125; its stderr ends: no such box",
		greet + `kill -9 $$`:                                          "status 137",
		greet + `echo '{"type":"reply","id":"2","result":7}'; read x`: "malformed",
		greet + `echo '{"type":"reply","id":"2","result":{"content":[{"type":"toolCall"}]}}'; read x`: "malformed",
		greet + `head -c 70000000 /dev/zero; echo; read x`:                                            "64 MiB",
	} {
		site := script(t, line)
		_, err := runBash(t.Context(), site, "true", nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

// connectToFake returns a site whose peer passes each record to respond.
func connectToFake(t *testing.T, respond func(r incoming, replies io.Writer)) Site {
	return pipeTo(t, func(requests io.Reader, replies io.Writer) {
		for lines := bufio.NewScanner(requests); lines.Scan(); {
			respond(parseRecord(lines.Bytes()), replies)
		}
	})
}

// connectToStalled returns a site whose peer answers only the first greetings.
func connectToStalled(t *testing.T, greetings int) Site {
	return connectToFake(t, func(r incoming, replies io.Writer) {
		if r.Method == methodHello && greetings > 0 {
			greetings--
			replies.Write(encode(outgoing{Type: "reply", ID: r.ID, Result: greeting{}}))
		}
	})
}

func TestAStalledPeerCannotHoldACallForEver(t *testing.T) {
	const read, bash = 0, 1
	for _, test := range []struct {
		tool, greetings int
		arguments       string
		wait, want      time.Duration
	}{
		{read, 1, `{"path":"a"}`, 0, 39 * time.Second},
		{bash, 1, `{"command":"make"}`, 0, 39 * time.Second},
		{bash, 101, `{"command":"make"}`, 0, 539 * time.Second}, // it was there for a long time
		{bash, 1000, `{"command":"make","timeout":1}`, time.Minute, 13 * time.Second},
		{bash, 1000, `{"command":"make"}`, time.Minute, 72 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			tool := connectToStalled(t, test.greetings).Tools(tools.Config{CommandWait: test.wait})[test.tool]
			began := time.Now()
			_, err := tool.Run(t.Context(), loop.ToolCall{Arguments: []byte(test.arguments)})
			assert.Contains(t, fmt.Sprint(err), "timed out", "has not confirmed")
			assert.Equal(t, test.arguments, time.Since(began), test.want)
		})
	}
	synctest.Test(t, func(t *testing.T) {
		_, err := connectToStalled(t, 1).RunShell(t.Context(), tools.Config{}, "make", nil)
		assert.Contains(t, fmt.Sprint(err), "stopped answering")
	})
}

func TestASlowReaderOfProgressIsNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		site := connectToFake(t, func(r incoming, replies io.Writer) {
			if r.Method == "talk" {
				replies.Write(bytes.Repeat(encode(outgoing{Type: "progress", ID: r.ID}), 3))
			}
			replies.Write(encode(outgoing{Type: "reply", ID: r.ID, Result: greeting{}}))
		})
		ctx, stop := site.client.withTimeout(t.Context(), 15*time.Minute, errOverdue)
		defer stop()
		assert.NoError(t, site.client.request(ctx, "talk", nil, new(greeting), func(incoming) { time.Sleep(10 * time.Minute) }))
		assert.NoError(t, ctx.Err())
	})
}
