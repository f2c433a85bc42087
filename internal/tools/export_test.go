package tools

import (
	"context"
	"testing"

	"tau/internal/protocol"
	"tau/loop"
)

// How the tests reach the tools. pipe_test.go puts another process in between.
var (
	ToolsUnderTest = func(_ testing.TB, c Config) []loop.Tool { return Builtin(c) }
	ShellUnderTest = func(_ testing.TB, ctx context.Context, c Config, command string, onOutput func(string)) (protocol.BashResult, error) {
		return RunShell(ctx, c, command, onOutput)
	}
)
