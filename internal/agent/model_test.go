package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tau/internal/models"
	"tau/internal/settings"
	"tau/jsonl/session"
	"tau/test/assert"
)

const threeModels = `{"providers": {"mock": {
  "baseUrl": "http://127.0.0.1:1/v1", "api": "openai-completions", "apiKey": "mock-key-0123456789",
  "models": [{"id": "deep", "reasoning": true}, {"id": "plain"}, {"id": "other", "reasoning": true}]}}}`

// testConfig returns a configuration with three models, of which "deep" is the default.
func testConfig(t *testing.T) (*Config, *settings.Settings) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "models.json"), []byte(threeModels), 0o600); err != nil {
		t.Fatal(err)
	}
	set := settings.Defaults(dir)
	set.DefaultProvider = "mock"
	set.DefaultModel = "deep"
	registry, err := models.Load(models.Config{AgentDir: dir, Getenv: func(string) string { return "" }, Settings: set})
	if err != nil {
		t.Fatal(err)
	}
	return &Config{Models: registry, Warn: func(text string) { t.Errorf("warning: %s", text) }}, set
}

func wantSelection(t *testing.T, got selection, want string) {
	t.Helper()
	if text := got.modelOrBlank().ID + ":" + got.thinking; text != want {
		t.Errorf("selected %s, want %s", text, want)
	}
}

func TestFlagsOutrankTheSessionWhichOutranksTheDefault(t *testing.T) {
	s, set := testConfig(t)
	used := &session.Context{Provider: "mock", Model: "other", ThinkingLevel: "high"}
	wantSelection(t, s.firstSelection(&session.Context{}, set), "deep:medium")
	wantSelection(t, s.firstSelection(used, set), "other:high")
	s.ThinkingLevel = "low"
	wantSelection(t, s.firstSelection(used, set), "other:low")
	s.Model, _ = s.Models.Find("mock", "plain")
	wantSelection(t, s.firstSelection(used, set), "plain:off")
}

func TestAModelThatIsGoneGivesWayWithAWarning(t *testing.T) {
	s, set := testConfig(t)
	var warning string
	s.Warn = func(text string) { warning = text }
	wantSelection(t, s.firstSelection(&session.Context{Provider: "gone", Model: "old", ThinkingLevel: "high"}, set), "deep:high")
	if !strings.Contains(warning, "gone/old") {
		t.Errorf("the warning is %q", warning)
	}
}

func TestCyclingKeepsToTheScope(t *testing.T) {
	s, set := testConfig(t)
	h := start(t, func(config *Config, w *Workspace) {
		config.Models = s.Models
		config.Model = nil
		config.Scope = []string{"other:high", "plain"}
		w.Settings = set
	})
	for _, want := range []string{"other:high", "plain:off", "other:high"} {
		wantSelection(t, h.selected, want)
		next, err := h.CycleModel()
		assert.NoError(t, err)
		assert.Same(t, next.IsScoped, true)
	}
	h.config.Scope = []string{"plain"}
	if next, _ := h.CycleModel(); next != nil {
		t.Errorf("a scope of one cycles to %s", next.Model.ID)
	}
}
