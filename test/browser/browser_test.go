//go:build external

// Package browser loads exported pages in headless Chromium.
package browser

import (
	"os/exec"
	"path/filepath"
	"testing"

	"tau/internal/sessiontest"
	"tau/internal/tautest"
)

// The assertions are in the script, beside the clicks.
func TestPageInChromium(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	scratch := t.TempDir()
	sessiontest.Write(t, filepath.Join(scratch, "long.jsonl"), 5<<20)
	node := exec.CommandContext(t.Context(), "node", "testdata/page.mjs", chromium, tautest.Binary(t, "tau-export"), scratch)
	out, err := node.CombinedOutput()
	if t.Logf("%s", out); err != nil {
		t.Fatal(err)
	}
}
