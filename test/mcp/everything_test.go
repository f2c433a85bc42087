//go:build external

// Package mcp_test runs the MCP client against the protocol's reference server.
package mcp_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"tau/internal/mcp"
	"tau/internal/proc"
	"tau/loop"
)

const program = "mcp-server-everything"

func TestOverStdio(t *testing.T) {
	exercise(t, `{"command":"`+program+`","args":["stdio"]}`)
}

func TestOverHTTP(t *testing.T) {
	cmd := exec.Command(program, "streamableHttp")
	cmd.Env = append(cmd.Environ(), "NODE_OPTIONS=--import ./testdata/loopback.mjs")
	server, err := proc.StartPiped(cmd)
	if err != nil {
		t.Fatal(err)
	}
	defer server.Stop()
	port, found := "", false
	for lines := bufio.NewScanner(server.Stdout); !found && lines.Scan(); {
		port, found = strings.CutPrefix(lines.Text(), "port ")
	}
	if !found {
		t.Fatalf("the server did not start: %s", server.Stderr())
	}
	go io.Copy(io.Discard, server.Stdout)
	exercise(t, `{"url":"http://127.0.0.1:`+port+`/mcp"}`)
}

func exercise(t *testing.T, entry string) {
	dir := t.TempDir()
	path := filepath.Join(dir, "mcp.json")
	if err := os.WriteFile(path, []byte(`{"mcpServers":{"all":`+entry+`}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	config, err := mcp.LoadConfig(path)
	if err != nil {
		t.Fatal(err)
	}
	var tools sync.Map
	pool := mcp.Start(config, mcp.Options{
		Cwd: dir, Version: "test",
		OnError: func(_ string, err error) { t.Error(err) },
		OnTools: func(_ string, listed []loop.Tool) {
			for _, tool := range listed {
				tools.Store(tool.Name, tool)
			}
		},
	})
	defer pool.Close()
	<-pool.Ready()

	// call returns the progress and then the result, as one text.
	call := func(ctx context.Context, name, arguments string, onProgress func()) string {
		tool, ok := tools.Load("mcp__all__" + name)
		if !ok {
			t.Fatalf("no tool %s", name)
		}
		var text string
		add := func(r loop.ToolResult) {
			for _, block := range r.Content {
				text += block.Text + block.MimeType + "|"
			}
		}
		result, err := tool.(loop.Tool).Run(ctx, loop.ToolCall{
			Arguments: []byte(arguments), Progress: func(r loop.ToolResult) { add(r); onProgress() },
		})
		add(result)
		return fmt.Sprintf("%s isError=%v err=%v", text, result.IsError, err)
	}

	ctx, abort := context.WithCancel(t.Context())
	defer abort()
	if got := call(ctx, "trigger_long_running_operation", `{"duration":20,"steps":200}`, abort); !strings.Contains(got, "aborted") {
		t.Errorf("after an abort: %s", got)
	}
	for _, c := range []struct{ name, arguments, want string }{
		{"echo", `{"message":"é\u2028😀"}`, "Echo: é\u2028😀| isError=false"},
		{"get_sum", `{"a":2,"b":40}`, "is 42"},
		{"get_sum", `{"a":"two"}`, "isError=true"},
		{"get_tiny_image", `{}`, "|image/png|"},
		{"get_structured_content", `{"location":"Chicago"}`, `"temperature":`},
		{"get_resource_links", `{"count":1}`, "[A link to "},
		{"get_resource_reference", `{}`, "plaintext resource"},
		{"trigger_long_running_operation", `{"duration":0.2,"steps":2}`, "Progress: 1 of 2|Progress: 2 of 2|Long"},
		{"get_roots_list", `{}`, "file://" + dir},
	} {
		if got := call(t.Context(), c.name, c.arguments, func() {}); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want it to have %q", c.name, got, c.want)
		}
	}
}
