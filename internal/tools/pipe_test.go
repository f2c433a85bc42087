//go:build external

package tools_test

import (
	"context"
	"os"
	"testing"

	"tau/internal/protocol"
	"tau/internal/sandbox"
	"tau/internal/sandbox/remote"
	"tau/internal/secret"
	"tau/internal/tools"
	"tau/loop"
	"tau/test/tautest"
)

// With this build tag, every test's calls go through "tau --mode tools" as those
// of --tools-in do. Each call has a process of its own, which sees the
// environment as the test has set it by then.
func init() {
	tools.ToolsUnderTest = func(t testing.TB, config tools.Config) []loop.Tool {
		return connect(t, config).Tools(config)
	}
	tools.ShellUnderTest = func(
		t testing.TB, ctx context.Context, config tools.Config, command string, onOutput func(string),
	) (protocol.BashResult, error) {
		return connect(t, config).RunShell(ctx, config, command, onOutput)
	}
}

func connect(t testing.TB, config tools.Config) remote.Site {
	if err := os.Mkdir(config.Cwd, 0o700); err == nil {
		defer os.Remove(config.Cwd) // the test wants it gone, and the process needs it to start
	}
	env := append(os.Environ(), "TAU="+tautest.Binary(t, "tau"), "TAU_AGENT_DIR="+t.TempDir())
	policy := sandbox.Policy{Cwd: config.Cwd, Env: env, Secrets: new(secret.Set), Warn: func(string) {}}
	site, err := remote.Open(remote.Config{Policy: policy, Command: `exec "$TAU" --mode tools`})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(site.Close)
	site.Wait(t.Context()) // a failure shows in the call
	return site
}
