package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tau/internal/models"
	"tau/internal/settings"
	"tau/jsonl/session"
)

const threeModels = `{"providers": {"mock": {
  "baseUrl": "http://127.0.0.1:1/v1", "api": "openai-completions", "apiKey": "mock-key-0123456789",
  "models": [{"id": "deep", "reasoning": true}, {"id": "plain"}, {"id": "other", "reasoning": true}]}}}`

// testSelector returns a selector over three models, of which "deep" is the default.
func testSelector(t *testing.T) (*selector, *settings.Settings) {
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
	return &selector{registry: registry, warn: func(text string) { t.Errorf("warning: %s", text) }}, set
}

func wantSelection(t *testing.T, got selection, want string) {
	t.Helper()
	if text := got.modelOrBlank().ID + ":" + got.thinking; text != want {
		t.Errorf("selected %s, want %s", text, want)
	}
}

func TestFlagsOutrankTheSessionWhichOutranksTheDefault(t *testing.T) {
	s, set := testSelector(t)
	used := &session.Context{Provider: "mock", Model: "other", ThinkingLevel: "high"}
	wantSelection(t, s.atStart(&session.Context{}, set), "deep:medium")
	wantSelection(t, s.atStart(used, set), "other:high")
	s.forced.thinking = "low"
	wantSelection(t, s.atStart(used, set), "other:low")
	s.forced.model, _ = s.registry.Find("mock", "plain")
	wantSelection(t, s.atStart(used, set), "plain:off")
}

func TestAModelThatIsGoneGivesWayWithAWarning(t *testing.T) {
	s, set := testSelector(t)
	var warning string
	s.warn = func(text string) { warning = text }
	wantSelection(t, s.atStart(&session.Context{Provider: "gone", Model: "old", ThinkingLevel: "high"}, set), "deep:high")
	if !strings.Contains(warning, "gone/old") {
		t.Errorf("the warning is %q", warning)
	}
}

func TestCyclingKeepsToTheScope(t *testing.T) {
	s, set := testSelector(t)
	s.patterns = []string{"other:high", "plain"}
	current := s.atStart(&session.Context{}, set)
	for _, want := range []string{"other:high", "plain:off", "other:high"} {
		wantSelection(t, current, want)
		next, scoped := s.after(current, set)
		if !scoped {
			t.Error("the scope was passed over")
		}
		current = current.switchedTo(next, set)
	}
	s.patterns = []string{"plain"}
	if next, _ := s.after(current, set); next.Model != nil {
		t.Errorf("a scope of one cycles to %s", next.Model.ID)
	}
}
